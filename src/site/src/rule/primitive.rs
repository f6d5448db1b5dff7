//! Reads the primitive events of a rule, checking each name against the site's.

use tagwarden_model::text::{alternatives, suggestion};
use tagwarden_model::{Judgement, Name, Relation, Worded};

use super::syntax::{Form, Term};
use super::{Domain, Expr, Flaw, Leaf, Part, Topic, family};

/// The site's names that rules may use.
#[derive(Debug, Default)]
pub struct Vocabulary {
    pub classes: Vec<Name>,
    pub places: Vec<Name>,
    pub kinds: Vec<Name>,
    pub portals: Vec<Name>,
    pub portal_kinds: Vec<Name>,
    pub inputs: Vec<Name>,
}

pub(super) const WORDS: [&str; 13] = [
    "inside",
    "outside",
    "near",
    "far",
    "with",
    "without",
    "passed",
    "gpi",
    "event",
    "expected",
    "unexpected",
    "cleared",
    "verdict",
];

/// What the `event` field of an `event` record can be. Outside events are not echoed.
pub fn recorded_events() -> impl Iterator<Item = Name> {
    let own = WORDS.into_iter().filter(|&word| word != "event");
    own.map(Name::new_static)
}

/// What an argument turned out to be.
enum Argument {
    Constant(Part, Name),
    Variable(Part, Domain, Name),
}

impl Argument {
    fn part(&self) -> &Part {
        match self {
            Self::Constant(part, _) | Self::Variable(part, ..) => part,
        }
    }
}

/// One position in a primitive event, by the parts that may stand there.
enum Position {
    Any(&'static [Part]),
    /// May be left out.
    Way([&'static str; 2]),
}

impl Vocabulary {
    /// Reads a call of one of the [`WORDS`].
    pub(super) fn primitive(
        &self,
        call: &Term<'_>,
        word: &str,
        terms: &[Term<'_>],
    ) -> Result<std::sync::Arc<Expr>, Vec<Flaw>> {
        let (topic, arguments) = if word == "event" {
            self.outside_event(terms)?
        } else {
            self.built_in(call, word, terms)?
        };
        let mut constants = Vec::new();
        let mut bindings: Vec<((Part, Domain), Name)> = Vec::new();
        for argument in arguments {
            match argument {
                Argument::Constant(part, text) => constants.push((part, text)),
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
        let (bindings, variables) = bindings.into_iter().unzip();
        Ok(Expr::leaf(
            Leaf {
                topic,
                constants,
                bindings,
            },
            variables,
        ))
    }

    fn built_in(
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
                &[TAG, Any(&[Part::Portal]), Way(["in", "out"])],
            ),
            "gpi" => ("input, high", &[Any(&[Part::Input]), Way(["high", "low"])]),
            "verdict" => ("portal, bad", &[SPOT, Way(["ok", "bad"])]),
            "expected" | "unexpected" | "cleared" => ("tag, portal", &[TAG, SPOT]),
            _ => ("tag, place", &[TAG, Any(&[Part::Place, Part::OtherTag])]),
        };
        let required = positions
            .iter()
            .filter(|position| matches!(position, Any(_)))
            .count();
        if !(required..=positions.len()).contains(&terms.len()) {
            let flaw = Flaw::new(
                &call.at,
                format!("`{word}` has the wrong number of arguments"),
            );
            return Err(vec![flaw.help(format!("write it like `{word}({usage})`"))]);
        }
        let arguments = all_of(
            terms
                .iter()
                .zip(positions)
                .map(|(term, position)| self.argument(term, position)),
        )?;
        let topic = match (Relation::from_word(word), Judgement::from_word(word)) {
            (Some(relation), _) if *arguments[1].part() == Part::Place => Topic::Place(relation),
            (Some(relation), _) => Topic::Pair(relation),
            (_, Some(judgement)) => Topic::Judged(judgement),
            _ if word == "passed" => Topic::Passed,
            _ if word == "gpi" => Topic::Gpi,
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
                    format!("expected {}, found `{word}`", alternatives(*ways)),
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
            .help(suggestion(word, known))
    }

    fn constants(&self, part: &Part) -> &[Name] {
        match part {
            Part::Place => &self.places,
            Part::Portal => &self.portals,
            Part::Input => &self.inputs,
            _ => &[],
        }
    }

    fn variables(&self, part: &Part) -> impl Iterator<Item = (&str, Domain)> {
        let (any, some, domain): (_, &[Name], fn(Name) -> Domain) = match part {
            Part::Place => (("place", Domain::Text), &self.kinds, Domain::PlacesOfKind),
            Part::Portal => (
                ("portal", Domain::Text),
                &self.portal_kinds,
                Domain::PortalsOfKind,
            ),
            Part::Input => (("input", Domain::Text), &[], Domain::Class),
            _ => (("tag", Domain::Tag), &self.classes, Domain::Class),
        };
        std::iter::once(any).chain(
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
        Ok((
            Topic::Outside(name.into()),
            all_of(terms[1..].iter().map(|term| self.field(term)))?,
        ))
    }

    fn field(&self, term: &Term<'_>) -> Result<Argument, Flaw> {
        let part = |field: &str| Part::Field(field.to_lowercase().into());
        match term.form {
            Form::Filter(_, "") => Err(Flaw::new(
                &term.at,
                "an empty field is an absent one, so this never matches",
            )),
            Form::Filter(field, text) => Ok(Argument::Constant(part(field), text.into())),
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
                "expected a field, or `field = \"text\"`",
            )),
        }
    }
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
