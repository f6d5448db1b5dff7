//! Tells rules whether a place, portal or input was being watched.

use ahash::HashMap;

use crate::config::{PlaceId, Site};
use crate::detect::Sight;
use crate::locate::Locator;
use crate::model::{Antenna, Name, ReaderId, Time};

/// The antennas behind each name that a rule can use.
pub(super) struct Watchers(HashMap<Name, Vec<Antenna>>);

impl Watchers {
    pub fn new(site: &Site) -> Self {
        let mut antennas: HashMap<Name, Vec<Antenna>> = HashMap::default();
        let mut add =
            |name: &Name, more: &[Antenna]| antennas.entry(name.clone()).or_default().extend(more);
        for (place, id) in site.places.iter().zip((0..).map(PlaceId)) {
            for around in site.lineage(id) {
                add(&site.place(around).name, &place.antennas);
            }
        }
        for portal in &site.portals {
            add(&portal.name, &portal.inner);
            add(&portal.name, &portal.outer);
        }
        for (reader, id) in site.readers.iter().zip((0..).map(ReaderId)) {
            for (input, _) in &reader.inputs {
                // Port 0 is no antenna, so it is blind just when the whole reader is.
                add(
                    input,
                    &[Antenna {
                        reader: id,
                        port: 0,
                    }],
                );
            }
        }
        Self(antennas)
    }

    /// Their sight as `locator` knows it.
    pub fn sight<'a>(&'a self, locator: &'a Locator) -> impl Sight + 'a {
        move |name: Option<&str>, from: Time, to: Time| match name {
            Some(name) => self
                .0
                .get(name)
                .is_some_and(|antennas| locator.coverage().was_blind(antennas, from, to)),
            None => locator.coverage().any_was_blind(from, to),
        }
    }
}
