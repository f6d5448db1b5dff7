//! Follows one tag through a replay, for the answer that a daemon would give about it.

use std::slice;

use tagwarden_engine::{Engine, Input};
use tagwarden_epc as epc;
use tagwarden_model::Record;
use tagwarden_site::Catalog;

use super::downsample::Downsampler;
use super::lookup::{explain, heard_lately, only_tag};
use super::tag::TagReport;
use super::{LookupError, Recent, TagMatcher};

/// Only the tag's own past is kept, so no length of replay pushes it out.
pub struct TagTrace {
    wanted: TagMatcher,
    downsampler: Downsampler,
    recent: Recent,
}

impl TagTrace {
    pub fn of(tag: &str, catalog: &Catalog) -> Result<Self, epc::Error> {
        Ok(Self {
            wanted: TagMatcher::new(tag, catalog)?,
            downsampler: Downsampler::default(),
            recent: Recent::default(),
        })
    }

    pub fn note_input(&mut self, input: &Input) {
        if let Input::Reads { reader, reads } | Input::Placed { reader, reads, .. } = input {
            for read in reads.iter().filter(|read| self.wanted.is(&read.epc)) {
                (self.downsampler).add(reader, slice::from_ref(read), read.time, &mut self.recent);
            }
        }
    }

    pub fn note_records(&mut self, records: &[Record]) {
        for record in records.iter().filter(|it| self.wanted.appears_in(it)) {
            self.recent.note_record(record);
        }
    }

    pub fn report(&self, engine: &Engine) -> Result<TagReport, LookupError> {
        let heard = only_tag(
            heard_lately(&self.recent, &self.wanted),
            &self.wanted,
            &engine.site().catalog,
        )?;
        let (epc, known) = explain(engine, heard, self.wanted.encodings())?;
        Ok(TagReport::new(
            engine.site().clone(),
            epc,
            known,
            &self.recent,
            Vec::new(),
        ))
    }
}
