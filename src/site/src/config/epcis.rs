//! The `epcis` key of a place, a portal or a rule: the where and why of its EPCIS events.

use tagwarden_epc::{Encoding, Identifier};
use toml::de::DeValue;

use super::{FromItem, Item, Table};

/// What an EPCIS event says besides its tags and its time. What is unset has a default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EpcisContext {
    pub read_point: Option<String>,
    pub biz_location: Option<String>,
    pub biz_step: Option<String>,
    pub disposition: Option<String>,
}

/// The two ways in which a tag crosses the edge of a place or a portal. `None` gives no event.
#[derive(Clone, Debug, PartialEq)]
pub struct EpcisCrossings {
    pub entering: Option<EpcisContext>,
    pub leaving: Option<EpcisContext>,
    /// For a passage that has no direction.
    pub undirected: Option<EpcisContext>,
}

impl Default for EpcisCrossings {
    fn default() -> Self {
        Self {
            entering: Some(EpcisContext::default()),
            leaving: Some(EpcisContext::default()),
            undirected: Some(EpcisContext::default()),
        }
    }
}

impl EpcisCrossings {
    /// The keys describe a tag that comes inside. Only the read point carries over to `outside`,
    /// since a tag that has left is no longer at the location or in the state that they give.
    pub fn of_place(place: &Table<'_>) -> Self {
        Self::read(place, |table, entering| {
            let inherited = EpcisContext {
                read_point: entering.read_point.clone(),
                ..EpcisContext::default()
            };
            Self {
                leaving: inherited.refined(table.get("outside")),
                entering: Some(entering),
                undirected: None,
            }
        })
    }

    /// The keys hold for both directions, unless `in` or `out` says otherwise.
    pub fn of_portal(portal: &Table<'_>) -> Self {
        Self::read(portal, |table, both| Self {
            entering: both.clone().refined(table.get("in")),
            leaving: both.clone().refined(table.get("out")),
            undirected: Some(both),
        })
    }

    fn read(owner: &Table<'_>, spread: impl FnOnce(&Table<'_>, EpcisContext) -> Self) -> Self {
        match owner.get("epcis") {
            None | Some(Setting::Switch(true)) => Self::default(),
            Some(Setting::Switch(false)) => Self {
                entering: None,
                leaving: None,
                undirected: None,
            },
            Some(Setting::Keys(table)) => spread(&table, EpcisContext::default().overlaid(&table)),
        }
    }
}

impl EpcisContext {
    /// A rule gives EPCIS events only if it asks to.
    pub fn of_rule(rule: &Table<'_>) -> Option<Self> {
        Self::default().refined(Some(rule.get("epcis")?))
    }

    fn refined(self, setting: Option<Setting<'_>>) -> Option<Self> {
        match setting {
            None | Some(Setting::Switch(true)) => Some(self),
            Some(Setting::Switch(false)) => None,
            Some(Setting::Keys(table)) => Some(self.overlaid(&table)),
        }
    }

    fn overlaid(self, table: &Table<'_>) -> Self {
        let location = |key| table.get(key).and_then(read_location);
        let term =
            |key, vocabulary: &Vocabulary| table.get(key).and_then(|item| vocabulary.read(item));
        Self {
            read_point: location("read_point").or(self.read_point),
            biz_location: location("biz_location").or(self.biz_location),
            biz_step: term("biz_step", &STEPS).or(self.biz_step),
            disposition: term("disposition", &DISPOSITIONS).or(self.disposition),
        }
    }
}

enum Setting<'a> {
    Switch(bool),
    Keys(Table<'a>),
}

impl<'a> FromItem<'a> for Setting<'a> {
    fn from_item(item: Item<'a>) -> Option<Self> {
        match item.value() {
            DeValue::Boolean(on) => Some(Self::Switch(*on)),
            DeValue::Table(_) => item.read().map(Self::Keys),
            _ => item.expected("a table like { biz_step = \"shipping\" }, or true or false"),
        }
    }
}

/// Any URI. One that is an EPC is checked, and an element string becomes its Digital Link.
fn read_location(item: Item<'_>) -> Option<String> {
    let text = item.read::<&str>()?;
    if !text.starts_with("urn:epc:") && !text.starts_with('(') {
        return read_uri(item, "urn:epc:id:sgln:0614141.00777.0");
    }
    let epc = Identifier::parse(text).and_then(|identifier| identifier.encode(Encoding::default()));
    epc.map_or_else(
        |error| item.refuse(error.to_string()),
        |epc| Some(epc.identity_uri()),
    )
}

/// An absolute URI in the strict sense of RFC 3986, which is what a repository will demand. The
/// URL parser alone would repair spaces and the like without a word.
fn read_uri(item: Item<'_>, example: &str) -> Option<String> {
    let text = item.read::<&str>()?;
    let allowed = |character: char| {
        character.is_ascii_alphanumeric() || "-._~:/?#@!$&'()*+,;=%".contains(character)
    };
    let is_escape = |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 2;
    if url::Url::parse(text).is_err() {
        return item.refuse(format!("expected a URI, like \"{example}\""));
    }
    let stray = text.chars().find(|&character| !allowed(character));
    let stray = stray
        .or((!text.split('%').skip(1).all(is_escape)).then_some('%'))
        .or(['#', '@']
            .into_iter()
            .find(|&once| text.matches(once).count() > 1));
    match stray {
        Some(character) => item.refuse(format!(
            "this {character:?} must be percent-encoded in a URI"
        )),
        None => Some(text.into()),
    }
}

/// A list of terms of GS1's Core Business Vocabulary (CBV) 2.0.
struct Vocabulary {
    name: &'static str,
    /// What may stand before a term, as a URN and as a web address. JSON documents leave it out.
    prefixes: [&'static str; 2],
    terms: &'static str,
}

/// Where no one but GS1 may define terms.
const CBV_NAMESPACES: [&str; 4] = [
    "urn:epcglobal:cbv",
    "https://ref.gs1.org/cbv/",
    "https://ns.gs1.org/cbv/",
    "http://ns.gs1.org/cbv/",
];

const STEPS: Vocabulary = Vocabulary {
    name: "business step",
    prefixes: [
        "urn:epcglobal:cbv:bizstep:",
        "https://ref.gs1.org/cbv/BizStep-",
    ],
    terms: "accepting arriving assembling collecting commissioning consigning \
            creating_class_instance cycle_counting decommissioning departing destroying \
            disassembling dispensing encoding entering_exiting holding inspecting installing \
            killing loading other packing picking receiving removing repackaging repairing \
            replacing reserving retail_selling sampling sensor_reporting shipping \
            staging_outbound stock_taking stocking storing transporting unloading unpacking \
            void_shipping",
};

const DISPOSITIONS: Vocabulary = Vocabulary {
    name: "disposition",
    prefixes: ["urn:epcglobal:cbv:disp:", "https://ref.gs1.org/cbv/Disp-"],
    terms: "active available completeness_inferred completeness_verified conformant \
            container_closed container_open damaged destroyed dispensed disposed encoded expired \
            in_progress in_transit inactive mismatch_class mismatch_instance mismatch_quantity \
            needs_replacement no_pedigree_match non_conformant non_sellable_other \
            partially_dispensed recalled reserved retail_sold returned sellable_accessible \
            sellable_not_accessible stolen unavailable unknown",
};

/// A step or a disposition as JSON documents have it.
pub fn bare_cbv_term(text: &str) -> &str {
    DISPOSITIONS.bare(STEPS.bare(text))
}

impl Vocabulary {
    fn bare<'a>(&self, text: &'a str) -> &'a str {
        (self
            .prefixes
            .iter()
            .find_map(|prefix| text.strip_prefix(prefix)))
        .unwrap_or(text)
    }

    /// A term of this vocabulary, or the URI of a term of the user's own.
    fn read(&self, item: Item<'_>) -> Option<String> {
        let text = item.read::<&str>()?;
        if text.contains(':')
            && !CBV_NAMESPACES
                .iter()
                .any(|namespace| text.starts_with(namespace))
        {
            return read_uri(item, "https://example.com/terms/washing");
        }
        let term = self.bare(text);
        let terms = self.terms.split(' ');
        if terms.clone().any(|known| known == term) {
            return Some(term.into());
        }
        item.document
            .problems
            .unknown(item.at(), self.name, term, terms);
        None
    }
}
