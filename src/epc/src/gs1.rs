//! An identity as a GS1 key and serial, and the way between that and the fields of a URI.

use smol_str::{SmolStr, SmolStrBuilder};

use super::error::{Error, Fault};
use super::family::{Family, Gs1Layout, KeyForm, Serial};
use super::field::{FREE_KEY_LENGTH, Field, Kind, Value, all_digits, check_length};
use super::pure::{Pure, Values};

/// Every key starts with a company prefix, and the shortest of those has this many digits.
const SHORTEST_PREFIX: usize = 4;

/// An identity as a barcode gives it, with no record of where the company prefix ends.
#[derive(Clone, Debug)]
pub struct Gs1Id {
    pub family: &'static Family,
    pub layout: &'static Gs1Layout,
    pub key: SmolStr,
    /// Empty if there is none.
    pub serial: SmolStr,
    /// Describes the item and is no part of its identity.
    pub date: Option<Date>,
}

impl Gs1Id {
    /// Checks `key` and `serial`.
    pub fn new(
        family: &'static Family,
        layout: &'static Gs1Layout,
        key: &str,
        serial: &str,
    ) -> Result<Self, Error> {
        check_key(family, layout, key).map_err(|fault| fault.of(layout.key_name))?;
        match (layout.serial, serial_field(family, layout)) {
            (Serial::Optional(_), _) if serial.is_empty() => {}
            (Serial::Under(ai), Some(field)) if serial.is_empty() => {
                return Err(Error::MissingElement(field.name, ai));
            }
            (_, Some(field)) => field.check(&Value::new(serial), 0)?,
            (_, None) => {}
        }
        Ok(Self {
            family,
            layout,
            key: key.into(),
            serial: serial.into(),
            date: None,
        })
    }

    /// The key that the fields of `pure` spell, if its family has one.
    pub fn join(pure: &Pure) -> Option<Self> {
        let (family, layout) = (pure.family, pure.family.gs1.as_ref()?);
        let (company, reference) = (pure.values[0].text(), pure.values[1].text());
        let (lead, reference) = match layout.form {
            KeyForm::Indicator => reference.split_at(1),
            KeyForm::ZeroFirst => ("0", reference.as_str()),
            KeyForm::Plain | KeyForm::Free => ("", reference.as_str()),
        };
        let mut key = SmolStrBuilder::new();
        let parts = [lead, &company, reference];
        parts.iter().for_each(|part| key.push_str(part));
        if layout.form != KeyForm::Free {
            key.push(check_digit(parts.iter().flat_map(|part| part.bytes())));
        }
        let (serial, after_check) = match pure.values[2..].split_last() {
            Some((serial, after_check)) => (serial.text(), after_check),
            None => Default::default(),
        };
        after_check
            .iter()
            .for_each(|value| key.push_str(&value.text()));
        Some(Self {
            family,
            layout,
            key: key.finish(),
            serial,
            date: None,
        })
    }

    /// Cuts the key after `company_digits` digits, one of the lengths that a tag can record.
    /// A key of free length may be too short for that, which [`Pure::check`] reports.
    pub fn split(&self, company_digits: usize) -> Pure {
        let (lead, rest) = match self.layout.form {
            KeyForm::Indicator => self.key.split_at(1),
            KeyForm::ZeroFirst => ("", &self.key[1..]),
            KeyForm::Plain | KeyForm::Free => ("", self.key.as_str()),
        };
        let (company, rest) = rest.split_at(company_digits.min(rest.len()));
        let mut values = Values::from_iter([Value::new(company)]);
        if let Kind::Reference(total) = self.family.fields[1].kind {
            let (reference, rest) = rest.split_at(total - company_digits - lead.len());
            values.push(Value::new(
                &lead.chars().chain(reference.chars()).collect::<SmolStr>(),
            ));
            let mut rest = &rest[1..];
            for width in widths_after_check(self.family) {
                let digits;
                (digits, rest) = rest.split_at(width);
                values.push(Value::new(digits));
            }
        } else {
            values.push(Value::new(rest));
        }
        if self.layout.serial != Serial::None {
            values.push(Value::new(self.serial_or_zero()));
        }
        Pure {
            family: self.family,
            values,
        }
    }

    /// The serial, where a location with no extension is the same as one with extension 0.
    pub fn serial_or_zero(&self) -> &str {
        match self.layout.serial {
            Serial::Optional(_) if self.serial.is_empty() => "0",
            _ => &self.serial,
        }
    }
}

/// The field that holds the family's serial.
pub fn serial_field(family: &'static Family, layout: &Gs1Layout) -> Option<&'static Field> {
    family
        .fields
        .last()
        .filter(|_| layout.serial != Serial::None)
}

/// How many digits the key has, unless its length is free.
pub fn key_digits(family: &Family, layout: &Gs1Layout) -> Option<usize> {
    let Kind::Reference(total) = family.fields[1].kind else {
        return None;
    };
    let zero = usize::from(layout.form == KeyForm::ZeroFirst);
    Some(zero + total + 1 + widths_after_check(family).sum::<usize>())
}

/// The widths of the fields that a key has after its check digit: an ITIP's piece and total.
fn widths_after_check(family: &Family) -> impl Iterator<Item = usize> {
    let between = family
        .fields
        .get(2..family.fields.len() - 1)
        .unwrap_or_default();
    between.iter().map(|field| field.kind.lengths(0).1)
}

fn check_key(family: &Family, layout: &Gs1Layout, key: &str) -> Result<(), Fault> {
    if let Some(digits) = key_digits(family, layout) {
        check_digits(key)?;
        check_length(key.len(), digits, digits)?;
        if layout.form == KeyForm::ZeroFirst && !key.starts_with('0') {
            return Err(Fault::Other("must start with a zero"));
        }
        return verify(&key[..digits - widths_after_check(family).sum::<usize>()]);
    }
    if let Kind::FreeReference(set) = family.fields[1].kind {
        set.check(key)?;
    }
    check_length(key.len(), SHORTEST_PREFIX + 1, FREE_KEY_LENGTH)?;
    check_digits(&key[..SHORTEST_PREFIX]).or(Err(Fault::Other("must start with a company prefix")))
}

fn check_digits(text: &str) -> Result<(), Fault> {
    match text.chars().find(|character| !character.is_ascii_digit()) {
        Some(character) => Err(Fault::Character(character)),
        None => Ok(()),
    }
}

/// GS1's check digit: weights of 3 and 1 from the right, made up to a multiple of ten.
/// GS1's check digit for some ASCII digits.
pub fn check_digit(digits: impl DoubleEndedIterator<Item = u8>) -> char {
    let weighted = digits.rev().zip([3, 1].into_iter().cycle());
    let sum: u32 = weighted
        .map(|(digit, weight)| u32::from(digit - b'0') * weight)
        .sum();
    char::from(b'0' + (sum.next_multiple_of(10) - sum) as u8)
}

/// Checks the last of some digits against the others.
fn verify(digits: &str) -> Result<(), Fault> {
    let mut digits = digits.bytes();
    let found = char::from(digits.next_back().ok_or(Fault::Missing)?);
    let wanted = check_digit(digits);
    if found == wanted {
        Ok(())
    } else {
        Err(Fault::CheckDigit { wanted, found })
    }
}

/// A GTIN of 8, 12, 13 or 14 digits, verified and padded to 14.
pub fn parse_gtin(text: &str) -> Result<String, Error> {
    let text = text.trim();
    super::value::refuse_scientific(text)?;
    let checked = check_digits(text).and_then(|()| match text.len() {
        8 | 12..=14 => verify(text),
        _ => Err(Fault::Other("must have 8, 12, 13 or 14 digits")),
    });
    checked.map_err(|fault| fault.of("GTIN"))?;
    Ok(format!("{text:0>14}"))
}

/// The dates that DSGTIN+ can carry, by AI and name, in the order of their codes in the tag.
pub const DATE_KINDS: [(&str, &str); 7] = [
    ("11", "production date"),
    ("13", "packaging date"),
    ("15", "best-before date"),
    ("16", "sell-by date"),
    ("17", "expiry date"),
    ("7006", "first freeze date"),
    ("7007", "harvest date"),
];

/// A date on a trade item. Day 0 stands for the month as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Date {
    /// An index into [`DATE_KINDS`].
    pub kind: u8,
    pub year: u8,
    pub month: u8,
    pub day: u8,
}

impl Date {
    pub fn new(kind: u8, year: u8, month: u8, day: u8) -> Result<Self, Error> {
        let last_kind = DATE_KINDS.len() as u64 - 1;
        let (_, name) = DATE_KINDS
            .get(usize::from(kind))
            .ok_or(Fault::Above(last_kind).of("date type"))?;
        if year > 99 || !(1..=12).contains(&month) || day > 31 {
            return Err(Fault::Other("must be a date written as YYMMDD").of(name));
        }
        Ok(Self {
            kind,
            year,
            month,
            day,
        })
    }

    /// Reads `YYMMDD`.
    pub fn parse(kind: u8, text: &str) -> Result<Self, Error> {
        let number: u32 = match text.parse() {
            Ok(number) if text.len() == 6 && all_digits(text) => number,
            // No month is 0, so `new` refuses this with the date's name.
            _ => 0,
        };
        let [year, month, day] = [10_000, 100, 1].map(|unit| (number / unit % 100) as u8);
        Self::new(kind, year, month, day)
    }

    pub fn ai(self) -> &'static str {
        DATE_KINDS[usize::from(self.kind)].0
    }

    /// `YYMMDD`.
    pub fn digits(self) -> String {
        format!("{:02}{:02}{:02}", self.year, self.month, self.day)
    }
}
