//! `[[antenna]]`: where an antenna is mounted and how far it should see. All of it is optional.

use tagwarden_model::{Antenna, Rssi};

use super::place::read_floor;
use super::{Item, Site, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub antenna: Antenna,
    /// In metres, from any origin.
    pub position: Option<[f64; 3]>,
    /// The distance in metres beyond which a tag is not `near`.
    pub range: Option<f64>,
    /// What it reads from one of the site's tags a metre away, which `range` is reckoned from.
    pub rssi_at_1m: Option<Rssi>,
}

pub(super) fn read_all(root: &Table<'_>, site: &Site) -> Vec<Mount> {
    let mut mounts: Vec<Mount> = Vec::new();
    for table in root.list::<Table<'_>>("antenna") {
        let position = table.get("position").and_then(read_position);
        let range = table.get("range").and_then(read_range);
        let rssi_at_1m = table.get("rssi_at_1m").and_then(read_floor);
        if rssi_at_1m.is_some() && !table.has("range") {
            let at = table.position("rssi_at_1m");
            (table.problems()).error(at, "`rssi_at_1m` does nothing without a `range`");
        }
        let name = table.require("name");
        let Some(antenna) = name.and_then(|name| site.read_antenna(name)) else {
            continue;
        };
        if mounts.iter().any(|mount| mount.antenna == antenna) {
            let at = table.position("name");
            (table.problems()).error(at, "this antenna is already described");
        }
        mounts.push(Mount {
            antenna,
            position,
            range,
            rssi_at_1m,
        });
    }
    mounts
}

fn read_position(item: Item<'_>) -> Option<[f64; 3]> {
    match item.read::<Vec<f64>>()?[..] {
        [x, y] => Some([x, y, 0.0]),
        [x, y, z] => Some([x, y, z]),
        _ => item.refuse("a position is two or three numbers of metres, like [4.0, 12.5]"),
    }
}

fn read_range(item: Item<'_>) -> Option<f64> {
    match item.read()? {
        metres @ 0.1..=100.0 => Some(metres),
        _ => item.refuse("a range is from 0.1 to 100 metres"),
    }
}
