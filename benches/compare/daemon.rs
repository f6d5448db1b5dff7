//! The whole daemon, with its state directory, beside sllurp's decoder alone.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::floor::Floor;
use crate::measure::header;

/// Long enough for every tag to have arrived in its place.
const WARM_UP: Duration = Duration::from_secs(15);

pub fn compare() -> Result<()> {
    let sllurp = crate::reports::sllurp_reads_per_second()?;
    header(&[
        "Readers",
        "Tags in view",
        "Reads a CPU s",
        "Times sllurp",
        "MB",
        "Reads in time",
        "Restart, s",
    ]);
    // Each window is long enough to hold a checkpoint. The first row is the comparison with sllurp, so
    // it too has several tries, of which the quickest counts.
    for (readers, tags_per_reader, seconds, windows) in [
        (200, 100, 30, 3),
        (200, 5000, 30, 1),
        (500, 100, 30, 1),
        (1000, 20, 30, 1),
        (1000, 1000, 120, 1),
    ] {
        let mut floor = Floor::start(readers, tags_per_reader, "", Stdio::null())?;
        let sample = |after| {
            sleep(after);
            anyhow::Ok((floor.metric("tagwarden_reads_total")?, floor.daemon.cost()?))
        };
        let ((mut reads, mut cost), mut rate) = (sample(WARM_UP)?, 0.0_f64);
        for _ in 0..windows {
            let (reads_before, before) = (reads, cost);
            (reads, cost) = sample(Duration::from_secs(seconds))?;
            rate = rate.max((reads - reads_before) as f64 / (cost.seconds - before.seconds));
        }
        let tags = floor.metric("tagwarden_tags")?;
        let in_time = match floor.share_in_time()? {
            1.0 => "all".to_owned(),
            share => format!("{:.1} %", (share * 1000.0).floor() / 10.0),
        };
        let restart = floor.restart_after_crash()?;
        ensure!(
            floor.metric("tagwarden_tags")? > 0,
            "the restart has lost the tags"
        );
        println!(
            "| {readers} | {tags} | {rate:.0} | {:.1} | {:.0} | {in_time} | {restart:.1} |",
            rate / sllurp,
            cost.megabytes
        );
    }
    println!("\nsllurp decodes {sllurp:.0} reads a CPU second");
    Ok(())
}
