//! Patterns that select tags for a class or a filter, and ALE's patterns that sort them into groups.

use std::fmt;
use std::str::FromStr;

use super::error::Error;
use super::mask::Outline;
use super::template::{Syntax, Template};
use super::{Epc, Urn};

/// Selects tags: a `urn:epc:pat:` or `urn:epc:idpat:` pattern, the URI of one tag, or a hex prefix.
#[derive(Clone, PartialEq, Eq)]
pub struct Pattern(Test);

#[derive(Clone, PartialEq, Eq)]
enum Test {
    Fields(Template),
    Prefix(Epc),
    Exact(Epc),
}

impl Pattern {
    /// Whether `epc` is among the tags that the pattern selects.
    #[inline]
    pub fn matches(&self, epc: &Epc) -> bool {
        match &self.0 {
            Test::Fields(template) => template.capture(epc).is_some(),
            Test::Prefix(prefix) => {
                epc.bit_len() >= prefix.bit_len()
                    && Epc::from_bits(epc.bytes(), prefix.bit_len()) == *prefix
            }
            Test::Exact(wanted) => wanted == epc,
        }
    }

    /// Every tag that it selects fits one of these.
    pub(super) fn outlines(&self) -> Vec<Outline> {
        match &self.0 {
            Test::Fields(template) => template.outlines(),
            Test::Prefix(start) | Test::Exact(start) => vec![Outline::of(start)],
        }
    }

    /// A tag that it selects, and another for each `serial`, if one can be made up.
    pub fn example(&self, serial: u32) -> Option<Epc> {
        const USUAL_HEX_DIGITS: usize = 24;

        match &self.0 {
            Test::Fields(template) => template.example(serial),
            Test::Prefix(prefix) => {
                let start = &prefix.to_string()[..prefix.bit_len().div_ceil(4)];
                let width = USUAL_HEX_DIGITS.saturating_sub(start.len()).max(8);
                format!("{start}{serial:0width$X}").parse().ok()
            }
            Test::Exact(epc) => Some(epc.clone()),
        }
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let Some(urn) = Urn::cut(text) else {
            return match text.strip_suffix('*').unwrap_or(text).parse() {
                Ok(prefix) => Ok(Self(Test::Prefix(prefix))),
                Err(_) => Err(NO_PATTERN),
            };
        };
        let fields = |encoded, syntax| Template::parse(&urn, encoded, syntax).map(Test::Fields);
        let test = match urn.kind.as_str() {
            "pat" => fields(true, Syntax::Filter),
            "idpat" => fields(false, Syntax::Filter),
            "tag" => fields(true, Syntax::Literal),
            "id" => fields(false, Syntax::Literal),
            "raw" => Epc::from_raw_body(urn.rest).map(Test::Exact),
            _ => Err(NO_PATTERN),
        };
        test.map(Self)
    }
}

const NO_PATTERN: Error = Error::Expected(
    "a pattern such as urn:epc:idpat:sgtin:0614141.*.* or urn:epc:pat:sscc-96:*.*.*, or a hex prefix such as E280",
);

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Test::Fields(template) => template.fmt(f),
            Test::Prefix(prefix) => prefix.fmt(f),
            Test::Exact(epc) => f.write_str(&epc.raw_uri()),
        }
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pattern({self})")
    }
}

/// An ALE group pattern: `urn:epc:pat:` or `urn:epc:idpat:`, in which `X` makes a group of each value.
#[derive(Clone, PartialEq, Eq)]
pub struct GroupPattern(Template);

impl GroupPattern {
    /// The name of the group that `epc` falls in: the pattern with each `X` filled in.
    pub fn group_name(&self, epc: &Epc) -> Option<String> {
        let (filter, values) = self.0.capture(epc)?;
        Some(self.0.filled(filter, values).to_string())
    }

    /// Whether a tag could match both patterns, which ALE forbids within one report.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.overlaps(&other.0)
    }
}

impl FromStr for GroupPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match Urn::cut(text.trim()) {
            Some(urn) if matches!(urn.kind.as_str(), "pat" | "idpat") => {
                Template::parse(&urn, urn.kind == "pat", Syntax::Group).map(Self)
            }
            _ => Err(Error::Expected(
                "a group pattern such as urn:epc:pat:sgtin-96:*.X.X.*",
            )),
        }
    }
}

impl fmt::Display for GroupPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for GroupPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GroupPattern({self})")
    }
}
