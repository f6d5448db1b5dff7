use std::f32::consts::{PI, TAU};

use bytes::BytesMut;
use serde_json::json;
use tokio_util::codec::Decoder;

use crate::message::*;
use crate::parameter::*;
use crate::*;

const EPC: &str = "8D 3074257BF7194E4000001A85";

fn unhex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

fn tlv(kind: u16, body: &str) -> String {
    format!("{kind:04X}{:04X}{body}", unhex(body).len() + 4)
}

fn frame(kind: u16, body: &str) -> Frame {
    let len = unhex(body).len() + Header::LEN;
    Frame::new(unhex(&format!(
        "{:04X}{len:08X}00000007{body}",
        0x400 | kind
    )))
    .unwrap()
}

fn report(tags: &[&str]) -> Frame {
    frame(
        61,
        &tags.iter().map(|tag| tlv(240, tag)).collect::<String>(),
    )
}

#[test]
fn vendor_fields_come_in_their_units() {
    let impinj = |subtype: u32, data| tlv(1023, &format!("0000651A{subtype:08X}{data}"));
    let fields = [
        impinj(55, "0002E2801105"),
        impinj(56, "0800"),
        impinj(57, "E9B2"),
        impinj(68, "FFE8"),
    ];
    let zebra = "03FF 000E 000000A1 000002C5 A0D4";
    let frame = report(&[
        &format!("{EPC} 86C7 {}", fields.concat()),
        &format!("{EPC} 86C7 {zebra}"),
    ]);
    let reads: Vec<_> = frame.tag_reads().map(Result::unwrap).collect();

    assert_eq!(
        (reads[0].rssi(), reads[0].doppler),
        (Some(-57.1), Some(-1.5))
    );
    assert_eq!(reads[0].tid, Some(&[0xE2, 0x80, 0x11, 0x05][..]));
    assert!((reads[0].phase.unwrap() - PI).abs() < 1e-5);
    assert_eq!(reads[1].rssi(), Some(-57.0));
    assert!((reads[1].phase.unwrap() - (TAU - 24364.0 / 32768.0 * PI)).abs() < 1e-5);

    let mut bytes = BytesMut::new();
    ReportWriter::new(&mut bytes, Version::V1_0_1, 7)
        .push(&reads[0])
        .unwrap();
    assert_eq!(
        bytes,
        report(&[&format!("{EPC} 86C7 {}", fields.concat())]).as_bytes()
    );
}

#[test]
fn odd_parameters_cost_neither_the_tag_nor_its_bytes() {
    let short_rssi = tlv(1023, "0000651A 00000039 E9");
    let (headless, unknown) = (tlv(1023, "0000"), tlv(900, "BEEF"));
    let frame = report(&[&format!(
        "{unknown} 86C7 {EPC} {short_rssi} {headless} 810002 810002"
    )]);

    let read = frame.tag_reads().next().unwrap().unwrap();
    assert_eq!(
        (read.epc_bits, read.antenna, read.rssi()),
        (96, Some(2), Some(-57.0))
    );
    assert_eq!(
        frame.decode().unwrap().to_bytes().unwrap(),
        frame.as_bytes()
    );
}

#[test]
fn a_broken_tag_costs_only_its_later_fields() {
    let frame = report(&[
        &format!("{EPC} 810001 FF00 86C7"),
        "810002",
        &format!("{EPC} 810003"),
    ]);
    let items: Vec<_> = frame
        .tag_reads()
        .map(|item| {
            item.map(|read| read.antenna)
                .map_err(|error| error.to_string())
        })
        .collect();
    let at = "of the frame in RO_ACCESS_REPORT/TagReportData";
    assert_eq!(
        items,
        [
            Ok(Some(1)),
            Err(format!("unknown type-value parameter 127, at byte 30 {at}")),
            Err(format!("the parameter Epc is missing, at byte 38 {at}")),
            Ok(Some(3)),
        ]
    );
}

#[test]
fn an_error_gives_its_offset_and_path() {
    let frame = frame(
        63,
        &tlv(246, &(tlv(128, "0000000000000001") + &tlv(248, "00"))),
    );
    assert_eq!(
        frame.decode().unwrap_err().to_string(),
        "the field `port` is cut short, at byte 30 of the frame in \
         READER_EVENT_NOTIFICATION/ReaderEventNotificationData/GPIEvent"
    );
}

#[test]
fn reserved_bits_are_ignored() {
    let decode = |kind, flags| {
        frame(3, &format!("7F {}", tlv(kind, flags)))
            .decode()
            .unwrap()
    };
    assert_eq!(decode(0x7C00 | 219, "0001 FF"), decode(219, "0001 80"));
}

#[test]
fn nesting_is_capped() {
    let decode = |depth| {
        let errors = (1..depth).fold(String::new(), |inner, _| {
            tlv(289, &format!("00B1 00C8 {inner}"))
        });
        frame(100, &tlv(287, &format!("0064 0000 {errors}")))
            .decode()
            .map(drop)
            .map_err(|error| error.kind)
    };
    assert_eq!(decode(MAX_DEPTH), Ok(()));
    assert_eq!(decode(MAX_DEPTH + 1), Err(DecodeErrorKind::TooDeep));
}

#[test]
fn an_impossible_length_is_refused_from_the_header_alone() {
    for len in [0, 9, MAX_FRAME_LEN as u32 + 1, u32::MAX] {
        let mut stream =
            BytesMut::from(&unhex(&format!("043E0000000A00000001 043D{len:08X}00000002"))[..]);
        let mut decoded = Vec::new();
        let each = Codec::new().decode_each(&mut stream.clone(), |it| decoded.push(it.decode()));
        assert!(matches!(decoded[..], [Ok(Message { id: 1, .. })]));
        assert!(matches!(
            each,
            Err(CodecError::Framing { position: 10, .. })
        ));

        let mut codec = Codec::new();
        assert!(codec.decode(&mut stream).unwrap().is_some());
        let Err(CodecError::Framing {
            position: 10,
            error,
        }) = codec.decode(&mut stream)
        else {
            panic!("{len} was accepted");
        };
        assert_eq!(error.kind, DecodeErrorKind::FrameLength(len));
    }
}

#[test]
fn what_is_too_long_to_encode_leaves_the_buffer_alone() {
    let status = LlrpStatus::default().description("x".repeat(70_000).into());
    let mut out = BytesMut::from(&b"before"[..]);
    let error = Message::new(1, ErrorMessage::default().status(status))
        .encode(&mut out)
        .unwrap_err();
    assert_eq!((error.name, &out[..]), ("LLRPStatus", &b"before"[..]));
}

/// The layouts of 1.1 that no capture at hand has.
#[test]
fn version_1_1_layouts_are_the_standards() {
    let ro_spec = RoSpec::default().specs([LoopSpec::default().count(3).into()]);
    let bytes = Message::new(1, AddRoSpec::default().ro_spec(ro_spec))
        .to_bytes()
        .unwrap();
    assert!(bytes.ends_with(&unhex("0163 0008 00000003")));

    let permalock = C1G2BlockPermalock::default()
        .id(1)
        .bank(MemoryBank::USER)
        .pointer(2)
        .mask(vec![0x8000]);
    let command = AccessCommand::default().operations([permalock.into()]);
    let add = AddAccessSpec::default().access_spec(AccessSpec::default().command(command));
    let bytes = Message::new(1, add).to_bytes().unwrap();
    assert!(bytes.ends_with(&unhex("0166 0011 0001 00000000 C0 0002 0001 8000")));
}

#[test]
fn json_names_what_is_known_and_keeps_the_rest() {
    let frame = report(&[&format!(
        "{EPC} 810002 {} {}",
        tlv(1023, "0000651A 00000039 E9B2"),
        tlv(900, "BEEF")
    )]);
    let tag = json!({
        "epc": {"epc96": "3074257BF7194E4000001A85"},
        "antenna": 2,
        "custom": [{"vendor": 25882, "subtype": 57, "data": "E9B2", "ImpinjPeakRSSI": {"centi_dbm": -5710}}],
        "unknown": [{"type": 900, "data": "BEEF"}],
    });
    assert_eq!(
        serde_json::to_value(frame.decode().unwrap()).unwrap(),
        json!({"message": "RO_ACCESS_REPORT", "version": "1.0.1", "message_id": 7, "body": {"tags": [tag]}})
    );
}
