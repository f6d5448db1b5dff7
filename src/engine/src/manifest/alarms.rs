//! The tags that were unexpected at one spot, and have not been cleared.

use std::collections::BTreeMap;

use tagwarden_epc::{Epc, TagKey};
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::Time;

/// Beyond this many, the older half is forgotten.
const MOST: usize = 200_000;

#[derive(Clone, Debug, Default)]
pub struct Alarms(BTreeMap<TagKey, Alarm>);

#[derive(Clone, Debug)]
struct Alarm {
    epc: Epc,
    time: Time,
    /// It passed with no load open, so the next load may turn out to be its own.
    is_stray: bool,
}

impl Alarms {
    /// Returns whether the alarm is new.
    pub fn raise(&mut self, epc: &Epc, time: Time, is_stray: bool) -> bool {
        if self.0.len() >= MOST {
            let mut all = Vec::from_iter(std::mem::take(&mut self.0));
            all.sort_by_key(|(_, alarm)| alarm.time);
            self.0.extend(all.drain(MOST / 2..));
        }
        let alarm = Alarm {
            epc: epc.clone(),
            time,
            is_stray,
        };
        self.0.insert(epc.key(), alarm).is_none()
    }

    /// Returns whether there was one.
    pub fn clear(&mut self, epc: &Epc) -> bool {
        self.0.remove(&epc.key()).is_some()
    }

    pub fn raised_at(&self, epc: &Epc) -> Option<Time> {
        Some(self.0.get(&epc.key())?.time)
    }

    /// With the times that they passed, earliest first.
    pub fn strays(&self) -> Vec<(Time, Epc)> {
        let strays = self.0.values().filter(|alarm| alarm.is_stray);
        let mut strays = Vec::from_iter(strays.map(|alarm| (alarm.time, alarm.epc.clone())));
        strays.sort_unstable();
        strays
    }
}

mirrors! {
    struct v2::Alarm => Alarm { epc, time, is_stray }
}

impl Save<Alarms> for Vec<v2::Alarm> {
    fn save(live: &Alarms) -> Self {
        live.0.values().map(Save::save).collect()
    }
}

impl Load<Alarms> for Vec<v2::Alarm> {
    fn load(self) -> Alarms {
        let alarms = self.into_iter().map(Load::<Alarm>::load);
        Alarms(alarms.map(|alarm| (alarm.epc.key(), alarm)).collect())
    }
}
