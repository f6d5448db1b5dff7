//! An event in a timeline, which is written as in a rule, with values in place of variables.

use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_model::text::{alternatives, suggestion};
use tagwarden_model::{
    Chip, Confidence, Contents, Duplicate, Encoded, Event, Excerpt, Fact, Judgement, Memory, Name,
    OutsideEvent, Relation, Spot, Time, Worded, Words,
};
use tagwarden_site::Site;
use tagwarden_site::rule::syntax::{self, Form};
use tagwarden_site::rule::{Comparator, recorded_events};

use super::read::{Mistake, known};
use super::tags::Tags;

struct Reading<'a, 'r> {
    site: &'r Site,
    tags: &'r mut Tags,
    /// Those that have not been used yet.
    fields: Vec<(&'a str, &'a str)>,
}

pub fn read<'a>(
    text: &'a str,
    time: Time,
    tags: &mut Tags,
    site: &Site,
) -> Result<Event, Mistake<'a>> {
    let term = syntax::parse(text).map_err(|flaw| Mistake {
        at: &text[flaw.at],
        message: flaw.message,
        help: flaw.help,
    })?;
    let Form::Call(word, terms) = &term.form else {
        return Err(Mistake::new(
            text,
            "expected an event, `=>` and a detection, or `end`",
        ));
    };
    let (mut names, mut fields) = (Vec::new(), Vec::new());
    for term in terms {
        match (&term.form, term.text()) {
            (Form::Comparison(field, Comparator::Equal, value), _) => {
                fields.extend(value.text().map(|it| (*field, it)))
            }
            (_, Some(name)) => names.push(name),
            _ => {
                return Err(Mistake::new(
                    &text[term.at.clone()],
                    "expected a name, or `field = value`",
                ));
            }
        }
    }
    let mut reading = Reading { site, tags, fields };
    let fact = reading.fact(word, &names)?;
    let confidence = reading.value("confidence")?;
    if confidence.is_some_and(|it| !(0.0..=1.0).contains(&it)) {
        return Err(Mistake::new(text, "`confidence` runs from 0 to 1"));
    }
    let uncertain = reading.value("uncertain")?.unwrap_or(false);
    let memory = match fact.tag().is_some() && !fact.is_about_identity() {
        true => reading.memory()?,
        false => None,
    };
    match reading.fields.first() {
        Some((field, _)) => Err(Mistake::new(
            field,
            format!("`{word}` cannot be given a `{field}`"),
        )),
        None => Ok(Event {
            confidence: confidence.map(Confidence::from_fraction),
            uncertain,
            memory,
            ..Event::exact(time, fact)
        }),
    }
}

impl<'a> Reading<'a, '_> {
    fn fact(&mut self, word: &'a str, names: &[&'a str]) -> Result<Fact, Mistake<'a>> {
        let site = self.site;
        let readers = || site.readers.iter();
        Ok(
            match (
                word,
                names,
                Relation::from_word(word),
                Judgement::from_word(word),
            ) {
                ("event", [name], ..) => self.outside_event(name)?,
                ("passed", [tag, portal, direction @ ..], ..) if direction.len() <= 1 => {
                    Fact::Passed {
                        tag: self.tag(tag)?,
                        portal: known("portal", portal, self.portals())?,
                        direction: direction.first().map(|it| one_of(it)).transpose()?,
                        contents: match (self.value("carried")?, self.value("packed")?) {
                            (Some(carried), Some(packed)) => Some(Contents { carried, packed }),
                            (None, None) => None,
                            _ => {
                                return Err(Mistake::new(
                                    word,
                                    "`carried` and `packed` go together",
                                ));
                            }
                        },
                    }
                }
                ("gpi", [input, level], ..) => {
                    let own = readers().flat_map(|it| &it.inputs).map(|(name, _)| name);
                    let relayed = site.detector.iter().flat_map(|it| &it.inputs);
                    Fact::Gpi {
                        input: known("reader input", input, own.chain(relayed))?,
                        level: one_of(level)?,
                    }
                }
                ("health", [reader, state], ..) => Fact::Health {
                    reader: known("reader", reader, readers().map(|it| &it.name))?,
                    state: one_of(state)?,
                    reason: self.field("reason").map(Name::new),
                },
                ("verdict", [at, result @ ("ok" | "bad")], ..) => Fact::Verdict {
                    at: self.spot(at)?,
                    ok: *result == "ok",
                    load: self.field("load").map(Name::new),
                },
                ("encoded", [tag, encoder, result @ ("ok" | "failed")], ..) => {
                    self.encoded(tag, encoder, *result == "ok")?
                }
                ("duplicate", [tag, reader], ..) => self.duplicate(tag, reader)?,
                (_, [tag, at], _, Some(judgement)) => Fact::Judged {
                    tag: self.tag(tag)?,
                    judgement,
                    at: self.spot(at)?,
                    load: self.field("load").map(Name::new),
                },
                (_, [tag, other], Some(relation), _) => self.relation(tag, relation, other)?,
                _ => return Err(misuse(word)),
            },
        )
    }

    fn outside_event(&mut self, name: &str) -> Result<Fact, Mistake<'a>> {
        let mut fields = Vec::new();
        for (field, value) in std::mem::take(&mut self.fields) {
            let tag =
                (self.tags.find(value, self.site)).map_err(|cause| Mistake::new(value, cause))?;
            let value = tag.map_or(value.into(), |epc| epc.to_string().into());
            fields.push((field.into(), value));
        }
        Ok(Fact::Outside(OutsideEvent::new(name.into(), fields)))
    }

    fn encoded(&mut self, tag: &'a str, encoder: &'a str, ok: bool) -> Result<Fact, Mistake<'a>> {
        const BLANK: [u8; 12] = [0; 12];

        let old_epc = self.field("old_epc").map(|it| self.tag(it)).transpose()?;
        Ok(Fact::Encoded(Box::new(Encoded {
            encoder: known(
                "encoder",
                encoder,
                self.site.encoders.iter().map(|it| &it.name),
            )?,
            job: self.field("job").unwrap_or("1").into(),
            ok,
            epc: Some(self.tag(tag)?),
            old_epc: old_epc.unwrap_or_else(|| Epc::from_bytes(&BLANK)),
            tid: self.value("tid")?,
            reason: self.field("reason").map(Name::new),
        })))
    }

    /// TIDs that are not given are made up.
    fn duplicate(&mut self, tag: &'a str, reader: &'a str) -> Result<Fact, Mistake<'a>> {
        let other_reader = self.field("other_reader").unwrap_or(reader);
        let mut chip = |reader, [tid, antenna]: [&str; 2], serial| {
            let made_up = Words(vec![0xE280, 0, 0, 0, 0, serial]);
            Ok(Chip {
                tid: Excerpt {
                    first: 0,
                    words: self.value(tid)?.unwrap_or(made_up),
                },
                reader: known(
                    "reader",
                    reader,
                    self.site.readers.iter().map(|it| &it.name),
                )?,
                antenna: self.value(antenna)?.unwrap_or(0),
            })
        };
        Ok(Fact::Duplicate(Box::new(Duplicate {
            found: chip(reader, ["tid", "antenna"], 2)?,
            other: chip(other_reader, ["other_tid", "other_antenna"], 1)?,
            epc: self.tag(tag)?,
        })))
    }

    fn memory(&mut self) -> Result<Option<Arc<Memory>>, Mistake<'a>> {
        let excerpt = |words| Excerpt { first: 0, words };
        let memory = Memory {
            tid: self.value("tid")?.map(excerpt),
            user: self.value("user")?.map(excerpt),
            epc: None,
        };
        Ok((memory != Memory::default()).then(|| memory.into()))
    }

    fn relation(
        &mut self,
        tag: &'a str,
        relation: Relation,
        other: &'a str,
    ) -> Result<Fact, Mistake<'a>> {
        let tag = self.tag(tag)?;
        let place = known("place", other, self.site.places.iter().map(|it| &it.name));
        let is_of_tags = matches!(relation, Relation::With | Relation::Without);
        match (place, self.tag(other)) {
            (Ok(place), _) if !is_of_tags => Ok(Fact::Place {
                tag,
                relation,
                place,
            }),
            (_, Ok(other)) => Ok(Fact::Pair {
                tag,
                relation,
                other,
            }),
            (Err(mistake), _) if !is_of_tags => Err(mistake),
            (_, Err(mistake)) => Err(mistake),
        }
    }

    fn tag(&mut self, text: &'a str) -> Result<Epc, Mistake<'a>> {
        (self.tags.require(text, self.site)).map_err(|cause| Mistake::new(text, cause))
    }

    fn portals(&self) -> impl Iterator<Item = &Name> + Clone {
        let relayed = self.site.detector.iter().flat_map(|it| &it.portals);
        self.site.portals.iter().map(|it| &it.name).chain(relayed)
    }

    fn spot(&self, text: &'a str) -> Result<Spot, Mistake<'a>> {
        let places = self.site.places.iter().map(|it| &it.name);
        let name = known("portal or place", text, self.portals().chain(places))?;
        Ok(match self.portals().any(|it| *it == name) {
            true => Spot::Portal(name),
            false => Spot::Place(name),
        })
    }

    fn field(&mut self, name: &str) -> Option<&'a str> {
        let position = self.fields.iter().position(|(field, _)| *field == name)?;
        Some(self.fields.remove(position).1)
    }

    fn value<T: std::str::FromStr>(&mut self, name: &str) -> Result<Option<T>, Mistake<'a>> {
        let read = |text: &'a str| {
            text.parse()
                .map_err(|_| Mistake::new(text, format!("this is no value for `{name}`")))
        };
        self.field(name).map(read).transpose()
    }
}

fn one_of<T: Worded>(word: &str) -> Result<T, Mistake<'_>> {
    let words = T::ALL.iter().map(|it| it.word());
    T::from_word(word)
        .ok_or_else(|| Mistake::new(word, format!("expected {}", alternatives(words))))
}

fn misuse(word: &str) -> Mistake<'_> {
    let usage = match word {
        "event" => "weighed, pallet = pallet-1, kg = 900",
        "passed" => "pallet-1, door-1, out",
        "gpi" => "shutter, high",
        "health" => "dock, down",
        "verdict" => "door-1, bad",
        "encoded" => "case-1, station-1, ok",
        "duplicate" => "case-1, dock",
        "expected" | "unexpected" | "cleared" => "pallet-1, door-1",
        "with" | "without" => "case-1, pallet-1",
        "inside" | "outside" | "near" | "far" => "pallet-1, staging",
        "above" | "below" => {
            return Mistake::new(word, "this follows by itself from `inside` and `outside`");
        }
        "schedule" => return Mistake::new(word, "this comes by itself, as time passes"),
        _ => {
            let words = Vec::from_iter(recorded_events());
            let words = words
                .iter()
                .map(Name::as_str)
                .chain(["event", "health", "encoded"]);
            let help = suggestion(word, words);
            return Mistake {
                help,
                ..Mistake::new(word, format!("unknown event `{word}`"))
            };
        }
    };
    Mistake::new(word, format!("write it like `{word}({usage})`"))
}
