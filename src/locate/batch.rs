//! Which of the tags that a gate period heard are its own load's, and not its neighbours'.
//!
//! On a belt, the best-placed tag of the next carton is often louder than the worst-placed of this
//! one, so no threshold parts them. Each tag is compared with itself instead: the last carton's are
//! weaker than they were, and the next carton's grow stronger once the period is over.

use serde::{Deserialize, Serialize};

use super::step::TagMap;
use crate::epc::Epc;
use crate::model::{Read, Span, Time};

/// How long a period's tags are followed after its end. At belt speeds this is about half a metre,
/// which is more than the width of a fade.
pub const AFTERMATH: Span = Span::from_millis(400);

/// A tag of the last load with less than this share of its former signal is on its way out.
const FADED: f32 = 0.6;
/// A tag whose signal grows by this factor after the period is on its way in.
const GROWN: f32 = 1.3;
/// So is one this far below the load's middle signal, unless it falls off by [`LINGERED`].
const FAINT_DB: f32 = 10.0;
const LINGERED: f32 = 0.7;
/// Either must also grow this many times more than the load does, since that may be standing still.
const APART: f32 = 4.0;

/// The tags that one period of a gated place heard.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch(pub TagMap<Trace>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub first: Time,
    /// It has been reported as inside the place.
    pub admitted: bool,
    peak_dbm: Option<f32>,
    /// Sums of [`amplitude`], so that both the number and the strength of the reads count.
    during: f32,
    after: f32,
}

fn amplitude(read: &Read) -> f32 {
    let strength = read.rssi.map_or(1.0, |rssi| 10f64.powf(rssi.dbm() / 20.0));
    strength as f32 * f32::from(read.count)
}

fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Batch {
    pub fn hear(&mut self, read: &Read) -> &mut Trace {
        let trace = self.0.entry(read.epc.clone()).or_insert(Trace {
            first: read.time,
            admitted: false,
            peak_dbm: None,
            during: 0.0,
            after: 0.0,
        });
        trace.during += amplitude(read);
        if let Some(dbm) = read.rssi.map(|rssi| rssi.dbm() as f32) {
            trace.peak_dbm = Some(trace.peak_dbm.map_or(dbm, |peak| peak.max(dbm)));
        }
        trace
    }

    /// Takes a read from after the period, which adds no tag.
    pub fn follow(&mut self, read: &Read) {
        if let Some(trace) = self.0.get_mut(&read.epc) {
            trace.after += amplitude(read);
        }
    }

    /// Takes out, and returns, the tags of the `last` load and of the next. The period lasted for
    /// `length`, and its tags were then `followed` for a time.
    pub fn shed_neighbours(&mut self, last: &Self, length: Span, followed: Span) -> Vec<Epc> {
        let scale = (length.secs_f64() / followed.secs_f64().max(1e-3)) as f32;
        let growth = |trace: &Trace| scale * trace.after / trace.during.max(f32::MIN_POSITIVE);

        let traces = || self.0.values();
        let usual_dbm = median(traces().filter_map(|trace| trace.peak_dbm));
        let usual_signal = median(traces().map(|trace| trace.during)).unwrap_or(0.0);
        let strong = traces().filter(|trace| trace.during >= usual_signal);
        let unlike_the_load = APART * median(strong.map(growth)).unwrap_or(0.0);

        let is_neighbour = |epc: &Epc, trace: &mut Trace| {
            let before = last.0.get(epc);
            let peaks = trace.peak_dbm.zip(usual_dbm);
            let is_faint = peaks.is_some_and(|(own, usual)| own < usual - FAINT_DB);
            let enough = if is_faint { LINGERED } else { GROWN };
            before.is_some_and(|before| trace.during < FADED * before.during)
                || growth(trace) > enough.max(unlike_the_load)
        };
        let neighbours = self.0.extract_if(.., is_neighbour);
        neighbours.map(|(epc, _)| epc).collect()
    }
}
