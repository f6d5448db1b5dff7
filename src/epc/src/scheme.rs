//! The encodings: which header stands for which family, and how its fields lie in the bits.

use std::fmt;
use std::str::FromStr;

use Codec::{Ascii, Cage, Company, Integer, LeadingOne, Padded, ShortInteger, SixBit};
use Width::{Bits, Shared};

use super::error::Error;
use super::family::{
    ADI, CPI, Family, GDTI, GIAI, GID, GRAI, GSRN, GSRNP, ITIP, SGCN, SGLN, SGTIN, SSCC, USDOD,
};

/// One way to write a family of identities into a tag, such as SGTIN-96.
#[derive(Debug)]
pub struct Scheme {
    pub(super) name: &'static str,
    pub(super) header: u8,
    pub(super) family: &'static Family,
    pub(super) filter_bits: usize,
    pub(super) layout: Layout,
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// A codec for each of the family's fields, then zeros up to at least `bits` in all.
    Classic {
        bits: usize,
        codecs: &'static [Codec],
    },
    /// A TDS 2 `+` scheme: the GS1 key whole, with no record of where the company prefix ends.
    Plus { dated: bool },
}

/// How a classic scheme writes one field.
#[derive(Clone, Copy, Debug)]
pub enum Codec {
    /// A three-bit partition, which gives the company prefix's length, then the prefix.
    Company,
    /// A number whose count of digits the field fixes.
    Padded(Width),
    /// A number without leading zeros.
    Integer(Width),
    /// As `Integer`, with at most this many digits together with the company prefix.
    ShortInteger(Width, usize),
    /// Digits as a number with a 1 put before them, which keeps their leading zeros.
    LeadingOne(usize),
    /// Seven bits a character, then zeros.
    Ascii(Width),
    /// Six bits a character, then six zeros.
    SixBit,
    /// Six characters of this many bits; a space goes before a code of five.
    Cage(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Width {
    Bits(usize),
    /// What the company prefix leaves of this many bits.
    Shared(usize),
}

const fn classic(
    name: &'static str,
    header: u8,
    family: &'static Family,
    filter_bits: usize,
    bits: usize,
    codecs: &'static [Codec],
) -> Scheme {
    Scheme {
        name,
        header,
        family,
        filter_bits,
        layout: Layout::Classic { bits, codecs },
    }
}

const fn plus(name: &'static str, header: u8, family: &'static Family, dated: bool) -> Scheme {
    Scheme {
        name,
        header,
        family,
        filter_bits: 3,
        layout: Layout::Plus { dated },
    }
}

/// A family's schemes stand in the order in which an encoder tries them. GDTI-113 is deprecated.
#[rustfmt::skip]
pub static SCHEMES: [Scheme; 34] = [
    // Name, header, family, filter bits, least length, fields.
    classic("SGTIN-96",  0x30, &SGTIN, 3,  96, &[Company, Padded(Shared(44)), Integer(Bits(38))]),
    classic("SGTIN-198", 0x36, &SGTIN, 3, 198, &[Company, Padded(Shared(44)), Ascii(Bits(140))]),
    classic("SSCC-96",   0x31, &SSCC,  3,  96, &[Company, Padded(Shared(58))]),
    classic("SGLN-96",   0x32, &SGLN,  3,  96, &[Company, Padded(Shared(41)), Integer(Bits(41))]),
    classic("SGLN-195",  0x39, &SGLN,  3, 195, &[Company, Padded(Shared(41)), Ascii(Bits(140))]),
    classic("GRAI-96",   0x33, &GRAI,  3,  96, &[Company, Padded(Shared(44)), Integer(Bits(38))]),
    classic("GRAI-170",  0x37, &GRAI,  3, 170, &[Company, Padded(Shared(44)), Ascii(Bits(112))]),
    classic("GIAI-96",   0x34, &GIAI,  3,  96, &[Company, Integer(Shared(82))]),
    classic("GIAI-202",  0x38, &GIAI,  3, 202, &[Company, Ascii(Shared(188))]),
    classic("GSRN-96",   0x2D, &GSRN,  3,  96, &[Company, Padded(Shared(58))]),
    classic("GSRNP-96",  0x2E, &GSRNP, 3,  96, &[Company, Padded(Shared(58))]),
    classic("GDTI-96",   0x2C, &GDTI,  3,  96, &[Company, Padded(Shared(41)), Integer(Bits(41))]),
    classic("GDTI-174",  0x3E, &GDTI,  3, 174, &[Company, Padded(Shared(41)), Ascii(Bits(119))]),
    classic("GDTI-113",  0x3A, &GDTI,  3, 113, &[Company, Padded(Shared(41)), LeadingOne(58)]),
    classic("CPI-96",    0x3C, &CPI,   3,  96, &[Company, ShortInteger(Shared(51), 15), Integer(Bits(31))]),
    classic("CPI-var",   0x3D, &CPI,   3,   0, &[Company, SixBit, Integer(Bits(40))]),
    classic("SGCN-96",   0x3F, &SGCN,  3,  96, &[Company, Padded(Shared(41)), LeadingOne(41)]),
    classic("ITIP-110",  0x40, &ITIP,  3, 110, &[Company, Padded(Shared(44)), Padded(Bits(7)), Padded(Bits(7)), Integer(Bits(38))]),
    classic("ITIP-212",  0x41, &ITIP,  3, 212, &[Company, Padded(Shared(44)), Padded(Bits(7)), Padded(Bits(7)), Ascii(Bits(140))]),
    classic("GID-96",    0x35, &GID,   0,  96, &[Integer(Bits(28)), Integer(Bits(24)), Integer(Bits(36))]),
    classic("USDOD-96",  0x2F, &USDOD, 4,  96, &[Cage(8), Integer(Bits(36))]),
    classic("ADI-var",   0x3B, &ADI,   6,   0, &[Cage(6), SixBit, SixBit]),
    // Name, header, family, whether a date comes first.
    plus("DSGTIN+", 0xFB, &SGTIN, true),
    plus("SGTIN+",  0xF7, &SGTIN, false),
    plus("SSCC+",   0xF9, &SSCC,  false),
    plus("SGLN+",   0xF2, &SGLN,  false),
    plus("GRAI+",   0xF1, &GRAI,  false),
    plus("GIAI+",   0xFA, &GIAI,  false),
    plus("GSRN+",   0xF4, &GSRN,  false),
    plus("GSRNP+",  0xF5, &GSRNP, false),
    plus("GDTI+",   0xF6, &GDTI,  false),
    plus("CPI+",    0xF0, &CPI,   false),
    plus("SGCN+",   0xF8, &SGCN,  false),
    plus("ITIP+",   0xF3, &ITIP,  false),
];

static BY_HEADER: [Option<&Scheme>; 256] = {
    let mut table = [None; 256];
    let mut index = 0;
    while index < SCHEMES.len() {
        table[SCHEMES[index].header as usize] = Some(&SCHEMES[index]);
        index += 1;
    }
    table
};

impl Scheme {
    /// The scheme that the first byte of `epc` announces. The rest may not keep the promise.
    #[inline]
    pub fn announced_by(epc: &super::Epc) -> Option<&'static Self> {
        BY_HEADER[usize::from(*epc.bytes().first()?)]
    }

    /// Whether this is a TDS 2 `+` scheme, which has no `urn:epc` form but the raw one.
    pub fn is_plus(&self) -> bool {
        matches!(self.layout, Layout::Plus { .. })
    }

    /// Cuts the body of a tag URI or a pattern into the filter, if there is one, and the fields.
    pub(super) fn cut<'a>(&self, body: &'a str) -> Result<(Option<&'a str>, Vec<&'a str>), Error> {
        self.family.cut(body, self.name, self.filter_bits > 0)
    }

    pub(super) fn max_filter(&self) -> u64 {
        (1 << self.filter_bits) - 1
    }
}

/// Reads a scheme's name in either case.
impl FromStr for &'static Scheme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut schemes = SCHEMES.iter();
        schemes
            .find(|scheme| scheme.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unknown_scheme(name, SCHEMES.iter().map(|scheme| scheme.name)))
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Scheme {
    fn eq(&self, other: &Self) -> bool {
        self.header == other.header
    }
}

impl Eq for Scheme {}
