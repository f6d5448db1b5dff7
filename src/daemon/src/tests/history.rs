//! The history and the stock, against what the outputs got and what the engine believes.

use std::collections::BTreeMap;

use tagwarden_epc::Epc;
use tagwarden_history::{Error, Item, Search, Term};
use tagwarden_model::Body;

use super::*;

const WAREHOUSE: &str = "
    ordering.max_lateness = '1s'
    reader = [{ name = 'dock', address = 'dock.example' }]
    class = [
        { name = 'case', epc = ['3074'], forget_after = '30s' },
        { name = 'pallet', epc = ['3154'], holds = ['case'], forget_after = '30s' },
    ]
    place = [
        { name = 'hall' },
        { name = 'shelf-a', antennas = ['dock:1'], leave_after = '3s', parent = 'hall' },
        { name = 'shelf-b', antennas = ['dock:2'], leave_after = '3s', parent = 'hall' },
        { name = 'yard', antennas = ['dock:5'], leave_after = '3s' },
    ]
    portal = [{ name = 'door', inner = ['dock:3'], outer = ['dock:4'], inner_place = 'hall' }]
    rule = [{ name = 'stocked', when = 'inside(case, place)', emit = 'eager' }]
";

fn tag(number: usize) -> Epc {
    let text = match number {
        0 | 1 => format!("3154257BF4499602D{number}000000"),
        _ => format!("3074257BF7194E400000000{number}"),
    };
    text.parse().unwrap()
}

/// Two pallets and six cases that wander, fall silent, and are said to be packed and unpacked.
fn traffic(seed: u64, length: usize) -> Vec<Arrival> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut at: Time = "2026-03-02T08:00:00Z".parse().unwrap();
    let mut antennas = [1; 8];
    let arrival = |step| {
        let pause = if random.u8(..150) == 0 {
            40_000
        } else {
            random.i64(1..120)
        };
        at = at + Span::from_millis(pause);
        let (number, reader) = (random.usize(..antennas.len()), Name::new("dock"));
        if random.u8(..15) == 0 {
            antennas[number] = random.u16(0..=5);
        }
        let input = match (step, random.u8(..100)) {
            (0, _) => Input::Start,
            (1, _) => Input::Link {
                reader,
                signal: Signal::Up,
            },
            (_, word @ 0..4) => {
                let [case, pallet] =
                    [random.usize(2..8), random.usize(..2)].map(|it| tag(it).to_string());
                let name = if word == 0 { "unpacked" } else { "packed" };
                return event(at, name, &[("case", &case), ("pallet", &pallet)]);
            }
            _ if antennas[number] == 0 => Input::Link {
                reader,
                signal: Signal::Alive,
            },
            _ => {
                let rssi = Some(Rssi(random.i16(-5500..-5000)));
                let reads = vec![Read::single(at, tag(number), antennas[number], rssi)];
                Input::Reads { reader, reads }
            }
        };
        Arrival { at, input }
    };
    (0..length).map(arrival).collect()
}

fn write(durable: &mut DurableEngine) {
    let now = durable.engine().now();
    durable.history_writer.as_mut().unwrap().work(now);
}

/// The files as a crash would leave them.
fn crash(folder: &TempDir) -> TempDir {
    let copy = folder_of(image(folder));
    for name in ["history.db", "history.db-wal"] {
        fs::copy(folder.path().join(name), copy.path().join(name)).unwrap();
    }
    copy
}

/// In small pages, so that their joins are tested too.
fn stock(durable: &DurableEngine, at: Option<Time>) -> Result<Vec<Item>, Error> {
    let (mut items, mut from) = (Vec::new(), None);
    loop {
        let page = durable
            .history()
            .read_now(|it| it.stock(at, None, from, 3, |_| true))?;
        items.extend(page.items);
        from = page.next;
        if from.is_none() {
            return Ok(items);
        }
    }
}

fn stored(durable: &DurableEngine, search: &Search) -> Vec<Record> {
    let (mut records, mut from) = (Vec::new(), None);
    loop {
        let wanted = |it: &tagwarden_history::Stored| search.times.contains(&it.record.body.time());
        let page = (durable
            .history()
            .read_now(|it| it.records(search, from, 97, wanted)))
        .unwrap();
        records.extend(page.items.into_iter().map(|it| it.record));
        from = page.next;
        if from.is_none() {
            return records;
        }
    }
}

/// A loose tag is where the engine has it. One that has no place of its own is with its pallet.
#[track_caller]
fn assert_agrees(stock: &[Item], engine: &Engine) {
    let standings =
        BTreeMap::from_iter(engine.locator().standings().map(|it| (it.epc.clone(), it)));
    let own = |epc: &Epc| {
        Some(
            engine
                .site()
                .place(standings.get(epc)?.place?.0)
                .name
                .clone(),
        )
    };
    for epc in (0..8).map(tag) {
        let listed = Vec::from_iter(stock.iter().filter(|it| it.epc == epc));
        let container = standings.get(&epc).and_then(|it| it.container.as_ref());
        let places = Vec::from_iter([own(&epc), container.and_then(own)].into_iter().flatten());
        assert_eq!(
            listed.len(),
            places.len().min(1),
            "{epc}: {listed:?}, {places:?}"
        );
        for item in listed {
            assert!(
                places.contains(&item.place) && item.container.as_ref() == container,
                "{item:?}: {places:?}"
            );
        }
    }
}

#[test]
fn the_stock_at_a_past_time_is_the_stock_that_was_reported_then() {
    let site = Site::of(WAREHOUSE);
    let (mut crashes, mut inherited) = (0, 0);
    for seed in 0..6 {
        let (traffic, mut random) = (traffic(seed, 1500), fastrand::Rng::with_seed(seed));
        let mut folder = tempfile::tempdir().unwrap();
        let (mut durable, mut reported) = (open(&site, &folder), Vec::new());
        commit(&mut durable);
        let unheard = |durable: &DurableEngine| {
            &traffic[traffic.partition_point(|it| it.at <= durable.engine().now())..]
        };
        while let rest @ [_, ..] = unheard(&durable) {
            feed(&mut durable, &rest[..random.usize(1..40).min(rest.len())]);
            let luck = random.u8(..10);
            if luck > 0 {
                commit(&mut durable);
            }
            if luck > 1 {
                write(&mut durable);
                let present = stock(&durable, None).unwrap();
                assert_agrees(&present, durable.engine());
                let is_placed = |epc: &Epc| {
                    durable
                        .engine()
                        .locator()
                        .standings()
                        .any(|it| it.epc == *epc && it.place.is_some())
                };
                inherited += present.iter().filter(|it| !is_placed(&it.epc)).count();
                reported.push((durable.engine().watermark() - Span::from_micros(1), present));
            }
            if luck < 3 {
                folder = crash(&folder);
                durable = open(&site, &folder);
                commit(&mut durable);
                crashes += 1;
            }
        }
        write(&mut durable);
        for (time, then) in reported {
            assert_eq!(
                stock(&durable, Some(time)).unwrap(),
                then,
                "seed {seed} at {time}"
            );
        }
        let mut expected = uninterrupted(&site, &traffic);
        expected.retain(|it| site.history.wants(&it.body));
        assert!(
            stored(&durable, &Search::default()) == expected,
            "seed {seed}"
        );
        assert_eq!(troubles(&durable), [""; 0], "seed {seed}");
    }
    assert!(
        crashes > 20 && inherited > 0,
        "{crashes} crashes, {inherited} unread cases"
    );
}

fn after(site: &str, traffic: &[Arrival], folder: &TempDir) -> DurableEngine {
    let mut durable = open(&Site::of(site), folder);
    commit(&mut durable);
    for arrivals in traffic.chunks(100) {
        feed(&mut durable, arrivals);
        commit(&mut durable);
        write(&mut durable);
    }
    durable
}

#[test]
fn a_search_finds_what_a_look_at_every_record_does() {
    let folder = tempfile::tempdir().unwrap();
    let durable = after(WAREHOUSE, &traffic(1, 18_000), &folder);
    let all = stored(&durable, &Search::default());
    assert!(all.len() > 2500, "{}", all.len());
    let mut random = fastrand::Rng::with_seed(1);
    let mut found = 0;
    for _ in 0..40 {
        let (epc, words) = (
            tag(random.usize(2..8)),
            &["inside", "outside", "passed"][random.usize(..2)..],
        );
        let places = &["hall", "shelf-a", "yard"][..random.usize(1..=3)];
        let mut times = [(); 2].map(|()| all[random.usize(..all.len())].body.time());
        times.sort();
        let search = Search {
            terms: vec![
                vec![Term::tag(&epc.key())],
                words.iter().map(|it| Term::event(it)).collect(),
                places.iter().map(|it| Term::spot(it)).collect(),
            ],
            times: times[0]..times[1],
            newest_first: random.bool(),
            ..Search::default()
        };
        let suits = |record: &&Record| {
            let Body::Event(event) = &record.body else {
                return false;
            };
            search.times.contains(&event.time)
                && event.fact.tag() == Some(&epc)
                && words.contains(&event.fact.word())
                && event
                    .fact
                    .spot()
                    .is_some_and(|it| places.contains(&it.as_str()))
        };
        let mut expected = Vec::from_iter(all.iter().filter(suits).cloned());
        if search.newest_first {
            expected.reverse();
        }
        assert_eq!(stored(&durable, &search), expected);
        found += expected.len();
    }
    assert!(found > 100, "{found}");
}

#[test]
fn pruning_keeps_the_limits_and_never_changes_the_present_stock() {
    let (traffic, folders) = (
        traffic(2, 20_000),
        [(); 3].map(|()| tempfile::tempdir().unwrap()),
    );
    let limits = ["", "history.keep = '1m'", "history.max_size = '150kB'"];
    let [whole, young, small] = [0, 1, 2].map(|it| {
        after(
            &format!("{}\n{WAREHOUSE}", limits[it]),
            &traffic,
            &folders[it],
        )
    });
    let all = stored(&whole, &Search::default());
    for pruned in [&young, &small] {
        assert_eq!(stock(pruned, None).unwrap(), stock(&whole, None).unwrap());
        let kept = stored(pruned, &Search::default());
        assert!(
            !kept.is_empty() && kept.len() < all.len() / 2 && all.ends_with(&kept),
            "{}",
            kept.len()
        );
        let Err(Error::TooEarly(from)) = stock(pruned, Some(traffic[100].at)) else {
            panic!("a stock that has been pruned was given");
        };
        assert_eq!(
            stock(pruned, Some(from)).unwrap(),
            stock(&whole, Some(from)).unwrap()
        );
    }
    let minute_ago = young.engine().now() - Span::from_secs(60);
    assert!(young.history().queue().extent().from >= Some(minute_ago));
    drop(small);
    assert!(
        fs::metadata(folders[2].path().join("history.db"))
            .unwrap()
            .len()
            <= 150_000
    );
}

#[test]
fn a_reload_or_a_lost_history_leaves_the_stock_as_the_engine_has_it() {
    let (traffic, mut folder) = (traffic(3, 400), tempfile::tempdir().unwrap());
    let mut durable = after(WAREHOUSE, &traffic, &folder);
    let before = stock(&durable, None).unwrap();
    let place = &before.iter().find(|it| it.place != "hall").unwrap().place;
    let renamed = Site::of(&WAREHOUSE.replace(place.as_str(), "elsewhere"));
    let at = durable.engine().now() + Span::from_millis(1);
    feed(
        &mut durable,
        &[Arrival {
            at,
            input: Input::Reload(Arc::clone(&renamed)),
        }],
    );
    commit(&mut durable);
    write(&mut durable);
    assert_agrees(&stock(&durable, None).unwrap(), durable.engine());

    folder = folder_of(image(&folder));
    durable = open(&renamed, &folder);
    commit(&mut durable);
    write(&mut durable);
    assert_agrees(&stock(&durable, None).unwrap(), durable.engine());
    assert!(matches!(
        stock(&durable, Some(traffic[0].at)),
        Err(Error::TooEarly(_))
    ));
}

#[test]
fn after_the_clock_is_put_back_no_tag_is_in_stock_twice() {
    let (mut traffic, folder) = (traffic(4, 2000), tempfile::tempdir().unwrap());
    let back = traffic[200].at - traffic[1000].at;
    let (first, last) = (traffic[0].at, traffic[1999].at);
    for arrival in &mut traffic[1000..] {
        arrival.at = arrival.at + back;
        match &mut arrival.input {
            Input::Reads { reads, .. } => {
                (reads[0].time, reads[0].first_seen) = (arrival.at, arrival.at)
            }
            Input::Event(event) => Arc::make_mut(event).time = arrival.at,
            _ => {}
        }
    }
    traffic[1000].input = Input::Shift(back);
    let durable = after(WAREHOUSE, &traffic, &folder);
    assert_agrees(&stock(&durable, None).unwrap(), durable.engine());
    for step in 0..100 {
        let then = stock(
            &durable,
            Some(first + Span::from_micros((last - first).micros() / 100 * step)),
        )
        .unwrap();
        assert_eq!(
            then.len(),
            BTreeMap::from_iter(then.iter().map(|it| (&it.epc, ()))).len(),
            "{then:?}"
        );
    }
    let page = durable
        .history()
        .read_now(|it| it.records(&Search::default(), None, usize::MAX, |_| true));
    assert!(page.unwrap().items.is_sorted_by_key(|it| it.stamp));
}

#[test]
fn a_history_that_opens_late_takes_no_record_twice() {
    let folder = tempfile::tempdir().unwrap();
    let durable = after(WAREHOUSE, &traffic(3, 400), &folder);
    let before = stored(&durable, &Search::default());
    let folder = crash(&folder);
    let [file, aside] = ["history.db", "aside"].map(|it| folder.path().join(it));
    fs::rename(&file, &aside).unwrap();
    fs::create_dir(&file).unwrap();
    let mut durable = open(&Site::of(WAREHOUSE), &folder);
    commit(&mut durable);
    fs::remove_dir(&file).unwrap();
    fs::rename(&aside, &file).unwrap();
    write(&mut durable);
    assert_eq!(stored(&durable, &Search::default()), before);
}
