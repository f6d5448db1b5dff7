//! From a wrong pallet's crossing to its red lamp, both as the simulated readers see them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use crate::measure::{self, Background, header, scratch, tagwarden};

const CROSSINGS: usize = 60;
const DOORS: u16 = 6;
/// A lamp that is further than this from a crossing belongs to another.
const NEAR_SECONDS: f64 = 7.0;
/// The header of an SSCC-96.
const PALLET: &str = "31";

/// A line from the simulator.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum News {
    Listening {
        address: String,
    },
    Passage {
        time: String,
        portal: String,
        epc: String,
    },
    Output {
        time: String,
        reader: String,
        level: String,
    },
    #[serde(other)]
    Other,
}

/// The shipped dock with no load open, so that every pallet is wrong. Its lamps flash instead of
/// staying on, so that each pallet shows.
pub fn compare() -> Result<()> {
    let dock = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/dock");
    let mut simulate = Command::new(tagwarden());
    simulate
        .args(["simulate", "--listen", "127.0.0.1:0"])
        .arg(dock.join("traffic.toml"));
    let mut simulator = Background(simulate.stdout(Stdio::piped()).spawn()?);
    let lines = BufReader::new(simulator.0.stdout.take().context("it is piped")?).lines();
    let mut news = lines.map(|line| anyhow::Ok(serde_json::from_str::<News>(&line?)?));

    let mut site = fs::read_to_string(dock.join("site.toml"))?
        .replace("[api]\nlisten = \"127.0.0.1:8084\"", "")
        .replace(r#"until = ["put-right", "load-closed"]"#, "for = '500ms'")
        .replace("[site]", "[site]\nstate_dir = 'state'");
    for port in 5084..5084 + DOORS {
        if let News::Listening { address } = news.next().context("the simulator has ended")?? {
            site = site.replace(&format!("\"127.0.0.1:{port}\""), &format!("'{address}'"));
        }
    }
    let _ = fs::remove_dir_all(scratch("state"));
    let mut run = Command::new(tagwarden());
    run.args(["run", "--config"])
        .arg(measure::write("site.toml", site)?);
    run.stdout(Stdio::null())
        .stderr(File::create(scratch("daemon.log"))?);
    let _daemon = Background(run.spawn()?);

    let delays = delays(news)?;
    let [median, slow] = [50, 95].map(|rank| delays[(CROSSINGS * rank).div_ceil(100) - 1]);
    let unlit = delays.iter().filter(|delay| delay.is_infinite()).count();
    header(&["Crossings", "Median, s", "95 %, s", "Never lit"]);
    println!("| {CROSSINGS} | {median:.2} | {slow:.2} | {unlit} |");
    Ok(())
}

/// In seconds, sorted, and infinite for a pallet that lit nothing.
fn delays(news: impl Iterator<Item = Result<News>>) -> Result<Vec<f64>> {
    let seconds = |time: &str| anyhow::Ok(time.parse::<Timestamp>()?.as_duration().as_secs_f64());
    let (mut crossings, mut lamps) = (Vec::new(), Vec::new());
    for news in news {
        match news? {
            News::Passage { time, portal, epc } if epc.starts_with(PALLET) => {
                let time = seconds(&time)?;
                if crossings
                    .get(CROSSINGS - 1)
                    .is_some_and(|(last, _)| time > last + NEAR_SECONDS)
                {
                    break;
                }
                crossings.push((time, portal.replace("door", "dock")));
            }
            News::Output {
                time,
                reader,
                level,
            } if level == "high" => {
                lamps.push((seconds(&time)?, reader));
            }
            _ => {}
        }
    }
    ensure!(crossings.len() >= CROSSINGS, "the traffic ended early");
    let delay = |(crossed, reader): &(f64, String)| {
        let own = lamps.iter().filter(|(_, lit_by)| lit_by == reader);
        let mut delays = own.map(|(lit, _)| lit - crossed);
        delays
            .find(|delay| delay.abs() < NEAR_SECONDS)
            .unwrap_or(f64::INFINITY)
    };
    let mut delays = Vec::from_iter(crossings[..CROSSINGS].iter().map(delay));
    delays.sort_by(f64::total_cmp);
    Ok(delays)
}
