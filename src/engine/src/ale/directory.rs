//! What has been defined over the API, and the judging of each call as it arrives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tagwarden_format::{mirrors, v2};
use tagwarden_model::text::Printable;
use tagwarden_model::{Call, LogicalReader, Name, ReaderChange, Spec, Ticket, TmSpec};
use tagwarden_site::Site;
use tagwarden_site::ale::fault::{Exception, Fault, check_name, check_room};
use tagwarden_site::ale::plan::check_spec;
use tagwarden_site::ale::readers::{Readers, check_smoothing};
use tagwarden_site::ale::tm::{self, TmSpecs, check_tm_spec};
use tracing::warn;

use super::orders::{Order, Requester};
use super::run::Definition;

const MOST_SPECS: usize = 1000;
const MOST_LOGICAL_READERS: usize = 1000;
const MOST_SUBSCRIPTIONS: usize = 256;

/// Where the configuration has the same name, the configuration's meaning holds.
#[derive(Clone, Default)]
pub struct Directory {
    specs: BTreeMap<Name, Arc<Spec>>,
    readers: BTreeMap<Name, LogicalReader>,
    /// Pairs of specification and URI.
    subscriptions: BTreeSet<(Name, String)>,
    /// The names of the configuration's own specifications, to tell which a reload takes away.
    configured: BTreeSet<Name>,
    tm_specs: TmSpecs,
}

impl Directory {
    pub(super) fn new(site: &Site) -> Self {
        Self {
            configured: site.ale.reports.keys().cloned().collect(),
            ..Self::default()
        }
    }

    pub fn readers<'a>(&'a self, site: &'a Site) -> Readers<'a> {
        Readers::new(site, &self.readers)
    }

    pub fn specs<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = (&'a Name, &'a Arc<Spec>)> {
        site.ale.reports.iter().chain(&self.specs)
    }

    pub fn spec<'a>(&'a self, name: &str, site: &'a Site) -> Result<&'a Arc<Spec>, Fault> {
        let name = Name::new(name);
        let spec = (site.ale.reports.get(&name)).or_else(|| self.specs.get(&name));
        spec.ok_or_else(|| {
            Exception::NoSuchName.because(format!("no specification is named `{name}`"))
        })
    }

    pub fn tm_specs(&self) -> &TmSpecs {
        &self.tm_specs
    }

    pub fn tm_spec(&self, name: &str) -> Result<&Arc<TmSpec>, Fault> {
        let spec = self.tm_specs.get(&Name::new(name));
        spec.ok_or_else(|| Exception::NoSuchName.because(format!("no TMSpec is named `{name}`")))
    }

    /// Pairs of specification and URI.
    pub fn subscriptions(&self) -> impl Iterator<Item = &(Name, String)> {
        self.subscriptions.iter()
    }

    pub fn subscribers(&self, name: &str, site: &Site) -> Result<Vec<String>, Fault> {
        self.spec(name, site)?;
        let own = self.subscriptions.iter().filter(|(spec, _)| spec == name);
        Ok(own.map(|(_, uri)| uri.clone()).collect())
    }

    /// A logical reader's definition, or nothing for one that is not a composite.
    pub fn reader<'a>(
        &'a self,
        name: &str,
        site: &'a Site,
    ) -> Result<Option<&'a LogicalReader>, Fault> {
        let readers = self.readers(site);
        if !readers.knows(name) {
            return Err(
                Exception::NoSuchName.because(format!("no logical reader is named `{name}`"))
            );
        }
        Ok(readers.composite(name))
    }

    /// Refuses a call and changes nothing, or accepts it and gives its orders.
    pub(super) fn judge(
        &mut self,
        ticket: Ticket,
        call: Call,
        site: &Site,
    ) -> Result<Vec<Order>, Fault> {
        Ok(match call {
            Call::Define { name, spec } => self.define(name, spec, site).map(|()| Vec::new())?,
            Call::Undefine { name } => {
                self.undefine(&name, site)?;
                vec![Order::Undefine(name)]
            }
            Call::Subscribe { name, uri } => vec![self.subscribe(name, uri, site)?],
            Call::Unsubscribe { name, uri } => {
                self.spec(&name, site)?;
                if !self.subscriptions.remove(&(name.clone(), uri.clone())) {
                    return Err(Exception::NoSuchSubscriber
                        .because(format!("`{uri}` does not subscribe to `{name}`")));
                }
                vec![Order::Unsubscribe(name, uri)]
            }
            Call::Poll { name } => {
                let definition = self.definition(self.spec(&name, site)?, site);
                vec![Order::Join(name, definition, Requester::Poll(ticket))]
            }
            Call::Immediate { spec } => {
                check_spec(&spec, self.readers(site), &self.tm_specs).into_result()?;
                vec![Order::Join(
                    Name::default(),
                    self.definition(&Arc::new(spec), site),
                    Requester::Poll(ticket),
                )]
            }
            Call::DefineTm { name, spec } => self.define_tm(name, spec).map(|()| Vec::new())?,
            Call::UndefineTm { name } => self.undefine_tm(&name).map(|()| Vec::new())?,
            Call::Abandon => vec![Order::Abandon(ticket)],
            Call::Trigger { name } => vec![Order::Trigger(name)],
            Call::Reader { name, change } => {
                self.change_reader(&name, change, site)?;
                let users = self
                    .specs(site)
                    .filter(|(_, spec)| self.readers(site).reaches(&spec.readers, &name));
                users
                    .map(|(user, spec)| Order::Redefine(user.clone(), self.definition(spec, site)))
                    .collect()
            }
        })
    }

    /// The orders that bring the runs from the last configuration's reports to those of `site`.
    pub(super) fn reconfigure(&mut self, site: &Site) -> Vec<Order> {
        let mut orders = Vec::new();
        let old = std::mem::replace(&mut self.configured, Self::new(site).configured);
        for name in old.difference(&self.configured) {
            self.subscriptions.retain(|(spec, _)| spec != name);
            orders.push(Order::Undefine(name.clone()));
        }
        let keep = |name: &Name, taken: bool| {
            if taken {
                warn!(name = %Printable(name), "the configuration has replaced what was defined over ALE under this name");
            }
            !taken
        };
        self.specs
            .retain(|name, _| keep(name, site.ale.reports.contains_key(name)));
        self.readers
            .retain(|name, _| keep(name, Readers::of(site).knows(name)));
        for (name, spec) in self.specs(site) {
            if let Err(fault) = check_spec(spec, self.readers(site), &self.tm_specs).into_result() {
                warn!(spec = %Printable(name), reason = %Printable(&fault.reason), "a specification defined over ALE no longer fits the site");
            }
            orders.push(Order::Redefine(name.clone(), self.definition(spec, site)));
        }
        orders.extend(self.site_requests(site));
        orders
    }

    /// The configuration's own reports are always wanted.
    pub(super) fn site_requests<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = Order> {
        let reports = site.ale.reports.iter();
        reports.map(|(name, spec)| {
            Order::Join(name.clone(), self.definition(spec, site), Requester::Site)
        })
    }

    fn definition(&self, spec: &Arc<Spec>, site: &Site) -> Definition {
        Definition {
            spec: Arc::clone(spec),
            sources: self.readers(site).sources(&spec.readers),
            tm_specs: tm::used_by(spec, &self.tm_specs),
        }
    }

    fn define(&mut self, name: Name, spec: Spec, site: &Site) -> Result<(), Fault> {
        check_name(&name, Exception::SpecValidation)?;
        if self.spec(&name, site).is_ok() {
            return Err(Exception::DuplicateName
                .because(format!("there is already a specification named `{name}`")));
        }
        check_spec(&spec, self.readers(site), &self.tm_specs).into_result()?;
        check_room(self.specs.len(), MOST_SPECS, "specifications")?;
        self.specs.insert(name, Arc::new(spec));
        Ok(())
    }

    fn undefine(&mut self, name: &Name, site: &Site) -> Result<(), Fault> {
        self.spec(name, site)?;
        if self.specs.remove(name).is_none() {
            return Err(
                Exception::Security.because(format!("`{name}` belongs to the configuration file"))
            );
        }
        self.subscriptions.retain(|(spec, _)| spec != name);
        Ok(())
    }

    fn define_tm(&mut self, name: Name, spec: TmSpec) -> Result<(), Fault> {
        check_name(&name, Exception::TmSpecValidation)?;
        if self.tm_specs.contains_key(&name) {
            return Err(Exception::DuplicateName
                .because(format!("there is already a TMSpec named `{name}`")));
        }
        check_tm_spec(&spec, &self.tm_specs)?;
        check_room(self.tm_specs.len(), MOST_SPECS, "TMSpecs")?;
        self.tm_specs.insert(name, Arc::new(spec));
        Ok(())
    }

    fn undefine_tm(&mut self, name: &Name) -> Result<(), Fault> {
        let alone = TmSpecs::from([(name.clone(), Arc::clone(self.tm_spec(name)?))]);
        let mut specs = self.specs.iter();
        if let Some((user, _)) = specs.find(|(_, spec)| !tm::used_by(spec, &alone).is_empty()) {
            return Err(Exception::InUse.because(format!("`{name}` is used by `{user}`")));
        }
        self.tm_specs.remove(name);
        Ok(())
    }

    fn subscribe(&mut self, name: Name, uri: String, site: &Site) -> Result<Order, Fault> {
        let definition = self.definition(self.spec(&name, site)?, site);
        let subscription = (name.clone(), uri.clone());
        if self.subscriptions.contains(&subscription) {
            return Err(Exception::DuplicateSubscription
                .because(format!("`{uri}` already subscribes to `{name}`")));
        }
        check_room(
            self.subscriptions.len(),
            MOST_SUBSCRIPTIONS,
            "subscriptions",
        )?;
        self.subscriptions.insert(subscription);
        Ok(Order::Join(name, definition, Requester::Subscriber(uri)))
    }

    fn change_reader(
        &mut self,
        name: &Name,
        change: ReaderChange,
        site: &Site,
    ) -> Result<(), Fault> {
        let is_about_parts = matches!(
            change,
            ReaderChange::AddReaders(_)
                | ReaderChange::SetReaders(_)
                | ReaderChange::RemoveReaders(_)
        );
        let mut reader = match change {
            ReaderChange::Define(_) => self
                .check_new_reader(name, site)
                .map(|()| LogicalReader::default())?,
            _ => self.changeable_reader(name, is_about_parts, site)?.clone(),
        };
        match change {
            ReaderChange::Undefine => return self.undefine_reader(name),
            ReaderChange::Define(new) | ReaderChange::Update(new) => reader = new,
            ReaderChange::AddReaders(parts) => reader.readers.extend(parts),
            ReaderChange::SetReaders(parts) => reader.readers = parts,
            ReaderChange::RemoveReaders(parts) => {
                reader.readers.retain(|part| !parts.contains(part))
            }
            ReaderChange::SetSmoothing(smoothing) => reader.smoothing = smoothing,
        }
        let mut listed = BTreeSet::new();
        reader.readers.retain(|part| listed.insert(part.clone()));

        let readers = self.readers(site);
        let valid = readers
            .check_known(&reader.readers)
            .and(check_smoothing(&reader.smoothing));
        valid.map_err(|reason| Exception::Validation.because(reason))?;
        if readers.reaches(&reader.readers, name) {
            return Err(
                Exception::ReaderLoop.because(format!("`{name}` would be a part of itself"))
            );
        }
        self.readers.insert(name.clone(), reader);
        Ok(())
    }

    fn check_new_reader(&self, name: &Name, site: &Site) -> Result<(), Fault> {
        check_name(name, Exception::Validation)?;
        if self.readers(site).knows(name) {
            return Err(Exception::DuplicateName
                .because(format!("there is already a logical reader named `{name}`")));
        }
        check_room(self.readers.len(), MOST_LOGICAL_READERS, "logical readers")
    }

    fn changeable_reader(
        &self,
        name: &Name,
        is_about_parts: bool,
        site: &Site,
    ) -> Result<&LogicalReader, Fault> {
        if self.reader(name, site)?.is_none() && is_about_parts {
            return Err(
                Exception::NonCompositeReader.because(format!("`{name}` is not a composite"))
            );
        }
        self.readers.get(name).ok_or_else(|| {
            Exception::ImmutableReader.because(format!(
                "`{name}` belongs to the configuration file; define a composite around it"
            ))
        })
    }

    fn undefine_reader(&mut self, name: &Name) -> Result<(), Fault> {
        let specs = self.specs.iter().map(|(user, spec)| (user, &spec.readers));
        let mut users = specs.chain(
            self.readers
                .iter()
                .map(|(user, reader)| (user, &reader.readers)),
        );
        if let Some((user, _)) = users.find(|(_, parts)| parts.contains(name)) {
            return Err(Exception::InUse.because(format!("`{name}` is used by `{user}`")));
        }
        self.readers.remove(name);
        Ok(())
    }
}

mirrors! {
    struct v2::Directory => Directory { specs, readers, subscriptions, configured, tm_specs }
}
