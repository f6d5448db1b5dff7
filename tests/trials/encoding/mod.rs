//! An encoding station, with blank labels that share one EPC and everything going wrong.

mod bench;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tagwarden_epc::Epc;
use tagwarden_model::{Bank, Encoded, Lock, Lockable, Password};
use tagwarden_sim::{Chip, Desk, Faults, Quirk, Spot};
use tagwarden_site::{Site, Source};
use tagwarden_writing::Writing;
use tagwarden_writing::station::{Job, Request, Text};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::bench::Bench;

const BLANK: &str = "300833B2DDD9014000000000";
const PASSWORD: Password = Password(0x5EC2_E701);
const TICK: Duration = Duration::from_millis(10);

/// The serials cross a multiple of 65,536, which a write that stops before its last word could make.
const SITE: &str = "
    [[reader]]
    name = 'desk'
    address = 'desk.example'
    read = ['tid']
    outputs = { green = 1, red = 2 }

    [[encoder]]
    name = 'station'
    antennas = ['desk:1']
    company_prefix = '0614141'
    serials = [65500, 999999]
    lock = true
    access_password_file = 'password'
    ok_output = 'green'
    fail_output = 'red'
";

/// Puts one label after another before the station, less carefully than a machine would.
struct Feeder {
    desk: Desk,
    rng: Rng,
    fed: usize,
    /// Labels that nothing is wrong with, and that were left until a lamp lit.
    given_a_chance: BTreeSet<usize>,
    in_view: Vec<usize>,
    next_move: Instant,
}

impl Feeder {
    fn tick(&mut self, has_lit_a_lamp: bool) {
        let now = Instant::now();
        if has_lit_a_lamp && !self.in_view.is_empty() {
            self.next_move = now + Duration::from_millis(self.rng.u64(0..200));
        }
        if now < self.next_move {
            return;
        }
        if self.in_view.is_empty() {
            self.next_move = now + self.put_next();
        } else {
            self.in_view.drain(..).for_each(|tag| self.desk.take(tag));
            // Mostly there is no gap between two labels.
            let gap = if self.rng.u8(..10) == 0 { 700 } else { 0 };
            self.next_move = now + Duration::from_millis(gap);
        }
    }

    /// Gives how long it stays, if no lamp lights.
    fn put_next(&mut self) -> Duration {
        let chip = Chip::new(self.fed as u64 + 1, &BLANK.parse().unwrap());
        let (spot, patience) = (Spot::at(1), Duration::from_secs(20));
        let brief = Duration::from_millis(self.rng.u64(50..1000));
        match self.rng.u8(..100) {
            0 => self.put(
                chip,
                Spot {
                    is_weak: true,
                    ..spot
                },
            ),
            1 => self.put(chip.with_lock(Lockable::Epc, Lock::Permalock), spot),
            2 | 3 => {
                self.put(chip, spot);
                return brief;
            }
            4 => {
                self.put(chip, spot);
                self.put(
                    Chip::new(self.fed as u64 + 1, &BLANK.parse().unwrap()),
                    spot,
                );
                return brief;
            }
            5 | 6 if self.fed > 0 => {
                let earlier = self.rng.usize(..self.fed);
                self.desk.move_to(earlier, &[spot]);
                self.in_view.push(earlier);
                return brief * 2;
            }
            _ => {
                self.given_a_chance.insert(self.fed);
                self.put(chip, spot);
            }
        }
        patience
    }

    fn put(&mut self, chip: Chip, spot: Spot) {
        self.in_view.push(self.desk.put(chip, &[spot]));
        self.fed += 1;
    }
}

struct Results {
    chips: Vec<Chip>,
    records: Vec<Encoded>,
    job: Job,
    /// The share of the good labels that were reported `ok`, in percent.
    good_yield: f64,
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn run(labels: usize, quirks: &[Quirk], seed: u64) -> Results {
    let seed = std::env::var("TAGWARDEN_SEED").map_or(seed, |seed| seed.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("password"), PASSWORD.words().to_string()).unwrap();
    let site = Source::new(folder.path().join("site.toml"), SITE);
    let site = Arc::new(Site::from_source(site).unwrap());
    let (_sender, sites) = tokio::sync::watch::channel(Arc::clone(&site));

    let desk = Desk::new(1);
    desk.set_faults(Faults {
        seed,
        failed_reads: 0.02,
        failed_writes: 0.05,
        lost_replies: 0.05,
        lost_results: 0.02,
    });
    let bench = Arc::new(Bench::new(&site, &desk, quirks, seed));
    bench.state().crashes = 0.002;
    let mut feeder = Feeder {
        desk: desk.clone(),
        rng: Rng::with_seed(seed),
        fed: 0,
        given_a_chance: BTreeSet::new(),
        in_view: Vec::new(),
        next_move: Instant::now(),
    };
    let request = Request {
        id: Some(Text::Number(1)),
        gtin: Some(Text::Number(80_614_141_123_458)),
        quantity: Some(labels as u64 * 2),
        ..Request::default()
    };

    let (mut crashes, mut calm_until) = (0, None);
    let job = loop {
        let writing = Writing::new(bench.clone(), Some(folder.path()), Default::default());
        // As a client would that did not hear the answer.
        let id = writing.stations.submit("station", &request).await.unwrap();
        let station = writing
            .stations
            .run(sites.clone(), CancellationToken::new());
        let world = async {
            while !bench.state().has_crashed && calm_until.is_none_or(|end| Instant::now() < end) {
                sleep(TICK).await;
                bench.exchange();
                let state = &mut *bench.state();
                if feeder.fed >= labels && feeder.in_view.is_empty() {
                    calm_until.get_or_insert(Instant::now() + Duration::from_secs(30));
                    state.crashes = 0.0;
                    continue;
                }
                feeder.tick(std::mem::take(&mut state.has_lit_a_lamp));
                match state.rng.u32(..6000) {
                    0 => state.has_crashed = true,
                    1..4 => state.break_link(),
                    _ => {}
                }
            }
        };
        tokio::select! {
            biased;
            () = station => unreachable!(),
            () = world => {}
        }
        if !std::mem::take(&mut bench.state().has_crashed) {
            break writing.stations.job("station", &id).await.unwrap();
        }
        crashes += 1;
        bench.state().break_link();
        // Virtual time stands still until the ledger's thread has let go of its file.
        sleep(TICK).await;
    };

    let chips = Vec::from_iter((0..feeder.fed).map(|tag| desk.chip(tag)));
    let records = Vec::from_iter(bench.state().records.values().cloned());
    let verified = BTreeSet::from_iter(records.iter().filter(|it| it.ok).flat_map(|it| &it.epc));
    let good = &feeder.given_a_chance;
    let good_and_ok = good
        .iter()
        .filter(|&&tag| verified.contains(&chips[tag].epc()));
    let good_yield = super::percent(good_and_ok.count(), good.len());
    let mut reasons = BTreeMap::<_, usize>::new();
    for reason in records.iter().flat_map(|it| &it.reason) {
        *reasons
            .entry(reason.split(" as ").next().unwrap())
            .or_default() += 1;
    }
    println!(
        "{quirks:?}: {} labels, {} ok ({good_yield:.1} % of the good ones), {crashes} crashes, {} connections, failures: {reasons:#?}",
        chips.len(),
        verified.len(),
        bench.state().connections,
    );
    Results {
        chips,
        records,
        job,
        good_yield,
    }
}

impl Results {
    fn assert_safe(&self) {
        let mut issued = BTreeSet::new();
        for epc in self.records.iter().flat_map(|it| &it.epc) {
            assert!(issued.insert(epc.clone()), "two attempts had {epc}");
        }
        let mut holders = BTreeMap::<Epc, &Chip>::new();
        for chip in &self.chips {
            let ever = chip.former_epcs.iter().cloned().chain([chip.epc()]);
            let ours = BTreeSet::from_iter(ever.filter(|epc| issued.contains(epc)));
            assert!(ours.len() <= 1, "one tag was encoded as {ours:?}");
            for epc in ours {
                assert!(
                    holders.insert(epc.clone(), chip).is_none(),
                    "two tags have had {epc}"
                );
            }
        }
        let verified = Vec::from_iter(self.records.iter().filter(|it| it.ok));
        for record in &verified {
            let chip = holders[record.epc.as_ref().unwrap()];
            assert_eq!(Some(chip.epc()), record.epc);
            assert!(
                record
                    .tid
                    .as_ref()
                    .is_none_or(|tid| *tid == chip.bank(Bank::Tid)),
                "{record:?}"
            );
            assert_eq!(chip.access_password(), PASSWORD);
            assert_eq!(
                [Lockable::Epc, Lockable::AccessPassword].map(|it| chip.lock_of(it)),
                [Lock::Lock; 2]
            );
        }
        assert_eq!(self.job.encoded, verified.len() as u64);
    }
}

#[test]
#[ignore = "a trial"]
fn ten_thousand_blank_labels_get_one_serial_each() {
    let results = run(10_000, &[], 1);
    results.assert_safe();
    assert!(results.good_yield >= 95.0);
}

/// Such readers and chips cost labels, and never safety.
#[test]
#[ignore = "a trial"]
fn labels_that_cannot_be_targeted_by_tid_get_one_serial_each() {
    for quirks in [
        [Quirk::EpcTargetsOnly, Quirk::OneAccessSpec].as_slice(),
        &[Quirk::ShortTids],
    ] {
        let results = run(1000, quirks, 2);
        results.assert_safe();
        assert!(results.good_yield >= 50.0);
    }
}

#[test]
fn a_reader_that_ignores_targets_writes_nothing() {
    let results = run(10, &[Quirk::IgnoreTargets], 3);
    assert!(results.chips.iter().all(|chip| chip.changes == 0));
    assert!(results.records.is_empty());
    assert!(results.job.is_open());
}
