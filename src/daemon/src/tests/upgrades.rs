//! A crash, and then a release that is stricter or that behaves otherwise.

use std::collections::BTreeSet;

use tagwarden_model::Body;
use tagwarden_site::Source;

use super::*;

/// The site as an earlier release ran it, from text that this one refuses.
fn no_longer_valid() -> Arc<Site> {
    let source = Source::new("site.toml", format!("{SITE}\nno_such_key = 1"));
    assert!(Site::from_source(source.clone()).is_err());
    let mut site = Site::from_source(Source::new("site.toml", SITE)).unwrap();
    site.source = source;
    Arc::new(site)
}

/// Crashes with a checkpoint and a journal, and returns what had been delivered.
fn crash_after(site: &Arc<Site>, history: &[Arrival]) -> (TempDir, Vec<Record>) {
    let folder = tempfile::tempdir().unwrap();
    let mut durable = open(site, &folder);
    let (checkpointed, journaled) = history.split_at(history.len() - 40);
    for arrivals in [checkpointed, journaled] {
        feed(&mut durable, arrivals);
        commit(&mut durable);
    }
    let delivered = deliver(&durable, usize::MAX);
    commit(&mut durable);
    (folder_of(image(&folder)), delivered)
}

#[test]
fn a_stored_configuration_need_not_be_valid() {
    let (site, mut history) = (Site::of(SITE), history(5, 600));
    history[280].input = Input::Reload(no_longer_valid());
    let (folder, mut received) = crash_after(&no_longer_valid(), &history[..300]);

    let mut durable = open(&site, &folder);
    assert_eq!(troubles(&durable), [""; 0]);
    assert!(
        durable.engine().site().source != site.source,
        "a reload is due"
    );
    feed(&mut durable, &history[300..]);
    commit(&mut durable);
    received.extend(deliver(&durable, usize::MAX));
    assert!(received == uninterrupted(&site, &history));
}

#[test]
fn other_location_models_lose_no_event_and_repeat_no_record() {
    let site = Site::of(SITE);
    let is_of_outside_events = |record: &&Record| match &record.body {
        Body::Detection(found) => found.rule == "filled",
        Body::Event(event) => event.fact.tag().is_none(),
        body => matches!(body, Body::Read { .. } | Body::Late(_)),
    };
    for seed in 0..20 {
        let history = history(seed, 600);
        let (folder, mut received) = crash_after(&site, &history[..300]);
        let before_the_crash = received.len();
        let mut durable = DurableEngine::open_as(u32::MAX, &site, Some(folder.path())).unwrap();
        let news = durable.finish_recovery(&mut Outcome::default(), &mut drop);
        assert!(format!("{news:?}").contains("given up"));
        assert_eq!(deliver(&durable, usize::MAX), []);
        feed(&mut durable, &history[300..]);
        commit(&mut durable);
        received.extend(deliver(&durable, usize::MAX));

        let expected = uninterrupted(&site, &history);
        let [found, expected] =
            [&received, &expected].map(|it| it.iter().filter(is_of_outside_events));
        assert!(found.eq(expected), "seed {seed}");
        // The new models may have judged the journal's reads otherwise, which shows in the first
        // event of a tag and a place after the crash, and in no other.
        let (mut inside, mut since_the_crash) = (BTreeSet::new(), BTreeSet::new());
        for (position, record) in received.iter().enumerate() {
            if let Body::Event(event) = &record.body
                && let Fact::Place {
                    tag,
                    relation,
                    place,
                } = &event.fact
            {
                let is_news = match relation {
                    Relation::Inside => inside.insert((tag, place)),
                    Relation::Outside => inside.remove(&(tag, place)),
                    _ => continue,
                };
                let is_first = position >= before_the_crash && since_the_crash.insert((tag, place));
                assert!(is_news || is_first, "seed {seed}: {event:?}");
            }
        }
    }
}
