//! Tells rules whether a place, portal or input was being watched.

use ahash::HashMap;
use tagwarden_model::{Antenna, Name, ReaderId, Time};
use tagwarden_site::{PlaceId, Site};

use crate::detect::Outages;
use crate::locate::Locator;
use crate::relay::Edges;

pub(super) struct Watchers {
    /// Those behind each name that a rule can use.
    antennas: HashMap<Name, Vec<Antenna>>,
    is_detector: bool,
}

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
            add(&portal.name, &portal.antennas());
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
        Self {
            antennas,
            is_detector: site.detector.is_some(),
        }
    }

    /// The names that were blind at some time from `from` to `to`, sorted.
    pub fn blind(&self, locator: &Locator, from: Time, to: Time) -> Vec<Name> {
        let coverage = locator.coverage();
        let blind = self
            .antennas
            .iter()
            .filter(|(_, antennas)| coverage.was_blind(antennas, from, to));
        let mut names: Vec<Name> = blind.map(|(name, _)| name.clone()).collect();
        names.sort_unstable();
        names
    }

    /// Their outages as `locator` knows it, or on a detector as its `edges` have told it.
    pub fn outages<'a>(&'a self, locator: &'a Locator, edges: &'a Edges) -> impl Outages + 'a {
        move |name: Option<&str>, from: Time, to: Time| match name {
            _ if self.is_detector => edges.was_blind(name, from, to),
            Some(name) => self
                .antennas
                .get(name)
                .is_some_and(|antennas| locator.coverage().was_blind(antennas, from, to)),
            None => locator.coverage().any_was_blind(from, to),
        }
    }
}
