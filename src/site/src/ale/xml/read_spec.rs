//! From an `ECSpec` element to a [`Spec`], whose meaning is checked later.

use tagwarden_model::{
    Detail, FieldSpec, FilterSpec, Name, ReportSpec, Span, Spec, TagSet, Worded,
};

use super::{Element, GTIN_PATTERN, OUTPUTS, TIMES_PROFILE, parse};
use crate::ale::fault::unknown;
use crate::ale::field::Field;

/// Oliot's name for the statistics that an implementation gives unasked. Here there are none.
const DEFAULT_PROFILE: &str = "default";

pub fn read_spec_file(bytes: &[u8]) -> Result<Spec, String> {
    parse(bytes, |root| match root.name() {
        "ECSpec" => read_spec(root),
        other => Err(format!("expected an ECSpec document, found `{other}`")),
    })?
}

pub fn read_spec(spec: Element<'_>) -> Result<Spec, String> {
    spec.allow(&[
        "logicalReaders",
        "boundarySpec",
        "reportSpecs",
        "primaryKeyFields",
    ])?;
    if let Some(key) = spec
        .list("primaryKeyFields")
        .find(|key| key.text() != Field::EPC)
    {
        return Err(key.error(format!(
            "primary key `{}` is not supported: tags are told apart by their EPCs",
            key.text()
        )));
    }
    let boundary = spec
        .child("boundarySpec")
        .ok_or_else(|| spec.error("there is no `boundarySpec`"))?;
    boundary.allow(&[
        "startTrigger",
        "startTriggerList",
        "repeatPeriod",
        "stopTrigger",
        "stopTriggerList",
        "duration",
        "stableSetInterval",
        "whenDataAvailable",
    ])?;
    let triggers = |single, list| {
        boundary
            .all(single)
            .chain(boundary.list(list))
            .map(Element::text)
            .collect()
    };
    let time = |name| {
        boundary
            .child(name)
            .map(read_time)
            .transpose()
            .map(Option::flatten)
    };
    Ok(Spec {
        readers: spec
            .list("logicalReaders")
            .map(|reader| reader.text().into())
            .collect(),
        duration: time("duration")?,
        repeat_period: time("repeatPeriod")?,
        stable_set: time("stableSetInterval")?,
        when_data_available: boundary.flag("whenDataAvailable")?,
        start_triggers: triggers("startTrigger", "startTriggerList"),
        stop_triggers: triggers("stopTrigger", "stopTriggerList"),
        include_spec: spec.flag("includeSpecInReports")?,
        reports: spec
            .list("reportSpecs")
            .map(read_report)
            .collect::<Result<_, _>>()?,
    })
}

pub(crate) fn read_time(time: Element<'_>) -> Result<Option<Span>, String> {
    if let Some(unit) = time
        .attribute("unit")
        .filter(|unit| !unit.trim().eq_ignore_ascii_case("MS"))
    {
        return Err(time.error(unknown("time unit", unit, ["MS"])));
    }
    match time.text().parse::<i64>() {
        Ok(0) => Ok(None),
        Ok(millis @ 1..) => Ok(Some(Span::from_millis(millis))),
        Ok(_) => Err(time.error(format!("`{}` is a negative time", time.name()))),
        Err(_) => Err(time.error(format!(
            "`{}` is `{}`, not a number of milliseconds",
            time.name(),
            time.text()
        ))),
    }
}

fn read_report(report: Element<'_>) -> Result<ReportSpec, String> {
    report.allow(&[
        "reportSet",
        "filterSpec",
        "groupSpec",
        "output",
        "statProfileNames",
    ])?;
    let set = report
        .child("reportSet")
        .and_then(|set| set.attribute("set"));
    let set = set.ok_or_else(|| report.error("a report has no `reportSet`"))?;
    let mut spec = ReportSpec {
        name: report.attribute("reportName").map(Name::from),
        set: TagSet::from_word(&set.trim().to_ascii_lowercase()).ok_or_else(|| {
            report.error(unknown(
                "report set",
                set,
                ["CURRENT", "ADDITIONS", "DELETIONS"],
            ))
        })?,
        report_if_empty: report.flag("reportIfEmpty")?,
        report_only_on_change: report.flag("reportOnlyOnChange")?,
        output: Vec::new(),
        ..ReportSpec::default()
    };
    for filters in report.all("filterSpec") {
        read_filters(filters, &mut spec)?;
    }
    if let Some(groups) = report.child("groupSpec") {
        read_groups(groups, &mut spec)?;
    }
    if let Some(output) = report.child("output") {
        read_output(output, &mut spec)?;
    }
    let mut profiles = report.list("statProfileNames");
    let is_known = |name: &str| [TIMES_PROFILE, DEFAULT_PROFILE].contains(&name);
    if let Some(profile) = profiles.find(|profile| !is_known(&profile.text())) {
        let name = profile.text();
        return Err(profile.error(unknown("statistics profile", &name, [TIMES_PROFILE])));
    }
    // Statistics are about members, and are no output by themselves.
    let has_output = !(spec.output.is_empty() && spec.fields.is_empty());
    if has_output && (report.list("statProfileNames")).any(|it| it.text() == TIMES_PROFILE) {
        spec.output.push(Detail::Times);
    }
    Ok(spec)
}

fn read_filters(filters: Element<'_>, spec: &mut ReportSpec) -> Result<(), String> {
    filters.allow(&["includePatterns", "excludePatterns", "filterList"])?;
    spec.include
        .extend(filters.list("includePatterns").map(Element::text));
    spec.exclude
        .extend(filters.list("excludePatterns").map(Element::text));
    for member in filters.list("filterList") {
        let [field, datatype, format] = read_field(member);
        let mut filter = FilterSpec {
            field,
            datatype,
            format,
            ..FilterSpec::default()
        };
        let patterns = member.list("patList").map(Element::text).collect();
        match member
            .value("includeExclude")
            .unwrap_or_default()
            .to_ascii_uppercase()
            .as_str()
        {
            "INCLUDE" => filter.include = patterns,
            "EXCLUDE" => filter.exclude = patterns,
            other => {
                return Err(member.error(format!(
                    "`includeExclude` is `{other}`, not INCLUDE or EXCLUDE"
                )));
            }
        }
        spec.filters.push(filter);
    }
    Ok(())
}

fn read_groups(groups: Element<'_>, spec: &mut ReportSpec) -> Result<(), String> {
    groups.allow(&["pattern", "fieldspec"])?;
    [spec.group_field, spec.group_datatype, spec.group_format] = read_field(groups);
    spec.group_by = groups.all("pattern").map(Element::text).collect();
    if spec.group_by == [GTIN_PATTERN] {
        spec.group_by = vec![ReportSpec::BY_GTIN.into()];
    }
    Ok(())
}

fn read_output(output: Element<'_>, spec: &mut ReportSpec) -> Result<(), String> {
    for (attribute, detail) in OUTPUTS {
        spec.output
            .extend(output.flag(attribute)?.then_some(detail));
    }
    for member in output.list("fieldList") {
        let [field, datatype, format] = read_field(member);
        spec.fields.push(FieldSpec {
            field: field.ok_or_else(|| member.error("an output field has no `fieldname`"))?,
            datatype,
            format,
            name: member.value("name"),
            include_spec: member.flag("includeFieldSpecInReport")?,
        });
    }
    Ok(())
}

/// The name, datatype and format in the `fieldspec` of `parent`. The usual datatype of the EPC or of
/// an address is left out, as it would be in TOML or JSON.
fn read_field(parent: Element<'_>) -> [Option<Name>; 3] {
    let [name, datatype, format] =
        ["fieldname", "datatype", "format"].map(|key| parent.child("fieldspec")?.value(key));
    let usual = match name.as_deref().unwrap_or(Field::EPC) {
        Field::EPC => Some("epc"),
        name => name.starts_with("@1.").then_some("uint"),
    };
    let is_usual = |datatype: &Name| usual.is_some_and(|it| datatype.eq_ignore_ascii_case(it));
    [name, datatype.filter(|it| !is_usual(it)), format]
}
