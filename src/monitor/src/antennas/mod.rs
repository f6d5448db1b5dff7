//! Finds antennas that have failed without their reader's noticing: by their [`silence`] beside
//! busy neighbours, and by the [`strength`] of passing loads against their own past.
//!
//! There is no clock here, and nothing runs on the engine's thread: it all comes from the recent past.

mod silence;
mod strength;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use tagwarden_model::{Antenna, Name, Rssi, Time};
use tagwarden_site::Site;

use self::silence::Silences;
use self::strength::Strengths;
use super::Recent;

/// What the manual has installers set for a load in the doorway. Traffic that only goes by, or
/// through the next door, is weaker.
const IN_THE_DOORWAY: Rssi = Rssi(-5600);

/// What is known of one antenna at the time of a sample.
pub struct Sample {
    pub antenna: Antenna,
    pub reads: u64,
    /// Its silence has a cause that is already reported, such as a reader that is down.
    pub excused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Quiet,
    Weak { by_db: f64 },
}

#[derive(Default)]
pub struct Antennas {
    silences: Silences,
    strengths: Strengths,
    /// How many of the recent past's reads have been looked at.
    reads_taken: u64,
}

impl Antennas {
    /// Call it once a second.
    pub fn sample(&mut self, site: &Site, now: Time, samples: &[Sample], recent: &Recent) {
        let arriving = (recent.reads.after(&mut self.reads_taken))
            .filter(|read| read.is_newcomer && read.rssi.is_none_or(|rssi| rssi >= IN_THE_DOORWAY));
        let arrivals: BTreeSet<_> = arriving.filter_map(|read| read.antenna_in(site)).collect();
        self.silences.sample(site, now, samples, &arrivals);
        self.strengths.sample(site, now, samples, recent);
    }

    pub fn reads_per_second(&self, reader: &Name, port: u16) -> f64 {
        let activity = self.silences.get(reader, port);
        activity.map_or(0.0, |activity| activity.rate.per_second())
    }

    pub fn fault(&self, reader: &Name, port: u16) -> Option<Fault> {
        if self.silences.get(reader, port)?.is_quiet() {
            return Some(Fault::Quiet);
        }
        let by_db = self.strengths.loss_db(reader, port)?;
        Some(Fault::Weak { by_db })
    }
}
