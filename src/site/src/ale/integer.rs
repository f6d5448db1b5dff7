//! ALE's patterns for fields that hold an unsigned integer.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntegerPattern {
    /// `17`, `x9`, `[7-9]` or `*`.
    Range { low: u128, high: u128 },
    /// `&xF0=x30`. `value` has no bit outside `mask`.
    Masked { mask: u128, value: u128 },
    /// `X`, which makes a group of each value.
    Each,
}

impl IntegerPattern {
    pub fn matches(self, number: u128) -> bool {
        match self {
            Self::Range { low, high } => (low..=high).contains(&number),
            Self::Masked { mask, value } => number & mask == value,
            Self::Each => true,
        }
    }

    /// Whether some number matches both.
    pub fn overlaps(self, other: Self) -> bool {
        use IntegerPattern::{Each, Masked, Range};
        match (self, other) {
            (Each, _) | (_, Each) => true,
            (
                Range { low, high },
                Range {
                    low: from,
                    high: to,
                },
            ) => low <= to && from <= high,
            (
                Masked { mask, value },
                Masked {
                    mask: other_mask,
                    value: other_value,
                },
            ) => (value ^ other_value) & mask & other_mask == 0,
            (Range { low, high }, Masked { mask, value })
            | (Masked { mask, value }, Range { low, high }) => {
                least_masked(low, mask, value).is_some_and(|least| least <= high)
            }
        }
    }
}

/// The least number from `low` up whose bits under `mask` are `value`.
fn least_masked(low: u128, mask: u128, value: u128) -> Option<u128> {
    // A greater number shares the top bits of `low`, then has a one where `low` has a zero.
    let greater = (0..u128::BITS)
        .filter(|bit| low >> bit & 1 == 0)
        .map(|bit| {
            let below = (1 << bit) - 1;
            (low | 1 << bit) & !below | value & below
        });
    std::iter::once(low)
        .chain(greater)
        .find(|number| number & mask == value)
}

impl FromStr for IntegerPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        if let Some((low, high)) = range.and_then(|range| range.split_once('-')) {
            let (low, high) = (number(low)?, number(high)?);
            return (low <= high)
                .then_some(Self::Range { low, high })
                .ok_or("the range runs backwards");
        }
        if let Some((mask, value)) = text.strip_prefix('&').and_then(|rest| rest.split_once('=')) {
            let mask = number(mask)?;
            return Ok(Self::Masked {
                mask,
                value: number(value)? & mask,
            });
        }
        match text {
            "X" => Ok(Self::Each),
            "*" => Ok(Self::Range {
                low: 0,
                high: u128::MAX,
            }),
            _ => number(text).map(|only| Self::Range {
                low: only,
                high: only,
            }),
        }
    }
}

fn number(text: &str) -> Result<u128, &'static str> {
    match text.strip_prefix('x') {
        Some(hex) => u128::from_str_radix(hex, 16),
        None => text.parse(),
    }
    .map_err(|_| "expected a pattern such as 17, x9, [7-9], &xF0=x30 or *")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_selects_its_numbers() {
        for (text, wanted) in [
            ("17", vec![17]),
            ("x11", vec![17]),
            ("[7-x9]", vec![7, 8, 9]),
            ("&x1D=x11", vec![17, 19]),
        ] {
            let pattern: IntegerPattern = text.parse().unwrap();
            let selected: Vec<u128> = (0..32).filter(|&number| pattern.matches(number)).collect();
            assert_eq!(selected, wanted, "{text}");
        }
        for text in ["", "x", "[9-7]", "[1-2", "-1", "&x1"] {
            assert!(text.parse::<IntegerPattern>().is_err(), "{text}");
        }
    }

    fn pattern() -> impl Strategy<Value = IntegerPattern> {
        (0..256u128, 0..256u128, any::<bool>()).prop_map(|(a, b, masked)| match masked {
            true => IntegerPattern::Masked {
                mask: a,
                value: a & b,
            },
            false => IntegerPattern::Range {
                low: a,
                high: (a + b / 16).min(255),
            },
        })
    }

    proptest! {
        #[test]
        fn overlap_agrees_with_trying_every_number(first in pattern(), second in pattern()) {
            let shared = (0..256).any(|number| first.matches(number) && second.matches(number));
            prop_assert_eq!(first.overlaps(second), shared);
        }
    }
}
