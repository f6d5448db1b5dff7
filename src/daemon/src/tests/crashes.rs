use tagwarden_epc::Epc;
use tagwarden_model::{Body, Id, RecordType, Status};

use tagwarden_site::Source;

use super::*;
use crate::journal::LONGEST_TAIL;

/// Takes in records as a receiver does, and checks that a repeat is the same record.
#[derive(Default)]
struct Receiver {
    records: Vec<Record>,
    positions: ahash::HashMap<(Id, Option<Status>), usize>,
    repeats: usize,
}

impl Receiver {
    fn take(&mut self, records: Vec<Record>) {
        for record in records {
            let status = match &record.body {
                Body::Detection(detection) => Some(detection.status),
                _ => None,
            };
            let next = self.records.len();
            let position = *self.positions.entry((record.id, status)).or_insert(next);
            if position == next {
                self.records.push(record);
            } else {
                assert_eq!(self.records[position], record);
                self.repeats += 1;
            }
        }
    }
}

#[test]
fn crashes_at_random_points_give_the_records_of_an_uninterrupted_run() {
    let site = Site::of(SITE);
    let (mut crashes, mut repeats) = (0, 0);
    for seed in 0..4 {
        let history = history(seed, 700);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut receiver = Receiver::default();
        let mut folder = tempfile::tempdir().unwrap();
        let mut durable = open(&site, &folder);
        // Whatever a crash has lost is sent again, so that the input is the same.
        let unheard = |durable: &DurableEngine| {
            &history[history.partition_point(|arrival| arrival.at <= durable.engine().now())..]
        };
        while let rest @ [_, ..] = unheard(&durable) {
            feed(&mut durable, &rest[..random.usize(1..20).min(rest.len())]);
            receiver.take(deliver(&durable, random.usize(..3)));
            let crash = match random.u8(..12) {
                0 => image(&folder),
                1 => torn_commit(&mut durable, &folder, &mut random),
                2..5 => continue,
                _ => {
                    commit(&mut durable);
                    continue;
                }
            };
            folder = folder_of(crash);
            durable = open(&site, &folder);
            assert_eq!(troubles(&durable), [""; 0], "seed {seed}");
            crashes += 1;
        }
        commit(&mut durable);
        receiver.take(deliver(&durable, usize::MAX));
        assert!(
            receiver.records == uninterrupted(&site, &history),
            "seed {seed}"
        );
        for kind in [RecordType::Event, RecordType::Detection, RecordType::Report] {
            let has_kind = |record: &Record| record.body.record_type() == kind;
            assert!(receiver.records.iter().any(has_kind), "seed {seed}: {kind}");
        }
        repeats += receiver.repeats;
    }
    assert!(
        crashes > 20 && repeats > 0,
        "{crashes} crashes, {repeats} repeats"
    );
}

#[test]
fn ids_survive_a_crash_in_the_checkpoint_and_in_the_journal() {
    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let mut durable = open(&site, &folder);
    for id in ["in the checkpoint", "in the journal"] {
        assert!(durable.is_first_sight(id));
        commit(&mut durable);
    }
    assert!(durable.is_first_sight("never acknowledged"));

    let after = folder_of(image(&folder));
    let mut durable = open(&site, &after);
    let ids = ["in the checkpoint", "in the journal", "never acknowledged"];
    assert_eq!(
        ids.map(|id| durable.is_first_sight(id)),
        [false, false, true]
    );
}

#[test]
fn what_a_restart_must_read_does_not_grow_with_history() {
    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let mut durable = open(&site, &folder);
    let history = history(1, 8000);
    for arrivals in history.chunks(200) {
        feed(&mut durable, arrivals);
        commit(&mut durable);
        deliver(&durable, usize::MAX);
    }
    drop(durable);

    let store = tagwarden_store::Store::open(folder.path()).unwrap();
    let mut bytes = store.checkpoint().unwrap().unwrap().size();
    let measure = |_, entry: &[u8]| {
        bytes += entry.len();
        Ok(())
    };
    store.journal(measure).unwrap();
    let mut all = Vec::new();
    for arrival in &history {
        tagwarden_format::Item::append_to(&arrival.save().unwrap(), &mut all);
    }
    let all = all.len();
    assert!(bytes < all / 3, "{bytes} of {all} bytes");
}

#[test]
fn reads_that_give_no_record_do_not_pile_up_outside_the_database() {
    const TAGS: u32 = 2000;

    let site = Arc::new(Site::from_source(Source::new("site.toml", SITE)).unwrap());
    let folder = TempDir::new().unwrap();
    let mut durable = open(&site, &folder);
    let at: Time = "2026-03-02T08:00:00Z".parse().unwrap();
    let read = |tag: u32| Read::single(at, Epc::from_bytes(&tag.to_be_bytes()), 1, None);
    let mut hear = |reads| {
        let reader = "dock".into();
        let input = Input::Reads { reader, reads };
        feed(&mut durable, &[Arrival { at, input }]);
        commit(&mut durable);
    };
    // A large checkpoint, which a long journal may follow.
    hear((0..TAGS).map(read).collect());
    (0..TAGS / 5).for_each(|tag| hear(vec![read(tag)]));
    let tail = fs::metadata(folder.path().join("state.db-tail")).unwrap();
    assert!(tail.len() < 2 * LONGEST_TAIL as u64, "{}", tail.len());

    drop(durable);
    assert_eq!(
        open(&site, &folder).engine().unsettled(),
        (TAGS + TAGS / 5) as usize
    );
}
