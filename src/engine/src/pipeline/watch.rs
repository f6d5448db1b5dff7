//! Tells rules whether a place, a portal, an input or the outside was being watched.

use ahash::HashMap;
use tagwarden_model::{Antenna, Name, ReaderId, Time};
use tagwarden_site::rule::Fingerprint;
use tagwarden_site::{PlaceId, Site};

use super::witnesses::Witnesses;
use crate::detect::{OUTSIDE, Outages};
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

    /// Their outages as `locator` and the `witnesses` know it, or on a detector as its `edges` have
    /// told it.
    pub fn outages<'a>(
        &'a self,
        locator: &'a Locator,
        edges: &'a Edges,
        witnesses: &'a Witnesses,
    ) -> KnownOutages<'a> {
        KnownOutages {
            watchers: self,
            locator,
            edges,
            witnesses,
        }
    }
}

pub(super) struct KnownOutages<'a> {
    watchers: &'a Watchers,
    locator: &'a Locator,
    edges: &'a Edges,
    witnesses: &'a Witnesses,
}

impl KnownOutages<'_> {
    /// The names that were blind at some time from `from` to `to`, sorted.
    pub fn blind(&self, from: Time, to: Time) -> Vec<Name> {
        let coverage = self.locator.coverage();
        let blind = (self.watchers.antennas.iter())
            .filter(|(_, antennas)| coverage.was_blind(antennas, from, to));
        let mut names: Vec<Name> = blind.map(|(name, _)| name.clone()).collect();
        if self.witnesses.daemon_was_down(from, to) || self.witnesses.a_source_was_down(from, to) {
            names.push(OUTSIDE);
        }
        names.sort_unstable();
        names
    }
}

impl Outages for KnownOutages<'_> {
    fn remembered_since(&self, node: Fingerprint) -> Time {
        self.witnesses.remembered_since(node)
    }

    fn was_blind(&self, name: Option<&Name>, from: Time, to: Time) -> bool {
        let coverage = self.locator.coverage();
        match name {
            // The broker keeps the relays while a detector is away, and their numbers show any gap.
            _ if self.watchers.is_detector => self.edges.was_blind(name, from, to),
            _ if self.witnesses.daemon_was_down(from, to) => true,
            Some(name) if *name == OUTSIDE => self.witnesses.a_source_was_down(from, to),
            Some(name) => (self.watchers.antennas.get(name))
                .is_some_and(|antennas| coverage.was_blind(antennas, from, to)),
            None => coverage.any_was_blind(from, to),
        }
    }
}
