//! What the named values of one row mean, whether they came as CSV or as JSON.

use std::borrow::Cow;
use std::rc::Rc;

use tagwarden_engine::{Arrival, Input};
use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::text;
use tagwarden_model::{Event, Fact, Level, Name, OutsideEvent, Read, Rssi, Time, Worded};

use super::carrier::CarrierCells;
use super::faults::{FileFaults, quoted};
use super::needs::Needs;
use super::readers::ReaderNames;
use super::time::{self, Form};

/// A bare `phase` is not among them, as readers disagree about its unit. ItemTest's is in radians.
const PHASE_SPELLINGS: [&str; 8] = [
    "phase_rad",
    "phase rad",
    "phase (rad)",
    "phase_deg",
    "phase deg",
    "phase (deg)",
    "phaseangle",
    "phase angle",
];

/// Where each value is in a row.
pub struct Columns {
    names: Vec<Name>,
    time: Option<usize>,
    arrival: Option<usize>,
    event: Option<usize>,
    reader: Option<usize>,
    antenna: Option<usize>,
    epc: Option<usize>,
    rssi: Option<usize>,
    count: Option<usize>,
    channel: Option<usize>,
    phase: Option<usize>,
    phase_in_degrees: bool,
    /// The columns that are an outside event's fields.
    fields: Vec<usize>,
    used_width: usize,
}

impl Columns {
    fn find(names: &[Cow<'_, str>]) -> Self {
        let names: Vec<Name> = names
            .iter()
            .map(|name| name.to_lowercase().into())
            .collect();
        // The later spellings are ItemTest's. A unit may follow, as in `RSSI (dBm)`.
        let find = |spellings: &[&str]| {
            let exact = |spelling: &&str| names.iter().position(|name| name == spelling);
            let with_unit = |name: &Name| spellings.contains(&without_unit(name));
            (spellings.iter().find_map(exact)).or_else(|| names.iter().position(with_unit))
        };
        let mut columns = Self {
            time: find(&["time", "timestamp"]),
            arrival: find(&["arrival"]),
            event: find(&["event"]),
            reader: find(&["reader", "hostname"]),
            antenna: find(&["antenna"]),
            epc: find(&["epc"]),
            rssi: find(&["rssi"]),
            count: find(&["count"]),
            channel: find(&["channel", "frequency"]),
            phase: find(&PHASE_SPELLINGS),
            phase_in_degrees: false,
            fields: Vec::new(),
            used_width: 0,
            names,
        };
        columns.phase_in_degrees =
            (columns.phase).is_some_and(|at| columns.names[at].contains("deg"));
        if columns.event.is_some() {
            let own = [columns.time, columns.arrival, columns.event];
            let is_field = |at: &usize| !own.contains(&Some(*at)) && !columns.names[*at].is_empty();
            columns.fields = (0..columns.names.len()).filter(is_field).collect();
            columns.fields.sort_by_key(|&at| &columns.names[at]);
        }
        columns.used_width = columns.used().max().map_or(0, |last| last + 1);
        columns
    }

    /// Channel and phase are left out, because a read is of use without them.
    fn used(&self) -> impl Iterator<Item = usize> {
        let common = [self.time, self.arrival, self.event];
        let of_reads = [self.reader, self.antenna, self.epc, self.rssi, self.count];
        let named = common.into_iter().chain(of_reads).flatten();
        named.chain(self.fields.iter().copied())
    }

    /// Refuses a name that is given twice, unless its values are not used.
    pub fn of(names: &[Cow<'_, str>]) -> Result<Self, String> {
        let columns = Self::find(names);
        let mut counts = ahash::HashMap::<&str, usize>::default();
        for name in &columns.names {
            *counts.entry(name).or_default() += 1;
        }
        let mut used = columns.used().map(|at| columns.names[at].as_str());
        if let Some(name) = used.find(|name| counts[name] > 1) {
            return Err(format!("{} is named twice", quoted(name)));
        }
        drop(used);
        Ok(columns)
    }

    pub fn is_header(names: &[Cow<'_, str>]) -> bool {
        let columns = Self::find(names);
        columns.time.is_some() && columns.event.or(columns.epc).is_some()
    }

    /// In a table, a column that every row needs is missed once rather than on every row.
    pub fn of_table(names: &[Cow<'_, str>]) -> Result<Self, String> {
        let columns = Self::of(names)?;
        match (columns.event, columns.reader, columns.antenna) {
            (None, None, _) => Err(columns.lacks("reader")),
            (None, _, None) => Err(columns.lacks("antenna")),
            _ => Ok(columns),
        }
    }

    /// Why a line that names some of the columns is not a header.
    pub fn near_miss(names: &[Cow<'_, str>]) -> Option<String> {
        let columns = Self::find(names);
        let is_read_log = columns.reader.or(columns.antenna).is_some();
        match (columns.time, columns.event.or(columns.epc)) {
            _ if names.len() < 2 => None,
            (None, Some(_)) => Some(columns.lacks("time")),
            (Some(_), None) => Some(columns.lacks(if is_read_log { "epc" } else { "event" })),
            _ => None,
        }
    }

    /// What is allowed in a header but may be a slip.
    pub fn doubt(&self) -> Option<String> {
        (self.event.or(self.rssi).is_none()).then(|| self.lacks("rssi"))
    }

    #[inline]
    pub fn has_field(&self, name: &str) -> bool {
        self.fields.iter().any(|&at| self.names[at] == name)
    }

    pub fn lacks(&self, wanted: &str) -> String {
        let names = self.names.iter().map(Name::as_str);
        let advice = text::closest(wanted, names)
            .map(|name| format!("; if {} is meant, rename it", quoted(name)));
        format!(
            "there is no `{wanted}` column{}",
            advice.unwrap_or_default()
        )
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// How many cells a row must have.
    pub fn used_width(&self) -> usize {
        self.used_width
    }
}

fn without_unit(name: &str) -> &str {
    name.split(['(', '[']).next().unwrap_or(name).trim_end()
}

/// Turns the rows of one file into inputs.
pub struct RowReader {
    readers: Rc<ReaderNames>,
    needs: Needs,
    faults: FileFaults,
    carrier: CarrierCells,
    warned_of_zone: bool,
    checked_unit: bool,
}

impl RowReader {
    pub fn new(readers: Rc<ReaderNames>, needs: Needs, faults: FileFaults) -> Self {
        Self {
            readers,
            needs,
            carrier: CarrierCells::new(faults.clone()),
            faults,
            warned_of_zone: false,
            checked_unit: false,
        }
    }

    /// The row's input, at the time that it claims to arrive at.
    #[inline]
    pub fn read(
        &mut self,
        columns: &Columns,
        cells: &[Cow<'_, str>],
        line: u64,
    ) -> Result<Arrival, String> {
        let cell = |at: Option<usize>| Some(&**cells.get(at?)?).filter(|cell| !cell.is_empty());
        let needed = |at, name| cell(at).ok_or_else(|| format!("there is no `{name}`"));

        let time = self.time("time", needed(columns.time, "time")?, line)?;
        let arrival = cell(columns.arrival).map(|text| self.time("arrival", text, line));
        let at = arrival.transpose()?.unwrap_or(time);

        // A row with every value of a read is one, whatever other columns it has.
        let of_reads = [columns.rssi, columns.antenna, columns.reader, columns.epc];
        let input = match cell(columns.event) {
            Some(name) if !of_reads.into_iter().all(|at| cell(at).is_some()) => {
                let mut fields = Vec::with_capacity(columns.fields.len());
                for &at in &columns.fields {
                    let name = &columns.names[at];
                    if let Some(value) = cell(Some(at)) {
                        fields.push((name.clone(), field(name, value)?));
                    }
                }
                let event = OutsideEvent::new(name.into(), fields);
                self.needs.check(&event, columns, line, &self.faults);
                Input::Event(Event::exact(time, self.fact(event)?))
            }
            _ if cell(columns.reader).is_none() && columns.event.is_some() => {
                return Err("there is no `event`".into());
            }
            _ if columns.reader.or(columns.epc).is_none() => {
                return Err("there is neither an `event` nor a `reader` and an `epc`".into());
            }
            _ => {
                let reader = self.readers.find(needed(columns.reader, "reader")?)?;
                let epc = epc(needed(columns.epc, "epc")?)?;
                let antenna = cell(columns.antenna).map_or(Ok(0), antenna)?;
                let rssi = cell(columns.rssi).map(rssi).transpose()?;
                let mut read = Read::single(time, epc, antenna, rssi);
                read.count = cell(columns.count).map_or(Ok(1), count)?;
                read.channel = cell(columns.channel).and_then(|it| self.carrier.channel(it, line));
                read.phase = cell(columns.phase)
                    .and_then(|it| self.carrier.phase(it, columns.phase_in_degrees, line));
                let reads = vec![read];
                Input::Reads { reader, reads }
            }
        };
        Ok(Arrival { at, input })
    }

    /// A row with the keys of a `gpi` record stands for the change of a reader's input.
    #[inline]
    fn fact(&self, event: OutsideEvent) -> Result<Fact, String> {
        if event.name == "gpi"
            && let (Some(input), Some(level)) = (event.field("input"), event.field("level"))
        {
            let input = self.readers.find_input(input)?;
            let level = Level::from_word(&level.to_lowercase())
                .ok_or_else(|| refusal("level", level, "is neither `high` nor `low`"))?;
            return Ok(Fact::Gpi { input, level });
        }
        Ok(Fact::Outside(event))
    }

    #[inline]
    fn time(&mut self, column: &str, text: &str, line: u64) -> Result<Time, String> {
        let (time, form) = time::parse(text).map_err(|why| refusal(column, text, why))?;
        match form {
            Form::Zoneless if !self.warned_of_zone => {
                self.warned_of_zone = true;
                self.faults
                    .warn(line, "times without an offset are read as UTC");
            }
            Form::Unix if !self.checked_unit => {
                self.checked_unit = true;
                if !time::PLAUSIBLE.contains(&time) {
                    let message = format!("{} is read as a Unix time: {time}", quoted(text));
                    self.faults.warn(line, message);
                }
            }
            _ => {}
        }
        Ok(time)
    }
}

#[cold]
pub fn refusal(column: &str, text: &str, why: impl std::fmt::Display) -> String {
    format!("{column} {} {why}", quoted(text))
}

/// Excel shows 12 digits or more as `3.05E+23`, and saves what it shows.
#[inline]
fn field(name: &str, value: &str) -> Result<Name, String> {
    match value.as_bytes() {
        [
            b'1'..=b'9',
            fraction @ ..,
            b'E',
            b'+',
            b'1'..=b'9',
            b'0'..=b'9',
        ] if fraction
            .iter()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')) =>
        {
            Err(refusal(name, value, time::ROUNDED))
        }
        _ => Ok(value.into()),
    }
}

#[inline]
fn epc(text: &str) -> Result<Epc, String> {
    text.parse().or_else(|error| {
        let encoded = Identifier::parse(text).ok().and_then(|tag| tag.epc());
        encoded.ok_or_else(|| refusal("epc", text, format_args!("is not an EPC: {error}")))
    })
}

fn antenna(text: &str) -> Result<u16, String> {
    let port = whole_number(text).and_then(|port| port.try_into().ok());
    port.ok_or_else(|| refusal("antenna", text, "is not a port number"))
}

fn count(text: &str) -> Result<u16, String> {
    let count = whole_number(text).map(|count| count.clamp(1, u16::MAX.into()) as u16);
    count.ok_or_else(|| refusal("count", text, "is not a whole number"))
}

fn rssi(text: &str) -> Result<Rssi, String> {
    /// What LLRP can carry.
    const DBM: std::ops::RangeInclusive<f64> = -128.0..=127.0;

    let dbm = number(text.strip_suffix("dBm").unwrap_or(text).trim_end());
    (dbm.filter(|dbm| DBM.contains(dbm)).map(Rssi::from_dbm))
        .ok_or_else(|| refusal("rssi", text, "is not a signal strength in dBm, like -54.5"))
}

fn whole_number(text: &str) -> Option<u64> {
    let is_whole = |number: &f64| *number >= 0.0 && number.fract() == 0.0;
    (text.parse().ok()).or_else(|| number(text).filter(is_whole).map(|number| number as u64))
}

/// Also with a decimal comma or a typographic minus.
pub fn number(text: &str) -> Option<f64> {
    let plain = || {
        text.replace(',', ".")
            .replace(['\u{2212}', '\u{2013}'], "-")
    };
    text.parse().or_else(|_| plain().parse()).ok()
}
