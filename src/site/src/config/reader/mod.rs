//! `[[reader]]`: how to reach a reader, how it should read, and what its ports are called.

mod memory;
mod protocol;
mod radio;

use tagwarden_epc::Pattern;
use tagwarden_model::{Antenna, Name, ReaderId, Span};

pub use self::memory::{MemoryToRead, WordRange};
pub(super) use self::protocol::check_readers;
pub use self::protocol::{Login, ReaderProtocol};
pub use self::radio::Radio;
use self::radio::read_radio;
use super::{Broker, Endpoint, HexId, Item, Site, Table, named_tables};

#[derive(Clone, Debug, PartialEq)]
pub struct Reader {
    pub name: Name,
    /// Without this, it keeps its place in the site, and counts as down.
    pub enabled: bool,
    pub protocol: ReaderProtocol,
    pub endpoint: Endpoint,
    /// Where its messages are subscribed to.
    pub broker: Option<Broker>,
    pub login: Login,
    /// Whether something comes from it at least once in every `keepalive`.
    pub has_heartbeat: bool,
    /// Tags whose reads are dropped as they come.
    pub ignore: Vec<Pattern>,
    /// If there are any, the only tags whose reads are kept.
    pub select: Vec<Pattern>,
    pub read: MemoryToRead,
    /// The key as written. A reader that serves an encoder may write without it.
    pub writable: bool,
    /// The MAC address or EPC that the reader must identify itself by.
    pub id: Option<HexId>,
    pub keepalive: Span,
    /// How old a read may be and still go through location on its own time.
    pub catch_up: Span,
    pub radio: Radio,
    /// General-purpose inputs and outputs, by name and port.
    pub inputs: Vec<(Name, u16)>,
    pub outputs: Vec<(Name, u16)>,
}

const DEFAULT_CATCH_UP: Span = Span::from_secs(600);
const DEFAULT_KEEPALIVE: Span = Span::from_secs(1);
const SHORTEST_KEEPALIVE: Span = Span::from_millis(50);
const LONGEST_KEEPALIVE: Span = Span::from_secs(3600);

impl Site {
    pub fn reader(&self, id: ReaderId) -> &Reader {
        &self.readers[id.index()]
    }

    #[inline]
    pub fn reader_id(&self, name: &Name) -> Option<ReaderId> {
        self.reader_ids.get(name).copied()
    }

    pub(super) fn set_readers(&mut self, readers: Vec<Reader>) {
        for (id, reader) in (0..).map(ReaderId).zip(&readers) {
            self.reader_ids.entry(reader.name.clone()).or_insert(id);
        }
        self.readers = readers;
    }

    pub fn readers_with_input(&self, input: &str) -> impl Iterator<Item = ReaderId> {
        let readers = (0..).map(ReaderId).zip(&self.readers);
        readers.filter_map(move |(id, it)| {
            it.inputs
                .iter()
                .any(|(name, _)| name == input)
                .then_some(id)
        })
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
        let Some(reader) = self.reader_id(&Name::new(name.trim())) else {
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
    let protocol = table.get("protocol").unwrap_or_default();
    let (endpoint, broker, login) = match protocol {
        ReaderProtocol::Llrp => (Endpoint::read(table), None, Login::default()),
        _ => protocol::read_transport(&name, protocol, table),
    };
    // An R700's webhook posts every second, even with nothing to tell.
    let has_heartbeat = !matches!(endpoint, Endpoint::Awaited(_))
        || protocol == ReaderProtocol::ImpinjIot && broker.is_none()
        || table.has("keepalive");
    let read = memory::read_memory(table);
    memory::check_memory(read, protocol, table);
    Reader {
        name,
        enabled: table.get("enabled").unwrap_or(true),
        protocol,
        endpoint,
        broker,
        login,
        has_heartbeat,
        ignore: read_patterns(table, "ignore"),
        select: read_patterns(table, "select"),
        read,
        writable: read_writable(protocol, table),
        id: table.get("id").and_then(Item::parse),
        keepalive,
        catch_up: table.get("catch_up").unwrap_or(DEFAULT_CATCH_UP),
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
        (Endpoint::Awaited(ours), Endpoint::Awaited(theirs)) => ours == theirs,
        _ => false,
    };
    let mut rivals = earlier.iter().filter(|it| it.enabled && reader.enabled);
    let Some(other) = rivals.find(is_same) else {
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
        Endpoint::Awaited(_) => table.problems().error_with_help(
            table.position("url"),
            format!("reader `{}` has the same `url`", other.name),
            "a message need not name its reader, so give each its own topic",
        ),
        Endpoint::Dial(_) => table.problems().warning(
            table.position("address"),
            format!("reader `{}` has the same address", other.name),
            "a reader serves one client at a time, so one of the two will stay down",
        ),
    }
}

fn read_patterns<'a>(table: &Table<'a>, key: &'a str) -> Vec<Pattern> {
    let items = table.get(key).map(Item::one_or_more).unwrap_or_default();
    items.into_iter().filter_map(Item::parse).collect()
}

fn read_writable(protocol: ReaderProtocol, table: &Table<'_>) -> bool {
    let writable = table.get("writable").unwrap_or(false);
    if writable && protocol != ReaderProtocol::Llrp {
        let message = "tags are written only through `protocol = \"llrp\"`";
        table.problems().error(table.position("writable"), message);
    }
    writable
}

fn read_keepalive(item: Item<'_>) -> Option<Span> {
    match item.read()? {
        span if (SHORTEST_KEEPALIVE..=LONGEST_KEEPALIVE).contains(&span) => Some(span),
        _ => item.refuse(format!(
            "expected a duration from {SHORTEST_KEEPALIVE} to {LONGEST_KEEPALIVE}"
        )),
    }
}

/// Reads a port, a channel or a population.
fn read_count(item: Item<'_>) -> Option<u16> {
    let count = u16::try_from(item.read::<i64>()?)
        .ok()
        .filter(|&count| count > 0);
    count.or_else(|| item.refuse(format!("expected a number from 1 to {}", u16::MAX)))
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
