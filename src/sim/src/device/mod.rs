//! An LLRP reader as a state machine: frames and the time go in, bytes come out.
//!
//! It has no socket or clock. Like a real reader it keeps its settings and its specs from one
//! connection to the next.

mod access;
mod air;
mod capabilities;
mod operation;
mod report;
mod request;
mod settings;
#[cfg(test)]
mod tests;
mod validate;

use bytes::{Bytes, BytesMut};
use llrp::message::{Keepalive, ReaderEventNotification, RoAccessReport};
use llrp::parameter::*;
use llrp::{Body, Header, Message, Version};
use tagwarden_model::{Level, Time};

use super::band::Band;
use super::chip::Chip;
use super::contacts::Edge;
use super::field::Field;
use super::quirk::{Quirk, Quirks, Vendor};
use access::{Installed, UnderWay};
use operation::Run;
use report::Reporter;
use settings::Settings;

/// What a reader does that cannot be seen on its connection, or that a test wants to see.
#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    Connected,
    Disconnected,
    Request(Box<Message>),
    Output {
        port: u16,
        level: Level,
    },
    /// A feeder has taken this label away.
    Fed(Box<Chip>),
}

/// Counts of reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// Put into reports for a client.
    pub sent: u64,
    /// Thrown away for lack of room, or with no client to take them.
    pub lost: u64,
}

pub struct Device {
    vendor: Vendor,
    id: [u8; 8],
    quirks: Quirks,
    field: Field,
    /// The time of day at second 0.
    epoch: Time,
    now: f64,
    booted: f64,
    /// When the things that quirks do every second are next due.
    next_second: f64,
    settings: Settings,
    ro_specs: Vec<RoSpec>,
    /// In order of creation, which is the order in which they are tried.
    access_specs: Vec<Installed>,
    under_way: Option<UnderWay>,
    /// How many there have been with tags. Each has its own luck.
    exchanges: u64,
    run: Option<Run>,
    /// When the enabled ROSpec with a periodic trigger next starts.
    next_period: Option<(u32, f64)>,
    reporter: Reporter,
    client: Option<Client>,
    /// Bytes for the client.
    out: BytesMut,
    /// Reports and events that wait for a client, or for its permission.
    backlog: BytesMut,
    /// When a slow backlog's next message is due.
    next_release: f64,
    has_overflowed: bool,
    /// The quirks that strike only once, and have.
    spent: Quirks,
    last_id: u32,
    totals: Totals,
    happenings: Vec<Happening>,
}

/// What lasts only as long as a connection.
struct Client {
    version: Version,
    has_extensions: bool,
    is_held: bool,
    last_keepalive: f64,
    unanswered_keepalives: u32,
    /// The reader has nothing more to say on this connection.
    is_done: bool,
}

/// The memory for reports that have not been sent.
const BUFFER_BYTES: usize = 16 << 20;

impl Device {
    pub fn new(vendor: Vendor, id: [u8; 8], field: Field, epoch: Time) -> Self {
        Self {
            vendor,
            id,
            quirks: Quirks::default(),
            field,
            epoch,
            now: 0.0,
            booted: 0.0,
            next_second: 1.0,
            settings: Settings::default(),
            ro_specs: Vec::new(),
            access_specs: Vec::new(),
            under_way: None,
            exchanges: 0,
            run: None,
            next_period: None,
            reporter: Reporter::default(),
            client: None,
            out: BytesMut::new(),
            backlog: BytesMut::new(),
            next_release: 0.0,
            has_overflowed: false,
            spent: Quirks::default(),
            last_id: 0,
            totals: Totals::default(),
            happenings: Vec::new(),
        }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.has(quirk)
    }

    /// The bytes to send, for the caller to take from.
    pub fn output(&mut self) -> &mut BytesMut {
        &mut self.out
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn take_happenings(&mut self) -> Vec<Happening> {
        std::mem::take(&mut self.happenings)
    }

    /// Whether the connection should be closed once the output is sent.
    pub fn wants_to_hang_up(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.is_done)
    }

    /// Takes a new client, or gives what to tell it before closing its connection.
    pub fn connect(&mut self) -> Result<(), Bytes> {
        if self.has(Quirk::Outage) {
            return Err(Bytes::new());
        }
        if self.has(Quirk::Busy) || self.client.is_some() {
            self.tell_of_connection(ConnectionStatus::ANOTHER_CONNECTION_ATTEMPTED);
            let refusal =
                self.connection_event(ConnectionStatus::CLIENT_INITIATED_CONNECTION_EXISTS);
            return Err(Message::new(0, refusal).to_bytes().unwrap_or_default());
        }
        self.client = Some(Client {
            version: Version::V1_0_1,
            has_extensions: false,
            is_held: self.holds_reports(),
            last_keepalive: self.now,
            unanswered_keepalives: 0,
            is_done: false,
        });
        self.happenings.push(Happening::Connected);
        self.tell_of_connection(ConnectionStatus::SUCCESS);
        self.release_backlog();
        Ok(())
    }

    pub fn disconnect(&mut self) {
        if self.client.take().is_some() {
            self.happenings.push(Happening::Disconnected);
        }
        self.out.clear();
        self.reporter.forget_last_fields();
    }

    /// Does all that is due up to `now`.
    pub fn advance(&mut self, now: f64) {
        self.operate_until(now);
        while let Some(edge) = self.field.next_edge(now) {
            self.change_input(edge);
        }
        if let Some(inventory) = self.field.inventory() {
            let fed = inventory.take_fed().into_iter().map(Box::new);
            self.happenings.extend(fed.map(Happening::Fed));
        }
        self.now = now;
        self.release_backlog();
        self.keep_alive();
        if now >= self.next_second {
            self.next_second = now.floor() + 1.0;
            self.misbehave();
        }
        if self.has_overflowed && self.has_room() && !self.is_losing_reads() {
            self.has_overflowed = false;
            let event = self
                .event()
                .buffer_overflow(ReportBufferOverflowErrorEvent::default());
            self.post(ReaderEventNotification::default().data(event));
        }
    }

    pub fn switch(&mut self, quirk: Quirk, on: bool) {
        if self.has(quirk) == on {
            return;
        }
        self.quirks.set(quirk, on);
        self.spent.set(quirk, false);
        match (quirk, on) {
            (Quirk::Etsi, true) => self.field.set_band(Band::Etsi),
            (Quirk::Etsi, false) => self.field.set_band(Band::Fcc),
            (Quirk::Reboot, true) => self.reboot(),
            (Quirk::Outage, true) => self.hang_up(),
            (Quirk::Leftovers, true) => self.install_leftovers(),
            (Quirk::AntennaLost, _) => {
                let change = if on {
                    AntennaChange::DISCONNECTED
                } else {
                    AntennaChange::CONNECTED
                };
                let event = AntennaEvent::default()
                    .event(change)
                    .antenna(self.field.antennas());
                self.notify(EventType::ANTENNA, self.event().antenna(event));
            }
            (Quirk::Overflow, true) => {
                let full = ReportBufferLevelWarningEvent::default().percent_full(100);
                self.notify(
                    EventType::REPORT_BUFFER_FILL_WARNING,
                    self.event().buffer_level(full),
                );
                self.has_overflowed = true;
            }
            _ => {}
        }
    }

    fn reboot(&mut self) {
        self.hang_up();
        self.reset_settings();
        self.booted = self.now;
        self.ro_specs.clear();
        self.access_specs.clear();
        self.backlog.clear();
        (self.run, self.next_period, self.under_way) = (None, None, None);
        self.reporter = Reporter::default();
    }

    fn hang_up(&mut self) {
        if let Some(client) = &mut self.client {
            client.is_done = true;
        }
    }

    /// Whether a quirk that strikes only once does so now.
    fn strikes(&mut self, quirk: Quirk) -> bool {
        let strikes = self.has(quirk) && !self.spent.has(quirk);
        self.spent.set(quirk, self.has(quirk));
        strikes
    }

    fn misbehave(&mut self) {
        /// A report whose only tag claims more bytes than there are.
        const BAD_FRAME: &[u8] = &[0x04, 61, 0, 0, 0, 16, 0, 0, 0, 0, 0, 240, 0, 99, 0x8D, 0];
        const BAD_LENGTH: &[u8] = &[0x04, 61, 0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

        if self.has(Quirk::Knocks) {
            self.tell_of_connection(ConnectionStatus::ANOTHER_CONNECTION_ATTEMPTED);
        }
        if self.run.is_none() || !self.is_heard() {
            return;
        }
        if self.has(Quirk::EmptyReports) {
            self.post(RoAccessReport::default());
        }
        for (quirk, bytes) in [(Quirk::BadFrame, BAD_FRAME), (Quirk::BadLength, BAD_LENGTH)] {
            if self.has(quirk) {
                self.out.extend_from_slice(bytes);
            }
        }
        self.misreport();
    }

    fn keep_alive(&mut self) {
        let KeepaliveSpec {
            trigger, period_ms, ..
        } = self.settings.keepalive;
        if let Some(client) = &mut self.client
            && trigger == KeepaliveTrigger::PERIODIC
            && self.now >= client.last_keepalive + f64::from(period_ms) / 1000.0
        {
            let limit = self.settings.link_monitor;
            if limit.is_some_and(|limit| client.unanswered_keepalives >= limit.into()) {
                return self.hang_up();
            }
            client.last_keepalive = self.now;
            client.unanswered_keepalives += 1;
            let id = self.next_id();
            self.send(id, Keepalive::default());
        }
    }

    fn change_input(&mut self, Edge { time, port, level }: Edge) {
        let high = level == Level::High;
        let input = &mut self.settings.inputs[usize::from(port - 1)];
        input.is_high = high;
        if input.is_enabled {
            let event = self.event().timestamp(self.timestamp(time));
            self.notify(
                EventType::GPI,
                event.gpi(GpiEvent::default().port(port).high(high)),
            );
            self.trigger_by_input(port, high);
        }
    }

    /// The reader's own idea of a time, in microseconds.
    fn clock(&self, time: f64) -> u64 {
        const YEAR_2000: i64 = 946_684_800_000_000;
        const HOUR: i64 = 3_600_000_000;
        /// A reader takes about this long to start.
        const BOOTING: f64 = 60.0;

        let micros = |seconds: f64| (seconds * 1e6) as i64;
        let uptime = micros(BOOTING + time - self.booted);
        let utc = if self.has(Quirk::Clock2000) {
            YEAR_2000 + uptime
        } else {
            self.epoch.micros() + micros(time)
        };
        let error = HOUR
            * (i64::from(self.has(Quirk::ClockAhead)) - i64::from(self.has(Quirk::ClockBehind)))
            - micros(3.0) * i64::from(self.has(Quirk::ClockSlow));
        (if self.has(Quirk::UptimeOnly) {
            uptime
        } else {
            utc + error
        })
        .max(0) as u64
    }

    fn timestamp(&self, time: f64) -> Timestamp {
        if self.has(Quirk::UptimeOnly) {
            Uptime::default().microseconds(self.clock(time)).into()
        } else {
            UtcTimestamp::default()
                .microseconds(self.clock(time))
                .into()
        }
    }

    fn event(&self) -> ReaderEventNotificationData {
        ReaderEventNotificationData::default().timestamp(self.timestamp(self.now))
    }

    fn connection_event(&self, status: ConnectionStatus) -> ReaderEventNotification {
        let attempt = ConnectionAttemptEvent::default().status(status);
        ReaderEventNotification::default().data(self.event().connection_attempt(attempt))
    }

    fn tell_of_connection(&mut self, status: ConnectionStatus) {
        let id = self.next_id();
        self.send(id, self.connection_event(status));
    }

    /// Posts an event if the client has asked for its kind.
    fn notify(&mut self, kind: EventType, event: ReaderEventNotificationData) {
        if self.settings.events.contains(&kind) {
            self.post(ReaderEventNotification::default().data(event));
        }
    }

    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    fn version(&self) -> Version {
        self.client
            .as_ref()
            .map_or(Version::V1_0_1, |client| client.version)
    }

    /// Sends at once, if there is a client.
    fn send(&mut self, id: u32, body: impl Into<Body>) {
        if self.client.as_ref().is_some_and(|client| !client.is_done) {
            encode(self.version(), id, body.into(), &mut self.out);
        }
    }

    /// Sends a report or an event, or holds it for later.
    fn post(&mut self, body: impl Into<Body>) {
        let (version, id) = (self.version(), self.next_id());
        if let Some(queue) = self.queue() {
            encode(version, id, body.into(), queue);
        }
    }

    /// Whether reports and events reach a client now.
    fn is_heard(&self) -> bool {
        (self.client.as_ref()).is_some_and(|client| !client.is_held && !client.is_done)
    }

    /// Whether they have nothing to wait behind either.
    fn is_up_to_date(&self) -> bool {
        self.is_heard() && self.backlog.is_empty()
    }

    fn holds_reports(&self) -> bool {
        (self.settings.holds_reports || self.has(Quirk::HoldReports))
            && !self.has(Quirk::RefuseEnableEvents)
    }

    fn has_room(&self) -> bool {
        self.out.len() + self.backlog.len() < BUFFER_BYTES
    }

    /// Where reports and events go, unless they are lost.
    fn queue(&mut self) -> Option<&mut BytesMut> {
        if !self.has_room() {
            self.has_overflowed = true;
            None
        } else if self.is_up_to_date() {
            Some(&mut self.out)
        } else if self.is_heard() || self.holds_reports() {
            Some(&mut self.backlog)
        } else {
            None
        }
    }

    fn release_backlog(&mut self) {
        const SLOW_SECONDS_EACH: f64 = 0.005;

        if !self.is_heard() || self.backlog.is_empty() {
            self.next_release = self.now;
        } else if !self.has(Quirk::SlowBacklog) {
            self.out.unsplit(self.backlog.split());
        }
        while self.next_release < self.now
            && let Ok(header) = Header::parse(&self.backlog)
        {
            self.next_release += SLOW_SECONDS_EACH;
            self.out
                .extend_from_slice(&self.backlog.split_to(header.len));
        }
    }
}

fn encode(version: Version, id: u32, body: Body, out: &mut BytesMut) {
    if let Err(error) = (Message { version, id, body }).encode(out) {
        tracing::error!(%error, "the simulated reader cannot encode a message");
    }
}
