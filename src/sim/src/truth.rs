//! What really happens on a trip: passages through doors, and light beams that are broken.

use tagwarden_model::{Direction, Level};

use super::geometry::Track;
use super::scenario::{Barrier, Door};
use super::trip::Trip;

/// When a track goes through a door. It must get clear of the doorway on the far side, so a load
/// that noses over the threshold and backs out has not passed.
pub fn passages(track: &Track, door: &Door) -> Vec<(f64, Direction)> {
    const CLEAR: f64 = 1.0;

    let side_of = |y: f64| {
        if y > 0.0 {
            Direction::Out
        } else {
            Direction::In
        }
    };
    let mut side = side_of(track.at(f64::NEG_INFINITY).y - door.at.y);
    let mut crossed = None;
    let mut passages = Vec::new();
    for (from, to) in track.legs() {
        let (start, end) = (from.at - door.at, to.at - door.at);
        if side_of(start.y) != side_of(end.y) {
            let share = start.y / (start.y - end.y);
            let is_in_doorway = start.towards(end, share).x.abs() <= door.width / 2.0;
            crossed = is_in_doorway.then_some(from.time + (to.time - from.time) * share);
        }
        if end.y.abs() >= CLEAR && side_of(end.y) != side {
            side = side_of(end.y);
            passages.extend(crossed.map(|time| (time, side)));
        }
    }
    passages
}

/// When a trip breaks and clears a light barrier, with the contact's chatter.
pub fn edges(trip: &Trip, barrier: &Barrier) -> Vec<(f64, Level)> {
    /// How finely a load's way is searched for the beam.
    const STRIDE: f64 = 0.005;

    let mut edges = Vec::new();
    let mut is_broken = false;
    let mut look = |time: f64, blocks: bool| {
        if blocks != is_broken {
            let level = |high| if high { Level::High } else { Level::Low };
            edges.push((time, level(blocks)));
            if barrier.bounce > 0.0 {
                edges.push((time + barrier.bounce / 2.0, level(!blocks)));
                edges.push((time + barrier.bounce, level(blocks)));
            }
            is_broken = blocks;
        }
    };
    for (from, to) in trip.track.legs().filter(|_| !trip.tags.is_empty()) {
        let strides = ((to.at - from.at).length() / STRIDE).ceil().max(1.0);
        for share in (0..=strides as u32).map(|stride| f64::from(stride) / strides) {
            let at = from.at.towards(to.at, share);
            let blocks = at.distance_to_segment(barrier.from, barrier.to) <= trip.size / 2.0;
            look(from.time + (to.time - from.time) * share, blocks);
        }
    }
    look(trip.end, false);
    edges
}
