//! `tagwarden probe`: asks a reader about itself, and changes nothing on it.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use llrp::client::{Description, Vendor};
use llrp::parameter::{FrequencyInformation, Timestamp};
use llrp::{Body, Frame};
use tagwarden_ingest::reader::llrp::{dial, reason, skew};
use tagwarden_ingest::reader::web::control;
use tagwarden_model::text::Printable;
use tagwarden_model::{Span, Time, Worded};
use tagwarden_site::{Dial, HexId, Login, ReaderProtocol, ReaderTls, Secret, Trust};

use super::Usage;

/// Show what a reader is and can do, and a [[reader]] block for it
///
/// Nothing on the reader is changed. An LLRP reader serves one client at a time, so one that the
/// daemon is using cannot be probed.
#[derive(clap::Args)]
pub struct Args {
    /// The reader's host name or IP address, with a port unless it is 5084 (5085 with TLS) for
    /// LLRP, or 80 (443 with TLS) for the others
    address: String,
    /// What the reader speaks: llrp, impinj-iot or zebra-iotc
    #[arg(long, default_value = "llrp", value_parser = protocol)]
    protocol: ReaderProtocol,
    /// The user of an R700's or a Zebra's control interface [default: root, or admin for Zebra]
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// A file with that user's password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Use TLS, accept whatever certificate the reader has, and show its fingerprint
    #[arg(long)]
    tls: bool,
    /// Use TLS, and check the reader's certificate against the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Use TLS, and present this PEM certificate to the reader
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// The private key of --cert-file
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
}

struct Findings {
    description: Box<Description>,
    fingerprint: Option<HexId>,
    clock: String,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let tls = (args.tls || args.ca_file.is_some() || args.cert_file.is_some()).then(|| ReaderTls {
        trust: args.ca_file.clone().map_or(Trust::Anyone, Trust::CaFile),
        identity: args.cert_file.clone().zip(args.key_file.clone()),
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let found = runtime.block_on(async {
        if args.protocol != ReaderProtocol::Llrp {
            return probe_web(args, tls).await;
        }
        if args.username.is_some() || args.password_file.is_some() {
            return Err(Usage("LLRP has no login; give the reader's --protocol".into()).into());
        }
        let to = Dial::parse(&args.address, tls).map_err(Usage)?;
        let findings = probe(&to).await.map_err(|error| anyhow!(reason(&error)))?;
        Ok((facts(&findings), block(&to, &findings)?))
    });
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    let (facts, block) = found?;

    // The facts are comments, so that all of the output can be added to a configuration.
    let mut out = std::io::stdout().lock();
    for (label, value) in facts {
        writeln!(out, "# {label:<13}{}", Printable(&value))?;
    }
    Ok(write!(out, "\n{block}")?)
}

pub fn protocol(word: &str) -> Result<ReaderProtocol, String> {
    let words = ReaderProtocol::ALL.iter().map(|it| it.word());
    ReaderProtocol::from_word(word).ok_or_else(|| format!("expected one of {}", list(words)))
}

/// The facts and the block of an R700 or a Zebra, through its control interface.
async fn probe_web(
    args: &Args,
    tls: Option<ReaderTls>,
) -> anyhow::Result<(Vec<(&'static str, String)>, String)> {
    let protocol = args.protocol;
    let usual = protocol.usual_username().ok_or_else(|| {
        Usage(format!(
            "a `{protocol}` reader only sends, and cannot be asked anything"
        ))
    })?;
    let to = Dial::parse_web(&args.address, tls).map_err(Usage)?;
    let login = Login {
        username: args.username.clone().unwrap_or(usual.into()),
        password: args.password_file.clone().map(Secret::File),
    };
    let found = control::describe(protocol, &to, &login).await?;
    let (mut facts, standing) = (found.facts, found.standing);
    let state = |is_reading| if is_reading { "reading" } else { "idle" };
    facts.extend((standing.status.is_reading).map(|it| ("state", state(it).into())));
    let antennas = &standing.status.antennas;
    if !antennas.is_empty() {
        let connected = list(antennas.iter().filter(|it| it.1).map(|it| it.0));
        facts.push((
            "antennas",
            format!("{}, connected: {connected}", antennas.len()),
        ));
    }
    if standing.can_send == Some(false) {
        facts.push((
            "data",
            "it has no endpoint that is connected, so no read will come".into(),
        ));
    }
    let now = tagwarden_system::clock::now();
    facts.extend(
        standing
            .time
            .map(|shown| ("clock", time_of_day(shown, now))),
    );
    facts.extend((found.fingerprint.iter()).map(|digest| ("fingerprint", digest.to_string())));

    let mut block = head(&to, found.fingerprint.as_ref())?;
    writeln!(block, "protocol = \"{protocol}\"")?;
    if let Some(name) = &args.username {
        writeln!(block, "username = {}", toml::Value::from(name.as_str()))?;
    }
    if let Some(path) = &args.password_file {
        writeln!(block, "{}", file_key("password_file", path))?;
    }
    Ok((facts, block))
}

async fn probe(to: &Dial) -> anyhow::Result<Findings> {
    let (mut link, fingerprint) = dial(to).await?;
    let mut greeting = None;
    let described = link
        .describe(|frame, arrival| greeting = greeting.take().or_else(|| timestamp(frame, arrival)))
        .await;
    let round_trip = link.client.round_trip().unwrap_or_default();
    link.close(|_, _| {}).await;
    let clock = greeting
        .map(|(timestamp, arrival)| clock(&timestamp, arrival - Span::from(round_trip / 2)));
    Ok(Findings {
        description: described?,
        fingerprint,
        clock: clock.unwrap_or_default(),
    })
}

fn timestamp(frame: &Frame, arrival: Time) -> Option<(Timestamp, Time)> {
    match frame.decode().ok()?.body {
        Body::ReaderEventNotification(event) if event.data.connection_attempt.is_some() => {
            Some((event.data.timestamp, arrival))
        }
        _ => None,
    }
}

fn clock(timestamp: &Timestamp, sent: Time) -> String {
    let Timestamp::UtcTimestamp(utc) = timestamp else {
        return "uptime only, which needs no setting".into();
    };
    let shown = Time::from_micros(utc.microseconds.try_into().unwrap_or(i64::MAX));
    time_of_day(shown, sent)
}

fn time_of_day(shown: Time, sent: Time) -> String {
    match shown - sent {
        error if error.millis() == 0 => format!("{shown}, the same as this machine's"),
        error => format!("{shown}, {}", skew(error)),
    }
}

fn facts(findings: &Findings) -> Vec<(&'static str, String)> {
    let reader = &findings.description;
    let mut facts = Vec::new();
    if let Some(general) = &reader.capabilities.general {
        let maker = match reader.vendor() {
            Some(Vendor::Impinj) => "Impinj".into(),
            Some(Vendor::Zebra) => "Zebra".into(),
            _ => format!("IANA enterprise {}", general.manufacturer),
        };
        facts.push(("maker", maker));
        facts.push(("model", general.model.to_string()));
        facts.push(("firmware", general.firmware.to_string()));
        let gpio = general.gpio.iter();
        facts.extend(gpio.map(|gpio| {
            (
                "ports",
                format!("{} inputs, {} outputs", gpio.inputs, gpio.outputs),
            )
        }));
    }
    facts.extend(reader.id().map(|id| ("id", HexId(id.to_vec()).to_string())));
    let connected = match connected(reader) {
        None => String::new(),
        Some(ports) if ports.is_empty() => ", none connected".into(),
        Some(ports) => format!(", connected: {}", list(ports)),
    };
    facts.push(("antennas", format!("{}{connected}", reader.antenna_count())));
    facts.extend(reader.power_range_dbm().map(|(lowest, highest)| {
        (
            "power",
            format!(
                "{lowest} to {highest} dBm, {} levels",
                reader.powers().len()
            ),
        )
    }));
    facts.extend(
        reader
            .frequencies()
            .map(|frequencies| ("frequencies", channels(frequencies))),
    );
    facts.extend(reader.modes().map(|mode| {
        let kbps = mode.backscatter_bps / 1000;
        (
            "mode",
            format!(
                "{}: {}, {kbps} kbit/s, {} spectral mask",
                mode.id, mode.encoding, mode.spectral_mask
            ),
        )
    }));
    let most = |limit: Option<u32>| limit.map_or("no stated limit".into(), |it| it.to_string());
    facts.extend([
        ("AccessSpecs", most(reader.max_access_specs())),
        ("OpSpecs", most(reader.max_operations())),
        ("filters", most(reader.max_filters().map(u32::from))),
    ]);
    facts.push(("clock", findings.clock.clone()));
    facts.extend(
        findings
            .fingerprint
            .iter()
            .map(|digest| ("fingerprint", digest.to_string())),
    );
    facts
}

/// The ports with an antenna, if the reader says.
fn connected(reader: &Description) -> Option<Vec<u16>> {
    let properties = &reader.config.antenna_properties;
    let connected = properties
        .iter()
        .filter(|port| port.connected)
        .map(|port| port.antenna);
    (!properties.is_empty()).then(|| connected.collect())
}

fn channels(frequencies: &FrequencyInformation) -> String {
    if frequencies.hopping {
        return format!(
            "hopping; hop tables: {}",
            list(frequencies.hop_tables.iter().map(|table| table.id))
        );
    }
    let channels = (1..).zip(
        frequencies
            .fixed
            .iter()
            .flat_map(|fixed| &fixed.frequencies_khz),
    );
    let channels =
        channels.map(|(index, &khz)| format!("{index} ({} MHz)", f64::from(khz) / 1000.0));
    format!("fixed; channels: {}", list(channels))
}

/// The start of a block: how to reach the reader.
fn head(to: &Dial, fingerprint: Option<&HexId>) -> Result<String, std::fmt::Error> {
    let is_named = to.host.parse::<std::net::IpAddr>().is_err();
    let name = to
        .host
        .split('.')
        .next()
        .filter(|label| is_named && !label.is_empty())
        .unwrap_or("reader-1");
    let mut block = format!("[[reader]]\nname = \"{name}\"\naddress = \"{to}\"\n");
    if let Some(tls) = &to.tls {
        writeln!(block, "tls = {{ {} }}", list(tls_keys(tls, fingerprint)))?;
    }
    Ok(block)
}

fn block(to: &Dial, findings: &Findings) -> Result<String, std::fmt::Error> {
    let reader = &findings.description;
    let mut block = head(to, findings.fingerprint.as_ref())?;
    // Readers miss antennas that work, so leaving a port out is the operator's choice.
    if let Some(ports) =
        connected(reader).filter(|ports| (1..reader.antenna_count().into()).contains(&ports.len()))
    {
        writeln!(block, "# antennas = [{}]", list(ports))?;
    }
    if let Some((_, highest)) = reader.power_range_dbm() {
        writeln!(block, "# power_dbm = {highest:?}")?;
    }
    Ok(block)
}

/// A configuration's paths are relative to its file, which may be anywhere.
fn file_key(key: &str, path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    format!(
        "{key} = {}",
        toml::Value::from(path.to_string_lossy().as_ref())
    )
}

fn tls_keys(tls: &ReaderTls, fingerprint: Option<&HexId>) -> Vec<String> {
    let trust = match &tls.trust {
        Trust::CaFile(path) => Some(file_key("ca_file", path)),
        _ => fingerprint.map(|digest| format!("fingerprint = \"{digest}\"")),
    };
    let identity = tls
        .identity
        .iter()
        .flat_map(|(cert, key)| [file_key("cert_file", cert), file_key("key_file", key)]);
    trust.into_iter().chain(identity).collect()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
