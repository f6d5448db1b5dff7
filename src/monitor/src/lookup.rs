//! Finds the one tag that a person means, and gathers what is known of it.

use std::collections::BTreeSet;

use ahash::HashSet;
use tagwarden_daemon::Unavailable;
use tagwarden_engine::Engine;
use tagwarden_epc::{self as epc, Epc};
use tagwarden_history::{Search, Stored, Term};
use tagwarden_model::text::alternatives;
use tagwarden_site::Catalog;

use super::tag::{Known, MOST_RECORDS, TagReport, is_of_a_companion};
use super::{Monitor, Recent, TagMatcher};

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    NotATag(#[from] epc::Error),
    #[error("no reader has heard this tag lately, and the history has no event of it")]
    Unknown,
    #[error("that could be {0}")]
    Ambiguous(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Monitor {
    /// While the history cannot be read, the answer has only the recent past.
    pub async fn look_up(&self, text: &str) -> Result<TagReport, LookupError> {
        let (site, history) = (self.daemon.site(), self.daemon.history());
        let wanted = TagMatcher::new(text, &site.catalog)?;
        let found = self.tags_meant(&wanted).await;
        let (meant, guesses) = (only_tag(found, &wanted, &site.catalog)?, wanted.encodings());
        let explain = move |engine: &Engine| explain(engine, meant, guesses);
        let (epc, known) = self.daemon.inspect(explain).await??;

        let (own, search) = (
            epc.clone(),
            Search {
                terms: vec![vec![Term::tag(&epc.key())]],
                newest_first: true,
                ..Search::default()
            },
        );
        let is_own = move |it: &Stored| !is_of_a_companion(&it.record, &own);
        let stored = history.read_on(move |it| it.records(&search, None, MOST_RECORDS, is_own));
        let stored = stored.await.map(|page| page.items).unwrap_or_default();
        let report = move |recent: &Recent| TagReport::new(site, epc, known, recent, stored);
        Ok(self.search(report).await)
    }

    /// Those that have been heard lately, or else those that the history knows.
    pub async fn tags_meant(&self, wanted: &TagMatcher) -> BTreeSet<Epc> {
        let (one, other) = (wanted.clone(), wanted.clone());
        let mut tags = self.search(move |recent| heard_lately(recent, &one)).await;
        let stored = self
            .daemon
            .history()
            .read(move |it| other.tags_in(it))
            .await;
        if !tags.iter().any(|it| wanted.is_exactly(it)) {
            tags.extend(stored.unwrap_or_default());
        }
        tags
    }
}

pub(super) fn heard_lately(recent: &Recent, wanted: &TagMatcher) -> BTreeSet<Epc> {
    let distinct: HashSet<&Epc> = recent.tags().collect();
    distinct
        .into_iter()
        .filter(|epc| wanted.is(epc))
        .cloned()
        .collect()
}

pub(super) fn only_tag(
    mut found: BTreeSet<Epc>,
    wanted: &TagMatcher,
    catalog: &Catalog,
) -> Result<Option<Epc>, LookupError> {
    if found.iter().any(|it| wanted.is_exactly(it)) {
        found.retain(|it| wanted.is_exactly(it));
    }
    if found.len() <= 1 {
        return Ok(found.pop_first());
    }
    wanted
        .bits()
        .filter(|epc| found.contains(epc))
        .map(Some)
        .ok_or_else(|| {
            let name = |epc: &Epc| match catalog.unique_label(epc) {
                label if label == epc.to_string() => label,
                label => format!("{epc}, {label}"),
            };
            let names = Vec::from_iter(found.iter().take(TagMatcher::MOST).map(name));
            LookupError::Ambiguous(alternatives(names.iter().map(String::as_str)))
        })
}

/// What the engine knows of the tag that is `meant`, or else of the first guess that it knows.
pub(super) fn explain(
    engine: &Engine,
    meant: Option<Epc>,
    guesses: Vec<Epc>,
) -> Result<(Epc, Known), LookupError> {
    let known = |epc: Epc| {
        let known = Known {
            located: engine.locator().explain(&epc).unwrap_or_default(),
            memory: engine.memories().of(&epc).cloned(),
            chips: engine.memories().chips(&epc).to_vec(),
        };
        (epc, known)
    };
    let mut guesses = guesses.into_iter().map(known);
    (meant.map(known))
        .or_else(|| guesses.find(|(_, it)| *it != Known::default()))
        .ok_or(LookupError::Unknown)
}
