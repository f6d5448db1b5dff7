//! Why stored state cannot be read or written.

use std::io;

use rusqlite::ErrorCode;

use tagwarden_format::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another tagwarden is already using it; stop that one, or set another `state_dir`")]
    InUse,
    /// Names what is newer.
    #[error("it was written by a newer tagwarden ({0}), and has been left untouched")]
    Newer(String),
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("the disk is full")]
    Full,
    #[error("{0}")]
    Other(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            // Our statements are fixed, so a value of the wrong type (no code), a missing table
            // (`Unknown`) or a clash of keys can only come from the file.
            None
            | Some(
                ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown,
            ) => Self::Damaged(error.to_string()),
            Some(_) => Self::Other(error.to_string()),
        }
    }
}

impl From<rusqlite::types::FromSqlError> for Error {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<tagwarden_format::Error> for Error {
    fn from(error: tagwarden_format::Error) -> Self {
        match error {
            tagwarden_format::Error::Damaged(_) => Self::Damaged(error.to_string()),
            tagwarden_format::Error::Newer(what) => Self::Newer(what),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Other(error.to_string()),
        }
    }
}

pub fn refuse_newer(version: u32) -> Result<(), Error> {
    if version > FORMAT {
        let what = format!("format version {version}; this one reads up to {FORMAT}");
        return Err(Error::Newer(what));
    }
    Ok(())
}
