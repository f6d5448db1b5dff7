//! What the named values of one row mean, whether they came as CSV or as JSON.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Input};
use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::preload::push_with;
use tagwarden_model::{
    Event, Fact, FieldValues, Level, Name, OutsideEvent, Read, Rssi, Time, Worded,
};

use super::carrier::CarrierCells;
use super::columns::Columns;
use super::faults::{FileFaults, quoted};
use super::header;
use super::memory::MemoryCells;
use super::needs::Needs;
use super::number::{number, whole_number};
use super::readers::ReaderNames;
use super::time::{self, Form};

/// Turns the rows of one file into inputs.
pub struct RowReader {
    readers: Rc<ReaderNames>,
    /// Whose reads these are, if they do not say.
    owner: Option<Name>,
    needs: Needs,
    faults: FileFaults,
    times: time::Series,
    carrier: CarrierCells,
    memory: MemoryCells,
    warned_of_zone: bool,
    warned_of_rssi: bool,
    warned_of_logger_time: bool,
    checked_unit: bool,
}

impl RowReader {
    pub fn new(
        readers: Rc<ReaderNames>,
        owner: Option<Name>,
        needs: Needs,
        faults: FileFaults,
    ) -> Self {
        Self {
            readers,
            owner,
            needs,
            times: time::Series::default(),
            carrier: CarrierCells::new(faults.clone()),
            memory: MemoryCells::new(faults.clone()),
            faults,
            warned_of_zone: false,
            warned_of_rssi: false,
            warned_of_logger_time: false,
            checked_unit: false,
        }
    }

    /// All rows have these columns until this is called again.
    pub fn go_on_with(&mut self, columns: &Columns) {
        self.needs.go_on_with(columns);
    }

    pub fn implies_reader(&self) -> bool {
        self.owner.is_some()
    }

    pub fn is_reader(&self, text: &str) -> bool {
        self.readers.find(text).is_ok()
    }

    /// Adds the row's input to a `batch`, at the time that it claims to arrive at.
    #[inline(always)]
    pub fn read(
        &mut self,
        columns: &Columns,
        cells: &[&str],
        line: u64,
        batch: &mut Vec<Arrival>,
    ) -> Result<(), String> {
        let cell = |at: Option<usize>| Some(*cells.get(at?)?).filter(|cell| !cell.is_empty());
        let needed = |at, name| cell(at).ok_or_else(|| lack(name, at, columns));

        // A reader with no clock sends zero.
        let stamp = match (cell(columns.time), cell(columns.logger_time)) {
            (None | Some("0"), Some(logged)) => {
                if !std::mem::replace(&mut self.warned_of_logger_time, true) {
                    let message = "rows without the reader's own stamp get the logger's";
                    self.faults.warn(line, message);
                }
                logged
            }
            _ => needed(columns.time, "time")?,
        };
        let time = match cell(columns.date).filter(|_| time::is_time_of_day(stamp)) {
            Some(date) => self.time("time", &format!("{date} {stamp}"), line)?,
            None => self.time("time", stamp, line)?,
        };
        let arrival = cell(columns.arrival).map(|text| self.time("arrival", text, line));
        let at = arrival.transpose()?.unwrap_or(time);

        // A row with every value of a read is one, whatever other columns it has.
        let of_reads = [columns.rssi, columns.antenna, columns.reader, columns.epc];
        match cell(columns.event) {
            Some(name) if !of_reads.into_iter().all(|at| cell(at).is_some()) => {
                let event = self.event(name, time, columns, cell, line)?;
                push_with(batch, || Arrival {
                    at,
                    input: Input::Event(event),
                });
            }
            _ if cell(columns.reader).is_none() && columns.event.is_some() => {
                return Err("there is no `event`".into());
            }
            _ if columns.reader.or(columns.epc).is_none() => {
                return Err(lack("event` or `epc", None, columns));
            }
            _ => {
                let reader = match (columns.reader, &self.owner) {
                    (None, Some(owner)) => owner.clone(),
                    _ => self.readers.find(needed(columns.reader, "reader")?)?,
                };
                let epc = epc(needed(columns.epc, "epc")?)?;
                let antenna = cell(columns.antenna).map_or(Ok(0), antenna)?;
                let rssi = cell(columns.rssi).map_or(Ok(None), |it| {
                    self.rssi(it, columns.rssi_in_hundredths, line)
                })?;
                let mut read = Read::single(time, epc, antenna, rssi);
                read.count = cell(columns.count).map_or(Ok(1), count)?;
                read.channel = cell(columns.channel).and_then(|it| self.carrier.channel(it, line));
                read.phase = cell(columns.phase)
                    .and_then(|it| self.carrier.phase(it, columns.phase_in_degrees, line));
                read.memory = self.memory.read(columns, cells, line);
                let reads = vec![read];
                push_with(batch, || Arrival {
                    at,
                    input: Input::Reads { reader, reads },
                });
            }
        }
        Ok(())
    }

    /// Some readers give a scale of their own, which would pass for an overwhelming signal.
    #[inline]
    fn rssi(&mut self, text: &str, in_hundredths: bool, line: u64) -> Result<Option<Rssi>, String> {
        /// The least that LLRP can carry.
        const WEAKEST: f64 = -128.0;

        let value = dbm(text).map(|it| if in_hundredths { it / 100.0 } else { it });
        match value {
            Some(dbm @ WEAKEST..=0.0) => Ok(Some(Rssi::from_dbm(dbm))),
            Some(0.0..f64::INFINITY) => {
                if !std::mem::replace(&mut self.warned_of_rssi, true) {
                    let why = "is not dBm, in which a tag's reply is negative, like -54.5; \
                               such reads are used without a signal strength";
                    self.faults.warn(line, refusal("rssi", text, why));
                }
                Ok(None)
            }
            _ => Err(refusal(
                "rssi",
                text,
                "is not a signal strength in dBm, like -54.5",
            )),
        }
    }

    #[inline]
    fn event<'a>(
        &mut self,
        name: &str,
        time: Time,
        columns: &Columns,
        cell: impl Fn(Option<usize>) -> Option<&'a str>,
        line: u64,
    ) -> Result<Arc<Event>, String> {
        let mut values = FieldValues::with_capacity(columns.fields.len());
        for &at in &columns.fields {
            match cell(Some(at)) {
                Some(value) if is_rounded(value) => {
                    return Err(refusal(&columns.names[at], value, time::ROUNDED));
                }
                Some(value) => values.push(Name::new(value)),
                None => {}
            }
        }
        let names = match values.len() == columns.fields.len() {
            true => columns.field_names.clone(),
            false => columns.names_of(|at| cell(Some(at)).is_some()),
        };
        let fact = Fact::Outside(OutsideEvent::of_tidy(Name::new(name), names, values));
        let event = Arc::new(Event::exact(time, fact));
        if let Fact::Outside(outside) = &event.fact {
            self.needs.check(outside, columns, line, &self.faults);
            // A row with the keys of a `gpi` record stands for the change of a reader's input.
            if name == "gpi"
                && let Some((input, level)) = outside.field("input").zip(outside.field("level"))
            {
                return Ok(Event::exact(time, self.gpi(input, level)?).into());
            }
        }
        Ok(event)
    }

    fn gpi(&self, input: &Name, level: &str) -> Result<Fact, String> {
        let input = self.readers.find_input(input)?;
        let level = Level::from_word(&level.to_lowercase())
            .ok_or_else(|| refusal("level", level, "is neither `high` nor `low`"))?;
        Ok(Fact::Gpi { input, level })
    }

    /// For a row that has been read from a table that may have decimal commas.
    #[inline]
    pub fn check_numbers(&mut self, row: &Arrival, line: u64) {
        if let Input::Event(event) = &row.input
            && let Fact::Outside(event) = &event.fact
        {
            self.needs.check_numbers(event, line, &self.faults);
        }
    }

    #[inline]
    fn time(&mut self, column: &str, text: &str, line: u64) -> Result<Time, String> {
        let (time, form) = self
            .times
            .parse(text)
            .map_err(|why| refusal(column, text, why))?;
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

/// Only JSON gets this far with a value that has no column.
#[cold]
fn lack(name: &str, at: Option<usize>, columns: &Columns) -> String {
    if at.is_some() {
        return format!("there is no `{name}`");
    }
    let keys = Vec::from_iter(columns.names.iter().map(|it| Cow::from(it.as_str())));
    format!(
        "there is no `{name}` among the keys {}. {}",
        header::list(&keys),
        header::NEEDS
    )
}

#[cold]
pub fn refusal(column: &str, text: &str, why: impl std::fmt::Display) -> String {
    format!("{column} {} {why}", quoted(text))
}

/// Excel shows 12 digits or more as `3.05E+23`, and saves what it shows.
#[inline]
fn is_rounded(value: &str) -> bool {
    let [
        b'1'..=b'9',
        fraction @ ..,
        b'E',
        b'+',
        b'1'..=b'9',
        b'0'..=b'9',
    ] = value.as_bytes()
    else {
        return false;
    };
    (fraction.iter()).all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
}

#[inline]
pub fn epc(text: &str) -> Result<Epc, String> {
    text.parse().or_else(|error| {
        // sllurp logs the hex as Python prints bytes.
        let hex = text.strip_prefix("b'").and_then(|it| it.strip_suffix('\''));
        let encoded =
            (hex.and_then(|hex| hex.parse().ok())).or_else(|| Identifier::parse(text).ok()?.epc());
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

#[inline]
pub fn dbm(text: &str) -> Option<f64> {
    number(text.strip_suffix("dBm").unwrap_or(text).trim_end())
}
