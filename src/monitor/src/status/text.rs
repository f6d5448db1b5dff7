//! The status as `tagwarden status` shows it.

use std::fmt;

use tagwarden_model::text::Printable;
use tagwarden_site::Size;

use super::{Status, Warning};
use crate::table::Table;

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} is {}: {} of {} readers up, {:.0} reads/s, {} tags in view, {} late, {} in the outbox",
            Printable(&self.site),
            self.state,
            self.readers_up,
            self.readers.len(),
            self.reads_per_second,
            self.tags,
            self.late,
            self.outbox,
        )?;
        writeln!(
            f,
            "tagwarden {}, process {}, on {} since {}",
            self.version,
            self.pid,
            Printable(&self.config),
            to_the_second(&self.started),
        )?;
        if let Some(page) = &self.page {
            writeln!(f, "status page: {page}")?;
        }
        if let Some(from) = &self.history.from {
            let (records, size) = (self.history.records, Size(self.history.bytes));
            writeln!(
                f,
                "history: {records} records since {}, in {size}",
                to_the_second(from)
            )?;
        }
        if let Some(recording) = &self.recording {
            writeln!(
                f,
                "{} to {} since {}: {} of {}",
                if recording.ended.is_some() {
                    "was recording"
                } else {
                    "recording"
                },
                Printable(&recording.file),
                to_the_second(&recording.started),
                Size(recording.bytes),
                Size(recording.max_bytes),
            )?;
        }
        for Warning {
            message, remedy, ..
        } in &self.warnings
        {
            writeln!(f, "\nwarning: {}", Printable(message))?;
            writeln!(f, "    fix: {}", Printable(remedy))?;
        }
        write!(f, "{}", self.reader_table())?;
        self.other_tables()
            .iter()
            .try_for_each(|table| table.fmt(f))
    }
}

fn to_the_second(time: &str) -> String {
    format!("{}Z", time.split(['.', 'Z']).next().unwrap_or(time))
}

impl Status {
    fn reader_table(&self) -> Table {
        let mut table = Table::new(&["READER", "STATE", "READS/S>", "READS>", ""]);
        for reader in &self.readers {
            let note = match (&reader.reason, &reader.since) {
                (Some(reason), Some(since)) => {
                    format!(", since {}: {reason}", to_the_second(since))
                }
                _ if reader.reads > 0 => format!(", delay {} ms", reader.delay_ms),
                _ => String::new(),
            };
            table.row(&[
                &reader.name,
                &reader.state,
                &reader.reads_per_second.round(),
                &reader.reads,
                &format!("{}{note}", reader.address),
            ]);
            for antenna in &reader.antennas {
                table.row(&[
                    &format!("  antenna {}", antenna.port),
                    &antenna.state,
                    &antenna.reads_per_second.round(),
                    &antenna.reads,
                    &antenna.serves.join(", "),
                ]);
            }
        }
        table
    }

    fn other_tables(&self) -> Vec<Table> {
        let mut edges = Table::new(&["EDGE", "SECONDS BEHIND>"]);
        for edge in &self.edges {
            edges.row(&[&edge.name, &(edge.behind_ms / 1000)]);
        }
        let mut places = Table::new(&["PLACE", "TAGS>"]);
        for place in &self.places {
            places.row(&[&place.name, &place.tags]);
        }
        let any_undirected = self.portals.iter().any(|portal| portal.undirected > 0);
        let columns = 3 + usize::from(any_undirected);
        let mut portals = Table::new(&["PORTAL", "IN>", "OUT>", "NO DIRECTION>"][..columns]);
        for portal in &self.portals {
            let cells: [&dyn std::fmt::Display; 4] = [
                &portal.name,
                &portal.inward,
                &portal.outward,
                &portal.undirected,
            ];
            portals.row(&cells[..columns]);
        }
        let mut loads = Table::new(&["LOAD", "AT", "PROGRESS", "EXTRA>"]);
        for load in &self.loads {
            let progress = format!("{} of {} loaded", load.matched, load.expected);
            loads.row(&[&load.load, &load.at, &progress, &load.extra]);
        }
        let mut rules = Table::new(&["RULE", "DETECTIONS>", "EXPIRED>", "DROPPED>", "SUPPRESSED>"]);
        for rule in &self.rules {
            rules.row(&[
                &rule.name,
                &rule.detections,
                &rule.expired,
                &rule.dropped,
                &rule.suppressed,
            ]);
        }
        let mut outputs = Table::new(&[
            "OUTPUT",
            "WAITING>",
            "DELIVERED>",
            "REFUSED>",
            "DROPPED>",
            "",
        ]);
        for output in &self.outputs {
            outputs.row(&[
                &output.name,
                &output.waiting,
                &output.delivered,
                &output.refused,
                &output.dropped,
                &output.problem.as_deref().unwrap_or_default(),
            ]);
        }
        vec![edges, places, portals, loads, rules, outputs]
    }
}
