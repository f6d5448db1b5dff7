//! Records for stdout: plain lines for a person, JSON Lines for a program.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use tagwarden_model::Record;
use tagwarden_model::json::ToJson;
use tagwarden_site::Site;

use crate::Plain;

/// Buffers records for stdout. Nothing is certain to be written until [`Printer::flush`].
pub struct Printer {
    /// Present on a terminal, where it names the tags' classes.
    site: Option<Arc<Site>>,
    buffer: Vec<u8>,
}

impl Printer {
    /// Smaller writes to a file cost the kernel half as much again.
    const BUFFER_SIZE: usize = 128 << 10;

    pub fn new(site: &Arc<Site>) -> Self {
        Self {
            site: io::stdout().is_terminal().then(|| Arc::clone(site)),
            buffer: Vec::new(),
        }
    }

    pub fn print(&mut self, record: &Record) -> io::Result<()> {
        match &self.site {
            Some(site) => write!(self.buffer, "{}", Plain { record, site })?,
            None => record.write_json(&mut self.buffer),
        }
        self.buffer.push(b'\n');
        if self.buffer.len() >= Self::BUFFER_SIZE {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(&self.buffer).and_then(|()| stdout.flush());
        self.buffer.clear();
        written
    }
}
