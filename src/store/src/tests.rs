use std::fs;

use bytes::Bytes;
use tagwarden_format::{FORMAT, Writer, v2};

use super::*;

fn commit(store: &Store, progress: Progress<'_>, backlogs: &[(Backlog, Vec<Chunk>)]) {
    store
        .commit(Commit {
            progress,
            backlogs,
            history: Batches::NONE,
        })
        .unwrap();
}

fn backlog_of(payloads: &[&'static [u8]], delivered: u64) -> (Backlog, Vec<Chunk>) {
    let mark = |records| Mark {
        bytes: records * 100,
        records,
    };
    let chunks = (1..).zip(payloads).map(|(records, payload)| Chunk {
        end: mark(records),
        format: FORMAT,
        bytes: Bytes::from_static(payload),
    });
    let backlog = Backlog {
        output: "wms".into(),
        position: mark(delivered),
        end: mark(payloads.len() as u64),
    };
    (backlog, chunks.collect())
}

fn journal(store: &Store) -> Vec<Vec<u8>> {
    let mut entries = Vec::new();
    let collect = |_, entry: &[u8]| {
        entries.push(entry.to_vec());
        Ok(())
    };
    store.journal(collect).unwrap();
    entries
}

fn payloads(store: &Store) -> Result<Vec<Bytes>, Error> {
    let chunks = store.chunks("wms", Mark::default(), |_| false)?;
    Ok(chunks.into_iter().map(|chunk| chunk.bytes).collect())
}

#[test]
fn a_checkpoint_replaces_the_journal() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let large = || {
        (0..200_000)
            .map(v2::Digest)
            .map(|digest| v2::EventId { digest })
    };
    commit(&store, Progress::Journal(b"old"), &[]);
    let write = |out: &mut Writer<'_>| out.section(large());
    commit(&store, Progress::Checkpoint(&write), &[]);
    commit(&store, Progress::Journal(b"new"), &[]);
    drop(store);

    let store = Store::open(folder.path()).unwrap();
    assert!(store.checkpoint().unwrap() == Some(Checkpoint::of(write)));
    assert_eq!(journal(&store), [b"new"]);
}

/// Of about 6 MB, and so of several parts.
fn large_checkpoint(first: u128) -> impl Fn(&mut Writer<'_>) + Copy {
    let ids = move || {
        (first..first + 350_000).map(|id| v2::EventId {
            digest: v2::Digest(id),
        })
    };
    move |out| out.section(ids())
}

fn rows(store: &Store, table: &str) -> i64 {
    let query = format!("SELECT count(*) FROM {table}");
    (store.with(|it| Ok(it.query_row(&query, [], |row| row.get(0))?))).unwrap()
}

#[test]
fn a_staged_checkpoint_counts_only_once_it_is_whole_wherever_the_daemon_dies() {
    let (old, new) = (large_checkpoint(0), large_checkpoint(1));
    let (as_old, as_new) = (Some(Checkpoint::of(old)), Some(Checkpoint::of(new)));
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::open(folder.path()).unwrap();
    commit(&store, Progress::Checkpoint(&old), &[]);
    let (parts, mut entries) = (rows(&store, "checkpoint"), Vec::new());
    // Each attempt gets one commit further, and so meets what the others have left.
    for commits in 0u8.. {
        store.stage(new).unwrap();
        let included = entries.len();
        for number in 0..commits {
            commit(&store, Progress::Journal(&[commits, number]), &[]);
            entries.push(vec![commits, number]);
        }
        let is_whole = !store.has_staged();
        assert!(rows(&store, "checkpoint") <= 2 * parts);
        drop(store);
        store = Store::open(folder.path()).unwrap();
        if is_whole {
            assert!(commits > 3, "it was stored in {commits} commits");
            assert!(store.checkpoint().unwrap() == as_new);
            assert_eq!(journal(&store), entries[included..]);
            break;
        }
        assert!(store.checkpoint().unwrap() == as_old);
        assert_eq!(journal(&store), entries);
    }
}

#[test]
fn what_a_staged_checkpoint_replaces_is_cleared_away_by_later_commits() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    commit(&store, Progress::Checkpoint(&large_checkpoint(0)), &[]);
    let parts = rows(&store, "checkpoint");
    for _ in 0..20 {
        commit(&store, Progress::Journal(&[7; 1 << 20]), &[]);
    }
    store.stage(large_checkpoint(1)).unwrap();
    while store.has_staged() {
        commit(&store, Progress::Journal(&[]), &[]);
    }
    assert!(rows(&store, "journal") > 10 && journal(&store).is_empty());
    for _ in 0..10 {
        commit(&store, Progress::Journal(&[]), &[]);
    }
    assert_eq!(
        [rows(&store, "checkpoint"), rows(&store, "journal")],
        [parts, 1]
    );
    drop(store);

    let store = Store::open(folder.path()).unwrap();
    commit(&store, Progress::Journal(b"next"), &[]);
    assert_eq!(
        (store.lost_commits(), journal(&store)),
        (0, vec![b"next".to_vec()])
    );
    assert!(store.checkpoint().unwrap() == Some(Checkpoint::of(large_checkpoint(1))));
}

#[test]
fn a_checkpoint_in_one_commit_outdoes_one_that_is_half_stored() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    store.stage(large_checkpoint(0)).unwrap();
    commit(&store, Progress::Journal(b"old"), &[]);
    assert!(store.has_staged() && store.checkpoint().unwrap().is_none());
    commit(&store, Progress::Checkpoint(&large_checkpoint(1)), &[]);
    commit(&store, Progress::Journal(b"new"), &[]);
    assert!(!store.has_staged());
    assert!(store.checkpoint().unwrap() == Some(Checkpoint::of(large_checkpoint(1))));
    assert_eq!(journal(&store), [b"new"]);
}

#[test]
fn delivered_chunks_are_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let nothing = Progress::Journal(&[]);
    commit(&store, nothing, &[backlog_of(&[b"a", b"b"], 0)]);
    let (advanced, _) = backlog_of(&[b"a", b"b"], 1);
    commit(&store, nothing, &[(advanced.clone(), vec![])]);
    assert_eq!(payloads(&store).unwrap(), ["b"]);
    assert_eq!(store.backlogs().unwrap(), [advanced]);
}

#[test]
fn a_directory_serves_one_store_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Store::open(folder.path()).unwrap();
    assert!(matches!(Store::open(folder.path()), Err(Error::InUse)));
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = Store::open(folder.path()).unwrap().path.clone();
    let newer = rusqlite::Connection::open(&path).unwrap();
    newer
        .pragma_update(None, "user_version", FORMAT + 1)
        .unwrap();
    drop(newer);
    let before = fs::read(&path).unwrap();
    assert!(matches!(Store::open(folder.path()), Err(Error::Newer(_))));
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn one_flipped_bit_costs_one_chunk_and_the_file_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let backlog = backlog_of(&[b"first", b"second", b"third"], 0);
    commit(&store, Progress::Journal(&[]), &[backlog]);
    let path = store.path.clone();
    drop(store);
    let mut bytes = fs::read(&path).unwrap();
    let at = memchr::memmem::find(&bytes, b"second").unwrap();
    bytes[at] ^= 1;
    fs::write(&path, &bytes).unwrap();

    let store = Store::open(folder.path()).unwrap();
    assert!(matches!(payloads(&store), Err(Error::Damaged(_))));
    assert!(store.is_damaged());
    let kept = store.replace().unwrap().unwrap();
    assert_eq!(fs::read(kept).unwrap(), bytes);
    assert_eq!(payloads(&store).unwrap(), ["first", "third"]);
}

#[test]
fn a_second_damaged_file_does_not_overwrite_the_first() {
    let folder = tempfile::tempdir().unwrap();
    let kept = ["not a database", "nor is this"].map(|rubbish| {
        fs::write(folder.path().join(DATABASE), rubbish.repeat(100)).unwrap();
        let store = Store::open(folder.path()).unwrap();
        assert!(store.is_damaged());
        store.replace().unwrap().unwrap()
    });
    assert!(fs::read_to_string(&kept[0]).unwrap().starts_with("not a"));
    assert!(fs::read_to_string(&kept[1]).unwrap().starts_with("nor is"));
}
