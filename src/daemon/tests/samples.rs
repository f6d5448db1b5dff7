//! Every release must read what earlier ones stored. `tests/samples/README.md` says how samples
//! are made.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::engine::Rig;
use crate::model::{Body, Direction};
use crate::store::FORMAT;
use crate::store::recording::{Recorder, Recording};

fn samples(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/samples/format-{format}"))
}

/// Adds the stages whose state [`SITE`] does not fill.
const JOBS: &str = r#"
    [[reader]]
    name = "yard"
    address = "yard.example"
    outputs = { red = 1 }

    [[portal]]
    name = "gate"
    inner = ["yard:1"]
    outer = ["yard:2"]

    [[place]]
    name = "tunnel"
    antennas = ["dock:5"]
    gate = { input = "eye" }

    [[manifest]]
    name = "shipping"
    at = ["gate"]

    [[rule]]
    name = "wrong"
    when = "unexpected(tag, gate)"
    set = { output = "red", until = "closed" }

    [[rule]]
    name = "closed"
    when = "verdict(gate)"
"#;

const LOADED: &str = "3114257BF400000001000000";
const EXTRA: &str = "3114257BF400000002000000";
const MISSING: &str = "3114257BF400000003000000";

fn site() -> Arc<Site> {
    Site::of(&format!("{SITE}{JOBS}"))
}

fn sent(at: Time, json: &Value) -> Arrival {
    let input = Input::Event(Event::exact(at, Rig::event(0, json).fact));
    Arrival { at, input }
}

/// A load with one of its two tags aboard, and a wrong one that holds the lamp on.
fn half_a_load(at: Time) -> [Arrival; 3] {
    let passes = |tag: &str| {
        let fact = Fact::Passed {
            tag: tag.parse().unwrap(),
            portal: "gate".into(),
            direction: Direction::Out,
            contents: None,
        };
        let input = Input::Event(Event::exact(at, fact));
        Arrival { at, input }
    };
    let open =
        json!({ "event": "load-open", "load": "L", "at": "gate", "expect": [LOADED, MISSING] });
    [sent(at, &open), passes(LOADED), passes(EXTRA)]
}

/// One half of a match of the rule `filled`.
fn outside(name: &str, at: Time) -> Arrival {
    sent(
        at,
        &json!({ "event": name, "case": "3074257BF7194E4000001A85" }),
    )
}

fn ids(records: &[Record]) -> String {
    records.iter().map(|r| format!("{}\n", r.id)).collect()
}

/// A database with a checkpoint, a journal, a backlog, an open match and an open load, and a recording that
/// starts from that state.
fn write_samples(folder: &Path) {
    let (site, scratch) = (site(), tempfile::tempdir().unwrap());
    let history = history(1, 360);
    let mut ledger = open(&site, &scratch);
    feed(&mut ledger, &history[..200]);
    let load = half_a_load(ledger.engine().now());
    feed(&mut ledger, &load);
    feed(&mut ledger, &history[200..300]);
    let half = outside("ordered", ledger.engine().now());
    feed(&mut ledger, &[half]);
    feed(&mut ledger, &history[300..330]);
    commit(&mut ledger);
    ledger.is_first_sight("sample");
    feed(&mut ledger, &history[330..340]);
    commit(&mut ledger);

    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).unwrap();
    let mut recorder = Recorder::create(&folder.join("run.rec"), &ledger.opening()).unwrap();
    for arrival in &history[340..] {
        recorder.add(arrival);
    }
    recorder.flush().unwrap();
    fs::write(
        folder.join("backlog.ids"),
        ids(&deliver(&ledger, usize::MAX)),
    )
    .unwrap();
    drop(ledger);
    fs::copy(scratch.path().join("state.db"), folder.join("state.db")).unwrap();
}

fn assert_what_was_open_completes(now: Time, mut handle: impl FnMut(Arrival, &mut Outcome)) {
    let mut outcome = Outcome::default();
    let (at, reader, signal) = (now, "yard".into(), Signal::Up);
    let input = Input::Link { reader, signal };
    handle(Arrival { at, input }, &mut outcome);
    handle(outside("picked", now), &mut outcome);
    let close = json!({ "event": "load-close", "load": "L" });
    handle(sent(now, &close), &mut outcome);
    let (at, input) = (now + Span::from_secs(20), Input::Tick);
    handle(Arrival { at, input }, &mut outcome);

    let is_it = |record: &Record| matches!(&record.body, Body::Detection(found) if found.rule == "filled" && found.end == now);
    assert!(outcome.records.iter().any(is_it));
    let verdict = outcome.records.iter().find_map(|it| match &it.body {
        Body::Verdict(verdict) => Some((verdict.matched, verdict.missing.len(), &verdict.extra)),
        _ => None,
    });
    assert_eq!(verdict, Some((1, 1, &vec![EXTRA.parse().unwrap()])));
    let lamp = Vec::from_iter(outcome.outputs.iter().map(|order| order.on));
    assert_eq!(lamp, [true, false]);
}

#[test]
fn samples_of_every_format_are_read() {
    if std::env::var_os("TAGWARDEN_WRITE_SAMPLES").is_some() {
        write_samples(&samples(FORMAT));
    }
    for folder in (1..=FORMAT).map(samples) {
        let scratch = tempfile::tempdir().unwrap();
        fs::copy(folder.join("state.db"), scratch.path().join("state.db")).unwrap();
        let mut ledger = open(&site(), &scratch);
        assert_eq!(ledger.take_notices(), [], "a stored type has changed");
        assert!(!ledger.is_first_sight("sample"));
        let backlog = fs::read_to_string(folder.join("backlog.ids")).unwrap();
        assert_eq!(ids(&deliver(&ledger, usize::MAX)), backlog);
        let now = ledger.engine().now();
        assert_what_was_open_completes(now, |arrival, outcome| ledger.handle(arrival, outcome));

        let file = fs::File::open(folder.join("run.rec")).unwrap();
        let (opening, recording) = Recording::open(file).unwrap();
        let mut engine = Engine::restore(&opening.snapshot).unwrap();
        for arrival in recording {
            engine.handle(arrival.unwrap(), &mut Outcome::default());
        }
        assert!(engine.now() > now);
        let now = engine.now();
        assert_what_was_open_completes(now, |arrival, outcome| engine.handle(arrival, outcome));
    }
}
