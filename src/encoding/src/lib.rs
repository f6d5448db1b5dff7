//! Text as editors and spreadsheets save it, read as UTF-8.
//!
//! There are two steps, so that a file can be streamed: [`transcode`] turns UTF-16 into UTF-8, and
//! [`decode_lines`] takes any line that is still not UTF-8 for Windows-1252. [`decode`] does both
//! for text that is all in memory.

pub mod cells;
pub mod sheet;

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The length of the longest byte-order mark.
const HEAD_BYTES: u64 = 3;

/// Whether text that begins with `head` is UTF-16.
pub fn is_utf16(head: &[u8]) -> bool {
    utf16(head).is_some()
}

/// No detector in the `encoding_rs` family knows UTF-16 without a byte-order mark. Every format
/// that is read here begins with an ASCII character, whose other byte is then zero.
fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [b'\t'..=0xFF, 0, ..] => Some(UTF_16LE),
        [0, b'\t'..=0xFF, ..] => Some(UTF_16BE),
        _ => Some(Encoding::for_bom(head)?.0).filter(|&marked| marked != UTF_8),
    }
}

/// Streams `source` without its byte-order mark, and as UTF-8 if it is UTF-16. Other bytes pass
/// unchanged, so give whole lines of the result to [`decode_lines`].
pub fn transcode<R: Read>(mut source: R) -> io::Result<impl Read + use<R>> {
    let mut head = Vec::new();
    source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(utf16(&head))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(Cursor::new(head).chain(source)))
}

/// Takes each line that is not UTF-8 for Windows-1252, as Excel saves it in the West. Also gives
/// the index of the first such line.
pub fn decode_lines(bytes: &[u8]) -> (Cow<'_, str>, Option<usize>) {
    if let Ok(text) = str::from_utf8(bytes) {
        return (text.into(), None);
    }
    let (mut text, mut first) = (String::new(), None);
    for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
        match str::from_utf8(line) {
            Ok(valid) => text.push_str(valid),
            Err(_) => {
                text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0);
                first.get_or_insert(index);
            }
        }
    }
    (text.into(), first)
}

/// The index of the first line that is neither UTF-8 nor, by its looks, Windows-1252.
pub fn first_mixed_line(bytes: &[u8]) -> Option<usize> {
    let is_mixed = |line: &[u8]| {
        str::from_utf8(line).is_err() && line.utf8_chunks().any(|it| !it.valid().is_ascii())
    };
    let lines = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    (lines.split(|&byte| byte == b'\n').position(is_mixed)).filter(|_| !is_utf16(bytes))
}

/// Decodes a whole file or message.
pub fn decode(bytes: &[u8]) -> String {
    let mut transcoded = Vec::with_capacity(bytes.len());
    transcode(bytes)
        .and_then(|mut reader| reader.read_to_end(&mut transcoded))
        .expect("reading from memory cannot fail");
    String::from_utf8(transcoded).unwrap_or_else(|error| decode_lines(error.as_bytes()).0.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(text: &str) -> Vec<Vec<u8>> {
        let utf16 =
            |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        let marked = format!("\u{FEFF}{text}");
        vec![
            text.into(),
            marked.as_str().into(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            WINDOWS_1252.encode(text).0.into(),
        ]
    }

    #[test]
    fn text_decodes_however_it_was_saved() {
        for text in ["", "t", "tür\n5 €\n"] {
            for bytes in saved(text) {
                assert_eq!(decode(&bytes), text, "{bytes:02X?}");
            }
        }
    }

    #[test]
    fn only_the_lines_that_are_not_utf8_are_windows_1252() {
        let (text, first) = decode_lines(b"t\xC3\xBCr\nt\xFCr\n\x80");
        assert_eq!((&*text, first), ("tür\ntür\n€", Some(1)));
    }

    #[test]
    fn an_endless_source_is_streamed() {
        let endless = b"\xFF\xFE".chain(io::repeat(0x4E));
        let mut start = [0; 6];
        transcode(endless).unwrap().read_exact(&mut start).unwrap();
        assert_eq!(start, "\u{4E4E}\u{4E4E}".as_bytes());
    }
}
