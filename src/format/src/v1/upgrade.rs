//! From each type of format 1 to its counterpart in format 2.

use tagwarden_epc::Epc;

use super::{location as place, state, values};
use crate::{Error, Load, loads, v2};

loads! {
    struct values::Read => v2::Read { time, epc, antenna, rssi, count, lead; channel: None, phase: None, memory: None }
    enum values::Signal => v2::Signal {
        Up, Alive, AntennaUp { antenna }, AntennaDown { antenna }, Overflow { since },
        Degraded { reason }, Down { reason },
    }
    enum values::Call => v2::Call {
        Define { name, spec }, Undefine { name }, Subscribe { name, uri }, Unsubscribe { name, uri },
        Poll { name }, Immediate { spec }, Abandon, Trigger { name }, Reader { name, change },
    }
    enum values::ReaderChange => v2::ReaderChange {
        Define(it), Update(it), Undefine, AddReaders(names), SetReaders(names),
        RemoveReaders(names), SetSmoothing(it),
    }
    struct values::Record => v2::Record { id, body }
    enum values::Body => v2::Body {
        Read { reader, read }, Event(it), Detection(it), Report(it), Verdict(it), Late(it),
        Health(it), Relay(it),
    }
    struct values::Event => v2::Event { time, fact, since, confidence, uncertain; delayed: false, undelayed_time: None, memory: None }
    enum values::Fact => v2::Fact {
        Outside(it), Gpi { input, level }, Place { tag, relation, place },
        Pair { tag, relation, other }, Passed { tag, portal, direction, contents },
        Judged { tag, judgement, at; load: None }, Verdict { at, ok; load: None },
    }
    struct values::OutsideEvent => v2::OutsideEvent { name, fields }
    struct values::Contents => v2::Contents { carried, packed }
    enum values::Spot => v2::Spot { Place(name), Portal(name) }
    enum values::Relation => v2::Relation { Inside, Outside, Near, Far, With, Without }
    enum values::Level => v2::Level { Low, High }
    enum values::Judgement => v2::Judgement { Expected, Unexpected, Cleared }
    struct values::Detection => v2::Detection {
        rule, status, confirms, start, end, bindings, count, periods, evidence, evidence_omitted,
        uncertain, capped; severity: None, message: None
    }
    enum values::Status => v2::Status { Confirmed, Provisional, Retracted }
    struct values::Verdict => v2::Verdict { load, at, start, end, ok, matched, missing, extra, uncertain; loaded: Vec::new() }
    struct values::Late => v2::Late { arrival, delay, reason, what }
    enum values::LateReason => v2::LateReason { Late, Future, Overflow }
    enum values::Straggler => v2::Straggler { Read { reader, read }, Event(it) }
    struct values::Health => v2::Health { time, reader, state, reason }
    enum values::HealthState => v2::HealthState { Up, Down, Degraded }
    struct values::Relay => v2::Relay { site, sequence, until, events, blind }
}

loads! {
    struct values::Spec => v2::Spec {
        readers, duration, repeat_period, stable_set, when_data_available, start_triggers,
        stop_triggers, include_spec, reports,
    }
    struct values::ReportSpec => v2::ReportSpec {
        name, set, include, exclude, filters, group_by, group_field, group_format, report_if_empty,
        report_only_on_change, output, fields; group_datatype: None
    }
    enum values::TagSet => v2::TagSet { Current, Additions, Deletions }
    enum values::Detail => v2::Detail { Epc, Tag, RawHex, RawDecimal, Count, Times }
    struct values::FilterSpec => v2::FilterSpec { field, format, include, exclude; datatype: None }
    struct values::FieldSpec => v2::FieldSpec { field, format, name, include_spec; datatype: None }
    struct values::LogicalReader => v2::LogicalReader { readers, smoothing }
    struct values::Smoothing => v2::Smoothing { observed_count, observed_time, glimpsed_timeout, lost_timeout }
    struct values::Report => v2::Report {
        spec, start, end, initiation, termination, uncertain, reports, included_spec,
    }
    struct values::Cause => v2::Cause { condition, trigger }
    enum values::Condition => v2::Condition {
        Requested, RepeatPeriod, Trigger, Duration, StableSet, DataAvailable, Unrequest, Undefine,
    }
    struct values::ReportSet => v2::ReportSet { name, output, fields, groups }
    struct values::Group => v2::Group { name, count, members, extras }
    struct values::Extras => v2::Extras { seen, values }
    struct values::Seen => v2::Seen { first, last }

    enum state::Order => v2::Order {
        Join(name, definition, requester), Unsubscribe(name, uri), Abandon(ticket),
        Redefine(name, definition), Undefine(name), Trigger(name), Confirm(ticket),
    }
    enum state::Requester => v2::Requester { Site, Subscriber(uri), Poll(ticket) }
    struct state::Definition => v2::Definition { spec, sources; tm_specs: None }
    struct state::Sources => v2::Sources { places, ports, smoothed }
    struct state::AleRun => v2::AleRun {
        name, definition, audience, cycle, schedule, prior, prior_uncertain, smoothers; prior_memory: None
    }
    struct state::Audience => v2::Audience { site, subscribers, polls }
    struct state::Cycle => v2::Cycle {
        start, initiation, tags, times, last_news, clock_stop, has_data, overflowed,
    }
    struct state::Schedule => v2::Schedule { repeat, clock, stride, quiet_since, repetitions, asleep }
    struct state::Smoother => v2::Smoother { settings, tracks }
    struct state::SmoothedTag => v2::SmoothedTag { seen, reads, observed, alarm }
}

loads! {
    struct state::RecentIds => v2::RecentIds { instant, made }
    struct state::Booking => v2::Booking { at, time, sent, digest, entries }
    struct state::Notice => v2::Notice { time, load, at, change }
    enum state::Change => v2::Change { Open(list), Amend { from, list }, Close }
    struct state::List => v2::List { entries }
    struct state::ListEntry => v2::ListEntry { sent, demand, quantity }
    enum state::Demand => v2::Demand { Tag(key), Gtin(gtin), AnyTag }
    struct state::Alarm => v2::Alarm { epc, time, is_stray }

    struct state::NodeState => v2::NodeState { memory, timer, last_capped }
    struct state::OpenWindow => v2::OpenWindow { opener, limit, timer, abuts }
    struct state::Occurrence => v2::Occurrence { start, end, values, evidence, counts }
    struct state::Evidence => v2::Evidence { events, omitted, uncertain }
    struct state::Counts => v2::Counts { total, periods }
    enum state::Value => v2::Value { Text(text), Tag(tag) }
    struct state::TagValue => v2::TagValue { key, spelling }
    enum state::Spelling => v2::Spelling { AsSent(text), Uri(uri), Read(epc) }
    struct state::EagerRule => v2::EagerRule { name, root, chains, timers_set }
    struct state::Chain => v2::Chain { links, long, announced, idle_since, timer }
    struct state::ChainTimer => v2::ChainTimer { at, serial }
    struct state::LongChain => v2::LongChain { base, run, rests_until }
    struct state::ChainRun => v2::ChainRun { nodes, taken, reached }

    struct state::Outgoing => v2::Outgoing { events, sequence, sent_until }
    struct state::Edges => v2::Edges { latest, blind, unknown }
    struct state::Claim => v2::Claim { output, matched, starts, ends, latches, provisional }
    struct state::Latch => v2::Latch { rule, values }
    enum state::LatchValue => v2::LatchValue { Text(text), Tag(key) }

    enum place::Link => v2::Link { Up, Awaited(since), Down(since) }
    struct place::Outage => v2::Outage { port, from, to }
    struct place::Tie => v2::Tie { other, near, with, inside, confirmed }
    struct place::Awaited => v2::Awaited { key, statements }
    struct place::Statement => v2::Statement { tag, container, packed, time }
    struct place::PeriodTag => v2::PeriodTag { epc, first_read, admitted }
}

/// Implements [`Load`] by an expression.
macro_rules! upgrades {
    ($($old:ty => $new:ty, |$it:ident| $body:expr;)+) => {$(
        impl Load<$new> for $old {
            fn load(self) -> $new {
                let $it = self;
                $body
            }
        }
    )+};
}

upgrades! {
    values::Direction => Option<v2::Direction>, |it| Some(match it {
        values::Direction::In => v2::Direction::In,
        values::Direction::Out => v2::Direction::Out,
    });
    values::Name => v2::Text, |it| v2::Text(it.as_str().into());
    i64 => v2::Micros, |it| v2::Micros(it);
    u128 => v2::Digest, |it| v2::Digest(it);
    values::Epc => v2::Bits, |it| v2::Bits(Epc::from_bits(&it.1, (it.1.len() * 8).saturating_sub(it.0.into())));
    values::EventId => v2::EventId, |it| v2::EventId { digest: v2::Digest(u128::from_le_bytes(it.0)) };
}

pub fn arrival(old: values::Arrival) -> Result<v2::Arrival, Error> {
    use v2::Input as New;
    use values::Input as Old;

    let input = match old.input {
        Old::Start => New::Start,
        Old::Tick => New::Tick,
        Old::Reads { reader, reads } => New::Reads {
            reader: reader.load(),
            reads: reads.load(),
        },
        Old::Link { reader, signal } => New::Link {
            reader: reader.load(),
            signal: signal.load(),
        },
        Old::Gpi {
            reader,
            port,
            level,
            time,
        } => New::Gpi {
            reader: reader.load(),
            port,
            level: level.load(),
            time: time.load(),
        },
        Old::Event(event) => New::Event(event.load()),
        Old::Reload(source) => New::Reload(source.load()),
        Old::Stop => New::Stop,
        Old::End => New::End,
        Old::Notice { state, reason } => New::Notice {
            state: state.load(),
            reason,
        },
        Old::Restore => return Err(Error::Damaged("an input that was never stored".into())),
        Old::Ale(ticket, call) => New::Ale(ticket, call.load()),
        Old::Mark => New::Mark,
        Old::Relay(relay) => New::Relay(relay.load()),
    };
    Ok(v2::Arrival {
        at: old.at.load(),
        input,
    })
}

impl Load<v2::Source> for values::Source {
    fn load(self) -> v2::Source {
        let file =
            |(path, contents): (String, Vec<u8>)| (path.into_bytes().into(), contents.into());
        v2::Source {
            path: self.path.into_bytes().into(),
            text: self.text,
            included: self.included.into_iter().map(file).collect(),
        }
    }
}

impl Load<v2::Registry> for state::Registry {
    fn load(mut self) -> v2::Registry {
        let order = self.closed_order.iter().zip(0..);
        let order: std::collections::BTreeMap<_, usize> = order.collect();
        self.closed
            .sort_by_key(|(load, _)| order.get(load).copied());
        v2::Registry {
            open: self.open.load(),
            closed: self.closed.load(),
            latest: self.latest.load(),
        }
    }
}

impl Load<v2::Loads> for state::Loads {
    fn load(self) -> v2::Loads {
        v2::Loads {
            notices: without_keys(self.notices)
                .flatten()
                .map(Load::load)
                .collect(),
            stations: without_keys(self.stations).map(Load::load).collect(),
        }
    }
}

impl Load<v2::Station> for state::Station {
    fn load(self) -> v2::Station {
        v2::Station {
            at: self.at.load(),
            open: self.open.load(),
            closing: self.closing.load(),
            not_before: self.not_before.load(),
            alarms: without_keys(self.alarms).map(Load::load).collect(),
            unnamed: self.unnamed,
            idle_until: None,
            judged_until: None,
        }
    }
}

impl Load<v2::OpenLoad> for state::OpenLoad {
    fn load(self) -> v2::OpenLoad {
        let mut aboard = self.matched;
        aboard.extend(self.extra);
        aboard.sort_by_key(|(number, _)| *number);
        v2::OpenLoad {
            name: self.name.load(),
            start: self.start.load(),
            uncertain: self.uncertain,
            arrived: self.arrived.load(),
            list: self.list.load(),
            aboard: without_keys(aboard).map(Load::load).collect(),
        }
    }
}

impl Load<v2::Memory> for state::Memory {
    fn load(self) -> v2::Memory {
        let mut memory = v2::Memory::default();
        match self {
            Self::None => {}
            Self::Pair(pair) => {
                memory.left = pair.left.items.load();
                memory.right = pair.right.items.load();
                memory.others = pair.forbidden.items.load();
            }
            Self::Occurrences(waiting) => memory.others = waiting.items.load(),
            Self::Window(lanes, contents) => {
                memory.others = contents.items.load();
                for (group, lanes) in lanes.groups {
                    let group: Vec<v2::Value> = group.load();
                    let all = [(Vec::new(), lanes.shared)].into_iter().chain(lanes.forks);
                    memory.lanes.extend(all.map(|(fork, lane)| v2::Lane {
                        group: group.clone(),
                        fork: fork.load(),
                        open: lane.open.load(),
                        last_ended: lane.last_ended.load(),
                    }));
                }
            }
        }
        memory
    }
}

impl Load<v2::Waiter> for state::Waiter {
    fn load(self) -> v2::Waiter {
        v2::Waiter {
            occurrence: self.occurrence.load(),
            used_for: self.used_for.unwrap_or_default().load(),
        }
    }
}

impl Load<v2::Gate> for place::Gate {
    fn load(self) -> v2::Gate {
        fn period<T: Into<Option<i64>>>(old: place::Period<T>) -> v2::Period {
            v2::Period {
                start: old.start.load(),
                end: old.end.into().map(v2::Micros),
                tags: old.tags.load(),
            }
        }

        v2::Gate {
            at: self.at.load(),
            active: self.active,
            changed: self.changed.load(),
            last_end: self.last_end.load(),
            open: self.open.map(period),
            ended: self.ended.into_iter().map(period).collect(),
        }
    }
}

pub fn without_keys<K, V>(map: Vec<(K, V)>) -> impl Iterator<Item = V> {
    map.into_iter().map(|(_, value)| value)
}
