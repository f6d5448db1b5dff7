//! Any frame is decoded or refused. What decodes survives a round trip, and the quick path finds
//! the same tags in it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use llrp::{Body, Frame, Header};

fuzz_target!(|input: &[u8]| {
    if input.len() < Header::LEN {
        return;
    }
    // A header that gives the wrong length would stop nearly every input at the door.
    let mut bytes = input.to_vec();
    bytes[2..6].copy_from_slice(&(input.len() as u32).to_be_bytes());
    let frame = Frame::new(bytes).expect("the length is right");

    let reads: Vec<_> = frame.tag_reads().collect();
    let message = match frame.decode() {
        Ok(message) => message,
        Err(error) => return assert!(error.offset <= input.len(), "{error}"),
    };
    serde_json::to_vec(&message).expect("every message has a JSON form");
    let encoded = message.to_bytes().expect("it fitted a frame before");
    let again = Frame::new(encoded).and_then(|frame| frame.decode());
    assert_eq!(again.as_ref(), Ok(&message));

    if let Body::RoAccessReport(report) = message.body {
        assert_eq!(reads.iter().flatten().count(), report.tags.len());
    }
});
