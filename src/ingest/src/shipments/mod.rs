//! Shipping notices, as trading partners send them, to the lists that loads are checked against.

mod desadv;
mod epcis;
mod pick_list;
mod segments;
#[cfg(test)]
mod tests;
mod x12;

use ahash::HashSet;
use serde_json::{Value, json};
use tagwarden_engine::manifest::MOST_ENTRIES;
use tagwarden_epc::{Identifier, check_digit, parse_product};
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

#[derive(Clone, Copy, Default, PartialEq)]
struct Holdings {
    tags: bool,
    goods: bool,
}

impl std::ops::BitOr for Holdings {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            tags: self.tags || other.tags,
            goods: self.goods || other.goods,
        }
    }
}

impl Unit {
    fn holdings(&self) -> Holdings {
        Holdings {
            tags: !self.tags.is_empty(),
            goods: !self.goods.is_empty(),
        }
    }
}

/// What is said of a notice that cancels or amends an earlier one.
const NOT_WHOLE: &str =
    "it cancels or changes an earlier notice; send the whole list, or close the load";

/// Tells the format from the content. The error says what is wrong, and where.
pub fn read(bytes: &[u8]) -> Result<Vec<Shipment>, String> {
    let text = tagwarden_encoding::decode(bytes);
    let start = text.trim_start();
    let begins_with = |tag: &str| {
        (start.strip_prefix(tag))
            .is_some_and(|rest| rest.starts_with(|it: char| !it.is_alphanumeric()))
    };
    let mut shipments = match start.chars().next() {
        None => return Err("the notice is empty".into()),
        Some('{') => epcis::from_json(start)?,
        Some('<') => epcis::from_xml(bytes)?,
        _ if ["ISA", "GS*", "ST*"].iter().any(|it| start.starts_with(it)) => x12::read(start)?,
        _ if ["UNA", "UNB", "UNH"].into_iter().any(begins_with) => desadv::read(start)?,
        _ => pick_list::read(&text)?,
    };
    // A later notice for a shipment replaces an earlier one.
    let mut names = HashSet::default();
    shipments.reverse();
    shipments.retain(|it| it.name.clone().is_none_or(|name| names.insert(name)));
    shipments.reverse();
    match shipments.is_empty() {
        true => Err("the notice has no shipment".into()),
        false => Ok(shipments),
    }
}

impl Shipment {
    /// The entries of a `load-open`'s `expect`. Goods that are in no tagged pack are at every level.
    pub fn expected(&self, level: Level) -> Result<Vec<Value>, String> {
        let (above, below) = self.surroundings();
        let (mut entries, mut listed) = (Vec::new(), HashSet::default());
        for ((unit, above), below) in self.units.iter().zip(above).zip(below) {
            let own = unit.holdings();
            let is_loose = !(above | own | below).tags && !above.goods;
            let (takes_tags, takes_goods) = match level {
                Level::Outer => (!above.tags, is_loose),
                Level::Inner => (!below.tags, is_loose),
                Level::Items => (!below.tags && !(above | own | below).goods, !below.goods),
            };
            for tag in (unit.tags.iter()).filter(|&it| takes_tags && listed.insert(it)) {
                entries.push(tag.clone()?.into());
            }
            for line in unit.goods.iter().filter(|_| takes_goods) {
                entries.push(line.clone()?);
            }
        }
        match entries.is_empty() {
            true => Err("the notice lists no SSCC, EPC or GTIN".into()),
            false => Ok(entries),
        }
    }

    /// For each unit, what the units that hold it have, and what those in it have.
    fn surroundings(&self) -> (Vec<Holdings>, Vec<Holdings>) {
        let mut above = vec![Holdings::default(); self.units.len()];
        let mut below = above.clone();
        let children =
            (self.units.iter().enumerate()).filter_map(|(at, it)| Some((at, it.parent?)));
        for (at, parent) in children.clone() {
            above[at] = above[parent] | self.units[parent].holdings();
        }
        for (at, parent) in children.rev() {
            below[parent] = below[parent] | below[at] | self.units[at].holdings();
        }
        (above, below)
    }

    /// Makes an error of each of the `packs` that has neither a number nor contents, since the list
    /// would lack it in silence. Each comes with its place in the notice.
    fn refuse_empty(&mut self, packs: Vec<(usize, String)>) {
        let (_, below) = self.surroundings();
        for (at, place) in packs {
            if below[at] | self.units[at].holdings() == Holdings::default() {
                self.units[at].goods.push(Err(format!(
                    "{place}: the pack has neither an SSCC nor items"
                )));
            }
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
    let scanned = Identifier::parse(text)
        .ok()
        .and_then(|it| it.digital_link());
    if let Some((_, digits)) = scanned
        .as_deref()
        .and_then(|it| it.split_once("gs1.org/00/"))
    {
        return Ok(digits.into());
    }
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
    let gtin = parse_product(gtin).map_err(|error| format!("{}: {error}", shown(gtin)))?;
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
