//! A moving window of whole lines over a text file, as UTF-8 with `\n` line ends.

use std::io::{self, Read};

use super::faults::{BadRow, FileFaults};
use tagwarden_encoding::cells::trim;

/// The first window must show what kind of file it is. Later ones are used up while still in the cache.
const FIRST_CHUNK_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 16 << 10;

/// The window stops growing here, which bounds the length of a line or JSON object.
const MOST_BYTES: usize = 16 << 20;

pub struct Lines {
    /// Absent once it has ended.
    stream: Option<Stream>,
    window: String,
    /// How much of the window has been consumed.
    at: usize,
    line: u64,
}

struct Stream {
    bytes: Box<dyn Read>,
    /// What follows the last line end read so far.
    unfinished: Vec<u8>,
    /// It is told once the lines before it have been.
    failure: Option<io::Error>,
    faults: FileFaults,
    warned_of_encoding: bool,
}

impl Lines {
    pub fn new(bytes: Box<dyn Read>, faults: FileFaults) -> io::Result<Self> {
        Ok(Self {
            stream: Some(Stream {
                bytes: Box::new(tagwarden_encoding::transcode(bytes)?),
                unfinished: Vec::new(),
                failure: None,
                faults,
                warned_of_encoding: false,
            }),
            ..Self::of("")
        })
    }

    /// Text that is all in memory.
    pub fn of(text: &str) -> Self {
        let mut window = String::new();
        append(&mut window, text);
        Self {
            stream: None,
            window,
            at: 0,
            line: 1,
        }
    }

    /// What is in the window and not yet consumed.
    #[inline]
    pub fn rest(&self) -> &str {
        &self.window[self.at..]
    }

    /// The number of the line on which [`Self::rest`] starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Whether anything is left. If so, [`Self::rest`] reaches to the end of a line at least.
    #[inline]
    pub fn fill(&mut self) -> bool {
        self.at < self.window.len() || self.extend()
    }

    /// Adds lines to the window, unless the file has ended or the window is full.
    pub fn extend(&mut self) -> bool {
        let held = self.rest().len();
        let Some(stream) = self.stream.as_mut().filter(|_| held < MOST_BYTES) else {
            return false;
        };
        self.window.drain(..self.at);
        self.at = 0;
        let next_line = self.line + count_lines(&self.window);
        let least = match self.line {
            1 => FIRST_CHUNK_BYTES,
            _ => CHUNK_BYTES,
        };
        // Doubling keeps the work linear for a caller that parses again after each extension.
        match stream.read_lines(held.max(least)) {
            Ok(bytes) if !bytes.is_empty() => {
                stream.decode(&bytes, next_line, &mut self.window);
                return true;
            }
            Ok(_) => {}
            Err(error) => stream.faults.row(BadRow {
                line: next_line,
                cause: format!("cannot read on from here: {error}"),
            }),
        }
        self.stream = None;
        false
    }

    pub fn consume(&mut self, bytes: usize) {
        self.line += count_lines(&self.rest()[..bytes]);
        self.at += bytes;
    }

    /// The first line of [`Self::rest`], without its line end.
    #[inline]
    pub fn first(&self) -> &str {
        let rest = self.rest();
        &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())]
    }

    /// Consumes the first line, which the caller knows to be `length` bytes long.
    #[inline]
    pub fn consume_line(&mut self, length: usize) {
        self.at = (self.at + length + 1).min(self.window.len());
        self.line += 1;
    }

    pub fn skip_line(&mut self) {
        self.consume_line(self.first().len());
    }
}

impl Stream {
    /// Whole lines of about `wanted` bytes, or nothing at the end of the file.
    fn read_lines(&mut self, wanted: usize) -> io::Result<Vec<u8>> {
        let mut bytes = std::mem::take(&mut self.unfinished);
        while bytes.len() < MOST_BYTES {
            self.failure.take().map_or(Ok(()), Err)?;
            let searched = bytes.len().saturating_sub(1);
            bytes.reserve(wanted);
            let mut chunk = self.bytes.by_ref().take(wanted as u64);
            match chunk.read_to_end(&mut bytes) {
                Ok(0) => return Ok(bytes),
                read => self.failure = read.err(),
            }
            // A final `\r` may be the first half of `\r\n`.
            let certain = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            if let Some(end) = memchr::memrchr2(b'\n', b'\r', &certain[searched..]) {
                self.unfinished = bytes.split_off(searched + end + 1);
                return Ok(bytes);
            }
        }
        let mebibytes = MOST_BYTES >> 20;
        Err(io::Error::other(format!(
            "the line is longer than {mebibytes} MiB"
        )))
    }

    fn decode(&mut self, bytes: &[u8], first_line: u64, window: &mut String) {
        let (text, not_utf8) = tagwarden_encoding::decode_lines(bytes);
        if let Some(index) = not_utf8
            && !std::mem::replace(&mut self.warned_of_encoding, true)
        {
            let message = "this is not UTF-8, so it is read as Windows-1252";
            self.faults.warn(first_line + index as u64, message);
        }
        append(window, &text);
    }
}

fn append(window: &mut String, text: &str) {
    let mut copied = 0;
    for at in memchr::memchr_iter(b'\r', text.as_bytes()) {
        window.push_str(&text[copied..at]);
        copied = at + 1;
        if !text[copied..].starts_with('\n') {
            window.push('\n');
        }
    }
    window.push_str(&text[copied..]);
}

fn count_lines(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}

/// A remark or a Markdown code fence. `#N/A` and `####` are a spreadsheet's errors, not remarks.
pub fn is_comment(line: &str) -> bool {
    let line = trim(line);
    line == "#"
        || ["# ", "//", "```"]
            .iter()
            .any(|mark| line.starts_with(mark))
}
