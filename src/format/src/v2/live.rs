//! The stored forms of the values that stages share. Each stage converts its own state.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use minicbor::bytes::ByteVec;
use tagwarden_model as model;
use tagwarden_site as site;

use super::*;
use crate::{Load, Save, mirrors};

mirrors! {
    struct Record => model::Record { id, body }
    enum Body => model::Body {
        Read { reader, read }, Event(it), Detection(it), Report(it), Verdict(it), Late(it),
        Health(it), Relay(it),
    }
    struct Event => model::Event { time, fact, since, confidence, uncertain, delayed, undelayed_time, memory }
    enum Fact => model::Fact {
        Outside(it), Gpi { input, level }, Place { tag, relation, place },
        Pair { tag, relation, other }, Passed { tag, portal, direction, contents },
        Judged { tag, judgement, at, load }, Verdict { at, ok, load },
        Count { class, place, previous, count }, Schedule { schedule, boundary },
        Health { reader, state, reason }, Encoded(it), Duplicate(it),
    }
    struct Banks => model::Memory { tid, user, epc }
    struct Excerpt => model::Excerpt { first, words }
    struct Encoded => model::Encoded { encoder, job, ok, epc, old_epc, tid, reason }
    struct Duplicate => model::Duplicate { epc, found, other }
    struct Chip => model::Chip { tid, reader, antenna }
    struct Contents => model::Contents { carried, packed }
    enum Spot => model::Spot { Place(name), Portal(name) }
    enum Relation => model::Relation { Inside, Outside, Near, Far, With, Without }
    enum Direction => model::Direction { In, Out }
    enum Level => model::Level { Low, High }
    enum Judgement => model::Judgement { Expected, Unexpected, Cleared }
    struct Detection => model::Detection {
        rule, status, confirms, start, end, bindings, count, periods, evidence, evidence_omitted,
        uncertain, capped, severity, message,
    }
    enum Severity => model::Severity { Info, Warning, Error, Critical }
    enum Boundary => model::Boundary { Start, End }
    enum Status => model::Status { Confirmed, Provisional, Retracted }
    struct Verdict => model::Verdict { load, at, start, end, ok, matched, missing, extra, uncertain, loaded }
    struct Late => model::Late { arrival, delay, reason, what }
    enum LateReason => model::LateReason { Late, Future, Overflow }
    enum Straggler => model::Straggler { Read { reader, read }, Event(it) }
    struct Health => model::Health { time, reader, state, reason }
    enum HealthState => model::HealthState { Up, Down, Degraded }
    struct Relay => model::Relay { site, sequence, until, events, blind }
    struct RecentIds => model::RecentIds { instant, made }
}

mirrors! {
    enum Signal => model::Signal {
        Up, Alive, AntennaUp { antenna }, AntennaDown { antenna }, Overflow { since },
        Degraded { reason }, Down { reason }, AntennasDown { antennas },
    }
    enum Call => model::Call {
        Define { name, spec }, Undefine { name }, Subscribe { name, uri }, Unsubscribe { name, uri },
        Poll { name }, Immediate { spec }, Abandon, Trigger { name }, Reader { name, change },
        DefineTm { name, spec }, UndefineTm { name },
    }
    enum ReaderChange => model::ReaderChange {
        Define(it), Update(it), Undefine, AddReaders(names), SetReaders(names),
        RemoveReaders(names), SetSmoothing(it),
    }
    struct Spec => model::Spec {
        readers, duration, repeat_period, stable_set, when_data_available, start_triggers,
        stop_triggers, include_spec, reports,
    }
    struct ReportSpec => model::ReportSpec {
        name, set, include, exclude, filters, group_by, group_field, group_format, report_if_empty,
        report_only_on_change, output, fields, group_datatype,
    }
    enum TagSet => model::TagSet { Current, Additions, Deletions }
    enum Detail => model::Detail { Epc, Tag, RawHex, RawDecimal, Count, Times }
    struct FilterSpec => model::FilterSpec { field, datatype, format, include, exclude }
    struct FieldSpec => model::FieldSpec { field, datatype, format, name, include_spec }
    enum TmSpec => model::TmSpec { Fixed(fields), Variable(fields) }
    struct FixedField => model::FixedField { name, bank, length, offset, datatype, format }
    struct VariableField => model::VariableField { name, bank, oid }
    struct LogicalReader => model::LogicalReader { readers, smoothing }
    struct Smoothing => model::Smoothing { observed_count, observed_time, glimpsed_timeout, lost_timeout }
    struct Sources => site::ale::readers::Sources { places, ports, smoothed }
    struct Report => model::Report {
        spec, start, end, initiation, termination, uncertain, reports, included_spec,
    }
    struct Cause => model::Cause { condition, trigger }
    enum Condition => model::Condition {
        Requested, RepeatPeriod, Trigger, Duration, StableSet, DataAvailable, Unrequest, Undefine,
    }
    struct ReportSet => model::ReportSet { name, output, fields, groups }
    struct Group => model::Group { name, count, members, extras }
    struct Extras => model::Extras { seen, values }
    struct Seen => model::Seen { first, last }
}

/// For live types that wrap one number.
macro_rules! numbers {
    ($($number:ty => $live:path),+) => {$(
        impl Save<$live> for $number {
            fn save(live: &$live) -> Self {
                live.0
            }
        }

        impl Load<$live> for $number {
            fn load(self) -> $live {
                $live(self)
            }
        }
    )+};
}
numbers!(u8 => model::Confidence, i16 => model::Rssi, u16 => model::Phase, u64 => model::Ticket);

impl Save<model::Words> for Vec<u16> {
    fn save(live: &model::Words) -> Self {
        live.0.clone()
    }
}

impl Load<model::Words> for Vec<u16> {
    fn load(self) -> model::Words {
        model::Words(self)
    }
}

impl Save<model::Read> for Read {
    #[inline]
    fn save(live: &model::Read) -> Self {
        Self {
            time: Save::save(&live.time),
            epc: Save::save(&live.epc),
            antenna: live.antenna,
            rssi: Save::save(&live.rssi),
            count: live.count,
            lead: live.time.micros().wrapping_sub(live.first_seen.micros()),
            channel: live.channel.map(model::Channel::thousandths),
            phase: Save::save(&live.phase),
            memory: Save::save(&live.memory),
        }
    }
}

impl Load<model::Read> for Read {
    fn load(self) -> model::Read {
        model::Read {
            time: self.time.load(),
            epc: self.epc.load(),
            antenna: self.antenna,
            rssi: self.rssi.load(),
            count: self.count,
            first_seen: Micros(self.time.0.wrapping_sub(self.lead)).load(),
            channel: self.channel.and_then(model::Channel::from_thousandths),
            phase: self.phase.load(),
            memory: self.memory.load(),
        }
    }
}

impl Save<model::OutsideEvent> for OutsideEvent {
    fn save(live: &model::OutsideEvent) -> Self {
        Self {
            name: Save::save(live.name()),
            fields: (live.fields())
                .map(|(name, value)| (Save::save(name), Save::save(value)))
                .collect(),
        }
    }
}

impl Load<model::OutsideEvent> for OutsideEvent {
    fn load(self) -> model::OutsideEvent {
        model::OutsideEvent::new(self.name.load(), self.fields.load())
    }
}

impl Save<site::Source> for Source {
    fn save(live: &site::Source) -> Self {
        let bytes = |path: &Path| ByteVec::from(path.as_os_str().as_bytes().to_vec());
        let included = live.included.iter();
        Self {
            path: bytes(&live.path),
            text: live.text.clone(),
            included: included
                .map(|(path, contents)| (bytes(path), contents.clone().into()))
                .collect(),
        }
    }
}

impl Load<site::Source> for Source {
    fn load(self) -> site::Source {
        let path = |bytes: ByteVec| PathBuf::from(OsString::from_vec(bytes.into()));
        let included = self.included.into_iter();
        site::Source {
            path: path(self.path),
            text: self.text,
            included: included
                .map(|(name, contents)| (path(name), contents.into()))
                .collect(),
        }
    }
}

mirrors! {
    enum SourceState => model::SourceState { Draining, Up, Down }
}
