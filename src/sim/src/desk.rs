//! A field that a program lays tags in, and takes them out of.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;

use super::chip::Chip;
use super::faults::Faults;
use super::inventory::Sighting;

/// Its clones are the same desk, so one can be kept while a reader has another.
#[derive(Clone)]
pub struct Desk(Arc<Mutex<State>>);

/// How one antenna hears a tag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub antenna: u16,
    pub rssi: f64,
    /// The tag has the power to answer and to be read, and too little to be changed.
    pub is_weak: bool,
}

impl Spot {
    /// Right at an antenna.
    pub const fn at(antenna: u16) -> Self {
        Self {
            antenna,
            rssi: -40.0,
            is_weak: false,
        }
    }
}

struct State {
    antennas: u16,
    /// Every tag that has ever been put on it. A tag's number is its position.
    chips: Vec<Chip>,
    in_view: BTreeMap<usize, Vec<Spot>>,
    faults: Faults,
    rng: Rng,
    /// When the radio is next free.
    time: f64,
    round_ends: f64,
    /// The tags still to be read in this round, and by which antenna.
    round: Vec<(usize, u16)>,
}

const READ_SECONDS: f64 = 0.0025;
const SHORTEST_ROUND: f64 = 0.02;

impl Desk {
    pub fn new(antennas: u16) -> Self {
        Self(Arc::new(Mutex::new(State {
            antennas,
            chips: Vec::new(),
            in_view: BTreeMap::new(),
            faults: Faults::default(),
            rng: Rng::with_seed(0),
            time: 0.0,
            round_ends: 0.0,
            round: Vec::new(),
        })))
    }

    /// Puts a new tag in view, and gives its number, which counts from 0.
    pub fn put(&self, chip: Chip, spots: &[Spot]) -> usize {
        let mut state = self.state();
        state.chips.push(chip);
        let tag = state.chips.len() - 1;
        drop(state);
        self.move_to(tag, spots);
        tag
    }

    /// Moves a tag, or brings it back.
    pub fn move_to(&self, tag: usize, spots: &[Spot]) {
        let mut state = self.state();
        let ports = 1..=state.antennas;
        let exist = tag < state.chips.len() && spots.iter().all(|it| ports.contains(&it.antenna));
        assert!(exist, "the desk has no such tag or antenna");
        state.in_view.insert(tag, spots.into());
    }

    /// Takes a tag out of view. It can still be inspected, and brought back.
    pub fn take(&self, tag: usize) {
        self.state().in_view.remove(&tag);
    }

    pub fn chip(&self, tag: usize) -> Chip {
        self.with_chip(tag, |chip| chip.clone())
    }

    pub fn with_chip<T>(&self, tag: usize, act: impl FnOnce(&mut Chip) -> T) -> T {
        act(&mut self.state().chips[tag])
    }

    pub fn set_faults(&self, faults: Faults) {
        let mut state = self.state();
        (state.faults, state.rng) = (faults, Rng::with_seed(faults.seed));
    }

    pub(crate) fn faults(&self) -> Faults {
        self.state().faults
    }

    pub(crate) fn antennas(&self) -> u16 {
        self.state().antennas
    }

    pub(crate) fn spend(&self, seconds: f64) {
        self.state().time += seconds;
    }

    pub(crate) fn skip_to(&self, time: f64) {
        let mut state = self.state();
        state.time = state.time.max(time);
        state.round.clear();
    }

    pub(crate) fn next_sighting(&self, until: f64) -> Option<Sighting> {
        let state = &mut *self.state();
        while state.time < until {
            let Some((tag, antenna)) = state.round.pop() else {
                state.begin_round(until);
                continue;
            };
            let (chip, time) = (&state.chips[tag], state.time);
            let mut spots = state.in_view.get(&tag).into_iter().flatten();
            if let Some(spot) = spots.find(|it| it.antenna == antenna && !chip.is_killed) {
                state.time += READ_SECONDS;
                return Some(Sighting {
                    time,
                    antenna,
                    serial: tag as u64,
                    epc: chip.epc(),
                    spare_db: if spot.is_weak { 0.0 } else { 20.0 },
                    rssi: Some(spot.rssi),
                    carrier: None,
                    phase: None,
                });
            }
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn begin_round(&mut self, until: f64) {
        for (&tag, spots) in &self.in_view {
            self.round.extend(spots.iter().map(|it| (tag, it.antenna)));
        }
        if self.round.is_empty() {
            self.time = until;
        } else {
            self.rng.shuffle(&mut self.round);
            self.time = self.time.max(self.round_ends);
            self.round_ends = self.time + SHORTEST_ROUND;
        }
    }
}
