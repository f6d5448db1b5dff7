//! From detections to orders for the readers' outputs: lamps, horns and diverters.
//!
//! This stage runs on the arrival clock, since it acts on the world now. Each match makes a claim
//! on an output, which is on while any claim lights it. Every change is made as of the time that
//! it was due, so the orders do not depend on when ticks come.

mod claims;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::HashMap;
use tagwarden_epc::Identifier;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::text::Printable;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Body, Detection, Id, Name, OutputChange, Record, Status, Time};
use tagwarden_site::{Action, Lasts, Release, Shared, Site};
use tracing::warn;

use self::claims::{Claim, Claims, Latch, Value};

/// The most matches of one rule that may hold outputs or wait to. Then the oldest is let go.
const MOST_CLAIMS: usize = if cfg!(test) { 1000 } else { 100_000 };

/// A reader's name and one of its output ports.
type Port = (Name, u16);

pub struct Actuator {
    site: Arc<Site>,
    /// By rule, the positions of the site's actions that it sets or releases.
    concerns: HashMap<Name, Vec<usize>>,
    /// Readers that give one name to a port each are switched together.
    ports: HashMap<Name, Vec<Port>>,
    state: State,
    deadline: Option<Time>,
    throttles: LogThrottles,
}

#[derive(Default)]
struct State {
    /// In the order of the site's actions.
    claims: Vec<Claims>,
    /// The ports that were last ordered on, and until when.
    ordered: BTreeMap<Port, Time>,
}

#[derive(Default)]
struct LogThrottles {
    unknown: Throttle,
    missed: Throttle,
    crowded: Throttle,
}

impl Actuator {
    pub fn new(site: &Arc<Site>) -> Self {
        let claims = vec![Claims::default(); site.actions.len()];
        let ordered = BTreeMap::new();
        Self::assemble(site, State { claims, ordered })
    }

    pub fn save(&self) -> v2::Lamps {
        let rules = self.site.actions.iter().zip(&self.state.claims);
        v2::Lamps {
            rules: rules
                .map(|(action, claims)| claims.save(&action.rule))
                .collect(),
            ordered: Save::save(&self.state.ordered),
        }
    }

    /// If the state was saved under another configuration, [`Self::reload`] must follow.
    pub fn restore(site: &Arc<Site>, stored: v2::Lamps) -> Self {
        let rules = stored.rules.into_iter();
        let mut rules: HashMap<Name, _> = rules.map(|it| (it.rule.0.clone(), it)).collect();
        let restore = |action: &Action| {
            let is_known = |latch: &Latch| releases(action).iter().any(|it| it.rule == latch.rule);
            let can_end =
                |claim: &Claim| claim.ends < Time::MAX || claim.latches.iter().any(is_known);
            let stored = rules.remove(&action.rule);
            stored.map_or_else(Claims::default, |it| Claims::restore(it, can_end))
        };
        let claims = site.actions.iter().map(restore).collect();
        let ordered = stored.ordered.load();
        Self::assemble(site, State { claims, ordered })
    }

    fn assemble(site: &Arc<Site>, state: State) -> Self {
        let mut concerns = HashMap::<Name, Vec<usize>>::default();
        for (position, action) in site.actions.iter().enumerate() {
            let releasers = releases(action).iter().map(|release| &release.rule);
            for rule in BTreeSet::from_iter(releasers.chain([&action.rule])) {
                concerns.entry(rule.clone()).or_default().push(position);
            }
        }
        let mut ports = HashMap::<Name, Vec<Port>>::default();
        for reader in &site.readers {
            for (output, port) in &reader.outputs {
                let port = (reader.name.clone(), *port);
                ports.entry(output.clone()).or_default().push(port);
            }
        }
        Self {
            site: Arc::clone(site),
            deadline: state.claims.iter().filter_map(Claims::deadline).min(),
            throttles: LogThrottles::default(),
            concerns,
            ports,
            state,
        }
    }

    /// A rule whose `set` is unchanged keeps its outputs on, at whichever ports they now have.
    pub fn reload(&mut self, site: &Arc<Site>, orders: &mut Vec<OutputChange>) {
        let mut state = std::mem::take(&mut self.state);
        let carry = |action| {
            let former = self.site.actions.iter().position(|old| old == action);
            former.map_or_else(Claims::default, |at| std::mem::take(&mut state.claims[at]))
        };
        state.claims = site.actions.iter().map(carry).collect();
        *self = Self::assemble(site, state);

        let named: BTreeSet<&Port> = self.ports.values().flatten().collect();
        let unnamed = (self.state.ordered).extract_if(.., |port, _| !named.contains(port));
        orders.extend(unnamed.map(|(port, _)| order(&port, None)));
        let outputs: BTreeSet<Name> = self.ports.keys().cloned().collect();
        self.switch(outputs, orders);
    }

    /// Orders again what is on, at one reader or at all, for a connection that may not know.
    pub fn repeat(&self, reader: Option<&Name>, orders: &mut Vec<OutputChange>) {
        let ordered = self.state.ordered.iter();
        let chosen = ordered.filter(|((own, _), _)| reader.is_none_or(|reader| reader == own));
        orders.extend(chosen.map(|(port, &until)| order(port, Some(until))));
    }

    pub fn has_rules(&self) -> bool {
        !self.concerns.is_empty()
    }

    /// On the arrival clock.
    pub fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    /// Starts and ends all that is due by `now`, each at its own time.
    #[inline]
    pub fn advance(&mut self, now: Time, orders: &mut Vec<OutputChange>) {
        while let Some(due) = self.deadline.filter(|&due| due <= now) {
            self.settle(due, orders);
        }
    }

    /// Acts on the detections among `records`, which were all made at `now`.
    #[inline]
    pub fn take(&mut self, records: &[Record], now: Time, orders: &mut Vec<OutputChange>) {
        let mut acted = false;
        for record in records {
            if let Body::Detection(detection) = &record.body
                && let Some(positions) = self.concerns.get(&detection.rule).cloned()
            {
                if !std::mem::replace(&mut acted, true) {
                    self.advance(now, orders);
                }
                for position in positions {
                    self.act(position, record.id, detection, now);
                }
            }
        }
        if acted {
            self.settle(now, orders);
        }
    }

    fn act(&mut self, position: usize, id: Id, detection: &Detection, now: Time) {
        let site = Arc::clone(&self.site);
        let action = &site.actions[position];
        if action.rule == detection.rule {
            return self.set(position, action, id, detection, now);
        }
        let claims = &mut self.state.claims[position];
        for release in (releases(action).iter()).filter(|it| it.rule == detection.rule) {
            let latch = latch(release, detection);
            match detection.status {
                Status::Provisional => claims.suspend(&latch, id, detection.end),
                Status::Retracted => claims.end_suspension(&latch, id),
                Status::Confirmed => claims.release(&latch, detection.end),
            }
            if let Some(provisional) = detection.confirms {
                claims.end_suspension(&latch, provisional);
            }
        }
    }

    fn set(&mut self, position: usize, action: &Action, id: Id, detection: &Detection, now: Time) {
        let claims = &mut self.state.claims[position];
        if detection.status == Status::Retracted {
            return drop(claims.withdraw(id));
        }
        let starts = match action.after {
            Some(delay) => detection.happened() + delay,
            None if detection.is_delayed() => detection.happened(),
            None => now,
        };
        let mut claim = Claim {
            output: action.output.fill(&detection.bindings),
            matched: detection.end,
            starts: Some(starts),
            ends: Time::MAX,
            latches: (releases(action).iter().map(|it| latch(it, detection))).collect(),
            provisional: (detection.status == Status::Provisional).then_some(id),
        };
        match (&action.lasts, detection.confirms) {
            (Lasts::For(_), Some(_)) => return,
            (Lasts::For(length), None) => claim.ends = starts + *length,
            (Lasts::Until(_), confirms) => {
                if let Some(early) = confirms.and_then(|id| claims.withdraw(id)) {
                    claim.starts = early.starts;
                }
            }
        }
        self.stake(position, claim, now);
    }

    fn stake(&mut self, position: usize, claim: Claim, now: Time) {
        let (claims, throttles) = (&mut self.state.claims[position], &mut self.throttles);
        let (rule, output) = (&self.site.actions[position].rule, claim.output.clone());
        let complain = |throttle: &mut Throttle, problem: &str| {
            if let Some(count) = throttle.hit(now) {
                warn!(%rule, output = %Printable(&output), count, "{problem}");
            }
        };
        if !self.ports.contains_key(&output) {
            let problem = "a match names an output that no reader has";
            return complain(&mut throttles.unknown, problem);
        }
        if claim.ends <= now {
            let problem = "a match was found too late for its pulse, which is not sent";
            return complain(&mut throttles.missed, problem);
        }
        claims.add(claim);
        if claims.len() > MOST_CLAIMS {
            claims.drop_oldest();
            let problem = "too many matches hold outputs, so the oldest lets go; check `until`";
            complain(&mut throttles.crowded, problem);
        }
    }

    /// Brings every claim up to `now`, and orders the outputs that have changed.
    fn settle(&mut self, now: Time, orders: &mut Vec<OutputChange>) {
        let mut touched = BTreeSet::new();
        for claims in &mut self.state.claims {
            claims.advance(now);
            touched.append(&mut claims.touched);
        }
        self.deadline = self.state.claims.iter().filter_map(Claims::deadline).min();
        self.switch(touched, orders);
    }

    fn switch(&mut self, outputs: BTreeSet<Name>, orders: &mut Vec<OutputChange>) {
        let State { claims, ordered } = &mut self.state;
        for output in outputs {
            let until = claims.iter().filter_map(|it| it.lit_until(&output)).max();
            for port in self.ports.get(&output).into_iter().flatten() {
                let before = match until {
                    Some(until) => ordered.insert(port.clone(), until),
                    None => ordered.remove(port),
                };
                if before != until {
                    orders.push(order(port, until));
                }
            }
        }
    }
}

fn releases(action: &Action) -> &[Release] {
    match &action.lasts {
        Lasts::Until(releases) => releases,
        Lasts::For(_) => &[],
    }
}

/// What a match of either rule has for the variables that the two share. Tags are compared by
/// identity, since one rule may have read a tag that the other was sent as a bare SSCC.
fn latch(release: &Release, detection: &Detection) -> Latch {
    let value = |shared: &Shared| {
        let (_, text) = (detection.bindings.iter()).find(|(own, _)| *own == shared.variable)?;
        Some(match shared.is_tag.then(|| Identifier::parse(text)) {
            Some(Ok(tag)) => Value::Tag(tag.key()),
            _ => Value::Text(text.clone()),
        })
    };
    Latch {
        rule: release.rule.clone(),
        values: release.shared.iter().filter_map(value).collect(),
    }
}

/// On until a time, which is `Time::MAX` for a hold, or else off.
fn order((reader, port): &Port, until: Option<Time>) -> OutputChange {
    OutputChange {
        reader: reader.clone(),
        port: *port,
        on: until.is_some(),
        until: until.filter(|&until| until < Time::MAX),
    }
}
