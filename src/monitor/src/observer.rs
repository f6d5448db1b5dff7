//! The part of the monitor that runs on the engine's thread, and so must be quick.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagwarden_daemon as daemon;
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::{Body, Direction, Fact, Name, Read, Record, RecordType, Signal, Stamper};
use tagwarden_system::trouble::Kind;

use super::Monitor;
use super::downsample::Downsampler;

/// Records since the daemon started.
#[derive(Clone, Default)]
pub struct Counts {
    pub records: BTreeMap<RecordType, u64>,
    pub passages: BTreeMap<(Name, Option<Direction>), u64>,
}

impl Counts {
    fn note(&mut self, body: &Body) {
        *self.records.entry(body.record_type()).or_default() += 1;
        if let Body::Event(event) = body
            && let Fact::Passed {
                portal, direction, ..
            } = &event.fact
        {
            let passage = (portal.clone(), *direction);
            *self.passages.entry(passage).or_default() += 1;
        }
    }
}

pub struct Observer {
    monitor: Monitor,
    downsampler: Downsampler,
    stamper: Stamper,
}

impl Observer {
    pub fn new(monitor: &Monitor) -> Self {
        Self {
            monitor: monitor.clone(),
            downsampler: Downsampler::default(),
            stamper: Stamper::default(),
        }
    }

    /// The engine makes `read` records only for outputs, so those for `tail` are made here.
    fn broadcast_reads(&mut self, reader: &Name, reads: &[Read]) {
        let site = self.monitor.daemon.site();
        let record = |read: &Read| {
            let (time, reader, read) = (read.time, reader.clone(), read.clone());
            self.stamper
                .stamp(&site.name, time, Body::Read { reader, read })
        };
        let records: Arc<[Record]> = reads.iter().map(record).collect();
        let _ = self.monitor.live_reads.send(records);
    }
}

impl daemon::Observer for Observer {
    fn arrival(&mut self, arrival: &Arrival) {
        if let Input::Link {
            reader,
            signal: Signal::Overflow { .. },
        } = &arrival.input
        {
            self.monitor.daemon.troubles().lose(1, |all| {
                Kind::Reads.trouble(
                    reader,
                    format!("reads of {reader} were lost to a full buffer; times: {all}"),
                    "check the link to the reader, and the machine's load and disk",
                )
            });
        }
        let (Input::Reads { reader, reads } | Input::Placed { reader, reads, .. }) = &arrival.input
        else {
            return;
        };
        self.downsampler.add(
            reader,
            reads,
            arrival.at,
            &mut self.monitor.observed().recent,
        );
        if self.monitor.live_reads.receiver_count() > 0 {
            self.broadcast_reads(reader, reads);
        }
    }

    fn records(&mut self, records: &[Record]) {
        let observed = &mut *self.monitor.observed();
        for record in records {
            observed.counts.note(&record.body);
            observed.recent.note_record(record);
            if let Body::Late(late) = &record.body {
                observed.lateness.note(late);
            }
        }
    }
}
