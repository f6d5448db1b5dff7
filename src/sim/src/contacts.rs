//! What light barriers tell their readers' inputs, as loads, trucks and people break the beams.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tagwarden_model::Level;

use super::geometry::Point;
use super::random::derive;
use super::scenario::Barrier;
use super::trip::Trip;

/// A change at one of a reader's inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub time: f64,
    pub port: u16,
    pub level: Level,
}

/// The contacts of some barriers. A trip must be added before the time of its start is reached.
pub struct Contacts {
    contacts: Vec<Contact>,
    /// Each has the bits of its time, which sort as the time does, and its contact's position.
    causes: BinaryHeap<Reverse<(u64, usize, Cause)>>,
}

struct Contact {
    barrier: Barrier,
    /// How many things are in the beam.
    blockers: u32,
    is_bouncing: bool,
    is_stuck: bool,
    level: Level,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Sticks,
    Enters,
    Leaves,
    Bounces,
    Recovers,
}

impl Contacts {
    pub fn new<'a>(barriers: impl Iterator<Item = &'a Barrier>) -> Self {
        let mut this = Self {
            contacts: Vec::new(),
            causes: BinaryHeap::new(),
        };
        for (position, barrier) in barriers.enumerate() {
            if let Some(stuck) = barrier.stuck {
                this.expect(stuck.from, position, Cause::Sticks);
                this.expect(stuck.until, position, Cause::Recovers);
            }
            this.contacts.push(Contact {
                barrier: barrier.clone(),
                blockers: 0,
                is_bouncing: false,
                is_stuck: false,
                level: Level::Low,
            });
        }
        this
    }

    pub fn add(&mut self, trip: &Trip) {
        for position in 0..self.contacts.len() {
            let barrier = &self.contacts[position].barrier;
            let input = derive(barrier.reader as u64, barrier.port.into());
            let chance = (derive(trip.seed, input) >> 11) as f64 / (1_u64 << 53) as f64;
            if chance < barrier.missed {
                continue;
            }
            let parts = trip.body.iter();
            for (time, cause) in Vec::from_iter(parts.flat_map(|&at| breaks(trip, at, barrier))) {
                self.expect(time, position, cause);
            }
        }
    }

    /// The next change before `until`, and whose it is.
    pub fn next_edge(&mut self, until: f64) -> Option<(&Barrier, Edge)> {
        loop {
            let &Reverse((bits, position, cause)) = self.causes.peek()?;
            let time = Some(f64::from_bits(bits)).filter(|&time| time < until)?;
            self.causes.pop();
            let contact = &mut self.contacts[position];
            let (was_broken, was) = (contact.blockers > 0, contact.level);
            contact.follow(cause);
            let (level, bounce) = (contact.level, contact.barrier.bounce);
            if was_broken != (contact.blockers > 0) && bounce > 0.0 {
                self.expect(time + bounce / 2.0, position, Cause::Bounces);
                self.expect(time + bounce, position, Cause::Bounces);
            }
            if level != was {
                let barrier = &self.contacts[position].barrier;
                let port = barrier.port;
                return Some((barrier, Edge { time, port, level }));
            }
        }
    }

    fn expect(&mut self, time: f64, position: usize, cause: Cause) {
        self.causes.push(Reverse((time.to_bits(), position, cause)));
    }
}

impl Contact {
    fn follow(&mut self, cause: Cause) {
        match cause {
            Cause::Enters => self.blockers += 1,
            Cause::Leaves => self.blockers -= 1,
            Cause::Bounces => self.is_bouncing ^= true,
            Cause::Sticks => self.is_stuck = true,
            Cause::Recovers => self.is_stuck = false,
        }
        self.level = match self.barrier.stuck {
            Some(stuck) if self.is_stuck => stuck.level,
            _ if (self.blockers > 0) != self.is_bouncing => Level::High,
            _ => Level::Low,
        };
    }
}

/// When one part of a trip's body enters and leaves a beam.
fn breaks(trip: &Trip, offset: Point, barrier: &Barrier) -> Vec<(f64, Cause)> {
    /// How finely the way is searched near the beam. Further off, a stride is as long as is safe.
    const STRIDE: f64 = 0.005;

    let mut causes = Vec::new();
    let mut is_inside = false;
    for (from, to) in trip.track.legs() {
        let length = (to.at - from.at).length().max(STRIDE);
        let mut share = 0.0;
        loop {
            let at = from.at.towards(to.at, share) + offset;
            let clearance = at.distance_to_segment(barrier.from, barrier.to) - trip.size / 2.0;
            if is_inside != (clearance <= 0.0) {
                is_inside ^= true;
                let cause = [Cause::Leaves, Cause::Enters][usize::from(is_inside)];
                let time = from.time + (to.time - from.time) * share;
                causes.push((time.min(to.time), cause));
            }
            if share >= 1.0 {
                break;
            }
            share = (share + clearance.abs().max(STRIDE) / length).min(1.0);
        }
    }
    causes.extend(is_inside.then_some((trip.end, Cause::Leaves)));
    causes
}
