//! Remembers what a reader's outputs should be, since a reader that restarts forgets.

use std::collections::BTreeMap;

use tagwarden_model::{OutputChange, Time};

/// The last order for each port.
#[derive(Debug)]
pub struct Outputs(BTreeMap<u16, Setting>);

#[derive(Clone, Copy, Debug, Default)]
struct Setting {
    on: bool,
    until: Option<Time>,
}

impl Setting {
    fn level(self, now: Time) -> bool {
        self.on && self.until.is_none_or(|until| now < until)
    }
}

impl Outputs {
    /// All start off, which also ends a pulse that a crash left on.
    pub fn new(ports: impl IntoIterator<Item = u16>) -> Self {
        Self(
            ports
                .into_iter()
                .map(|port| (port, Setting::default()))
                .collect(),
        )
    }

    /// Notes an order, and gives the level to set now. A pulse that is already over stays off.
    pub fn order(&mut self, change: &OutputChange, now: Time) -> bool {
        let order = Setting {
            on: change.on,
            until: change.until,
        };
        self.0.insert(change.port, order);
        order.level(now)
    }

    /// Every port and its level, for a new connection.
    pub fn levels(&self, now: Time) -> impl Iterator<Item = (u16, bool)> {
        self.0
            .iter()
            .map(move |(&port, order)| (port, order.level(now)))
    }

    /// The ports in mid-pulse, which nobody would turn off once the daemon has gone.
    pub fn pulsing(&self) -> impl Iterator<Item = u16> {
        self.0
            .iter()
            .filter(|(_, order)| order.on && order.until.is_some())
            .map(|(&port, _)| port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reconnect_restores_held_outputs_and_no_stale_pulse() {
        let at = Time::from_millis;
        let on = |port, until| OutputChange {
            reader: "r".into(),
            port,
            on: true,
            until,
        };
        let mut outputs = Outputs::new([1, 2, 3, 4]);
        assert!(outputs.order(&on(1, None), at(0)));
        assert!(outputs.order(&on(2, Some(at(3000))), at(0)));
        assert!(!outputs.order(&on(3, Some(at(500))), at(500)));

        let lit = |now| {
            Vec::from_iter(
                outputs
                    .levels(now)
                    .filter(|&(_, on)| on)
                    .map(|(port, _)| port),
            )
        };
        assert_eq!(lit(at(2999)), [1, 2]);
        assert_eq!(lit(at(3000)), [1]);
        assert_eq!(outputs.levels(at(0)).count(), 4);
        assert_eq!(Vec::from_iter(outputs.pulsing()), [2, 3]);
    }
}
