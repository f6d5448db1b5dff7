//! Cuts bytes into frames, and finds the next frame after a hole or a wrong length.
//!
//! LLRP has no marker between frames. A search takes the first bytes that look like a header and
//! whose whole frame decodes, which also tells LLRP from other traffic, whatever its port.

use bytes::{Buf, Bytes, BytesMut};
use llrp::message::{self, CustomMessage, RoAccessReport};
use llrp::parameter::TagReportData;
use llrp::{Frame, Header, Version};

use super::{Item, Items, Packet, Place};

/// Only reports are longer, so a search need not wait for any other message that claims to be.
const LONGEST_OTHER_MESSAGE: usize = 64 << 10;

/// A header and the type of the first parameter.
const TELLING_BYTES: usize = Header::LEN + 2;

#[derive(Default)]
pub struct Framer {
    buffer: BytesMut,
    /// Of the start of the buffer.
    place: Place,
    /// Absent while the buffer is known to start with a frame.
    search: Option<Search>,
    is_llrp: bool,
}

#[derive(Default)]
struct Search {
    skipped: u64,
    /// A fault has been reported, and what is skipped is part of it.
    follows_fault: bool,
}

impl Framer {
    /// For bytes that start with a frame.
    pub fn in_step() -> Self {
        Self {
            is_llrp: true,
            ..Self::default()
        }
    }

    /// For bytes that may start anywhere. Unless `is_llrp`, they may be another protocol's, and
    /// nothing is said of them until a frame is found.
    pub fn searching(is_llrp: bool) -> Self {
        Self {
            is_llrp,
            search: Some(Search::default()),
            ..Self::default()
        }
    }

    pub fn is_llrp(&self) -> bool {
        self.is_llrp
    }

    pub fn held_bytes(&self) -> usize {
        self.buffer.len()
    }

    pub fn push(&mut self, bytes: &[u8], packet: Option<Packet>, items: &mut Items) {
        self.buffer.extend_from_slice(bytes);
        self.place.packet = packet;
        self.cut_frames(items);
    }

    pub fn push_line(&mut self, bytes: &[u8], line: u64, items: &mut Items) {
        self.place.line = Some(line);
        self.push(bytes, None, items);
    }

    /// Gives up what is held, because the next bytes are known to start a frame.
    pub fn start_afresh(&mut self, items: &mut Items) {
        self.finish(items);
        self.search = None;
    }

    /// Passes a hole of `missing` bytes, which `packet` follows.
    pub fn skip(&mut self, missing: u64, packet: Packet, items: &mut Items) {
        if self.search.is_some() {
            self.finish(items);
        }
        self.discard(self.buffer.len());
        self.place.packet = Some(packet);
        if self.is_llrp {
            self.lose_step(format!("the capture lacks {missing} bytes here"), items);
        }
        self.place.offset += missing;
        if let Some(search) = &mut self.search {
            search.skipped += missing;
        }
    }

    /// No more bytes will come for what is in the buffer.
    pub fn finish(&mut self, items: &mut Items) {
        // A wrong length may have swallowed whole frames, so the buffer is searched to its end.
        while !self.buffer.is_empty() {
            if self.search.is_none()
                && let Err(error) = Frame::new(Bytes::copy_from_slice(&self.buffer))
            {
                self.lose_step(error.kind, items);
            }
            self.discard(1);
            self.cut_frames(items);
        }
        self.buffer = BytesMut::new();
        if let Some(search) = &mut self.search
            && self.is_llrp
            && !search.follows_fault
            && search.skipped > 0
        {
            let cause = format!(
                "there is no whole frame in the {} bytes before",
                search.skipped
            );
            self.lose_step(cause, items);
        }
    }

    fn cut_frames(&mut self, items: &mut Items) {
        while self.buffer.len() >= Header::LEN && self.find_frame(items) {
            match Header::parse(&self.buffer) {
                Ok(header) if header.len > self.buffer.len() => return,
                Ok(header) => {
                    let frame = Frame::new(self.buffer.split_to(header.len));
                    items.extend(frame.map(|frame| Item::Frame(frame, self.place)));
                    self.place.offset += header.len as u64;
                }
                Err(error) => self.lose_step(error.kind, items),
            }
        }
    }

    /// Whether the buffer now starts with a frame.
    fn find_frame(&mut self, items: &mut Items) -> bool {
        let Some(search) = &self.search else {
            return true;
        };
        // The first bytes on LLRP's own port need no proof, so that a bad frame there is shown.
        let is_trusted = self.is_llrp && !search.follows_fault && search.skipped == 0;
        if !(is_trusted && may_start_frame(&self.buffer)) {
            let judge = |at| (at, self.is_frame(&self.buffer[at..]));
            let mut verdicts = (0..=self.buffer.len()).map(judge);
            let (at, verdict) = verdicts
                .find(|(_, is)| *is != Some(false))
                .unwrap_or_default();
            self.discard(at);
            if verdict.is_none() {
                return false;
            }
        }
        self.is_llrp = true;
        if let Some(Search {
            skipped: skipped @ 1..,
            follows_fault,
        }) = self.search.take()
        {
            let place = self.place;
            items.push_back(Item::Notice(if follows_fault {
                format!("{place}: going on at the next frame, {skipped} bytes later")
            } else {
                format!("{place}: skipped {skipped} bytes to reach the first whole frame")
            }));
        }
        true
    }

    /// Nothing if more bytes are needed to tell.
    fn is_frame(&self, bytes: &[u8]) -> Option<bool> {
        bytes.get(..Header::LEN)?;
        let Some(header) = likely_header(bytes) else {
            return Some(false);
        };
        // Any bytes decode as a vendor's message, so one proves nothing.
        if header.kind == CustomMessage::TYPE && !self.is_llrp {
            return Some(false);
        }
        if header.len > LONGEST_OTHER_MESSAGE {
            let holds_tags =
                bytes.get(Header::LEN..TELLING_BYTES)? == TagReportData::TYPE.to_be_bytes();
            if header.kind != RoAccessReport::TYPE || !holds_tags {
                return Some(false);
            }
        }
        let frame = Frame::new(Bytes::copy_from_slice(bytes.get(..header.len)?));
        Some(frame.and_then(|frame| frame.decode()).is_ok())
    }

    fn lose_step(&mut self, cause: impl std::fmt::Display, items: &mut Items) {
        items.push_back(Item::Fault(format!("{}: {cause}", self.place)));
        self.search = Some(Search {
            skipped: 0,
            follows_fault: true,
        });
    }

    fn discard(&mut self, count: usize) {
        self.buffer.advance(count);
        self.place.offset += count as u64;
        if let Some(search) = &mut self.search {
            search.skipped += count as u64;
        }
    }
}

pub fn may_start_frame(bytes: &[u8]) -> bool {
    likely_header(bytes).is_some()
}

/// One with a known version and type, and a possible length.
fn likely_header(bytes: &[u8]) -> Option<Header> {
    /// Three reserved bits and the version come before the top two bits of the type.
    const VERSION_SHIFT: u8 = 2;

    let version = Version(bytes.first()? >> VERSION_SHIFT);
    if version != Version::V1_0_1 && version != Version::V1_1 {
        return None;
    }
    let header = Header::parse(bytes).ok()?;
    (message::name(header.kind) != "UNKNOWN").then_some(header)
}
