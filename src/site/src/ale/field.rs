//! The parts of a tag that a report can filter on, group by or show: its EPC, or some bits of it.

use tagwarden_epc::Epc;

use super::fault::unknown;

/// The EPC follows the checksum and the protocol control word in its memory bank.
const EPC_OFFSET: usize = 32;

/// How a tag's EPC is written out.
type Form = fn(&Epc) -> String;

const FORMS: [(&str, Form); 4] = [
    ("epc-tag", Epc::tag_uri),
    ("epc-pure", Epc::uri),
    ("epc-hex", Epc::raw_uri),
    ("epc-decimal", Epc::raw_decimal_uri),
];

#[derive(Clone, Copy, Debug)]
pub enum Field {
    Epc(Form),
    Bits(Bits),
}

/// `@1.LENGTH.OFFSET`, read as an unsigned integer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bits {
    /// From the first bit of the EPC.
    start: usize,
    length: usize,
    decimal: bool,
}

impl Field {
    pub const EPC: &str = "epc";

    pub fn parse(name: Option<&str>, format: Option<&str>) -> Result<Self, String> {
        let name = name.unwrap_or(Self::EPC);
        if name == Self::EPC {
            let format = format.unwrap_or(FORMS[0].0);
            let form = FORMS.iter().find(|(known, _)| *known == format);
            return form
                .map(|&(_, form)| Self::Epc(form))
                .ok_or_else(|| unknown("format", format, FORMS.map(|(known, _)| known)));
        }
        let (start, length) = place_in_epc(name).ok_or_else(|| {
            format!(
                "field `{name}` is not supported: only the EPC is read from tags, so use `epc`, \
                 or `@1.LENGTH.OFFSET` for up to 128 of its bits from offset {EPC_OFFSET}"
            )
        })?;
        let decimal = match format {
            None | Some("hex") => false,
            Some("decimal") => true,
            Some(other) => return Err(unknown("format", other, ["hex", "decimal"])),
        };
        Ok(Self::Bits(Bits {
            start,
            length,
            decimal,
        }))
    }

    /// The field as text, unless the tag is too short to have it.
    pub fn show(self, epc: &Epc) -> Option<String> {
        match self {
            Self::Epc(form) => Some(form(epc)),
            Self::Bits(bits) => bits.of(epc).map(|number| bits.show(number)),
        }
    }
}

fn place_in_epc(name: &str) -> Option<(usize, usize)> {
    let (length, offset) = name.strip_prefix("@1.")?.split_once('.')?;
    let length = length
        .parse()
        .ok()
        .filter(|length| (1..=128).contains(length))?;
    let start = usize::from(offset.parse::<u16>().ok()?).checked_sub(EPC_OFFSET)?;
    Some((start, length))
}

impl Bits {
    pub fn of(self, epc: &Epc) -> Option<u128> {
        let end = self.start + self.length;
        let bit = |at: usize| u128::from(epc.bytes()[at / 8] >> (7 - at % 8) & 1);
        (end <= epc.bit_len())
            .then(|| (self.start..end).fold(0, |number, at| number << 1 | bit(at)))
    }

    pub fn show(self, number: u128) -> String {
        if self.decimal {
            number.to_string()
        } else {
            format!("x{number:X}")
        }
    }
}
