//! Which tags are tied to which, as stored facts.

use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::Time;
use tagwarden_site::DEFAULT_FORGET_AFTER;

use super::Company;
use super::member::{Bonds, Member, Tie};
use super::statement::Statement;
use crate::locate::layout::{Layout, PlaceIx};

mirrors! {
    struct v2::Statement => Statement { tag, container, packed, time }
}

impl Company {
    pub fn facts(&self, layout: &Layout) -> impl Iterator<Item = v2::Companion> {
        let tie = |tie: &Tie| v2::Tie {
            other: Save::save(&tie.other),
            near: tie.bonds.near,
            with: tie.bonds.with,
            inside: tie.bonds.inside,
            confirmed: Save::save(&tie.confirmed),
        };
        self.members.iter().map(move |(epc, member)| v2::Companion {
            epc: Save::save(epc),
            last_read: Save::save(&member.last_read),
            changed: Save::save(&member.stirred),
            place: (member.place)
                .map(|(place, since)| Save::save(&(layout.place_name(place), since))),
            ties: member.ties.iter().map(tie).collect(),
            left_behind: Save::save(&member.left_behind),
        })
    }

    pub fn awaited_statements(&self) -> impl Iterator<Item = v2::Awaited> {
        self.awaited.iter().map(|(key, statements)| v2::Awaited {
            key: Save::save(key),
            statements: Save::save(statements),
        })
    }

    /// [`Self::finish_facts`] must follow the last.
    pub fn take_fact(
        &mut self,
        fact: v2::Companion,
        place: impl Fn(&v2::Text) -> Option<PlaceIx>,
        layout: &Layout,
        now: Time,
    ) {
        let epc = fact.epc.0;
        let tie = |tie: v2::Tie| Tie {
            other: tie.other.load(),
            bonds: Bonds {
                near: tie.near,
                with: tie.with,
                inside: tie.inside,
            },
            confirmed: tie.confirmed.load(),
            doubted: None,
        };
        let member = Member {
            kinds: layout.kinds.of(&epc, &layout.site),
            last_read: fact.last_read.load(),
            place: (fact.place).and_then(|(name, since)| Some((place(&name)?, since.load()))),
            ties: fact.ties.into_iter().map(tie).collect(),
            left_behind: fact.left_behind.load(),
            stirred: fact.changed.load(),
            due: self.timers.set(now, epc.clone()),
            ..Member::default()
        };
        self.by_key.insert(epc.key(), epc.clone());
        self.members.insert(epc, member);
    }

    /// Fills the containers, and forgets the tags that are no longer of a kind that is followed.
    pub fn finish_facts(&mut self, awaited: Vec<v2::Awaited>) {
        let packed = self
            .members
            .iter()
            .filter_map(|(epc, member)| Some((member.container()?.clone(), epc.clone())));
        for (container, epc) in Vec::from_iter(packed) {
            if let Some(container) = self.members.get_mut(&container) {
                container.contents.insert(epc);
            }
        }
        let unfollowed = self.members.iter().filter(|(_, it)| it.kinds.is_empty());
        for epc in Vec::from_iter(unfollowed.map(|(epc, _)| epc.clone())) {
            self.forget(&epc);
        }
        for v2::Awaited { key, statements } in awaited {
            let statements: Vec<Statement> = statements.load();
            if let Some(first) = statements.first() {
                (self.given_up).set(first.time + DEFAULT_FORGET_AFTER, key.clone().load());
                self.awaited.insert(key.load(), statements);
            }
        }
    }
}
