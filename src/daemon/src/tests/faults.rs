use tagwarden_history::History;
use tagwarden_output::Outbox;
use tagwarden_store::Store;
use tagwarden_system::trouble::Troubles;

use super::*;
use crate::journal::{Backlogs, Journal, Memory};

#[test]
fn records_flow_while_the_disk_is_full_and_all_is_stored_afterwards() {
    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let history = history(2, 4000);
    let mut durable = open(&site, &folder);
    feed(&mut durable, &history[..100]);
    commit(&mut durable);

    durable.store().unwrap().limit_pages(1);
    for arrivals in history[100..3000].chunks(20) {
        feed(&mut durable, arrivals);
        commit(&mut durable);
    }
    let full = "the state cannot be stored: the disk is full";
    assert_eq!(durable.failure(), Some(full));
    assert_eq!(troubles(&durable), [full]);
    let mut received = deliver(&durable, usize::MAX);
    assert!(received == uninterrupted(&site, &history[..3000]));

    durable.store().unwrap().limit_pages(1_000_000);
    feed(&mut durable, &history[3000..3500]);
    commit(&mut durable);
    assert_eq!(durable.failure(), None);
    assert_eq!(troubles(&durable), [""; 0]);

    drop(durable);
    let mut durable = open(&site, &folder);
    feed(&mut durable, &history[3500..]);
    commit(&mut durable);
    received.extend(deliver(&durable, usize::MAX));
    assert!(received == uninterrupted(&site, &history));
}

#[test]
fn a_checkpoint_that_gets_no_file_of_its_own_is_stored_whole_by_the_next_commit() {
    let (site, parent) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let (folder, troubles) = (parent.path().join("state"), Troubles::default());
    let store = Arc::new(Store::open(&folder).unwrap());
    let outbox = &Outbox::open(None, troubles.clone()).unwrap();
    let (recorder, _writer) = History::open(&site, None, &troubles).unwrap();
    let backlogs = Backlogs {
        outbox,
        history: recorder.history.queue(),
    };
    let mut memory = Memory {
        engine: Engine::new(site),
        event_ids: Default::default(),
    };
    let mut journal = Journal::new(Arc::clone(&store));
    journal.commit(&memory, backlogs).unwrap();
    let first = store.checkpoint().unwrap();

    // The database stays open, and no new file can be made beside it.
    fs::rename(&folder, parent.path().join("moved")).unwrap();
    for arrival in history(5, 2000) {
        journal.add_arrival(&arrival);
        memory.engine.handle(arrival, &mut Outcome::default());
    }
    journal.commit(&memory, backlogs).unwrap();
    let blocks = || {
        let mut blocks = 0;
        let count = |_, _: &[u8]| {
            blocks += 1;
            Ok(())
        };
        store.journal(count).map(|()| blocks).unwrap()
    };
    assert!(!store.has_staged() && store.checkpoint().unwrap() == first);
    assert_eq!(blocks(), 1);

    journal.commit(&memory, backlogs).unwrap();
    let restored = Engine::restore(Site::of(SITE), &store.checkpoint().unwrap().unwrap());
    assert_eq!(restored.unwrap().engine.now(), memory.engine.now());
    assert_eq!(blocks(), 0);
}

/// Whichever page is hit, the daemon starts, says what happened or has lost nothing, and works.
#[test]
fn damage_to_any_page_is_survived_and_never_silent() {
    const PAGE: usize = 16384;

    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let history = history(3, 1500);
    let (before, after) = history.split_at(1000);
    let mut durable = open(&site, &folder);
    for arrivals in before.chunks(50) {
        feed(&mut durable, arrivals);
        commit(&mut durable);
    }
    drop(durable);
    let intact = std::fs::read(folder.path().join("state.db")).unwrap();
    let expected = uninterrupted(&site, &history);

    let mut reported = 0;
    for page in 0..intact.len() / PAGE {
        let (folder, mut damaged) = (tempfile::tempdir().unwrap(), intact.clone());
        damaged[page * PAGE..][..PAGE].fill(0xA5);
        std::fs::write(folder.path().join("state.db"), &damaged).unwrap();

        let mut durable = open(&site, &folder);
        let (output, mut received) = (Name::new("stdout"), Vec::new());
        feed(&mut durable, after);
        for retry in 0..4 {
            durable.commit(durable.engine().now() + Span::from_secs(10 * retry));
            while let Ok(Some(parcel)) = durable.outbox().fetch(&output, 10) {
                durable
                    .outbox()
                    .advance(&output, *parcel.marks.last().unwrap());
                received.extend(parcel.records);
            }
        }
        assert_eq!(durable.failure(), None, "page {page}");
        assert!(received.len() > 200, "page {page}");
        if troubles(&durable)
            .iter()
            .any(|it| it.contains("is kept as"))
        {
            assert!(folder.path().join("state.db.damaged-1").exists());
            reported += 1;
        } else {
            assert!(received == expected, "page {page}");
        }
    }
    assert!(reported > 5, "{reported}");
}

#[test]
fn whatever_befalls_the_files_after_a_crash_nothing_is_lost_in_silence() {
    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let (history, mut random) = (history(4, 400), fastrand::Rng::with_seed(4));
    let mut durable = open(&site, &folder);
    for arrivals in history.chunks(20) {
        feed(&mut durable, arrivals);
        commit(&mut durable);
    }
    let (crashed, expected) = (image(&folder), uninterrupted(&site, &history));
    durable.close().unwrap();
    let stopped = image(&folder);
    assert!(stopped[1].is_empty() && stopped[2].is_empty());

    let mut shown = 0;
    for trial in 0..200 {
        let (mut files, file) = match trial % 2 {
            0 => (crashed.clone(), 1),
            _ => (stopped.clone(), 0),
        };
        let at = random.usize(..files[file].len());
        match trial % 10 {
            0 | 1 => files[file].clear(),
            2 | 3 => files[file].truncate(at),
            _ => files[file][at] ^= 1 << random.u8(..8),
        }
        let folder = folder_of(files);
        let mut durable = open(&site, &folder);
        let (output, mut received) = (Name::new("stdout"), Vec::new());
        for _ in 0..3 {
            while let Ok(Some(fetched)) = durable.outbox().fetch(&output, 100) {
                durable
                    .outbox()
                    .advance(&output, *fetched.marks.last().unwrap());
                received.extend(fetched.records);
            }
            durable.commit(durable.engine().now() + Span::from_secs(10));
        }
        shown += usize::from(received != expected);
        assert!(
            received == expected || !troubles(&durable).is_empty(),
            "trial {trial}"
        );
    }
    assert!(shown > 50, "{shown}");
}
