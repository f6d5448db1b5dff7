//! What a simulated reader's antennas have in front of them.

use std::f64::consts::TAU;

use super::band::Band;
use super::chip::{Changed, Chip};
use super::contacts::Edge;
use super::desk::Desk;
use super::faults::Faults;
use super::inventory::{Inventory, Sighting};
use super::labels::case_epc;
use super::random::{derive, normal};

pub enum Field {
    Crowd(Crowd),
    Scenario(Box<Inventory>),
    Desk(Desk),
}

/// Tags that never move, spread evenly over the antennas and read at an exact rate, each once in
/// a round. It holds nothing for a tag that has not been changed, so that it can stand for millions.
#[derive(Clone, Debug)]
pub struct Crowd {
    pub tags: u64,
    pub antennas: u16,
    pub rate: f64,
    /// The item reference in the tags' SGTINs.
    pub product: u16,
    band: Band,
    reads: u64,
    /// The air time that has gone on operations.
    spent: f64,
    changed: Changed,
    faults: Faults,
}

impl Crowd {
    pub fn new(tags: u64, antennas: u16, rate: f64, product: u16) -> Self {
        Self {
            tags,
            antennas,
            rate,
            product,
            band: Band::Fcc,
            reads: 0,
            spent: 0.0,
            changed: Changed::default(),
            faults: Faults {
                seed: product.into(),
                ..Faults::default()
            },
        }
    }

    fn next_sighting(&mut self, until: f64) -> Option<Sighting> {
        loop {
            let sighting = self.next_turn(until)?;
            if let Some(epc) = self.changed.epc(sighting.serial, sighting.epc) {
                return Some(Sighting { epc, ..sighting });
            }
        }
    }

    /// The next tag as it was made.
    fn next_turn(&mut self, until: f64) -> Option<Sighting> {
        const SPARE_DB: f64 = 10.0;
        const USUAL_DBM: f64 = -55.0;
        const AMONG_TAGS_DB: f64 = 4.0;
        const NOISE_RADIANS: f64 = 0.03;

        // Readers do not read in step with each other.
        let seed = derive(2, self.product.into());
        let time = (self.reads as f64 + seed as f64 / u64::MAX as f64) / self.rate + self.spent;
        let turn = self.reads.checked_rem(self.tags).filter(|_| time < until)?;
        let tag = turn * self.stride(self.reads / self.tags) % self.tags;
        self.reads += 1;
        let carrier = self.band.carrier(seed, time);
        let on_channel = derive(derive(3, tag), carrier.index.into());
        let noise = normal(derive(1, self.reads));
        let strength = AMONG_TAGS_DB * normal(derive(0, tag)) + noise;
        let phase = TAU * f64::from(on_channel as u16) / 65536.0 + NOISE_RADIANS * noise;
        Some(Sighting {
            time,
            antenna: (tag % u64::from(self.antennas)) as u16 + 1,
            serial: (u64::from(self.product) << 32) + tag + 1,
            epc: case_epc(self.product, tag + 1),
            spare_db: SPARE_DB,
            rssi: Some(USUAL_DBM + strength),
            carrier: Some(carrier),
            phase: Some(phase.rem_euclid(TAU)),
        })
    }

    /// Real tags answer in another order each round, which a cache cannot predict. A stride that
    /// has no factor in common with their number visits each of them once.
    fn stride(&self, round: u64) -> u64 {
        const STRIDES: [u64; 6] = [1, 101, 331, 563, 787, 1009];

        let stride = STRIDES[round as usize % STRIDES.len()];
        if self.tags.is_multiple_of(stride) {
            1
        } else {
            stride
        }
    }
}

impl Field {
    pub fn antennas(&self) -> u16 {
        match self {
            Self::Crowd(crowd) => crowd.antennas,
            Self::Scenario(inventory) => inventory.antennas(),
            Self::Desk(desk) => desk.antennas(),
        }
    }

    pub fn next_sighting(&mut self, until: f64) -> Option<Sighting> {
        match self {
            Self::Crowd(crowd) => crowd.next_sighting(until),
            Self::Scenario(inventory) => inventory.next_sighting(until),
            Self::Desk(desk) => desk.next_sighting(until),
        }
    }

    /// Acts on the tag of the latest sighting.
    pub(crate) fn with_chip<T>(&mut self, seen: &Sighting, act: impl FnOnce(&mut Chip) -> T) -> T {
        match self {
            Self::Crowd(crowd) => {
                (crowd.changed).with(seen.serial, || Chip::new(seen.serial, &seen.epc), act)
            }
            Self::Scenario(inventory) => inventory.with_chip(act),
            Self::Desk(desk) => desk.with_chip(seen.serial as usize, act),
        }
    }

    /// Keeps the radio from reading for a while.
    pub(crate) fn spend(&mut self, seconds: f64) {
        match self {
            Self::Crowd(crowd) => crowd.spent += seconds,
            Self::Scenario(inventory) => inventory.spend(seconds),
            Self::Desk(desk) => desk.spend(seconds),
        }
    }

    pub fn faults(&self) -> Faults {
        match self {
            Self::Crowd(crowd) => crowd.faults,
            Self::Scenario(inventory) => inventory.faults,
            Self::Desk(desk) => desk.faults(),
        }
    }

    pub fn set_faults(&mut self, faults: Faults) {
        match self {
            Self::Crowd(crowd) => crowd.faults = faults,
            Self::Scenario(inventory) => inventory.faults = faults,
            Self::Desk(desk) => desk.set_faults(faults),
        }
    }

    /// For what only a scenario has.
    pub(crate) fn inventory(&mut self) -> Option<&mut Inventory> {
        match self {
            Self::Scenario(inventory) => Some(inventory),
            Self::Crowd(_) | Self::Desk(_) => None,
        }
    }

    pub fn next_edge(&mut self, until: f64) -> Option<Edge> {
        self.inventory()?.next_edge(until)
    }

    pub fn set_band(&mut self, band: Band) {
        match self {
            Self::Crowd(crowd) => crowd.band = band,
            Self::Scenario(inventory) => inventory.set_band(band),
            Self::Desk(_) => {}
        }
    }

    /// Limits the power at a port. A crowd or a desk is heard at any power.
    pub fn limit_power(&mut self, port: u16, dbm: f64) {
        if let Self::Scenario(inventory) = self {
            inventory.limit_power(port, dbm);
        }
    }

    /// Lets time pass with the radio off.
    pub fn skip_to(&mut self, time: f64) {
        match self {
            Self::Crowd(crowd) => {
                let reads = ((time - crowd.spent) * crowd.rate).ceil() as u64;
                crowd.reads = crowd.reads.max(reads);
            }
            Self::Desk(desk) => desk.skip_to(time),
            Self::Scenario(inventory) => while inventory.next_sighting(time).is_some() {},
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_reads_every_tag_once() {
        for tags in [1, 8, 101, 662, 1000] {
            let mut crowd = Crowd::new(tags, 4, 1000.0, 1);
            let all = Vec::from_iter((1..=tags).map(|serial| case_epc(1, serial)));
            for _ in 0..7 {
                let mut round =
                    Vec::from_iter((0..tags).map(|_| crowd.next_sighting(f64::MAX).unwrap().epc));
                round.sort();
                assert_eq!(round, all);
            }
        }
    }
}
