//! A checkpoint on its way into the database.
//!
//! Storing a large checkpoint, and deleting the journal that it replaces, would hold the engine up
//! for seconds. So the engine only writes it to a file that has no name, and each of the next commits
//! does a little of the rest. The old checkpoint and its journal count until the last part is in.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use rusqlite::Connection;
use tagwarden_format::Writer;

use crate::blob;
use crate::error::Error;
use crate::journal::{self, Bounds};

pub struct Staged {
    file: File,
    /// The length and the checksum of each part that is still to be moved.
    parts: VecDeque<(usize, i64)>,
    /// The number in the table of its first part, once that has been moved.
    first_part: Option<i64>,
    /// The first of the journal's entries that it does not include.
    next_entry: i64,
}

impl Staged {
    pub fn write(
        directory: &Path,
        next_entry: i64,
        write: impl FnOnce(&mut Writer<'_>),
    ) -> io::Result<Self> {
        let mut file = tempfile::tempfile_in(directory)?;
        let mut parts = VecDeque::new();
        journal::write_parts(write, |part| {
            parts.push_back((part.len(), blob::checksum(part)));
            file.write_all(part)
        })?;
        file.rewind()?;
        Ok(Self {
            file,
            parts,
            first_part: None,
            next_entry,
        })
    }

    /// Moves parts until they are `enough` bytes, and returns what is left. It is given up if the
    /// transaction fails.
    pub fn advance(
        mut self,
        connection: &Connection,
        enough: usize,
    ) -> Result<Option<Self>, Error> {
        let mut bounds = Bounds::stored(connection)?;
        if self.first_part.is_none() {
            // What an attempt that was given up has left.
            connection.execute("DELETE FROM checkpoint WHERE part > ?", [bounds.last_part])?;
            bounds.last_part = journal::last_part(connection)?;
        }
        let first = *self.first_part.get_or_insert(bounds.last_part + 1);

        let (mut part, mut moved) = (Vec::new(), 0);
        while moved < enough
            && let Some((length, checksum)) = self.parts.pop_front()
        {
            part.resize(length, 0);
            self.file.read_exact(&mut part)?;
            if blob::checksum(&part) != checksum {
                return Err(Error::Other(
                    "a new checkpoint was not read back as it was written".into(),
                ));
            }
            journal::add_part(connection, checksum, &part)?;
            moved += length;
        }
        if self.parts.is_empty() {
            bounds = Bounds {
                first_part: first,
                last_part: journal::last_part(connection)?,
                first_entry: self.next_entry,
            };
        }
        bounds.store(connection)?;
        Ok((!self.parts.is_empty()).then_some(self))
    }
}
