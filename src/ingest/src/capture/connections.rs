//! Sorts TCP segments into streams, and keeps their memory bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use super::container::Captured;
use super::packet::{self, Segment, UnknownLink};
use super::stream::Stream;
use super::{Item, Items};

/// Both directions of thousands of readers, with room to spare for other traffic.
const MOST_STREAMS: usize = 32 << 10;

/// What all streams together may hold: several frames of the greatest length.
const MOST_HELD_BYTES: usize = 4 * llrp::MAX_FRAME_LEN;

#[derive(Default)]
pub struct Connections {
    /// By source and destination.
    streams: BTreeMap<(SocketAddr, SocketAddr), Stream>,
    held_bytes: usize,
    unknown_links: BTreeSet<u32>,
    warned_of_cuts: bool,
    gave_items: bool,
    saw_tls: bool,
}

impl Connections {
    pub fn take(&mut self, captured: &Captured<'_>, items: &mut Items) {
        match packet::segment(captured) {
            Ok(Some(segment)) => self.take_segment(&segment, items),
            Ok(None) => {}
            Err(UnknownLink) => {
                if self.unknown_links.insert(captured.link.into()) {
                    let (number, link) = (captured.number, captured.link);
                    items.push_back(Item::Fault(format!(
                        "packet {number}: packets of link type {link:?} cannot be read"
                    )));
                }
            }
        }
        self.gave_items |= !items.is_empty();
    }

    fn take_segment(&mut self, segment: &Segment<'_>, items: &mut Items) {
        let Segment { packet, tcp, .. } = segment;
        if let Some(peer) = self.streams.get_mut(&(packet.destination, packet.source)) {
            self.held_bytes -= peer.held_bytes();
            peer.take_reply(segment, items);
            self.held_bytes += peer.held_bytes();
        }
        let key = (packet.source, packet.destination);
        if !tcp.syn() && tcp.payload().is_empty() && !self.streams.contains_key(&key) {
            return;
        }
        let stream = self
            .streams
            .entry(key)
            .or_insert_with(|| Stream::new(segment));
        self.held_bytes -= stream.held_bytes();
        stream.take(segment, items);
        self.held_bytes += stream.held_bytes();

        self.saw_tls |= tcp.source_port() == llrp::TLS_PORT;
        if segment.is_cut && stream.is_llrp() && !self.warned_of_cuts {
            self.warned_of_cuts = true;
            items.push_back(Item::Fault(format!(
                "packet {}: only its start was captured; capture with `tcpdump -s 0`",
                packet.number
            )));
        }
        self.make_room(items);
    }

    fn make_room(&mut self, items: &mut Items) {
        while self.held_bytes > MOST_HELD_BYTES
            && let Some(stream) = self
                .streams
                .values_mut()
                .max_by_key(|stream| stream.held_bytes())
        {
            self.held_bytes -= stream.held_bytes();
            stream.flush(items);
        }
        if self.streams.len() > MOST_STREAMS {
            // Half go at once, so that this is rare: other traffic first, then the longest idle.
            let rank =
                |(key, stream): (&_, &Stream)| (stream.is_llrp(), stream.last_packet(), *key);
            let mut ranked: Vec<_> = self.streams.iter().map(rank).collect();
            ranked.sort_unstable();
            for (.., key) in &ranked[..MOST_STREAMS / 2] {
                if let Some(mut stream) = self.streams.remove(key) {
                    self.held_bytes -= stream.held_bytes();
                    stream.flush(items);
                }
            }
        }
    }

    pub fn finish(&mut self, items: &mut Items) {
        let mut streams: Vec<Stream> = std::mem::take(&mut self.streams).into_values().collect();
        streams.sort_by_key(Stream::last_packet);
        for mut stream in streams {
            stream.flush(items);
        }
        if !self.gave_items && items.is_empty() {
            items.push_back(Item::Fault(if self.saw_tls {
                "there is no LLRP in the clear; the traffic on port 5085 is encrypted".into()
            } else {
                "there is no LLRP in this capture".into()
            }));
        }
    }
}
