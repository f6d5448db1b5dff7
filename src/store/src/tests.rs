use super::*;

fn backlog_of(payloads: &[&'static [u8]], delivered: u64) -> (Backlog, Vec<Chunk>) {
    let mark = |records| Mark {
        bytes: records * 100,
        records,
    };
    let chunks = (1..).zip(payloads).map(|(records, payload)| Chunk {
        end: mark(records),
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
    let collect = |entry: &[u8]| {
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
    let large = Vec::from_iter(0..1_000_000u32);
    let stored = postcard::to_stdvec(&large).unwrap();
    store.commit(Progress::Journal(b"old"), &[]).unwrap();
    let write = |parts: &mut Parts<'_>| assert_eq!(parts.add(&large), stored.len());
    store.commit(Progress::Checkpoint(&write), &[]).unwrap();
    store.commit(Progress::Journal(b"new"), &[]).unwrap();
    drop(store);

    let store = Store::open(folder.path()).unwrap();
    assert_eq!(store.checkpoint().unwrap(), Some(stored));
    assert_eq!(journal(&store), [b"new"]);
}

#[test]
fn delivered_chunks_are_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let nothing = Progress::Journal(&[]);
    store
        .commit(nothing, &[backlog_of(&[b"a", b"b"], 0)])
        .unwrap();
    let (advanced, _) = backlog_of(&[b"a", b"b"], 1);
    store
        .commit(nothing, &[(advanced.clone(), vec![])])
        .unwrap();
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
    store.commit(Progress::Journal(&[]), &[backlog]).unwrap();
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
