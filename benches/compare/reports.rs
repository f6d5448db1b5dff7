//! The `llrp` crate's tag report decoder beside sllurp's.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use llrp::{Codec, ReportWriter, TagRead, Version};
use tokio_util::codec::Decoder;

use crate::measure::{self, header};
use crate::python;

const MESSAGES: u32 = 4000;
const TAGS_PER_MESSAGE: u32 = 50;
/// Each side decodes the stream this often, and its quickest round counts.
const ROUNDS: usize = 5;
const READS: f64 = (MESSAGES * TAGS_PER_MESSAGE) as f64;

pub fn compare() -> Result<()> {
    let stream = stream()?;
    let mut seconds = f64::MAX;
    // One thread that never waits, so the shortest time on the wall is its CPU time.
    for _ in 0..ROUNDS {
        let mut buffer = stream.clone();
        let start = Instant::now();
        black_box(sum_of_fields(&mut buffer)?);
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    let (ours, theirs) = (READS / seconds, sllurp_reads_per_second()?);
    header(&["", "Reads a CPU s"]);
    println!(
        "| llrp | {ours:.0} |\n| sllurp | {theirs:.0} |\n\n{:.0} times as fast",
        ours / theirs
    );
    Ok(())
}

/// Not counting Python's start, and having checked that it reads what the `llrp` crate reads.
pub fn sllurp_reads_per_second() -> Result<f64> {
    let mut stream = stream()?;
    let (python, file) = (
        python::install("sllurp==3.0.5")?,
        measure::write("reports.llrp", &stream)?,
    );
    let expected = format!("{READS} {}", sum_of_fields(&mut stream)?);
    let mut least = f64::MAX;
    for _ in 0..ROUNDS {
        measure::run(&python, &[&python::driver("decode_reports.py"), &file])?;
        let printed = fs::read_to_string(measure::output())?;
        let (answer, seconds) = printed
            .trim()
            .rsplit_once(' ')
            .context("sllurp printed nothing")?;
        ensure!(
            answer == expected,
            "sllurp's reads and their sum are {answer}, not {expected}"
        );
        least = least.min(seconds.parse()?);
    }
    Ok(READS / least)
}

fn stream() -> Result<BytesMut> {
    let (mut stream, mut random) = (BytesMut::new(), fastrand::Rng::with_seed(1));
    for id in 0..MESSAGES {
        let mut report = ReportWriter::new(&mut stream, Version::V1_0_1, id);
        for _ in 0..TAGS_PER_MESSAGE {
            let epc = random.u128(..).to_be_bytes();
            let time = crate::sensors::ORIGIN_MS * 1000 + random.u64(..1_000_000_000);
            let mut read = TagRead::new(&epc[..12]);
            read.antenna = Some(random.u16(1..=4));
            read.peak_rssi = Some(random.i8(-80..-30));
            read.channel = Some(random.u16(1..=50));
            read.first_seen_utc = Some(time);
            read.last_seen_utc = Some(time + random.u64(..50_000));
            read.seen_count = Some(random.u16(1..10));
            report.push(&read)?;
        }
    }
    Ok(stream)
}

/// Modulo 2⁶⁴, so that every field has to be decoded and a wrong one shows.
fn sum_of_fields(stream: &mut BytesMut) -> Result<u64> {
    let (mut codec, mut sum) = (Codec::default(), 0u64);
    while let Some(frame) = codec.decode(stream)? {
        for read in frame.tag_reads() {
            let read = read?;
            let fields = [
                read.epc.last_chunk().copied().map(u64::from_be_bytes),
                read.antenna.map(u64::from),
                read.peak_rssi.map(|rssi| i64::from(rssi).cast_unsigned()),
                read.channel.map(u64::from),
                read.first_seen_utc,
                read.last_seen_utc,
                read.seen_count.map(u64::from),
            ];
            sum = fields
                .iter()
                .fold(sum, |sum, field| sum.wrapping_add(field.unwrap_or(0)));
        }
    }
    Ok(sum)
}
