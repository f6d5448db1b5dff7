//! The TID bank, which a chip's maker writes: who made it, which model, and mostly a serial.

use std::fmt;

/// The first byte of a TID that GS1 lays out, and of one that ISO/IEC 7816-6 does.
const GS1_CLASS: u8 = 0xE2;
const ISO_CLASS: u8 = 0xE0;
/// An ISO TID is the class, a maker's byte and this long a serial.
const ISO_SERIAL: std::ops::Range<usize> = 2..8;
/// Where a GS1 TID goes on after the model, and after the header of an extended TID.
const AFTER_MODEL: usize = 4;
const AFTER_HEADER: usize = 6;

/// The start of a TID bank, however much of it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tid<'a>(&'a [u8]);

/// The first 32 bits of a TID of class `E2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    /// An extended TID follows, which begins with a header word.
    pub is_extended: bool,
    /// It has the Authenticate or Challenge command.
    pub has_security: bool,
    /// It has the FileOpen command.
    pub has_files: bool,
    /// The mask designer, in 9 bits.
    pub maker: u16,
    /// In 12 bits, numbered by the maker.
    pub model: u16,
}

impl<'a> Tid<'a> {
    /// The words that tell one chip from all others.
    pub const WORDS: u16 = 6;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The allocation class, which says how the rest is laid out.
    pub fn class(self) -> Option<u8> {
        self.0.first().copied()
    }

    pub fn chip(self) -> Option<Chip> {
        let bits = u32::from_be_bytes(*self.0.first_chunk()?);
        let flag = |place: u32| bits >> place & 1 == 1;
        (self.class() == Some(GS1_CLASS)).then(|| Chip {
            is_extended: flag(23),
            has_security: flag(22),
            has_files: flag(21),
            maker: (bits >> 12 & 0x1FF) as u16,
            model: (bits & 0xFFF) as u16,
        })
    }

    /// What differs between chips of one model, within the first [`Self::WORDS`]. The extended
    /// header is not asked, since some chips have a serial that it does not announce.
    pub fn serial(self) -> Option<&'a [u8]> {
        let end = usize::from(Self::WORDS) * 2;
        let serial = self.0.get(match self.chip() {
            Some(chip) if chip.is_extended => AFTER_HEADER..end,
            Some(_) => AFTER_MODEL..end,
            None if self.class() == Some(ISO_CLASS) => ISO_SERIAL,
            None => return None,
        })?;
        let is_blank = |blank| serial.iter().all(|&byte| byte == blank);
        (!is_blank(0) && !is_blank(0xFF)).then_some(serial)
    }

    /// Whether no other chip has it. A short TID names only a model.
    pub fn is_unique(self) -> bool {
        self.serial().is_some()
    }
}

impl Chip {
    /// The maker's name, for those whose chips are common.
    pub fn maker_name(self) -> Option<&'static str> {
        Some(match self.maker {
            0x001 => "Impinj",
            0x003 => "Alien",
            0x006 => "NXP",
            0x00B => "EM Microelectronic",
            0x00F => "Quanray",
            0x010 => "Fujitsu",
            0x024 => "Axzon",
            0x027 => "Fudan",
            _ => return None,
        })
    }
}

/// Such as "Impinj, model 0x105".
impl fmt::Display for Tid<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.chip(), self.0) {
            (Some(chip), _) => {
                match chip.maker_name() {
                    Some(name) => f.write_str(name)?,
                    None => write!(f, "maker {:#05X}", chip.maker)?,
                }
                write!(f, ", model {:#05X}", chip.model)
            }
            (None, [ISO_CLASS, maker, ..]) => write!(f, "ISO maker {maker:#04X}"),
            (None, _) => f.write_str("an unknown chip"),
        }
    }
}
