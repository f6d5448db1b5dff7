use bytes::BytesMut;
use fastrand::Rng;
use tokio_util::codec::Decoder;

use super::Sample;
use crate::message::{self, RoAccessReport};
use crate::parameter::{Custom, Epc, OpSpecResult, TagReportData};
use crate::*;

/// One message of every type.
fn messages(rng: &mut Rng) -> Vec<Message> {
    let mut bodies = message::samples(rng);
    for body in &mut bodies {
        // Its data runs to the end of the frame, so nothing can follow.
        if let Body::CustomMessage(custom) = body {
            custom.unknown.clear();
        }
    }
    let message = |body| Message {
        version: Version(rng.u8(1..=2)),
        id: rng.u32(..),
        body,
    };
    bodies.into_iter().map(message).collect()
}

fn frame(message: &Message) -> Frame {
    Frame::new(message.to_bytes().unwrap()).unwrap()
}

#[test]
fn every_message_survives_a_round_trip() {
    for seed in 0..200 {
        for message in messages(&mut Rng::with_seed(seed)) {
            assert_eq!(
                frame(&message).decode().as_ref(),
                Ok(&message),
                "seed {seed}"
            );
            assert_eq!(
                serde_json::to_value(&message).unwrap()["message"],
                message.body.name()
            );
        }
    }
}

#[test]
fn vendor_parameters_survive_a_round_trip() {
    macro_rules! check {
        ($($type:ty),*) => {$(
            for seed in 0..50 {
                let parameter = <$type>::sample(&mut Rng::with_seed(seed));
                assert_eq!(<$type>::try_from(&Custom::from(parameter.clone())), Ok(parameter));
            }
        )*};
    }
    check!(
        impinj::InventorySearchMode,
        impinj::FixedFrequencyList,
        impinj::GpiDebounce,
        impinj::LinkMonitor
    );
    check!(
        impinj::TagReportContentSelector,
        impinj::Tid,
        impinj::Phase,
        impinj::PeakRssi,
        impinj::Doppler
    );
    check!(
        zebra::AntennaConfig,
        zebra::TagReportContentSelector,
        zebra::Phase
    );
}

#[test]
fn a_stream_gives_the_same_frames_however_it_is_split() {
    let rng = &mut Rng::with_seed(1);
    let frames: Vec<Frame> = messages(rng).iter().map(frame).collect();
    let stream: Vec<u8> = frames.iter().flat_map(Frame::as_bytes).copied().collect();
    let check = |pieces: &mut dyn Iterator<Item = &[u8]>| {
        let (mut codec, mut buffer, mut found) = (Codec::new(), BytesMut::new(), Vec::new());
        let (mut other, mut shared, mut each) = (Codec::new(), BytesMut::new(), Vec::new());
        for piece in pieces {
            buffer.extend_from_slice(piece);
            found.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
            shared.extend_from_slice(piece);
            (other.decode_each(&mut shared, |it| each.push(it.clone()))).unwrap();
            assert_eq!(
                (each.len(), other.position()),
                (found.len(), codec.position())
            );
        }
        assert_eq!((&found, &each), (&frames, &frames));
        assert_eq!(codec.position(), stream.len() as u64);
    };
    for cut in 0..=stream.len() {
        check(&mut [&stream[..cut], &stream[cut..]].into_iter());
    }
    for size in 1..=64 {
        check(&mut stream.chunks(size));
    }
}

/// Whatever decodes must encode again to the same length and meaning: only reserved bits may go.
fn examine(mut bytes: Vec<u8>) -> bool {
    bytes.resize(bytes.len().max(Header::LEN), 0);
    let len = bytes.len() as u32;
    bytes[2..6].copy_from_slice(&len.to_be_bytes());
    let garbled = Frame::new(bytes).unwrap();
    assert!(garbled.tag_reads().count() <= len as usize);
    match garbled.decode() {
        Ok(message) => {
            let again = frame(&message);
            assert_eq!(again.as_bytes().len(), len as usize);
            assert_eq!(again.decode().as_ref(), Ok(&message));
            serde_json::to_string(&message).is_ok()
        }
        Err(error) => {
            assert!(
                error.offset <= len as usize && !error.path.is_empty(),
                "{error}"
            );
            false
        }
    }
}

#[test]
fn damaged_frames_give_a_message_or_a_located_error() {
    let (mut decoded, mut refused) = (0, 0);
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        for message in messages(rng) {
            let mut bytes = message.to_bytes().unwrap().to_vec();
            let at = rng.usize(..bytes.len());
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, rng.u8(..)),
                2 => bytes[at] ^= 1 << rng.u8(..8),
                _ => rng.fill(&mut bytes[at..]),
            }
            *(if examine(bytes) {
                &mut decoded
            } else {
                &mut refused
            }) += 1;
        }
    }
    assert!(
        decoded > 1000 && refused > 1000,
        "{decoded} decoded, {refused} refused"
    );
}

#[test]
fn arbitrary_bytes_end_a_stream_with_an_error() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let mut stream = BytesMut::zeroed(rng.usize(1..64));
        rng.fill(&mut stream);
        assert!(Codec::new().decode_eof(&mut stream).is_err());
        assert!(stream.capacity() < 1024);
    }
}

fn borrowed(tag: &TagReportData) -> TagRead<'_> {
    let (epc, epc_bits) = match &tag.epc {
        Epc::Epc96(epc) => (&epc.0[..], 96),
        Epc::EpcData(data) => (data.epc.as_bytes(), data.epc.bits()),
    };
    macro_rules! with {
        ($($field:ident),*) => {
            TagRead { epc, epc_bits, $($field: tag.$field.map(|value| value.0),)* ..TagRead::default() }
        };
    }
    with!(
        antenna,
        peak_rssi,
        channel,
        first_seen_utc,
        first_seen_uptime,
        last_seen_utc,
        last_seen_uptime,
        seen_count,
        ro_spec_id,
        spec_index,
        inventory_parameter_spec_id,
        access_spec_id,
        pc,
        crc
    )
}

fn id_and_success(result: &OpSpecResult) -> Option<(u16, bool)> {
    let (id, code) = match result {
        OpSpecResult::C1G2ReadOpSpecResult(it) => (it.id, it.result.0),
        OpSpecResult::C1G2WriteOpSpecResult(it) => (it.id, it.result.0),
        OpSpecResult::C1G2KillOpSpecResult(it) => (it.id, it.result.0),
        OpSpecResult::C1G2LockOpSpecResult(it) => (it.id, it.result.0),
        OpSpecResult::C1G2BlockEraseOpSpecResult(it) => (it.id, it.result.0),
        OpSpecResult::C1G2BlockWriteOpSpecResult(it) => (it.id, it.result.0),
        _ => return None,
    };
    Some((id, code == 0))
}

#[test]
fn the_borrowed_path_and_the_report_writer_agree_with_the_typed_one() {
    for seed in 0..1000 {
        let report = RoAccessReport::sample(&mut Rng::with_seed(seed));
        let expected: Vec<_> = report.tags.iter().map(borrowed).collect();
        let typed = frame(&Message::new(1, report.clone()));
        let reads = typed.tag_reads().map(Result::unwrap);
        let fields = reads.clone().map(|read| TagRead {
            from_first_result: &[],
            ..read
        });
        assert_eq!(Vec::from_iter(fields), expected);
        for (read, tag) in reads.zip(&report.tags) {
            let results = read.results().map(|it| (it.id, it.outcome.is_ok()));
            assert!(results.eq(tag.results.iter().filter_map(id_and_success)));
        }

        let mut bytes = BytesMut::new();
        let mut writer = ReportWriter::new(&mut bytes, Version::V1_0_1, 1);
        expected.iter().for_each(|read| writer.push(read).unwrap());
        let Body::RoAccessReport(written) = Frame::new(bytes).unwrap().decode().unwrap().body
        else {
            panic!("not a report");
        };
        assert_eq!(Vec::from_iter(written.tags.iter().map(borrowed)), expected);
    }
}
