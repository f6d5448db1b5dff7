//! What reading TIDs costs: reads a second on the simulated air, and the daemon's CPU for each.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::floor::Floor;
use crate::measure::{header, scratch};

const READERS: u64 = 100;
const TAGS_PER_READER: u64 = 100;
/// Long enough for every tag to have arrived in its place.
const WARM_UP: Duration = Duration::from_secs(10);
const MEASURED: Duration = Duration::from_secs(20);

pub fn compare() -> Result<()> {
    header(&[
        "With each EPC",
        "Reads a second, each reader",
        "Times the first",
        "CPU µs a read",
        "Times the first",
    ]);
    let mut first = None;
    for (name, vendor, read) in [
        ("Nothing", "impinj", "[]"),
        ("TID, by FastID", "impinj", "['tid']"),
        ("TID, by an AccessSpec", "plain", "['tid']"),
        ("TID and 4 user words", "impinj", "['tid', 'user:0:4']"),
    ] {
        let (rate, micros) = measure(vendor, read)?;
        let (first_rate, first_micros) = *first.get_or_insert((rate, micros));
        let (of_rate, of_micros) = (rate / first_rate, micros / first_micros);
        println!("| {name} | {rate:.0} | {of_rate:.2} | {micros:.2} | {of_micros:.2} |");
    }
    Ok(())
}

fn measure(vendor: &str, read: &str) -> Result<(f64, f64)> {
    let _ = std::fs::remove_dir_all(scratch("state"));
    let (options, keys) = (format!("--vendor {vendor}"), format!("read = {read}"));
    let more = ["", "", &keys, &options];
    let floor = Floor::launch(READERS, TAGS_PER_READER, more, Stdio::null())?;
    let sample = |after| {
        sleep(after);
        let reads = floor.metric("tagwarden_reads_total")?;
        anyhow::Ok((Instant::now(), reads, floor.daemon.cost()?.seconds))
    };
    let (before, after) = (sample(WARM_UP)?, sample(MEASURED)?);
    let log = std::fs::read_to_string(scratch("daemon.log"))?;
    ensure!(
        !log.contains("going on without"),
        "a reader refused:\n{log}"
    );
    let reads = (after.1 - before.1) as f64;
    let rate = reads / (after.0 - before.0).as_secs_f64() / READERS as f64;
    Ok((rate, (after.2 - before.2) * 1e6 / reads))
}
