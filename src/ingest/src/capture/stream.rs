//! One direction of a TCP connection, put back in order.
//!
//! Where segments overlap, the bytes that were delivered first stand. A hole is waited for until
//! the receiver acknowledges what lies beyond it, which shows that only the capture lost it.

use std::collections::BTreeMap;

use super::framer::Framer;
use super::packet::Segment;
use super::{Item, Items, Packet};

/// No reader's window is this wide, so a segment this far off belongs to another connection.
const WIDEST_WINDOW: u32 = 64 << 20;

/// What it costs to hold a segment, besides its bytes.
const SEGMENT_OVERHEAD: usize = 256;

pub struct Stream {
    /// The sequence number of the first byte.
    origin: u32,
    /// The offset of the first byte that the framer has not had.
    next: u64,
    /// What lies beyond a hole, by offset. The end of the stream is an empty segment.
    early: BTreeMap<u64, (Vec<u8>, Packet)>,
    early_bytes: usize,
    acknowledged: u64,
    framer: Framer,
    last_packet: u64,
}

impl Stream {
    pub fn new(Segment { packet, tcp, .. }: &Segment<'_>) -> Self {
        let is_on_llrp_port =
            [packet.source.port(), packet.destination.port()].contains(&llrp::PORT);
        Self {
            origin: tcp.sequence_number().wrapping_add(tcp.syn().into()),
            next: 0,
            early: BTreeMap::new(),
            early_bytes: 0,
            acknowledged: 0,
            framer: Framer::searching(is_on_llrp_port),
            last_packet: packet.number,
        }
    }

    pub fn is_llrp(&self) -> bool {
        self.framer.is_llrp()
    }

    pub fn last_packet(&self) -> u64 {
        self.last_packet
    }

    pub fn held_bytes(&self) -> usize {
        self.early_bytes + self.framer.held_bytes()
    }

    /// How far a sequence number is ahead of the next byte. The numbers wrap around.
    fn lead(&self, sequence: u32) -> i32 {
        let expected = self.origin.wrapping_add(self.next as u32);
        sequence.wrapping_sub(expected).cast_signed()
    }

    pub fn take(&mut self, segment: &Segment<'_>, items: &mut Items) {
        let Segment { packet, tcp, .. } = segment;
        if tcp.rst() {
            return;
        }
        let sequence = tcp.sequence_number().wrapping_add(tcp.syn().into());
        let is_far_off = self.lead(sequence).unsigned_abs() > WIDEST_WINDOW;
        if tcp.syn() && sequence != self.origin || is_far_off && !tcp.payload().is_empty() {
            self.flush(items);
            *self = Self::new(segment);
        } else if is_far_off {
            return;
        }
        self.last_packet = packet.number;

        let (lead, payload) = (self.lead(sequence), tcp.payload());
        if lead <= 0 {
            let repeated = lead.unsigned_abs() as usize;
            self.note_bytes_before_origin(repeated, segment, items);
            self.deliver(payload.get(repeated..).unwrap_or_default(), *packet, items);
            self.deliver_early(Some(*packet), items);
        } else if !payload.is_empty() || tcp.fin() {
            self.hold(self.next + u64::from(lead.unsigned_abs()), payload, *packet);
        }
        self.cross_holes(self.acknowledged, items);
        if tcp.fin() && self.early.is_empty() {
            self.framer.finish(items);
        }
    }

    /// Takes a segment that goes the other way, for what it acknowledges.
    pub fn take_reply(&mut self, Segment { tcp, .. }: &Segment<'_>, items: &mut Items) {
        if tcp.ack()
            && let Ok(lead @ ..=WIDEST_WINDOW) = self.lead(tcp.acknowledgment_number()).try_into()
        {
            self.acknowledged = self.acknowledged.max(self.next + u64::from(lead));
            self.cross_holes(self.acknowledged, items);
        }
    }

    /// Stops waiting for anything, and holds nothing afterwards.
    pub fn flush(&mut self, items: &mut Items) {
        self.cross_holes(u64::MAX, items);
        self.framer.finish(items);
    }

    /// A single byte is a keepalive probe, and holds nothing.
    fn note_bytes_before_origin(&self, repeated: usize, segment: &Segment<'_>, items: &mut Items) {
        let before = (repeated as u64).saturating_sub(self.next);
        let count = before.min(segment.tcp.payload().len() as u64);
        if count > 1 && self.is_llrp() {
            items.push_back(Item::Notice(format!(
                "packet {}: skipped {count} bytes that belong before the start of the capture",
                segment.packet.number
            )));
        }
    }

    fn hold(&mut self, offset: u64, payload: &[u8], packet: Packet) {
        let (held, _) = self.early.entry(offset).or_insert_with(|| {
            self.early_bytes += SEGMENT_OVERHEAD;
            (Vec::new(), packet)
        });
        let more = payload.get(held.len()..).unwrap_or_default();
        held.extend_from_slice(more);
        self.early_bytes += more.len();
    }

    fn deliver(&mut self, bytes: &[u8], packet: Packet, items: &mut Items) {
        if !bytes.is_empty() {
            self.next += bytes.len() as u64;
            self.framer.push(bytes, Some(packet), items);
        }
    }

    /// Delivers what no hole holds back any more. It counts as part of the packet that filled the
    /// hole, if one did, because the receiver could use it no sooner.
    fn deliver_early(&mut self, filler: Option<Packet>, items: &mut Items) {
        while let Some(first) = self
            .early
            .first_entry()
            .filter(|first| *first.key() <= self.next)
        {
            let (offset, (bytes, packet)) = first.remove_entry();
            self.early_bytes -= bytes.len() + SEGMENT_OVERHEAD;
            let fresh = bytes
                .get((self.next - offset) as usize..)
                .unwrap_or_default();
            self.deliver(fresh, filler.unwrap_or(packet), items);
        }
    }

    /// Gives up the holes that end by `limit`.
    fn cross_holes(&mut self, limit: u64, items: &mut Items) {
        while let Some((&offset, &(_, packet))) = self.early.first_key_value()
            && offset <= limit
        {
            self.framer.skip(offset - self.next, packet, items);
            self.next = offset;
            self.deliver_early(None, items);
        }
    }
}
