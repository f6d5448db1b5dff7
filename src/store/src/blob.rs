//! Every blob has a checksum, since SQLite checks only its own structure.

use rusqlite::Row;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;

pub fn checksum(bytes: &[u8]) -> i64 {
    xxh3_64(bytes).cast_signed()
}

/// For a row that begins with a checksum and its bytes.
pub fn checked<'a>(row: &'a Row<'_>) -> Result<&'a [u8], Error> {
    let bytes = row.get_ref(1)?.as_blob()?;
    if checksum(bytes) != row.get::<_, i64>(0)? {
        return Err(Error::Damaged("a checksum does not match".into()));
    }
    Ok(bytes)
}
