//! What readers report: reads, and news of themselves.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tagwarden_epc::Epc;

use super::Time;

/// One tag heard by one antenna. The field order is the order of equal-time reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
}

impl Read {
    /// A read that merges no others.
    pub fn single(time: Time, epc: Epc, antenna: u16, rssi: Option<Rssi>) -> Self {
        Self {
            time,
            epc,
            antenna,
            rssi,
            count: 1,
            first_seen: time,
        }
    }
}

/// Only for the working memory of the location models.
impl Serialize for Read {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let lead = self.time.micros().wrapping_sub(self.first_seen.micros());
        (
            self.time,
            &self.epc,
            self.antenna,
            self.rssi,
            self.count,
            lead,
        )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Read {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (time, epc, antenna, rssi, count, lead) = Deserialize::deserialize(deserializer)?;
        Ok(Self {
            count,
            first_seen: Time::from_micros(Time::micros(time).wrapping_sub(lead)),
            ..Self::single(time, epc, antenna, rssi)
        })
    }
}

/// Signal strength, in hundredths of a dBm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rssi(pub i16);

impl Rssi {
    pub fn from_dbm(dbm: f64) -> Self {
        Self((dbm * 100.0).round() as i16)
    }

    pub fn dbm(self) -> f64 {
        f64::from(self.0) / 100.0
    }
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
    /// The reader has thrown away reads made between `since` and now.
    Overflow { since: Time },
    /// The reader still reads, but something needs an operator's attention.
    Degraded { reason: String },
    /// The link is lost or cannot be made. The reader is blind from its last message on.
    Down { reason: String },
}
