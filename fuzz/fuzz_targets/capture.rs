//! Any file is read to its end, and gives no more frames than it has bytes for.

#![no_main]

#[path = "../../src/ingest/src/capture/mod.rs"]
mod capture;

use std::io::Cursor;

use capture::{Capture, Format, Item};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|file: &[u8]| {
    let format = Format::of(file).unwrap_or(Format::Frames);
    let mut framed = 0;
    for item in Capture::new(format, Box::new(Cursor::new(file.to_vec()))) {
        match item {
            Item::Frame(frame, place) => {
                framed += frame.as_bytes().len();
                if format == Format::Frames {
                    assert!(file[place.offset as usize..].starts_with(frame.as_bytes()));
                }
            }
            Item::Fault(message) | Item::Notice(message) => assert!(!message.is_empty()),
        }
    }
    assert!(framed <= file.len());

    let text = String::from_utf8_lossy(file);
    let lines = Vec::from_iter((1..).zip(text.lines().map(String::from)));
    let frames = Capture::of_hex(lines.into_iter()).filter(|item| matches!(item, Item::Frame(..)));
    assert!(frames.count() <= file.len());
});
