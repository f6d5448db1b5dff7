//! `tagwarden demo`

mod past;
mod story;

use std::io::{IsTerminal, stdout};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use serde_json::Value;
use tagwarden_daemon::{self as daemon, EarlierRun, Handle, Options, Submission};
use tagwarden_ingest::files::{Timing, parse_events};
use tagwarden_model::{Span, Time};
use tagwarden_sim::{Happening, News, ReaderPlan, Scenario, Simulation};
use tagwarden_site::{Dial, Endpoint, Site, Source, Zone};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use story::Story;

const SITE: &str = include_str!("../../../../config/warehouse/site.toml");
const SCENARIO: &str = include_str!("../../../../config/warehouse/scenario.toml");
const PRODUCTS: &[u8] = include_bytes!("../../../../config/products.csv");
const ANY_LOOPBACK_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Watch a simulated warehouse: the real daemon, with readers that speak real LLRP on loopback
///
/// It needs no file and no fixed port, and stores nothing. On a terminal it tells the story in plain
/// lines; in a pipe it prints every record as JSON Lines.
#[derive(clap::Args)]
pub struct Args {
    /// End after this long, like 20s [default: at Ctrl-C]
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Span>,
}

/// On a terminal the story speaks for itself, and the log keeps to warnings.
pub fn is_watched() -> bool {
    stdout().is_terminal()
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = site(SITE)?;
    let scenario = Scenario::from_source(Source::new("config/warehouse/scenario.toml", SCENARIO))?;
    daemon::block_on(perform(site, scenario.into(), args.duration))
}

fn site(text: &str) -> anyhow::Result<Site> {
    let mut source = Source::new("config/warehouse/site.toml", text);
    source
        .included
        .push((source.resolve("../products.csv"), PRODUCTS.into()));
    let mut site = Site::from_source(source)?;
    site.time_zone = Zone(jiff::tz::TimeZone::system());
    Ok(site)
}

/// The earlier hours go into the history alone: their site has no reports, and prints nothing.
fn earlier_hours() -> anyhow::Result<EarlierRun> {
    let mut quiet = site(SITE.split("[[report]]").next().unwrap_or(SITE))?;
    quiet.outputs.clear();
    EarlierRun::of(
        &quiet.into(),
        past::arrivals(tagwarden_system::clock::now()),
    )
}

async fn perform(
    mut site: Site,
    scenario: Arc<Scenario>,
    duration: Option<Span>,
) -> anyhow::Result<()> {
    /// The scenario has a handful of outside events and lamp changes in a minute.
    const MOST_CUES: usize = 256;

    let options = Options {
        earlier_run: Some(earlier_hours()?),
        ..Options::default()
    };
    let (cues, cued) = mpsc::channel(MOST_CUES);
    let mut simulation = Simulation::new(move |time, news| {
        if let News::Event(_)
        | News::Reader {
            happening: Happening::Output { .. },
            ..
        } = news
            && cues.try_send((time, news)).is_err()
        {
            tracing::debug!("the demo missed a cue");
        }
    });
    for plan in ReaderPlan::all_of(&scenario) {
        let reader = site
            .readers
            .iter_mut()
            .find(|reader| reader.name == plan.name);
        let reader = reader.context("the demo's scenario has a reader that its site lacks")?;
        let address = simulation.listen(plan, ANY_LOOPBACK_PORT, None).await?;
        reader.endpoint = Endpoint::Dial(Dial {
            host: address.ip().to_string(),
            port: address.port(),
            tls: None,
        });
    }
    simulation.narrate(scenario);
    site.api.listen = Some(ANY_LOOPBACK_PORT);

    if is_watched() {
        site.outputs
            .iter_mut()
            .for_each(|output| output.selection.records.clear());
    }
    let stop = CancellationToken::new();
    let timer = stop.clone();
    tokio::spawn(async move {
        tokio::time::sleep(duration.unwrap_or(Span::MAX).into()).await;
        timer.cancel();
    });
    crate::service::run_with(site, options, stop, |handle, page| {
        let story = is_watched().then(|| Story::begin(handle.site(), page));
        tokio::spawn(attend(handle, cued, story));
    })
    .await
}

/// Plays the warehouse system that sends the scenario's outside events, and tells the story.
async fn attend(handle: Handle, mut cues: mpsc::Receiver<(Time, News)>, mut story: Option<Story>) {
    let mut records = handle.subscribe();
    let mut pauses = tokio::time::interval(story::PAUSE);
    loop {
        tokio::select! {
            Some((time, news)) = cues.recv() => {
                if let News::Event(fields) = &news {
                    submit(&handle, time, Value::from(fields.clone())).await;
                }
                story.iter_mut().for_each(|story| story.see(time, &news));
            }
            Some(live) = records.next() => story.iter_mut().for_each(|story| story.hear(&live.records)),
            _ = pauses.tick() => story.iter_mut().for_each(Story::tell_what_has_settled),
        }
    }
}

async fn submit(handle: &Handle, time: Time, event: Value) {
    let events = parse_events(event.to_string().as_bytes(), Timing::Always(time)).flatten();
    let submissions = events.map(|sent| Submission {
        id: None,
        event: sent.event,
        timed_on_arrival: false,
    });
    // This fails only when the daemon is stopping.
    let _ = handle.submit(submissions.collect()).await;
}
