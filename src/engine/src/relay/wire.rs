//! Reads `relay` records back from their JSON. Fields that it does not know are passed over, so
//! that a detector can follow a newer edge.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, bail};
use serde::Deserialize;
use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::{
    Chip, Confidence, Contents, Direction, Duplicate, Encoded, Event, Excerpt, Fact, Judgement,
    Level, Memory, Name, OutsideEvent, Relation, Relay, Spot, Worded,
};

/// `None` if the message is something other than a relay.
pub fn parse(message: &[u8]) -> Option<anyhow::Result<Relay>> {
    #[derive(Deserialize)]
    struct Typed {
        r#type: Name,
    }

    let is_relay =
        serde_json::from_slice::<Typed>(message).is_ok_and(|typed| typed.r#type == "relay");
    is_relay.then(|| serde_json::from_slice::<WireRelay>(message)?.into_relay())
}

#[derive(Deserialize)]
struct WireRelay {
    site: Name,
    sequence: u64,
    until: String,
    #[serde(default)]
    events: Vec<WireEvent>,
    #[serde(default)]
    outside: Vec<BTreeMap<Name, Name>>,
    #[serde(default)]
    identities: Vec<WireEvent>,
    #[serde(default)]
    blind: Vec<Name>,
}

impl WireRelay {
    fn into_relay(self) -> anyhow::Result<Relay> {
        let events = self
            .events
            .into_iter()
            .chain(self.identities)
            .map(WireEvent::into_event)
            .chain(self.outside.into_iter().map(outside_event));
        Ok(Relay {
            site: self.site,
            sequence: self.sequence,
            until: self.until.parse()?,
            events: events
                .map(|event| event.map(Into::into))
                .collect::<Result<_, _>>()?,
            blind: self.blind,
        })
    }
}

fn outside_event(mut fields: BTreeMap<Name, Name>) -> anyhow::Result<Event> {
    let (name, time) = fields
        .remove(&Name::new("event"))
        .zip(fields.remove(&Name::new("time")))
        .context("an outside event lacks `event` or `time`")?;
    Ok(Event::exact(
        time.parse()?,
        Fact::Outside(OutsideEvent::new(name, fields.into_iter().collect())),
    ))
}

#[derive(Deserialize)]
struct WireEvent {
    event: Name,
    time: String,
    since: Option<String>,
    epc: Option<Epc>,
    uri: Option<String>,
    other_epc: Option<Epc>,
    other_uri: Option<String>,
    place: Option<Name>,
    portal: Option<Name>,
    direction: Option<Direction>,
    carried: Option<u32>,
    packed: Option<u32>,
    input: Option<Name>,
    level: Option<Level>,
    load: Option<Name>,
    ok: Option<bool>,
    encoder: Option<Name>,
    job: Option<Name>,
    old_epc: Option<Epc>,
    reason: Option<Name>,
    tid: Option<String>,
    tid_word: Option<u16>,
    user: Option<String>,
    user_word: Option<u16>,
    reader: Option<Name>,
    antenna: Option<u16>,
    other_tid: Option<String>,
    other_tid_word: Option<u16>,
    other_reader: Option<Name>,
    other_antenna: Option<u16>,
    confidence: Option<f64>,
    #[serde(default)]
    uncertain: bool,
    #[serde(default)]
    delayed: bool,
}

impl WireEvent {
    fn into_event(self) -> anyhow::Result<Event> {
        let Some(fact) = self.fact() else {
            bail!(
                "the event `{}` is of an unknown kind, or lacks a field",
                self.event
            );
        };
        let memory = Memory {
            tid: excerpt(self.tid.as_deref(), self.tid_word),
            user: excerpt(self.user.as_deref(), self.user_word),
            epc: None,
        };
        let has_memory = memory != Memory::default() && !fact.is_about_identity();
        Ok(Event {
            time: self.time.parse()?,
            fact,
            since: self.since.as_ref().unwrap_or(&self.time).parse()?,
            confidence: self.confidence.map(Confidence::from_fraction),
            uncertain: self.uncertain,
            delayed: self.delayed,
            undelayed_time: None,
            memory: has_memory.then(|| Arc::new(memory)),
        })
    }

    fn fact(&self) -> Option<Fact> {
        let tag = || exact_tag(self.epc.as_ref(), self.uri.as_deref());
        let at = || {
            self.place
                .clone()
                .map(Spot::Place)
                .or(self.portal.clone().map(Spot::Portal))
        };
        Some(
            match (
                self.event.as_str(),
                Relation::from_word(&self.event),
                &self.place,
            ) {
                ("gpi", ..) => Fact::Gpi {
                    input: self.input.clone()?,
                    level: self.level?,
                },
                ("verdict", ..) => Fact::Verdict {
                    at: at()?,
                    ok: self.ok?,
                    load: None,
                },
                ("encoded", ..) => Fact::Encoded(Box::new(Encoded {
                    encoder: self.encoder.clone()?,
                    job: self.job.clone()?,
                    ok: self.ok?,
                    epc: tag(),
                    old_epc: self.old_epc.clone()?,
                    tid: excerpt(self.tid.as_deref(), None).map(|it| it.words),
                    reason: self.reason.clone(),
                })),
                ("duplicate", ..) => Fact::Duplicate(Box::new(Duplicate {
                    epc: tag()?,
                    found: Chip {
                        tid: excerpt(self.tid.as_deref(), self.tid_word)?,
                        reader: self.reader.clone()?,
                        antenna: self.antenna.unwrap_or(0),
                    },
                    other: Chip {
                        tid: excerpt(self.other_tid.as_deref(), self.other_tid_word)?,
                        reader: self.other_reader.clone()?,
                        antenna: self.other_antenna.unwrap_or(0),
                    },
                })),
                ("passed", ..) => Fact::Passed {
                    tag: tag()?,
                    portal: self.portal.clone()?,
                    direction: self.direction,
                    contents: self
                        .carried
                        .zip(self.packed)
                        .map(|(carried, packed)| Contents { carried, packed }),
                },
                (_, Some(relation), Some(place)) => Fact::Place {
                    tag: tag()?,
                    relation,
                    place: place.clone(),
                },
                (_, Some(relation), None) => Fact::Pair {
                    tag: tag()?,
                    relation,
                    other: exact_tag(self.other_epc.as_ref(), self.other_uri.as_deref())?,
                },
                (word, None, _) => Fact::Judged {
                    tag: tag()?,
                    judgement: Judgement::from_word(word)?,
                    at: at()?,
                    load: self.load.clone(),
                },
            },
        )
    }
}

fn excerpt(hex: Option<&str>, first: Option<u16>) -> Option<Excerpt> {
    let (first, words) = (first.unwrap_or(0), hex?.parse().ok()?);
    Some(Excerpt { first, words })
}

/// Hex cannot say that a tag's length is not a whole number of digits, but its raw URI can.
fn exact_tag(hex: Option<&Epc>, uri: Option<&str>) -> Option<Epc> {
    let raw = uri.filter(|uri| uri.starts_with("urn:epc:raw:"));
    raw.and_then(|uri| Identifier::parse(uri).ok()?.epc())
        .or(hex.cloned())
}
