//! Raw URIs, which spell any bits as a length and a number: `urn:epc:raw:96.x3074…`.

use super::Epc;
use super::bits::{Reader, Writer};
use super::error::{Error, Fault};
use super::field::Value;
use super::value::MAX_BITS;

/// Long division yields this many decimal digits at a time.
const CHUNK_DIGITS: usize = 9;
const CHUNK: u64 = 10u64.pow(CHUNK_DIGITS as u32);

impl Epc {
    /// The raw URI in hex, whether or not the tag follows a scheme.
    pub fn raw_uri(&self) -> String {
        // The bits are a number, so a part of a digit comes first and not last.
        let digits = self.bit_len().div_ceil(4).max(1);
        format!(
            "urn:epc:raw:{}.x{}",
            self.bit_len(),
            self.widened(digits * 4)
        )
    }

    /// The raw URI in decimal.
    pub fn raw_decimal_uri(&self) -> String {
        let mut number = self
            .widened(self.bit_len().next_multiple_of(8))
            .bytes()
            .to_vec();
        let mut chunks = Vec::new();
        while number.iter().any(|&byte| byte != 0) {
            chunks.push(divide(&mut number, CHUNK));
        }
        let first = chunks.pop().unwrap_or(0);
        let rest: String = chunks
            .iter()
            .rev()
            .map(|chunk| format!("{chunk:0CHUNK_DIGITS$}"))
            .collect();
        format!("urn:epc:raw:{}.{first}{rest}", self.bit_len())
    }

    /// Reads what follows `urn:epc:raw:`. An application family identifier between the length and
    /// the value is passed over, since it is not among the EPC's bits.
    pub(super) fn from_raw_body(body: &str) -> Result<Self, Error> {
        let (length, value) = match body.splitn(4, '.').collect::<Vec<_>>()[..] {
            [length, value] => (length, value),
            [length, afi, value] if afi.starts_with('x') => (length, value),
            _ => return Err(Error::Expected("a raw URI such as urn:epc:raw:16.x1234")),
        };
        let bits = Value::new(length)
            .plain_number(MAX_BITS as u64)
            .map_err(|fault| fault.of("length"))?;
        parse_number(value, bits as usize).map_err(|fault| fault.of("value"))
    }

    /// The same number in `bits` bits, which are no fewer than it has.
    fn widened(&self, bits: usize) -> Self {
        if bits == self.bit_len() {
            return self.clone();
        }
        let mut writer = Writer::default();
        writer.put_zeros(bits - self.bit_len());
        copy_rest(Reader::new(self), writer)
    }
}

/// A number in decimal, or in hex after an `x`, as `bits` bits.
fn parse_number(text: &str, bits: usize) -> Result<Epc, Fault> {
    const TOO_LARGE: Fault = Fault::Other("has more bits than the length says");
    let (digits, radix) = text
        .strip_prefix(['x', 'X'])
        .map_or((text, 10), |hex| (hex, 16));
    if digits.is_empty() {
        return Err(Fault::Missing);
    }
    let mut number = vec![0u8; bits.div_ceil(8)];
    for character in digits.trim_start_matches('0').chars() {
        let mut carry = character
            .to_digit(radix)
            .ok_or(Fault::Character(character))?;
        for byte in number.iter_mut().rev() {
            carry += u32::from(*byte) * radix;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        if carry != 0 {
            return Err(TOO_LARGE);
        }
    }
    let whole_bytes = Epc::from_bytes(&number);
    let mut reader = Reader::new(&whole_bytes);
    reader
        .skip_zeros(whole_bytes.bit_len() - bits)
        .or(Err(TOO_LARGE))?;
    Ok(copy_rest(reader, Writer::default()))
}

fn copy_rest(mut reader: Reader, mut writer: Writer) -> Epc {
    while let Ok(bit) = reader.take(1) {
        writer.put(bit, 1);
    }
    writer.finish()
}

/// Divides a big-endian number in place and returns the remainder.
fn divide(number: &mut [u8], divisor: u64) -> u64 {
    number.iter_mut().fold(0, |remainder, byte| {
        let dividend = remainder << 8 | u64::from(*byte);
        *byte = (dividend / divisor) as u8;
        dividend % divisor
    })
}
