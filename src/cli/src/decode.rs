//! `tagwarden decode`

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use llrp::message::AddAccessSpec;
use llrp::{Frame, Message, TagRead};
use serde::Serialize;
use tagwarden_epc::Epc;
use tagwarden_ingest::capture::{Item, Place};
use tagwarden_ingest::files::{Faults, FileFaults, Kind, Opened, Position};
use tagwarden_ingest::reader::llrp::MemoryReads;
use tagwarden_model::json::{self, Object};
use tagwarden_model::{Excerpt, Id, Span, Time};

/// Print LLRP traffic as JSON, one line a message
///
/// What cannot be decoded is reported with its place and left out, and the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A pcap, a pcapng, LLRP frames back to back, or a dump or log with their hex; `-` is stdin
    file: PathBuf,
    /// Print a `read` record for each tag in a report instead, with its fields as they were sent
    #[arg(long)]
    reads: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let name = args.file.display();
    let faults = Faults::new(|message| super::say(message));
    let capture =
        open(args, faults.in_file(&name)).with_context(|| format!("cannot decode {name}"))?;
    let mut decoder = Decoder {
        out: BufWriter::new(io::stdout().lock()),
        faults: faults.in_file(name),
        frame: 0,
        memory: BTreeMap::new(),
    };
    for item in capture {
        match item {
            Item::Frame(frame, place) if args.reads => decoder.print_reads(&frame, place)?,
            Item::Frame(frame, place) => decoder.print_message(&frame, place)?,
            Item::Fault(cause) => decoder.faults()?.file(cause),
            Item::Notice(notice) => decoder.faults()?.notice(notice),
        }
    }
    decoder.out.flush()?;
    faults.verdict()
}

fn open(args: &Args, faults: FileFaults) -> anyhow::Result<impl Iterator<Item = Item> + use<>> {
    let file = Opened::at(&args.file, &Position::default())?;
    let is_capture = matches!(file.kind, Kind::Capture(_));
    let mut items = file.into_capture(faults)?.into_iter().flatten().peekable();
    ensure!(
        is_capture || items.peek().is_some(),
        "it is neither a pcap, a pcapng nor LLRP frames, as bytes or in hex; `tagwarden replay` reads logs and recordings"
    );
    Ok(items)
}

struct Decoder {
    out: BufWriter<io::StdoutLock<'static>>,
    faults: FileFaults,
    /// How many frames came before this one.
    frame: u64,
    /// What each reader has been asked to read, by its address if the file has any.
    memory: BTreeMap<Option<SocketAddr>, MemoryReads>,
}

#[derive(Serialize)]
struct MessageLine<'a> {
    r#type: &'static str,
    frame: u64,
    #[serde(flatten)]
    origin: Option<Origin>,
    #[serde(flatten)]
    message: &'a Message,
}

/// What a packet capture knows of a frame.
#[derive(Serialize)]
struct Origin {
    captured: String,
    source: String,
    destination: String,
}

impl Origin {
    fn of(place: Place) -> Option<Self> {
        place.packet.map(|packet| Self {
            captured: (Time::default() + Span::from(packet.time)).to_string(),
            source: packet.source.to_string(),
            destination: packet.destination.to_string(),
        })
    }
}

impl Decoder {
    /// Whatever came before a fault is printed before it.
    fn faults(&mut self) -> io::Result<&FileFaults> {
        self.out.flush()?;
        Ok(&self.faults)
    }

    fn print_message(&mut self, frame: &Frame, place: Place) -> io::Result<()> {
        match frame.decode() {
            Ok(message) => {
                let line = MessageLine {
                    r#type: "message",
                    frame: self.frame,
                    origin: Origin::of(place),
                    message: &message,
                };
                serde_json::to_writer(&mut self.out, &line)?;
                self.out.write_all(b"\n")?;
            }
            Err(error) => self.faults()?.at(place, &error.to_string()),
        }
        self.frame += 1;
        Ok(())
    }

    fn print_reads(&mut self, frame: &Frame, place: Place) -> io::Result<()> {
        if frame.header().kind == AddAccessSpec::TYPE {
            let reader = place.packet.map(|packet| packet.destination);
            self.memory.entry(reader).or_default().learn(frame);
        }
        let reader = place.packet.map(|packet| packet.source);
        let origin = Origin::of(place);
        let frame_hash = xxhash_rust::xxh3::xxh3_128_with_seed(frame.as_bytes(), self.frame);
        let mut line = Vec::new();
        for (ordinal, read) in (0..).zip(frame.tag_reads()) {
            let read = match read {
                Ok(read) => read,
                Err(error) => {
                    self.faults()?.at(place, &error.to_string());
                    continue;
                }
            };
            let id = xxhash_rust::xxh3::xxh3_128_with_seed(&frame_hash.to_le_bytes(), ordinal);
            let memory = self
                .memory
                .entry(reader)
                .or_default()
                .of(&read)
                .unwrap_or_default();
            let hex = |words: &Option<Excerpt>| {
                words
                    .as_ref()
                    .map(|it| Epc::from_bytes(&it.words.to_bytes()))
            };
            line.clear();
            json::object(&mut line, |json| {
                json.field("type", "read")
                    .field("id", &Id(id))
                    .field("frame", &self.frame);
                if let Some(origin) = &origin {
                    json.field("captured", &origin.captured)
                        .field("source", &origin.source);
                }
                record_members(&read, json);
                wire_members(&read, json);
                json.optional("tid", read.tid.map(Epc::from_bytes).or(hex(&memory.tid)))
                    .optional("user", hex(&memory.user));
            });
            line.push(b'\n');
            self.out.write_all(&line)?;
        }
        self.frame += 1;
        Ok(())
    }
}

/// The fields that every `read` record has, with nothing corrected or carried forward.
fn record_members(read: &TagRead<'_>, json: &mut Object<'_>) {
    let time = (read.last_seen_utc.or(read.first_seen_utc))
        .and_then(|micros| jiff::Timestamp::from_microsecond(micros.try_into().ok()?).ok());
    json.optional("time", time.map(Time::from))
        .optional("antenna", read.antenna)
        .field("epc", &Epc::from_bytes(read.epc))
        .optional("rssi", read.rssi().map(|dbm| rounded(dbm, 2)))
        .optional("count", read.seen_count);
}

fn wire_members(read: &TagRead<'_>, json: &mut Object<'_>) {
    json.field("epc_bits", &read.epc_bits)
        .optional("peak_rssi", read.peak_rssi.map(i64::from))
        .optional("first_seen_utc_us", read.first_seen_utc)
        .optional("last_seen_utc_us", read.last_seen_utc)
        .optional("first_seen_uptime_us", read.first_seen_uptime)
        .optional("last_seen_uptime_us", read.last_seen_uptime)
        .optional("seen_count", read.seen_count)
        .optional("channel", read.channel)
        .optional("ro_spec_id", read.ro_spec_id)
        .optional("spec_index", read.spec_index)
        .optional(
            "inventory_parameter_spec_id",
            read.inventory_parameter_spec_id,
        )
        .optional("access_spec_id", read.access_spec_id)
        .optional("pc", read.pc)
        .optional("crc", read.crc)
        .optional("phase_rad", read.phase.map(|phase| rounded(phase, 4)))
        .optional(
            "doppler_hz",
            read.doppler.map(|doppler| rounded(doppler, 4)),
        );
}

/// Without the digits that widening to `f64` would make up.
fn rounded(value: f32, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals);
    (f64::from(value) * scale).round() / scale
}
