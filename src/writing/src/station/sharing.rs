//! Keeps a command cycle from giving an EPC to a label that a station encodes.

use std::sync::Arc;

use tokio::sync::RwLockReadGuard;

use super::{Stations, plan_of};
use crate::{Found, LedgerError};

impl Stations {
    /// Refuses, with the reason, if a station has encoded the tag or may be about to. Otherwise no
    /// station takes a job until the guard is dropped.
    ///
    /// Several antennas can hear one tag, so every station at the tag's reader counts.
    pub(crate) async fn keep_off(&self, tag: &Found) -> Result<RwLockReadGuard<'_, ()>, String> {
        let guard = self.admission.read().await;
        for (encoder, ports) in plan_of(&self.host.site()) {
            if ports.iter().all(|port| port.reader != tag.port.reader) {
                continue;
            }
            let (encoder, tag) = (Arc::new(encoder), tag.clone());
            let hindrance = self.with_jobs(&encoder, move |jobs| {
                Ok::<_, LedgerError>(if jobs.running()?.is_some() || jobs.attempt()?.is_some() {
                    Some(format!("encoder `{}` has a job", jobs.encoder.name))
                } else {
                    (jobs.has_encoded(&tag)?).then(|| "the tag is already encoded".into())
                })
            });
            if let Some(why) = hindrance.await.map_err(|error| error.to_string())? {
                return Err(format!("{why}, and no label is to be given two EPCs"));
            }
        }
        Ok(guard)
    }
}
