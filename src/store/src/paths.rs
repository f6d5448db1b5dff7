//! The names of files that are kept beside another.

use std::path::{Path, PathBuf};

/// `path` with text added to its last part.
pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The first of `path.{word}1`, `path.{word}2` and so on that does not exist.
pub fn unused_name(path: &Path, word: &str) -> PathBuf {
    let mut number = 1;
    loop {
        let name = suffixed(path, &format!(".{word}{number}"));
        if !name.exists() {
            return name;
        }
        number += 1;
    }
}
