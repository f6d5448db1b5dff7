//! Pairs `passed` events with the rows of a truth file.

use std::collections::BTreeMap;

use tagwarden_model::{Direction, Span, Time};

use super::{Crossing, Passage, Passed};

/// How far a passage's `since` may be from the true crossing.
const SINCE_TOLERANCE: Span = Span::from_secs(5);
/// How long after the true crossing a passage may be decided.
const LONGEST_DELAY: Span = Span::from_secs(15);

pub struct Finding<'a> {
    /// Of the true crossing, or a false event's `since`.
    pub time: Time,
    pub passage: &'a Passage,
    pub outcome: Outcome,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    /// With the time from the crossing to the decision.
    Right(Span),
    False,
    Missed,
}

/// Each true crossing makes one event right, so a repeated event is a false one.
pub fn match_passages<'a>(truth: &'a [Crossing], claims: &'a [Passed]) -> Vec<Finding<'a>> {
    let mut unclaimed: BTreeMap<_, BTreeMap<(Time, Option<Direction>), &Passage>> = BTreeMap::new();
    for Crossing { passage, time, .. } in truth {
        let rows = unclaimed
            .entry((&passage.epc, &passage.portal))
            .or_default();
        rows.insert((*time, passage.direction), passage);
    }
    let mut findings = Vec::new();
    for Passed {
        passage,
        since,
        time: decided,
    } in claims
    {
        let rows = unclaimed.get_mut(&(&passage.epc, &passage.portal));
        let crossed = rows.and_then(|rows| {
            let later = rows.range((*since - SINCE_TOLERANCE, None)..);
            let row = (later.map(|(row, _)| *row))
                .take_while(|&(time, _)| time <= *since + SINCE_TOLERANCE)
                .find(|&(time, way)| {
                    *decided - time <= LONGEST_DELAY
                        && way
                            .zip(passage.direction)
                            .is_none_or(|(real, said)| real == said)
                })?;
            rows.remove(&row).map(|_| row.0)
        });
        findings.push(Finding {
            time: crossed.unwrap_or(*since),
            passage,
            outcome: crossed.map_or(Outcome::False, |time| Outcome::Right(*decided - time)),
        });
    }
    let missed = unclaimed.into_values().flatten();
    findings.extend(missed.map(|((time, _), passage)| Finding {
        time,
        passage,
        outcome: Outcome::Missed,
    }));
    findings
}
