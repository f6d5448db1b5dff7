//! The reads that are kept with a passage, so that it can be plotted later.

use std::collections::{BTreeMap, VecDeque};

use ahash::HashMap;
use tagwarden_epc::Epc;
use tagwarden_format::{Save, v2};
use tagwarden_model::{Antenna, Event, Fact, Name, Read, ReaderId, Rssi, Span, Time};
use tagwarden_site::Site;

/// Reads are kept from this long before a crossing to this long after.
const AROUND: Span = Span::from_secs(4);
/// One antenna's reads of a tag are thinned to one in this time.
const SPACING: Span = Span::from_millis(200);
/// A passage is decided within this time of its crossing, unless the load stops in the doorway.
const DECIDED_WITHIN: Span = Span::from_secs(6);

const MOST_TAGS: usize = 10_000;
const MOST_READS_OF_A_TAG: usize = 256;

const UNIT: Span = Span::from_millis(100);
const NO_RSSI: i8 = i8::MAX;

#[derive(Clone, Debug, PartialEq)]
pub struct PassageRead {
    pub time: Time,
    pub reader: Name,
    pub antenna: u16,
    pub rssi: Option<Rssi>,
}

/// The latest reads of each tag that is at a portal.
pub struct Traces {
    /// The readers that have portals' antennas, and those ports.
    readers: HashMap<Name, (ReaderId, Vec<u16>)>,
    tags: HashMap<Epc, VecDeque<Sample>>,
    kept_for: Span,
    swept: Time,
}

struct Sample {
    time: Time,
    reader: ReaderId,
    port: u16,
    dbm: i8,
}

impl Traces {
    pub fn new(site: &Site) -> Self {
        let mut readers = HashMap::default();
        for Antenna { reader, port } in site.portals.iter().flat_map(|it| it.antennas().to_vec()) {
            let known = readers.entry(site.reader(reader).name.clone());
            known.or_insert((reader, Vec::new())).1.push(port);
        }
        Self {
            readers,
            tags: HashMap::default(),
            kept_for: AROUND + DECIDED_WITHIN + site.max_lateness,
            swept: Time::MIN,
        }
    }

    pub fn hear(&mut self, reader: &Name, reads: &[Read], now: Time) {
        let Some((reader, ports)) = self.readers.get(reader) else {
            return;
        };
        let oldest = now - self.kept_for;
        if !(oldest..=now).contains(&self.swept) {
            self.swept = now;
            (self.tags).retain(|_, samples| samples.back().is_some_and(|it| it.time >= oldest));
        }
        for read in reads.iter().filter(|read| ports.contains(&read.antenna)) {
            if self.tags.len() >= MOST_TAGS && !self.tags.contains_key(&read.epc) {
                continue;
            }
            let samples = self.tags.entry(read.epc.clone()).or_default();
            let mut lately = samples
                .iter()
                .rev()
                .take_while(|it| read.time - it.time < SPACING);
            if lately.any(|it| (it.reader, it.port) == (*reader, read.antenna)) {
                continue;
            }
            while samples.len() >= MOST_READS_OF_A_TAG
                || samples.front().is_some_and(|it| it.time < oldest)
            {
                samples.pop_front();
            }
            samples.push_back(Sample {
                time: read.time,
                reader: *reader,
                port: read.antenna,
                dbm: read.rssi.map_or(NO_RSSI, |it| it.dbm().round() as i8),
            });
        }
    }

    /// `None` for any other event.
    pub fn of_passage(&self, event: &Event, site: &Site) -> Option<Vec<v2::Trace>> {
        let Fact::Passed { tag, portal, .. } = &event.fact else {
            return None;
        };
        let antennas = site
            .portals
            .iter()
            .find(|it| it.name == *portal)?
            .antennas();
        let mut traces = BTreeMap::<Antenna, Vec<u8>>::new();
        for &Sample {
            time,
            reader,
            port,
            dbm,
        } in self.tags.get(tag)?
        {
            let (antenna, offset) = (Antenna { reader, port }, time - event.since);
            if (AROUND.times(-1)..=AROUND).contains(&offset) && antennas.contains(&antenna) {
                let units = (offset.secs_f64() / UNIT.secs_f64()).round() as i8;
                traces
                    .entry(antenna)
                    .or_default()
                    .extend([units, dbm].map(i8::cast_unsigned));
            }
        }
        let trace = |(antenna, reads): (Antenna, Vec<u8>)| v2::Trace {
            reader: Save::save(&site.reader(antenna.reader).name),
            port: antenna.port,
            reads: reads.into(),
        };
        Some(traces.into_iter().map(trace).collect())
    }
}

/// In order of time.
pub fn reads_in(traces: &[v2::Trace], crossed: Time) -> Vec<PassageRead> {
    let mut reads = Vec::new();
    for trace in traces {
        for pair in trace.reads.as_chunks().0 {
            let [units, dbm] = pair.map(u8::cast_signed);
            reads.push(PassageRead {
                time: crossed + UNIT.times(units.into()),
                reader: trace.reader.0.clone(),
                antenna: trace.port,
                rssi: (dbm != NO_RSSI).then(|| Rssi::from_dbm(dbm.into())),
            });
        }
    }
    reads.sort_by_key(|read| read.time);
    reads
}
