//! Encoding stations: each gives the labels that are put before it the EPCs of its jobs.

mod encode;
mod jobs;
mod lamps;
mod order;
mod sharing;
mod task;
mod view;

use std::sync::{Arc, Mutex, PoisonError};

use ahash::HashMap;
use tagwarden_model::Name;
use tagwarden_model::text::{Printable, suggestion};
use tagwarden_site::{Encoder, Site};
use tagwarden_system::clock;
use tagwarden_system::trouble::Troubles;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::jobs::Jobs;
pub use self::jobs::{Job, JobState};
pub(crate) use self::order::parse_epc;
pub use self::order::{Request, Text};
use self::task::Task;
use self::view::Shared;
pub use self::view::{EncoderState, EncoderView, RecentAttempt};
use super::{Host, Ledger, LedgerError, Port, Refusal, Tags};

#[derive(Clone)]
pub struct Stations {
    host: Arc<dyn Host>,
    tags: Tags,
    ledger: Ledger,
    troubles: Troubles,
    shared: Arc<Mutex<HashMap<Name, Arc<Shared>>>>,
    /// A new job waits for the EPCs that command cycles are writing.
    admission: Arc<tokio::sync::RwLock<()>>,
}

impl Stations {
    pub(crate) fn new(host: Arc<dyn Host>, tags: Tags, ledger: Ledger, troubles: Troubles) -> Self {
        Self {
            host,
            tags,
            ledger,
            troubles,
            shared: Arc::default(),
            admission: Arc::default(),
        }
    }

    /// Runs the site's stations until `stop`, and starts them afresh when a reload changes them.
    pub async fn run(&self, mut sites: watch::Receiver<Arc<Site>>, stop: CancellationToken) {
        while !stop.is_cancelled() {
            let (plan, renew) = (plan_of(&sites.borrow_and_update()), stop.child_token());
            let tasks = (plan.iter().cloned())
                .map(|(encoder, ports)| Task::new(self.clone(), encoder, ports).run(renew.clone()));
            let changed = async {
                let waited =
                    renew.run_until_cancelled(sites.wait_for(|site| plan_of(site) != plan));
                match waited.await.map(|changed| changed.is_ok()) {
                    Some(false) => stop.cancelled().await,
                    _ => renew.cancel(),
                }
            };
            tokio::join!(futures_util::future::join_all(tasks), changed);
        }
    }

    /// Gives the job's id once it is stored.
    pub async fn submit(&self, encoder: &str, request: &Request) -> Result<String, Refusal> {
        let encoder = self.encoder(encoder)?;
        let id = request.id().map_err(Refusal::Invalid)?;
        let order = request.order(&encoder).map_err(Refusal::Invalid)?;
        let shared = self.shared(&encoder.name);
        let _admission = self.admission.write().await;
        // The station is woken from within, so that it is even if the caller has gone.
        self.with_jobs(&encoder, move |jobs| {
            shared.work.notify_one();
            jobs.add(id, &order, clock::now())
        })
        .await
    }

    pub async fn job(&self, encoder: &str, id: &str) -> Result<Job, Refusal> {
        self.one_job(encoder, id, |jobs, id| jobs.find(id)).await
    }

    /// A job that has ended stays as it is.
    pub async fn cancel(&self, encoder: &str, id: &str) -> Result<Job, Refusal> {
        self.one_job(encoder, id, |jobs, id| jobs.cancel(id)).await
    }

    pub async fn views(&self) -> Vec<EncoderView> {
        let mut views = Vec::new();
        for encoder in &self.host.site().encoders {
            let latest = (self.with_jobs(&encoder.clone().into(), |jobs| jobs.latest())).await;
            views.push(EncoderView {
                name: encoder.name.to_string(),
                // The station has met the same error, and gives it as its reason.
                jobs: latest.unwrap_or_default(),
                ..self.shared(&encoder.name).view().clone()
            });
        }
        views
    }

    async fn one_job(
        &self,
        encoder: &str,
        id: &str,
        work: fn(&mut Jobs<'_, '_>, &str) -> Result<Option<Job>, LedgerError>,
    ) -> Result<Job, Refusal> {
        let (encoder, wanted) = (self.encoder(encoder)?, id.to_owned());
        let found = self
            .with_jobs(&encoder, move |jobs| work(jobs, &wanted))
            .await?;
        let mut job = found.ok_or_else(|| {
            Refusal::NotFound(format!(
                "encoder `{}` has no job `{}`",
                encoder.name,
                Printable(id)
            ))
        })?;
        if job.state == JobState::Running {
            job.reason = self.shared(&encoder.name).view().reason.clone();
        }
        Ok(job)
    }

    async fn with_jobs<T, E>(
        &self,
        encoder: &Arc<Encoder>,
        work: impl FnOnce(&mut Jobs<'_, '_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
    {
        let encoder = Arc::clone(encoder);
        let work = move |documents: &mut super::Documents<'_>| {
            let encoder = &encoder;
            work(&mut Jobs { documents, encoder })
        };
        self.ledger.transact(work).await
    }

    fn encoder(&self, name: &str) -> Result<Arc<Encoder>, Refusal> {
        let site = self.host.site();
        let found = site.encoders.iter().find(|it| it.name == name);
        found.map(|it| it.clone().into()).ok_or_else(|| {
            let advice = suggestion(name, site.encoders.iter().map(|it| it.name.as_str()));
            let advice = advice.unwrap_or("the site has no `[[encoder]]`".into());
            Refusal::NotFound(format!(
                "there is no encoder `{}`; {advice}",
                Printable(name)
            ))
        })
    }

    fn shared(&self, encoder: &Name) -> Arc<Shared> {
        let mut all = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(all.entry(encoder.clone()).or_default())
    }
}

fn plan_of(site: &Site) -> Vec<(Encoder, Vec<Port>)> {
    let ports = |encoder: &Encoder| {
        encoder
            .antennas
            .iter()
            .map(|&it| Port::of(it, site))
            .collect()
    };
    site.encoders
        .iter()
        .map(|it| (it.clone(), ports(it)))
        .collect()
}
