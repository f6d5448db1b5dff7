//! What really happens on a trip: passages through doors.

use tagwarden_model::Direction;

use super::geometry::Track;
use super::scenario::Door;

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
