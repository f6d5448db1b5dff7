//! One field of an identity: its value, what it may hold, and how URIs spell it.

use std::fmt;

use smol_str::{SmolStr, SmolStrBuilder};

use super::error::{Error, Fault};

/// Any run of this many digits fits a `u64`.
const MAX_DIGITS: usize = 19;

/// The lengths of company prefix that a tag can record.
pub const COMPANY_DIGITS: std::ops::RangeInclusive<usize> = 6..=12;

/// The longest GIAI or CPID, company prefix included.
pub const FREE_KEY_LENGTH: usize = 30;

/// A field's text. Digits are held as a number, so that the usual tag is decoded and matched
/// without making text; equal texts always give equal values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// `number`, with zeros before it up to `width` digits. Empty text has width 0.
    Digits {
        number: u64,
        width: u8,
    },
    Text(SmolStr),
}

impl Value {
    pub fn new(text: &str) -> Self {
        if text.len() > MAX_DIGITS || !all_digits(text) {
            return Self::Text(text.into());
        }
        let number = text
            .bytes()
            .fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
        Self::Digits {
            number,
            width: text.len() as u8,
        }
    }

    /// Reads a field of an EPC URI.
    pub fn from_urn(text: &str) -> Result<Self, Fault> {
        Ok(Self::new(&unescape(text)?))
    }

    /// A number below 10^19, without leading zeros.
    pub fn integer(number: u64) -> Self {
        let width = number.checked_ilog10().unwrap_or(0) as u8 + 1;
        Self::Digits { number, width }
    }

    /// A number written with exactly `width` digits.
    pub fn padded(number: u64, width: usize) -> Result<Self, Fault> {
        at_most(number, largest(width))?;
        Ok(Self::Digits {
            number,
            width: width as u8,
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Digits { width, .. } => usize::from(*width),
            Self::Text(text) => text.len(),
        }
    }

    /// The number that the digits spell.
    pub fn number(&self) -> Result<u64, Fault> {
        match self {
            Self::Digits { number, .. } => Ok(*number),
            Self::Text(text) if all_digits(text) => Err(Fault::Other("has too many digits")),
            Self::Text(_) => Err(Fault::NotNumber),
        }
    }

    /// The number, if it is at most `max` and writing it down gives this text back.
    pub fn plain_number(&self, max: u64) -> Result<u64, Fault> {
        let number = self.number()?;
        match self.len() {
            0 => Err(Fault::Missing),
            _ if *self != Self::integer(number) => Err(Fault::LeadingZero),
            _ => at_most(number, max),
        }
    }

    pub fn text(&self) -> SmolStr {
        match *self {
            Self::Text(ref text) => text.clone(),
            Self::Digits { mut number, width } => {
                let mut digits = [b'0'; MAX_DIGITS];
                let digits = &mut digits[..usize::from(width)];
                for digit in digits.iter_mut().rev() {
                    *digit += (number % 10) as u8;
                    number /= 10;
                }
                SmolStr::new_inline(str::from_utf8(digits).unwrap_or_default())
            }
        }
    }

    /// Appends the value as an EPC URI spells it.
    pub fn push_to_urn(&self, uri: &mut String) {
        match self {
            Self::Digits { .. } => uri.push_str(&self.text()),
            Self::Text(text) => escape(uri, text, |character| "\"#%&/<>?".contains(character)),
        }
    }
}

/// The name that errors use for a field, and what the field may hold.
#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A GS1 Company Prefix. Its length decides that of the reference after it.
    Company,
    /// Digits that make this many together with the company prefix.
    Reference(usize),
    /// Characters that make at most [`FREE_KEY_LENGTH`] together with the company prefix.
    FreeReference(Charset),
    /// Between so many digits, of which leading zeros are a part.
    Digits(usize, usize),
    /// A number up to this one, without leading zeros.
    Integer(u64),
    /// Between so many characters.
    Text(Charset, usize, usize),
}

impl Field {
    /// Checks `value`, in an identity whose company prefix has `company_digits` digits.
    #[inline]
    pub fn check(&self, value: &Value, company_digits: usize) -> Result<(), Error> {
        self.kind
            .check(value, company_digits)
            .map_err(|fault| fault.of(self.name))
    }
}

impl Kind {
    /// The least and the most characters.
    pub fn lengths(self, company_digits: usize) -> (usize, usize) {
        match self {
            Self::Company => (*COMPANY_DIGITS.start(), *COMPANY_DIGITS.end()),
            Self::Reference(total) => (total - company_digits, total - company_digits),
            Self::FreeReference(_) => (1, FREE_KEY_LENGTH - company_digits),
            Self::Digits(min, max) | Self::Text(_, min, max) => (min, max),
            Self::Integer(_) => (1, MAX_DIGITS),
        }
    }

    #[inline]
    fn check(self, value: &Value, company_digits: usize) -> Result<(), Fault> {
        match (self, value) {
            (Self::Integer(max), _) => value.plain_number(max).map(drop)?,
            (Self::Text(set, ..) | Self::FreeReference(set), Value::Text(text)) => {
                set.check(text)?
            }
            (Self::Text(..) | Self::FreeReference(_), Value::Digits { .. }) => {}
            (Self::Company | Self::Reference(_) | Self::Digits(..), _) => {
                value.number().map(drop)?
            }
        }
        let (min, max) = self.lengths(company_digits);
        check_length(value.len(), min, max)
    }
}

/// The characters that a text field may hold. Every set has the digits.
#[derive(Clone, Copy, Debug)]
pub enum Charset {
    /// GS1's set of 82, for serial numbers.
    Gs1,
    /// GS1's set of 39, for components and parts.
    Component,
    /// A CAGE code or DoDAAC, which avoid the letters that look like digits.
    Cage,
    /// An aerospace part number.
    Part,
    /// An aerospace serial number. A leading `#` says that it is unique only within its part number.
    PartSerial,
}

impl Charset {
    pub fn check(self, text: &str) -> Result<(), Fault> {
        let text = match self {
            Self::PartSerial if text.len() > 1 => text.strip_prefix('#').unwrap_or(text),
            _ => text,
        };
        match text.chars().find(|&character| !self.has(character)) {
            Some(character) => Err(Fault::Character(character)),
            None => Ok(()),
        }
    }

    fn has(self, character: char) -> bool {
        match self {
            Self::Gs1 => matches!(character, '!' | '"' | '%'..='?' | 'A'..='Z' | '_' | 'a'..='z'),
            Self::Component => matches!(character, '#' | '-' | '/'..='9' | 'A'..='Z'),
            Self::Cage => matches!(character, '0'..='9' | 'A'..='H' | 'J'..='N' | 'P'..='Z'),
            Self::Part | Self::PartSerial => matches!(character, '-' | '/'..='9' | 'A'..='Z'),
        }
    }
}

pub fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The largest number of `digits` digits.
pub const fn largest(digits: usize) -> u64 {
    10u64.pow(digits as u32) - 1
}

pub fn at_most(number: u64, max: u64) -> Result<u64, Fault> {
    if number > max {
        Err(Fault::Above(max))
    } else {
        Ok(number)
    }
}

pub fn check_length(found: usize, min: usize, max: usize) -> Result<(), Fault> {
    match found {
        _ if (min..=max).contains(&found) => Ok(()),
        0 => Err(Fault::Missing),
        _ if min == max => Err(Fault::Digits { wanted: min, found }),
        _ => Err(Fault::Length { min, max, found }),
    }
}

/// Appends ASCII `text`, percent-encoding the characters that are `reserved`.
pub fn escape(uri: &mut String, text: &str, reserved: impl Fn(char) -> bool) {
    for character in text.chars() {
        if reserved(character) {
            // Writing to a `String` cannot fail.
            let _ = fmt::Write::write_fmt(uri, format_args!("%{:02X}", u32::from(character)));
        } else {
            uri.push(character);
        }
    }
}

/// Undoes percent-encoding.
pub fn unescape(text: &str) -> Result<SmolStr, Fault> {
    let mut plain = SmolStrBuilder::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            plain.push(character);
            continue;
        }
        let mut digit = || characters.next()?.to_digit(16);
        let (high, low) = digit()
            .zip(digit())
            .ok_or(Fault::Other("must spell % as %25"))?;
        plain.push(char::from((high * 16 + low) as u8));
    }
    Ok(plain.finish())
}
