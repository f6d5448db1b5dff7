//! The state of the first release's location stage. Frozen: see the module above.
//!
//! Readers, places and portals are positions in the lists of names. A field whose name begins with
//! `_` is the models' working memory, and is read only to get past it.

use serde::Deserialize;

use super::values::{Epc, Name, Read, Spot, Time};

#[derive(Deserialize)]
pub struct Location {
    pub readers: Vec<Name>,
    pub places: Vec<Name>,
    pub _portals: Vec<Name>,
    pub reached: Time,
    pub live: bool,
    pub outages: Vec<ReaderOutages>,
    pub tags: Vec<Option<Tag>>,
    pub _vacant: Vec<u32>,
    pub _timers: Timers<u32>,
    pub _awaiting: Vec<Vec<u32>>,
    pub _tracks: Vec<(Epc, Vec<Track>)>,
    pub _tick: Option<i64>,
    pub _under_way: Vec<Option<i64>>,
    pub companions: Vec<Companion>,
    pub _by_key: Vec<(Epc, Epc)>,
    pub _reviews: Timers<Epc>,
    pub _moves: Vec<(u16, Route, u32, i64, Epc)>,
    pub _expiring: Vec<(Time, Move, Vec<u16>, Epc)>,
    pub _standing: Vec<(u16, Antenna, i64, Epc)>,
    pub awaited: Vec<Awaited>,
    pub _given_up: Timers<Epc>,
    pub gates: Vec<Gate>,
    pub _gates_due: Option<Time>,
}

pub type Timers<K> = (Vec<(Time, Vec<K>)>, Time);

/// A reader and a port.
pub type Antenna = (u32, u16);

#[derive(Deserialize)]
pub struct ReaderOutages {
    pub last_message: Option<Time>,
    pub _patience: Time,
    pub _lateness: Time,
    pub link: Link,
    pub unplugged: Vec<(u16, Time)>,
    pub past: Vec<Outage>,
}

#[derive(Deserialize)]
pub enum Link {
    Up,
    Awaited(Time),
    Down(Time),
}

#[derive(Deserialize)]
pub struct Outage {
    pub port: Option<u16>,
    pub from: Time,
    pub to: Time,
}

#[derive(Deserialize)]
pub struct Tag {
    pub epc: Epc,
    pub place: Option<u32>,
    pub since: Time,
    pub last_read: Time,
    pub _due: Time,
    pub _paired: bool,
    pub hearings: Vec<Hearing>,
    pub near: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Hearing {
    pub place: u32,
    pub antenna: Antenna,
    pub _votes: u8,
    pub _reads: u8,
    pub _near: bool,
    pub fresh: bool,
    pub _first: Time,
    pub last: Time,
    pub _leading_since: Time,
    pub _averages: [f32; 3],
}

#[derive(Deserialize)]
pub struct Companion {
    pub epc: Epc,
    pub _kinds: Vec<u16>,
    pub last_read: Time,
    pub _signature: Vec<(Antenna, Time, Time, f32)>,
    pub place: Option<(u32, Time)>,
    pub _left: Option<Time>,
    pub _last_move: Option<Move>,
    pub _seeking: bool,
    pub ties: Vec<Tie>,
    pub _contents: Vec<Epc>,
    pub left_behind: (u32, Time),
    pub _filed: Option<(Antenna, i64)>,
    pub changed: Time,
    pub _due: Time,
}

#[derive(Deserialize)]
pub struct Tie {
    pub other: Epc,
    pub near: bool,
    pub with: bool,
    pub inside: bool,
    pub confirmed: Time,
    pub _doubted: Option<Time>,
}

/// Both of its variants held two numbers.
pub type Route = [u32; 3];

pub type Move = (Route, Time, Time);

#[derive(Deserialize)]
pub struct Awaited {
    pub key: Epc,
    pub statements: Vec<Statement>,
}

#[derive(Deserialize)]
pub struct Statement {
    pub tag: Name,
    pub container: Name,
    pub packed: bool,
    pub time: Time,
}

#[derive(Deserialize)]
pub struct Gate {
    pub at: Spot,
    pub active: bool,
    pub changed: Option<Time>,
    pub _recent: Vec<(Read, u32)>,
    pub open: Option<Period<Option<Time>>>,
    pub ended: Option<Period<Time>>,
    pub _former: Vec<(Epc, f32)>,
    pub last_end: Time,
}

#[derive(Deserialize)]
pub struct Period<T> {
    pub start: Time,
    pub end: T,
    pub tags: Vec<PeriodTag>,
}

#[derive(Deserialize)]
pub struct PeriodTag {
    pub epc: Epc,
    pub first_read: Time,
    pub admitted: bool,
    pub _signal: [f32; 3],
}

/// A side of a portal is the number of its variant.
pub type Side = u32;

#[derive(Deserialize)]
pub struct Track {
    pub _portal: u32,
    pub _first: i64,
    pub _passed: Option<(Side, i64, i64)>,
    pub _last: i64,
    pub _measured: bool,
    pub _samples: [f32; 14],
    pub _last_on: [Option<i64>; 2],
    pub _levels: [f32; 2],
    pub _history: [[f32; 8]; 3],
    pub _stays: [Option<Stay>; 2],
    pub _course: [f32; 10],
    pub _example: Option<(Side, i64, f32, f32)>,
    pub _has_passed: bool,
    pub _refusal: Option<Refusal>,
}

pub type Stay = (Side, i64, i64, [f32; 10], i64);

#[expect(dead_code, reason = "it is read only to get past it")]
#[derive(Deserialize)]
pub enum Refusal {
    OneSide(Side),
    Faint(Side),
    FewReads(Side),
    Brief(Side),
    BothSides,
    Standing,
    Alone,
    NotWithLoad,
    Elsewhere,
    StillPlaced,
    Repeat,
    Blind(Side),
    TooSoon,
}
