//! `[[reader]]`: how to reach a reader, how it should read, and what its ports are called.

use std::collections::BTreeMap;

use tagwarden_model::{Antenna, Name, ReaderId, Span, worded};
use toml::Spanned;
use toml::de::DeValue;

use super::{Endpoint, HexId, Item, Site, Table, named_tables};

#[derive(Clone, Debug, PartialEq)]
pub struct Reader {
    pub name: Name,
    pub endpoint: Endpoint,
    /// The MAC address or EPC that the reader must identify itself by.
    pub id: Option<HexId>,
    pub keepalive: Span,
    pub radio: Radio,
    /// General-purpose inputs and outputs, by name and port.
    pub inputs: Vec<(Name, u16)>,
    pub outputs: Vec<(Name, u16)>,
}

/// How a reader should read, with its profile applied, in no protocol's terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Radio {
    /// The ports to use; all of them if empty.
    pub antennas: Vec<u16>,
    pub power_dbm: Option<f64>,
    /// Replaces `power_dbm` for some ports.
    pub antenna_power_dbm: BTreeMap<u16, f64>,
    /// The Gen2 session, from 0 to 3.
    pub session: u8,
    /// How many tags to expect in view of one antenna.
    pub population: u16,
    pub mode: Option<u16>,
    pub hop_table: Option<u16>,
    pub channel: Option<u16>,
    /// Whether its maker's extensions may be used.
    pub extensions: bool,
}

worded! {
    enum Profile {
        Portal = "portal",
        Shelf = "shelf",
    }
}
crate::words!(Profile);

impl Profile {
    /// A portal needs many reads of a few moving tags, so they answer in every round. On a shelf,
    /// a tag that has answered keeps quiet for a few seconds, which gives weak ones their turn.
    fn session_and_population(self) -> (u8, u16) {
        match self {
            Self::Portal => (0, 32),
            Self::Shelf => (1, 256),
        }
    }
}

const DEFAULT_KEEPALIVE: Span = Span::from_secs(1);
const SHORTEST_KEEPALIVE: Span = Span::from_millis(50);
const LONGEST_KEEPALIVE: Span = Span::from_secs(3600);
/// Wider than any reader's range. It catches milliwatts, hundredths of a dBm and table indexes.
const PLAUSIBLE_DBM: std::ops::RangeInclusive<f64> = -20.0..=40.0;

impl Site {
    pub fn reader(&self, id: ReaderId) -> &Reader {
        &self.readers[id.index()]
    }

    pub fn reader_id(&self, name: &str) -> Option<ReaderId> {
        (0..)
            .map(ReaderId)
            .zip(&self.readers)
            .find(|(_, reader)| reader.name == name)
            .map(|(id, _)| id)
    }

    /// Reads `reader:port`.
    pub(super) fn read_antenna(&self, item: Item<'_>) -> Option<Antenna> {
        let text: &str = item.read()?;
        let Some((name, Ok(port @ 1..))) = text
            .rsplit_once(':')
            .map(|(name, port)| (name, port.trim().parse()))
        else {
            return item
                .refuse("an antenna is a reader's name and a port from 1 up, like \"reader-1:2\"");
        };
        let Some(reader) = self.reader_id(name.trim()) else {
            let known = self.readers.iter().map(|reader| reader.name.as_str());
            item.document
                .problems
                .unknown(item.at(), "reader", name, known);
            return None;
        };
        let ports = &self.reader(reader).radio.antennas;
        if !ports.is_empty() && !ports.contains(&port) {
            let message = format!(
                "port {port} is not among the `antennas` of reader `{}`",
                name.trim()
            );
            item.document.problems.error(item.at(), message);
        }
        Some(Antenna { reader, port })
    }
}

pub(super) fn read_all(root: &Table<'_>) -> Vec<Reader> {
    let mut readers = Vec::new();
    for (name, table) in named_tables(root, "reader") {
        let reader = read_one(name, &table);
        check_apart(&reader, &readers, &table);
        readers.push(reader);
    }
    readers
}

fn read_one(name: Name, table: &Table<'_>) -> Reader {
    let keepalive = table
        .get("keepalive")
        .and_then(read_keepalive)
        .unwrap_or(DEFAULT_KEEPALIVE);
    Reader {
        name,
        endpoint: Endpoint::read(table),
        id: table.get("id").and_then(Item::parse),
        keepalive,
        radio: read_radio(table),
        inputs: read_named_ports(table, "inputs"),
        outputs: read_named_ports(table, "outputs"),
    }
}

/// Two entries for one reader would take turns at locking each other out.
fn check_apart(reader: &Reader, earlier: &[Reader], table: &Table<'_>) {
    let is_same = |other: &&Reader| match (&reader.endpoint, &other.endpoint) {
        (Endpoint::Listen(ours), Endpoint::Listen(theirs)) => {
            ours == theirs && (reader.id.is_none() || other.id.is_none() || reader.id == other.id)
        }
        (Endpoint::Dial(ours), Endpoint::Dial(theirs)) => {
            !ours.host.is_empty() && (&ours.host, ours.port) == (&theirs.host, theirs.port)
        }
        _ => false,
    };
    let Some(other) = earlier.iter().find(is_same) else {
        return;
    };
    match reader.endpoint {
        Endpoint::Listen(_) => table.problems().error_with_help(
            table.position("listen"),
            format!(
                "reader `{}` dials the same port, and cannot be told apart",
                other.name
            ),
            "give each its own `id`",
        ),
        Endpoint::Dial(_) => table.problems().warning(
            table.position("address"),
            format!("reader `{}` has the same address", other.name),
            "a reader serves one client at a time, so one of the two will stay down",
        ),
    }
}

fn read_keepalive(item: Item<'_>) -> Option<Span> {
    match item.read()? {
        span if (SHORTEST_KEEPALIVE..=LONGEST_KEEPALIVE).contains(&span) => Some(span),
        _ => item.refuse(format!(
            "expected a duration from {SHORTEST_KEEPALIVE} to {LONGEST_KEEPALIVE}"
        )),
    }
}

fn read_radio(table: &Table<'_>) -> Radio {
    let profile = table.get("profile").unwrap_or(Profile::Portal);
    let (session, population) = profile.session_and_population();
    let mut radio = Radio {
        session: table
            .get("session")
            .and_then(read_session)
            .unwrap_or(session),
        population: table
            .get("population")
            .and_then(read_count)
            .unwrap_or(population),
        mode: table.get("mode"),
        hop_table: table.get("hop_table"),
        channel: table.get("channel").and_then(read_count),
        extensions: table.get("extensions").unwrap_or(true),
        ..Radio::default()
    };
    if let Some(ports) = table.get::<Spanned<Vec<Item<'_>>>>("antennas") {
        if ports.get_ref().is_empty() {
            table.problems().error(
                ports.span(),
                "list at least one port, or leave `antennas` out to use all",
            );
        }
        radio.antennas = ports
            .into_inner()
            .into_iter()
            .filter_map(read_count)
            .collect();
    }
    if let Some(power) = table.get("power_dbm") {
        read_power(power, &mut radio);
    }
    if radio.session >= 2 {
        table.problems().warning(
            table.position("session"),
            "in this session a tag that stays in view may be read only once, and then seems to leave",
            "use session 0 or 1, unless the reader has Impinj's or Zebra's extensions",
        );
    }
    radio
}

fn read_session(item: Item<'_>) -> Option<u8> {
    match item.read::<i64>()? {
        number @ 0..=3 => Some(number as u8),
        _ => item.refuse("a session is 0, 1, 2 or 3"),
    }
}

/// Reads a port, a channel or a population.
fn read_count(item: Item<'_>) -> Option<u16> {
    let count = u16::try_from(item.read::<i64>()?)
        .ok()
        .filter(|&count| count > 0);
    count.or_else(|| item.refuse(format!("expected a number from 1 to {}", u16::MAX)))
}

/// Reads one power for all antennas, or a table of them by port.
fn read_power(item: Item<'_>, radio: &mut Radio) {
    let DeValue::Table(_) = item.value() else {
        radio.power_dbm = read_dbm(item);
        return;
    };
    let entries = item
        .read::<Table<'_>>()
        .map(|table| table.entries::<Item<'_>>());
    for (port, power) in entries.unwrap_or_default() {
        match port.get_ref().parse() {
            Ok(port @ 1..) => radio
                .antenna_power_dbm
                .extend(read_dbm(power).map(|dbm| (port, dbm))),
            _ => item.document.problems.error(
                port.span(),
                "expected an antenna port, as in { 1 = 27.0, 2 = 24.5 }",
            ),
        }
    }
}

fn read_dbm(item: Item<'_>) -> Option<f64> {
    let dbm = Some(item.read()?).filter(|dbm| PLAUSIBLE_DBM.contains(dbm));
    dbm.or_else(|| item.refuse("expected a power in dBm; readers offer about 10 to 33"))
}

fn read_named_ports<'a>(reader: &Table<'a>, key: &'a str) -> Vec<(Name, u16)> {
    let entries = reader
        .get::<Table<'_>>(key)
        .map(|ports| ports.entries::<Item<'_>>());
    let mut ports: Vec<(Name, u16)> = Vec::new();
    for (name, item) in entries.unwrap_or_default() {
        let port = read_count(item);
        if let Some((other, _)) = ports.iter().find(|&&(_, taken)| Some(taken) == port) {
            reader
                .problems()
                .error(item.at(), format!("this port is already named `{other}`"));
        }
        ports.push((name.into_inner(), port.unwrap_or_default()));
    }
    ports
}

#[cfg(test)]
mod tests;
