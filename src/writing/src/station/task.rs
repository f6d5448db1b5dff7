//! One station's loop: wait for a job and for a single blank label, encode it, and tell of it.
//!
//! It may be cut off anywhere. The ledger holds the open attempt, and the next start goes on from it.

use std::sync::Arc;
use std::time::Duration;

use tagwarden_model::{Encoded, Name, Password, Words};
use tagwarden_site::Encoder;
use tagwarden_system::trouble::Kind;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::Stations;
use super::encode::{Progress, encode, failed};
use super::jobs::{Attempt, Outcome};
use super::lamps::Lit;
use super::view::{EncoderState, Shared};
use crate::ledger::LedgerError;
use crate::tags::{Cause, Found, Miss, Port};

/// The wait after the reader could not be used, and after anything else.
const SHORT_PAUSE: Duration = Duration::from_millis(250);
const LONG_PAUSE: Duration = Duration::from_secs(2);
/// The surveys in a row after which a faint tag is rejected, and a rejected one has gone.
const FAINT_SURVEYS: u32 = 10;
const EMPTY_SURVEYS: u32 = 2;

pub(super) struct Task {
    stations: Stations,
    encoder: Arc<Encoder>,
    ports: Vec<Port>,
    shared: Arc<Shared>,
    progress: Progress,
    /// The TID of the last tag, if that was rejected and may still be in view.
    rejected: Option<Option<Words>>,
    faint_surveys: u32,
    empty_surveys: u32,
    lamp: Option<Lit>,
}

enum Hindrance {
    Reader(String),
    Other(String),
}

impl From<LedgerError> for Hindrance {
    fn from(error: LedgerError) -> Self {
        Self::Other(format!("the ledger cannot be used: {error}"))
    }
}

impl From<Miss> for Hindrance {
    fn from(miss: Miss) -> Self {
        match miss.cause {
            Cause::Reader(why) => Self::Reader(why),
            cause => Self::Other(cause.to_string()),
        }
    }
}

impl Task {
    pub fn new(stations: Stations, encoder: Encoder, ports: Vec<Port>) -> Self {
        Self {
            shared: stations.shared(&encoder.name),
            stations,
            encoder: encoder.into(),
            ports,
            progress: Progress::default(),
            rejected: None,
            faint_surveys: 0,
            empty_surveys: 0,
            lamp: None,
        }
    }

    /// A step that has begun is finished.
    pub async fn run(mut self, stop: CancellationToken) {
        while !stop.is_cancelled() {
            let (state, reason, pause) = match self.step().await {
                Ok(true) => continue,
                Ok(false) => (EncoderState::Idle, None, Duration::MAX),
                Err(Hindrance::Reader(why)) => (EncoderState::Waiting, Some(why), SHORT_PAUSE),
                Err(Hindrance::Other(why)) => (EncoderState::Stopped, Some(why), LONG_PAUSE),
            };
            self.show(state, reason);
            let woken = tokio::time::timeout(pause, self.shared.work.notified());
            stop.run_until_cancelled(woken).await;
        }
        (self.stations.troubles).clear(
            Kind::Encoder,
            &self.encoder.name,
            "the encoder has been shut down",
        );
    }

    /// Returns whether there is more to do.
    async fn step(&mut self) -> Result<bool, Hindrance> {
        let (attempt, job) = (self.stations)
            .with_jobs(&self.encoder, |jobs| {
                Ok::<_, LedgerError>((jobs.attempt()?, jobs.running()?))
            })
            .await?;
        match (attempt, job) {
            (Some(attempt), _) => self.finish(attempt).await?,
            (None, Some(_)) => self.look().await?,
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    /// Begins an attempt, if the tags in view allow.
    async fn look(&mut self) -> Result<(), Hindrance> {
        let tags = self.stations.tags.survey(&self.ports).await?;
        let count = |surveys: u32, is_so: bool| if is_so { surveys.saturating_add(1) } else { 0 };
        self.empty_surveys = count(self.empty_surveys, tags.is_empty());
        self.faint_surveys = count(
            self.faint_surveys,
            matches!(&tags[..], [tag] if tag.is_faint),
        );
        if self.empty_surveys >= EMPTY_SURVEYS {
            (self.rejected, self.progress) = (None, Progress::default());
        }
        let reason = match <[Found; 1]>::try_from(tags) {
            Ok([tag]) => self.begin(tag).await?,
            Err(tags) if tags.is_empty() => Some("no label is in view".into()),
            Err(tags) => Some(format!("{} tags are in view; leave only one", tags.len())),
        };
        if reason.is_some() {
            self.show(EncoderState::Waiting, reason);
        }
        Ok(())
    }

    /// Otherwise gives the reason to wait.
    async fn begin(&mut self, tag: Found) -> Result<Option<String>, Hindrance> {
        if (self.rejected.as_ref()).is_some_and(|tid| *tid == tag.tid || tag.is_faint) {
            return Ok(Some("take the rejected label away".into()));
        }
        let seen = tag.clone();
        let objection = (self.stations).with_jobs(&self.encoder, move |jobs| jobs.objection(&seen));
        if let Some(why) = objection.await? {
            return Ok(Some(why));
        }
        let by_tid = match tag.is_faint {
            true if self.faint_surveys < FAINT_SURVEYS => {
                return Ok(Some("the label in view is faint".into()));
            }
            true => None,
            false => match self.stations.tags.is_targeted_by_tid(&tag).await {
                Err(miss) if miss.cause == Cause::Gone => return Ok(Some(miss.to_string())),
                by_tid => Some(by_tid?),
            },
        };
        self.password()?;
        self.lamp = None;
        let host = Arc::clone(&self.stations.host);
        let begun = self.stations.with_jobs(&self.encoder, move |jobs| {
            // A reload may have moved the serials while the station was looking.
            match host.site().encoders.contains(jobs.encoder) {
                true => jobs.begin(tag, by_tid),
                false => Ok(None),
            }
        });
        if let Some(attempt) = begun.await? {
            (self.progress.is_fresh, self.progress.setbacks) = (true, 0);
            self.finish(attempt).await?;
        }
        Ok(None)
    }

    /// Takes an attempt from wherever it stands to its record.
    async fn finish(&mut self, mut attempt: Attempt) -> Result<(), Hindrance> {
        if attempt.outcome.is_none() {
            if self.progress.is_fresh {
                self.show(EncoderState::Writing, None);
            }
            attempt.outcome = Some(match &attempt.epc {
                Some(_) if !self.ports.contains(&attempt.tag.port) => {
                    failed("it could not be verified: the encoder has other antennas now".into())
                }
                Some(epc) => {
                    let password = self.password()?;
                    let encoded =
                        encode(&self.stations, &attempt, epc, password, &mut self.progress);
                    encoded.await.map_err(Hindrance::Reader)?
                }
                None => failed("it does not answer when its TID is read".into()),
            });
            let concluded = attempt.clone();
            (self.stations)
                .with_jobs(&self.encoder, move |jobs| jobs.conclude(&concluded))
                .await?;
            self.signal(&attempt);
        }
        let id = format!("encoded/{}/{:016x}", self.encoder.name, attempt.id);
        let recorded = self
            .stations
            .host
            .record(id.into(), self.record_of(&attempt));
        (recorded.await)
            .map_err(|why| Hindrance::Other(format!("its record cannot be stored: {why}")))?;
        Ok(self
            .stations
            .with_jobs(&self.encoder, |jobs| jobs.forget_attempt())
            .await?)
    }

    /// Tells the person at the station.
    fn signal(&mut self, attempt: &Attempt) {
        let (encoder, encoded) = (&self.encoder, self.record_of(attempt));
        self.shared.note(&encoded);
        let (name, tag) = (&encoder.name, encoded.epc.as_ref().map(|it| it.uri()));
        let output = match &attempt.outcome {
            Some(Outcome::Failed {
                reason,
                is_rejected,
                ..
            }) => {
                warn!(encoder = %name, job = attempt.job, tag, "a label failed: {reason}");
                if !is_rejected {
                    return;
                }
                self.rejected = Some(attempt.tag.tid.clone());
                &encoder.fail_output
            }
            _ => {
                info!(encoder = %name, job = attempt.job, tag, "encoded a label");
                self.rejected = None;
                &encoder.ok_output
            }
        };
        (self.progress, self.empty_surveys) = (Progress::default(), 0);
        self.lamp = None;
        self.lamp = output.as_ref().map(|it| Lit::new(&self.stations.host, it));
    }

    fn record_of(&self, attempt: &Attempt) -> Encoded {
        let reason = match &attempt.outcome {
            Some(Outcome::Failed { reason, .. }) => Some(Name::from(reason)),
            _ => None,
        };
        Encoded {
            encoder: self.encoder.name.clone(),
            job: attempt.job.as_str().into(),
            ok: reason.is_none(),
            epc: attempt.epc.clone(),
            old_epc: attempt.tag.epc.clone(),
            tid: attempt.tag.tid.clone(),
            reason,
        }
    }

    fn password(&self) -> Result<Option<Password>, Hindrance> {
        (self.encoder.password()).map_err(|error| Hindrance::Other(format!("{error:#}")))
    }

    fn show(&self, state: EncoderState, reason: Option<String>) {
        let (troubles, name) = (&self.stations.troubles, &self.encoder.name);
        match (state, &reason) {
            (EncoderState::Stopped, Some(why)) => troubles.raise(Kind::Encoder.trouble(
                name,
                format!("the encoder `{name}` has stopped: {why}"),
                "mend that; its jobs then go on",
            )),
            _ => troubles.clear(
                Kind::Encoder,
                name,
                &format!("the encoder `{name}` goes on"),
            ),
        }
        let mut view = self.shared.view();
        (view.state, view.reason) = (state, reason);
    }
}
