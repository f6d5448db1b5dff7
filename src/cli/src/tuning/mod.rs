//! Searches for the settings under which a recording's loads come out right.
//!
//! Each round tries every value of every setting, and takes for each door the one change that
//! helps most. Only a door's earlier loads have a say, so that its later ones give an honest score.

mod report;
mod setting;
mod subject;
mod trial;

use anyhow::bail;
use tagwarden_site::Site;

use self::report::Report;
use self::setting::{Change, Setting};
use self::subject::Subject;
pub use self::trial::Inputs;
use self::trial::{Bench, Results};
use crate::scoring::{Crossing, Tally};

/// Enough to set each setting, and to think again about some.
const MOST_ROUNDS: usize = 6;

pub struct Tuned {
    /// The whole configuration.
    pub text: String,
    /// For a person, about each portal and place that could be judged.
    pub reports: Vec<String>,
}

/// The changes that have been accepted so far, and how each subject's loads fare with them.
struct Search<'a> {
    bench: Bench<'a>,
    subjects: &'a [Subject],
    changes: Vec<Change>,
    loads: Vec<Vec<Tally>>,
}

/// Portals that have rows in `truth` are judged by those, and the rest by their load notices.
pub fn tune(
    site: &Site,
    inputs: &Inputs,
    truth: Vec<Crossing>,
    warn: &dyn Fn(String),
) -> anyhow::Result<Tuned> {
    if site.portals.is_empty() && site.places.iter().all(|place| place.gate.is_none()) {
        bail!("the site has no portal and no gated place, so there is nothing to tune");
    }
    let bench = Bench { site, inputs };
    let first = bench.run(&[])?;
    let subjects = &subject::find_all(site, inputs, truth, &first, warn)?;
    let before = judge(subjects, &first);
    let mut search = Search {
        bench,
        subjects,
        changes: Vec::new(),
        loads: before.clone(),
    };
    for _ in 0..MOST_ROUNDS {
        let proposals = search.propose()?;
        // Neighbouring doors affect each other, so changes that fail together may work alone.
        let mut has_changed = search.accept(&proposals)?;
        if !has_changed && proposals.len() > 1 {
            for proposal in proposals {
                has_changed |= search.accept(&[proposal])?;
            }
        }
        if !has_changed {
            break;
        }
    }
    let report = |(at, subject): (usize, &Subject)| {
        let (changes, before, after) = (&search.changes, &before[at], &search.loads[at]);
        Report {
            subject,
            changes,
            before,
            after,
        }
        .to_string()
    };
    Ok(Tuned {
        text: setting::rewrite(site, &search.changes)?,
        reports: subjects.iter().enumerate().map(report).collect(),
    })
}

fn judge(subjects: &[Subject], results: &Results) -> Vec<Vec<Tally>> {
    subjects.iter().map(|it| it.judge(results)).collect()
}

impl Search<'_> {
    /// The best change for each subject that has one, with the subject's position. One replay
    /// tries a value at every subject, so a dock of many doors takes no more replays than one door.
    fn propose(&self) -> anyhow::Result<Vec<(usize, Change)>> {
        let options = Vec::from_iter((0..self.subjects.len()).map(|at| self.options(at)));
        let trials = Vec::from_iter((0..options.iter().map(Vec::len).max().unwrap_or(0)).map(
            |nth| {
                let tried = options.iter().filter_map(|options| options.get(nth));
                Vec::from_iter(self.changes.iter().chain(tried).copied())
            },
        ));
        let outcomes = (self.bench).run_all(&trials, |results| judge(self.subjects, results))?;
        let best = |(at, subject): (usize, &Subject)| {
            let costs = outcomes.iter().map(|loads| {
                (subject.is_better(&loads[at], &self.loads[at])).then(|| subject.cost(&loads[at]))
            });
            let tried = Vec::from_iter(options[at].iter().copied().zip(costs));
            let settings = tried.chunk_by(|a, b| a.0.setting == b.0.setting);
            let choices =
                settings.filter_map(|it| choose(it, subject.value(it[0].0.setting, &self.changes)));
            Some((at, choices.min_by_key(|&(_, cost)| cost)?.0))
        };
        Ok(self.subjects.iter().enumerate().filter_map(best).collect())
    }

    /// Each setting's values together, in rising order. A subject without errors has none.
    fn options(&self, at: usize) -> Vec<Change> {
        let subject = &self.subjects[at];
        if subject.cost(&self.loads[at]) == 0 {
            return Vec::new();
        }
        let latest = self.changes.iter().rfind(|it| it.entry == subject.entry);
        let is_new = |setting: &&(Setting, i64)| latest.is_none_or(|it| it.setting != setting.0);
        let changes = |&(setting, _): &(Setting, i64)| {
            let values = setting.values(&subject.strengths).into_iter();
            values.map(move |value| Change {
                entry: subject.entry,
                setting,
                value,
            })
        };
        (subject.settings.iter().filter(is_new).flat_map(changes)).collect()
    }

    /// Takes the proposals if each helps its own subject, and no other subject is the worse for it.
    fn accept(&mut self, proposals: &[(usize, Change)]) -> anyhow::Result<bool> {
        if proposals.is_empty() {
            return Ok(false);
        }
        let mut changes = self.changes.clone();
        changes.extend(proposals.iter().map(|&(_, change)| change));
        let loads = judge(self.subjects, &self.bench.run_quietly(&changes)?);
        let is_sound = self.subjects.iter().enumerate().all(|(at, subject)| {
            if proposals.iter().any(|proposal| proposal.0 == at) {
                subject.is_better(&loads[at], &self.loads[at])
            } else {
                subject.is_no_worse(&loads[at], &self.loads[at])
            }
        });
        if is_sound {
            (self.changes, self.loads) = (changes, loads);
        }
        Ok(is_sound)
    }
}

/// Of one setting's values, with the costs of those that help, the one to take. The first value
/// that does best is on the edge of failing, so this goes a little further in among its equals.
fn choose(tried: &[(Change, Option<u64>)], now: i64) -> Option<(Change, u64)> {
    let least = tried.iter().filter_map(|it| it.1).min()?;
    let distance = |change: &Change| change.value.abs_diff(now);
    let runs = tried.chunk_by(|a, b| a.1 == b.1);
    let run = (runs.filter(|run| run[0].1 == Some(least)))
        .min_by_key(|run| (std::cmp::Reverse(run.len()), distance(&run[0].0)))?;
    let mut nearest_first = Vec::from_iter(run.iter().map(|it| it.0));
    nearest_first.sort_by_key(distance);
    let steps = run[0].0.setting.margin().min(run.len() / 2);
    Some((nearest_first[steps], least))
}
