//! The bits of the schemes that came before TDS 2, which hold the fields of a URI one by one.

use smol_str::SmolStrBuilder;

use super::bits::{Reader, Writer};
use super::error::{Error, Fault};
use super::family::Family;
use super::field::{COMPANY_DIGITS, Kind, Value, largest};
use super::pure::{Pure, Values};
use super::scheme::{Codec, Width};

const PARTITION_BITS: usize = 3;

/// The bits of the company prefix in each partition. Partition 0 is for the longest prefix.
const COMPANY_BITS: [usize; 7] = [40, 37, 34, 30, 27, 24, 20];

const CAGE_CHARACTERS: usize = 6;

/// Reads the fields that follow the header and the filter.
#[inline]
pub fn decode(
    reader: &mut Reader,
    family: &'static Family,
    codecs: &[Codec],
) -> Result<Pure, Error> {
    let mut values = Values::new();
    for (codec, field) in codecs.iter().zip(family.fields) {
        let company_digits = values.first().map_or(0, Value::len);
        let value = codec.read(reader, field.kind, company_digits);
        values.push(value.map_err(|fault| fault.of(field.name))?);
    }
    let pure = Pure { family, values };
    pure.check()?;
    Ok(pure)
}

/// Writes the fields of `pure`, which [`Pure::check`] has passed.
pub fn encode(writer: &mut Writer, pure: &Pure, codecs: &[Codec]) -> Result<(), Error> {
    for ((codec, field), value) in codecs.iter().zip(pure.family.fields).zip(&pure.values) {
        codec
            .write(writer, value, pure.company_digits())
            .map_err(|fault| fault.of(field.name))?;
    }
    Ok(())
}

impl Codec {
    #[inline]
    fn read(self, reader: &mut Reader, kind: Kind, company_digits: usize) -> Result<Value, Fault> {
        match self {
            Self::Company => {
                let partition = reader.take(PARTITION_BITS)? as usize;
                let bits = COMPANY_BITS
                    .get(partition)
                    .ok_or(Fault::Other("has the reserved partition 7"))?;
                Value::padded(reader.take(*bits)?, COMPANY_DIGITS.end() - partition)
            }
            Self::Padded(width) => Value::padded(
                reader.take(width.bits(company_digits))?,
                kind.lengths(company_digits).1,
            ),
            Self::Integer(width) => Ok(Value::integer(reader.take(width.bits(company_digits))?)),
            Self::ShortInteger(width, digits) => {
                let value = Value::integer(reader.take(width.bits(company_digits))?);
                value
                    .plain_number(largest(digits - company_digits))
                    .and(Ok(value))
            }
            Self::LeadingOne(bits) => {
                let digits = Value::integer(reader.take(bits)?).text();
                digits
                    .strip_prefix('1')
                    .map(Value::new)
                    .ok_or(Fault::Other("lacks its leading 1"))
            }
            Self::Ascii(width) => read_ascii(reader, width.bits(company_digits)),
            Self::SixBit => {
                let mut text = SmolStrBuilder::new();
                while let code @ 1.. = reader.take(6)? {
                    text.push(character(code, 6));
                }
                Ok(Value::new(&text.finish()))
            }
            Self::Cage(bits) => {
                let mut text = SmolStrBuilder::new();
                for _ in 0..CAGE_CHARACTERS {
                    text.push(character(reader.take(bits)?, bits));
                }
                Ok(Value::new(text.finish().trim_start_matches(' ')))
            }
        }
    }

    /// Writes a value that suits its field, unless this scheme is too narrow for it.
    pub(super) fn write(
        self,
        writer: &mut Writer,
        value: &Value,
        company_digits: usize,
    ) -> Result<(), Fault> {
        match self {
            Self::Company => {
                let partition = COMPANY_DIGITS.end() - value.len();
                writer.put(partition as u8, PARTITION_BITS);
                writer.put(value.number()?, COMPANY_BITS[partition]);
            }
            Self::Padded(width) => writer.put(value.number()?, width.bits(company_digits)),
            Self::Integer(width) => {
                let bits = width.bits(company_digits);
                writer.put(value.plain_number((1 << bits) - 1)?, bits);
            }
            Self::ShortInteger(width, digits) => {
                let number = value.plain_number(largest(digits - company_digits))?;
                writer.put(number, width.bits(company_digits));
            }
            Self::LeadingOne(bits) => writer.put(value.number()? + largest(value.len()) + 1, bits),
            Self::Ascii(width) => {
                put_characters(writer, &value.text(), 7);
                writer.put_zeros(width.bits(company_digits) - 7 * value.len());
            }
            Self::SixBit => {
                put_characters(writer, &value.text(), 6);
                writer.put_zeros(6);
            }
            Self::Cage(bits) => {
                put_characters(writer, &format!("{:>CAGE_CHARACTERS$}", value.text()), bits)
            }
        }
        Ok(())
    }

    /// Whether the scheme holds the field as a number.
    pub(super) fn is_numeric(self) -> bool {
        !matches!(self, Self::Ascii(_) | Self::SixBit | Self::Cage(_))
    }
}

impl Width {
    #[inline]
    pub(super) fn bits(self, company_digits: usize) -> usize {
        match self {
            Self::Bits(bits) => bits,
            Self::Shared(bits) => bits - COMPANY_BITS[COMPANY_DIGITS.end() - company_digits],
        }
    }
}

fn read_ascii(reader: &mut Reader, mut bits: usize) -> Result<Value, Fault> {
    let mut text = SmolStrBuilder::new();
    while bits >= 7 {
        bits -= 7;
        match reader.take(7)? {
            0 => break,
            code => text.push(character(code, 7)),
        }
    }
    reader.skip_zeros(bits)?;
    Ok(Value::new(&text.finish()))
}

/// A character is the low `bits` bits of its ASCII code. With six, the letters lose their top bit.
fn character(code: u64, bits: usize) -> char {
    let lost = if bits == 6 && code < 0x20 { 0x40 } else { 0 };
    char::from(code as u8 | lost)
}

fn put_characters(writer: &mut Writer, text: &str, bits: usize) {
    for byte in text.bytes() {
        writer.put(byte & (0xFF >> (8 - bits)), bits);
    }
}
