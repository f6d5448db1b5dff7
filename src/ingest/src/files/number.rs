//! Numbers as files give them.

/// Also with a decimal comma or a typographic minus.
#[inline]
pub fn number(text: &str) -> Option<f64> {
    short_decimal(text).or_else(|| any_number(text))
}

#[inline]
pub fn whole_number(text: &str) -> Option<u64> {
    let is_whole = |number: &f64| *number >= 0.0 && number.fract() == 0.0;
    (text.parse().ok()).or_else(|| number(text).filter(is_whole).map(|number| number as u64))
}

#[cold]
fn any_number(text: &str) -> Option<f64> {
    let plain = || {
        text.replace(',', ".")
            .replace(['\u{2212}', '\u{2013}'], "-")
    };
    text.parse().or_else(|_| plain().parse()).ok()
}

/// A few digits and perhaps a point, like a signal strength. The digits and their scale are both exact
/// as floats, so dividing them gives just what `parse` does, and sooner.
#[inline]
fn short_decimal(text: &str) -> Option<f64> {
    const MOST_BYTES: usize = 15;

    let (sign, bytes) = match text.as_bytes() {
        [b'-', rest @ ..] => (-1.0, rest),
        all => (1.0, all),
    };
    if bytes.len() > MOST_BYTES || !bytes.first()?.is_ascii_digit() {
        return None;
    }
    // The scale is zero until the point.
    let (mut digits, mut scale) = (0_i64, 0_i64);
    for &byte in bytes {
        match byte {
            b'0'..=b'9' => (digits, scale) = (digits * 10 + i64::from(byte - b'0'), scale * 10),
            b'.' if scale == 0 => scale = 1,
            _ => return None,
        }
    }
    Some(sign * digits as f64 / scale.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_short_number_is_read_to_the_bit_as_a_long_one_is(
            characters in prop::collection::vec(prop::sample::select(&b"00123456789012345678999..-,e"[..]), 0..18),
            is_negative: bool,
        ) {
            let text = ["", "-"][usize::from(is_negative)].to_owned() + str::from_utf8(&characters).unwrap();
            prop_assert_eq!(number(&text).map(f64::to_bits), any_number(&text).map(f64::to_bits));
        }
    }
}
