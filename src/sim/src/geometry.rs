//! Points in a warehouse, and ways through it.

use std::ops::{Add, Mul, Sub};

/// A position or a direction. `z` is height above the floor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Point {
    pub const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    pub fn on_floor(self) -> Self {
        Self { z: 0.0, ..self }
    }

    /// The point that is `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f64) -> Self {
        self + (other - self) * share
    }

    pub fn distance_to_segment(self, from: Self, to: Self) -> f64 {
        let along = to - from;
        let share = (self - from).dot(along) / along.dot(along).max(f64::MIN_POSITIVE);
        (self - from.towards(to, share.clamp(0.0, 1.0))).length()
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f64> for Point {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

/// Where something is at each moment: straight legs between waypoints, of which there is at least
/// one. Before the first and after the last it stands still.
#[derive(Clone, Debug)]
pub struct Track(Vec<Waypoint>);

#[derive(Clone, Copy, Debug)]
pub struct Waypoint {
    pub time: f64,
    pub at: Point,
    /// The length of the way from the first waypoint.
    pub travelled: f64,
}

impl Track {
    pub fn starting(time: f64, at: Point) -> Self {
        Self(vec![Waypoint {
            time,
            at,
            travelled: 0.0,
        }])
    }

    /// Adds a leg that ends no earlier than the last one.
    pub fn extend(&mut self, time: f64, at: Point) {
        let travelled = self.end().travelled + (at - self.end().at).length();
        self.0.push(Waypoint {
            time,
            at,
            travelled,
        });
    }

    pub fn end(&self) -> Waypoint {
        self.0[self.0.len() - 1]
    }

    pub fn at(&self, time: f64) -> Point {
        self.reached(time).at
    }

    pub fn reached(&self, time: f64) -> Waypoint {
        match self.0.partition_point(|waypoint| waypoint.time <= time) {
            0 => self.0[0],
            next if next == self.0.len() => self.end(),
            next => {
                let (from, to) = (self.0[next - 1], self.0[next]);
                let share = (time - from.time) / (to.time - from.time);
                Waypoint {
                    time,
                    at: from.at.towards(to.at, share),
                    travelled: from.travelled + (to.travelled - from.travelled) * share,
                }
            }
        }
    }

    pub fn legs(&self) -> impl Iterator<Item = (Waypoint, Waypoint)> {
        self.0.windows(2).map(|leg| (leg[0], leg[1]))
    }
}
