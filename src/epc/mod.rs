//! The GS1 EPC Tag Data Standard: what a tag's bits mean, and patterns that select tags.

mod value;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

pub use value::Epc;

/// Why a text is not a tag, an identifier or a pattern.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the value is empty")]
    Empty,
    #[error("{0:?} is not a hex digit")]
    NotHex(char),
    #[error("an EPC has at most 65535 bits")]
    TooLong,
    #[error(
        "a spreadsheet turned this value into the number {0} and lost digits; format the column as text and export it again"
    )]
    Scientific(String),
    #[error("{0}")]
    Invalid(&'static str),
}

/// What all spellings of one identity share.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TagKey(Epc);

impl Epc {
    /// The scheme's name and the fields of the tag URI.
    fn fields(&self) -> Option<(&'static str, Vec<String>)> {
        let mut word = [0; 16];
        word[4..].copy_from_slice(<&[u8; 12]>::try_from(self.bytes()).ok()?);
        let word = u128::from_be_bytes(word);
        let take = |at: usize, bits: usize| (word >> (96 - at - bits)) & ((1 << bits) - 1);
        let partition = take(11, 3) as usize;
        let company = *[40, 37, 34, 30, 27, 24, 20].get(partition)?;
        let (name, bits, digits) = match take(0, 8) {
            0x30 => ("sgtin", 44, 1 + partition),
            0x31 => ("sscc", 58, 5 + partition),
            _ => return None,
        };
        let mut fields = vec![
            take(8, 3).to_string(),
            format!("{:01$}", take(14, company), 12 - partition),
            format!("{:0digits$}", take(14 + company, bits - company)),
        ];
        fields.extend((name == "sgtin").then(|| take(58, 38).to_string()));
        Some((name, fields))
    }

    /// The pure identity URI, or the raw URI when no scheme fits.
    pub fn uri(&self) -> String {
        match self.fields() {
            Some((name, fields)) => format!("urn:epc:id:{name}:{}", fields[1..].join(".")),
            None => format!("urn:epc:raw:{}.x{self}", self.bit_len()),
        }
    }

    /// The GS1 element string, if the tag carries a GS1 key.
    pub fn element_string(&self) -> Option<String> {
        let (_, fields) = self.fields()?;
        Some(elements(
            &fields[1],
            &fields[2],
            fields.get(3).map(String::as_str),
        ))
    }

    /// The 14-digit GTIN of a trade item.
    pub fn gtin(&self) -> Option<String> {
        Some(
            self.element_string()?
                .strip_prefix("(01)")?
                .get(..14)?
                .into(),
        )
    }

    /// What this tag shares with every other spelling of its identity.
    pub fn key(&self) -> TagKey {
        TagKey(Self::from_bytes(
            self.element_string()
                .unwrap_or_else(|| self.uri())
                .as_bytes(),
        ))
    }
}

fn elements(company: &str, reference: &str, serial: Option<&str>) -> String {
    let (first, rest) = reference.split_at_checked(1).unwrap_or_default();
    let key = format!("{first}{company}{rest}");
    match serial {
        Some(serial) => format!("(01){key}{}(21){serial}", check_digit(&key)),
        None => format!("(00){key}{}", check_digit(&key)),
    }
}

fn check_digit(digits: &str) -> char {
    let weighted = digits.bytes().rev().zip([3, 1].into_iter().cycle());
    let sum: u32 = weighted
        .map(|(digit, weight)| u32::from(digit & 15) * weight)
        .sum();
    char::from(b'0' + ((10 - sum % 10) % 10) as u8)
}

fn checked(digits: &str) -> Result<&str, Error> {
    let valid = digits.bytes().all(|byte| byte.is_ascii_digit())
        && digits.ends_with(check_digit(&digits[..digits.len() - 1]));
    valid
        .then_some(digits)
        .ok_or(Error::Invalid("the check digit is wrong"))
}

/// A GTIN of 8, 12, 13 or 14 digits, verified and padded to 14.
pub fn parse_gtin(text: &str) -> Result<String, Error> {
    match text.len() {
        8 | 12..=14 => Ok(format!("{:0>14}", checked(text)?)),
        _ => Err(Error::Invalid("a GTIN has 8, 12, 13 or 14 digits")),
    }
}

/// A tag's identity in any form that a user may send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identifier {
    key: TagKey,
    uri: Option<String>,
    epc: Option<Epc>,
}

impl Identifier {
    /// Reads hex, a URI, an element string or a bare SSCC.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let named = |name: &str, uri| Self {
            key: TagKey(Epc::from_bytes(name.as_bytes())),
            uri,
            epc: None,
        };
        if let Some((_, body)) = text
            .strip_prefix("urn:epc:id:")
            .and_then(|rest| rest.split_once(':'))
        {
            let mut fields = body.split('.');
            let name = elements(
                fields.next().unwrap_or(""),
                fields.next().unwrap_or(""),
                fields.next(),
            );
            Ok(named(&name, Some(text.into())))
        } else if text.starts_with('(') {
            Ok(named(text, None))
        } else if text.len() == 18 {
            Ok(named(&format!("(00){}", checked(text)?), None))
        } else {
            let epc: Epc = text.parse()?;
            Ok(Self {
                key: epc.key(),
                uri: Some(epc.uri()),
                epc: Some(epc),
            })
        }
    }

    /// What all spellings of this identity share.
    pub fn key(&self) -> TagKey {
        self.key.clone()
    }

    /// The pure identity or raw URI, when the text determines one.
    pub fn uri(&self) -> Option<String> {
        self.uri.clone()
    }

    /// The tag's bits, when the text determines them.
    pub fn epc(&self) -> Option<Epc> {
        self.epc.clone()
    }
}

/// Selects tags by `urn:epc:pat:`, `urn:epc:idpat:` or a hex prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

impl Pattern {
    /// Whether `epc` is among the tags that the pattern selects.
    pub fn matches(&self, epc: &Epc) -> bool {
        let ["urn", "epc", kind, scheme, body] = self.0.split(':').collect::<Vec<_>>()[..] else {
            return epc.to_string().starts_with(&self.0);
        };
        epc.fields().is_some_and(|(name, fields)| {
            let mut pairs = body.split('.').zip(&fields[usize::from(kind == "idpat")..]);
            scheme.starts_with(name)
                && pairs.all(|(wanted, field)| wanted == "*" || wanted == field)
        })
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.starts_with("urn:epc:pat:") || text.starts_with("urn:epc:idpat:") {
            return Ok(Self(text.into()));
        }
        Ok(Self(text.parse::<Epc>()?.to_string()))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
