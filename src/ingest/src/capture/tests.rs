use std::io::Cursor;
use std::ops::Range;

use etherparse::PacketBuilder;
use llrp::Message;
use llrp::message::{Keepalive, RoAccessReport};
use llrp::parameter::{Epc96, TagReportData};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriter};
use proptest::prelude::*;

use super::*;

/// Close to the point where sequence numbers wrap around.
const ORIGIN: u32 = u32::MAX - 50;

/// The length of each frame of [`reports`].
const REPORT: usize = 27;

/// Reports whose message ids count from 0.
fn reports(count: u32) -> Vec<u8> {
    let report = |id| {
        let tag = TagReportData::default().epc(Epc96([0x30; 12]));
        let report = RoAccessReport::default().tags(vec![tag]);
        Message::new(id, report).to_bytes().unwrap()
    };
    (0..count).flat_map(report).collect()
}

#[derive(Clone, Default)]
struct Tcp {
    from_client: bool,
    port: u16,
    sequence: u32,
    syn: bool,
    fin: bool,
    ack: Option<u32>,
    payload: Vec<u8>,
}

impl Tcp {
    fn syn() -> Self {
        Self {
            syn: true,
            port: llrp::PORT,
            sequence: ORIGIN - 1,
            ..Self::default()
        }
    }

    fn data(stream: &[u8], range: Range<usize>) -> Self {
        Self {
            port: llrp::PORT,
            sequence: ORIGIN.wrapping_add(range.start as u32),
            payload: stream[range].to_vec(),
            ..Self::default()
        }
    }

    fn ack(offset: usize) -> Self {
        let ack = Some(ORIGIN.wrapping_add(offset as u32));
        Self {
            from_client: true,
            port: llrp::PORT,
            ack,
            ..Self::default()
        }
    }

    fn ip_packet(&self, v6: bool) -> Vec<u8> {
        let mut ends = [(1, self.port), (2, 40_000)];
        ends.rotate_left(self.from_client.into());
        let [(source, source_port), (destination, destination_port)] = ends;
        let ip = match v6 {
            true => PacketBuilder::ipv6([source; 16], [destination; 16], 64),
            false => PacketBuilder::ipv4([source; 4], [destination; 4], 64),
        };
        let mut tcp = ip.tcp(source_port, destination_port, self.sequence, 1000);
        if self.syn {
            tcp = tcp.syn();
        }
        if self.fin {
            tcp = tcp.fin();
        }
        if let Some(ack) = self.ack {
            tcp = tcp.ack(ack);
        }
        let mut packet = Vec::new();
        tcp.write(&mut packet, &self.payload).unwrap();
        packet
    }
}

fn pcap_of(datalink: DataLink, packets: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let header = PcapHeader {
        datalink,
        ..PcapHeader::default()
    };
    let mut writer = PcapWriter::with_header(Vec::new(), header).unwrap();
    for (second, packet) in (0..).zip(packets) {
        let packet = PcapPacket::new(Duration::from_secs(second), packet.len() as u32, packet);
        writer.write_packet(&packet.unwrap()).unwrap();
    }
    writer.into_inner()
}

fn pcap(segments: &[Tcp]) -> Vec<u8> {
    pcap_of(
        DataLink::RAW,
        segments.iter().map(|tcp| tcp.ip_packet(false)),
    )
}

/// Each frame as its message id, and each message as it reads.
fn read(file: Vec<u8>) -> Vec<String> {
    let format = Format::of(&file).unwrap_or(Format::Frames);
    let show = |item| match item {
        Item::Frame(frame, _) => frame.header().id.to_string(),
        Item::Fault(fault) => format!("fault: {fault}"),
        Item::Notice(notice) => format!("notice: {notice}"),
    };
    let items = Capture::new(format, Box::new(Cursor::new(file))).map(show);
    items
        .map(|text| text.replace(" from 1.1.1.1:5084 to 2.2.2.2:40000", ""))
        .collect()
}

fn ids(range: Range<u32>) -> Vec<String> {
    range.map(|id| id.to_string()).collect()
}

#[test]
fn every_link_type_and_both_ip_versions_are_read() {
    for (v6, ether_type) in [(false, [0x08, 0x00]), (true, [0x86, 0xDD])] {
        let macs = [7; 12];
        for (link, header) in [
            (DataLink::ETHERNET, [&macs[..], &ether_type].concat()),
            (
                DataLink::ETHERNET,
                [&macs[..], &[0x81, 0, 0, 5], &ether_type].concat(),
            ),
            (
                DataLink::ETHERNET,
                [&macs[..], &[0x88, 0xA8, 0, 5, 0x81, 0, 0, 6], &ether_type].concat(),
            ),
            (DataLink::LINUX_SLL, [&[0; 14][..], &ether_type].concat()),
            (DataLink::LINUX_SLL2, [&ether_type[..], &[0; 18]].concat()),
            (DataLink::NULL, vec![2, 0, 0, 0]),
            (DataLink::RAW, vec![]),
        ] {
            // Ethernet pads short packets, and the padding is no part of the stream.
            let stream = reports(2);
            let wrap = |range| {
                [
                    header.clone(),
                    Tcp::data(&stream, range).ip_packet(v6),
                    vec![0; 6],
                ]
                .concat()
            };
            let file = pcap_of(link, [0..3, 3..stream.len()].map(wrap));
            assert_eq!(read(file), ids(0..2), "{link:?} {header:?}");
        }
    }
}

#[test]
fn a_capture_may_start_in_the_middle_of_a_frame() {
    let stream = reports(3);
    assert_eq!(
        read(pcap(&[
            Tcp::data(&stream, 7..30),
            Tcp::data(&stream, 30..stream.len())
        ])),
        [
            "notice: packet 2, byte 20: skipped 20 bytes to reach the first whole frame",
            "1",
            "2"
        ]
    );
}

#[test]
fn a_hole_costs_only_the_frames_that_it_touches() {
    let stream = reports(4);
    let segments = [
        Tcp::data(&stream, 0..30),
        Tcp::data(&stream, 60..stream.len()),
    ];
    let expected = [
        "0",
        "fault: packet 2, byte 30: the capture lacks 30 bytes here",
        "notice: packet 2, byte 81: going on at the next frame, 51 bytes later",
        "3",
    ];
    assert_eq!(read(pcap(&segments)), expected);

    // An acknowledgement ends the wait, so the frames keep their place among those of others.
    let payload = Message::new(9, Keepalive::default())
        .to_bytes()
        .unwrap()
        .into();
    let reply = Tcp {
        payload,
        ..Tcp::ack(stream.len())
    };
    let file = pcap(&[&segments[..], &[reply]].concat());
    assert_eq!(read(file), [&expected[..], &["9"]].concat());
}

#[test]
fn a_hole_before_the_end_of_a_connection_is_reported() {
    let stream = reports(2);
    let fin = Tcp {
        fin: true,
        ..Tcp::data(&stream, 2 * REPORT..2 * REPORT)
    };
    assert_eq!(
        read(pcap(&[Tcp::data(&stream, 0..REPORT), fin])),
        [
            "0",
            "fault: packet 2, byte 27: the capture lacks 27 bytes here"
        ]
    );
}

#[test]
fn a_new_connection_may_reuse_the_ports() {
    let stream = reports(2);
    let moved = |tcp: Tcp| Tcp {
        sequence: tcp.sequence - 1000,
        ..tcp
    };
    let (first, second) = (Tcp::data(&stream, 0..30), Tcp::data(&stream, 0..2 * REPORT));
    assert_eq!(
        read(pcap(&[Tcp::syn(), first, moved(Tcp::syn()), moved(second)])),
        [
            "0",
            "fault: packet 2, byte 27: the frame is cut short: 3 of 10 bytes",
            "0",
            "1"
        ]
    );
}

#[test]
fn llrp_is_found_on_any_port_and_other_traffic_is_passed_over() {
    let on = |port, bytes: &[u8]| Tcp {
        port,
        ..Tcp::data(bytes, 0..bytes.len())
    };
    let web = on(80, b"HTTP/1.1 200 OK\r\n\r\n\x04\x3D\0\0\0\x20 and so on");
    assert_eq!(
        read(pcap(&[web.clone(), on(15_084, &reports(2))])),
        ids(0..2)
    );
    assert_eq!(
        read(pcap(&[web])),
        ["fault: there is no LLRP in this capture"]
    );
    assert!(read(pcap(&[on(llrp::TLS_PORT, b"\x16\x03\x03")]))[0].contains("encrypted"));
}

#[test]
fn damaged_files_give_what_comes_before_the_damage() {
    let stream = reports(2);
    let mut file = pcap(&[
        Tcp::data(&stream, 0..REPORT),
        Tcp::data(&stream, REPORT..2 * REPORT),
    ]);
    file.pop();
    assert_eq!(
        read(file),
        [
            "0",
            "fault: packet 2: it is cut short, or its length is wrong"
        ]
    );

    let mut packet = Tcp::data(&stream, 0..2 * REPORT).ip_packet(false);
    packet.pop();
    let items = read(pcap_of(DataLink::RAW, [packet]));
    assert_eq!(items[0], "0");
    assert!(items[1].contains("tcpdump -s 0"), "{items:?}");

    assert!(read(pcap_of(DataLink::PPP, [vec![0; 60]]))[0].contains("link type PPP"));
}

#[test]
fn a_wrong_length_costs_one_frame() {
    for (byte, cause) in [(2, "a frame cannot be"), (3, "the frame is cut short")] {
        let mut stream = reports(3);
        stream[REPORT + byte] = 0x7F;
        let items = read(stream);
        assert!(
            items[1].starts_with(&format!("fault: byte 27: {cause}")),
            "{items:?}"
        );
        assert_eq!([&items[0], &items[3]], ["0", "2"]);
    }
}

#[test]
fn a_hole_that_is_never_filled_does_not_hold_the_whole_file() {
    /// Each costs hundreds of bytes to hold, so these are more than may be held.
    const SEGMENTS: u32 = 300_000;

    let (mut connections, mut items) = (Connections::default(), Items::new());
    let mut bytes = Tcp::data(&[0], 0..1).ip_packet(false);
    let found = (0..SEGMENTS).any(|number| {
        bytes[24..28].copy_from_slice(&(2 * number).to_be_bytes());
        let (number, time, link) = (number.into(), Duration::ZERO, DataLink::RAW);
        connections.take(
            &container::Captured {
                number,
                time,
                link,
                bytes: &bytes,
            },
            &mut items,
        );
        !items.is_empty()
    });
    assert!(found);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn segments_may_be_split_repeated_overlapped_and_reordered(seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let stream = reports(8);
        let mut segments = Vec::new();
        let mut start = 0;
        while start < stream.len() {
            let end = stream.len().min(start + random.usize(1..50));
            segments.push(Tcp::data(&stream, start..end));
            if random.bool() {
                segments.push(Tcp::data(&stream, random.usize(..=start)..random.usize(start..=stream.len())));
            }
            start = end;
        }
        random.shuffle(&mut segments);
        segments.insert(0, Tcp::syn());
        prop_assert_eq!(read(pcap(&segments)), ids(0..8));
    }

    #[test]
    fn damage_never_causes_a_panic(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8)) {
        let stream = reports(4);
        let segments = [Tcp::syn(), Tcp::data(&stream, 40..108), Tcp::ack(10), Tcp::data(&stream, 0..40)];
        for mut file in [pcap(&segments), stream] {
            for (at, byte) in &damage {
                *at.get_mut(&mut file) = *byte;
            }
            prop_assert!(!read(file).is_empty());
        }
    }
}

/// The bytes of the frames in some text, and the faults.
fn in_hex(text: &str) -> (Vec<u8>, Vec<String>) {
    let lines = Vec::from_iter((1..).zip(text.lines().map(String::from)));
    let (mut bytes, mut faults) = (Vec::new(), Vec::new());
    for item in Capture::of_hex(lines.into_iter()) {
        match item {
            Item::Frame(frame, _) => bytes.extend(frame.as_bytes()),
            Item::Fault(fault) => faults.push(fault),
            Item::Notice(_) => {}
        }
    }
    (bytes, faults)
}

fn hex(bytes: &[u8], between: &str) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(between)
}

#[test]
fn hex_is_found_in_dumps_and_logs() {
    type Layout = fn(usize, &[u8]) -> String;

    let stream = reports(3);
    let layouts: [(usize, Layout); 11] = [
        (REPORT, |_, row| hex(row, "")),
        (8, |_, row| hex(row, " ").to_uppercase()),
        (12, |_, row| format!("  0x{},", hex(row, ", 0x"))),
        (REPORT, |_, row| format!("12:00:01 rx {}", hex(row, ":"))),
        (REPORT, |_, row| format!("\\x{}", hex(row, "\\x"))),
        (REPORT, |_, row| {
            format!("got 27 bytes: b'{}'\ntag {}", hex(row, ""), "30".repeat(12))
        }),
        (20, |_, row| {
            format!("1773756000 recv {}\nwaiting for 31", hex(row, ""))
        }),
        (16, |at, row| {
            let words = Vec::from_iter(row.chunks(2).map(|word| hex(word, ""))).join(" ");
            format!("{at:08x}: {words:39}  0000")
        }),
        (16, |at, row| {
            let halves = Vec::from_iter(row.chunks(8).map(|half| hex(half, " "))).join("  ");
            format!("{at:08x}  {halves:48}  |00|")
        }),
        (16, |at, row| {
            format!("{at:04x}   {:47}   00", hex(row, " "))
        }),
        (16, |at, row| {
            format!("12:00:01 DEBUG {at:04x}: {:47}  ..", hex(row, " "))
        }),
    ];
    for (width, layout) in layouts {
        let rows = stream.chunks(width).enumerate();
        let text = String::from_iter(rows.map(|(index, row)| layout(index * width, row) + "\n"));
        assert_eq!(in_hex(&text), (stream.clone(), Vec::new()), "{text}");
    }
}

#[test]
fn a_bad_line_of_hex_is_named_and_costs_only_itself() {
    let report = reports(1);
    let good = hex(&report, "");
    for bad in [
        format!("rx {}...", &good[..31]),
        format!("ff{}", &good[2..]),
    ] {
        let (bytes, faults) = in_hex(&format!("{good}\n{bad}\n{good}"));
        assert_eq!(bytes, report.repeat(2));
        assert!(
            matches!(&faults[..], [only] if only.starts_with("line 2: ")),
            "{faults:?}"
        );
    }
}
