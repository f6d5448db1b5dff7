//! Applies statements of packing, or keeps them until their tags have been read.

use tagwarden_epc::{Epc, Identifier, TagKey};
use tagwarden_model::OutsideEvent;
use tagwarden_model::text::Printable;
use tagwarden_site::DEFAULT_FORGET_AFTER;
use tracing::warn;

use super::Company;
use super::member::Bonds;
use super::statement::Statement;
use crate::locate::decisions::Reason;
use crate::locate::step::{Grounds, Step};

/// How many tags that have been named but not yet read are waited for.
const MOST_AWAITED: usize = 100_000;
/// How many statements wait for one of them; a container has one for each case.
const MOST_FOR_ONE: usize = 10_000;

impl Company {
    pub fn tell(&mut self, event: &OutsideEvent, step: &mut Step<'_>) {
        if let Some(statement) = Statement::of(event, step.now, &step.layout.site) {
            self.apply(statement, step);
        }
    }

    pub(super) fn apply(&mut self, statement: Statement, step: &mut Step<'_>) {
        if let Err(problem) = self.try_to_apply(&statement, step)
            && !step.decisions.silent
            && let Some(count) = self.throttles.hit(step.now)
        {
            let (tag, container) = (Printable(&statement.tag), Printable(&statement.container));
            warn!(%tag, %container, count, "ignored a statement of packing: {problem}");
        }
    }

    fn try_to_apply(&mut self, statement: &Statement, step: &mut Step<'_>) -> Result<(), String> {
        let [tag, container] = [&statement.tag, &statement.container]
            .map(|text| Identifier::parse(text).map_err(|error| error.to_string()));
        let (tag, container) = (tag?, container?);
        let Some(tag) = self.known(&tag) else {
            return self.postpone(tag.key(), statement, step);
        };
        let Some(container) = self.known(&container) else {
            return self.postpone(container.key(), statement, step);
        };
        let (kinds, site) = (&step.layout.kinds, &step.layout.site);
        if !kinds
            .interest(&kinds.of(&tag, site), &kinds.of(&container, site))
            .inside
        {
            return Err("no class of the container `holds` a class of the tag".into());
        }
        for epc in [&tag, &container] {
            self.enrol(epc, step);
        }
        if statement.packed && self.encloses(&tag, &container) {
            return Err("the tag would be inside itself".into());
        }
        let grounds = Grounds::since(statement.time).with_confidence(1.0);
        let present = self.members[&tag].container().cloned();
        if let Some(present) = present.filter(|it| (*it == container) != statement.packed) {
            self.change(&tag, &present, grounds, step, |tie| {
                tie.bonds = Bonds {
                    near: tie.bonds.near,
                    ..Bonds::default()
                };
            });
        }
        if statement.packed {
            self.change(&tag, &container, grounds, step, |tie| {
                (tie.bonds.near, tie.bonds.inside) = (true, true);
                tie.confirmed = statement.time;
            });
        }
        // What was stated overrules a move made before it.
        let member = &mut self.members[&tag];
        member.seeking &= member.last_move.is_some_and(|it| it.at > statement.time);
        let packed = statement.packed;
        step.note(&tag, Reason::Stated { container, packed });
        Ok(())
    }

    fn known(&self, identifier: &Identifier) -> Option<Epc> {
        let read = self.by_key.get(&identifier.key()).cloned();
        read.or_else(|| identifier.epc())
    }

    /// A GS1 key does not give a tag's bits, so the statement waits for the tag's first read.
    fn postpone(
        &mut self,
        key: TagKey,
        statement: &Statement,
        step: &Step<'_>,
    ) -> Result<(), String> {
        if !self.awaited.contains_key(&key) {
            if self.awaited.len() >= MOST_AWAITED {
                return Err("too many statements are waiting for tags that were never read".into());
            }
            self.given_up
                .set(step.now + DEFAULT_FORGET_AFTER, key.clone());
        }
        let waiting = self.awaited.entry(key).or_default();
        if waiting.len() >= MOST_FOR_ONE {
            return Err("too many statements are waiting for this tag to be read".into());
        }
        waiting.push(statement.clone());
        Ok(())
    }
}
