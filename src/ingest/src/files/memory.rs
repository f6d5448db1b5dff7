//! A row's TID and user memory. A read is of use without them, and another program's `user` may be
//! a person, so a bad value never costs the row, and each column gets one warning at most.

use std::sync::Arc;

use tagwarden_model::{Excerpt, Memory, Words};

use super::columns::{BankColumns, Columns};
use super::faults::FileFaults;
use super::row::refusal;

/// As many as there are in the 64 kilobits of the largest chips.
const MOST_WORDS: usize = 4096;

pub struct MemoryCells {
    faults: FileFaults,
    warned_of: Vec<&'static str>,
}

impl MemoryCells {
    pub fn new(faults: FileFaults) -> Self {
        Self {
            faults,
            warned_of: Vec::new(),
        }
    }

    #[inline]
    pub fn read(&mut self, columns: &Columns, cells: &[&str], line: u64) -> Option<Arc<Memory>> {
        let cell = |at: Option<usize>| Some(*cells.get(at?)?).filter(|cell| !cell.is_empty());
        let mut bank = |name, BankColumns { words, first }| {
            self.excerpt(name, cell(words)?, cell(first), line)
        };
        let (tid, user) = (bank("tid", columns.tid), bank("user", columns.user));
        (tid.is_some() || user.is_some()).then(|| {
            Arc::new(Memory {
                tid,
                user,
                epc: None,
            })
        })
    }

    fn excerpt(
        &mut self,
        name: &'static str,
        text: &str,
        first: Option<&str>,
        line: u64,
    ) -> Option<Excerpt> {
        // sllurp logs the hex as Python prints bytes.
        let hex = (text.strip_prefix("b'").and_then(|it| it.strip_suffix('\''))).unwrap_or(text);
        let why = match (hex.parse::<Words>(), first.map_or(Ok(0), str::parse)) {
            (Ok(words), Ok(first)) if words.0.len() <= MOST_WORDS => {
                return Some(Excerpt { first, words });
            }
            (Ok(_), Ok(_)) => format!("has over {MOST_WORDS} words"),
            (Ok(_), Err(_)) => format!("has a `{name}_word` that is not the number of a word"),
            (Err(cause), _) => format!("is not a tag's memory ({cause})"),
        };
        if !self.warned_of.contains(&name) {
            self.warned_of.push(name);
            let why = format!("{why}; such reads are used without it");
            self.faults.warn(line, refusal(name, text, why));
        }
        None
    }
}
