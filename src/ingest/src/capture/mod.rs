//! LLRP frames out of a file: frames back to back, their hex, or a pcap or pcapng of TCP traffic.
//!
//! ```text
//! container ─ packet ─ connections ─ stream (one direction, in order) ─ framer
//! ```
//!
//! Memory is bounded whatever the file holds. This module uses nothing else of the crate, so that
//! the fuzz targets can include it alone.

mod connections;
mod container;
mod framer;
mod hex;
mod packet;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt;
use std::io::Read;
use std::net::SocketAddr;
use std::time::Duration;

use llrp::Frame;

use connections::Connections;
use container::Container;
use framer::Framer;
use hex::HexText;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Frames,
    Pcap,
    PcapNg,
}

impl Format {
    /// Recognises the start of a file.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0xA1, 0xB2, 0xC3, 0xD4, ..]
            | [0xD4, 0xC3, 0xB2, 0xA1, ..]
            | [0xA1, 0xB2, 0x3C, 0x4D, ..]
            | [0x4D, 0x3C, 0xB2, 0xA1, ..] => Some(Self::Pcap),
            [0x0A, 0x0D, 0x0D, 0x0A, ..] => Some(Self::PcapNg),
            _ => framer::may_start_frame(head).then_some(Self::Frames),
        }
    }
}

/// What reading a file gives, in the file's order.
#[derive(Debug)]
pub enum Item {
    Frame(Frame, Place),
    /// Bytes that were or may have been LLRP are lost.
    Fault(String),
    /// Nothing is wrong with the file, but not all of it could be used.
    Notice(String),
}

/// Where a frame is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    /// In bytes from the start of the file, or of its TCP stream.
    pub offset: u64,
    /// The packet that completed it.
    pub packet: Option<Packet>,
    /// The line of hex that completed it.
    pub line: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packet {
    /// Counted from 1, as Wireshark does.
    pub number: u64,
    /// Since the Unix epoch, on the clock of the machine that captured it.
    pub time: Duration,
    pub source: SocketAddr,
    pub destination: SocketAddr,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.offset;
        match self.packet {
            None => match self.line {
                Some(line) => write!(f, "line {line}"),
                None => write!(f, "byte {offset}"),
            },
            Some(Packet {
                number,
                source,
                destination,
                ..
            }) => {
                write!(
                    f,
                    "packet {number}, byte {offset} from {source} to {destination}"
                )
            }
        }
    }
}

type Items = VecDeque<Item>;

pub struct Capture {
    /// Absent once it has ended.
    source: Option<Source>,
    ready: Items,
}

enum Source {
    Frames(Box<dyn Read>, Framer),
    Hex(HexText),
    Packets(Box<Container>, Connections),
}

impl Capture {
    pub fn new(format: Format, bytes: Box<dyn Read>) -> Self {
        let packets = |container| Source::Packets(Box::new(container), Connections::default());
        let source = match format {
            Format::Frames => Ok(Source::Frames(bytes, Framer::in_step())),
            Format::Pcap => Container::pcap(bytes).map(packets),
            Format::PcapNg => Container::pcapng(bytes).map(packets),
        };
        let mut ready = Items::new();
        let source = source
            .map_err(|cause| ready.push_back(Item::Fault(cause)))
            .ok();
        Self { source, ready }
    }

    /// For numbered lines of text. It gives nothing at all if they hold no LLRP.
    pub fn of_hex(lines: impl Iterator<Item = (u64, String)> + 'static) -> Self {
        Self {
            source: Some(Source::Hex(HexText::new(Box::new(lines)))),
            ready: Items::new(),
        }
    }
}

impl Iterator for Capture {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        while self.ready.is_empty() {
            if !self.source.as_mut()?.advance(&mut self.ready) {
                self.source = None;
            }
        }
        self.ready.pop_front()
    }
}

impl Source {
    /// Reads a little further. False at the end.
    fn advance(&mut self, items: &mut Items) -> bool {
        match self {
            Self::Frames(bytes, framer) => {
                let mut chunk = [0; 16 << 10];
                match bytes.read(&mut chunk) {
                    Ok(0) => framer.finish(items),
                    Ok(count) => {
                        framer.push(&chunk[..count], None, items);
                        return true;
                    }
                    Err(error) => items.push_back(Item::Fault(format!("cannot read on: {error}"))),
                }
                false
            }
            Self::Hex(text) => text.advance(items),
            Self::Packets(container, connections) => {
                match container.read(|captured| connections.take(captured, items)) {
                    Ok(true) => return true,
                    Ok(false) => {}
                    Err(cause) => items.push_back(Item::Fault(cause)),
                }
                connections.finish(items);
                false
            }
        }
    }
}
