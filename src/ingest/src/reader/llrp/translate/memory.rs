//! The memory that comes with a read. A result names only its operation, so what each operation
//! reads must be known beforehand.

use std::collections::BTreeMap;
use std::sync::Arc;

use llrp::client::MemoryRead;
use llrp::message::AddAccessSpec;
use llrp::parameter::{MemoryBank, OpSpec};
use llrp::{Body, Frame, TagRead};
use tagwarden_model::{Excerpt, Memory, Words};
use tagwarden_site::{MemoryToRead, WordRange};

use crate::reader::llrp::settings::memory_reads;

/// Only TIDs and user memory are taken from results, so no password can be.
#[derive(Debug, Default)]
pub struct MemoryReads {
    by_id: BTreeMap<u16, MemoryRead>,
    wanted: MemoryToRead,
    /// The last CRC and PC, which a report may leave out while they do not change.
    carried: (Option<u16>, Option<u16>),
}

impl MemoryReads {
    pub fn new(wanted: MemoryToRead) -> Self {
        let reads = memory_reads(wanted).into_iter();
        Self {
            by_id: reads.map(|read| (read.id(), read)).collect(),
            wanted,
            carried: (None, None),
        }
    }

    /// Notes the operations of a captured ADD_ACCESSSPEC. Other frames are passed over.
    pub fn learn(&mut self, frame: &Frame) {
        if frame.header().kind != AddAccessSpec::TYPE {
            return;
        }
        let Ok(Body::AddAccessSpec(add)) = frame.decode().map(|message| message.body) else {
            return;
        };
        for operation in &add.access_spec.command.operations {
            let OpSpec::C1G2Read(operation) = operation else {
                continue;
            };
            let read = MemoryRead::new(operation.bank, operation.pointer, operation.words);
            // The configuration says how much of a TID that is read to its end is wanted.
            let is_known = |known: &MemoryRead| {
                (known.bank, known.first, 0) == (read.bank, read.first, read.count)
            };
            if operation.id != read.id() || !self.by_id.get(&operation.id).is_some_and(is_known) {
                self.by_id.insert(operation.id, read);
            }
        }
    }

    #[inline]
    pub fn of(&mut self, tag: &TagRead<'_>) -> Option<Arc<Memory>> {
        match tag.tid.is_some() || tag.has_results() || self.wanted.pc {
            true => Some(self.gather(tag))
                .filter(|memory| *memory != Memory::default())
                .map(Arc::new),
            false => None,
        }
    }

    fn gather(&mut self, tag: &TagRead<'_>) -> Memory {
        let mut memory = Memory::default();
        for result in tag.results() {
            if let (Some(read), Ok(bytes)) = (self.by_id.get(&result.id), result.outcome) {
                let slot = match read.bank {
                    MemoryBank::TID => &mut memory.tid,
                    MemoryBank::USER => &mut memory.user,
                    _ => continue,
                };
                *slot = excerpt(read.first, read.count, bytes).or(slot.take());
            }
        }
        let WordRange { first, count } = self.wanted.tid.unwrap_or_default();
        let fast = || excerpt(first, count, tag.tid?.get(usize::from(first) * 2..)?);
        memory.tid = memory.tid.or_else(fast);
        if self.wanted.pc {
            self.carried = (tag.crc.or(self.carried.0), tag.pc.or(self.carried.1));
            let (crc, pc) = self.carried;
            memory.epc = pc.map(|pc| Excerpt {
                first: crc.is_none().into(),
                words: Words(crc.into_iter().chain([pc]).collect()),
            });
        }
        memory
    }
}

/// At most `count` words, unless that is 0.
fn excerpt(first: u16, count: u16, bytes: &[u8]) -> Option<Excerpt> {
    let cut = bytes.get(..usize::from(count) * 2).filter(|_| count > 0);
    let words = Words::from_bytes(cut.unwrap_or(bytes));
    (!words.0.is_empty()).then_some(Excerpt { first, words })
}
