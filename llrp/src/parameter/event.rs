//! What a reader says of its own accord.

use super::value::*;
use super::{Custom, Text, Timestamp};
use crate::wire::macros::{codes, parameters};

parameters! {
    /// The events of one moment.
    ReaderEventNotificationData = 246 {
        timestamp: Timestamp,
        hopping: Option<HoppingEvent>,
        gpi: Option<GpiEvent>,
        ro_spec: Option<RoSpecEvent>,
        buffer_level: Option<ReportBufferLevelWarningEvent>,
        buffer_overflow: Option<ReportBufferOverflowErrorEvent>,
        exception: Option<ReaderExceptionEvent>,
        rf_survey: Option<RfSurveyEvent>,
        ai_spec: Option<AiSpecEvent>,
        antenna: Option<AntennaEvent>,
        connection_attempt: Option<ConnectionAttemptEvent>,
        connection_close: Option<ConnectionCloseEvent>,
        spec_loop: Option<SpecLoopEvent>,
        custom: Vec<Custom>,
    }
    /// The reader moved to another frequency.
    HoppingEvent = 247 (hop_table_id: u16, next_channel_index: u16)
    /// An input changed its level.
    GpiEvent "GPIEvent" = 248 (port: u16, high: bool | reserved 7)
    /// A ROSpec started or ended, or gave way to another.
    RoSpecEvent "ROSpecEvent" = 249 (event: SpecChange, ro_spec_id: u32, preempting_ro_spec_id: u32)
    /// Reports are piling up in the reader.
    ReportBufferLevelWarningEvent = 250 (percent_full: u8)
    /// Reports were lost for lack of room.
    ReportBufferOverflowErrorEvent = 251
    /// Something went wrong in the reader.
    ReaderExceptionEvent = 252 (message: Text) {
        ro_spec_id: Option<RoSpecId>,
        spec_index: Option<SpecIndex>,
        inventory_parameter_spec_id: Option<InventoryParameterSpecId>,
        antenna: Option<AntennaId>,
        access_spec_id: Option<AccessSpecId>,
        op_spec_id: Option<OpSpecId>,
        custom: Vec<Custom>,
    }
    /// A survey started or ended.
    RfSurveyEvent "RFSurveyEvent" = 253 (event: SpecChange, ro_spec_id: u32, spec_index: u16)
    /// An inventory ended.
    AiSpecEvent "AISpecEvent" = 254 (event: AiSpecChange, ro_spec_id: u32, spec_index: u16) {
        singulation: Option<C1G2SingulationDetails>,
    }
    /// An antenna was plugged in or pulled out.
    AntennaEvent = 255 (event: AntennaChange, antenna: u16)
    /// The first thing said on a connection, and said again when someone else tries to connect.
    ConnectionAttemptEvent = 256 (status: ConnectionStatus)
    /// The reader is about to hang up.
    ConnectionCloseEvent = 257
    /// A ROSpec began its specs again (1.1).
    SpecLoopEvent = 356 (ro_spec_id: u32, count: u32)
}

codes! {
    /// What happened to a ROSpec or a survey. Only a ROSpec is preempted.
    SpecChange: u8 as 8 { STARTED = 0, ENDED = 1, PREEMPTED = 2 }
    /// What happened to an AISpec.
    AiSpecChange: u8 as 8 { ENDED = 0 }
    /// What happened to an antenna.
    AntennaChange: u8 as 8 { DISCONNECTED = 0, CONNECTED = 1 }
    /// How an attempt to connect went.
    ConnectionStatus: u16 as 16 {
        SUCCESS = 0, READER_INITIATED_CONNECTION_EXISTS = 1, CLIENT_INITIATED_CONNECTION_EXISTS = 2,
        FAILED = 3, ANOTHER_CONNECTION_ATTEMPTED = 4,
    }
}
