//! `[[place]]`: what the antennas look at.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Direction, Level, Name, Rssi, Span};
use toml::Spanned;

use super::{EpcisCrossings, Item, Problems, ReaderProtocol, Site, Table, position_of};

/// A place's position in the site's list of places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PlaceId(pub usize);

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub name: Name,
    /// In rules, a variable over the places of this kind.
    pub kind: Option<Name>,
    pub parent: Option<PlaceId>,
    pub antennas: Vec<Antenna>,
    /// The longest wait before an unread tag has left.
    pub leave_after: Span,
    /// The same for a weak tag that has shown long gaps. More than `leave_after` only if the file
    /// does not give that.
    pub longest_wait: Span,
    /// Set if the place is entered through a door and the file gives no `leave_after`. It then
    /// keeps an unread tag for this long.
    pub forget_after: Option<Span>,
    pub epcis: EpcisCrossings,
    /// Weaker reads are ignored.
    pub min_rssi: Option<Rssi>,
    pub gate: Option<Gate>,
}

/// Reads count only from `before` an input takes `level` until `after` it lets go.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub input: Name,
    pub level: Level,
    pub before: Span,
    pub after: Span,
    /// A change of level that lasts less than this is ignored.
    pub debounce: Span,
    /// How long a place's tags are followed after a period, before its load is counted.
    pub wait: Span,
}

const DEFAULT_LEAVE_AFTER: Span = Span::from_secs(10);
const DEFAULT_LONGEST_WAIT: Span = Span::from_secs(120);
const DEFAULT_KEPT_FOR: Span = Span::from_secs(90 * 24 * 3600);
const DEFAULT_GATE_WAIT: Span = Span::from_millis(400);

impl Site {
    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id.0]
    }

    /// A place, then the places around it from the inside out.
    pub fn lineage(&self, id: PlaceId) -> impl Iterator<Item = PlaceId> {
        std::iter::successors(Some(id), |&id| self.place(id).parent)
    }

    /// The portals and the gated places.
    pub fn doors(&self) -> impl Iterator<Item = &Name> {
        let gates = self.places.iter().filter(|it| it.gate.is_some());
        self.portals
            .iter()
            .map(|it| &it.name)
            .chain(gates.map(|it| &it.name))
    }

    /// The names of the place that has this one, and of every place within it.
    pub fn names_within<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Name> {
        let is_within = move |&id: &PlaceId| self.lineage(id).any(|it| self.place(it).name == name);
        let within = (0..self.places.len()).map(PlaceId).filter(is_within);
        within.map(|id| &self.place(id).name)
    }

    /// The antennas of a place and of every place within it.
    pub fn antennas_within(&self, id: PlaceId) -> Vec<Antenna> {
        let within = (0..self.places.len())
            .map(PlaceId)
            .filter(|&place| self.lineage(place).any(|around| around == id));
        within
            .flat_map(|place| self.place(place).antennas.iter().copied())
            .collect()
    }

    pub(super) fn read_antennas(&self, items: Vec<Item<'_>>) -> Vec<Antenna> {
        items
            .into_iter()
            .filter_map(|item| self.read_antenna(item))
            .collect()
    }
}

pub(super) fn read_places(tables: &[(Name, Table<'_>)], site: &Site) -> Vec<Place> {
    let names = tables.iter().map(|(name, _)| name);
    let read = |(name, table): &(Name, Table<'_>)| {
        let leave_after = table.get("leave_after").and_then(read_wait);
        Place {
            name: name.clone(),
            kind: table.get("kind"),
            parent: table
                .get::<Spanned<Name>>("parent")
                .and_then(|parent| position_of(&parent, "place", names.clone(), table.problems()))
                .map(PlaceId),
            antennas: site.read_antennas(table.list("antennas")),
            epcis: EpcisCrossings::of_place(table),
            leave_after: leave_after.unwrap_or(DEFAULT_LEAVE_AFTER),
            longest_wait: leave_after.unwrap_or(DEFAULT_LONGEST_WAIT),
            forget_after: table.get("forget_after").and_then(read_wait),
            min_rssi: table.get("min_rssi").and_then(read_floor),
            gate: table.get("gate").map(|gate| read_place_gate(&gate, site)),
        }
    };
    let mut places: Vec<Place> = tables.iter().map(read).collect();
    for (position, (name, table)) in tables.iter().enumerate() {
        if places[position].gate.is_some() && table.list::<Item<'_>>("antennas").is_empty() {
            table.problems().error(
                table.position("gate"),
                "a gated place needs antennas of its own",
            );
        }
        let mut around =
            std::iter::successors(places[position].parent, |place| places[place.0].parent)
                .take(places.len());
        if around.any(|place| place.0 == position) {
            table.problems().error(
                table.position("parent"),
                format!("place `{name}` is inside itself"),
            );
            places[position].parent = None;
        }
    }
    places
}

/// Lets the places that are entered through a door, or only by a put-away, keep their tags. The portals have been read.
pub(super) fn link_doors(tables: &[(Name, Table<'_>)], site: &mut Site) {
    for (id, (name, table)) in (0..).map(PlaceId).zip(tables) {
        let is_entered = site.portals.iter().any(|door| {
            let ways = [
                (door.inner_place, Direction::In),
                (door.outer_place, Direction::Out),
            ];
            (ways.into_iter())
                .any(|(place, way)| place == Some(id) && door.one_way.is_none_or(|it| it == way))
        });
        let is_side =
            (site.portals.iter()).any(|it| [it.inner_place, it.outer_place].contains(&Some(id)));
        let is_put_away_in = site
            .readers
            .iter()
            .any(|it| it.protocol == ReaderProtocol::Json);
        let is_unheard = is_put_away_in && site.antennas_within(id).is_empty();
        let (place, problems) = (&mut site.places[id.0], table.problems());
        if is_side && place.gate.is_some() {
            problems.error_with_help(
                table.position("gate"),
                format!("`{name}` is on a side of a portal, so it cannot have a gate"),
                "a gated place is emptied after each period; give the portal the gate instead",
            );
        }
        let at = table.position("forget_after");
        match (table.has("forget_after"), table.has("leave_after")) {
            (true, true) => problems.error_with_help(
                at,
                "a place has either `leave_after` or `forget_after`",
                "with `leave_after`, unread tags leave; without it, a place behind a door keeps them",
            ),
            (true, false) if !is_entered && !is_put_away_in => problems.error_with_help(
                at,
                format!("`forget_after` is for a place that is entered through a door, and no portal leads into `{name}`"),
                "make it a portal's `inner_place` or `outer_place`, or use `leave_after`",
            ),
            (false, false) if is_entered || is_unheard => place.forget_after = Some(DEFAULT_KEPT_FOR),
            _ => {}
        }
    }
}

fn read_wait(item: Item<'_>) -> Option<Span> {
    match item.read()? {
        Span::ZERO => item.refuse("a tag would leave at every read; give it longer than 0s"),
        wait => Some(wait),
    }
}

pub(super) fn read_floor(item: Item<'_>) -> Option<Rssi> {
    match item.read()? {
        dbm @ -130.0..=0.0 => Some(Rssi::from_dbm(dbm)),
        _ => item.refuse("a signal strength is in dBm from -130 to 0, like -62"),
    }
}

/// The name of a reader's input, which is reported if no reader has it.
pub(super) fn read_input(input: Spanned<Name>, site: &Site, problems: &Problems) -> Name {
    let known = site.readers.iter().flat_map(|reader| &reader.inputs);
    position_of(&input, "input", known.map(|(name, _)| name), problems);
    input.into_inner()
}

pub(super) fn read_gate(table: &Table<'_>, site: &Site) -> Gate {
    Gate {
        input: (table.require("input"))
            .map(|input| read_input(input, site, table.problems()))
            .unwrap_or_default(),
        level: table.get("level").unwrap_or(Level::High),
        before: table.get("before").unwrap_or_default(),
        after: table.get("after").unwrap_or_default(),
        debounce: table.get("debounce").unwrap_or_default(),
        wait: DEFAULT_GATE_WAIT,
    }
}

fn read_place_gate(table: &Table<'_>, site: &Site) -> Gate {
    let read = |item: Item<'_>| match item.read::<Span>()? {
        wait if (100..=10_000).contains(&wait.millis()) => Some(wait),
        _ => item.refuse("a gate's wait is from 100ms to 10s"),
    };
    let mut gate = read_gate(table, site);
    gate.wait = table.get("wait").and_then(read).unwrap_or(gate.wait);
    gate
}
