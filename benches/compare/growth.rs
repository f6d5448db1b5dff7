//! How cost grows when one thing grows tenfold, and in the awkward shapes.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::measure::{self, Answers, Cost, header, scratch, tagwarden};
use crate::sensors::{ORIGIN_MS, Workload};
use crate::sharing;

/// The rows of a replay, and what it cost.
type Work = (usize, Cost);

type Trial = fn(u64) -> Result<Work>;

const SENSORS: Workload = Workload::STANDARD;
const DAY_MS: u64 = 86_400_000;

/// What grows, and its smaller size.
#[rustfmt::skip]
const TRIALS: [(&str, u64, Trial); 9] = [
    ("Rows in the run", 300_000, |rows| events(Workload { rows, ..SENSORS })),
    ("Live keys, as rows a second", 6000, |rows_per_second| {
        events(Workload { rows_per_second, ..SENSORS })
    }),
    ("Rows for one hot key", 300_000, |rows| events(Workload { rows, keys: 1, ..SENSORS })),
    ("Rows in a day, under a 24 h `within`", 3 * 86_400, |rows| {
        events(Workload { rows, rows_per_second: rows / 86_400, within_ms: DAY_MS, ..SENSORS })
    }),
    ("Rules with a common part", 100, rules),
    ("Tags in view, at 100 readers", 10_000, |tags| {
        reads(Floor { readers: 100, tags, seconds: 30, stay: 30 })
    }),
    ("Tags under one antenna", 500, |tags| {
        reads(Floor { readers: 1, tags, seconds: 600, stay: 600 })
    }),
    ("Seconds of a day, as tags come and go", 8640, |seconds| {
        reads(Floor { readers: 4, tags: 100, seconds, stay: 60 })
    }),
    ("Dock doors, with a pallet at each every 20 s", 3, doors),
];

pub fn compare() -> Result<()> {
    header(&[
        "Ten times the",
        "From",
        "Rows grow",
        "CPU grows",
        "Rows a CPU s",
        "MB",
    ]);
    for (name, size, trial) in TRIALS {
        let runs = measure::least_of_three(|| Ok(vec![trial(size)?, trial(size * 10)?]))?;
        let ((few, small), (many, large)) = (runs[0], runs[1]);
        println!(
            "| {name} | {size} | {:.1} | {:.1} | {:.0} | {:.0} to {:.0} |",
            many as f64 / few as f64,
            large.seconds / small.seconds,
            many as f64 / large.seconds,
            small.megabytes,
            large.megabytes
        );
    }
    Ok(())
}

/// Fails unless about as many detections as `expected` are made.
fn replay(site: &str, input: &Path, expected: u64) -> Result<Work> {
    let cost = measure::replay(site, input)?;
    let found = Answers::read()?.count;
    ensure!(
        found.abs_diff(expected) <= expected / 10,
        "{found} detections were made, not {expected}"
    );
    let rows = BufReader::new(File::open(input)?).lines().count() - 1;
    Ok((rows, cost))
}

fn events(workload: Workload) -> Result<Work> {
    let (input, in_time) = workload.write()?;
    replay(&workload.site("settled"), &input, in_time)
}

fn rules(count: u64) -> Result<Work> {
    let input = measure::write("orders.csv", sharing::orders(20_000, count))?;
    replay(&sharing::rules(count, true), &input, 5000)
}

/// Tags that are each read once a second where they stand, and replaced after `stay` seconds.
struct Floor {
    readers: u64,
    tags: u64,
    seconds: u64,
    stay: u64,
}

fn reads(floor: Floor) -> Result<Work> {
    let path = scratch("reads.csv");
    let (mut file, mut random) = (
        BufWriter::new(File::create(&path)?),
        fastrand::Rng::with_seed(1),
    );
    writeln!(file, "time,reader,antenna,epc,rssi")?;
    for second in 0..floor.seconds {
        for tag in 0..floor.tags {
            let time = ORIGIN_MS + second * 1000 + tag * 1000 / floor.tags;
            let serial = second / floor.stay * floor.tags + tag;
            writeln!(
                file,
                "{time},r{},1,3054257BF7194E40{serial:08X},{}",
                tag % floor.readers,
                random.i8(-58..-52)
            )?;
        }
    }
    file.flush()?;

    let spot = |number| {
        format!(
            "[[reader]]\nname = 'r{number}'\naddress = 'r{number}.example'\n[[place]]\nname = 'p{number}'\nantennas = ['r{number}:1']\n"
        )
    };
    let rule = "[[rule]]\nname = 'stayed'\nwhen = 'not(inside(tag, place), outside(tag, place), 10s)'\nwithin = '10s'\n";
    let site = (0..floor.readers).map(spot).collect::<String>() + rule;
    replay(
        &site,
        &path,
        floor.tags * floor.seconds.div_ceil(floor.stay),
    )
}

/// Five simulated minutes of pallets that leave with their cases.
fn doors(count: u64) -> Result<Work> {
    let door = |number| format!("[[door]]\nname = 'd{number}'\nreader = 'r{number}'\n");
    let load = "[[load]]\nmove = 'out'\ncases = 24\nstart = ['0s', '8s']\nevery = '20s'\n";
    let scenario = format!(
        "duration = '5m'\n{}{load}",
        String::from_iter((0..count).map(door))
    );
    let (scenario, folder) = (measure::write("scenario.toml", scenario)?, scratch("doors"));
    measure::run(tagwarden(), &[&"simulate", &scenario, &"--out", &folder])?;

    let portal = |number| {
        format!(
            "[[reader]]\nname = 'r{number}'\naddress = 'r{number}.example'\n[[portal]]\nname = 'd{number}'\ninner = ['r{number}:1', 'r{number}:2']\nouter = ['r{number}:3', 'r{number}:4']\n"
        )
    };
    let rule = "[[rule]]\nname = 'left'\nwhen = 'passed(tag, portal, out)'\n";
    let crossings = BufReader::new(File::open(folder.join("truth.csv"))?)
        .lines()
        .count()
        - 1;
    let site = String::from_iter((0..count).map(portal)) + rule;
    replay(&site, &folder.join("reads.csv"), crossings as u64)
}
