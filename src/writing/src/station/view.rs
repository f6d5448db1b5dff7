//! How an encoding station stands, for people.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use tagwarden_model::{Encoded, worded};
use tagwarden_system::clock;
use utoipa::ToSchema;

use super::Job;

const RECENT: usize = 20;

worded! {
    #[derive(Default)]
    pub enum EncoderState {
        /// It has no job.
        #[default]
        Idle = "idle",
        Waiting = "waiting",
        Writing = "writing",
        /// It cannot go on until something is mended.
        Stopped = "stopped",
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct EncoderView {
    pub name: String,
    pub state: EncoderState,
    /// What it is waiting for, or why it has stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The open ones in their order, then the last to have ended.
    pub jobs: Vec<Job>,
    /// The latest attempts since the daemon started, newest first.
    #[schema(value_type = Vec<RecentAttempt>)]
    pub recent: VecDeque<RecentAttempt>,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct RecentAttempt {
    pub time: String,
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    pub old_epc: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<String>,
    pub job: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a station's task shares with those who ask.
#[derive(Default)]
pub(super) struct Shared {
    view: Mutex<EncoderView>,
    /// Is told of a new job.
    pub work: tokio::sync::Notify,
}

impl Shared {
    /// It lacks the name and the jobs.
    pub fn view(&self) -> MutexGuard<'_, EncoderView> {
        self.view.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, encoded: &Encoded) {
        let recent = &mut self.view().recent;
        recent.truncate(RECENT - 1);
        recent.push_front(RecentAttempt {
            time: clock::now().to_string(),
            ok: encoded.ok,
            epc: encoded.epc.as_ref().map(ToString::to_string),
            uri: encoded.epc.as_ref().map(|epc| epc.uri()),
            old_epc: encoded.old_epc.to_string(),
            tid: encoded.tid.as_ref().map(ToString::to_string),
            job: encoded.job.to_string(),
            reason: encoded.reason.as_ref().map(ToString::to_string),
        });
    }
}
