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
