//! The engine's door: names become ids, and what cannot be put in order becomes a `late` record.

use std::sync::Arc;

use tagwarden_model::text::Printable;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{
    Body, Event, Fact, Health, HealthState, Late, LateReason, Level, Name, Placing, Read, ReaderId,
    Sighting, Signal, Straggler, Time,
};
use tracing::warn;

use super::{Engine, Outcome};
use crate::reorder::Item;

#[derive(Default)]
pub(super) struct LogThrottles {
    delayed: Throttle,
    late: Throttle,
    future: Throttle,
    overflow: Throttle,
    unknown_reader: Throttle,
    pub unknown_edge: Throttle,
}

impl Engine {
    /// With a `place`, they say that their tags are there.
    #[inline]
    pub(super) fn admit_reads(
        &mut self,
        name: &Name,
        place: Option<&Name>,
        reads: Vec<Read>,
        outcome: &mut Outcome,
    ) {
        let Some(reader) = self.reader_named(name) else {
            self.stats.unknown_reader_reads += reads.len() as u64;
            return;
        };
        for read in reads {
            self.stats.readers[reader.index()].count(&read, self.state.now);
            let (instant, sighting) = (
                self.instant_for(reader, read.time),
                Sighting { read, reader },
            );
            match (instant, place.cloned()) {
                (Ok(time), Some(place)) => {
                    self.hold(Item::Placing(time, Placing { sighting, place }.into()))
                }
                (Ok(time), None) if time == sighting.read.time => {
                    self.hold(Item::of_read(sighting))
                }
                (Ok(time), None) => self.hold(Item::Delayed(time, sighting.into())),
                (Err(reason), _) => {
                    let (reader, read) = (name.clone(), sighting.read);
                    self.refuse(read.time, reason, Straggler::Read { reader, read }, outcome);
                }
            }
        }
    }

    /// The instant at which something from a reader goes through the stages. What has missed its
    /// own takes the first that is still open, and so comes before all that the reader sent after it.
    #[inline]
    fn instant_for(&mut self, reader: ReaderId, time: Time) -> Result<Time, LateReason> {
        match self.refusal(time) {
            None => Ok(time),
            Some(LateReason::Late)
                if self.state.now - time <= self.site.reader(reader).catch_up =>
            {
                let instant = self.state.reorder.watermark();
                self.refusal(instant).map_or(Ok(()), Err)?;
                self.stats.delayed += 1;
                if let Some(count) = self.throttles.delayed.hit(self.state.now) {
                    let (reader, delay) = (&self.site.reader(reader).name, self.state.now - time);
                    warn!(%reader, %delay, count, "a reader is behind, and is being caught up with; check its link");
                }
                Ok(instant)
            }
            Some(reason) => Err(reason),
        }
    }

    pub(super) fn admit_signal(&mut self, name: &Name, signal: Signal, outcome: &mut Outcome) {
        let Some(reader) = self.reader_named(name) else {
            return;
        };
        let standing = &mut self.state.health[reader.index()];
        let before = standing.latest.as_ref().map(|it| it.state);
        let news = standing.apply(name, &signal, self.state.now);
        let change = standing
            .latest
            .clone()
            .filter(|it| Some(it.state) != before);
        if let Some(health) = news {
            self.record_at_once(Body::Health(health), outcome);
        }
        if signal == Signal::Up {
            self.actuator.repeat(Some(name), &mut outcome.outputs);
        }
        self.hold(Item::Signal(
            self.stamp_of_arrival(),
            reader,
            Box::new(signal),
        ));
        if let Some(Health { state, reason, .. }) = change {
            self.admit_state(name.clone(), state, reason.as_deref());
        }
    }

    /// Tells the rules of a reader's new state.
    pub(super) fn admit_state(&mut self, reader: Name, state: HealthState, reason: Option<&str>) {
        let (time, reason) = (self.stamp_of_arrival(), reason.map(Name::new));
        let event = Event::exact(
            time,
            Fact::Health {
                reader,
                state,
                reason,
            },
        );
        self.hold(Item::Event(time, event.into()));
    }

    /// An input that the configuration does not name is of no interest to the site.
    pub(super) fn admit_gpi(
        &mut self,
        name: &Name,
        port: u16,
        level: Level,
        time: Time,
        outcome: &mut Outcome,
    ) {
        let Some(reader) = self.reader_named(name) else {
            return;
        };
        let site = Arc::clone(&self.site);
        for (input, _) in site
            .reader(reader)
            .inputs
            .iter()
            .filter(|(_, named)| *named == port)
        {
            let input = input.clone();
            self.admit_event(
                Event::exact(time, Fact::Gpi { input, level }).into(),
                outcome,
            );
        }
    }

    pub(super) fn admit_event(&mut self, mut event: Arc<Event>, outcome: &mut Outcome) {
        self.stats.outside_events += u64::from(matches!(event.fact, Fact::Outside(_)));
        if !self.book(&event) {
            return;
        }
        let instant = match self.reader_of_input(&event.fact) {
            Some(reader) => self.instant_for(reader, event.time),
            None => self.refusal(event.time).map_or(Ok(event.time), Err),
        };
        match instant {
            Ok(time) => {
                if time > event.time {
                    delay(&mut event, time);
                }
                self.hold(Item::Event(time, event));
            }
            Err(reason) => self.refuse(event.time, reason, Straggler::Event(event), outcome),
        }
    }

    /// A tag has been written whenever the news of it comes. So it is recorded at once, and the rules
    /// get it at the first open instant if it has missed its own.
    pub(super) fn admit_encoded(&mut self, mut event: Arc<Event>, outcome: &mut Outcome) {
        self.record_at_once(Body::Event(Arc::clone(&event)), outcome);
        match self.refusal(event.time) {
            Some(LateReason::Late) => delay(&mut event, self.watermark()),
            Some(LateReason::Future) => Arc::make_mut(&mut event).time = self.stamp_of_arrival(),
            _ => {}
        }
        self.admit_event(event, outcome);
    }

    fn reader_of_input(&self, fact: &Fact) -> Option<ReaderId> {
        let Fact::Gpi { input, .. } = fact else {
            return None;
        };
        self.site.readers_with_input(input).next()
    }

    pub(super) fn admit_notice(
        &mut self,
        state: HealthState,
        reason: String,
        outcome: &mut Outcome,
    ) {
        let health = Health {
            time: self.state.now,
            reader: None,
            state,
            reason: Some(reason),
        };
        self.record_at_once(Body::Health(health), outcome);
    }

    fn reader_named(&mut self, name: &Name) -> Option<ReaderId> {
        let id = self.site.reader_id(name);
        if id.is_none()
            && let Some(count) = self.throttles.unknown_reader.hit(self.state.now)
        {
            warn!(reader = %Printable(name), count, "ignoring input from a reader that is not in the configuration");
        }
        id
    }

    fn refusal(&self, time: Time) -> Option<LateReason> {
        self.state.reorder.refusal(time, self.state.now)
    }

    fn refuse(&mut self, time: Time, reason: LateReason, what: Straggler, outcome: &mut Outcome) {
        let late = Late {
            arrival: self.state.now,
            delay: self.state.now - time,
            reason,
            what,
        };
        self.stats.count_late(&late);
        self.complain(&late);
        self.record_at_once(Body::Late(Box::new(late)), outcome);
    }

    fn complain(&mut self, late: &Late) {
        let (throttle, problem) = match late.reason {
            LateReason::Late => (
                &mut self.throttles.late,
                "input came later than ordering.max_lateness, or a reader's catch_up; check the link, or raise the setting",
            ),
            LateReason::Future => (
                &mut self.throttles.future,
                "input is stamped more than an hour ahead; check the sender's clock",
            ),
            LateReason::Overflow => (
                &mut self.throttles.overflow,
                "too much input is waiting to be put in order; lower ordering.max_lateness",
            ),
        };
        if let Some(count) = throttle.hit(late.arrival) {
            let (reader, event) = match &late.what {
                Straggler::Read { reader, .. } => (Some(reader.as_str()), None),
                Straggler::Event(event) => (None, Some(event.fact.word())),
            };
            if late.reason == LateReason::Future {
                warn!(reader, event, ahead = %late.delay.times(-1), count, "{problem}");
            } else {
                warn!(reader, event, delay = %late.delay, count, "{problem}");
            }
        }
    }

    fn record_at_once(&mut self, body: Body, outcome: &mut Outcome) {
        outcome.records.push(
            self.state
                .stamper
                .stamp(&self.site.name, self.state.now, body),
        );
    }
}

fn delay(event: &mut Arc<Event>, until: Time) {
    let event = Arc::make_mut(event);
    (event.time, event.delayed) = (until, true);
}
