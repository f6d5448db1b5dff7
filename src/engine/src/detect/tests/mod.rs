//! Rules as their users see them: configuration and events in, records out of the engine.

mod alarms;
mod eager;
mod limits;
mod witnesses;

use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::{
    Body, Detection, Direction, Event, Fact, Id, Level, OutsideEvent, Relation, Span, Time, Worded,
};
use tagwarden_site::Site;

use crate::pipeline::{Engine, Outcome};
use crate::{Arrival, Input};

const ORIGIN: Time = Time::from_millis(1_772_438_400_000);

fn at(offset: &str) -> Time {
    ORIGIN + offset.parse::<Span>().unwrap()
}

/// The tag that `case-3` or `pallet-3` stands for.
fn tag(alias: &str) -> Option<Epc> {
    let uri = match alias.split_once('-')? {
        ("case", number) => format!("urn:epc:tag:sgtin-96:2.0614141.812345.{number}"),
        ("pallet", number) => format!("urn:epc:tag:sscc-96:0.0614141.{number:0>10}"),
        _ => return None,
    };
    Identifier::parse(&uri).unwrap().epc()
}

/// Reads an event that is written as in a rule, with values in place of variables.
fn fact(text: &str) -> Fact {
    let (word, arguments) = text
        .strip_suffix(')')
        .and_then(|text| text.split_once('('))
        .expect(text);
    match (word, arguments.split(", ").collect::<Vec<_>>().as_slice()) {
        ("event", [name, fields @ ..]) => {
            let fields = fields.iter().map(|field| {
                let (field, value) = field.split_once(" = ").expect(text);
                (
                    field.into(),
                    tag(value).map_or(value.into(), |epc| epc.to_string().into()),
                )
            });
            Fact::Outside(OutsideEvent::new((*name).into(), fields.collect()))
        }
        ("gpi", [input, level]) => Fact::Gpi {
            input: (*input).into(),
            level: Level::from_word(level).expect(text),
        },
        ("passed", [subject, portal, direction]) => Fact::Passed {
            tag: tag(subject).expect(text),
            portal: (*portal).into(),
            direction: Some(Direction::from_word(direction).expect(text)),
            contents: None,
        },
        (_, [subject, object]) => {
            let (subject, relation) = (
                tag(subject).expect(text),
                Relation::from_word(word).expect(text),
            );
            match tag(object) {
                Some(other) => Fact::Pair {
                    tag: subject,
                    relation,
                    other,
                },
                None => Fact::Place {
                    tag: subject,
                    relation,
                    place: (*object).into(),
                },
            }
        }
        _ => panic!("cannot read {text}"),
    }
}

struct Trial(Engine);

impl Trial {
    fn of(site: &str) -> Self {
        Self(Engine::new(Site::of(site)))
    }

    /// Returns the detection records that the input gives.
    fn give(&mut self, at: Time, input: Input) -> Vec<(Id, Detection)> {
        let mut outcome = Outcome::default();
        self.0.handle(Arrival { at, input }, &mut outcome);
        let detection = |record: tagwarden_model::Record| match record.body {
            Body::Detection(detection) => Some((record.id, detection)),
            _ => None,
        };
        outcome.records.into_iter().filter_map(detection).collect()
    }

    fn send_delayed(&mut self, time: Time, arrival: Time, event: &str) -> Vec<(Id, Detection)> {
        self.give(
            arrival,
            Input::Event(Event::exact(time, fact(event)).into()),
        )
    }

    fn send(&mut self, time: Time, event: &str) -> Vec<(Id, Detection)> {
        self.send_delayed(time, time, event)
    }

    fn end(&mut self) -> Vec<(Id, Detection)> {
        self.give(self.0.now(), Input::End)
    }
}
