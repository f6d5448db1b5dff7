//! Makes and breaks the ties between tags.

use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::{Relation, Span, Time};

use super::member::{Bonds, Member, Move, Route, Tie};
use super::signature::{Echo, strongest};
use super::{Company, MOVE_KEPT};
use crate::locate::decisions::Reason;
use crate::locate::kinds::Interest;
use crate::locate::step::{Grounds, Step};

/// The most partners that one tag picks, which keeps the work in step with the number of tags.
const MOST_COMPANIONS: usize = 8;
const MOST_NEIGHBOURS: usize = 4;
const NEAR_FROM: f32 = 0.6;
const FAR_BELOW: f32 = 0.3;
const DOUBT_NEEDED: Span = Span::from_secs(4);
/// A tag that has a container changes it only for one that moved this nearly in step with it.
const IN_STEP: Span = Span::from_secs(1);

/// The most by which the two ends of a load cross a portal apart.
const LONGEST_STRADDLE: Span = Span::from_secs(8);

type Found = SmallVec<[(Span, Epc); 4]>;

impl Company {
    /// Ties a tag to those that made its last move with it. Unless `last_chance`, a container is
    /// not chosen while a better one might still turn up.
    pub(super) fn find_companions(
        &mut self,
        epc: &Epc,
        own: Move,
        last_chance: bool,
        step: &mut Step<'_>,
    ) {
        let kinds = &step.layout.kinds;
        let member = &self.members[epc];
        let (mut containers, mut companions) = (Found::new(), Found::new());
        for (kind, interest) in kinds.sought_by(&member.kinds) {
            let around = |key| self.moves.around(kind, key, epc, MOST_COMPANIONS);
            for other in own.keys().into_iter().flat_map(around) {
                let partner = self.members.get(other);
                let Some((partner, offset)) =
                    partner.and_then(|it| Some((it, out_of_step(own, it.last_move?)?)))
                else {
                    continue;
                };
                if kinds.only_holds(&partner.kinds, &member.kinds) {
                    containers.push((offset, other.clone()));
                } else if interest.with && !kinds.only_holds(&member.kinds, &partner.kinds) {
                    companions.push((offset, other.clone()));
                }
            }
        }
        self.choose_container(epc, own, containers, last_chance, step);
        companions.sort_unstable();
        companions.dedup();
        for (offset, other) in companions {
            let member = &self.members[epc];
            let room = member.ties.iter().filter(|it| it.bonds.with).count() < MOST_COMPANIONS;
            if room || member.tie(&other).is_some_and(|it| it.bonds.with) {
                self.travel_together(epc, &other, false, in_step(own, offset), step);
            }
        }
    }

    fn choose_container(
        &mut self,
        epc: &Epc,
        own: Move,
        found: Found,
        last_chance: bool,
        step: &mut Step<'_>,
    ) {
        let present = self.members[epc].container().cloned();
        let came_too = |container: &&Epc| {
            let theirs = self.members.get(*container).and_then(|it| it.last_move);
            let listed = found.iter().any(|(_, other)| other == *container);
            listed || theirs.is_some_and(|theirs| theirs.agrees_with(own))
        };
        if let Some(container) = present.as_ref().filter(came_too) {
            return self.travel_together(epc, container, true, in_step(own, Span::ZERO), step);
        }
        let Some((offset, container)) = found.into_iter().min() else {
            return;
        };
        // A move is known a second or two after it is made, and the present container has longer.
        let wait = if present.is_some() { 4 } else { 2 };
        let rivals_known = last_chance || step.now >= own.at + offset + Span::from_secs(wait);
        if !rivals_known || present.is_some() && offset > IN_STEP || self.encloses(epc, &container)
        {
            return;
        }
        if let Some(present) = present {
            self.part(epc, &present, own.at, step);
            // Packing it at the next review keeps `outside` strictly before `inside`.
            if !last_chance {
                self.members[epc].seeking = true;
                return;
            }
        }
        self.travel_together(epc, &container, true, in_step(own, offset), step);
        step.note(epc, Reason::MovedWith { container });
    }

    /// Whether `inner` is `outer`, or is packed in it at any depth.
    pub(super) fn encloses(&self, outer: &Epc, inner: &Epc) -> bool {
        inner == outer || self.containers_of(inner).any(|it| it == outer)
    }

    fn travel_together(
        &mut self,
        epc: &Epc,
        other: &Epc,
        inside: bool,
        grounds: Grounds,
        step: &mut Step<'_>,
    ) {
        let (keeper, other) = if inside {
            (epc, other)
        } else {
            self.keeper_first(epc, other)
        };
        self.change(keeper, other, grounds, step, |tie| {
            tie.bonds = Bonds {
                near: true,
                with: true,
                inside: inside || tie.bonds.inside,
            };
            tie.confirmed = tie.confirmed.max(grounds.since);
        });
    }

    fn keeper_first<'a>(&self, one: &'a Epc, other: &'a Epc) -> (&'a Epc, &'a Epc) {
        match self.members.get(other).and_then(|it| it.tie(one)) {
            Some(_) => (other, one),
            None => (one, other),
        }
    }

    fn part(&mut self, epc: &Epc, other: &Epc, since: Time, step: &mut Step<'_>) {
        self.change(epc, other, Grounds::since(since), step, |tie| {
            tie.bonds = Bonds::default()
        });
        step.note(
            epc,
            Reason::Parted {
                other: other.clone(),
            },
        );
    }

    /// Breaks the ties that the latest reads contradict.
    pub(super) fn check_ties(&mut self, epc: &Epc, step: &mut Step<'_>) {
        for tie in self.members[epc].ties.clone() {
            let member = &self.members[epc];
            let Some(partner) = self.members.get(&tie.other) else {
                let forgotten = |tie: &mut Tie| tie.bonds = Bonds::default();
                self.change(
                    epc,
                    &tie.other,
                    Grounds::since(step.now).uncertain_if(true),
                    step,
                    forgotten,
                );
                continue;
            };
            if !tie.bonds.lasting() {
                self.check_nearness(epc, &tie, step);
            } else if let Some(since) = member.left_by(partner, tie.confirmed, step.layout) {
                self.part(epc, &tie.other, since, step);
                self.members[epc].seeking = false;
                if tie.bonds.inside {
                    self.note_left_behind(&tie.other, step.now);
                }
            } else if let Some(since) = partner.left_by(member, tie.confirmed, step.layout) {
                self.part(epc, &tie.other, since, step);
            }
        }
    }

    /// Two tags are far once they have sounded apart for a while. While neither is heard standing,
    /// or one has just moved, they may be on their way together.
    fn check_nearness(&mut self, epc: &Epc, tie: &Tie, step: &mut Step<'_>) {
        let [own, other] = [epc, &tie.other].map(|it| &self.members[it]);
        let nearness = own.signature.nearness(&other.signature, step.layout);
        let stands = |it: &Member| {
            it.signature.standing(step.layout).any(|echo| {
                tie.doubted
                    .is_none_or(|since| echo.last > since + DOUBT_NEEDED)
            })
        };
        let hears = |it: &Member| {
            it.signature
                .0
                .iter()
                .all(|echo| step.coverage.listening_since(echo.antenna).is_some())
        };
        let doubted = (nearness < FAR_BELOW && hears(own) && hears(other))
            .then(|| tie.doubted.unwrap_or(step.now));
        match doubted.and(tie.doubted) {
            Some(since) if !own.seeking && (stands(own) || stands(other)) => {
                let grounds = Grounds::since(since).with_confidence(1.0 - nearness);
                self.change(epc, &tie.other, grounds, step, |tie| tie.bonds.near = false);
            }
            _ if doubted != tie.doubted => {
                self.change(epc, &tie.other, Grounds::since(step.now), step, |tie| {
                    tie.doubted = doubted
                });
            }
            _ => {}
        }
    }

    /// Files a standing tag under its best antenna.
    pub(super) fn refile(&mut self, epc: &Epc, step: &Step<'_>) {
        let member = &mut self.members[epc];
        let filed = strongest(member.signature.standing(step.layout)).map(Echo::key);
        if filed != member.filed {
            for &kind in member
                .kinds
                .iter()
                .filter(|&&it| step.layout.kinds.is_sought(it))
            {
                member
                    .filed
                    .inspect(|&old| self.standing.remove(kind, old, epc));
                filed.inspect(|&new| self.standing.insert(kind, new, epc));
            }
            member.filed = filed;
        }
    }

    /// Ties a standing tag to those that sound like it.
    pub(super) fn find_neighbours(&mut self, epc: &Epc, step: &mut Step<'_>) {
        let (layout, member) = (step.layout, &self.members[epc]);
        let mut found = SmallVec::<[(f32, Epc); 4]>::new();
        let mut most = 0;
        for (kind, interest) in layout.kinds.sought_by(&member.kinds) {
            // Unless a rule asks about nearness, a case needs only the container that it is at.
            let wanted = if interest.near {
                MOST_NEIGHBOURS
            } else {
                usize::from(interest.inside)
            };
            most = most.max(wanted);
            if member.ties.len() >= wanted {
                continue;
            }
            for echo in member.signature.standing(layout) {
                for other in self.standing.around(kind, echo.key(), epc, MOST_NEIGHBOURS) {
                    let partner = &self.members[other];
                    let nearness = member.signature.nearness(&partner.signature, layout);
                    if nearness >= NEAR_FROM
                        && member.tie(other).is_none()
                        && partner.tie(epc).is_none()
                    {
                        found.push((nearness, other.clone()));
                    }
                }
            }
        }
        found.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (nearness, other) in found
            .into_iter()
            .take(most.saturating_sub(member.ties.len()))
        {
            let grounds = Grounds::since(step.now).with_confidence(nearness);
            self.change(epc, &other, grounds, step, |tie| tie.bonds.near = true);
        }
    }

    /// Edits the tie that `epc` keeps to `other`, and emits what that changes.
    pub(super) fn change(
        &mut self,
        epc: &Epc,
        other: &Epc,
        grounds: Grounds,
        step: &mut Step<'_>,
        edit: impl FnOnce(&mut Tie),
    ) {
        let handed_over = self.members.get_mut(other).and_then(|partner| {
            let index = partner
                .ties
                .iter()
                .position(|it| it.other == *epc && !it.bonds.inside)?;
            Some(partner.ties.remove(index))
        });
        let member = &mut self.members[epc];
        let kept = member.ties.iter().position(|it| it.other == *other);
        let old = kept.map(|index| member.ties.remove(index)).or(handed_over);
        let mut tie = Tie {
            other: other.clone(),
            bonds: old.as_ref().map(|it| it.bonds).unwrap_or_default(),
            doubted: None,
            confirmed: old.map_or(Time::MIN, |it| it.confirmed),
        };
        let before = tie.bonds;
        edit(&mut tie);
        let after = tie.bonds;
        if after != Bonds::default() {
            member.ties.push(tie);
        }
        if before == after {
            return;
        }
        member.stirred = step.now;
        let own_kinds = member.kinds.clone();
        if let Some(container) = self.members.get_mut(other) {
            if after.inside {
                container.contents.insert(epc.clone());
            } else {
                container.contents.remove(epc);
            }
        }
        let kinds = &step.layout.kinds;
        let other_kinds = kinds.of(other, &step.layout.site);
        let forward = kinds.interest(&own_kinds, &other_kinds);
        let backward = Interest {
            inside: false,
            ..kinds.interest(&other_kinds, &own_kinds)
        };
        announce(epc, other, forward, [before, after], grounds, step);
        announce(other, epc, backward, [before, after], grounds, step);
    }
}

/// How far apart two moves are, if they are near enough to be one.
fn out_of_step(own: Move, other: Move) -> Option<Span> {
    let (better, worse) = own.offsets(other);
    if own.route != other.route || better > own.route.spread() {
        return None;
    }
    match own.route {
        // The crossing is by far the sharper time. That they came up together only excuses a load
        // which stopped across the threshold.
        Route::Through(..) => {
            Some((own.at - other.at).max(other.at - own.at)).filter(|&it| it <= LONGEST_STRADDLE)
        }
        Route::Between(..) => {
            (worse <= MOVE_KEPT).then(|| better + Span::from_micros((worse - better).micros() / 4))
        }
    }
}

fn in_step(own: Move, offset: Span) -> Grounds {
    let doubt = offset.secs_f64() / own.route.spread().secs_f64();
    Grounds::since(own.at).with_confidence(0.95 - 0.4 * doubt.min(1.0) as f32)
}

/// Bonds are made from the loosest to the closest, and broken the other way round.
fn announce(
    tag: &Epc,
    other: &Epc,
    wanted: Interest,
    [before, after]: [Bonds; 2],
    grounds: Grounds,
    step: &mut Step<'_>,
) {
    let changes = [
        (
            wanted.near,
            before.near,
            after.near,
            Relation::Near,
            Relation::Far,
        ),
        (
            wanted.with,
            before.with,
            after.with,
            Relation::With,
            Relation::Without,
        ),
        (
            false,
            before.inside,
            after.inside,
            Relation::Inside,
            Relation::Outside,
        ),
    ];
    let told = changes.iter().filter(|change| change.0 || wanted.inside);
    for &(_, was, is, _, broken) in told.clone().rev() {
        if was && !is {
            step.emit_pair(tag, broken, other, grounds);
        }
    }
    for &(_, was, is, made, _) in told {
        if is && !was {
            step.emit_pair(tag, made, other, grounds);
        }
    }
}
