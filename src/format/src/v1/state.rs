//! The state of the first release's engine, but for its location stage. Frozen: see the module above.
//!
//! A map has the form of a list of pairs. A field whose name begins with `_` follows from the
//! others, and is read only to get past it.

use serde::Deserialize;

use super::values::{
    Cause, Detection, Epc, Event, Health, LogicalReader, Name, Read, Seen, Signal, Smoothing, Spec,
    Spot, Time,
};

#[derive(Deserialize)]
pub struct Engine {
    pub now: Time,
    pub reorder: Reorder,
    pub next_instant: Time,
    pub health: Vec<ReaderHealth>,
    pub ids: RecentIds,
    pub stopped: bool,
}

#[derive(Deserialize)]
pub struct ReaderHealth {
    pub latest: Option<Health>,
    pub antennas_down: Vec<u16>,
}

#[derive(Deserialize)]
pub struct RecentIds {
    pub instant: Time,
    pub made: Vec<(u128, u32)>,
}

#[derive(Deserialize)]
pub struct Reorder {
    pub front: Vec<Unsettled>,
    pub buckets: Vec<(i64, Bucket)>,
    pub _turns: Vec<i64>,
    pub _first_in_buckets: Option<Time>,
    pub _waiting: usize,
    pub watermark: Time,
}

#[derive(Deserialize)]
pub struct Bucket {
    pub full: Vec<Vec<Unsettled>>,
    pub filling: Vec<Unsettled>,
    pub _earliest: Time,
}

/// A reader is a position in the configuration's list.
#[derive(Deserialize)]
pub enum Unsettled {
    Start(Time),
    Signal(Time, u32, Signal),
    Read(Read, u32),
    Event(Timed),
}

#[derive(Deserialize)]
pub struct Timed {
    pub _time: Time,
    pub event: Event,
}

/// What follows the settled location stage in a snapshot, up to the eager one.
#[derive(Deserialize)]
pub struct Stages {
    pub registry: Registry,
    pub loads: Loads,
    pub nodes: Vec<(u128, NodeState)>,
    pub provisionals: Provisionals,
    pub ale: AleRequests,
    pub ale_runs: Vec<AleRun>,
    pub outgoing: Outgoing,
    pub edges: Edges,
    pub ids: RecentIds,
    pub eager_rules: Vec<EagerRule>,
}

/// What follows the eager location stage.
#[derive(Deserialize)]
pub struct Rest {
    pub eager_loads: Loads,
    pub eager_reached: Time,
    pub claims: Vec<Claims>,
    pub ordered: Vec<((Name, u16), Time)>,
}

#[derive(Deserialize)]
pub struct Registry {
    pub open: Vec<(Name, Booking)>,
    pub closed: Vec<(Name, Booking)>,
    pub closed_order: Vec<Name>,
    pub latest: Vec<(Spot, Time)>,
}

#[derive(Deserialize)]
pub struct Booking {
    pub at: Spot,
    pub time: Time,
    pub sent: Time,
    pub digest: u128,
    pub entries: usize,
}

#[derive(Deserialize)]
pub struct Loads {
    pub notices: Vec<(Time, Vec<Notice>)>,
    pub stations: Vec<(Spot, Station)>,
    pub _closing: Option<Time>,
}

#[derive(Deserialize)]
pub struct Notice {
    pub time: Time,
    pub load: Name,
    pub at: Spot,
    pub change: Change,
}

#[derive(Deserialize)]
pub enum Change {
    Open(List),
    Amend { from: Spot, list: Option<List> },
    Close,
}

#[derive(Deserialize)]
pub struct List {
    pub entries: Vec<ListEntry>,
    pub _wanted: Vec<(Demand, u64)>,
    pub _total: u64,
}

#[derive(Deserialize)]
pub struct ListEntry {
    pub sent: Name,
    pub demand: Demand,
    pub quantity: u64,
}

#[derive(Deserialize)]
pub enum Demand {
    Tag(Epc),
    Gtin(Name),
    AnyTag,
}

#[derive(Deserialize)]
pub struct Station {
    pub at: Spot,
    pub open: Vec<OpenLoad>,
    pub closing: Vec<(Time, OpenLoad)>,
    pub not_before: Option<Time>,
    pub alarms: Vec<(Epc, Alarm)>,
    pub unnamed: u64,
}

/// Tags are numbered in the order in which they came aboard.
#[derive(Deserialize)]
pub struct OpenLoad {
    pub name: Name,
    pub start: Time,
    pub uncertain: bool,
    pub arrived: Time,
    pub list: List,
    pub _aboard: Vec<(Epc, u64)>,
    pub _last_number: u64,
    pub _met: Vec<(Demand, u64)>,
    pub matched: Vec<(u64, Epc)>,
    pub extra: Vec<(u64, Epc)>,
    pub _surplus: Vec<(Demand, u64)>,
}

#[derive(Deserialize)]
pub struct Alarm {
    pub epc: Epc,
    pub time: Time,
    pub is_stray: bool,
}

#[derive(Deserialize)]
pub struct NodeState {
    pub memory: Memory,
    pub timer: Option<Time>,
    pub last_capped: Option<Time>,
}

#[derive(Deserialize)]
pub enum Memory {
    None,
    Pair(PairMemory),
    Occurrences(Waiting<Occurrence>),
    Window(Lanes, Waiting<Occurrence>),
}

#[derive(Deserialize)]
pub struct PairMemory {
    pub left: Waiting<Waiter>,
    pub right: Waiting<Waiter>,
    pub _marks: usize,
    pub forbidden: Waiting<Occurrence>,
}

#[derive(Deserialize)]
pub struct Waiting<T> {
    pub _key: Vec<usize>,
    pub items: Vec<T>,
}

#[derive(Deserialize)]
pub struct Waiter {
    pub occurrence: Occurrence,
    pub used_for: Option<Vec<Values>>,
}

#[derive(Deserialize)]
pub struct Lanes {
    pub groups: Vec<(Values, LaneGroup)>,
    pub _directories: [LaneDirectory; 2],
    pub _timers: Vec<(Time, Values, Values)>,
    pub _forks: usize,
    pub _ended: Vec<(Values, Values)>,
}

pub type LaneDirectory = (Option<Vec<usize>>, Vec<(Values, Vec<Values>)>);

#[derive(Deserialize)]
pub struct LaneGroup {
    pub shared: Lane,
    pub forks: Vec<(Values, Lane)>,
}

#[derive(Deserialize)]
pub struct Lane {
    pub open: Option<OpenWindow>,
    pub last_ended: Option<Time>,
}

#[derive(Deserialize)]
pub struct OpenWindow {
    pub opener: Occurrence,
    pub limit: Time,
    pub timer: Time,
    pub abuts: bool,
}

#[derive(Deserialize)]
pub struct Occurrence {
    pub start: Time,
    pub end: Time,
    pub values: Values,
    pub evidence: Evidence,
    pub counts: Option<Counts>,
}

#[derive(Deserialize)]
pub struct Evidence {
    pub events: Vec<Event>,
    pub omitted: u64,
    pub uncertain: bool,
}

#[derive(Deserialize)]
pub struct Counts {
    pub total: u64,
    pub periods: Option<Vec<u64>>,
}

pub type Values = Vec<Value>;

#[derive(Deserialize)]
pub enum Value {
    Text(Name),
    Tag(TagValue),
}

#[derive(Deserialize)]
pub struct TagValue {
    pub key: Epc,
    pub spelling: Spelling,
}

#[derive(Deserialize)]
pub enum Spelling {
    AsSent(Name),
    Uri(Name),
    Read(Epc),
}

#[derive(Deserialize)]
pub struct Provisionals {
    pub unresolved: Vec<(ProvisionalKey, Detection, Time)>,
    pub _by_deadline: Vec<(Time, u128, ProvisionalKey)>,
}

#[derive(Deserialize)]
pub struct ProvisionalKey {
    pub _subject: u128,
    pub _end: Time,
    pub _start: Time,
    pub id: u128,
}

#[derive(Deserialize)]
pub struct EagerRule {
    pub name: Name,
    pub root: u128,
    pub chains: Vec<(Values, Chain)>,
    pub _timers: Vec<(ChainTimer, Values)>,
    pub timers_set: u64,
}

#[derive(Deserialize)]
pub struct Chain {
    pub links: Vec<(usize, Occurrence)>,
    pub long: Option<LongChain>,
    pub announced: Vec<((Time, u128), u32)>,
    pub idle_since: Option<Time>,
    pub timer: Option<ChainTimer>,
}

#[derive(Deserialize)]
pub struct ChainTimer {
    pub at: Time,
    pub serial: u64,
}

#[derive(Deserialize)]
pub struct LongChain {
    pub base: ChainRun,
    pub run: Option<ChainRun>,
    pub rests_until: Time,
}

#[derive(Deserialize)]
pub struct ChainRun {
    pub nodes: Vec<Option<NodeState>>,
    pub _timers: Vec<(Time, usize)>,
    pub _last_capped: Option<Time>,
    pub taken: usize,
    pub reached: Time,
}

#[derive(Deserialize)]
pub struct AleRequests {
    pub specs: Vec<(Name, Spec)>,
    pub readers: Vec<(Name, LogicalReader)>,
    pub subscriptions: Vec<(Name, String)>,
    pub orders: Vec<(Time, Order)>,
    pub begun: bool,
    pub quiet_since: Time,
}

#[derive(Deserialize)]
pub enum Order {
    Join(Name, Definition, Requester),
    Unsubscribe(Name, String),
    Abandon(u64),
    Redefine(Name, Definition),
    Undefine(Name),
    Trigger(Name),
    Confirm(u64),
}

#[derive(Deserialize)]
pub enum Requester {
    Site,
    Subscriber(String),
    Poll(u64),
}

#[derive(Deserialize)]
pub struct Definition {
    pub spec: Spec,
    pub sources: Sources,
}

#[derive(Deserialize)]
pub struct Sources {
    pub places: Vec<Name>,
    pub ports: Vec<(Name, u16)>,
    pub smoothed: Vec<(Smoothing, Vec<(Name, u16)>)>,
}

#[derive(Deserialize)]
pub struct AleRun {
    pub name: Name,
    pub definition: Definition,
    pub audience: Audience,
    pub cycle: Option<Cycle>,
    pub schedule: Schedule,
    pub prior: Vec<(Epc, Option<Seen>)>,
    pub prior_uncertain: bool,
    pub smoothers: Vec<Smoother>,
}

#[derive(Deserialize)]
pub struct Audience {
    pub site: bool,
    pub subscribers: Vec<String>,
    pub polls: Vec<u64>,
}

#[derive(Deserialize)]
pub struct Cycle {
    pub start: Time,
    pub initiation: Cause,
    pub tags: Vec<(Epc, Seen)>,
    pub times: Vec<(Epc, Seen)>,
    pub last_news: Time,
    pub clock_stop: Option<(Time, Cause)>,
    pub has_data: bool,
    pub overflowed: bool,
}

#[derive(Deserialize)]
pub struct Schedule {
    pub repeat: Option<(Time, Cause)>,
    pub clock: Option<(Time, Cause)>,
    pub stride: Time,
    pub quiet_since: Time,
    pub repetitions: usize,
    pub asleep: bool,
}

#[derive(Deserialize)]
pub struct Smoother {
    pub settings: Smoothing,
    pub tracks: Vec<(Epc, SmoothedTag)>,
    pub _alarms: Vec<(Time, Epc)>,
}

#[derive(Deserialize)]
pub struct SmoothedTag {
    pub seen: Seen,
    pub reads: u32,
    pub observed: bool,
    pub alarm: Option<Time>,
}

#[derive(Deserialize)]
pub struct Outgoing {
    pub events: Vec<Event>,
    pub _bytes: usize,
    pub sequence: u64,
    pub sent_until: Option<Time>,
}

#[derive(Deserialize)]
pub struct Edges {
    pub latest: Vec<(Name, (Time, u64))>,
    pub _progress: Option<Time>,
    pub blind: Vec<(Name, Vec<(Time, Time)>)>,
    pub unknown: Vec<(Time, Time)>,
}

/// There is one for each rule that has a `set`, in the order of the configuration.
#[derive(Deserialize)]
pub struct Claims {
    pub _next_serial: u64,
    pub claims: Vec<(u64, Claim)>,
    pub _timers: Vec<(Time, u64)>,
    pub _by_id: Vec<(u128, u64)>,
    pub _by_latch: Vec<(Latch, u64)>,
    pub suspensions: Vec<((Latch, u128), Time)>,
    pub _lit: Vec<(Name, Time, u64)>,
}

#[derive(Deserialize)]
pub struct Claim {
    pub output: Name,
    pub matched: Time,
    pub starts: Option<Time>,
    pub ends: Time,
    pub latches: Vec<Latch>,
    pub provisional: Option<u128>,
}

#[derive(Deserialize)]
pub struct Latch {
    pub rule: Name,
    pub values: Vec<LatchValue>,
}

#[derive(Deserialize)]
pub enum LatchValue {
    Text(Name),
    Tag(Epc),
}
