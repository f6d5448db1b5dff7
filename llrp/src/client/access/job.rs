//! One access, from adding its AccessSpec until that is gone and its last result is in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::answers::Answers;
use super::{Access, AccessEnd, AccessId, Refusal, add, delete, disable, enable};
use crate::TagRead;
use crate::client::setup::ask_for_sign_of_life;
use crate::client::{Error, Event, PATIENCE};
use crate::message::*;

/// How long to wait for a result that would matter, since some readers let a reply overtake
/// their reports.
const GRACE: Duration = Duration::from_millis(200);
/// Keeps an access's times within what a clock can count.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug)]
pub(super) struct Job {
    id: AccessId,
    access: Access,
    first_operation: u16,
    stage: Stage,
    /// `None` once its user has been told how it ended.
    answers: Option<Answers>,
    end: AccessEnd,
    /// Whether the reader has been asked to enable it.
    may_have_run: bool,
    /// Whether it was gone before it was deleted.
    has_vanished: bool,
    expires: Instant,
}

/// A stage that is named after a request lasts until the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Add,
    Enable,
    Running {
        until: Instant,
    },
    Delete,
    /// A refusal to delete it may mean that it has deleted itself, or that it must be disabled.
    List {
        was_refused: bool,
    },
    Disable,
    DeleteAgain,
    Grace {
        until: Instant,
    },
    GetReport,
    /// GET_REPORT need have no reply, so a question follows it.
    Question,
    Gone,
}

impl Job {
    pub fn new(id: AccessId, mut access: Access, first_operation: u16, now: Instant) -> Self {
        access.number_from(first_operation);
        access.duration = access.duration.min(LONGEST);
        Self {
            id,
            first_operation,
            stage: Stage::Add,
            answers: Some(Answers::new(&access, first_operation)),
            end: AccessEnd::Complete,
            may_have_run: false,
            has_vanished: false,
            expires: now + access.duration + PATIENCE,
            access,
        }
    }

    pub fn spec_id(&self) -> u32 {
        self.first_operation.into()
    }

    pub fn is_new(&self) -> bool {
        self.stage == Stage::Add
    }

    pub fn is_once(&self) -> bool {
        self.access.once
    }

    pub fn is_over(&self) -> bool {
        self.stage == Stage::Gone && self.answers.is_none()
    }

    pub fn due(&self) -> Option<Instant> {
        match self.stage {
            Stage::Running { until } | Stage::Grace { until } => Some(until),
            _ => None,
        }
        .into_iter()
        .chain(self.answers.is_some().then_some(self.expires))
        .min()
    }

    pub fn advance(&mut self, now: Instant, is_steady: bool, events: &mut VecDeque<Event>) {
        let has_enough = self.is_answered() || self.answers.as_ref().is_none_or(Answers::is_full);
        match self.stage {
            Stage::Running { until } if until <= now || has_enough => self.stage = Stage::Delete,
            Stage::Grace { until } if until <= now || has_enough => self.stage = Stage::GetReport,
            Stage::Gone if is_steady || self.is_answered() => {
                if self.has_vanished && !self.is_answered() {
                    self.doubt("the reader ended the operations, and sent no result");
                }
                self.tell(events);
            }
            _ => {}
        }
        if self.answers.is_some() && self.expires <= now {
            self.interrupt("the reader did not answer in time", events);
            self.advance(now, is_steady, events);
        }
    }

    /// What to send now, and whether it has a reply.
    pub fn request(&mut self) -> Option<(bool, Body)> {
        let id = self.spec_id();
        let request = match self.stage {
            // Its user has been told that it never ran.
            Stage::Enable if self.answers.is_none() => {
                self.stage = Stage::Delete;
                delete(id)
            }
            Stage::Add => add(id, &self.access),
            Stage::Enable => {
                self.may_have_run = true;
                enable(id)
            }
            Stage::Delete | Stage::DeleteAgain => delete(id),
            Stage::List { .. } => GetAccessSpecs::default().into(),
            Stage::Disable => disable(id),
            Stage::GetReport => {
                self.stage = Stage::Question;
                return Some((false, GetReport::default().into()));
            }
            Stage::Question => ask_for_sign_of_life().into(),
            Stage::Running { .. } | Stage::Grace { .. } | Stage::Gone => return None,
        };
        Some((true, request))
    }

    /// An error means that the reader may still have the spec, and will not give it up.
    pub fn answered(&mut self, outcome: Result<Body, Error>, now: Instant) -> Result<(), Error> {
        let is_refusal = matches!(outcome, Err(Error::Refused { .. }));
        self.stage = match (self.stage, outcome) {
            (Stage::Add, Ok(_)) => Stage::Enable,
            (Stage::Enable, Ok(_)) => Stage::Running {
                until: now + self.access.duration,
            },
            (Stage::Enable, Err(_)) if !is_refusal => {
                self.doubt("the reader did not say whether it had started the operations");
                Stage::Delete
            }
            (stage @ (Stage::Add | Stage::Enable), Err(error)) => {
                self.end = AccessEnd::Refused(Refusal::Reader(error));
                self.may_have_run = false;
                match stage == Stage::Add && is_refusal {
                    true => Stage::Gone,
                    false => Stage::Delete,
                }
            }
            (Stage::Delete | Stage::DeleteAgain, Ok(_)) => self.after_deletion(now),
            (Stage::Delete, _)
                if is_refusal && self.is_answered() && !self.access.changes_tags() =>
            {
                Stage::Gone
            }
            (Stage::Delete, _) => Stage::List {
                was_refused: is_refusal,
            },
            (Stage::List { was_refused }, outcome) => {
                let is_there = match outcome {
                    Ok(Body::GetAccessSpecsResponse(list)) => {
                        (list.access_specs.iter()).any(|spec| spec.id == self.spec_id())
                    }
                    _ => self.may_have_run && !(was_refused && self.access.once),
                };
                self.has_vanished = !is_there && self.may_have_run;
                match is_there {
                    true => Stage::Disable,
                    false => self.after_deletion(now),
                }
            }
            (Stage::Disable, _) => Stage::DeleteAgain,
            (Stage::DeleteAgain, Err(error)) => return Err(error),
            (Stage::Question, Err(Error::NoReply(_))) => {
                self.doubt("the reader did not answer in time");
                Stage::Gone
            }
            (Stage::Question, _) => Stage::Gone,
            (stage, _) => stage,
        };
        Ok(())
    }

    fn after_deletion(&self, now: Instant) -> Stage {
        match () {
            () if self.is_answered() || !self.may_have_run || self.answers.is_none() => Stage::Gone,
            () if self.has_vanished || self.access.changes_tags() => {
                Stage::Grace { until: now + GRACE }
            }
            () => Stage::GetReport,
        }
    }

    fn is_answered(&self) -> bool {
        self.access.once && self.answers.as_ref().is_some_and(Answers::has_whole_answer)
    }

    pub fn saw(&mut self, tag: &TagRead<'_>) {
        let is_running = matches!(self.stage, Stage::Running { .. }) && !self.is_answered();
        let Some(answers) = self.answers.as_mut().filter(|_| self.stage != Stage::Add) else {
            return;
        };
        let antenna = self.access.antenna;
        let is_here = antenna == 0 || tag.antenna.is_none_or(|port| port == antenna);
        if !answers.take(tag) && is_running && is_here && !answers.is_full() {
            answers.pass_over(tag);
        }
    }

    /// Notes why results may be missing.
    pub fn doubt(&mut self, cause: &'static str) {
        if self.may_have_run && self.end == AccessEnd::Complete {
            self.end = AccessEnd::Interrupted(cause);
        }
    }

    pub fn interrupt(&mut self, cause: &'static str, events: &mut VecDeque<Event>) {
        self.doubt(cause);
        if self.end == AccessEnd::Complete {
            self.end = AccessEnd::Refused(Refusal::NotReading);
        }
        self.tell(events);
    }

    fn tell(&mut self, events: &mut VecDeque<Event>) {
        let Some(answers) = self.answers.take() else {
            return;
        };
        let end = match self.end.clone() {
            AccessEnd::Refused(_) if !answers.is_empty() => {
                AccessEnd::Interrupted("the reader ran operations that it had not agreed to")
            }
            end => end,
        };
        events.push_back(Event::Accessed(self.id, Box::new(answers.finish(end))));
    }
}
