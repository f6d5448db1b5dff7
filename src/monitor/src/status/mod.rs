//! The daemon's health at a glance: the answer of `GET /status`.

mod gather;
mod text;

use serde::{Deserialize, Serialize};
use tagwarden_daemon::RecordingState;
use tagwarden_history::Extent;
use tagwarden_model::{Name, worded};
use tagwarden_system::trouble::{Kind, Trouble};
use utoipa::ToSchema;

pub(super) use self::gather::{Snapshot, served_by};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    #[schema(value_type = String)]
    pub site: Name,
    pub state: OverallState,
    pub version: String,
    pub pid: u32,
    pub config: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    #[schema(format = DateTime)]
    pub started: String,
    pub readers_up: usize,
    pub reads_per_second: f64,
    pub tags: usize,
    pub late: u64,
    pub outbox: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub recording: Option<RecordingStatus>,
    #[serde(default)]
    pub history: HistoryStatus,
    pub warnings: Vec<Warning>,
    pub readers: Vec<ReaderStatus>,
    pub edges: Vec<EdgeStatus>,
    pub places: Vec<PlaceStatus>,
    pub portals: Vec<PortalStatus>,
    /// The open loads; at a gated place, the next ten.
    pub loads: Vec<LoadStatus>,
    pub rules: Vec<RuleStatus>,
    pub outputs: Vec<OutputStatus>,
}

worded! {
    pub enum OverallState {
        Ok = "ok",
        Degraded = "degraded",
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Reader)]
pub struct ReaderStatus {
    #[schema(value_type = String)]
    pub name: Name,
    pub address: String,
    pub state: ReaderState,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    pub since: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub reads: u64,
    pub reads_per_second: f64,
    pub delay_ms: i64,
    pub antennas: Vec<AntennaStatus>,
}

worded! {
    pub enum ReaderState {
        Connecting = "connecting",
        Up = "up",
        Degraded = "degraded",
        Down = "down",
        Disabled = "disabled",
    }
}

impl ReaderState {
    pub fn is_reading(self) -> bool {
        matches!(self, Self::Up | Self::Degraded)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AntennaStatus {
    pub port: u16,
    pub state: AntennaState,
    /// The places and sides of portals that it belongs to.
    pub serves: Vec<String>,
    pub reads: u64,
    pub reads_per_second: f64,
    /// While it is `weak`: how far passing loads fall short of its own past.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss_db: Option<f64>,
}

worded! {
    pub enum AntennaState {
        Reading = "reading",
        Idle = "idle",
        Quiet = "quiet",
        Weak = "weak",
        Disconnected = "disconnected",
        /// The reader has no such port.
        Missing = "missing",
    }
}

impl AntennaState {
    pub fn is_suspect(self) -> bool {
        !matches!(self, Self::Reading | Self::Idle)
    }
}

/// A daemon whose events this one runs its rules over.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct EdgeStatus {
    #[schema(value_type = String)]
    pub name: Name,
    /// From how far its events have come to now. Until any do, from this daemon's start.
    pub behind_ms: i64,
    pub lagging: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlaceStatus {
    #[schema(value_type = String)]
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub parent: Option<Name>,
    pub tags: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PortalStatus {
    #[schema(value_type = String)]
    pub name: Name,
    #[serde(rename = "in")]
    pub inward: u64,
    #[serde(rename = "out")]
    pub outward: u64,
    /// Passages that have no direction.
    #[serde(default)]
    pub undirected: u64,
}

/// A load that is open, or whose close waits for a passage.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoadStatus {
    #[schema(value_type = String)]
    pub load: Name,
    #[schema(value_type = String)]
    pub at: Name,
    #[schema(format = DateTime)]
    pub start: String,
    pub matched: u64,
    pub expected: u64,
    pub extra: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleStatus {
    #[schema(value_type = String)]
    pub name: Name,
    pub detections: u64,
    /// Partial matches given up to stay under `max_waiting` and `rule_memory`.
    pub dropped: u64,
    /// Windows that ran out unclosed.
    pub expired: u64,
    /// Matches that fell in the rule's `cooldown`.
    #[serde(default)]
    pub suppressed: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OutputStatus {
    #[schema(value_type = String)]
    pub name: Name,
    pub waiting: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub refused: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct HistoryStatus {
    pub records: u64,
    /// The stock's are among them.
    pub bytes: u64,
    /// When the oldest record was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    pub from: Option<String>,
}

impl From<Extent> for HistoryStatus {
    fn from(
        Extent {
            records,
            bytes,
            from,
        }: Extent,
    ) -> Self {
        Self {
            records,
            bytes,
            from: from.map(|it| it.to_string()),
        }
    }
}

/// The recording that is being made, or the last one if it ended by itself.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RecordingStatus {
    pub file: String,
    #[schema(format = DateTime)]
    pub started: String,
    pub bytes: u64,
    pub max_bytes: u64,
    /// Why it ended by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
}

impl From<RecordingState> for RecordingStatus {
    fn from(state: RecordingState) -> Self {
        let file = std::path::absolute(&state.plan.file).unwrap_or(state.plan.file);
        Self {
            file: file.display().to_string(),
            started: state.started.to_string(),
            bytes: state.size.0,
            max_bytes: state.plan.limit.0,
            ended: state.ended,
        }
    }
}

/// Something that still holds, and that a person should look into.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Warning {
    #[serde(default)]
    #[schema(nullable = false)]
    pub kind: Option<Kind>,
    pub message: String,
    pub remedy: String,
}

impl From<Trouble> for Warning {
    fn from(trouble: Trouble) -> Self {
        Self {
            kind: Some(trouble.kind),
            message: trouble.message,
            remedy: trouble.remedy,
        }
    }
}
