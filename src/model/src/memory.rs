//! A tag's memory: its banks, and what was read of them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;

use super::{Name, worded};

worded! {
    /// In the order of their numbers.
    pub enum Bank {
        Reserved = "reserved",
        Epc = "epc",
        Tid = "tid",
        User = "user",
    }
}

/// Some of a bank, in the 16-bit words that tags are read and written by. As text it is hex.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Words(pub Vec<u16>);

impl Words {
    /// An odd last byte is padded with zeros.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let word = |pair: &[u8]| u16::from_be_bytes([pair[0], *pair.get(1).unwrap_or(&0)]);
        Self(bytes.chunks(2).map(word).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_be_bytes()).collect()
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|word| write!(f, "{word:04X}"))
    }
}

/// Takes either case, a leading `0x`, and spaces, colons or dashes between the digits. Errors
/// never quote the text, which may be a password.
impl FromStr for Words {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let hex = (text.strip_prefix("0x").or(text.strip_prefix("0X"))).unwrap_or(text);
        let digits = hex
            .chars()
            .filter(|&it| !it.is_whitespace() && it != ':' && it != '-')
            .map(|it| it.to_digit(16).map(|digit| digit as u16));
        let digits: Vec<u16> =
            (digits.collect::<Option<_>>()).ok_or("expected hex digits, from 0 to 9 and A to F")?;
        if digits.is_empty() || !digits.len().is_multiple_of(4) {
            let count = digits.len();
            return Err(format!(
                "expected whole words of 4 hex digits each, and found {count} digits"
            ));
        }
        let word = |digits: &[u16]| digits.iter().fold(0, |word, digit| word << 4 | digit);
        Ok(Self(digits.chunks(4).map(word).collect()))
    }
}

/// What was read of a tag beside its EPC.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Memory {
    pub tid: Option<Excerpt>,
    pub user: Option<Excerpt>,
    /// Of the EPC bank, whose first two words are the CRC and the PC.
    pub epc: Option<Excerpt>,
}

/// Consecutive words of a bank.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Excerpt {
    pub first: u16,
    pub words: Words,
}

/// How an encoding station's attempt at one tag ended.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Encoded {
    pub encoder: Name,
    pub job: Name,
    /// The tag was read back with `epc`, and is locked if the station locks.
    pub ok: bool,
    /// What it was to hold. `None` if it was rejected before one was chosen.
    pub epc: Option<Epc>,
    pub old_epc: Epc,
    pub tid: Option<Words>,
    /// Why it is not `ok`.
    pub reason: Option<Name>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_as_people_type_them() {
        for text in ["E2801105", "e280 1105", " 0xE2801105\n", "E2:80:11:05"] {
            assert_eq!(text.parse(), Ok(Words(vec![0xE280, 0x1105])));
        }
        for text in ["", "E28", "E280110G", "+123"] {
            assert!(text.parse::<Words>().is_err(), "{text}");
        }
        assert_eq!(Words::from_bytes(&[0, 10, 11]).to_string(), "000A0B00");
    }
}
