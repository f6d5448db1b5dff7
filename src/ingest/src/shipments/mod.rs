//! Shipping notices, as trading partners send them, to the lists that loads are checked against.

mod desadv;
mod epcis;
mod pick_list;
mod segments;
#[cfg(test)]
mod tests;
mod x12;

use serde_json::{Value, json};
use tagwarden_engine::manifest::MOST_ENTRIES;
use tagwarden_epc::{Identifier, check_digit, parse_gtin};
use tagwarden_model::text::Printable;
use tagwarden_model::worded;

worded! {
    /// Which of a notice's nested things carry the tags that are checked.
    #[derive(Default)]
    pub enum Level {
        #[default]
        Outer = "outer",
        Inner = "inner",
        Items = "items",
    }
}

#[derive(Debug, Default)]
pub struct Shipment {
    pub name: Option<String>,
    /// Each comes after the one that holds it.
    units: Vec<Unit>,
}

/// A level of packing, or the several like packs of one level.
#[derive(Debug, Default)]
struct Unit {
    parent: Option<usize>,
    /// An error counts only if its level is the one that is asked for.
    tags: Vec<Result<String, String>>,
    goods: Vec<Result<Value, String>>,
}

/// Tells the format from the content. The error says what is wrong, and where.
pub fn read(bytes: &[u8]) -> Result<Vec<Shipment>, String> {
    let text = tagwarden_encoding::decode(bytes);
    let start = text.trim_start();
    let begins_with = |tag: &str| {
        (start.strip_prefix(tag))
            .is_some_and(|rest| rest.starts_with(|it: char| !it.is_alphanumeric()))
    };
    let shipments = match start.chars().next() {
        None => return Err("the notice is empty".into()),
        Some('{') => vec![epcis::from_json(start)?],
        Some('<') => vec![epcis::from_xml(bytes)?],
        _ if ["ISA", "GS*", "ST*"].iter().any(|it| start.starts_with(it)) => x12::read(start)?,
        _ if ["UNA", "UNB", "UNH"].into_iter().any(begins_with) => desadv::read(start)?,
        _ => pick_list::read(&text)?,
    };
    match shipments.is_empty() {
        true => Err("the notice has no shipment".into()),
        false => Ok(shipments),
    }
}

impl Shipment {
    /// The entries of a `load-open`'s `expect`. Goods that are in no tagged pack are at every level.
    pub fn expected(&self, level: Level) -> Result<Vec<Value>, String> {
        let count = self.units.len();
        // Whether something that holds it is tagged, and whether it holds tags, and goods.
        let (mut is_covered, mut holds_tags) = (vec![false; count], vec![false; count]);
        let mut holds_goods = Vec::from_iter(self.units.iter().map(|it| !it.goods.is_empty()));
        let children =
            (self.units.iter().enumerate()).filter_map(|(at, unit)| Some((at, unit.parent?)));
        for (at, parent) in children.clone() {
            is_covered[at] = is_covered[parent] || !self.units[parent].tags.is_empty();
        }
        for (at, parent) in children.rev() {
            holds_tags[parent] |= holds_tags[at] || !self.units[at].tags.is_empty();
            holds_goods[parent] |= holds_goods[at];
        }
        let mut entries = Vec::new();
        for (at, unit) in self.units.iter().enumerate() {
            let is_loose = !is_covered[at] && unit.tags.is_empty();
            let (takes_tags, takes_goods) = match level {
                Level::Outer => (!is_covered[at], is_loose),
                Level::Inner => (!holds_tags[at], is_loose),
                Level::Items => (!holds_tags[at] && !holds_goods[at], true),
            };
            let tags =
                (unit.tags.iter().filter(|_| takes_tags)).map(|it| it.clone().map(Value::from));
            for entry in tags.chain(unit.goods.iter().filter(|_| takes_goods).cloned()) {
                entries.push(entry?);
            }
        }
        match entries.is_empty() {
            true => Err("the notice lists no SSCC, EPC or GTIN".into()),
            false => Ok(entries),
        }
    }

    /// Returns its position.
    fn add(&mut self, parent: Option<usize>) -> usize {
        self.units.push(Unit {
            parent,
            ..Unit::default()
        });
        self.units.len() - 1
    }
}

/// A sender's text in a message.
fn shown(text: &str) -> String {
    format!("`{}`", Printable(&text[..text.floor_char_boundary(80)]))
}

/// Its 18 digits. Notices often put the application identifier before them.
fn sscc(text: &str) -> Result<String, String> {
    let digits = text.trim().trim_start_matches("(00)").replace(' ', "");
    let digits = digits
        .strip_prefix("00")
        .filter(|it| it.len() == 18)
        .unwrap_or(&digits);
    if digits.len() != 18 || !digits.bytes().all(|it| it.is_ascii_digit()) {
        return Err(format!(
            "{} is no SSCC, which has 18 digits, or 20 with `00` before them",
            shown(text)
        ));
    }
    tag(digits)
}

fn tag(text: &str) -> Result<String, String> {
    match Identifier::parse(text) {
        Ok(_) => Ok(text.into()),
        Err(error) => Err(format!("{}: {error}", shown(text))),
    }
}

/// Counts down the SSCCs that a notice's ranges may yet stand for.
struct RangeBudget(usize);

impl RangeBudget {
    fn new() -> Self {
        Self(MOST_ENTRIES)
    }

    /// The SSCCs from `first` to `last`, which may be empty. Errors are said to be `at` somewhere.
    fn ssccs(&mut self, first: &str, last: &str, at: &str) -> Vec<Result<String, String>> {
        let number = |text| sscc(text).map(|digits| digits[..17].parse::<u64>().unwrap_or(0));
        let mut range = || {
            let numbers = number(first)?..=number(if last.is_empty() { first } else { last })?;
            let more = (numbers.end().checked_sub(*numbers.start()))
                .ok_or("the range of SSCCs runs backwards")?;
            self.0 = (usize::try_from(more)
                .ok()
                .and_then(|more| self.0.checked_sub(more)))
            .ok_or(format!("the ranges hold more than {MOST_ENTRIES} SSCCs"))?;
            Ok::<_, String>(numbers)
        };
        match range() {
            Ok(numbers) => (numbers.map(|it| format!("{it:017}")))
                .map(|body| Ok(format!("{body}{}", check_digit(body.bytes()))))
                .collect(),
            Err(cause) => vec![Err(format!("{at}: {cause}"))],
        }
    }
}

/// A line of goods, as a `load-open` takes it.
fn goods(gtin: Option<&str>, quantity: Option<&str>) -> Result<Value, String> {
    let gtin = gtin.ok_or("the item has no GTIN")?;
    let gtin = parse_gtin(gtin).map_err(|error| format!("{}: {error}", shown(gtin)))?;
    let text = quantity.ok_or("the item has no quantity")?;
    let whole = |it: &f64| it.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(it);
    let quantity = (text.parse::<f64>().ok().filter(whole)).ok_or_else(|| {
        format!(
            "the quantity {} is not a whole number of items",
            shown(text)
        )
    })?;
    Ok(json!({ "gtin": gtin, "quantity": quantity as u32 }))
}
