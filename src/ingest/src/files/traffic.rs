//! Captured LLRP as inputs, through the same translation as a live connection.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use llrp::message::{
    AddAccessSpec, GetReaderConfigResponse, Keepalive, ReaderEventNotification, RoAccessReport,
};
use llrp::parameter::Timestamp;
use llrp::{Body, Frame};
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::{Name, Span, Time};

use super::faults::FileFaults;
use super::readers::ReaderNames;
use crate::capture::{Capture, Item, Packet, Place};
use crate::reader::llrp::Translator;

/// The messages that give inputs. Only readers send them, which tells a connection's two ends apart.
const FROM_READERS: [u16; 4] = [
    RoAccessReport::TYPE,
    Keepalive::TYPE,
    ReaderEventNotification::TYPE,
    GetReaderConfigResponse::TYPE,
];

/// The inputs of a capture, each at the time that it claims to arrive at.
pub struct CapturedInputs {
    capture: Capture,
    readers: Rc<ReaderNames>,
    faults: FileFaults,
    /// Whose frames these are, if the file has no addresses.
    owner: Option<Name>,
    /// The one address that is taken for the site's only reader, though it is not that reader's.
    stand_in: Option<IpAddr>,
    translators: BTreeMap<Name, Translator>,
    /// No translator holds reads that are due before this.
    next_flush: Option<Time>,
    now: Option<Time>,
    ready: VecDeque<Arrival>,
}

impl CapturedInputs {
    pub fn new(
        capture: Capture,
        owner: Option<Name>,
        readers: Rc<ReaderNames>,
        faults: FileFaults,
    ) -> Self {
        Self {
            capture,
            readers,
            faults,
            owner,
            stand_in: None,
            translators: BTreeMap::new(),
            next_flush: None,
            now: None,
            ready: VecDeque::new(),
        }
    }

    fn take(&mut self, frame: &Frame, place: Place) -> Result<(), String> {
        if frame.header().kind == AddAccessSpec::TYPE {
            self.take_access_spec(frame, place);
        }
        if !FROM_READERS.contains(&frame.header().kind) {
            return Ok(());
        }
        let stamp = self.examine(frame, place);
        match place.packet {
            Some(packet) => self.take_captured(frame, &packet),
            None => self.take_bare(frame, stamp),
        }
    }

    /// It says what the results in the reader's reports are of.
    fn take_access_spec(&mut self, frame: &Frame, place: Place) {
        let reader = match place.packet {
            Some(packet) => self.reader_at(packet.destination, packet.source).ok(),
            None => self.owner.clone(),
        };
        if let Some(reader) = reader {
            self.translator(reader).learn(frame);
        }
    }

    fn take_captured(&mut self, frame: &Frame, packet: &Packet) -> Result<(), String> {
        let reader = self.reader_at(packet.source, packet.destination)?;
        let at = Time::default() + Span::from(packet.time);
        self.flush_due(at);
        let mut inputs = Vec::new();
        let translator = self.translator(reader);
        translator.frame(frame, at, &mut inputs);
        let deadline = translator.deadline();
        self.next_flush = Time::earliest([self.next_flush, deadline]);
        self.ready
            .extend(inputs.into_iter().map(|input| Arrival { at, input }));
        Ok(())
    }

    /// With no other clock to go by, the reader's own is taken to be right.
    fn take_bare(&mut self, frame: &Frame, stamp: Option<Time>) -> Result<(), String> {
        self.now = stamp.or(self.now);
        let (Some(at), Some(reader)) = (self.now, self.owner.clone()) else {
            return match frame.tag_reads().next() {
                Some(_) => Err("the reads have no time, and nor has anything before them".into()),
                None => Ok(()),
            };
        };
        let mut inputs = Vec::new();
        let translator = self.translator(reader);
        translator.frame(frame, at, &mut inputs);
        translator.flush(&mut inputs);
        for input in inputs {
            self.add_at_own_times(input, at);
        }
        Ok(())
    }

    /// Reports what is malformed in a frame, and gives the latest time that it tells.
    fn examine(&self, frame: &Frame, place: Place) -> Option<Time> {
        let report = |error| self.faults.at(place, &format!("{error}"));
        let micros = if frame.header().kind == RoAccessReport::TYPE {
            let reads = frame
                .tag_reads()
                .filter_map(|read| read.map_err(report).ok());
            let stamps = reads.map(|read| {
                let utc = read.last_seen_utc.or(read.first_seen_utc);
                (utc, read.last_seen_uptime.or(read.first_seen_uptime))
            });
            let (utc, uptime) = stamps.max()?;
            utc.or(uptime)?
        } else {
            let Body::ReaderEventNotification(event) = frame.decode().map_err(report).ok()?.body
            else {
                return None;
            };
            match event.data.timestamp {
                Timestamp::UtcTimestamp(stamp) => stamp.microseconds,
                Timestamp::Uptime(stamp) => stamp.microseconds,
                _ => return None,
            }
        };
        // A reader with no clock sends zero.
        micros
            .try_into()
            .ok()
            .filter(|&micros| micros > 0)
            .map(Time::from_micros)
    }

    fn reader_at(&mut self, reader: SocketAddr, client: SocketAddr) -> Result<Name, String> {
        let address = reader.ip();
        self.readers.find_sender(reader, client).or_else(|unknown| {
            let only = self.readers.only();
            only.filter(|_| *self.stand_in.get_or_insert(address) == address)
                .ok_or(unknown)
        })
    }

    fn translator(&mut self, reader: Name) -> &mut Translator {
        let entry = self.translators.entry(reader);
        entry.or_insert_with_key(|name| {
            Translator::new(name.clone()).reading(self.readers.memory(name))
        })
    }

    /// Bare frames do not say how long a report waited, so none of its reads is made late.
    fn add_at_own_times(&mut self, input: Input, at: Time) {
        let Input::Reads { reader, mut reads } = input else {
            return self.ready.push_back(Arrival { at, input });
        };
        reads.sort_unstable();
        self.ready.extend(reads.into_iter().map(|read| Arrival {
            at: read.time,
            input: Input::Reads {
                reader: reader.clone(),
                reads: vec![read],
            },
        }));
    }

    /// Gives up the reads that a live connection's timer would have given up by `now`.
    fn flush_due(&mut self, now: Time) {
        while let Some(at) = self.next_flush.filter(|&due| due <= now) {
            let mut inputs = Vec::new();
            let is_due = |translator: &&mut Translator| translator.deadline() == Some(at);
            for translator in self.translators.values_mut().filter(is_due) {
                translator.flush(&mut inputs);
            }
            self.ready
                .extend(inputs.into_iter().map(|input| Arrival { at, input }));
            self.next_flush = self
                .translators
                .values()
                .filter_map(Translator::deadline)
                .min();
        }
    }
}

impl Iterator for CapturedInputs {
    type Item = Arrival;

    fn next(&mut self) -> Option<Arrival> {
        while self.ready.is_empty() {
            match self.capture.next() {
                Some(Item::Frame(frame, place)) => {
                    if let Err(cause) = self.take(&frame, place) {
                        self.faults.at(place, &cause);
                    }
                }
                Some(Item::Fault(cause)) => self.faults.file(cause),
                Some(Item::Notice(notice)) => self.faults.notice(notice),
                None => {
                    self.flush_due(Time::MAX);
                    break;
                }
            }
        }
        self.ready.pop_front()
    }
}
