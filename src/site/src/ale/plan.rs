//! A specification, checked and ready to run.

use tagwarden_model::{Detail, Span, Spec};

use super::fault::Flaws;
use super::readers::Readers;
use super::select::Selector;
use super::tm::TmSpecs;
use super::trigger::Trigger;
use crate::config::Site;

/// Every tag of every cycle is tried against each report, so their number is bounded.
const MOST_REPORTS: usize = 100;
const MOST_TRIGGERS: usize = 100;

#[derive(Debug)]
pub struct Plan {
    pub duration: Option<Span>,
    pub repeat_period: Option<Span>,
    pub stable_set: Option<Span>,
    pub when_data_available: bool,
    pub start_triggers: Vec<Trigger>,
    pub stop_triggers: Vec<Trigger>,
    pub selectors: Vec<Selector>,
    pub wants_times: bool,
}

/// Everything that is wrong with `spec` at this site.
pub fn check_spec(spec: &Spec, readers: Readers<'_>, tm_specs: &TmSpecs) -> Flaws {
    let mut flaws = Flaws::default();
    let plan = Plan::compile(spec, readers.site, tm_specs, &mut flaws);
    for (key, triggers) in [
        ("start_triggers", &plan.start_triggers),
        ("stop_triggers", &plan.stop_triggers),
    ] {
        for trigger in triggers {
            flaws.keep(key, trigger.check(readers.site));
        }
    }
    if spec.readers.is_empty() {
        flaws.add("readers", "no logical reader is named");
    }
    flaws.keep("readers", readers.check_known(&spec.readers));
    flaws
}

impl Plan {
    /// The plan of a specification that [`check_spec`] has passed.
    pub fn of(spec: &Spec, site: &Site, tm_specs: &TmSpecs) -> Self {
        Self::compile(spec, site, tm_specs, &mut Flaws::default())
    }

    /// Leaves out whatever it notes a flaw for.
    fn compile(spec: &Spec, site: &Site, tm_specs: &TmSpecs, flaws: &mut Flaws) -> Self {
        let plan = Self {
            duration: time("duration", spec.duration, flaws),
            repeat_period: time("repeat_period", spec.repeat_period, flaws),
            stable_set: time("stable_set", spec.stable_set, flaws),
            when_data_available: spec.when_data_available,
            start_triggers: triggers("start_triggers", &spec.start_triggers, site, flaws),
            stop_triggers: triggers("stop_triggers", &spec.stop_triggers, site, flaws),
            selectors: selectors(spec, tm_specs, flaws),
            wants_times: spec
                .reports
                .iter()
                .any(|report| report.output.contains(&Detail::Times)),
        };
        let ends = plan.duration.is_some() || plan.stable_set.is_some() || plan.when_data_available;
        if !ends && spec.stop_triggers.is_empty() {
            flaws.add(
                "duration",
                "no stop condition: a cycle needs a duration, a stable set interval, a stop trigger, or to end when data is available",
            );
        }
        plan
    }

    /// Whether a cycle's end depends on tags turning up.
    pub fn awaits_news(&self) -> bool {
        self.stable_set.is_some() || self.when_data_available
    }
}

/// As in the standard, zero is the same as unset.
fn time(key: &'static str, span: Option<Span>, flaws: &mut Flaws) -> Option<Span> {
    let span = span.filter(|&span| span > Span::ZERO)?;
    if span != Span::from_millis(span.millis()) && span != Span::MAX {
        flaws.add(
            key,
            format!("`{key}` must be a whole number of milliseconds"),
        );
    }
    Some(span)
}

pub(super) fn triggers(
    key: &'static str,
    uris: &[String],
    site: &Site,
    flaws: &mut Flaws,
) -> Vec<Trigger> {
    if uris.len() > MOST_TRIGGERS {
        flaws.add(
            key,
            format!("a list can have at most {MOST_TRIGGERS} triggers"),
        );
        return Vec::new();
    }
    let parse = |uri: &String| flaws.keep(key, Trigger::parse(uri, &site.ale.time_zone));
    uris.iter().filter_map(parse).collect()
}

fn selectors(spec: &Spec, tm_specs: &TmSpecs, flaws: &mut Flaws) -> Vec<Selector> {
    if !(1..=MOST_REPORTS).contains(&spec.reports.len()) {
        flaws.add(
            "reports",
            format!("a specification needs from 1 to {MOST_REPORTS} reports"),
        );
        return Vec::new();
    }
    let mut selectors = Vec::new();
    for (position, report) in spec.reports.iter().enumerate() {
        flaws.report = Some(position);
        if report.name.is_some()
            && spec.reports[..position]
                .iter()
                .any(|earlier| earlier.name == report.name)
        {
            flaws.add("name", format!("duplicate report name `{}`", report.name()));
        }
        selectors.push(Selector::compile(report, tm_specs, flaws));
    }
    flaws.report = None;
    selectors
}
