//! The location stage's state as facts, which outlast any change to its models.

use std::sync::Arc;

use ahash::HashMap;
use tagwarden_format::{Checkpoint, Error, Load, Save, Writer, v2};
use tagwarden_model::{Name, Spot};
use tagwarden_site::Site;

use super::Locator;
use super::doors::gates_due;
use super::layout::PlaceIx;
use super::portal::Portals;

impl Locator {
    pub fn save_facts(&self, out: &mut Writer<'_>) {
        let (state, layout) = (&self.state, &self.layout);
        out.section([v2::Listening {
            reached: Save::save(&state.now),
            live: state.coverage.is_live(),
            readers: state.coverage.facts(&layout.site),
        }]);
        out.section(state.presence.facts(layout));
        out.section(state.company.facts(layout));
        out.section(state.company.awaited_statements());
        let postponed = state.postponed.0.iter().map(Save::save);
        out.section(postponed.map(|event| v2::Postponed { event }));
        out.section(state.gates.iter().map(|gate| gate.facts()));
    }

    /// Every tag is where it was, near what it was near and tied to what it was tied to, as far as
    /// `site` has those names. How well it was being read is learnt again.
    pub fn from_facts(site: Arc<Site>, stored: &Checkpoint) -> Result<Self, Error> {
        let mut locator = Self::new(site);
        let (state, layout) = (&mut locator.state, &locator.layout);
        let names = layout.site.places.iter().map(|place| place.name.clone());
        let places: HashMap<Name, PlaceIx> = names.zip((0..).map(PlaceIx)).collect();
        let place = |name: &v2::Text| places.get(&name.0).copied();

        let listening = stored.required::<v2::Listening>()?;
        state.now = listening.reached.load();
        (state.coverage).take_facts(listening.live, listening.readers, &layout.site, state.now);
        for tag in stored.items()? {
            state.presence.take_fact(tag?, place, layout, state.now);
        }
        for companion in stored.items()? {
            state
                .company
                .take_fact(companion?, place, layout, state.now);
        }
        state.company.finish_facts(stored.all()?);
        let postponed = stored.all::<v2::Postponed>()?.into_iter();
        state.postponed.0 = postponed.map(|it| it.event.load()).collect();
        for facts in stored.all::<v2::Gate>()? {
            let at: Spot = facts.at.clone().load();
            if let Some(gate) = state.gates.iter_mut().find(|gate| gate.spot == at) {
                gate.take_facts(facts, state.now);
            }
        }
        state.gates_due = gates_due(&state.gates, layout);
        Ok(locator)
    }

    /// Forgets the tags that are at portals, whose passages have not been decided.
    pub fn give_up_passages(&mut self) {
        self.state.portals = Portals::default();
        self.state.adapt(&self.layout);
    }
}
