//! Answers a client's messages.

use llrp::message::*;
use llrp::parameter::*;
use llrp::{Body, Frame, Message, Version, impinj};

use super::validate::{Outcome, field, refusal};
use super::{Device, Happening};
use crate::quirk::{Quirk, Vendor};

impl Device {
    pub fn handle(&mut self, frame: &Frame) {
        let header = frame.header();
        let message = match self.admit(frame) {
            Ok(message) => message,
            Err(status) => return self.send(header.id, ErrorMessage::default().status(*status)),
        };
        self.happenings
            .push(Happening::Request(Box::new(without_passwords(
                message.clone(),
            ))));
        let request = message.body;
        if matches!(request, Body::AddRoSpec(_)) && self.strikes(Quirk::LostReply) {
            return;
        }
        if self.has(Quirk::StaleReplies)
            && let Some(stale) = response(&request, *refusal(StatusCode::R_DEVICE_ERROR, "stale"))
        {
            self.send(!header.id, stale);
            self.post(RoAccessReport::default());
        }
        // A reader finishes with a tag before it turns to its specs.
        if !matches!(request, Body::KeepaliveAck(_) | Body::SetReaderConfig(_)) {
            self.conclude_exchange();
        }
        // What a request causes, such as a ROSpec's events, follows the reply to it.
        let earlier = self.out.split();
        let outcome = self.carry_out(&request);
        let effects = std::mem::replace(&mut self.out, earlier);
        let reply = outcome.unwrap_or_else(|status| {
            let proper =
                response(&request, (*status).clone()).filter(|_| !self.has(Quirk::ErrorMessages));
            proper.or_else(|| Some(ErrorMessage::default().status(*status).into()))
        });
        if let Some(reply) = reply {
            // Versions are negotiated in 1.1, whatever the connection has spoken so far.
            super::encode(header.version, header.id, reply, &mut self.out);
        }
        self.out.unsplit(effects);
        if matches!(request, Body::CloseConnection(_)) {
            self.hang_up();
        }
    }

    fn admit(&self, frame: &Frame) -> Outcome<Message> {
        let header = frame.header();
        let negotiates =
            [GetSupportedVersion::TYPE, SetProtocolVersion::TYPE].contains(&header.kind);
        let is_understood = if negotiates {
            header.version == Version::V1_1 && !self.has(Quirk::OldVersion)
        } else {
            let is_too_old = self.has(Quirk::NewVersion) && header.version == Version::V1_0_1;
            header.version == self.version() && !is_too_old
        };
        if !is_understood {
            return Err(refusal(
                StatusCode::M_UNSUPPORTED_VERSION,
                "that version is not in use",
            ));
        }
        let message = frame.decode();
        message.map_err(|error| refusal(StatusCode::M_PARAMETER_ERROR, &error.to_string()))
    }

    /// Returns the reply, for a message that has one.
    fn carry_out(&mut self, request: &Body) -> Outcome<Option<Body>> {
        let unsupported = || {
            refusal(
                StatusCode::M_UNSUPPORTED_MESSAGE,
                "that message is not supported",
            )
        };
        let reply = |body: Body| Ok(Some(body));
        match request {
            Body::GetSupportedVersion(_) => {
                let versions = GetSupportedVersionResponse::default().current(self.version().0);
                return reply(versions.supported(Version::V1_1.0).into());
            }
            Body::GetReaderCapabilities(asked) => {
                return reply(self.capabilities(asked.requested).into());
            }
            Body::GetReaderConfig(asked)
                if self.has(Quirk::RefuseConfig) && asked.requested == RequestedConfig::ALL =>
            {
                return Err(refusal(
                    StatusCode::R_DEVICE_ERROR,
                    "that is too much at once",
                ));
            }
            Body::GetReaderConfig(asked) => return reply(self.describe_settings(asked).into()),
            Body::GetRoSpecs(_) => {
                return reply(
                    GetRoSpecsResponse::default()
                        .ro_specs(self.ro_specs.clone())
                        .into(),
                );
            }
            Body::GetAccessSpecs(_) => {
                let specs = Vec::from_iter(self.access_specs.iter().map(|it| it.spec.clone()));
                return reply(GetAccessSpecsResponse::default().access_specs(specs).into());
            }
            Body::CustomMessage(custom) if self.enable_extensions(custom) => {
                return reply(
                    CustomMessage::from(impinj::EnableExtensionsResponse::default()).into(),
                );
            }
            Body::SetProtocolVersion(asked) => self.set_version(Version(asked.version))?,
            Body::SetReaderConfig(settings) => {
                self.check_settings(settings)?;
                self.configure(settings);
            }
            Body::AddRoSpec(add) => {
                self.check_ro_spec(&add.ro_spec)?;
                self.ro_specs.push(add.ro_spec.clone());
            }
            Body::EnableRoSpec(named) => self.each_ro_spec(named.ro_spec_id, Self::enable)?,
            Body::DisableRoSpec(named) => self.each_ro_spec(named.ro_spec_id, Self::disable)?,
            Body::DeleteRoSpec(named) => self.each_ro_spec(named.ro_spec_id, Self::delete)?,
            Body::StartRoSpec(named) => self.start_by_request(named.ro_spec_id)?,
            Body::StopRoSpec(named) => self.stop_by_request(named.ro_spec_id)?,
            Body::AddAccessSpec(add) => {
                self.check_access_spec(&add.access_spec)?;
                self.access_specs.push(add.access_spec.clone().into());
            }
            Body::EnableAccessSpec(named) => self.activate_access(named.access_spec_id, true)?,
            Body::DisableAccessSpec(named) => self.activate_access(named.access_spec_id, false)?,
            Body::DeleteAccessSpec(named) => {
                for id in self.select_access_specs(named.access_spec_id)? {
                    self.delete_access_spec(id);
                }
            }
            Body::EnableEventsAndReports(_) if self.has(Quirk::RefuseEnableEvents) => {
                return Err(unsupported());
            }
            Body::EnableEventsAndReports(_) => {
                self.client
                    .iter_mut()
                    .for_each(|client| client.is_held = false);
                self.release_backlog();
            }
            Body::GetReport(_) => self.report_on_request(),
            Body::KeepaliveAck(_) => {
                (self.client.iter_mut()).for_each(|client| client.unanswered_keepalives = 0)
            }
            Body::CloseConnection(_) => {}
            _ => return Err(unsupported()),
        }
        Ok(response(request, LlrpStatus::default()))
    }

    fn set_version(&mut self, version: Version) -> Outcome {
        if ![Version::V1_0_1, Version::V1_1].contains(&version) {
            return Err(refusal(
                StatusCode::M_UNSUPPORTED_VERSION,
                "there is no such version",
            ));
        }
        self.client
            .iter_mut()
            .for_each(|client| client.version = version);
        Ok(())
    }

    /// Turns Impinj's extensions on, if that is what the message asks and the reader has them.
    fn enable_extensions(&mut self, message: &CustomMessage) -> bool {
        let enables = self.vendor == Vendor::Impinj
            && !self.has(Quirk::FalseImpinj)
            && impinj::EnableExtensions::try_from(message).is_ok();
        self.client
            .iter_mut()
            .for_each(|client| client.has_extensions |= enables);
        enables
    }

    /// The ids among `known` that `id` stands for.
    fn select(&self, id: u32, known: impl Iterator<Item = u32>) -> Outcome<Vec<u32>> {
        let ids: Vec<u32> = known.filter(|&known| id == 0 || id == known).collect();
        let is_valid = if id == 0 {
            !self.has(Quirk::RefuseIdZero)
        } else {
            !ids.is_empty()
        };
        field(0, is_valid, "there is no spec with that id").map(|()| ids)
    }

    fn each_ro_spec(&mut self, id: u32, act: fn(&mut Self, u32)) -> Outcome {
        for id in self.select(id, self.ro_specs.iter().map(|spec| spec.id))? {
            act(self, id);
        }
        Ok(())
    }

    fn select_access_specs(&self, id: u32) -> Outcome<Vec<u32>> {
        self.select(id, self.access_specs.iter().map(|it| it.spec.id))
    }

    fn activate_access(&mut self, id: u32, active: bool) -> Outcome {
        let ids = self.select_access_specs(id)?;
        let specs = self.access_specs.iter_mut().map(|it| &mut it.spec);
        for spec in specs.filter(|spec| ids.contains(&spec.id)) {
            spec.active = active;
        }
        Ok(())
    }

    /// What another client might have left behind: an inventory that never reports.
    pub(super) fn install_leftovers(&mut self) {
        const ID: u32 = 4711;

        let gen2 = InventoryParameterSpec::default()
            .id(1)
            .protocol(AirProtocol::GEN2);
        let inventory = AiSpec::default().antennas(vec![1]).inventories([gen2]);
        let spec = RoSpec::default()
            .id(ID)
            .specs([inventory.into()])
            .report(RoReportSpec::default());
        self.ro_specs.push(spec);
        self.start(ID);
        let any_tag = C1G2TagSpec::default().targets([C1G2TargetTag::default()]);
        let ask_client = ClientRequestOpSpec::default().id(1).into();
        let command = AccessCommand::default()
            .tags(any_tag)
            .operations([ask_client]);
        self.access_specs.push(
            AccessSpec::default()
                .id(ID)
                .protocol(AirProtocol::GEN2)
                .command(command)
                .into(),
        );
    }
}

/// Requests may be printed, so their passwords become zeros.
fn without_passwords(mut message: Message) -> Message {
    macro_rules! blank {
        ($operation:ident: $($kind:ident),*) => {
            match $operation {
                $(OpSpec::$kind(it) => it.password = 0,)*
                _ => {}
            }
        };
    }
    if let Body::AddAccessSpec(add) = &mut message.body {
        for operation in &mut add.access_spec.command.operations {
            blank!(operation: C1G2Read, C1G2Write, C1G2BlockWrite, C1G2BlockErase, C1G2Lock, C1G2Kill,
                C1G2Recommission, C1G2BlockPermalock, C1G2GetBlockPermalockStatus);
            if let OpSpec::C1G2Write(C1G2Write { bank, data, .. })
            | OpSpec::C1G2BlockWrite(C1G2BlockWrite { bank, data, .. }) = operation
                && *bank == MemoryBank::RESERVED
            {
                data.fill(0);
            }
        }
    }
    message
}

/// The response to a request that holds nothing but a status.
fn response(request: &Body, status: LlrpStatus) -> Option<Body> {
    macro_rules! responses {
        ($($request:ident => $response:ident,)*) => {
            match request {
                $(Body::$request(_) => Some($response::default().status(status).into()),)*
                _ => None,
            }
        };
    }
    responses! {
        SetProtocolVersion => SetProtocolVersionResponse,
        GetReaderCapabilities => GetReaderCapabilitiesResponse,
        GetReaderConfig => GetReaderConfigResponse,
        SetReaderConfig => SetReaderConfigResponse,
        CloseConnection => CloseConnectionResponse,
        AddRoSpec => AddRoSpecResponse,
        DeleteRoSpec => DeleteRoSpecResponse,
        StartRoSpec => StartRoSpecResponse,
        StopRoSpec => StopRoSpecResponse,
        EnableRoSpec => EnableRoSpecResponse,
        DisableRoSpec => DisableRoSpecResponse,
        GetRoSpecs => GetRoSpecsResponse,
        AddAccessSpec => AddAccessSpecResponse,
        DeleteAccessSpec => DeleteAccessSpecResponse,
        EnableAccessSpec => EnableAccessSpecResponse,
        DisableAccessSpec => DisableAccessSpecResponse,
        GetAccessSpecs => GetAccessSpecsResponse,
    }
}
