//! Each antenna's rate, and which have gone quiet beside busy neighbours.
//!
//! Silence counts only in samples in which a neighbour was busy, so an idle door is never suspect.
//! In a place any read makes an antenna busy. At a portal only a tag that arrives in the doorway
//! does: parked tags and the next door's traffic are often heard by one antenna alone. An antenna
//! that proves to have long silences of its own is given longer.

use std::collections::{BTreeMap, BTreeSet};

use tagwarden_model::{Antenna, Name, Time};
use tagwarden_site::Site;

use super::Sample;
use crate::rate::Rate;

/// In samples, which are a second apart.
const LEAST_PATIENCE: u32 = 60;
const MOST_PATIENCE: u32 = 3600;

#[derive(Clone, Default)]
pub struct Activity {
    pub rate: Rate,
    /// Samples since its last read in which a neighbour was busy.
    silence: u32,
    longest_silence: u32,
}

impl Activity {
    pub fn is_quiet(&self) -> bool {
        let learned = self.longest_silence.saturating_mul(2);
        self.silence >= learned.clamp(LEAST_PATIENCE, MOST_PATIENCE)
    }
}

/// By reader's name, which outlasts a reload, and port.
#[derive(Clone, Default)]
pub struct Silences(BTreeMap<(Name, u16), Activity>);

impl Silences {
    pub fn get(&self, reader: &Name, port: u16) -> Option<&Activity> {
        self.0.get(&(reader.clone(), port))
    }

    /// `arrivals` are the antennas that have just heard a new tag from close by.
    pub fn sample(
        &mut self,
        site: &Site,
        now: Time,
        samples: &[Sample],
        arrivals: &BTreeSet<Antenna>,
    ) {
        let key = |antenna: Antenna| (site.reader(antenna.reader).name.clone(), antenna.port);
        let mut before = std::mem::take(&mut self.0);
        let mut busy = Vec::new();
        for sample in samples {
            let mut activity = before.remove(&key(sample.antenna)).unwrap_or_default();
            if activity.rate.sample(now, sample.reads) {
                activity.longest_silence = activity.longest_silence.max(activity.silence);
                activity.silence = 0;
                busy.push(sample.antenna);
            }
            self.0.insert(key(sample.antenna), activity);
        }
        busy.sort_unstable();
        let is_busy = |antenna: &Antenna| busy.binary_search(antenna).is_ok();
        let neighbours = neighbourhoods(site);
        for sample in samples.iter().filter(|sample| !is_busy(&sample.antenna)) {
            let beside_busy = match neighbours.get(&sample.antenna) {
                Some(Neighbours::InPlace(others)) => others.iter().any(is_busy),
                Some(Neighbours::AtPortal(others)) => {
                    others.iter().any(|other| arrivals.contains(other))
                }
                // Alone in its place, it is suspect only once it has shown that tags come there.
                None => sample.reads > 0 && busy.iter().any(|a| a.reader == sample.antenna.reader),
            };
            if let Some(activity) = self.0.get_mut(&key(sample.antenna)) {
                let silence = activity.silence.saturating_add(beside_busy.into());
                activity.silence = if sample.excused { 0 } else { silence };
            }
        }
    }
}

enum Neighbours<'a> {
    InPlace(&'a [Antenna]),
    AtPortal(&'a [Antenna]),
}

/// The antennas that cover the same ground: those of a place or of a portal's side. An antenna
/// that is alone on its side has the other side, which every passing tag must also visit.
fn neighbourhoods(site: &Site) -> BTreeMap<Antenna, Neighbours<'_>> {
    let mut neighbours = BTreeMap::new();
    for place in site.places.iter().filter(|place| place.antennas.len() > 1) {
        let all = place.antennas.as_slice();
        neighbours.extend(
            all.iter()
                .map(|&antenna| (antenna, Neighbours::InPlace(all))),
        );
    }
    for portal in &site.portals {
        let facing = portal.facing.as_slice();
        neighbours.extend(
            facing
                .iter()
                .map(|&antenna| (antenna, Neighbours::AtPortal(facing))),
        );
        let (inner, outer) = (portal.inner.as_slice(), portal.outer.as_slice());
        for (side, other) in [(inner, outer), (outer, inner)] {
            let nearest = if side.len() > 1 { side } else { other };
            neighbours.extend(
                side.iter()
                    .map(|&antenna| (antenna, Neighbours::AtPortal(nearest))),
            );
        }
    }
    neighbours
}

#[cfg(test)]
mod tests {
    use tagwarden_model::ReaderId;

    use super::*;

    struct Door {
        antennas: Silences,
        reads: [u64; 4],
        second: i64,
    }

    impl Door {
        /// Lets tags arrive at the `reading` ports for some seconds, and returns the quiet ports.
        fn after(&mut self, seconds: u32, reading: &[u16]) -> Vec<u16> {
            self.hear(seconds, reading, reading)
        }

        fn hear(&mut self, seconds: u32, reading: &[u16], arrivals: &[u16]) -> Vec<u16> {
            let reader = ReaderId(0);
            let arrivals =
                BTreeSet::from_iter(arrivals.iter().map(|&port| Antenna { reader, port }));
            let site = Site::of(
                "reader = [{ name = 'r', address = 'r.example' }]
                 portal = [{ name = 'door', inner = ['r:1', 'r:2'], outer = ['r:3', 'r:4'] }]",
            );
            for _ in 0..seconds {
                self.second += 1;
                let sample = |port: u16| {
                    let reads = &mut self.reads[usize::from(port) - 1];
                    *reads += 10 * u64::from(reading.contains(&port));
                    Sample {
                        antenna: Antenna { reader, port },
                        reads: *reads,
                        excused: false,
                    }
                };
                let samples = [1, 2, 3, 4].map(sample);
                let now = Time::from_millis(self.second * 1000);
                self.antennas.sample(&site, now, &samples, &arrivals);
            }
            let is_quiet = |&port: &u16| self.antennas.get(&"r".into(), port).unwrap().is_quiet();
            (1..=4).filter(is_quiet).collect()
        }
    }

    fn door() -> Door {
        Door {
            antennas: Silences::default(),
            reads: [0; 4],
            second: 0,
        }
    }

    #[test]
    fn an_idle_door_and_a_pallet_parked_by_one_antenna_are_healthy() {
        let mut door = door();
        assert!(door.after(600, &[]).is_empty());
        assert!(door.hear(600, &[1], &[]).is_empty());
        let activity = door.antennas.get(&"r".into(), 1).unwrap();
        assert_eq!(activity.rate.per_second(), 10.0);
    }

    #[test]
    fn silence_adds_up_over_passages_and_a_false_alarm_is_not_repeated() {
        let mut door = door();
        assert!(door.after(30, &[1, 2, 3]).is_empty());
        assert!(door.after(600, &[]).is_empty());
        assert_eq!(door.after(30, &[1, 2, 3]), [4]);
        assert!(door.after(1, &[4]).is_empty());
        assert!(door.after(100, &[3]).is_empty());
        assert_eq!(door.after(20, &[3]), [4]);
    }
}
