//! Captured LLRP, through `decode` and `replay`.

use std::time::Duration;

use etherparse::PacketBuilder;
use llrp::Message;
use llrp::message::{Keepalive, RoAccessReport};
use llrp::parameter::{AntennaId, Epc96, LastSeenUtc, PeakRssi, TagReportData};
use pcap_file::pcap::{PcapPacket, PcapWriter};
use serde_json::{Value, json};

use crate::support::Folder;

/// 2026-03-02T08:00:00Z
const START: u64 = 1_772_438_400;

const SITE: &str = r#"
reader = [{ name = "east", address = "10.0.0.1" }, { name = "west", address = "10.0.0.2" }]
output = [{ url = "stdout:", records = ["read", "late"] }]
"#;

/// A report of one tag for each time, in seconds.
fn report(times: &[u64]) -> Vec<u8> {
    let tag = |second: &u64| {
        TagReportData::default()
            .epc(Epc96([0xAB; 12]))
            .antenna(AntennaId(2))
            .peak_rssi(PeakRssi(-61))
            .last_seen_utc(LastSeenUtc(second * 1_000_000))
    };
    let report = RoAccessReport::default().tags(times.iter().map(tag).collect::<Vec<_>>());
    Message::new(1, report).to_bytes().unwrap().into()
}

/// Packets as the last byte of their source, the second of their capture and their payload.
fn pcap(packets: &[(u8, u64, Vec<u8>)]) -> Vec<u8> {
    let mut writer = PcapWriter::new(Vec::new()).unwrap();
    let mut sent = [0; 256];
    for (host, second, payload) in packets {
        let sequence = &mut sent[usize::from(*host)];
        let mut bytes = Vec::new();
        PacketBuilder::ethernet2([1; 6], [2; 6])
            .ipv4([10, 0, 0, *host], [10, 0, 0, 100], 64)
            .tcp(llrp::PORT, 40_000, *sequence, 1000)
            .write(&mut bytes, payload)
            .unwrap();
        *sequence += payload.len() as u32;
        let packet = PcapPacket::new(Duration::from_secs(*second), bytes.len() as u32, bytes);
        writer.write_packet(&packet.unwrap()).unwrap();
    }
    writer.into_inner()
}

fn readers_and_times(reads: &[Value]) -> Value {
    reads
        .iter()
        .map(|read| json!([read["reader"], read["time"]]))
        .collect()
}

#[test]
fn messages_and_reads_say_where_they_were_captured() {
    let folder = Folder::with(&[]);
    let keepalive = Message::new(7, Keepalive::default()).to_bytes().unwrap();
    folder.write(
        "capture",
        pcap(&[
            (1, START, keepalive.into()),
            (1, START + 1, report(&[5, 5])),
        ]),
    );

    let messages = folder
        .run(["decode", "capture"])
        .exited(0)
        .records("message");
    assert_eq!(
        messages[0],
        json!({
            "type": "message", "frame": 0, "captured": "2026-03-02T08:00:00.000Z",
            "source": "10.0.0.1:5084", "destination": "10.0.0.100:40000",
            "message": "KEEPALIVE", "version": "1.0.1", "message_id": 7, "body": {},
        })
    );

    let reads = folder
        .run(["decode", "--reads", "capture"])
        .exited(0)
        .records("read");
    assert_ne!(reads[0]["id"], reads[1]["id"]);
    assert_eq!(
        reads[1],
        json!({
            "type": "read", "id": reads[1]["id"], "frame": 1, "captured": "2026-03-02T08:00:01.000Z",
            "source": "10.0.0.1:5084", "time": "1970-01-01T00:00:05.000Z", "antenna": 2,
            "epc": "ABABABABABABABABABABABAB", "rssi": -61.0, "epc_bits": 96, "peak_rssi": -61,
            "last_seen_utc_us": 5_000_000,
        })
    );
}

#[test]
fn a_fault_is_placed_and_the_frames_around_it_are_printed() {
    let good = report(&[START]);
    let mut garbled = good.clone();
    // The type of the AntennaID.
    garbled[27] = 0xFF;
    let folder = Folder::with(&[]);
    folder.write("frames", [&good, &garbled, &good, &good[..20]].concat());

    let decode = folder.run(["decode", "frames"]).exited(1);
    let numbers: Value = decode
        .records("message")
        .iter()
        .map(|message| message["frame"].clone())
        .collect();
    assert_eq!(numbers, json!([0, 2]));
    for expected in [
        "frames: byte 41: unknown type-value parameter 127, at byte 27 of the frame in RO_ACCESS_REPORT/TagReportData",
        "frames: byte 123: the frame is cut short: 20 of 41 bytes",
    ] {
        assert!(decode.stderr.contains(expected), "{}", decode.stderr);
    }
}

#[test]
fn a_capture_replays_with_its_readers_known_by_address_and_their_clocks_corrected() {
    let folder = Folder::with(&[("site.toml", SITE)]);
    let year_2000 = 946_684_800;
    folder.write(
        "capture",
        pcap(&[
            (1, START, report(&[START])),
            (2, START + 1, report(&[year_2000])),
            (3, START + 2, report(&[START])),
        ]),
    );
    let replay = folder
        .run(["replay", "--config", "site.toml", "capture"])
        .exited(1);
    assert_eq!(
        readers_and_times(&replay.records("read")),
        json!([
            ["east", "2026-03-02T08:00:00.000Z"],
            ["west", "2026-03-02T08:00:01.000Z"]
        ])
    );
    assert!(
        replay
            .stderr
            .contains("no reader with the name or address `10.0.0.3`"),
        "{}",
        replay.stderr
    );
}

#[test]
fn bare_frames_replay_on_their_own_clock_as_the_reader_that_the_file_is_named_after() {
    let folder = Folder::with(&[("site.toml", SITE)]);
    for name in ["west.llrp", "frames.llrp"] {
        folder.write(
            name,
            [report(&[START + 30, START]), report(&[START + 60])].concat(),
        );
    }
    let replay = folder
        .run(["replay", "--config", "site.toml", "west.llrp"])
        .exited(0);
    assert_eq!(
        readers_and_times(&replay.records("read")),
        json!([
            ["west", "2026-03-02T08:00:00.000Z"],
            ["west", "2026-03-02T08:00:30.000Z"],
            ["west", "2026-03-02T08:01:00.000Z"]
        ])
    );
    let nameless = folder
        .run(["replay", "--config", "site.toml", "frames.llrp"])
        .exited(1);
    assert!(
        nameless.stderr.contains("name the file after its reader"),
        "{}",
        nameless.stderr
    );
}
