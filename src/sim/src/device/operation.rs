//! The life of a ROSpec: its triggers, its inventories, and which tags answer them.

use ahash::HashMap;
use llrp::parameter::*;
use llrp::{impinj, zebra};

use super::Device;
use super::air::is_selected;
use super::validate::{CHANNEL_LIST, Outcome, field};
use crate::inventory::{Inventory, Sighting};
use crate::quirk::Quirk;

/// The ROSpec that is active. Only one is at a time.
pub struct Run {
    pub spec: RoSpec,
    /// The position in `spec.specs` of the inventory under way.
    pub step: usize,
    pub inventory_id: u16,
    ends: f64,
    stop: AiSpecStopTrigger,
    step_started: f64,
    step_reads: u32,
    last_read: f64,
    /// For each port that is in use, how long a tag keeps quiet once it has been read there.
    silences: Vec<Option<f64>>,
    /// By the tag's serial.
    quiet_until: HashMap<u64, f64>,
    /// For each port, its command if that has filters.
    selects: Vec<Option<C1G2InventoryCommand>>,
    /// Impinj's list of channels, if one was given.
    channels: Vec<u16>,
}

fn seconds(millis: impl Into<f64>) -> f64 {
    millis.into() / 1000.0
}

/// When a timeout runs out. A length of 0 is no timeout.
fn timeout(from: f64, millis: u32) -> f64 {
    if millis == 0 {
        f64::INFINITY
    } else {
        from + seconds(millis)
    }
}

impl Run {
    /// The channel to report in place of the band's own choice.
    pub fn channel(&self, index: u16) -> u16 {
        let turn = usize::from(index - 1).checked_rem(self.channels.len());
        turn.map_or(index, |turn| self.channels[turn])
    }

    fn step_ends(&self) -> f64 {
        /// Keeps an inventory of no length from spinning.
        const SHORTEST: f64 = 0.001;

        let (stop, started) = (&self.stop, self.step_started);
        let ends = match (stop.trigger, &stop.gpi, &stop.tag_observation) {
            (StopTrigger::DURATION, ..) => started + seconds(stop.duration_ms),
            (StopTrigger::GPI_WITH_TIMEOUT, Some(gpi), _) => timeout(started, gpi.timeout_ms),
            (StopTrigger::TAG_OBSERVATION, _, Some(watch)) => {
                let satisfied = match watch.trigger {
                    ObservationTrigger::NO_NEW_TAGS | ObservationTrigger::NO_NEW_UNIQUE_TAGS => {
                        self.last_read + seconds(watch.idle_ms)
                    }
                    _ if self.step_reads >= watch.tags.max(watch.attempts).into() => self.last_read,
                    _ => f64::INFINITY,
                };
                satisfied.min(timeout(started, watch.timeout_ms))
            }
            _ => f64::INFINITY,
        };
        ends.max(started + SHORTEST)
    }

    /// Whether a tag in range answers, which its Gen2 session flag may keep it from doing.
    fn hears(&mut self, sighting: &Sighting) -> bool {
        let Some(silence) = self.silences[usize::from(sighting.antenna - 1)] else {
            return false;
        };
        if silence > 0.0 {
            let quiet_until = self.quiet_until.entry(sighting.serial).or_default();
            if sighting.time < *quiet_until {
                return false;
            }
            *quiet_until = sighting.time + silence;
        }
        self.step_reads = self.step_reads.saturating_add(1);
        self.last_read = sighting.time;
        true
    }
}

impl Device {
    pub(super) fn enable(&mut self, id: u32) {
        let Some(spec) = self
            .ro_spec(id)
            .filter(|spec| spec.state == RoSpecState::DISABLED)
        else {
            return;
        };
        spec.state = RoSpecState::INACTIVE;
        let start = spec.boundary.start.clone();
        match (start.trigger, start.periodic) {
            (StartTrigger::IMMEDIATE, _) if !self.has(Quirk::IgnoreImmediate) => self.start(id),
            (StartTrigger::PERIODIC, Some(periodic)) => {
                self.next_period = Some((id, self.now + seconds(periodic.offset_ms)));
            }
            _ => {}
        }
    }

    pub(super) fn disable(&mut self, id: u32) {
        if self.is_running(id) {
            self.stop();
        }
        self.next_period.take_if(|(periodic, _)| *periodic == id);
        self.set_state(id, RoSpecState::DISABLED);
    }

    pub(super) fn delete(&mut self, id: u32) {
        self.disable(id);
        self.ro_specs.retain(|spec| spec.id != id);
        if self.has(Quirk::SlowBacklog) {
            self.backlog.clear();
        }
    }

    pub(super) fn start_by_request(&mut self, id: u32) -> Outcome {
        let is_ready = self
            .ro_spec(id)
            .is_some_and(|spec| spec.state == RoSpecState::INACTIVE);
        field(0, is_ready, "no inactive ROSpec has that id")?;
        field(0, self.run.is_none(), "another ROSpec is active")?;
        if !self.strikes(Quirk::IgnoreFirstStart) {
            self.start(id);
        }
        Ok(())
    }

    pub(super) fn stop_by_request(&mut self, id: u32) -> Outcome {
        field(0, self.is_running(id), "no active ROSpec has that id")?;
        self.stop();
        Ok(())
    }

    pub(super) fn trigger_by_input(&mut self, port: u16, high: bool) {
        let fires = |gpi: &Option<GpiTriggerValue>| {
            gpi.as_ref()
                .is_some_and(|gpi| (gpi.port, gpi.high) == (port, high))
        };
        match &self.run {
            Some(run) if fires(&run.spec.boundary.stop.gpi) => self.stop(),
            Some(run) if fires(&run.stop.gpi) => self.end_step(),
            Some(_) => {}
            None => {
                let mut waiting = self
                    .ro_specs
                    .iter()
                    .filter(|spec| spec.state == RoSpecState::INACTIVE);
                if let Some(spec) = waiting.find(|spec| fires(&spec.boundary.start.gpi)) {
                    self.start(spec.id);
                }
            }
        }
    }

    /// Reads tags and follows the triggers, in order of time.
    pub(super) fn operate_until(&mut self, until: f64) {
        /// A rate that the machine cannot keep up must not leave the client unanswered.
        const MOST_READS: usize = 50_000;

        self.start_periodic_spec();
        for _ in 0..MOST_READS {
            match &self.under_way {
                Some(exchange) if exchange.ends > until => break,
                Some(_) => self.conclude_exchange(),
                None => {}
            }
            let Some(run) = &mut self.run else {
                return self.field.skip_to(until);
            };
            let deadline = run.ends.min(run.step_ends());
            if let Some(sighting) = self.field.next_sighting(deadline.min(until)) {
                let is_cut_off = self.quirks.has(Quirk::AntennaLost)
                    && sighting.antenna == self.field.antennas();
                let is_selected = |select| {
                    self.field.with_chip(&sighting, |chip| {
                        if self.quirks.has(Quirk::ShortTids) {
                            chip.shorten_tid();
                        }
                        is_selected(chip, select)
                    })
                };
                let select = run.selects[usize::from(sighting.antenna - 1)].as_ref();
                if !select.is_none_or(is_selected) {
                    self.field
                        .inventory()
                        .into_iter()
                        .for_each(Inventory::pass_over);
                } else if !is_cut_off && run.hears(&sighting) {
                    let id = run.spec.id;
                    self.singulate(sighting, id);
                }
            } else if deadline <= until {
                self.now = self.now.max(deadline);
                if deadline < run.ends {
                    self.end_step()
                } else {
                    self.finish()
                }
            } else {
                break;
            }
        }
        self.report_if_due(until);
    }

    fn start_periodic_spec(&mut self) {
        let Some((id, due)) = self.next_period.take_if(|(_, due)| *due <= self.now) else {
            return;
        };
        let periodic = self
            .ro_spec(id)
            .and_then(|spec| spec.boundary.start.periodic.as_ref());
        let period_ms = periodic.map_or(0, |periodic| periodic.period_ms);
        self.next_period = Some((id, timeout(due, period_ms)));
        self.start(id);
    }

    pub(super) fn start(&mut self, id: u32) {
        let is_idle = self.run.is_none();
        let Some(spec) = self
            .ro_spec(id)
            .filter(|_| is_idle)
            .map(|spec| spec.clone())
        else {
            return;
        };
        self.set_state(id, RoSpecState::ACTIVE);
        self.announce(id, SpecChange::STARTED);
        let stop = &spec.boundary.stop;
        let ends = match (stop.trigger, &stop.gpi) {
            (StopTrigger::DURATION, _) => self.now + seconds(stop.duration_ms.max(1)),
            (StopTrigger::GPI_WITH_TIMEOUT, Some(gpi)) => timeout(self.now, gpi.timeout_ms),
            _ => f64::INFINITY,
        };
        let report = spec
            .report
            .clone()
            .unwrap_or_else(|| self.default_report_spec());
        self.reporter.follow(report, self.now);
        self.run = Some(Run {
            spec,
            step: 0,
            inventory_id: 0,
            ends,
            stop: AiSpecStopTrigger::default(),
            step_started: self.now,
            step_reads: 0,
            last_read: self.now,
            silences: vec![None; self.field.antennas().into()],
            quiet_until: HashMap::default(),
            selects: vec![None; self.field.antennas().into()],
            channels: Vec::new(),
        });
        self.begin_step(0);
    }

    fn begin_step(&mut self, step: usize) {
        let Some(mut run) = self.run.take() else {
            return;
        };
        (run.step, run.step_reads) = (step, 0);
        (run.step_started, run.last_read) = (self.now, self.now);
        if let Some(Spec::AiSpec(spec)) = run.spec.specs.get(step) {
            run.stop = spec.stop.clone();
            run.inventory_id = spec.inventories.first().map_or(0, |inventory| inventory.id);
            let antennas = spec.inventories.iter().flat_map(|it| &it.antennas);
            let commands = antennas.flat_map(|it| &it.inventory_commands);
            let list = (commands.flat_map(|it| &it.custom))
                .find_map(|custom| impinj::FixedFrequencyList::try_from(custom).ok());
            run.channels = list
                .filter(|list| list.mode == CHANNEL_LIST)
                .unwrap_or_default()
                .channels;
            (run.silences, run.selects) = (1..=self.field.antennas())
                .map(|port| match self.tune(spec, port) {
                    Some(it) => (
                        Some(self.silence(&it)),
                        (!it.filters.is_empty()).then_some(it),
                    ),
                    None => (None, None),
                })
                .unzip();
        }
        self.run = Some(run);
    }

    /// Sets a port's power for an inventory. Returns its Gen2 settings, if it takes part.
    fn tune(&mut self, spec: &AiSpec, port: u16) -> Option<C1G2InventoryCommand> {
        spec.antennas
            .iter()
            .find(|listed| [0, port].contains(listed))?;
        let stored = self.antenna_configuration(port);
        let given = spec
            .inventories
            .iter()
            .flat_map(|inventory| &inventory.antennas);
        let layers = given
            .filter(|antenna| [0, port].contains(&antenna.antenna))
            .chain([&stored]);
        let transmitter = layers
            .clone()
            .find_map(|antenna| antenna.transmitter.as_ref())?;
        let mut powers = self.powers().into_iter();
        if let Some((_, centi_dbm)) = powers.find(|power| power.0 == transmitter.power_index) {
            self.field.limit_power(port, f64::from(centi_dbm) / 100.0);
        }
        let command = layers
            .flat_map(|antenna| &antenna.inventory_commands)
            .next();
        Some(command.cloned().unwrap_or_default())
    }

    /// With two targets a tag is read over and over. With one, session 1's flag lapses after about
    /// a second, and those of sessions 2 and 3 last as long as the tag has power.
    fn silence(&self, command: &C1G2InventoryCommand) -> f64 {
        use impinj::SearchMode;

        let custom = || command.custom.iter();
        let mode = custom().find_map(|custom| impinj::InventorySearchMode::try_from(custom).ok());
        let zebra = custom().find_map(|custom| zebra::AntennaConfig::try_from(custom).ok()?.query);
        let is_single = match mode.map(|search| search.mode) {
            Some(SearchMode::TAG_FOCUS) => return f64::INFINITY,
            Some(SearchMode::SINGLE_TARGET) => true,
            Some(SearchMode::DUAL_TARGET) => false,
            _ => self.has(Quirk::SingleTarget) && !zebra.is_some_and(|query| query.ab_flip),
        };
        match command
            .singulation
            .as_ref()
            .filter(|_| is_single)
            .map(|control| control.session)
        {
            None | Some(Session::S0) => 0.0,
            Some(Session::S1) => 1.0,
            Some(_) => f64::INFINITY,
        }
    }

    fn end_step(&mut self) {
        self.conclude_exchange();
        self.report_end_of_inventory();
        let Some(run) = &self.run else { return };
        let (id, next) = (run.spec.id, run.step + 1);
        let next_step = match run.spec.specs.get(next) {
            Some(Spec::LoopSpec(_)) => Some(0),
            step => step.map(|_| next),
        };
        let event = AiSpecEvent::default()
            .ro_spec_id(id)
            .spec_index(next as u16);
        self.notify(EventType::AI_SPEC, self.event().ai_spec(event));
        match next_step {
            Some(step) => self.begin_step(step),
            None => self.finish(),
        }
    }

    /// Ends a ROSpec that has run its course. An Immediate trigger starts it again.
    fn finish(&mut self) {
        let Some(run) = &mut self.run else { return };
        let (id, trigger) = (run.spec.id, run.spec.boundary.start.trigger);
        let flags = std::mem::take(&mut run.quiet_until);
        self.stop();
        if trigger == StartTrigger::IMMEDIATE && !self.has(Quirk::IgnoreImmediate) {
            self.start(id);
        }
        if let Some(run) = &mut self.run {
            run.quiet_until = flags;
        }
    }

    fn stop(&mut self) {
        self.conclude_exchange();
        self.report_end_of_operation();
        if let Some(run) = self.run.take() {
            self.set_state(run.spec.id, RoSpecState::INACTIVE);
            self.announce(run.spec.id, SpecChange::ENDED);
        }
    }

    fn announce(&mut self, id: u32, change: SpecChange) {
        let event = RoSpecEvent::default().event(change).ro_spec_id(id);
        self.notify(EventType::RO_SPEC, self.event().ro_spec(event));
    }

    fn is_running(&self, id: u32) -> bool {
        self.run.as_ref().is_some_and(|run| run.spec.id == id)
    }

    fn ro_spec(&mut self, id: u32) -> Option<&mut RoSpec> {
        self.ro_specs.iter_mut().find(|spec| spec.id == id)
    }

    fn set_state(&mut self, id: u32, state: RoSpecState) {
        if let Some(spec) = self.ro_spec(id) {
            spec.state = state;
        }
    }
}
