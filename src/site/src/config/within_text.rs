//! Points at a part of a TOML string, for the strings that have a syntax of their own.

use std::ops::Range;

use super::Table;

impl Table<'_> {
    /// Where `part` of a key's text stands in its file.
    pub(super) fn position_within(&self, key: &str, part: &Range<usize>) -> Range<usize> {
        let whole = self.position(key);
        let value = self.peek(key).and_then(|it| it.as_str()).unwrap_or("");
        let written = self.document.files.text_at(&whole);
        locate(written, value, part).map_or(whole.clone(), |it| {
            whole.start + it.start..whole.start + it.end
        })
    }
}

/// The `value` is the `written` text less its quotes and backslashes, unless an escape or a row's
/// number stands for some other character. Then the part cannot be found.
fn locate(written: &str, value: &str, part: &Range<usize>) -> Option<Range<usize>> {
    let quotes = if written.starts_with("\"\"\"") || written.starts_with("'''") {
        3
    } else {
        1
    };
    let mut characters = written.char_indices().skip(quotes);
    let mut found = quotes..quotes;
    for (offset, wanted) in value
        .char_indices()
        .take_while(|(offset, _)| *offset < part.end)
    {
        let (at, _) = characters.find(|(_, next)| *next == wanted)?;
        found.end = at + wanted.len_utf8();
        if offset <= part.start {
            found.start = if offset < part.start { found.end } else { at };
        }
    }
    Some(found)
}
