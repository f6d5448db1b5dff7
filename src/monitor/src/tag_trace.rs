//! Follows one tag through a replay, for the answer that a daemon would give about it.

use std::slice;

use tagwarden_engine::{Engine, Input};
use tagwarden_epc as epc;
use tagwarden_model::Record;

use super::downsample::Downsampler;
use super::tag::{TagReport, explain, only_tag};
use super::{History, LookupError, TagMatcher};

/// Only the tag's own history is kept, so no length of replay pushes it out.
pub struct TagTrace {
    wanted: TagMatcher,
    downsampler: Downsampler,
    history: History,
}

impl TagTrace {
    pub fn of(tag: &str) -> Result<Self, epc::Error> {
        Ok(Self {
            wanted: tag.parse()?,
            downsampler: Downsampler::default(),
            history: History::default(),
        })
    }

    pub fn note_input(&mut self, input: &Input) {
        if let Input::Reads { reader, reads } = input {
            for read in reads.iter().filter(|read| self.wanted.is(&read.epc)) {
                (self.downsampler).add(reader, slice::from_ref(read), &mut self.history);
            }
        }
    }

    pub fn note_records(&mut self, records: &[Record]) {
        for record in records.iter().filter(|it| self.wanted.appears_in(it)) {
            self.history.note_record(record);
        }
    }

    pub fn report(&self, engine: &Engine) -> Result<TagReport, LookupError> {
        let heard = only_tag(&self.history, &self.wanted)?;
        let (epc, located) = explain(engine, heard, self.wanted.encodings())?;
        Ok(TagReport::new(
            engine.site().clone(),
            epc,
            located,
            &self.history,
        ))
    }
}
