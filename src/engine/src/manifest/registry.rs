//! Takes `load-open` and `load-close` as they arrive, so that the sender can be told at once.
//!
//! The registry knows every load that is open or will be once its notice has settled. It gives the
//! notices that it accepts times that keep them in the order accepted, for each load and each door,
//! so what is valid here is still valid when it takes effect.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::text::suggestion;
use tagwarden_model::{Name, OutsideEvent, Span, Spot, Time};
use tagwarden_site::{OnConflict, Site};
use xxhash_rust::xxh3::Xxh3;

use super::list::List;
use super::queue::Queue;
use super::shown;

const OPEN: &str = "load-open";
const CLOSE: &str = "load-close";

const LONGEST_NAME: usize = 200;
const MOST_OPEN: usize = 10_000;
/// In all open loads together.
const MOST_ENTRIES_OPEN: usize = 1_000_000;
/// How many closed loads are remembered, so that a second `load-close` is known for a repeat.
const CLOSED_KEPT: usize = 10_000;
/// For this long after a load is closed, its last `load-open` is a repeat and not a new load.
const REPEATS_FOR: Span = Span::from_secs(60);

/// An accepted change to a load.
#[derive(Clone, Debug)]
pub struct Notice {
    pub time: Time,
    pub load: Name,
    /// Where the load is once the notice has taken effect.
    pub at: Spot,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Change {
    Open(Arc<List>),
    Amend { from: Spot, list: Option<Arc<List>> },
    Close,
}

/// Why a notice cannot be accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub cause: String,
    /// Present if the notice is sound, and another load has its door.
    pub blockage: Option<Blockage>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blockage {
    pub door: Name,
    pub holder: Name,
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(cause: T) -> Self {
        let cause = cause.into();
        Self {
            cause,
            blockage: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct LoadRegistry {
    open: BTreeMap<Name, Booking>,
    /// In all of those together.
    entries: usize,
    /// The open load of each portal that has one.
    holders: BTreeMap<Name, Name>,
    /// Oldest first.
    closed: Queue<Booking>,
    /// The time of the latest notice for each door.
    latest: BTreeMap<Spot, Time>,
}

#[derive(Clone, Debug)]
struct Booking {
    at: Spot,
    /// Of its latest notice, or of its close.
    time: Time,
    /// The time that the sender gave its latest notice.
    sent: Time,
    /// Of its latest `load-open`.
    digest: u128,
    entries: usize,
}

/// What a sound event asks for.
enum Request {
    /// It changes nothing.
    Repeat,
    Open(Opening),
    Close,
}

struct Opening {
    booking: Booking,
    change: Change,
    /// The load that has to make way for it.
    replaced: Option<Name>,
}

impl LoadRegistry {
    /// At a site that checks no loads, these are outside events like any others.
    pub fn handles(&self, event: &OutsideEvent, site: &Site) -> bool {
        (event.name() == OPEN || event.name() == CLOSE)
            && !(site.manifests.is_empty() && self.open.is_empty())
    }

    /// Books an event that was `sent` with one time and can take effect at `time` at the earliest.
    /// A repeat gives no notice. An error changes nothing, and says what the sender must mend.
    pub fn book(
        &mut self,
        event: &OutsideEvent,
        sent: Time,
        time: Time,
        site: &Site,
    ) -> Result<Option<Notice>, Refusal> {
        Ok(match self.vet(event, sent, site)? {
            (_, Request::Repeat) => None,
            (load, Request::Open(opening)) => Some(self.open(load, opening, time)),
            (load, Request::Close) => self.close(load, time),
        })
    }

    /// Why [`Self::book`] would refuse an event.
    pub fn objection(&self, event: &OutsideEvent, sent: Time, site: &Site) -> Option<Refusal> {
        self.vet(event, sent, site).err()
    }

    fn vet<'a>(
        &self,
        event: &'a OutsideEvent,
        sent: Time,
        site: &Site,
    ) -> Result<(&'a Name, Request), Refusal> {
        let word = event.name();
        let load = (event.field("load")).ok_or_else(|| format!("{word}: there is no `load`"))?;
        let request = match word.as_str() {
            OPEN => self.vet_open(load, event, sent, site),
            _ => self.vet_close(load, sent),
        };
        request.map(|it| (load, it)).map_err(|refusal| Refusal {
            cause: format!("{word} for {}: {}", shown(load), refusal.cause),
            ..refusal
        })
    }

    /// The load that has a door.
    pub fn holder_of(&self, door: &Name) -> Option<&Name> {
        self.holders.get(door)
    }

    /// Notes that a load had gone by `time`, unless a later notice has yet to take effect.
    pub fn retire_unless_renewed(&mut self, load: &Name, time: Time) {
        if self.open.get(load).is_some_and(|it| it.time <= time) {
            self.retire(load, time);
        }
    }

    /// Notes that a load has been closed, as one at a gated place is by its gate.
    pub fn retire(&mut self, load: &Name, time: Time) {
        let Some(booking) = self.take_out(load) else {
            return;
        };
        self.closed.remove(load);
        self.closed.push(load.clone(), Booking { time, ..booking });
        if self.closed.len() > CLOSED_KEPT {
            self.closed.pop_front();
        }
    }

    fn enter(&mut self, load: Name, booking: Booking) {
        self.entries += booking.entries;
        if let Spot::Portal(door) = &booking.at {
            self.holders.insert(door.clone(), load.clone());
        }
        self.open.insert(load, booking);
    }

    fn take_out(&mut self, load: &Name) -> Option<Booking> {
        let booking = self.open.remove(load)?;
        self.entries -= booking.entries;
        if let Spot::Portal(door) = &booking.at {
            self.holders.remove(door);
        }
        Some(booking)
    }

    fn vet_open(
        &self,
        load: &Name,
        event: &OutsideEvent,
        sent: Time,
        site: &Site,
    ) -> Result<Request, Refusal> {
        if load.len() > LONGEST_NAME {
            return Err(format!("a load's name is at most {LONGEST_NAME} bytes long").into());
        }
        let digest = digest(event);
        if self.is_stale(load, digest, sent) {
            return Ok(Request::Repeat);
        }
        let before = self.open.get(load);
        let at = match (event.field("at"), before) {
            (Some(name), _) => spot_named(name, site)?,
            (None, Some(before)) => before.at.clone(),
            (None, None) => return Err("there is no `at`, to name its door".into()),
        };
        let list = event.field("expect").map(|text| List::parse(text));
        let list = list.transpose()?.map(Arc::new);
        let entries = (list.as_deref().map(List::entries))
            .or(before.map(|before| before.entries))
            .unwrap_or(0);
        let replaced = self.load_to_replace(load, &at, site)?;
        self.check_room(before, entries)?;
        let change = match before.map(|before| before.at.clone()) {
            Some(from) => Change::Amend { from, list },
            None => Change::Open(list.map_or_else(|| counted_list(&at, site), Ok)?),
        };
        let booking = Booking {
            at,
            time: sent,
            sent,
            digest,
            entries,
        };
        Ok(Request::Open(Opening {
            booking,
            change,
            replaced,
        }))
    }

    fn open(&mut self, load: &Name, opening: Opening, mut time: Time) -> Notice {
        if let Some(before) = self.take_out(load) {
            time = self.in_turn(&before.at, time.max(before.time));
        }
        let at = opening.booking.at.clone();
        let time = self.in_turn(&at, time);
        if let Some(replaced) = &opening.replaced {
            self.retire(replaced, time);
        }
        self.enter(
            load.clone(),
            Booking {
                time,
                ..opening.booking
            },
        );
        Notice {
            time,
            load: load.clone(),
            at,
            change: opening.change,
        }
    }

    /// Whether a `load-open` repeats the last one, or was sent before a notice that overtook it.
    fn is_stale(&self, load: &Name, digest: u128, sent: Time) -> bool {
        match (self.open.get(load), self.closed.get(load)) {
            (Some(open), _) => open.digest == digest || sent < open.sent,
            (None, Some(closed)) => closed.digest == digest && sent <= closed.time + REPEATS_FOR,
            (None, None) => false,
        }
    }

    /// A portal has one load at a time. At a gated place loads queue, as cartons do on its belt.
    fn load_to_replace(
        &self,
        load: &Name,
        at: &Spot,
        site: &Site,
    ) -> Result<Option<Name>, Refusal> {
        let (Spot::Portal(door), Some(holder)) =
            (at, self.holder_of(at.name()).filter(|it| *it != load))
        else {
            return Ok(None);
        };
        if site
            .manifest_at(at)
            .is_some_and(|it| it.on_conflict == OnConflict::Replace)
        {
            return Ok(Some(holder.clone()));
        }
        Err(Refusal {
            cause: format!(
                "`{door}` is taken by the load {}; close or move that first",
                shown(holder)
            ),
            blockage: Some(Blockage {
                door: door.clone(),
                holder: holder.clone(),
            }),
        })
    }

    /// For a load of so many `entries`, which takes the place of the one `before`.
    fn check_room(&self, before: Option<&Booking>, entries: usize) -> Result<(), String> {
        if self.open.len() - usize::from(before.is_some()) >= MOST_OPEN {
            return Err(format!("{MOST_OPEN} loads are open, which is the limit"));
        }
        if self.entries - before.map_or(0, |it| it.entries) + entries > MOST_ENTRIES_OPEN {
            return Err(format!(
                "the open loads would have more than {MOST_ENTRIES_OPEN} entries in all, which is the limit"
            ));
        }
        Ok(())
    }

    fn vet_close(&self, load: &Name, sent: Time) -> Result<Request, Refusal> {
        match (self.open.get(load), self.closed.get(load)) {
            (None, None) => Err("no such load is open".into()),
            (None, Some(_)) => Ok(Request::Repeat),
            // It closed an earlier load of this name.
            (Some(open), Some(earlier)) if sent <= earlier.time && sent < open.sent => {
                Ok(Request::Repeat)
            }
            (Some(_), _) => Ok(Request::Close),
        }
    }

    fn close(&mut self, load: &Name, time: Time) -> Option<Notice> {
        let booking = self.open.get(load).cloned()?;
        let time = self.in_turn(&booking.at, time.max(booking.time));
        self.retire(load, time);
        Some(Notice {
            time,
            load: load.clone(),
            at: booking.at,
            change: Change::Close,
        })
    }

    /// `time`, put off if need be so that a door is left before the next load takes it.
    fn in_turn(&mut self, at: &Spot, time: Time) -> Time {
        if matches!(at, Spot::Place(_)) {
            return time;
        }
        let latest = self.latest.entry(at.clone()).or_insert(time);
        *latest = time.max(*latest);
        *latest
    }
}

/// The portal or gated place of this name at which loads are checked.
pub fn spot_named(name: &str, site: &Site) -> Result<Spot, String> {
    let spot = site.load_spots().find(|spot| spot.name() == name);
    spot.cloned().ok_or_else(|| {
        let known = site.load_spots().map(|spot| spot.name().as_str());
        let help = suggestion(name, known).map_or(String::new(), |help| format!("; {help}"));
        format!("no manifest checks loads at {}{help}", shown(name))
    })
}

fn counted_list(at: &Spot, site: &Site) -> Result<Arc<List>, &'static str> {
    let count = site.manifest_at(at).and_then(|manifest| manifest.count);
    let count = count.ok_or("there is no `expect`, to list what it should hold")?;
    Ok(Arc::new(List::of_any(count)))
}

fn digest(event: &OutsideEvent) -> u128 {
    let mut digest = Xxh3::new();
    for text in event.fields().flat_map(|(name, value)| [name, value]) {
        digest.update(text.as_bytes());
        // Never part of UTF-8, so no two lists of fields run together into the same bytes.
        digest.update(&[0xFF]);
    }
    digest.digest128()
}

mirrors! {
    struct v2::Notice => Notice { time, load, at, change }
    enum v2::Change => Change { Open(list), Amend { from, list }, Close }
    struct v2::Booking => Booking { at, time, sent, digest, entries }
}

impl Save<LoadRegistry> for v2::Registry {
    fn save(live: &LoadRegistry) -> Self {
        Self {
            open: Save::save(&live.open),
            closed: live.closed.iter().map(Save::save).collect(),
            latest: Save::save(&live.latest),
        }
    }
}

impl Load<LoadRegistry> for v2::Registry {
    fn load(self) -> LoadRegistry {
        let mut live = LoadRegistry {
            closed: self
                .closed
                .into_iter()
                .map(Load::<(Name, Booking)>::load)
                .collect(),
            latest: self.latest.load(),
            ..LoadRegistry::default()
        };
        for (load, booking) in self.open {
            live.enter(load.load(), booking.load());
        }
        live
    }
}
