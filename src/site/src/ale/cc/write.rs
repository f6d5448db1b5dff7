//! The contents of `CCSpec` and `CCReports` elements, in the order of the schema.

use tagwarden_model::{Condition, Span, Time};

use super::spec::{Boundary, CcReports, CcSpec, CmdSpec, FieldSpec, OpSpec, TagReport};
use crate::ale::xml::{OUR_NAMESPACE, Writer, write_cause, write_time};

pub fn write_spec(xml: &mut Writer, spec: &CcSpec, created: Time) {
    xml.header(created)
        .attribute("includeSpecInReports", spec.include_spec)
        .list("logicalReaders", "logicalReader", &spec.readers)
        .element("boundarySpec", |xml| boundary(xml, &spec.boundary));
    each(xml, ["cmdSpecs", "cmdSpec"], &spec.commands, command);
}

/// A list of elements, which is there even when it is empty.
pub fn each<T>(
    xml: &mut Writer,
    [list, item]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    fill: impl Fn(&mut Writer, T),
) {
    xml.element(list, |xml| {
        for it in items {
            xml.element(item, |xml| fill(xml, it));
        }
    });
}

fn boundary(xml: &mut Writer, spec: &Boundary) {
    let time = |xml: &mut Writer, name, millis: Option<i64>| {
        write_time(xml, name, millis.map(Span::from_millis));
    };
    xml.list("startTriggerList", "startTrigger", &spec.start_triggers);
    time(xml, "repeatPeriod", spec.repeat_period);
    xml.list("stopTriggerList", "stopTrigger", &spec.stop_triggers);
    time(xml, "duration", spec.duration);
    time(xml, "noNewTagsInterval", spec.no_new_tags);
    xml.leaves("tagsProcessedCount", spec.tags_processed)
        .leaf("afterError", spec.after_error);
}

fn command(xml: &mut Writer, spec: &CmdSpec) {
    xml.attribute("name", &spec.name)
        .attribute("reportIfEmpty", spec.report_if_empty);
    if !spec.filters.is_empty() {
        xml.element("filterSpec", |xml| {
            each(xml, ["filterList", "filter"], &spec.filters, |xml, it| {
                let sense = if it.include { "INCLUDE" } else { "EXCLUDE" };
                field(xml.leaf("includeExclude", sense), &it.field);
                xml.list("patList", "pat", &it.patterns);
            });
        });
    }
    each(xml, ["opSpecs", "opSpec"], &spec.operations, operation);
}

fn operation(xml: &mut Writer, spec: &OpSpec) {
    xml.leaf("opType", spec.kind);
    if let Some(spec) = &spec.field {
        field(xml, spec);
    }
    if let Some((kind, data)) = &spec.data {
        xml.element("dataSpec", |xml| {
            xml.leaf("specType", kind).leaf("data", data);
        });
    }
    xml.leaves("opName", &spec.name);
}

fn field(xml: &mut Writer, spec: &FieldSpec) {
    xml.element("fieldspec", |xml| {
        xml.leaf("fieldname", &spec.name)
            .leaves("datatype", &spec.datatype)
            .leaves("format", &spec.format);
    });
}

/// A whole `CCReports` document on one line. `site` is its `ALEID`.
pub fn reports(reports: &CcReports, site: &str) -> String {
    Writer::document("ale:CCReports", |xml| write_reports(xml, reports, site))
}

pub fn write_reports(xml: &mut Writer, reports: &CcReports, site: &str) {
    let millis = (reports.end - reports.start).millis();
    xml.header(reports.end)
        .attribute("xmlns:tagwarden", OUR_NAMESPACE)
        .attribute("specName", &reports.spec_name)
        .attribute("date", reports.end)
        .attribute("ALEID", site)
        .attribute("totalMilliseconds", millis)
        .attribute("terminationCondition", reports.termination);
    let initiation = (reports.initiation.clone()).unwrap_or(Condition::Undefine.into());
    write_cause(xml, "initiationCondition", "initiationTrigger", &initiation);
    if let Some(uri) = &reports.termination_trigger {
        xml.attribute("terminationTrigger", uri);
    }
    if let Some(reason) = &reports.doubt {
        xml.attribute("tagwarden:uncertain", true)
            .attribute("tagwarden:reason", reason);
    }
    if reports.spec.include_spec {
        xml.element("CCSpec", |xml| write_spec(xml, &reports.spec, reports.end));
    }
    let names = ["cmdReports", "cmdReport"];
    each(xml, names, reports.commands(), |xml, (command, tags)| {
        xml.attribute("cmdSpecName", &command.name);
        each(xml, ["tagReports", "tagReport"], tags, |xml, it| {
            tag(xml, command, it);
        });
    });
}

fn tag(xml: &mut Writer, command: &CmdSpec, tag: &TagReport) {
    xml.leaf("id", tag.epc.tag_uri());
    let results = command.operations.iter().zip(&tag.results);
    each(
        xml,
        ["opReports", "opReport"],
        results,
        |xml, (operation, result)| {
            match result {
                Ok(data) => xml.leaves("data", data).leaf("opStatus", "SUCCESS"),
                Err(failure) => {
                    if let Some(data) = &failure.attempted {
                        xml.attribute("tagwarden:attempted", data);
                    }
                    xml.attribute("tagwarden:reason", &failure.reason)
                        .leaf("opStatus", failure.status)
                }
            }
            .leaves("opName", &operation.name);
        },
    );
}
