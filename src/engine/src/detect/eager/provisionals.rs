//! Resolves each provisional record exactly once: by a settled match, or by retracting it.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry::Occupied;

use ahash::HashMap;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Body, Detection, Id, Record, Span, Status, Time};

use super::small_map::SmallMap;

#[derive(Clone, Default)]
pub struct Provisionals {
    /// No subject's map is empty.
    unresolved: HashMap<Subject, Alike>,
    /// The same, by the last instant at which a settled match could still confirm them.
    by_deadline: BTreeMap<(Time, Id), (Subject, Times)>,
    weight: usize,
    /// Empty, and kept for its room.
    content: Vec<u8>,
}

/// Stands for a rule and its bindings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Subject(Id);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Times {
    end: Time,
    start: Time,
}

/// Of a record among those of its subject.
type Key = (Times, Id);

/// The records of one subject.
type Alike = SmallMap<Key, Box<Entry>>;

#[derive(Clone)]
struct Entry {
    detection: Detection,
    deadline: Time,
    weight: usize,
}

impl Times {
    fn of(&Detection { start, end, .. }: &Detection) -> Self {
        Self { end, start }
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

    #[inline]
    fn insert(&mut self, id: Id, detection: Detection, deadline: Time) {
        let (subject, times) = (self.subject_of(&detection), Times::of(&detection));
        let entry = Box::new(Entry {
            weight: detection.weight(),
            detection,
            deadline,
        });
        self.weight += entry.weight;
        let alike = self.unresolved.entry(subject).or_default();
        let earlier = alike.remove(&(times, id));
        alike.get_or_insert_with((times, id), || entry);
        // One that is announced again takes its own place.
        earlier.inspect(|it| self.forget(id, it));
        self.by_deadline.insert((deadline, id), (subject, times));
    }

    /// Takes out the record of a subject that is chosen, if any is.
    fn remove(
        &mut self,
        subject: Subject,
        choose: impl FnOnce(&Alike) -> Option<Key>,
    ) -> Option<(Id, Box<Entry>)> {
        let Occupied(mut alike) = self.unresolved.entry(subject) else {
            return None;
        };
        let key @ (_, id) = choose(alike.get())?;
        let entry = alike.get_mut().remove(&key)?;
        if alike.get().first().is_none() {
            alike.remove();
        }
        self.forget(id, &entry);
        self.give_back_room();
        Some((id, entry))
    }

    /// For an entry that has left its subject's map.
    fn forget(&mut self, id: Id, entry: &Entry) {
        self.by_deadline.remove(&(entry.deadline, id));
        self.weight -= entry.weight;
    }

    /// So that the memory of a burst goes with its records.
    fn give_back_room(&mut self) {
        const KEPT: usize = 1024;

        let used = self.unresolved.len().max(KEPT);
        if self.unresolved.capacity() > 8 * used {
            self.unresolved.shrink_to(2 * used);
        }
    }

    fn subject_of(&mut self, detection: &Detection) -> Subject {
        Subject(Id::of_subject(detection, &mut self.content))
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn save(&self) -> impl Iterator<Item = v2::Provisional> {
        (self.by_deadline.iter()).filter_map(|(&(deadline, id), (subject, times))| {
            let entry = self.unresolved.get(subject)?.get(&(*times, id))?;
            Some(v2::Provisional {
                id: Save::save(&id),
                detection: Save::save(&entry.detection),
                deadline: Save::save(&deadline),
            })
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
        if self.unresolved.is_empty() || settled.is_empty() {
            return;
        }
        let subjects = Leads::from_iter(settled.iter().map(|it| self.subject_of(it)));
        self.preload(&subjects);
        for (detection, &subject) in settled.iter_mut().zip(&subjects) {
            let found = self.remove(subject, |alike| identical(alike, detection));
            detection.confirms = found.map(|(id, _)| id);
        }
        let rest = settled.iter_mut().zip(&subjects);
        for (detection, &subject) in rest.filter(|(it, _)| it.confirms.is_none()) {
            let found = self.remove(subject, |alike| nearest(alike, detection, lateness));
            detection.confirms = found.map(|(id, _)| id);
        }
    }

    /// Fetches the oldest record of each subject, and what dropping it will touch.
    fn preload(&self, subjects: &[Subject]) {
        let subjects = subjects.iter().take(preload::AT_A_TIME);
        let oldest = subjects.filter_map(|it| Some(&*self.unresolved.get(it)?.first()?.1));
        let oldest = Leads::from_iter(oldest);
        oldest.iter().for_each(|&it| preload::fetch(it));
        for Entry { detection, .. } in oldest {
            preload::fetch(&detection.bindings[..]);
            preload::fetch(&detection.evidence[..]);
        }
    }

    /// Retracts the records that nothing settled after `now` could confirm.
    pub fn retract(&mut self, now: Time, records: &mut Vec<Record>) {
        while let Some(due) = self
            .by_deadline
            .first_entry()
            .filter(|due| due.key().0 <= now)
        {
            let ((_, id), (subject, times)) = due.remove_entry();
            if let Some((_, entry)) = self.remove(subject, |_| Some((times, id))) {
                records.push(Record {
                    id,
                    body: Body::Detection(Detection {
                        status: Status::Retracted,
                        ..entry.detection
                    }),
                });
            }
        }
    }
}

/// Among the records of a `settled` match's subject.
fn identical(alike: &Alike, settled: &Detection) -> Option<Key> {
    let (times, counts) = (Times::of(settled), (settled.count, &settled.periods));
    let mut candidates = alike.range((times, Id(0))..=(times, Id(u128::MAX)));
    let found = candidates.find(|(_, it)| (it.detection.count, &it.detection.periods) == counts);
    found.map(|(key, _)| *key)
}

fn nearest(alike: &Alike, settled: &Detection, lateness: Span) -> Option<Key> {
    let wanted = (Times::of(settled), Id(0));
    let distance = |(times, _): &Key| (times.end - settled.end).max(settled.end - times.end);
    let neighbours = [
        alike.range(..wanted).next_back(),
        alike.range(wanted..).next(),
    ];
    (neighbours.into_iter().flatten().map(|(key, _)| *key))
        .filter(|key| distance(key) <= lateness)
        .min_by_key(distance)
}
