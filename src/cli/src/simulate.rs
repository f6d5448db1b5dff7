//! `tagwarden simulate`

use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Map, Value, json};
use tagwarden_epc::Epc;
use tagwarden_model::{Bank, Lock, Lockable, Span, Time};
use tagwarden_sim::{
    Crowd, Destination, Fault, Field, Happening, News, Quirk, ReaderPlan, Scenario, Simulation,
    Switch, Varied, Vendor, WebPlan,
};
use tagwarden_site::{ReaderProtocol, Secret};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::Usage;

/// Act as readers, or write a scenario's reads and ground truth to files
///
/// While it serves, it prints a JSON line for each reader's address, each connection, each change of
/// an output, each passage, label and outside event of the scenario, and at the end one with totals.
#[derive(clap::Args)]
#[command(after_long_help = quirks_help())]
pub struct Args {
    /// A scenario: readers, doors, and the loads that move among them [default: readers with
    /// tags that stand still]
    #[arg(conflicts_with_all = ["readers", "tags", "rate", "antennas"])]
    scenario: Option<PathBuf>,
    /// Write the scenario's reads, events and ground truth into this folder, and open no socket
    #[arg(
        long,
        value_name = "FOLDER",
        requires = "scenario",
        conflicts_with = "Serving"
    )]
    out: Option<PathBuf>,
    /// Use this seed in place of the scenario's; without a scenario, each seed has its own tags
    #[arg(long, value_name = "N")]
    seed: Option<u16>,
    /// End after this long, like 30s or 5m
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Span>,
    /// How many readers there are, each with tags of its own
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    readers: u16,
    /// How many tags a reader has, spread over its antennas
    #[arg(long, value_name = "N", default_value_t = 20)]
    tags: u32,
    /// How many reads a reader makes in a second
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// How many antennas a reader has
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=32))]
    antennas: u16,
    #[command(flatten)]
    serving: Serving,
}

#[derive(clap::Args)]
struct Serving {
    /// What the readers speak: llrp, impinj-iot, zebra-iotc, speedway-connect or json
    #[arg(long, default_value = "llrp", value_parser = super::probe::protocol)]
    protocol: ReaderProtocol,
    /// Where the first reader listens. Others take the ports that follow, or with port 0 any free
    /// one [default: 127.0.0.1:5084, unless --send is given]
    #[arg(long, value_name = "ADDRESS", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// Post or publish reads here, with {reader} for each reader's name:
    /// http://127.0.0.1:8084/readers/{reader} or mqtt://127.0.0.1/{reader}. Not for LLRP
    #[arg(long, value_name = "URL")]
    send: Option<String>,
    /// Send each tag's TID with its EPC. Not for LLRP, where the client asks for it
    #[arg(long)]
    tids: bool,
    /// Have the control interface of an R700 or a Zebra ask for the password in this file
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Connect to a client at this host and port, instead of listening
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["listen", "tls_cert"])]
    dial: Option<String>,
    /// Whose extensions the readers have [default: plain]
    #[arg(long)]
    vendor: Option<Vendor>,
    /// Misbehave as some real readers do, always or for a time: busy, reboot@5s, outage@5s..20s.
    /// --help lists them
    #[arg(long = "quirk", value_name = "QUIRK", value_delimiter = ',')]
    quirks: Vec<Switch>,
    /// Have a share of the operations on tags go wrong: failed-reads=0.1, failed-writes=0.1,
    /// lost-replies=0.1 or lost-results=0.1
    #[arg(long = "fault", value_name = "FAULT=SHARE", value_delimiter = ',')]
    faults: Vec<Fault>,
    /// Hold back reports and events by this long
    #[arg(long, value_name = "DURATION")]
    delay: Option<Span>,
    /// Speak TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Require a client certificate that this PEM authority signed
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Also POST the scenario's outside events here, like http://127.0.0.1:8084/events
    #[arg(long, value_name = "URL", requires = "scenario")]
    post: Option<url::Url>,
    /// Also print every message from a client
    #[arg(long)]
    show_requests: bool,
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    use std::net::ToSocketAddrs;

    let addresses = text
        .to_socket_addrs()
        .or_else(|_| (text, llrp::PORT).to_socket_addrs());
    let first = addresses.ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "expected a host and a port, like 127.0.0.1:5084".into())
}

fn quirks_help() -> String {
    let lines = Quirk::catalogue().into_iter();
    let lines = lines.map(|(name, effect)| format!("\n  {name:<23} {effect}"));
    format!("Quirks:{}", lines.collect::<String>())
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let scenario = args.scenario.as_deref().map(Scenario::load).transpose()?;
    let scenario = scenario.map(|scenario| Scenario {
        seed: args.seed.map_or(scenario.seed, u64::from),
        duration: args.duration.map(Span::secs_f64).or(scenario.duration),
        ..scenario
    });
    match (scenario, &args.out) {
        (Some(scenario), Some(folder)) => write(scenario, folder),
        (scenario, _) => {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(serve(args, scenario.map(Arc::new)))
        }
    }
}

fn write(scenario: Scenario, folder: &Path) -> anyhow::Result<()> {
    scenario.check_size().map_err(Usage)?;
    let written = tagwarden_sim::write_files(scenario, folder)?;
    super::say(format_args!(
        "wrote {} reads and {} passages over {} to {}",
        written.reads,
        written.passages,
        written.duration,
        folder.display()
    ));
    Ok(())
}

async fn serve(args: &Args, scenario: Option<Arc<Scenario>>) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let events = args.serving.post.clone().map(start_posting).transpose()?;
    let show_requests = args.serving.show_requests;
    let mut simulation = Simulation::new(move |time, news| {
        if let (News::Event(fields), Some(events)) = (&news, &events)
            && events.try_send(stamped(time, fields.clone())).is_err()
        {
            tracing::warn!("an outside event was not posted: too many are waiting");
        }
        if let Some(line) = describe(time, news, show_requests) {
            print(&line);
        }
    });
    start_readers(
        &mut simulation,
        plans(args, scenario.as_ref()),
        &args.serving,
    )
    .await?;
    let mut duration = args.duration;
    if let Some(scenario) = scenario {
        duration = scenario.duration.map(Span::from_secs_f64);
        simulation.narrate(scenario);
    }
    tokio::select! {
        () = tokio::time::sleep(duration.unwrap_or(Span::MAX).into()) => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    let totals = simulation.finish().await;
    print(&json!({"type": "totals", "sent": totals.sent, "lost": totals.lost}));
    Ok(())
}

fn plans(args: &Args, scenario: Option<&Arc<Scenario>>) -> Vec<ReaderPlan> {
    let crowd = |position: u16| {
        let seed = args.seed.unwrap_or(1).wrapping_add(position);
        let tags = Crowd::new(args.tags.into(), args.antennas, args.rate.into(), seed);
        ReaderPlan::new(format!("simulator-{seed}"), Field::Crowd(tags))
    };
    let crowds = || (0..args.readers).map(crowd).collect();
    let Serving {
        vendor,
        quirks,
        delay,
        ..
    } = &args.serving;
    let mut plans = scenario.map_or_else(crowds, ReaderPlan::all_of);
    for plan in &mut plans {
        plan.vendor = vendor.unwrap_or(plan.vendor);
        plan.switches.extend(quirks);
        let mut faults = plan.field.faults();
        (args.serving.faults.iter()).for_each(|&fault| faults.set(fault));
        plan.field.set_faults(faults);
        plan.delay = delay.map_or(plan.delay, |delay| Varied::exactly(delay.secs_f64()));
    }
    plans
}

async fn start_readers(
    simulation: &mut Simulation,
    plans: Vec<ReaderPlan>,
    serving: &Serving,
) -> anyhow::Result<()> {
    let files = serving.tls_cert.as_deref().zip(serving.tls_key.as_deref());
    let tls = files.map(|(certificate, key)| {
        tagwarden_sim::tls_acceptor(certificate, key, serving.tls_client_ca.as_deref())
    });
    let tls = tls.transpose()?;
    check_protocol(serving, &plans).map_err(Usage)?;
    let password = serving.password_file.clone().map(Secret::File);
    let password = password.as_ref().map(Secret::reveal).transpose()?;
    let usual = SocketAddr::from(([127, 0, 0, 1], llrp::PORT));
    let first = serving.listen.or(serving.send.is_none().then_some(usual));
    simulation.expect_readers(plans.len());
    for (plan, position) in plans.into_iter().zip(0..) {
        let (reader, id) = (plan.name.clone(), Epc::from_bytes(&plan.id()));
        let tell = |kind: &str, address: &str| {
            print(&json!({"type": kind, "reader": reader, "address": address, "id": id}));
        };
        if let Some(client) = &serving.dial {
            simulation.dial(plan, client.clone());
            tell("dialling", client);
            continue;
        }
        let mut address = first;
        if let Some(address) = address.as_mut().filter(|it| it.port() != 0) {
            let port = address.port().checked_add(position);
            address.set_port(port.context("the ports run past 65535")?);
        }
        let listening = match (serving.protocol, address) {
            (ReaderProtocol::Llrp, Some(address)) => {
                Some(simulation.listen(plan, address, tls.clone()).await?)
            }
            (protocol, _) => {
                let url = (serving.send.as_ref()).map(|it| it.replace("{reader}", &reader));
                let destination = url.as_deref().map(Destination::parse).transpose();
                let web = WebPlan {
                    protocol,
                    destination: destination.map_err(|it| Usage(format!("--send: {it:#}")))?,
                    tls: tls.clone(),
                    password: password.clone(),
                    has_tids: serving.tids,
                };
                let listening = simulation.speak(plan, web, address).await?;
                url.inspect(|url| tell("sending", url));
                listening
            }
        };
        listening.inspect(|address| tell("listening", &address.to_string()));
    }
    Ok(())
}

fn check_protocol(serving: &Serving, plans: &[ReaderPlan]) -> Result<(), String> {
    let protocol = serving.protocol;
    let has_control = protocol.usual_username().is_some();
    let is_of_llrp = |switch: &Switch| !WebPlan::QUIRKS.contains(&switch.quirk);
    let mut switches = plans.iter().flat_map(|it| &it.switches);
    let mistake = match &serving.send {
        _ if serving.password_file.is_some() && !has_control => "has no use for --password-file",
        Some(_) if protocol == ReaderProtocol::Llrp => "has no use for --send",
        _ if protocol == ReaderProtocol::Llrp && serving.tids => "has no use for --tids",
        _ if protocol == ReaderProtocol::Llrp => return Ok(()),
        None if protocol != ReaderProtocol::ImpinjIot => "needs --send, to say where its reads go",
        Some(url) if plans.len() > 1 && !url.contains("{reader}") => {
            "needs {reader} in --send, since there are several readers"
        }
        _ if serving.listen.is_some() && !has_control => {
            "has no control interface to --listen with"
        }
        _ if serving.dial.is_some() || serving.vendor.is_some() => {
            "has no use for --dial or --vendor"
        }
        _ if serving.delay.is_some() || serving.show_requests => {
            "has no use for --delay or --show-requests"
        }
        _ if !serving.faults.is_empty() => "has no use for --fault",
        _ if switches.any(is_of_llrp) => {
            let names = WebPlan::QUIRKS
                .iter()
                .filter_map(clap::ValueEnum::to_possible_value);
            let names = Vec::from_iter(names.map(|it| it.get_name().to_owned())).join(", ");
            return Err(format!(
                "--protocol {protocol} has only these quirks: {names}"
            ));
        }
        _ => return Ok(()),
    };
    Err(format!("--protocol {protocol} {mistake}"))
}

/// The readers go on serving when nobody reads this.
fn print(line: &Value) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

fn describe(time: Time, news: News, show_requests: bool) -> Option<Value> {
    let time = time.to_string();
    Some(match news {
        News::Passage {
            door,
            direction,
            epc,
        } => {
            json!({"type": "passage", "time": time, "portal": door, "direction": direction, "epc": epc})
        }
        News::Event(fields) => json!({"type": "outside", "time": time, "fields": fields}),
        News::Reader { reader, happening } => match happening {
            Happening::Connected => json!({"type": "connected", "time": time, "reader": reader}),
            Happening::Disconnected => {
                json!({"type": "disconnected", "time": time, "reader": reader})
            }
            Happening::Output { port, level } => {
                json!({"type": "output", "time": time, "reader": reader, "port": port, "level": level})
            }
            Happening::Fed(chip) => {
                let (epc, tid) = (chip.epc(), chip.bank(Bank::Tid).to_string());
                let locked = matches!(chip.lock_of(Lockable::Epc), Lock::Lock | Lock::Permalock);
                json!({"type": "label", "time": time, "reader": reader, "epc": epc, "tid": tid, "locked": locked})
            }
            Happening::Request(_) if !show_requests => return None,
            Happening::Request(request) => {
                json!({"type": "request", "time": time, "reader": reader, "request": request})
            }
        },
    })
}

fn stamped(time: Time, mut fields: Map<String, Value>) -> Value {
    fields.entry("time").or_insert(time.to_string().into());
    fields.into()
}

/// Posts events one at a time, in order. One that is refused is logged and not sent again.
fn start_posting(url: url::Url) -> anyhow::Result<mpsc::Sender<Value>> {
    const MOST_WAITING: usize = 10_000;
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

    let client = tagwarden_system::tls::http_client()
        .timeout(PATIENCE)
        .build()?;
    let (events, mut waiting) = mpsc::channel::<Value>(MOST_WAITING);
    tokio::spawn(async move {
        while let Some(event) = waiting.recv().await {
            let request = client
                .post(url.clone())
                .header("content-type", "application/json");
            let response = request.body(event.to_string()).send().await;
            if let Err(error) = response.and_then(reqwest::Response::error_for_status) {
                tracing::warn!(%error, "an outside event was not accepted");
            }
        }
    });
    Ok(events)
}
