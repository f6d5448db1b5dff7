//! Amounts of storage, such as `500MB`.

use std::fmt;
use std::str::FromStr;

use toml::de::DeValue;

use super::{FromItem, Item};

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub u64);

const UNITS: [(&str, u64); 9] = [
    ("B", 1),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("TB", 1_000_000_000_000),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("TiB", 1 << 40),
];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a size; write one like 500kB, 100MB or 1.5GB")]
pub struct BadSize(String);

impl FromStr for Size {
    type Err = BadSize;

    fn from_str(text: &str) -> Result<Self, BadSize> {
        let parse = || {
            let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
            let (_, scale) = UNITS
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
            let bytes = number.trim().parse::<f64>().ok()? * *scale as f64;
            (bytes >= 1.0).then_some(Self(bytes as u64))
        };
        parse().ok_or_else(|| BadSize(text.to_owned()))
    }
}

/// In the largest decimal unit that it fills, to a tenth.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut decimal = UNITS.iter().filter(|(name, _)| !name.contains('i'));
        let (unit, scale) = decimal
            .rfind(|(_, scale)| *scale <= self.0)
            .unwrap_or(&UNITS[0]);
        let number = (self.0 as f64 / *scale as f64 * 10.0).round() / 10.0;
        write!(f, "{number}{unit}")
    }
}

impl FromItem<'_> for Size {
    fn from_item(item: Item<'_>) -> Option<Self> {
        match item.value() {
            DeValue::String(_) => item.parse(),
            _ => item.expected("a size in quotes, like \"100MB\""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for (text, bytes) in [
            ("1.5GB", 1_500_000_000),
            ("64 mib", 64 << 20),
            ("2KB", 2000),
        ] {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
        for (bytes, text) in [
            (0, "0B"),
            (999, "999B"),
            (1_260_000, "1.3MB"),
            (2_000_000_000, "2GB"),
        ] {
            assert_eq!(Size(bytes).to_string(), text);
        }
        for text in ["", "100", "MB", "0MB", "-1GB", "1,5GB", "3 bananas"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
