//! A tag's identity in any form that a person or a warehouse system may send.

use std::str::FromStr;

use super::error::Error;
use super::family::Family;
use super::field::{COMPANY_DIGITS, all_digits, check_length};
use super::gs1::Gs1Id;
use super::identity::{Identity, TagKey};
use super::pure::Pure;
use super::scheme::{SCHEMES, Scheme};
use super::tag::Tag;
use super::{Epc, Urn, strip_prefix_any_case};

const SSCC_DIGITS: usize = 18;

/// A tag's identity as someone wrote it. Compare identifiers by [`key`](Self::key).
#[derive(Clone, Debug)]
pub struct Identifier(Form);

#[derive(Clone, Debug)]
enum Form {
    /// Hex, a raw URI or a tag URI.
    Bits(Epc),
    /// Any other form, which leaves the encoding open.
    Identity(Identity),
}

/// What an identifier leaves open about a tag's bits, or what to change in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    /// By default, the shortest classic scheme that fits; a `+` scheme if the length of the company
    /// prefix is unknown.
    pub scheme: Option<&'static Scheme>,
    /// By default 0.
    pub filter: Option<u8>,
    pub company_digits: Option<usize>,
}

impl Identifier {
    /// Reads hex; a tag, pure identity or raw URI; an element string; a Digital Link; or a bare SSCC.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let gs1 = |id| Form::Identity(Identity::Gs1(id));
        let link = ["https://", "http://"]
            .iter()
            .find_map(|scheme| strip_prefix_any_case(text, scheme));
        let form = if let Some(urn) = Urn::cut(text) {
            parse_urn(&urn)?
        } else if let Some(link) = link {
            gs1(Gs1Id::from_digital_link(link)?)
        } else if text.starts_with('(') {
            gs1(Gs1Id::from_element_string(text)?)
        } else if let Some(sscc) = bare_sscc(text)? {
            gs1(Gs1Id::from_element_string(&format!("(00){sscc}"))?)
        } else {
            Form::Bits(text.parse().map_err(not_hex_either)?)
        };
        Ok(Self(form))
    }

    /// What all spellings of this identity share.
    pub fn key(&self) -> TagKey {
        match &self.0 {
            Form::Bits(epc) => epc.key(),
            Form::Identity(identity) => identity.key(),
        }
    }

    /// The pure identity or raw URI. A GS1 key alone has none, for it does not say where its
    /// company prefix ends.
    pub fn uri(&self) -> Option<String> {
        match &self.0 {
            Form::Bits(epc) => Some(epc.uri()),
            Form::Identity(identity) => identity.pure().map(Pure::uri),
        }
    }

    /// The canonical GS1 Digital Link, if it is a GS1 key.
    pub fn digital_link(&self) -> Option<String> {
        match &self.0 {
            Form::Bits(epc) => epc.digital_link(),
            Form::Identity(identity) => Some(identity.gs1()?.digital_link()),
        }
    }

    /// As [`Epc::gtin`].
    pub fn gtin(&self) -> Option<String> {
        match &self.0 {
            Form::Bits(epc) => epc.gtin(),
            Form::Identity(identity) => identity.gtin(),
        }
    }

    /// The tag's bits, when the text determines them.
    pub fn epc(&self) -> Option<Epc> {
        match &self.0 {
            Form::Bits(epc) => Some(epc.clone()),
            Form::Identity(_) => None,
        }
    }

    /// The bits of a tag with this identity. What `encoding` leaves unset stays as the text had it.
    pub fn encode(&self, encoding: Encoding) -> Result<Epc, Error> {
        let Encoding {
            mut scheme,
            mut filter,
            company_digits,
        } = encoding;
        let identity = match &self.0 {
            Form::Bits(epc) if encoding == Encoding::default() => return Ok(epc.clone()),
            Form::Bits(epc) => {
                let tag = Tag::decode(epc)?;
                // Only a classic scheme can record a company prefix's length.
                let keep_scheme = !tag.scheme.is_plus() || company_digits.is_none();
                scheme = scheme.or(keep_scheme.then_some(tag.scheme));
                filter = filter.or(tag.filter());
                tag.identity
            }
            Form::Identity(identity) => identity.clone(),
        };
        let identity = match (company_digits, identity.gs1()) {
            (Some(digits), Some(id)) if !scheme.is_some_and(Scheme::is_plus) => split(&id, digits)?,
            _ => identity,
        };
        let encode = |scheme| {
            Tag {
                scheme,
                filter: filter.unwrap_or(0),
                identity: identity.clone(),
            }
            .encode()
        };
        if let Some(scheme) = scheme {
            return encode(scheme);
        }
        let suitable = SCHEMES.iter().filter(|scheme| {
            scheme.family == identity.family() && scheme.is_plus() == identity.pure().is_none()
        });
        let attempts = suitable.map(encode);
        attempts
            .reduce(Result::or)
            .unwrap_or(Err(Error::UnknownHeader))
    }
}

impl FromStr for Identifier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

fn split(id: &Gs1Id, company_digits: usize) -> Result<Identity, Error> {
    check_length(
        company_digits,
        *COMPANY_DIGITS.start(),
        *COMPANY_DIGITS.end(),
    )
    .map_err(|fault| fault.of("company prefix"))?;
    let pure = id.split(company_digits);
    pure.check()?;
    Ok(Identity::Pure(pure))
}

fn parse_urn(urn: &Urn) -> Result<Form, Error> {
    match urn.kind.as_str() {
        "raw" => Ok(Form::Bits(Epc::from_raw_body(urn.rest)?)),
        "tag" => {
            let (name, body) = urn.name_and_body();
            Ok(Form::Bits(Tag::parse(name.parse()?, body)?.encode()?))
        }
        "id" => {
            let (name, body) = urn.name_and_body();
            let family = Family::named(name)?;
            let (_, pieces) = family.cut(body, family.name, false)?;
            Ok(Form::Identity(Identity::Pure(Pure::parse(
                family, &pieces,
            )?)))
        }
        _ => Err(Error::Expected(
            "a URI of one tag: urn:epc:id:, urn:epc:tag: or urn:epc:raw:",
        )),
    }
}

/// The SSCC that `text` is, alone or after its AI `00` as a scanner or a shipping notice gives it.
///
/// Digits are valid hex too, so a GTIN, or an SSCC with a digit too few or too many, would pass for
/// a tag that never turns up. No EPC has those lengths, and they are refused.
fn bare_sscc(text: &str) -> Result<Option<String>, Error> {
    let digits = text.replace([' ', '-'], "");
    match digits.len() {
        _ if !all_digits(&digits) => Ok(None),
        SSCC_DIGITS => Ok(Some(digits)),
        20 => Ok(digits.strip_prefix("00").map(String::from)),
        count @ (13 | 14 | 17 | 19) => Err(Error::StrayDigits(count)),
        _ => Ok(None),
    }
}

/// Hex is the last guess, so the text may have been meant as something else.
fn not_hex_either(error: Error) -> Error {
    match error {
        Error::NotHex(character) => Error::NoForm(character),
        other => other,
    }
}
