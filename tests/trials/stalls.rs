//! The same simulated reads with and without a link that stalls, under default settings.

use tagwarden_model::{Direction, Fact, Signal, Verdict};

use super::*;

const SECOND: Span = Span::from_secs(1);

/// The link of a reader, or of all as in a pause of the daemon, holds everything back for `length`
/// milliseconds.
#[derive(Clone, Copy, Debug)]
struct Stalls {
    reader: Option<&'static str>,
    length: i64,
    every: i64,
}

/// The files as a daemon would be given them, with keepalives.
fn live(trial: &Trial, files: &[&str]) -> Vec<Arrival> {
    let inputs = Vec::from_iter(trial.inputs(files));
    let (start, end) = (
        inputs[0].at - SECOND,
        inputs[inputs.len() - 1].at + SECOND.times(330),
    );
    let mut all = vec![Arrival {
        at: start,
        input: Input::Start,
    }];
    for reader in &trial.site.readers {
        let seconds = (0..).map(|count| start + SECOND.times(count));
        all.extend(seconds.take_while(|&at| at < end).map(|at| {
            link(
                at,
                &reader.name,
                if at == start {
                    Signal::Up
                } else {
                    Signal::Alive
                },
            )
        }));
    }
    all.extend(inputs);
    all.sort_by_key(|arrival| arrival.at);
    all
}

fn link(at: Time, reader: &str, signal: Signal) -> Arrival {
    let reader = reader.into();
    Arrival {
        at,
        input: Input::Link { reader, signal },
    }
}

impl Stalls {
    fn applied_to(self, arrivals: &[Arrival], site: &Site) -> Vec<Arrival> {
        let (start, end) = (
            arrivals[0].at + SECOND.times(10),
            arrivals[arrivals.len() - 1].at,
        );
        let is_held = |input: &Input| {
            let reader = match input {
                Input::Reads { reader, .. } | Input::Link { reader, .. } => reader,
                Input::Event(event) if let Fact::Gpi { input, .. } = &event.fact => {
                    &site
                        .reader(site.readers_with_input(input).next().unwrap())
                        .name
                }
                _ => return false,
            };
            self.reader.is_none_or(|own| own == reader)
        };
        let mut all = arrivals.to_vec();
        let froms = (0..).map(|count| start + Span::from_millis(self.every * count));
        for from in froms.take_while(|&from| from + Span::from_millis(self.length + 20_000) < end) {
            let until = from + Span::from_millis(self.length);
            // A backlog comes a hundred times as fast as it was made, and what follows waits for it.
            for arrival in all
                .iter_mut()
                .filter(|it| it.at > from && is_held(&it.input))
            {
                arrival.at = arrival
                    .at
                    .max(until + Span::from_micros((arrival.at - from).micros() / 100));
            }
            if let Some(reader) = self.reader {
                let reason = "nothing heard".into();
                all.push(link(
                    from + Span::from_millis(3500),
                    reader,
                    Signal::Down { reason },
                ));
                all.push(link(until, reader, Signal::Up));
            }
        }
        all.sort_by_key(|arrival| arrival.at);
        all
    }
}

/// How many crossings were found, how many of those were delayed, and how many passages were false
/// or repeated without being `uncertain`.
fn score(trial: &Trial, results: &Results, door: &str) -> [usize; 3] {
    let mut passed = Vec::from_iter(
        results
            .passed
            .iter()
            .filter(|it| it.fact.spot().unwrap() == door),
    );
    let (mut found, mut delayed) = (0, 0);
    for crossing in trial.crossings().iter().filter(|it| it.portal == door) {
        let is_it = |event: &&Arc<Event>| {
            let apart = (event.since - crossing.time).max(crossing.time - event.since);
            matches!(&event.fact, Fact::Passed { tag, direction: Some(Direction::Out), .. } if *tag == crossing.epc)
                && apart <= SECOND.times(5)
        };
        if let Some(position) = passed.iter().position(is_it) {
            found += 1;
            delayed += usize::from(passed.remove(position).delayed);
        }
    }
    [
        found,
        delayed,
        passed.iter().filter(|it| !it.uncertain).count(),
    ]
}

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn a_stalled_door_loses_no_passage_and_holds_up_no_other() {
    let is_of_three_doors =
        |line: &&str| !["-4\"", "-5\"", "-6\""].iter().any(|it| line.contains(it));
    let traffic = Vec::from_iter(
        text_of("dock/traffic.toml")
            .lines()
            .filter(is_of_three_doors)
            .map(String::from),
    );
    let trial = Trial::new("dock/site.toml", &traffic.join("\n"), 5.5);
    let arrivals = live(&trial, &["reads.csv"]);
    let calm = trial.play(arrivals.clone());
    let [wanted, _, false_anyway] = score(&trial, &calm, "door-2");
    println!("with no stall: {wanted} found, {false_anyway} false");
    for (reader, length, every) in [
        (Some("dock-2"), 5000, 11_000),
        (Some("dock-2"), 30_000, 47_000),
        (Some("dock-2"), 300_000, 900_000),
        (None, 6000, 13_000),
    ] {
        let stalls = Stalls {
            reader,
            length,
            every,
        };
        let results = trial.play(stalls.applied_to(&arrivals, &trial.site));
        let [found, delayed, false_ones] = score(&trial, &results, "door-2");
        println!("{stalls:?}: {found} found, {delayed} of them delayed, {false_ones} false");
        assert!(percent(found, wanted) >= 99.0 && delayed > 0);
        assert!(percent(false_ones.saturating_sub(false_anyway), wanted) <= 1.0);
        assert!(!results.records.iter().any(|it| matches!(it, Body::Late(_))));
        for door in ["door-1", "door-3"]
            .into_iter()
            .filter(|_| reader.is_some())
        {
            let ([found, delayed, false_ones], [wanted, _, false_anyway]) =
                (score(&trial, &results, door), score(&trial, &calm, door));
            println!("  {door}: {found} of {wanted}, {false_ones} false against {false_anyway}");
            assert!(percent(found, wanted) >= 99.0 && delayed == 0);
            assert!(percent(false_ones.saturating_sub(false_anyway), wanted) <= 1.0);
        }
    }
}

fn verdicts(results: &Results) -> Vec<&Verdict> {
    let verdicts = results.records.iter().filter_map(|body| match body {
        Body::Verdict(verdict) => Some(&**verdict),
        _ => None,
    });
    verdicts.collect()
}

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn trucks_keep_their_verdicts_or_are_uncertain() {
    let trial = Trial::new("dock/site.toml", &text_of("dock/scenario.toml"), 0.5);
    let arrivals = live(&trial, &["reads.csv", "events.jsonl"]);
    let essence = |results: &Results| {
        let each = verdicts(results).into_iter();
        BTreeSet::from_iter(each.map(|it| (it.load.clone(), it.ok, it.matched, it.extra.len())))
    };
    let wanted = essence(&trial.play(arrivals.clone()));
    assert_eq!(wanted.len(), 5);
    for reader in ["dock-1", "dock-2", "dock-3", "dock-4", "dock-6"] {
        for (length, is_waited_for) in [(5000, true), (30_000, true), (300_000, false)] {
            let stalls = Stalls {
                reader: Some(reader),
                length,
                every: 900_000,
            };
            let results = trial.play(stalls.applied_to(&arrivals, &trial.site));
            for (load, ..) in &wanted ^ &essence(&results) {
                let verdict = verdicts(&results)
                    .into_iter()
                    .find(|it| it.load == load)
                    .unwrap();
                let is_its_door = verdict.at[4..] == reader[4..];
                assert!(
                    verdict.uncertain && !(is_waited_for && is_its_door),
                    "{stalls:?}: {verdict:?}"
                );
            }
        }
    }
}

#[test]
#[ignore = "a long simulation, which `.ci/run` runs"]
fn cartons_are_counted_through_a_stall_and_no_later_one_is_pushed() {
    let trial = Trial::new(
        "pack-station/site.toml",
        &text_of("pack-station/scenario.toml"),
        5.5,
    );
    // The pusher is so far down the belt that a short stall leaves time to push.
    let site = Site::of(&text_of("pack-station/site.toml").replace("2050ms", "8s"));
    let trial = Trial { site, ..trial };
    let arrivals = live(&trial, &["reads.csv", "events.jsonl"]);
    let calm = trial.play(arrivals.clone());
    let essence = |it: &&Verdict| (it.start, it.matched, it.extra.len());
    let wanted = Vec::from_iter(verdicts(&calm).iter().map(essence));
    // The stalls begin at every stage of a carton's way through the tunnel.
    let stalled = [(5000, 8130), (30_000, 41_370), (300_000, 900_000)].map(|(length, every)| {
        let stalls = Stalls {
            reader: Some("packer"),
            length,
            every,
        };
        (
            format!("{stalls:?}"),
            stalls.applied_to(&arrivals, &trial.site),
        )
    });
    for (name, arrivals) in stalled
        .into_iter()
        .chain([("batches".into(), in_batches(&arrivals))])
    {
        let results = trial.play(arrivals);
        let found = verdicts(&results);
        let (same, other): (Vec<&Verdict>, Vec<_>) =
            found.iter().partition(|it| wanted.contains(&essence(it)));
        println!(
            "{name}: {} verdicts for {} cartons, {} the same",
            found.len(),
            wanted.len(),
            same.len()
        );
        assert!(
            found.len() == wanted.len() && other.iter().all(|it| it.uncertain),
            "{other:?}"
        );
        let is_needless = |(time, order): &&(Time, OutputChange)| {
            let is_within = |(start, order): &(Time, OutputChange)| {
                order.on && start <= time && Some(*time) < order.until
            };
            order.on && !calm.orders.iter().any(is_within)
        };
        assert!(
            results.orders.iter().filter(is_needless).count() <= other.len(),
            "{name}"
        );
    }
}

/// Everything comes 0.4 s after the end of its 2 s, as from a reader that posts with its defaults.
fn in_batches(arrivals: &[Arrival]) -> Vec<Arrival> {
    let mut all = arrivals.to_vec();
    for arrival in all.iter_mut().filter(|it| it.input != Input::Start) {
        arrival.at = Time::from_millis((arrival.at.micros() / 2_000_000 + 1) * 2000 + 400);
    }
    all
}
