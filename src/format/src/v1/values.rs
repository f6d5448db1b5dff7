//! The inputs and records of format 1. Frozen: see the module above.

#![allow(
    clippy::large_enum_variant,
    reason = "a value lasts only until it is upgraded"
)]

use serde::Deserialize;
pub use smol_str::SmolStr as Name;

/// In microseconds, as are spans.
pub type Time = i64;

/// How many bits of the last byte are padding, and the bytes. A tag's key has the same form.
#[derive(Deserialize)]
pub struct Epc(pub u8, pub Vec<u8>);

/// With its least significant byte first.
#[derive(Deserialize)]
pub struct EventId(pub [u8; 16]);

#[derive(Deserialize)]
pub enum JournalEntry {
    Arrival(Arrival),
    EventId(EventId),
}

#[derive(Deserialize)]
pub struct Arrival {
    pub at: Time,
    pub input: Input,
}

#[derive(Deserialize)]
pub enum Input {
    Start,
    Tick,
    Reads {
        reader: Name,
        reads: Vec<Read>,
    },
    Link {
        reader: Name,
        signal: Signal,
    },
    Gpi {
        reader: Name,
        port: u16,
        level: Level,
        time: Time,
    },
    Event(Event),
    Reload(Source),
    Stop,
    End,
    Notice {
        state: HealthState,
        reason: String,
    },
    /// Only a replay made this one, and so it was never stored.
    Restore,
    Ale(u64, Call),
    Mark,
    Relay(Relay),
}

#[derive(Deserialize)]
pub struct Source {
    pub path: String,
    pub text: String,
    pub included: Vec<(String, Vec<u8>)>,
}

#[derive(Deserialize)]
pub struct Read {
    pub time: Time,
    pub epc: Epc,
    pub antenna: u16,
    pub rssi: Option<i16>,
    pub count: u16,
    pub lead: i64,
}

#[derive(Deserialize)]
pub enum Signal {
    Up,
    Alive,
    AntennaUp { antenna: u16 },
    AntennaDown { antenna: u16 },
    Overflow { since: Time },
    Degraded { reason: String },
    Down { reason: String },
}

#[derive(Deserialize)]
pub enum Call {
    Define { name: Name, spec: Spec },
    Undefine { name: Name },
    Subscribe { name: Name, uri: String },
    Unsubscribe { name: Name, uri: String },
    Poll { name: Name },
    Immediate { spec: Spec },
    Abandon,
    Trigger { name: Name },
    Reader { name: Name, change: ReaderChange },
}

#[derive(Deserialize)]
pub enum ReaderChange {
    Define(LogicalReader),
    Update(LogicalReader),
    Undefine,
    AddReaders(Vec<Name>),
    SetReaders(Vec<Name>),
    RemoveReaders(Vec<Name>),
    SetSmoothing(Smoothing),
}

#[derive(Deserialize)]
pub struct Record {
    pub id: u128,
    pub body: Body,
}

#[derive(Deserialize)]
pub enum Body {
    Read { reader: Name, read: Read },
    Event(Event),
    Detection(Detection),
    Report(Report),
    Verdict(Verdict),
    Late(Late),
    Health(Health),
    Relay(Relay),
}

#[derive(Deserialize)]
pub struct Event {
    pub time: Time,
    pub fact: Fact,
    pub since: Time,
    pub confidence: Option<u8>,
    pub uncertain: bool,
}

#[derive(Deserialize)]
pub enum Fact {
    Outside(OutsideEvent),
    Gpi {
        input: Name,
        level: Level,
    },
    Place {
        tag: Epc,
        relation: Relation,
        place: Name,
    },
    Pair {
        tag: Epc,
        relation: Relation,
        other: Epc,
    },
    Passed {
        tag: Epc,
        portal: Name,
        direction: Direction,
        contents: Option<Contents>,
    },
    Judged {
        tag: Epc,
        judgement: Judgement,
        at: Spot,
    },
    Verdict {
        at: Spot,
        ok: bool,
    },
}

#[derive(Deserialize)]
pub struct OutsideEvent {
    pub name: Name,
    pub fields: Vec<(Name, Name)>,
}

#[derive(Deserialize)]
pub struct Contents {
    pub carried: u32,
    pub packed: u32,
}

#[derive(Deserialize)]
pub enum Spot {
    Place(Name),
    Portal(Name),
}

#[derive(Deserialize)]
pub enum Relation {
    Inside,
    Outside,
    Near,
    Far,
    With,
    Without,
}

#[derive(Deserialize)]
pub enum Direction {
    In,
    Out,
}

#[derive(Deserialize)]
pub enum Level {
    Low,
    High,
}

#[derive(Deserialize)]
pub enum Judgement {
    Expected,
    Unexpected,
    Cleared,
}

#[derive(Deserialize)]
pub struct Detection {
    pub rule: Name,
    pub status: Status,
    pub confirms: Option<u128>,
    pub start: Time,
    pub end: Time,
    pub bindings: Vec<(Name, Name)>,
    pub count: Option<u64>,
    pub periods: Option<Vec<u64>>,
    pub evidence: Vec<Event>,
    pub evidence_omitted: u64,
    pub uncertain: bool,
    pub capped: bool,
}

#[derive(Deserialize)]
pub enum Status {
    Confirmed,
    Provisional,
    Retracted,
}

#[derive(Deserialize)]
pub struct Verdict {
    pub load: Name,
    pub at: Name,
    pub start: Time,
    pub end: Time,
    pub ok: bool,
    pub matched: u64,
    pub missing: Vec<String>,
    pub extra: Vec<Epc>,
    pub uncertain: bool,
}

#[derive(Deserialize)]
pub struct Late {
    pub arrival: Time,
    pub delay: Time,
    pub reason: LateReason,
    pub what: Straggler,
}

#[derive(Deserialize)]
pub enum LateReason {
    Late,
    Future,
    Overflow,
}

#[derive(Deserialize)]
pub enum Straggler {
    Read { reader: Name, read: Read },
    Event(Event),
}

#[derive(Deserialize)]
pub struct Health {
    pub time: Time,
    pub reader: Option<Name>,
    pub state: HealthState,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
pub enum HealthState {
    Up,
    Down,
    Degraded,
}

#[derive(Deserialize)]
pub struct Relay {
    pub site: Name,
    pub sequence: u64,
    pub until: Time,
    pub events: Vec<Event>,
    pub blind: Vec<Name>,
}

#[derive(Deserialize)]
pub struct Spec {
    pub readers: Vec<Name>,
    pub duration: Option<Time>,
    pub repeat_period: Option<Time>,
    pub stable_set: Option<Time>,
    pub when_data_available: bool,
    pub start_triggers: Vec<String>,
    pub stop_triggers: Vec<String>,
    pub include_spec: bool,
    pub reports: Vec<ReportSpec>,
}

#[derive(Deserialize)]
pub struct ReportSpec {
    pub name: Option<Name>,
    pub set: TagSet,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub filters: Vec<FilterSpec>,
    pub group_by: Vec<String>,
    pub group_field: Option<Name>,
    pub group_format: Option<Name>,
    pub report_if_empty: bool,
    pub report_only_on_change: bool,
    pub output: Vec<Detail>,
    pub fields: Vec<FieldSpec>,
}

#[derive(Deserialize)]
pub enum TagSet {
    Current,
    Additions,
    Deletions,
}

#[derive(Deserialize)]
pub enum Detail {
    Epc,
    Tag,
    RawHex,
    RawDecimal,
    Count,
    Times,
}

#[derive(Deserialize)]
pub struct FilterSpec {
    pub field: Option<Name>,
    pub format: Option<Name>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Deserialize)]
pub struct FieldSpec {
    pub field: Name,
    pub format: Option<Name>,
    pub name: Option<Name>,
    pub include_spec: bool,
}

#[derive(Deserialize)]
pub struct LogicalReader {
    pub readers: Vec<Name>,
    pub smoothing: Smoothing,
}

#[derive(Deserialize)]
pub struct Smoothing {
    pub observed_count: Option<u32>,
    pub observed_time: Option<Time>,
    pub glimpsed_timeout: Option<Time>,
    pub lost_timeout: Option<Time>,
}

#[derive(Deserialize)]
pub struct Report {
    pub spec: Name,
    pub start: Time,
    pub end: Time,
    pub initiation: Cause,
    pub termination: Cause,
    pub uncertain: bool,
    pub reports: Vec<ReportSet>,
    pub included_spec: Option<Spec>,
}

#[derive(Deserialize)]
pub struct Cause {
    pub condition: Condition,
    pub trigger: Option<Name>,
}

#[derive(Deserialize)]
pub enum Condition {
    Requested,
    RepeatPeriod,
    Trigger,
    Duration,
    StableSet,
    DataAvailable,
    Unrequest,
    Undefine,
}

#[derive(Deserialize)]
pub struct ReportSet {
    pub name: Name,
    pub output: Vec<Detail>,
    pub fields: Vec<FieldSpec>,
    pub groups: Vec<Group>,
}

#[derive(Deserialize)]
pub struct Group {
    pub name: Option<Name>,
    pub count: usize,
    pub members: Vec<Epc>,
    pub extras: Vec<Extras>,
}

#[derive(Deserialize)]
pub struct Extras {
    pub seen: Option<Seen>,
    pub values: Vec<Option<String>>,
}

#[derive(Deserialize)]
pub struct Seen {
    pub first: Time,
    pub last: Time,
}
