//! The bits of the TDS 2 `+` schemes, which hold a GS1 key digit by digit and then its serial.

use smol_str::{SmolStr, SmolStrBuilder, format_smolstr};

use super::bits::{Reader, Writer};
use super::error::{Error, Fault};
use super::family::Family;
use super::field::{Kind, all_digits};
use super::gs1::{Date, Gs1Id, key_digits, serial_field};

/// In a key of free length, these end the leading digits.
const TEXT_FOLLOWS: u8 = 0xE;
const KEY_ENDS: u8 = 0xF;

const METHOD_BITS: usize = 3;
const TEXT_LENGTH_BITS: usize = 5;
const NUMBER_LENGTH_BITS: usize = 4;

/// The kind, year, month and day of a date.
const DATE_BITS: [usize; 4] = [4, 7, 4, 5];

const UNKNOWN_CHARACTER: Fault = Fault::Other("has a code that stands for no character");

/// Reads what follows the header, the data toggle and the filter.
pub fn decode(reader: &mut Reader, family: &'static Family, dated: bool) -> Result<Gs1Id, Error> {
    let layout = family.gs1.as_ref().ok_or(Error::UnknownHeader)?;
    let date = dated.then(|| read_date(reader)).transpose()?;
    let key = match key_digits(family, layout) {
        Some(digits) => Method::UPPER_HEX.read(reader, digits),
        None => read_free_key(reader),
    };
    let key = key.map_err(|fault| fault.of(layout.key_name))?;
    let serial = match serial_field(family, layout) {
        Some(field) => read_serial(reader, field.kind).map_err(|fault| fault.of(field.name))?,
        None => SmolStr::default(),
    };
    Ok(Gs1Id {
        date,
        ..Gs1Id::new(family, layout, &key, &serial)?
    })
}

/// Writes what [`decode`] reads.
pub fn encode(writer: &mut Writer, id: &Gs1Id, dated: bool) -> Result<(), Error> {
    if dated {
        let Date {
            kind,
            year,
            month,
            day,
        } = id.date.ok_or(Fault::Missing.of("date"))?;
        for (part, bits) in [kind, year, month, day].into_iter().zip(DATE_BITS) {
            writer.put(part, bits);
        }
    }
    let (digits, text) = id
        .key
        .split_at(id.key.bytes().take_while(u8::is_ascii_digit).count());
    Method::UPPER_HEX.write(writer, digits);
    if !text.is_empty() {
        writer.put(TEXT_FOLLOWS, 4);
        write_text(writer, text);
    } else if key_digits(id.family, id.layout).is_none() {
        writer.put(KEY_ENDS, 4);
    }
    match serial_field(id.family, id.layout).map(|field| field.kind) {
        Some(Kind::Text(..)) => write_text(writer, &id.serial),
        Some(_) => {
            writer.put(id.serial.len() as u8, NUMBER_LENGTH_BITS);
            Method::Number.write(writer, &id.serial);
        }
        None => {}
    }
    Ok(())
}

fn read_date(reader: &mut Reader) -> Result<Date, Error> {
    let mut parts = [0; 4];
    for (part, bits) in parts.iter_mut().zip(DATE_BITS) {
        *part = reader.take(bits).map_err(|fault| fault.of("date"))? as u8;
    }
    let [kind, year, month, day] = parts;
    Date::new(kind, year, month, day)
}

fn read_free_key(reader: &mut Reader) -> Result<SmolStr, Fault> {
    let mut key = SmolStrBuilder::new();
    loop {
        match reader.take(4)? as u8 {
            digit @ 0..=9 => key.push(char::from(b'0' + digit)),
            TEXT_FOLLOWS => break key.push_str(&read_text(reader)?),
            KEY_ENDS => break,
            _ => return Err(UNKNOWN_CHARACTER),
        }
    }
    Ok(key.finish())
}

fn read_serial(reader: &mut Reader, kind: Kind) -> Result<SmolStr, Fault> {
    if let Kind::Text(..) = kind {
        return read_text(reader);
    }
    let length = reader.take(NUMBER_LENGTH_BITS)? as usize;
    Method::Number.read(reader, length)
}

/// Text says which method packs it and how long it is.
fn read_text(reader: &mut Reader) -> Result<SmolStr, Fault> {
    let method = METHODS.get(reader.take(METHOD_BITS)? as usize);
    let length = reader.take(TEXT_LENGTH_BITS)? as usize;
    method
        .ok_or(Fault::Other("has a reserved encoding indicator"))?
        .read(reader, length)
}

/// Uses the method that takes the fewest bits, and of equal ones the first.
fn write_text(writer: &mut Writer, text: &str) {
    let able = (0u8..)
        .zip(METHODS)
        .filter(|(_, method)| method.holds(text));
    let best = able.min_by_key(|(_, method)| method.bits(text.len()));
    let (indicator, method) = best.expect("seven-bit ASCII holds every GS1 character");
    writer.put(indicator, METHOD_BITS);
    writer.put(text.len() as u8, TEXT_LENGTH_BITS);
    method.write(writer, text);
}

/// A way to pack text.
#[derive(Clone, Copy)]
enum Method {
    /// Digits, as one number.
    Number,
    /// Each character's place in an alphabet, in this many bits.
    Alphabet(&'static [u8], usize),
    Ascii,
    /// URN Code 40: three characters in 16 bits.
    Code40,
}

/// In the order of their encoding indicators.
const METHODS: [Method; 6] = [
    Method::Number,
    Method::UPPER_HEX,
    Method::Alphabet(b"0123456789abcdef", 4),
    Method::Alphabet(
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
        6,
    ),
    Method::Ascii,
    Method::Code40,
];

/// The space stands for the padding of the last three characters.
const CODE_40: &[u8; 40] = b" ABCDEFGHIJKLMNOPQRSTUVWXYZ-.:0123456789";
const CODE_40_WEIGHTS: [u64; 3] = [1600, 40, 1];

impl Method {
    const UPPER_HEX: Self = Self::Alphabet(b"0123456789ABCDEF", 4);

    fn holds(self, text: &str) -> bool {
        match self {
            Self::Number => all_digits(text),
            Self::Alphabet(alphabet, _) => text.bytes().all(|byte| alphabet.contains(&byte)),
            Self::Ascii => text.is_ascii(),
            Self::Code40 => text.bytes().all(|byte| CODE_40.contains(&byte)),
        }
    }

    fn bits(self, length: usize) -> usize {
        match self {
            Self::Number => (u128::BITS - (10u128.pow(length as u32) - 1).leading_zeros()) as usize,
            Self::Alphabet(_, bits) => length * bits,
            Self::Ascii => length * 7,
            Self::Code40 => length.div_ceil(3) * 16,
        }
    }

    fn read(self, reader: &mut Reader, length: usize) -> Result<SmolStr, Fault> {
        let text: SmolStr = match self {
            _ if length == 0 => SmolStr::default(),
            Self::Number => format_smolstr!("{:0length$}", reader.take_wide(self.bits(length))?),
            Self::Alphabet(alphabet, bits) => (0..length)
                .map(|_| Ok(char::from(alphabet[reader.take(bits)? as usize])))
                .collect::<Result<_, _>>()?,
            Self::Ascii => (0..length)
                .map(|_| Ok(char::from(reader.take(7)? as u8)))
                .collect::<Result<_, _>>()?,
            Self::Code40 => read_code_40(reader, length)?,
        };
        if text.len() == length {
            Ok(text)
        } else {
            Err(Fault::Other("does not have its stated length"))
        }
    }

    /// Writes text that the method [holds](Self::holds).
    fn write(self, writer: &mut Writer, text: &str) {
        let place = |alphabet: &[u8], byte| {
            alphabet.iter().take_while(|&&other| other != byte).count() as u64
        };
        match self {
            Self::Number => writer.put(text.parse::<u128>().unwrap_or(0), self.bits(text.len())),
            Self::Alphabet(alphabet, bits) => text
                .bytes()
                .for_each(|byte| writer.put(place(alphabet, byte), bits)),
            Self::Ascii => text.bytes().for_each(|byte| writer.put(byte, 7)),
            Self::Code40 => {
                for three in text.as_bytes().chunks(3) {
                    let terms = three.iter().zip(CODE_40_WEIGHTS);
                    let sum: u64 = terms
                        .map(|(&byte, weight)| place(CODE_40, byte) * weight)
                        .sum();
                    writer.put(sum + 1, 16);
                }
            }
        }
    }
}

fn read_code_40(reader: &mut Reader, length: usize) -> Result<SmolStr, Fault> {
    let mut text = SmolStrBuilder::new();
    for _ in 0..length.div_ceil(3) {
        let sum = reader
            .take(16)?
            .checked_sub(1)
            .filter(|&sum| sum < 40 * 40 * 40);
        let sum = sum.ok_or(UNKNOWN_CHARACTER)?;
        for weight in CODE_40_WEIGHTS {
            text.push(char::from(CODE_40[(sum / weight % 40) as usize]));
        }
    }
    Ok(text.finish().trim_end_matches(' ').into())
}
