//! From a match's last event to its record, eager and settled, while 100,000 reads a second come in.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::floor::Floor;
use crate::measure::header;
use crate::sensors::WHEN;

const MATCHES: usize = 1000;

pub fn compare() -> Result<()> {
    header(&["Rule", "Median, ms", "99th percentile, ms"]);
    let mut tails = Vec::new();
    for (emit, status) in [("eager", "provisional"), ("settled", "confirmed")] {
        let delays = delays(emit, status)?;
        let [median, tail] =
            [50, 99].map(|percent| delays[MATCHES * percent / 100].as_secs_f64() * 1000.0);
        println!("| {emit} | {median:.1} | {tail:.1} |");
        tails.push(tail);
    }
    println!(
        "\n{:.0} times shorter at the 99th percentile",
        tails[1] / tails[0]
    );
    Ok(())
}

/// From before the last event is posted to when the record is read from stdout, sorted.
fn delays(emit: &str, status: &'static str) -> Result<Vec<Duration>> {
    let site = format!(
        "output = [{{ url = 'stdout:', status = ['{status}'], records = ['detection'] }}]\n[[rule]]\nname = 'r'\nwhen = '{WHEN}'\nwithin = '5s'\nemit = '{emit}'"
    );
    let mut floor = Floor::start(100, 100, &site, Stdio::piped())?;
    let records = BufReader::new(floor.daemon.0.stdout.take().context("it is piped")?).lines();
    let listener = thread::spawn(|| {
        records
            .take(MATCHES)
            .map(|line| (Instant::now(), line))
            .collect::<Vec<_>>()
    });
    sleep(Duration::from_secs(10));

    let mut posted = Vec::new();
    for object in 0..MATCHES {
        for event in ["S", "M", "R"] {
            sleep(Duration::from_millis(10));
            posted.extend((event == "R").then(Instant::now));
            floor.request(
                "POST /events",
                &json!({"event": event, "sensor": "s", "object": object}).to_string(),
            )?;
        }
    }
    ensure!(
        floor.share_in_time()? == 1.0,
        "the daemon did not keep up with the reads"
    );
    drop(floor);

    let mut delays = Vec::new();
    for (heard, line) in listener
        .join()
        .map_err(|_| anyhow!("the listener failed"))?
    {
        let object: usize = line?.parse::<Value>()?["bindings"]["object"]
            .as_str()
            .context("no object")?
            .parse()?;
        delays.push(heard - posted[object]);
    }
    ensure!(
        delays.len() == MATCHES,
        "only {} matches were found",
        delays.len()
    );
    delays.sort_unstable();
    Ok(delays)
}
