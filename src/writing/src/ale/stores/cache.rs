//! EPC caches, which hand out each EPC once.

use std::collections::VecDeque;

use tagwarden_epc::Epc;
use tagwarden_model::Name;
use tagwarden_site::ale::fault::check_room;
use tagwarden_site::ale::{Exception, Fault};

use super::series::Series;
use super::{Store, Stored, Stores, bad_pattern};
use crate::Documents;
use crate::issued::issue;

const MOST_PATTERNS: usize = 1000;
/// How many used EPCs one transaction passes over, so that others get their turn.
const MOST_SKIPPED: usize = 10_000;

pub(super) type Cache = VecDeque<Series>;

impl Stores {
    pub async fn define_cache(&self, name: Name, patterns: Vec<String>) -> Result<(), Fault> {
        self.transact(move |ledger| {
            Store::Cache.create(ledger, &name, &Cache::new())?;
            replenish(ledger, &name, &patterns)
        })
        .await
    }

    pub async fn replenish(&self, name: Name, patterns: Vec<String>) -> Result<(), Fault> {
        self.transact(move |it| replenish(it, &name, &patterns))
            .await
    }

    pub async fn cache_contents(&self, name: Name) -> Result<Vec<String>, Fault> {
        self.transact(move |it| Ok(shown(&Store::Cache.get(it, &name)?)))
            .await
    }

    /// Gives what was left.
    pub async fn deplete(&self, name: Name) -> Result<Vec<String>, Fault> {
        self.transact(move |ledger| {
            let left = Store::Cache.get(ledger, &name)?;
            ledger.put(Store::Cache.kind(), &name, &Cache::new())?;
            Ok(shown(&left))
        })
        .await
    }

    /// It is on disk as used when this returns. Those that anything has used before are passed over.
    pub(super) async fn next_epc(&self, name: &Name) -> Result<Option<Epc>, Fault> {
        loop {
            let name = name.clone();
            let (epc, is_empty) = self.transact(move |it| take_epc(it, &name)).await?;
            if epc.is_some() || is_empty {
                return Ok(epc);
            }
        }
    }
}

/// Also tells whether the cache is now empty.
fn take_epc(ledger: &mut Documents<'_>, name: &str) -> Stored<(Option<Epc>, bool)> {
    ledger.vouch()?;
    let mut cache: Cache = Store::Cache.get(ledger, name)?;
    let mut taken = None;
    for _ in 0..MOST_SKIPPED {
        let Some(series) = cache.pop_front() else {
            break;
        };
        let (epc, rest) =
            (series.split_first()).map_err(|it| Exception::Implementation.because(it))?;
        rest.into_iter().for_each(|rest| cache.push_front(rest));
        if issue(ledger, &epc)? {
            taken = Some(epc);
            break;
        }
    }
    ledger.put(Store::Cache.kind(), name, &cache)?;
    Ok((taken, cache.is_empty()))
}

fn replenish(ledger: &mut Documents<'_>, name: &str, patterns: &[String]) -> Stored<()> {
    let mut cache: Cache = Store::Cache.get(ledger, name)?;
    for pattern in patterns {
        check_room(cache.len(), MOST_PATTERNS, "patterns in a cache")?;
        cache.push_back(pattern.parse().map_err(|it| bad_pattern(pattern, it))?);
    }
    ledger.vouch()?;
    Ok(ledger.put(Store::Cache.kind(), name, &cache)?)
}

pub(super) fn shown(cache: &Cache) -> Vec<String> {
    cache.iter().map(Series::to_string).collect()
}
