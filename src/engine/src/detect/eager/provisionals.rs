//! Resolves each provisional record exactly once: by a settled match, or by retracting it.

use std::collections::BTreeMap;

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Body, Detection, Id, Record, Span, Status, Time};
use xxhash_rust::xxh3::Xxh3Default;

#[derive(Clone, Default)]
pub struct Provisionals {
    unresolved: BTreeMap<Key, Entry>,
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
}

impl Key {
    fn of(detection: &Detection, id: Id) -> Self {
        let mut subject = Xxh3Default::new();
        for text in detection
            .bindings
            .iter()
            .flat_map(|(variable, value)| [variable, value])
            .chain([&detection.rule])
        {
            subject.update(text.as_bytes());
            subject.update(&[0xFF]);
        }
        Self {
            subject: subject.digest128(),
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
        self.remove(&key);
        self.weight += detection.weight();
        self.unresolved.insert(
            key,
            Entry {
                detection,
                deadline,
            },
        );
        self.by_deadline.insert((deadline, id), key);
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.unresolved.remove(key)?;
        self.by_deadline.remove(&(entry.deadline, key.id));
        self.weight -= entry.detection.weight();
        Some(entry)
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
            detection.confirms = self.identical(detection).map(|key| self.resolve(key));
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
            if let Some(Entry { detection, .. }) = self.remove(&key) {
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

    fn identical(&self, settled: &Detection) -> Option<Key> {
        let first = Key::of(settled, Id(0));
        let mut same_interval = self.unresolved.range(
            first..=Key {
                id: Id(u128::MAX),
                ..first
            },
        );
        let found = same_interval.find(|(_, Entry { detection, .. })| {
            (detection.count, &detection.periods) == (settled.count, &settled.periods)
        });
        found.map(|(key, _)| *key)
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
