//! ALE 1.1's writing API.
//!
//! The [`Service`] keeps a [`run`] for each specification. While somebody wants its reports, a run
//! makes one [`cycle`] after another, which finds tags and has each [`visit`]ed once. The data for
//! writes may come from the [`Stores`], and reports go to polls and to each [`subscriber`].

mod cycle;
mod run;
mod seen;
mod service;
mod stores;
mod subscriber;
#[cfg(test)]
mod tests;
mod visit;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tagwarden_model::Time;
use tagwarden_site::Site;
use tagwarden_site::ale::Fault;
use tagwarden_site::ale::cc::plan::Plan;
use tagwarden_site::ale::cc::{CcSpec, Parameters};
use tagwarden_site::ale::trigger::Stimulus;
use tagwarden_system::trouble::Troubles;

pub use self::service::Service;
pub use self::stores::{Entry, Store, Stores, TableSpec};
use crate::Tags;
use crate::station::Stations;

/// What command cycles need of the daemon.
pub trait Host: Send + Sync + 'static {
    fn site(&self) -> Arc<Site>;

    fn now(&self) -> Time;

    fn troubles(&self) -> &Troubles;

    /// [`Plan::compile`], with the logical readers and TMSpecs that are now defined.
    fn plan(
        &self,
        spec: Arc<CcSpec>,
        parameters: Arc<Parameters>,
    ) -> BoxFuture<'_, Result<Plan, Fault>>;

    /// Tells of each change of an input and each detection, for as long as it is polled.
    fn follow<'a>(&'a self, fire: &'a (dyn Fn(Stimulus) + Sync)) -> BoxFuture<'a, ()>;

    fn deliver<'a>(
        &'a self,
        uri: &'a str,
        document: String,
    ) -> BoxFuture<'a, Result<(), Undelivered>>;
}

/// Neither reason quotes the subscriber, which may have quoted the report.
pub enum Undelivered {
    ForNow(String),
    ForGood(String),
}

/// What all runs work with.
struct Context {
    host: Arc<dyn Host>,
    tags: Tags,
    stations: Stations,
    stores: Stores,
}
