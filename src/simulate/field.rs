//! What a simulated reader's antennas have in front of them.

use super::inventory::{Edge, Inventory, Sighting};
use super::labels::case_epc;
use super::random::{derive, normal};

pub enum Field {
    Crowd(Crowd),
    Scenario(Box<Inventory>),
}

/// Tags that never move, spread evenly over the antennas and read in turn at an exact rate. It
/// holds nothing for each tag, so that it can stand for millions.
#[derive(Clone, Debug)]
pub struct Crowd {
    pub tags: u64,
    pub antennas: u16,
    pub rate: f64,
    /// The item reference in the tags' SGTINs.
    pub product: u16,
    reads: u64,
}

impl Crowd {
    pub fn new(tags: u64, antennas: u16, rate: f64, product: u16) -> Self {
        Self {
            tags,
            antennas,
            rate,
            product,
            reads: 0,
        }
    }

    fn next_sighting(&mut self, until: f64) -> Option<Sighting> {
        const USUAL_DBM: f64 = -55.0;
        const AMONG_TAGS_DB: f64 = 4.0;

        let time = self.reads as f64 / self.rate;
        let tag = self.reads.checked_rem(self.tags).filter(|_| time < until)?;
        self.reads += 1;
        let strength = AMONG_TAGS_DB * normal(derive(0, tag)) + normal(derive(1, self.reads));
        Some(Sighting {
            time,
            antenna: (tag % u64::from(self.antennas)) as u16 + 1,
            epc: case_epc(self.product, tag + 1),
            rssi: Some(USUAL_DBM + strength),
        })
    }
}

impl Field {
    pub fn antennas(&self) -> u16 {
        match self {
            Self::Crowd(crowd) => crowd.antennas,
            Self::Scenario(inventory) => inventory.antennas(),
        }
    }

    pub fn next_sighting(&mut self, until: f64) -> Option<Sighting> {
        match self {
            Self::Crowd(crowd) => crowd.next_sighting(until),
            Self::Scenario(inventory) => inventory.next_sighting(until),
        }
    }

    pub fn next_edge(&mut self, until: f64) -> Option<Edge> {
        match self {
            Self::Crowd(_) => None,
            Self::Scenario(inventory) => inventory.next_edge(until),
        }
    }

    /// Limits the power at a port. A crowd is heard at any power.
    pub fn limit_power(&mut self, port: u16, dbm: f64) {
        if let Self::Scenario(inventory) = self {
            inventory.limit_power(port, dbm);
        }
    }

    /// Lets time pass with the radio off.
    pub fn skip_to(&mut self, time: f64) {
        match self {
            Self::Crowd(crowd) => crowd.reads = crowd.reads.max((time * crowd.rate).ceil() as u64),
            Self::Scenario(inventory) => while inventory.next_sighting(time).is_some() {},
        }
    }
}
