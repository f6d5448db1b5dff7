//! Compares the events of a run with what really happened.

mod input;
mod matching;

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Value, json};
use tagwarden_epc::Epc;
use tagwarden_model::text::Printable;
use tagwarden_model::{Direction, Name, Span, Time, Worded};

pub use input::{read_claims, read_truth};
use matching::Outcome;
pub use matching::{Finding, match_passages};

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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub right: usize,
    pub wrong: usize,
    pub missed: usize,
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

    fn judge_passages(&mut self, truth: &[Crossing], claims: &[Passed]) {
        let mut errors = Vec::new();
        for Finding {
            time,
            passage,
            outcome,
        } in match_passages(truth, claims)
        {
            self.passed.count(outcome);
            match outcome {
                Outcome::Right(delay) => self.delays.push(delay),
                Outcome::False => errors.push((time, "false ", passage)),
                Outcome::Missed => errors.push((time, "missed", passage)),
            }
        }
        self.delays.sort_unstable();
        errors.sort_unstable();
        for (
            time,
            kind,
            Passage {
                epc,
                portal,
                direction,
            },
        ) in errors
        {
            let way = direction.map_or(String::new(), |way| format!(" {}", way.word()));
            (self.errors).push(format!(
                "{kind} {time} {epc} passed {}{way}",
                Printable(portal)
            ));
        }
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

impl<'a> std::iter::Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, it| Self {
            right: sum.right + it.right,
            wrong: sum.wrong + it.wrong,
            missed: sum.missed + it.missed,
        })
    }
}

impl Tally {
    pub fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Right(_) => self.right += 1,
            Outcome::False => self.wrong += 1,
            Outcome::Missed => self.missed += 1,
        }
    }

    pub fn errors(&self) -> usize {
        self.wrong + self.missed
    }

    /// Precision and recall, where there is anything to divide by.
    fn shares(&self) -> [Option<f64>; 2] {
        [self.wrong, self.missed]
            .map(|errors| self.right + errors)
            .map(|all| (all > 0).then(|| self.right as f64 / all as f64))
    }

    fn to_json(self) -> Value {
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
