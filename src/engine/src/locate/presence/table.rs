//! The tags in view, found by EPC, by number or by place.
//!
//! A tag keeps its number while it is in view, so timers and places hold four bytes for it and
//! reach it without hashing. Numbers depend on the input alone, and are reused.

use std::ops::{Index, IndexMut};

use ahash::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::preload::{self, Leads, SMALL_TABLE};

use super::tag::Tag;
use crate::locate::layout::PlaceIx;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TagIx(u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TagTable {
    entries: Entries,
    vacant: Vec<TagIx>,
    /// Seeded, because outsiders choose the EPCs.
    #[serde(skip)]
    hasher: RandomState,
    #[serde(skip)]
    by_epc: HashTable<TagIx>,
    /// For each place, the tags whose innermost place it is.
    #[serde(skip)]
    members: Vec<Vec<TagIx>>,
    /// By number, each tag's position among those.
    #[serde(skip)]
    positions: Vec<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Entries(Vec<Option<Entry>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    epc: Epc,
    tag: Tag,
}

/// A large site has a million, and each read fetches one.
const _: () = assert!(size_of::<Option<Entry>>() <= 160);

impl TagTable {
    pub fn len(&self) -> usize {
        self.by_epc.len()
    }

    #[inline]
    pub fn find(&self, epc: &Epc) -> Option<TagIx> {
        let is_it = |&number: &TagIx| self.entries[number].epc == *epc;
        self.by_epc.find(self.hasher.hash_one(epc), is_it).copied()
    }

    pub fn preload(&self, epcs: impl Iterator<Item = Epc>) {
        if self.len() >= SMALL_TABLE {
            let hashes = Leads::from_iter(epcs.map(|epc| self.hasher.hash_one(epc)));
            let likeliest = |&hash: &u64| self.by_epc.find(hash, |_| true);
            let slots = Leads::from_iter(hashes.iter().filter_map(likeliest));
            slots.iter().for_each(|&it| preload::fetch(it));
            self.preload_numbers(slots.iter().copied());
        }
    }

    pub fn preload_numbers<'a>(&self, numbers: impl Iterator<Item = &'a TagIx>) {
        (numbers.filter_map(|it| self.entries.0.get(it.0 as usize))).for_each(preload::fetch);
    }

    /// Adds a tag that is in no place, and not yet in the table.
    pub fn add(&mut self, epc: Epc, tag: Tag) -> TagIx {
        if self.by_epc.len() == self.by_epc.capacity() {
            // Left to itself, the index would grow by fetching the entries in no order.
            self.reindex(self.entries.0.len().max(2 * self.len()));
        }
        let number = self.vacant.pop().unwrap_or_else(|| {
            self.entries.0.push(None);
            self.positions.push(0);
            TagIx(self.entries.0.len() as u32 - 1)
        });
        self.entries.0[number.0 as usize] = Some(Entry { epc, tag });
        self.index(number);
        number
    }

    pub fn remove(&mut self, number: TagIx) {
        self.leave_place(number, self.entries[number].tag.home);
        let hash = self.hasher.hash_one(&self.entries[number].epc);
        if let Ok(found) = self.by_epc.find_entry(hash, |&other| other == number) {
            found.remove();
        }
        self.entries.0[number.0 as usize] = None;
        self.vacant.push(number);
    }

    /// `None` if no tag has that number now.
    pub fn get(&self, number: TagIx) -> Option<&Tag> {
        Some(&self.entries.0.get(number.0 as usize)?.as_ref()?.tag)
    }

    /// Lets `change` work on a tag, and follows it if it changes place.
    #[inline]
    pub fn update<R>(&mut self, number: TagIx, change: impl FnOnce(&Epc, &mut Tag) -> R) -> R {
        let Entry { epc, tag, .. } = &mut self.entries[number];
        let home = tag.home;
        let result = change(epc, tag);
        if tag.home != home {
            self.leave_place(number, home);
            self.join_place(number);
        }
        result
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Epc, &Tag)> {
        self.entries.0.iter().flatten().map(|it| (&it.epc, &it.tag))
    }

    pub fn numbers(&self) -> Vec<TagIx> {
        let numbered = (0..).map(TagIx).zip(&self.entries.0);
        (numbered.filter_map(|(number, entry)| entry.as_ref().map(|_| number))).collect()
    }

    pub fn members(&self, place: PlaceIx) -> impl ExactSizeIterator<Item = &Epc> {
        (self.members[place.index()].iter()).map(|&number| &self.entries[number].epc)
    }

    /// Lets `adapt` fit each tag to a site with this many `places`, and works out what is not
    /// stored. A restored table needs this before any other use.
    pub fn rebuild(&mut self, places: usize, mut adapt: impl FnMut(&Epc, &mut Tag)) {
        self.reindex(self.entries.0.len());
        self.members = vec![Vec::new(); places];
        self.positions.resize(self.entries.0.len(), 0);
        for number in self.numbers() {
            let Entry { epc, tag, .. } = &mut self.entries[number];
            adapt(epc, tag);
            self.join_place(number);
        }
    }

    fn reindex(&mut self, capacity: usize) {
        self.by_epc = HashTable::with_capacity(capacity);
        for number in self.numbers() {
            self.index(number);
        }
    }

    fn index(&mut self, number: TagIx) {
        let hash = |&number: &TagIx| self.hasher.hash_one(&self.entries[number].epc);
        self.by_epc.insert_unique(hash(&number), number, hash);
    }

    fn join_place(&mut self, number: TagIx) {
        if let Some(home) = self.entries[number].tag.home {
            let members = &mut self.members[home.index()];
            self.positions[number.0 as usize] = members.len() as u32;
            members.push(number);
        }
    }

    fn leave_place(&mut self, number: TagIx, place: Option<PlaceIx>) {
        let Some(place) = place else { return };
        let (members, position) = (
            &mut self.members[place.index()],
            self.positions[number.0 as usize],
        );
        members.swap_remove(position as usize);
        if let Some(&moved) = members.get(position as usize) {
            self.positions[moved.0 as usize] = position;
        }
    }
}

impl Index<TagIx> for Entries {
    type Output = Entry;

    #[inline]
    fn index(&self, number: TagIx) -> &Entry {
        (self.0[number.0 as usize].as_ref()).expect("the tag is in the table")
    }
}

impl IndexMut<TagIx> for Entries {
    #[inline]
    fn index_mut(&mut self, number: TagIx) -> &mut Entry {
        (self.0[number.0 as usize].as_mut()).expect("the tag is in the table")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;
    use tagwarden_model::Time;

    use super::*;

    const PLACES: usize = 3;

    proptest! {
        #[test]
        fn it_behaves_as_a_map_from_tag_to_place(
            steps in prop::collection::vec((0u8..5, 0u8..12, prop::option::of(0..PLACES)), 0..200),
        ) {
            let (mut table, mut model) = (TagTable::default(), BTreeMap::new());
            table.rebuild(PLACES, |_, _| {});
            for (action, byte, place) in steps {
                let (epc, home) = (Epc::from_bytes(&[byte]), place.map(|place| PlaceIx(place as u32)));
                match (action, table.find(&epc)) {
                    (0, _) => {
                        table = postcard::from_bytes(&postcard::to_stdvec(&table).unwrap()).unwrap();
                        table.rebuild(PLACES, |_, _| {});
                    }
                    (1, Some(number)) => {
                        table.remove(number);
                        prop_assert!(model.remove(&epc).is_some() && table.get(number).is_none());
                    }
                    (_, found) => {
                        let number = found.unwrap_or_else(|| table.add(epc.clone(), Tag::new(Time::MIN, false)));
                        table.update(number, |_, tag| tag.home = home);
                        prop_assert_eq!(model.insert(epc, home).is_some(), found.is_some());
                    }
                }
                prop_assert_eq!(table.len(), model.len());
                for place in (0..PLACES as u32).map(PlaceIx) {
                    let expected = model.iter().filter(|(_, home)| **home == Some(place));
                    prop_assert_eq!(BTreeSet::from_iter(table.members(place)), expected.map(|(epc, _)| epc).collect());
                }
            }
        }
    }
}
