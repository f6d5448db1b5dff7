//! Why stored state cannot be read or written.

use std::io;

use rusqlite::ErrorCode;

use super::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another tagwarden is already using it; stop that one, or set another `state_dir`")]
    InUse,
    #[error(
        "it was written by a newer tagwarden (format version {0}; this one reads up to {FORMAT}), \
         and has been left untouched"
    )]
    Newer(u32),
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

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Self::Damaged(format!("a stored value cannot be read ({error})"))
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
