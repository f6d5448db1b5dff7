//! The parts of a tag that a specification can name, and their values as text.

mod value;

use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::{Bank, Excerpt, Memory, TmSpec, Worded, Words, worded};

pub use self::value::Value;
use super::fault::unknown;
use super::tm::TmSpecs;

const WORD: usize = 16;

/// The EPC follows the CRC and the PC in its bank.
const EPC_OFFSET: usize = 2 * WORD;

/// LLRP counts a bank's words in 16 bits.
const BANK_BITS: usize = WORD << 16;

/// A fieldspec, with its name looked up and its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub location: Location,
    pub datatype: Datatype,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    /// As long as the PC says.
    Epc,
    Bank(Bank),
    Bits {
        bank: Bank,
        offset: usize,
        length: usize,
    },
    /// An ISO 15962 data set. Those are not decoded, so no tag has one.
    Variable(Bank),
}

worded! {
    pub enum Datatype {
        Epc = "epc",
        Uint = "uint",
        Bits = "bits",
        Text = "iso-15962-string",
    }
}

worded! {
    pub enum Format {
        EpcTag = "epc-tag",
        EpcPure = "epc-pure",
        EpcHex = "epc-hex",
        EpcDecimal = "epc-decimal",
        Hex = "hex",
        Decimal = "decimal",
        Text = "string",
    }
}

/// Why text is no value of a field. Neither quotes the text, which may be a password.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BadValue {
    #[error("expected {0}")]
    Syntax(&'static str),
    #[error("the value does not fit the field's {0} bits")]
    OutOfRange(usize),
}

const fn bits(bank: Bank, length: usize, offset: usize) -> Location {
    Location::Bits {
        bank,
        offset,
        length,
    }
}

pub(super) const BUILT_IN: [(&str, Location, Datatype); 8] = [
    (Field::EPC, Location::Epc, Datatype::Epc),
    ("killPwd", bits(Bank::Reserved, 32, 0), Datatype::Uint),
    ("accessPwd", bits(Bank::Reserved, 32, 32), Datatype::Uint),
    ("epcBank", Location::Bank(Bank::Epc), Datatype::Bits),
    ("tidBank", Location::Bank(Bank::Tid), Datatype::Bits),
    ("userBank", Location::Bank(Bank::User), Datatype::Bits),
    ("afi", bits(Bank::Epc, 8, 24), Datatype::Uint),
    ("nsi", bits(Bank::Epc, 9, 23), Datatype::Uint),
];

impl Datatype {
    /// The first is the default.
    pub(super) fn formats(self) -> &'static [Format] {
        use Format::*;
        match self {
            Self::Epc => &[EpcTag, EpcPure, EpcHex, EpcDecimal],
            Self::Uint => &[Hex, Decimal],
            Self::Bits => &[Hex],
            Self::Text => &[Text],
        }
    }
}

impl Location {
    pub(super) fn fixed(bank: u32, length: u32, offset: u32) -> Result<Self, String> {
        let (length, offset) = (length as usize, offset as usize);
        if length == 0 || length > u16::MAX.into() {
            return Err(format!("its length must be from 1 to {} bits", u16::MAX));
        }
        if offset.saturating_add(length) > BANK_BITS {
            return Err(format!(
                "it must end within a bank's first {BANK_BITS} bits"
            ));
        }
        Ok(bits(numbered_bank(bank)?, length, offset))
    }

    /// The last number of the OID may be `*`.
    pub(super) fn variable(bank: u32, oid: &str) -> Result<Self, String> {
        let is_number = |arc: &str| !arc.is_empty() && arc.bytes().all(|it| it.is_ascii_digit());
        let arcs = oid.strip_prefix("urn:oid:").unwrap_or_default();
        if !(arcs.strip_suffix(".*").unwrap_or(arcs).split('.')).all(is_number) {
            return Err("expected an OID like `urn:oid:1.0.15961.9.1`".into());
        }
        numbered_bank(bank).map(Self::Variable)
    }

    /// What follows the `@` of a field's name.
    fn addressed(address: &str) -> Result<Self, String> {
        const USAGE: &str = "expected `@BANK.LENGTH.OFFSET`, in bits";
        let number = |text: &str| text.parse::<u32>().map_err(|_| USAGE);
        let (bank, rest) = address.split_once('.').ok_or(USAGE)?;
        if rest.starts_with("urn:") {
            return Self::variable(number(bank)?, rest);
        }
        let (length, offset) = rest.split_once('.').unwrap_or((rest, "0"));
        match (number(bank)?, number(length)?, number(offset)?) {
            // Oliot writes a whole bank as LLRP does.
            (bank, 0, 0) => numbered_bank(bank).map(Self::Bank),
            (bank, length, offset) => Self::fixed(bank, length, offset),
        }
    }

    pub fn bank(self) -> Bank {
        match self {
            Self::Epc => Bank::Epc,
            Self::Bank(bank) | Self::Bits { bank, .. } | Self::Variable(bank) => bank,
        }
    }
}

fn numbered_bank(number: u32) -> Result<Bank, String> {
    let bank = Bank::ALL.get(number as usize).copied();
    bank.ok_or_else(|| format!("a tag has the banks 0 to 3, and no bank {number}"))
}

impl Field {
    pub const EPC: &str = "epc";

    /// The field of that name.
    pub const THE_EPC: Self = Self {
        location: Location::Epc,
        datatype: Datatype::Epc,
        format: Format::EpcTag,
    };

    /// With no `name`, it is the EPC.
    pub fn resolve(
        name: Option<&str>,
        datatype: Option<&str>,
        format: Option<&str>,
        tm_specs: &TmSpecs,
    ) -> Result<Self, String> {
        let name = name.unwrap_or(Self::EPC);
        let field = Self::named(name, tm_specs)?.with(datatype, format);
        field.map_err(|cause| format!("{cause}, for field `{name}`"))
    }

    fn named(name: &str, tm_specs: &TmSpecs) -> Result<Self, String> {
        if let Some(&(_, location, datatype)) = BUILT_IN.iter().find(|(it, ..)| *it == name) {
            return Ok(Self::at(location, datatype));
        }
        let found = match name.strip_prefix('@') {
            Some(address) => Some(Location::addressed(address).map(|location| match location {
                Location::Variable(_) => Self::at(location, Datatype::Text),
                _ => Self::at(location, Datatype::Uint),
            })),
            None => tm_specs.values().find_map(|spec| Self::defined(name, spec)),
        };
        let Some(field) = found else {
            let defined = tm_specs.values().flat_map(|spec| spec.names());
            let known = BUILT_IN.map(|(name, ..)| name).into_iter();
            return Err(unknown("field", name, known.chain(defined.map(|it| &**it))));
        };
        field.map_err(|cause| format!("bad field `{name}`: {cause}"))
    }

    /// `None` if the TMSpec has no field of this name.
    pub(super) fn defined(name: &str, spec: &TmSpec) -> Option<Result<Self, String>> {
        Some(match spec {
            TmSpec::Fixed(fields) => {
                let it = fields.iter().find(|it| it.name == name)?;
                Location::fixed(it.bank, it.length, it.offset).and_then(|location| {
                    Self::at(location, Datatype::Uint).with(Some(&it.datatype), Some(&it.format))
                })
            }
            TmSpec::Variable(fields) => {
                let it = fields.iter().find(|it| it.name == name)?;
                Location::variable(it.bank, &it.oid).map(|it| Self::at(it, Datatype::Text))
            }
        })
    }

    fn at(location: Location, datatype: Datatype) -> Self {
        Self {
            location,
            datatype,
            format: datatype.formats()[0],
        }
    }

    /// Another datatype brings its own default format.
    fn with(mut self, datatype: Option<&str>, format: Option<&str>) -> Result<Self, String> {
        let datatypes: &[Datatype] = match self.location {
            Location::Epc => &[Datatype::Epc],
            Location::Bank(_) => &[Datatype::Bits, Datatype::Uint],
            Location::Bits { .. } => &[Datatype::Uint, Datatype::Bits, Datatype::Epc],
            Location::Variable(_) => &[Datatype::Text],
        };
        if let Some(word) = datatype {
            let datatype = one_of("datatype", &word.to_ascii_lowercase(), datatypes)?;
            if datatype != self.datatype {
                self = Self::at(self.location, datatype);
            }
        }
        if let Some(word) = format {
            self.format = one_of("format", word, self.datatype.formats())?;
        }
        Ok(self)
    }

    /// What a tag holds there, if that much of it has been read.
    pub fn value(&self, epc: &Epc, memory: Option<&Memory>) -> Option<Value> {
        let excerpt = match (self.location, self.location.bank()) {
            (Location::Epc, _) => return Some(Value(epc.clone())),
            (_, Bank::Reserved) => return None,
            (_, Bank::Epc) => return self.in_epc_bank(epc, memory.and_then(|it| it.epc.as_ref())),
            (_, Bank::Tid) => &memory?.tid,
            (_, Bank::User) => &memory?.user,
        };
        self.value_in(excerpt.as_ref()?)
    }

    /// The same, given some words of the field's bank. A whole bank is as much as was read from
    /// its start.
    pub fn value_in(&self, excerpt: &Excerpt) -> Option<Value> {
        let held = Epc::from_bytes(&excerpt.words.to_bytes());
        self.cut_from(&held, usize::from(excerpt.first) * WORD)
    }

    /// The EPC itself is always known, and the words before it may be.
    fn in_epc_bank(&self, epc: &Epc, excerpt: Option<&Excerpt>) -> Option<Value> {
        self.cut_from(epc, EPC_OFFSET).or_else(|| {
            let (excerpt, first) = excerpt.map(|it| (it, usize::from(it.first)))?;
            let end = (first + excerpt.words.0.len()) * WORD;
            if !(EPC_OFFSET..EPC_OFFSET + epc.bit_len()).contains(&end) {
                return self.value_in(excerpt);
            }
            let before = excerpt
                .words
                .0
                .get(..(EPC_OFFSET / WORD).checked_sub(first)?)?;
            let bytes = [&Words(before.to_vec()).to_bytes(), epc.bytes()].concat();
            let held = Epc::from_bits(&bytes, before.len() * WORD + epc.bit_len());
            self.cut_from(&held, first * WORD)
        })
    }

    /// `held` is the bank from the bit `start` on.
    fn cut_from(&self, held: &Epc, start: usize) -> Option<Value> {
        match self.location {
            Location::Bank(_) if start == 0 => Some(Value(held.clone())),
            Location::Bits { offset, length, .. } => {
                let from = offset.checked_sub(start)?;
                (from + length <= held.bit_len())
                    .then(|| Value::cut_from(held, from..from + length))
            }
            _ => None,
        }
    }

    pub fn show(&self, value: &Value) -> String {
        let Value(bits) = value;
        match (self.datatype, self.format) {
            (_, Format::EpcTag) => bits.tag_uri(),
            (_, Format::EpcPure) => bits.uri(),
            (_, Format::EpcHex) => bits.raw_uri(),
            (_, Format::EpcDecimal) => bits.raw_decimal_uri(),
            (_, Format::Decimal) => value.number().map_or_else(
                || bits.raw_decimal_uri().rsplit('.').take(1).collect(),
                |number| number.to_string(),
            ),
            (Datatype::Uint, _) => {
                let whole_digits = value.resized(bits.bit_len().next_multiple_of(4));
                let hex = whole_digits.map(|it| it.0.to_string()).unwrap_or_default();
                format!("x{:0>1}", hex.trim_start_matches('0'))
            }
            _ => format!("{}:x{bits}", bits.bit_len()),
        }
    }

    /// Reads a value in the field's format. A field that has a length gets just that many bits.
    pub fn parse(&self, text: &str) -> Result<Value, BadValue> {
        let text = text.trim();
        let value = match (self.datatype, self.format, text.strip_prefix('x')) {
            (Datatype::Epc, ..) => (Identifier::parse(text).ok())
                .and_then(|it| it.epc().map(Value))
                .ok_or(BadValue::Syntax("a tag URI or a raw URI"))?,
            (Datatype::Uint, Format::Decimal, None) => (text.parse::<u128>())
                .map(|number| Value(Epc::from_bytes(&number.to_be_bytes())))
                .map_err(|_| BadValue::Syntax("a whole number of at most 128 bits"))?,
            (Datatype::Uint, _, digits) => Value::of_hex(digits.unwrap_or(text))
                .ok_or(BadValue::Syntax("a hex number like xF0"))?,
            (Datatype::Bits, ..) => {
                Value::of_counted_hex(text).ok_or(BadValue::Syntax("bits like 16:x3000"))?
            }
            (Datatype::Text, ..) => Value(Epc::from_bytes(text.as_bytes())),
        };
        let Location::Bits { length, .. } = self.location else {
            return Ok(value);
        };
        let fitted = match self.datatype {
            Datatype::Uint => value.resized(length),
            _ => (value.0.bit_len() == length).then_some(value),
        };
        fitted.ok_or(BadValue::OutOfRange(length))
    }
}

fn one_of<W: Worded + PartialEq>(kind: &str, word: &str, allowed: &[W]) -> Result<W, String> {
    let found = W::from_word(word).filter(|it| allowed.contains(it));
    found.ok_or_else(|| unknown(kind, word, allowed.iter().map(|it| it.word())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TAG: &str = "30397EFC44B5A1C000001267";

    /// The name, and then any datatype and format.
    fn field(words: &str) -> Result<Field, String> {
        let mut words = words.split(' ');
        Field::resolve(words.next(), words.next(), words.next(), &TmSpecs::new())
    }

    fn excerpt(first: u16, hex: &str) -> Option<Excerpt> {
        let words = hex.parse().unwrap();
        Some(Excerpt { first, words })
    }

    fn shown(words: &str, memory: Option<&Memory>) -> Option<String> {
        let field = field(words).unwrap();
        Some(field.show(&field.value(&TAG.parse().unwrap(), memory)?))
    }

    #[test]
    fn fields_are_shown_as_far_as_they_were_read() {
        let memory = Memory {
            tid: excerpt(0, "E200600305AB8739"),
            user: excerpt(2, "00FF8001"),
            epc: excerpt(0, "BBB431A2"),
        };
        for (words, value) in [
            ("tidBank", Some("64:xE200600305AB8739")),
            ("tidBank uint", Some("xE200600305AB8739")),
            ("@2.12.8 uint decimal", Some("6")),
            ("@2.65", None),
            ("userBank", None),
            ("@3.16.16", None),
            ("@3.16.32", Some("xFF")),
            ("@3.8.32", Some("x0")),
            ("@3.2.47 bits", Some("2:xC")),
            ("epcBank", Some("128:xBBB431A230397EFC44B5A1C000001267")),
            ("@1.8.28", Some("x23")),
            ("afi", Some("xA2")),
            ("nsi", Some("x1A2")),
            (
                "@1.96.32 epc",
                Some("urn:epc:tag:sgtin-96:1.392177.1234567.4711"),
            ),
            ("killPwd", None),
            ("@3.urn:oid:1.0.15961.9.*", None),
        ] {
            assert_eq!(shown(words, Some(&memory)).as_deref(), value, "{words}");
        }
        assert_eq!(shown("@1.8.120 uint decimal", None).unwrap(), "103");
        assert_eq!(
            ["afi", "epcBank", "tidBank"].map(|it| shown(it, None)),
            [None, None, None]
        );
    }

    #[test]
    fn numbers_of_over_128_bits_are_shown() {
        let user = excerpt(0, &format!("0001{}", "0000".repeat(8)));
        let memory = Memory {
            user,
            ..Memory::default()
        };
        let shown = shown("@3.144 uint decimal", Some(&memory));
        assert_eq!(shown.unwrap(), "340282366920938463463374607431768211456");
    }

    #[test]
    fn values_are_read_into_the_length_of_their_field() {
        let parsed = |words, text| {
            let Value(bits) = field(words).unwrap().parse(text)?;
            Ok(format!("{} {bits}", bits.bit_len()))
        };
        assert_eq!(parsed("accessPwd", "xF0"), Ok("32 000000F0".into()));
        assert_eq!(parsed("@3.6 uint decimal", "33"), Ok("6 84".into()));
        assert_eq!(parsed("userBank", "6:x84"), Ok("6 84".into()));
        assert_eq!(parsed("afi", "x100"), Err(BadValue::OutOfRange(8)));
        assert_eq!(parsed("@3.8 bits", "4:xF"), Err(BadValue::OutOfRange(8)));
        for (words, text) in [
            ("userBank", "6:x85"),
            ("userBank", "16:x1"),
            ("afi", "x"),
            ("afi uint decimal", "-1"),
            ("epc", "urn:epc:id:sgtin:392177.1234567.4711"),
        ] {
            assert!(
                matches!(parsed(words, text), Err(BadValue::Syntax(_))),
                "{text}"
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (words, message) in [
            ("tidbank", "`tidBank`?"),
            ("@4.16", "no bank 4"),
            ("@3.0.16", "its length"),
            ("@3.16.4294967295", "must end within"),
            ("@3.x", "@BANK.LENGTH.OFFSET"),
            ("@3.urn:oid:1..2", "expected an OID"),
            ("epc uint", "datatype `uint`"),
            ("tidBank bits decimal", "format `decimal`"),
        ] {
            let error = field(words).unwrap_err();
            assert!(error.contains(message), "{words}: {error}");
        }
    }
}
