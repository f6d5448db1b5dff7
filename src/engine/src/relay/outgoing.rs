//! The edge's half: gathers settled events into relays.

use std::sync::Arc;

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Event, Fact, Name, Relay, Span, Time};

/// A quiet edge still reports its progress this often.
const HEARTBEAT: Span = Span::from_secs(1);

/// Well under the 1 MB that a NATS server takes by default.
const RELAY_BYTES: usize = 128 << 10;

#[derive(Clone, Default)]
pub struct Outgoing {
    events: Vec<Arc<Event>>,
    bytes: usize,
    sequence: u64,
    /// The last relay's `until`.
    sent_until: Option<Time>,
}

impl Outgoing {
    pub fn add(&mut self, events: &[Arc<Event>]) {
        for event in events.iter().filter(|it| !it.fact.is_for_rules()) {
            self.bytes += size(event);
            self.events.push(Arc::clone(event));
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= RELAY_BYTES
    }

    /// The relays that are due now that everything before `until` has been added. `blind` names
    /// what was blind since a given time.
    pub fn flush(
        &mut self,
        site: &Name,
        until: Time,
        blind: impl FnOnce(Time) -> Vec<Name>,
    ) -> Vec<Relay> {
        if self.events.is_empty() && self.sent_until.is_some_and(|sent| until - sent < HEARTBEAT) {
            return Vec::new();
        }
        let blind = blind(self.sent_until.replace(until).unwrap_or(until));
        let mut relays = Vec::new();
        let mut relay = |events, until| {
            self.sequence += 1;
            relays.push(Relay {
                site: site.clone(),
                sequence: self.sequence,
                until,
                events,
                blind: blind.clone(),
            });
        };
        let (mut part, mut bytes) = (Vec::new(), 0);
        for event in std::mem::take(&mut self.events) {
            bytes += size(&event);
            if bytes > RELAY_BYTES && !part.is_empty() {
                relay(std::mem::take(&mut part), event.time);
                bytes = size(&event);
            }
            part.push(event);
        }
        relay(part, until);
        self.bytes = 0;
        relays
    }
}

/// Roughly, as JSON.
fn size(event: &Event) -> usize {
    const USUAL: usize = 400;
    match &event.fact {
        Fact::Outside(outside) => outside
            .fields()
            .fold(USUAL, |size, (name, value)| size + name.len() + value.len()),
        Fact::Encoded(_) | Fact::Duplicate(_) => USUAL + 2 * event.weight(),
        _ => USUAL + event.memory.as_ref().map_or(0, |it| 2 * it.weight()),
    }
}

impl Save<Outgoing> for v2::Outgoing {
    fn save(live: &Outgoing) -> Self {
        Self {
            events: Save::save(&live.events),
            sequence: live.sequence,
            sent_until: Save::save(&live.sent_until),
        }
    }
}

impl Load<Outgoing> for v2::Outgoing {
    fn load(self) -> Outgoing {
        let mut live = Outgoing {
            sequence: self.sequence,
            sent_until: self.sent_until.load(),
            ..Outgoing::default()
        };
        let events: Vec<Arc<Event>> = self.events.load();
        live.add(&events);
        live
    }
}
