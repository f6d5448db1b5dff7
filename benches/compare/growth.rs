//! How cost grows when one thing grows tenfold, and in the awkward shapes.

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};

use crate::measure::{self, Answers, Cost, header, scratch};
use crate::sensors::{self, ORIGIN_MS, Workload};

type Trial = fn(u64) -> Result<Cost>;

/// What grows, its smaller size, and whether the input grows with it.
const TRIALS: [(&str, u64, &str, Trial); 7] = [
    ("Rows in the run", 300_000, "10", |rows| {
        events(
            Workload {
                rows,
                ..Workload::STANDARD
            },
            "5s",
        )
    }),
    (
        "Live keys, as rows a second",
        6000,
        "1",
        |rows_per_second| {
            events(
                Workload {
                    rows_per_second,
                    ..Workload::STANDARD
                },
                "5s",
            )
        },
    ),
    ("Rows for one hot key", 300_000, "10", |rows| {
        events(
            Workload {
                rows,
                keys: 1,
                ..Workload::STANDARD
            },
            "5s",
        )
    }),
    ("Rows inside a 24 h `within`", 300_000, "10", |rows| {
        events(
            Workload {
                rows,
                ..Workload::STANDARD
            },
            "24h",
        )
    }),
    ("Tags in view, at 100 readers", 10_000, "10", |tags| {
        reads(Floor {
            readers: 100,
            tags,
            seconds: 30,
            stay: 30,
        })
    }),
    ("Tags under one antenna", 500, "10", |tags| {
        reads(Floor {
            readers: 1,
            tags,
            seconds: 600,
            stay: 600,
        })
    }),
    (
        "Seconds of a day, as tags come and go",
        8640,
        "10",
        |seconds| {
            reads(Floor {
                readers: 4,
                tags: 100,
                seconds,
                stay: 60,
            })
        },
    ),
];

pub fn compare() -> Result<()> {
    header(&[
        "Ten times the",
        "From",
        "Input grows",
        "CPU s",
        "Ratio",
        "MB",
    ]);
    for (name, size, input_growth, trial) in TRIALS {
        let (small, large) = (trial(size)?, trial(size * 10)?);
        println!(
            "| {name} | {size} | {input_growth} | {:.2} to {:.2} | {:.1} | {:.0} to {:.0} |",
            small.seconds,
            large.seconds,
            large.seconds / small.seconds,
            small.megabytes,
            large.megabytes
        );
    }
    Ok(())
}

fn events(workload: Workload, within: &str) -> Result<Cost> {
    let (input, in_time) = workload.write()?;
    let cost = measure::replay(&sensors::site(within, "settled"), &input)?;
    ensure!(
        Answers::read()?.count >= in_time * 9 / 10,
        "matches are missing"
    );
    Ok(cost)
}

/// Tags that are each read once a second where they stand, and replaced after `stay` seconds.
struct Floor {
    readers: u64,
    tags: u64,
    seconds: u64,
    stay: u64,
}

fn reads(floor: Floor) -> Result<Cost> {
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
    let cost = measure::replay(
        &((0..floor.readers).map(spot).collect::<String>() + rule),
        &path,
    )?;
    let (found, stays) = (
        Answers::read()?.count,
        floor.tags * floor.seconds.div_ceil(floor.stay),
    );
    ensure!(found == stays, "{found} of {stays} tags were found");
    Ok(cost)
}
