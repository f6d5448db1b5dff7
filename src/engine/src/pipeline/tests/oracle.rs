//! What rules mean, worked out by brute force from the whole history at once.
//!
//! This follows the definitions of the operators and knows nothing of the engine: there is no graph,
//! index or timer. Each operator runs afresh for every assignment of the variables that it binds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tagwarden_model::{Detection, Event, Fact, OutsideEvent, Relation, Span, Time};

use super::term::Term;

/// The oracle gives up on a rule with more occurrences, which would only make the tests slow.
const MOST_OCCURRENCES: usize = 300;

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub when: Term,
    pub within: Span,
    pub context: String,
    pub min_count: Option<u64>,
    pub max_count: Option<u64>,
    pub distinct: Option<String>,
    /// Whether it keeps to the [`SHIFT`].
    pub during: bool,
    pub cooldown: Option<Span>,
}

/// The seconds at which the one schedule starts and ends.
pub const SHIFT: [i64; 2] = [5, 14];

type Bindings = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    // The derived order is by end, then start.
    pub end: Time,
    pub start: Time,
    pub bindings: Bindings,
    pub count: Option<u64>,
    pub periods: Option<Vec<u64>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Match(pub String, pub Occurrence);

impl From<&Detection> for Match {
    fn from(it: &Detection) -> Self {
        let bindings = it
            .bindings
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let occurrence = Occurrence {
            bindings: bindings.collect(),
            count: it.count,
            periods: it.periods.clone(),
            ..over(it.start, it.end)
        };
        Self(it.rule.to_string(), occurrence)
    }
}

impl fmt::Debug for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(rule, it) = self;
        let [start, end] = [it.start, it.end].map(|time| time - Time::default());
        write!(
            f,
            "{rule} {start}..{end} {:?} {:?} {:?}",
            it.bindings, it.count, it.periods
        )
    }
}

fn over(start: Time, end: Time) -> Occurrence {
    Occurrence {
        start,
        end,
        bindings: Bindings::new(),
        count: None,
        periods: None,
    }
}

impl Occurrence {
    fn lies_in(&self, from: Time, to: Time) -> bool {
        from <= self.start && self.end <= to
    }
}

pub struct Oracle<'a> {
    pub rules: &'a [Rule],
    pub history: &'a [Event],
}

/// An operand under one assignment.
enum Operand {
    Occurrences(Vec<Occurrence>),
    Duration(Span),
}

impl Oracle<'_> {
    /// Nothing if there are too many.
    pub fn matches(&self) -> Option<Vec<Match>> {
        let mut matches = Vec::new();
        for rule in self.rules {
            let mut found = self.of_rule(rule)?;
            let mut last_given = BTreeMap::new();
            found.retain(|it| {
                let last = last_given.get(&it.bindings).zip(rule.cooldown);
                let is_given = last.is_none_or(|(&last, cooldown)| it.end - last >= cooldown);
                if is_given {
                    last_given.insert(it.bindings.clone(), it.end);
                }
                is_given
            });
            matches.extend(found.into_iter().map(|it| Match(rule.name.clone(), it)));
        }
        matches.sort();
        Some(matches)
    }

    fn rule(&self, term: &Term) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == term.head)
    }

    fn of_rule(&self, rule: &Rule) -> Option<Vec<Occurrence>> {
        let mut found = self.of_term(&rule.when, rule, rule.distinct.as_deref())?;
        let allowed = rule.min_count.unwrap_or(0)..=rule.max_count.unwrap_or(u64::MAX);
        found.retain(|it| it.count.is_none_or(|count| allowed.contains(&count)));
        let [start, end] = SHIFT.map(second);
        found.retain(|it| !rule.during || (start..end).contains(&it.end));
        Some(found)
    }

    /// The variables that a term binds.
    pub fn binds(&self, term: &Term) -> BTreeSet<String> {
        let of = |args: &[&Term]| args.iter().flat_map(|arg| self.binds(arg)).collect();
        match (&*term.head, &term.args[..]) {
            ("or", args) => args
                .iter()
                .map(|arg| self.binds(arg))
                .reduce(|a, b| &a & &b)
                .unwrap(),
            ("and" | "seq", args) => of(&args.iter().collect::<Vec<_>>()),
            ("not" | "collect" | "tally", [a, .., c]) => of(&[a, c]),
            ("each" | "while", [a, b, _]) => of(&[a, b]),
            ("every", [a, ..]) => of(&[a]),
            ("event", [_, fields @ ..]) => fields
                .iter()
                .map(|field| field.head.clone())
                .filter(|field| !field.contains(' '))
                .collect(),
            ("above" | "below", [_, place, _]) if place.head == "place" => {
                [place.head.clone()].into()
            }
            ("inside" | "outside", [tag, place]) if place.head == "place" => {
                [tag.head.clone(), place.head.clone()].into()
            }
            ("inside" | "outside", [tag, _]) => [tag.head.clone()].into(),
            _ => self
                .rule(term)
                .map(|rule| self.binds(&rule.when))
                .unwrap_or_default(),
        }
    }

    /// The occurrences of a part of `rule`, by end and then start.
    fn of_term(&self, term: &Term, rule: &Rule, distinct: Option<&str>) -> Option<Vec<Occurrence>> {
        let mut found = match (&*term.head, &term.args[..], self.rule(term)) {
            (_, _, Some(other)) => self.of_rule(other)?,
            ("and" | "seq", [first @ .., last], _) if first.len() > 1 => {
                let folded = vec![Term::new(&term.head, first.to_vec()), last.clone()];
                self.of_term(&Term::new(&term.head, folded), rule, None)?
            }
            ("schedule", [_, boundary], _) => {
                let time = second(SHIFT[usize::from(boundary.head == "end")]);
                vec![over(time, time)]
            }
            ("above" | "below", [_, place, limit], _) => {
                self.crossings(&term.head, &place.head, limit.head.parse().unwrap())
            }
            _ if term.is_operator() => self.of_operator(term, rule, distinct)?,
            _ => self
                .history
                .iter()
                .filter_map(|event| primitive(term, event))
                .collect(),
        };
        found.retain(|it| it.end - it.start <= rule.within);
        found.sort();
        (found.len() <= MOST_OCCURRENCES).then_some(found)
    }

    fn crossings(&self, way: &str, wanted: &str, limit: usize) -> Vec<Occurrence> {
        let holds = |place: &str, until: Time| {
            // Of a tag's events at one instant, `outside` comes last.
            let mut moves = BTreeMap::new();
            for event in self.history.iter().filter(|it| it.time <= until) {
                if let Fact::Place {
                    tag,
                    relation,
                    place: own,
                } = &event.fact
                    && own == place
                {
                    let last = moves.entry(tag).or_insert((event.time, *relation));
                    *last = (*last).max((event.time, *relation));
                }
            }
            let count = moves.values().filter(|it| it.1 == Relation::Inside).count();
            if way == "above" {
                count > limit
            } else {
                count < limit
            }
        };
        let moments = self
            .history
            .iter()
            .filter_map(|it| Some((it.time, it.fact.spot()?.as_str())));
        let crossed = BTreeSet::from_iter(moments)
            .into_iter()
            .filter(|&(time, place)| {
                [place, "place"].contains(&wanted)
                    && holds(place, time)
                    && !holds(place, time - Span::from_micros(1))
            });
        let occurrence = |(time, place): (Time, &str)| Occurrence {
            bindings: (wanted == "place")
                .then(|| (wanted.into(), place.into()))
                .into_iter()
                .collect(),
            ..over(time, time)
        };
        crossed.map(occurrence).collect()
    }

    fn of_operator(
        &self,
        term: &Term,
        rule: &Rule,
        distinct: Option<&str>,
    ) -> Option<Vec<Occurrence>> {
        let occurrences = |arg: &Term| match arg.duration() {
            Some(_) => Some(Vec::new()),
            None => self.of_term(arg, rule, None),
        };
        let operands: Vec<Vec<Occurrence>> =
            term.args.iter().map(occurrences).collect::<Option<_>>()?;
        let mut found = Vec::new();
        for assignment in assignments(&self.binds(term), &operands.concat()) {
            let under = |(arg, all): (&Term, &Vec<Occurrence>)| {
                let agreeing = all.iter().filter(|it| agree(&it.bindings, &assignment));
                arg.duration().map_or_else(
                    || Operand::Occurrences(agreeing.cloned().collect()),
                    Operand::Duration,
                )
            };
            let operands: Vec<Operand> = term.args.iter().zip(&operands).map(under).collect();
            let results = operate(&term.head, &operands, rule, distinct);
            found.extend(results.into_iter().map(|it| Occurrence {
                bindings: assignment.clone(),
                ..it
            }));
        }
        Some(found)
    }
}

fn primitive(term: &Term, event: &Event) -> Option<Occurrence> {
    let mut found = over(event.time, event.time);
    match (&*term.head, &term.args[..], &event.fact) {
        ("event", [name, fields @ ..], Fact::Outside(outside)) if *outside.name() == name.head => {
            for field in fields {
                match field.head.split(' ').collect::<Vec<_>>()[..] {
                    [left, sign, right] => compares(outside, left, sign, right)
                        .filter(|&holds| holds)
                        .map(drop)?,
                    _ => drop(
                        found
                            .bindings
                            .insert(field.head.clone(), outside.field(&field.head)?.to_string()),
                    ),
                }
            }
        }
        (
            word,
            [x, y],
            Fact::Place {
                tag,
                place,
                relation,
            },
        ) if word == relation.to_string() && (y.head == "place" || y.head == *place) => {
            found.bindings.insert(x.head.clone(), tag.uri());
            found
                .bindings
                .extend((y.head == "place").then(|| (y.head.clone(), place.to_string())));
        }
        _ => return None,
    }
    Some(found)
}

/// Numbers in the cases are whole, or end in `.0`.
fn compares(event: &OutsideEvent, left: &str, sign: &str, right: &str) -> Option<bool> {
    let left = event.field(left)?;
    if let Some(text) = right.strip_prefix('"') {
        return Some((left == text.trim_end_matches('"')) == (sign == "="));
    }
    let whole = |text: &str| text.strip_suffix(".0").unwrap_or(text).parse::<i32>().ok();
    let (left, right) = (
        whole(left)?,
        whole(right).or_else(|| whole(event.field(right)?))?,
    );
    Some(match sign {
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        ">=" => left >= right,
        _ => left != right,
    })
}

pub fn second(number: i64) -> Time {
    Time::default() + Span::from_secs(number)
}

/// Every way of giving each variable a value that it has in any of the `occurrences`.
fn assignments(variables: &BTreeSet<String>, occurrences: &[Occurrence]) -> Vec<Bindings> {
    let mut all = vec![Bindings::new()];
    for variable in variables {
        let values: BTreeSet<&String> = occurrences
            .iter()
            .filter_map(|it| it.bindings.get(variable))
            .collect();
        let extend = |partial: &Bindings| {
            let with = |value: &&String| {
                partial
                    .clone()
                    .into_iter()
                    .chain([(variable.clone(), (*value).clone())])
                    .collect()
            };
            values.iter().map(with).collect::<Vec<Bindings>>()
        };
        all = all.iter().flat_map(extend).collect();
    }
    all.retain(|assignment| agree(assignment, assignment));
    all
}

/// One variable is one object, and `case:a` is another object than `case:b`.
fn agree(left: &Bindings, right: &Bindings) -> bool {
    let class = |variable: &str| variable.split_once(':').map(|(class, _)| class.to_owned());
    left.iter().all(|(x, x_value)| {
        right.iter().all(|(y, y_value)| match x == y {
            true => x_value == y_value,
            false => class(x).is_none() || class(x) != class(y) || x_value != y_value,
        })
    })
}

/// One operator under one assignment.
fn operate(
    operator: &str,
    operands: &[Operand],
    rule: &Rule,
    distinct: Option<&str>,
) -> Vec<Occurrence> {
    use Operand::{Duration, Occurrences as All};

    let is_clear = |b: &[Occurrence], from, to| !b.iter().any(|b| b.lies_in(from, to));
    match (operator, operands) {
        ("or", _) => (operands.iter())
            .flat_map(|operand| {
                if let All(all) = operand {
                    &all[..]
                } else {
                    &[]
                }
            })
            .map(|it| over(it.start, it.end))
            .collect(),
        ("and", [All(a), All(b)]) => both(a, b, rule),
        ("seq", [All(a), All(b)]) => in_sequence(a, b, rule, |_, _| true),
        ("not", [All(a), All(b), All(c)]) => {
            in_sequence(a, c, rule, |a, c| is_clear(b, a.end, c.start))
        }
        ("not", [All(a), All(b), Duration(wait)]) => (a.iter())
            .filter(|a| is_clear(b, a.end, a.end + *wait))
            .map(|a| over(a.start, a.end + *wait))
            .collect(),
        ("not", [Duration(back), All(b), All(c)]) => (c.iter())
            .filter(|c| is_clear(b, c.start - *back, c.start))
            .map(|c| over(c.start, c.end))
            .collect(),
        ("each", [All(a), All(b), c]) => (windows(a, b, c, rule).iter())
            .flat_map(|window| window.holds.iter().map(|b| over(b.start, b.end)))
            .collect(),
        ("while", _) => {
            let endless = Rule {
                within: Span::MAX,
                ..rule.clone()
            };
            operate("each", operands, &endless, distinct)
        }
        ("every", [All(a), Duration(period), c]) => (windows(a, &[], c, rule).iter())
            .flat_map(|window| {
                let ticks = (1..).map(|count| window.opener.end + period.times(count));
                ticks
                    .take_while(|&tick| tick < window.end)
                    .map(|tick| over(tick, tick))
            })
            .collect(),
        ("collect", [All(a), All(b), c]) => counted(windows(a, b, c, rule), None, distinct),
        ("tally", [All(a), Duration(period), All(b), c]) => {
            counted(windows(a, b, c, rule), Some(*period), distinct)
        }
        _ => panic!("these are no operands for {operator}"),
    }
}

/// Pairs `new` with the `waiting` partners that fit, as the context says, and uses them up.
fn pair(
    new: &Occurrence,
    waiting: &mut Vec<&Occurrence>,
    rule: &Rule,
    fits: impl Fn(&Occurrence) -> bool,
) -> Vec<Occurrence> {
    let with = |partner: &Occurrence| over(partner.start.min(new.start), partner.end.max(new.end));
    let fits = |partner: &Occurrence| {
        fits(partner) && with(partner).end - with(partner).start <= rule.within
    };
    let each = waiting
        .iter()
        .filter(|partner| fits(partner))
        .map(|partner| with(partner));
    match &*rule.context {
        "conjunction" => each.collect(),
        "sequence" => {
            let oldest = waiting.iter().position(|partner| fits(partner));
            oldest
                .map(|at| with(waiting.remove(at)))
                .into_iter()
                .collect()
        }
        _ => {
            let together = each.min_by_key(|it| it.start);
            waiting.retain(|partner| !fits(partner));
            together.into_iter().collect()
        }
    }
}

fn in_sequence(
    a: &[Occurrence],
    b: &[Occurrence],
    rule: &Rule,
    allows: impl Fn(&Occurrence, &Occurrence) -> bool,
) -> Vec<Occurrence> {
    let mut waiting = a.iter().collect();
    b.iter()
        .flat_map(|b| pair(b, &mut waiting, rule, |a| a.end < b.start && allows(a, b)))
        .collect()
}

fn both(a: &[Occurrence], b: &[Occurrence], rule: &Rule) -> Vec<Occurrence> {
    let mut turns: Vec<_> = a
        .iter()
        .map(|a| (a, 0))
        .chain(b.iter().map(|b| (b, 1)))
        .collect();
    turns.sort_by_key(|&(it, side)| (it.end, it.start, side));
    let mut waiting = [Vec::new(), Vec::new()];
    let mut found = Vec::new();
    for (new, side) in turns {
        let pairs = pair(new, &mut waiting[1 - side], rule, |_| true);
        if pairs.is_empty() || rule.context == "conjunction" {
            waiting[side].push(new);
        }
        found.extend(pairs);
    }
    found
}

struct Window<'a> {
    opener: &'a Occurrence,
    end: Time,
    is_closed: bool,
    holds: Vec<&'a Occurrence>,
}

fn windows<'a>(
    a: &'a [Occurrence],
    b: &'a [Occurrence],
    c: &Operand,
    rule: &Rule,
) -> Vec<Window<'a>> {
    let mut windows: Vec<Window<'a>> = Vec::new();
    let mut unclaimed: Vec<&Occurrence> = b.iter().collect();
    for opener in a {
        if windows.last().is_some_and(|open| opener.end < open.end) {
            continue;
        }
        let closing = match c {
            Operand::Duration(length) => Some(opener.end + *length),
            Operand::Occurrences(c) => c.iter().find(|c| c.start > opener.end).map(|c| c.end),
        };
        let limit = opener.start + rule.within;
        let closing = closing.filter(|&end| end <= limit);
        let end = closing.unwrap_or(limit);
        let holds = unclaimed
            .extract_if(.., |b| b.lies_in(opener.end, end))
            .collect();
        windows.push(Window {
            opener,
            end,
            is_closed: closing.is_some(),
            holds,
        });
    }
    windows
}

fn counted(
    windows: Vec<Window<'_>>,
    period: Option<Span>,
    distinct: Option<&str>,
) -> Vec<Occurrence> {
    let count = |Window {
                     opener,
                     end,
                     mut holds,
                     ..
                 }: Window<'_>| {
        let mut seen = BTreeSet::new();
        holds.retain(|b| distinct.is_none_or(|variable| seen.insert(&b.bindings[variable])));
        let periods = period.map(|period| {
            let number = |time: Time| (time - opener.end).micros() / period.micros();
            let count_in = |period| holds.iter().filter(|b| number(b.end) == period).count() as u64;
            (0..=number(end)).map(count_in).collect()
        });
        Occurrence {
            count: Some(holds.len() as u64),
            periods,
            ..over(opener.start, end)
        }
    };
    windows
        .into_iter()
        .filter(|window| window.is_closed)
        .map(count)
        .collect()
}
