//! What of each record goes into its id. See [`crate::content`] before changing any of it.

use crate::content::Content;
use crate::{
    Boundary, Cause, Chip, Condition, Detail, Direction, Duplicate, Encoded, Event, Excerpt,
    Extras, Fact, FieldSpec, FilterSpec, Group, Health, HealthState, Judgement, Late, LateReason,
    Level, Read, Relation, Relay, Report, ReportSet, ReportSpec, Spec, Spot, Straggler, TagSet,
    Verdict, Words, content, numbered,
};

numbered! {
    Relation { Inside = 0, Outside = 1, Near = 2, Far = 3, With = 4, Without = 5 }
    Direction { In = 0, Out = 1 }
    Level { Low = 0, High = 1 }
    Judgement { Expected = 0, Unexpected = 1, Cleared = 2 }
    Boundary { Start = 0, End = 1 }
    LateReason { Late = 0, Future = 1, Overflow = 2 }
    HealthState { Up = 0, Down = 1, Degraded = 2 }
    TagSet { Current = 0, Additions = 1, Deletions = 2 }
    Detail { Epc = 0, Tag = 1, RawHex = 2, RawDecimal = 3, Count = 4, Times = 5 }
    Condition {
        Requested = 0, RepeatPeriod = 1, Trigger = 2, Duration = 3, StableSet = 4,
        DataAvailable = 5, Unrequest = 6, Undefine = 7,
    }
}

/// For structs whose content is some of their fields, in this order.
macro_rules! fields {
    ($($name:ident { $($field:ident),+ $(,)? })+) => {$(
        impl Content for $name {
            fn write_content(&self, out: &mut Vec<u8>) {
                content!(out; $(self.$field),+);
            }
        }
    )+};
}

fields! {
    Verdict { load, at, start, end, ok, matched, missing, extra, uncertain }
    Late { arrival, delay, reason, what }
    Health { time, reader, state, reason }
    Relay { site, sequence, until, events, blind }
    Report { spec, start, end, initiation, termination, uncertain, reports, included_spec }
    Cause { condition, trigger }
    ReportSet { name, output, fields, groups }
    Group { name, count, members, extras }
    Spec {
        readers, duration, repeat_period, stable_set, when_data_available, start_triggers,
        stop_triggers, include_spec, reports,
    }
    ReportSpec {
        name, set, include, exclude, filters, group_by, group_field, group_format, report_if_empty,
        report_only_on_change, output, fields,
    }
    FilterSpec { field, format, include, exclude }
    FieldSpec { field, format, name, include_spec }
    Encoded { encoder, job, ok, epc, old_epc, tid, reason }
    Duplicate { epc, found, other }
    Chip { tid, reader, antenna }
    Excerpt { first, words }
}

impl Content for Words {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.0);
    }
}

impl Content for Extras {
    fn write_content(&self, out: &mut Vec<u8>) {
        content!(out; self.seen.map(|seen| (seen.first, seen.last)), self.values);
    }
}

impl Content for Read {
    fn write_content(&self, out: &mut Vec<u8>) {
        let rssi = self.rssi.map(|rssi| i64::from(rssi.0));
        let lead = self.time.micros().wrapping_sub(self.first_seen.micros());
        content!(out; self.time, self.epc, self.antenna, rssi, self.count, lead);
    }
}

impl Content for Event {
    fn write_content(&self, out: &mut Vec<u8>) {
        let confidence = self.confidence.map(|confidence| confidence.0);
        content!(out; self.time, self.fact, self.since, confidence, self.uncertain);
    }
}

impl Content for Fact {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Outside(event) => {
                content!(out; 0u8, event.name(), event.fields().len());
                event.fields().for_each(|field| content!(out; field));
            }
            Self::Gpi { input, level } => content!(out; 1u8, input, level),
            Self::Place {
                tag,
                relation,
                place,
            } => content!(out; 2u8, tag, relation, place),
            Self::Pair {
                tag,
                relation,
                other,
            } => content!(out; 3u8, tag, relation, other),
            Self::Passed {
                tag,
                portal,
                direction,
                contents,
            } => {
                let contents = contents.map(|contents| (contents.carried, contents.packed));
                match direction {
                    Some(direction) => content!(out; 4u8, tag, portal, direction, contents),
                    // The number after those of the two directions.
                    None => content!(out; 4u8, tag, portal, 2u8, contents),
                }
            }
            Self::Judged {
                tag, judgement, at, ..
            } => content!(out; 5u8, tag, judgement, at),
            Self::Verdict { at, ok, .. } => content!(out; 6u8, at, ok),
            Self::Count {
                class,
                place,
                previous,
                count,
            } => content!(out; 7u8, class, place, previous, count),
            Self::Schedule { schedule, boundary } => content!(out; 8u8, schedule, boundary),
            Self::Health { reader, state, .. } => content!(out; 9u8, reader, state),
            Self::Encoded(it) => content!(out; 10u8, **it),
            Self::Duplicate(it) => content!(out; 11u8, **it),
        }
    }
}

impl Content for Spot {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Place(name) => content!(out; 0u8, name),
            Self::Portal(name) => content!(out; 1u8, name),
        }
    }
}

impl Content for Straggler {
    fn write_content(&self, out: &mut Vec<u8>) {
        match self {
            Self::Read { reader, read } => content!(out; 0u8, reader, read),
            Self::Event(event) => content!(out; 1u8, event),
        }
    }
}
