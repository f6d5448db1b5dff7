//! Each reader's standing, and the `health` records that its changes give.

use std::collections::BTreeSet;

use tagwarden_model::{Health, HealthState, Name, Signal, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReaderHealth {
    /// The last change, dated when its state began; absent until the reader is first heard of.
    pub latest: Option<Health>,
    pub antennas_down: BTreeSet<u16>,
}

impl ReaderHealth {
    /// Returns a record if the signal is news.
    pub(super) fn apply(&mut self, reader: &Name, signal: &Signal, time: Time) -> Option<Health> {
        let record = |state, reason| Health {
            time,
            reader: Some(reader.clone()),
            state,
            reason,
        };
        let health = match signal {
            Signal::Alive => return None,
            // Over as soon as it is reported, so the reader's standing is unchanged.
            Signal::Overflow { since } => {
                return Some(record(
                    HealthState::Degraded,
                    Some(format!("reads since {since} were lost to a full buffer")),
                ));
            }
            Signal::Degraded { reason } => record(HealthState::Degraded, Some(reason.clone())),
            Signal::Down { reason } => record(HealthState::Down, Some(reason.clone())),
            Signal::Up
            | Signal::AntennaUp { .. }
            | Signal::AntennaDown { .. }
            | Signal::AntennasDown { .. } => {
                match signal {
                    Signal::AntennaUp { antenna } => drop(self.antennas_down.remove(antenna)),
                    Signal::AntennaDown { antenna } => drop(self.antennas_down.insert(*antenna)),
                    Signal::AntennasDown { antennas } => self.antennas_down.extend(antennas),
                    _ => self.antennas_down.clear(),
                }
                let trouble = self.antenna_trouble();
                record(
                    if trouble.is_some() {
                        HealthState::Degraded
                    } else {
                        HealthState::Up
                    },
                    trouble,
                )
            }
        };
        if self
            .latest
            .as_ref()
            .is_some_and(|latest| latest.state == health.state && latest.reason == health.reason)
        {
            return None;
        }
        let unchanged = self.latest.as_ref().filter(|it| it.state == health.state);
        let time = unchanged.map_or(time, |it| it.time);
        self.latest = Some(Health {
            time,
            ..health.clone()
        });
        Some(health)
    }

    fn antenna_trouble(&self) -> Option<String> {
        let ports: Vec<String> = self.antennas_down.iter().map(u16::to_string).collect();
        match ports.as_slice() {
            [] => None,
            [port] => Some(format!("antenna {port} is not connected")),
            ports => Some(format!("antennas {} are not connected", ports.join(", "))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_reason_does_not_restart_an_outage() {
        let mut health = ReaderHealth::default();
        for (millis, reason) in [(1, "reset"), (2, "refused")] {
            health.apply(
                &"dock".into(),
                &Signal::Down {
                    reason: reason.into(),
                },
                Time::from_millis(millis),
            );
        }
        let latest = health.latest.unwrap();
        assert_eq!(
            (latest.time, latest.reason.unwrap().as_str()),
            (Time::from_millis(1), "refused")
        );
    }

    #[test]
    fn spare_ports_give_one_record() {
        let antennas = vec![4, 5, 6];
        let signal = Signal::AntennasDown { antennas };
        let record = ReaderHealth::default().apply(&"dock".into(), &signal, Time::default());
        assert_eq!(
            record.unwrap().reason.unwrap(),
            "antennas 4, 5, 6 are not connected"
        );
    }

    #[test]
    fn only_changes_give_records() {
        let down = || Signal::Down {
            reason: "refused".into(),
        };
        let signals = [
            down(),
            down(),
            Signal::Up,
            Signal::Alive,
            Signal::AntennaDown { antenna: 2 },
            Signal::AntennaUp { antenna: 2 },
        ];
        let mut health = ReaderHealth::default();
        let states = signals.map(|signal| {
            health
                .apply(&"dock".into(), &signal, Time::default())
                .map(|record| record.state)
        });
        use HealthState::{Degraded, Down, Up};
        assert_eq!(
            states,
            [Some(Down), None, Some(Up), None, Some(Degraded), Some(Up)]
        );
    }
}
