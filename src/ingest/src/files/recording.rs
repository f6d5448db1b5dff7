//! A recording, replayed under the configuration that the user gives.
//!
//! If the recorded run had that configuration at any time, the replay follows the run exactly,
//! reloads and all. Otherwise the user is asking what another configuration would have made of
//! the same input, and gets that one throughout.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use tagwarden_engine::Engine;
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::Time;
use tagwarden_site::Site;
use tagwarden_store::recording::Recording;

use super::Arrivals;
use super::faults::FileFaults;

pub fn arrivals(
    bytes: Box<dyn Read>,
    path: Option<&Path>,
    site: &Arc<Site>,
    faults: FileFaults,
) -> anyhow::Result<Arrivals> {
    let (opening, recording) = Recording::open(BufReader::new(bytes), site)?;
    let opens_as_given = opening.site.source.says_the_same_as(&site.source);
    let follows_the_run = opens_as_given || path.is_some_and(|path| reloads(path, site));

    let mut prelude = Vec::new();
    if opening.resumed_from.is_some() || (follows_the_run && !opens_as_given) {
        // Tried here, where failing can refuse the file.
        Engine::restore(Arc::clone(&opening.site), &opening.checkpoint)?;
        prelude.push(Input::Restore(opening.site, opening.checkpoint.into()));
        if !follows_the_run {
            prelude.push(Input::Reload(Arc::clone(site)));
        }
    }
    let at = opening.resumed_from.unwrap_or(Time::MIN);
    let recorded = recording
        .filter_map(move |arrival| arrival.map_err(|error| faults.file(error)).ok())
        .filter(move |arrival| follows_the_run || !matches!(arrival.input, Input::Reload(_)));
    let prelude = prelude.into_iter().map(move |input| Arrival { at, input });
    Ok(Arrivals::new(prelude.chain(recorded).fuse()))
}

/// Whether the recording has a reload to `site`. Its faults are left to the real reading.
fn reloads(path: &Path, site: &Arc<Site>) -> bool {
    let file = File::open(path).map(BufReader::new);
    let Some((_, recording)) = file.ok().and_then(|file| Recording::open(file, site).ok()) else {
        return false;
    };
    recording.flatten().any(
        |arrival| matches!(arrival.input, Input::Reload(other) if other.source.says_the_same_as(&site.source)),
    )
}
