//! Every message of LLRP 1.0.1 and 1.1. Where a request takes an id or a port, 0 stands for all.

use std::any::Any;

use serde::{Serialize, Serializer};

use crate::DecodeError;
use crate::parameter::*;
use crate::wire::macros::layout;
use crate::wire::{Context, Field, Layout, Writer};

macro_rules! messages {
    ($(
        $(#[$meta:meta])* $type:ident $name:literal = $kind:literal
        $(( $($fields:tt)* ))? $({ $($slot:ident : $slot_type:ty),* $(,)? })?
    )*) => {
        $(
            layout! {
                $(#[$meta])* #[doc(alias = $name)] $type
                $(( $($fields)* ))? $({ $($slot: $slot_type),* })?
            }

            impl $type {
                /// The message's type on the wire.
                pub const TYPE: u16 = $kind;
            }

            impl From<$type> for Body {
                fn from(body: $type) -> Self {
                    Self::$type(body)
                }
            }
        )*

        /// What a [`Message`](crate::Message) says.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs, clippy::large_enum_variant)]
        pub enum Body {
            $($type($type),)*
            /// A message of a type that neither version defines.
            Unknown { kind: u16, data: Payload },
        }

        impl Body {
            /// The message's type on the wire.
            pub fn kind(&self) -> u16 {
                match self {
                    $(Self::$type(_) => $kind,)*
                    Self::Unknown { kind, .. } => *kind,
                }
            }

            /// The status that a response or an ERROR_MESSAGE carries.
            pub fn status(&self) -> Option<&LlrpStatus> {
                let slots: &[&dyn Any] = match self {
                    $(Self::$type(_body) => &[$($(&_body.$slot),*)?],)*
                    Self::Unknown { .. } => &[],
                };
                slots.iter().find_map(|slot| slot.downcast_ref())
            }

            pub(crate) fn decode(kind: u16, body: &[u8], at: Context<'_>) -> Result<Self, DecodeError> {
                match kind {
                    $($kind => at.enter($name, body).map(Self::$type),)*
                    _ => Ok(Self::Unknown { kind, data: Payload(body.to_vec()) }),
                }
            }

            pub(crate) fn encode(&self, writer: &mut Writer<'_>) {
                match self {
                    $(Self::$type(body) => body.encode_body(writer),)*
                    Self::Unknown { data, .. } => data.put(writer),
                }
            }
        }

        /// One random message of every type.
        #[cfg(test)]
        pub(crate) fn samples(rng: &mut fastrand::Rng) -> Vec<Body> {
            vec![$(Body::$type(crate::tests::Sample::sample(rng))),*]
        }

        /// The standard's name for a type of message, or `UNKNOWN`.
        pub fn name(kind: u16) -> &'static str {
            match kind {
                $($kind => $name,)*
                _ => "UNKNOWN",
            }
        }

        impl Serialize for Body {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$type(body) => body.serialize(serializer),)*
                    Self::Unknown { kind, data } => UnknownBody { r#type: *kind, data }.serialize(serializer),
                }
            }
        }
    };
}

#[derive(Serialize)]
struct UnknownBody<'a> {
    r#type: u16,
    data: &'a Payload,
}

impl Body {
    /// The standard's name for the message, such as `ADD_ROSPEC`.
    pub fn name(&self) -> &'static str {
        name(self.kind())
    }
}

messages! {
    /// Asks which versions the reader speaks (1.1).
    GetSupportedVersion "GET_SUPPORTED_VERSION" = 46
    /// The version in use and the highest on offer (1.1).
    GetSupportedVersionResponse "GET_SUPPORTED_VERSION_RESPONSE" = 56 (current: u8, supported: u8) {
        status: LlrpStatus,
    }
    /// Chooses the version for this connection (1.1).
    SetProtocolVersion "SET_PROTOCOL_VERSION" = 47 (version: u8)
    /// Answers [`SetProtocolVersion`].
    SetProtocolVersionResponse "SET_PROTOCOL_VERSION_RESPONSE" = 57 { status: LlrpStatus }

    /// Asks what the reader can do.
    GetReaderCapabilities "GET_READER_CAPABILITIES" = 1 (requested: RequestedCapabilities) {
        custom: Vec<Custom>,
    }
    /// What the reader can do.
    GetReaderCapabilitiesResponse "GET_READER_CAPABILITIES_RESPONSE" = 11 {
        status: LlrpStatus,
        general: Option<GeneralDeviceCapabilities>,
        llrp: Option<LlrpCapabilities>,
        regulatory: Option<RegulatoryCapabilities>,
        gen2: Option<C1G2LlrpCapabilities>,
        custom: Vec<Custom>,
    }
    /// Asks for the reader's settings.
    GetReaderConfig "GET_READER_CONFIG" = 2 (
        antenna: u16,
        requested: RequestedConfig,
        gpi_port: u16,
        gpo_port: u16,
    ) {
        custom: Vec<Custom>,
    }
    /// The reader's settings.
    GetReaderConfigResponse "GET_READER_CONFIG_RESPONSE" = 12 {
        status: LlrpStatus,
        identification: Option<Identification>,
        antenna_properties: Vec<AntennaProperties>,
        antenna_configurations: Vec<AntennaConfiguration>,
        events: Option<ReaderEventNotificationSpec>,
        ro_report: Option<RoReportSpec>,
        access_report: Option<AccessReportSpec>,
        state_value: Option<LlrpConfigurationStateValue>,
        keepalive: Option<KeepaliveSpec>,
        inputs: Vec<GpiPortCurrentState>,
        outputs: Vec<GpoWriteData>,
        events_and_reports: Option<EventsAndReports>,
        custom: Vec<Custom>,
    }
    /// Changes the settings that it holds, and leaves the rest.
    SetReaderConfig "SET_READER_CONFIG" = 3 (reset_to_factory_default: bool | reserved 7) {
        events: Option<ReaderEventNotificationSpec>,
        antenna_properties: Vec<AntennaProperties>,
        antenna_configurations: Vec<AntennaConfiguration>,
        ro_report: Option<RoReportSpec>,
        access_report: Option<AccessReportSpec>,
        keepalive: Option<KeepaliveSpec>,
        outputs: Vec<GpoWriteData>,
        inputs: Vec<GpiPortCurrentState>,
        events_and_reports: Option<EventsAndReports>,
        custom: Vec<Custom>,
    }
    /// Answers [`SetReaderConfig`].
    SetReaderConfigResponse "SET_READER_CONFIG_RESPONSE" = 13 { status: LlrpStatus }
    /// Asks the reader to hang up.
    CloseConnection "CLOSE_CONNECTION" = 14
    /// Answers [`CloseConnection`].
    CloseConnectionResponse "CLOSE_CONNECTION_RESPONSE" = 4 { status: LlrpStatus }

    /// Installs a ROSpec, which must be disabled.
    AddRoSpec "ADD_ROSPEC" = 20 { ro_spec: RoSpec }
    /// Answers [`AddRoSpec`].
    AddRoSpecResponse "ADD_ROSPEC_RESPONSE" = 30 { status: LlrpStatus }
    /// Removes a ROSpec.
    DeleteRoSpec "DELETE_ROSPEC" = 21 (ro_spec_id: u32)
    /// Answers [`DeleteRoSpec`].
    DeleteRoSpecResponse "DELETE_ROSPEC_RESPONSE" = 31 { status: LlrpStatus }
    /// Runs an enabled ROSpec.
    StartRoSpec "START_ROSPEC" = 22 (ro_spec_id: u32)
    /// Answers [`StartRoSpec`].
    StartRoSpecResponse "START_ROSPEC_RESPONSE" = 32 { status: LlrpStatus }
    /// Ends the run of a ROSpec.
    StopRoSpec "STOP_ROSPEC" = 23 (ro_spec_id: u32)
    /// Answers [`StopRoSpec`].
    StopRoSpecResponse "STOP_ROSPEC_RESPONSE" = 33 { status: LlrpStatus }
    /// Lets a ROSpec be started.
    EnableRoSpec "ENABLE_ROSPEC" = 24 (ro_spec_id: u32)
    /// Answers [`EnableRoSpec`].
    EnableRoSpecResponse "ENABLE_ROSPEC_RESPONSE" = 34 { status: LlrpStatus }
    /// Keeps a ROSpec from being started.
    DisableRoSpec "DISABLE_ROSPEC" = 25 (ro_spec_id: u32)
    /// Answers [`DisableRoSpec`].
    DisableRoSpecResponse "DISABLE_ROSPEC_RESPONSE" = 35 { status: LlrpStatus }
    /// Asks for the installed ROSpecs.
    GetRoSpecs "GET_ROSPECS" = 26
    /// The installed ROSpecs.
    GetRoSpecsResponse "GET_ROSPECS_RESPONSE" = 36 { status: LlrpStatus, ro_specs: Vec<RoSpec> }

    /// Installs an AccessSpec, which must be disabled.
    AddAccessSpec "ADD_ACCESSSPEC" = 40 { access_spec: AccessSpec }
    /// Answers [`AddAccessSpec`].
    AddAccessSpecResponse "ADD_ACCESSSPEC_RESPONSE" = 50 { status: LlrpStatus }
    /// Removes an AccessSpec.
    DeleteAccessSpec "DELETE_ACCESSSPEC" = 41 (access_spec_id: u32)
    /// Answers [`DeleteAccessSpec`].
    DeleteAccessSpecResponse "DELETE_ACCESSSPEC_RESPONSE" = 51 { status: LlrpStatus }
    /// Applies an AccessSpec to the tags found from now on.
    EnableAccessSpec "ENABLE_ACCESSSPEC" = 42 (access_spec_id: u32)
    /// Answers [`EnableAccessSpec`].
    EnableAccessSpecResponse "ENABLE_ACCESSSPEC_RESPONSE" = 52 { status: LlrpStatus }
    /// Stops applying an AccessSpec.
    DisableAccessSpec "DISABLE_ACCESSSPEC" = 43 (access_spec_id: u32)
    /// Answers [`DisableAccessSpec`].
    DisableAccessSpecResponse "DISABLE_ACCESSSPEC_RESPONSE" = 53 { status: LlrpStatus }
    /// Asks for the installed AccessSpecs.
    GetAccessSpecs "GET_ACCESSSPECS" = 44
    /// The installed AccessSpecs.
    GetAccessSpecsResponse "GET_ACCESSSPECS_RESPONSE" = 54 {
        status: LlrpStatus,
        access_specs: Vec<AccessSpec>,
    }
    /// The reader asks what to do with a tag.
    ClientRequestOp "CLIENT_REQUEST_OP" = 45 { tag: TagReportData }
    /// Answers [`ClientRequestOp`].
    ClientRequestOpResponse "CLIENT_REQUEST_OP_RESPONSE" = 55 { response: ClientRequestResponse }

    /// Asks for the reads that have not been reported yet.
    GetReport "GET_REPORT" = 60
    /// Reads, with the results of access operations and surveys.
    RoAccessReport "RO_ACCESS_REPORT" = 61 {
        tags: Vec<TagReportData>,
        surveys: Vec<RfSurveyReportData>,
        custom: Vec<Custom>,
    }
    /// The reader is still there.
    Keepalive "KEEPALIVE" = 62
    /// So is the client.
    KeepaliveAck "KEEPALIVE_ACK" = 72
    /// Something happened in the reader.
    ReaderEventNotification "READER_EVENT_NOTIFICATION" = 63 { data: ReaderEventNotificationData }
    /// Releases what the reader held back after a reconnect. It has no response.
    EnableEventsAndReports "ENABLE_EVENTS_AND_REPORTS" = 64
    /// Refuses a message that the reader could not understand or does not support.
    ErrorMessage "ERROR_MESSAGE" = 100 { status: LlrpStatus }
    /// A vendor's message.
    CustomMessage "CUSTOM_MESSAGE" = 1023 (vendor: u32, subtype: u8, data: Payload)
}
