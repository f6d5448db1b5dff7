//! Every blob has a checksum, since SQLite checks only its own structure.

use rusqlite::Row;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;

pub fn checksum(bytes: &[u8]) -> i64 {
    xxh3_64(bytes).cast_signed()
}

pub fn checksum_of_place(output: &str, marks: &[u64]) -> i64 {
    let marks = marks.iter().flat_map(|mark| mark.to_le_bytes());
    checksum(&Vec::from_iter(marks.chain(output.bytes())))
}

pub fn compare(stored: i64, found: i64) -> Result<(), Error> {
    if stored != found {
        return Err(Error::Damaged("a checksum does not match".into()));
    }
    Ok(())
}

/// For a row that begins with a checksum and its bytes.
pub fn checked<'a>(row: &'a Row<'_>) -> Result<&'a [u8], Error> {
    let bytes = row.get_ref(1)?.as_blob()?;
    compare(row.get(0)?, checksum(bytes))?;
    Ok(bytes)
}
