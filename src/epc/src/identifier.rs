//! A tag's identity in any form that a person or a warehouse system may send.

use std::str::FromStr;

use super::error::Error;
use super::family::Family;
use super::field::{COMPANY_DIGITS, all_digits, check_length};
use super::gs1::{Gs1Id, check_digit};
use super::identity::{Identity, TagKey};
use super::pure::Pure;
use super::scheme::{SCHEMES, Scheme};
use super::tag::Tag;
use super::{Epc, Urn, elements, scan, strip_prefix_any_case, web_address};

const SSCC_DIGITS: usize = 18;

/// A tag's identity as someone wrote it. Compare identifiers by [`key`](Self::key).
#[derive(Clone, Debug)]
pub struct Identifier {
    form: Form,
    /// What else the text may mean.
    other: Option<Box<Form>>,
}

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
    /// Reads hex; a tag, pure identity or raw URI; an element string, with brackets or as a scanner
    /// sends it; a Digital Link; or a bare SSCC.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (text, is_scan) = scan::without_symbology(text.trim());
        let unled = text.trim_start_matches(scan::SEPARATOR);
        let form = if let Some(urn) = Urn::cut(text) {
            parse_urn(&urn)?
        } else if let Some(link) = web_address(text) {
            gs1(&elements::of_link(link)?)?
        } else if unled.starts_with('(') {
            gs1(&elements::in_brackets(unled))?
        } else if is_scan {
            parse_scan(text)?
        } else {
            return parse_bare(text);
        };
        Ok(form.into())
    }

    /// The less likely meaning of text that is both valid hex and a valid scan of a barcode.
    pub fn other_reading(&self) -> Option<Self> {
        self.other.clone().map(|form| Self::from(*form))
    }

    /// What all spellings of this identity share.
    pub fn key(&self) -> TagKey {
        match &self.form {
            Form::Bits(epc) => epc.key(),
            Form::Identity(identity) => identity.key(),
        }
    }

    /// The pure identity or raw URI. A GS1 key alone has none, for it does not say where its
    /// company prefix ends.
    pub fn uri(&self) -> Option<String> {
        match &self.form {
            Form::Bits(epc) => Some(epc.uri()),
            Form::Identity(identity) => identity.pure().map(Pure::uri),
        }
    }

    /// [`Self::key`] and [`Self::uri`], for the price of one decoding.
    pub fn key_and_uri(&self) -> (TagKey, Option<String>) {
        let Form::Bits(epc) = &self.form else {
            return (self.key(), self.uri());
        };
        let identity = epc.identity();
        (
            epc.key_of(identity.as_ref()),
            Some(epc.uri_of(identity.as_ref())),
        )
    }

    /// The canonical GS1 Digital Link, if it is a GS1 key.
    pub fn digital_link(&self) -> Option<String> {
        match &self.form {
            Form::Bits(epc) => epc.digital_link(),
            Form::Identity(identity) => Some(identity.gs1()?.digital_link()),
        }
    }

    /// As [`Epc::gtin`].
    pub fn gtin(&self) -> Option<String> {
        match &self.form {
            Form::Bits(epc) => epc.gtin(),
            Form::Identity(identity) => identity.gtin(),
        }
    }

    /// The tag's bits, when the text determines them.
    pub fn epc(&self) -> Option<Epc> {
        match &self.form {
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
        let identity = match &self.form {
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

impl From<Form> for Identifier {
    fn from(form: Form) -> Self {
        Self { form, other: None }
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

fn gs1(elements: &[elements::Element<'_>]) -> Result<Form, Error> {
    Gs1Id::from_elements(elements).map(|id| Form::Identity(Identity::Gs1(id)))
}

fn parse_scan(text: &str) -> Result<Form, Error> {
    let text = scan::with_true_separators(text).replace(char::is_whitespace, "");
    gs1(&scan::elements(&text)?)
}

/// Text with nothing to tell its form: hex, an SSCC or a scan.
///
/// Digits are valid hex too, so a barcode that is taken for hex is a tag that never turns up.
/// Whatever looks more like a barcode than an EPC is therefore read as one, or refused.
fn parse_bare(text: &str) -> Result<Identifier, Error> {
    const USUAL_BITS: usize = 96;
    /// An AI and a GTIN. A site's own codes seldom start with so many digits.
    const TELLING_DIGITS: usize = 16;

    let either = |form, other: Option<Form>| Identifier {
        form,
        other: other.map(Box::new),
    };
    let epc = match text.parse::<Epc>() {
        Ok(epc) if strip_prefix_any_case(text, "0x").is_some() || Tag::decode(&epc).is_ok() => {
            return Ok(Form::Bits(epc).into());
        }
        Ok(epc) if epc.bit_len() == USUAL_BITS => {
            return Ok(either(Form::Bits(epc), parse_scan(text).ok()));
        }
        Ok(epc) => epc,
        Err(not_hex) => {
            let is_scan = text.contains(scan::SEPARATOR)
                || text.get(..TELLING_DIGITS).is_some_and(all_digits) && text.starts_with('0');
            let explain = |error| {
                if is_scan {
                    error
                } else {
                    not_hex_either(not_hex)
                }
            };
            return parse_scan(text).map(Identifier::from).map_err(explain);
        }
    };
    let digits = text.replace([' ', '-'], "");
    let is_number = all_digits(&digits);
    if is_number && let Some(sscc) = bare_key(&digits)? {
        return Ok(gs1(&[("00", sscc.into())])?.into());
    }
    // A tag's memory is made of 16-bit words, but short codes are used as they are.
    let is_whole_words = epc.bit_len().is_multiple_of(16);
    let is_stray = is_number && digits.len() > 12 && !is_whole_words;
    match parse_scan(text) {
        // A GIAI has no check digit to bear it out.
        Ok(form) if digits.starts_with("8004") && is_whole_words => {
            Ok(either(Form::Bits(epc), Some(form)))
        }
        Ok(form) => Ok(either(form, Some(Form::Bits(epc)))),
        Err(error @ Error::MissingElement(_, "21")) => Err(error),
        Err(error @ Error::Field { .. }) if is_stray => Err(error),
        Err(_) if is_stray => Err(Error::StrayDigits(digits.len())),
        Err(_) => Ok(Form::Bits(epc).into()),
    }
}

/// The SSCC that some digits are, alone or after its AI. A GTIN, or an SSCC that has been through
/// a number, is refused.
fn bare_key(digits: &str) -> Result<Option<&str>, Error> {
    let (body, last) = digits.split_at(digits.len().saturating_sub(1));
    let is_checked = last.starts_with(check_digit(body.bytes()));
    match digits.len() {
        SSCC_DIGITS => Ok(Some(digits)),
        20 => Ok(digits.strip_prefix("00")),
        // A short EPC that counts up from zero has a right check digit one time in ten.
        8 | 11 | 12 if is_checked && !digits.starts_with("0000") => Err(Error::BareGtin),
        13 | 14 if is_checked => Err(Error::BareGtin),
        13 => Err(Error::StrayDigits(digits.len())),
        // A spreadsheet also turns every digit after the fifteenth into a zero.
        15..SSCC_DIGITS if !digits.starts_with('0') && (is_checked || last == "0") => {
            Err(Error::LostZeros)
        }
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
