//! A specification at work: who wants its reports, and when its cycles begin.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tagwarden_model::text::Printable;
use tagwarden_model::{Cause, Condition, Name, Span, Time};
use tagwarden_site::Site;
use tagwarden_site::ale::cc::{self, CcReports, CcSpec, Parameters, Termination};
use tagwarden_site::ale::trigger::{Kind, Stimulus, Trigger, fired, next_on_clock};
use tagwarden_site::ale::{Exception, Fault};
use tagwarden_system::trouble;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep_until};
use tracing::info;

use super::Context;
use super::cycle::{Cycle, End, INSTANT};
use super::subscriber::Subscriber;

/// How soon a spec that no longer fits the site is tried again.
const RETRY: Duration = Duration::from_secs(5);

type Answer = Result<Arc<CcReports>, Fault>;

pub struct Run {
    pub name: Name,
    pub spec: Arc<CcSpec>,
    parameters: Arc<Parameters>,
    start_triggers: Vec<Trigger>,
    stop_triggers: Vec<Trigger>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    subscribers: BTreeMap<String, Subscriber>,
    /// The last to leave is told what its last cycle did to tags.
    leaver: Option<Subscriber>,
    polls: Vec<oneshot::Sender<Answer>>,
    /// The cycle under way, with the trigger that has stopped it.
    current: Option<Option<Cause>>,
    /// The triggers that have started, and perhaps stopped, a cycle that has yet to run.
    next: Option<(Cause, Option<Cause>)>,
    /// Why there will be no more cycles.
    closed: Option<Termination>,
}

impl State {
    fn is_wanted(&self) -> bool {
        self.closed.is_none() && !(self.subscribers.is_empty() && self.polls.is_empty())
    }

    fn end(&self) -> Option<End> {
        if !self.is_wanted() {
            return Some((self.closed.unwrap_or(Termination::Unrequest), None));
        }
        let stop = self.current.clone().flatten()?;
        Some((Termination::Trigger, stop.trigger))
    }
}

/// A caller who waits for the next report. Dropping it withdraws the request.
pub struct Poll {
    run: Arc<Run>,
    answer: oneshot::Receiver<Answer>,
}

impl Poll {
    pub async fn answer(mut self) -> Answer {
        (&mut self.answer).await.unwrap_or_else(|_| Err(stopping()))
    }
}

impl Drop for Poll {
    fn drop(&mut self) {
        self.answer.close();
        (self.run.state).send_modify(|state| state.polls.retain(|it| !it.is_closed()));
    }
}

pub fn stopping() -> Fault {
    Exception::Implementation.because("the daemon is stopping")
}

impl Run {
    pub fn new(name: Name, spec: Arc<CcSpec>, parameters: Arc<Parameters>, site: &Site) -> Self {
        let parse = |uris: &[String]| {
            let parse = |uri: &String| Trigger::parse(uri, &site.ale.time_zone).ok();
            uris.iter().filter_map(parse).collect()
        };
        Self {
            start_triggers: parse(&spec.boundary.start_triggers),
            stop_triggers: parse(&spec.boundary.stop_triggers),
            name,
            spec,
            parameters,
            state: watch::Sender::default(),
        }
    }

    pub fn poll(self: &Arc<Self>) -> Poll {
        let (reply, answer) = oneshot::channel();
        self.state.send_modify(|state| state.polls.push(reply));
        let run = Arc::clone(self);
        Poll { run, answer }
    }

    pub fn subscribers(&self) -> Vec<String> {
        self.state.borrow().subscribers.keys().cloned().collect()
    }

    pub fn subscribe(&self, uri: String, subscriber: Subscriber) {
        (self.state).send_modify(|state| drop(state.subscribers.insert(uri, subscriber)));
    }

    pub fn unsubscribe(&self, uri: &str) {
        self.state.send_modify(|state| {
            let subscriber = state.subscribers.remove(uri);
            state.leaver = subscriber.filter(|_| state.current.is_some() && !state.is_wanted());
        });
    }

    pub fn close(&self, why: Termination) {
        self.state.send_modify(|state| state.closed = Some(why));
    }

    pub fn is_closed(&self) -> bool {
        self.state.borrow().closed.is_some()
    }

    /// Waits for a cycle that nobody wants to finish the tag in hand.
    pub async fn settle(&self) {
        self.until(|it| it.is_wanted() || it.current.is_none())
            .await;
    }

    /// A trigger in both lists ends one cycle and begins the next.
    pub fn fire(&self, stimulus: Stimulus) {
        let stimuli = [stimulus];
        let [start, stop] =
            [&self.start_triggers, &self.stop_triggers].map(|it| fired(it, &stimuli));
        if (start.is_none() && stop.is_none()) || !self.state.borrow().is_wanted() {
            return;
        }
        self.state.send_modify(|state| {
            let latest = (state.next.as_mut().map(|(_, stop)| stop)).or(state.current.as_mut());
            let goes_on = latest.is_some_and(|stopped| {
                *stopped = stopped.take().or(stop);
                stopped.is_none()
            });
            if let Some(start) = start.filter(|_| !goes_on) {
                state.next = Some((start, None));
            }
        });
    }

    /// Why the cycle under way is to end, apart from its own counts and times.
    pub fn end(&self) -> Option<End> {
        self.state.borrow().end()
    }

    pub async fn until_cycle_ends(&self) {
        self.until(|state| state.end().is_some()).await;
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) {
        // The sender is our own, so it cannot have gone.
        let _ = self.state.subscribe().wait_for(holds).await;
    }

    /// Works until it is closed or, if it is for `one_poll`, until that is over.
    pub async fn work(self: Arc<Self>, context: Arc<Context>, one_poll: bool) {
        loop {
            self.until(|it| one_poll || it.is_wanted() || it.closed.is_some())
                .await;
            tokio::select! {
                biased;
                () = self.follow(&context) => {}
                () = self.cycles(&context) => {}
            }
            context.host.troubles().clear(
                trouble::Kind::Encoder,
                &self.subject(),
                "the command cycle is no longer wanted",
            );
            if one_poll || self.is_closed() {
                break;
            }
        }
        let closed = self.state.borrow().closed.or(Some(Termination::Unrequest));
        let mut state = self.state.send_replace(State {
            closed,
            ..State::default()
        });
        if state.closed == Some(Termination::Undefine) {
            let reports = Arc::new(self.empty_reports(context.host.now(), None));
            for poll in state.polls.drain(..) {
                let _ = poll.send(Ok(Arc::clone(&reports)));
            }
        }
    }

    /// Never ends. Records are followed only for a spec that has a use for them.
    async fn follow(&self, context: &Context) {
        let is_recorded = |it: &Trigger| {
            matches!(
                it.kind,
                Kind::Stimulus(Stimulus::Gpi(..) | Stimulus::Rule(_))
            )
        };
        if (self.start_triggers.iter().chain(&self.stop_triggers)).any(is_recorded) {
            context.host.follow(&|stimulus| self.fire(stimulus)).await;
        }
        pending().await
    }

    /// Returns when nobody wants another.
    async fn cycles(&self, context: &Context) {
        let boundary = &self.spec.boundary;
        let period = boundary.repeat_period.map(Span::from_millis);
        let is_untriggered = boundary.start_triggers.is_empty();
        let mut repeat = is_untriggered.then(|| (Instant::now(), Condition::Requested.into()));
        let mut from = context.host.now();
        while let Some((cause, start)) = self.begin(context, repeat.take(), from).await {
            let mut next = Instant::now() + period.unwrap_or(Span::ZERO).into();
            let parameters = Arc::clone(&self.parameters);
            let answer = match context.host.plan(Arc::clone(&self.spec), parameters).await {
                Ok(plan) => {
                    let mut reports =
                        self.empty_reports(context.host.now().max(start), Some(cause));
                    from = Cycle::new(context, self, &plan, &mut reports)
                        .complete()
                        .await;
                    Ok(Arc::new(reports))
                }
                Err(fault) => {
                    next = next.max(Instant::now() + RETRY);
                    from = context.host.now() + RETRY.into();
                    Err(unfit(fault))
                }
            };
            if !self.conclude(context, answer).await {
                break;
            }
            from = from.max(start + INSTANT);
            repeat = (is_untriggered || period.is_some())
                .then(|| (next, Condition::RepeatPeriod.into()));
        }
    }

    /// Waits for the next cycle to begin, and tells why and when it did. Clocks count `from` then.
    async fn begin(
        &self,
        context: &Context,
        repeat: Option<(Instant, Cause)>,
        from: Time,
    ) -> Option<(Cause, Time)> {
        let now = context.host.now();
        let clock = next_on_clock(&self.start_triggers, from).map(|(time, cause)| {
            (
                Instant::now() + (time - now).max(Span::ZERO).into(),
                cause,
                time,
            )
        });
        let repeat = repeat.map(|(instant, cause)| (instant, cause, now));
        let timed = clock.into_iter().chain(repeat).min_by_key(|it| it.0);
        let timer = async {
            let Some((instant, cause, time)) = timed else {
                return pending().await;
            };
            sleep_until(instant).await;
            (cause, time)
        };
        let mut begun = tokio::select! {
            biased;
            () = self.until(|it| !it.is_wanted() || it.next.is_some()) => None,
            timed = timer => Some(timed),
        };
        self.state.send_modify(|state| {
            let (start, stop) = state.next.take().unzip();
            let triggered = start.map(|cause| (cause, now));
            begun = triggered.or(begun.take()).filter(|_| state.is_wanted());
            state.current = begun.is_some().then(|| stop.flatten());
        });
        begun.map(|(cause, time)| (cause, time.max(context.host.now())))
    }

    /// Hands out the answer, and tells whether anybody wants another.
    async fn conclude(&self, context: &Context, answer: Answer) -> bool {
        let (troubles, subject) = (context.host.troubles(), self.subject());
        let (mut document, mut tags) = (None, 0);
        match &answer {
            Ok(reports) => {
                troubles.clear(
                    trouble::Kind::Encoder,
                    &subject,
                    "the command cycle runs again",
                );
                tags = reports.tags.iter().map(Vec::len).sum();
                if reports.commands().next().is_some() {
                    let (reports, site) = (Arc::clone(reports), context.host.site());
                    let write = move || Arc::<str>::from(cc::reports(&reports, &site.name));
                    document = tokio::task::spawn_blocking(write).await.ok();
                }
            }
            Err(_) if self.subscribers().is_empty() => {}
            Err(fault) => troubles.raise(trouble::Kind::Encoder.trouble(
                &subject,
                format!("{subject} cannot run: {}", Printable(&fault.reason)),
                "mend the configuration, or undefine the spec",
            )),
        }
        let mut is_wanted = false;
        self.state.send_modify(|state| {
            let leaver = state.leaver.take().filter(|_| tags > 0);
            let subscribers = Vec::from_iter(state.subscribers.values().chain(&leaver));
            if tags > 0 && subscribers.is_empty() && state.polls.is_empty() {
                info!(spec = %Printable(&self.name), tags, "a poll's client left before its command cycle was reported");
            }
            if let Some(document) = &document {
                subscribers.iter().for_each(|it| it.send(document));
            }
            for poll in state.polls.drain(..) {
                // The caller may have gone just now.
                let _ = poll.send(answer.clone());
            }
            is_wanted = state.is_wanted();
            state.current = None;
            state.next.take_if(|_| !is_wanted);
        });
        is_wanted
    }

    fn subject(&self) -> String {
        format!("CCSpec `{}`", Printable(&self.name))
    }

    fn empty_reports(&self, start: Time, initiation: Option<Cause>) -> CcReports {
        CcReports {
            spec_name: self.name.clone(),
            spec: Arc::clone(&self.spec),
            start,
            end: start,
            initiation,
            termination: Termination::Undefine,
            termination_trigger: None,
            doubt: None,
            tags: self.spec.commands.iter().map(|_| Vec::new()).collect(),
        }
    }
}

/// Only `define` and `immediate` may answer that a spec is invalid.
pub fn unfit(fault: Fault) -> Fault {
    match fault.exception {
        Exception::CcSpecValidation => Exception::Implementation.because(format!(
            "the spec no longer fits the site: {}",
            fault.reason
        )),
        _ => fault,
    }
}
