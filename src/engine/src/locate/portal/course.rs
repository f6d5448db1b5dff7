//! Which side of a portal a tag's load is on, and when a change of side is a passage.
//!
//! The side that holds the load has a rival from the tick at which the other side starts to lead,
//! until that lead is used up: a cumulative-sum test for a change. A rival wins a passage if the
//! two stays look like the two halves of one, about as loud and each clearly on its own side.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::sample::{Sample, Tick};
use crate::locate::layout::Side;
use crate::locate::refusal::Refusal;

/// A side leads by what it hears beyond this multiple of the other.
const DOMINANCE: f32 = 1.3;
/// A rival must also keep up this share of the holder's peak, so that strays never add up.
const DRIFT: f32 = 0.05;
/// How far the recent mean and the long-run mean follow each tick: half a second and 20 s.
const RECENT: f32 = 0.35;
const LONG_RUN: f32 = 0.01;
/// A peak fades to a third in 40 s.
const PEAK_FADE: f32 = 0.995;
static PEAK_FADE_DB: LazyLock<f32> = LazyLock::new(|| 10.0 * libm::log10f(PEAK_FADE));

/// A mean signal this strong comes from a tag in the beam, not from a reflection or a back lobe.
const CLEAR_DBM: f32 = -59.0;
/// The peaks of a passage's halves differ by no more than the least of these when the weaker is
/// `FAINT_DBM`, and by a dB more for each dB that it is stronger, up to the most.
const IMBALANCE_DB: (f32, f32) = (7.0, 16.0);
const FAINT_DBM: f32 = -62.0;
/// The same in mass, which also counts how often the tag was read: the least share that the first
/// half has of the second's peak, and the second of the first's.
const LEAST_START: f32 = 0.12;
const LEAST_END: f32 = 0.2;
/// A half is no reflection if it is this loud, or if it has this many reads of each tag with the
/// other side silent. It then needs only this part of the mass, so one half may be in a deep fade.
const BEAM_DBM: f32 = -57.0;
const PURE_READS: f32 = 15.0;
const PURE_SHARE: f32 = 0.95;
const LOUD_LEEWAY: f32 = 0.4;
/// The least lead of the first half, and of the second, in ticks at the other half's peak.
const START_LEAD: f32 = 0.4;
const END_LEAD: f32 = 0.8;
/// Without signal strength, a first half with this much lead is as convincing as a strong one.
const CONVINCING_LEAD: f32 = 4.0;
/// The share of the mass that the new side needs since it began to lead.
const CLEAR_SHARE: f32 = 0.72;
/// A load that has straddled the portal for this many ticks needs this share of late as well.
const STRADDLE: (f32, f32) = (16.0, 0.8);
/// A load that drives straight through straddles the portal for no more than this many ticks.
const BRISK_STRADDLE: f32 = 3.0;
/// The new side must be this many times as loud as it has been in the long run.
const NOVELTY: f32 = 3.0;
/// The reads that a faint half needs at all, and that the second needs for an early decision.
const FEWEST_READS: f32 = 3.0;
const EARLY_READS: f32 = 6.0;
/// Where every tag is hardly read, one read this strong is as much as can be asked.
const SPARSE_DBM: f32 = -66.0;
/// The ticks of lead for an early decision. A tag on its own needs as many again.
const EARLY_TICKS: f32 = 2.0;
/// After a faint first half, the second must have stopped growing for this long. Otherwise a load
/// coming up to a portal, first heard by a reflection from the far side, would seem to have passed.
const PAST_PEAK: Tick = 5;
const GROWTH: f32 = 1.1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Course {
    held: Option<Stay>,
    /// Boxed, since most tags have none, and every tick fetches the whole course.
    rival: Option<Box<Stay>>,
    recent: Sample,
    long_run: Sample,
    /// A fading count of the ticks in which both sides were loud.
    straddled: f32,
    /// How many tags the samples are the mean of.
    tags: f32,
}

/// A stretch of time on one side.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stay {
    side: Side,
    start: Tick,
    /// The last tick in which the other side was still about as loud.
    crossed: Tick,
    lead: f32,
    best_lead: f32,
    total: Sample,
    /// On its own side, of all the load's tags.
    reads: f32,
    peak_mass: f32,
    peak_dbm: f32,
    /// The mass at its last real growth, and when that was.
    grown: (f32, Tick),
}

/// What kind of reads a course has to go by.
#[derive(Clone, Copy, Debug)]
pub struct Reads {
    /// They have a signal strength.
    pub measured: bool,
    /// No tag at the portal has more than a few, as when a reader reports each tag only once.
    pub sparse: bool,
}

/// A change of side that has the form of a passage.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub to: Side,
    pub at: Tick,
    /// The peak signal of the fainter half.
    pub weaker_dbm: f32,
}

impl Course {
    /// Takes the mean sample of a load of `tags` tags.
    pub fn add(&mut self, sample: &Sample, tags: f32, tick: Tick) {
        self.tags = tags;
        self.recent.follow(sample, RECENT);
        self.long_run.follow(sample, LONG_RUN);
        let held = (self.held).get_or_insert_with(|| Stay::new(sample.louder_side(), tick));
        let loud = self.recent.both().mass > 0.3 * held.peak_mass;
        let even = self.recent.louder_share() < STRADDLE.1;
        self.straddled = self.straddled * 0.97 + f32::from(loud && even);

        let drift = if sample.both().reads > 0.0 {
            DRIFT * held.peak_mass
        } else {
            0.0
        };
        let (other, so_far) = (
            held.side.opposite(),
            self.rival.as_ref().map_or(0.0, |it| it.lead),
        );
        let rivals_lead = lead(so_far, other, sample) - drift;
        let (stay, lead) = if rivals_lead > 0.0 {
            held.peak_mass *= PEAK_FADE;
            let rival = self
                .rival
                .get_or_insert_with(|| Stay::new(other, tick).into());
            (&mut **rival, rivals_lead)
        } else {
            self.rival = None;
            let lead = lead(held.lead, held.side, sample).max(0.0);
            (held, lead)
        };
        stay.add(sample, &self.recent, tags, lead, tick);
    }

    pub fn side(&self) -> Option<Side> {
        Some(self.held.as_ref()?.side)
    }

    /// The side that the load seems to be changing to, and since when.
    pub fn heading(&self) -> Option<(Side, Tick)> {
        let (held, rival) = (self.held.as_ref()?, self.rival.as_ref()?);
        (rival.lead > 0.3 * held.peak_mass).then_some((rival.side, rival.start))
    }

    pub fn has_rival(&self) -> bool {
        self.rival.is_some()
    }

    /// Puts the load on a side, whether or not its own evidence has.
    pub fn settle_on(&mut self, side: Side, tick: Tick) {
        if let Some(old) = self.held.take_if(|held| held.side != side) {
            let mut new = (self.rival.take()).map_or_else(|| Stay::new(side, tick), |it| *it);
            new.peak_mass = new.peak_mass.max(old.peak_mass / 2.0);
            self.held = Some(new);
        }
    }

    /// Judges the rival. Once the tag is `quiet` there is no more evidence to wait for. A holder
    /// too slight to be a first half just gives way.
    pub fn judge(&mut self, reads: Reads, quiet: bool, tick: Tick) -> Result<Crossing, Refusal> {
        let from = self.held.as_ref().ok_or(Refusal::TooSoon)?;
        let to = self.rival.as_ref().ok_or(Refusal::OneSide(from.side))?;
        let ticks = (tick - to.start + 1) as f32;
        if let Err(refusal) = from.check_as_start(to, reads) {
            if ticks >= EARLY_TICKS && to.lead > from.best_lead {
                self.held = self.rival.take().map(|it| *it);
            }
            return Err(refusal);
        }
        self.check_end(from, to, reads)?;
        let convincing = match reads.measured {
            true => from.peak_dbm >= CLEAR_DBM,
            false => from.best_lead > CONVINCING_LEAD * to.peak_mass,
        };
        let enough = ticks >= self.early_ticks(reads) && to.reads >= EARLY_READS;
        if quiet || enough && (convincing || tick - to.grown.1 >= PAST_PEAK) {
            return Ok(Crossing {
                to: to.side,
                at: to.crossed,
                weaker_dbm: from.peak_dbm.min(to.peak_dbm),
            });
        }
        Err(Refusal::TooSoon)
    }

    /// The ticks of lead that an early decision needs. A load that has lingered between the sides
    /// gets no benefit of rounding, since it may have stopped there.
    fn early_ticks(&self, reads: Reads) -> f32 {
        let ticks = EARLY_TICKS * (1.0 + 1.0 / self.tags) + f32::from(!reads.measured);
        match self.straddled <= BRISK_STRADDLE {
            true => ticks.round(),
            false => ticks.ceil(),
        }
    }

    fn check_end(&self, from: &Stay, to: &Stay, reads: Reads) -> Result<(), Refusal> {
        let late_share = 0.5 + (STRADDLE.1 - 0.5) * (self.straddled / STRADDLE.0).min(1.0);
        let needed_lead =
            END_LEAD * (1.0 + 1.0 / self.tags) * from.peak_mass.min(2.0 * to.peak_mass);
        if to.is_fainter_than(from, LEAST_END, reads) {
            Err(Refusal::Faint(to.side))
        } else if to.total.share(to.side) < CLEAR_SHARE || self.recent.share(to.side) < late_share {
            Err(Refusal::BothSides)
        } else if to.lead < needed_lead && !reads.sparse {
            Err(Refusal::Brief(to.side))
        } else if to.is_slight(reads) {
            Err(Refusal::FewReads(to.side))
        } else if to.peak_mass < NOVELTY * self.long_run.on(to.side).mass {
            Err(Refusal::Standing)
        } else {
            Ok(())
        }
    }
}

/// A side's lead after one more sample.
fn lead(so_far: f32, side: Side, sample: &Sample) -> f32 {
    so_far + sample.on(side).mass - DOMINANCE * sample.on(side.opposite()).mass
}

impl Stay {
    fn new(side: Side, tick: Tick) -> Self {
        Self {
            side,
            start: tick,
            crossed: tick,
            lead: 0.0,
            best_lead: 0.0,
            total: Sample::default(),
            reads: 0.0,
            peak_mass: 0.0,
            peak_dbm: f32::MIN,
            grown: (0.0, tick),
        }
    }

    fn add(&mut self, sample: &Sample, recent: &Sample, tags: f32, lead: f32, tick: Tick) {
        let (here, there) = (sample.on(self.side), sample.on(self.side.opposite()));
        self.lead = lead;
        self.best_lead = self.best_lead.max(self.lead);
        self.total.add(sample, 1.0);
        self.reads += here.reads * tags;
        if there.mass * DOMINANCE > here.mass {
            self.crossed = tick;
        }
        let lately = recent.on(self.side);
        self.peak_mass *= PEAK_FADE;
        self.peak_dbm += *PEAK_FADE_DB;
        self.peak_mass = self.peak_mass.max(lately.mass);
        if lately.mass > self.grown.0 * GROWTH {
            self.grown = (lately.mass, tick);
        }
        // The mean strength of a trickle of reads is no peak, however high.
        if here.reads > 0.0 && lately.mass > self.peak_mass / 2.0 {
            self.peak_dbm = self.peak_dbm.max(lately.dbm());
        }
    }

    fn check_as_start(&self, end: &Self, reads: Reads) -> Result<(), Refusal> {
        if self.is_slight(reads) {
            Err(Refusal::FewReads(self.side))
        } else if self.is_fainter_than(end, LEAST_START, reads) {
            Err(Refusal::Faint(self.side))
        } else if self.best_lead < START_LEAD * end.peak_mass && !reads.sparse {
            Err(Refusal::Brief(self.side))
        } else {
            Ok(())
        }
    }

    fn is_slight(&self, reads: Reads) -> bool {
        let strong_enough = match (reads.measured, reads.sparse) {
            (true, false) => self.peak_dbm >= CLEAR_DBM,
            (true, true) => self.peak_dbm >= SPARSE_DBM,
            (false, sparse) => sparse,
        };
        self.reads < FEWEST_READS && !strong_enough
    }

    fn is_fainter_than(&self, other: &Self, least_mass: f32, reads: Reads) -> bool {
        let (least, most) = IMBALANCE_DB;
        let allowed = (least + self.peak_dbm - FAINT_DBM).clamp(least, most);
        let pure = self.total.share(self.side) >= PURE_SHARE
            && self.total.on(self.side).reads >= PURE_READS;
        let faded = pure && other.peak_dbm - self.peak_dbm <= most;
        if reads.measured && (self.peak_dbm >= BEAM_DBM || faded) {
            return self.peak_mass < least_mass * LOUD_LEEWAY * other.peak_mass;
        }
        reads.measured && other.peak_dbm - self.peak_dbm > allowed
            || self.peak_mass < least_mass * other.peak_mass
    }
}
