//! From a [`Spec`] to the content of an `ECSpec` element, in the order of the schema.

use tagwarden_model::{Detail, FilterSpec, Name, ReportSpec, Span, Spec, Time, Worded};

use super::{GTIN_PATTERN, OUTPUTS, TIMES_PROFILE, Writer};
use crate::ale::field::Field;

pub fn write_spec(xml: &mut Writer, spec: &Spec, created: Time) {
    xml.header(created)
        .attribute("includeSpecInReports", spec.include_spec)
        .list("logicalReaders", "logicalReader", &spec.readers)
        .element("boundarySpec", |xml| boundary(xml, spec))
        .element("reportSpecs", |xml| {
            for spec in &spec.reports {
                xml.element("reportSpec", |xml| report(xml, spec));
            }
        });
}

fn boundary(xml: &mut Writer, spec: &Spec) {
    time(xml, "repeatPeriod", spec.repeat_period);
    time(xml, "duration", spec.duration);
    time(xml, "stableSetInterval", spec.stable_set);
    if spec.when_data_available || !spec.start_triggers.is_empty() || !spec.stop_triggers.is_empty()
    {
        xml.element("extension", |xml| {
            xml.list("startTriggerList", "startTrigger", &spec.start_triggers)
                .list("stopTriggerList", "stopTrigger", &spec.stop_triggers)
                .leaf("whenDataAvailable", spec.when_data_available);
        });
    }
}

pub(crate) fn time(xml: &mut Writer, name: &str, span: Option<Span>) {
    if let Some(span) = span {
        xml.element(name, |xml| xml.attribute("unit", "MS").text(span.millis()));
    }
}

fn report(xml: &mut Writer, spec: &ReportSpec) {
    xml.attribute("reportName", spec.name())
        .attribute("reportIfEmpty", spec.report_if_empty)
        .attribute("reportOnlyOnChange", spec.report_only_on_change)
        .element("reportSet", |xml| {
            xml.attribute("set", spec.set.word().to_ascii_uppercase());
        });
    if !(spec.include.is_empty() && spec.exclude.is_empty() && spec.filters.is_empty()) {
        xml.element("filterSpec", |xml| filters(xml, spec));
    }
    if !spec.group_by.is_empty() {
        xml.element("groupSpec", |xml| groups(xml, spec));
    }
    xml.element("output", |xml| output(xml, spec));
    if spec.output.contains(&Detail::Times) {
        xml.element("extension", |xml| {
            xml.list("statProfileNames", "statProfileName", &[TIMES_PROFILE]);
        });
    }
}

fn filters(xml: &mut Writer, spec: &ReportSpec) {
    xml.list("includePatterns", "includePattern", &spec.include)
        .list("excludePatterns", "excludePattern", &spec.exclude);
    if !spec.filters.is_empty() {
        xml.element("extension", |xml| {
            xml.element("filterList", |xml| {
                spec.filters.iter().for_each(|spec| filter(xml, spec))
            });
        });
    }
}

fn filter(xml: &mut Writer, spec: &FilterSpec) {
    for (kind, patterns) in [("INCLUDE", &spec.include), ("EXCLUDE", &spec.exclude)] {
        if !patterns.is_empty() {
            xml.element("filter", |xml| {
                xml.leaf("includeExclude", kind);
                field(
                    xml,
                    spec.field.as_deref().unwrap_or(Field::EPC),
                    [&spec.datatype, &spec.format],
                );
                xml.list("patList", "pat", patterns);
            });
        }
    }
}

fn groups(xml: &mut Writer, spec: &ReportSpec) {
    if spec.group_by == [ReportSpec::BY_GTIN] {
        xml.leaf("pattern", GTIN_PATTERN);
    } else {
        xml.leaves("pattern", &spec.group_by);
    }
    if let Some(name) = &spec.group_field {
        xml.element("extension", |xml| {
            field(xml, name, [&spec.group_datatype, &spec.group_format])
        });
    }
}

fn output(xml: &mut Writer, spec: &ReportSpec) {
    for (attribute, detail) in OUTPUTS {
        xml.attribute(attribute, spec.output.contains(&detail));
    }
    if spec.fields.is_empty() {
        return;
    }
    xml.element("extension", |xml| {
        xml.element("fieldList", |xml| {
            for spec in &spec.fields {
                xml.element("field", |xml| {
                    field(xml, &spec.field, [&spec.datatype, &spec.format]);
                    xml.leaves("name", &spec.name)
                        .leaf("includeFieldSpecInReport", spec.include_spec);
                });
            }
        });
    });
}

pub(super) fn field(xml: &mut Writer, name: &str, [datatype, format]: [&Option<Name>; 2]) {
    xml.element("fieldspec", |xml| {
        xml.leaf("fieldname", name)
            .leaves("datatype", datatype)
            .leaves("format", format);
    });
}
