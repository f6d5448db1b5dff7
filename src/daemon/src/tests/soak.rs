//! Kills, reloads, damaged files, clock steps and failing receivers at random, in virtual time. Each
//! acknowledged event must reach the receiver as a record, or its loss must be shown.
//!
//! `TAGWARDEN_FAULTS` sets how many faults there are.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tagwarden_model::{Body, Straggler};
use tagwarden_output::{Delivery, Failure, Handling, Sink};
use tagwarden_system::trouble::Kind;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::start;

const FAULTS_A_SITE: usize = 50;
const OUTPUT: Name = Name::constant("stdout");

#[derive(Clone, Copy, Default, PartialEq)]
enum Mood {
    #[default]
    Well,
    Down,
    RefusesAll,
    /// The records whose numbers are multiples of this.
    Refuses(u32),
    BreaksOn(u32),
}

#[derive(Default)]
struct Receiver {
    mood: Mood,
    received: BTreeSet<u32>,
}

struct Wire(Arc<Mutex<Receiver>>);

fn number(record: &Record) -> Option<u32> {
    let event = match &record.body {
        Body::Detection(found) if found.rule == "scanned" => &found.evidence[0],
        Body::Late(late) => match &late.what {
            Straggler::Event(event) => event,
            Straggler::Read { .. } => return None,
        },
        _ => return None,
    };
    let Fact::Outside(scan) = &event.fact else {
        return None;
    };
    scan.field("n")?.parse().ok()
}

impl Sink for Wire {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        let receiver = &mut *self.0.lock().unwrap();
        let numbers = Vec::from_iter(records.iter().filter_map(number));
        let has_multiple = |of| numbers.iter().any(|it| it % of == 0);
        let answer = match receiver.mood {
            Mood::Down => Err(Failure::retry(anyhow::anyhow!("down"))),
            Mood::RefusesAll => Err(Failure::Refused("no".into())),
            Mood::Refuses(of) if has_multiple(of) => Err(Failure::Refused("no".into())),
            Mood::BreaksOn(of) if has_multiple(of) => Err(Failure::Broke("oops".into())),
            _ => {
                receiver.received.extend(numbers);
                Ok(())
            }
        };
        Box::pin(async { answer })
    }
}

fn site(random: &mut fastrand::Rng) -> Arc<Site> {
    let (hours, cap) = (random.u8(1..9), random.u32(1000..2000));
    Site::of(&format!(
        "ordering.max_lateness = '{}s'
        outbox.max_size = '{}'
        rule = [
            {{ name = 'scanned', when = 'event(scan)' }},
            {{ name = 'absent', when = 'not({hours}h, event(hold), event(scan))', within = '9h', max_waiting = {cap} }},
        ]",
        random.u8(1..9),
        ["5kB", "1GB", "1GB", "1GB"][random.usize(..4)],
    ))
}

/// A daemon's life, and what it owes.
struct Soak {
    random: fastrand::Rng,
    folder: TempDir,
    durable: DurableEngine,
    delivery: Option<AbortOnDropHandle<()>>,
    receiver: Arc<Mutex<Receiver>>,
    now: Time,
    sent: u32,
    acknowledged: BTreeSet<u32>,
    /// Those that were still on their way when a loss was shown.
    excused: BTreeSet<u32>,
}

impl Soak {
    fn new(seed: u64) -> Self {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let durable = open(&site(&mut random), &folder);
        let mut soak = Self {
            random,
            folder,
            durable,
            delivery: None,
            receiver: Arc::default(),
            now: "2026-03-02T08:00:00Z".parse().unwrap(),
            sent: 0,
            acknowledged: BTreeSet::new(),
            excused: BTreeSet::new(),
        };
        soak.restart(image(&soak.folder), Span::ZERO);
        soak
    }

    fn give(&mut self, input: Input) {
        feed(
            &mut self.durable,
            &[Arrival {
                at: self.now,
                input,
            }],
        );
    }

    fn commit(&mut self) {
        self.durable.commit(self.now);
        self.read_warnings();
    }

    /// As an operator does, who then knows that anything undelivered may be gone.
    fn read_warnings(&mut self) {
        let standing = self.durable.troubles().standing();
        if standing
            .iter()
            .any(|it| matches!(it.kind, Kind::Damage | Kind::Outbox))
        {
            self.excused.extend(
                self.acknowledged
                    .difference(&self.receiver.lock().unwrap().received),
            );
        }
        self.durable.troubles().clear_losses();
    }

    fn restart(&mut self, files: Image, after: Span) {
        self.read_warnings();
        self.now = self.now + after;
        let (site, folder) = (site(&mut self.random), folder_of(files));
        (self.delivery, self.durable) = (None, open(&site, &folder));
        self.folder = folder;
        self.commit();
        let inputs = start::inputs(
            self.durable.engine(),
            &site,
            self.now,
            self.durable.troubles(),
        );
        feed(&mut self.durable, &inputs);
        self.commit();
        let wire = Box::new(Wire(Arc::clone(&self.receiver)));
        let delivery = Delivery::to_sink(&OUTPUT, Arc::clone(self.durable.outbox()), wire, None);
        let delivering = async { _ = delivery.run(CancellationToken::new()).await };
        self.delivery = Some(AbortOnDropHandle::new(tokio::spawn(delivering)));
    }

    /// Returns the numbers, which are acknowledged if the next commit succeeds.
    fn send_some(&mut self) -> std::ops::Range<u32> {
        let first = self.sent + 1;
        for _ in 0..self.random.u8(..6) {
            self.sent += 1;
            let scan = event(self.now, "scan", &[("n", &self.sent.to_string())]);
            feed(&mut self.durable, &[scan]);
        }
        first..self.sent + 1
    }

    async fn work(&mut self, seconds: u64) {
        if self.durable.failure().is_none() {
            let numbers = self.send_some();
            self.durable.commit(self.now);
            self.acknowledged
                .extend(numbers.filter(|_| self.durable.failure().is_none()));
        }
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        self.now = self.now + Span::from_secs(seconds as i64);
        self.give(Input::Tick);
        self.commit();
    }

    fn handling(&self) -> Handling {
        Handling::new(
            &OUTPUT,
            Arc::clone(self.durable.outbox()),
            self.durable.engine().site(),
            None,
        )
    }

    async fn suffer(&mut self) {
        let (pause, days) = (
            Span::from_millis(self.random.i64(0..20_000)),
            Span::from_secs(self.random.i64(5..300_000)),
        );
        match self.random.u8(..12) {
            0 | 1 => self.restart(image(&self.folder), pause),
            2 => {
                self.send_some();
                let files = torn_commit(&mut self.durable, &self.folder, &mut self.random);
                self.restart(files, pause);
            }
            3 => {
                self.give(Input::Cut);
                self.commit();
                self.restart(image(&self.folder), pause);
            }
            4 => {
                let mut files = image(&self.folder);
                let file = &mut files[self.random.usize(..3)];
                let at = self.random.usize(..=file.len());
                match (self.random.u8(..4), file.get_mut(at)) {
                    (0, _) | (_, None) => file.clear(),
                    (1, _) => file.truncate(at),
                    (_, Some(byte)) => *byte ^= 1 << self.random.u8(..8),
                }
                self.restart(files, pause);
            }
            5 => {
                let site = site(&mut self.random);
                self.give(Input::Reload(site));
            }
            6 => {
                let step = days.times([-1, 1][self.random.usize(..2)]);
                self.restart(image(&self.folder), step);
            }
            7 => {
                self.now = self.now - days;
                self.give(start::shift(days.times(-1), self.durable.troubles()));
            }
            8 => {
                let pages = [1, 1_000_000][self.random.usize(..2)];
                self.durable.store().unwrap().limit_pages(pages);
            }
            9 => drop(self.handling().skip(2).await),
            _ => {
                let of = self.random.u32(2..9);
                let moods = [
                    Mood::Well,
                    Mood::Down,
                    Mood::RefusesAll,
                    Mood::Refuses(of),
                    Mood::BreaksOn(of),
                ];
                self.receiver.lock().unwrap().mood = moods[self.random.usize(..moods.len())];
            }
        }
    }

    async fn heal(&mut self) {
        self.receiver.lock().unwrap().mood = Mood::Well;
        self.durable.store().unwrap().limit_pages(1_000_000);
        for _ in 0..4 {
            while let Ok(1..) = self.handling().resend(100).await {}
            self.now = self.now + Span::from_secs(30);
            self.give(Input::Tick);
            self.commit();
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
        self.commit();
        self.durable.outbox().review();
    }
}

#[tokio::test(start_paused = true)]
async fn each_record_is_delivered_or_its_loss_is_shown() {
    let faults = std::env::var("TAGWARDEN_FAULTS").map_or(500, |it| it.parse().unwrap());
    let (mut owed, mut excused, mut lost) = (0, 0, 0);
    for seed in 0..faults / FAULTS_A_SITE {
        let mut soak = Soak::new(seed as u64);
        for _ in 0..FAULTS_A_SITE {
            let seconds = soak.random.u64(..12);
            soak.work(seconds).await;
            soak.suffer().await;
        }
        soak.heal().await;
        let received = &soak.receiver.lock().unwrap().received;
        let missing = BTreeSet::from_iter(soak.acknowledged.difference(received).copied());
        assert!(
            missing.is_subset(&soak.excused),
            "seed {seed}: {:?}",
            missing.difference(&soak.excused)
        );
        assert_eq!(troubles(&soak.durable), [""; 0], "seed {seed}");
        (owed, excused, lost) = (
            owed + soak.acknowledged.len(),
            excused + soak.excused.len(),
            lost + missing.len(),
        );
    }
    println!(
        "{faults} faults: {owed} events, {excused} on their way at a loss that was shown, {lost} lost"
    );
    assert!(
        lost > 0 && excused < owed * 2 / 3,
        "the soak would prove little"
    );
}
