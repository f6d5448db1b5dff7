//! Drives one simulated reader with the clock and its connections.

use std::time::Duration;

use fastrand::Rng;
use llrp::Frame;
use tagwarden_model::Name;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::device::{Device, Totals};
use super::link::{Link, Parcel};
use super::live::{Clock, News, Observer, ReaderPlan};
use super::quirk::{Quirk, Switch};
use super::scenario::Varied;

pub struct LiveReader {
    name: Name,
    device: Device,
    switches: Vec<Switch>,
    delay: Varied,
    clock: Clock,
    observer: Observer,
    link: Option<Link>,
    last_burst: f64,
}

impl LiveReader {
    pub fn new(plan: ReaderPlan, clock: Clock, observer: Observer) -> Self {
        Self {
            device: Device::new(plan.vendor, plan.id(), plan.field, clock.epoch),
            name: plan.name,
            switches: plan.switches,
            delay: plan.delay,
            clock,
            observer,
            link: None,
            last_burst: 0.0,
        }
    }

    /// Looks at its field at every `tick`, and serves its clients, until `stop`.
    pub async fn run(
        mut self,
        tick: Duration,
        mut newcomers: mpsc::Receiver<Link>,
        stop: CancellationToken,
    ) -> Totals {
        let mut stopped = std::pin::pin!(stop.cancelled());
        let mut ticks = tokio::time::interval(tick);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_open = !self.device.has(Quirk::Stall);
            // A client that leaves must be seen to go before its successor is turned away.
            tokio::select! {
                biased;
                () = &mut stopped => return self.finish().await,
                frame = next_frame(&mut self.link), if is_open => {
                    self.advance();
                    match frame {
                        Some(frame) => self.device.handle(&frame),
                        None => drop(self.part()),
                    }
                }
                Some(link) = newcomers.recv(), if is_open => {
                    self.advance();
                    self.greet(link);
                }
                _ = ticks.tick() => self.advance(),
            }
            self.transmit(0.0);
            for happening in self.device.take_happenings() {
                let news = News::Reader {
                    reader: self.name.clone(),
                    happening,
                };
                (self.observer)(self.clock.time(self.clock.seconds()), news);
            }
        }
    }

    /// Sends what has been read, so that the totals are what a client received.
    async fn finish(mut self) -> Totals {
        /// A client that has stalled is not waited for any longer.
        const PATIENCE: Duration = Duration::from_secs(5);

        let deadline = Instant::now() + PATIENCE;
        self.device.switch(Quirk::Stall, false);
        self.device.flush_reads();
        while self.link.is_some() && !self.device.output().is_empty() && Instant::now() < deadline {
            self.transmit(0.0);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        if let Some(link) = self.link.take() {
            let _ = tokio::time::timeout_at(deadline, link.close()).await;
        }
        self.device.totals()
    }

    fn advance(&mut self) {
        const HALF_OPEN_AFTER: Duration = Duration::from_secs(2);

        let now = self.clock.seconds();
        for &Switch { quirk, .. } in &self.switches {
            let is_on = |switch: &Switch| {
                switch.quirk == quirk && (switch.from..switch.until).contains(&now)
            };
            self.device.switch(quirk, self.switches.iter().any(is_on));
        }
        let is_old = self
            .link
            .as_ref()
            .is_some_and(|link| link.opened.elapsed() >= HALF_OPEN_AFTER);
        if is_old
            && self.device.has(Quirk::HalfOpen)
            && let Some(link) = self.part()
        {
            link.abandon();
        }
        self.device.advance(now);
        // The delay holds for a second at a time, as congestion does.
        let mut congestion = Rng::with_seed(super::random::derive(0, now as u64));
        self.transmit(self.delay.draw(&mut congestion));
    }

    fn greet(&mut self, link: Link) {
        match self.device.connect() {
            Ok(()) => self.link = Some(link),
            Err(bytes) => drop(link.parcels.try_send(Parcel {
                bytes,
                arrives: Instant::now(),
                piece: usize::MAX,
            })),
        }
    }

    fn part(&mut self) -> Option<Link> {
        self.device.disconnect();
        self.link.take()
    }

    /// Hands the reader's output to the link, as far as the link has room.
    fn transmit(&mut self, delay: f64) {
        /// With the link's limit on parcels, this bounds what a stalled client makes us hold.
        const LARGEST_PARCEL: usize = 64 << 10;
        const BURST_SECONDS: f64 = 0.5;

        if self.device.has(Quirk::Stall) {
            // Hanging up now loses what was waiting, and the client is not told.
            if self.device.wants_to_hang_up()
                && let Some(link) = self.part()
            {
                link.abandon();
            }
            return;
        }
        let Some(link) = &self.link else { return };
        let mut bytes_left = self.device.output().len();
        if self.device.has(Quirk::Bursts) && !self.device.wants_to_hang_up() {
            let now = self.clock.seconds();
            if now < self.last_burst + BURST_SECONDS {
                return;
            }
            self.last_burst = now;
            bytes_left -= usize::from(bytes_left > llrp::Header::LEN);
        }
        let piece = if self.device.has(Quirk::Dribble) {
            3
        } else {
            usize::MAX
        };
        let arrives = Instant::now() + Duration::from_secs_f64(delay);
        while bytes_left > 0
            && let Ok(room) = link.parcels.try_reserve()
        {
            let bytes = self
                .device
                .output()
                .split_to(bytes_left.min(LARGEST_PARCEL))
                .freeze();
            bytes_left -= bytes.len();
            room.send(Parcel {
                bytes,
                arrives,
                piece,
            });
        }
        if self.device.wants_to_hang_up() {
            self.part();
        }
    }
}

async fn next_frame(link: &mut Option<Link>) -> Option<Frame> {
    match link {
        Some(link) => link.frames.recv().await,
        None => std::future::pending().await,
    }
}
