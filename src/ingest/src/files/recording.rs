//! A recording, replayed under the configuration that the user gives.
//!
//! If the recorded run had that configuration at any time, the replay follows the run exactly,
//! reloads and all. Otherwise the user is asking what another configuration would have made of
//! the same input, and gets that one throughout.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use tagwarden_engine::Engine;
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::Time;
use tagwarden_site::{Site, Source};
use tagwarden_store::recording::Recording;

use super::Arrivals;
use super::faults::FileFaults;

pub fn arrivals(
    bytes: Box<dyn Read>,
    path: Option<&Path>,
    site: &Site,
    faults: FileFaults,
) -> anyhow::Result<Arrivals> {
    let (opening, recording) = Recording::open(BufReader::new(bytes))?;
    let opens_as_given = opening.source.says_the_same_as(&site.source);
    let follows_the_run = opens_as_given || path.is_some_and(|path| reloads(path, &site.source));

    let mut prelude = Vec::new();
    if opening.resumed_from.is_some() || (follows_the_run && !opens_as_given) {
        // Tried here, where failing can refuse the file.
        Engine::restore(&opening.snapshot)?;
        prelude.push(Input::Restore(opening.snapshot));
        if !follows_the_run {
            prelude.push(Input::Reload(site.source.clone().into()));
        }
    }
    let at = opening.resumed_from.unwrap_or(Time::MIN);
    let recorded = recording
        .filter_map(move |arrival| arrival.map_err(|error| faults.file(error)).ok())
        .filter(move |arrival| follows_the_run || !matches!(arrival.input, Input::Reload(_)));
    let prelude = prelude.into_iter().map(move |input| Arrival { at, input });
    Ok(Box::new(prelude.chain(recorded)))
}

/// Whether the recording has a reload to `source`. Its faults are left to the real reading.
fn reloads(path: &Path, source: &Source) -> bool {
    let file = File::open(path).map(BufReader::new);
    let Some((_, recording)) = file.ok().and_then(|file| Recording::open(file).ok()) else {
        return false;
    };
    recording.flatten().any(
        |arrival| matches!(arrival.input, Input::Reload(other) if other.says_the_same_as(source)),
    )
}
