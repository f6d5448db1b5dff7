//! One reader's state: what it is set to, what it has read, and what it has yet to send.

use std::collections::{BTreeMap, VecDeque};

use ahash::HashSet;
use bytes::Bytes;
use tagwarden_epc::Epc;
use tagwarden_model::{Bank, Span, Time};
use tagwarden_site::ReaderProtocol;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::WebPlan;
use super::wording::{self, Wording};
use crate::band::Band;
use crate::device::Totals;
use crate::field::Field;
use crate::inventory::Sighting;
use crate::live::ReaderPlan;
use crate::quirk::{Quirk, Quirks, Switch};

/// Zebra's limit on the events that it retains.
const MOST_WAITING: usize = 150_000;

/// What a reboot forgets.
#[derive(Default)]
pub struct Settings {
    pub is_reading: bool,
    /// All of them if empty.
    pub ports: Vec<u16>,
    pub reports_every_read: bool,
    pub reports_antenna: bool,
    pub reports_rssi: bool,
    pub reports_inputs: bool,
    /// How many events an R700 keeps for its next stream, and the seconds between keepalives.
    pub buffer_size: usize,
    pub keepalive: Option<f64>,
    pub token: Option<String>,
    pub outputs: BTreeMap<u16, bool>,
}

impl Settings {
    /// A reader that nobody controls has been set up by hand, and starts by itself.
    fn at_boot(protocol: ReaderProtocol, is_controlled: bool) -> Self {
        Self {
            is_reading: !is_controlled,
            reports_every_read: !is_controlled,
            reports_antenna: !is_controlled,
            reports_rssi: !is_controlled,
            reports_inputs: !is_controlled || protocol == ReaderProtocol::ZebraIotc,
            ..Self::default()
        }
    }
}

pub struct Outgoing {
    pub text: String,
    pub is_read: bool,
}

pub struct Unit {
    pub wording: Wording,
    pub field: Field,
    pub settings: Settings,
    pub password: Option<String>,
    pub quirks: Quirks,
    /// Is cancelled to cut every connection.
    pub links: CancellationToken,
    /// For the destination, if there is one.
    pub waiting: Option<VecDeque<Outgoing>>,
    pub sent: u64,
    lost: u64,
    is_controlled: bool,
    switches: Vec<Switch>,
    epoch: Time,
    now: f64,
    reported: HashSet<Epc>,
    buffer: VecDeque<Bytes>,
    /// An R700's open stream, and when it was last written to.
    stream: Option<(mpsc::Sender<Bytes>, f64)>,
}

impl Unit {
    pub fn new(plan: ReaderPlan, web: &WebPlan, is_controlled: bool, epoch: Time) -> Self {
        Self {
            wording: Wording::new(web.protocol, plan.name, web.has_tids),
            field: plan.field,
            settings: Settings::at_boot(web.protocol, is_controlled),
            password: web.password.clone(),
            quirks: Quirks::default(),
            links: CancellationToken::new(),
            waiting: web.destination.as_ref().map(|_| VecDeque::new()),
            sent: 0,
            lost: 0,
            is_controlled,
            switches: plan.switches,
            epoch,
            now: 0.0,
            reported: HashSet::default(),
            buffer: VecDeque::new(),
            stream: None,
        }
    }

    pub fn totals(&self) -> Totals {
        let unsent = self.waiting.iter().flatten().filter(|it| it.is_read);
        Totals {
            sent: self.sent,
            lost: self.lost + unsent.count() as u64,
        }
    }

    /// What its clock shows at a time of the scenario.
    fn shown(&self, seconds: f64) -> Time {
        let start = match () {
            () if self.quirks.has(Quirk::Clock2000) => Time::from_millis(946_684_800_000),
            () if self.quirks.has(Quirk::ClockAhead) => self.epoch + Span::from_secs(3600),
            () if self.quirks.has(Quirk::ClockBehind) => self.epoch - Span::from_secs(3600),
            () => self.epoch,
        };
        start + Span::from_secs_f64(seconds)
    }

    pub fn time(&self) -> Time {
        self.shown(self.now)
    }

    pub fn is_connected(&self, port: u16) -> bool {
        !(self.quirks.has(Quirk::AntennaLost) && port == self.field.antennas())
    }

    pub fn radio(&self) -> serde_json::Value {
        let ports = (1..=self.field.antennas()).map(|port| (port, self.is_connected(port)));
        wording::zebra_radio(self.settings.is_reading, ports)
    }

    pub fn set_reading(&mut self, is_reading: bool) {
        self.settings.is_reading = is_reading;
        self.reported.clear();
        let event = self.wording.status(self.time(), is_reading);
        self.emit(event, false);
    }

    /// It begins with all of the buffer, whatever earlier streams were given.
    pub fn open_stream(&mut self) -> (Vec<Bytes>, mpsc::Receiver<Bytes>) {
        let (lines, stream) = mpsc::channel(MOST_WAITING);
        self.stream = Some((lines, self.now));
        (self.buffer.iter().cloned().collect(), stream)
    }

    pub fn advance(&mut self, now: f64) {
        while let Some(sighting) = self.field.next_sighting(now) {
            self.report(sighting);
        }
        while let Some(edge) = self.field.next_edge(now) {
            if self.settings.reports_inputs {
                let event = (self.wording).input(self.shown(edge.time), edge.port, edge.level);
                self.emit(event, false);
            }
        }
        self.now = now;
        for Switch { quirk, .. } in self.switches.clone() {
            let is_on = |it: &Switch| it.quirk == quirk && (it.from..it.until).contains(&now);
            let is_on = self.switches.iter().any(is_on);
            if is_on != self.quirks.has(quirk) {
                self.switch(quirk, is_on);
            }
        }
        if let Some((lines, written)) = &mut self.stream
            && self
                .settings
                .keepalive
                .is_some_and(|it| now - *written >= it)
        {
            *written = now;
            let _ = lines.try_send(Bytes::from_static(b"\r\n"));
        }
    }

    fn switch(&mut self, quirk: Quirk, is_on: bool) {
        self.quirks.set(quirk, is_on);
        if is_on && matches!(quirk, Quirk::Reboot | Quirk::Outage) {
            std::mem::take(&mut self.links).cancel();
            self.stream = None;
        }
        match quirk {
            Quirk::Reboot if is_on => {
                self.settings = Settings::at_boot(self.wording.protocol, self.is_controlled);
                self.buffer.clear();
            }
            Quirk::Etsi => self
                .field
                .set_band(if is_on { Band::Etsi } else { Band::Fcc }),
            Quirk::AntennaLost => {
                let event = (self.wording).antenna(self.time(), self.field.antennas(), !is_on);
                self.emit(event, false);
            }
            _ => {}
        }
    }

    fn report(&mut self, mut sighting: Sighting) {
        let (settings, port) = (&self.settings, sighting.antenna);
        // Without its antenna, a Zebra is in the SIMPLE mode, which also reports a tag once.
        let is_simple =
            self.quirks.has(Quirk::NoAntenna) && self.wording.protocol == ReaderProtocol::ZebraIotc;
        let is_heard = settings.is_reading
            && self.is_connected(port)
            && (settings.ports.is_empty() || settings.ports.contains(&port));
        let is_filtered = is_simple || !settings.reports_every_read;
        if !is_heard || is_filtered && !self.reported.insert(sighting.epc.clone()) {
            return;
        }
        let has_antenna = settings.reports_antenna && !self.quirks.has(Quirk::NoAntenna);
        let has_rssi = settings.reports_rssi && !self.quirks.has(Quirk::NoRssi);
        sighting.rssi = sighting.rssi.filter(|_| has_rssi);
        let time =
            Some(self.shown(sighting.time)).filter(|_| !self.quirks.has(Quirk::NoTimestamps));
        let tid = (self.wording.has_tids)
            .then(|| self.field.with_chip(&sighting, |it| it.bank(Bank::Tid)));
        let event = (self.wording).read(time, has_antenna.then_some(port), &sighting, tid);
        self.emit(Some(event), true);
    }

    fn emit(&mut self, event: Option<String>, is_read: bool) {
        let Some(text) = event else { return };
        if let Some(waiting) = &mut self.waiting {
            if waiting.len() >= MOST_WAITING {
                self.lost += u64::from(is_read);
            } else {
                let text = text.clone();
                waiting.push_back(Outgoing { text, is_read });
            }
        }
        if self.is_controlled && self.wording.protocol == ReaderProtocol::ImpinjIot {
            let line = Bytes::from(text + "\r\n");
            let is_sent =
                (self.stream.as_ref()).is_some_and(|it| it.0.try_send(line.clone()).is_ok());
            self.buffer.push_back(line);
            self.buffer
                .drain(..self.buffer.len().saturating_sub(self.settings.buffer_size));
            match is_sent || !self.buffer.is_empty() {
                _ if !is_read || self.waiting.is_some() => {}
                true => self.sent += 1,
                false => self.lost += 1,
            }
        }
    }
}
