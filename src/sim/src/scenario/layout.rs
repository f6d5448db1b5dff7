//! What stands still in a scenario: readers with their antennas, doors and light barriers.

use tagwarden_model::Name;
use tagwarden_site::{Item, Table, named_tables, position_of};
use toml::Spanned;

use super::values::{Keys, Varied};
use crate::geometry::Point;
use crate::quirk::{Switch, Vendor};

#[derive(Clone, Debug)]
pub struct Reader {
    pub name: Name,
    /// Port 1 comes first.
    pub antennas: Vec<Antenna>,
    /// The most reads that it makes in a second, over all its antennas.
    pub rate: f64,
    /// How long its reports take to arrive. They stay in order.
    pub delay: Varied,
    pub vendor: Vendor,
    pub quirks: Vec<Switch>,
}

#[derive(Clone, Copy, Debug)]
pub struct Antenna {
    pub at: Point,
    /// The middle of its beam, as a unit vector.
    pub facing: Point,
    /// In place of the scenario's.
    pub power_dbm: Option<f64>,
}

/// An opening in a wall that runs along `x`. Going out is going towards greater `y`.
#[derive(Clone, Debug)]
pub struct Door {
    pub name: Name,
    /// The middle of the threshold.
    pub at: Point,
    pub width: f64,
    pub reader: usize,
    pub inner: Vec<u16>,
    pub outer: Vec<u16>,
}

/// A light beam that holds a reader's input high while a load breaks it.
#[derive(Clone, Debug)]
pub struct Barrier {
    pub name: Name,
    pub reader: usize,
    pub port: u16,
    pub from: Point,
    pub to: Point,
    /// How long the contact chatters after each change.
    pub bounce: f64,
}

impl Reader {
    /// What a fixed reader makes of a crowd of tags in a dense-reader mode.
    const USUAL_RATE: f64 = 400.0;
    /// The most ports that an antenna hub gives.
    const MOST_ANTENNAS: usize = 32;

    fn named(name: Name) -> Self {
        Self {
            name,
            antennas: Vec::new(),
            rate: Self::USUAL_RATE,
            delay: Varied::default(),
            vendor: Vendor::Plain,
            quirks: Vec::new(),
        }
    }

    /// Connects an antenna, and returns its port.
    fn connect(&mut self, antenna: Antenna) -> u16 {
        self.antennas.push(antenna);
        self.antennas.len() as u16
    }
}

pub(super) fn read_readers(root: &Table<'_>) -> Vec<Reader> {
    let read = |(name, table): (Name, Table<'_>)| Reader {
        name,
        antennas: (table.list("antennas").iter())
            .filter_map(read_antenna)
            .collect(),
        rate: (table.number("rate", 1.0..=100_000.0)).unwrap_or(Reader::USUAL_RATE),
        delay: table.varied_seconds("delay").unwrap_or_default(),
        vendor: table.get("vendor").unwrap_or_default(),
        quirks: table
            .several("quirks")
            .into_iter()
            .filter_map(Item::parse)
            .collect(),
    };
    named_tables(root, "reader").into_iter().map(read).collect()
}

fn read_antenna(table: &Table<'_>) -> Option<Antenna> {
    let power_dbm = table.number("power_dbm", 0.0..=40.0);
    let (at, aim) = (table.require::<Point>("at"), table.get::<Point>("aim"));
    let at = at?;
    let beam = aim.unwrap_or(at - Point::new(0.0, 0.0, 1.0)) - at;
    if beam.length() == 0.0 {
        let message = "an antenna cannot be aimed at its own position";
        table.problems().error(table.position("aim"), message);
    }
    Some(Antenna {
        at,
        facing: beam * beam.length().recip(),
        power_dbm,
    })
}

pub(super) fn check_readers(root: &Table<'_>, readers: &[Reader]) {
    if readers.is_empty() {
        let message = "a scenario needs a [[door]] or a [[reader]]";
        root.problems().error(0..0, message);
    }
    let is_quiet = root.problems().error_count() == 0;
    for Reader { name, antennas, .. } in readers {
        if is_quiet && !(1..=Reader::MOST_ANTENNAS).contains(&antennas.len()) {
            root.problems().error_with_help(
                root.position("reader"),
                format!("reader `{name}` has {} antennas", antennas.len()),
                format!(
                    "give it from 1 to {}, in `antennas` or by naming it in a [[door]]",
                    Reader::MOST_ANTENNAS
                ),
            );
        }
    }
}

/// Reads the doors, and connects their antennas to the next free ports of their readers.
pub(super) fn read_doors(root: &Table<'_>, readers: &mut Vec<Reader>) -> Vec<Door> {
    /// From the middle of one door to the middle of the next, on a usual dock.
    const PITCH: f64 = 4.0;

    let read = |(position, (name, table)): (usize, (Name, Table<'_>))| {
        let reader = table.get("reader").unwrap_or_else(|| name.clone());
        let known = readers.iter().position(|known| known.name == reader);
        let reader = known.unwrap_or_else(|| {
            readers.push(Reader::named(reader));
            readers.len() - 1
        });
        let in_a_row = Point::new(PITCH * position as f64, 0.0, 0.0);
        let mut door = Door {
            name,
            at: table.get("at").unwrap_or(in_a_row).on_floor(),
            width: table.number("width", 0.5..=20.0).unwrap_or(3.0),
            reader,
            inner: Vec::new(),
            outer: Vec::new(),
        };
        mount_antennas(&table, &mut door, &mut readers[reader]);
        door
    };
    let doors = named_tables(root, "door").into_iter();
    doors.enumerate().map(read).collect()
}

/// Antennas stand on the door's posts and look across it, each turned towards its own side.
fn mount_antennas(table: &Table<'_>, door: &mut Door, reader: &mut Reader) {
    const HEIGHT: f64 = 1.2;

    let depth = table.number("depth", 0.0..=10.0).unwrap_or(1.2);
    let splay = table.number("splay_degrees", 0.0..=90.0).unwrap_or(25.0);
    let (outwards, across) = splay.to_radians().sin_cos();
    let posts: &[f64] = match table.get::<u16>("antennas") {
        Some(2) => &[-1.0],
        Some(4) | None => &[-1.0, 1.0],
        Some(_) => {
            let message = "a door has 2 or 4 antennas";
            table.problems().error(table.position("antennas"), message);
            &[]
        }
    };
    for (side, ports) in [(-1.0, &mut door.inner), (1.0, &mut door.outer)] {
        ports.extend(posts.iter().map(|post| {
            reader.connect(Antenna {
                at: door.at + Point::new(post * door.width / 2.0, side * depth / 2.0, HEIGHT),
                facing: Point::new(-post * across, side * outwards, 0.0),
                power_dbm: None,
            })
        }));
    }
}

pub(super) fn read_barriers(root: &Table<'_>, readers: &[Reader]) -> Vec<Barrier> {
    let read = |(name, table): (Name, Table<'_>)| {
        let names = readers.iter().map(|reader| &reader.name);
        let reader = table
            .require::<Spanned<Name>>("reader")
            .and_then(|reader| position_of(&reader, "reader", names, table.problems()));
        let port = table.get("port").unwrap_or(1);
        if !(1..=GPIO_PORTS).contains(&port) {
            let message = format!("a simulated reader has inputs 1 to {GPIO_PORTS}");
            table.problems().error(table.position("port"), message);
        }
        let bounce = table.seconds("bounce").unwrap_or(0.0);
        let [from, to] = ["from", "to"].map(|end| table.require(end).map(Point::on_floor));
        Some(Barrier {
            name,
            reader: reader?,
            port,
            from: from?,
            to: to?,
            bounce,
        })
    };
    let barriers = named_tables(root, "barrier").into_iter();
    barriers.filter_map(read).collect()
}

/// How many general-purpose inputs a simulated reader has, and how many outputs.
pub const GPIO_PORTS: u16 = 8;
