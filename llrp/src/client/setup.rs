//! The requests that take a reader from any state to reading, and what each refusal leads to.
//!
//! Requests go one at a time. Settings that reading can do without each have a request of their
//! own, since a reader refuses a request whole.

use std::collections::VecDeque;

use super::plan::{Plan, RO_SPEC_ID};
use super::{Description, Error, Event, Settings, Vendor, Warning};
use crate::message::*;
use crate::parameter::*;
use crate::{Version, impinj};

/// Stands for all ids in a request. Some readers refuse it.
const ALL: u32 = 0;
/// Stale specs to delete one by one. Readers hold far fewer.
const MAX_STALE_SPECS: usize = 1024;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Capabilities,
    Config,
    ImpinjHandshake,
    DeleteAccessSpecs,
    ListAccessSpecs,
    DeleteRoSpecs,
    ListRoSpecs,
    /// A request whose outcome does not matter.
    Tidy(Box<Body>),
    /// A setting whose refusal is worth a warning.
    Optional(&'static str, Box<SetReaderConfig>),
    Add,
    Enable,
    Start,
    Restart,
}

#[derive(Debug)]
pub(super) struct Setup {
    pub version: Version,
    steps: VecDeque<Step>,
    reader: Description,
    plan: Option<Plan>,
}

impl Setup {
    pub fn new() -> Self {
        let steps = [Step::Capabilities, Step::Config].into();
        Self {
            version: Version::V1_0_1,
            steps,
            reader: Description::default(),
            plan: None,
        }
    }

    pub fn begin(&mut self, settings: Settings) -> Result<(), Error> {
        let optional = self.optional_settings(&settings);
        let plan = self.plan.insert(Plan::new(settings, &self.reader)?);
        self.steps
            .extend((plan.vendor == Some(Vendor::Impinj)).then_some(Step::ImpinjHandshake));
        self.steps
            .extend([Step::DeleteAccessSpecs, Step::DeleteRoSpecs]);
        self.steps.extend(optional);
        self.steps.extend([Step::Add, Step::Enable, Step::Start]);
        Ok(())
    }

    pub fn restart(&mut self) {
        self.steps.push_back(Step::Restart);
    }

    /// The next step, and its request.
    pub fn next(&mut self) -> Option<(Step, Body)> {
        let step = self.steps.pop_front()?;
        let request = match &step {
            Step::Capabilities => GetReaderCapabilities::default().into(),
            Step::Config => GetReaderConfig::default().into(),
            Step::ImpinjHandshake => {
                CustomMessage::from(impinj::EnableExtensions::default()).into()
            }
            Step::DeleteAccessSpecs => DeleteAccessSpec::default().access_spec_id(ALL).into(),
            Step::ListAccessSpecs => GetAccessSpecs::default().into(),
            Step::DeleteRoSpecs => DeleteRoSpec::default().ro_spec_id(ALL).into(),
            Step::ListRoSpecs => GetRoSpecs::default().into(),
            Step::Tidy(request) => (**request).clone(),
            Step::Optional(_, request) => (**request).clone().into(),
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
            (Step::Config, Body::GetReaderConfigResponse(config)) => {
                self.reader.config = config;
                events.push_back(self.described());
            }
            (Step::ListAccessSpecs, Body::GetAccessSpecsResponse(list)) => {
                let stale = list.access_specs.iter().take(MAX_STALE_SPECS);
                self.do_first(
                    stale.map(|spec| tidy(DeleteAccessSpec::default().access_spec_id(spec.id))),
                );
            }
            (Step::ListRoSpecs, Body::GetRoSpecsResponse(list)) => {
                self.do_first(list.ro_specs.iter().take(MAX_STALE_SPECS).flat_map(removal));
            }
            (Step::Start, _) => {
                events.extend(
                    self.plan
                        .iter()
                        .map(|plan| Event::Started(plan.inventory())),
                );
                events.extend(
                    self.plan
                        .iter()
                        .flat_map(Plan::warnings)
                        .map(Event::Warning),
                );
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
                self.do_first([Step::Capabilities]);
            }
            Step::Config => events.push_back(self.described()),
            Step::ImpinjHandshake => given_up = self.plan.as_mut().and_then(Plan::drop_extensions),
            Step::DeleteAccessSpecs => self.do_first([Step::ListAccessSpecs]),
            // Our own goes before the listing: some readers cannot list one that is enabled.
            Step::DeleteRoSpecs => self.do_first([tidy(delete_ours()), Step::ListRoSpecs]),
            Step::ListAccessSpecs | Step::ListRoSpecs | Step::Tidy(_) => {}
            Step::Optional(what, _) => given_up = Some(what),
            Step::Add => {
                given_up = Some(self.plan.as_mut().and_then(Plan::simplify).ok_or(error)?);
                self.do_first([Step::Add]);
            }
            Step::Capabilities | Step::Enable | Step::Start | Step::Restart => return Err(error),
        }
        let warning = given_up
            .zip(status)
            .map(|(what, status)| Warning::Refused { what, status });
        events.extend(warning.map(Event::Warning));
        Ok(())
    }

    /// The request that turns the radio off again, if it may be on.
    pub fn undo(&self) -> Option<Body> {
        self.plan.as_ref().map(|_| delete_ours().into())
    }

    fn described(&self) -> Event {
        Event::Described(Box::new(self.reader.clone()))
    }

    fn do_first(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps = steps.into_iter().chain(self.steps.drain(..)).collect();
    }

    fn optional_settings(&self, settings: &Settings) -> Vec<Step> {
        let config = SetReaderConfig::default;
        let period_ms = u32::try_from(settings.keepalive.as_millis()).unwrap_or(u32::MAX);
        let keepalive = KeepaliveSpec::default()
            .trigger(KeepaliveTrigger::PERIODIC)
            .period_ms(period_ms);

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

        let inputs = settings.inputs.iter().map(|&port| {
            let input = GpiPortCurrentState::default().port(port).enabled(true);
            ("to watch an input", config().inputs([input]))
        });
        [
            ("to send keepalives", config().keepalive(keepalive)),
            ("to send events", config().events(events)),
        ]
        .into_iter()
        .chain(inputs)
        .map(|(what, request)| Step::Optional(what, Box::new(request)))
        .collect()
    }
}

fn tidy(request: impl Into<Body>) -> Step {
    Step::Tidy(Box::new(request.into()))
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
