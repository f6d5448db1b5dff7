//! The daemon's side of ALE: callers who wait for an answer, and subscribers who get reports.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::HashMap;
use tagwarden_engine::Input;
use tagwarden_engine::ale::{Answer, Message};
use tagwarden_model::{Call, Ticket};
use tagwarden_output::subscriber_stream;
use tagwarden_site::ale::Exception;
use tokio::sync::{Semaphore, oneshot};

use super::subscribers::Subscribers;
use super::{Handle, Unavailable};

/// Each holds a connection, and half of those are left for everything else.
const MOST_POLLS: usize = 128;

pub struct Clients {
    waiting: Mutex<HashMap<Ticket, oneshot::Sender<Answer>>>,
    polls: Semaphore,
    pub subscribers: Subscribers,
}

impl Clients {
    pub fn new() -> Self {
        Self {
            waiting: Mutex::default(),
            polls: Semaphore::new(MOST_POLLS),
            subscribers: Subscribers::new(),
        }
    }
}

impl Handle {
    /// Makes an ALE call. What it changed is stored by the time that it is answered. The outer
    /// error says that the daemon could not take it.
    pub async fn call_ale(&self, call: Call) -> Result<Answer, Unavailable> {
        let is_poll = matches!(call, Call::Poll { .. } | Call::Immediate { .. });
        let Ok(_permit) = is_poll
            .then(|| self.clients().polls.try_acquire())
            .transpose()
        else {
            return Ok(Err(Exception::Implementation
                .because(format!("{MOST_POLLS} polls are already waiting"))));
        };
        // Random, because the engine may still hold tickets of the process before this one.
        let ticket = Ticket(fastrand::u64(..));
        let (reply, answer) = oneshot::channel();
        lock(&self.clients().waiting).insert(ticket, reply);
        let _caller = Caller {
            daemon: self,
            ticket,
            is_poll,
        };
        self.send(Input::Ale(ticket, Box::new(call))).await?;
        let answer = self.stopping().run_until_cancelled_owned(answer).await;
        answer.and_then(Result::ok).ok_or(Unavailable::Stopping)
    }

    /// Hands on what the engine has for ALE clients, without waiting for any of them.
    pub(super) fn tell_clients(&self, messages: Vec<Message>) {
        let clients = self.clients();
        for message in messages {
            match message {
                Message::Answer(ticket, answer) => {
                    if let Some(reply) = lock(&clients.waiting).remove(&ticket) {
                        // The caller may have gone just now.
                        let _ = reply.send(answer);
                    }
                }
                Message::Notification { uri, report } => {
                    clients
                        .subscribers
                        .serve(subscriber_stream(&report.spec, &uri), &uri, self);
                }
                Message::Unsubscribed { spec, uri } => {
                    clients.subscribers.dismiss(&subscriber_stream(&spec, &uri))
                }
            }
        }
    }
}

/// Withdraws a call when its caller goes away, so that no cycle runs on for nobody.
struct Caller<'a> {
    daemon: &'a Handle,
    ticket: Ticket,
    is_poll: bool,
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        let unanswered = lock(&self.daemon.clients().waiting)
            .remove(&self.ticket)
            .is_some();
        if unanswered && self.is_poll {
            // If the daemon is stopping, its next start forgets the poll.
            let _ = self
                .daemon
                .send_now(Input::Ale(self.ticket, Box::new(Call::Abandon)));
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
