//! What a load should hold, as a warehouse system sent it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tagwarden_epc::{Epc, Error, Identifier, TagKey, parse_product};
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::Name;

use super::shown;

/// The longest list. As EPC URIs it still fits in one request.
pub const MOST_ENTRIES: usize = 250_000;

#[derive(Clone, Debug, Default)]
pub struct List {
    /// In the order sent, a tag that is listed twice only once.
    entries: Vec<Entry>,
    /// How many tags each demand takes. Lines for one GTIN add up.
    wanted: BTreeMap<Demand, u64>,
    /// For each entry that is both hex and a scan, its key by the key of its other reading.
    other_readings: BTreeMap<TagKey, TagKey>,
    total: u64,
}

#[derive(Clone, Debug)]
struct Entry {
    /// As compact JSON.
    sent: Name,
    demand: Demand,
    quantity: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    Tag(TagKey),
    /// Of 14 digits.
    Gtin(Name),
    AnyTag,
}

impl List {
    /// Reads `expect`: a JSON array, or one entry alone as a cell of a CSV file may hold it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let json = match text.chars().next() {
            Some('[') => text.into(),
            Some('{') => format!("[{text}]"),
            _ => Value::from([text]).to_string(),
        };
        let sent: Vec<&RawValue> = serde_json::from_str(&json)
            .map_err(|error| format!("`expect` is not a JSON array: {error}"))?;
        if sent.len() > MOST_ENTRIES {
            let length = sent.len();
            return Err(format!(
                "the list has {length} entries, and the limit is {MOST_ENTRIES}"
            ));
        }
        let mut list = Self::default();
        for (number, sent) in (1..).zip(sent) {
            let sent = sent.get();
            let entry = Entry::parse(sent).map_err(|cause| {
                format!("entry {number}, {}: {cause}", shown(sent.trim_matches('"')))
            })?;
            list.add(entry);
        }
        Ok(list)
    }

    /// Any `count` tags.
    pub fn of_any(count: u32) -> Self {
        let mut list = Self::default();
        list.add(Entry {
            sent: "{}".into(),
            demand: Demand::AnyTag,
            quantity: count.into(),
        });
        list
    }

    fn add(&mut self, entry: Entry) {
        let wanted = self.wanted.entry(entry.demand.clone()).or_default();
        if *wanted == 0 || !matches!(entry.demand, Demand::Tag(_)) {
            *wanted += entry.quantity;
            self.total += entry.quantity;
            self.other_readings.extend(entry.other_reading());
            self.entries.push(entry);
        }
    }

    pub fn entries(&self) -> usize {
        self.entries.len()
    }

    /// How many tags the whole load is.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The demand that a tag could meet. One that is listed by name leaves its GTIN's to others.
    pub fn demand_for(&self, key: &TagKey, epc: &Epc) -> Option<Demand> {
        let listed = |demand| self.wanted.contains_key(&demand).then_some(demand);
        listed(Demand::Tag(key.clone()))
            .or_else(|| self.other_readings.get(key).cloned().map(Demand::Tag))
            .or_else(|| listed(Demand::Gtin(epc.gtin()?.into())))
            .or_else(|| listed(Demand::AnyTag))
    }

    pub fn wanted(&self, demand: &Demand) -> u64 {
        self.wanted.get(demand).copied().unwrap_or(0)
    }

    /// The entries that `met` does not cover, as JSON. Earlier lines for a GTIN are filled first.
    pub fn missing<'a>(
        &'a self,
        met: &'a BTreeMap<Demand, u64>,
    ) -> impl Iterator<Item = String> + 'a {
        let mut spares = BTreeMap::new();
        self.entries.iter().filter_map(move |entry| {
            let mut own = met.get(&entry.demand).copied().unwrap_or(0);
            let spare = match entry.demand {
                Demand::Tag(_) => &mut own,
                _ => spares.entry(&entry.demand).or_insert(own),
            };
            let used = entry.quantity.min(*spare);
            *spare -= used;
            (used < entry.quantity).then(|| entry.with_quantity(entry.quantity - used))
        })
    }
}

impl Entry {
    fn parse(sent: &str) -> Result<Self, String> {
        let (demand, quantity) = match serde_json::from_str(sent) {
            Ok(Value::Object(line)) => parse_line(&line)?,
            Ok(Value::String(text)) => (parse_tag(&text)?, 1),
            // The digits as written, which a float would round.
            Ok(Value::Number(_)) => (parse_number(sent)?, 1),
            _ => return Err("expected an identifier, or `gtin` and `quantity`".into()),
        };
        Ok(Self {
            sent: compact(sent),
            demand,
            quantity,
        })
    }

    fn other_reading(&self) -> Option<(TagKey, TagKey)> {
        let Demand::Tag(key) = &self.demand else {
            return None;
        };
        let other = Identifier::parse(self.sent.trim_matches('"'))
            .ok()?
            .other_reading()?;
        Some((other.key(), key.clone()))
    }

    fn with_quantity(&self, quantity: u64) -> String {
        let Ok(Value::Object(mut line)) = serde_json::from_str(&self.sent) else {
            return self.sent.to_string();
        };
        let key = member(&line, "quantity").map_or("quantity", |(key, _)| key);
        line.insert(key.to_owned(), quantity.into());
        Value::Object(line).to_string()
    }
}

/// A record is one line, and a cell of a file may spread an object over several.
fn compact(sent: &str) -> Name {
    match sent.starts_with('{').then(|| sent.parse::<Value>()) {
        Some(Ok(line)) => line.to_string().into(),
        _ => sent.into(),
    }
}

fn parse_tag(text: &str) -> Result<Demand, String> {
    match Identifier::parse(text) {
        Ok(tag) => Ok(Demand::Tag(tag.key())),
        Err(error @ (Error::BareGtin | Error::MissingElement(_, "21"))) => Err(format!(
            r#"{error}. For any items of a product, write {{"gtin": "...", "quantity": 1}}"#
        )),
        Err(error) => Err(error.to_string()),
    }
}

/// A number of 16 digits is an SSCC without its zeros, even if rounding has spoilt its check digit.
fn parse_number(digits: &str) -> Result<Demand, String> {
    let demand = parse_tag(digits)?;
    match digits.len() {
        16 => Err(Error::LostZeros.to_string()),
        _ => Ok(demand),
    }
}

/// Other members, such as a line number or a description, are kept for the verdict.
fn parse_line(line: &Map<String, Value>) -> Result<(Demand, u64), String> {
    let text_of = |name: &str| match member(line, name) {
        Some((_, Value::String(text))) => Ok(text.clone()),
        Some((_, other)) => Ok(other.to_string()),
        None => Err(format!("there is no `{name}`")),
    };
    let product = text_of("gtin").or_else(|lack| text_of("epcClass").or(Err(lack)))?;
    let has_unit = member(line, "uom").is_some_and(|(_, unit)| !unit.is_null());
    if has_unit && member(line, "gtin").is_none() {
        return Err("with a `uom` it is measured, not counted".into());
    }
    let gtin = parse_product(&product).map_err(|error| error.to_string())?;
    let quantity = text_of("quantity")?;
    // Warehouse systems keep quantities as decimals, and write 12 as 12.000.
    let quantity = quantity.trim().parse::<f64>().ok().filter(|quantity| {
        quantity.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(quantity)
    });
    let quantity = quantity.ok_or("`quantity` must be a whole number of items")?;
    Ok((Demand::Gtin(gtin.into()), quantity as u64))
}

fn member<'a>(line: &'a Map<String, Value>, name: &str) -> Option<(&'a String, &'a Value)> {
    line.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))
}

mirrors! {
    struct v2::ListEntry => Entry { sent, demand, quantity }
    enum v2::Demand => Demand { Tag(key), Gtin(gtin), AnyTag }
}

impl Save<List> for v2::List {
    fn save(live: &List) -> Self {
        let entries = Save::save(&live.entries);
        Self { entries }
    }
}

impl Load<List> for v2::List {
    fn load(self) -> List {
        let mut list = List::default();
        for entry in self.entries {
            list.add(entry.load());
        }
        list
    }
}
