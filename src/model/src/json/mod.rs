//! The JSON form of records, as `docs/records.md` describes it.

mod report;
mod writer;

use std::sync::Arc;

use tagwarden_epc::Epc;

use super::{
    Body, Detection, Event, Excerpt, Fact, Health, Late, Memory, Name, Read, Record, Relay,
    Straggler, Verdict, Worded, Words,
};
pub use writer::*;

impl ToJson for Record {
    fn write_json(&self, out: &mut Vec<u8>) {
        object(out, |json| {
            json.field("type", self.body.record_type().word())
                .field("id", &self.id);
            self.body.write_members(json);
        });
    }
}

impl Body {
    /// Everything but the record's `type` and `id`.
    pub fn write_members(&self, json: &mut Object<'_>) {
        match self {
            Self::Read { reader, read } => read_members(reader, read, json),
            Self::Event(event) => event_members(event, json),
            Self::Detection(detection) => detection_members(detection, json),
            Self::Report(report) => report::report_members(report, json),
            Self::Verdict(verdict) => verdict_members(verdict, json),
            Self::Late(late) => late_members(late, json),
            Self::Health(health) => health_members(health, json),
            Self::Relay(relay) => relay_members(relay, json),
        }
    }
}

impl ToJson for Event {
    fn write_json(&self, out: &mut Vec<u8>) {
        object(out, |json| event_members(self, json));
    }
}

impl ToJson for Epc {
    fn write_json(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(&self.hex());
        out.push(b'"');
    }
}

impl ToJson for Words {
    fn write_json(&self, out: &mut Vec<u8>) {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        out.push(b'"');
        for &word in &self.0 {
            out.extend([12, 8, 4, 0].map(|shift| DIGITS[usize::from(word >> shift & 15)]));
        }
        out.push(b'"');
    }
}

impl Memory {
    /// `tid` and `user`, each with the number of its first word unless that is 0.
    pub fn write_members(&self, json: &mut Object<'_>) {
        excerpt_members(["tid", "tid_word"], self.tid.as_ref(), json);
        excerpt_members(["user", "user_word"], self.user.as_ref(), json);
    }
}

fn excerpt_members(keys: [&'static str; 2], excerpt: Option<&Excerpt>, json: &mut Object<'_>) {
    if let Some(Excerpt { first, words }) = excerpt {
        json.field(keys[0], words)
            .optional(keys[1], (*first != 0).then_some(*first));
    }
}

fn read_members(reader: &Name, read: &Read, json: &mut Object<'_>) {
    json.field("time", &read.time)
        .field("reader", reader)
        .optional("antenna", (read.antenna != 0).then_some(read.antenna))
        .field("epc", &read.epc)
        .optional("rssi", read.rssi.map(|rssi| rssi.dbm()))
        .optional("channel", read.channel.map(|channel| channel.label()))
        .optional("phase_rad", read.phase.map(|phase| phase.radians()))
        .field("count", &read.count);
    if let Some(memory) = &read.memory {
        memory.write_members(json);
    }
}

fn event_members(event: &Event, json: &mut Object<'_>) {
    match &event.fact {
        Fact::Outside(outside) => json.field("event", outside.name()),
        fact => json.field("event", fact.word()),
    }
    .field("time", &event.time);
    if let Some(tag) = event.fact.epc() {
        let (uri, element_string) = tag.uri_and_element_string();
        json.field("since", &event.since)
            .field("epc", tag)
            .field("uri", &uri)
            .optional("element_string", element_string);
    }
    if let Some(memory) = &event.memory {
        memory.write_members(json);
    }
    match &event.fact {
        Fact::Outside(outside) => {
            for (field, value) in outside.fields() {
                json.names(field, value);
            }
            json
        }
        Fact::Gpi { input, level } => json
            .field("since", &event.since)
            .field("input", input)
            .field("level", level.word()),
        Fact::Place { place, .. } => json.field("place", place),
        Fact::Pair { other, .. } => json
            .field("other_epc", other)
            .field("other_uri", &other.uri()),
        Fact::Passed {
            portal,
            direction,
            contents,
            ..
        } => json
            .field("portal", portal)
            .optional("direction", direction.map(|way| way.word()))
            .optional("carried", contents.map(|contents| contents.carried))
            .optional("packed", contents.map(|contents| contents.packed)),
        Fact::Judged { at, load, .. } => json
            .field(at.field(), at.name())
            .optional("load", load.as_ref()),
        Fact::Verdict { at, ok, .. } => json.field(at.field(), at.name()).field("ok", ok),
        Fact::Count {
            class,
            place,
            previous,
            count,
        } => json
            .optional("class", class.as_ref())
            .field("place", place)
            .field("previous", previous)
            .field("count", count),
        Fact::Schedule { schedule, boundary } => json
            .field("schedule", schedule)
            .field("boundary", boundary.word()),
        Fact::Health {
            reader,
            state,
            reason,
        } => json
            .field("reader", reader)
            .field("state", state.word())
            .optional("reason", reason.as_ref()),
        Fact::Encoded(it) => json
            .field("encoder", &it.encoder)
            .field("job", &it.job)
            .field("ok", &it.ok)
            .field("old_epc", &it.old_epc)
            .optional("tid", it.tid.as_ref())
            .optional("reason", it.reason.as_ref()),
        Fact::Duplicate(it) => {
            let port = |antenna: u16| (antenna != 0).then_some(antenna);
            excerpt_members(["tid", "tid_word"], Some(&it.found.tid), json);
            json.field("reader", &it.found.reader)
                .optional("antenna", port(it.found.antenna));
            excerpt_members(["other_tid", "other_tid_word"], Some(&it.other.tid), json);
            json.field("other_reader", &it.other.reader)
                .optional("other_antenna", port(it.other.antenna))
        }
    }
    .optional(
        "confidence",
        event.confidence.map(|confidence| confidence.fraction()),
    )
    .flag("uncertain", event.uncertain)
    .flag("delayed", event.delayed);
}

fn detection_members(detection: &Detection, json: &mut Object<'_>) {
    let bindings = Written(|out: &mut Vec<u8>| {
        object(out, |json| {
            for (variable, value) in &detection.bindings {
                json.names(variable, value);
            }
        });
    });
    json.field("rule", &detection.rule)
        .field("status", detection.status.word())
        .optional("confirms", detection.confirms)
        .optional("severity", detection.severity.map(|it| it.word()))
        .optional("message", detection.message.as_ref())
        .field("start", &detection.start)
        .field("end", &detection.end)
        .field("bindings", &bindings)
        .optional("count", detection.count)
        .optional("periods", detection.periods.as_ref())
        .field("evidence", &detection.evidence)
        .optional(
            "evidence_omitted",
            (detection.evidence_omitted > 0).then_some(detection.evidence_omitted),
        )
        .flag("uncertain", detection.uncertain)
        .flag("capped", detection.capped)
        .flag("delayed", detection.is_delayed());
}

fn verdict_members(verdict: &Verdict, json: &mut Object<'_>) {
    json.field("load", &verdict.load)
        .field("at", &verdict.at)
        .field("start", &verdict.start)
        .field("end", &verdict.end)
        .field("ok", &verdict.ok)
        .field("matched", &verdict.matched)
        .field(
            "missing",
            &array(&verdict.missing, |entry, out| {
                out.extend_from_slice(entry.as_bytes())
            }),
        )
        .field(
            "extra",
            &array(&verdict.extra, |epc, out| epc.uri().write_json(out)),
        )
        .flag("uncertain", verdict.uncertain);
}

fn late_members(late: &Late, json: &mut Object<'_>) {
    json.field("time", &(late.arrival - late.delay))
        .field("arrival", &late.arrival)
        .field("delay_ms", &late.delay.millis())
        .field("reason", late.reason.word());
    match &late.what {
        Straggler::Read { reader, read } => json.field(
            "read",
            &Written(|out: &mut Vec<u8>| object(out, |json| read_members(reader, read, json))),
        ),
        Straggler::Event(event) => json.field("event", event),
    };
}

fn health_members(health: &Health, json: &mut Object<'_>) {
    json.field("time", &health.time)
        .optional("reader", health.reader.as_ref())
        .field("state", health.state.word())
        .optional("reason", health.reason.as_ref());
}

/// Outside events are listed apart, since one may have the name and fields of any other event.
/// So are those that the first release's detectors do not know, and would refuse the relay for.
fn relay_members(relay: &Relay, json: &mut Object<'_>) {
    let (outside, events): (Vec<_>, Vec<_>) = relay
        .events
        .iter()
        .partition(|event| matches!(event.fact, Fact::Outside(_)));
    let (identities, events): (Vec<&Arc<Event>>, Vec<_>) =
        (events.into_iter()).partition(|event| event.fact.is_about_identity());
    json.field("site", &relay.site)
        .field("sequence", &relay.sequence)
        .field("until", &relay.until)
        .optional("events", (!events.is_empty()).then_some(events))
        .optional("outside", (!outside.is_empty()).then_some(outside))
        .optional("identities", (!identities.is_empty()).then_some(identities))
        .optional("blind", (!relay.blind.is_empty()).then_some(&relay.blind));
}
