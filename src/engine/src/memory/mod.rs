//! What has been read of each tag's memory, and the EPCs that more than one tag has.
//!
//! The stage has two halves. The first takes an instant's reads before the tags are located. The
//! second gives the events that were then decided their tags' memory. Where no reader reads memory,
//! neither has anything to do.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::HashMap;
use tagwarden_epc::{Epc, Tid};
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{
    Antenna, Chip, Duplicate, Encoded, Event, Excerpt, Fact, Memory, Moment, Sighting, Span, Time,
};
use tagwarden_site::Site;

use crate::locate::Locator;

/// A tag's memory is kept for this long after it was read, and then for as long as the tag is
/// located. Locating forgets a tag within seconds of its leaving, before its twin may have come.
const KEPT_FOR: Span = Span::from_secs(3600);

/// Enough for the TIDs of some 400,000 tags. Past it, those next due for review are forgotten.
const MOST_BYTES: usize = 200_000_000;

/// Each pair of the tags that share an EPC gives an event, so their number is bounded.
const MOST_CHIPS: usize = 16;

#[derive(Clone, Default)]
pub struct Memories {
    tags: HashMap<Epc, Known>,
    /// One for each tag.
    reviews: BTreeSet<(Time, Epc)>,
    /// The EPC of each chip that has a unique TID.
    epcs: HashMap<Identity, Epc>,
    bytes: usize,
    /// How many tags have been forgotten for lack of room since the daemon started.
    pub crowded_out: u64,
}

type Identity = [u16; Tid::WORDS as usize];

#[derive(Clone)]
struct Known {
    latest: Arc<Memory>,
    read_at: Time,
    chips: Vec<Chip>,
    review_at: Time,
}

impl Memories {
    pub fn restore(stored: impl IntoIterator<Item = v2::TagMemory>) -> Self {
        let mut memories = Self::default();
        for tag in stored {
            let known = Known {
                latest: tag.latest.load(),
                read_at: tag.read_at.load(),
                chips: tag.chips.load(),
                review_at: tag.review_at.load(),
            };
            memories.insert(tag.epc.load(), known);
        }
        memories
    }

    pub fn save(&self) -> impl Iterator<Item = v2::TagMemory> {
        self.reviews.iter().map(|(_, epc)| {
            let known = &self.tags[epc];
            v2::TagMemory {
                epc: Save::save(epc),
                latest: Save::save(&known.latest),
                read_at: Save::save(&known.read_at),
                chips: Save::save(&known.chips),
                review_at: Save::save(&known.review_at),
            }
        })
    }

    /// What was last read of the tag that has this EPC.
    #[inline]
    pub fn of(&self, epc: &Epc) -> Option<&Arc<Memory>> {
        self.tags.get(epc).map(|known| &known.latest)
    }

    /// The tags that have been found to have this EPC.
    pub fn chips(&self, epc: &Epc) -> &[Chip] {
        self.tags.get(epc).map_or(&[], |known| &known.chips)
    }

    pub fn is_idle(&self) -> bool {
        self.tags.is_empty()
    }

    pub fn deadline(&self) -> Option<Time> {
        self.reviews.first().map(|(time, _)| *time)
    }

    /// Takes the moment's reads, and adds a `duplicate` event for each new pair of tags.
    #[inline]
    pub fn hear(&mut self, moment: &mut Moment, site: &Site) {
        let placed = moment.placings.iter().map(|it| &it.sighting);
        for sighting in moment.delayed.iter().chain(&moment.reads).chain(placed) {
            if let Some(memory) = &sighting.read.memory {
                self.take(sighting, memory, moment.time, site, &mut moment.events);
            }
        }
    }

    fn take(
        &mut self,
        sighting: &Sighting,
        memory: &Arc<Memory>,
        now: Time,
        site: &Site,
        events: &mut Vec<Arc<Event>>,
    ) {
        let read = &sighting.read;
        if !self.tags.contains_key(&read.epc) {
            let known = Known {
                latest: Arc::clone(memory),
                read_at: read.time,
                chips: Vec::new(),
                review_at: now + KEPT_FOR,
            };
            self.insert(read.epc.clone(), known);
        }
        let found = (memory.tid.as_ref())
            .filter(|_| !is_at_an_encoder(sighting.antenna(), site))
            .map(|tid| (tid, &site.reader(sighting.reader).name));
        let mut added = None;
        self.change(&read.epc, |known| {
            if read.time >= known.read_at {
                known.read_at = read.time;
                update(&mut known.latest, memory);
            }
            let Some((tid, reader)) = found else { return };
            if let Some(chip) = known.chips.iter_mut().find(|it| includes(&it.tid, tid)) {
                // A short TID may be that of another tag of the same model.
                if chip.tid == *tid {
                    (chip.reader, chip.antenna) = (reader.clone(), read.antenna);
                }
                return;
            }
            let found = Chip {
                tid: tid.clone(),
                reader: reader.clone(),
                antenna: read.antenna,
            };
            for other in known.add(found.clone()) {
                let (epc, found) = (read.epc.clone(), found.clone());
                let fact = Fact::Duplicate(Box::new(Duplicate { epc, found, other }));
                events.push(Arc::new(Event {
                    since: read.time,
                    delayed: read.time < now,
                    ..Event::exact(now, fact)
                }));
            }
            added = known.chips.contains(&found).then_some(tid);
        });
        if let Some((tid, identity)) = added.and_then(|tid| Some((tid, identity_of(tid)?))) {
            if let Some(old) = self.epcs.get(&identity).filter(|old| **old != read.epc) {
                self.forget_chip(&old.clone(), tid);
            }
            self.epcs.insert(identity, read.epc.clone());
        }
    }

    /// Gives the events from the position `made` on their tags' memory. Then forgets what is due.
    #[inline]
    pub fn finish(&mut self, moment: &mut Moment, made: usize, locator: &Locator) {
        if self.is_idle() {
            return;
        }
        for (position, event) in moment.events.iter_mut().enumerate() {
            match &event.fact {
                Fact::Encoded(encoded) => self.note_encoded(encoded),
                fact if position < made || fact.is_about_identity() => {}
                fact => {
                    if let Some(memory) = fact.tag().and_then(|epc| self.of(epc)) {
                        Arc::make_mut(event).memory = Some(Arc::clone(memory));
                    }
                }
            }
        }
        self.review(moment.time, locator);
    }

    fn note_encoded(&mut self, encoded: &Encoded) {
        let has_moved = encoded.ok && encoded.epc.as_ref() != Some(&encoded.old_epc);
        if let Some(words) = encoded.tid.clone().filter(|_| has_moved) {
            self.forget_chip(&encoded.old_epc, &Excerpt { first: 0, words });
        }
    }

    /// A tag that has been given another EPC no longer shares its `old` one.
    fn forget_chip(&mut self, old: &Epc, tid: &Excerpt) {
        self.change(old, |known| known.chips.retain(|it| differ(&it.tid, tid)));
        if let Some(identity) = identity_of(tid).filter(|it| self.epcs.get(it) == Some(old)) {
            self.epcs.remove(&identity);
        }
    }

    fn review(&mut self, now: Time, locator: &Locator) {
        while let Some((due, epc)) = self.reviews.first().cloned()
            && (due <= now || self.bytes > MOST_BYTES)
            && let Some(mut known) = self.tags.remove(&epc)
        {
            self.reviews.pop_first();
            self.bytes -= known.weight();
            for identity in known.identities() {
                self.epcs.remove(&identity);
            }
            known.review_at = match known.read_at + KEPT_FOR {
                _ if due > now => {
                    self.crowded_out += 1;
                    continue;
                }
                later if later > now => later,
                _ if locator.last_read(&epc).is_some() => now + KEPT_FOR,
                _ => continue,
            };
            self.insert(epc, known);
        }
    }

    fn insert(&mut self, epc: Epc, known: Known) {
        self.bytes += known.weight();
        self.reviews.insert((known.review_at, epc.clone()));
        (self.epcs).extend(known.identities().map(|it| (it, epc.clone())));
        self.tags.insert(epc, known);
    }

    fn change(&mut self, epc: &Epc, change: impl FnOnce(&mut Known)) {
        if let Some(known) = self.tags.get_mut(epc) {
            self.bytes -= known.weight();
            change(known);
            self.bytes += known.weight();
        }
    }
}

impl Known {
    /// Notes a TID that no chip's includes. Gives the chips that are now known to be other tags.
    fn add(&mut self, found: Chip) -> Vec<Chip> {
        let shorter = self
            .chips
            .iter()
            .position(|it| includes(&found.tid, &it.tid));
        let shorter = shorter.map(|position| self.chips.remove(position).tid);
        if self.chips.len() >= MOST_CHIPS {
            return Vec::new();
        }
        let is_news = |other: &&Chip| {
            differ(&other.tid, &found.tid) && !shorter.iter().any(|it| differ(&other.tid, it))
        };
        let others = self.chips.iter().filter(is_news).cloned().collect();
        self.chips.reserve_exact(1);
        self.chips.push(found);
        others
    }

    fn identities(&self) -> impl Iterator<Item = Identity> {
        self.chips.iter().filter_map(|it| identity_of(&it.tid))
    }

    fn weight(&self) -> usize {
        let weight = |chip: &Chip| chip.weight() + size_of::<(Identity, Epc)>();
        let chips: usize = self.chips.iter().map(weight).sum();
        size_of::<(Epc, Self)>() + size_of::<(Time, Epc)>() + self.latest.weight() + chips
    }
}

fn identity_of(tid: &Excerpt) -> Option<Identity> {
    let is_unique = tid.first == 0 && Tid::new(&tid.words.to_bytes()).is_unique();
    tid.words.0.first_chunk().copied().filter(|_| is_unique)
}

/// Blank labels share an EPC. A reader that names no antenna may mean the encoder's.
fn is_at_an_encoder(antenna: Antenna, site: &Site) -> bool {
    let mut antennas = site.encoders.iter().flat_map(|it| &it.antennas);
    antennas.any(|it| it.reader == antenna.reader && [it.port, 0].contains(&antenna.port))
}

/// Banks that a read lacks, or has less of, stay as they were, unless it is of another tag.
fn update(latest: &mut Arc<Memory>, read: &Arc<Memory>) {
    if latest == read {
        return;
    }
    if (latest.tid.as_ref().zip(read.tid.as_ref())).is_some_and(|(old, new)| differ(old, new)) {
        return *latest = Arc::clone(read);
    }
    let fuller = |old: &Option<Excerpt>, new: &Option<Excerpt>| match (old, new) {
        (Some(old), Some(new)) if includes(old, new) => Some(old.clone()),
        _ => new.as_ref().or(old.as_ref()).cloned(),
    };
    let merged = Memory {
        tid: fuller(&latest.tid, &read.tid),
        user: fuller(&latest.user, &read.user),
        epc: fuller(&latest.epc, &read.epc),
    };
    if merged != **latest {
        *latest = Arc::new(merged);
    }
}

/// Whether they disagree about a word that both have.
fn differ(a: &Excerpt, b: &Excerpt) -> bool {
    let first = a.first.max(b.first);
    let [a, b] = [a, b].map(|it| it.words.0.iter().skip((first - it.first).into()));
    a.zip(b).any(|(a, b)| a != b)
}

/// Whether `whole` has every word of `part`.
fn includes(whole: &Excerpt, part: &Excerpt) -> bool {
    let from = part.first.checked_sub(whole.first).map(usize::from);
    (from.and_then(|from| whole.words.0.get(from..)))
        .is_some_and(|it| it.starts_with(&part.words.0))
}
