//! `[[portal]]`: a door, and what tells the way that a tag went through it.

use tagwarden_model::{Antenna, Direction, Name, Rssi};
use toml::Spanned;

use super::place::{read_floor, read_gate, read_input};
use super::{EpcisCrossings, Gate, Item, PlaceId, Site, Table, named_tables, position_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Portal {
    pub name: Name,
    /// In rules, a variable over the portals of this kind.
    pub kind: Option<Name>,
    /// A portal has antennas on both of its sides, or else only `facing` ones.
    pub inner: Vec<Antenna>,
    pub outer: Vec<Antenna>,
    /// The key `antennas`: those that look across the doorway, and cannot tell its sides apart.
    pub facing: Vec<Antenna>,
    pub beams: Option<Beams>,
    /// The only way that traffic goes. Never given together with `beams`.
    pub one_way: Option<Direction>,
    /// The places on its sides. Only a portal that tells direction has them.
    pub inner_place: Option<PlaceId>,
    pub outer_place: Option<PlaceId>,
    pub epcis: EpcisCrossings,
    /// Weaker reads are ignored.
    pub min_rssi: Option<Rssi>,
    pub gate: Option<Gate>,
}

/// The inputs of two light barriers, each high while it is broken.
#[derive(Clone, Debug, PartialEq)]
pub struct Beams {
    pub inner: Name,
    pub outer: Name,
}

/// The remedy for whatever needs a direction at a portal that has none.
pub(super) const HOW_TO_TELL_DIRECTION: &str =
    "give the portal `inner_beam` and `outer_beam`, or `one_way`, or `inner` and `outer` antennas";

impl Portal {
    /// All of them, whatever the kind of door.
    pub fn antennas(&self) -> Vec<Antenna> {
        [self.inner.as_slice(), &self.outer, &self.facing].concat()
    }

    pub fn has_sides(&self) -> bool {
        self.facing.is_empty()
    }

    /// Whether its passages have a direction, as long as its barriers work.
    pub fn tells_direction(&self) -> bool {
        self.has_sides() || self.beams.is_some() || self.one_way.is_some()
    }
}

impl Site {
    /// The name of each portal that has a kind, with that kind. A detector's are at its edges.
    pub fn portal_kinds(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let own = (self.portals.iter()).filter_map(|it| Some((&it.name, it.kind.as_ref()?)));
        let remote = self.detector.iter().flat_map(|role| &role.portal_kinds);
        own.chain(remote.flat_map(|(kind, names)| names.iter().map(move |name| (name, kind))))
    }
}

pub(super) fn read_all(root: &Table<'_>, site: &Site) -> Vec<Portal> {
    let read = |(name, table): (Name, Table<'_>)| {
        let [inner, outer, facing] = read_antennas(&table, site);
        let [inner_place, outer_place] = ["inner_place", "outer_place"].map(|key| {
            let places = site.places.iter().map(|place| &place.name);
            position_of(&table.get(key)?, "place", places, table.problems()).map(PlaceId)
        });
        let portal = Portal {
            name,
            kind: table.get("kind"),
            inner,
            outer,
            facing,
            beams: read_beams(&table, site),
            one_way: table.get("one_way"),
            inner_place,
            outer_place,
            epcis: EpcisCrossings::of_portal(&table),
            min_rssi: table.get("min_rssi").and_then(read_floor),
            gate: table.get("gate").map(|gate| read_gate(&gate, site)),
        };
        check_direction(&portal, &table);
        portal
    };
    named_tables(root, "portal").into_iter().map(read).collect()
}

/// The inner, the outer and the facing antennas.
fn read_antennas(table: &Table<'_>, site: &Site) -> [Vec<Antenna>; 3] {
    let problems = table.problems();
    let (has_sides, faces) = (
        table.has("inner") || table.has("outer"),
        table.has("antennas"),
    );
    if has_sides == faces {
        problems.error_with_help(
            table.position("antennas"),
            "a portal needs either `antennas`, or `inner` and `outer`",
            "`antennas` face each other across the door; `inner` and `outer` look to its two sides",
        );
    }
    let [inner, outer, facing] = ["inner", "outer", "antennas"].map(|key| {
        let items: Option<Vec<Item<'_>>> = match key != "antennas" && has_sides && !faces {
            true => table.require(key),
            false => table.get(key),
        };
        if items.as_ref().is_some_and(Vec::is_empty) {
            let message = match key {
                "antennas" => "a portal needs an antenna",
                _ => "each side of a portal needs an antenna",
            };
            problems.error(table.position(key), message);
        }
        site.read_antennas(items.unwrap_or_default())
    });
    if outer.iter().any(|antenna| inner.contains(antenna)) {
        problems.error(
            table.position("outer"),
            "an antenna cannot be on both sides of a portal",
        );
    }
    [inner, outer, facing]
}

fn read_beams(table: &Table<'_>, site: &Site) -> Option<Beams> {
    let keys = ["inner_beam", "outer_beam"];
    let [inner, outer] = keys.map(|key| {
        let input = table.get::<Spanned<Name>>(key)?;
        Some(read_input(input, site, table.problems()))
    });
    for (given, lacking) in [(keys[0], keys[1]), (keys[1], keys[0])] {
        if table.has(given) && !table.has(lacking) {
            table.problems().error_with_help(
                table.position(given),
                format!("`{given}` needs `{lacking}`: direction is the order of two barriers"),
                "a single barrier can be a gate, like `gate = { input = \"eye\" }`",
            );
        }
    }
    if inner.is_some() && inner == outer {
        table.problems().error(
            table.position("outer_beam"),
            "one input cannot be both barriers of a portal",
        );
    }
    let beams = Beams {
        inner: inner.unwrap_or_default(),
        outer: outer.unwrap_or_default(),
    };
    keys.iter().any(|key| table.has(key)).then_some(beams)
}

fn check_direction(portal: &Portal, table: &Table<'_>) {
    let problems = table.problems();
    if portal.beams.is_some() && portal.one_way.is_some() {
        problems.error_with_help(
            table.position("one_way"),
            "`one_way` is for a portal without barriers",
            "the barriers tell each passage's direction; remove them or `one_way`",
        );
    }
    if portal.inner_place.is_some() && portal.inner_place == portal.outer_place {
        problems.error(
            table.position("outer_place"),
            "one place cannot be on both sides of a portal",
        );
    }
    for key in ["inner_place", "outer_place"] {
        if table.has(key) && !portal.tells_direction() && !table.has("one_way") {
            problems.error_with_help(
                table.position(key),
                format!(
                    "`{key}` needs a direction, and the portal `{}` cannot tell one",
                    portal.name
                ),
                HOW_TO_TELL_DIRECTION,
            );
        }
    }
}
