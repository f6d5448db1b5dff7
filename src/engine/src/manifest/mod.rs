//! Manifests: what a load should hold, against what was seen going onto it.
//!
//! ```text
//! load-open, load-close ─ registry ─ notices ─┐
//!                                         ├─ stations ─ expected, unexpected, cleared, verdicts
//! passages, gate periods ─────────────────┘
//! ```
//!
//! The [`LoadRegistry`] accepts or refuses an event as it arrives. Its notice then waits in [`Manifests`]
//! for its instant, so that it meets the passages in order of time.

mod alarms;
mod list;
mod load;
mod queue;
mod registry;
mod station;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_format::{Save, v2};
use tagwarden_model::text::Printable;
use tagwarden_model::{Event, Fact, Judgement, Moment, Name, Spot, Time, Verdict};
use tagwarden_site::{Manifest, Site};
use tracing::warn;

pub use self::list::MOST_ENTRIES;
pub use self::load::Load;
use self::registry::Change;
pub use self::registry::{Blockage, LoadRegistry, Notice, Refusal, spot_named};
use self::station::Station;
use crate::locate::Locator;

/// The loads of a site. It holds no configuration, so a reload loses nothing: a load at a door
/// that is no longer checked can still be moved or closed.
#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// Each instant's in the order that they were accepted.
    notices: BTreeMap<Time, Vec<Notice>>,
    stations: BTreeMap<Spot, Station>,
    /// When the first close that is waiting gives up, or the first idle load is closed.
    deadline: Option<Time>,
    /// Whether any close is waiting. Every moment asks.
    is_closing: bool,
    /// When the daemon stops for good, so that no reader can be waited for.
    stops_at: Option<Time>,
}

/// What a step concluded, besides its events.
#[derive(Debug, Default)]
pub struct Findings {
    pub verdicts: Vec<Verdict>,
    /// The loads that a gate closed, of which the registry must be told.
    pub departed: Vec<Name>,
    /// The loads that were closed for being idle.
    pub idle: Vec<Name>,
    /// The loads that had already gone when a notice came to change them.
    pub too_late: Vec<Name>,
}

/// How far an open load has got.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub load: Name,
    pub at: Name,
    pub start: Time,
    pub matched: u64,
    pub expected: u64,
    pub extra: u64,
}

/// What the stations work with at one instant.
struct Step<'a> {
    now: Time,
    site: &'a Site,
    locator: &'a Locator,
    events: Vec<Event>,
    verdicts: Vec<Verdict>,
    /// If what is being judged was delayed, the instant that it belongs to.
    delayed: Option<Time>,
    waits_for_readers: bool,
}

impl Manifests {
    /// Takes a notice, to act on at the first step that is not before its time.
    pub fn schedule(&mut self, notice: Notice) {
        self.notices.entry(notice.time).or_default().push(notice);
    }

    pub fn reload(&mut self, old: &Site, new: &Site, now: Time) {
        (self.stations.values_mut()).for_each(|station| station.reload(old, new, now));
        self.review(now);
    }

    pub fn stop_at(&mut self, time: Time) {
        self.stops_at = Some(time);
    }

    pub fn deadline(&self) -> Option<Time> {
        Time::earliest([
            self.notices.first_key_value().map(|(time, _)| *time),
            self.deadline,
            self.stops_at,
        ])
    }

    /// The first `most` loads at each door or gate.
    pub fn progress(&self, most: usize) -> impl Iterator<Item = Progress> {
        self.stations.iter().flat_map(move |(at, station)| {
            station.loads().take(most).map(|load| Progress {
                load: load.name.clone(),
                at: at.name().clone(),
                start: load.start,
                matched: load.matched().len() as u64,
                expected: load.expected(),
                extra: load.extra().len() as u64,
            })
        })
    }

    /// The loads that have no verdict yet, each with its door or gate.
    pub fn loads(&self) -> impl Iterator<Item = (&Name, &Load)> {
        (self.stations.iter()).flat_map(|(at, station)| station.loads().map(|it| (at.name(), it)))
    }

    /// The load that is being filled at a door or gate.
    pub fn current(&self, at: &Spot) -> Option<&Load> {
        self.stations.get(at)?.current()
    }

    /// The tags that are through a door and should not be, each with when that was found.
    pub fn wrong(&self, at: &Spot, now: Time) -> Vec<(Time, Epc)> {
        self.stations
            .get(at)
            .map(|it| it.wrong(now))
            .unwrap_or_default()
    }

    /// Takes a moment that `locator` has just taken, and adds its judgements to it. `None` if the
    /// moment is of no concern to any load.
    #[inline]
    pub fn step(
        &mut self,
        moment: &mut Moment,
        site: &Site,
        locator: &Locator,
    ) -> Option<Findings> {
        let is_idle =
            self.is_idle(moment, locator) || site.manifests.is_empty() && !self.is_closing;
        if is_idle && self.deadline().is_none_or(|due| due > moment.time) {
            return None;
        }
        Some(self.advance(moment, site, locator, false))
    }

    /// Whether a moment has nothing for it, unless its deadline is due.
    #[inline]
    pub fn is_idle(&self, moment: &Moment, locator: &Locator) -> bool {
        moment.events.is_empty() && locator.ended_periods().is_empty() && !self.is_closing
    }

    /// Takes the last moment of a replay. A load that nobody closed gets no verdict.
    pub fn finish(&mut self, moment: &mut Moment, site: &Site, locator: &Locator) -> Findings {
        self.advance(moment, site, locator, true)
    }

    fn advance(
        &mut self,
        moment: &mut Moment,
        site: &Site,
        locator: &Locator,
        last: bool,
    ) -> Findings {
        let mut findings = Findings::default();
        let mut step = Step {
            now: moment.time,
            site,
            locator,
            events: Vec::new(),
            verdicts: Vec::new(),
            delayed: None,
            waits_for_readers: self.stops_at.take_if(|it| *it <= moment.time).is_none(),
        };
        while let Some(due) = self
            .notices
            .first_entry()
            .filter(|it| *it.key() <= step.now)
        {
            for notice in due.remove() {
                if self.apply(&notice, &mut step).is_none() {
                    findings.too_late.push(notice.load);
                }
            }
        }
        for event in &moment.events {
            step.delayed = event
                .delayed
                .then(|| event.undelayed_time.unwrap_or(event.since));
            self.follow_passage(event, &mut step);
        }
        for period in locator.ended_periods() {
            if let (Spot::Place(_), Some(manifest)) = (&period.at, site.manifest_at(&period.at)) {
                let tags =
                    Vec::from_iter(period.tags.iter().filter(|it| judges(manifest, it, site)));
                let station = self.station(&period.at);
                step.delayed = period.delayed;
                (findings.departed).extend(station.count(period, &tags, manifest, &mut step));
            }
        }
        step.delayed = None;
        for station in self.stations.values_mut() {
            findings.idle.extend(station.close_if_idle(&mut step));
            station.finish_closing(last, &mut step);
        }
        self.review(moment.time);
        moment.events.extend(step.events.into_iter().map(Arc::new));
        findings.verdicts = step.verdicts;
        findings
    }

    fn review(&mut self, now: Time) {
        self.deadline = self
            .stations
            .values()
            .filter_map(|it| it.deadline(now))
            .min();
        self.is_closing = self.stations.values().any(Station::is_closing);
    }

    /// `None` if it comes too late to change anything.
    fn apply(&mut self, notice: &Notice, step: &mut Step<'_>) -> Option<()> {
        let Notice { load: name, at, .. } = notice;
        match &notice.change {
            // It was closed for being idle while the notice was on its way.
            Change::Amend {
                from: from @ Spot::Portal(_),
                list: Some(list),
            } if !self.station(from).has_open(name) => {
                let load = Load::new(name.clone(), Arc::clone(list), step.now);
                self.station(at).receive(load, step);
            }
            Change::Open(list) => {
                let load = Load::new(name.clone(), Arc::clone(list), step.now);
                self.station(at).receive(load, step);
            }
            Change::Amend { from, list } if from != at => {
                let mut load = self.station(from).send_off(name, step)?;
                if let Some(list) = list {
                    load.amend(Arc::clone(list));
                }
                self.station(at).receive(load, step);
            }
            Change::Amend { list: None, .. } => self.station(at).has_open(name).then_some(())?,
            Change::Amend {
                list: Some(list), ..
            } => {
                self.station(at).amend(name, Arc::clone(list), step)?;
            }
            Change::Close => self.station(at).close(name, step),
        }
        Some(())
    }

    fn follow_passage(&mut self, event: &Event, step: &mut Step<'_>) {
        let Fact::Passed {
            tag,
            portal,
            direction,
            ..
        } = &event.fact
        else {
            return;
        };
        let at = Spot::Portal(portal.clone());
        match (step.site.manifest_at(&at)).filter(|manifest| judges(manifest, tag, step.site)) {
            // With both barriers dead, a wrong pallet must still raise its alarm.
            Some(manifest) if direction.is_none_or(|way| way == manifest.direction) => {
                if event.delayed {
                    let others = self.stations.values_mut().filter(|it| it.at != at);
                    others.for_each(|it| it.disclaim(tag, event.since, step));
                }
                let has_gone = self.station(&at).has_let_go_of(event);
                let mut stations = self.stations.values_mut();
                if !has_gone {
                    self.station(&at).load(tag, event, step);
                } else if !stations.any(|it| it.credit_moved_load(tag, event.since, step)) {
                    warn!(%portal, %tag, crossed = %event.since, "a delayed passage is of a load that has left that door, and counts for none");
                }
            }
            Some(_) => self.station(&at).unload(tag, event.since, step),
            None => {}
        }
    }

    /// For something that happens there.
    fn station(&mut self, at: &Spot) -> &mut Station {
        let station = self.stations.entry(at.clone());
        let station = station.or_insert_with(|| Station::new(at.clone()));
        station.note_activity();
        station
    }
}

fn judges(manifest: &Manifest, epc: &Epc, site: &Site) -> bool {
    (manifest.class).is_none_or(|class| site.class(class).contains(epc))
}

impl Step<'_> {
    fn judge(
        &mut self,
        tag: &Epc,
        judgement: Judgement,
        at: &Spot,
        load: Option<&Name>,
        since: Time,
    ) {
        let fact = Fact::Judged {
            tag: tag.clone(),
            judgement,
            at: at.clone(),
            load: load.cloned(),
        };
        self.events.push(Event {
            since,
            delayed: self.delayed.is_some(),
            undelayed_time: self.delayed,
            ..Event::exact(self.now, fact)
        });
    }

    /// A door that a reload has taken out of the manifests is blind too.
    fn was_blind(&self, at: &Spot, from: Time, to: Time) -> bool {
        let antennas = self.site.manifest_at(at).and(self.site.antennas_at(at));
        antennas.is_none_or(|antennas| self.locator.coverage().was_blind(&antennas, from, to))
    }
}

/// A sender's text in a message: quoted, printable and cut short.
fn shown(text: &str) -> String {
    const LONGEST: usize = 80;
    let start = &text[..text.floor_char_boundary(LONGEST)];
    let more = if start.len() < text.len() { "..." } else { "" };
    format!("`{}{more}`", Printable(start))
}

impl Save<Manifests> for v2::Loads {
    fn save(live: &Manifests) -> Self {
        Self {
            notices: live.notices.values().flatten().map(Save::save).collect(),
            stations: live.stations.values().map(Save::save).collect(),
        }
    }
}

impl tagwarden_format::Load<Manifests> for v2::Loads {
    fn load(self) -> Manifests {
        let mut live = Manifests::default();
        for notice in self.notices {
            live.schedule(notice.load());
        }
        for station in self.stations {
            let station: Station = station.load();
            live.stations.insert(station.at.clone(), station);
        }
        live.review(Time::MIN);
        live
    }
}
