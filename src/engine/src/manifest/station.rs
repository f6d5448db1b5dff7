//! One portal or gated place, and the loads that are at it.

use std::collections::VecDeque;
use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_format::{Save, mirrors, v2};
use tagwarden_model::{Event, Fact, Judgement, Name, Span, Spot, Time};
use tagwarden_site::{Manifest, Site};

use super::Step;
use super::alarms::Alarms;
use super::list::List;
use super::load::Load;
use super::queue::Queue;
use crate::locate::Period;

/// An unlisted tag that passed this long before a load was opened is taken to be on its truck.
const STRAYS_BELONG: Span = Span::from_secs(3600);

/// A close waits no longer than this for a pallet that has stopped in the doorway.
const LONGEST_WAIT: Span = Span::from_secs(15);

/// And no longer than this for a door whose reader is silent or behind.
const WAIT_FOR_A_READER: Span = Span::from_secs(60);

/// A tag that crosses this soon after a close was already on its way.
const IN_THE_DOORWAY: Span = Span::from_secs(2);

/// Rules must see a verdict as later than the judgements that it waited for.
const VERDICT_FOLLOWS: Span = Span::from_millis(1);

#[derive(Clone, Debug)]
pub(super) struct Station {
    pub at: Spot,
    /// At a portal at most one; at a gated place, one for each carton to come.
    open: Queue<Load>,
    /// Loads that wait for what was under way at the time of their close, earliest first.
    closing: VecDeque<(Time, Load)>,
    /// Set for a moment after one of those has taken a tag.
    not_before: Option<Time>,
    alarms: Alarms,
    /// How many loads have come to a gated place with no `load-open` to name them.
    unnamed: u64,
    /// When the open loads are closed, unless something happens first.
    idle_until: Option<Time>,
    /// When the door was last left by a load that has had its verdict, or has moved.
    judged_until: Option<Time>,
}

impl Station {
    pub fn new(at: Spot) -> Self {
        Self {
            at,
            open: Queue::default(),
            closing: VecDeque::new(),
            not_before: None,
            alarms: Alarms::default(),
            unnamed: 0,
            idle_until: None,
            judged_until: None,
        }
    }

    /// Those that have no verdict yet.
    pub fn loads(&self) -> impl Iterator<Item = &Load> {
        self.closing
            .iter()
            .map(|(_, load)| load)
            .chain(self.open.values())
    }

    /// The load that a tag would go to now, or else one whose verdict is on its way.
    pub fn current(&self) -> Option<&Load> {
        self.open
            .front()
            .or(self.closing.back().map(|(_, load)| load))
    }

    /// The tags that are through the door and should not be, each with when that was found.
    pub fn wrong(&self, now: Time) -> Vec<(Time, Epc)> {
        let Some(load) = self.current() else {
            let mut strays = self.alarms.strays();
            strays.retain(|(passed, _)| now - *passed <= STRAYS_BELONG);
            return strays;
        };
        let found = |epc: &Epc| {
            (
                self.alarms.raised_at(epc).unwrap_or(load.arrived),
                epc.clone(),
            )
        };
        load.extra().map(found).collect()
    }

    pub fn deadline(&self, now: Time) -> Option<Time> {
        let gives_up = |closed: Time| match closed + LONGEST_WAIT {
            usual if usual > now => usual,
            _ => closed + WAIT_FOR_A_READER,
        };
        let closing =
            (self.closing.front()).map(|(closed, _)| self.not_before.unwrap_or(gives_up(*closed)));
        Time::earliest([closing, self.idle_until])
    }

    /// Starts the idle time again, as of the next [`Self::close_if_idle`].
    pub fn note_activity(&mut self) {
        self.idle_until = None;
    }

    /// Starts the idle time again at `now`, if a reload has changed how long it is.
    pub fn reload(&mut self, old: &Site, new: &Site, now: Time) {
        if self.patience(old) != self.patience(new) {
            self.idle_until = self.patience(new).map(|span| now + span);
        }
    }

    fn patience(&self, site: &Site) -> Option<Span> {
        let manifest = site.manifest_at(&self.at).filter(|_| !self.open.is_empty());
        manifest?.close_after
    }

    /// Returns the loads that it has closed.
    pub fn close_if_idle(&mut self, step: &mut Step<'_>) -> Vec<Name> {
        let patience = self.patience(step.site);
        self.idle_until = patience.map(|span| self.idle_until.unwrap_or(step.now + span));
        if self.idle_until.take_if(|due| *due <= step.now).is_none() {
            return Vec::new();
        }
        let names = Vec::from_iter(self.open.values().map(|load| load.name.clone()));
        self.close_all(step.now);
        names
    }

    fn close_all(&mut self, now: Time) {
        while let Some(load) = self.open.pop_front() {
            self.closing.push_back((now, load));
        }
    }

    pub fn is_closing(&self) -> bool {
        !self.closing.is_empty()
    }

    pub fn has_open(&self, name: &Name) -> bool {
        self.open.get(name).is_some()
    }

    /// Takes in a load that is new or has moved here, with the tags that got here before it. At a
    /// portal it replaces any other.
    pub fn receive(&mut self, mut load: Load, step: &mut Step<'_>) {
        if matches!(self.at, Spot::Portal(_)) {
            self.close_all(step.now);
        }
        load.arrived = step.now;
        for (passed, stray) in self.alarms.strays() {
            if load.wants(&stray) || step.now - passed <= STRAYS_BELONG {
                load.put(&stray);
                load.arrived = load.arrived.min(passed);
            }
        }
        review(&mut self.alarms, &self.at, &load, step);
        self.open.push(load.name.clone(), load);
    }

    /// Gives up a load that is moving. Its alarms go with it.
    pub fn send_off(&mut self, name: &Name, step: &mut Step<'_>) -> Option<Load> {
        let mut load = self.open.remove(name)?;
        load.uncertain |= step.was_blind(&self.at, load.arrived, step.now);
        self.judged_until = Some(step.now);
        for epc in load.extra() {
            self.clear(epc, Some(name), step);
        }
        Some(load)
    }

    /// `None` if the load has gone.
    pub fn amend(&mut self, name: &Name, list: Arc<List>, step: &mut Step<'_>) -> Option<()> {
        let load = self.open.get_mut(name)?;
        load.amend(list);
        for (_, stray) in self.alarms.strays() {
            if load.wants(&stray) {
                load.put(&stray);
            }
        }
        review(&mut self.alarms, &self.at, load, step);
        Some(())
    }

    /// A load that its gate has closed already is left at that.
    pub fn close(&mut self, name: &Name, step: &mut Step<'_>) {
        let is_first = self.open.front().is_some_and(|load| load.name == *name);
        let Some(load) = self.open.remove(name) else {
            return;
        };
        if is_first {
            self.closing.push_back((step.now, load));
        } else {
            // What is in the gate now is a load that was ahead of this one.
            self.conclude(load, step.now, step);
        }
    }

    /// Gives the verdicts that wait for nothing more, which at the `last` moment is all of them.
    pub fn finish_closing(&mut self, last: bool, step: &mut Step<'_>) {
        self.not_before.take_if(|time| last || *time <= step.now);
        if self.not_before.is_some() {
            return;
        }
        while let Some((closed, load)) = self.closing.pop_front_if(|(closed, _)| {
            let waits = |longest: Span| !last && step.now < *closed + longest;
            let is_awaited = waits(LONGEST_WAIT) && step.locator.is_deciding(&self.at, *closed)
                || step.waits_for_readers
                    && waits(WAIT_FOR_A_READER)
                    && step.locator.is_behind(&self.at, *closed + IN_THE_DOORWAY);
            !is_awaited
        }) {
            self.judged_until = self.judged_until.max(Some(closed));
            self.conclude(load, closed, step);
        }
    }

    /// Whether a passage is delayed, and the load that had the door then has since closed or moved.
    pub fn has_let_go_of(&self, passage: &Event) -> bool {
        let is_closing = self
            .closing
            .iter()
            .any(|(closed, load)| (load.arrived..=*closed).contains(&passage.since));
        passage.delayed
            && !is_closing
            && self.judged_until.is_some_and(|gone| passage.since <= gone)
    }

    /// Gives a tag to a load that wants it, and was at another door when it `crossed`.
    pub fn credit_moved_load(&mut self, epc: &Epc, crossed: Time, step: &mut Step<'_>) -> bool {
        let mut loads = self
            .closing
            .iter_mut()
            .map(|(_, load)| load)
            .chain(self.open.values_mut());
        let Some(load) =
            loads.find(|it| (it.start..it.arrived).contains(&crossed) && it.wants(epc))
        else {
            return false;
        };
        load.put(epc);
        step.judge(
            epc,
            Judgement::Expected,
            &self.at,
            Some(&load.name),
            crossed,
        );
        true
    }

    /// A tag has gone through the portal the way that loads it.
    pub fn load(&mut self, epc: &Epc, passage: &Event, step: &mut Step<'_>) {
        let crossed = passage.since;
        let next = self.open.values_mut().next();
        let is_for_next = next.as_ref().is_some_and(|next| next.wants(epc));
        // A passage that began before a close may cross after it. The last of those ends the wait.
        let closing = self.closing.iter_mut().find(|(closed, load)| {
            let began_before = || {
                crossed <= *closed + IN_THE_DOORWAY
                    || load.wants(epc)
                    || step.delayed.is_none() && !step.locator.is_deciding(&self.at, *closed)
            };
            crossed <= *closed || (!is_for_next && began_before())
        });
        if closing.is_some() {
            self.not_before = Some(step.now + VERDICT_FOLLOWS);
        }
        let load = closing.map(|(_, load)| load).or(next);
        let put = |load: &mut Load| {
            let belongs = load.put(epc);
            load.uncertain |= passage.uncertain && !belongs;
            (belongs, load.name.clone())
        };
        let (belongs, name) = load.map(put).unzip();
        if belongs == Some(true) {
            step.judge(epc, Judgement::Expected, &self.at, name.as_ref(), crossed);
            self.clear(epc, name.as_ref(), step);
        } else {
            step.judge(epc, Judgement::Unexpected, &self.at, name.as_ref(), crossed);
            self.alarms.raise(epc, step.now, belongs.is_none());
        }
    }

    /// A tag turns out to have left by another door, which was silent when it `crossed`. If it was
    /// found wrong here just then, it was only overheard.
    pub fn disclaim(&mut self, epc: &Epc, crossed: Time, step: &mut Step<'_>) {
        let just_then = crossed - IN_THE_DOORWAY..=crossed + LONGEST_WAIT;
        if self
            .alarms
            .raised_at(epc)
            .is_some_and(|it| just_then.contains(&it))
        {
            self.unload(epc, crossed, step);
        }
    }

    /// A tag has come back through the portal, at about the time `crossed`.
    pub fn unload(&mut self, epc: &Epc, crossed: Time, step: &mut Step<'_>) {
        let was_there = |closed: Time| step.delayed.is_none() || crossed <= closed + IN_THE_DOORWAY;
        let closing = self
            .closing
            .iter_mut()
            .filter(|it| was_there(it.0))
            .map(|(_, load)| load);
        let carrier = closing
            .chain(self.open.values_mut())
            .find(|load| load.holds(epc));
        let (heir, name) = carrier
            .map(|it| (it.take_off(epc), it.name.clone()))
            .unzip();
        for epc in heir.flatten().iter().chain([epc]) {
            self.clear(epc, name.as_ref(), step);
        }
    }

    /// Judges the `tags` of a gate period as one load. Returns its name if that closes an open one.
    pub fn count(
        &mut self,
        period: &Period,
        tags: &[&Epc],
        manifest: &Manifest,
        step: &mut Step<'_>,
    ) -> Option<Name> {
        let closing = (self.closing).pop_front_if(|(closed, _)| period.start < *closed);
        let has_begun = (self.open.front()).is_some_and(|load| load.start <= period.end);
        let open = match closing.is_none() && has_begun {
            true => self.open.pop_front(),
            false => None,
        };
        let announced = open.as_ref().map(|load| load.name.clone());
        let mut load = match closing.map(|(_, load)| load).or(open) {
            Some(load) => load,
            None if tags.is_empty() && manifest.count.is_none() => return None,
            None => self.unnamed_load(manifest, period),
        };
        for epc in tags {
            if load.put(epc) {
                step.judge(
                    epc,
                    Judgement::Expected,
                    &self.at,
                    Some(&load.name),
                    period.start,
                );
                self.clear(epc, Some(&load.name), step);
            } else {
                step.judge(
                    epc,
                    Judgement::Unexpected,
                    &self.at,
                    Some(&load.name),
                    period.start,
                );
                self.alarms.raise(epc, step.now, false);
            }
        }
        (load.start, load.arrived) = (period.start, period.start);
        load.uncertain |= period.uncertain;
        self.conclude(load, period.end, step);
        announced
    }

    fn unnamed_load(&mut self, manifest: &Manifest, period: &Period) -> Load {
        self.unnamed += 1;
        let name = format!("{}-{}", self.at.name(), self.unnamed);
        let list = manifest.count.map(List::of_any).unwrap_or_default();
        Load::new(name.into(), Arc::new(list), period.start)
    }

    fn clear(&mut self, epc: &Epc, load: Option<&Name>, step: &mut Step<'_>) {
        if self.alarms.clear(epc) {
            step.judge(epc, Judgement::Cleared, &self.at, load, step.now);
        }
    }

    fn conclude(&self, mut load: Load, end: Time, step: &mut Step<'_>) {
        load.uncertain |= step.was_blind(&self.at, load.arrived, end);
        let verdict = load.into_verdict(self.at.name().clone(), end);
        let (at, ok, load) = (self.at.clone(), verdict.ok, Some(verdict.load.clone()));
        step.events.push(Event {
            since: end,
            uncertain: verdict.uncertain,
            delayed: step.delayed.is_some() || step.now - end > LONGEST_WAIT,
            undelayed_time: step.delayed,
            ..Event::exact(step.now, Fact::Verdict { at, ok, load })
        });
        step.verdicts.push(verdict);
    }
}

/// Makes the alarms `at` a station agree with a load that has changed by a notice.
fn review(alarms: &mut Alarms, at: &Spot, load: &Load, step: &mut Step<'_>) {
    for epc in load.extra() {
        if alarms.raise(epc, step.now, false) {
            step.judge(epc, Judgement::Unexpected, at, Some(&load.name), step.now);
        }
    }
    for epc in load.matched() {
        if alarms.clear(epc) {
            step.judge(epc, Judgement::Cleared, at, Some(&load.name), step.now);
        }
    }
}

impl Save<Queue<Load>> for Vec<v2::OpenLoad> {
    fn save(live: &Queue<Load>) -> Self {
        live.values().map(Save::save).collect()
    }
}

impl tagwarden_format::Load<Queue<Load>> for Vec<v2::OpenLoad> {
    fn load(self) -> Queue<Load> {
        let loads: Vec<Load> = self.load();
        loads.into_iter().map(|it| (it.name.clone(), it)).collect()
    }
}

mirrors! {
    struct v2::Station => Station { at, open, closing, not_before, alarms, unnamed, idle_until, judged_until }
}
