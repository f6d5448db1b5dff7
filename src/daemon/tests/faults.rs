use super::*;
use crate::model::HealthState;

fn notices(ledger: &mut Ledger) -> Vec<(HealthState, String)> {
    let parts = |input| match input {
        Input::Notice { state, reason } => (state, reason),
        other => panic!("{other:?}"),
    };
    ledger.take_notices().into_iter().map(parts).collect()
}

#[test]
fn records_flow_while_the_disk_is_full_and_all_is_stored_afterwards() {
    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let history = history(2, 4000);
    let mut ledger = open(&site, &folder);
    feed(&mut ledger, &history[..100]);
    commit(&mut ledger);

    ledger.limit_pages(1);
    for arrivals in history[100..3000].chunks(20) {
        feed(&mut ledger, arrivals);
        commit(&mut ledger);
    }
    let full = "the state cannot be stored: the disk is full";
    assert_eq!(ledger.failure(), Some(full));
    assert_eq!(notices(&mut ledger), [(HealthState::Degraded, full.into())]);
    let mut received = deliver(&ledger, usize::MAX);
    assert!(received == uninterrupted(&site, &history[..3000]));

    ledger.limit_pages(1_000_000);
    feed(&mut ledger, &history[3000..3500]);
    commit(&mut ledger);
    assert_eq!(ledger.failure(), None);
    assert_eq!(notices(&mut ledger)[0].0, HealthState::Up);

    drop(ledger);
    let mut ledger = open(&site, &folder);
    feed(&mut ledger, &history[3500..]);
    commit(&mut ledger);
    received.extend(deliver(&ledger, usize::MAX));
    assert!(received == uninterrupted(&site, &history));
}

/// Whichever page is hit, the daemon starts, says what happened or has lost nothing, and works.
#[test]
fn damage_to_any_page_is_survived_and_never_silent() {
    const PAGE: usize = 16384;

    let (site, folder) = (Site::of(SITE), tempfile::tempdir().unwrap());
    let history = history(3, 1500);
    let (before, after) = history.split_at(1000);
    let mut ledger = open(&site, &folder);
    for arrivals in before.chunks(50) {
        feed(&mut ledger, arrivals);
        commit(&mut ledger);
    }
    drop(ledger);
    let intact = std::fs::read(folder.path().join("state.db")).unwrap();
    let expected = uninterrupted(&site, &history);

    let mut reported = 0;
    for page in 0..intact.len() / PAGE {
        let (folder, mut damaged) = (tempfile::tempdir().unwrap(), intact.clone());
        damaged[page * PAGE..][..PAGE].fill(0xA5);
        std::fs::write(folder.path().join("state.db"), &damaged).unwrap();

        let mut ledger = open(&site, &folder);
        let (output, mut received) = (Name::new("stdout"), Vec::new());
        feed(&mut ledger, after);
        for retry in 0..4 {
            ledger.commit(ledger.engine().now() + Span::from_secs(10 * retry));
            while let Ok(Some(parcel)) = ledger.outbox().fetch(&output, 10) {
                ledger.outbox().advance(&output, parcel.end);
                received.extend(parcel.records);
            }
        }
        assert_eq!(ledger.failure(), None, "page {page}");
        assert!(received.len() > 200, "page {page}");
        let news = notices(&mut ledger);
        if news.iter().any(|(_, reason)| reason.contains("is kept as")) {
            assert!(folder.path().join("state.db.damaged-1").exists());
            reported += 1;
        } else {
            assert!(received == expected, "page {page}");
        }
    }
    assert!(reported > 5, "{reported}");
}
