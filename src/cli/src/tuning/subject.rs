//! A portal or a gated place that can be tuned: its loads, and how a replay of them is judged.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use anyhow::bail;
use serde_json::Value;
use tagwarden_model::text::Printable;
use tagwarden_model::{Name, Rssi, Span, Spot, Time, Verdict};
use tagwarden_site::Site;

use super::setting::{Change, Entry, Setting};
use super::trial::{Inputs, Results};
use crate::scoring::{Crossing, Finding, Tally, match_passages};

/// Two to agree on a change, and one to check it.
const FEWEST_LOADS: usize = 3;

pub struct Subject {
    pub name: Name,
    pub entry: Entry,
    /// With the values that the user gave.
    pub settings: Vec<(Setting, i64)>,
    /// All that its antennas heard, sorted.
    pub strengths: Vec<Rssi>,
    pub truth: Truth,
    /// How many of its loads, from the first, the settings are fitted to.
    pub fitted: usize,
}

pub enum Truth {
    /// Rows of a truth file, and the times that part each load from the next.
    Passages(Vec<Crossing>, Vec<Time>),
    Notices(Vec<ListedLoad>),
}

pub struct ListedLoad {
    /// Among the verdicts at its door.
    position: usize,
    tags: usize,
    /// The tags that it lacked at first are listed by name, so no neighbour's can stand in for one.
    lacks_named_tags: bool,
}

/// Everything that has enough known loads. Fails with the reasons if nothing has.
pub fn find_all(
    site: &Site,
    inputs: &Inputs,
    truth: Vec<Crossing>,
    first: &Results,
    warn: &dyn Fn(String),
) -> anyhow::Result<Vec<Subject>> {
    let mut rows = rows_by_portal(site, inputs, truth, warn)?;
    let portals = site.portals.iter().enumerate().map(|(position, it)| {
        let settings = Setting::all_of(it.min_rssi, it.gate.as_ref(), false);
        (
            Spot::Portal(it.name.clone()),
            ("portal", position),
            settings,
        )
    });
    let gated = (site.places.iter().enumerate()).filter(|(_, it)| it.gate.is_some());
    let places = gated.map(|(position, it)| {
        let settings = Setting::all_of(it.min_rssi, it.gate.as_ref(), true);
        (Spot::Place(it.name.clone()), ("place", position), settings)
    });
    let (mut subjects, mut reasons) = (Vec::new(), Vec::new());
    for (spot, entry, settings) in portals.chain(places) {
        let name = spot.name().clone();
        let has_manifest = site.manifest_at(&spot).is_some();
        let truth = match rows.remove(&name) {
            Some(rows) => Truth::of_rows(rows),
            None => Truth::of_verdicts(first.verdicts.get(&name).filter(|_| has_manifest)),
        };
        let strengths = inputs.strengths(site, &site.antennas_at(&spot).unwrap_or_default());
        let reason = match (strengths, truth.loads()) {
            (None, _) => "its antennas have no reads in the inputs".into(),
            (_, 0) => unknown_loads(&spot, has_manifest).into(),
            (_, loads @ ..FEWEST_LOADS) => {
                format!("it needs {FEWEST_LOADS} known loads, and has {loads}")
            }
            (Some(strengths), loads) => {
                let fitted = loads - loads / 3;
                subjects.push(Subject {
                    name,
                    entry,
                    settings,
                    strengths,
                    truth,
                    fitted,
                });
                continue;
            }
        };
        reasons.push(format!("`{}` is not tuned: {reason}", Printable(&name)));
    }
    if subjects.is_empty() {
        bail!("there is nothing to tune on\n{}", reasons.join("\n"));
    }
    reasons.into_iter().for_each(warn);
    Ok(subjects)
}

fn unknown_loads(spot: &Spot, has_manifest: bool) -> &'static str {
    match (spot, has_manifest) {
        (Spot::Portal(_), false) => {
            "nothing says what passed it; give --truth with rows for it, or a [[manifest]] and its load notices"
        }
        (Spot::Portal(_), true) => {
            "nothing says what passed it; give --truth with rows for it, or a file with its `load-open` and `load-close` events"
        }
        (Spot::Place(_), false) => {
            "nothing says what its loads held; give it a [[manifest]], with a `count` or load notices"
        }
        (Spot::Place(_), true) => {
            "no load with a list went through its gate; the inputs need the gate's `gpi` events, and load notices unless the manifest has a `count`"
        }
    }
}

/// Leaves out the rows that no replay of these inputs could get right.
fn rows_by_portal(
    site: &Site,
    inputs: &Inputs,
    mut truth: Vec<Crossing>,
    warn: &dyn Fn(String),
) -> anyhow::Result<BTreeMap<Name, Vec<Crossing>>> {
    const SLACK: Span = Span::from_secs(5);

    let ((first, last), all) = (inputs.span, truth.len());
    truth.sort_by_key(|row| row.time);
    let earliest = truth.first().map(|row| row.time);
    truth.retain(|row| (first - SLACK..=last + SLACK).contains(&row.time));
    if let Some(earliest) = earliest.filter(|_| truth.is_empty()) {
        bail!(
            "the truth begins at {earliest}, and has no row within the reads, which run from {first} \
             to {last}; check its date and time zone"
        );
    }
    if truth.len() < all {
        let outside = all - truth.len();
        warn(format!(
            "{outside} of the truth's {all} rows are not within the reads, and are left out"
        ));
    }
    let mut rows: BTreeMap<Name, Vec<Crossing>> = BTreeMap::new();
    for row in truth {
        rows.entry(row.passage.portal.clone())
            .or_default()
            .push(row);
    }
    rows.retain(|name, _| {
        let is_known = site.portals.iter().any(|portal| portal.name == *name);
        if !is_known {
            let name = Printable(name);
            warn(format!(
                "the site has no portal `{name}`, so the truth's rows for it are left out"
            ));
        }
        is_known
    });
    Ok(rows)
}

impl Truth {
    /// Rows that are close in time are one load. An unbroken stream of them is cut into lengths.
    fn of_rows(rows: Vec<Crossing>) -> Self {
        const APART: Span = Span::from_secs(3);
        const LONGEST: Span = Span::from_secs(10);

        let (mut borders, mut began) = (Vec::new(), rows[0].time);
        for pair in rows.windows(2) {
            let (last, next) = (pair[0].time, pair[1].time);
            if next - last > APART || next - began > LONGEST {
                borders.push(last + Span::from_micros((next - last).micros() / 2));
                began = next;
            }
        }
        Self::Passages(rows, borders)
    }

    /// A load without a list would be most right if nothing were read, and one that a blind
    /// antenna spoilt says nothing of the settings.
    fn of_verdicts(verdicts: Option<&Vec<Verdict>>) -> Self {
        let known = |(position, verdict): (usize, &Verdict)| {
            let Tally { right, missed, .. } = tally(verdict);
            (right + missed > 0 && !verdict.uncertain).then(|| ListedLoad {
                position,
                tags: right + missed,
                lacks_named_tags: verdict.missing.iter().all(|entry| !entry.starts_with('{')),
            })
        };
        Self::Notices(
            (verdicts.into_iter().flatten().enumerate())
                .filter_map(known)
                .collect(),
        )
    }

    fn names_tags_of(&self, load: usize) -> bool {
        match self {
            Self::Passages(..) => true,
            Self::Notices(loads) => loads[load].lacks_named_tags,
        }
    }

    fn loads(&self) -> usize {
        match self {
            Self::Passages(_, borders) => borders.len() + 1,
            Self::Notices(loads) => loads.len(),
        }
    }
}

fn tally(verdict: &Verdict) -> Tally {
    let quantity = |entry: &String| {
        let line: Value = entry.parse().ok()?;
        let mut members = line.as_object()?.iter();
        members
            .find(|(key, _)| key.eq_ignore_ascii_case("quantity"))?
            .1
            .as_u64()
    };
    let short = verdict
        .missing
        .iter()
        .map(|entry| quantity(entry).unwrap_or(1));
    Tally {
        right: verdict.matched as usize,
        wrong: verdict.extra.len(),
        missed: short.sum::<u64>() as usize,
    }
}

impl Subject {
    /// A setting's value once `changes` are made.
    pub fn value(&self, setting: Setting, changes: &[Change]) -> i64 {
        let changed = changes
            .iter()
            .rfind(|it| (it.entry, it.setting) == (self.entry, setting));
        let given = self.settings.iter().find(|it| it.0 == setting);
        changed
            .map(|it| it.value)
            .or(given.map(|it| it.1))
            .unwrap_or_default()
    }

    /// How each load fared. A false passage counts against the load that is nearest in time.
    pub fn judge(&self, results: &Results) -> Vec<Tally> {
        match &self.truth {
            Truth::Passages(rows, borders) => {
                let passed = results
                    .passed
                    .get(&self.name)
                    .map_or(&[][..], Vec::as_slice);
                let mut loads = vec![Tally::default(); borders.len() + 1];
                for Finding { time, outcome, .. } in match_passages(rows, passed) {
                    loads[borders.partition_point(|&border| border < time)].count(outcome);
                }
                loads
            }
            Truth::Notices(loads) => {
                let verdicts = results.verdicts.get(&self.name);
                let judge = |load: &ListedLoad| {
                    let missed = load.tags;
                    let verdict = verdicts.and_then(|all| all.get(load.position));
                    verdict.map_or(
                        Tally {
                            missed,
                            ..Tally::default()
                        },
                        tally,
                    )
                };
                loads.iter().map(judge).collect()
            }
        }
    }

    /// What is to be made least, over the fitted loads.
    pub fn cost(&self, loads: &[Tally]) -> u64 {
        loads[..self.fitted].iter().map(|it| self.cost_of(it)).sum()
    }

    /// A notice may itself be wrong, so no load that has one can cost more than twice another.
    fn cost_of(&self, load: &Tally) -> u64 {
        const BAD_VERDICT: u64 = 1000;

        let (right, errors) = (load.right as u64, load.errors() as u64);
        match self.truth {
            Truth::Notices(_) if errors > 0 => {
                BAD_VERDICT + BAD_VERDICT * errors / (right + errors)
            }
            _ => errors,
        }
    }

    pub fn is_no_worse(&self, new: &[Tally], old: &[Tally]) -> bool {
        let bad = |loads: &[Tally]| {
            loads[..self.fitted]
                .iter()
                .filter(|it| it.errors() > 0)
                .count()
        };
        let has_verdicts = matches!(self.truth, Truth::Notices(_));
        self.cost(new) <= self.cost(old) && !(has_verdicts && bad(new) > bad(old))
    }

    /// Whether the fitted loads give evidence for `new`. A load's tags fail together, so this is a
    /// sign test over loads: two that gain and none that loses will do, or five against one.
    /// One load is enough if none loses and a tag that was listed by name is now found: unlike a
    /// silenced extra or a count that comes right, that cannot be a wrong load being hidden.
    /// Settings that miss most tags are never better, however many false ones they silence.
    pub fn is_better(&self, new: &[Tally], old: &[Tally]) -> bool {
        let pairs = || new.iter().zip(old).take(self.fitted);
        let [gained, lost] = [Ordering::Less, Ordering::Greater].map(|order| {
            (pairs().filter(|(new, old)| self.cost_of(new).cmp(&self.cost_of(old)) == order))
                .count()
        });
        let finds_a_named_tag = (pairs().enumerate())
            .any(|(load, (new, old))| new.right > old.right && self.truth.names_tags_of(load));
        let is_clear = gained > lost && (gained - lost).pow(2) >= 2 * (gained + lost);
        let total: Tally = new[..self.fitted].iter().sum();
        self.cost(new) < self.cost(old)
            && self.is_no_worse(new, old)
            && (is_clear || (lost == 0 && finds_a_named_tag))
            && total.right > total.missed
    }
}
