//! The journal's latest reads, in a file of their own until the database is next written.
//!
//! The smallest transaction rewrites several pages, and reads need ten a second. A frame here costs
//! one. It is a checksum, the number of the database's entry that it follows, a length and a block.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::blob;

pub struct Tail {
    path: PathBuf,
    file: Option<File>,
    /// Frames beyond this are left from earlier entries.
    length: u64,
}

impl Tail {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            length: 0,
        }
    }

    /// The blocks that follow `entry`, as far as they are whole. Appending goes on from there.
    pub fn read(&mut self, entry: i64) -> io::Result<Vec<u8>> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let (mut rest, mut blocks) = (bytes.as_slice(), Vec::new());
        while let Some((block, after)) = first_frame(rest, entry) {
            blocks.extend_from_slice(block);
            rest = after;
        }
        self.length = (bytes.len() - rest.len()) as u64;
        Ok(blocks)
    }

    /// Returns once the block is on disk.
    pub fn append(&mut self, entry: i64, block: &[u8]) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.open()?,
        };
        let body = [
            &entry.to_le_bytes(),
            &(block.len() as u64).to_le_bytes(),
            block,
        ]
        .concat();
        let frame = [&blob::checksum(&body).to_le_bytes(), body.as_slice()].concat();
        file.write_all_at(&frame, self.length)?;
        file.sync_data()?;
        self.length += frame.len() as u64;
        self.file = Some(file);
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        let file = (File::options().create(true).write(true).truncate(false)).open(&self.path)?;
        file.set_len(self.length)?;
        File::open(self.path.with_file_name("."))?.sync_all()?;
        Ok(file)
    }

    /// The database has all of it now.
    pub fn restart(&mut self) {
        self.length = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn remove(&mut self) {
        (self.file, self.length) = (None, 0);
        let _ = fs::remove_file(&self.path);
    }
}

fn first_frame(bytes: &[u8], entry: i64) -> Option<(&[u8], &[u8])> {
    let (checksum, body) = bytes.split_first_chunk()?;
    let (follows, rest) = body.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (block, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
    let is_whole = blob::checksum(&body[..body.len() - rest.len()]).to_le_bytes() == *checksum;
    (is_whole && entry.to_le_bytes() == *follows).then_some((block, rest))
}
