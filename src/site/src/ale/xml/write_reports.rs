//! From a [`Report`] to `ECReports`, in the order of the schema.

use tagwarden_epc::Epc;
use tagwarden_model::{Cause, Detail, Extras, Group, Report, ReportSet, Seen, Worded};

use super::write_spec::field;
use super::{OUR_NAMESPACE, TIMES_PROFILE, Writer, write_spec};

/// A whole `ECReports` document on one line. `site` is its `ALEID`.
pub fn reports(report: &Report, site: &str) -> String {
    Writer::document("ale:ECReports", |xml| write_reports(xml, report, site))
}

pub fn write_reports(xml: &mut Writer, report: &Report, site: &str) {
    xml.header(report.end)
        .attribute("specName", &report.spec)
        .attribute("date", report.end)
        .attribute("ALEID", site)
        .attribute("totalMilliseconds", (report.end - report.start).millis());
    cause(
        xml,
        "initiationCondition",
        "initiationTrigger",
        &report.initiation,
    );
    cause(
        xml,
        "terminationCondition",
        "terminationTrigger",
        &report.termination,
    );
    if report.uncertain {
        xml.attribute("xmlns:tagwarden", OUR_NAMESPACE)
            .attribute("tagwarden:uncertain", true);
    }
    xml.element("reports", |xml| {
        for set in &report.reports {
            xml.element("report", |xml| {
                xml.attribute("reportName", &set.name);
                // The default group stands in an empty report, so that it has a count of 0.
                let default = set.groups.is_empty().then(Group::default);
                for each in set.groups.iter().chain(&default) {
                    xml.element("group", |xml| group(xml, set, each));
                }
            });
        }
    });
    if let Some(spec) = &report.included_spec {
        xml.element("ECSpec", |xml| write_spec(xml, spec, report.end));
    }
}

pub(crate) fn cause(xml: &mut Writer, condition: &str, trigger: &str, cause: &Cause) {
    xml.attribute(condition, cause.condition.word().to_ascii_uppercase());
    if let Some(uri) = &cause.trigger {
        xml.attribute(trigger, uri);
    }
}

fn group(xml: &mut Writer, set: &ReportSet, group: &Group) {
    if let Some(name) = &group.name {
        xml.attribute("groupName", name);
    }
    if set.lists_members() {
        xml.element("groupList", |xml| {
            for (epc, extras) in group.members() {
                xml.element("member", |xml| member(xml, set, epc, extras));
            }
        });
    }
    if set.shows(Detail::Count) {
        xml.list("groupCount", "count", &[group.count]);
    }
}

fn member(xml: &mut Writer, set: &ReportSet, epc: &Epc, extras: Option<&Extras>) {
    xml.leaves("epc", set.shows(Detail::Epc).then(|| epc.uri()))
        .leaves("tag", set.shows(Detail::Tag).then(|| epc.tag_uri()))
        .leaves("rawHex", set.shows(Detail::RawHex).then(|| epc.raw_uri()))
        .leaves(
            "rawDecimal",
            set.shows(Detail::RawDecimal).then(|| epc.raw_decimal_uri()),
        );
    let Some(extras) = extras else { return };
    xml.element("extension", |xml| {
        if !set.fields.is_empty() {
            xml.element("fieldList", |xml| fields(xml, set, extras));
        }
        if let Some(seen) = extras.seen {
            xml.element("stats", |xml| times(xml, seen));
        }
    });
}

fn fields(xml: &mut Writer, set: &ReportSet, extras: &Extras) {
    for (spec, value) in set.fields.iter().zip(&extras.values) {
        xml.element("field", |xml| {
            xml.leaf("name", spec.name()).leaves("value", value);
            if spec.include_spec {
                field(xml, &spec.field, [&spec.datatype, &spec.format]);
            }
        });
    }
}

fn times(xml: &mut Writer, seen: Seen) {
    xml.element("stat", |xml| {
        xml.attribute("xsi:type", "ale:ECTagTimestampStat")
            .leaf("profile", TIMES_PROFILE)
            .leaf("firstSightingTime", seen.first)
            .leaf("lastSightingTime", seen.last);
    });
}
