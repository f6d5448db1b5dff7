//! Records as bytes, in an output's `format`.

use std::sync::Arc;

use tagwarden_model::json::ToJson;
use tagwarden_model::{Body, Record};
use tagwarden_site::ale;
use tagwarden_site::{Format, Identifiers, Output, Site};
use tokio::sync::watch;

use crate::{epcis, spreadsheet};

#[derive(Clone)]
pub struct Encoder {
    format: Format,
    identifiers: Identifiers,
    site: watch::Receiver<Arc<Site>>,
}

impl Encoder {
    pub fn new(output: &Output, site: watch::Receiver<Arc<Site>>) -> Self {
        Self {
            format: output.format,
            identifiers: output.identifiers,
            site,
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn identifiers(&self) -> Identifiers {
        self.identifiers
    }

    /// The configuration now in force.
    pub fn site(&self) -> Arc<Site> {
        Arc::clone(&self.site.borrow())
    }

    /// The media type of [`Self::encode`]'s result.
    pub fn content_type(&self) -> &'static str {
        match self.format {
            Format::Json => "application/x-ndjson",
            Format::Epcis => epcis::MEDIA_TYPE,
            Format::Csv => spreadsheet::MEDIA_TYPE,
            Format::AleXml => "text/xml; charset=utf-8",
        }
    }

    /// The most records that one message can hold.
    pub fn capacity(&self) -> usize {
        match self.format {
            Format::Json | Format::Epcis | Format::Csv => usize::MAX,
            Format::AleXml => 1,
        }
    }

    /// One message, which ends with a line feed. It is empty, and is not sent, if the format has
    /// nothing to say of these records.
    pub fn encode(&self, records: &[Record]) -> Vec<u8> {
        let mut out = Vec::new();
        match self.format {
            Format::Json => {
                for record in records {
                    record.write_json(&mut out);
                    out.push(b'\n');
                }
            }
            Format::Csv => out = spreadsheet::records(records, &self.site()),
            Format::AleXml => {
                for record in records {
                    if let Body::Report(report) = &record.body {
                        out.extend(ale::xml::reports(report, &self.site().name).into_bytes());
                        out.push(b'\n');
                    }
                }
            }
            Format::Epcis => {
                let site = self.site();
                if records.iter().any(|record| epcis::describes(&site, record)) {
                    epcis::write_document(&site, self.identifiers, records, &mut out);
                    out.push(b'\n');
                }
            }
        }
        out
    }

    /// One record for a broker, which needs no line feed to tell where a message ends.
    pub fn message(&self, record: &Record) -> Option<Vec<u8>> {
        let mut message = self.encode(std::slice::from_ref(record));
        message.pop().map(|_| message)
    }

    /// What a file begins with.
    pub fn heading(&self) -> Vec<u8> {
        match self.format {
            Format::Csv => spreadsheet::heading_of_records(),
            _ => Vec::new(),
        }
    }

    /// A message for each record, for a file or a stream.
    pub fn lines(&self, records: &[Record]) -> Vec<u8> {
        match self.format {
            Format::Json | Format::Csv => self.encode(records),
            _ => records.chunks(1).flat_map(|one| self.encode(one)).collect(),
        }
    }
}

/// Whether the format has a form for this record.
pub fn can_encode(format: Format, site: &Site, record: &Record) -> bool {
    format != Format::Epcis || epcis::describes(site, record)
}
