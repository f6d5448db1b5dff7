//! Reads the primitive events of a rule, checking each name against the site's.

use tagwarden_model::text::alternatives;
use tagwarden_model::{Judgement, Name, Relation, Worded};

use super::syntax::{Form, Term};
use super::{
    Comparator, Comparison, Domain, Expr, Flaw, Leaf, Number, Part, Side, Topic, family, number,
};
use crate::advice::Adviser;

/// The site's names that rules may use.
#[derive(Debug, Default)]
pub struct Vocabulary {
    pub classes: Vec<Name>,
    pub places: Vec<Name>,
    pub kinds: Vec<Name>,
    pub portals: Vec<Name>,
    pub portal_kinds: Vec<Name>,
    pub inputs: Vec<Name>,
    pub readers: Vec<Name>,
    pub schedules: Vec<Name>,
    pub encoders: Vec<Name>,
    pub adviser: Adviser,
}

pub(super) const WORDS: [&str; 19] = [
    "inside",
    "outside",
    "near",
    "far",
    "with",
    "without",
    "passed",
    "gpi",
    "expected",
    "unexpected",
    "cleared",
    "verdict",
    "duplicate",
    "event",
    "above",
    "below",
    "schedule",
    "health",
    "encoded",
];

/// The fields of a tag's events that are words of its memory, which can also be variables.
pub(super) const MEMORY_FIELDS: [&str; 3] = ["tid", "user", "other_tid"];

/// What the `event` field of an `event` record can be. The other events get no such record.
pub fn recorded_events() -> impl Iterator<Item = Name> {
    let own = WORDS.into_iter().take_while(|&word| word != "event");
    own.map(Name::new)
}

/// What an argument turned out to be.
enum Argument {
    Constant(Part, Name),
    Variable(Part, Domain, Name),
    Comparison(Comparison),
}

/// One position in a primitive event, by the parts that may stand there.
enum Position {
    Any(&'static [Part]),
    /// The last may be left out.
    Way(&'static [&'static str]),
}

impl Vocabulary {
    /// Reads a call of one of the [`WORDS`].
    pub(super) fn primitive(
        &self,
        call: &Term<'_>,
        word: &str,
        terms: &[Term<'_>],
    ) -> Result<std::sync::Arc<Expr>, Vec<Flaw>> {
        let (topic, arguments) = match word {
            "event" => self.outside_event(terms)?,
            _ => self.built_in(call, word, terms)?,
        };
        let (mut constants, mut comparisons) = (Vec::new(), Vec::new());
        let mut bindings: Vec<((Part, Domain), Name)> = Vec::new();
        for argument in arguments {
            match argument {
                Argument::Constant(part, text) => constants.push((part, text)),
                Argument::Comparison(comparison) => comparisons.push(comparison),
                Argument::Variable(part, domain, name) => {
                    if bindings
                        .iter()
                        .any(|((known, _), variable)| *variable == name || *known == part)
                    {
                        let help = format!(
                            "`{0}:a` and `{0}:b` are two different objects, and a field binds one",
                            family(&name)
                        );
                        return Err(vec![
                            Flaw::new(
                                &call.at,
                                format!("`{}` stands twice in one event", family(&name)),
                            )
                            .help(help),
                        ]);
                    }
                    bindings.push(((part, domain), name));
                }
            }
        }
        constants.sort();
        bindings.sort();
        comparisons.sort_by_cached_key(Comparison::to_string);
        let (bindings, variables) = bindings.into_iter().unzip();
        Ok(Expr::leaf(
            Leaf {
                topic,
                constants,
                bindings,
                comparisons,
            },
            variables,
        ))
    }

    /// Its variables for the tag's memory, and then its comparisons, follow its other arguments.
    fn built_in(
        &self,
        call: &Term<'_>,
        word: &str,
        terms: &[Term<'_>],
    ) -> Result<(Topic, Vec<Argument>), Vec<Flaw>> {
        let is_plain = |term: &&Term<'_>| !matches!(term.form, Form::Comparison(..));
        let (terms, tests) = terms.split_at(terms.iter().take_while(is_plain).count());
        if let Some(term) = tests.iter().find(is_plain) {
            let flaw = Flaw::new(&term.at, "an event's comparisons come last");
            return Err(vec![split_number(term).unwrap_or(flaw)]);
        }
        // In a position that cannot be left out, such a word is the name of a class or a place.
        let is_memory = |term: &&Term<'_>| matches!(term.form, Form::Word(it) if MEMORY_FIELDS.contains(&family(it)));
        let memory = terms
            .iter()
            .skip(required(word))
            .rev()
            .take_while(is_memory)
            .count();
        let (terms, memory) = terms.split_at(terms.len() - memory);
        let (topic, mut arguments) = match (word, terms) {
            ("above" | "below", [class, place, limit]) => {
                self.threshold(word, class, place, limit)?
            }
            ("above" | "below", _) => return Err(wrong_count(call, word, "pallet, place, 10")),
            _ => self.positional(call, word, terms)?,
        };
        arguments.extend(all_of(memory.iter().map(|term| self.memory(&topic, term)))?);
        arguments.extend(all_of(tests.iter().map(|term| self.field(&topic, term)))?);
        Ok((topic, arguments))
    }

    fn memory(&self, topic: &Topic, term: &Term<'_>) -> Result<Argument, Flaw> {
        let variable = term.text().unwrap_or_default();
        let field = family(variable);
        if !topic.fields().contains(&field) {
            return Err(Flaw::new(
                &term.at,
                format!("this event has no field `{field}`"),
            ));
        }
        let mut kinds = [&self.classes, &self.kinds, &self.portal_kinds]
            .into_iter()
            .flatten();
        if kinds.any(|it| it == field) {
            let message =
                format!("`{field}` is a class or kind of this site, and not the tag's memory");
            let help = format!("rename it, or test the memory like `{field} = \"0001\"`");
            return Err(Flaw::new(&term.at, message).help(help));
        }
        Ok(Argument::Variable(
            Part::Field(field.into()),
            Domain::Text,
            variable.into(),
        ))
    }

    /// The class says what is counted, and is no variable.
    fn threshold(
        &self,
        word: &str,
        class: &Term<'_>,
        place: &Term<'_>,
        limit: &Term<'_>,
    ) -> Result<(Topic, Vec<Argument>), Vec<Flaw>> {
        use Comparator::{AtLeast, AtMost, Greater, Less};

        let class = match class.text().unwrap_or_default() {
            "tag" => Ok(None),
            name if self.classes.iter().any(|it| it == name) => Ok(Some(name.into())),
            name => Err(self.unknown(class, name, &[Part::Tag])),
        };
        let (least, before, after) = match word {
            "above" => (0, AtMost, Greater),
            _ => (1, AtLeast, Less),
        };
        let count = (limit.text().and_then(|it| it.parse::<u32>().ok()))
            .filter(|&count| count >= least)
            .ok_or_else(|| {
                Flaw::new(
                    &limit.at,
                    format!("expected a whole number from {least} up"),
                )
            });
        match (
            class,
            self.argument(place, &Position::Any(&[Part::Place])),
            count,
        ) {
            (Ok(class), Ok(place), Ok(count)) => {
                let test = |field: &str, comparator| {
                    let (field, right) = (field.into(), Side::Number(Number::Whole(count.into())));
                    Argument::Comparison(Comparison {
                        field,
                        comparator,
                        right,
                    })
                };
                Ok((
                    Topic::Count(class),
                    vec![place, test("previous", before), test("count", after)],
                ))
            }
            (class, place, count) => Err([class.err(), place.err(), count.err()]
                .into_iter()
                .flatten()
                .collect()),
        }
    }

    fn positional(
        &self,
        call: &Term<'_>,
        word: &str,
        terms: &[Term<'_>],
    ) -> Result<(Topic, Vec<Argument>), Vec<Flaw>> {
        use Position::{Any, Way};
        const TAG: Position = Any(&[Part::Tag]);
        const SPOT: Position = Any(&[Part::Portal, Part::Place]);
        let (usage, positions): (&str, &[Position]) = match word {
            "with" | "without" => ("case, pallet", &[TAG, Any(&[Part::OtherTag])]),
            "passed" => (
                "tag, portal, out",
                &[TAG, Any(&[Part::Portal]), Way(&["in", "out"])],
            ),
            "gpi" => ("input, high", &[Any(&[Part::Input]), Way(&["high", "low"])]),
            "verdict" => ("portal, bad", &[SPOT, Way(&["ok", "bad"])]),
            "expected" | "unexpected" | "cleared" => ("tag, portal", &[TAG, SPOT]),
            "schedule" => (
                "night, start",
                &[Any(&[Part::Schedule]), Way(&["start", "end"])],
            ),
            "health" => (
                "reader, down",
                &[Any(&[Part::Reader]), Way(&["up", "down", "degraded"])],
            ),
            "encoded" => (
                "tag, encoder, ok",
                &[TAG, Any(&[Part::Encoder]), Way(&["ok", "failed"])],
            ),
            "duplicate" => ("tag, reader", &[TAG, Any(&[Part::Reader])]),
            _ => ("tag, place", &[TAG, Any(&[Part::Place, Part::OtherTag])]),
        };
        if !(required(word)..=positions.len()).contains(&terms.len()) {
            return Err(wrong_count(call, word, usage));
        }
        let arguments = all_of(
            terms
                .iter()
                .zip(positions)
                .map(|(term, position)| self.argument(term, position)),
        )?;
        let is_at_a_place = matches!(
            arguments.get(1),
            Some(Argument::Constant(Part::Place, _) | Argument::Variable(Part::Place, ..))
        );
        let topic = match (Relation::from_word(word), Judgement::from_word(word), word) {
            (Some(relation), ..) if is_at_a_place => Topic::Place(relation),
            (Some(relation), ..) => Topic::Pair(relation),
            (_, Some(judgement), _) => Topic::Judged(judgement),
            (.., "passed") => Topic::Passed,
            (.., "gpi") => Topic::Gpi,
            (.., "schedule") => Topic::Schedule,
            (.., "health") => Topic::Health,
            (.., "encoded") => Topic::Encoded,
            (.., "duplicate") => Topic::Duplicate,
            _ => Topic::Verdict,
        };
        Ok((topic, arguments))
    }

    /// A bare word is a variable if it can be one, and quoted text is always a constant.
    fn argument(&self, term: &Term<'_>, position: &Position) -> Result<Argument, Flaw> {
        let (Form::Word(word) | Form::Quoted(word)) = term.form else {
            return Err(Flaw::new(&term.at, "expected a name here"));
        };
        let parts = match position {
            Position::Any(parts) => *parts,
            Position::Way(ways) if ways.contains(&word) => {
                return Ok(Argument::Constant(Part::Way, word.into()));
            }
            Position::Way(ways) => {
                return Err(Flaw::new(
                    &term.at,
                    format!(
                        "expected {}, found `{word}`",
                        alternatives(ways.iter().copied())
                    ),
                ));
            }
        };
        let variable = parts
            .iter()
            .filter(|_| matches!(term.form, Form::Word(_)))
            .find_map(|part| {
                let (_, domain) = self
                    .variables(part)
                    .find(|(name, _)| *name == family(word))?;
                Some(Argument::Variable(part.clone(), domain, word.into()))
            });
        let constant = || {
            let part = parts
                .iter()
                .find(|part| self.constants(part).iter().any(|name| name == word))?;
            Some(Argument::Constant(part.clone(), word.into()))
        };
        variable
            .or_else(constant)
            .ok_or_else(|| self.unknown(term, word, parts))
    }

    fn unknown(&self, term: &Term<'_>, word: &str, parts: &[Part]) -> Flaw {
        let noun = |part: &Part| match part {
            Part::Place => "place",
            Part::Portal => "portal",
            Part::Input => "reader input",
            Part::Reader => "reader",
            Part::Schedule => "schedule",
            Part::Encoder => "encoder",
            _ => "class",
        };
        let nouns: Vec<&str> = parts.iter().map(noun).collect();
        let known = parts.iter().flat_map(|part| {
            self.constants(part)
                .iter()
                .map(Name::as_str)
                .chain(self.variables(part).map(|(name, _)| name))
        });
        Flaw::new(&term.at, format!("unknown {} `{word}`", nouns.join(" or ")))
            .help(self.adviser.suggestion(word, known))
    }

    pub(super) fn constants(&self, part: &Part) -> &[Name] {
        match part {
            Part::Place => &self.places,
            Part::Portal => &self.portals,
            Part::Input => &self.inputs,
            Part::Reader => &self.readers,
            Part::Schedule => &self.schedules,
            Part::Encoder => &self.encoders,
            _ => &[],
        }
    }

    fn variables(&self, part: &Part) -> impl Iterator<Item = (&str, Domain)> {
        let (any, some, domain): (_, &[Name], fn(Name) -> Domain) = match part {
            Part::Place => (
                Some(("place", Domain::Text)),
                &self.kinds,
                Domain::PlacesOfKind,
            ),
            Part::Portal => (
                Some(("portal", Domain::Text)),
                &self.portal_kinds,
                Domain::PortalsOfKind,
            ),
            Part::Input => (Some(("input", Domain::Text)), &[], Domain::Class),
            Part::Reader => (Some(("reader", Domain::Text)), &[], Domain::Class),
            Part::Encoder => (Some(("encoder", Domain::Text)), &[], Domain::Class),
            Part::Schedule => (None, &[], Domain::Class),
            _ => (Some(("tag", Domain::Tag)), &self.classes, Domain::Class),
        };
        any.into_iter().chain(
            some.iter()
                .map(move |name| (name.as_str(), domain(name.clone()))),
        )
    }

    fn outside_event(&self, terms: &[Term<'_>]) -> Result<(Topic, Vec<Argument>), Vec<Flaw>> {
        let (Form::Word(name) | Form::Quoted(name)) = terms[0].form else {
            return Err(vec![Flaw::new(
                &terms[0].at,
                "expected the name of an outside event",
            )]);
        };
        let follows_a_number = |pair: &[Term<'_>]| match &pair[0].form {
            Form::Comparison(_, comparator, _) if *comparator != Comparator::Equal => {
                split_number(&pair[1])
            }
            _ => None,
        };
        if let Some(flaw) = terms.windows(2).find_map(follows_a_number) {
            return Err(vec![flaw]);
        }
        let topic = Topic::Outside(name.into());
        let fields = all_of(terms[1..].iter().map(|term| self.field(&topic, term)))?;
        Ok((topic, fields))
    }

    fn field(&self, topic: &Topic, term: &Term<'_>) -> Result<Argument, Flaw> {
        let part = |field: &str| Part::Field(field.to_lowercase().into());
        match term.form {
            Form::Comparison(field, comparator, ref right) => match (comparator, right.text()) {
                (Comparator::Equal, Some("")) => Err(Flaw::new(
                    &term.at,
                    "an empty field is an absent one, so this never matches",
                )),
                (Comparator::Equal, Some(text)) if matches!(topic, Topic::Outside(_)) => {
                    Ok(Argument::Constant(part(field), text.into()))
                }
                _ => (self.comparison(topic, &term.at, (field, comparator, right)))
                    .map(Argument::Comparison),
            },
            Form::Word(variable) | Form::Quoted(variable) => {
                let names_tags = self
                    .variables(&Part::Tag)
                    .any(|(name, _)| name == family(variable));
                let domain = if names_tags {
                    Domain::Tag
                } else {
                    Domain::Text
                };
                Ok(Argument::Variable(
                    part(family(variable)),
                    domain,
                    variable.into(),
                ))
            }
            Form::Call(..) => Err(Flaw::new(
                &term.at,
                "expected a field, or a comparison like `kg > 1200`",
            )),
        }
    }
}

/// How many of an event's positions cannot be left out.
fn required(word: &str) -> usize {
    match word {
        "gpi" | "verdict" | "schedule" | "health" | "duplicate" => 1,
        "above" | "below" => 3,
        _ => 2,
    }
}

fn wrong_count(call: &Term<'_>, word: &str, usage: &str) -> Vec<Flaw> {
    let flaw = Flaw::new(
        &call.at,
        format!("`{word}` has the wrong number of arguments"),
    );
    vec![flaw.help(format!("write it like `{word}({usage})`"))]
}

/// For a term after a comparison, if it is the rest of a number like `1,200` or `0,9`.
fn split_number(term: &Term<'_>) -> Option<Flaw> {
    matches!(term.form, Form::Word(word) if number(word).is_some()).then(|| {
        Flaw::new(&term.at, "a number cannot hold a comma")
            .help("write it like `1200` or `0.9`".to_owned())
    })
}

/// Every value, or else every flaw.
fn all_of<T>(results: impl Iterator<Item = Result<T, Flaw>>) -> Result<Vec<T>, Vec<Flaw>> {
    let mut flaws = Vec::new();
    let values = results
        .filter_map(|result| result.map_err(|flaw| flaws.push(flaw)).ok())
        .collect();
    if flaws.is_empty() {
        Ok(values)
    } else {
        Err(flaws)
    }
}
