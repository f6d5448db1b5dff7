//! The Prometheus text format. Every label comes from the configuration, never from a tag.

use std::fmt::{Display, Write};

use tagwarden_daemon::Unavailable;
use tagwarden_model::{LateReason, RecordType, Worded};
use tagwarden_system::trouble::Kind;

use super::{Monitor, OutputStatus, Status};

impl Monitor {
    pub async fn metrics(&self) -> Result<String, Unavailable> {
        let snapshot = self.snapshot().await?;
        let (status, stats) = (self.status_from(&snapshot), &snapshot.stats);
        let records = self.observed().counts.records.clone();
        let mut page = Exposition::default();

        page.family("build_info", "Always 1, with the version as a label.")
            .sample(&[("version", &status.version)], 1);
        page.family(
            "start_time_seconds",
            "When the daemon started, in Unix time.",
        )
        .sample(&[], self.started.micros() / 1_000_000);
        page.family("warnings", "Warnings that the status now shows.")
            .sample(&[], status.warnings.len());
        page.family("troubles", "The same by kind.");
        for &kind in Kind::ALL {
            let own = status.warnings.iter().filter(|it| it.kind == Some(kind));
            page.sample(&[("kind", kind.word())], own.count());
        }
        page.family(
            "log_lines_dropped_total",
            "Lines that nothing was reading the log for.",
        )
        .sample(&[], tagwarden_system::logging::dropped_lines());
        page.family(
            "outside_events_total",
            "Events received from other systems.",
        )
        .sample(&[], stats.outside_events);
        page.family(
            "refused_notices_total",
            "Load notices that were refused with no reply to tell their sender.",
        )
        .sample(&[], stats.refused_notices);
        page.family(
            "unsettled_inputs",
            "Reads and events that wait to be put in order.",
        )
        .sample(&[], snapshot.unsettled);
        page.family(
            "delayed_total",
            "Reads and changes of inputs that came late, and were caught up with.",
        )
        .sample(&[], stats.delayed);
        page.family(
            "late_total",
            "Reads and events that could not be put in order.",
        );
        for (reason, count) in [
            (LateReason::Late, stats.late),
            (LateReason::Future, stats.from_the_future),
            (LateReason::Overflow, stats.overflowed),
        ] {
            page.sample(&[("reason", reason.word())], count);
        }
        page.family("records_total", "Records that the engine has made.");
        for kind in RecordType::ALL {
            page.sample(&[("type", kind.word())], records.get(kind).unwrap_or(&0));
        }
        let (delivered, dropped) = self.daemon.outbox().subscriber_totals();
        page.family("ale_notifications_total", "Reports for ALE subscribers.");
        page.sample(&[("result", "delivered")], delivered);
        page.sample(&[("result", "dropped")], dropped);
        page.family(
            "partial_matches",
            "Occurrences that wait in the parse graph.",
        )
        .sample(&[], snapshot.waiting);
        page.family("history_records", "Records in the history.")
            .sample(&[], status.history.records);
        page.family("history_bytes", "What the history and the stock take.")
            .sample(&[], status.history.bytes);
        page.readers(&status);
        page.edges(&status);
        page.results(&status);
        page.outputs(&status.outputs);
        Ok(page.text)
    }
}

/// The text of one answer to Prometheus.
#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    fn readers(&mut self, status: &Status) {
        self.family("reader_up", "1 while the reader is connected and reading.");
        for reader in &status.readers {
            let up = u8::from(reader.state.is_reading());
            self.sample(&[("reader", &reader.name)], up);
        }
        self.family("reads_total", "Tag reads, as the reader reported them.");
        for reader in &status.readers {
            self.sample(&[("reader", &reader.name)], reader.reads);
        }
        self.family(
            "read_delay_seconds",
            "From the reader's latest read to its arrival.",
        );
        for reader in &status.readers {
            self.sample(&[("reader", &reader.name)], reader.delay_ms as f64 / 1e3);
        }
        self.family(
            "bad_frames_total",
            "LLRP frames that could not be understood.",
        );
        for reader in &status.readers {
            let count = tagwarden_ingest::reader::facts(&reader.name).bad_frames;
            self.sample(&[("reader", &reader.name)], count);
        }
        let antennas = status.readers.iter().flat_map(|reader| {
            let antennas = reader.antennas.iter();
            antennas.map(|antenna| (&reader.name, antenna.port.to_string(), antenna))
        });
        self.family("antenna_reads_total", "Tag reads by antenna.");
        for (reader, port, antenna) in antennas.clone() {
            self.sample(&[("reader", reader), ("antenna", &port)], antenna.reads);
        }
        self.family(
            "antenna_suspect",
            "1 while disconnected, missing, weak, or quiet beside busy neighbours.",
        );
        for (reader, port, antenna) in antennas {
            let suspect = antenna.state.is_suspect();
            self.sample(&[("reader", reader), ("antenna", &port)], u8::from(suspect));
        }
    }

    fn edges(&mut self, status: &Status) {
        self.family(
            "edge_behind_seconds",
            "From how far an edge's events have come to now.",
        );
        for edge in &status.edges {
            self.sample(&[("edge", &edge.name)], edge.behind_ms as f64 / 1e3);
        }
    }

    fn results(&mut self, status: &Status) {
        self.family("tags", "Tags in view.")
            .sample(&[], status.tags);
        self.family("place_tags", "Tags in a place, or in any place within it.");
        for place in &status.places {
            self.sample(&[("place", &place.name)], place.tags);
        }
        self.family("passages_total", "Tags that passed a portal.");
        for portal in &status.portals {
            let directed = [("in", portal.inward), ("out", portal.outward)];
            let undirected = (portal.undirected > 0).then_some(("none", portal.undirected));
            for (direction, count) in directed.into_iter().chain(undirected) {
                self.sample(&[("portal", &portal.name), ("direction", direction)], count);
            }
        }
        self.family("detections_total", "Confirmed detections.");
        for rule in &status.rules {
            self.sample(&[("rule", &rule.name)], rule.detections);
        }
        self.family(
            "rule_dropped_total",
            "Partial matches given up to stay under max_waiting.",
        );
        for rule in &status.rules {
            self.sample(&[("rule", &rule.name)], rule.dropped);
        }
        self.family("rule_expired_total", "Windows that ran out unclosed.");
        for rule in &status.rules {
            self.sample(&[("rule", &rule.name)], rule.expired);
        }
        self.family("rule_suppressed_total", "Matches that fell in a cooldown.");
        for rule in &status.rules {
            self.sample(&[("rule", &rule.name)], rule.suppressed);
        }
    }

    fn outputs(&mut self, outputs: &[OutputStatus]) {
        let mut family = |name, help, value: fn(&OutputStatus) -> u64| {
            self.family(name, help);
            for output in outputs {
                self.sample(&[("output", &output.name)], value(output));
            }
        };
        family(
            "output_up",
            "0 from a failed attempt to the next success.",
            |output| output.problem.is_none().into(),
        );
        family("output_waiting_records", "Records in the outbox.", |o| {
            o.waiting
        });
        family("output_delivered_total", "Records delivered.", |o| {
            o.delivered
        });
        family("output_refused_total", "Records made dead letters.", |o| {
            o.refused
        });
        family(
            "output_dropped_total",
            "Records lost to a full outbox.",
            |o| o.dropped,
        );
    }

    /// Begins a metric, which is a counter if its name says so.
    fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.family = name;
        let _ = writeln!(self.text, "# HELP tagwarden_{name} {help}");
        let _ = writeln!(self.text, "# TYPE tagwarden_{name} {kind}");
        self
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let label = |(name, value): &(&str, &str)| {
            let value = value
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            format!("{name}=\"{value}\"")
        };
        let labels = labels.iter().map(label).collect::<Vec<_>>().join(",");
        let _ = match labels.as_str() {
            "" => writeln!(self.text, "tagwarden_{} {value}", self.family),
            _ => writeln!(self.text, "tagwarden_{}{{{labels}}} {value}", self.family),
        };
    }
}
