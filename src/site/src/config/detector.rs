//! `[detector]`: a daemon that runs rules over the events of other daemons.

use tagwarden_model::{Name, Span};
use toml::Spanned;

use super::{Site, Table, position_of};

#[derive(Clone, Debug, PartialEq)]
pub struct DetectorRole {
    /// The site names of the edges.
    pub edges: Vec<Name>,
    /// The longest that time is held back for an edge that has fallen behind.
    pub wait: Span,
    /// Absent when one detector does all the work.
    pub partition: Option<Partition>,
    /// The edges' portals and inputs, for rules to name.
    pub portals: Vec<Name>,
    /// Each kind of portal, with those of `portals` that are of it.
    pub portal_kinds: Vec<(Name, Vec<Name>)>,
    pub inputs: Vec<Name>,
}

/// One detector's share of the values of each rule's key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Partition {
    /// From 1 to `count`.
    pub number: u16,
    pub count: u16,
}

const DEFAULT_WAIT: Span = Span::from_secs(600);

pub(super) fn read(root: &Table<'_>, site: &Site) -> Option<DetectorRole> {
    let table = root.get::<Table<'_>>("detector")?;
    let edges: Option<Vec<Name>> = table.require("edges");
    let wait = table
        .get("wait")
        .unwrap_or(DEFAULT_WAIT.max(site.max_lateness));
    let (number, count) = (
        table.get("partition").unwrap_or(1),
        table.get("partitions").unwrap_or(1),
    );
    let mistakes = [
        (
            "edges",
            edges.as_ref().is_some_and(Vec::is_empty),
            "a detector needs at least one edge",
        ),
        (
            "edges",
            !site.readers.is_empty(),
            "a detector has no readers of its own: give them to an edge",
        ),
        (
            "wait",
            wait < site.max_lateness,
            "`wait` cannot be shorter than `ordering.max_lateness`",
        ),
        (
            "partition",
            !(1..=count).contains(&number),
            "`partition` is a number from 1 to `partitions`",
        ),
        (
            "partitions",
            count > 1 && !table.has("partition"),
            "say which `partition` this detector is",
        ),
    ];
    for (key, _, message) in mistakes.into_iter().filter(|(_, is_made, _)| *is_made) {
        table.problems().error(table.position(key), message);
    }
    let portals: Vec<Name> = table.list("portals");
    let kinds = table.get::<Table<'_>>("portal_kinds");
    let portal_kinds = (kinds.iter().flat_map(Table::entries::<Vec<Spanned<Name>>>))
        .map(|(kind, names)| {
            for name in &names {
                position_of(name, "portal", portals.iter(), table.problems());
            }
            let names = names.into_iter().map(Spanned::into_inner);
            (kind.into_inner(), names.collect())
        })
        .collect();
    Some(DetectorRole {
        edges: edges.unwrap_or_default(),
        wait,
        partition: (count > 1).then_some(Partition { number, count }),
        portals,
        portal_kinds,
        inputs: table.list("inputs"),
    })
}

impl Site {
    pub fn partition(&self) -> Option<Partition> {
        self.detector.as_ref()?.partition
    }
}
