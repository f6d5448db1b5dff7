//! What stands in for the daemon and its reader.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use tagwarden_epc::Epc;
use tagwarden_model::{
    Access, AccessEnd, AccessFailure, Accessed, Answer, Encoded, Name, Operation, OutputChange,
    Span, Time, Words,
};
use tagwarden_site::Site;
use tagwarden_site::ale::cc::plan::Plan;
use tagwarden_site::ale::cc::{CcSpec, Parameters};
use tagwarden_site::ale::trigger::Stimulus;
use tagwarden_site::ale::{Fault, Readers, TmSpecs, xml};
use tagwarden_system::trouble::Troubles;
use tokio::time::{Instant, sleep};

use crate::Writing;
use crate::ale::{Host, Service, Undelivered};

/// A reader with one antenna, and a subscriber.
pub struct Bench {
    began: Instant,
    troubles: Troubles,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// The four banks of each.
    pub tags: Vec<[Vec<u16>; 4]>,
    pub writes: usize,
    /// Writes stop after their first word.
    pub is_weak: bool,
    pub is_reader_down: bool,
    pub is_protected: bool,
    pub is_subscriber_down: bool,
    pub delivered: Vec<String>,
}

fn epc_of(tag: &[Vec<u16>; 4]) -> Epc {
    Epc::from_bytes(&Words(tag[1][2..8].into()).to_bytes())
}

impl State {
    fn operate(&mut self, tag: usize, operation: &Operation) -> Result<Words, AccessFailure> {
        match operation {
            &Operation::Read {
                bank, first, count, ..
            } => {
                let words = self.tags[tag][bank as usize].get(first.into()..(first + count).into());
                Ok(Words(words.ok_or(AccessFailure::Overrun)?.into()))
            }
            Operation::Write {
                bank, first, words, ..
            } => {
                self.writes += 1;
                let held = &mut self.tags[tag][*bank as usize][usize::from(*first)..];
                let count = if self.is_weak { 1 } else { words.0.len() };
                held[..count].copy_from_slice(&words.0[..count]);
                (!self.is_weak)
                    .then(Words::default)
                    .ok_or(AccessFailure::WeakPower)
            }
            _ => Err(AccessFailure::Reader),
        }
    }

    fn access(&mut self, access: &Access) -> Accessed {
        let mut accessed = Accessed::default();
        if self.is_reader_down {
            accessed.end = AccessEnd::Refused("the reader is down".into());
            return accessed;
        }
        for tag in 0..self.tags.len() {
            let (banks, epc) = (&self.tags[tag], epc_of(&self.tags[tag]));
            let matches = (access.target.iter())
                .all(|it| banks[it.bank as usize][it.first.into()..].starts_with(&it.words.0));
            if !matches || access.once && !accessed.answers.is_empty() {
                accessed.passed_over.push((epc, 10));
                continue;
            }
            let mut results: Vec<Result<_, _>> = Vec::new();
            for operation in &access.operations {
                if results.iter().all(Result::is_ok) {
                    results.push(self.operate(tag, operation));
                }
            }
            accessed.answers.push(Answer {
                epc,
                antenna: 1,
                rssi: None,
                results,
            });
        }
        accessed
    }
}

impl crate::Host for Bench {
    fn site(&self) -> Arc<Site> {
        let writable = !self.state().is_protected;
        Site::of(&format!(
            "reader = [{{ name = 'desk', address = 'a', writable = {writable} }}]"
        ))
    }

    fn access<'a>(&'a self, _: &'a Name, access: Access) -> BoxFuture<'a, Accessed> {
        let takes = Duration::from_millis(if access.once { 20 } else { 200 });
        sleep(takes)
            .map(move |()| self.state().access(&access))
            .boxed()
    }

    fn set_output(&self, _: OutputChange) {}

    fn record(&self, _: Name, _: Encoded) -> BoxFuture<'_, Result<(), String>> {
        unreachable!("a command cycle makes no record")
    }
}

impl Host for Bench {
    fn site(&self) -> Arc<Site> {
        crate::Host::site(self)
    }

    fn now(&self) -> Time {
        Time::from_millis(0) + Span::from(self.began.elapsed())
    }

    fn troubles(&self) -> &Troubles {
        &self.troubles
    }

    fn plan(
        &self,
        spec: Arc<CcSpec>,
        given: Arc<Parameters>,
    ) -> BoxFuture<'_, Result<Plan, Fault>> {
        let site = Host::site(self);
        ready(Plan::compile(
            &spec,
            &given,
            Readers::of(&site),
            &TmSpecs::new(),
        ))
        .boxed()
    }

    fn follow<'a>(&'a self, _: &'a (dyn Fn(Stimulus) + Sync)) -> BoxFuture<'a, ()> {
        ready(()).boxed()
    }

    fn deliver<'a>(&'a self, _: &str, document: String) -> BoxFuture<'a, Result<(), Undelivered>> {
        let mut state = self.state();
        if state.is_subscriber_down {
            return ready(Err(Undelivered::ForNow("it is down".into()))).boxed();
        }
        state.delivered.push(document);
        ready(Ok(())).boxed()
    }
}

impl Bench {
    /// With blank tags that share one EPC.
    pub fn with(tags: usize) -> Arc<Self> {
        let bench = Self {
            began: Instant::now(),
            troubles: Troubles::default(),
            state: Mutex::default(),
        };
        (0..tags).for_each(|_| bench.put());
        Arc::new(bench)
    }

    pub fn put(&self) {
        let tags = &mut self.state().tags;
        let tid = vec![0xE280, 0x1105, 0x2000, 1, 2, tags.len() as u16];
        tags.push([
            vec![0; 4],
            vec![0, 0x3000, 0, 0, 0, 0, 0, 0],
            tid,
            vec![0xFFFF; 4],
        ]);
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn serials(&self) -> Vec<String> {
        let serial = |tag| epc_of(tag).serial().unwrap_or_default();
        self.state().tags.iter().map(serial).collect()
    }

    /// This attribute of each report that was delivered.
    pub fn delivered(&self, attribute: &str) -> Vec<String> {
        let read =
            |it: &String| xml::parse(it.as_bytes(), |it| it.attribute(attribute).unwrap().into());
        self.state().delivered.iter().flat_map(read).collect()
    }

    pub fn warnings(&self) -> String {
        self.troubles
            .standing()
            .into_iter()
            .map(|it| it.message)
            .collect()
    }

    pub async fn serve(self: &Arc<Self>, state_dir: Option<&Path>) -> Arc<Service> {
        let writing = Writing::new(self.clone(), state_dir, self.troubles.clone());
        let service = Service::new(self.clone(), &writing);
        service.start().await;
        service.into()
    }
}
