//! An encoder's jobs in the ledger, and the EPCs that they hand out.
//!
//! Each function here is one transaction, so a crash leaves jobs, serials and the attempt in step.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Name, Time, worded};
use tagwarden_site::{Encoder, Numbering};
use utoipa::ToSchema;

use super::order::{Order, Series};
use crate::issued::{
    encoded_as, has_own_epc, is_issued, is_taken, issue, note_blank, set_encoded_as, take_back,
};
use crate::{Documents, Found, LedgerError, Refusal};

const QUEUE: &str = "queue";
const JOB: &str = "job";
const ORDER: &str = "order";
/// Of each series and first serial: where to look for the next serial.
const CURSOR: &str = "cursor";
/// Of each encoder.
const ATTEMPT: &str = "attempt";

const MOST_OPEN: usize = 100;
/// Ended jobs can be asked for, and their ids are recognised, until this many more have ended.
const MOST_ENDED: usize = 1000;
const ENDED_SHOWN: usize = 5;

worded! {
    pub enum JobState {
        Queued = "queued",
        Running = "running",
        Done = "done",
        Cancelled = "cancelled",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct Job {
    pub job: String,
    pub state: JobState,
    /// What it encodes, for people.
    pub what: String,
    pub quantity: u64,
    /// Labels that were verified.
    pub encoded: u64,
    pub rejected: u64,
    /// Listed EPCs that no good label got, since another tag may have them.
    pub skipped: u64,
    /// Why it has failed, or what it is waiting for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub created: String,
}

impl Job {
    pub fn is_open(&self) -> bool {
        matches!(self.state, JobState::Queued | JobState::Running)
    }
}

#[derive(Default, Deserialize, Serialize)]
struct Queue {
    open: VecDeque<String>,
    ended: VecDeque<String>,
    numbered: u64,
}

/// The work on one tag, from before it is written until its record is stored.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Attempt {
    pub id: u64,
    pub job: String,
    pub tag: Found,
    /// `None` for a tag that is rejected unwritten.
    pub epc: Option<Epc>,
    /// Whether a write can reach only this tag.
    pub by_tid: bool,
    /// Its job has other EPCs to offer if this one is lost.
    pub is_of_series: bool,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) enum Outcome {
    Verified,
    Failed {
        reason: String,
        /// No tag has the EPC.
        is_epc_free: bool,
        /// Otherwise the tag is tried again, with another serial.
        is_rejected: bool,
    },
}

pub(super) struct Jobs<'a, 'b> {
    pub documents: &'a mut Documents<'b>,
    pub encoder: &'a Encoder,
}

impl Jobs<'_, '_> {
    /// Gives the job's id.
    pub fn add(&mut self, id: Option<String>, order: &Order, now: Time) -> Result<String, Refusal> {
        if let Some(id) = &id
            && let Some(earlier) = self.order(id)?
        {
            return match earlier == *order {
                true => Ok(id.clone()),
                false => Err(Refusal::Conflict("another job has this `id`".into())),
            };
        }
        let mut queue = self.queue()?;
        if queue.open.len() >= MOST_OPEN {
            return Err(Refusal::Conflict(format!(
                "{MOST_OPEN} jobs are waiting already"
            )));
        }
        self.check_supply(order)?;
        let mut id = id;
        while id.is_none() {
            queue.numbered += 1;
            let number = queue.numbered.to_string();
            id = self.find(&number)?.is_none().then_some(number);
        }
        let job = Job {
            job: id.unwrap_or_default(),
            state: JobState::Queued,
            what: order.name(),
            quantity: order.quantity(),
            encoded: 0,
            rejected: 0,
            skipped: 0,
            reason: None,
            created: now.to_string(),
        };
        queue.open.push_back(job.job.clone());
        self.documents.put(ORDER, &self.key(&job.job), order)?;
        self.documents.put(JOB, &self.key(&job.job), &job)?;
        self.put_queue(&queue)?;
        Ok(job.job)
    }

    pub fn find(&mut self, id: &str) -> Result<Option<Job>, LedgerError> {
        self.documents.get(JOB, &self.key(id))
    }

    /// The open jobs in their order, then the last to have ended.
    pub fn latest(&mut self) -> Result<Vec<Job>, LedgerError> {
        let Queue { open, ended, .. } = self.queue()?;
        let ids = open.iter().chain(ended.iter().rev().take(ENDED_SHOWN));
        ids.filter_map(|id| self.find(id).transpose()).collect()
    }

    /// A tag that is being written is finished, and counted.
    pub fn cancel(&mut self, id: &str) -> Result<Option<Job>, LedgerError> {
        if let Some(job) = self.find(id)?.filter(Job::is_open) {
            self.end(job, JobState::Cancelled, None)?;
        }
        self.find(id)
    }

    pub fn running(&mut self) -> Result<Option<Job>, LedgerError> {
        let first = self.queue()?.open.pop_front();
        first.map_or(Ok(None), |id| self.find(&id))
    }

    /// Why a tag is not to be encoded: it has been, by any station or cache, or it is being.
    pub fn objection(&mut self, tag: &Found) -> Result<Option<String>, LedgerError> {
        let earlier = match has_own_epc(self.documents, tag)? {
            true => Some(tag.epc.clone()),
            false => encoded_as(self.documents, tag)?,
        };
        if let Some(uri) = earlier.map(|epc| epc.uri()) {
            return Ok(Some(format!(
                "the label in view is already encoded, as {uri}"
            )));
        }
        for encoder in self.documents.names(ATTEMPT)? {
            let attempt: Option<Attempt> = self.documents.get(ATTEMPT, &encoder)?;
            if attempt.is_some_and(|it| it.tag.may_be(tag)) {
                return Ok(Some(format!(
                    "encoder `{encoder}` is at work on the label in view"
                )));
            }
        }
        Ok(None)
    }

    /// Whether a tag holds an EPC from a station. Without a TID, any EPC that was issued may be one.
    pub fn has_encoded(&mut self, tag: &Found) -> Result<bool, LedgerError> {
        match tag.unique_tid() {
            Some(_) => Ok(encoded_as(self.documents, tag)?.as_ref() == Some(&tag.epc)),
            None => is_issued(self.documents, &tag.epc),
        }
    }

    pub fn attempt(&mut self) -> Result<Option<Attempt>, LedgerError> {
        self.documents.get(ATTEMPT, &self.encoder.name)
    }

    /// Begins an attempt for the running job. With `by_tid` it issues the EPC, and ends a job that has
    /// none left. Without, the tag is one that is not to be written.
    pub fn begin(
        &mut self,
        tag: Found,
        by_tid: Option<bool>,
    ) -> Result<Option<Attempt>, LedgerError> {
        // Another station may have begun on the tag since this one looked.
        let (Some(mut job), None) = (self.running()?, self.objection(&tag)?) else {
            return Ok(None);
        };
        let order = self.order(&job.job)?;
        let order = order.ok_or(LedgerError::Damaged("a job has no order".into()))?;
        let epc = match by_tid
            .map(|_| self.issue_next(&mut job, &order))
            .transpose()?
        {
            Some(Err(why)) => return self.end(job, JobState::Failed, Some(why)).map(|()| None),
            issued => issued.and_then(Result::ok),
        };
        let attempt = Attempt {
            id: fastrand::u64(..),
            job: job.job.clone(),
            tag,
            epc,
            by_tid: by_tid.unwrap_or_default(),
            is_of_series: matches!(order, Order::Series(..)),
            outcome: None,
        };
        self.documents.put(JOB, &self.key(&job.job), &job)?;
        self.documents.put(ATTEMPT, &self.encoder.name, &attempt)?;
        Ok(Some(attempt))
    }

    /// Stores the attempt's outcome, and counts it.
    pub fn conclude(&mut self, attempt: &Attempt) -> Result<(), LedgerError> {
        self.documents.put(ATTEMPT, &self.encoder.name, attempt)?;
        let Some(mut job) = self.find(&attempt.job)? else {
            return Ok(());
        };
        match (&attempt.outcome, &attempt.epc) {
            (
                Some(Outcome::Failed {
                    is_epc_free,
                    is_rejected,
                    ..
                }),
                epc,
            ) => {
                job.rejected += u64::from(*is_rejected);
                // A serial is not worth the doubt, but a listed EPC has no stand-in.
                match epc.as_ref().filter(|_| !attempt.is_of_series) {
                    Some(epc) if *is_epc_free => take_back(self.documents, epc)?,
                    Some(_) => job.skipped += 1,
                    None => {}
                }
            }
            (_, epc) => {
                job.encoded += 1;
                set_encoded_as(self.documents, &attempt.tag, epc.as_ref())?;
                note_blank(self.documents, &attempt.tag.epc)?;
            }
        }
        match job.is_open() && job.encoded + job.skipped >= job.quantity {
            true if job.skipped == 0 => self.end(job, JobState::Done, None),
            true => self.end(job.clone(), JobState::Failed, Some(skips(&job))),
            false => self.documents.put(JOB, &self.key(&job.job), &job),
        }
    }

    /// Once its record is stored.
    pub fn forget_attempt(&mut self) -> Result<(), LedgerError> {
        self.documents.remove(ATTEMPT, &self.encoder.name).map(drop)
    }

    /// The inner error says why the job has no more.
    fn issue_next(
        &mut self,
        job: &mut Job,
        order: &Order,
    ) -> Result<Result<Epc, String>, LedgerError> {
        match (order, &self.encoder.numbering) {
            (Order::List(epcs), _) => {
                self.documents.check_is_whole()?;
                for epc in epcs.iter().skip((job.encoded + job.skipped) as usize) {
                    if issue(self.documents, epc)? {
                        return Ok(Ok(epc.clone()));
                    }
                    job.skipped += 1;
                }
                Ok(Err(skips(job)))
            }
            (Order::Series(..), None) => Ok(Err("the encoder no longer has `serials`".into())),
            (Order::Series(series, _), Some(numbering)) => {
                self.documents.vouch()?;
                for serial in self.cursor(series, numbering)?..=series.last(numbering) {
                    if let Some(epc) = series.epc(serial)
                        && issue(self.documents, &epc)?
                    {
                        (self.documents).put(
                            CURSOR,
                            &cursor_key(series, numbering),
                            &(serial + 1),
                        )?;
                        return Ok(Ok(epc));
                    }
                }
                Ok(Err(shortage(0, series, numbering)))
            }
        }
    }

    fn check_supply(&mut self, order: &Order) -> Result<(), Refusal> {
        match (order, &self.encoder.numbering) {
            (Order::Series(series, quantity), Some(numbering)) => {
                (self.documents.vouch()).map_err(|why| Refusal::Conflict(why.to_string()))?;
                let left =
                    (series.last(numbering) + 1).saturating_sub(self.cursor(series, numbering)?);
                if left < *quantity {
                    return Err(Refusal::Conflict(shortage(left, series, numbering)));
                }
            }
            (Order::Series(..), None) => {}
            (Order::List(epcs), _) => {
                (self.documents.check_is_whole())
                    .map_err(|why| Refusal::Conflict(why.to_string()))?;
                for epc in epcs {
                    if is_taken(self.documents, epc)? {
                        return Err(Refusal::Conflict(format!(
                            "{} has been written before; to replace a damaged label, use `tagwarden tag write`",
                            epc.uri()
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    fn cursor(&mut self, series: &Series, numbering: &Numbering) -> Result<u64, LedgerError> {
        let stored = self.documents.get(CURSOR, &cursor_key(series, numbering))?;
        Ok(stored.unwrap_or(*numbering.serials.start()))
    }

    fn end(
        &mut self,
        job: Job,
        state: JobState,
        reason: Option<String>,
    ) -> Result<(), LedgerError> {
        let job = Job {
            state,
            reason,
            ..job
        };
        let mut queue = self.queue()?;
        queue.open.retain(|id| *id != job.job);
        queue.ended.push_back(job.job.clone());
        for id in queue
            .ended
            .drain(..queue.ended.len().saturating_sub(MOST_ENDED))
        {
            self.documents.remove(JOB, &self.key(&id))?;
            self.documents.remove(ORDER, &self.key(&id))?;
        }
        self.documents.put(JOB, &self.key(&job.job), &job)?;
        self.put_queue(&queue)
    }

    fn queue(&mut self) -> Result<Queue, LedgerError> {
        Ok(self
            .documents
            .get(QUEUE, &self.encoder.name)?
            .unwrap_or_default())
    }

    /// The first job in it is the one that runs.
    fn put_queue(&mut self, queue: &Queue) -> Result<(), LedgerError> {
        self.documents.put(QUEUE, &self.encoder.name, queue)?;
        let Some(job) = self.running()? else {
            return Ok(());
        };
        let state = JobState::Running;
        self.documents
            .put(JOB, &self.key(&job.job), &Job { state, ..job })
    }

    fn order(&mut self, id: &str) -> Result<Option<Order>, LedgerError> {
        self.documents.get(ORDER, &self.key(id))
    }

    /// No name has a line end in it.
    fn key(&self, id: &str) -> Name {
        format!("{}\n{id}", self.encoder.name).into()
    }
}

fn cursor_key(series: &Series, numbering: &Numbering) -> String {
    format!("{} from {}", series.name, numbering.serials.start())
}

fn shortage(left: u64, series: &Series, numbering: &Numbering) -> String {
    let (first, last, name) = (
        numbering.serials.start(),
        series.last(numbering),
        &series.name,
    );
    match left {
        0 => format!("no serial from {first} to {last} is left for {name}; widen `serials`"),
        _ => format!(
            "of the serials from {first} to {last}, {name} has only {left} left; widen `serials`"
        ),
    }
}

fn skips(job: &Job) -> String {
    format!(
        "{} of the EPCs went to no good label, since another tag may have them; see the `encoded` records",
        job.skipped
    )
}
