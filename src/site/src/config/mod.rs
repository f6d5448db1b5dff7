//! From a TOML file to a validated [`Site`].
//!
//! Each kind of table has a file here. An entry with a problem is still kept under its name, so
//! that what refers to it is not reported too; a site with any error never leaves this module.

mod action;
mod antenna;
mod api;
mod broker;
mod catalog;
mod class;
mod compose;
mod destination;
mod detector;
mod encoder;
mod endpoint;
mod epcis;
mod files;
mod history;
mod manifest;
mod message;
mod output;
mod place;
mod portal;
mod postgres;
mod problem;
mod reader;
mod report;
mod row;
mod rule;
mod schedule;
mod secret;
mod size;
mod source;
mod table;
mod template;
mod within_text;
mod zone;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tagwarden_model::{Name, ReaderId, RecordType, Span};
use toml::Spanned;

use crate::Schedule;

pub use action::*;
pub use antenna::Mount;
pub use api::*;
pub use broker::*;
pub use catalog::{Catalog, GTIN_COLUMNS};
pub use class::*;
pub use destination::*;
pub use detector::*;
pub use encoder::{Encoder, Numbering};
pub use endpoint::*;
pub use epcis::{EpcisContext, EpcisCrossings, bare_cbv_term};
pub use files::Files;
pub use history::Retention;
pub use manifest::*;
pub use message::{Message, Piece};
pub use output::*;
pub use place::*;
pub use portal::{Beams, Portal};
pub use postgres::Postgres;
pub use problem::Problems;
pub use reader::*;
pub use report::Ale;
pub use rule::*;
pub use secret::Secret;
pub use size::Size;
pub use source::{Invalid, Source, systemd_state_directory};
pub use table::{Document, FromItem, Item, Table};
pub use template::Template;
pub use zone::Zone;

#[derive(Debug, Default)]
pub struct Site {
    pub source: Source,
    /// What looks wrong but is allowed, ready to print.
    pub warnings: Vec<String>,
    pub name: Name,
    pub state_dir: Option<PathBuf>,
    /// For times that people read. Records stay in UTC.
    pub time_zone: Zone,
    /// The longest that an input waits to be stored, unless somebody is waiting for that.
    pub commit_within: Span,
    /// The longest delay that is waited for.
    pub max_lateness: Span,
    pub api: Api,
    pub readers: Vec<Reader>,
    reader_ids: ahash::HashMap<Name, ReaderId>,
    pub antennas: Vec<Mount>,
    pub catalog: Arc<Catalog>,
    pub classes: Vec<Class>,
    pub places: Vec<Place>,
    pub portals: Vec<Portal>,
    pub manifests: Vec<Manifest>,
    pub encoders: Vec<Encoder>,
    pub schedules: Vec<Arc<Schedule>>,
    /// What the rules do to the readers' outputs.
    pub actions: Vec<Action>,
    pub rules: Vec<Rule>,
    /// The most bytes that the rules' partial matches may take.
    pub rule_memory: usize,
    /// The name of every `[[rule]]`, even one with an error, for the tables that refer to rules.
    pub rule_names: Vec<Name>,
    /// The relations between tags that the rules ask about.
    pub pairs: Vec<Pairing>,
    /// What `above` and `below` count: a class or all tags, in a place.
    pub counted: Vec<(Option<ClassId>, PlaceId)>,
    /// The fields that rules ask of outside events, by the event's name.
    pub needed_fields: ahash::HashMap<Name, Vec<NeededField>>,
    /// The rules whose detections are EPCIS events, by name.
    pub epcis_rules: ahash::HashMap<Name, EpcisContext>,
    pub ale: Ale,
    /// Never empty: stdout is the default.
    pub outputs: Vec<Output>,
    pub outbox_limit: Option<Size>,
    pub history: Retention,
    pub sources: Vec<EventSource>,
    /// Present in a daemon that runs rules over other daemons' events.
    pub detector: Option<DetectorRole>,
    /// Whether the engine must make `read` records.
    pub wants_reads: bool,
    /// Whether the daemon is an edge, and must make `relay` records.
    pub outputs_want_relays: bool,
}

/// A site follows from its source.
impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Site {
    const DEFAULT_NAME: &str = "tagwarden";
    const DEFAULT_COMMIT_WITHIN: Span = Span::from_millis(100);
    const DEFAULT_MAX_LATENESS: Span = Span::from_secs(2);

    pub fn load(path: &Path) -> Result<Self, Invalid> {
        Self::from_source(Source::read(path)?)
    }

    pub fn from_source(source: Source) -> Result<Self, Invalid> {
        let checked = source.check_composed(Self::read)?;
        Ok(Self {
            source: checked.source,
            warnings: checked.warnings,
            ..checked.value
        })
    }

    /// Tables are read in an order in which each refers only to earlier ones.
    fn read(root: &Table<'_>) -> Self {
        let general = root.get::<Table<'_>>("site");
        let ordering = root.get::<Table<'_>>("ordering");
        let mut site = Self {
            name: general
                .as_ref()
                .and_then(|table| table.get("name"))
                .unwrap_or(Self::DEFAULT_NAME.into()),
            state_dir: (general.as_ref().and_then(|table| table.get("state_dir")))
                .and_then(Item::path_to_write),
            time_zone: (general.as_ref().and_then(|table| table.get("time_zone")))
                .unwrap_or_default(),
            commit_within: (general
                .as_ref()
                .and_then(|table| table.get("commit_within")))
            .unwrap_or(Self::DEFAULT_COMMIT_WITHIN),
            max_lateness: ordering
                .and_then(|table| table.get("max_lateness"))
                .unwrap_or(Self::DEFAULT_MAX_LATENESS),
            ..Self::default()
        };
        site.api = api::read(root);
        site.set_readers(reader::read_all(root));
        site.antennas = antenna::read_all(root, &site);
        site.catalog = catalog::read(root).into();
        site.classes = class::read_all(root, &site.catalog);
        let places = named_tables(root, "place");
        site.places = place::read_places(&places, &site);
        site.portals = portal::read_all(root, &site);
        place::link_doors(&places, &mut site);
        reader::check_readers(root, &site);
        site.manifests = manifest::read_all(root, &site);
        site.encoders = encoder::read_all(root, &site);
        site.detector = detector::read(root, &site);
        site.schedules = schedule::read_all(root, &site);
        rule::read_all(root, &mut site);
        site.rule_memory = rule::read_memory(root, &site.rules);
        report::read_into(&mut site, root);
        site.outputs = output::read_all(root, &site);
        site.outbox_limit = output::read_outbox_limit(root);
        site.history = history::read(root);
        site.sources = broker::read_sources(root, &site.outputs);
        let is_wanted = |kind| {
            site.outputs
                .iter()
                .any(|output| output.selection.records.contains(&kind))
        };
        [site.wants_reads, site.outputs_want_relays] =
            [RecordType::Read, RecordType::Relay].map(is_wanted);
        site.wants_reads |= site.history.keeps("read");
        site
    }

    /// The same site as far as its events and verdicts. It no longer follows from its source.
    pub fn without_rules_or_reports(self) -> Self {
        Self {
            rules: Vec::new(),
            actions: Vec::new(),
            pairs: Vec::new(),
            counted: Vec::new(),
            ale: Ale::default(),
            wants_reads: false,
            outputs_want_relays: false,
            ..self
        }
    }

    /// A site from text that a test knows to be valid.
    pub fn of(text: &str) -> Arc<Self> {
        Self::from_source(Source::new("site.toml", text))
            .unwrap_or_else(|invalid| panic!("{invalid}"))
            .into()
    }

    /// The errors in text that a test knows to be invalid.
    pub fn errors_of(text: &str) -> String {
        Self::from_source(Source::new("site.toml", text))
            .expect_err("the site should be refused")
            .to_string()
    }
}

/// The `[[kind]]` tables with their names. One whose name is missing or taken is reported, and
/// kept so that its other keys are checked.
pub fn named_tables<'a>(root: &Table<'a>, kind: &'a str) -> Vec<(Name, Table<'a>)> {
    let mut taken = ahash::HashSet::default();
    let name_of = |table: Table<'a>| {
        let Some(name) = table.require::<Spanned<Name>>("name") else {
            return (Name::default(), table);
        };
        if !taken.insert(name.get_ref().clone()) {
            root.problems().error(
                name.span(),
                format!("there is already a {kind} named `{}`", name.get_ref()),
            );
        }
        (name.into_inner(), table)
    };
    root.list(kind).into_iter().map(name_of).collect()
}

/// The position of `name` among the `known` names of a `kind` of thing, or a reported error.
pub fn position_of<'a>(
    name: &Spanned<Name>,
    kind: &str,
    known: impl Iterator<Item = &'a Name> + Clone,
    problems: &Problems,
) -> Option<usize> {
    let position = known.clone().position(|known| known == name.get_ref());
    if position.is_none() {
        problems.unknown(name.span(), kind, name.get_ref(), known.map(Name::as_str));
    }
    position
}
