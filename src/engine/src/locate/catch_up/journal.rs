//! The recent reads and changes of inputs at some doors, by their own time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tagwarden_model::{Level, Name, Sighting, Time, preload};

/// About 70 MB. That is a quarter of an hour of a busy reader.
const MOST_ENTRIES: usize = 1_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Input(Time, Name, Level),
    Read(Sighting),
}

impl Entry {
    pub fn time(&self) -> Time {
        match self {
            Self::Input(time, ..) => *time,
            Self::Read(sighting) => sighting.read.time,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    /// Each second's entries in order of time.
    seconds: BTreeMap<i64, Vec<Entry>>,
    len: usize,
    /// Each input's level before the first entry, where that is known.
    earlier_levels: BTreeMap<Name, Level>,
}

fn second_of(time: Time) -> i64 {
    time.micros().div_euclid(1_000_000)
}

impl Journal {
    /// Returns whether it is the first of its second.
    #[inline]
    pub fn add(&mut self, entry: Entry) -> bool {
        let time = entry.time();
        self.len += 1;
        let entries = match self.seconds.last_entry() {
            Some(last) if *last.key() == second_of(time) => last.into_mut(),
            _ => self.entries_of(second_of(time)),
        };
        let position = entries.iter().rposition(|it| it.time() <= time);
        entries.insert(position.map_or(0, |it| it + 1), entry);
        preload::fetch_room(entries);
        entries.len() == 1
    }

    /// A new second gets room for a few more than the one before had, and so seldom has to move.
    fn entries_of(&mut self, second: i64) -> &mut Vec<Entry> {
        let before = self.seconds.get(&(second - 1)).map_or(0, Vec::len);
        (self.seconds.entry(second)).or_insert_with(|| Vec::with_capacity(before + before / 4))
    }

    /// Returns the last second that it has had to give up, if it was over its size.
    pub fn shed(&mut self) -> Option<Time> {
        let mut shed = None;
        while self.len > MOST_ENTRIES {
            shed = self.forget_first_second();
        }
        shed
    }

    pub fn forget_before(&mut self, time: Time) {
        while (self.seconds.first_key_value()).is_some_and(|(&second, _)| second < second_of(time))
        {
            self.forget_first_second();
        }
    }

    fn forget_first_second(&mut self) -> Option<Time> {
        let (_, entries) = self.seconds.pop_first()?;
        self.len -= entries.len();
        let last = entries.last().map(Entry::time);
        for entry in entries {
            if let Entry::Input(_, input, level) = entry {
                self.earlier_levels.insert(input, level);
            }
        }
        last
    }

    pub fn forget_levels(&mut self) {
        self.earlier_levels.clear();
    }

    pub fn levels_at(&self, time: Time) -> BTreeMap<Name, Level> {
        let mut levels = self.earlier_levels.clone();
        for entry in self.after(Time::MIN).take_while(|it| it.time() <= time) {
            if let Entry::Input(_, input, level) = entry {
                levels.insert(input.clone(), *level);
            }
        }
        levels
    }

    pub fn after(&self, time: Time) -> impl Iterator<Item = &Entry> {
        let seconds = self.seconds.range(second_of(time)..);
        seconds.flat_map(move |(_, all)| &all[all.partition_point(|it| it.time() <= time)..])
    }
}
