//! The kinds of value that a scenario holds, most of which may vary from trip to trip.

use std::ops::RangeInclusive;

use fastrand::Rng;
use serde_json::Value;
use tagwarden_model::Name;
use tagwarden_model::Span;
use tagwarden_site::{FromItem, Item, Table};
use toml::Spanned;
use toml::de::DeValue;

use crate::geometry::Point;

/// Further than any building reaches, and near enough that every trip ends.
pub const FARTHEST: f64 = 10_000.0;

/// A value, or `[least, most]` for one that is drawn anew each time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Varied {
    pub least: f64,
    pub most: f64,
}

impl Varied {
    pub const fn between(least: f64, most: f64) -> Self {
        Self { least, most }
    }

    pub const fn exactly(value: f64) -> Self {
        Self::between(value, value)
    }

    pub fn draw(self, rng: &mut Rng) -> f64 {
        self.least + (self.most - self.least) * rng.f64()
    }

    pub fn draw_count(self, rng: &mut Rng) -> usize {
        rng.usize(self.least as usize..=self.most as usize)
    }

    fn read(item: Item<'_>, one: impl Fn(Item<'_>) -> Option<f64>) -> Option<Self> {
        match one_or_more(item)[..] {
            [value] => one(value).map(Self::exactly),
            [least, most] => match (one(least), one(most)) {
                (Some(least), Some(most)) if least <= most => Some(Self::between(least, most)),
                (Some(_), Some(_)) => item.refuse("a range has its smaller end first"),
                _ => None,
            },
            _ => item.refuse("expected one value, or a range like [least, most]"),
        }
    }
}

/// The elements of a list, or a lone value as a list of one.
pub fn one_or_more(item: Item<'_>) -> Vec<Item<'_>> {
    match item.value() {
        DeValue::Array(_) => item.read().unwrap_or_default(),
        _ => vec![item],
    }
}

fn within(item: Item<'_>, value: f64, range: &RangeInclusive<f64>) -> Option<f64> {
    if range.contains(&value) {
        return Some(value);
    }
    item.refuse(format!(
        "expected a number from {} to {}",
        range.start(),
        range.end()
    ))
}

/// Reads the optional keys of a scenario's tables.
pub trait Keys<'a> {
    fn number(&self, key: &'a str, range: RangeInclusive<f64>) -> Option<f64>;
    fn seconds(&self, key: &'a str) -> Option<f64>;
    fn varied_number(&self, key: &'a str, range: RangeInclusive<f64>) -> Option<Varied>;
    fn varied_seconds(&self, key: &'a str) -> Option<Varied>;
    fn varied_count(&self, key: &'a str) -> Option<Varied>;
    /// The elements of a key that takes one value or a list.
    fn several(&self, key: &'a str) -> Vec<Item<'a>>;
}

impl<'a> Keys<'a> for Table<'a> {
    fn number(&self, key: &'a str, range: RangeInclusive<f64>) -> Option<f64> {
        let item: Item<'_> = self.get(key)?;
        within(item, item.read()?, &range)
    }

    fn seconds(&self, key: &'a str) -> Option<f64> {
        self.get(key).map(Span::secs_f64)
    }

    fn varied_number(&self, key: &'a str, range: RangeInclusive<f64>) -> Option<Varied> {
        Varied::read(self.get(key)?, |item| within(item, item.read()?, &range))
    }

    fn varied_seconds(&self, key: &'a str) -> Option<Varied> {
        Varied::read(self.get(key)?, |item| item.read().map(Span::secs_f64))
    }

    fn varied_count(&self, key: &'a str) -> Option<Varied> {
        Varied::read(self.get(key)?, |item| item.read::<u16>().map(f64::from))
    }

    fn several(&self, key: &'a str) -> Vec<Item<'a>> {
        self.get(key).map(one_or_more).unwrap_or_default()
    }
}

/// `[x, y]` on the floor, where either may be a range.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Area {
    pub x: Varied,
    pub y: Varied,
}

impl Area {
    pub fn draw(self, rng: &mut Rng) -> Point {
        Point::new(self.x.draw(rng), self.y.draw(rng), 0.0)
    }
}

fn coordinate(item: Item<'_>) -> Option<f64> {
    within(item, item.read()?, &(-FARTHEST..=FARTHEST))
}

impl FromItem<'_> for Area {
    fn from_item(item: Item<'_>) -> Option<Self> {
        let [x, y] = one_or_more(item)[..] else {
            return item.refuse("expected a position in metres, like [2.5, -4]");
        };
        let (x, y) = (Varied::read(x, coordinate), Varied::read(y, coordinate));
        Some(Self { x: x?, y: y? })
    }
}

/// `[x, y, z]`, or `[x, y]` at the height of a pallet's load.
impl FromItem<'_> for Point {
    fn from_item(item: Item<'_>) -> Option<Self> {
        const USUAL_HEIGHT: f64 = 1.0;

        match one_or_more(item)[..] {
            [x, y] => Some(Self::new(coordinate(x)?, coordinate(y)?, USUAL_HEIGHT)),
            [x, y, z] => Some(Self::new(coordinate(x)?, coordinate(y)?, coordinate(z)?)),
            _ => item.refuse("expected a position in metres, like [2.5, -4] or [2.5, -4, 1.2]"),
        }
    }
}

/// Any value, as the JSON that says the same.
pub fn json(item: Item<'_>) -> Option<Value> {
    match item.value() {
        DeValue::String(_) => item.read::<&str>().map(Value::from),
        DeValue::Integer(_) => item.read::<i64>().map(Value::from),
        DeValue::Float(_) => item.read::<f64>().map(Value::from),
        DeValue::Boolean(_) => item.read::<bool>().map(Value::from),
        DeValue::Array(_) => Some(
            item.read::<Vec<_>>()?
                .into_iter()
                .filter_map(json)
                .collect(),
        ),
        DeValue::Table(_) => {
            let entries = item.read::<Table<'_>>()?.entries::<Item<'_>>().into_iter();
            let member =
                |(key, item): (Spanned<Name>, _)| Some((key.into_inner().to_string(), json(item)?));
            Some(entries.filter_map(member).collect())
        }
        DeValue::Datetime(_) => item.expected("text in quotes"),
    }
}
