//! The keys of a `[[reader]]` that say how it should read.

use std::collections::BTreeMap;

use tagwarden_model::worded;
use toml::Spanned;
use toml::de::DeValue;

use super::read_count;
use crate::{Item, Table};

/// How a reader should read, with its profile applied, in no protocol's terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Radio {
    /// The ports to use; all of them if empty.
    pub antennas: Vec<u16>,
    pub power_dbm: Option<f64>,
    /// Replaces `power_dbm` for some ports.
    pub antenna_power_dbm: BTreeMap<u16, f64>,
    /// The Gen2 session, from 0 to 3.
    pub session: u8,
    /// How many tags to expect in view of one antenna.
    pub population: u16,
    pub mode: Option<u16>,
    pub hop_table: Option<u16>,
    pub channel: Option<u16>,
    /// Whether its maker's extensions may be used.
    pub extensions: bool,
}

worded! {
    enum Profile {
        Portal = "portal",
        Shelf = "shelf",
    }
}
crate::words!(Profile);

impl Profile {
    /// A portal needs many reads of a few moving tags, so they answer in every round. On a shelf,
    /// a tag that has answered keeps quiet for a few seconds, which gives weak ones their turn.
    fn session_and_population(self) -> (u8, u16) {
        match self {
            Self::Portal => (0, 32),
            Self::Shelf => (1, 256),
        }
    }
}

/// Wider than any reader's range. It catches milliwatts, hundredths of a dBm and table indexes.
const PLAUSIBLE_DBM: std::ops::RangeInclusive<f64> = -20.0..=40.0;

pub(super) fn read_radio(table: &Table<'_>) -> Radio {
    let profile = table.get("profile").unwrap_or(Profile::Portal);
    let (session, population) = profile.session_and_population();
    let mut radio = Radio {
        session: table
            .get("session")
            .and_then(read_session)
            .unwrap_or(session),
        population: table
            .get("population")
            .and_then(read_count)
            .unwrap_or(population),
        mode: table.get("mode"),
        hop_table: table.get("hop_table"),
        channel: table.get("channel").and_then(read_count),
        extensions: table.get("extensions").unwrap_or(true),
        ..Radio::default()
    };
    if let Some(ports) = table.get::<Spanned<Vec<Item<'_>>>>("antennas") {
        if ports.get_ref().is_empty() {
            table.problems().error(
                ports.span(),
                "list at least one port, or leave `antennas` out to use all",
            );
        }
        radio.antennas = ports
            .into_inner()
            .into_iter()
            .filter_map(read_count)
            .collect();
    }
    if let Some(power) = table.get("power_dbm") {
        read_power(power, &mut radio);
    }
    if radio.session >= 2 {
        table.problems().warning(
            table.position("session"),
            "in this session a tag that stays in view may be read only once, and then seems to leave",
            "use session 0 or 1, unless the reader has Impinj's or Zebra's extensions",
        );
    }
    radio
}

fn read_session(item: Item<'_>) -> Option<u8> {
    match item.read::<i64>()? {
        number @ 0..=3 => Some(number as u8),
        _ => item.refuse("a session is 0, 1, 2 or 3"),
    }
}

/// Reads one power for all antennas, or a table of them by port.
fn read_power(item: Item<'_>, radio: &mut Radio) {
    let DeValue::Table(_) = item.value() else {
        radio.power_dbm = read_dbm(item);
        return;
    };
    let entries = item
        .read::<Table<'_>>()
        .map(|table| table.entries::<Item<'_>>());
    for (port, power) in entries.unwrap_or_default() {
        match port.get_ref().parse() {
            Ok(port @ 1..) => radio
                .antenna_power_dbm
                .extend(read_dbm(power).map(|dbm| (port, dbm))),
            _ => item.document.problems.error(
                port.span(),
                "expected an antenna port, as in { 1 = 27.0, 2 = 24.5 }",
            ),
        }
    }
}

fn read_dbm(item: Item<'_>) -> Option<f64> {
    let dbm = Some(item.read()?).filter(|dbm| PLAUSIBLE_DBM.contains(dbm));
    dbm.or_else(|| item.refuse("expected a power in dBm; readers offer about 10 to 33"))
}
