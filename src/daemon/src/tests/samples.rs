//! What the first release stored must open, whole. `tests/samples/README.md` describes the samples.

use std::fs::File;
use std::path::PathBuf;

use serde_json::Value;
use tagwarden_engine::BEHAVIOUR;
use tagwarden_epc::Epc;
use tagwarden_model::json::ToJson;
use tagwarden_store::recording::Recording;

use super::*;

/// Under it, the location models start from the stored facts.
const OTHER_BEHAVIOUR: u32 = u32::MAX;

struct Sample(PathBuf);

fn format_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/samples/format-1")
}

fn samples() -> Vec<Sample> {
    let entries = fs::read_dir(format_1()).unwrap();
    let folders = entries
        .map(|it| it.unwrap().path())
        .filter(|it| it.is_dir());
    let samples = Vec::from_iter(folders.map(Sample));
    assert_eq!(samples.len(), 12);
    samples
}

fn copy_of(state: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for name in ["state.db", "state.db-wal"] {
        if let Ok(bytes) = fs::read(state.join(name)) {
            fs::write(copy.path().join(name), bytes).unwrap();
        }
    }
    copy
}

fn json(records: &[Record]) -> Vec<Value> {
    let parse = |record: &Record| record.to_json().parse().unwrap();
    records.iter().map(parse).collect()
}

fn run(durable: &mut DurableEngine, recording: &Path) -> Vec<Value> {
    let file = File::open(recording).unwrap();
    let (_, arrivals) = Recording::open(file, durable.engine().site()).unwrap();
    let (mut outcome, mut records) = (Outcome::default(), Vec::new());
    for arrival in arrivals {
        durable.handle(arrival.unwrap(), &mut outcome, &mut |part| {
            records.extend(part.records)
        });
    }
    records.extend(outcome.records);
    json(&records)
}

impl Sample {
    fn name(&self) -> &str {
        self.0.file_name().unwrap().to_str().unwrap()
    }

    fn lines(&self, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.0.join(file)).unwrap();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    fn has_reads(&self) -> bool {
        !["rules", "detector", "brief"]
            .iter()
            .any(|it| self.name().starts_with(it))
    }

    fn open(&self, behaviour: u32, state: &Path) -> DurableEngine {
        let site = Site::load(&self.0.join("site.toml")).unwrap().into();
        let mut durable = DurableEngine::open_as(behaviour, &site, Some(state)).unwrap();
        assert_eq!(troubles(&durable), [""; 0], "{}", self.name());
        if let Some(notice) = durable.finish_recovery(&mut Outcome::default(), &mut drop) {
            let is_news = |reason: &str| behaviour != 1 && reason.contains("other location models");
            let is_news = matches!(&notice, Input::Notice { reason, .. } if is_news(reason));
            assert!(is_news, "{}: {notice:?}", self.name());
        }
        durable
    }

    /// Delivers the backlogs, and goes on with the inputs that the release was given on resuming.
    fn assert_whole(&self, behaviour: u32, state: &Path) {
        let (name, mut durable) = (self.name(), self.open(behaviour, state));
        for status in durable.outbox().statuses() {
            let backlog = deliver_to(&durable, &status.name, usize::MAX);
            let expected = self.lines(&format!("backlog/{}.jsonl", status.name));
            assert_eq!(json(&backlog), expected, "{name}");
        }
        for event in self.lines("seen.jsonl") {
            assert!(durable.has_seen(event["id"].as_str().unwrap()), "{name}");
        }
        let mut found = run(&mut durable, &self.0.join("resumed.rec"));
        let mut expected = self.lines("resumed.jsonl");
        if self.has_reads() && behaviour != 1 {
            found.retain(owes_nothing_to_reads);
            expected.retain(owes_nothing_to_reads);
        }
        assert_eq!(found, expected, "{name}");
    }
}

fn owes_nothing_to_reads(record: &Value) -> bool {
    let is_outside = |event: &Value| event["epc"].is_null() && event["event"] != "verdict";
    match record["type"].as_str().unwrap() {
        "event" => is_outside(record),
        "detection" => record["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .all(is_outside),
        kind => ["read", "late", "health"].contains(&kind),
    }
}

#[test]
fn every_sample_delivers_its_backlog_and_finishes_its_partial_matches() {
    for sample in samples() {
        for behaviour in [BEHAVIOUR, OTHER_BEHAVIOUR] {
            sample.assert_whole(behaviour, copy_of(&sample.0.join("state")).path());
        }
    }
}

#[test]
fn the_same_holds_once_the_state_has_been_written_in_format_2() {
    for sample in samples() {
        let state = copy_of(&sample.0.join("state"));
        let mut durable = sample.open(BEHAVIOUR, state.path());
        durable.checkpoint_next();
        commit(&mut durable);
        drop(durable);
        sample.assert_whole(BEHAVIOUR, state.path());
    }
}

#[test]
fn tags_keep_their_places_and_containers_under_other_location_models() {
    let mut placed = 0;
    // After a crash they also depend on what the models make of the journal's reads.
    for sample in samples().iter().filter(|it| it.name().ends_with("stopped")) {
        let Ok(text) = fs::read_to_string(sample.0.join("where.json")) else {
            continue;
        };
        let state = copy_of(&sample.0.join("state"));
        let durable = sample.open(OTHER_BEHAVIOUR, state.path());
        for (tag, expected) in text.parse::<Value>().unwrap().as_object().unwrap() {
            let tag: Epc = tag.parse().unwrap();
            let found = durable.engine().locator().explain(&tag).unwrap_or_default();
            let context = format!("{}: {tag}", sample.name());
            let container = found.container.map(|it| it.uri());
            assert_eq!(
                container.as_deref(),
                expected["container"].as_str(),
                "{context}"
            );
            // The release was asked after its start, which ends the period of a gate.
            let gated = durable
                .engine()
                .site()
                .places
                .iter()
                .filter(|it| it.gate.is_some());
            if !gated
                .into_iter()
                .any(|it| found.place.as_ref() == Some(&it.name))
            {
                assert_eq!(
                    found.place.as_deref(),
                    expected["place"].as_str(),
                    "{context}"
                );
                placed += usize::from(found.place.is_some());
            }
        }
    }
    assert!(placed > 10, "{placed}");
}

#[test]
fn loads_keep_their_tags_under_other_location_models() {
    let verdicts = |records: &[Value]| {
        let verdicts = records.iter().filter(|it| it["type"] == "verdict");
        let parts =
            |it: &Value| ["load", "matched", "missing", "extra"].map(|key| it[key].to_string());
        std::collections::BTreeSet::from_iter(verdicts.map(parts))
    };
    let sample = Sample(format_1().join("warehouse-stopped"));
    let state = copy_of(&sample.0.join("state"));
    let mut durable = sample.open(OTHER_BEHAVIOUR, state.path());
    let found = verdicts(&run(&mut durable, &sample.0.join("resumed.rec")));
    assert!(!found.is_empty());
    assert_eq!(found, verdicts(&sample.lines("resumed.jsonl")));
}

#[test]
fn a_carton_that_is_in_the_tunnel_at_an_upgrade_has_an_uncertain_verdict() {
    let sample = Sample(format_1().join("edge-stopped"));
    let state = copy_of(&sample.0.join("state"));
    let mut durable = sample.open(OTHER_BEHAVIOUR, state.path());
    let records = run(&mut durable, &sample.0.join("resumed.rec"));
    let verdicts = Vec::from_iter(records.iter().filter(|it| it["type"] == "verdict"));
    assert_eq!(verdicts.len(), 2);
    assert!(verdicts.iter().all(|it| it["uncertain"] == true));
}

#[test]
fn a_migration_that_is_cut_short_is_made_again() {
    let mut random = fastrand::Rng::with_seed(1);
    for sample in samples() {
        let original = sample.0.join("state");
        let old_log = fs::read(original.join("state.db-wal")).unwrap_or_default();
        let migrated = copy_of(&original);
        let store = tagwarden_store::Store::open(migrated.path()).unwrap();
        let [database, log, ..] = image(&migrated);
        drop(store);
        assert!(database == fs::read(original.join("state.db")).unwrap());

        for _ in 0..2 {
            let torn = folder_of([
                database.clone(),
                torn(&old_log, log.clone(), &mut random),
                vec![],
                vec![],
            ]);
            fs::create_dir(torn.path().join("format-1.partial")).unwrap();
            fs::write(torn.path().join("format-1.partial/state.db"), "half").unwrap();
            sample.assert_whole(BEHAVIOUR, torn.path());
        }
    }
}

#[test]
fn the_files_of_format_1_are_kept_as_they_were() {
    let sample = Sample(format_1().join("rules-killed"));
    let state = copy_of(&sample.0.join("state"));
    drop(sample.open(BEHAVIOUR, state.path()));
    for name in ["state.db", "state.db-wal"] {
        let kept = fs::read(state.path().join("format-1").join(name)).unwrap();
        assert!(kept == fs::read(sample.0.join("state").join(name)).unwrap());
    }
}

#[test]
fn a_damaged_checkpoint_of_format_1_does_not_cost_the_backlog() {
    let sample = Sample(format_1().join("rules-stopped"));
    let state = copy_of(&sample.0.join("state"));
    let mut bytes = fs::read(state.path().join("state.db")).unwrap();
    let starts = 0..bytes.len();
    for at in Vec::from_iter(starts.filter(|&at| bytes[at..].starts_with(b"[ordering]"))) {
        bytes[at] ^= 1;
    }
    fs::write(state.path().join("state.db"), bytes).unwrap();

    let site = Site::load(&sample.0.join("site.toml")).unwrap().into();
    let durable = open(&site, &state);
    assert!(troubles(&durable)[0].contains("was damaged"));
    let backlog = deliver_to(&durable, "all", usize::MAX);
    assert_eq!(json(&backlog), sample.lines("backlog/all.jsonl"));
}

#[test]
fn the_small_sample_opens_under_a_configuration_that_has_nothing_of_its_own() {
    let state = copy_of(&format_1());
    let mut durable = open(&Site::of(""), &state);
    assert_eq!(troubles(&durable), [""; 0]);
    assert!(durable.has_seen("sample"));
    let backlog = deliver(&durable, usize::MAX);
    let ids = String::from_iter(backlog.iter().map(|it| format!("{}\n", it.id)));
    assert_eq!(
        ids,
        fs::read_to_string(format_1().join("backlog.ids")).unwrap()
    );
    assert_eq!(durable.engine().loads(10).next().unwrap().matched, 1);
    assert!(!run(&mut durable, &format_1().join("run.rec")).is_empty());
}
