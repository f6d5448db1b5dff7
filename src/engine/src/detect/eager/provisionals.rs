//! Resolves each provisional record exactly once: by a settled match, or by retracting it.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Body, Detection, Id, Record, Span, Status, Time};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Clone, Default)]
pub struct Provisionals {
    unresolved: BTreeMap<Key, Box<Entry>>,
    /// The same, by the last instant at which a settled match could still confirm them.
    by_deadline: BTreeMap<(Time, Id), Key>,
    weight: usize,
}

/// Ordered so that the records of one rule and bindings lie together, by their end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    subject: u128,
    end: Time,
    start: Time,
    id: Id,
}

#[derive(Clone)]
struct Entry {
    detection: Detection,
    deadline: Time,
    weight: usize,
}

impl Key {
    fn of(detection: &Detection, id: Id) -> Self {
        let mut subject = SmallVec::<[u8; 256]>::new();
        for text in detection
            .bindings
            .iter()
            .flat_map(|(variable, value)| [variable, value])
            .chain([&detection.rule])
        {
            subject.extend_from_slice(text.as_bytes());
            subject.push(0xFF);
        }
        Self {
            subject: xxh3_128(&subject),
            end: detection.end,
            start: detection.start,
            id,
        }
    }
}

impl Provisionals {
    /// Notes a provisional record.
    pub fn open(&mut self, record: &Record, lateness: Span) {
        let Body::Detection(detection) = &record.body else {
            return;
        };
        self.insert(record.id, detection.clone(), detection.end + lateness);
    }

    fn insert(&mut self, id: Id, detection: Detection, deadline: Time) {
        let key = Key::of(&detection, id);
        let entry = Entry {
            weight: detection.weight(),
            detection,
            deadline,
        };
        self.weight += entry.weight;
        if let Some(repeated) = self.unresolved.insert(key, entry.into()) {
            self.forget(&key, &repeated);
        }
        self.by_deadline.insert((deadline, id), key);
    }

    fn remove(&mut self, key: &Key) -> Option<Detection> {
        let entry = self.unresolved.remove(key)?;
        self.forget(key, &entry);
        Some(entry.detection)
    }

    /// For an entry that has left `unresolved`.
    fn forget(&mut self, key: &Key, entry: &Entry) {
        self.by_deadline.remove(&(entry.deadline, key.id));
        self.weight -= entry.weight;
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn save(&self) -> impl Iterator<Item = v2::Provisional> {
        self.unresolved.iter().map(|(key, entry)| v2::Provisional {
            id: Save::save(&key.id),
            detection: Save::save(&entry.detection),
            deadline: Save::save(&entry.deadline),
        })
    }

    pub fn restore(stored: Vec<v2::Provisional>) -> Self {
        let mut provisionals = Self::default();
        for it in stored {
            provisionals.insert(it.id.load(), it.detection.load(), it.deadline.load());
        }
        provisionals
    }

    pub fn deadline(&self) -> Option<Time> {
        self.by_deadline
            .first_key_value()
            .map(|((deadline, _), _)| *deadline)
    }

    /// Fills in `confirms` in the settled matches of one instant. Those that were announced
    /// exactly choose first.
    pub fn confirm(&mut self, settled: &mut [Detection], lateness: Span) {
        if self.unresolved.is_empty() {
            return;
        }
        for detection in settled.iter_mut() {
            detection.confirms = self.resolve_identical(detection);
        }
        for detection in settled
            .iter_mut()
            .filter(|detection| detection.confirms.is_none())
        {
            detection.confirms = self
                .nearest(detection, lateness)
                .map(|key| self.resolve(key));
        }
    }

    /// Retracts the records that nothing settled after `now` could confirm.
    pub fn retract(&mut self, now: Time, records: &mut Vec<Record>) {
        while let Some(due) = self
            .by_deadline
            .first_entry()
            .filter(|due| due.key().0 <= now)
        {
            let key = due.remove();
            if let Some(detection) = self.remove(&key) {
                records.push(Record {
                    id: key.id,
                    body: Body::Detection(Detection {
                        status: Status::Retracted,
                        ..detection
                    }),
                });
            }
        }
    }

    fn resolve_identical(&mut self, settled: &Detection) -> Option<Id> {
        let first = Key::of(settled, Id(0));
        let last = Key {
            id: Id(u128::MAX),
            ..first
        };
        let counts = (settled.count, &settled.periods);
        let (key, entry) = (self.unresolved)
            .extract_if(first..=last, |_, it| {
                (it.detection.count, &it.detection.periods) == counts
            })
            .next()?;
        self.forget(&key, &entry);
        Some(key.id)
    }

    fn nearest(&self, settled: &Detection, lateness: Span) -> Option<Key> {
        let wanted = Key::of(settled, Id(0));
        let distance = |key: &Key| (key.end - wanted.end).max(wanted.end - key.end);
        let neighbours = self
            .unresolved
            .range(..wanted)
            .next_back()
            .into_iter()
            .chain(self.unresolved.range(wanted..).next());
        neighbours
            .map(|(key, _)| *key)
            .filter(|key| key.subject == wanted.subject && distance(key) <= lateness)
            .min_by_key(distance)
    }

    fn resolve(&mut self, key: Key) -> Id {
        self.remove(&key);
        key.id
    }
}
