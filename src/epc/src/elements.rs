//! GS1 element strings and Digital Link URIs: two spellings of a list of application identifiers
//! (AIs) and their values.

use smol_str::SmolStr;

use super::error::Error;
use super::family::{FAMILIES, Family, Gs1Layout, SGTIN, Serial};
use super::field::{all_digits, escape, unescape};
use super::gs1::{DATE_KINDS, Date, Gs1Id, key_digits, parse_gtin};
use super::scan;

/// The stem of a canonical Digital Link.
const CANONICAL_STEM: &str = "https://id.gs1.org";

/// A harvest date may be a span of two dates, which no tag's identity carries.
const DATE_SPAN_DIGITS: usize = 12;

/// The names that the first versions of Digital Link allowed in place of AIs.
const SHORT_NAMES: [(&str, &str); 18] = [
    ("sscc", "00"),
    ("gtin", "01"),
    ("lot", "10"),
    ("exp", "17"),
    ("ser", "21"),
    ("cpv", "22"),
    ("gdti", "253"),
    ("glnx", "254"),
    ("gcn", "255"),
    ("gln", "414"),
    ("grai", "8003"),
    ("giai", "8004"),
    ("itip", "8006"),
    ("cpid", "8010"),
    ("cpsn", "8011"),
    ("gsrnp", "8017"),
    ("gsrn", "8018"),
    ("srin", "8019"),
];

/// An AI and its value.
pub type Element<'a> = (&'a str, SmolStr);

/// Reads `(01)80614141123458(21)6789`.
pub fn in_brackets(text: &str) -> Vec<Element<'_>> {
    let mut elements = Vec::new();
    let mut rest = text;
    while let Some(ai) = leading_ai(rest) {
        rest = &rest[ai.len() + 2..];
        let mut brackets = rest.match_indices('(').map(|(at, _)| at);
        let end =
            brackets.find(|&at| !rest[..at].ends_with('\\') && leading_ai(&rest[at..]).is_some());
        let value;
        (value, rest) = rest.split_at(end.unwrap_or(rest.len()));
        // Labels print spaces between groups of digits, and no identity can hold one.
        let is_gap = |character: char| character.is_whitespace() || character == scan::SEPARATOR;
        elements.push((ai, value.replace("\\(", "(").replace(is_gap, "").into()));
    }
    elements
}

/// Reads `HOST/01/80614141123458/21/6789`, with any host and any path before the key.
pub fn of_link(after_scheme: &str) -> Result<Vec<Element<'_>>, Error> {
    let link = after_scheme.split('#').next().unwrap_or_default();
    let (path, query) = link.split_once('?').unwrap_or((link, ""));
    let segments: Vec<_> = path.trim_end_matches('/').split('/').skip(1).collect();
    let mut elements = Vec::new();
    // Pairs are counted from the end, because the stem may have any number of segments.
    let pairs = (segments.rchunks_exact(2)).map_while(|pair| Some((ai_named(pair[0])?, pair[1])));
    for (ai, value) in pairs {
        elements.push((ai, unescape(value).map_err(|fault| fault.of("link"))?));
        if gs1_families().any(|(_, layout)| layout.ai == ai) {
            let attributes = query.split(['&', ';']).filter_map(|pair| {
                let (name, value) = pair.split_once('=')?;
                Some((ai_named(name)?, value.into()))
            });
            elements.extend(attributes.filter(|(ai, _)| date_kind(ai).is_some()));
            break;
        }
    }
    Ok(elements)
}

fn ai_named(name: &str) -> Option<&str> {
    let short = (SHORT_NAMES.iter()).find(|(short, _)| short.eq_ignore_ascii_case(name));
    short.map(|&(_, ai)| ai).or(is_ai(name).then_some(name))
}

impl Gs1Id {
    /// AIs that are no part of an identity are passed over.
    pub fn from_elements(elements: &[Element]) -> Result<Self, Error> {
        let (family, layout) = gs1_families()
            .find(|(_, layout)| elements.iter().any(|(ai, _)| *ai == layout.ai))
            .ok_or(Error::Expected(
                "a GS1 key, such as an SSCC under AI 00 or a GTIN under AI 01",
            ))?;
        let value = value_under(elements, layout.ai)?;
        let (key, serial) = match layout.serial {
            Serial::None => (value, ""),
            Serial::Under(ai) | Serial::Optional(ai) => (value, value_under(elements, ai)?),
            Serial::Appended => {
                let cut =
                    key_digits(family, layout).and_then(|digits| value.split_at_checked(digits));
                cut.unwrap_or((value, ""))
            }
        };
        if *family != SGTIN {
            return Self::new(family, layout, key, serial);
        }
        let mut dates = elements
            .iter()
            .filter(|(_, value)| value.len() != DATE_SPAN_DIGITS);
        let date = dates.find_map(|(ai, value)| Some(Date::parse(date_kind(ai)?, value)));
        let id = Self::new(family, layout, &parse_gtin(key)?, serial)?;
        Ok(Self {
            date: date.transpose()?,
            ..id
        })
    }

    /// A bracket in a value that would read as the start of an AI is written `\(`.
    pub fn element_string(&self) -> String {
        let mut text = self.spell(String::new(), ["(", ")"], |text, value| {
            for (at, character) in value.char_indices() {
                if character == '(' && leading_ai(&value[at..]).is_some() {
                    text.push('\\');
                }
                text.push(character);
            }
        });
        if let Some(date) = self.date {
            text.extend(["(", date.ai(), ")", &date.digits()]);
        }
        text
    }

    pub fn digital_link(&self) -> String {
        let reserved =
            |character: char| !character.is_ascii_alphanumeric() && !"-._".contains(character);
        let mut link = self.spell(CANONICAL_STEM.into(), ["/", "/"], |link, value| {
            escape(link, value, reserved)
        });
        if let Some(date) = self.date {
            link.extend(["?", date.ai(), "=", &date.digits()]);
        }
        link
    }

    /// Appends the key and the serial to `text`, with `open` and `close` around each AI.
    fn spell(
        &self,
        mut text: String,
        [open, close]: [&str; 2],
        push: impl Fn(&mut String, &str),
    ) -> String {
        const ROOM_FOR_AIS: usize = 12;
        text.reserve(self.key.len() + self.serial.len() + ROOM_FOR_AIS);
        text.extend([open, self.layout.ai, close]);
        push(&mut text, &self.key);
        if let Serial::Under(ai) | Serial::Optional(ai) = self.layout.serial
            && !self.serial.is_empty()
        {
            text.extend([open, ai, close]);
        }
        push(&mut text, &self.serial);
        text
    }
}

fn gs1_families() -> impl Iterator<Item = (&'static Family, &'static Gs1Layout)> {
    FAMILIES
        .into_iter()
        .filter_map(|family| Some((family, family.gs1.as_ref()?)))
}

fn is_ai(text: &str) -> bool {
    (2..=4).contains(&text.len()) && all_digits(text)
}

/// The AI in the brackets that `text` starts with.
fn leading_ai(text: &str) -> Option<&str> {
    let text = text.strip_prefix('(')?;
    let (ai, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (is_ai(ai) && rest.starts_with(')')).then_some(ai)
}

fn date_kind(ai: &str) -> Option<u8> {
    DATE_KINDS
        .iter()
        .position(|(known, _)| *known == ai)
        .map(|kind| kind as u8)
}

/// The value under `ai`, or empty text if there is none.
fn value_under<'a>(elements: &'a [Element], ai: &'static str) -> Result<&'a str, Error> {
    let mut values = elements
        .iter()
        .filter(|element| element.0 == ai)
        .map(|element| element.1.as_str());
    let first = values.next().unwrap_or_default();
    if values.all(|value| value == first) {
        Ok(first)
    } else {
        Err(Error::RepeatedElement(ai))
    }
}
