//! Reads that name their place, as a handheld's do at a put-away.

use tagwarden_model::Placing;
use tagwarden_model::text::Printable;
use tracing::warn;

use super::Models;
use super::layout::PlaceIx;
use super::presence::Crossing;
use super::step::Step;

impl Models<'_> {
    /// Moves the tag and all that it carries, as a door into that place would.
    pub(super) fn place(&mut self, Placing { sighting, place }: &Placing, step: &mut Step<'_>) {
        let places = &step.layout.site.places;
        let Some(position) = places
            .iter()
            .position(|it| it.name == *place && it.gate.is_none())
        else {
            if !step.decisions.silent {
                warn!(place = %Printable(place), "a read names a place that is unknown or has a gate, and is not used");
            }
            return;
        };
        let (read, mut witnessed) = (&sighting.read, true);
        step.delayed = Some(read.time).filter(|&time| time < step.now);
        let mut load = vec![read.epc.clone()];
        while let Some(epc) = load.pop() {
            let crossing = Crossing {
                portal: None,
                near: None,
                far: Some(PlaceIx(position as u32)),
                began: read.time,
                at: read.time,
                uncertain: false,
                witnessed: std::mem::take(&mut witnessed),
            };
            self.cross(&epc, &crossing, step);
            load.extend(self.company.contents_of(&epc).cloned());
        }
        step.delayed = None;
    }
}
