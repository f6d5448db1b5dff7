//! A client on a bench: a virtual clock, and a reader that answers as it is told to.

use std::time::{Duration, Instant};

use crate::client::{Client, Error, Event, Settings, Warning};
use crate::message::*;
use crate::parameter::*;
use crate::{Frame, Message, impinj};

pub enum Answer {
    Agree,
    Refuse(StatusCode),
    Ignore,
    With(Box<Body>),
}

pub const REFUSE: Answer = Answer::Refuse(StatusCode::M_PARAMETER_ERROR);

pub struct Bench {
    pub client: Client,
    pub now: Instant,
    pub capabilities: GetReaderCapabilitiesResponse,
    pub config: GetReaderConfigResponse,
    pub settings: Settings,
    pub answer: Box<dyn Fn(&Message) -> Answer>,
    pub sent: Vec<Message>,
    pub events: Vec<Event>,
}

/// Two antennas, 10 to 30 dBm in steps of 2.5 counted from 0, hop table 7, and modes 0 and 1002.
pub fn capabilities(manufacturer: u32) -> GetReaderCapabilitiesResponse {
    let power = |index: u16| {
        TransmitPowerLevelTableEntry::default()
            .index(index)
            .centi_dbm(1000 + 250 * index as i16)
    };
    let hopping = FrequencyInformation::default()
        .hopping(true)
        .hop_tables([FrequencyHopTable::default().id(7)]);
    let modes = C1G2UhfRfModeTable::default()
        .modes([0, 1002].map(|id| C1G2UhfRfModeTableEntry::default().id(id)));
    let band = UhfBandCapabilities::default()
        .transmit_powers(Vec::from_iter((0..=8).map(power)))
        .frequencies(hopping)
        .mode_tables([modes]);
    GetReaderCapabilitiesResponse::default()
        .general(
            GeneralDeviceCapabilities::default()
                .max_antennas(2)
                .manufacturer(manufacturer),
        )
        .regulatory(RegulatoryCapabilities::default().uhf_band(band))
}

impl Bench {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            client: Client::new(now),
            now,
            capabilities: capabilities(99),
            config: GetReaderConfigResponse::default(),
            settings: Settings::default(),
            answer: Box::new(|_| Answer::Agree),
            sent: Vec::new(),
            events: Vec::new(),
        }
    }

    pub fn answering(self, answer: impl Fn(&Message) -> Answer + 'static) -> Self {
        Self {
            answer: Box::new(answer),
            ..self
        }
    }

    pub fn greeted(mut self) -> Self {
        self.attempt(ConnectionStatus::SUCCESS);
        self
    }

    pub fn attempt(&mut self, status: ConnectionStatus) {
        let attempt = ConnectionAttemptEvent::default().status(status);
        self.notify(ReaderEventNotificationData::default().connection_attempt(attempt));
    }

    pub fn notify(&mut self, data: ReaderEventNotificationData) {
        self.receive(0, ReaderEventNotification::default().data(data));
    }

    pub fn receive(&mut self, id: u32, body: impl Into<Body>) {
        let frame = Frame::new(Message::new(id, body).to_bytes().unwrap()).unwrap();
        self.client.handle_frame(&frame, self.now);
        self.settle();
    }

    /// Lets time pass, waking the client only when it asked to be.
    pub fn wait(&mut self, millis: u64) {
        let end = self.now + Duration::from_millis(millis);
        while let Some(due) = self.client.poll_timeout().filter(|&due| due <= end) {
            self.now = self.now.max(due);
            self.client.handle_timeout(self.now);
            self.settle();
        }
        self.now = end;
    }

    pub fn settle(&mut self) {
        while let Some(event) = self.client.poll_event() {
            if matches!(event, Event::Described(_)) {
                self.client.start(self.settings.clone(), self.now);
            }
            self.events.push(event);
        }
        while let Some(request) = self.client.poll_transmit() {
            self.sent.push(request.clone());
            let reply = match (self.answer)(&request) {
                Answer::Agree => self.agreement(&request.body),
                Answer::Refuse(code) => Some(
                    ErrorMessage::default()
                        .status(LlrpStatus::default().code(code))
                        .into(),
                ),
                Answer::Ignore => None,
                Answer::With(reply) => Some(*reply),
            };
            if let Some(reply) = reply {
                self.receive(request.id, reply);
            }
        }
    }

    fn agreement(&self, request: &Body) -> Option<Body> {
        Some(match request {
            Body::GetReaderCapabilities(_) => self.capabilities.clone().into(),
            Body::GetSupportedVersion(_) => GetSupportedVersionResponse::default().into(),
            Body::SetProtocolVersion(_) => SetProtocolVersionResponse::default().into(),
            Body::GetReaderConfig(_) => self.config.clone().into(),
            Body::SetReaderConfig(_) => SetReaderConfigResponse::default().into(),
            Body::CustomMessage(_) => {
                CustomMessage::from(impinj::EnableExtensionsResponse::default()).into()
            }
            Body::DeleteAccessSpec(_) => DeleteAccessSpecResponse::default().into(),
            Body::AddAccessSpec(_) => AddAccessSpecResponse::default().into(),
            Body::EnableAccessSpec(_) => EnableAccessSpecResponse::default().into(),
            Body::DisableAccessSpec(_) => DisableAccessSpecResponse::default().into(),
            Body::DeleteRoSpec(_) => DeleteRoSpecResponse::default().into(),
            Body::StopRoSpec(_) => StopRoSpecResponse::default().into(),
            Body::DisableRoSpec(_) => DisableRoSpecResponse::default().into(),
            Body::AddRoSpec(_) => AddRoSpecResponse::default().into(),
            Body::EnableRoSpec(_) => EnableRoSpecResponse::default().into(),
            Body::StartRoSpec(_) => StartRoSpecResponse::default().into(),
            Body::CloseConnection(_) => CloseConnectionResponse::default().into(),
            _ => return None,
        })
    }

    pub fn names(&self) -> String {
        Vec::from_iter(self.sent.iter().map(|message| message.body.name())).join(" ")
    }

    /// The settings of each antenna in the ROSpec that was added last.
    pub fn antennas(&self) -> &[AntennaConfiguration] {
        self.sent.iter().rev().find_map(antennas_in).unwrap()
    }

    pub fn is_reading(&self) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::Started(_)))
            && self.outcome().is_none()
    }

    pub fn outcome(&self) -> Option<Result<(), Error>> {
        self.events.iter().find_map(|event| match event {
            Event::Closed(outcome) => Some(outcome.clone()),
            _ => None,
        })
    }

    pub fn error(&self) -> String {
        self.outcome().unwrap().unwrap_err().to_string()
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let warning = |event: &Event| match event {
            Event::Warning(warning) => Some(warning.clone()),
            _ => None,
        };
        self.events.iter().filter_map(warning).collect()
    }
}

pub fn antennas_in(message: &Message) -> Option<&[AntennaConfiguration]> {
    let Body::AddRoSpec(add) = &message.body else {
        return None;
    };
    let Spec::AiSpec(spec) = &add.ro_spec.specs[0] else {
        return None;
    };
    Some(&spec.inventories[0].antennas)
}
