//! What ALE's writing API is given of the daemon.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tagwarden_engine::Engine;
use tagwarden_model::{Body, Fact, Status, Time};
use tagwarden_output::{Failure, deliver_document};
use tagwarden_site::Site;
use tagwarden_site::ale::cc::plan::Plan;
use tagwarden_site::ale::cc::{CcSpec, Parameters};
use tagwarden_site::ale::trigger::Stimulus;
use tagwarden_site::ale::{Exception, Fault};
use tagwarden_system::clock;
use tagwarden_system::trouble::{Kind, Troubles};
use tagwarden_writing::Writing;
use tagwarden_writing::ale::{Host, Service, Undelivered};
use tokio::sync::watch;

use super::Unavailable;
use super::handle::WeakHandle;

struct CycleHost {
    daemon: WeakHandle,
    sites: watch::Receiver<Arc<Site>>,
    troubles: Troubles,
}

pub fn service(
    writing: &Writing,
    daemon: WeakHandle,
    sites: watch::Receiver<Arc<Site>>,
    troubles: Troubles,
) -> Service {
    let host = CycleHost {
        daemon,
        sites,
        troubles,
    };
    Service::new(Arc::new(host), writing)
}

impl Host for CycleHost {
    fn site(&self) -> Arc<Site> {
        Arc::clone(&self.sites.borrow())
    }

    fn now(&self) -> Time {
        clock::now()
    }

    fn troubles(&self) -> &Troubles {
        &self.troubles
    }

    fn plan(
        &self,
        spec: Arc<CcSpec>,
        parameters: Arc<Parameters>,
    ) -> BoxFuture<'_, Result<Plan, Fault>> {
        let compile = move |engine: &Engine| {
            let directory = engine.ale_directory();
            let readers = directory.readers(engine.site());
            Plan::compile(&spec, &parameters, readers, directory.tm_specs())
        };
        let plan = async {
            let daemon = self.daemon.upgrade().ok_or(Unavailable::Stopping)?;
            daemon.inspect(compile).await
        };
        let unavailable = |cause: Unavailable| Exception::Implementation.because(cause.to_string());
        plan.map(move |plan| plan.map_err(unavailable)?).boxed()
    }

    fn follow<'a>(&'a self, fire: &'a (dyn Fn(Stimulus) + Sync)) -> BoxFuture<'a, ()> {
        let (records, since) = (self.daemon.upgrade().map(|it| it.subscribe()), clock::now());
        Box::pin(async move {
            let Some(mut records) = records else { return };
            while let Some(live) = records.next().await {
                if live.missed > 0 {
                    self.troubles.lose(live.missed, |count| {
                        Kind::Overload.trouble(
                            "command cycles",
                            format!("the triggers of command cycles missed {count} records"),
                            "lessen the load; a cycle may not have started or stopped",
                        )
                    });
                }
                (live
                    .records
                    .iter()
                    .filter_map(|it| stimulus(&it.body, since)))
                .for_each(fire);
            }
        })
    }

    fn deliver<'a>(
        &'a self,
        uri: &'a str,
        document: String,
    ) -> BoxFuture<'a, Result<(), Undelivered>> {
        let delivery = async move { deliver_document(uri, &self.site(), document).await };
        let undelivered = |failure| match failure {
            Failure::Retry { reason, .. } | Failure::Broke(reason) => Undelivered::ForNow(reason),
            Failure::Refused(reason) | Failure::TooLarge(reason) => Undelivered::ForGood(reason),
            Failure::Closed => Undelivered::ForGood("it takes no more".into()),
        };
        delivery.map(move |it| it.map_err(undelivered)).boxed()
    }
}

/// What happened earlier, or is being caught up with, was about tags that may have gone since.
fn stimulus(body: &Body, since: Time) -> Option<Stimulus> {
    match body {
        Body::Event(event) if event.time >= since && !event.delayed => match &event.fact {
            Fact::Gpi { input, level } => Some(Stimulus::Gpi(input.clone(), *level)),
            _ => None,
        },
        Body::Detection(it) if it.status == Status::Confirmed => {
            (it.end >= since && !it.is_delayed()).then(|| Stimulus::Rule(it.rule.clone()))
        }
        _ => None,
    }
}
