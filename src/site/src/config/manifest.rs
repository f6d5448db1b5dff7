//! `[[manifest]]`: where loads are checked against what they should hold.

use tagwarden_model::{Antenna, Direction, Name, Span, Spot, worded};
use toml::Spanned;

use super::portal::HOW_TO_TELL_DIRECTION;
use super::{ClassId, Problems, Site, Table, named_tables, position_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub name: Name,
    /// Portals and gated places. No two manifests share one, so a load need not name its manifest.
    pub at: Vec<Spot>,
    /// The way through a portal that loads a tag.
    pub direction: Direction,
    /// Other tags are not judged.
    pub class: Option<ClassId>,
    /// How many tags make a load at a gated place, when no list is sent for it.
    pub count: Option<u32>,
    /// Loads are closed when nothing has happened at their door or gate for this long.
    pub close_after: Option<Span>,
    pub on_conflict: OnConflict,
}

worded! {
    /// What becomes of a load for a door that another load has.
    #[derive(Default)]
    pub enum OnConflict {
        #[default]
        Refuse = "refuse",
        Replace = "replace",
    }
}
crate::words!(OnConflict);

impl Site {
    pub fn manifest_at(&self, spot: &Spot) -> Option<&Manifest> {
        (self.manifests.iter()).find(|manifest| manifest.at.contains(spot))
    }

    /// Everywhere that loads are checked.
    pub fn load_spots(&self) -> impl Iterator<Item = &Spot> + Clone {
        self.manifests.iter().flat_map(|manifest| &manifest.at)
    }

    /// `None` if the site has no such portal or place.
    pub fn antennas_at(&self, spot: &Spot) -> Option<Vec<Antenna>> {
        match spot {
            Spot::Portal(name) => Some(self.portals.iter().find(|it| it.name == *name)?.antennas()),
            Spot::Place(name) => {
                Some((self.places.iter().find(|it| it.name == *name)?.antennas).clone())
            }
        }
    }
}

pub(super) fn read_all(root: &Table<'_>, site: &Site) -> Vec<Manifest> {
    let mut manifests = Vec::new();
    for (name, table) in named_tables(root, "manifest") {
        let problems = table.problems();
        let classes = site.classes.iter().map(|class| &class.name);
        let manifest = Manifest {
            name,
            at: read_spots(&table, site, &manifests),
            direction: table.get("direction").unwrap_or(Direction::Out),
            class: (table.get::<Spanned<Name>>("class"))
                .and_then(|class| position_of(&class, "class", classes, problems))
                .map(ClassId),
            count: table.get("count"),
            close_after: table.get("close_after"),
            on_conflict: table.get("on_conflict").unwrap_or_default(),
        };
        if manifest.close_after == Some(Span::ZERO) {
            let message = "`close_after` cannot be zero; leave it out to keep loads open";
            problems.error(table.position("close_after"), message);
        }
        let portal = manifest.at.iter().find(|at| matches!(at, Spot::Portal(_)));
        if let Some(portal) = portal.filter(|_| manifest.count.is_some()) {
            problems.error_with_help(
                table.position("count"),
                format!(
                    "`count` is for gated places, and `{}` is a portal",
                    portal.name()
                ),
                "at a portal, send a `load-open` event with the list for each load",
            );
        }
        manifests.push(manifest);
    }
    manifests
}

fn read_spots(table: &Table<'_>, site: &Site, earlier: &[Manifest]) -> Vec<Spot> {
    let problems = table.problems();
    let errors = problems.error_count();
    let names: Vec<Spanned<Name>> = table.require("at").unwrap_or_default();
    if names.is_empty() && table.has("at") && problems.error_count() == errors {
        let message = "a manifest needs a portal or a gated place";
        problems.error(table.position("at"), message);
    }
    let mut spots = Vec::new();
    for name in &names {
        let Some(spot) = read_spot(name, site, problems) else {
            continue;
        };
        if let Some(other) = earlier.iter().find(|other| other.at.contains(&spot)) {
            let message = format!("`{name}` already belongs to the manifest `{}`", other.name);
            problems.error(name.span(), message);
        } else if !spots.contains(&spot) {
            spots.push(spot);
        }
    }
    spots
}

fn read_spot(name: &Spanned<Name>, site: &Site, problems: &Problems) -> Option<Spot> {
    let portals = site.portals.iter().map(|portal| &portal.name);
    if let Some(portal) = site.portals.iter().find(|it| it.name == *name.get_ref()) {
        if !portal.tells_direction() {
            problems.error_with_help(
                name.span(),
                format!("the portal `{name}` has no direction to tell loading from unloading"),
                HOW_TO_TELL_DIRECTION,
            );
        }
        return Some(Spot::Portal(name.get_ref().clone()));
    }
    let places = site.places.iter().map(|place| &place.name);
    let place =
        &site.places[position_of(name, "portal or place", places.chain(portals), problems)?];
    if place.gate.is_none() {
        problems.error_with_help(
            name.span(),
            format!("the place `{name}` has no gate to tell one load from the next"),
            "give it one, like `gate = { input = \"eye\" }`",
        );
    }
    Some(Spot::Place(place.name.clone()))
}
