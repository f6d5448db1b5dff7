//! The clock of a file: each row arrives at the greatest time that has been believed so far.
//!
//! One wrong stamp must not make every later row late, yet a night without reads must pass. So a
//! jump ahead is believed unless the rows after it show that time went on from where it was. A row
//! that is not believed keeps its own stamp, and the engine reports it as coming from the future.

use std::collections::VecDeque;

use tagwarden_engine::Arrival;
use tagwarden_engine::FUTURE_LIMIT;
use tagwarden_model::{Span, Time};

use super::arrivals::Source;

/// How many rows are looked at to judge a jump. A longer run of wrong stamps is believed.
const LOOKAHEAD: usize = 1000;

/// At the end of a file nothing can contradict a jump, and sparse files do end with one. It is
/// doubted only if it is longer than this, and than twice any gap before it.
const LONGEST_LIKELY_GAP: Span = Span::from_secs(30 * 24 * 3600);

/// First rows that are cut off from the others by this much come from a clock that was not set.
const UNSET_CLOCK_GAP: Span = Span::from_secs(365 * 24 * 3600);

pub struct Paced<I> {
    rows: I,
    ahead: VecDeque<Arrival>,
    now: Option<Time>,
    max_lateness: Span,
    /// A step up to this is always believed.
    limit: Span,
    likely_gap: Span,
}

impl<I: Source> Paced<I> {
    /// Each of the `rows` is at the time that it claims.
    pub fn new(rows: I, max_lateness: Span) -> Self {
        Self {
            rows,
            ahead: VecDeque::new(),
            now: None,
            max_lateness,
            limit: FUTURE_LIMIT.max(max_lateness),
            likely_gap: LONGEST_LIKELY_GAP,
        }
    }

    fn look_ahead(&mut self) {
        let mut more = Vec::new();
        self.rows.fill(&mut more, LOOKAHEAD - self.ahead.len());
        self.ahead.extend(more);
    }

    /// The time of the first row that those after it bear out.
    fn start(&mut self) -> Option<Time> {
        self.look_ahead();
        let mut times: Vec<Time> = self.ahead.iter().map(|row| row.at).collect();
        let era = main_era(times.clone())?;
        times.retain(|time| era.contains(time));
        let is_borne_out = |&at: &usize| {
            let behind = times[at + 1..]
                .iter()
                .map(|&time| time < times[at] - self.limit);
            !outvoted(behind, 2)
        };
        (0..times.len()).find(is_borne_out).map(|at| times[at])
    }

    /// Moves on from `now` through the rows of a `batch` from the `first` on, and gives each its
    /// arrival. Those that follow a jump are put back, since they are what judges it.
    fn pace(&mut self, mut now: Time, batch: &mut Vec<Arrival>, first: usize) -> Time {
        for (position, row) in batch.iter_mut().enumerate().skip(first) {
            if row.at - now > self.limit {
                let to = row.at;
                self.ahead.extend(batch.drain(position + 1..));
                if self.believes_jump(now, to) {
                    self.likely_gap = self.likely_gap.max((to - now).times(2));
                    now = to;
                }
                batch[position].at = now;
                break;
            }
            now = now.max(row.at);
            row.at = now;
        }
        now
    }

    fn believes_jump(&mut self, now: Time, to: Time) -> bool {
        self.look_ahead();
        // The rows that are in time now, and that the jump would make very late.
        let spoiled = now - self.max_lateness..to - self.limit;
        let votes = || self.ahead.iter().map(|row| spoiled.contains(&row.at));
        if to - now > self.likely_gap {
            return !votes().any(|against| against) && self.is_long_enough_to_follow();
        }
        // One reader's clock may be wrong throughout, and that reader may be the busiest.
        let is_steadily_contradicted =
            || votes().filter(|&against| against).count() * 4 > self.ahead.len();
        !outvoted(votes(), 1) && !is_steadily_contradicted()
    }

    /// Whether enough rows follow an unlikely jump to show that the file really goes on there.
    fn is_long_enough_to_follow(&self) -> bool {
        const SHORT_RUN: usize = 10;

        self.ahead.len() >= SHORT_RUN
    }
}

impl<I: Source> Source for Paced<I> {
    fn fill(&mut self, batch: &mut Vec<Arrival>, length: usize) {
        while batch.len() < length
            && let Some(now) = self.now.or_else(|| self.start())
        {
            let first = batch.len();
            // So what `pace` puts back is in order, and is never more than it may look at.
            match self.ahead.pop_front() {
                Some(row) => batch.push(row),
                None => self.rows.fill(batch, length.min(first + LOOKAHEAD)),
            }
            if batch.len() == first {
                return;
            }
            self.now = Some(self.pace(now, batch, first));
        }
    }
}

/// Whether the votes against ever lead those in favour by `margin`.
fn outvoted(votes_against: impl Iterator<Item = bool>, margin: i32) -> bool {
    let mut lead = 0;
    votes_against.into_iter().any(|against| {
        lead += if against { 1 } else { -1 };
        lead >= margin
    })
}

/// The span around the median time that has no gap left by an unset clock.
fn main_era(mut times: Vec<Time>) -> Option<std::ops::RangeInclusive<Time>> {
    times.sort_unstable();
    let median = times[times.len().checked_sub(1)? / 2];
    times
        .chunk_by(|&earlier, &later| later - earlier <= UNSET_CLOCK_GAP)
        .map(|era| era[0]..=era[era.len() - 1])
        .find(|era| era.contains(&median))
}

#[cfg(test)]
mod tests {
    use tagwarden_engine::Input;

    use super::*;

    const HOUR: i64 = 3600;
    const DECADE: i64 = 3650 * 24 * HOUR;

    /// The arrival times of rows with these times, in seconds.
    fn pace(seconds: &[i64]) -> Vec<i64> {
        let row = |second: &i64| Arrival {
            at: Time::from_millis(second * 1000),
            input: Input::Tick,
        };
        let in_batches_of = |length: usize| {
            let mut paced = Paced::new(seconds.iter().map(row), Span::from_secs(2));
            let mut all = Vec::new();
            for wanted in (1..=seconds.len().div_ceil(length) + 1).map(|it| it * length) {
                paced.fill(&mut all, wanted);
                assert_eq!(all.len(), wanted.min(seconds.len()));
            }
            Vec::from_iter(all.iter().map(|row| row.at.micros() / 1_000_000))
        };
        for length in [2, 64, 5 * LOOKAHEAD] {
            assert_eq!(in_batches_of(length), in_batches_of(1));
        }
        in_batches_of(1)
    }

    #[test]
    fn a_jump_in_the_middle_of_a_batch_is_judged_by_the_rows_after_it() {
        let (before, night) = (LOOKAHEAD as i64 + 30, 12 * HOUR);
        let with = |rest: &[i64]| Vec::from_iter((0..before).chain(rest.iter().copied()));
        assert_eq!(
            pace(&with(&[night, before, before + 1])),
            with(&[before - 1, before, before + 1])
        );
        let real = with(&Vec::from_iter(night..night + 3 * before));
        assert_eq!(pace(&real), real);
    }

    #[test]
    fn a_row_arrives_at_the_greatest_time_so_far() {
        assert_eq!(pace(&[5, 3, 9, 8, HOUR]), [5, 5, 9, 9, HOUR]);
        assert_eq!(pace(&[]), [0; 0]);
    }

    #[test]
    fn rows_from_the_future_do_not_move_time() {
        for far in [2 * HOUR, DECADE] {
            assert_eq!(pace(&[1, far, 2]), [1, 1, 2]);
            assert_eq!(pace(&[1, far, far + 1, far + 2, 2, 3]), [1, 1, 1, 1, 2, 3]);
            assert_eq!(pace(&[far, 1, 2]), [1, 1, 2]);
            assert_eq!(pace(&[far, far + 1, 1, 2, 3]), [1, 1, 1, 2, 3]);
        }
        assert_eq!(pace(&[DECADE, 1]), [1, 1]);
        assert_eq!(pace(&[1, 2, DECADE]), [1, 2, 2]);
        assert_eq!(pace(&[1, 2, 3, DECADE, DECADE + 1]), [1, 2, 3, 3, 3]);
    }

    #[test]
    fn a_busy_reader_with_a_wrong_clock_does_not_move_time() {
        let rows = (0..3000).flat_map(|second| [second, second + 2 * HOUR, second + 2 * HOUR]);
        let rows: Vec<i64> = rows.chain([3000]).collect();
        let expected = (0..3000).flat_map(|second| [second; 3]).chain([3000]);
        assert_eq!(pace(&rows), expected.collect::<Vec<_>>());
    }

    #[test]
    fn real_gaps_do_move_time() {
        let night = 12 * HOUR;
        let after_a_decade = (0..20).chain(DECADE..DECADE + 15).collect();
        for rows in [
            vec![1, 2, night, night + 1],
            vec![1, night],
            vec![0, night, 2 * night, 3 * night],
            after_a_decade,
        ] {
            assert_eq!(pace(&rows), rows);
        }
    }

    #[test]
    fn a_straggler_does_not_undo_a_gap() {
        let night = 12 * HOUR;
        assert_eq!(pace(&[1, 60, night, 30]), [1, 60, night, night]);
        let rows = [1, night, night, night, HOUR, night, night];
        assert_eq!(pace(&rows)[1..], [night; 6]);
    }

    #[test]
    fn a_first_row_from_an_unset_clock_is_late() {
        assert_eq!(pace(&[0, DECADE, DECADE + 1]), [DECADE, DECADE, DECADE + 1]);
        assert_eq!(pace(&[DECADE, 0, DECADE + 1]), [DECADE, DECADE, DECADE + 1]);
    }
}
