//! `[[place]]`: what the antennas look at.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Level, Name, Rssi, Span};
use toml::Spanned;

use super::{EpcisCrossings, Item, Problems, Site, Table, named_tables, position_of};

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
}

const DEFAULT_LEAVE_AFTER: Span = Span::from_secs(10);

impl Site {
    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id.0]
    }

    /// A place, then the places around it from the inside out.
    pub fn lineage(&self, id: PlaceId) -> impl Iterator<Item = PlaceId> {
        std::iter::successors(Some(id), |&id| self.place(id).parent)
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

pub(super) fn read_places(root: &Table<'_>, site: &Site) -> Vec<Place> {
    let tables = named_tables(root, "place");
    let names = tables.iter().map(|(name, _)| name);
    let read = |(name, table): &(Name, Table<'_>)| Place {
        name: name.clone(),
        kind: table.get("kind"),
        parent: table
            .get::<Spanned<Name>>("parent")
            .and_then(|parent| position_of(&parent, "place", names.clone(), table.problems()))
            .map(PlaceId),
        antennas: site.read_antennas(table.list("antennas")),
        epcis: EpcisCrossings::of_place(table),
        leave_after: table
            .get("leave_after")
            .and_then(read_wait)
            .unwrap_or(DEFAULT_LEAVE_AFTER),
        min_rssi: table.get("min_rssi").and_then(read_floor),
        gate: table.get("gate").map(|gate| read_gate(&gate, site)),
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
    }
}
