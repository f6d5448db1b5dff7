//! The channels that a reader may use, and how it hops among them.

use std::sync::LazyLock;

use fastrand::Rng;
use tagwarden_model::worded;

worded! {
    pub enum Band {
        Fcc = "fcc",
        Etsi = "etsi",
    }
}
tagwarden_site::words!(Band);

/// The channel that a reader is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Carrier {
    /// Its place in the reader's table, from 1, as LLRP reports it.
    pub index: u16,
    pub mhz: f64,
}

/// How long a reader stays on a channel.
const DWELL: f64 = 0.2;

static FCC_HOPS_KHZ: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut hops = Vec::from_iter((0..50).map(|channel| 902_750 + channel * 500));
    Rng::with_seed(1).shuffle(&mut hops);
    hops
});

impl Band {
    /// The channels, in the order in which they are used.
    pub fn table_khz(self) -> &'static [u32] {
        match self {
            Self::Fcc => &FCC_HOPS_KHZ,
            Self::Etsi => &[865_700, 866_300, 866_900, 867_500],
        }
    }

    /// Readers share the table, and their seeds put them out of step with each other.
    pub fn carrier(self, reader_seed: u64, time: f64) -> Carrier {
        let table = self.table_khz();
        let head_start = (reader_seed % 50_000) as f64 / 1000.0;
        let hop = (time / DWELL + head_start) as usize % table.len();
        Carrier {
            index: hop as u16 + 1,
            mhz: f64::from(table[hop]) / 1000.0,
        }
    }
}
