//! What a job asks for, checked against its encoder.

use serde::{Deserialize, Serialize};
use tagwarden_epc::{Encoding, Epc, Identifier, Scheme, parse_product};
use tagwarden_model::text::Printable;
use tagwarden_site::{Encoder, Numbering};
use utoipa::ToSchema;

use crate::issued::identity;
use crate::tags::check_length;

const MOST_LABELS: u64 = 1_000_000;
const MOST_LISTED: usize = 10_000;
const LONGEST_ID: usize = 100;
/// The digits of an SSCC that its company prefix and its serial share.
const SSCC_DIGITS: usize = 16;

/// A job has one of `gtin`, `sscc` and `epcs`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = JobRequest)]
pub struct Request {
    /// The job's name. Sending the same request again then makes no second job.
    #[schema(value_type = Option<String>)]
    pub id: Option<Text>,
    /// The product, for SGTIN-96 labels.
    #[schema(value_type = Option<String>)]
    pub gtin: Option<Text>,
    /// For SSCC-96 labels.
    #[serde(default)]
    pub sscc: bool,
    /// How many good labels, with `gtin` or `sscc`.
    pub quantity: Option<u64>,
    /// Hex, tag URIs, or identities that have the encoder's company prefix.
    pub epcs: Option<Vec<String>>,
    /// The filter value, from 0 to 7. By default 0.
    pub filter: Option<u8>,
    /// An SSCC's first digit. By default 0.
    pub extension: Option<u8>,
}

/// Other systems send ids and GTINs as numbers too.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected text or a whole number")]
pub enum Text {
    Text(String),
    Number(u64),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) enum Order {
    Series(Series, u64),
    List(Vec<Epc>),
}

/// EPCs that differ only in their serials.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Series {
    /// For people.
    pub name: String,
    /// A tag URI up to its serial.
    stem: String,
    /// How many digits a serial has, if that is fixed.
    digits: Option<usize>,
}

impl Request {
    pub(super) fn id(&self) -> Result<Option<String>, String> {
        let id = self.id.as_ref().map(|id| match id {
            Text::Text(text) => text.clone(),
            Text::Number(number) => number.to_string(),
        });
        let is_bad = |id: &String| {
            id.trim_matches([' ', '.']).is_empty()
                || id.len() > LONGEST_ID
                || id.contains(char::is_control)
        };
        match id.as_ref().is_some_and(is_bad) {
            true => Err(format!(
                "an `id` is one line of text, of up to {LONGEST_ID} bytes"
            )),
            false => Ok(id),
        }
    }

    pub(super) fn order(&self, encoder: &Encoder) -> Result<Order, String> {
        if self.filter.is_some_and(|filter| filter > 7) {
            return Err("`filter` is from 0 to 7".into());
        }
        if self.extension.is_some_and(|digit| digit > 9 || !self.sscc) {
            return Err("`extension` is one digit, and only for `sscc`".into());
        }
        let numbering = encoder.numbering.as_ref();
        let prefix = || {
            let why = format!(
                "encoder `{}` has no `company_prefix` and `serials`, so it takes only `epcs`",
                encoder.name
            );
            numbering.map(|it| it.company_prefix.as_str()).ok_or(why)
        };
        let filter = self.filter.unwrap_or_default();
        let series = match (&self.gtin, self.sscc, &self.epcs) {
            (Some(Text::Text(gtin)), false, None) => Series::of_product(gtin, prefix()?, filter)?,
            (Some(Text::Number(gtin)), false, None) => {
                Series::of_product(&format!("{gtin:014}"), prefix()?, filter)?
            }
            (None, true, None) => {
                Series::of_sscc(self.extension.unwrap_or_default(), prefix()?, filter)
            }
            (None, false, Some(epcs)) => return self.list(epcs, numbering),
            _ => return Err("a job needs one of `gtin`, `\"sscc\": true` and `epcs`".into()),
        };
        match self.quantity {
            Some(quantity @ 1..=MOST_LABELS) => Ok(Order::Series(series, quantity)),
            _ => Err(format!("a job needs a `quantity` from 1 to {MOST_LABELS}")),
        }
    }

    fn list(&self, texts: &[String], numbering: Option<&Numbering>) -> Result<Order, String> {
        if !(1..=MOST_LISTED).contains(&texts.len()) {
            return Err(format!("`epcs` takes from 1 to {MOST_LISTED} EPCs"));
        }
        if self.quantity.is_some_and(|it| it != texts.len() as u64) {
            return Err("`quantity` is not the number of `epcs`; leave it out".into());
        }
        let mut seen = ahash::HashSet::default();
        let read = |(number, text): (usize, &String)| {
            let prefix = numbering.map(|it| it.company_prefix.as_str());
            let epc = parse_epc(text, self.filter, prefix).and_then(|epc| {
                let is_new = seen.insert(identity(&epc));
                is_new
                    .then_some(epc)
                    .ok_or("it is in the list twice".into())
            });
            let shown = String::from_iter(text.chars().take(LONGEST_ID));
            epc.map_err(|why| format!("EPC {number}, `{}`: {why}", Printable(&shown)))
        };
        (1..)
            .zip(texts)
            .map(read)
            .collect::<Result<_, _>>()
            .map(Order::List)
    }
}

/// The bits to write. A barcode does not say how long its company prefix is, so it needs `prefix`.
pub(crate) fn parse_epc(
    text: &str,
    filter: Option<u8>,
    prefix: Option<&str>,
) -> Result<Epc, String> {
    let identifier = Identifier::parse(text).map_err(|error| error.to_string())?;
    let mut encoding = Encoding {
        filter,
        ..Encoding::default()
    };
    let is_open = identifier.epc().is_none() && identifier.uri().is_none();
    if is_open {
        encoding.company_digits = prefix.map(str::len);
    }
    let epc = identifier
        .encode(encoding)
        .map_err(|error| error.to_string())?;
    let has_prefix = |prefix| epc.uri().contains(&format!(":{prefix}."));
    let is_plus = Scheme::announced_by(&epc).is_some_and(Scheme::is_plus);
    if is_open && (is_plus || !prefix.is_some_and(has_prefix)) {
        return Err(
            "the length of its company prefix is not known; give it as a tag URI or in hex, \
            as `tagwarden epc` prints them"
                .into(),
        );
    }
    check_length(&epc)?;
    Ok(epc)
}

impl Order {
    pub fn quantity(&self) -> u64 {
        match self {
            Self::Series(_, quantity) => *quantity,
            Self::List(epcs) => epcs.len() as u64,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Series(series, _) => series.name.clone(),
            Self::List(_) => "listed EPCs".into(),
        }
    }
}

impl Series {
    fn of_product(text: &str, prefix: &str, filter: u8) -> Result<Self, String> {
        let gtin = parse_product(text).map_err(|error| format!("`gtin`: {error}"))?;
        let (indicator, rest) = gtin[..13].split_at(1);
        let item = rest.strip_prefix(prefix).ok_or_else(|| {
            format!("GTIN {gtin} does not have the encoder's company prefix, {prefix}")
        })?;
        Ok(Self {
            stem: format!("urn:epc:tag:sgtin-96:{filter}.{prefix}.{indicator}{item}."),
            name: format!("GTIN {gtin}"),
            digits: None,
        })
    }

    fn of_sscc(extension: u8, prefix: &str, filter: u8) -> Self {
        Self {
            stem: format!("urn:epc:tag:sscc-96:{filter}.{prefix}.{extension}"),
            name: format!("SSCC {extension}{prefix}"),
            digits: Some(SSCC_DIGITS - prefix.len()),
        }
    }

    /// The last of the encoder's serials that fits.
    pub fn last(&self, numbering: &Numbering) -> u64 {
        let largest = self
            .digits
            .map_or(u64::MAX, |digits| 10u64.pow(digits as u32) - 1);
        largest.min(*numbering.serials.end())
    }

    pub fn epc(&self, serial: u64) -> Option<Epc> {
        let (stem, width) = (&self.stem, self.digits.unwrap_or_default());
        Identifier::parse(&format!("{stem}{serial:0width$}"))
            .ok()?
            .epc()
    }
}
