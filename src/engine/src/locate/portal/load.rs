//! What a tag tells the others at its portal, and what it learns from them of its load.

use std::sync::LazyLock;

use super::links::Reception;
use super::sample::{Amount, History, Sample, Tick};
use crate::locate::layout::Side;

/// A passage speaks for the rest of its load for this long.
pub const EXAMPLE_LIFE: Tick = 20;

/// One tag at a portal that does more than overhear it, as the others see it.
#[derive(Clone, Debug)]
pub struct Witness {
    pub history: History,
    pub measures: Measures,
    /// How long it has been in view, on a scale that tells a second from two but not a minute from ten.
    pub age: f32,
    /// Whether it needs to learn from the others.
    pub listens: bool,
    pub is_read: bool,
    /// The side that it has just passed to, or else that its load is on the way to.
    pub heading: Option<Side>,
    /// Within the last [`EXAMPLE_LIFE`].
    pub passed: Option<Pass>,
}

/// What is averaged over a load. They must be finite, since those of other loads are added with a
/// weight of zero.
#[derive(Clone, Copy, Debug)]
pub struct Measures(pub [f32; Self::COUNT]);

impl Measures {
    pub const COUNT: usize = 8;

    /// `here` is this portal's share of all that portals hear of the tag.
    pub fn of(Sample([inner, outer]): Sample, here: f32, reception: Reception) -> Self {
        let Reception {
            coverage,
            best_dbm,
            margin_db,
        } = reception;
        let (a, b, c, d) = (inner.reads, inner.mass, outer.reads, outer.mass);
        Self([a, b, c, d, here, coverage, best_dbm, margin_db])
    }

    /// If these are the sums over so many `tags`.
    pub fn means(self, tags: f32) -> (Sample, f32, Reception) {
        let [a, b, c, d, _, coverage, best_dbm, margin_db] = self.0.map(|it| it * (1.0 / tags));
        let here = self.0[4] / tags;
        let sides = [(a, b), (c, d)].map(|(reads, mass)| Amount { reads, mass });
        (
            Sample(sides),
            here,
            Reception {
                coverage,
                best_dbm,
                margin_db,
            },
        )
    }
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Pass {
    pub to: Option<Side>,
    pub at: Tick,
    pub decided: Tick,
}

/// A tag's load: weighted means over the tags that are like it, itself included.
#[derive(Clone, Copy, Debug)]
pub struct PooledEvidence {
    pub sample: Sample,
    pub tags: f32,
    pub here: f32,
    /// It has no meaning at a door with sides.
    pub reception: Reception,
    /// Every tag at the portal is new and hardly read.
    pub sparse: bool,
    /// Where most of them have just gone.
    pub example: Option<Example>,
    /// Of the tags that came into view with it, alike or not, the share that is going to each side.
    pub peers_heading: [f32; 2],
    /// Where those have just gone.
    pub peers_example: Option<Example>,
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Example {
    pub to: Option<Side>,
    pub at: Tick,
    /// How many went, and their share of those asked.
    pub tags: f32,
    pub share: f32,
}

impl Witness {
    pub fn age_of(ticks: Tick) -> f32 {
        const OLDEST: f32 = 5.0;
        static AGES: LazyLock<Vec<f32>> = LazyLock::new(|| {
            let ages = (0..).map(|ticks| libm::logf(ticks as f32 + 20.0));
            ages.take_while(|&age| age < OLDEST).collect()
        });

        AGES.get(ticks.max(0) as usize).map_or(OLDEST, |&age| age)
    }
}

impl PooledEvidence {
    /// Of a tag that is its own load.
    pub fn alone(sample: Sample, here: f32, reception: Reception, sparse: bool) -> Self {
        Self {
            sample,
            tags: 1.0,
            here,
            reception,
            sparse,
            example: None,
            peers_heading: [1.0; 2],
            peers_example: None,
        }
    }
}
