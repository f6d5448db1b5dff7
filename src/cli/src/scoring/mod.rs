//! Compares the events of a run with what really happened.

mod input;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};
use tagwarden_epc::Epc;
use tagwarden_model::text::Printable;
use tagwarden_model::{Direction, Name, Span, Time, Worded};

pub use input::{read_claims, read_truth};

/// How far a passage's `since` may be from the true crossing.
const SINCE_TOLERANCE: Span = Span::from_secs(5);
/// How long after the true crossing a passage may be decided.
const LONGEST_DELAY: Span = Span::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Passage {
    pub epc: Epc,
    pub portal: Name,
    /// An event or a row of the truth that has none matches either direction.
    pub direction: Option<Direction>,
}

/// A row of the truth file.
pub struct Crossing {
    pub passage: Passage,
    pub time: Time,
    pub pallet: Option<Epc>,
}

/// What a run's events say.
#[derive(Default)]
pub struct Claims {
    pub passed: Vec<Passed>,
    /// Each case with a container that it was said to be in, at any time.
    pub packed: BTreeSet<(Epc, Epc)>,
}

pub struct Passed {
    pub passage: Passage,
    pub since: Time,
    pub time: Time,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    right: usize,
    wrong: usize,
    missed: usize,
}

#[derive(Default)]
pub struct Score {
    passed: Tally,
    on_pallet: Tally,
    /// From the true crossing to the decision, for each right passage, shortest first.
    delays: Vec<Span>,
    pub errors: Vec<String>,
}

impl Score {
    pub fn new(truth: &[Crossing], claims: &Claims) -> Self {
        let mut score = Self::default();
        score.judge_passages(truth, &claims.passed);
        score.judge_pallets(truth, &claims.packed);
        score
    }

    /// Each true crossing makes one event right, so a repeated event is a false one.
    fn judge_passages(&mut self, truth: &[Crossing], claims: &[Passed]) {
        let mut unclaimed: BTreeMap<_, BTreeMap<(Time, Option<Direction>), &Passage>> =
            BTreeMap::new();
        for Crossing { passage, time, .. } in truth {
            let rows = unclaimed
                .entry((&passage.epc, &passage.portal))
                .or_default();
            rows.insert((*time, passage.direction), passage);
        }
        let mut errors = Vec::new();
        for claim in claims {
            let Passage {
                epc,
                portal,
                direction,
            } = &claim.passage;
            let crossed = unclaimed.get_mut(&(epc, portal)).and_then(|rows| {
                let later = rows.range((claim.since - SINCE_TOLERANCE, None)..);
                let row = (later.map(|(row, _)| *row))
                    .take_while(|&(time, _)| time <= claim.since + SINCE_TOLERANCE)
                    .find(|&(time, way)| {
                        claim.time - time <= LONGEST_DELAY
                            && way.zip(*direction).is_none_or(|(real, said)| real == said)
                    })?;
                rows.remove(&row).map(|_| row.0)
            });
            match crossed {
                Some(crossed) => self.delays.push(claim.time - crossed),
                None => errors.push((claim.since, "false ", &claim.passage)),
            }
        }
        self.delays.sort_unstable();
        self.passed = Tally {
            right: self.delays.len(),
            wrong: errors.len(),
            missed: unclaimed.values().map(BTreeMap::len).sum(),
        };
        let missed = unclaimed.into_values().flatten();
        errors.extend(missed.map(|((time, _), passage)| (time, "missed", passage)));
        errors.sort_unstable();
        self.errors
            .extend(errors.into_iter().map(|(time, kind, passage)| {
                let Passage {
                    epc,
                    portal,
                    direction,
                } = passage;
                let way = direction.map_or(String::new(), |way| format!(" {}", way.word()));
                format!("{kind} {time} {epc} passed {}{way}", Printable(portal))
            }));
    }

    /// Only cases that went through a door are judged: the truth says nothing of the others.
    fn judge_pallets(&mut self, truth: &[Crossing], claims: &BTreeSet<(Epc, Epc)>) {
        let real: BTreeSet<(&Epc, &Epc)> = truth
            .iter()
            .filter_map(|crossing| Some((&crossing.passage.epc, crossing.pallet.as_ref()?)))
            .filter(|(case, pallet)| case != pallet)
            .collect();
        if real.is_empty() {
            return;
        }
        let known: BTreeSet<&Epc> = truth.iter().map(|crossing| &crossing.passage.epc).collect();
        let claimed: BTreeSet<(&Epc, &Epc)> = claims
            .iter()
            .map(|(case, pallet)| (case, pallet))
            .filter(|(case, _)| known.contains(case))
            .collect();
        let right = claimed.intersection(&real).count();
        self.on_pallet = Tally {
            right,
            wrong: claimed.len() - right,
            missed: real.len() - right,
        };
        for (kind, pairs) in [("false ", &claimed - &real), ("missed", &real - &claimed)] {
            let describe = |(case, pallet)| format!("{kind} {case} on pallet {pallet}");
            self.errors.extend(pairs.into_iter().map(describe));
        }
    }

    /// The delay in seconds that `percent` of the right passages kept within.
    fn delay(&self, percent: usize) -> Option<f64> {
        let rank = (self.delays.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(self.delays[rank].secs_f64())
    }

    pub fn to_json(&self) -> Value {
        json!({
            "passed": self.passed.to_json(),
            "on_pallet": self.on_pallet.to_json(),
            "delay_s": { "median": self.delay(50), "p95": self.delay(95) },
            "errors": self.errors,
        })
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for error in &self.errors {
            writeln!(f, "{error}")?;
        }
        writeln!(
            f,
            "                precision  recall   right   false  missed"
        )?;
        writeln!(f, "passed          {}", self.passed)?;
        if self.on_pallet != Tally::default() {
            writeln!(f, "case on pallet  {}", self.on_pallet)?;
        }
        if let (Some(median), Some(most)) = (self.delay(50), self.delay(95)) {
            writeln!(
                f,
                "decided {median:.2} s after the crossing at the median, {most:.2} s for 95 %"
            )?;
        }
        Ok(())
    }
}

impl Tally {
    /// Precision and recall, where there is anything to divide by.
    fn shares(&self) -> [Option<f64>; 2] {
        [self.wrong, self.missed]
            .map(|errors| self.right + errors)
            .map(|all| (all > 0).then(|| self.right as f64 / all as f64))
    }

    fn to_json(&self) -> Value {
        let [precision, recall] = self.shares();
        json!({
            "precision": precision,
            "recall": recall,
            "right": self.right,
            "false": self.wrong,
            "missed": self.missed,
        })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [precision, recall] = self
            .shares()
            .map(|share| share.map_or("-".into(), |share| format!("{share:.4}")));
        let Self {
            right,
            wrong,
            missed,
        } = self;
        write!(
            f,
            "{precision:>9} {recall:>7} {right:>7} {wrong:>7} {missed:>7}"
        )
    }
}
