//! No input that the daemon accepts takes it over 1 GB. `TAGWARDEN_FLOODS` gives the seeds to search,
//! as in `0..100`. Run with `--nocapture` to see the peaks.

use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::http::{API, Served};
use crate::support::{Folder, Running, free_port};

const CAP: u64 = 1_000_000_000;

/// Under a cap on its data, which ends the daemon if it is reached.
fn start(folder: &Folder) -> Served {
    let script = format!(
        "ulimit -d {}; exec \"$0\" run --config site.toml",
        CAP / 1024
    );
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_tagwarden")]);
    let command = command
        .current_dir(folder.path(""))
        .env("TAGWARDEN_RUNTIME_DIR", folder.path(""));
    Served::of(Running::start(command))
}

fn site(rules: &str, url: &str) -> Folder {
    let site = format!(
        "site.state_dir = 'state'\n{rules}\n[[output]]\nurl = '{url}'\nrecords = ['detection']{API}"
    );
    Folder::with(&[("site.toml", &site)])
}

fn events(name: &str, numbers: std::ops::Range<usize>, more: impl Fn(usize) -> String) -> String {
    numbers
        .map(|n| format!("{{\"event\":\"{name}\",\"x\":{n}{}}}\n", more(n)))
        .collect()
}

fn note(bytes: usize) -> String {
    format!(",\"y\":\"{}\"", "n".repeat(bytes))
}

#[test]
fn the_records_of_one_instant_stream_to_their_output() {
    const ORDERS: usize = 5000;

    let rule =
        "rule = [{ name = 'r', when = 'seq(event(ordered, x), event(wave))', within = '1h' }]";
    let folder = site(rule, "file:///dev/null");
    let served = start(&folder);
    served.post_events(&events("ordered", 0..ORDERS, |_| String::new()));
    served.post_events(&events("wave", 0..1, |_| note(330_000)));
    // The status waits behind the flood.
    served.wait_for("/status", |it| it["rules"][0]["detections"] == ORDERS);
    served.wait_for("/status", |it| it["outputs"][0]["delivered"] == ORDERS);
    println!(
        "{ORDERS} records of 330 kB: {} MB",
        served.peak_memory() / 1_000_000
    );
}

fn term(random: &mut Rng, depth: u8) -> String {
    let kind = if depth == 0 { 99 } else { random.u8(..11) };
    let mut operand = || term(random, depth - 1);
    match kind {
        0 | 1 => format!("and({}, {})", operand(), operand()),
        2 | 3 => format!("seq({}, {})", operand(), operand()),
        4 => format!("or({}, {})", operand(), operand()),
        5 => format!("not({}, event(c), 2s)", operand()),
        6 => format!("not(1m, {}, {})", operand(), operand()),
        7 => format!("each({}, {}, event(c))", operand(), operand()),
        8 => format!("collect({}, {}, 2s)", operand(), operand()),
        9 => format!("tally({}, 50ms, {}, 3s)", operand(), operand()),
        10 => format!("every({}, 100ms, event(c))", operand()),
        _ => format!(
            "event({}{})",
            ["a", "b"][random.usize(..2)],
            ["", ", x", ", y", ", x, y"][random.usize(..4)]
        ),
    }
}

fn rule(random: &mut Rng, number: usize) -> String {
    loop {
        let depth = random.u8(1..=2);
        let rule = format!(
            "[[rule]]\nname = 'r{number}'\nwhen = '{}'\nwithin = '1h'\ncontext = '{}'\nemit = '{}'\n",
            term(random, depth),
            ["sequence", "conjunction", "duration"][random.usize(..3)],
            ["settled", "settled", "eager"][random.usize(..3)],
        );
        if tagwarden_site::Site::from_source(tagwarden_site::Source::new("site.toml", &rule))
            .is_ok()
        {
            return rule;
        }
    }
}

/// Many small events or a few large ones, at one instant or a microsecond apart.
fn flood(random: &mut Rng) -> String {
    let (count, bytes) = [
        (2000, 1),
        (100_000, 1),
        (4000, 3000),
        (30, 500_000),
        (1, 15_000_000),
    ][random.usize(..5)];
    let (now, is_spread) = (
        jiff::Timestamp::now() + Duration::from_secs(1),
        random.bool(),
    );
    let first = random.usize(..3) * count;
    events(
        ["a", "b"][random.usize(..2)],
        first..first + count,
        |n| match is_spread {
            true => format!(
                "{},\"time\":\"{}\"",
                note(bytes),
                now + Duration::from_micros(n as u64)
            ),
            false => note(bytes),
        },
    )
}

/// Posts floods for as long as `time`, without waiting for a daemon that has fallen behind.
fn swamp(served: &Served, random: &mut Rng, time: Duration) {
    use std::io::{Read, Write};

    let began = Instant::now();
    while began.elapsed() < time {
        let (body, mut stream) = (flood(random), served.connect());
        stream
            .set_read_timeout(Some(Duration::from_secs(1)))
            .unwrap();
        let sent = write!(
            stream,
            "POST /events HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let _ = sent.and_then(|()| stream.read(&mut [0; 100]));
        served.peak_memory();
    }
}

#[test]
fn no_flood_takes_the_daemon_over_a_gigabyte() {
    let seeds = std::env::var("TAGWARDEN_FLOODS").unwrap_or("0..2".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut random = Rng::with_seed(seed);
        let rules =
            String::from_iter((0..random.usize(1..=6)).map(|number| rule(&mut random, number)));
        let folder = site(&rules, &format!("http://127.0.0.1:{}/", free_port()));
        // The second start recovers from a kill in the middle of the first flood.
        let peaks = [20, 8].map(|seconds| {
            let served = start(&folder);
            swamp(&served, &mut random, Duration::from_secs(seconds));
            served.peak_memory()
        });
        println!("seed {seed}: {:?} MB", peaks.map(|it| it / 1_000_000));
        assert!(peaks.iter().all(|&peak| peak < CAP), "seed {seed}\n{rules}");
    }
}
