//! Light barriers, alone or as a door's pair, and the ways in which they fail.

use tagwarden_model::{Level, Name};
use tagwarden_site::{Table, named_tables, position_of};
use toml::Spanned;

use super::values::Keys;
use super::{Door, Reader};
use crate::geometry::Point;

/// How many general-purpose inputs a simulated reader has, and how many outputs.
pub const GPIO_PORTS: u16 = 8;

/// A light beam that holds a reader's input high while something breaks it.
#[derive(Clone, Debug)]
pub struct Barrier {
    pub name: Name,
    pub reader: usize,
    pub port: u16,
    pub from: Point,
    pub to: Point,
    /// How long the contact chatters after each change.
    pub bounce: f64,
    /// The share of trips that it does not notice.
    pub missed: f64,
    pub stuck: Option<Stuck>,
}

/// A time for which a barrier's input keeps one level, whatever is in the beam.
#[derive(Clone, Copy, Debug)]
pub struct Stuck {
    pub level: Level,
    pub from: f64,
    pub until: f64,
}

/// Reads each `[[barrier]]`, and then the doors' `beams`, which take the inputs that are left.
pub(super) fn read_all(
    root: &Table<'_>,
    readers: &[Reader],
    doors: &mut [Door],
    beams: &[Option<Table<'_>>],
) -> Vec<Barrier> {
    let tables = named_tables(root, "barrier").into_iter();
    let mut barriers: Vec<Barrier> = tables
        .filter_map(|(name, table)| read_barrier(name, &table, readers))
        .collect();
    for (door, table) in doors.iter_mut().zip(beams) {
        if let Some(table) = table {
            mount_beams(table, door, &mut barriers);
        }
    }
    barriers
}

fn read_barrier(name: Name, table: &Table<'_>, readers: &[Reader]) -> Option<Barrier> {
    let names = readers.iter().map(|reader| &reader.name);
    let reader = table
        .require::<Spanned<Name>>("reader")
        .and_then(|reader| position_of(&reader, "reader", names, table.problems()));
    let port = table.get("port").unwrap_or(1);
    if !(1..=GPIO_PORTS).contains(&port) {
        let message = format!("a simulated reader has inputs 1 to {GPIO_PORTS}");
        table.problems().error(table.position("port"), message);
    }
    let (bounce, missed) = read_contact(table);
    let stuck = table.get("stuck").as_ref().map(read_stuck);
    let [from, to] = ["from", "to"].map(|end| table.require(end).map(Point::on_floor));
    Some(Barrier {
        name,
        reader: reader?,
        port,
        from: from?,
        to: to?,
        bounce,
        missed,
        stuck,
    })
}

/// Two beams run from post to post, one on each side of the threshold.
fn mount_beams(table: &Table<'_>, door: &mut Door, barriers: &mut Vec<Barrier>) {
    let gap = table.number("gap", 0.05..=10.0).unwrap_or(0.6);
    let (bounce, missed) = read_contact(table);
    let sides = [
        ("inner", "inner_stuck", -gap / 2.0),
        ("outer", "outer_stuck", gap / 2.0),
    ];
    door.beams = Some(sides.map(|(side, stuck, y)| {
        let name = Name::from(format!("{}-{side}", door.name));
        let is_taken =
            |port| (barriers.iter()).any(|it| (it.reader, it.port) == (door.reader, port));
        let port = (1..=GPIO_PORTS).find(|&port| !is_taken(port));
        if port.is_none() {
            let message =
                format!("`{name}` needs an input, and its reader's {GPIO_PORTS} are taken");
            table.problems().error(table.at.clone(), message);
        }
        if barriers.iter().any(|barrier| barrier.name == name) {
            let message = format!("a [[barrier]] has the name of this door's beam, `{name}`");
            table.problems().error(table.at.clone(), message);
        }
        barriers.push(Barrier {
            name: name.clone(),
            reader: door.reader,
            port: port.unwrap_or(1),
            from: door.at + Point::new(-door.width / 2.0, y, 0.0),
            to: door.at + Point::new(door.width / 2.0, y, 0.0),
            bounce,
            missed,
            stuck: table.get(stuck).as_ref().map(read_stuck),
        });
        name
    }));
}

/// Reads `bounce` and `missed`.
fn read_contact(table: &Table<'_>) -> (f64, f64) {
    let missed = table.number("missed", 0.0..=1.0).unwrap_or(0.0);
    (table.seconds("bounce").unwrap_or(0.0), missed)
}

fn read_stuck(table: &Table<'_>) -> Stuck {
    let stuck = Stuck {
        level: table.get("level").unwrap_or(Level::Low),
        from: table.seconds("from").unwrap_or(0.0),
        until: table.seconds("until").unwrap_or(f64::INFINITY),
    };
    if stuck.until <= stuck.from {
        let message = "`until` must be later than `from`";
        table.problems().error(table.position("until"), message);
    }
    stuck
}
