//! Writes a scenario straight to files that `replay` and `score` take.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use fastrand::Rng;
use serde_json::{Map, Value, json};
use tagwarden_model::{Span, Time, Worded};

use super::contacts::Contacts;
use super::inventory::Inventory;
use super::scenario::{Ports, Scenario};
use super::trip::{Timetable, Trip};
use super::truth;

/// 2026-01-05 at 08:00 UTC. It is fixed so that one scenario always gives the same files.
const START: Time = Time::from_millis(1_767_600_000_000);
/// How long a log runs on after the last load, so that the last tags are seen to be gone.
const AFTERMATH: f64 = 15.0;
const SITE_HEADING: &str = "# Written by `tagwarden simulate`, which replaces it on every run.\n";

/// What [`write_files`] wrote.
pub struct Written {
    pub reads: u64,
    pub passages: usize,
    pub duration: Span,
}

/// Writes `reads.csv`, `events.jsonl`, `truth.csv`, `packing.csv` and `site.toml` into a folder.
/// A `site.toml` that someone else wrote is left alone. The scenario must have passed
/// [`Scenario::check_size`].
pub fn write_files(scenario: Scenario, folder: &Path) -> anyhow::Result<Written> {
    let trips = Timetable::new(&scenario).due(&scenario, scenario.duration.unwrap_or(f64::MAX));
    let last_move = trips
        .iter()
        .map(|trip| trip.track.end().time)
        .fold(0.0, f64::max);
    let duration = scenario.duration.unwrap_or(last_move + AFTERMATH);
    let scenario = Arc::new(scenario);

    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let site = fs::read(folder.join("site.toml"));
    if site.map_or(true, |site| site.starts_with(SITE_HEADING.as_bytes())) {
        create(folder, "site.toml", |out| write_site(&scenario, out))?;
    }
    create(folder, "events.jsonl", |out| {
        write_events(&scenario, &trips, duration, out)
    })?;
    create(folder, "packing.csv", |out| {
        write_packing(&trips, duration, out)
    })?;
    Ok(Written {
        passages: create(folder, "truth.csv", |out| {
            write_truth(&scenario, &trips, duration, out)
        })?,
        reads: create(folder, "reads.csv", |out| {
            write_reads(&scenario, duration, out)
        })?,
        duration: Span::from_secs(duration.round() as i64),
    })
}

fn create<T>(
    folder: &Path,
    name: &str,
    write: impl FnOnce(&mut dyn io::Write) -> io::Result<T>,
) -> anyhow::Result<T> {
    let path = folder.join(name);
    let attempt = || -> io::Result<T> {
        let mut out = BufWriter::new(File::create(&path)?);
        let value = write(&mut out)?;
        io::Write::flush(&mut out)?;
        Ok(value)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

fn stamp(seconds: f64) -> String {
    (START + Span::from_millis((seconds * 1000.0) as i64)).to_string()
}

/// Writes the reads in order of arrival, working through the scenario a second at a time.
fn write_reads(
    scenario: &Arc<Scenario>,
    duration: f64,
    out: &mut dyn io::Write,
) -> io::Result<u64> {
    let (radio, readers) = (&scenario.radio, &scenario.readers);
    let is_delayed = readers.iter().any(|reader| reader.delay.most > 0.0);
    let columns = [
        ("time", true),
        ("reader", true),
        ("antenna", true),
        ("epc", true),
        ("rssi", true),
        ("arrival", is_delayed),
        ("channel", radio.channel),
        ("phase_rad", radio.phase),
    ];
    let mut csv = csv::Writer::from_writer(out);
    let mut write_row = |cells: [String; 8]| {
        let wanted = cells.iter().zip(columns).filter(|(_, column)| column.1);
        csv.write_record(wanted.map(|(cell, _)| cell))
    };
    write_row(columns.map(|(name, _)| name.into()))?;

    let mut rng = Rng::with_seed(scenario.seed);
    let mut links: Vec<(Inventory, f64)> = (0..scenario.readers.len())
        .map(|reader| (Inventory::new(Arc::clone(scenario), reader), 0.0))
        .collect();
    let (mut in_flight, mut count, mut now) = (Vec::new(), 0, 0.0);
    while now < duration {
        now = duration.min(now + 1.0);
        for (reader, (inventory, arrival)) in scenario.readers.iter().zip(&mut links) {
            let delay = reader.delay.draw(&mut rng);
            while let Some(read) = inventory.next_sighting(now) {
                *arrival = arrival.max(read.time + delay);
                in_flight.push((*arrival, &reader.name, read));
            }
        }
        in_flight.sort_by(|a, b| a.0.total_cmp(&b.0));
        let arrived = in_flight.partition_point(|row| row.0 < now || now == duration);
        for (arrival, reader, read) in in_flight.drain(..arrived) {
            let cell = |value: Option<f64>| value.map(|it| it.to_string()).unwrap_or_default();
            write_row([
                stamp(read.time),
                reader.to_string(),
                read.antenna.to_string(),
                read.epc.to_string(),
                cell(read.rssi),
                if is_delayed {
                    stamp(arrival)
                } else {
                    String::new()
                },
                cell(read.carrier.map(|carrier| carrier.mhz)),
                cell(
                    read.phase
                        .map(|radians| (radians * 1000.0).floor() / 1000.0),
                ),
            ])?;
            count += 1;
        }
    }
    csv.flush()?;
    Ok(count)
}

/// Writes the rows that fall within the scenario, in order of time, and counts them.
fn write_rows<const N: usize>(
    header: [&str; N],
    mut rows: Vec<(f64, [String; N])>,
    duration: f64,
    out: &mut dyn io::Write,
) -> io::Result<usize> {
    rows.retain(|(time, _)| *time <= duration);
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(["time"].into_iter().chain(header))?;
    for (time, row) in &rows {
        csv.write_record([&stamp(*time)].into_iter().chain(row))?;
    }
    csv.flush()?;
    Ok(rows.len())
}

fn write_truth(
    scenario: &Scenario,
    trips: &[Trip],
    duration: f64,
    out: &mut dyn io::Write,
) -> io::Result<usize> {
    let mut rows = Vec::new();
    for tag in trips.iter().flat_map(|trip| &trip.tags) {
        for door in &scenario.doors {
            for (time, direction) in truth::passages(&tag.track, door) {
                let stay = tag
                    .stays
                    .iter()
                    .find(|stay| (stay.from..stay.until).contains(&time));
                let pallet = stay.map(|stay| stay.pallet.to_string()).unwrap_or_default();
                let (portal, direction) = (door.name.to_string(), direction.word().into());
                rows.push((time, [portal, direction, tag.epc.to_string(), pallet]));
            }
        }
    }
    write_rows(
        ["portal", "direction", "epc", "pallet"],
        rows,
        duration,
        out,
    )
}

/// Writes when each case went onto its pallet, and when it came off.
fn write_packing(trips: &[Trip], duration: f64, out: &mut dyn io::Write) -> io::Result<usize> {
    let mut rows = Vec::new();
    for case in trips.iter().flat_map(|trip| &trip.tags) {
        for stay in case.stays.iter().filter(|stay| stay.pallet != case.epc) {
            let row = |change: &str| [change.into(), case.epc.to_string(), stay.pallet.to_string()];
            rows.extend([(stay.from, row("on")), (stay.until, row("off"))]);
        }
    }
    write_rows(["change", "epc", "pallet"], rows, duration, out)
}

/// Writes the outside events, and the changes of light barriers as `gpi` events.
fn write_events(
    scenario: &Scenario,
    trips: &[Trip],
    duration: f64,
    out: &mut dyn io::Write,
) -> io::Result<()> {
    let mut events = Vec::new();
    let mut contacts = Contacts::new(scenario.barriers.iter());
    for trip in trips {
        events.extend(trip.events.iter().cloned());
        contacts.add(trip);
    }
    while let Some((barrier, edge)) = contacts.next_edge(duration) {
        let fields = [
            ("event", "gpi"),
            ("input", &barrier.name),
            ("level", edge.level.word()),
        ];
        let fields = fields.map(|(key, text)| (key.into(), text.into()));
        events.push((edge.time, Map::from_iter(fields)));
    }
    events.retain(|(time, _)| *time <= duration);
    events.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (time, fields) in events {
        let mut line = Map::from_iter([("time".into(), stamp(time).into())]);
        line.extend(fields);
        writeln!(out, "{}", Value::Object(line))?;
    }
    Ok(())
}

/// Writes a configuration with the scenario's classes, readers and doors. JSON's strings and lists
/// are also TOML's.
fn write_site(scenario: &Scenario, out: &mut dyn io::Write) -> io::Result<()> {
    const CLASSES: &str = r#"
[[class]]
name = "case"
epc = ["urn:epc:pat:sgtin-96:*.*.*.*"]

[[class]]
name = "pallet"
epc = ["urn:epc:pat:sscc-96:*.*.*"]
holds = ["case"]
"#;
    const FIRST_PORT: usize = 5084;

    write!(out, "{SITE_HEADING}{CLASSES}")?;
    for (position, reader) in scenario.readers.iter().enumerate() {
        writeln!(out, "\n[[reader]]\nname = {}", json!(reader.name))?;
        writeln!(out, "address = \"127.0.0.1:{}\"", FIRST_PORT + position)?;
        for barrier in scenario
            .barriers
            .iter()
            .filter(|barrier| barrier.reader == position)
        {
            writeln!(out, "inputs.{} = {}", json!(barrier.name), barrier.port)?;
        }
    }
    for door in &scenario.doors {
        let reader = &scenario.readers[door.reader].name;
        writeln!(out, "\n[[portal]]\nname = {}", json!(door.name))?;
        let lists = match &door.ports {
            Ports::Sides { inner, outer } => vec![("inner", inner), ("outer", outer)],
            Ports::Facing(ports) => vec![("antennas", ports)],
        };
        for (key, ports) in lists {
            let antennas = ports.iter().map(|port| format!("{reader}:{port}"));
            writeln!(out, "{key} = {}", Value::from_iter(antennas))?;
        }
        if let Some([inner, outer]) = &door.beams {
            writeln!(out, "inner_beam = {}", json!(inner))?;
            writeln!(out, "outer_beam = {}", json!(outer))?;
        }
        if let Some(direction) = door.one_way {
            writeln!(out, "one_way = {}", json!(direction.word()))?;
        }
    }
    Ok(())
}
