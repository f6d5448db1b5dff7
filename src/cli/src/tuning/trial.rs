//! Replays of the same inputs under different settings.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use indicatif::ProgressBar;
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::{Antenna, Body, Fact, Name, Read, Record, Rssi, Time, Verdict};
use tagwarden_site::{Site, Source};
use tracing::subscriber::NoSubscriber;

use super::setting::{self, Change};
use crate::playback::Playback;
use crate::scoring::{Passage, Passed};

/// The inputs of a replay, in memory.
pub struct Inputs {
    arrivals: Vec<Arrival>,
    /// The times of the first read and the last.
    pub span: (Time, Time),
}

impl Inputs {
    /// A recording's own configurations and state are left out, as they would undo the settings
    /// that are being tried.
    pub fn hold(arrivals: impl Iterator<Item = Arrival>) -> anyhow::Result<Self> {
        /// About two gigabytes.
        const MOST: usize = 10_000_000;

        let is_wanted = |it: &Arrival| !matches!(it.input, Input::Reload(_) | Input::Restore(..));
        let arrivals = Vec::from_iter(arrivals.filter(is_wanted).take(MOST + 1));
        if arrivals.len() > MOST {
            bail!(
                "there are over {MOST} inputs, which is too many to hold; give a shorter stretch"
            );
        }
        let times = || reads(&arrivals).map(|(_, read)| read.time);
        let Some(span) = times().min().zip(times().max()) else {
            bail!("the inputs have no reads, so there is nothing to tune on");
        };
        Ok(Self { arrivals, span })
    }

    /// The strengths that some antennas heard, sorted, or `None` if they heard nothing.
    pub fn strengths(&self, site: &Site, antennas: &[Antenna]) -> Option<Vec<Rssi>> {
        let is_theirs = |(reader, read): &(&Name, &Read)| {
            (antennas.iter())
                .any(|it| it.port == read.antenna && site.reader(it.reader).name == **reader)
        };
        let mut heard = reads(&self.arrivals).filter(is_theirs).peekable();
        heard.peek()?;
        let mut strengths = Vec::from_iter(heard.filter_map(|(_, read)| read.rssi));
        strengths.sort_unstable();
        Some(strengths)
    }
}

fn reads(arrivals: &[Arrival]) -> impl Iterator<Item = (&Name, &Read)> {
    let reports = arrivals.iter().filter_map(|arrival| match &arrival.input {
        Input::Reads { reader, reads } => Some(reads.iter().map(move |read| (reader, read))),
        _ => None,
    });
    reports.flatten()
}

/// What one replay concluded at each portal or place, in order.
#[derive(Default)]
pub struct Results {
    pub passed: BTreeMap<Name, Vec<Passed>>,
    pub verdicts: BTreeMap<Name, Vec<Verdict>>,
}

impl Results {
    fn note(&mut self, record: &Record) {
        if let Body::Verdict(verdict) = &record.body {
            let verdicts = self.verdicts.entry(verdict.at.clone()).or_default();
            verdicts.push(Verdict::clone(verdict));
        } else if let Body::Event(event) = &record.body
            && let Fact::Passed {
                tag,
                portal,
                direction,
                ..
            } = &event.fact
        {
            self.passed.entry(portal.clone()).or_default().push(Passed {
                passage: Passage {
                    epc: tag.clone(),
                    portal: portal.clone(),
                    direction: *direction,
                },
                since: event.since,
                time: event.time,
            });
        }
    }
}

pub struct Bench<'a> {
    pub site: &'a Site,
    pub inputs: &'a Inputs,
}

impl Bench<'_> {
    pub fn run(&self, changes: &[Change]) -> anyhow::Result<Results> {
        let mut playback = Playback::new(Arc::new(self.site_with(changes)?));
        let mut results = Results::default();
        let mut note = |records: &[Record]| {
            records.iter().for_each(|record| results.note(record));
            Ok(())
        };
        for arrival in &self.inputs.arrivals {
            playback.take(arrival.clone(), &mut note)?;
        }
        playback.finish(Input::End, &mut note)?;
        Ok(results)
    }

    /// The engine's warnings would be the same each time, or about settings that nobody will use.
    pub fn run_quietly(&self, changes: &[Change]) -> anyhow::Result<Results> {
        tracing::subscriber::with_default(NoSubscriber::default(), || self.run(changes))
    }

    /// Runs each trial, on all cores, and keeps what `digest` makes of its results.
    pub fn run_all<T: Send>(
        &self,
        trials: &[Vec<Change>],
        digest: impl Fn(&Results) -> T + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let bar = ProgressBar::new(trials.len() as u64);
        let run = |changes: &Vec<Change>| {
            let results = self.run_quietly(changes)?;
            bar.inc(1);
            anyhow::Ok(digest(&results))
        };
        let digests = std::thread::scope(|scope| {
            let shares = trials.chunks(trials.len().div_ceil(cores).max(1));
            let start = |share| scope.spawn(move || Vec::from_iter(<[_]>::iter(share).map(run)));
            let threads = Vec::from_iter(shares.map(start)).into_iter();
            threads
                .flat_map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|it| std::panic::resume_unwind(it))
                })
                .collect()
        });
        bar.finish_and_clear();
        digests
    }

    /// Rules and outputs come after passages and verdicts, so they would only cost time.
    fn site_with(&self, changes: &[Change]) -> anyhow::Result<Site> {
        let source = Source {
            text: setting::rewrite(self.site, changes)?,
            ..self.site.source.clone()
        };
        let site = Site::from_source(source)
            .map_err(|invalid| anyhow!("a setting that was tried is not valid:\n{invalid}"))?;
        Ok(site.without_rules_or_reports())
    }
}
