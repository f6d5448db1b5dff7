//! The calls about specifications.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagwarden_model::Name;
use tagwarden_site::ale::cc::{CcReports, CcSpec, DataType, Parameters, Termination};
use tagwarden_site::ale::fault::{check_name, check_room};
use tagwarden_site::ale::trigger::Stimulus;
use tagwarden_site::ale::{Exception, Fault, Target};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard, Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::error;

use super::run::{Poll, Run, stopping, unfit};
use super::subscriber::Subscriber;
use super::{Context, Host, Store, Stores};
use crate::Writing;

const KIND: &str = "ale-spec";
const MOST_SPECS: usize = 256;
const MOST_SUBSCRIPTIONS: usize = 64;
/// Each holds a connection, as the reading API's do.
const MOST_POLLS: usize = 32;
/// How long a stop waits for the tags in hand, and for the reports on them to be sent.
const GRACE: Duration = Duration::from_millis(2500);

type Defined = BTreeMap<Name, Arc<Run>>;

/// A spec in the ledger.
#[derive(Serialize, Deserialize)]
struct Definition {
    spec: Arc<CcSpec>,
    subscribers: Vec<String>,
}

/// Only a poll or an immediate may be dropped before it has answered. Any other call could leave
/// the ledger and the runs at odds.
pub struct Service {
    context: Arc<Context>,
    /// `None` until it has been read from the ledger. It is held throughout a change.
    defined: Mutex<Option<Defined>>,
    /// Those of polls with parameters and of immediates too.
    runs: std::sync::Mutex<Vec<Weak<Run>>>,
    polls: Semaphore,
    tasks: TaskTracker,
    /// Of the subscribers, which a stop does not wait for without end.
    senders: std::sync::Mutex<Vec<AbortOnDropHandle<()>>>,
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service {
    pub fn new(host: Arc<dyn Host>, writing: &Writing) -> Self {
        let context = Context {
            host,
            tags: writing.tags.clone(),
            stations: writing.stations.clone(),
            stores: Stores(writing.ledger.clone()),
        };
        Self {
            context: Arc::new(context),
            defined: Mutex::default(),
            runs: std::sync::Mutex::default(),
            polls: Semaphore::new(MOST_POLLS),
            tasks: TaskTracker::new(),
            senders: std::sync::Mutex::default(),
        }
    }

    /// Resumes the cycles that have subscribers, and ends all cycles at the `stop`.
    pub async fn serve(&self, stop: CancellationToken) {
        self.start().await;
        stop.cancelled().await;
        self.stop().await;
    }

    pub(super) async fn start(&self) {
        if let Err(Fault { reason, .. }) = self.defined().await {
            error!(reason, "the CCSpecs cannot be read, so none runs");
        }
    }

    pub(super) async fn stop(&self) {
        let mut defined = self.defined.lock().await;
        self.tasks.close();
        defined.take();
        drop(defined);
        (self.runs().iter()).for_each(|run| run.close(Termination::Unrequest));
        let _ = tokio::time::timeout(GRACE, self.tasks.wait()).await;
        lock(&self.senders).clear();
    }

    pub fn stores(&self) -> &Stores {
        &self.context.stores
    }

    pub fn fire(&self, stimulus: &Stimulus) {
        (self.runs().iter()).for_each(|run| run.fire(stimulus.clone()));
    }

    pub async fn names(&self) -> Result<Vec<String>, Fault> {
        Ok(self.defined().await?.keys().map(Name::to_string).collect())
    }

    pub async fn spec(&self, name: &str) -> Result<Arc<CcSpec>, Fault> {
        Ok(Arc::clone(&find(&*self.defined().await?, name)?.spec))
    }

    pub async fn subscribers(&self, name: &str) -> Result<Vec<String>, Fault> {
        Ok(find(&*self.defined().await?, name)?.subscribers())
    }

    pub async fn define(&self, name: Name, spec: CcSpec) -> Result<(), Fault> {
        let (mut defined, spec) = (self.defined().await?, Arc::new(spec));
        check_name(&name, Exception::CcSpecValidation)?;
        if defined.contains_key(&name) {
            return Err(Exception::DuplicateName
                .because(format!("there is already a specification named `{name}`")));
        }
        self.check(&spec, Arc::default()).await?;
        check_room(defined.len(), MOST_SPECS, "specifications")?;
        self.store(&name, &spec, Vec::new()).await?;
        defined.insert(name.clone(), self.run_defined(name, spec));
        Ok(())
    }

    /// No tag is touched for the spec once this has returned.
    pub async fn undefine(&self, name: Name) -> Result<(), Fault> {
        let mut defined = self.defined().await?;
        find(&defined, &name)?;
        let key = name.clone();
        (self.stores().transact(move |it| Ok(it.remove(KIND, &key)?))).await?;
        defined.remove(&name);
        let mut runs = self.runs();
        runs.retain(|run| run.name == name);
        runs.iter().for_each(|run| run.close(Termination::Undefine));
        drop(defined);
        for run in runs {
            run.settle().await;
        }
        Ok(())
    }

    pub async fn subscribe(&self, name: Name, uri: String) -> Result<(), Fault> {
        let defined = self.defined().await?;
        let run = find(&defined, &name)?;
        Target::parse(&uri, &self.context.host.site().ale)?;
        forbid_parameters(&run.spec)?;
        let mut uris = run.subscribers();
        if uris.contains(&uri) {
            return Err(Exception::DuplicateSubscription
                .because(format!("`{uri}` already subscribes to `{name}`")));
        }
        let taken = defined.values().map(|it| it.subscribers().len()).sum();
        check_room(taken, MOST_SUBSCRIPTIONS, "subscriptions")?;
        self.check(&run.spec, Arc::default()).await.map_err(unfit)?;
        uris.push(uri.clone());
        self.store(&name, &run.spec, uris).await?;
        self.add_subscriber(run, uri);
        Ok(())
    }

    /// If nobody else wants the spec's reports, no tag is touched for it once this has returned.
    pub async fn unsubscribe(&self, name: Name, uri: String) -> Result<(), Fault> {
        let defined = self.defined().await?;
        let run = Arc::clone(find(&defined, &name)?);
        Target::check_syntax(&uri)?;
        let mut uris = run.subscribers();
        if uris.extract_if(.., |it| *it == uri).count() == 0 {
            return Err(Exception::NoSuchSubscriber
                .because(format!("`{uri}` does not subscribe to `{name}`")));
        }
        self.store(&name, &run.spec, uris).await?;
        run.unsubscribe(&uri);
        drop(defined);
        run.settle().await;
        Ok(())
    }

    /// Polls share a cycle, unless the spec has parameters.
    pub async fn poll(
        &self,
        name: Name,
        given: Vec<(String, String)>,
    ) -> Result<Arc<CcReports>, Fault> {
        let _permit = self.admit_poll()?;
        let defined = self.defined().await?;
        let run = find(&defined, &name)?;
        let parameters = Arc::new(parameters(&run.spec, given)?);
        (self.check(&run.spec, Arc::clone(&parameters)).await).map_err(unfit)?;
        let poll = match parameters.is_empty() {
            true => run.poll(),
            false => self.run_once(name, Arc::clone(&run.spec), parameters),
        };
        drop(defined);
        poll.answer().await
    }

    pub async fn immediate(&self, spec: CcSpec) -> Result<Arc<CcReports>, Fault> {
        let _permit = self.admit_poll()?;
        let (defined, spec) = (self.defined().await?, Arc::new(spec));
        self.check(&spec, Arc::default()).await?;
        forbid_parameters(&spec)?;
        let poll = self.run_once(Name::default(), spec, Arc::default());
        drop(defined);
        poll.answer().await
    }

    /// Gives what was left in a cache.
    pub async fn undefine_store(&self, store: Store, name: Name) -> Result<Vec<String>, Fault> {
        let _defined = self.defined().await?;
        self.check_unused(&name, |spec| {
            spec.sources(store.data_type()).any(|it| it == name)
        })?;
        self.stores().undefine(store, name).await
    }

    /// Refuses to let the thing of this `name` go while a spec `uses` it.
    pub fn check_unused(&self, name: &str, uses: impl Fn(&CcSpec) -> bool) -> Result<(), Fault> {
        let Some(run) = self.runs().into_iter().find(|run| uses(&run.spec)) else {
            return Ok(());
        };
        Err(Exception::InUse.because(match run.name.as_str() {
            "" => format!("`{name}` is used by an immediate"),
            user => format!("`{name}` is used by the CCSpec `{user}`"),
        }))
    }

    async fn defined(&self) -> Result<MappedMutexGuard<'_, Defined>, Fault> {
        let mut defined = self.defined.lock().await;
        if self.tasks.is_closed() {
            return Err(stopping());
        }
        if defined.is_none() {
            *defined = Some(self.load().await?);
        }
        Ok(MutexGuard::map(defined, Option::get_or_insert_default))
    }

    async fn load(&self) -> Result<Defined, Fault> {
        let stored = self.stores().transact(|ledger| {
            let mut stored = Vec::new();
            for name in ledger.names(KIND)? {
                let definition = ledger.get::<Definition>(KIND, &name)?;
                stored.extend(definition.map(|it| (Name::from(name), it)));
            }
            Ok(stored)
        });
        let mut defined = Defined::new();
        for (name, Definition { spec, subscribers }) in stored.await? {
            let run = self.run_defined(name.clone(), spec);
            (subscribers.into_iter()).for_each(|uri| self.add_subscriber(&run, uri));
            defined.insert(name, run);
        }
        Ok(defined)
    }

    async fn store(
        &self,
        name: &Name,
        spec: &Arc<CcSpec>,
        subscribers: Vec<String>,
    ) -> Result<(), Fault> {
        let (name, spec) = (name.clone(), Arc::clone(spec));
        let definition = Definition { spec, subscribers };
        (self
            .stores()
            .transact(move |it| Ok(it.put(KIND, &name, &definition)?)))
        .await
    }

    async fn check(&self, spec: &Arc<CcSpec>, parameters: Arc<Parameters>) -> Result<(), Fault> {
        let plan = self.context.host.plan(Arc::clone(spec), parameters).await?;
        self.stores().check(&plan).await
    }

    fn admit_poll(&self) -> Result<SemaphorePermit<'_>, Fault> {
        self.polls.try_acquire().map_err(|_| {
            Exception::Implementation.because(format!("{MOST_POLLS} polls are already waiting"))
        })
    }

    fn runs(&self) -> Vec<Arc<Run>> {
        let runs = lock(&self.runs);
        (runs.iter().filter_map(Weak::upgrade))
            .filter(|run| !run.is_closed())
            .collect()
    }

    fn new_run(&self, name: Name, spec: Arc<CcSpec>, parameters: Arc<Parameters>) -> Arc<Run> {
        let run = Arc::new(Run::new(name, spec, parameters, &self.context.host.site()));
        let mut runs = lock(&self.runs);
        runs.retain(|it| it.strong_count() > 0);
        runs.push(Arc::downgrade(&run));
        run
    }

    fn run_defined(&self, name: Name, spec: Arc<CcSpec>) -> Arc<Run> {
        let run = self.new_run(name, spec, Arc::default());
        (self.tasks).spawn(Arc::clone(&run).work(Arc::clone(&self.context), false));
        run
    }

    fn run_once(&self, name: Name, spec: Arc<CcSpec>, parameters: Arc<Parameters>) -> Poll {
        let run = self.new_run(name, spec, parameters);
        let poll = run.poll();
        self.tasks.spawn(run.work(Arc::clone(&self.context), true));
        poll
    }

    fn add_subscriber(&self, run: &Run, uri: String) {
        let host = Arc::clone(&self.context.host);
        let (subscriber, sending) = Subscriber::new(&run.name, uri.clone(), host);
        let mut senders = lock(&self.senders);
        senders.retain(|it| !it.is_finished());
        senders.push(AbortOnDropHandle::new(self.tasks.spawn(sending)));
        run.subscribe(uri, subscriber);
    }
}

fn find<'a>(defined: &'a Defined, name: &str) -> Result<&'a Arc<Run>, Fault> {
    (defined.get(&Name::new(name)))
        .ok_or_else(|| Exception::NoSuchName.because(format!("no specification is named `{name}`")))
}

fn forbid_parameters(spec: &CcSpec) -> Result<(), Fault> {
    match spec.sources(DataType::Parameter).next() {
        Some(name) => Err(Exception::ParameterForbidden.because(format!(
            "the spec has the parameter `{name}`, which only a poll can give"
        ))),
        None => Ok(()),
    }
}

/// Those that the spec has no use for are passed over.
fn parameters(spec: &CcSpec, given: Vec<(String, String)>) -> Result<Parameters, Fault> {
    let refuse =
        |name: &str, flaw| Exception::Parameter.because(format!("parameter `{name}` {flaw}"));
    let mut all = Parameters::new();
    for (name, value) in given {
        if all.insert(name.clone(), value).is_some() {
            return Err(refuse(&name, "is given twice"));
        }
    }
    let used = spec.sources(DataType::Parameter).map(|name| {
        let value = all.get(name).ok_or_else(|| refuse(name, "is missing"))?;
        Ok((name.into(), value.clone()))
    });
    used.collect()
}
