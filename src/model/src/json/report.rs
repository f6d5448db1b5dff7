//! The JSON form of an event cycle's result.

use tagwarden_epc::Epc;

use super::{Object, ToJson, Written, array, object};
use crate::{Detail, Extras, Group, Report, ReportSet, Worded};

impl ToJson for Report {
    fn write_json(&self, out: &mut Vec<u8>) {
        object(out, |json| report_members(self, json));
    }
}

pub(super) fn report_members(report: &Report, json: &mut Object<'_>) {
    let sets = array(&report.reports, |set, out| {
        let groups = array(&set.groups, |group, out| write_group(set, group, out));
        object(out, |json| {
            json.field("name", &set.name).field("groups", &groups);
        });
    });
    json.field("spec", &report.spec)
        .field("start", &report.start)
        .field("end", &report.end)
        .field("initiation", report.initiation.condition.word())
        .optional("initiation_trigger", report.initiation.trigger.as_ref())
        .field("termination", report.termination.condition.word())
        .optional("termination_trigger", report.termination.trigger.as_ref())
        .flag("uncertain", report.uncertain)
        .field("reports", &sets);
}

fn write_group(set: &ReportSet, group: &Group, out: &mut Vec<u8>) {
    let members: Vec<_> = group.members().collect();
    let members = array(&members, |&(epc, extras), out| {
        object(out, |json| member_members(set, epc, extras, json));
    });
    object(out, |json| {
        json.optional("name", group.name.as_ref())
            .field("count", &group.count)
            .optional("members", set.lists_members().then_some(members));
    });
}

fn member_members(set: &ReportSet, epc: &Epc, extras: Option<&Extras>, json: &mut Object<'_>) {
    json.field("epc", epc)
        .field("uri", &epc.uri())
        .optional("tag_uri", set.shows(Detail::Tag).then(|| epc.tag_uri()))
        .optional("raw_hex", set.shows(Detail::RawHex).then(|| epc.raw_uri()))
        .optional(
            "raw_decimal",
            set.shows(Detail::RawDecimal).then(|| epc.raw_decimal_uri()),
        );
    let Some(extras) = extras else { return };
    let fields = Written(|out: &mut Vec<u8>| {
        object(out, |json| {
            for (field, value) in set.fields.iter().zip(&extras.values) {
                if let Some(value) = value {
                    json.entry(field.name(), value);
                }
            }
        });
    });
    json.optional("first_seen", extras.seen.map(|seen| seen.first))
        .optional("last_seen", extras.seen.map(|seen| seen.last))
        .optional("fields", (!set.fields.is_empty()).then_some(fields));
}
