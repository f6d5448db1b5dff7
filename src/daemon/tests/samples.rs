//! Every release must read what earlier ones stored. `tests/samples/README.md` says how samples
//! are made.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::model::Body;
use crate::store::FORMAT;
use crate::store::recording::{Recorder, Recording};

fn samples(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/samples/format-{format}"))
}

/// One half of a match of the rule `filled`.
fn outside(name: &str, at: Time) -> Arrival {
    let fields = vec![("case".into(), "3074257BF7194E4000001A85".into())];
    let event = Event::exact(at, Fact::Outside(OutsideEvent::new(name.into(), fields)));
    let input = Input::Event(event);
    Arrival { at, input }
}

fn ids(records: &[Record]) -> String {
    records.iter().map(|r| format!("{}\n", r.id)).collect()
}

/// A database with a checkpoint, a journal, a backlog and an open match, and a recording that
/// starts from that state.
fn write_samples(folder: &Path) {
    let (site, scratch) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let history = history(1, 360);
    let mut ledger = open(&site, &scratch);
    feed(&mut ledger, &history[..300]);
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

fn assert_the_open_match_completes(now: Time, mut handle: impl FnMut(Arrival, &mut Outcome)) {
    let (mut outcome, at, input) = (Outcome::default(), now, Input::Stop);
    handle(outside("picked", now), &mut outcome);
    handle(Arrival { at, input }, &mut outcome);
    let is_it = |record: &Record| matches!(&record.body, Body::Detection(found) if found.rule == "filled" && found.end == now);
    assert!(outcome.records.iter().any(is_it));
}

#[test]
fn samples_of_every_format_are_read() {
    if std::env::var_os("TAGWARDEN_WRITE_SAMPLES").is_some() {
        write_samples(&samples(FORMAT));
    }
    for folder in (1..=FORMAT).map(samples) {
        let scratch = tempfile::tempdir().unwrap();
        fs::copy(folder.join("state.db"), scratch.path().join("state.db")).unwrap();
        let mut ledger = open(&Site::of(SITE), &scratch);
        assert_eq!(ledger.take_notices(), [], "a stored type has changed");
        assert!(!ledger.is_first_sight("sample"));
        let backlog = fs::read_to_string(folder.join("backlog.ids")).unwrap();
        assert_eq!(ids(&deliver(&ledger, usize::MAX)), backlog);
        let now = ledger.engine().now();
        assert_the_open_match_completes(now, |arrival, outcome| ledger.handle(arrival, outcome));

        let file = fs::File::open(folder.join("run.rec")).unwrap();
        let (opening, recording) = Recording::open(file).unwrap();
        let mut engine = Engine::restore(&opening.snapshot).unwrap();
        for arrival in recording {
            engine.handle(arrival.unwrap(), &mut Outcome::default());
        }
        assert!(engine.now() > now);
        let now = engine.now();
        assert_the_open_match_completes(now, |arrival, outcome| engine.handle(arrival, outcome));
    }
}
