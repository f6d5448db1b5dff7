//! The kinds of identity: the fields of each, and the GS1 key that they spell.

use super::error::Error;
use super::field::{Charset, Field, Kind, largest};

/// A kind of identity, such as the SGTIN, which several schemes may encode.
#[derive(Debug)]
pub struct Family {
    /// As in `urn:epc:id:NAME:`.
    pub name: &'static str,
    /// Stands for the family in stored keys, so it never changes. Zero is for raw tags.
    pub code: u8,
    /// The fields of the pure identity URI. A GS1 family's start with the company prefix and a
    /// reference, and end with the serial if there is one.
    pub fields: &'static [Field],
    pub gs1: Option<Gs1Layout>,
}

/// How a family's fields appear under GS1 application identifiers (AIs).
#[derive(Debug)]
pub struct Gs1Layout {
    pub ai: &'static str,
    pub key_name: &'static str,
    pub form: KeyForm,
    pub serial: Serial,
}

/// How the company prefix and the reference make the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyForm {
    /// Prefix, reference, check digit.
    Plain,
    /// As `Plain`, but the reference's first digit goes before the prefix.
    Indicator,
    /// As `Plain`, after a zero.
    ZeroFirst,
    /// Prefix and reference, of any length and with no check digit.
    Free,
}

/// Where the serial goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serial {
    /// The key names one thing by itself.
    None,
    /// Straight after the key, under the same AI.
    Appended,
    /// Under this AI.
    Under(&'static str),
    /// Under this AI if there is one. A URI spells its absence as `0`.
    Optional(&'static str),
}

const fn field(name: &'static str, kind: Kind) -> Field {
    Field { name, kind }
}

const fn serial(max: usize) -> Field {
    field("serial", Kind::Text(Charset::Gs1, 1, max))
}

const fn integer(name: &'static str, bits: u32) -> Field {
    field(name, Kind::Integer((1 << bits) - 1))
}

const fn gs1(
    ai: &'static str,
    key_name: &'static str,
    form: KeyForm,
    serial: Serial,
) -> Option<Gs1Layout> {
    Some(Gs1Layout {
        ai,
        key_name,
        form,
        serial,
    })
}

const COMPANY: Field = field("company prefix", Kind::Company);
const ITEM: Field = field("item reference", Kind::Reference(13));
const SERVICE: Field = field("service reference", Kind::Reference(17));
const CAGE: Field = field("CAGE code or DoDAAC", Kind::Text(Charset::Cage, 5, 6));

pub static SSCC: Family = Family {
    name: "sscc",
    code: 1,
    fields: &[COMPANY, field("serial reference", Kind::Reference(17))],
    gs1: gs1("00", "SSCC", KeyForm::Indicator, Serial::None),
};

pub static SGTIN: Family = Family {
    name: "sgtin",
    code: 2,
    fields: &[COMPANY, ITEM, serial(20)],
    gs1: gs1("01", "GTIN", KeyForm::Indicator, Serial::Under("21")),
};

pub static ITIP: Family = Family {
    name: "itip",
    code: 3,
    fields: &[
        COMPANY,
        ITEM,
        field("piece", Kind::Digits(2, 2)),
        field("total", Kind::Digits(2, 2)),
        serial(20),
    ],
    gs1: gs1("8006", "ITIP", KeyForm::Indicator, Serial::Under("21")),
};

pub static GRAI: Family = Family {
    name: "grai",
    code: 4,
    fields: &[
        COMPANY,
        field("asset type", Kind::Reference(12)),
        serial(16),
    ],
    gs1: gs1("8003", "GRAI", KeyForm::ZeroFirst, Serial::Appended),
};

pub static GIAI: Family = Family {
    name: "giai",
    code: 5,
    fields: &[
        COMPANY,
        field("asset reference", Kind::FreeReference(Charset::Gs1)),
    ],
    gs1: gs1("8004", "GIAI", KeyForm::Free, Serial::None),
};

pub static CPI: Family = Family {
    name: "cpi",
    code: 6,
    fields: &[
        COMPANY,
        field("part reference", Kind::FreeReference(Charset::Component)),
        field("serial", Kind::Integer(largest(12))),
    ],
    gs1: gs1("8010", "CPID", KeyForm::Free, Serial::Under("8011")),
};

pub static GDTI: Family = Family {
    name: "gdti",
    code: 7,
    fields: &[
        COMPANY,
        field("document type", Kind::Reference(12)),
        serial(17),
    ],
    gs1: gs1("253", "GDTI", KeyForm::Plain, Serial::Appended),
};

pub static SGCN: Family = Family {
    name: "sgcn",
    code: 8,
    fields: &[
        COMPANY,
        field("coupon reference", Kind::Reference(12)),
        field("serial", Kind::Digits(1, 12)),
    ],
    gs1: gs1("255", "GCN", KeyForm::Plain, Serial::Appended),
};

pub static GSRN: Family = Family {
    name: "gsrn",
    code: 9,
    fields: &[COMPANY, SERVICE],
    gs1: gs1("8018", "GSRN", KeyForm::Plain, Serial::None),
};

pub static GSRNP: Family = Family {
    name: "gsrnp",
    code: 10,
    fields: &[COMPANY, SERVICE],
    gs1: gs1("8017", "GSRN", KeyForm::Plain, Serial::None),
};

pub static SGLN: Family = Family {
    name: "sgln",
    code: 11,
    fields: &[
        COMPANY,
        field("location reference", Kind::Reference(12)),
        field("extension", Kind::Text(Charset::Gs1, 1, 20)),
    ],
    gs1: gs1("414", "GLN", KeyForm::Plain, Serial::Optional("254")),
};

pub static GID: Family = Family {
    name: "gid",
    code: 12,
    fields: &[
        integer("manager number", 28),
        integer("object class", 24),
        integer("serial", 36),
    ],
    gs1: None,
};

pub static USDOD: Family = Family {
    name: "usdod",
    code: 13,
    fields: &[CAGE, integer("serial", 36)],
    gs1: None,
};

pub static ADI: Family = Family {
    name: "adi",
    code: 14,
    fields: &[
        CAGE,
        field("part number", Kind::Text(Charset::Part, 0, 32)),
        field("serial", Kind::Text(Charset::PartSerial, 1, 30)),
    ],
    gs1: None,
};

/// When a label carries several keys, the first of them in this order names the thing: a pallet's
/// label also has the GTIN of its goods, and anything may mention a location.
pub static FAMILIES: [&Family; 14] = [
    &SSCC, &SGTIN, &ITIP, &GRAI, &GIAI, &CPI, &GDTI, &SGCN, &GSRN, &GSRNP, &SGLN, &GID, &USDOD,
    &ADI,
];

impl Family {
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        let mut families = FAMILIES.into_iter();
        families
            .find(|family| family.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unknown_scheme(name, FAMILIES.iter().map(|family| family.name)))
    }

    /// Cuts the body of a URI at its dots into the filter, if `filtered`, and the fields. The last
    /// field keeps any further dots.
    pub fn cut<'a>(
        &self,
        body: &'a str,
        scheme: &'static str,
        filtered: bool,
    ) -> Result<(Option<&'a str>, Vec<&'a str>), Error> {
        let count = self.fields.len() + usize::from(filtered);
        let mut pieces: Vec<_> = body.splitn(count, '.').collect();
        let last = self.fields.last().map(|field| field.kind);
        let may_have_dots = matches!(
            last,
            Some(Kind::Text(Charset::Gs1, ..) | Kind::FreeReference(Charset::Gs1))
        );
        if pieces.len() < count || (!may_have_dots && pieces[count - 1].contains('.')) {
            return Err(self.field_count(scheme, filtered));
        }
        Ok((filtered.then(|| pieces.remove(0)), pieces))
    }

    pub fn field_count(&self, scheme: &'static str, filtered: bool) -> Error {
        let names = self.fields.iter().map(|field| field.name);
        let names: Vec<_> = filtered
            .then_some("filter")
            .into_iter()
            .chain(names)
            .collect();
        Error::FieldCount {
            scheme,
            fields: names.join(", "),
        }
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for Family {}
