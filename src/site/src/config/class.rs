//! `[[class]]`: kinds of tagged thing.

use serde::{Deserialize, Serialize};
use tagwarden_epc::{Epc, Pattern};
use tagwarden_model::{Name, Span};
use toml::Spanned;

use super::{Item, Site, Table, named_tables, position_of};

/// A class's position in the site's list of classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClassId(pub usize);

/// A tag belongs to every class that has a pattern it matches.
#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub name: Name,
    pub patterns: Vec<Pattern>,
    /// The classes that can be packed into this one.
    pub holds: Vec<ClassId>,
    /// How long a load in this container is remembered once none of it is read.
    pub forget_after: Span,
}

pub const DEFAULT_FORGET_AFTER: Span = Span::from_secs(24 * 3600);

impl Class {
    pub fn contains(&self, epc: &Epc) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(epc))
    }
}

impl Site {
    pub fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.0]
    }

    /// The first that the tag is in.
    pub fn class_of(&self, epc: &Epc) -> Option<&Class> {
        self.classes.iter().find(|class| class.contains(epc))
    }
}

pub(super) fn read_all(root: &Table<'_>) -> Vec<Class> {
    let tables = named_tables(root, "class");
    let names = tables.iter().map(|(name, _)| name);
    let read = |(name, table): &(Name, Table<'_>)| {
        let patterns = table.require::<Vec<Item<'_>>>("epc");
        if patterns.as_ref().is_some_and(Vec::is_empty) {
            table
                .problems()
                .error(table.position("epc"), "a class needs at least one pattern");
        }
        let holds = table.list::<Spanned<Name>>("holds");
        Class {
            name: name.clone(),
            patterns: patterns
                .into_iter()
                .flatten()
                .filter_map(Item::parse)
                .collect(),
            holds: holds
                .iter()
                .filter_map(|held| position_of(held, "class", names.clone(), table.problems()))
                .map(ClassId)
                .collect(),
            forget_after: table.get("forget_after").unwrap_or(DEFAULT_FORGET_AFTER),
        }
    };
    tables.iter().map(read).collect()
}
