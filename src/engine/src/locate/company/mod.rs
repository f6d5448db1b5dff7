//! Tag to tag: which are near each other, which travel together, and which is packed in which.
//!
//! Standing together makes tags near, and no more. Making the same move at the same time, through
//! a portal or from one place to another, makes them companions, or a case and its pallet. Only
//! reads can part them again: one is read where it was, after the other has moved on.
//!
//! A read updates its tag's signature alone. The rest is done in a review every few seconds.

mod facts;
mod index;
mod member;
mod signature;
mod stated;
mod statement;
mod ties;

use std::collections::VecDeque;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tagwarden_epc::{Epc, TagKey};
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Antenna, Contents, Sighting, Span, Time};
use tagwarden_site::DEFAULT_FORGET_AFTER;

use super::kinds::KindSet;
use super::layout::{Layout, PortalIx};
use super::portal::Passage;
use super::remap::{Remap, follow};
use super::step::{Shift, Step, TagMap};
use super::timers::Timers;
use index::Index;
use member::{End, Member, Move, Route};
use statement::Statement;
pub use statement::is_statement;

/// The time between reviews of a tag that is being read, while things change and once they rest.
const BUSY_REVIEW: Span = Span::from_millis(500);
const CALM_REVIEW: Span = Span::from_secs(4);
/// How long after a move its companions may still come to light: a place can take this long to
/// give a tag up.
const MOVE_KEPT: Span = Span::from_secs(15);
/// A first choice of place that is corrected this soon was a mistake, and not a move.
const SHORTEST_STAY: Span = Span::from_secs(1);
/// How long a tag with no ties is remembered, to know where it came from when it next arrives.
const LONGEST_TRIP: Span = Span::from_secs(600);
/// Contents left behind this recently still count among those that a container set off with.
const SAME_TRIP: Span = Span::from_secs(120);

type KeyMap<V> = IndexMap<TagKey, V, ahash::RandomState>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Company {
    members: TagMap<Member>,
    by_key: KeyMap<Epc>,
    timers: Timers<Epc>,
    /// Recent moves by route and the time of each end, and the same in order of expiry.
    moves: Index<(Route, End)>,
    expiring: VecDeque<(Time, Move, KindSet, Epc)>,
    /// Standing tags by best antenna and signal strength.
    standing: Index<Antenna>,
    /// Statements about tags that have not been read yet.
    awaited: KeyMap<Vec<Statement>>,
    given_up: Timers<TagKey>,
    #[serde(skip)]
    throttles: Throttle,
}

impl Company {
    #[inline]
    pub fn hear(&mut self, sighting: &Sighting, step: &mut Step<'_>) {
        let epc = &sighting.read.epc;
        let index = self.enrol(epc, step);
        let member = &mut self.members[index];
        if member.signature.0.is_empty() {
            member.stirred = step.now;
        }
        member.last_read = member.last_read.max(sighting.read.time);
        member.signature.add(sighting);
        if member.due > step.now + CALM_REVIEW + BUSY_REVIEW {
            member.due = self.timers.set(step.now + BUSY_REVIEW, epc.clone());
        }
    }

    #[inline]
    fn enrol(&mut self, epc: &Epc, step: &mut Step<'_>) -> usize {
        if let Some(index) = self.members.get_index_of(epc) {
            return index;
        }
        let member = Member {
            kinds: step.layout.kinds.of(epc, &step.layout.site),
            last_read: Time::MIN,
            stirred: step.now,
            due: self.timers.set(step.now + BUSY_REVIEW, epc.clone()),
            ..Member::default()
        };
        let (index, _) = self.members.insert_full(epc.clone(), member);
        let key = epc.key();
        let statements = self.awaited.swap_remove(&key);
        self.by_key.insert(key, epc.clone());
        for statement in statements.into_iter().flatten() {
            self.apply(statement, step);
        }
        index
    }

    pub fn shift(&mut self, Shift { tag, left, entered }: Shift, step: &Step<'_>) {
        let Some(member) = self.members.get_mut(&tag) else {
            return;
        };
        let last_place = member.place.map(|(place, _)| place);
        if let Some((_, time)) = left.filter(|&(place, _)| Some(place) == last_place) {
            member.left = Some(time);
        }
        let Some((place, at)) = entered else {
            return;
        };
        let began = member.left.take().map_or(at, |left| left.min(at));
        match member.place {
            Some((from, _)) if step.layout.encloses(place, from) => {}
            Some((from, came)) => {
                member.place = Some((place, at));
                if at - came >= SHORTEST_STAY && step.layout.are_apart(from, place) {
                    let route = Route::Between(from, place);
                    self.record(&tag, Move { route, began, at }, step);
                }
            }
            None => member.place = Some((place, at)),
        }
    }

    pub fn pass(&mut self, passage: &Passage, step: &Step<'_>) {
        let made = Move {
            route: Route::Through(passage.portal, passage.to),
            began: passage.began,
            at: passage.grounds.since,
        };
        self.record(&passage.tag, made, step);
    }

    fn record(&mut self, tag: &Epc, made: Move, step: &Step<'_>) {
        let Some(member) = self.members.get_mut(tag) else {
            return;
        };
        if step.delayed.is_some() && member.last_move.is_some_and(|later| later.at > made.at) {
            return;
        }
        (member.last_move, member.seeking) = (Some(made), true);
        for &kind in &member.kinds {
            for key in made.keys() {
                self.moves.insert(kind, key, tag);
            }
        }
        let until = step.now + MOVE_KEPT;
        (self.expiring).push_back((until, made, member.kinds.clone(), tag.clone()));
        let contents: Vec<Epc> = member.contents.iter().cloned().collect();
        for epc in std::iter::once(tag).chain(&contents) {
            self.stir(epc, step.now);
        }
        while let Some((_, old, kinds, tag)) = self.expiring.pop_front_if(|it| it.0 < step.now) {
            for kind in kinds {
                for key in old.keys() {
                    self.moves.remove(kind, key, &tag);
                }
            }
        }
    }

    fn stir(&mut self, epc: &Epc, now: Time) {
        if let Some(member) = self.members.get_mut(epc) {
            member.stirred = now;
            if member.due > now + BUSY_REVIEW {
                member.due = self.timers.set(now + BUSY_REVIEW, epc.clone());
            }
        }
    }

    fn note_left_behind(&mut self, container: &Epc, now: Time) {
        let container = &mut self.members[container];
        container.left_behind = (lately_left_behind(container, now) + 1, now);
    }

    /// What a container took through a portal.
    pub fn contents_at_portal(
        &mut self,
        container: &Epc,
        is_carried: impl Fn(&Self, &Epc) -> bool,
        step: &Step<'_>,
    ) -> Option<Contents> {
        let member = self.members.get(container)?;
        let packed = member.contents.len() as u32 + lately_left_behind(member, step.now);
        let carried = |epc: &&Epc| is_carried(self, epc);
        let carried = member.contents.iter().filter(carried).count() as u32;
        self.members[container].left_behind.0 = 0;
        (packed > 0).then_some(Contents { carried, packed })
    }

    /// Whether one of a portal's antennas is what has lately heard a tag best. A container passes
    /// before the back of its load is through, and this speaks for those tags.
    pub fn is_at(&self, epc: &Epc, portal: PortalIx, step: &Step<'_>) -> bool {
        (self.members.get(epc)).is_some_and(|it| it.is_at(portal, step.now, step.layout))
    }

    pub fn deadline(&self) -> Time {
        self.timers.next().min(self.given_up.next())
    }

    #[inline]
    pub fn run_timers(&mut self, step: &mut Step<'_>) {
        if self.deadline() <= step.now {
            self.run_due_timers(step);
        }
    }

    fn run_due_timers(&mut self, step: &mut Step<'_>) {
        while let Some((due, tags)) = self.timers.pop(step.now) {
            for epc in tags {
                if self.members.get(&epc).is_some_and(|it| it.due == due) {
                    self.review(&epc, step);
                }
            }
        }
        while let Some((_, keys)) = self.given_up.pop(step.now) {
            for key in keys {
                self.awaited.swap_remove(&key);
            }
        }
    }

    pub fn finish(&mut self, step: &mut Step<'_>) {
        let seeking = self.members.iter().filter(|(_, it)| it.seeking);
        let moves: Vec<_> = seeking
            .filter_map(|(epc, it)| Some((epc.clone(), it.last_move?)))
            .collect();
        for (epc, made) in moves {
            self.find_companions(&epc, made, true, step);
        }
    }

    fn review(&mut self, epc: &Epc, step: &mut Step<'_>) {
        let member = &mut self.members[epc];
        member.signature.expire(step);
        if let Some(made) = member.last_move.filter(|_| member.seeking) {
            member.seeking = step.now < made.at + MOVE_KEPT;
            self.find_companions(epc, made, false, step);
        }
        self.check_ties(epc, step);
        self.refile(epc, step);
        self.find_neighbours(epc, step);
        match self.next_review(epc, step) {
            next if next > step.now => self.members[epc].due = self.timers.set(next, epc.clone()),
            _ => {
                let member = &self.members[epc];
                let packed = member.container().map(|_| epc).into_iter();
                (step.unpacked).extend(packed.chain(&member.contents).cloned());
                self.forget(epc);
            }
        }
    }

    fn next_review(&self, epc: &Epc, step: &Step<'_>) -> Time {
        let member = &self.members[epc];
        if member.seeking || step.now < member.stirred + CALM_REVIEW.times(2) {
            return step.now + BUSY_REVIEW;
        }
        if !member.signature.0.is_empty() {
            return step.now + CALM_REVIEW;
        }
        // A load is remembered for as long as any of it is being read.
        let lasting = member.ties.iter().filter(|tie| tie.bonds.lasting());
        let tied = lasting.map(|tie| &tie.other);
        let partners = tied
            .chain(&member.contents)
            .filter_map(|it| self.members.get(it));
        let known = |it: &Member| it.last_read.max(it.stirred);
        let Some(partner_known) = partners.map(known).max() else {
            return known(member) + LONGEST_TRIP;
        };
        let load = self.containers_of(epc).last().unwrap_or(epc);
        let classes = step
            .layout
            .site
            .classes
            .iter()
            .filter(|it| it.contains(load));
        let kept = classes.map(|it| it.forget_after).max();
        known(member).max(partner_known) + kept.unwrap_or(DEFAULT_FORGET_AFTER)
    }

    /// Nothing is known to have happened to the tag, so nothing is emitted.
    fn forget(&mut self, epc: &Epc) {
        let Some(member) = self.members.swap_remove(epc) else {
            return;
        };
        self.by_key.swap_remove(&epc.key());
        if let Some(container) = member.container().and_then(|it| self.members.get_mut(it)) {
            container.contents.remove(epc);
        }
        for held in &member.contents {
            if let Some(held) = self.members.get_mut(held) {
                held.ties.retain(|tie| tie.other != *epc);
            }
        }
    }

    /// From the inside out.
    pub fn containers_of<'a>(&'a self, epc: &Epc) -> impl Iterator<Item = &'a Epc> + use<'a> {
        let around = |epc: &Epc| self.members.get(epc)?.container();
        std::iter::successors(around(epc), move |epc| around(epc))
    }

    /// Each tag that has a container, with that container.
    pub fn packed(&self) -> impl Iterator<Item = (&Epc, &Epc)> {
        (self.members.iter()).filter_map(|(epc, member)| Some((epc, member.container()?)))
    }

    pub fn contents_of(&self, epc: &Epc) -> impl Iterator<Item = &Epc> {
        self.members
            .get(epc)
            .into_iter()
            .flat_map(|it| &it.contents)
    }

    pub fn last_read(&self, epc: &Epc) -> Option<Time> {
        Some(self.members.get(epc)?.last_read).filter(|&it| it > Time::MIN)
    }

    /// Ties last, unless a tag is no longer of a kind that is followed.
    pub fn remap(&mut self, remap: &Remap, layout: &Layout) {
        (self.moves, self.standing) = Default::default();
        let mut dropped = Vec::new();
        for (epc, member) in &mut self.members {
            member.kinds = layout.kinds.of(epc, &layout.site);
            member
                .place
                .take_if(|(place, _)| !follow(place, |it| remap.place(it)));
            member
                .last_move
                .take_if(|made| !follow(&mut made.route, |it| remap_route(it, remap)));
            member.seeking &= member.last_move.is_some();
            (member.signature.0).retain(|echo| follow(&mut echo.antenna, |it| remap.antenna(it)));
            member
                .filed
                .take_if(|(antenna, _)| !follow(antenna, |it| remap.antenna(it)));
            for &kind in member
                .kinds
                .iter()
                .filter(|&&it| layout.kinds.is_sought(it))
            {
                member
                    .filed
                    .inspect(|&filed| self.standing.insert(kind, filed, epc));
            }
            if member.kinds.is_empty() {
                dropped.push(epc.clone());
            }
        }
        for epc in dropped {
            self.forget(&epc);
        }
        self.expiring.retain_mut(|(_, made, kinds, epc)| {
            *kinds = layout.kinds.of(epc, &layout.site);
            follow(&mut made.route, |it| remap_route(it, remap))
        });
        for (_, made, kinds, epc) in &self.expiring {
            for &kind in kinds {
                for key in made.keys() {
                    self.moves.insert(kind, key, epc);
                }
            }
        }
    }
}

fn lately_left_behind(container: &Member, now: Time) -> u32 {
    let (count, last) = container.left_behind;
    if now - last < SAME_TRIP { count } else { 0 }
}

fn remap_route(route: Route, remap: &Remap) -> Option<Route> {
    Some(match route {
        Route::Through(portal, side) => Route::Through(remap.portal(portal)?, side),
        Route::Between(from, to) => Route::Between(remap.place(from)?, remap.place(to)?),
    })
}
