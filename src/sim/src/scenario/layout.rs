//! What stands still in a scenario: readers with their antennas, and doors.

use tagwarden_model::{Direction, Name};
use tagwarden_site::{Item, Table, named_tables};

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
    pub ports: Ports,
    /// The names of its inner and outer light barriers.
    pub beams: Option<[Name; 2]>,
    /// What its portal is told about the traffic. Loads are not held to it.
    pub one_way: Option<Direction>,
}

/// The reader's ports that a door's antennas are on.
#[derive(Clone, Debug)]
pub enum Ports {
    Sides { inner: Vec<u16>, outer: Vec<u16> },
    Facing(Vec<u16>),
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

/// Reads the doors, and connects their antennas to the next free ports of their readers. Each
/// door's `beams` table is returned too, for when the other barriers have their inputs.
pub(super) fn read_doors<'a>(
    root: &Table<'a>,
    readers: &mut Vec<Reader>,
) -> (Vec<Door>, Vec<Option<Table<'a>>>) {
    /// From the middle of one door to the middle of the next, on a usual dock.
    const PITCH: f64 = 4.0;

    let read = |(position, (name, table)): (usize, (Name, Table<'a>))| {
        let reader = table.get("reader").unwrap_or_else(|| name.clone());
        let known = readers.iter().position(|known| known.name == reader);
        let reader = known.unwrap_or_else(|| {
            readers.push(Reader::named(reader));
            readers.len() - 1
        });
        let in_a_row = Point::new(PITCH * position as f64, 0.0, 0.0);
        let at = table.get("at").unwrap_or(in_a_row).on_floor();
        let width = table.number("width", 0.5..=20.0).unwrap_or(3.0);
        let door = Door {
            name,
            at,
            width,
            reader,
            ports: mount_antennas(&table, at, width, &mut readers[reader]),
            beams: None,
            one_way: table.get::<Item<'_>>("one_way").and_then(Item::word),
        };
        (door, table.get::<Table<'a>>("beams"))
    };
    let doors = named_tables(root, "door").into_iter();
    doors.enumerate().map(read).unzip()
}

/// Antennas stand on the door's posts and look across it. Either each is turned towards its own
/// side of the wall, or they face each other over the threshold.
fn mount_antennas(table: &Table<'_>, at: Point, width: f64, reader: &mut Reader) -> Ports {
    const HEIGHT: f64 = 1.2;

    let count = table.get::<u16>("antennas").unwrap_or(4);
    if ![2, 4].contains(&count) {
        let message = "a door has 2 or 4 antennas";
        table.problems().error(table.position("antennas"), message);
    }
    let mut mount = |post: f64, y: f64, height: f64, splay: f64| {
        let (outwards, across) = splay.to_radians().sin_cos();
        reader.connect(Antenna {
            at: at + Point::new(post * width / 2.0, y, height),
            facing: Point::new(-post * across, outwards, 0.0),
            power_dbm: None,
        })
    };
    let depth = table.number("depth", 0.0..=10.0);
    let splay = table.number("splay_degrees", 0.0..=90.0);
    if table.get("facing").unwrap_or(false) {
        for key in ["depth", "splay_degrees"] {
            if table.has(key) {
                let message = format!("antennas that face each other have no `{key}`");
                table.problems().error(table.position(key), message);
            }
        }
        let heights: &[f64] = if count == 2 { &[HEIGHT] } else { &[0.7, 1.7] };
        let spots = heights.iter().flat_map(|&z| [(-1.0, z), (1.0, z)]);
        return Ports::Facing(spots.map(|(post, z)| mount(post, 0.0, z, 0.0)).collect());
    }
    let (depth, splay) = (depth.unwrap_or(1.2), splay.unwrap_or(25.0));
    let posts: &[f64] = if count == 2 { &[-1.0] } else { &[-1.0, 1.0] };
    let [inner, outer] = [-1.0, 1.0].map(|side: f64| {
        let on_post = |&post: &f64| mount(post, side * depth / 2.0, HEIGHT, side * splay);
        posts.iter().map(on_post).collect()
    });
    Ports::Sides { inner, outer }
}
