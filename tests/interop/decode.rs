//! `decode` and `replay` on other people's captures, and on files that Wireshark's tools wrote.

use std::process::Command;

use llrp::{Frame, Header};
use serde_json::Value;

use crate::corpus;
use crate::support::{Folder, Running};
use crate::wireshark::write_capture;

/// The files of frames that have their reads beside them, as tshark decoded them.
const WITH_READS: [(&str, &str); 6] = [
    ("edgex/reports", "jsonl"),
    ("llrp-rs/all", "jsonl"),
    ("ltk/dx101_a", "jsonl"),
    ("ltk/dx101_b", "jsonl"),
    ("ltk/dx101_c", "jsonl.gz"),
    ("ltk/dx101_e", "jsonl"),
];

const WIRE_FIELDS: [&str; 6] = [
    "frame",
    "antenna",
    "peak_rssi",
    "first_seen_utc_us",
    "last_seen_utc_us",
    "seen_count",
];

fn frames_path(name: &str) -> String {
    corpus(&format!("llrp/{name}.llrp")).display().to_string()
}

fn frames(name: &str) -> Vec<Frame> {
    let bytes = std::fs::read(frames_path(name)).unwrap();
    let mut rest = bytes.as_slice();
    let cut = || rest.split_off(..Header::parse(rest).ok()?.len);
    std::iter::from_fn(cut)
        .map(|frame| Frame::new(frame.to_vec()).unwrap())
        .collect()
}

#[track_caller]
fn assert_reads_match(file: &str, name: &str, extension: &str) {
    let expected = corpus(&format!("llrp/{name}.reads.{extension}"));
    let expected = Running::start(Command::new("gzip").arg("-dcf").arg(expected))
        .wait()
        .exited(0)
        .stdout;
    let reads = Folder::with(&[])
        .run(["decode", "--reads", file])
        .exited(0)
        .records("read");
    assert_eq!(reads.len(), expected.lines().count(), "{name}");
    for (read, expected) in reads.iter().zip(expected.lines()) {
        let expected: Value = serde_json::from_str(expected).unwrap();
        assert_eq!(
            read["epc"],
            expected["epc"].as_str().unwrap().to_uppercase(),
            "{name}"
        );
        for field in WIRE_FIELDS {
            assert_eq!(read[field], expected[field], "{name}: {field} of {read}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn reads_are_those_that_tshark_found() {
    for (name, extension) in WITH_READS {
        assert_reads_match(&frames_path(name), name, extension);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_frame_decodes_and_encodes_to_the_same_bytes() {
    for name in WITH_READS
        .map(|(name, _)| name)
        .into_iter()
        .chain(["edgex/responses"])
    {
        let frames = frames(name);
        for (number, frame) in frames.iter().enumerate() {
            let encoded = frame.decode().unwrap().to_bytes().unwrap();
            assert!(
                encoded == frame.as_bytes(),
                "{name}: frame {number} has changed"
            );
        }
        let decode = Folder::with(&[])
            .run(["decode", &frames_path(name)])
            .exited(0);
        assert_eq!(decode.records("message").len(), frames.len(), "{name}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn captures_in_each_format_give_the_same_reads() {
    let name = "ltk/dx101_a";
    let bytes = std::fs::read(frames_path(name)).unwrap();
    for options in [
        "-F pcap -T 5084,40000",
        "-F nsecpcap -T 15084,40000",
        "-F pcapng -T 5084,40000",
        "-F pcapng -6 fd00::1,fd00::2 -T 40000,5084",
    ] {
        let folder = Folder::with(&[]);
        let capture = write_capture(&folder, bytes.chunks(333), options);
        assert_reads_match(capture.to_str().unwrap(), name, "jsonl");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_itemtest_export_replays_in_full() {
    let site = r#"
reader = [{ name = "tunnel", address = "192.168.68.100" }]
output = [{ url = "stdout:", records = ["read"] }]
"#;
    let export = corpus("itemtest/Sample_ItemTest.csv");
    let text = std::fs::read_to_string(&export).unwrap();
    let replay = Folder::with(&[("site.toml", site)])
        .run(["replay", "--config", "site.toml", export.to_str().unwrap()])
        .exited(0);
    let reads = replay.records("read");
    assert_eq!(
        reads.len(),
        text.lines().filter(|line| !line.starts_with("//")).count()
    );
    assert_eq!(reads[1]["time"], "2025-10-20T17:25:39.249766Z");
    assert_eq!(reads[1]["reader"], "tunnel");
    assert_eq!(reads[1]["antenna"], 3);
    assert_eq!(reads[1]["rssi"], -54.5);
}
