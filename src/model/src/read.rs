//! What readers report: reads, and news of themselves.

use std::f64::consts::TAU;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;

use super::{Memory, Time};

/// One tag heard by one antenna. The field order is the order of equal-time reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Read {
    /// When the tag was last heard.
    pub time: Time,
    pub epc: Epc,
    /// The reader's port number, or 0 if the reader does not say.
    pub antenna: u16,
    pub rssi: Option<Rssi>,
    /// How many reads the reader merged into this one; at least 1.
    pub count: u16,
    /// When the first of the merged reads was made.
    pub first_seen: Time,
    pub channel: Option<Channel>,
    /// Of the reply, which can be compared only with others on one antenna and channel.
    pub phase: Option<Phase>,
    /// Absent unless something was read beside the EPC.
    pub memory: Option<Arc<Memory>>,
}

impl Read {
    /// A read that merges no others.
    #[inline]
    pub fn single(time: Time, epc: Epc, antenna: u16, rssi: Option<Rssi>) -> Self {
        Self {
            time,
            epc,
            antenna,
            rssi,
            count: 1,
            first_seen: time,
            channel: None,
            phase: None,
            memory: None,
        }
    }
}

/// Signal strength, in hundredths of a dBm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rssi(pub i16);

impl Rssi {
    #[inline]
    pub fn from_dbm(dbm: f64) -> Self {
        Self(for_rounding(dbm * 100.0) as i16)
    }

    pub fn dbm(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

/// A label of the carrier, such as its place in a hop table or its MHz. Labels are only told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Channel(
    /// One more than the label in thousandths, which leaves zero to stand for no channel.
    NonZeroU32,
);

impl Channel {
    /// `None` for a number that is negative, or too large for a frequency even in kHz.
    #[inline]
    pub fn from_label(label: f64) -> Option<Self> {
        let thousandths = for_rounding(label * 1000.0);
        let fits = thousandths > -1.0 && thousandths < f64::from(u32::MAX);
        Self::from_thousandths(fits.then_some(thousandths as u32)?)
    }

    #[inline]
    pub fn from_thousandths(thousandths: u32) -> Option<Self> {
        NonZeroU32::new(thousandths.wrapping_add(1)).map(Self)
    }

    pub fn thousandths(self) -> u32 {
        self.0.get() - 1
    }

    pub fn label(self) -> f64 {
        f64::from(self.thousandths()) / 1000.0
    }
}

/// The phase of a reply, in ten-thousandths of a radian from 0 to 2π.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Phase(pub u16);

impl Phase {
    #[inline]
    pub fn from_radians(radians: f64) -> Self {
        let is_in_turn = (0.0..TAU).contains(&radians);
        let radians = if is_in_turn {
            radians
        } else {
            radians.rem_euclid(TAU)
        };
        Self(for_rounding(radians * 10_000.0) as u16)
    }

    pub fn radians(self) -> f64 {
        f64::from(self.0) / 10_000.0
    }
}

/// What a cast to an integer takes to the nearest one. On x86-64 `round` is a call.
#[inline]
fn for_rounding(value: f64) -> f64 {
    value + 0.5_f64.next_down().copysign(value)
}

/// What a connection learns about its reader, other than reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// The reader is configured and reading on all its antennas, until one is said to be down.
    Up,
    /// A keepalive or an empty report: the reader is there, and has nothing more to tell.
    Alive,
    /// An antenna that was down is connected again.
    AntennaUp { antenna: u16 },
    /// An antenna is not connected, so its tags cannot be heard.
    AntennaDown { antenna: u16 },
    /// Several at once, such as the spare ports of a reader that has just come up.
    AntennasDown { antennas: Vec<u16> },
    /// The reader has thrown away reads made between `since` and now.
    Overflow { since: Time },
    /// The reader still reads, but something needs an operator's attention.
    Degraded { reason: String },
    /// The link is lost or cannot be made. The reader is blind from its last message on.
    Down { reason: String },
}

/// How a source of outside events stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SourceState {
    /// It has yet to hand over what it kept while the daemon was down.
    Draining,
    Up,
    Down,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_round_to_the_nearest_and_halves_away_from_zero() {
        for half in (-2000..2000).map(|it| f64::from(it) / 2.0) {
            for value in [half.next_down(), half, half.next_up()] {
                assert_eq!(for_rounding(value) as i64, value.round() as i64, "{value}");
            }
        }
    }
}
