//! Which of the tags that a gate period heard are its own load's, and not its neighbours'.
//!
//! On a belt, the best-placed tag of the next carton is often louder than the worst-placed of this
//! one, so no threshold parts them. Each tag is compared with itself instead: those of earlier
//! cartons are weaker than they were, and the next carton's are strongest once the period is over.

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Read, Span, Time};

use super::step::TagMap;

/// How long a period's tags are followed after its end. At belt speeds this is about half a metre,
/// which is more than the width of a fade.
pub const AFTERMATH: Span = Span::from_millis(400);

/// A tag with less than this share of its former signal is on its way out.
const FADED: f32 = 0.6;
/// A former signal keeps this share with each period, so that a load that comes again is counted.
const REMEMBERED: f32 = 0.5;
/// A tag whose signal grows by this factor after the period is on its way in, if that is [`APART`]
/// times more than the load grows, which may be standing still.
const GROWN: f32 = 1.5;
const APART: f32 = 4.0;
/// So is one whose signal centres on the period's last moments or later, and well behind the load's.
const LAST_MOMENTS: Span = Span::from_millis(100);
const BEHIND: Span = Span::from_millis(250);

/// The tags that one period of a gated place heard.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch(pub TagMap<Trace>);

/// The former signal of each tag that the last period heard, be it of that load or another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Former(pub TagMap<f32>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub first: Time,
    /// It has been reported as inside the place.
    pub admitted: bool,
    /// Sums of [`amplitude`], so that both the number and the strength of the reads count.
    during: f32,
    after: f32,
    /// The sum of each read's amplitude times its seconds since `first`.
    moment: f32,
}

impl Trace {
    fn new(first: Time) -> Self {
        Self {
            first,
            admitted: false,
            during: 0.0,
            after: 0.0,
            moment: 0.0,
        }
    }

    /// Counts the read's time, and returns its amplitude.
    fn weigh(&mut self, read: &Read) -> f32 {
        let amplitude = amplitude(read);
        self.moment += amplitude * (read.time - self.first).secs_f64() as f32;
        amplitude
    }

    /// When the tag passed the antennas, as far as can be told: the middle of its signal, in
    /// seconds after `origin`.
    fn centre(&self, origin: Time) -> f32 {
        let signal = (self.during + self.after).max(f32::MIN_POSITIVE);
        (self.first - origin).secs_f64() as f32 + self.moment / signal
    }
}

fn amplitude(read: &Read) -> f32 {
    let strength = read
        .rssi
        .map_or(1.0, |rssi| libm::pow(10.0, rssi.dbm() / 20.0));
    strength as f32 * f32::from(read.count)
}

/// Zero if there are no values.
fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f32::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

impl Batch {
    pub fn hear(&mut self, read: &Read) -> &mut Trace {
        let trace = self
            .0
            .entry(read.epc.clone())
            .or_insert(Trace::new(read.time));
        trace.during += trace.weigh(read);
        trace
    }

    /// Takes a read from after the period, which adds no tag.
    pub fn follow(&mut self, read: &Read) {
        if let Some(trace) = self.0.get_mut(&read.epc) {
            trace.after += trace.weigh(read);
        }
    }

    /// Takes out, and returns, the tags of earlier loads and of the next, and brings `former` up to
    /// date. The tags were followed from the period's `end` until `now`.
    pub fn shed_neighbours(
        &mut self,
        former: &mut Former,
        (start, end): (Time, Time),
        now: Time,
    ) -> Vec<Epc> {
        let scale = ((end - start).secs_f64() / (now - end).secs_f64().max(1e-3)) as f32;
        let growth = |trace: &Trace| scale * trace.after / trace.during.max(f32::MIN_POSITIVE);

        let usual_signal = median(self.0.values().map(|trace| trace.during));
        let strong = || self.0.values().filter(|trace| trace.during >= usual_signal);
        let most_growth = GROWN.max(APART * median(strong().map(growth)));
        let load_centre = median(strong().map(|trace| trace.centre(end)));
        let latest_centre =
            (load_centre + BEHIND.secs_f64() as f32).max(-LAST_MOMENTS.secs_f64() as f32);

        let before = std::mem::take(&mut former.0);
        let is_neighbour = |epc: &Epc, trace: &mut Trace| {
            let signal_before = before.get(epc).copied().unwrap_or(0.0);
            (former.0).insert(epc.clone(), trace.during.max(REMEMBERED * signal_before));
            trace.during < FADED * signal_before
                || growth(trace) > most_growth
                || trace.centre(end) > latest_centre
        };
        let neighbours = self.0.extract_if(.., is_neighbour);
        neighbours.map(|(epc, _)| epc).collect()
    }
}

impl Save<Batch> for Vec<v2::PeriodTag> {
    fn save(live: &Batch) -> Self {
        let tags = live.0.iter().map(|(epc, trace)| v2::PeriodTag {
            epc: Save::save(epc),
            first_read: Save::save(&trace.first),
            admitted: trace.admitted,
        });
        tags.collect()
    }
}

/// How loud each tag was is not among the facts, so it starts from nothing.
impl Load<Batch> for Vec<v2::PeriodTag> {
    fn load(self) -> Batch {
        let traces = self.into_iter().map(|tag| {
            let trace = Trace {
                admitted: tag.admitted,
                ..Trace::new(tag.first_read.load())
            };
            (tag.epc.0, trace)
        });
        Batch(traces.collect())
    }
}
