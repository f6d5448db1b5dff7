//! Judges each antenna of a portal against its own past, on the loads that pass.
//!
//! An antenna's *level* for a load is the mean, over the load's tags, of its strongest read of each.
//! Its *shortfall* is how far that lies under its usual level, less what the portal's other antennas
//! fall short by too, which is down to the goods. A CUSUM test then weighs shortfalls of about
//! [`LOSS_DB`] against none. Parked tags and traffic that does not pass play no part.

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, Fact, Name, Rssi, Span, Time};
use tagwarden_site::Site;

use super::Sample;
use crate::Recent;

/// The loss that is looked for. One of over half of this is found too, after more loads.
const LOSS_DB: f64 = 10.0;
/// The evidence, as a log-likelihood ratio, at which an antenna is weak.
const PROOF: f64 = 12.0;
/// Loads are not independent, so however steady the past was, no one load counts for more than it
/// would with this deviation and this shortfall.
const LEAST_DEVIATION_DB: f64 = 4.0;
const MOST_SHORTFALL_DB: f64 = 12.0;
/// How far under the strongest antenna one is taken to be that did not hear a tag.
const UNHEARD_DB: f64 = 25.0;
/// The loads that an antenna learns from before it is judged, and about how many it remembers.
const FIRST_LOADS: u32 = 8;
const REMEMBERED_LOADS: u32 = 1000;
/// Passages that come within this of the first are one load.
const GATHERING: Span = Span::from_secs(3);
/// A load is heard for up to this long before it crosses.
const APPROACH: Span = Span::from_secs(10);

#[derive(Default)]
pub struct Strengths {
    /// By the portal's name, which outlasts a reload.
    portals: BTreeMap<Name, PortalTrends>,
    /// How many of the recent past's events have been looked at.
    events_taken: u64,
}

#[derive(Default)]
struct PortalTrends {
    /// By reader's name and port.
    antennas: BTreeMap<(Name, u16), Trend>,
    gathering: Option<Load>,
    last_crossing: Option<Time>,
}

struct Load {
    tags: HashSet<Epc>,
    crossing: Time,
    due: Time,
}

/// One antenna's past at one portal.
#[derive(Default)]
struct Trend {
    loads: u32,
    usual_dbm: f64,
    /// The mean square of the shortfall.
    variance: f64,
    /// From 0 to [`PROOF`].
    evidence: f64,
    /// The shortfall of the last few loads.
    recent_db: f64,
    is_weak: bool,
}

impl Strengths {
    pub fn loss_db(&self, reader: &Name, port: u16) -> Option<f64> {
        let key = (reader.clone(), port);
        let mut trends = self.portals.values().filter_map(|it| it.antennas.get(&key));
        Some(trends.find(|trend| trend.is_weak)?.recent_db)
    }

    pub fn sample(&mut self, site: &Site, now: Time, samples: &[Sample], recent: &Recent) {
        for event in recent.events_after(&mut self.events_taken) {
            if let Fact::Passed { tag, portal, .. } = &event.fact {
                let trends = self.portals.entry(portal.clone()).or_default();
                trends.gather(tag, event.since, now);
            }
        }
        let key = |antenna: Antenna| (site.reader(antenna.reader).name.clone(), antenna.port);
        let is_excused =
            |antenna: Antenna| samples.iter().any(|it| it.antenna == antenna && it.excused);
        self.portals.retain(|name, trends| {
            let Some(portal) = site.portals.iter().find(|portal| portal.name == *name) else {
                return false;
            };
            let mut antennas = portal.antennas();
            (trends.antennas).retain(|known, _| antennas.iter().any(|&it| key(it) == *known));
            if let Some(load) = trends.gathering.take_if(|load| load.due <= now) {
                antennas.retain(|&antenna| !is_excused(antenna));
                if let Some(levels) = load.levels(&antennas, site, recent) {
                    trends.judge(antennas.into_iter().map(key).zip(levels).collect());
                }
            }
            true
        });
    }
}

impl Load {
    /// In dBm, for each of the `antennas`. Where a reader gives no strength, all that counts is
    /// whether an antenna heard a tag.
    fn levels(&self, antennas: &[Antenna], site: &Site, recent: &Recent) -> Option<Vec<f64>> {
        let mut peaks: HashMap<&Epc, Vec<f64>> = HashMap::default();
        let start = self.crossing - APPROACH;
        let recent = recent.reads.iter().filter(|read| read.time >= start);
        for read in recent.filter(|read| self.tags.contains(&read.epc)) {
            let antenna = read.antenna_in(site);
            if let Some(index) = antennas.iter().position(|&it| Some(it) == antenna) {
                let unheard = || vec![f64::MIN; antennas.len()];
                let peak = &mut peaks.entry(&read.epc).or_insert_with(unheard)[index];
                *peak = peak.max(read.rssi.map_or(0.0, Rssi::dbm));
            }
        }
        let mut levels = vec![0.0; antennas.len()];
        for of_tag in peaks.values() {
            let floor = of_tag.iter().copied().fold(f64::MIN, f64::max) - UNHEARD_DB;
            for (level, peak) in levels.iter_mut().zip(of_tag) {
                *level += peak.max(floor) / peaks.len() as f64;
            }
        }
        (!peaks.is_empty()).then_some(levels)
    }
}

impl PortalTrends {
    fn gather(&mut self, tag: &Epc, crossing: Time, now: Time) {
        // The last few tags of a load are its faintest, and are no load of their own.
        let is_straggler = (self.last_crossing).is_some_and(|last| crossing < last + GATHERING);
        if self.gathering.is_none() && !is_straggler {
            self.last_crossing = Some(crossing);
            self.gathering = Some(Load {
                tags: HashSet::default(),
                crossing,
                due: now + GATHERING,
            });
        }
        if let Some(load) = &mut self.gathering {
            load.tags.insert(tag.clone());
        }
    }

    fn judge(&mut self, levels: Vec<((Name, u16), f64)>) {
        let under_usual = Vec::from_iter(levels.iter().map(|(antenna, level)| {
            let trend = self.antennas.get(antenna);
            trend.map_or(0.0, |trend| trend.usual_dbm - level)
        }));
        for (index, (antenna, level)) in levels.into_iter().enumerate() {
            let mut others = under_usual.clone();
            let own = others.swap_remove(index);
            others.sort_by(f64::total_cmp);
            let median = others.get(others.len().saturating_sub(1) / 2);
            let shared = median.map_or(0.0, |median| median.max(0.0));
            let trend = self.antennas.entry(antenna).or_default();
            trend.add(level, own - shared);
        }
    }
}

impl Trend {
    fn add(&mut self, level_dbm: f64, shortfall_db: f64) {
        let is_suspect = self.evidence > 0.0;
        let counted_db = shortfall_db.clamp(-MOST_SHORTFALL_DB, MOST_SHORTFALL_DB);
        if self.loads >= FIRST_LOADS {
            let variance = self.variance.max(LEAST_DEVIATION_DB.powi(2));
            let excess = counted_db - LOSS_DB / 2.0;
            self.evidence = (self.evidence + LOSS_DB * excess / variance).clamp(0.0, PROOF);
            self.is_weak = self.evidence >= PROOF || (self.is_weak && self.evidence > 0.0);
        }
        // A fault must not become the usual.
        if is_suspect {
            self.recent_db += (shortfall_db - self.recent_db) / 3.0;
        } else {
            self.recent_db = shortfall_db;
            self.loads = (self.loads + 1).min(REMEMBERED_LOADS);
            let weight = f64::from(self.loads).recip();
            self.usual_dbm += weight * (level_dbm - self.usual_dbm);
            self.variance += weight * (counted_db.powi(2) - self.variance);
        }
    }
}
