//! Tests of an event's fields, like `kg > 1200` and `carried < packed`.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use tagwarden_epc::Epc;
use tagwarden_model::text::suggestion;
use tagwarden_model::{Event, Name, Words, worded};

use super::primitive::MEMORY_FIELDS;
use super::syntax::{Form, Term};
use super::{Flaw, Part, Topic, Vocabulary};

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Comparison {
    /// In lower case.
    pub field: Name,
    pub comparator: Comparator,
    pub right: Side,
}

worded! {
    pub enum Comparator {
        Less = "<",
        AtMost = "<=",
        Greater = ">",
        AtLeast = ">=",
        Equal = "=",
        Unequal = "!=",
    }
}

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Side {
    Number(Number),
    /// Another field of the same event, as a number.
    Field(Name),
    /// Only with `=` and `!=`.
    Text(Name),
}

/// A field that is compared as a number holds something else.
#[derive(Debug)]
pub struct NotANumber<'a> {
    pub field: &'a Name,
    pub value: Name,
}

/// Whole numbers are exact, since an SSCC has more digits than a float holds.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

/// Equal numbers have one form, however they are written.
pub fn number(text: &str) -> Option<Number> {
    if let Ok(whole) = text.trim().parse() {
        return Some(Number::Whole(whole));
    }
    let real = text.trim().parse().ok().filter(|it: &f64| it.is_finite())?;
    Some(match real as i128 {
        whole if whole as f64 == real => Number::Whole(whole),
        _ => Number::Real(real),
    })
}

impl Number {
    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn order(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => left.cmp(&right),
            _ => self.real().total_cmp(&other.real()),
        }
    }
}

impl Comparison {
    /// It does not hold for an event that lacks one of its fields.
    pub fn holds(&self, event: &Event) -> Result<bool, NotANumber<'_>> {
        let read = |field| {
            let value = event.field(Name::as_str(field));
            (value.map(|value| number(&value).ok_or(NotANumber { field, value }))).transpose()
        };
        let order = match &self.right {
            Side::Text(text) => event.field(&self.field).map(|value| value.cmp(text)),
            Side::Number(right) => read(&self.field)?.map(|left| left.order(*right)),
            Side::Field(other) => {
                (read(&self.field)?.zip(read(other)?)).map(|(left, right)| left.order(right))
            }
        };
        Ok(order.is_some_and(|order| self.comparator.allows(order)))
    }

    pub fn fields(&self) -> impl Iterator<Item = &Name> {
        let other = match &self.right {
            Side::Field(other) => Some(other),
            _ => None,
        };
        std::iter::once(&self.field).chain(other)
    }
}

impl Comparator {
    fn allows(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
        }
    }

    fn compares_text(self) -> bool {
        matches!(self, Self::Equal | Self::Unequal)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ", self.field, self.comparator)?;
        match &self.right {
            Side::Number(Number::Whole(number)) => write!(f, "{number}"),
            Side::Number(Number::Real(number)) => write!(f, "{number}"),
            Side::Field(field) => f.write_str(field),
            Side::Text(text) => write!(f, "{text:?}"),
        }
    }
}

impl Vocabulary {
    /// Reads `field comparator right`, which stands `at` that place in an event of the `topic`.
    pub(super) fn comparison(
        &self,
        topic: &Topic,
        at: &Range<usize>,
        (field, comparator, right): (&str, Comparator, &Term<'_>),
    ) -> Result<Comparison, Flaw> {
        let left_at = at.start..at.start + field.len();
        if number(field).is_some() {
            let flaw = Flaw::new(&left_at, "a comparison begins with its field");
            return Err(flaw.help("write it like `kg > 1200`".to_owned()));
        }
        let field = known_field(topic, field, &left_at)?;
        let is_own = !matches!(topic, Topic::Outside(_));
        let is_number = is_own && NUMBERS.contains(&field.as_str());
        let text = right.text().unwrap_or_default();
        let right = match (self.values_of(&field).filter(|_| is_own), &right.form) {
            _ if is_own && !is_number && field != "load" && !comparator.compares_text() => {
                let flaw = Flaw::new(at, format!("`{field}` is not a number"));
                return Err(flaw.help("compare it with `=` or `!=`".to_owned()));
            }
            (Some(known), _) if !known.contains(&text) => {
                let flaw = Flaw::new(&right.at, format!("`{field}` is never `{text}`"));
                return Err(flaw.help(suggestion(text, known)));
            }
            (None, Form::Quoted(_)) if is_number || !comparator.compares_text() => {
                let flaw = Flaw::new(&right.at, "expected a number or a field, found quoted text");
                return Err(flaw.help("leave the quotes out".to_owned()));
            }
            _ if is_own && field.ends_with("epc") => match text.parse::<Epc>() {
                Ok(epc) => Side::Text(epc.to_string().into()),
                Err(cause) => return Err(Flaw::new(&right.at, cause.to_string())),
            },
            _ if is_own && MEMORY_FIELDS.contains(&field.as_str()) => match text.parse::<Words>() {
                Ok(words) => Side::Text(words.to_string().into()),
                Err(cause) => return Err(Flaw::new(&right.at, cause)),
            },
            (_, Form::Quoted(_)) => Side::Text(text.into()),
            _ if is_own && !is_number && comparator.compares_text() => Side::Text(text.into()),
            _ => numeric_side(topic, text, &right.at)?,
        };
        if is_own
            && field == "confidence"
            && matches!(right, Side::Number(it) if !(0.0..=1.0).contains(&it.real()))
        {
            return Err(Flaw::new(at, "`confidence` runs from 0 to 1"));
        }
        Ok(Comparison {
            field,
            comparator,
            right,
        })
    }

    /// All that a field of tagwarden's own events can hold, if that is known.
    fn values_of(&self, field: &str) -> Option<Vec<&str>> {
        let names = |part| Some(self.constants(&part).iter().map(Name::as_str).collect());
        match field {
            "place" => names(Part::Place),
            "portal" => names(Part::Portal),
            "input" => names(Part::Input),
            "reader" | "other_reader" => names(Part::Reader),
            "encoder" => names(Part::Encoder),
            "schedule" => names(Part::Schedule),
            "direction" => Some(vec!["in", "out"]),
            "level" => Some(vec!["high", "low"]),
            "state" => Some(vec!["up", "down", "degraded"]),
            "ok" | "uncertain" | "delayed" => Some(vec!["true", "false"]),
            _ => None,
        }
    }
}

/// The fields of tagwarden's own events that are always numbers.
const NUMBERS: [&str; 7] = [
    "confidence",
    "carried",
    "packed",
    "count",
    "previous",
    "antenna",
    "other_antenna",
];

fn numeric_side(topic: &Topic, word: &str, at: &Range<usize>) -> Result<Side, Flaw> {
    if let Some(number) = number(word) {
        return Ok(Side::Number(number));
    }
    if !word.starts_with(char::is_alphabetic) {
        let flaw = Flaw::new(at, format!("`{word}` is not a number"));
        return Err(
            flaw.help("write it like `1200` or `-0.5`, with no unit or separator".to_owned())
        );
    }
    known_field(topic, word, at).map(Side::Field)
}

/// An outside event may have any field.
fn known_field(topic: &Topic, field: &str, at: &Range<usize>) -> Result<Name, Flaw> {
    let (field, known) = (field.to_lowercase(), topic.fields());
    if matches!(topic, Topic::Outside(_)) || known.contains(&field.as_str()) {
        return Ok(field.into());
    }
    let flaw = Flaw::new(at, format!("this event has no field `{field}` to test"));
    Err(flaw.help(suggestion(&field, known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_in_order_however_long_and_however_written() {
        let order = |left, right| number(left).unwrap().order(number(right).unwrap());
        assert!(order("106141412345678908", "106141412345678915").is_lt());
        assert!(order("1200", "1200.01").is_lt() && order("-1e300", "-7").is_lt());
        assert!(order(" 1.2e3", "+01200").is_eq() && order("-0.0", "0").is_eq());
        assert_eq!(["inf", "NaN", "1,2", "0x10", ""].map(number), [None; 5]);
    }
}
