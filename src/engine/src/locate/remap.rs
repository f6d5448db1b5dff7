//! Carries state from one configuration to the next. Ids are positions, so names are what last.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Antenna, Name, ReaderId};
use tagwarden_site::Site;

use super::layout::{PlaceIx, PortalIx};

/// What the ids in a state stand for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    readers: Vec<Name>,
    places: Vec<Name>,
    portals: Vec<Name>,
}

impl Names {
    pub fn of(site: &Site) -> Self {
        Self {
            readers: site.readers.iter().map(|it| it.name.clone()).collect(),
            places: site.places.iter().map(|it| it.name.clone()).collect(),
            portals: site.portals.iter().map(|it| it.name.clone()).collect(),
        }
    }
}

pub struct Remap {
    pub readers: Positions,
    pub places: Positions,
    pub portals: Positions,
}

/// Where each entry of an old list is in the new one.
pub struct Positions {
    moved_to: Vec<Option<u32>>,
    new_len: usize,
}

impl Remap {
    pub fn between(old: &Names, new: &Names) -> Self {
        Self {
            readers: Positions::between(&old.readers, &new.readers),
            places: Positions::between(&old.places, &new.places),
            portals: Positions::between(&old.portals, &new.portals),
        }
    }

    pub fn reader(&self, old: ReaderId) -> Option<ReaderId> {
        self.readers.get(old.0).map(ReaderId)
    }

    pub fn antenna(&self, old: Antenna) -> Option<Antenna> {
        let reader = self.reader(old.reader)?;
        Some(Antenna { reader, ..old })
    }

    pub fn place(&self, old: PlaceIx) -> Option<PlaceIx> {
        self.places.get(old.0).map(PlaceIx)
    }

    pub fn portal(&self, old: PortalIx) -> Option<PortalIx> {
        self.portals.get(old.0).map(PortalIx)
    }
}

impl Positions {
    fn between(old: &[Name], new: &[Name]) -> Self {
        let positions: ahash::HashMap<&Name, u32> = new.iter().zip(0..).collect();
        Self {
            moved_to: old.iter().map(|it| positions.get(it).copied()).collect(),
            new_len: new.len(),
        }
    }

    fn get(&self, old: u32) -> Option<u32> {
        *self.moved_to.get(old as usize)?
    }

    /// The items, one for each old entry, whose entries are gone.
    pub fn orphans<'a, T>(&self, old: &'a [T]) -> impl Iterator<Item = &'a T> {
        let gone = old
            .iter()
            .zip(&self.moved_to)
            .filter(|(_, to)| to.is_none());
        gone.map(|(item, _)| item)
    }

    /// Rearranges a list that has one item for each entry.
    pub fn carry<T>(&self, old: &mut Vec<T>, fresh: impl FnMut() -> T) -> Vec<T> {
        let mut new: Vec<T> = std::iter::repeat_with(fresh).take(self.new_len).collect();
        for (item, position) in old.drain(..).zip(&self.moved_to) {
            if let Some(position) = *position {
                new[position as usize] = item;
            }
        }
        new
    }
}

/// Replaces an id by its successor, and says whether it has one.
pub fn follow<T: Copy>(id: &mut T, successor: impl FnOnce(T) -> Option<T>) -> bool {
    successor(*id).map(|new| *id = new).is_some()
}
