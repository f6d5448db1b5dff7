//! The patterns of an EPC cache.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tagwarden_epc::{Epc, Identifier, Pattern};

const PATTERN: &str = "urn:epc:pat:";
const TAG: &str = "urn:epc:tag:";
/// No field of any scheme is padded to more digits.
const WIDEST_FIELD: usize = 17;

/// One EPC, or those that differ only in a last field that counts up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The tag URI without its start, up to the serial if that counts.
    stem: String,
    serials: Option<Serials>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Serials {
    first: u64,
    last: u64,
    /// An SSCC's serial, for one, has leading zeros.
    digits: usize,
}

fn encode(stem: &str, serial: impl fmt::Display) -> Result<Epc, String> {
    let identifier = Identifier::parse(&format!("{TAG}{stem}{serial}"));
    (identifier.map_err(|error| error.to_string())?.epc()).ok_or_else(|| "it is no EPC".into())
}

impl Series {
    /// The first EPC, and the series of the others.
    pub fn split_first(&self) -> Result<(Epc, Option<Self>), String> {
        let Some(serials @ Serials { first, digits, .. }) = self.serials else {
            return Ok((encode(&self.stem, "")?, None));
        };
        let rest = (first < serials.last).then(|| Self {
            stem: self.stem.clone(),
            serials: Some(Serials {
                first: first + 1,
                ..serials
            }),
        });
        Ok((encode(&self.stem, format!("{first:0digits$}"))?, rest))
    }
}

impl FromStr for Series {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let body = (text.strip_prefix(PATTERN).or(text.strip_prefix(TAG)))
            .ok_or("expected a pattern such as urn:epc:pat:sgtin-96:1.0614141.812345.[1-1000]")?;
        text.parse::<Pattern>().map_err(|error| error.to_string())?;
        let (stem, serial) = body.split_at(body.rfind('.').map_or(0, |dot| dot + 1));
        if stem.contains(['*', '[']) {
            return Err("only the last field can be a range or `*`".into());
        }
        let range = (serial.strip_prefix('[')).and_then(|it| it.strip_suffix(']')?.split_once('-'));
        let number = |text: &str| text.parse::<u64>().map_err(|_| "its range is too large");
        let (first, last) = match range {
            Some((first, last)) => (number(first)?, Some(number(last)?)),
            None if serial == "*" && text.starts_with(PATTERN) => (0, None),
            None => {
                let (stem, serials) = (body.into(), None);
                return encode(body, "").map(|_| Self { stem, serials });
            }
        };
        let fits = |serial: u64, digits: usize| encode(stem, format!("{serial:0digits$}")).is_ok();
        let digits = (1..=WIDEST_FIELD).find(|&digits| fits(first, digits));
        let digits = digits.ok_or("its first serial does not fit the scheme")?;
        let last = last.unwrap_or_else(|| {
            let bits = (0..u64::BITS).rev().map(|bit| 1 << bit);
            bits.fold(0, |most, bit| match fits(most | bit, digits) {
                true => most | bit,
                false => most,
            })
        });
        if last < first || !fits(last, digits) {
            return Err("its last serial is below the first, or does not fit the scheme".into());
        }
        Ok(Self {
            stem: stem.into(),
            serials: Some(Serials {
                first,
                last,
                digits,
            }),
        })
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PATTERN}{}", self.stem)?;
        let Some(Serials {
            first,
            last,
            digits,
        }) = self.serials
        else {
            return Ok(());
        };
        match first == last {
            true => write!(f, "{first:0digits$}"),
            false => write!(f, "[{first:0digits$}-{last:0digits$}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(body: &str) -> Result<Series, String> {
        format!("{PATTERN}{body}").parse()
    }

    #[test]
    fn a_series_gives_its_first_epc_and_shows_the_rest() {
        for (stem, serials, first, rest) in [
            ("sgtin-96:1.0614141.812345.", "[9-11]", "9", Some("[10-11]")),
            ("sgtin-96:1.0614141.812345.", "[9-10]", "9", Some("10")),
            ("sgtin-96:1.0614141.812345.", "[9-9]", "9", None),
            ("sgtin-198:1.0614141.812345.", "A.7", "A.7", None),
            ("gid-96:1.2.", "*", "0", Some("[1-68719476735]")),
            (
                "sscc-96:0.061414112345.",
                "[7-9]",
                "00007",
                Some("[00008-00009]"),
            ),
            (
                "sscc-96:0.061414112345.",
                "*",
                "00000",
                Some("[00001-99999]"),
            ),
        ] {
            let whole = series(&format!("{stem}{serials}")).unwrap();
            let (epc, others) = whole.split_first().unwrap();
            assert_eq!(epc.tag_uri(), format!("{TAG}{stem}{first}"));
            let rest = rest.map(|rest| format!("{PATTERN}{stem}{rest}"));
            assert_eq!(others.map(|it| it.to_string()), rest);
        }
    }

    #[test]
    fn what_is_not_one_run_of_epcs_is_refused() {
        for body in [
            "sgtin-96:*.0614141.812345.1",
            "sgtin-96:1.0614141.[1-2].1",
            "sgtin-96:1.0614141.812345.[2-1]",
            "sgtin-96:1.0614141.812345.[1-274877906944]",
            "sscc-96:0.061414112345.[1-100000]",
            "sgtin-96:1.0614141",
            "",
        ] {
            assert!(series(body).is_err(), "{body}");
        }
    }
}
