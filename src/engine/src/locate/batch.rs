//! Which of the tags that a gate period heard are its own load's, and not its neighbours'.
//!
//! On a belt, the best-placed tag of the next carton is often louder than the worst-placed of this
//! one, so no threshold parts them. Each tag is compared with its own past and with the load's
//! timing instead: an earlier carton's tags are weaker than they were, and the next carton's are
//! heard later than this one's.

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_format::{Load, Save, v2};
use tagwarden_model::{Read, Span, Time};

use super::step::TagMap;

/// The reads of this long before a period show which tags were already on their way out.
pub const LEAD_IN: Span = Span::from_secs(5);
/// About the seconds for which a passing tag is heard at its best, however long the period is.
const IN_THE_BEAM: f32 = 2.0;

/// A tag with less than this share of its former signal is on its way out.
const FADED: f32 = 0.7;
/// A former signal keeps this share with each period, so that a load that comes again is counted.
const REMEMBERED: f32 = 0.5;
/// An eye may stand behind the antennas. So a tag that is new must have fallen this many times
/// since the lead-in, and this many times more than the load has.
const NEW_TAG_FALL: f32 = 5.0;
const FALL_BEYOND_LOAD: f32 = 10.0;

/// A tag's lateness runs from 0 at the load's centre to 1 at the verdict. This much is always
/// allowed, since the tags of one load do not peak together.
const USUAL_LATENESS: f32 = 0.37;
/// A load that keeps this share of its signal after the period is still passing the antennas, so
/// its tags may be as late as they like, unless they are faint.
const STILL_PASSING: f32 = 0.55;
/// One that keeps less than this has gone by, and its tags get no such allowance.
const GONE_BY: f32 = 0.35;
/// What a tag loses of that allowance for having a tenth of the load's signal.
const LATENESS_PER_DECADE: f32 = 0.35;
/// A tag whose signal centres this many seconds before the period's end is never the next load's.
const WELL_WITHIN: f32 = 0.35;

/// The tags that one period of a gated place heard.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch(pub TagMap<Trace>);

/// Each tag that the last period heard, be it of that load or another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Former(pub TagMap<Past>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    signal: f32,
    counted: bool,
}

/// The signal of each tag between the last period and this one, for [`LEAD_IN`] at most.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LeadIn {
    seconds: f32,
    signals: TagMap<f32>,
}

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
        self.moment += amplitude * seconds(read.time - self.first);
        amplitude
    }

    /// When the tag passed the antennas, as far as can be told: the middle of its signal, in
    /// seconds after `origin`.
    fn centre(&self, origin: Time) -> f32 {
        seconds(self.first - origin) + self.moment / (self.during + self.after)
    }
}

impl LeadIn {
    /// From reads made between `from` and the period's `start`.
    pub fn of<'a>(reads: impl Iterator<Item = &'a Read>, from: Time, start: Time) -> Self {
        let mut signals = TagMap::<f32>::default();
        for read in reads.filter(|read| (from..start).contains(&read.time)) {
            *signals.entry(read.epc.clone()).or_default() += amplitude(read);
        }
        let seconds = seconds(start - from);
        Self { seconds, signals }
    }

    /// The part of a tag's signal that compares with a period of this many seconds.
    fn signal(&self, epc: &Epc, period: f32) -> f32 {
        let share = (period.min(IN_THE_BEAM) / self.seconds).min(1.0);
        self.signals.get(epc).map_or(0.0, |signal| signal * share)
    }
}

fn seconds(span: Span) -> f32 {
    span.secs_f64() as f32
}

fn amplitude(read: &Read) -> f32 {
    let strength = read
        .rssi
        .map_or(1.0, |rssi| libm::pow(10.0, rssi.dbm() / 20.0));
    strength as f32 * f32::from(read.count)
}

/// How one tag was heard, or a whole load.
#[derive(Clone, Copy)]
struct Profile {
    signal: f32,
    /// Its signal before the period, over that in it.
    fall: f32,
    /// Its signal a second after the period, over that in it.
    growth: f32,
    /// In seconds after the period's end.
    centre: f32,
}

impl Profile {
    /// The median of the stronger half of `tags`, which neighbours and faint tags hardly move.
    fn of_load(mut tags: Vec<Self>) -> Option<Self> {
        fn median(tags: &mut [Profile], of: fn(&Profile) -> f32) -> Option<f32> {
            tags.sort_by(|one, other| of(one).total_cmp(&of(other)));
            tags.get(tags.len() / 2).map(of)
        }
        let usual = median(&mut tags, |it| it.signal)?;
        tags.retain(|it| it.signal >= usual);
        Some(Self {
            signal: median(&mut tags, |it| it.signal)?,
            fall: median(&mut tags, |it| it.fall)?,
            growth: median(&mut tags, |it| it.growth)?,
            centre: median(&mut tags, |it| it.centre)?,
        })
    }

    fn is_leaving(&self, past: Past, load: &Self) -> bool {
        let most_fall = match past.counted {
            true => 1.0 / FADED,
            false => NEW_TAG_FALL.max(FALL_BEYOND_LOAD * load.fall),
        };
        self.signal < FADED * past.signal || self.fall > most_fall
    }

    /// The tags were followed for `wait` seconds after the period.
    fn is_coming(&self, load: &Self, wait: f32) -> bool {
        let passing = ((load.growth - GONE_BY) / (STILL_PASSING - GONE_BY)).clamp(0.0, 1.0);
        let faintness = libm::log10f(load.signal / self.signal);
        let allowance = (1.0 - USUAL_LATENESS) * passing - LATENESS_PER_DECADE * faintness;
        let latest = load.centre + (USUAL_LATENESS + allowance.max(0.0)) * (wait - load.centre);
        self.centre > latest.max(-WELL_WITHIN)
    }
}

impl Batch {
    pub fn hear(&mut self, read: &Read) -> &mut Trace {
        let trace = (self.0.entry(read.epc.clone())).or_insert(Trace::new(read.time));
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
    /// date. The tags were followed from the period's `end` until `now`. One whose signal in the
    /// period is not known stays.
    pub fn shed_neighbours(
        &mut self,
        former: &mut Former,
        lead_in: &LeadIn,
        (start, end): (Time, Time),
        now: Time,
    ) -> Vec<Epc> {
        let (period, wait) = (seconds(end - start), seconds(now - end).max(1e-3));
        let before = std::mem::take(&mut former.0);
        let past = |epc: &Epc| before.get(epc).copied().unwrap_or_default();
        let profile = |epc: &Epc, trace: &Trace| {
            (trace.during > 0.0).then(|| Profile {
                signal: trace.during,
                fall: past(epc).signal.max(lead_in.signal(epc, period)) / trace.during,
                growth: (trace.after / wait) * (period / trace.during),
                centre: trace.centre(end),
            })
        };
        // The last load may outnumber this one, so it is left out, unless it has come again.
        let load = [false, true].into_iter().find_map(|counted| {
            let tags = self.0.iter().filter(|it| past(it.0).counted == counted);
            Profile::of_load(tags.filter_map(|(epc, it)| profile(epc, it)).collect())
        });

        let is_neighbour = |epc: &Epc, trace: &mut Trace| {
            let past = past(epc);
            let is_neighbour = profile(epc, trace).zip(load).is_some_and(|(own, load)| {
                own.is_leaving(past, &load) || own.is_coming(&load, wait)
            });
            let signal = trace.during.max(REMEMBERED * past.signal);
            let counted = !is_neighbour;
            former.0.insert(epc.clone(), Past { signal, counted });
            is_neighbour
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
