//! A made-up working day before the demo begins, so that there is stock and history to look at.
//!
//! Its reads are two smooth peaks, which takes no time to make. The real engine interprets them.

use std::collections::VecDeque;

use serde_json::json;
use tagwarden_engine::{Arrival, Input};
use tagwarden_epc::Epc;
use tagwarden_model::{Event, Fact, OutsideEvent, Read, Rssi, Span, Time};
use tagwarden_sim::{case_epc, pallet_epc};

/// How many pallets come in each hour, and how many leave on that hour's truck.
const HOURS: [(u64, usize); 9] = [
    (4, 0),
    (6, 2),
    (5, 3),
    (3, 4),
    (1, 2),
    (4, 2),
    (5, 3),
    (2, 3),
    (3, 2),
];
/// The truck of this hour leaves without its last pallet.
const SHORT_HOUR: usize = 6;
/// The first pallets never leave, so that some stock has stood for long.
const SLOW: usize = 3;
/// Above the numbers of the simulator's pallets.
const FIRST_PALLET: u64 = 70_001;
const CASES: u64 = 4;

const MINUTE: Span = Span::from_secs(60);

/// In order of time, and over some minutes before `now`.
pub fn arrivals(now: Time) -> Vec<Arrival> {
    let (mut day, mut racked) = (
        Day {
            arrivals: Vec::new(),
            random: fastrand::Rng::with_seed(1),
        },
        VecDeque::new(),
    );
    let mut pallets = FIRST_PALLET..;
    for (hour, (received, shipped)) in HOURS.into_iter().enumerate() {
        let mut time = now - MINUTE.times(60 * (HOURS.len() - hour) as i64);
        let mut later = || {
            time = time + MINUTE.times(4);
            time
        };
        for pallet in pallets.by_ref().take(received as usize) {
            day.cross("dock-3", [3, 1], pallet, later());
            racked.push_back(pallet);
        }
        if shipped > 0 {
            let (load, list) = (
                format!("T{}", 100 + hour),
                racked.iter().skip(SLOW).take(shipped),
            );
            let expect =
                json!(Vec::from_iter(list.map(|&it| pallet_epc(it).printed()))).to_string();
            day.tell(
                "load-open",
                &[("load", &load), ("at", "door-2"), ("expect", &expect)],
                later(),
            );
            for pallet in racked.drain(SLOW..SLOW + shipped - usize::from(hour == SHORT_HOUR)) {
                day.cross("dock-2", [1, 3], pallet, later());
            }
            day.tell("load-close", &[("load", &load)], later());
        }
    }
    day.arrivals.push(Arrival {
        at: now - Span::from_secs(1),
        input: Input::Tick,
    });
    day.arrivals
}

struct Day {
    arrivals: Vec<Arrival>,
    random: fastrand::Rng,
}

impl Day {
    fn tell(&mut self, name: &str, fields: &[(&str, &str)], at: Time) {
        let fields = fields
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        let fact = Fact::Outside(OutsideEvent::new(name.into(), fields.collect()));
        self.arrivals.push(Arrival {
            at,
            input: Input::Event(Event::exact(at, fact).into()),
        });
    }

    /// `sides` has the first of the two ports on the side that it comes from, and on the other.
    fn cross(&mut self, reader: &str, sides: [u16; 2], pallet: u64, crossing: Time) {
        let cases = (0..CASES).map(|it| case_epc(1 + (pallet % 7 % 4) as u16, pallet * 10 + it));
        let tags: Vec<Epc> = cases.chain([pallet_epc(pallet)]).collect();
        for tenths in -20..=20 {
            let (at, mut reads) = (crossing + Span::from_millis(100 * tenths), Vec::new());
            for (port, peak) in sides.into_iter().zip([-6, 6]) {
                for tag in &tags {
                    let dbm = -49.0 - 1.5 * (tenths - peak).abs() as f64 - 5.0 * self.random.f64();
                    let port = port + (tenths & 1) as u16;
                    reads.extend(
                        (dbm > -68.0).then(|| {
                            Read::single(at, tag.clone(), port, Some(Rssi::from_dbm(dbm)))
                        }),
                    );
                }
            }
            self.arrivals.push(Arrival {
                at,
                input: Input::Reads {
                    reader: reader.into(),
                    reads,
                },
            });
        }
    }
}
