//! All that is known of one tag: the answer of `GET /tag` and of `tagwarden where`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use ahash::HashSet;
use tagwarden_daemon::Unavailable;
use tagwarden_engine::Engine;
use tagwarden_engine::locate::Explanation;
use tagwarden_epc::{self as epc, Epc};
use tagwarden_model::json::{ToJson, array, object};
use tagwarden_model::text::{Printable, alternatives};
use tagwarden_model::{Antenna, Body, Name, Record, Rssi, Span, Time};
use tagwarden_output::Plain;
use tagwarden_site::Site;

use super::history::PastRead;
use super::status::served_by;
use super::table::Table;
use super::{History, Monitor, TagMatcher};

const MOST_READS: usize = 1000;
const MOST_RECORDS: usize = 30;

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    NotATag(#[from] epc::Error),
    #[error("no reader has heard this tag lately")]
    Unknown,
    #[error("that could be {0}")]
    Ambiguous(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

pub struct TagReport {
    site: Arc<Site>,
    epc: Epc,
    located: Explanation,
    reads: Vec<PastRead>,
    records: Vec<Record>,
}

impl Monitor {
    pub async fn look_up(&self, text: &str) -> Result<TagReport, LookupError> {
        let wanted: TagMatcher = text.parse()?;
        let guesses = wanted.encodings();
        let heard = self.search(move |all| only_tag(all, &wanted)).await?;
        let explain = move |engine: &Engine| explain(engine, heard, guesses);
        let (epc, located) = self.daemon.inspect(explain).await??;
        let site = self.daemon.site();
        let report = move |history: &History| TagReport::new(site, epc, located, history);
        Ok(self.search(report).await)
    }
}

/// What the engine knows of the tag that was `heard`, or else of the first guess that it knows.
pub(super) fn explain(
    engine: &Engine,
    heard: Option<Epc>,
    guesses: Vec<Epc>,
) -> Result<(Epc, Explanation), LookupError> {
    let locator = engine.locator();
    let Some(epc) = heard else {
        let known = |epc: Epc| locator.explain(&epc).map(|located| (epc, located));
        return guesses
            .into_iter()
            .find_map(known)
            .ok_or(LookupError::Unknown);
    };
    let located = locator.explain(&epc).unwrap_or_default();
    Ok((epc, located))
}

/// The news of each case on a pallet would crowd out the pallet's own.
fn is_of_a_companion(record: &Record, epc: &Epc) -> bool {
    matches!(&record.body, Body::Event(event) if event.fact.tag() != Some(epc))
}

pub(super) fn only_tag(history: &History, wanted: &TagMatcher) -> Result<Option<Epc>, LookupError> {
    let distinct: HashSet<&Epc> = history.tags().collect();
    let found: BTreeSet<&Epc> = distinct.into_iter().filter(|epc| wanted.is(epc)).collect();
    let exact = wanted.encodings().into_iter().next();
    if found.len() <= 1 {
        return Ok(found.first().copied().cloned());
    }
    exact
        .filter(|epc| found.contains(epc))
        .map(Some)
        .ok_or_else(|| {
            let names: Vec<String> = found.iter().map(|epc| epc.to_string()).collect();
            LookupError::Ambiguous(alternatives(names.iter().map(String::as_str)))
        })
}

impl TagReport {
    pub(super) fn new(site: Arc<Site>, epc: Epc, located: Explanation, history: &History) -> Self {
        let reads = history.reads.last(MOST_READS, |read| read.epc == epc);
        let wanted = TagMatcher::exactly(&epc);
        let records = history.records(MOST_RECORDS, |record| {
            !is_of_a_companion(record, &epc) && wanted.appears_in(record)
        });
        Self {
            reads: reads.into_iter().cloned().collect(),
            records: records.into_iter().cloned().collect(),
            site,
            epc,
            located,
        }
    }

    fn serves(&self, reader: &Name, port: u16) -> Vec<String> {
        let served = |reader| served_by(&self.site, Antenna { reader, port });
        self.site.reader_id(reader).map(served).unwrap_or_default()
    }

    fn last_read(&self) -> Option<Time> {
        let kept = self.reads.iter().map(|read| read.time);
        kept.chain(self.located.last_read).max()
    }

    /// The reads as unbroken spells at one antenna, in the order that they began.
    fn spells(&self) -> Vec<Vec<&PastRead>> {
        /// Longer than the history leaves between the reads of a tag at rest.
        const BREAK: Span = Span::from_secs(15);

        let mut spells: Vec<Vec<&PastRead>> = Vec::new();
        let mut latest = BTreeMap::new();
        for read in &self.reads {
            let (spell, last) = latest
                .entry((&read.reader, read.antenna))
                .or_insert((0, Time::MIN));
            if read.time - *last > BREAK {
                *spell = spells.len();
                spells.push(Vec::new());
            }
            *last = read.time;
            spells[*spell].push(read);
        }
        spells
    }
}

impl ToJson for TagReport {
    fn write_json(&self, out: &mut Vec<u8>) {
        let reads = array(&self.reads, |read, out| {
            object(out, |json| {
                json.field("time", &read.time)
                    .field("reader", &read.reader)
                    .field("antenna", &read.antenna)
                    .optional("rssi", read.rssi.map(Rssi::dbm));
            });
        });
        let antennas = self.reads.iter().map(|read| (&read.reader, read.antenna));
        let antennas = Vec::from_iter(antennas.collect::<BTreeSet<_>>());
        let antennas = array(&antennas, |&(reader, port), out| {
            object(out, |json| {
                json.field("reader", reader)
                    .field("antenna", &port)
                    .field("serves", &self.serves(reader, port));
            });
        });
        let reasons = array(&self.located.reasons, |(time, reason), out| {
            object(out, |json| {
                json.field("time", time).field("reason", reason);
            });
        });
        let contents: Vec<String> = self.located.contents.iter().map(Epc::uri).collect();
        object(out, |json| {
            json.field("epc", &self.epc)
                .field("uri", &self.epc.uri())
                .optional("element_string", self.epc.element_string())
                .optional("place", self.located.place.as_ref())
                .optional("since", self.located.since)
                .optional("container", self.located.container.as_ref().map(Epc::uri))
                .field("contents", &contents)
                .optional("last_read", self.last_read())
                .field("reasons", &reasons)
                .field("antennas", &antennas)
                .field("reads", &reads)
                .field("records", &self.records);
        });
    }
}

impl fmt::Display for TagReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_standing(f)?;
        write!(f, "{}", self.spell_table())?;
        let mut reasons = Table::new(&["TIME", "DECISION"]);
        for (time, reason) in &self.located.reasons {
            reasons.row(&[&time_of_day(*time), reason]);
        }
        write!(f, "{reasons}")?;
        let (mut records, site) = (Table::new(&["RECORDS"]), &self.site);
        for record in &self.records {
            records.row(&[&Plain { record, site }]);
        }
        write!(f, "{records}")
    }
}

impl TagReport {
    fn write_standing(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |name: &str, value: String| writeln!(f, "{name:10} {}", Printable(&value));
        line("tag", format!("{} ({})", self.epc.uri(), self.epc))?;
        if !self.site.classes.is_empty() {
            let classes = self
                .site
                .classes
                .iter()
                .filter(|class| class.contains(&self.epc));
            let names: Vec<&str> = classes.map(|class| class.name.as_str()).collect();
            match names.as_slice() {
                [] => line("class", "none, so rules about a class ignore it".into())?,
                names => line("class", names.join(", "))?,
            }
        }
        match (&self.located.place, self.located.since) {
            (Some(place), Some(since)) => line("place", format!("{place}, since {since}"))?,
            (place, _) => line("place", place.as_deref().unwrap_or("none").into())?,
        }
        if let Some(container) = &self.located.container {
            line("container", container.uri())?;
        }
        if !self.located.contents.is_empty() {
            line("holds", format!("{} tags", self.located.contents.len()))?;
        }
        self.last_read()
            .map_or(Ok(()), |time| line("last read", time.to_string()))
    }

    fn spell_table(&self) -> Table {
        const MOST_SPELLS: usize = 20;

        let mut table = Table::new(&["READ FROM", "TO", "ANTENNA", "PEAK dBm>", "AT", "SERVES"]);
        let spells = self.spells();
        for spell in &spells[spells.len().saturating_sub(MOST_SPELLS)..] {
            let (first, last) = (spell[0], spell[spell.len() - 1]);
            let peak = spell.iter().max_by_key(|read| read.rssi).unwrap_or(&first);
            let serves = self.serves(&first.reader, first.antenna).join(", ");
            table.row(&[
                &time_of_day(first.time),
                &time_of_day(last.time),
                &format!("{}:{}", first.reader, first.antenna),
                &peak
                    .rssi
                    .map_or("-".into(), |rssi| format!("{:.0}", rssi.dbm())),
                &time_of_day(peak.time),
                &if serves.is_empty() {
                    "no place or portal"
                } else {
                    &serves
                },
            ]);
        }
        table
    }
}

fn time_of_day(time: Time) -> impl fmt::Display {
    jiff::Timestamp::from(time).strftime("%H:%M:%S%.3fZ")
}
