//! From a `CCSpec` element to a [`CcSpec`], whose meaning is checked later.

use tagwarden_model::{Name, Span, Worded};

use super::spec::{Boundary, CcSpec, CmdSpec, DataType, FieldSpec, FilterSpec, OpSpec};
use crate::ale::fault::unknown;
use crate::ale::xml::{Element, read_time};

pub fn read_spec(spec: Element<'_>) -> Result<CcSpec, String> {
    spec.allow(&["logicalReaders", "boundarySpec", "cmdSpecs"])?;
    let readers = spec.list("logicalReaders").map(|it| it.text().into());
    let commands = spec.list("cmdSpecs").map(read_command);
    Ok(CcSpec {
        readers: readers.collect(),
        boundary: read_boundary(required(spec, "boundarySpec")?)?,
        commands: commands.collect::<Result<_, _>>()?,
        include_spec: spec.flag("includeSpecInReports")?,
    })
}

fn required<'a>(parent: Element<'a>, name: &'static str) -> Result<Element<'a>, String> {
    (parent.child(name)).ok_or_else(|| parent.error(format!("there is no `{name}`")))
}

fn read_boundary(boundary: Element<'_>) -> Result<Boundary, String> {
    boundary.allow(&[
        "startTriggerList",
        "repeatPeriod",
        "stopTriggerList",
        "duration",
        "noNewTagsInterval",
        "tagsProcessedCount",
        "afterError",
    ])?;
    let triggers = |list| boundary.list(list).map(Element::text).collect();
    let time = |name| {
        let span = boundary.child(name).map_or(Ok(None), read_time);
        span.map(|span| span.map(Span::millis))
    };
    let count = boundary.value("tagsProcessedCount").unwrap_or("0".into());
    let Ok(count @ 0..) = count.parse::<i32>() else {
        return Err(boundary.error(format!(
            "`tagsProcessedCount` is `{count}`, not a count from 0 to {}",
            i32::MAX
        )));
    };
    Ok(Boundary {
        start_triggers: triggers("startTriggerList"),
        repeat_period: time("repeatPeriod")?,
        stop_triggers: triggers("stopTriggerList"),
        duration: time("duration")?,
        no_new_tags: time("noNewTagsInterval")?,
        tags_processed: (count > 0).then_some(count.unsigned_abs()),
        after_error: boundary.flag("afterError")?,
    })
}

fn read_command(command: Element<'_>) -> Result<CmdSpec, String> {
    command.allow(&["filterSpec", "opSpecs", "statProfileNames"])?;
    // The standard defines no profile for writing. Oliot's `default` asks for nothing.
    if let Some(profile) = (command.list("statProfileNames")).find(|it| it.text() != "default") {
        return Err(profile.error(unknown("statistics profile", &profile.text(), [])));
    }
    let mut filters = Vec::new();
    for spec in command.all("filterSpec") {
        spec.allow(&["filterList"])?;
        for filter in spec.list("filterList") {
            filters.push(read_filter(filter)?);
        }
    }
    let operations = command.list("opSpecs").map(read_operation);
    Ok(CmdSpec {
        name: command.attribute("name").unwrap_or_default().into(),
        report_if_empty: command.flag("reportIfEmpty")?,
        filters,
        operations: operations.collect::<Result<_, _>>()?,
    })
}

fn read_filter(filter: Element<'_>) -> Result<FilterSpec, String> {
    tagwarden_model::worded! {
        enum Sense {
            Include = "INCLUDE",
            Exclude = "EXCLUDE",
        }
    }

    filter.allow(&["includeExclude", "fieldspec", "patList"])?;
    Ok(FilterSpec {
        include: word::<Sense>(required(filter, "includeExclude")?)? == Sense::Include,
        field: read_field(filter)?.ok_or_else(|| filter.error("a filter has no `fieldname`"))?,
        patterns: filter.list("patList").map(Element::text).collect(),
    })
}

fn read_operation(operation: Element<'_>) -> Result<OpSpec, String> {
    operation.allow(&["opType", "fieldspec", "dataSpec", "opName"])?;
    Ok(OpSpec {
        kind: word(required(operation, "opType")?)?,
        field: read_field(operation)?,
        data: operation.child("dataSpec").map_or(Ok(None), read_data)?,
        name: operation.value("opName"),
    })
}

/// An empty element counts as absent, and data of no stated type is a literal.
fn read_data(spec: Element<'_>) -> Result<Option<(DataType, String)>, String> {
    spec.allow(&["specType", "data"])?;
    let kind = spec.child("specType").map(word).transpose()?;
    Ok(match (kind, spec.value("data")) {
        (None, None) => None,
        (kind, data) => Some((
            kind.unwrap_or(DataType::Literal),
            data.unwrap_or_default().into(),
        )),
    })
}

fn read_field(parent: Element<'_>) -> Result<Option<FieldSpec>, String> {
    let Some(field) = parent.child("fieldspec") else {
        return Ok(None);
    };
    field.allow(&["fieldname", "datatype", "format"])?;
    Ok(field.value("fieldname").map(|name: Name| FieldSpec {
        name,
        datatype: field.value("datatype"),
        format: field.value("format"),
    }))
}

fn word<W: Worded>(element: Element<'_>) -> Result<W, String> {
    let text = element.text();
    let known = W::ALL.iter().map(|it| it.word());
    W::from_word(&text.to_ascii_uppercase())
        .ok_or_else(|| element.error(unknown(element.name(), &text, known)))
}
