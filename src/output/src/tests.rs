use std::sync::Arc;

use tagwarden_model::{Body, Health, HealthState, Id, Name, Record, Time};
use tagwarden_site::Site;
use tagwarden_store::{Commit, Progress, Store};

use super::*;

/// An outbox as the engine's thread drives it, with or without a store.
struct Bench {
    outbox: Outbox,
    store: Option<Arc<Store>>,
    site: Arc<Site>,
}

impl Bench {
    fn new(site: &str, folder: Option<&tempfile::TempDir>) -> Self {
        let store = folder.map(|folder| Arc::new(Store::open(folder.path()).unwrap()));
        let (site, outbox) = (
            Site::of(site),
            Outbox::open(store.clone(), Default::default()).unwrap(),
        );
        outbox.configure(&site);
        Self {
            outbox,
            store,
            site,
        }
    }

    fn append(&self, ids: std::ops::Range<u128>, padding: usize) {
        let mut router = Router::new(&self.site);
        for id in ids {
            let body = Body::Health(Health {
                time: Time::default(),
                reader: None,
                state: HealthState::Up,
                reason: Some("x".repeat(padding)),
            });
            router.add(&Record { id: Id(id), body }, &self.outbox);
        }
        router.flush(&self.outbox);
    }

    /// Returns the number of records that were dropped.
    fn commit(&self) -> u64 {
        let dropped = self.outbox.trim();
        if let Some(store) = &self.store {
            let commit = |backlogs: &[_]| {
                store.commit(Commit {
                    history: tagwarden_store::Batches::NONE,
                    progress: Progress::Journal(&[]),
                    backlogs,
                })
            };
            self.outbox.store_with(false, commit).unwrap();
        }
        self.outbox.release();
        dropped
    }

    fn drain(&self, output: &str) -> Vec<u128> {
        let (output, mut ids) = (Name::new(output), Vec::new());
        while let Some(fetched) = self.outbox.fetch(&output, 50).unwrap() {
            ids.extend(fetched.records.iter().map(|record| record.id.0));
            self.outbox.advance(&output, *fetched.marks.last().unwrap());
        }
        ids
    }
}

const TWO: &str =
    "output = [{ url = 'stdout:', name = 'live' }, { url = 'tcp://a:1', name = 'dead' }]";

#[test]
fn nothing_is_sent_before_its_commit() {
    let folder = tempfile::tempdir().unwrap();
    let bench = Bench::new(TWO, Some(&folder));
    bench.append(0..3, 0);
    assert!(bench.drain("live").is_empty());
    bench.commit();
    assert_eq!(bench.drain("live"), [0, 1, 2]);
}

#[test]
fn a_full_outbox_drops_the_oldest_records_of_the_output_that_is_behind() {
    let folder = tempfile::tempdir().unwrap();
    for folder in [None, Some(&folder)] {
        let bench = Bench::new(&format!("outbox.max_size = '20kB'\n{TWO}"), folder);
        let (mut live, mut dropped) = (Vec::new(), 0);
        for round in 0..50 {
            bench.append(round * 10..round * 10 + 10, 100);
            dropped += bench.commit();
            let statuses = bench.outbox.statuses();
            assert!(statuses.iter().map(|s| s.backlog_bytes).sum::<u64>() <= 20_000);
            live.extend(bench.drain("live"));
        }
        assert_eq!(live, Vec::from_iter(0..500));
        assert!((300..400).contains(&dropped), "{dropped}");
        assert_eq!(bench.drain("dead"), Vec::from_iter(dropped.into()..500));
        assert_eq!(bench.outbox.statuses()[0].dropped, dropped);
    }
}

#[test]
fn a_backlog_outlives_restarts_and_its_output() {
    let folder = tempfile::tempdir().unwrap();
    let bench = Bench::new(TWO, Some(&folder));
    bench.append(0..3, 0);
    bench.commit();
    bench.drain("live");
    bench.commit();
    drop(bench);

    let without = Bench::new("", Some(&folder));
    without.append(3..6, 0);
    without.commit();
    drop(without);

    let bench = Bench::new(TWO, Some(&folder));
    assert!(bench.drain("live").is_empty());
    assert_eq!(bench.drain("dead"), [0, 1, 2]);
}

#[test]
fn memory_is_bounded_while_the_store_takes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let bench = Bench::new("", Some(&folder));
    let mut dropped = 0;
    for id in 0..70 {
        bench.append(id..id + 1, 1_000_000);
        dropped += bench.outbox.trim();
        bench.outbox.release();
    }
    assert_eq!(dropped, 7);
    assert_eq!(bench.drain("stdout"), Vec::from_iter(0..63));
}

#[test]
fn rules_and_status_narrow_detections_only() {
    use tagwarden_engine::{Arrival, Input};
    use tagwarden_engine::{Engine, Outcome};
    use tagwarden_model::{Body, Status};
    use tagwarden_model::{Event, Fact, OutsideEvent, Time};

    let site = Site::of(
        "rule = [
                { name = 'a', when = 'event(go)', emit = 'eager' },
                { name = 'b', when = 'event(go)' },
            ]
            output = [{ url = 'stdout:', rules = ['a'], status = ['confirmed'] }]",
    );
    let go = |millis| {
        let fact = Fact::Outside(OutsideEvent::new("go".into(), Vec::new()));
        Input::Event(Event::exact(Time::from_millis(millis), fact).into())
    };
    let (mut engine, mut outcome) = (Engine::new(site.clone()), Outcome::default());
    for input in [go(9000), go(0), Input::End] {
        let at = Time::from_millis(9000);
        engine.handle(Arrival { at, input }, &mut outcome);
    }
    assert_eq!(outcome.records.len(), 4);
    let bodies = outcome.records.iter().map(|record| &record.body);
    let wanted: Vec<_> = bodies
        .filter(|body| site.outputs[0].selection.wants(body))
        .collect();
    assert!(matches!(
        wanted[..],
        [Body::Late(_), Body::Detection(found)]
            if found.rule == "a" && found.status == Status::Confirmed
    ));
}
