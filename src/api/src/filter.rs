//! The query of `GET /records`. A record must suit every parameter; one that is repeated offers
//! alternatives.

use tagwarden_model::{Antenna, Body, Event, Name, Record, RecordType, Worded};
use tagwarden_monitor::TagMatcher;
use tagwarden_site::Site;
use utoipa::IntoParams;

use super::inspect::Format;
use super::lists::request::known;

const MOST_RECENT: usize = 1000;

#[derive(Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Default: all but `read` and `relay`.
    #[param(rename = "type", required = false)]
    types: Vec<RecordType>,
    /// Only detections of these rules.
    #[param(rename = "rule", value_type = Vec<String>, required = false)]
    rules: Vec<Name>,
    /// Only what happens in these places, in places within them, or at these portals.
    #[param(rename = "place", value_type = Vec<String>, required = false)]
    spots: Vec<Name>,
    /// Only what concerns these tags.
    #[param(rename = "epc", value_type = Vec<String>, required = false)]
    tags: Vec<TagMatcher>,
    /// How many earlier records to begin with.
    #[param(maximum = 1000, default = 0, required = false)]
    pub recent: usize,
    #[param(required = false)]
    pub format: Format,
}

impl Filter {
    pub fn new(parameters: &[(String, String)], site: &Site) -> Result<Self, String> {
        let mut filter = Self::default();
        for (name, value) in parameters {
            filter.add(name, value, site)?;
        }
        Ok(filter)
    }

    fn add(&mut self, name: &str, value: &str, site: &Site) -> Result<(), String> {
        match name {
            "type" => {
                known(name, value, RecordType::ALL.iter().map(|kind| kind.word()))?;
                self.types.extend(RecordType::from_word(value));
            }
            "rule" => {
                known(
                    name,
                    value,
                    site.rules.iter().map(|rule| rule.name.as_str()),
                )?;
                self.rules.push(value.into());
            }
            "place" => self.add_spot(value, site)?,
            "epc" => self
                .tags
                .push(TagMatcher::new(value, &site.catalog).map_err(|error| error.to_string())?),
            "recent" => {
                let count = value.parse().ok().filter(|&count| count <= MOST_RECENT);
                self.recent = count.ok_or(format!("recent is a number up to {MOST_RECENT}"))?;
            }
            "format" => {
                known(name, value, ["json", "text"])?;
                self.format = if value == "text" {
                    Format::Text
                } else {
                    Format::Json
                };
            }
            _ => known(
                "parameter",
                name,
                ["type", "rule", "place", "epc", "recent", "format"],
            )?,
        }
        Ok(())
    }

    fn add_spot(&mut self, name: &str, site: &Site) -> Result<(), String> {
        let places = site.places.iter().map(|place| place.name.as_str());
        let portals = site.portals.iter().map(|portal| portal.name.as_str());
        known("place or portal", name, places.chain(portals))?;
        self.spots.push(name.into());
        self.spots.extend(site.names_within(name).cloned());
        Ok(())
    }

    /// Reads are so many that they come only when asked for.
    pub fn wants_reads(&self) -> bool {
        self.types.contains(&RecordType::Read)
    }

    pub fn admits(&self, record: &Record, site: &Site) -> bool {
        let is_of_a_wanted_type = match record.body.record_type() {
            // Relays only repeat events, for other daemons.
            kind if self.types.is_empty() => kind != RecordType::Relay,
            kind => self.types.contains(&kind),
        };
        let is_of_rule =
            |rule: &Name| matches!(&record.body, Body::Detection(d) if d.rule == *rule);
        is_of_a_wanted_type
            && any_or_none(&self.rules, is_of_rule)
            && any_or_none(&self.spots, |spot| is_at(spot, &record.body, site))
            && any_or_none(&self.tags, |tag| tag.appears_in(record))
    }
}

fn any_or_none<T>(choices: &[T], suits: impl Fn(&T) -> bool) -> bool {
    choices.is_empty() || choices.iter().any(suits)
}

fn is_at(spot: &Name, body: &Body, site: &Site) -> bool {
    let happened_there = |event: &Event| event.fact.spot() == Some(spot);
    match body {
        Body::Read { reader, read } => site.reader_id(reader).is_some_and(|reader| {
            let port = read.antenna;
            serves(Antenna { reader, port }, spot, site)
        }),
        Body::Event(event) => happened_there(event),
        Body::Detection(detection) => detection.evidence.iter().any(|event| happened_there(event)),
        Body::Verdict(verdict) => verdict.at == *spot,
        Body::Report(_) | Body::Late(_) | Body::Health(_) | Body::Relay(_) => false,
    }
}

fn serves(antenna: Antenna, spot: &Name, site: &Site) -> bool {
    let mut places = site.places.iter().filter(|place| place.name == *spot);
    let mut portals = site.portals.iter().filter(|portal| portal.name == *spot);
    places.any(|place| place.antennas.contains(&antenna))
        || portals.any(|portal| portal.antennas().contains(&antenna))
}
