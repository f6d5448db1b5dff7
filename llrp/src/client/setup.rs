//! The requests that take a reader from any state to reading, and what each refusal leads to.
//!
//! Requests go one at a time. Settings that reading can do without each have a request of their
//! own, since a reader refuses a request whole.

use std::collections::{BTreeSet, VecDeque};

use super::access::{self, Accesses};
use super::plan::{Plan, RO_SPEC_ID, millis};
use super::{Description, Error, Event, Settings, Vendor, Warning};
use crate::message::*;
use crate::parameter::*;
use crate::{Version, impinj};

/// Stands for all ids in a request. Some readers refuse it.
const ALL: u32 = 0;
/// Stale specs to delete one by one. Readers hold far fewer.
const MAX_STALE_SPECS: usize = 1024;
/// A link monitor must not hang up before the client has noticed the silence.
const FEWEST_MISSED_KEEPALIVES: u16 = 5;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Capabilities,
    AskVersion,
    /// Whether the reader says that it speaks 1.1 already.
    SetVersion(bool),
    Config,
    ImpinjHandshake,
    DeleteAccessSpecs,
    ListAccessSpecs,
    /// Looks whether those that were listed have gone.
    CheckAccessSpecs,
    DeleteRoSpecs,
    ListRoSpecs,
    /// A request whose outcome does not matter.
    Tidy(Box<Body>),
    /// A setting whose refusal is worth a warning.
    Optional(&'static str, Box<SetReaderConfig>),
    LinkMonitor,
    Add,
    Enable,
    Start,
    /// In place of `Start`: looks whether the trigger's input is at its level already.
    Arm,
    Restart,
}

#[derive(Debug)]
pub(super) struct Setup {
    pub version: Version,
    steps: VecDeque<Step>,
    reader: Description,
    plan: Option<Plan>,
    /// Whether the reader is known to have no AccessSpec of an earlier connection.
    is_clear: bool,
}

impl Setup {
    pub fn new() -> Self {
        let steps = [Step::Capabilities, Step::Config].into();
        Self {
            version: Version::V1_0_1,
            steps,
            reader: Description::default(),
            plan: None,
            is_clear: false,
        }
    }

    pub fn begin(&mut self, settings: Settings) -> Result<(), Error> {
        let optional = self.optional_settings(&settings);
        let last = settings.trigger.map_or(Step::Start, |_| Step::Arm);
        let plan = self.plan.insert(Plan::new(settings, &self.reader)?);
        self.steps
            .extend((plan.vendor == Some(Vendor::Impinj)).then_some(Step::ImpinjHandshake));
        self.steps
            .extend([Step::DeleteAccessSpecs, Step::DeleteRoSpecs]);
        self.steps.extend(optional);
        self.steps
            .extend([Step::LinkMonitor, Step::Add, Step::Enable, last]);
        Ok(())
    }

    /// Whether the reader was found holding its reports.
    pub fn was_holding(&self) -> bool {
        let holding = self.reader.config.events_and_reports.as_ref();
        holding.is_some_and(|holding| holding.hold_upon_reconnect)
    }

    pub fn has_trigger(&self) -> bool {
        (self.plan.as_ref()).is_some_and(|plan| plan.settings.trigger.is_some())
    }

    /// Says how the reader reads.
    pub fn announce(&self, events: &mut VecDeque<Event>) {
        let Some(plan) = &self.plan else { return };
        let cannot_hold = plan.settings.catch_up.is_some() && !self.can_hold();
        let warnings = plan
            .warnings()
            .chain(cannot_hold.then_some(Warning::CannotHold));
        events.push_back(Event::Started(plan.inventory()));
        events.extend(warnings.map(Event::Warning));
    }

    pub fn begin_accesses(&self, accesses: &mut Accesses, seed: u32) {
        if let Some(plan) = &self.plan {
            accesses.begin(plan, &self.reader, self.is_clear, seed);
        }
    }

    pub fn restart(&mut self) {
        self.steps.push_back(Step::Restart);
    }

    /// The next step, and its request.
    pub fn next(&mut self) -> Option<(Step, Body)> {
        let step = self.steps.pop_front()?;
        let request = match &step {
            Step::Capabilities => GetReaderCapabilities::default().into(),
            Step::AskVersion => GetSupportedVersion::default().into(),
            Step::SetVersion(_) => SetProtocolVersion::default()
                .version(Version::V1_1.0)
                .into(),
            Step::Config => GetReaderConfig::default().into(),
            Step::ImpinjHandshake => {
                CustomMessage::from(impinj::EnableExtensions::default()).into()
            }
            Step::DeleteAccessSpecs => access::delete(ALL),
            Step::ListAccessSpecs | Step::CheckAccessSpecs => GetAccessSpecs::default().into(),
            Step::DeleteRoSpecs => DeleteRoSpec::default().ro_spec_id(ALL).into(),
            Step::ListRoSpecs => GetRoSpecs::default().into(),
            Step::Tidy(request) => (**request).clone(),
            Step::Optional(_, request) => (**request).clone().into(),
            Step::LinkMonitor => match self.missed_keepalives() {
                Some(threshold) => link_monitor(impinj::Switch::ON, threshold),
                None => return self.next(),
            },
            Step::Arm => ask_for_inputs().into(),
            Step::Add => AddRoSpec::default()
                .ro_spec(self.plan.as_ref()?.ro_spec())
                .into(),
            Step::Enable => EnableRoSpec::default().ro_spec_id(RO_SPEC_ID).into(),
            Step::Start | Step::Restart => start_ours().into(),
        };
        Some((step, request))
    }

    pub fn succeeded(&mut self, step: Step, reply: Body, events: &mut VecDeque<Event>) {
        match (step, reply) {
            (Step::Capabilities, Body::GetReaderCapabilitiesResponse(capabilities)) => {
                self.reader.capabilities = capabilities;
            }
            (Step::AskVersion, Body::GetSupportedVersionResponse(versions)) => {
                self.do_first([Step::SetVersion(versions.current == Version::V1_1.0)]);
            }
            (Step::Config, Body::GetReaderConfigResponse(config)) => {
                self.reader.config = config;
                events.push_back(self.described());
            }
            (Step::DeleteAccessSpecs, _) => self.is_clear = true,
            (
                Step::ListAccessSpecs | Step::CheckAccessSpecs,
                Body::GetAccessSpecsResponse(list),
            ) if list.access_specs.is_empty() => {
                self.is_clear = true;
            }
            (Step::ListAccessSpecs, Body::GetAccessSpecsResponse(list)) => {
                let stale = list.access_specs.iter().take(MAX_STALE_SPECS);
                let requests = stale.flat_map(|spec| {
                    let disable = spec.active.then(|| access::disable(spec.id));
                    disable.into_iter().chain([access::delete(spec.id)])
                });
                self.do_first(requests.map(tidy).chain([Step::CheckAccessSpecs]));
            }
            (Step::ListRoSpecs, Body::GetRoSpecsResponse(list)) => {
                self.do_first(list.ro_specs.iter().take(MAX_STALE_SPECS).flat_map(removal));
            }
            (Step::Start, _) => self.announce(events),
            (Step::Arm, Body::GetReaderConfigResponse(config)) => {
                let trigger = self.plan.as_ref().and_then(|plan| plan.settings.trigger);
                let is_on = trigger.is_some_and(|trigger| {
                    let level = if trigger.high {
                        GpiState::HIGH
                    } else {
                        GpiState::LOW
                    };
                    let mut inputs = config.inputs.iter().filter(|input| input.enabled);
                    inputs.any(|input| (input.port, input.state) == (trigger.port, level))
                });
                self.do_first(is_on.then(|| tidy(start_ours())));
                self.announce(events);
            }
            _ => {}
        }
    }

    /// Works around a request that was refused, or whose answer was malformed or never came.
    pub fn failed(
        &mut self,
        step: Step,
        error: Error,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Error> {
        let status = match &error {
            Error::Refused { status, .. } => Some(status.clone()),
            // Some readers ignore a vendor's message. Silence to any other is a dead link.
            Error::NoReply(_) if !matches!(step, Step::ImpinjHandshake) => return Err(error),
            _ => None,
        };
        let wants_1_1 = self.version == Version::V1_0_1
            && status
                .as_ref()
                .is_some_and(|status| status.code == StatusCode::M_UNSUPPORTED_VERSION);
        let mut given_up = None;
        match step {
            Step::Capabilities if wants_1_1 => {
                self.version = Version::V1_1;
                self.do_first([Step::AskVersion, Step::Capabilities]);
            }
            Step::Arm => self.announce(events),
            Step::LinkMonitor => given_up = Some("to monitor the link"),
            Step::Config => events.push_back(self.described()),
            Step::ImpinjHandshake => given_up = self.plan.as_mut().and_then(Plan::drop_extensions),
            Step::DeleteAccessSpecs => self.do_first([Step::ListAccessSpecs]),
            // Our own goes before the listing: some readers cannot list one that is enabled.
            Step::DeleteRoSpecs => self.do_first([tidy(delete_ours()), Step::ListRoSpecs]),
            Step::ListAccessSpecs
            | Step::CheckAccessSpecs
            | Step::ListRoSpecs
            | Step::Tidy(_)
            | Step::SetVersion(true) => {}
            Step::Optional(what, _) => given_up = Some(what),
            Step::Add => {
                if !self.plan.as_mut().is_some_and(Plan::drop_filters) {
                    given_up = Some(self.plan.as_mut().and_then(Plan::simplify).ok_or(error)?);
                }
                self.do_first([Step::Add]);
            }
            Step::Capabilities
            | Step::AskVersion
            | Step::SetVersion(false)
            | Step::Enable
            | Step::Start
            | Step::Restart => return Err(error),
        }
        let warning = given_up
            .zip(status)
            .map(|(what, status)| Warning::Refused { what, status });
        events.extend(warning.map(Event::Warning));
        Ok(())
    }

    /// The requests that turn the radio off again, if it may be on. They also take back what would
    /// leave another client without reports, or have the reader hang up on it.
    pub fn undo(&self) -> Vec<Body> {
        let Some(plan) = &self.plan else {
            return Vec::new();
        };
        let holds = plan.settings.catch_up.is_some() && self.can_hold();
        let monitor = self.missed_keepalives();
        let requests = [
            Some(delete_ours().into()),
            holds.then(|| hold_reports(false).into()),
            monitor.map(|threshold| link_monitor(impinj::Switch::OFF, threshold)),
        ];
        requests.into_iter().flatten().collect()
    }

    fn can_hold(&self) -> bool {
        let llrp = self.reader.capabilities.llrp.as_ref();
        llrp.is_some_and(|llrp| llrp.supports_event_and_report_holding)
    }

    /// The threshold of an Impinj's link monitor. Hanging up loses what the reader has written to a
    /// stalled connection, so it waits as long as the client does.
    fn missed_keepalives(&self) -> Option<u16> {
        let plan = (self.plan.as_ref()).filter(|plan| plan.vendor == Some(Vendor::Impinj))?;
        let Settings {
            catch_up,
            keepalive,
            ..
        } = plan.settings;
        let periods = catch_up?.as_millis().checked_div(keepalive.as_millis())?;
        let periods = u16::try_from(periods).unwrap_or(u16::MAX);
        Some(periods.max(FEWEST_MISSED_KEEPALIVES))
    }

    fn described(&self) -> Event {
        Event::Described(Box::new(self.reader.clone()))
    }

    fn do_first(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps = steps.into_iter().chain(self.steps.drain(..)).collect();
    }

    fn optional_settings(&self, settings: &Settings) -> Vec<Step> {
        let config = SetReaderConfig::default;
        let keepalive = KeepaliveSpec::default()
            .trigger(KeepaliveTrigger::PERIODIC)
            .period_ms(millis(settings.keepalive));

        let llrp = self.reader.capabilities.llrp.as_ref();
        let warns_of_fill = llrp.is_some_and(|llrp| llrp.can_report_buffer_fill_warning);
        let states: Vec<_> = [
            EventType::GPI,
            EventType::RO_SPEC,
            EventType::READER_EXCEPTION,
            EventType::ANTENNA,
        ]
        .into_iter()
        .chain(warns_of_fill.then_some(EventType::REPORT_BUFFER_FILL_WARNING))
        .map(|event| EventNotificationState::default().event(event).enabled(true))
        .collect();
        let events = ReaderEventNotificationSpec::default().states(states);

        let holds = settings.catch_up.is_some() && self.can_hold();
        let trigger = settings.trigger.map(|trigger| trigger.port);
        let ports = BTreeSet::from_iter(settings.inputs.iter().copied().chain(trigger));
        let inputs = ports.iter().map(|&port| {
            let input = GpiPortCurrentState::default().port(port).enabled(true);
            ("to watch an input", config().inputs([input]))
        });
        [
            ("to send keepalives", config().keepalive(keepalive)),
            ("to send events", config().events(events)),
        ]
        .into_iter()
        .chain(holds.then(|| ("to hold reports", hold_reports(true))))
        .chain(inputs)
        .map(|(what, request)| Step::Optional(what, Box::new(request)))
        // An input's level means nothing until it is enabled.
        .chain((!ports.is_empty()).then(|| tidy(ask_for_inputs())))
        .collect()
    }
}

fn tidy(request: impl Into<Body>) -> Step {
    Step::Tidy(Box::new(request.into()))
}

pub(super) fn ask_for_sign_of_life() -> GetReaderConfig {
    GetReaderConfig::default().requested(RequestedConfig::KEEPALIVE_SPEC)
}

fn ask_for_inputs() -> GetReaderConfig {
    GetReaderConfig::default().requested(RequestedConfig::GPI_PORT_CURRENT_STATE)
}

fn hold_reports(hold: bool) -> SetReaderConfig {
    let holding = EventsAndReports::default().hold_upon_reconnect(hold);
    SetReaderConfig::default().events_and_reports(holding)
}

fn link_monitor(mode: impinj::Switch, threshold: u16) -> Body {
    let monitor = impinj::LinkMonitor::default()
        .mode(mode)
        .threshold(threshold);
    SetReaderConfig::default().custom([monitor.into()]).into()
}

pub(super) fn start_ours() -> StartRoSpec {
    StartRoSpec::default().ro_spec_id(RO_SPEC_ID)
}

fn delete_ours() -> DeleteRoSpec {
    DeleteRoSpec::default().ro_spec_id(RO_SPEC_ID)
}

/// Some readers will not disable a ROSpec that is running, or delete one that is enabled.
fn removal(spec: &RoSpec) -> impl Iterator<Item = Step> + use<> {
    let stop = (spec.state == RoSpecState::ACTIVE)
        .then(|| tidy(StopRoSpec::default().ro_spec_id(spec.id)));
    let disable = (spec.state != RoSpecState::DISABLED)
        .then(|| tidy(DisableRoSpec::default().ro_spec_id(spec.id)));
    stop.into_iter()
        .chain(disable)
        .chain([tidy(DeleteRoSpec::default().ro_spec_id(spec.id))])
}
