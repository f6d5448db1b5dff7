//! The whole engine as bytes, configuration included.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_site::{Invalid, Site, Source};

use super::eager_path::{self, EagerPath};
use super::stages::{self, Stages};
use super::{Engine, State};
use crate::actuate::{self, Actuator};

#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    source: Cow<'a, Source>,
    state: Cow<'a, State>,
    stages: stages::Saved<'a>,
    eager_path: eager_path::Saved<'a>,
    actuator: Cow<'a, actuate::State>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unrestorable {
    #[error("the snapshot is damaged: {0}")]
    Damaged(#[from] postcard::Error),
    #[error("the snapshot's configuration is not valid:\n{0}")]
    Configuration(#[from] Invalid),
}

impl Engine {
    pub fn snapshot(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.saved()).expect("engine state can always be written to memory")
    }

    /// What a snapshot is the stored form of. The large parts are borrowed.
    pub fn saved(&self) -> impl Serialize {
        Snapshot {
            source: Cow::Borrowed(&self.site.source),
            state: Cow::Borrowed(&self.state),
            stages: self.stages.save(),
            eager_path: self.eager_path.save(),
            actuator: Cow::Borrowed(self.actuator.state()),
        }
    }

    /// An engine that goes on exactly as the one that took the snapshot would have.
    pub fn restore(bytes: &[u8]) -> Result<Self, Unrestorable> {
        let snapshot: Snapshot<'_> = postcard::from_bytes(bytes)?;
        let site = Arc::new(Site::from_source(snapshot.source.into_owned())?);
        let stages = Stages::restore(&site, snapshot.stages);
        let eager_path = EagerPath::restore(&site, snapshot.eager_path);
        let actuator = Actuator::restore(&site, snapshot.actuator.into_owned());
        Ok(Self::assemble(
            site,
            snapshot.state.into_owned(),
            stages,
            eager_path,
            actuator,
        ))
    }
}
