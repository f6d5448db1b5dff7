//! A set of rules and a history, and how to put them through the engine.

use std::fmt::{self, Write};

use tagwarden_model::json::ToJson;
use tagwarden_model::{Body, Event, Span, Status, Time};
use tagwarden_site::{Invalid, Site, Source};

use super::Found;
use super::oracle::{Match, Oracle, Rule, SHIFT, second};
use crate::pipeline::{Engine, Outcome};
use crate::{Arrival, Input};

pub const MAX_LATENESS: Span = Span::from_secs(3);

const SITE: &str = r#"
class = [{ name = "case", epc = ["urn:epc:pat:sgtin-96:*.*.*.*"] }]
place = [{ name = "east" }, { name = "west" }]
"#;

#[derive(Clone, Copy, Debug)]
pub enum Emit {
    Settled,
    Eager,
}

#[derive(Clone)]
pub struct Case {
    /// Each may use those before it.
    pub rules: Vec<Rule>,
    /// Each with its delay.
    pub events: Vec<(Event, Span)>,
}

impl Case {
    /// Nothing for a case that cannot be used.
    pub fn expected(&self) -> Option<Vec<Match>> {
        if self.is_refused() {
            return None;
        }
        let history: Vec<Event> = self.events.iter().map(|(event, _)| event.clone()).collect();
        Oracle {
            rules: &self.rules,
            history: &history,
        }
        .matches()
        .map(|matches| self.comparable(matches))
    }

    /// The detections with one status, in the form that [`Self::expected`] has.
    pub fn matches(&self, found: &Found, status: Status) -> Vec<Match> {
        let wanted = found.iter().filter(|(_, it)| it.status == status);
        self.comparable(wanted.map(|(_, it)| Match::from(it)).collect())
    }

    /// Counts are defined only for a rule that ends in `collect` or `tally`.
    fn comparable(&self, mut matches: Vec<Match>) -> Vec<Match> {
        for Match(name, it) in &mut matches {
            let counts =
                |rule: &Rule| rule.name == *name && matches!(&*rule.when.head, "collect" | "tally");
            if !self.rules.iter().any(counts) {
                (it.count, it.periods) = (None, None);
            }
        }
        matches.sort();
        matches
    }

    fn rules_as_toml(&self, emit: Emit) -> String {
        let mut toml = String::new();
        for rule in &self.rules {
            let keys = [
                ("name", Some(format!("'{}'", rule.name))),
                ("when", Some(format!("'{}'", rule.when))),
                ("within", Some(format!("'{}'", rule.within))),
                ("context", Some(format!("'{}'", rule.context))),
                (
                    "emit",
                    matches!(emit, Emit::Eager).then(|| "'eager'".into()),
                ),
                ("during", rule.during.then(|| "'shift'".into())),
                (
                    "cooldown",
                    rule.cooldown.map(|length| format!("'{length}'")),
                ),
                ("min_count", rule.min_count.map(|count| count.to_string())),
                ("max_count", rule.max_count.map(|count| count.to_string())),
                (
                    "distinct",
                    rule.distinct
                        .as_ref()
                        .map(|variable| format!("'{variable}'")),
                ),
            ];
            toml.push_str("[[rule]]\n");
            for (key, value) in keys {
                value
                    .into_iter()
                    .for_each(|value| writeln!(toml, "{key} = {value}").unwrap());
            }
        }
        toml
    }

    fn site(&self, emit: Emit) -> Result<Site, Invalid> {
        let rules = self.rules_as_toml(emit);
        let [from, to] = SHIFT.map(|second| format!("00:00:{second:02}"));
        let shift = format!("schedule = [{{ name = 'shift', from = {from}, to = {to} }}]");
        let text = format!("{SITE}{shift}\nordering.max_lateness = '{MAX_LATENESS}'\n{rules}");
        Site::from_source(Source::new("site.toml", text))
    }

    /// Whether it has the one shape that has a meaning but that `check` refuses: a window that one
    /// tag would close for all other tags of its class.
    fn is_refused(&self) -> bool {
        let has_tags = self
            .rules
            .iter()
            .any(|rule| rule.when.to_string().contains("case:"));
        let says_so = |invalid: Invalid| invalid.to_string().contains("cannot close the windows");
        has_tags && self.site(Emit::Settled).is_err_and(says_so)
    }

    fn engine(&self, emit: Emit) -> Engine {
        let site = self
            .site(emit)
            .unwrap_or_else(|invalid| panic!("{invalid}\n{self}"));
        Engine::new(site.into())
    }

    fn arrivals(&self) -> Vec<Arrival> {
        let arrival = |(event, delay): &(Event, Span)| Arrival {
            at: event.time + *delay,
            input: Input::Event(event.clone().into()),
        };
        let mut arrivals: Vec<Arrival> = self.events.iter().map(arrival).collect();
        arrivals.sort_by_key(|arrival| arrival.at);
        // The clock runs through the whole shift, whatever the delays.
        let last = arrivals.last().map_or(Time::default(), |last| last.at);
        let (first, last) = (Time::default(), last.max(second(SHIFT[1])));
        arrivals.insert(
            0,
            Arrival {
                at: first,
                input: Input::Tick,
            },
        );
        arrivals.push(Arrival {
            at: last,
            input: Input::End,
        });
        arrivals
    }

    /// The detections, in the order in which the engine gives them.
    pub fn run(&self, emit: Emit) -> Found {
        let (mut engine, mut outcome) = (self.engine(emit), Outcome::default());
        for arrival in self.arrivals() {
            engine.handle(arrival, &mut outcome);
        }
        detections(outcome)
    }

    /// What eager rules have given by the time that the last event has arrived.
    pub fn run_to_last_arrival(&self) -> Found {
        let (mut engine, mut outcome) = (self.engine(Emit::Eager), Outcome::default());
        for arrival in self.arrivals().into_iter().take(1 + self.events.len()) {
            engine.handle(arrival, &mut outcome);
        }
        detections(outcome)
    }

    /// As [`Self::run`], with a tick at each deadline and a restart before every third input.
    pub fn run_interrupted(&self, emit: Emit) -> Found {
        let (mut engine, mut outcome) = (self.engine(emit), Outcome::default());
        for (number, arrival) in self.arrivals().into_iter().enumerate() {
            while let Some(at) = engine.deadline().filter(|&at| at < arrival.at) {
                engine.handle(
                    Arrival {
                        at,
                        input: Input::Tick,
                    },
                    &mut outcome,
                );
                assert_ne!(
                    engine.deadline(),
                    Some(at),
                    "a tick leaves its deadline standing"
                );
            }
            if number % 3 == 2 {
                engine = engine.saved_and_restored();
            }
            engine.handle(arrival, &mut outcome);
        }
        detections(outcome)
    }

    /// Events of equal time also arrive in the opposite order.
    pub fn without_delays(&self) -> Self {
        let events = self
            .events
            .iter()
            .rev()
            .map(|(event, _)| (event.clone(), Span::ZERO));
        Self {
            rules: self.rules.clone(),
            events: events.collect(),
        }
    }

    /// With rules whose matches no further event can undo.
    pub fn monotone(mut self) -> Self {
        for rule in &mut self.rules {
            rule.when = rule.when.monotone();
            rule.context = "conjunction".into();
            (rule.min_count, rule.max_count, rule.distinct) = (None, None, None);
            rule.cooldown = None;
        }
        self
    }

    /// With `wanted` and the rules that it is built on.
    pub fn with_only(&self, wanted: &Rule) -> Self {
        let mut rules: Vec<Rule> = Vec::new();
        for rule in self.rules.iter().rev() {
            if rule.name == wanted.name || rules.iter().any(|kept| kept.when.mentions(&rule.name)) {
                rules.insert(0, rule.clone());
            }
        }
        Self {
            rules,
            events: self.events.clone(),
        }
    }

    /// The cases that are one step simpler.
    pub fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            let mut case = self.clone();
            change(&mut case);
            simpler.push(case);
        };
        for (at, rule) in self.rules.iter().enumerate() {
            if !self
                .rules
                .iter()
                .any(|other| other.when.mentions(&rule.name))
            {
                add(&|case| drop(case.rules.remove(at)));
            }
            if rule.during || rule.cooldown.is_some() {
                add(&|case| {
                    case.rules[at] = Rule {
                        during: false,
                        cooldown: None,
                        ..rule.clone()
                    }
                });
            }
            // These keys need the operator that they are on, and the variables below it.
            if rule.min_count.or(rule.max_count).is_some() || rule.distinct.is_some() {
                add(&|case| {
                    let rule = &mut case.rules[at];
                    (rule.min_count, rule.max_count, rule.distinct) = (None, None, None);
                });
            } else if self.rules[at..]
                .iter()
                .all(|later| later.distinct.is_none())
            {
                for when in rule.when.simpler() {
                    add(&|case| case.rules[at].when = when.clone());
                }
            }
        }
        for (at, (_, delay)) in self.events.iter().enumerate() {
            add(&|case| drop(case.events.remove(at)));
            if *delay > Span::ZERO {
                add(&|case| case.events[at].1 = Span::ZERO);
            }
        }
        simpler
    }
}

fn detections(outcome: Outcome) -> Found {
    let detections = outcome
        .records
        .into_iter()
        .filter_map(|record| match record.body {
            Body::Detection(detection) => Some((record.id, detection)),
            Body::Late(late) => panic!("nothing is delayed beyond the bound, yet {late:?}"),
            _ => None,
        });
    detections.collect()
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.rules_as_toml(Emit::Settled))?;
        let mut events = self.events.clone();
        events.sort();
        events
            .iter()
            .try_for_each(|(event, delay)| writeln!(f, "{} delayed {delay}", event.to_json()))
    }
}
