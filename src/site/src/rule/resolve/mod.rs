//! Turns the text of all a site's rules into expressions, following the names that join them.

mod operators;

use std::ops::Range;
use std::sync::Arc;

use ahash::HashMap;
use tagwarden_model::text::closest;
use tagwarden_model::{Name, Span};

use super::syntax::{self, Form, Term};
use super::{
    Context, Expr, Flaw, Limits, MAX_DEPTH, Operator, Vocabulary, lint, primitive, too_deep,
};
use crate::Schedule;

/// A rule as it was written.
#[derive(Debug)]
pub struct Draft<'a> {
    pub name: Name,
    /// Absent if it could not be read, which has been reported.
    pub when: Option<&'a str>,
    pub within: Option<Span>,
    pub context: Context,
    pub max_waiting: usize,
    pub distinct: Option<Name>,
    pub min_count: Option<u64>,
    pub max_count: Option<u64>,
    pub during: Option<Arc<Schedule>>,
}

impl Draft<'_> {
    /// The limits of a node that `within` does not apply to.
    pub fn unbounded(&self) -> Limits {
        Limits {
            within: Span::MAX,
            max_waiting: self.max_waiting,
        }
    }
}

#[derive(Debug, Default)]
pub struct Resolved {
    /// Absent if this rule has an error, or names a rule that has.
    pub expr: Option<Arc<Expr>>,
    /// Each with the key that it is in. Offsets mean something only in `when`.
    pub errors: Vec<(&'static str, Flaw)>,
    pub warnings: Vec<Flaw>,
    /// The primitive events in this rule's own text, and where they are.
    pub leaves: Vec<(Range<usize>, Arc<Expr>)>,
}

/// One result for each draft.
pub fn resolve_all(drafts: &[Draft<'_>], vocabulary: &Vocabulary) -> Vec<Resolved> {
    let mut resolver = Resolver {
        drafts,
        vocabulary,
        positions: drafts
            .iter()
            .map(|draft| draft.name.as_str())
            .zip(0..)
            .collect(),
        results: drafts.iter().map(|_| None).collect(),
        under_way: Vec::new(),
    };
    for position in 0..drafts.len() {
        resolver.rule(position, 0);
    }
    resolver.results.into_iter().flatten().collect()
}

struct Resolver<'a> {
    drafts: &'a [Draft<'a>],
    vocabulary: &'a Vocabulary,
    positions: HashMap<&'a str, usize>,
    results: Vec<Option<Resolved>>,
    /// The rules being resolved, each named by the one before it.
    under_way: Vec<usize>,
}

impl Resolver<'_> {
    fn rule(&mut self, position: usize, depth: usize) -> Option<Arc<Expr>> {
        if self.results[position].is_none() {
            self.under_way.push(position);
            let mut reading = Reading {
                draft: &self.drafts[position],
                resolver: self,
                result: Resolved::default(),
                needs_within: None,
            };
            let expr = reading.whole(depth);
            let result = reading.result;
            self.results[position] = Some(Resolved {
                expr: expr.filter(|_| result.errors.is_empty()),
                ..result
            });
            self.under_way.pop();
        }
        self.results[position].as_ref()?.expr.clone()
    }
}

/// The reading of one rule. A method that returns `None` has reported why.
struct Reading<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    draft: &'a Draft<'a>,
    result: Resolved,
    /// The outermost operator that has to remember something.
    needs_within: Option<(Range<usize>, Name)>,
}

impl Reading<'_, '_> {
    fn whole(&mut self, depth: usize) -> Option<Arc<Expr>> {
        let term = syntax::parse(self.draft.when?)
            .map_err(|flaw| self.error::<()>(flaw))
            .ok()?;
        let expr = self.operand(&term, depth);
        if let (None, Some((at, word))) = (self.draft.within, self.needs_within.take()) {
            let mut help =
                "add the longest time that a match may take, like `within = \"30m\"`".to_owned();
            if word == "each" {
                help += ", or write `while` for a state that lasts until it is ended";
            }
            self.error::<()>(
                Flaw::new(&at, format!("a rule with `{word}` needs `within`")).help(help),
            );
        }
        let expr = self.with_counting(expr?, &term)?;
        let expr = self.bounded(expr);
        self.doubt_comparisons();
        let Some(schedule) = self.draft.during.clone() else {
            return Some(expr);
        };
        let expr = Expr::node(
            Operator::During(schedule),
            vec![expr],
            self.draft.unbounded(),
        );
        self.doubt_node(&expr, &term);
        Some(expr)
    }

    fn doubt_node(&mut self, expr: &Expr, term: &Term<'_>) {
        let flaw = |reason| Flaw::new(&term.at, "this can never match").help(reason);
        self.result.warnings.extend(lint::hopeless(expr).map(flaw));
    }

    fn doubt_comparisons(&mut self) {
        let Resolved {
            leaves, warnings, ..
        } = &mut self.result;
        let all = Vec::from_iter(leaves.iter().map(|(_, leaf)| &**leaf));
        for (at, leaf) in &*leaves {
            warnings.extend(lint::borrowed_field(leaf, &all).map(|field| {
                Flaw::new(
                    at,
                    format!("`{field}` here is this event's own field, and not the variable"),
                )
                .help("a comparison cannot reach into another event".to_owned())
            }));
        }
    }

    /// For another rule that is named where no operator applies this one's `within` to it.
    fn bounded(&self, expr: Arc<Expr>) -> Arc<Expr> {
        match expr.longest > self.limits().within {
            true => Expr::node(Operator::Or, vec![expr], self.limits()),
            false => expr,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            within: self.draft.within.unwrap_or(Span::MAX),
            max_waiting: self.draft.max_waiting,
        }
    }

    fn error<T>(&mut self, flaw: Flaw) -> Option<T> {
        self.result.errors.push(("when", flaw));
        None
    }

    fn operand(&mut self, term: &Term<'_>, depth: usize) -> Option<Arc<Expr>> {
        if depth > MAX_DEPTH {
            return self.error(too_deep(&term.at));
        }
        match &term.form {
            Form::Call(word, terms) if primitive::WORDS.contains(word) => {
                self.primitive(term, word, terms)
            }
            Form::Call(word, terms) if operators::WORDS.contains(word) => {
                self.operator(term, word, terms, depth + 1)
            }
            Form::Call(word, _) => {
                let at = term.at.start..term.at.start + word.len();
                let help = match closest(word, primitive::WORDS.into_iter().chain(operators::WORDS))
                {
                    _ if self.resolver.positions.contains_key(word) => {
                        format!("a rule is named without arguments: `{word}`")
                    }
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None => format!("an outside event is written `event({word}, ...)`"),
                };
                self.error(Flaw::new(&at, format!("unknown operator or event `{word}`")).help(help))
            }
            Form::Word(name) | Form::Quoted(name) => self.named_rule(term, name, depth + 1),
            Form::Comparison(..) => {
                let message = "a comparison belongs inside the event that has the field";
                let help = "write it like `event(weighed, pallet, kg > 1200)`".to_owned();
                self.error(Flaw::new(&term.at, message).help(help))
            }
        }
    }

    fn primitive(&mut self, call: &Term<'_>, word: &str, terms: &[Term<'_>]) -> Option<Arc<Expr>> {
        match self.resolver.vocabulary.primitive(call, word, terms) {
            Ok(leaf) => {
                self.result
                    .leaves
                    .push((call.at.clone(), Arc::clone(&leaf)));
                Some(leaf)
            }
            Err(flaws) => {
                self.result
                    .errors
                    .extend(flaws.into_iter().map(|flaw| ("when", flaw)));
                None
            }
        }
    }

    fn named_rule(&mut self, term: &Term<'_>, name: &str, depth: usize) -> Option<Arc<Expr>> {
        let drafts = self.resolver.drafts;
        let Some(&position) = self.resolver.positions.get(name) else {
            if name.parse::<Span>().is_ok() {
                let help = "a duration can end a window or a `not`, or begin a `not`; `within` bounds the whole rule".to_owned();
                return self.error(
                    Flaw::new(&term.at, "expected an event here, found a duration").help(help),
                );
            }
            let names = drafts.iter().map(|draft| draft.name.as_str());
            let help = match self.resolver.vocabulary.adviser.closest(name, names) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("an outside event is written `event({name})`"),
            };
            return self.error(Flaw::new(&term.at, format!("unknown rule `{name}`")).help(help));
        };
        if let Some(first) = self
            .resolver
            .under_way
            .iter()
            .position(|&rule| rule == position)
        {
            let cycle: Vec<&str> = self.resolver.under_way[first..]
                .iter()
                .map(|&rule| drafts[rule].name.as_str())
                .collect();
            return self.error(Flaw::new(
                &term.at,
                format!("rules form a cycle: {} -> {name}", cycle.join(" -> ")),
            ));
        }
        self.resolver.rule(position, depth)
    }
}
