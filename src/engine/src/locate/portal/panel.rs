//! Finds each tag's load among the tags at one portal.
//!
//! Fading makes any one tag's reads a poor witness, but the tags of a load fade independently.
//! So each tag is judged on the mean of the tags whose last few seconds look like its own. Loads
//! are never named or split: a pallet that drives by simply stops looking like one that turns in.
//!
//! Several tags at a time are compared with each member of the panel, in the widest vectors that the
//! processor has. Only what is inlined into [`pool`] is compiled for those.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::load::{Measures, PooledEvidence, Witness};
use super::poll::{Peers, Poll};
use super::sample::Tick;
use super::shapes::{Lanes, Shapes};

/// Each tag is compared with at most this many others, evenly picked, so the cost is linear.
const MOST_WITNESSES: usize = 128;
/// A noisy shape is first drawn towards those within `PULL_WIDTH` of its best match, if they are
/// at least this alike. A tag that is like no other stays as it is.
const PULL_FROM: f32 = 0.7;
const PULL_WIDTH: f32 = 0.25;
/// Shapes that have been drawn together are of one load from this likeness up.
const ALIKE: f32 = 0.95;
/// What a difference in age takes off the likeness of raw shapes, and of those drawn together.
const AGE_COSTS: (f32, f32) = (0.8, 0.24);
/// Tags whose ages differ by less than this came into view together.
const SAME_AGE: f32 = 0.15;

/// Adds the load of each witness that listens to `loads`, in their order.
pub fn pool(witnesses: &[Witness], sparse: bool, tick: Tick, loads: &mut Vec<PooledEvidence>) {
    if witnesses.iter().any(|it| it.listens) {
        let panel = Panel::new(witnesses, sparse, tick);
        dispatch!(Level::new(), simd => panel.pool(simd, loads));
    }
}

/// The witnesses at a portal. Each that listens is compared with the members: every `stride`th one.
struct Panel<'a> {
    /// Those that listen, and then the other members.
    seats: Vec<&'a Witness>,
    listeners: usize,
    /// Their seats.
    members: Vec<usize>,
    stride: usize,
    sparse: bool,
    tick: Tick,
}

/// The listeners in as many consecutive seats as there are lanes.
struct Row<'a, S: Simd> {
    number: usize,
    listeners: &'a [&'a Witness],
    seats: Lanes<S>,
    ages: Lanes<S>,
}

impl<'a, S: Simd> Row<'a, S> {
    #[inline(always)]
    fn new(simd: S, number: usize, listeners: &'a [&'a Witness]) -> Self {
        Self {
            number,
            listeners,
            seats: Lanes::<S>::from_fn(simd, |lane| lane as f32)
                + (number * Lanes::<S>::LEN) as f32,
            ages: Lanes::<S>::from_fn(simd, |lane| listeners.get(lane).map_or(0.0, |it| it.age)),
        }
    }

    /// The squares of their differences in age from a member.
    #[inline(always)]
    fn age_gaps(&self, member: &Witness) -> Lanes<S> {
        (self.ages - member.age) * (self.ages - member.age)
    }

    /// No tag learns from itself, so the lane of the member in this `seat` becomes zero.
    #[inline(always)]
    fn without(&self, seat: usize, lanes: Lanes<S>) -> Lanes<S> {
        (self.seats.simd_eq(seat as f32)).select(Lanes::<S>::splat(lanes.token(), 0.0), lanes)
    }
}

impl<'a> Panel<'a> {
    fn new(witnesses: &'a [Witness], sparse: bool, tick: Tick) -> Self {
        let stride = witnesses.len().div_ceil(MOST_WITNESSES);
        let mut seats = Vec::with_capacity(witnesses.len());
        seats.extend(witnesses.iter().filter(|it| it.listens));
        let (listeners, mut next_listener) = (seats.len(), 0);
        let mut members = Vec::with_capacity(witnesses.len().div_ceil(stride));
        for some in witnesses.chunks(stride) {
            if some[0].listens {
                members.push(next_listener);
            } else {
                members.push(seats.len());
                seats.push(&some[0]);
            }
            next_listener += some.iter().filter(|it| it.listens).count();
        }
        Self {
            seats,
            listeners,
            members,
            stride,
            sparse,
            tick,
        }
    }

    #[inline(always)]
    fn pool<S: Simd>(&self, simd: S, loads: &mut Vec<PooledEvidence>) {
        let lanes = Lanes::<S>::LEN;
        let mut raw = Vec::with_capacity(self.seats.len().div_ceil(lanes));
        for some in self.seats.chunks(lanes) {
            raw.push(Shapes::of(simd, some.iter().map(|it| &it.history)));
        }
        let (mut steady, mut rows) = (raw.clone(), Vec::with_capacity(raw.len()));
        for (number, some) in self.seats[..self.listeners].chunks(lanes).enumerate() {
            rows.push(Row::new(simd, number, some));
        }
        for row in &rows {
            self.draw_together(simd, row, &raw, &mut steady[row.number]);
        }
        for shapes in &mut steady {
            shapes.scale_to_unit();
        }
        for row in &rows {
            self.pool_row(simd, row, &steady, loads);
        }
    }

    /// One step of mean shift of a row's listeners towards the members. It takes most of the noise
    /// out of their `shapes`.
    #[inline(always)]
    fn draw_together<S: Simd>(
        &self,
        simd: S,
        row: &Row<'_, S>,
        raw: &[Shapes<S>],
        shapes: &mut Shapes<S>,
    ) {
        let (own, mut best) = (raw[row.number], Lanes::<S>::splat(simd, 0.0));
        let mut likenesses = Vec::with_capacity(self.members.len());
        for &seat in &self.members {
            let age_cost = row.age_gaps(self.seats[seat]) * AGE_COSTS.0;
            let likeness = row.without(seat, own.likeness(Shapes::at(raw, seat)) - age_cost);
            best = best.max(likeness);
            likenesses.push(likeness);
        }
        // Members that do not listen may share the last row, and stay as they are.
        let floor = row.seats.simd_lt(self.listeners as f32).select(
            (best - PULL_WIDTH).max(PULL_FROM),
            Lanes::<S>::splat(simd, f32::MAX),
        );
        for (&seat, &likeness) in self.members.iter().zip(&likenesses) {
            if likeness.simd_gt(floor).any_true() {
                let weights = (likeness - floor).max(0.0) / PULL_WIDTH;
                shapes.add(Shapes::at(raw, seat), weights);
            }
        }
    }

    /// Makes the loads of a row's listeners from the members that are like them.
    #[inline(always)]
    fn pool_row<S: Simd>(
        &self,
        simd: S,
        row: &Row<'_, S>,
        steady: &[Shapes<S>],
        loads: &mut Vec<PooledEvidence>,
    ) {
        let (own, stands_for) = (steady[row.number], self.stride as f32);
        let (zero, one) = (Lanes::<S>::splat(simd, 0.0), Lanes::<S>::splat(simd, 1.0));
        let mut sums = [zero; Measures::COUNT];
        for (lane, listener) in row.listeners.iter().enumerate() {
            for (sum, measure) in sums.iter_mut().zip(listener.measures.0) {
                sum[lane] = measure;
            }
        }
        let (mut alike, mut peers) = (Poll::new(simd, self.tick), Peers::new(simd, self.tick));
        for &seat in &self.members {
            let (member, gaps) = (self.seats[seat], row.age_gaps(self.seats[seat]));
            let likeness = own.likeness(Shapes::at(steady, seat)) - gaps * AGE_COSTS.1;
            let weights =
                (row.without(seat, likeness) - ALIKE).max(0.0) * stands_for / (1.0 - ALIKE);
            for (sum, measure) in sums.iter_mut().zip(member.measures.0) {
                *sum += weights * measure;
            }
            alike.count(member.passed, weights);
            let is_peer = row.without(seat, gaps.simd_lt(SAME_AGE).select(one, zero));
            peers.count(member, is_peer, stands_for);
        }
        for lane in 0..row.listeners.len() {
            let tags = 1.0 + alike.asked[lane];
            let sums = Measures(std::array::from_fn(|at| sums[at][lane]));
            let (sample, here, reception) = sums.means(tags);
            loads.push(PooledEvidence {
                sample,
                tags,
                here,
                reception,
                sparse: self.sparse,
                example: (alike.result(lane)).filter(|it| it.share > 0.5 && it.tags >= 1.5),
                peers_heading: peers.heading(lane),
                peers_example: peers.poll.result(lane),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::locate::layout::Side;
    use crate::locate::portal::load::Pass;
    use crate::locate::portal::sample::{Amount, History, Sample};

    const NOW: Tick = 100;

    /// A tag that has been heard on one side, each tick with so much `mass`.
    fn witness(side: Side, mut mass: impl FnMut() -> f32) -> Witness {
        let (mut history, mut sample) = (History::default(), Sample::default());
        for _ in 0..20 {
            let (reads, mass) = (1.0, mass());
            sample = Sample::default();
            sample.add_on(side, Amount { reads, mass }, 1.0);
            history.push(&sample, 0.0);
        }
        Witness {
            history,
            measures: Measures::of(sample, 1.0, Default::default()),
            age: Witness::age_of(20),
            listens: true,
            is_read: true,
            heading: None,
            passed: None,
        }
    }

    fn loads_at(level: Level, witnesses: &[Witness]) -> Vec<PooledEvidence> {
        let (panel, mut loads) = (Panel::new(witnesses, false, NOW), Vec::new());
        dispatch!(level, simd => panel.pool(simd, &mut loads));
        loads
    }

    #[test]
    fn a_listeners_load_is_the_tags_on_its_side_whether_or_not_they_listen() {
        let side = |number: usize| [Side::Inner, Side::Outer, Side::Outer][number % 3];
        // Of 240, every second one is a member and stands for two.
        for (count, leeway) in [(3, 0.01), (60, 0.01), (240, 2.01)] {
            let witnesses = Vec::from_iter((0..count).map(|number| Witness {
                listens: number % 5 != 1,
                ..witness(side(number), || 1.0)
            }));
            let listeners = Vec::from_iter((0..count).filter(|&it| witnesses[it].listens));
            let loads = loads_at(Level::new(), &witnesses);
            assert_eq!(loads.len(), listeners.len());
            for (number, load) in listeners.into_iter().zip(loads) {
                let alike = (0..count).filter(|&it| side(it) == side(number)).count();
                assert!((load.tags - alike as f32).abs() < leeway, "{load:?}");
                assert_eq!(load.sample.share(side(number)), 1.0);
            }
        }
    }

    #[test]
    fn loads_are_the_same_to_the_bit_with_every_width_of_vector() {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let others = [Some(Level::baseline()), best.as_avx2().map(Level::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let others = [Some(Level::baseline())];

        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 4, 9, 16, 17, 70, 300] {
            let witnesses = Vec::from_iter((0..count).map(|_| {
                let side = [Side::Inner, Side::Outer][random.usize(..2)];
                let (to, at) = (Some(side), NOW - random.i64(0..9));
                Witness {
                    age: Witness::age_of(random.i64(0..40)),
                    listens: random.u8(..4) > 0,
                    heading: to.filter(|_| random.bool()),
                    passed: (random.bool()).then_some(Pass {
                        to,
                        at,
                        decided: at,
                    }),
                    ..witness(side, || random.f32())
                }
            }));
            let expected = format!("{:?}", loads_at(best, &witnesses));
            for level in others.into_iter().flatten() {
                assert_eq!(format!("{:?}", loads_at(level, &witnesses)), expected);
            }
        }
    }
}
