//! The GS1 EPC Tag Data Standard: what a tag's bits mean, and patterns that select tags.
//!
//! Two tables drive everything. [`family`] lists the kinds of identity and their fields; [`scheme`]
//! lists the ways to write those into a tag, which [`classic`] and [`plus`] carry out.
//!
//! ```text
//! Epc ── Tag ─┬─ classic ── Pure ──── urn:epc:id:, urn:epc:tag:, patterns
//!  │          │              │ join, or split at a company prefix length
//!  │          └─ plus ───── Gs1Id ─── element string, Digital Link, TagKey
//!  └── urn:epc:raw:
//! ```

mod bits;
mod classic;
mod elements;
mod error;
mod family;
mod field;
mod gs1;
mod identifier;
mod identity;
mod mask;
mod pattern;
mod plus;
mod product;
mod pure;
mod raw;
mod scan;
mod scheme;
mod tag;
mod template;
#[cfg(test)]
mod tests;
mod tid;
mod value;

pub use error::Error;
pub use gs1::{check_digit, parse_gtin};
pub use identifier::{Encoding, Identifier};
use identity::Identity;
pub use identity::TagKey;
pub use mask::{Mask, Masks};
pub use pattern::{GroupPattern, Pattern};
pub use product::parse_product;
pub use scheme::Scheme;
pub use tag::Tag;
pub use tid::{Chip, Tid};
pub use value::Epc;

impl Epc {
    /// The pure identity URI, or the raw URI if the tag has none.
    pub fn uri(&self) -> String {
        self.uri_of(self.identity().as_ref())
    }

    /// [`Self::uri`] and [`Self::element_string`], for the price of one decoding.
    pub fn uri_and_element_string(&self) -> (String, Option<String>) {
        let identity = self.identity();
        let gs1 = identity.as_ref().and_then(Identity::gs1);
        (
            self.uri_of(identity.as_ref()),
            gs1.map(|it| it.element_string()),
        )
    }

    fn uri_of(&self, identity: Option<&Identity>) -> String {
        (identity.and_then(Identity::pure)).map_or_else(|| self.raw_uri(), |pure| pure.uri())
    }

    /// The tag URI, or the raw URI if the tag has none.
    pub fn tag_uri(&self) -> String {
        let tag = Tag::decode(self).ok();
        tag.and_then(|tag| tag.tag_uri())
            .unwrap_or_else(|| self.raw_uri())
    }

    /// The GS1 element string, if the tag carries a GS1 key.
    pub fn element_string(&self) -> Option<String> {
        Some(self.identity()?.gs1()?.element_string())
    }

    /// What is printed on the thing: an SSCC's 18 digits, another GS1 key's element string, or hex.
    pub fn printed(&self) -> String {
        let printed = self.element_string().unwrap_or_else(|| self.to_string());
        (printed.strip_prefix("(00)").map(String::from)).unwrap_or(printed)
    }

    /// The serial that goes with [`Self::gtin`].
    pub fn serial(&self) -> Option<String> {
        let identity = self.identity().filter(|it| it.gtin().is_some())?;
        Some(identity.gs1()?.serial.as_str().into())
    }

    /// The canonical GS1 Digital Link, if the tag carries a GS1 key.
    pub fn digital_link(&self) -> Option<String> {
        Some(self.identity()?.gs1()?.digital_link())
    }

    /// A URI that names the thing and not its encoding, where there is one: the pure identity, or
    /// for a `+` tag its Digital Link without attributes. Otherwise the raw URI.
    pub fn identity_uri(&self) -> String {
        match self.identity() {
            Some(Identity::Pure(pure)) => pure.uri(),
            Some(Identity::Gs1(id)) => gs1::Gs1Id { date: None, ..id }.digital_link(),
            None => self.raw_uri(),
        }
    }

    /// The 14-digit GTIN of a whole trade item. A piece of one (ITIP) is not counted as the item.
    pub fn gtin(&self) -> Option<String> {
        self.identity()?.gtin()
    }

    /// What this tag shares with every other spelling of its identity.
    pub fn key(&self) -> TagKey {
        self.key_of(self.identity().as_ref())
    }

    fn key_of(&self, identity: Option<&Identity>) -> TagKey {
        identity.map_or_else(|| TagKey::raw(self), Identity::key)
    }

    fn identity(&self) -> Option<Identity> {
        Tag::decode(self).ok().map(|tag| tag.identity)
    }
}

/// `urn:epc:KIND:REST`.
struct Urn<'a> {
    /// In lower case.
    kind: String,
    rest: &'a str,
}

impl<'a> Urn<'a> {
    fn cut(text: &'a str) -> Option<Self> {
        let text = strip_prefix_any_case(text, "urn:epc:")?;
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        Some(Self {
            kind: kind.to_ascii_lowercase(),
            rest,
        })
    }

    /// The name of the scheme or family, and its fields.
    fn name_and_body(&self) -> (&'a str, &'a str) {
        self.rest.split_once(':').unwrap_or((self.rest, ""))
    }
}

/// What follows `https://` or `http://`.
fn web_address(text: &str) -> Option<&str> {
    (["https://", "http://"].iter()).find_map(|scheme| strip_prefix_any_case(text, scheme))
}

fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
