//! How a tag's load grows loud, peaks and fades between antennas that face each other.

use serde::{Deserialize, Serialize};

use super::links::Reception;
use super::load::PooledEvidence;
use super::sample::{Amount, Tick};
use super::track::Own;

/// How far the recent mean and the long-run mean follow each tick: half a second and 20 s.
const RECENT: f32 = 0.4;
const LONG_RUN: f32 = 0.01;
/// By how much the recent mean lags.
const LAG: Tick = 1;
/// Loudness within this of the top is part of the peak.
const CREST_DB: f32 = 2.5;
/// After this fall a load may have passed, and after this one it has gone.
const FALL_DB: f32 = 2.6;
const GONE_DB: f32 = 14.0;
/// A rise by this much from the bottom of a fall begins a new peak.
const NEW_RISE_DB: f32 = 8.0;
/// A peak that has not been a passage by this time never will be.
const STALE: Tick = 50;
/// A tag that is this much louder than in the long run is no longer parked.
const UNUSUAL_DB: f32 = 4.0;
/// A load that has fallen by `GONE_DB` must stay so for this long, since a fade can be as deep.
const GONE_FOR: Tick = 10;
const SILENCE_DB: f32 = -90.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Peak {
    recent: Amount,
    long_run: Amount,
    /// The least loudness since the last crest.
    valley: Option<f32>,
    /// Boxed, since the tags at a door with sides have none.
    crest: Option<Box<Crest>>,
}

/// The loudest stretch, and how the load looked in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Crest {
    top_db: f32,
    /// The loudness at `start`.
    start_db: f32,
    start: Tick,
    end: Tick,
    /// Of the load, as it left the crest.
    reception: Reception,
    /// By how many dB its top was louder than the long run.
    novelty: f32,
    /// The least share of the tag's signal that this portal has had since.
    own_here: f32,
    /// Sums over the stretch, by the tick, with earlier and fainter ticks counting less.
    ticks: f32,
    load: Amount,
    own: Amount,
    tags: f32,
    here: f32,
    coverage: f32,
    own_coverage: f32,
    /// The door has learnt from it; and it has been a passage.
    noted: bool,
    spent: bool,
}

/// A crest that is over, with the means over it.
pub struct Summit {
    /// Its middle, and its length.
    pub at: Tick,
    pub ticks: f32,
    /// How far the load has faded since, and whether there is no more to wait for.
    pub fall_db: f32,
    pub has_gone: bool,
    /// By how much its top was louder than the long run.
    pub novelty_db: f32,
    /// Of the tag's load.
    pub tags: f32,
    pub here: f32,
    pub mean_dbm: f32,
    pub reception: Reception,
    pub coverage: f32,
    /// Of the tag itself: by how much it was louder than its load, and how many antennas heard it.
    pub own_db: f32,
    pub own_coverage: f32,
    /// This portal's least share of its signal since. A tag that went on to the next door is heard
    /// as well here again once it is far from both.
    pub own_here: f32,
}

impl Peak {
    pub fn add(&mut self, load: &PooledEvidence, own: &Own, tick: Tick) {
        let amount = load.sample.both();
        self.recent.follow(amount, RECENT);
        self.long_run.follow(amount, LONG_RUN);
        let db = loudness(self.recent);
        let low_db = *self
            .valley
            .insert(self.valley.map_or(db, |low| low.min(db)));
        self.crest.take_if(|it| it.gives_way(low_db, db, tick));
        let crest = self.crest.get_or_insert_with(|| {
            Box::new(Crest {
                top_db: db,
                start_db: db,
                start: tick,
                ..Crest::default()
            })
        });
        crest.own_here = crest.own_here.min(own.here);
        if crest.spent || db < crest.top_db - CREST_DB {
            return;
        }
        self.valley = None;
        if db > crest.start_db + CREST_DB {
            (crest.start, crest.start_db) = (tick, db);
        }
        // What came before a rise of `CREST_DB` counts for a third.
        let kept = libm::expf((crest.top_db - db).min(0.0) / CREST_DB);
        if db >= crest.top_db {
            crest.top_db = db;
            crest.novelty = db - loudness(self.long_run);
        }
        crest.end = tick;
        (crest.reception, crest.own_here) = (load.reception, own.here);
        for (sum, new) in [
            (&mut crest.ticks, 1.0),
            (&mut crest.load.reads, amount.reads),
            (&mut crest.load.mass, amount.mass),
            (&mut crest.own.reads, own.latest.both().reads),
            (&mut crest.own.mass, own.latest.both().mass),
            (&mut crest.tags, load.tags),
            (&mut crest.here, load.here),
            (&mut crest.coverage, load.reception.coverage),
            (&mut crest.own_coverage, own.reception.coverage),
        ] {
            *sum = *sum * kept + new;
        }
    }

    /// Since when a crest has been under way that may yet be a passage.
    pub fn rising_since(&self, tick: Tick) -> Option<Tick> {
        let crest = self.crest.as_ref()?;
        (!crest.spent && crest.novelty > GONE_DB && tick - crest.end < STALE / 5)
            .then_some(crest.start)
    }

    /// Whether the tag has lately been far louder than it is in the long run.
    pub fn is_unusual(&self) -> bool {
        loudness(self.recent) > loudness(self.long_run) + UNUSUAL_DB
    }

    /// The crest has been a passage.
    pub fn spend(&mut self) {
        if let Some(crest) = &mut self.crest {
            crest.spent = true;
        }
    }

    /// True the first time for each crest, so that the door learns from it once.
    pub fn note(&mut self) -> bool {
        (self.crest.as_mut()).is_some_and(|it| !std::mem::replace(&mut it.noted, true))
    }

    /// The latest crest, if the load has fallen from it and it may yet be a passage.
    pub fn summit(&self, own: &Own, tick: Tick) -> Option<Summit> {
        let crest = (self.crest.as_ref()).filter(|it| !it.spent && tick - it.end <= STALE)?;
        let fall_db = crest.top_db - loudness(self.recent);
        let mean = |sum: f32| sum / crest.ticks;
        (fall_db >= FALL_DB || own.is_quiet).then(|| Summit {
            at: (crest.start + crest.end) / 2 - LAG,
            ticks: crest.ticks,
            fall_db,
            has_gone: own.is_quiet || fall_db >= GONE_DB && tick - crest.end > GONE_FOR,
            novelty_db: crest.novelty,
            tags: mean(crest.tags),
            here: mean(crest.here),
            mean_dbm: crest.load.dbm(),
            reception: crest.reception,
            coverage: mean(crest.coverage),
            own_db: loudness(crest.own) - loudness(crest.load),
            own_coverage: mean(crest.own_coverage),
            own_here: crest.own_here,
        })
    }
}

impl Crest {
    /// Whether the loudness `db`, after a `valley`, belongs to a new crest. A small rise on the
    /// way down does not take the place of a crest that is still to be judged.
    fn gives_way(&self, valley: f32, db: f32, tick: Tick) -> bool {
        let gone = self.top_db - GONE_DB;
        let is_done = self.spent || tick - self.end > STALE || valley < gone && db > gone;
        is_done && db > valley + NEW_RISE_DB
    }
}

/// The power received in a tick, in dBm. It grows with the number of reads as with their strength.
fn loudness(amount: Amount) -> f32 {
    (amount.dbm() + 10.0 * libm::log10f(amount.reads.max(1e-6))).max(SILENCE_DB)
}
