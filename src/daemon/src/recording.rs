//! The one recording that a daemon may be making: its start, its limit and its end.
//!
//! A recording is the engine's state at some moment and every input from then on, without a hole.
//! One that ends before its run does closes with [`Input::Cut`].

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use tagwarden_engine::{Arrival, Engine, Input};
use tagwarden_model::Time;
use tagwarden_site::Size;
use tagwarden_store::recording::Recorder;
use tagwarden_system::clock;
use tokio::sync::{oneshot, watch};
use tracing::info;

use super::Unavailable;

/// Kept free for the input that ends a recording.
const CLOSING_BYTES: u64 = 64;

#[derive(Clone, Debug)]
pub struct RecordingPlan {
    pub file: PathBuf,
    pub limit: Size,
}

#[derive(Clone, Debug)]
pub struct RecordingState {
    pub plan: RecordingPlan,
    pub started: Time,
    pub size: Size,
    /// Why it has ended by itself. It is shown until it is stopped, or another is started.
    pub ended: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("the daemon is already recording to {}", .0.display())]
    AlreadyRecording(PathBuf),
    #[error("the daemon is not recording")]
    NotRecording,
    #[error("cannot record to {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    #[error("the daemon's present state alone takes {0}; give the recording a higher limit")]
    LimitTooLow(Size),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

pub type RecordingReply = oneshot::Sender<Result<RecordingState, RecordingError>>;

pub struct Recording {
    recorder: Option<Recorder>,
    /// The most bytes that inputs may bring the file to.
    room: u64,
    state: watch::Sender<Option<RecordingState>>,
    /// Why it has just ended by itself, until that has been reported.
    news: Option<String>,
}

impl Recording {
    pub fn new(state: watch::Sender<Option<RecordingState>>) -> Self {
        Self {
            recorder: None,
            room: 0,
            state,
            news: None,
        }
    }

    /// For `run --record`, which sets an earlier file of that name aside.
    pub fn start_with_run(
        &mut self,
        plan: RecordingPlan,
        engine: &Engine,
    ) -> Result<(), RecordingError> {
        let recorder = Recorder::create(&plan.file, engine);
        self.start(plan, recorder).map(drop)
    }

    /// The daemon may have more rights than whoever asks, so it touches no file that exists.
    pub fn start_on_demand(
        &mut self,
        plan: RecordingPlan,
        engine: &Engine,
    ) -> Result<RecordingState, RecordingError> {
        if let (Some(_), Some(state)) = (&self.recorder, &*self.state.borrow()) {
            return Err(RecordingError::AlreadyRecording(state.plan.file.clone()));
        }
        let path = plan.file.clone();
        let file = File::create_new(&path)
            .map_err(|error| RecordingError::Unwritable(path.clone(), error))?;
        let started = self.start(plan, Recorder::begin(file, engine));
        // What was written of it is of no use, and would be in the way of another attempt.
        started.inspect_err(|_| drop(fs::remove_file(path)))
    }

    fn start(
        &mut self,
        plan: RecordingPlan,
        recorder: io::Result<Recorder>,
    ) -> Result<RecordingState, RecordingError> {
        let recorder =
            recorder.map_err(|error| RecordingError::Unwritable(plan.file.clone(), error))?;
        let (size, room) = (
            Size(recorder.size()),
            plan.limit.0.saturating_sub(CLOSING_BYTES),
        );
        if size.0 >= room {
            return Err(RecordingError::LimitTooLow(size));
        }
        info!(file = %plan.file.display(), limit = %plan.limit, "recording");
        let state = RecordingState {
            plan,
            started: clock::now(),
            size,
            ended: None,
        };
        (self.recorder, self.room) = (Some(recorder), room);
        self.state.send_replace(Some(state.clone()));
        Ok(state)
    }

    /// `last_arrival` is the time of the last input that the engine has had.
    pub fn stop(&mut self, last_arrival: Time) -> Result<RecordingState, RecordingError> {
        self.cut(last_arrival);
        let state = self
            .state
            .send_replace(None)
            .ok_or(RecordingError::NotRecording)?;
        if state.ended.is_none() {
            info!(file = %state.plan.file.display(), size = %state.size, "stopped recording");
        }
        Ok(state)
    }

    pub fn has_ended_by_itself(&self) -> bool {
        self.recorder.is_none() && self.state.borrow().is_some()
    }

    /// Takes an input that the engine is about to handle.
    pub fn add(&mut self, arrival: &Arrival, last_arrival: Time) {
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        if matches!(arrival.input, Input::Stop | Input::Cut) {
            recorder.add(arrival);
        } else if !recorder.add_within(arrival, self.room) {
            self.cut(last_arrival);
            self.end(|state| format!("it has reached its limit of {}", state.plan.limit));
        }
    }

    /// A recording with a hole would mislead, so the first failure ends it.
    pub fn flush(&mut self) {
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        let (flushed, size) = (recorder.flush(), Size(recorder.size()));
        self.state
            .send_modify(|state| state.iter_mut().for_each(|state| state.size = size));
        if let Err(error) = flushed {
            self.end(|_| error.to_string());
        }
    }

    /// What to tell the operator, once, of a recording that has ended by itself.
    pub fn take_news(&mut self) -> Option<String> {
        self.news.take()
    }

    fn cut(&mut self, at: Time) {
        if let Some(recorder) = &mut self.recorder {
            let input = Input::Cut;
            recorder.add(&Arrival { at, input });
        }
        self.flush();
        self.recorder = None;
    }

    /// The first cause stands.
    fn end(&mut self, cause: impl FnOnce(&RecordingState) -> String) {
        self.recorder = None;
        self.state.send_modify(|state| {
            if let Some(state) = state.as_mut().filter(|state| state.ended.is_none()) {
                let (file, cause) = (state.plan.file.display(), cause(state));
                self.news = Some(format!("the recording has ended early: {file}: {cause}"));
                state.ended = Some(cause);
            }
        });
    }
}
