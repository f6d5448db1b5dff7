//! The conditions of EPCIS's `SimpleEventQuery`.

use std::ops::Range;

use tagwarden_epc::{Encoding, Identifier, Pattern, TagKey};
use tagwarden_model::text::Printable;
use tagwarden_model::{Record, Time};
use tagwarden_site::{Site, bare_cbv_term};

use super::event::{EpcisEvent, uuid_urn};

/// Each is looked for in every stored record.
const MOST_IDS: usize = 20;

/// An event must meet every condition, each by any of its values.
pub struct Query {
    pub event_times: Range<Time>,
    pub record_times: Range<Time>,
    conditions: Vec<Condition>,
}

enum Condition {
    Text(Field, Vec<String>),
    Tag(Role, Vec<Tag>),
    /// On a field that none of tagwarden's events has.
    Never,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Type,
    Action,
    BizStep,
    Disposition,
    ReadPoint,
    BizLocation,
    EventId,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Listed,
    Parent,
    Any,
}

enum Tag {
    One(TagKey),
    Pattern(Pattern),
}

impl Query {
    /// The error is the detail of a `QueryParameterException`.
    pub fn new(parameters: &[(String, String)], site: &Site) -> Result<Self, String> {
        let mut query = Self {
            event_times: Time::MIN..Time::MAX,
            record_times: Time::MIN..Time::MAX,
            conditions: Vec::new(),
        };
        // The standard takes a parameter with no value for one that was left out.
        for (name, value) in parameters.iter().filter(|(_, value)| !value.is_empty()) {
            (query.add(name, value, site))
                .map_err(|cause| format!("`{}`: {cause}", Printable(name)))?;
        }
        Ok(query)
    }

    fn add(&mut self, name: &str, value: &str, site: &Site) -> Result<(), String> {
        let values = value.split('|').map(str::trim);
        let text = |field, plain: fn(&str) -> String| {
            Condition::Text(field, values.clone().map(plain).collect())
        };
        let tags = |role| {
            Ok::<_, String>(Condition::Tag(
                role,
                values.clone().map(tag).collect::<Result<_, _>>()?,
            ))
        };
        let within = |field| Condition::Text(field, with_descendants(field, values.clone(), site));
        let condition = match name {
            "GE_eventTime" => return time(value).map(|it| self.event_times.start = it),
            "LT_eventTime" => return time(value).map(|it| self.event_times.end = it),
            "GE_recordTime" => return time(value).map(|it| self.record_times.start = it),
            "LT_recordTime" => return time(value).map(|it| self.record_times.end = it),
            "eventType" => text(Field::Type, str::to_owned),
            "EQ_action"
                if values
                    .clone()
                    .all(|it| ["ADD", "OBSERVE", "DELETE"].contains(&it)) =>
            {
                text(Field::Action, str::to_owned)
            }
            "EQ_action" => return Err("an action is ADD, OBSERVE or DELETE".into()),
            "EQ_bizStep" => text(Field::BizStep, |it| bare_cbv_term(it).into()),
            "EQ_disposition" => text(Field::Disposition, |it| bare_cbv_term(it).into()),
            "EQ_readPoint" => text(Field::ReadPoint, location),
            "EQ_bizLocation" => text(Field::BizLocation, location),
            "WD_readPoint" => within(Field::ReadPoint),
            "WD_bizLocation" => within(Field::BizLocation),
            "EQ_eventID" if values.clone().count() > MOST_IDS => {
                return Err(format!("give at most {MOST_IDS} ids"));
            }
            "EQ_eventID" => text(Field::EventId, str::to_ascii_lowercase),
            "MATCH_epc" => tags(Role::Listed)?,
            "MATCH_parentID" => tags(Role::Parent)?,
            "MATCH_anyEPC" => tags(Role::Any)?,
            "MATCH_inputEPC"
            | "MATCH_outputEPC"
            | "MATCH_epcClass"
            | "MATCH_inputEPCClass"
            | "MATCH_outputEPCClass"
            | "MATCH_anyEPCClass" => Condition::Never,
            _ => return Err("this repository does not take that parameter".into()),
        };
        self.conditions.push(condition);
        Ok(())
    }

    /// Whether the record gives an event that meets the query.
    pub fn admits(&self, site: &Site, record: &Record, stored: Time) -> bool {
        self.record_times.contains(&stored)
            && EpcisEvent::of(site, record).is_some_and(|event| {
                self.event_times.contains(&event.happened)
                    && self.conditions.iter().all(|it| it.holds(&event))
            })
    }

    /// Lists of tags, of each of which an event must name one.
    pub fn tags(&self) -> impl Iterator<Item = Vec<&TagKey>> {
        self.conditions
            .iter()
            .filter_map(|condition| match condition {
                Condition::Tag(_, tags) => tags.iter().map(Tag::key).collect(),
                Condition::Never => Some(Vec::new()),
                Condition::Text(..) => None,
            })
    }

    /// If it asks for events by id: for each, the last bytes of its record's id.
    pub fn id_endings(&self) -> Option<Vec<[u8; 6]>> {
        let ending = |id: &String| {
            u64::from_str_radix(id.rsplit('-').next()?, 16)
                .ok()?
                .to_be_bytes()
                .last_chunk()
                .copied()
        };
        self.conditions
            .iter()
            .find_map(|condition| match condition {
                Condition::Text(Field::EventId, ids) => {
                    Some(ids.iter().filter_map(ending).collect())
                }
                _ => None,
            })
    }
}

impl Condition {
    fn holds(&self, event: &EpcisEvent<'_>) -> bool {
        match self {
            Self::Text(field, values) => field.of(event).is_some_and(|it| values.contains(&it)),
            Self::Tag(role, tags) => {
                let listed = event.tags.iter().filter(|_| *role != Role::Parent);
                let parent = event.parent.iter().filter(|_| *role != Role::Listed);
                let mut named = listed
                    .chain(parent)
                    .filter_map(|it| Identifier::parse(it).ok());
                named.any(|named| tags.iter().any(|tag| tag.is(&named)))
            }
            Self::Never => false,
        }
    }
}

impl Field {
    fn of(self, event: &EpcisEvent<'_>) -> Option<String> {
        match self {
            Self::Type => Some(event.kind().into()),
            Self::Action => Some(event.action.into()),
            Self::BizStep => event.biz_step.map(String::from),
            Self::Disposition => event.disposition.map(String::from),
            Self::ReadPoint => event.read_point.as_deref().map(location),
            Self::BizLocation => event.biz_location.as_deref().map(location),
            Self::EventId => Some(uuid_urn(event.id)),
        }
    }
}

impl Tag {
    fn key(&self) -> Option<&TagKey> {
        match self {
            Self::One(key) => Some(key),
            Self::Pattern(_) => None,
        }
    }

    fn is(&self, named: &Identifier) -> bool {
        match self {
            Self::One(key) => named.key() == *key,
            Self::Pattern(pattern) => named
                .encode(Encoding::default())
                .is_ok_and(|it| pattern.matches(&it)),
        }
    }
}

fn tag(text: &str) -> Result<Tag, String> {
    match text.starts_with("urn:epc:idpat:") {
        true => text.parse().map(Tag::Pattern),
        false => Identifier::parse(text).map(|it| Tag::One(it.key())),
    }
    .map_err(|error| error.to_string())
}

/// A `+` that was not percent-encoded arrives as a space.
fn time(text: &str) -> Result<Time, String> {
    let time = text.parse().or_else(|_| text.replace(' ', "+").parse());
    time.map_err(|_| "expected a time with its offset, like 2026-03-02T08:00:00Z".into())
}

/// A GLN is the same location as a URN and as a Digital Link.
fn location(uri: &str) -> String {
    (Identifier::parse(uri).ok().and_then(|it| it.digital_link())).unwrap_or_else(|| uri.into())
}

/// The locations, and those of the places within any place that they name.
fn with_descendants<'a>(
    field: Field,
    named: impl Iterator<Item = &'a str>,
    site: &Site,
) -> Vec<String> {
    let of_place = |name: &str| field.of(&EpcisEvent::place_change(site, name, true)?);
    let named = Vec::from_iter(named.map(location));
    let places =
        (site.places.iter()).filter(|it| of_place(&it.name).is_some_and(|it| named.contains(&it)));
    let within = places.flat_map(|place| site.names_within(&place.name));
    let mut all = Vec::from_iter(within.filter_map(|name| of_place(name)));
    all.extend(named);
    all
}
