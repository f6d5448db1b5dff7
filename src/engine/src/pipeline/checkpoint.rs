//! The whole engine as the sections of a checkpoint, and back.

use std::sync::Arc;

use tagwarden_format::{Checkpoint, Error, Load, Save, Writer, v2};
use tagwarden_model::{Span, Stamper, Time};
use tagwarden_site::Site;

use super::eager_path::EagerPath;
use super::stages::Stages;
use super::{Engine, ReaderHealth, State};
use crate::actuate::Actuator;
use crate::locate::Locator;
use crate::reorder::Reorder;

/// Numbers the ways in which releases turn inputs into records. It is raised when the same inputs
/// may give other records than in the last release, or the location models' state changes its form.
pub const BEHAVIOUR: u32 = 3;

pub struct Restored {
    pub engine: Engine,
    /// Whether it goes on just as the engine that was saved would have. If not, it has all that had
    /// been decided, but its location models start afresh from there.
    pub is_exact: bool,
}

impl Engine {
    /// The configuration is among the sections, but is for the caller to read back.
    pub fn save(&self, out: &mut Writer<'_>) {
        let (site, state) = (&self.site, &self.state);
        out.section([v2::Source::save(&site.source)]);
        out.section([v2::Progress {
            behaviour: BEHAVIOUR,
            now: Save::save(&state.now),
            watermark: Save::save(&state.reorder.watermark()),
            next_instant: Save::save(&state.next_instant),
            stopped: state.stopped,
            immediate_ids: Save::save(&state.stamper.recent),
            settled_ids: Save::save(&self.stages.stamper.recent),
        }]);
        let readers = site.readers.iter().zip(&state.health);
        out.section(readers.map(|(reader, health)| v2::ReaderHealth {
            reader: Save::save(&reader.name),
            latest: Save::save(&health.latest),
            antennas_down: Save::save(&health.antennas_down),
        }));
        out.section(state.reorder.save(site));
        self.stages.save(out);
        self.eager_path.save(out);
        out.section([self.actuator.save()]);
    }

    /// Takes up what `site` has a name for. If that is not the configuration that was saved, an
    /// [`Input::Reload`] must come before the daemon acts on the result.
    ///
    /// [`Input::Reload`]: crate::Input::Reload
    pub fn restore(site: Arc<Site>, stored: &Checkpoint) -> Result<Restored, Error> {
        Self::restore_as(BEHAVIOUR, site, stored)
    }

    /// As a release of another `behaviour` would.
    pub fn restore_as(
        behaviour: u32,
        site: Arc<Site>,
        stored: &Checkpoint,
    ) -> Result<Restored, Error> {
        let progress = stored.required::<v2::Progress>()?;
        let mut health = vec![ReaderHealth::default(); site.readers.len()];
        for reader in stored.all::<v2::ReaderHealth>()? {
            if let Some(id) = site.reader_id(&reader.reader.0) {
                health[id.index()] = ReaderHealth {
                    latest: reader.latest.load(),
                    antennas_down: reader.antennas_down.load(),
                };
            }
        }
        let reorder = Reorder::restore(progress.watermark.load(), &site, stored)?;
        let state = State {
            now: progress.now.load(),
            reorder,
            next_instant: progress.next_instant.load(),
            health,
            stamper: Stamper::after(progress.immediate_ids.load()),
            stopped: progress.stopped,
        };

        let memory = |name| {
            Some(Locator::restore(
                Arc::clone(&site),
                stored.working_memory(name, behaviour)?,
            ))
        };
        let exact = memory(v2::LOCATION_MEMORY);
        let is_exact = exact.is_some();
        let locator = exact.map_or_else(|| Locator::from_facts(Arc::clone(&site), stored), Ok)?;
        let stamper = Stamper::after(progress.settled_ids.load());
        let stages = Stages::restore(&site, stored, locator, stamper)?;
        let mut eager_path = EagerPath::restore(&site, stored, memory(v2::EAGER_LOCATION_MEMORY))?;
        eager_path.match_locator(&stages, state.reorder.watermark());
        if !is_exact {
            eager_path.take_quietly(state.reorder.items(), state.now);
            eager_path.recount(&stages);
        }
        let actuator = Actuator::restore(&site, stored.required()?);
        let engine = Self::assemble(site, state, stages, eager_path, actuator);
        Ok(Restored { engine, is_exact })
    }

    /// The location models' working memory has times in forms of its own, so they start from the
    /// facts, as after an upgrade.
    pub(super) fn shift(&mut self, by: Span) {
        const NO_RELEASE: u32 = u32::MAX;

        let checkpoint = Checkpoint::of(|out| self.save(out));
        let restore = || Self::restore_as(NO_RELEASE, Arc::clone(&self.site), &checkpoint);
        let restored = v2::with_times_shifted(by, restore);
        let mut shifted = restored.expect("what was just written can be read").engine;
        shifted.stats = std::mem::take(&mut self.stats);
        shifted.give_up_passages();
        *self = shifted;
    }

    /// After a restore that was not exact, and its journal. An earlier release may already have
    /// reported a passage that this one is still deciding, and would report under another id.
    pub fn give_up_passages(&mut self) {
        self.stages.locator.give_up_passages();
        self.eager_path.give_up_passages();
        self.settled_before = Time::MIN;
    }

    /// The engine that a checkpoint and a recovery from it would give.
    #[cfg(test)]
    pub fn saved_and_restored(&self) -> Self {
        let checkpoint = Checkpoint::of(|out| self.save(out));
        let restored = Self::restore(Arc::clone(&self.site), &checkpoint).unwrap();
        assert!(restored.is_exact);
        restored.engine
    }
}
