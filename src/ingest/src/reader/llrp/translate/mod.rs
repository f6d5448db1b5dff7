//! Turns one reader's frames into the engine's inputs. It has no socket or clock of its own, so a
//! capture is translated just as a live connection is.

mod events;
mod memory;
mod report;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use llrp::message::{GetReaderConfigResponse, Keepalive, ReaderEventNotification, RoAccessReport};
use llrp::{Body, DecodeError, Frame};
use tagwarden_engine::Input;
use tagwarden_model::preload::push_with;
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Level, Name, Read, Signal, Span, Time};
use tagwarden_site::MemoryToRead;
use tracing::warn;

use crate::reader::clock::{Age, Clock, Stamp, Transit};
use events::RawEdge;
pub use memory::MemoryReads;
use report::{Basis, Carried, RawRead, Seen};

/// The longest that reads wait for the clock to be sure of them: enough for it to recognise a
/// step, and little enough that they are not late by default.
const MAX_HOLD: Span = Span::from_millis(1500);
const MAX_HELD_READS: usize = 50_000;
/// A batch starts with room for as many reads as the last one had, up to this.
const USUAL_BATCH: usize = 128;
/// Timestamps in one report that run back by more than this lie on both sides of a step.
const STRADDLE_MICROS: u64 = 10_000_000;

/// Appends inputs to `out` in the reader's order, joining reads to the batch before them. So take
/// what is in `out` whenever the arrival time matters.
#[derive(Debug)]
pub struct Translator {
    reader: Name,
    utc: Clock,
    uptime: Clock,
    carried: Carried,
    memory: MemoryReads,
    /// The reads that are not yet in `out`, because the clock is in doubt.
    held: Vec<RawRead>,
    /// The changes of inputs that wait with them.
    held_edges: Vec<RawEdge>,
    held_until: Option<Time>,
    last_batch: usize,
    transit: Transit,
    /// When a live connection was opened, until its greeting comes.
    opened: Option<Time>,
    /// Whether the last report was older than the connection, and when it arrived.
    backlog_at: Option<Time>,
    /// The time up to which nothing is known to have been lost.
    complete_to: Option<Time>,
    /// The antenna ports in use, once a live connection has said.
    antennas: Option<Vec<u16>>,
    disconnected: BTreeSet<u16>,
    input_levels: BTreeMap<u16, Level>,
    bad_frames: u64,
    malformed: Throttle,
    steps: Throttle,
    pressure: Throttle,
}

impl Translator {
    pub fn new(reader: Name) -> Self {
        Self {
            reader,
            utc: Clock::utc(),
            uptime: Clock::uptime(),
            carried: Carried::default(),
            memory: MemoryReads::default(),
            held: Vec::new(),
            held_edges: Vec::new(),
            held_until: None,
            last_batch: 0,
            transit: Transit::Unknown,
            opened: None,
            backlog_at: None,
            complete_to: None,
            antennas: None,
            disconnected: BTreeSet::new(),
            input_levels: BTreeMap::new(),
            bad_frames: 0,
            malformed: Throttle::default(),
            steps: Throttle::default(),
            pressure: Throttle::default(),
        }
    }

    /// For a reader that the daemon has set to read this memory.
    #[must_use]
    pub fn reading(self, memory: MemoryToRead) -> Self {
        let memory = MemoryReads::new(memory);
        Self { memory, ..self }
    }

    /// Takes a captured frame that the reader was sent; see [`MemoryReads::learn`].
    pub fn learn(&mut self, frame: &Frame) {
        self.memory.learn(frame);
    }

    /// Takes the next frame that the reader sent. What is malformed in it is logged and skipped.
    pub fn frame(&mut self, frame: &Frame, arrival: Time, out: &mut Vec<Input>) {
        match frame.header().kind {
            RoAccessReport::TYPE => self.report(frame, arrival, out),
            Keepalive::TYPE => self.alive(arrival, out),
            ReaderEventNotification::TYPE | GetReaderConfigResponse::TYPE => {
                match frame.decode().map(|message| message.body) {
                    Ok(Body::ReaderEventNotification(event)) => {
                        self.notification(&event.data, arrival, out)
                    }
                    Ok(Body::GetReaderConfigResponse(config)) => self.config(&config, arrival, out),
                    Ok(_) => {}
                    Err(error) => self.skip(&error, arrival),
                }
            }
            _ => {}
        }
        if self
            .held_until
            .is_some_and(|until| until <= arrival || until - arrival > MAX_HOLD)
        {
            self.flush(out);
        }
    }

    /// When [`Self::flush`] is due, should no frame come before.
    pub fn deadline(&self) -> Option<Time> {
        self.held_until
    }

    /// Gives up the reads that are held, with the best times known. Call it when the frames end.
    pub fn flush(&mut self, out: &mut Vec<Input>) {
        if let Some(until) = self.held_until.take() {
            for step in [self.utc.settle(), self.uptime.settle()]
                .into_iter()
                .flatten()
            {
                self.log_step(step, until);
            }
        }
        let mut held = std::mem::take(&mut self.held);
        if !self.disconnected.is_empty() && self.backlog_at.is_none() {
            held.iter()
                .for_each(|raw| self.heard_on(raw.read.antenna, out));
        }
        let mut passed = 0;
        for edge in std::mem::take(&mut self.held_edges) {
            self.pass_on(&held[passed..edge.after_reads], out);
            passed = edge.after_reads;
            self.pass_on_edge(&edge, out);
        }
        self.pass_on(&held[passed..], out);
        held.clear();
        self.held = held;
    }

    /// Tells that the next frames are from a live connection that was opened at this time.
    pub(super) fn opened(&mut self, time: Time) {
        self.opened = Some(time);
        self.set_transit(Transit::Behind);
    }

    #[inline]
    pub(super) fn set_transit(&mut self, transit: Transit) {
        self.transit = transit;
        self.utc.set_transit(transit);
        self.uptime.set_transit(transit);
    }

    /// Tells of the quickest reply on this connection, which separates a slow link from a slow clock.
    pub fn set_round_trip(&mut self, round_trip: Span) {
        self.utc.set_round_trip(round_trip);
        self.uptime.set_round_trip(round_trip);
    }

    /// How many frames were malformed, in whole or in part, since this was last asked.
    pub fn take_bad_frames(&mut self) -> u64 {
        std::mem::take(&mut self.bad_frames)
    }

    /// How far the reader's time of day is ahead of the daemon's.
    pub fn clock_error(&self) -> Span {
        Span::ZERO - self.utc.correction()
    }

    fn report(&mut self, frame: &Frame, arrival: Time, out: &mut Vec<Input>) {
        let before = self.held.len();
        let mut fault = None;
        for tag in frame.tag_reads() {
            match tag {
                Ok(tag) => {
                    let memory = self.memory.of(&tag);
                    push_with(&mut self.held, || {
                        self.carried.complete(&tag, memory, arrival)
                    });
                }
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        if let Some(error) = fault {
            self.skip(&error, arrival);
        }
        if self.held.len() == before {
            return self.alive(arrival, out);
        }
        let age = self.observe_report(before, arrival);
        self.backlog_at = (age == Age::Backlog).then_some(arrival);
        self.hold_if_doubtful(age, arrival, out);
    }

    fn hold_if_doubtful(&mut self, age: Age, arrival: Time, out: &mut Vec<Input>) {
        if age == Age::Doubtful && self.held.len() + self.held_edges.len() < MAX_HELD_READS {
            self.held_until.get_or_insert(arrival + MAX_HOLD);
        } else {
            self.flush(out);
        }
    }

    #[inline]
    fn pass_on(&mut self, raw: &[RawRead], out: &mut Vec<Input>) {
        if raw.is_empty() {
            return;
        }
        if !matches!(out.last(), Some(Input::Reads { reader, .. }) if *reader == self.reader) {
            out.push(Input::Reads {
                reader: self.reader.clone(),
                reads: Vec::with_capacity(self.last_batch.min(USUAL_BATCH)),
            });
        }
        if let Some(Input::Reads { reads, .. }) = out.last_mut() {
            let start = reads.len();
            reads.extend(raw.iter().map(|it| it.read.clone()));
            for (read, raw) in reads[start..].iter_mut().zip(raw) {
                raw.seen.inspect(|&seen| self.correct(read, seen));
                self.complete_to = Some(read.time);
            }
            self.last_batch = reads.len();
        }
    }

    /// Shows the clock the newest timestamp among the held reads from `start` on.
    fn observe_report(&mut self, start: usize, arrival: Time) -> Age {
        let seen = || self.held[start..].iter().filter_map(|raw| raw.seen);
        let Some(last) = seen().next_back() else {
            return Age::Current;
        };
        let alike = seen().filter(|seen| seen.basis == last.basis);
        let newest = alike.fold(last.last, |newest, seen| newest.max(seen.last));
        let mut age = self.observe(last.basis, newest, arrival, Clock::observe_report);
        if newest.0 - last.last.0 > STRADDLE_MICROS {
            age = self.observe(last.basis, last.last, arrival, Clock::observe_report);
        }
        age
    }

    fn observe(
        &mut self,
        basis: Basis,
        stamp: Stamp,
        arrival: Time,
        how: fn(&mut Clock, Stamp, Time) -> Age,
    ) -> Age {
        let age = how(self.clock_mut(basis), stamp, arrival);
        if let Age::Stepped(by) = age {
            self.log_step(by, arrival);
        }
        age
    }

    fn log_step(&mut self, by: Span, now: Time) {
        if self.steps.hit(now).is_some() {
            warn!(reader = %self.reader, "the reader's clock has stepped by {by} against this machine's; read times are corrected for it");
        }
    }

    #[inline]
    fn correct(&self, read: &mut Read, seen: Seen) {
        let (clock, arrival) = (self.clock(seen.basis), read.time);
        read.time = clock.correct(seen.last, arrival);
        read.first_seen = match seen.first < seen.last {
            true => clock.correct(seen.first, arrival).min(read.time),
            false => read.time,
        };
    }

    fn clock(&self, basis: Basis) -> &Clock {
        match basis {
            Basis::Utc => &self.utc,
            Basis::Uptime => &self.uptime,
        }
    }

    fn clock_mut(&mut self, basis: Basis) -> &mut Clock {
        match basis {
            Basis::Utc => &mut self.utc,
            Basis::Uptime => &mut self.uptime,
        }
    }

    /// Says that the reader has nothing more to tell, unless reads are still on their way.
    fn alive(&mut self, arrival: Time, out: &mut Vec<Input>) {
        self.backlog_at.take_if(|at| arrival - *at > MAX_HOLD);
        if self.held_until.is_none() && self.backlog_at.is_none() && self.transit != Transit::Behind
        {
            self.signal(Signal::Alive, out);
        }
    }

    fn signal(&self, signal: Signal, out: &mut Vec<Input>) {
        out.push(Input::Link {
            reader: self.reader.clone(),
            signal,
        });
    }

    fn skip(&mut self, error: &DecodeError, arrival: Time) {
        self.bad_frames += 1;
        if let Some(count) = self.malformed.hit(arrival) {
            warn!(reader = %self.reader, count, "skipped the malformed part of a message: {error}");
        }
    }
}
