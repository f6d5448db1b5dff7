//! The three pallet cases of Li et al., from raw simulated reads, judged against the ground truth.
//!
//! The share that is right is right / (right + false + missed). Run with `--nocapture` to see it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{Folder, records, repository};

const TARGET: f64 = 0.99;

/// A case and a pallet, as URIs.
type Pair = (String, String);

/// A scenario that has been written to files.
struct Run {
    folder: Folder,
    /// The URI of each EPC.
    uris: BTreeMap<String, String>,
}

impl Run {
    fn of(scenario: &str, duration: &str, seed: &str) -> Self {
        let (folder, scenario) = (
            Folder::with(&[]),
            repository(&format!("config/{scenario}/scenario.toml")),
        );
        folder
            .run([
                "simulate",
                scenario.to_str().unwrap(),
                "--out",
                ".",
                "--for",
                duration,
                "--seed",
                seed,
            ])
            .exited(0);
        let mut run = Self {
            folder,
            uris: BTreeMap::new(),
        };
        let epcs: BTreeSet<String> = run
            .rows("packing.csv")
            .into_iter()
            .flat_map(|row| row.into_iter().skip(2))
            .collect();
        let decoded = run
            .folder
            .run(["epc"].into_iter().chain(epcs.iter().map(String::as_str)))
            .exited(0);
        let lines = decoded
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        run.uris = lines
            .map(|tag| (text(&tag["epc"]), text(&tag["uri"])))
            .collect();
        run
    }

    fn rows(&self, name: &str) -> Vec<Vec<String>> {
        let file = std::fs::read_to_string(self.folder.path(name)).unwrap();
        file.lines()
            .skip(1)
            .map(|row| row.split(',').map(String::from).collect())
            .collect()
    }

    /// When each row's case and pallet, which are its last two cells, did what the row says.
    fn pairs(&self, name: &str, wanted: &str) -> BTreeMap<Pair, Timestamp> {
        let rows = self.rows(name).into_iter().filter(|row| row[1] == wanted);
        let pair = |row: Vec<String>| match &row[..] {
            [time, .., case, pallet] if case != pallet => Some((
                (self.uris[case].clone(), self.uris[pallet].clone()),
                time.parse().unwrap(),
            )),
            _ => None,
        };
        rows.filter_map(pair).collect()
    }

    fn detections(&self, site: &str) -> Vec<Value> {
        let site = repository(&format!("config/{site}/site.toml"));
        let mut replay = self
            .folder
            .command(["replay", "reads.csv", "events.jsonl", "-c"]);
        // An hour of reads can outlast the usual patience in a debug build on a busy machine.
        let replay = replay.arg(site).output().unwrap();
        assert!(
            replay.status.success(),
            "{}",
            String::from_utf8_lossy(&replay.stderr)
        );
        let stdout = String::from_utf8(replay.stdout).unwrap();
        assert_eq!(records(&stdout, "late"), Vec::<Value>::new());
        records(&stdout, "detection")
    }

    /// Each true pair makes one detection right, unless it is detected before it happened.
    fn judge<'a>(
        &self,
        what: &str,
        detections: impl Iterator<Item = &'a Value>,
        pallet: &str,
        mut truth: BTreeMap<Pair, Timestamp>,
    ) {
        let (mut right, mut wrong) = (0, Vec::new());
        for detection in detections {
            let pair = (
                text(&detection["bindings"]["case"]),
                text(&detection["bindings"][pallet]),
            );
            let end: Timestamp = text(&detection["end"]).parse().unwrap();
            if truth.get(&pair).is_some_and(|happened| *happened <= end) {
                truth.remove(&pair);
                right += 1;
            } else {
                wrong.push((pair, end));
            }
        }
        let errors = format!("false: {wrong:?}\nmissed: {truth:?}");
        self.expect(what, right, wrong.len() + truth.len(), &errors);
    }

    fn expect(&self, what: &str, right: usize, errors: usize, details: &str) {
        let (tags, share) = (self.uris.len(), right as f64 / (right + errors) as f64);
        println!("{what}: {tags} tags, {right} right, {errors} wrong, {share:.4}");
        assert!(share >= TARGET, "{what}: {share}\n{details}");
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
        .into()
}

fn of_rule<'a>(detections: &'a [Value], rule: &'a str) -> impl Iterator<Item = &'a Value> {
    detections
        .iter()
        .filter(move |detection| detection["rule"] == rule)
}

pub fn loading_and_shipping(duration: &str, seed: &str) {
    let run = Run::of("pallet-loading", duration, seed);
    let detections = run.detections("pallet-loading");
    run.judge(
        "loading",
        of_rule(&detections, "loading"),
        "pallet",
        run.pairs("packing.csv", "on"),
    );

    let detections = run.detections("pallet-shipping");
    let shipped = run.pairs("truth.csv", "door-1");
    let mut gone = run.pairs("packing.csv", "off");
    gone.extend(shipped.clone());
    run.judge(
        "packed-and-gone",
        of_rule(&detections, "packed-and-gone"),
        "pallet",
        gone,
    );
    run.judge(
        "shipped",
        of_rule(&detections, "shipped"),
        "pallet",
        shipped.clone(),
    );
    // Delivery is 60 s after a load is 12 m out, which leaves time for two ticks at most.
    let mut ticks: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
    for tick in of_rule(&detections, "on-the-road") {
        ticks
            .entry(tick["bindings"].to_string())
            .or_default()
            .push(tick);
    }
    let first_and_surplus = ticks
        .values()
        .flat_map(|ticks| ticks[..1].iter().chain(ticks.iter().skip(2)));
    run.judge("on-the-road", first_and_surplus.copied(), "pallet", shipped);
}

pub fn counting(duration: &str, seed: &str) {
    let run = Run::of("pallet-counts", duration, seed);
    let detections = run.detections("pallet-counts");
    let (on, off) = (
        run.pairs("packing.csv", "on"),
        run.pairs("packing.csv", "off"),
    );
    let shipped = run.pairs("truth.csv", "door-1");
    let outbound: BTreeSet<&String> = shipped.keys().map(|(_, pallet)| pallet).collect();
    let mut loaded = on.clone();
    loaded.retain(|(_, pallet), _| outbound.contains(pallet));
    run.judge(
        "loaded",
        of_rule(&detections, "loaded"),
        "pallet:outbound",
        loaded.clone(),
    );
    run.judge(
        "dropped",
        of_rule(&detections, "dropped"),
        "pallet",
        off.clone(),
    );

    // One order is under way at a time, and its pallet's serial number is greater than the last.
    for (rule, truth) in [("cases-loaded", &loaded), ("cases-dropped", &off)] {
        let count_on = |pallet: &&String| truth.keys().filter(|pair| pair.1 == **pallet).count();
        let expected: Vec<usize> = outbound.iter().map(count_on).collect();
        let counts = of_rule(&detections, rule)
            .map(|detection| detection["count"].as_u64().unwrap() as usize);
        let counted: Vec<usize> = counts.collect();
        assert_eq!(counted.len(), expected.len(), "{rule}");
        let both = || counted.iter().zip(&expected);
        let (right, errors) = (
            both().map(|(a, b)| *a.min(b)).sum(),
            both().map(|(a, b)| a.abs_diff(*b)).sum(),
        );
        run.expect(
            rule,
            right,
            errors,
            &format!("counted {counted:?}, not {expected:?}"),
        );
    }
}
