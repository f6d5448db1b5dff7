//! All that is known of one tag: the answer of `GET /tag` and of `tagwarden where`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use tagwarden_engine::locate::Explanation;
use tagwarden_epc::{Epc, Tid};
use tagwarden_history::Stored;
use tagwarden_model::json::{ToJson, Written, array, object};
use tagwarden_model::text::Printable;
use tagwarden_model::{
    Antenna, Body, Chip, Direction, Excerpt, Fact, Memory, Name, Record, Rssi, Span, Time,
};
use tagwarden_output::Plain;
use tagwarden_site::Site;

use super::recent::PastRead;
use super::status::served_by;
use super::table::Table;
use super::{Labels, Recent, TagMatcher, with_earlier};

const MOST_READS: usize = 1000;
pub(super) const MOST_RECORDS: usize = 30;

pub struct TagReport {
    site: Arc<Site>,
    epc: Epc,
    located: Explanation,
    memory: Option<Arc<Memory>>,
    /// Empty unless several tags have the EPC.
    duplicates: Vec<Chip>,
    reads: Vec<PastRead>,
    records: Vec<Record>,
}

/// What the engine knows of a tag.
#[derive(Default, PartialEq)]
pub(super) struct Known {
    pub located: Explanation,
    pub memory: Option<Arc<Memory>>,
    pub chips: Vec<Chip>,
}

/// The last passage of a tag that is in no place.
struct Departure<'a> {
    time: Time,
    portal: &'a Name,
    load: Option<&'a Name>,
}

/// The news of each case on a pallet would crowd out the pallet's own.
pub(super) fn is_of_a_companion(record: &Record, epc: &Epc) -> bool {
    matches!(&record.body, Body::Event(event) if event.fact.tag() != Some(epc))
}

impl TagReport {
    /// The `stored` records come newest first. Their reads, reasons and memory stand in for those that the
    /// recent past and the engine no longer have.
    pub(super) fn new(
        site: Arc<Site>,
        epc: Epc,
        Known {
            mut located,
            memory,
            chips,
        }: Known,
        recent: &Recent,
        stored: Vec<Stored>,
    ) -> Self {
        let wanted = TagMatcher::exactly(&epc);
        let records = recent.records(MOST_RECORDS, |record| {
            !is_of_a_companion(record, &epc) && wanted.appears_in(record)
        });
        let lately = recent.reads.last(MOST_READS, |read| read.epc == epc);
        let first_read = lately
            .iter()
            .map(|read| read.time)
            .min()
            .unwrap_or(Time::MAX);
        let kept = stored
            .iter()
            .rev()
            .flat_map(|it| &it.reads)
            .filter(|it| it.time < first_read);
        let kept = kept.map(|read| PastRead {
            time: read.time,
            epc: epc.clone(),
            reader: read.reader.clone(),
            antenna: read.antenna,
            rssi: read.rssi,
            is_newcomer: false,
        });
        let mut reasons =
            Vec::from_iter(stored.iter().filter_map(|it| passage_as_reason(&it.record)));
        let is_told = |time: Time| {
            (located.reasons.iter())
                .any(|(at, _)| (*at..=*at + Span::from_millis(1)).contains(&time))
        };
        reasons.retain(|(time, _)| !is_told(*time));
        located.reasons.extend(reasons);
        located.reasons.sort_by_key(|(time, _)| *time);
        let records = with_earlier(records, &stored, MOST_RECORDS);
        Self {
            memory: memory.or_else(|| records.iter().rev().find_map(memory_in)),
            duplicates: if chips.len() > 1 { chips } else { Vec::new() },
            reads: kept.chain(lately.into_iter().cloned()).collect(),
            records,
            site,
            epc,
            located,
        }
    }

    fn departure(&self) -> Option<Departure<'_>> {
        let mut load = None;
        for record in self
            .records
            .iter()
            .rev()
            .filter(|_| self.located.place.is_none())
        {
            let Body::Event(event) = &record.body else {
                continue;
            };
            match &event.fact {
                Fact::Judged { load: named, .. } => load = load.or(named.as_ref()),
                Fact::Passed {
                    portal, direction, ..
                } => {
                    let has_left = *direction != Some(Direction::In);
                    return has_left.then_some(Departure {
                        time: event.since,
                        portal,
                        load,
                    });
                }
                _ => {}
            }
        }
        None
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
        /// Longer than the recent past leaves between the reads of a tag at rest.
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

fn memory_in(record: &Record) -> Option<Arc<Memory>> {
    let Body::Event(event) = &record.body else {
        return None;
    };
    let tid = match &event.fact {
        Fact::Encoded(it) if it.ok => Excerpt {
            first: 0,
            words: it.tid.clone()?,
        },
        Fact::Duplicate(it) => it.found.tid.clone(),
        _ => return event.memory.clone(),
    };
    Some(Arc::new(Memory {
        tid: Some(tid),
        ..Memory::default()
    }))
}

fn passage_as_reason(record: &Record) -> Option<(Time, String)> {
    let Body::Event(event) = &record.body else {
        return None;
    };
    let Fact::Passed {
        portal, direction, ..
    } = &event.fact
    else {
        return None;
    };
    let way = direction.map(|way| format!(" {way}")).unwrap_or_default();
    let sure = event
        .confidence
        .map(|it| format!(", with a confidence of {}", it.fraction()));
    Some((
        event.time,
        format!("passed{way} through {portal}{}", sure.unwrap_or_default()),
    ))
}

/// A tag's `attributes`, as a JSON object.
pub fn attributes_of(epc: &Epc, site: &Site) -> impl ToJson {
    Written(|out: &mut Vec<u8>| {
        object(out, |json| {
            for (column, value) in site.catalog.attributes(epc) {
                json.entry(column, value);
            }
        });
    })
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
        let duplicates = array(&self.duplicates, |chip, out| {
            object(out, |json| {
                json.field("tid", &chip.tid.words)
                    .field("reader", &chip.reader)
                    .field("antenna", &chip.antenna);
            });
        });
        let contents: Vec<String> = self.located.contents.iter().map(Epc::uri).collect();
        let left = self.departure().map(|it| {
            Written(move |out: &mut Vec<u8>| {
                object(out, |json| {
                    json.field("time", &it.time)
                        .field("portal", it.portal)
                        .optional("load", it.load);
                });
            })
        });
        let mut labels = Labels::new(&self.site.catalog);
        let others = self.located.container.iter().chain(&self.located.contents);
        others.chain([&self.epc]).for_each(|it| labels.add_tag(it));
        self.records.iter().for_each(|it| labels.add_record(it));
        object(out, |json| {
            json.field("epc", &self.epc)
                .field("uri", &self.epc.uri())
                .field("label", &self.site.catalog.label(&self.epc))
                .optional("class", self.site.class_of(&self.epc).map(|it| &it.name))
                .field("attributes", &attributes_of(&self.epc, &self.site))
                .optional("left", left)
                .optional("element_string", self.epc.element_string())
                .optional("place", self.located.place.as_ref())
                .optional("since", self.located.since)
                .optional("container", self.located.container.as_ref().map(Epc::uri))
                .field("contents", &contents)
                .optional("last_read", self.last_read())
                .field("reasons", &reasons)
                .field("antennas", &antennas)
                .field("reads", &reads)
                .field("records", &self.records)
                .field("labels", &labels)
                .optional(
                    "duplicates",
                    (!self.duplicates.is_empty()).then_some(duplicates),
                );
            if let Some(memory) = &self.memory {
                memory.write_members(json);
            }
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
        let (mut records, site) = (Table::new(&["DATE", "RECORDS"]), &self.site);
        for record in &self.records {
            let date = jiff::Timestamp::from(record.body.time()).strftime("%F");
            records.row(&[&date, &Plain { record, site }]);
        }
        write!(f, "{records}")
    }
}

impl TagReport {
    fn write_standing(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |name: &str, value: String| writeln!(f, "{name:10} {}", Printable(&value));
        line("tag", format!("{} ({})", self.epc.uri(), self.epc))?;
        let catalog = &self.site.catalog;
        line("label", catalog.unique_label(&self.epc))?;
        for (column, value) in catalog
            .attributes(&self.epc)
            .iter()
            .filter(|it| it.0 != "name")
        {
            line("attribute", format!("{column}: {value}"))?;
        }
        let memory = self.memory.as_deref();
        if let Some(tid) = memory.and_then(|it| it.tid.as_ref()) {
            let bytes = tid.words.to_bytes();
            let chip = (tid.first == 0).then(|| Tid::new(&bytes));
            let chip = chip
                .filter(|it| it.chip().is_some())
                .map(|it| format!(" ({it})"));
            line("tid", shown(tid) + &chip.unwrap_or_default())?;
        }
        if let Some(user) = memory.and_then(|it| it.user.as_ref()) {
            line("user", shown(user))?;
        }
        for Chip {
            tid,
            reader,
            antenna,
        } in &self.duplicates
        {
            line(
                "duplicate",
                format!("TID {}, last read at {reader}:{antenna}", shown(tid)),
            )?;
        }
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
        if let Some(Departure { time, portal, load }) = self.departure() {
            let load = load.map(|it| format!(", on load {it}")).unwrap_or_default();
            line("left", format!("through {portal} at {time}{load}"))?;
        }
        if let Some(container) = &self.located.container {
            line(
                "container",
                format!("{} ({})", container.uri(), catalog.unique_label(container)),
            )?;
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

fn shown(excerpt: &Excerpt) -> String {
    match excerpt.first {
        0 => excerpt.words.to_string(),
        first => format!("{}, from word {first}", excerpt.words),
    }
}

fn time_of_day(time: Time) -> impl fmt::Display {
    jiff::Timestamp::from(time).strftime("%H:%M:%S%.3fZ")
}
