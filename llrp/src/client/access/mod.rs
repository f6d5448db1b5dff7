//! AccessSpecs, beside an inventory that never stops for them.
//!
//! A reader runs only the first AccessSpec that matches a tag, in the order in which they were
//! added. So the [`standing`] one, which matches every tag, is deleted before each [`job`] and added
//! again behind it. Requests go one at a time.

mod answers;
mod job;
mod standing;
mod types;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub use types::{Access, AccessEnd, AccessId, Accessed, Answer, MemoryRead, Refusal, Target};

use super::plan::{Plan, RO_SPEC_ID};
use super::request::Request;
use super::{Description, Error, Event, PATIENCE};
use crate::message::*;
use crate::parameter::*;
use crate::{Frame, Header};
use job::Job;
use standing::Standing;

/// Accesses that may wait for the one that runs.
const MAX_WAITING: usize = 8;
/// The ids of the OpSpecs of jobs. They go round, so that a late result finds no taker. Some
/// firmware holds an id in a signed word.
const OPERATION_IDS: std::ops::Range<u16> = 0x100..0x7F00;
/// For a reader that states no limit.
const MAX_OPERATIONS: usize = 256;
/// Accesses that end with their first tag come in quick rows, and the standing spec stays away for
/// this long in case another follows.
const LINGER: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(super) struct Accesses {
    waiting: VecDeque<(AccessId, Access, Instant)>,
    job: Option<Job>,
    standing: Standing,
    standing_due: Option<Instant>,
    awaited: Option<(Owner, Request)>,
    /// How many accesses have been asked for.
    count: u64,
    next_operation: u16,
    max_operations: usize,
    holds_two: bool,
    antennas: Vec<u16>,
    /// Whether the reader is known to have no AccessSpec of an earlier connection.
    is_clear: bool,
    /// A report may leave out an antenna and a signal strength that have not changed.
    carried: (Option<u16>, Option<f32>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Owner {
    Job,
    Standing,
}

impl Accesses {
    /// The reader has the ROSpec. `seed` should differ between connections.
    pub fn begin(&mut self, plan: &Plan, reader: &Description, is_clear: bool, seed: u32) {
        let stated = reader.max_operations().map(|most| most as usize);
        self.max_operations = stated.unwrap_or(usize::MAX).min(MAX_OPERATIONS);
        self.holds_two = reader.max_access_specs() != Some(1);
        self.antennas = Vec::from_iter(plan.inventory().antennas.iter().map(|&(port, _)| port));
        self.is_clear = is_clear;
        self.next_operation = OPERATION_IDS.start + (seed as usize % OPERATION_IDS.len()) as u16;
        let reads = plan.settings.memory.clone();
        self.standing = Standing::new(reads, self.max_operations, self.antennas.clone());
    }

    /// Queues an access, unless the client has an `obstacle` or the reader cannot do it.
    pub fn ask(
        &mut self,
        access: Access,
        obstacle: Option<Refusal>,
        now: Instant,
        events: &mut VecDeque<Event>,
    ) -> AccessId {
        self.count += 1;
        let id = AccessId(self.count);
        match obstacle.or_else(|| self.objection(&access)) {
            Some(refusal) => events.push_back(refused(id, refusal)),
            None => self.waiting.push_back((id, access, now + PATIENCE)),
        }
        id
    }

    fn objection(&self, access: &Access) -> Option<Refusal> {
        let (asked, most) = (access.operations.len(), self.max_operations);
        Some(match access.fault() {
            _ if asked > most => Refusal::TooManyOperations { asked, most },
            Some(fault) => Refusal::Invalid(fault),
            _ if access.antenna != 0 && !self.antennas.contains(&access.antenna) => {
                Refusal::AntennaNotInUse(access.antenna)
            }
            _ if access.changes_tags() && !self.is_clear => Refusal::StaleSpecs,
            _ if self.waiting.len() == MAX_WAITING => Refusal::Busy,
            _ => return None,
        })
    }

    /// Does what is due, and gives the next message to send. One with an owner goes to
    /// [`Self::asked`]. A job begins and ends only while `is_steady`, with no reports held up.
    pub fn next(
        &mut self,
        now: Instant,
        is_steady: bool,
        events: &mut VecDeque<Event>,
    ) -> Result<Option<(Option<Owner>, Body)>, Error> {
        let is_overdue = |(_, request): &mut (_, Request)| request.sent + PATIENCE <= now;
        if let Some((owner, request)) = self.awaited.take_if(|it| is_steady && is_overdue(it)) {
            self.answered(owner, Err(Error::NoReply(request.name())), now, events)?;
        }
        if let Some(job) = &mut self.job {
            job.advance(now, is_steady, events);
        }
        self.job.take_if(|job| job.is_over());
        while let Some((id, ..)) = self.waiting.pop_front_if(|(_, _, until)| *until <= now) {
            events.push_back(refused(id, Refusal::Busy));
        }
        self.standing_due.take_if(|due| *due <= now);
        if self.awaited.is_some() {
            return Ok(None);
        }
        if self.job.is_none()
            && is_steady
            && let Some((id, access, _)) = self.waiting.pop_front()
        {
            let first = self.take_operation_ids(access.operations.len() as u16);
            self.job = Some(Job::new(id, access, first, now));
        }
        let of_standing = |request| (Some(Owner::Standing), request);
        if let Some(job) = &mut self.job {
            if job.is_new()
                && let Some(request) = self.standing.removal()
            {
                return Ok(Some(of_standing(request)));
            }
            if let Some((has_reply, request)) = job.request() {
                return Ok(Some((has_reply.then_some(Owner::Job), request)));
            }
        }
        let may_add = self.standing_due.is_none() && (self.job.is_none() || self.holds_two);
        Ok(self.standing.request(may_add, events).map(of_standing))
    }

    fn take_operation_ids(&mut self, count: u16) -> u16 {
        if self.next_operation + count > OPERATION_IDS.end {
            self.next_operation = OPERATION_IDS.start;
        }
        self.next_operation += count;
        self.next_operation - count
    }

    pub fn asked(&mut self, owner: Owner, request: Request) {
        self.awaited = Some((owner, request));
    }

    pub fn is_asking(&self) -> bool {
        self.awaited.is_some()
    }

    /// The request that this frame answers, if it is ours.
    pub fn take_awaited(&mut self, header: Header) -> Option<(Owner, Request)> {
        (self.awaited).take_if(|(_, request)| request.is_answered_by(header))
    }

    /// An error means that a spec cannot be got rid of, and the reader must be set up again.
    pub fn answered(
        &mut self,
        owner: Owner,
        outcome: Result<Body, Error>,
        now: Instant,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Error> {
        match (owner, &mut self.job) {
            (Owner::Job, Some(job)) => {
                let lingers = job.is_once() || !self.holds_two;
                self.standing_due = lingers.then_some(now + LINGER);
                return job.answered(outcome, now);
            }
            (Owner::Job, None) => {}
            // It has less room than it says.
            (Owner::Standing, Some(_)) if outcome.is_err() && self.standing.is_adding() => {
                self.holds_two = false;
            }
            (Owner::Standing, _) => self.standing.answered(outcome, events),
        }
        Ok(())
    }

    pub fn saw_report(&mut self, frame: &Frame) {
        if self.count == 0 && !self.standing.is_watching() {
            return;
        }
        for tag in frame.tag_reads() {
            let Ok(mut tag) = tag else {
                self.saw_loss("a report was malformed");
                continue;
            };
            self.carried = (
                tag.antenna.or(self.carried.0),
                tag.rssi().or(self.carried.1),
            );
            (tag.antenna, tag.fine_rssi) = self.carried;
            self.standing.saw(&tag);
            if let Some(job) = &mut self.job {
                job.saw(&tag);
            }
        }
    }

    /// Something that the reader had to report will never come.
    pub fn saw_loss(&mut self, cause: &'static str) {
        if let Some(job) = &mut self.job {
            job.doubt(cause);
        }
    }

    /// Ends every access at once for its user. The job's spec is still deleted, if the link allows.
    pub fn interrupt(&mut self, cause: &'static str, events: &mut VecDeque<Event>) {
        if let Some(job) = &mut self.job {
            job.interrupt(cause, events);
        }
        let waiting = self.waiting.drain(..);
        events.extend(waiting.map(|(id, ..)| refused(id, Refusal::NotReading)));
    }

    /// Ends everything, and gives the requests that delete the specs that the reader may have.
    pub fn close(&mut self, events: &mut VecDeque<Event>) -> Vec<Body> {
        self.interrupt("the connection ended", events);
        let job = self.job.take().map(|job| job.spec_id());
        let ids = job.into_iter().chain(self.standing.ids());
        (self.standing, self.standing_due, self.awaited) = Default::default();
        ids.map(delete).collect()
    }

    pub fn due(&self, is_steady: bool) -> Option<Instant> {
        let reply = self.awaited.filter(|_| is_steady);
        let times = [
            reply.map(|(_, request)| request.sent + PATIENCE),
            self.job.as_ref().and_then(Job::due),
            self.waiting.front().map(|&(_, _, until)| until),
            self.standing_due,
        ];
        times.into_iter().flatten().min()
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.job.is_none()
            && self.waiting.is_empty()
            && self.awaited.is_none()
            && self.standing_due.is_none()
            && self.standing.is_settled()
    }
}

fn refused(id: AccessId, refusal: Refusal) -> Event {
    let accessed = Accessed {
        end: AccessEnd::Refused(refusal),
        ..Accessed::default()
    };
    Event::Accessed(id, Box::new(accessed))
}

/// Results go with the reads, which the ROSpec reports one by one. A reader's own setting might
/// keep them until the spec ends.
fn add(id: u32, access: &Access) -> Body {
    let stop = match access.once {
        true => (AccessSpecStopTrigger::default().operations(1))
            .trigger(AccessStopTrigger::OPERATION_COUNT),
        false => AccessSpecStopTrigger::default(),
    };
    let mut targets = Vec::from_iter(access.targets.iter().map(Target::pattern));
    if targets.is_empty() {
        targets.push(Target::new(MemoryBank::EPC, 0, Vec::new()).pattern());
    }
    let command = AccessCommand::default()
        .tags(C1G2TagSpec::default().targets(targets))
        .operations(access.operations.clone());
    let spec = AccessSpec::default()
        .id(id)
        .antenna(access.antenna)
        .protocol(AirProtocol::GEN2)
        .ro_spec_id(RO_SPEC_ID)
        .stop(stop)
        .command(command)
        .report(AccessReportSpec::default().trigger(AccessReportTrigger::WITH_RO_REPORT));
    AddAccessSpec::default().access_spec(spec).into()
}

fn enable(id: u32) -> Body {
    EnableAccessSpec::default().access_spec_id(id).into()
}

pub(super) fn disable(id: u32) -> Body {
    DisableAccessSpec::default().access_spec_id(id).into()
}

pub(super) fn delete(id: u32) -> Body {
    DeleteAccessSpec::default().access_spec_id(id).into()
}
