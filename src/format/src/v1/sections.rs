//! From a snapshot of the first release's engine to sections, with names in place of positions.

use toml::de::{DeTable, DeValue};

use super::location::{self, Location};
use super::state::{self, Engine, Rest, Stages};
use super::upgrade::without_keys;
use super::values::{Name, Source};
use crate::{Error, Load, Writer, v2};

/// That of the first release, whose location stage's state is the working memory of that behaviour.
const BEHAVIOUR: u32 = 1;

pub fn write(snapshot: &[u8], out: &mut Writer<'_>) -> Result<(), Error> {
    let ((source, engine), rest) = postcard::take_from_bytes::<(Source, Engine)>(snapshot)?;
    let (location, location_memory, rest) = take_location(rest)?;
    let ((stages, has_eager), rest) = postcard::take_from_bytes::<(Stages, bool)>(rest)?;
    let (eager_memory, rest) = if has_eager {
        take_location(rest).map(|(_, memory, rest)| (memory, rest))?
    } else {
        (&[][..], rest)
    };
    let rest: Rest = postcard::from_bytes(rest)?;

    let lamp_rules = names_in(&source.text, "rule", "set");
    let reports = names_in(&source.text, "report", "name");
    out.section::<v2::Source>([source.load()]);
    out.section([v2::Progress {
        behaviour: BEHAVIOUR,
        now: engine.now.load(),
        watermark: engine.reorder.watermark.load(),
        next_instant: engine.next_instant.load(),
        stopped: engine.stopped,
        immediate_ids: engine.ids.load(),
        settled_ids: stages.ids.load(),
    }]);
    let readers = location.readers.iter().zip(engine.health);
    out.section(readers.map(|(reader, health)| v2::ReaderHealth {
        reader: reader.clone().load(),
        latest: health.latest.load(),
        antennas_down: health.antennas_down,
    }));
    write_unsettled(engine.reorder, &location.readers, out);
    write_location(location, out);
    out.working_bytes(v2::LOCATION_MEMORY, BEHAVIOUR, location_memory);
    out.working_bytes(v2::EAGER_LOCATION_MEMORY, BEHAVIOUR, eager_memory);

    out.section::<v2::Registry>([stages.registry.load()]);
    out.section::<v2::Loads>([stages.loads.load()]);
    out.section([v2::EagerLoads {
        reached: rest.eager_reached.load(),
        loads: rest.eager_loads.load(),
    }]);
    let nodes = stages.nodes.into_iter();
    out.section(nodes.map(|(node, state)| v2::PartialMatches {
        node: node.load(),
        state: state.load(),
    }));
    let provisionals = stages.provisionals.unresolved.into_iter();
    out.section(
        provisionals.map(|(key, detection, deadline)| v2::Provisional {
            id: key.id.load(),
            detection: detection.load(),
            deadline: deadline.load(),
        }),
    );
    out.section::<v2::EagerRule>(stages.eager_rules.into_iter().map(Load::load));
    out.section([ale_requests(stages.ale, reports)]);
    out.section::<v2::AleRun>(stages.ale_runs.into_iter().map(Load::load));
    out.section::<v2::Outgoing>([stages.outgoing.load()]);
    out.section::<v2::Edges>([stages.edges.load()]);
    out.section([v2::Lamps {
        rules: lamp_rules
            .into_iter()
            .zip(rest.claims)
            .map(rule_claims)
            .collect(),
        ordered: rest.ordered.load(),
    }]);
    Ok(())
}

/// The state, the bytes that held it, and the bytes after those.
fn take_location(bytes: &[u8]) -> Result<(Location, &[u8], &[u8]), Error> {
    let (location, rest) = postcard::take_from_bytes(bytes)?;
    Ok((location, &bytes[..bytes.len() - rest.len()], rest))
}

/// The names of the `[[kind]]` tables that have `key`. The text need not be a valid site any more.
fn names_in(text: &str, kind: &str, key: &str) -> Vec<v2::Text> {
    let (root, _) = DeTable::parse_recoverable(text);
    let Some(DeValue::Array(tables)) = root.get_ref().get(kind).map(|it| it.get_ref()) else {
        return Vec::new();
    };
    let name = |table: &DeValue<'_>| {
        table.get(key)?;
        Some(v2::Text(table.get("name")?.get_ref().as_str()?.into()))
    };
    tables.iter().filter_map(|it| name(it.get_ref())).collect()
}

fn name_at(names: &[Name], position: u32) -> Option<v2::Text> {
    names.get(position as usize).cloned().load()
}

fn write_unsettled(reorder: state::Reorder, readers: &[Name], out: &mut Writer<'_>) {
    let waiting = without_keys(reorder.buckets)
        .flat_map(|bucket| bucket.full.into_iter().flatten().chain(bucket.filling));
    out.section(reorder.front.into_iter().chain(waiting).filter_map(|item| {
        Some(match item {
            state::Unsettled::Start(time) => v2::Unsettled::Start(time.load()),
            state::Unsettled::Signal(time, reader, signal) => v2::Unsettled::Signal {
                time: time.load(),
                reader: name_at(readers, reader)?,
                signal: signal.load(),
            },
            state::Unsettled::Read(read, reader) => v2::Unsettled::Read {
                reader: name_at(readers, reader)?,
                read: read.load(),
            },
            state::Unsettled::Event(timed) => v2::Unsettled::Event(timed.event.load()),
        })
    }));
}

fn write_location(location: Location, out: &mut Writer<'_>) {
    let (readers, places) = (&location.readers, &location.places);
    let outages = |(reader, old): (&Name, location::ReaderOutages)| v2::ReaderOutages {
        reader: reader.clone().load(),
        last_message: old.last_message.load(),
        link: old.link.load(),
        unplugged: old.unplugged.load(),
        past: old.past.load(),
    };
    out.section([v2::Listening {
        reached: location.reached.load(),
        live: location.live,
        readers: readers.iter().zip(location.outages).map(outages).collect(),
    }]);
    let tags = location.tags.into_iter().flatten();
    let placed = tags.filter(|tag| tag.place.is_some() || !tag.near.is_empty());
    out.section(placed.map(|old| tag(old, readers, places)));
    out.section(location.companions.into_iter().map(|old| v2::Companion {
        epc: old.epc.load(),
        last_read: old.last_read.load(),
        changed: old.changed.load(),
        place: (old.place).and_then(|(place, since)| Some((name_at(places, place)?, since.load()))),
        ties: old.ties.load(),
        left_behind: old.left_behind.load(),
    }));
    out.section::<v2::Awaited>(location.awaited.into_iter().map(Load::load));
    out.section::<v2::Gate>(location.gates.into_iter().map(Load::load));
}

fn tag(old: location::Tag, readers: &[Name], places: &[Name]) -> v2::Tag {
    let hearing = (old.hearings.iter()).find(|it| it.fresh && Some(it.place) == old.place);
    v2::Tag {
        epc: old.epc.load(),
        place: old.place.and_then(|place| name_at(places, place)),
        since: old.since.load(),
        last_read: old.last_read.load(),
        near: (old.near.iter())
            .filter_map(|&place| name_at(places, place))
            .collect(),
        heard: hearing.and_then(|it| {
            Some(v2::Heard {
                reader: name_at(readers, it.antenna.0)?,
                port: it.antenna.1,
                last: it.last.load(),
            })
        }),
    }
}

fn ale_requests(old: state::AleRequests, configured: Vec<v2::Text>) -> v2::AleRequests {
    v2::AleRequests {
        directory: v2::Directory {
            specs: old.specs.load(),
            readers: old.readers.load(),
            subscriptions: old.subscriptions.load(),
            configured,
            tm_specs: None,
        },
        orders: old.orders.load(),
        begun: old.begun,
        quiet_since: old.quiet_since.load(),
    }
}

fn rule_claims((rule, old): (v2::Text, state::Claims)) -> v2::RuleClaims {
    v2::RuleClaims {
        rule,
        claims: without_keys(old.claims).map(Load::load).collect(),
        suspensions: old.suspensions.load(),
    }
}
