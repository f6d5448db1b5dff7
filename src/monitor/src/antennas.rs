//! Each antenna's rate, and which have gone quiet beside busy neighbours.
//!
//! Silence counts only in samples in which a neighbour read something, so an idle door is never
//! suspect. An antenna that proves to have long silences of its own is given longer.

use std::collections::{BTreeMap, VecDeque};

use tagwarden_model::{Antenna, Name, Time};
use tagwarden_site::Site;

/// In samples, which are a second apart.
const LEAST_PATIENCE: u32 = 60;
const MOST_PATIENCE: u32 = 3600;
const RATE_SAMPLES: usize = 5;

/// A count that only rises, and how fast it has lately.
#[derive(Clone, Default)]
pub struct Rate(VecDeque<(Time, u64)>);

impl Rate {
    /// Returns whether the count has risen.
    pub fn sample(&mut self, now: Time, total: u64) -> bool {
        let risen = total > self.0.back().map_or(0, |&(_, last)| last);
        if self.0.len() > RATE_SAMPLES {
            self.0.pop_front();
        }
        self.0.push_back((now, total));
        risen
    }

    pub fn per_second(&self) -> f64 {
        match (self.0.front(), self.0.back()) {
            (Some(&(start, first)), Some(&(end, last))) if end > start => {
                let rate = last.saturating_sub(first) as f64 / (end - start).secs_f64();
                (rate * 10.0).round() / 10.0
            }
            _ => 0.0,
        }
    }
}

#[derive(Clone, Default)]
pub struct Activity {
    pub rate: Rate,
    /// Samples since its last read in which a neighbour read something.
    silence: u32,
    longest_silence: u32,
}

impl Activity {
    pub fn is_quiet(&self) -> bool {
        let learned = self.longest_silence.saturating_mul(2);
        self.silence >= learned.clamp(LEAST_PATIENCE, MOST_PATIENCE)
    }
}

/// What is known of one antenna at the time of a sample.
pub struct Sample {
    pub antenna: Antenna,
    pub reads: u64,
    /// Its silence has a cause that is already reported, such as a reader that is down.
    pub excused: bool,
}

/// By reader's name, which outlasts a reload, and port.
#[derive(Clone, Default)]
pub struct Antennas(BTreeMap<(Name, u16), Activity>);

impl Antennas {
    pub fn get(&self, reader: &Name, port: u16) -> Option<&Activity> {
        self.0.get(&(reader.clone(), port))
    }

    pub fn quiet(&self) -> impl Iterator<Item = &(Name, u16)> {
        let quiet = self.0.iter().filter(|(_, activity)| activity.is_quiet());
        quiet.map(|(antenna, _)| antenna)
    }

    pub fn sample(&mut self, site: &Site, now: Time, samples: &[Sample]) {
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
                Some(neighbours) => neighbours.iter().any(is_busy),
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

/// The antennas that cover the same ground: those of a place or of a portal's side. An antenna
/// that is alone on its side has the other side, which every passing tag must also visit.
fn neighbourhoods(site: &Site) -> BTreeMap<Antenna, &[Antenna]> {
    let mut neighbours = BTreeMap::new();
    for place in site.places.iter().filter(|place| place.antennas.len() > 1) {
        let all = place.antennas.as_slice();
        neighbours.extend(all.iter().map(|&antenna| (antenna, all)));
    }
    for portal in &site.portals {
        let facing = portal.facing.as_slice();
        if facing.len() > 1 {
            neighbours.extend(facing.iter().map(|&antenna| (antenna, facing)));
        }
        let (inner, outer) = (portal.inner.as_slice(), portal.outer.as_slice());
        for (side, other) in [(inner, outer), (outer, inner)] {
            let nearest = if side.len() > 1 { side } else { other };
            neighbours.extend(side.iter().map(|&antenna| (antenna, nearest)));
        }
    }
    neighbours
}

#[cfg(test)]
mod tests {
    use tagwarden_model::ReaderId;

    use super::*;

    struct Door {
        antennas: Antennas,
        reads: [u64; 4],
        second: i64,
    }

    impl Door {
        /// Lets the `reading` ports read for some seconds, and returns the ports that are quiet.
        fn after(&mut self, seconds: u32, reading: &[u16]) -> Vec<u16> {
            let site = Site::of(
                "reader = [{ name = 'r', address = 'r.example' }]
                 portal = [{ name = 'door', inner = ['r:1', 'r:2'], outer = ['r:3', 'r:4'] }]",
            );
            for _ in 0..seconds {
                self.second += 1;
                let sample = |port: u16| {
                    let reads = &mut self.reads[usize::from(port) - 1];
                    *reads += 10 * u64::from(reading.contains(&port));
                    let reader = ReaderId(0);
                    Sample {
                        antenna: Antenna { reader, port },
                        reads: *reads,
                        excused: false,
                    }
                };
                let samples = [1, 2, 3, 4].map(sample);
                let now = Time::from_millis(self.second * 1000);
                self.antennas.sample(&site, now, &samples);
            }
            self.antennas.quiet().map(|&(_, port)| port).collect()
        }
    }

    fn door() -> Door {
        Door {
            antennas: Antennas::default(),
            reads: [0; 4],
            second: 0,
        }
    }

    #[test]
    fn an_idle_door_and_a_pallet_parked_on_one_side_are_healthy() {
        let mut door = door();
        assert!(door.after(600, &[]).is_empty());
        assert!(door.after(600, &[1, 2]).is_empty());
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
