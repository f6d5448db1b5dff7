//! Counts tags in places, for `above` and `below`.
//!
//! It follows the `inside` and `outside` events rather than asking the locator, so that it works
//! where events come ready made: on a detector, and in a timeline.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{HashMap, HashSet};
use tagwarden_epc::Epc;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Event, Fact, Name, Relation, Time};
use tagwarden_site::{Class, PlaceId, Site};

use crate::locate::Locator;

#[derive(Clone, Default)]
pub struct Occupancy {
    by_place: HashMap<Name, Vec<Occupants>>,
}

#[derive(Clone)]
struct Occupants {
    place: PlaceId,
    /// `None` for all tags.
    class: Option<Class>,
    tags: HashSet<Epc>,
}

impl Occupants {
    fn class_name(&self) -> Option<Name> {
        self.class.as_ref().map(|class| class.name.clone())
    }

    fn counts(&self, tag: &Epc) -> bool {
        self.class.as_ref().is_none_or(|class| class.contains(tag))
    }
}

impl Occupancy {
    /// Of all that the site's rules count, with the tags that were `stored` for each.
    pub fn new(site: &Site, stored: impl IntoIterator<Item = v2::Occupants>) -> Self {
        let keyed = |it: v2::Occupants| ((it.class.load(), it.place.0), it.tags);
        let mut stored: HashMap<(Option<Name>, Name), _> = stored.into_iter().map(keyed).collect();
        let mut by_place: HashMap<Name, Vec<Occupants>> = HashMap::default();
        for &(class, place) in &site.counted {
            let (name, class) = (
                &site.place(place).name,
                class.map(|it| site.class(it).clone()),
            );
            let mut occupants = Occupants {
                place,
                class,
                tags: HashSet::default(),
            };
            let tags = stored.remove(&(occupants.class_name(), name.clone()));
            let tags = tags.into_iter().flatten().map(Load::load);
            occupants.tags = tags.filter(|tag| occupants.counts(tag)).collect();
            by_place.entry(name.clone()).or_default().push(occupants);
        }
        Self { by_place }
    }

    pub fn save(&self) -> impl Iterator<Item = v2::Occupants> {
        self.by_place.iter().flat_map(|(place, all)| {
            all.iter().map(move |occupants| v2::Occupants {
                class: Save::save(&occupants.class_name()),
                place: Save::save(place),
                tags: occupants.tags.iter().map(Save::save).collect(),
            })
        })
    }

    /// For a new configuration. A `locator` also knows the tags that came before they were counted.
    pub fn recounted(&self, site: &Site, locator: Option<&Locator>) -> Self {
        let mut fresh = Self::new(site, self.save());
        if let Some(locator) = locator {
            for occupants in fresh.by_place.values_mut().flatten() {
                let tags = locator.tags_in(occupants.place);
                occupants.tags = tags.filter(|tag| occupants.counts(tag)).cloned().collect();
            }
        }
        fresh
    }

    /// Takes the events of one instant, and returns one for each count that they leave changed.
    #[inline]
    pub fn step(&mut self, now: Time, events: &[Arc<Event>]) -> Vec<Arc<Event>> {
        if self.by_place.is_empty() {
            return Vec::new();
        }
        // By place and position there: the count before, and the events that have changed it.
        let mut touched = BTreeMap::<(&Name, usize), (usize, Vec<&Event>)>::new();
        for event in events {
            let Fact::Place {
                tag,
                relation: relation @ (Relation::Inside | Relation::Outside),
                place,
            } = &event.fact
            else {
                continue;
            };
            let all = self
                .by_place
                .get_mut(place)
                .into_iter()
                .flatten()
                .enumerate();
            for (position, occupants) in all.filter(|(_, it)| it.counts(tag)) {
                let entry = touched.entry((place, position));
                entry
                    .or_insert((occupants.tags.len(), Vec::new()))
                    .1
                    .push(event);
                match relation {
                    Relation::Inside => occupants.tags.insert(tag.clone()),
                    _ => occupants.tags.remove(tag),
                };
            }
        }
        let mut changes = Vec::new();
        for ((place, position), (previous, causes)) in touched {
            let occupants = &self.by_place[place][position];
            if previous == occupants.tags.len() {
                continue;
            }
            let fact = Fact::Count {
                class: occupants.class_name(),
                place: place.clone(),
                previous: previous as u64,
                count: occupants.tags.len() as u64,
            };
            changes.push(Arc::new(Event {
                since: causes.iter().map(|it| it.since).max().unwrap_or(now),
                uncertain: causes.iter().any(|it| it.uncertain),
                delayed: causes.iter().all(|it| it.delayed),
                ..Event::exact(now, fact)
            }));
        }
        changes
    }
}
