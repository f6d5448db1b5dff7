//! `[[reader]]`: how to reach a reader, and what its ports are called.

use super::{Item, Site, Table, named_tables};
use crate::model::{Antenna, Name, ReaderId, Span};

#[derive(Clone, Debug, PartialEq)]
pub struct Reader {
    pub name: Name,
    pub address: String,
    pub keepalive: Span,
    /// General-purpose inputs and outputs, by name and port.
    pub inputs: Vec<(Name, u16)>,
    pub outputs: Vec<(Name, u16)>,
}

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
        Some(Antenna { reader, port })
    }
}

pub(super) fn read_all(root: &Table<'_>) -> Vec<Reader> {
    let read = |(name, table): (Name, Table<'_>)| Reader {
        name,
        address: table.require("address").unwrap_or_default(),
        keepalive: table.get("keepalive").unwrap_or(Span::from_secs(1)),
        inputs: read_ports(&table, "inputs"),
        outputs: read_ports(&table, "outputs"),
    };
    named_tables(root, "reader").into_iter().map(read).collect()
}

fn read_ports<'a>(reader: &Table<'a>, key: &'a str) -> Vec<(Name, u16)> {
    let ports = reader
        .get::<Table<'_>>(key)
        .map(|ports| ports.entries())
        .unwrap_or_default();
    ports
        .into_iter()
        .map(|(name, port)| (name.into_inner(), port))
        .collect()
}
