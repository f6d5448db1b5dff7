//! Which EPCIS event a record gives, if any.

use std::borrow::Cow;

use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::json::{ToJson, object};
use tagwarden_model::{
    Body, Detection, Direction, Event, Fact, Id, Record, Relation, Status, Time,
};
use tagwarden_site::{EpcisContext, EpcisCrossings, Identifiers, Site};

use super::holding;

#[derive(Default)]
pub struct EpcisEvent<'a> {
    pub id: u128,
    /// When it physically happened.
    pub happened: Time,
    /// When the evidence decided it.
    pub decided: Time,
    /// When the history stored it. Only the answer to a query has this.
    pub recorded: Option<Time>,
    pub tags: Vec<String>,
    /// Makes it an AggregationEvent, of which `tags` are the children.
    pub parent: Option<String>,
    pub action: &'static str,
    pub read_point: Option<Cow<'a, str>>,
    pub biz_location: Option<Cow<'a, str>>,
    pub biz_step: Option<&'a str>,
    pub disposition: Option<&'a str>,
    rule: Option<&'a str>,
    confidence: Option<f64>,
    uncertain: bool,
}

impl<'a> EpcisEvent<'a> {
    pub fn of(site: &'a Site, record: &'a Record) -> Option<Self> {
        let Id(id) = record.id;
        let event = match &record.body {
            Body::Event(event) => Self::of_event(site, event),
            Body::Detection(detection) => Self::of_detection(site, detection),
            _ => None,
        };
        Some(Self { id, ..event? })
    }

    pub fn kind(&self) -> &'static str {
        if self.parent.is_some() {
            "AggregationEvent"
        } else {
            "ObjectEvent"
        }
    }

    /// What has no GS1 key keeps its URN.
    pub fn naming_by(mut self, identifiers: Identifiers) -> Self {
        if identifiers == Identifiers::DigitalLink {
            let locations = self.read_point.iter_mut().chain(&mut self.biz_location);
            let uris =
                (self.tags.iter_mut().chain(&mut self.parent)).chain(locations.map(Cow::to_mut));
            for uri in uris.filter(|uri| uri.starts_with("urn:epc:")) {
                if let Some(link) = Identifier::parse(uri).ok().and_then(|it| it.digital_link()) {
                    *uri = link;
                }
            }
        }
        self
    }

    fn of_event(site: &'a Site, event: &Event) -> Option<Self> {
        let what = match &event.fact {
            Fact::Place {
                relation, place, ..
            } => Self::place_change(site, place, is_entering(*relation)?)?,
            Fact::Passed {
                portal, direction, ..
            } => Self::passage(site, portal, direction.map(|way| way == Direction::In))?,
            Fact::Pair {
                relation, other, ..
            } => Self::aggregation(other, is_entering(*relation)?),
            Fact::Encoded(encoded) if encoded.ok => Self {
                action: "ADD",
                biz_step: Some("commissioning"),
                disposition: Some("active"),
                read_point: Some(private_uri(site, "encoder", &encoded.encoder)),
                ..Self::default()
            },
            _ => return None,
        };
        Some(Self {
            happened: event.since,
            decided: event.time,
            tags: vec![event.fact.tag()?.identity_uri()],
            confidence: event.confidence.map(|confidence| confidence.fraction()),
            uncertain: event.uncertain,
            ..what
        })
    }

    pub fn place_change(site: &'a Site, name: &str, entering: bool) -> Option<Self> {
        let place = site.places.iter().find(|place| place.name == name);
        let mut event = Self::crossing(place.map(|place| &place.epcis), Some(entering))?;
        let read_point = event
            .read_point
            .get_or_insert_with(|| private_uri(site, "place", name));
        if entering {
            event.biz_location.get_or_insert_with(|| read_point.clone());
        }
        Some(event)
    }

    fn passage(site: &'a Site, name: &str, entering: Option<bool>) -> Option<Self> {
        let portal = site.portals.iter().find(|portal| portal.name == name);
        let mut event = Self::crossing(portal.map(|portal| &portal.epcis), entering)?;
        event
            .read_point
            .get_or_insert_with(|| private_uri(site, "portal", name));
        Some(event)
    }

    /// A place or portal that the site does not have, another daemon's for instance, gets the defaults.
    fn crossing(configured: Option<&'a EpcisCrossings>, entering: Option<bool>) -> Option<Self> {
        let mut event = match configured {
            Some(crossings) => Self::observation(match entering {
                Some(true) => crossings.entering.as_ref()?,
                Some(false) => crossings.leaving.as_ref()?,
                None => crossings.undirected.as_ref()?,
            }),
            None => Self {
                action: "OBSERVE",
                ..Self::default()
            },
        };
        let usual = entering.map(|entering| if entering { "arriving" } else { "departing" });
        event.biz_step = event.biz_step.or(usual);
        Some(event)
    }

    fn aggregation(container: &Epc, packed: bool) -> Self {
        let (action, step) = if packed {
            ("ADD", "packing")
        } else {
            ("DELETE", "unpacking")
        };
        Self {
            parent: Some(container.identity_uri()),
            action,
            biz_step: Some(step),
            ..Self::default()
        }
    }

    /// EPCIS events are a permanent record, so a match that may yet be retracted gives none.
    fn of_detection(site: &'a Site, detection: &'a Detection) -> Option<Self> {
        let context = site.epcis_rules.get(&detection.rule)?;
        let tags = tags_of(detection);
        (detection.status == Status::Confirmed && !tags.is_empty()).then(|| Self {
            happened: detection.end,
            decided: detection.end,
            tags,
            rule: Some(&detection.rule),
            uncertain: detection.uncertain,
            ..Self::observation(context)
        })
    }

    fn observation(context: &'a EpcisContext) -> Self {
        Self {
            action: "OBSERVE",
            read_point: context.read_point.as_deref().map(Cow::from),
            biz_location: context.biz_location.as_deref().map(Cow::from),
            biz_step: context.biz_step.as_deref(),
            disposition: context.disposition.as_deref(),
            ..Self::default()
        }
    }
}

impl ToJson for EpcisEvent<'_> {
    fn write_json(&self, out: &mut Vec<u8>) {
        let tags_key = if self.parent.is_some() {
            "childEPCs"
        } else {
            "epcList"
        };
        object(out, |json| {
            json.field("type", self.kind())
                .field("eventID", &uuid_urn(self.id))
                .field("eventTime", &self.happened)
                .field("eventTimeZoneOffset", "+00:00")
                .optional("recordTime", self.recorded)
                .field("action", self.action)
                .optional("parentID", self.parent.as_ref())
                .field(tags_key, &self.tags)
                .optional("bizStep", self.biz_step)
                .optional("disposition", self.disposition)
                .optional(
                    "readPoint",
                    self.read_point.as_deref().map(|uri| holding("id", uri)),
                )
                .optional(
                    "bizLocation",
                    self.biz_location.as_deref().map(|uri| holding("id", uri)),
                )
                .optional("tagwarden:rule", self.rule)
                .optional("tagwarden:confidence", self.confidence)
                .flag("tagwarden:uncertain", self.uncertain);
        });
    }
}

/// Being near something or travelling with it is no event in EPCIS.
fn is_entering(relation: Relation) -> Option<bool> {
    match relation {
        Relation::Inside => Some(true),
        Relation::Outside => Some(false),
        _ => None,
    }
}

/// The tags that the rule's variables are bound to, or failing that the tags in its evidence.
fn tags_of(detection: &Detection) -> Vec<String> {
    let uris = detection
        .bindings
        .iter()
        .map(|(_, value)| value)
        .filter(|value| value.starts_with("urn:epc:"));
    let identifiers = uris.filter_map(|uri| Identifier::parse(uri).ok());
    let mut tags: Vec<_> = identifiers
        .filter_map(|tag| tag.epc().map(|epc| epc.identity_uri()).or(tag.uri()))
        .collect();
    if tags.is_empty() {
        let seen = detection
            .evidence
            .iter()
            .filter_map(|event| event.fact.tag());
        tags.extend(seen.map(Epc::identity_uri));
    }
    tags.sort_unstable();
    tags.dedup();
    tags
}

/// Names a place, a portal or an encoder that has no URI configured.
fn private_uri(site: &Site, kind: &str, name: &str) -> Cow<'static, str> {
    // Forms spell a space as `+`, and a plus as `%2B`.
    let escape = |text: &str| {
        url::form_urlencoded::byte_serialize(text.as_bytes())
            .collect::<String>()
            .replace('+', "%20")
    };
    format!(
        "urn:tagwarden:site:{}:{kind}:{}",
        escape(&site.name),
        escape(name)
    )
    .into()
}

/// A record's id as a UUID of version 8, the one for custom contents. Six bits give way to the
/// version and the variant.
pub fn uuid_urn(id: u128) -> String {
    const VERSION_AND_VARIANT: u128 = 0x8000_8000 << 48;
    const THEIR_BITS: u128 = 0xF000_C000 << 48;
    let hex = format!("{:032x}", id & !THEIR_BITS | VERSION_AND_VARIANT);
    format!(
        "urn:uuid:{}-{}-{}-{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..]
    )
}
