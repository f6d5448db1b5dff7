//! Reads a rule's operators: what each takes, and where a duration may stand.

use std::sync::Arc;

use tagwarden_model::Span;
use tagwarden_model::text::suggestion;

use super::Reading;
use crate::rule::syntax::{Form, Term};
use crate::rule::{Counting, Expr, Flaw, Gives, MAX_DEPTH, Operator, too_deep};

pub(super) const WORDS: [&str; 9] = [
    "or", "and", "seq", "not", "each", "while", "every", "collect", "tally",
];

/// A tally's record lists every period, so their number is bounded.
const MAX_PERIODS: i64 = 100_000;

/// Faster ticks could come more quickly than they can be handled, and hold up every other rule.
const SHORTEST_TICK: Span = Span::from_millis(1);

impl Reading<'_, '_> {
    pub(super) fn operator(
        &mut self,
        call: &Term<'_>,
        word: &str,
        terms: &[Term<'_>],
        depth: usize,
    ) -> Option<Arc<Expr>> {
        if !matches!(word, "or" | "while") {
            self.needs_within
                .get_or_insert((call.at.start..call.at.start + word.len(), word.into()));
        }
        let context = self.draft.context;
        let (operator, operands): (Option<Operator>, Vec<&Term<'_>>) = match (word, terms) {
            ("or", [_, _, ..]) => (Some(Operator::Or), terms.iter().collect()),
            ("and", [_, _, ..]) => (Some(Operator::And(context)), terms.iter().collect()),
            ("seq", [_, _, ..]) => (Some(Operator::Seq(context)), terms.iter().collect()),
            ("not", [a, b, c]) if self.is_duration(a) => {
                (self.duration(a).map(Operator::NotBefore), vec![b, c])
            }
            ("not", [a, b, c]) if self.is_duration(c) => {
                (self.duration(c).map(Operator::NotAfter), vec![a, b])
            }
            ("not", [a, b, c]) => (Some(Operator::NotBetween(context)), vec![a, b, c]),
            ("while", [_, _, c]) if self.is_duration(c) => {
                let flaw = Flaw::new(&c.at, "`while` lasts until an event ends it");
                return self.error(flaw.help("for a fixed time, write `each`".to_owned()));
            }
            ("each" | "while", [a, b, c]) => self.window(Some(Gives::Each), vec![a, b], c),
            ("collect", [a, b, c]) => {
                self.window(Some(Gives::Count(Counting::default())), vec![a, b], c)
            }
            ("every", [a, period, c]) => {
                let gives = self.tick_period(period).map(Gives::Every);
                self.window(gives, vec![a], c)
            }
            ("tally", [a, period, b, c]) => {
                let gives = self.tally_period(period, c).map(|period| {
                    Gives::Count(Counting {
                        period: Some(period),
                        ..Counting::default()
                    })
                });
                self.window(gives, vec![a, b], c)
            }
            _ => return self.error(wrong_count(call, word)),
        };
        // Every operand is read before any is given up on, so that all their errors are shown.
        let operands: Vec<Option<Arc<Expr>>> = operands
            .into_iter()
            .map(|term| self.operand(term, depth))
            .collect();
        let operands: Vec<Arc<Expr>> = operands.into_iter().collect::<Option<_>>()?;
        match operator? {
            operator @ (Operator::And(_) | Operator::Seq(_)) => {
                let mut operands = operands.into_iter();
                let first = operands.next()?;
                operands.try_fold(first, |left, right| {
                    self.node(call, operator.clone(), vec![left, right])
                })
            }
            operator => self.node(call, operator, operands),
        }
    }

    fn node(
        &mut self,
        call: &Term<'_>,
        operator: Operator,
        operands: Vec<Arc<Expr>>,
    ) -> Option<Arc<Expr>> {
        let expr = match call.form {
            Form::Call("while", _) => {
                let operands = operands.into_iter().map(|it| self.bounded(it));
                Expr::node(operator, operands.collect(), self.draft.unbounded())
            }
            _ => Expr::node(operator, operands, self.limits()),
        };
        if expr.depth > MAX_DEPTH {
            return self.error(too_deep(&call.at));
        }
        if let Some((inside, closing)) = closer_of_all_but_one(&expr) {
            let message = format!("`{closing}` cannot close the windows of every other `{inside}`");
            return self.error(Flaw::new(&call.at, message).help(format!(
                "bind `{inside}` in the event that opens the window"
            )));
        }
        self.doubt_node(&expr, call);
        Some(expr)
    }

    fn window<'t>(
        &mut self,
        gives: Option<Gives>,
        mut operands: Vec<&'t Term<'t>>,
        closer: &'t Term<'t>,
    ) -> (Option<Operator>, Vec<&'t Term<'t>>) {
        let closes_after = if self.is_duration(closer) {
            self.positive_duration(closer).map(Some)
        } else {
            operands.push(closer);
            Some(None)
        };
        (
            gives
                .zip(closes_after)
                .map(|(gives, closes_after)| Operator::Window {
                    gives,
                    closes_after,
                }),
            operands,
        )
    }

    fn is_duration(&self, term: &Term<'_>) -> bool {
        matches!(term.form, Form::Word(word) if word.starts_with(|first: char| first.is_ascii_digit()) && !self.resolver.positions.contains_key(word))
    }

    fn duration(&mut self, term: &Term<'_>) -> Option<Span> {
        let Form::Word(word) = term.form else {
            return self.error(Flaw::new(&term.at, "expected a duration, like 10s"));
        };
        match (word.parse::<Span>(), self.draft.within) {
            (Err(error), _) => self.error(Flaw::new(&term.at, error.to_string())),
            (Ok(duration), Some(within)) if duration > within => {
                let flaw = Flaw::new(
                    &term.at,
                    format!("{duration} is longer than the rule's `within` of {within}"),
                );
                self.error(flaw.help(format!("raise `within` to at least {duration}")))
            }
            (Ok(duration), _) => Some(duration),
        }
    }

    fn positive_duration(&mut self, term: &Term<'_>) -> Option<Span> {
        match self.duration(term)? {
            Span::ZERO => self.error(Flaw::new(
                &term.at,
                "this duration must be longer than zero",
            )),
            duration => Some(duration),
        }
    }

    fn tick_period(&mut self, term: &Term<'_>) -> Option<Span> {
        let period = self.positive_duration(term)?;
        if period < SHORTEST_TICK {
            let message = format!("ticks must be at least {SHORTEST_TICK} apart");
            return self.error(Flaw::new(&term.at, message));
        }
        Some(period)
    }

    fn tally_period(&mut self, term: &Term<'_>, closer: &Term<'_>) -> Option<Span> {
        let period = self.positive_duration(term)?;
        let fixed_length = if let Form::Word(word) = closer.form {
            word.parse().ok()
        } else {
            None
        };
        if fixed_length
            .or(self.draft.within)
            .is_some_and(|longest| longest > period.times(MAX_PERIODS))
        {
            let flaw = Flaw::new(
                &term.at,
                format!("a window could hold more than {MAX_PERIODS} of these periods"),
            );
            return self.error(flaw.help("lengthen the period, or shorten `within`".to_owned()));
        }
        Some(period)
    }

    /// Applies `distinct`, `min_count` and `max_count` to the rule's outermost operator.
    pub(super) fn with_counting(&mut self, expr: Arc<Expr>, whole: &Term<'_>) -> Option<Arc<Expr>> {
        let draft = self.draft;
        let keys = [
            ("distinct", draft.distinct.is_some()),
            ("min_count", draft.min_count.is_some()),
            ("max_count", draft.max_count.is_some()),
        ];
        let Some((key, _)) = keys.into_iter().find(|(_, given)| *given) else {
            return Some(expr);
        };
        let mut refuse = |key, message: String, help: Option<String>| {
            self.result
                .errors
                .push((key, Flaw::new(&whole.at, message).help(help)));
            None
        };
        let Operator::Window {
            gives: Gives::Count(counting),
            closes_after,
        } = &expr.operator
        else {
            return refuse(
                key,
                format!("`{key}` needs a rule whose outermost operator is `collect` or `tally`"),
                None,
            );
        };
        let counted = expr.operands[1].expr.binds();
        let distinct = draft.distinct.as_ref().map(|name| {
            counted
                .iter()
                .position(|variable| variable == name)
                .ok_or(name)
        });
        let counting = match distinct.transpose() {
            Ok(distinct) => Counting {
                period: counting.period,
                distinct: distinct.or(counting.distinct),
                min: draft.min_count.max(counting.min),
                max: draft.max_count.into_iter().chain(counting.max).min(),
            },
            Err(name) => {
                let help = suggestion(name, counted.iter().map(|variable| variable.as_str()));
                return refuse(
                    "distinct",
                    format!("the counted event has no variable `{name}`"),
                    help,
                );
            }
        };
        if counting
            .min
            .zip(counting.max)
            .is_some_and(|(min, max)| min > max)
        {
            return refuse(key, "`min_count` is above `max_count`".into(), None);
        }
        let operands = expr
            .operands
            .iter()
            .map(|operand| Arc::clone(&operand.expr))
            .collect();
        Some(Expr::node(
            Operator::Window {
                gives: Gives::Count(counting),
                closes_after: *closes_after,
            },
            operands,
            expr.limits,
        ))
    }
}

fn wrong_count(call: &Term<'_>, word: &str) -> Flaw {
    let usage = match word {
        "not" => "`not(a, b, c)`, `not(a, b, 30s)` or `not(30s, b, c)`".into(),
        "each" | "collect" => format!("`{word}(opener, event, closer)`"),
        "while" => "`while(start, event, end)`".into(),
        "every" => "`every(opener, 10s, closer)`".into(),
        "tally" => "`tally(opener, 10s, event, closer)`".into(),
        _ => format!("`{word}(a, b, ...)`"),
    };
    Flaw::new(
        &call.at,
        format!("`{word}` has the wrong number of operands"),
    )
    .help(format!("write it like {usage}"))
}

/// In `each(a, b(case:x), c(case:y))`, a `c` would close the window of every case but one,
/// including cases not seen yet. Windows are kept by the values that have been seen.
fn closer_of_all_but_one(expr: &Expr) -> Option<(&str, &str)> {
    let (
        Operator::Window {
            gives: Gives::Each, ..
        },
        [opener, contents, closer],
    ) = (&expr.operator, expr.operands.as_slice())
    else {
        return None;
    };
    let unopened = contents
        .slots
        .iter()
        .filter(|slot| !opener.slots.contains(slot) && !closer.slots.contains(slot));
    let mut pairs =
        unopened.flat_map(|&inside| closer.slots.iter().map(move |&closing| (inside, closing)));
    let (inside, closing) = pairs
        .find(|&(inside, closing)| closing >= expr.bound && expr.must_differ(inside, closing))?;
    Some((&expr.variables[inside], &expr.variables[closing]))
}
