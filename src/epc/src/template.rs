//! The fields of a `urn:epc:pat:` or `urn:epc:idpat:` pattern.

use std::fmt;

use super::bits::Writer;
use super::error::{Error, Fault};
use super::family::Family;
use super::field::{COMPANY_DIGITS, Field, Kind, Value, at_most};
use super::identity::Identity;
use super::mask::Outline;
use super::pure::Values;
use super::scheme::{Codec, Layout, SCHEMES, Scheme};
use super::tag::{HEADER_BITS, Tag};
use super::{Encoding, Epc, Identifier, Urn};

const NEEDS_COMPANY: Fault = Fault::Other("can be given only after a company prefix");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    family: &'static Family,
    /// None in an identity pattern, which takes every scheme of the family.
    scheme: Option<&'static Scheme>,
    filter: Slot,
    /// One for each of the family's fields.
    slots: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Slot {
    /// `*`
    Any,
    /// `X`: any value, and a group for each.
    Each,
    Is(Value),
    /// `[low-high]`, with both ends as they were written.
    Range(Value, Value),
}

/// What the pieces of a pattern may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// The URI of one tag.
    Literal,
    Filter,
    Group,
}

impl Template {
    /// Reads a URI that names a scheme if `encoded`, and else a family.
    pub fn parse(urn: &Urn, encoded: bool, syntax: Syntax) -> Result<Self, Error> {
        let (name, body) = urn.name_and_body();
        let scheme: Option<&Scheme> = encoded.then(|| name.parse()).transpose()?;
        let family = scheme.map_or_else(|| Family::named(name), |scheme| Ok(scheme.family))?;
        let (filter, pieces) = match scheme {
            Some(scheme) => scheme.cut(body)?,
            None => family.cut(body, family.name, false)?,
        };
        // A serial may have dots, but `*.*` is far more likely to be a field too many.
        if pieces
            .last()
            .is_some_and(|last| last.ends_with(".*") || last.starts_with("*."))
        {
            return Err(family.field_count(
                scheme.map_or(family.name, |scheme| scheme.name),
                filter.is_some(),
            ));
        }
        let filter = filter.map_or(Ok(Slot::Any), |text| Slot::parse(text, "filter", syntax))?;
        let slots = family
            .fields
            .iter()
            .zip(pieces)
            .map(|(field, text)| Slot::parse(text, field.name, syntax));
        let template = Self {
            family,
            scheme,
            filter,
            slots: slots.collect::<Result<_, _>>()?,
        };
        template.check()?;
        Ok(template)
    }

    /// Refuses what no tag could match, which is a mistake that would otherwise go unseen.
    fn check(&self) -> Result<(), Error> {
        if let (Some(scheme), Slot::Is(value) | Slot::Range(value, _)) = (self.scheme, &self.filter)
        {
            value
                .plain_number(scheme.max_filter())
                .map_err(|fault| fault.of("filter"))?;
        }
        let codecs = match self.scheme.map(|scheme| scheme.layout) {
            Some(Layout::Classic { codecs, .. }) => codecs,
            _ => &[],
        };
        let mut slots = self.slots.iter().zip(self.family.fields).enumerate();
        slots.try_for_each(|(index, (slot, field))| {
            self.check_slot(slot, field, codecs.get(index).copied())
        })
    }

    fn check_slot(&self, slot: &Slot, field: &Field, codec: Option<Codec>) -> Result<(), Error> {
        let is_reference = matches!(field.kind, Kind::Reference(_) | Kind::FreeReference(_));
        let is_numeric = codec.map_or(
            matches!(
                field.kind,
                Kind::Reference(_) | Kind::Digits(..) | Kind::Integer(_)
            ),
            Codec::is_numeric,
        );
        let company_digits = self.company_digits().unwrap_or(0);
        let checked = match slot {
            Slot::Any | Slot::Each => Ok(()),
            _ if is_reference && self.company_digits().is_none() => Err(NEEDS_COMPANY),
            Slot::Is(value) => {
                field.check(value, company_digits)?;
                codec.map_or(Ok(()), |codec| {
                    codec.write(&mut Writer::default(), value, company_digits)
                })
            }
            Slot::Range(..) if self.scheme.is_none() => {
                Err(Fault::Other("can be a range only in urn:epc:pat:"))
            }
            Slot::Range(..) if !is_numeric || matches!(field.kind, Kind::Company) => {
                Err(Fault::Other("cannot be a range"))
            }
            Slot::Range(..) => Ok(()),
        };
        checked.map_err(|fault| fault.of(field.name))
    }

    fn company_digits(&self) -> Option<usize> {
        match &self.slots[0] {
            Slot::Is(company) if self.family.gs1.is_some() => Some(company.len()),
            _ => None,
        }
    }

    /// The filter and the fields of `epc`, if it matches.
    #[inline]
    pub fn capture(&self, epc: &Epc) -> Option<(Value, Values)> {
        let scheme = Scheme::announced_by(epc)?;
        if scheme.family != self.family || self.scheme.is_some_and(|wanted| wanted != scheme) {
            return None;
        }
        let tag = Tag::decode(epc).ok()?;
        let values = match tag.identity {
            Identity::Pure(pure) => pure.values,
            // A `+` tag does not say where its company prefix ends. The pattern may; otherwise any
            // cut will do, unless a group would be named after it.
            Identity::Gs1(id) => match self.company_digits() {
                Some(digits) => id.split(digits).values,
                None if self.slots[..2].contains(&Slot::Each) => return None,
                None => id.split(*COMPANY_DIGITS.start()).values,
            },
        };
        let filter = Value::integer(tag.filter.into());
        let mut pairs = self.slots.iter().zip(&values);
        (self.filter.admits(&filter) && pairs.all(|(slot, value)| slot.admits(value)))
            .then_some((filter, values))
    }

    /// This pattern with each `X` replaced by what [`capture`](Self::capture) gave.
    pub fn filled(&self, filter: Value, values: Values) -> Self {
        let fill = |slot: &Slot, value| {
            if *slot == Slot::Each {
                Slot::Is(value)
            } else {
                slot.clone()
            }
        };
        let slots = self
            .slots
            .iter()
            .zip(values)
            .map(|(slot, value)| fill(slot, value));
        Self {
            filter: fill(&self.filter, filter),
            slots: slots.collect(),
            ..*self
        }
    }

    /// Fills the open fields, the last with the `serial`. How wide a field must be depends on the
    /// family and the company prefix, so widths are tried until a tag comes of it.
    pub fn example(&self, serial: u32) -> Option<Epc> {
        const WIDEST_FIELD: usize = 17;

        let text = |slot: &Slot, open: String| match slot {
            Slot::Any | Slot::Each => open,
            Slot::Range(low, _) => Slot::Is(low.clone()).text(),
            Slot::Is(_) => slot.text(),
        };
        // A GID's first field is a number, and so has no zero before it.
        let company = if self.family.name == "gid" {
            "614141"
        } else {
            "0614141"
        };
        let last = self.slots.len() - 1;
        let attempt = |(width, last_width): (usize, usize)| {
            let fields = self.slots.iter().enumerate().map(|(at, slot)| match slot {
                Slot::Range(Value::Digits { number, width }, _) if at == last => {
                    format!(
                        "{:0width$}",
                        number + u64::from(serial),
                        width = usize::from(*width)
                    )
                }
                _ if at == last => text(slot, format!("{serial:0last_width$}")),
                _ if at == 0 => text(slot, company.into()),
                _ => text(slot, format!("{:0width$}", 0)),
            });
            let uri = format!(
                "urn:epc:id:{}:{}",
                self.family.name,
                Vec::from_iter(fields).join(".")
            );
            let encoding = Encoding {
                scheme: self.scheme,
                filter: text(&self.filter, String::new()).parse().ok(),
                company_digits: None,
            };
            let epc = Identifier::parse(&uri).ok()?.encode(encoding).ok()?;
            self.capture(&epc).map(|_| epc)
        };
        let mut widths = (1..=WIDEST_FIELD).flat_map(|width| [(width, 1), (1, width)]);
        widths.find_map(attempt)
    }

    /// The bits that it fixes in each scheme that it takes, up to the first open field.
    pub(super) fn outlines(&self) -> Vec<Outline> {
        let is_taken = |scheme: &&Scheme| {
            scheme.family == self.family && self.scheme.is_none_or(|wanted| wanted == *scheme)
        };
        let schemes = SCHEMES.iter().filter(is_taken);
        schemes.map(|scheme| self.outline(scheme)).collect()
    }

    fn outline(&self, scheme: &Scheme) -> Outline {
        let mut writer = Writer::default();
        writer.put(scheme.header, HEADER_BITS);
        let Layout::Classic { codecs, .. } = scheme.layout else {
            return Outline::of(&writer.finish());
        };
        let filter = match &self.filter {
            Slot::Is(value) => value.plain_number(scheme.max_filter()).ok(),
            _ => None,
        };
        writer.put(filter.unwrap_or(0), scheme.filter_bits);
        let company_digits = self.company_digits().unwrap_or(0);
        for (slot, codec) in self.slots.iter().zip(codecs) {
            let Slot::Is(value) = slot else { break };
            if codec.write(&mut writer, value, company_digits).is_err() {
                break;
            }
        }
        let mut outline = Outline::of(&writer.finish());
        if filter.is_none() {
            outline.forget(HEADER_BITS..HEADER_BITS + scheme.filter_bits);
        }
        outline
    }

    /// Whether some tag could match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.family == other.family
            && self
                .scheme
                .zip(other.scheme)
                .is_none_or(|(one, another)| one == another)
            && self.filter.overlaps(&other.filter)
            && self
                .slots
                .iter()
                .zip(&other.slots)
                .all(|(one, another)| one.overlaps(another))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scheme {
            Some(scheme) => write!(f, "urn:epc:pat:{}:", scheme.name.to_lowercase())?,
            None => write!(f, "urn:epc:idpat:{}:", self.family.name)?,
        }
        let filter = self
            .scheme
            .filter(|scheme| scheme.filter_bits > 0)
            .map(|_| &self.filter);
        let pieces: Vec<_> = filter
            .into_iter()
            .chain(&self.slots)
            .map(Slot::text)
            .collect();
        f.write_str(&pieces.join("."))
    }
}

impl Slot {
    fn parse(text: &str, field: &'static str, syntax: Syntax) -> Result<Self, Error> {
        let slot = match text {
            "*" if syntax == Syntax::Literal => Err(Fault::Other(
                "is a * that only urn:epc:pat: and urn:epc:idpat: allow",
            )),
            "*" => Ok(Self::Any),
            "X" if syntax == Syntax::Group => Ok(Self::Each),
            _ if syntax != Syntax::Literal && text.starts_with('[') => Self::parse_range(text),
            _ => Value::from_urn(text).map(Self::Is),
        };
        slot.map_err(|fault| fault.of(field))
    }

    fn parse_range(text: &str) -> Result<Self, Fault> {
        const MALFORMED: Fault =
            Fault::Other("has a range that does not read [low-high], with the lesser number first");
        let ends = text[1..]
            .strip_suffix(']')
            .and_then(|inner| inner.split_once('-'));
        let (low, high) = ends
            .filter(|(low, high)| !low.is_empty() && !high.is_empty())
            .ok_or(MALFORMED)?;
        let (low, high) = (Value::new(low), Value::new(high));
        low.number()
            .and_then(|low| at_most(low, high.number()?))
            .or(Err(MALFORMED))?;
        Ok(Self::Range(low, high))
    }

    #[inline]
    fn admits(&self, value: &Value) -> bool {
        match self {
            Self::Any | Self::Each => true,
            Self::Is(wanted) => wanted == value,
            Self::Range(low, high) => in_order(low, value) && in_order(value, high),
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Is(value), slot) | (slot, Self::Is(value)) => slot.admits(value),
            (Self::Range(low, high), Self::Range(other_low, other_high)) => {
                in_order(low, other_high) && in_order(other_low, high)
            }
            _ => true,
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Any => "*".into(),
            Self::Each => "X".into(),
            Self::Range(low, high) => format!("[{}-{}]", low.text(), high.text()),
            Self::Is(value) => {
                let mut text = String::new();
                value.push_to_urn(&mut text);
                text.replace('*', "%2A")
            }
        }
    }
}

/// Whether both are numbers and the first is not the greater.
fn in_order(first: &Value, second: &Value) -> bool {
    matches!((first.number(), second.number()), (Ok(first), Ok(second)) if first <= second)
}
