//! The patterns of filters and groups, for a field of any datatype.

use tagwarden_epc::Pattern;

use super::field::{Datatype, Field, Value};
use super::integer::IntegerPattern;

/// One pattern of a filter.
#[derive(Clone, Debug)]
pub enum FilterPattern {
    Epc(Box<Pattern>),
    Value(ValuePattern),
}

impl FilterPattern {
    pub fn parse(field: &Field, text: &str) -> Result<Self, String> {
        if field.datatype == Datatype::Epc {
            let pattern = text.parse().map_err(|cause| bad_pattern(text, cause));
            return pattern.map(|it| Self::Epc(Box::new(it)));
        }
        match ValuePattern::parse(field, text)? {
            ValuePattern::Number(IntegerPattern::Each) => {
                Err("`X` belongs in a group pattern, not in a filter".into())
            }
            pattern => Ok(Self::Value(pattern)),
        }
    }

    pub fn matches(&self, value: &Value) -> bool {
        match self {
            Self::Epc(pattern) => pattern.matches(&value.0),
            Self::Value(pattern) => pattern.matches(value),
        }
    }
}

/// A pattern for a field that is not an EPC. The standard has none for bits. Here they take those
/// of numbers, and also a value as it is shown.
#[derive(Clone, Debug, PartialEq)]
pub enum ValuePattern {
    Number(IntegerPattern),
    Exactly(Value),
}

impl ValuePattern {
    const ANY: IntegerPattern = IntegerPattern::Range {
        low: 0,
        high: u128::MAX,
    };

    pub(super) fn parse(field: &Field, text: &str) -> Result<Self, String> {
        let is_value = match field.datatype {
            Datatype::Bits => text.contains(':'),
            Datatype::Text => !matches!(text, "*" | "X"),
            _ => false,
        };
        match is_value {
            true => {
                (field.parse(text).map(Self::Exactly)).map_err(|cause| bad_pattern(text, cause))
            }
            false => (text.parse().map(Self::Number)).map_err(|cause| bad_pattern(text, cause)),
        }
    }

    pub(super) fn matches(&self, value: &Value) -> bool {
        match self {
            Self::Exactly(wanted) => wanted == value,
            Self::Number(IntegerPattern::Each | Self::ANY) => true,
            // A mask looks only at the lowest bits, however many there are.
            Self::Number(pattern @ IntegerPattern::Masked { .. }) => {
                pattern.matches((value.bits()).fold(0, |low, bit| low << 1 | u128::from(bit)))
            }
            Self::Number(pattern) => value.number().is_some_and(|it| pattern.matches(it)),
        }
    }

    /// Whether some value matches both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(first), Self::Number(second)) => first.overlaps(*second),
            (Self::Exactly(value), pattern) | (pattern, Self::Exactly(value)) => {
                pattern.matches(value)
            }
        }
    }
}

pub(super) fn bad_pattern(text: &str, cause: impl std::fmt::Display) -> String {
    format!("bad pattern `{text}`: {cause}")
}
