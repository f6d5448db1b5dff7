//! The life of an AccessSpec: which tags it runs on, when its results are sent, and when it ends.

use fastrand::Rng;
use llrp::parameter::*;
use tagwarden_model::Bank;

use super::Device;
use super::air::Exchange;
use super::report::{Details, MOST_RECORDS, Record};
use crate::inventory::Sighting;
use crate::quirk::Quirk;
use crate::random::derive;

/// An AccessSpec that the reader holds.
pub struct Installed {
    pub spec: AccessSpec,
    runs: u64,
    /// Results that wait for its end.
    held: Vec<Record>,
}

/// An exchange with a tag that is still on the air. The tag has changed already.
pub struct UnderWay {
    pub ends: f64,
    record: Record,
    /// The AccessSpec that runs.
    id: Option<u32>,
    is_lost: bool,
}

impl From<AccessSpec> for Installed {
    fn from(spec: AccessSpec) -> Self {
        Self {
            spec,
            runs: 0,
            held: Vec::new(),
        }
    }
}

impl Device {
    /// Deals with a tag that has answered an inventory of the ROSpec `ro_spec_id`.
    pub(super) fn singulate(&mut self, sighting: Sighting, ro_spec_id: u32) {
        let specs = self.access_specs.iter().map(|it| &it.spec);
        let mut specs = specs
            .filter(|it| it.active && [0, sighting.antenna].contains(&it.antenna))
            .filter(|it| [0, ro_spec_id].contains(&it.ro_spec_id))
            .peekable();
        if specs.peek().is_none() && !self.reporter.needs_memory() {
            return self.collect(sighting.into());
        }
        let (quirks, version, faults) = (self.quirks, self.version(), self.field.faults());
        let wants_tid = self.reporter.wants_tid();
        self.exchanges += 1;
        let rng = Rng::with_seed(derive(faults.seed, self.exchanges));
        let (details, seconds, is_lost) = self.field.with_chip(&sighting, |chip| {
            if quirks.has(Quirk::ShortTids) {
                chip.shorten_tid();
            }
            let mut details = Details {
                pc: chip.pc(),
                crc: chip.crc(),
                tid: (wants_tid && chip.has_fast_id).then(|| chip.bank(Bank::Tid).to_bytes()),
                access_spec_id: None,
                results: Vec::new(),
            };
            let mut exchange = Exchange {
                chip,
                spare_db: sighting.spare_db,
                version,
                faults,
                rng,
                seconds: 0.0,
            };
            let mut is_met = |target: &C1G2TargetTag| match target.bank {
                _ if quirks.has(Quirk::IgnoreTargets) => true,
                bank if bank != MemoryBank::EPC && quirks.has(Quirk::EpcTargetsOnly) => {
                    target.mask.bits() == 0
                }
                _ => exchange.satisfies(target),
            };
            let first = specs.find(|it| it.command.tags.targets.iter().all(&mut is_met));
            if let Some(spec) = first {
                details.access_spec_id = Some(spec.id);
                details.results = exchange.perform(&spec.command.operations);
            }
            let is_lost = first.is_some() && exchange.happens(faults.lost_results);
            (details, exchange.seconds, is_lost)
        });
        self.field.spend(seconds);
        self.under_way = Some(UnderWay {
            ends: sighting.time + seconds,
            id: details.access_spec_id,
            record: Record::from(sighting).with(details),
            is_lost,
        });
    }

    /// Ends the exchange that is on the air, if there is one.
    pub(super) fn conclude_exchange(&mut self) {
        let Some(UnderWay {
            record,
            id,
            is_lost,
            ..
        }) = self.under_way.take()
        else {
            return;
        };
        let mut specs = self.access_specs.iter_mut();
        let Some(Installed { spec, runs, held }) = specs.find(|it| Some(it.spec.id) == id) else {
            return self.collect(record);
        };
        *runs += 1;
        let is_spent = spec.stop.trigger == AccessStopTrigger::OPERATION_COUNT
            && *runs == u64::from(spec.stop.operations);
        let (id, report) = (spec.id, spec.report.as_ref());
        let trigger = report.unwrap_or(&self.settings.access_report).trigger;
        if is_lost {
            self.totals.lost += 1;
        } else if trigger == AccessReportTrigger::WITH_RO_REPORT {
            self.collect(record);
        } else if held.len() < MOST_RECORDS {
            held.push(record);
        } else {
            self.totals.lost += 1;
            self.has_overflowed = true;
        }
        if is_spent {
            self.delete_access_spec(id);
        }
    }

    pub(super) fn delete_access_spec(&mut self, id: u32) {
        if let Some(position) = self.access_specs.iter().position(|it| it.spec.id == id) {
            let held = self.access_specs.remove(position).held;
            self.send_records(&held);
        }
    }

    /// Sends the results that wait for the ends of their AccessSpecs, and says whether there were any.
    pub(super) fn send_held_results(&mut self) -> bool {
        let specs = self.access_specs.iter_mut();
        let held = Vec::from_iter(specs.map(|it| std::mem::take(&mut it.held)));
        held.iter().for_each(|held| self.send_records(held));
        held.iter().any(|held| !held.is_empty())
    }
}
