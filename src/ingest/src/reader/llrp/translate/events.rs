//! The news that is not reads: greetings, antennas, inputs and lost reports.

use llrp::message::GetReaderConfigResponse;
use llrp::parameter::{
    AntennaChange, ConnectionStatus, GpiState, ReaderEventNotificationData, Timestamp,
};
use tagwarden_engine::Input;
use tagwarden_model::{Level, Signal, Time};
use tracing::{info, warn};

use super::{Age, Basis, Carried, Clock, Stamp, Transit, Translator};

/// A change of an input, whose time is still the reader's.
#[derive(Debug)]
pub(super) struct RawEdge {
    /// How many of the held reads came before it.
    pub after_reads: usize,
    port: u16,
    level: Level,
    stamp: Option<(Basis, Stamp)>,
    arrival: Time,
}

impl Translator {
    /// Says that the reader reads on `antennas`, and which of those and of `missing` are blind.
    pub fn started(&mut self, antennas: Vec<u16>, missing: &[u16], out: &mut Vec<Input>) {
        self.signal(Signal::Up, out);
        let mut blind = antennas.clone();
        blind.retain(|port| self.disconnected.contains(port));
        if !blind.is_empty() {
            warn!(reader = %self.reader, "no antenna is connected to ports {blind:?}; check their cables, or list the ports in use in `antennas`");
        }
        blind.extend(missing);
        if !blind.is_empty() {
            self.signal(Signal::AntennasDown { antennas: blind }, out);
        }
        self.antennas = Some(antennas);
    }

    /// Keeps news of antennas back until [`Self::started`]: a reader that is down has none.
    pub fn stopped(&mut self, out: &mut Vec<Input>) {
        self.flush(out);
        self.antennas = Some(Vec::new());
    }

    pub(super) fn notification(
        &mut self,
        data: &ReaderEventNotificationData,
        arrival: Time,
        out: &mut Vec<Input>,
    ) {
        let stamp = match &data.timestamp {
            Timestamp::UtcTimestamp(utc) if utc.microseconds > 0 => {
                Some((Basis::Utc, Stamp(utc.microseconds)))
            }
            Timestamp::Uptime(uptime) => Some((Basis::Uptime, Stamp(uptime.microseconds))),
            _ => None,
        };
        if data
            .connection_attempt
            .as_ref()
            .is_some_and(|attempt| attempt.status == ConnectionStatus::SUCCESS)
        {
            return self.greeting(stamp, arrival, out);
        }
        let age = stamp.map_or(Age::Current, |(basis, stamp)| {
            self.observe(basis, stamp, arrival, Clock::observe)
        });
        if let Some(gpi) = &data.gpi {
            let level = if gpi.high { Level::High } else { Level::Low };
            self.hold_edge(gpi.port, level, stamp, arrival);
            self.hold_if_doubtful(age, arrival, out);
        }
        if let Some(event) = &data.antenna {
            self.set_antenna(
                event.antenna,
                event.event != AntennaChange::DISCONNECTED,
                out,
            );
        }
        if data.buffer_overflow.is_some() {
            let time = self.time_of(stamp, arrival);
            self.signal(
                Signal::Overflow {
                    since: self.complete_to.unwrap_or(time).min(time),
                },
                out,
            );
        }
        let pressure = match (&data.buffer_overflow, &data.buffer_level) {
            (Some(_), _) => "has overflowed, and reads are lost".into(),
            (_, Some(level)) => format!("is {} % full", level.percent_full),
            _ => return,
        };
        if self.pressure.hit(arrival).is_some() || data.buffer_overflow.is_some() {
            warn!(reader = %self.reader, "the reader's report buffer {pressure}; check the network between it and this machine");
        }
    }

    /// The settings show what changed while nobody was listening.
    pub(super) fn config(
        &mut self,
        config: &GetReaderConfigResponse,
        arrival: Time,
        out: &mut Vec<Input>,
    ) {
        for properties in &config.antenna_properties {
            self.set_antenna(properties.antenna, properties.connected, out);
        }
        // A backlog may yet tell of the change, with its true time.
        let is_news = self.transit != Transit::Behind;
        for input in config.inputs.iter().filter(|it| is_news && it.enabled) {
            let level = match input.state {
                GpiState::HIGH => Level::High,
                GpiState::LOW => Level::Low,
                _ => continue,
            };
            if self
                .input_levels
                .insert(input.port, level)
                .is_some_and(|before| before != level)
            {
                self.hold_edge(input.port, level, None, arrival);
                self.flush(out);
            }
        }
        self.alive(arrival, out);
    }

    /// Some readers cannot sense an antenna that works, so a read outweighs their word.
    pub(super) fn heard_on(&mut self, antenna: u16, out: &mut Vec<Input>) {
        self.set_antenna(antenna, true, out);
    }

    fn greeting(&mut self, stamp: Option<(Basis, Stamp)>, arrival: Time, out: &mut Vec<Input>) {
        self.flush(out);
        self.carried = Carried::default();
        self.disconnected.clear();
        self.complete_to.get_or_insert(arrival);
        match (stamp, self.opened.take()) {
            (Some((basis, stamp)), Some(opened)) => {
                self.clock_mut(basis).greet_since(opened, stamp, arrival)
            }
            (Some((basis, stamp)), None) => self.clock_mut(basis).greet(stamp, arrival),
            (None, _) => {}
        }
    }

    fn hold_edge(&mut self, port: u16, level: Level, stamp: Option<(Basis, Stamp)>, arrival: Time) {
        self.input_levels.insert(port, level);
        self.held_edges.push(RawEdge {
            after_reads: self.held.len(),
            port,
            level,
            stamp,
            arrival,
        });
    }

    pub(super) fn pass_on_edge(&self, edge: &RawEdge, out: &mut Vec<Input>) {
        out.push(Input::Gpi {
            reader: self.reader.clone(),
            port: edge.port,
            level: edge.level,
            time: self.time_of(edge.stamp, edge.arrival),
        });
    }

    fn time_of(&self, stamp: Option<(Basis, Stamp)>, arrival: Time) -> Time {
        stamp.map_or(arrival, |(basis, stamp)| {
            self.clock(basis).correct(stamp, arrival)
        })
    }

    fn set_antenna(&mut self, antenna: u16, is_connected: bool, out: &mut Vec<Input>) {
        let has_changed = if is_connected {
            self.disconnected.remove(&antenna)
        } else {
            self.disconnected.insert(antenna)
        };
        if has_changed {
            self.announce_antenna(antenna, is_connected, out);
        }
    }

    fn announce_antenna(&self, antenna: u16, is_connected: bool, out: &mut Vec<Input>) {
        if self
            .antennas
            .as_ref()
            .is_some_and(|in_use| !in_use.contains(&antenna))
        {
            return;
        }
        if is_connected {
            info!(reader = %self.reader, "antenna {antenna} is connected");
            self.signal(Signal::AntennaUp { antenna }, out);
        } else {
            warn!(reader = %self.reader, "antenna {antenna} is not connected; check its cable, or list the ports in use in `antennas`");
            self.signal(Signal::AntennaDown { antenna }, out);
        }
    }
}
