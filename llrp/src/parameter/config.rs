//! A reader's settings.

use super::{C1G2InventoryCommand, Custom, Octets};
use crate::wire::macros::{codes, parameters};

parameters! {
    /// A number that changes whenever the settings do.
    LlrpConfigurationStateValue "LLRPConfigurationStateValue" = 217 (value: u32)
    /// What tells this reader from all others.
    Identification = 218 (id_type: IdentificationType, id: Octets)
    /// The level of an output.
    GpoWriteData "GPOWriteData" = 219 (port: u16, high: bool | reserved 7)
    /// Whether the reader sends keepalives, and how often.
    KeepaliveSpec = 220 (trigger: KeepaliveTrigger, period_ms: u32)
    /// What is plugged into an antenna port.
    AntennaProperties = 221 (connected: bool | reserved 7, antenna: u16, gain_centi_dbi: i16)
    /// The radio settings of one antenna, or of all if `antenna` is 0.
    AntennaConfiguration = 222 (antenna: u16) {
        receiver: Option<RfReceiver>,
        transmitter: Option<RfTransmitter>,
        inventory_commands: Vec<C1G2InventoryCommand>,
        custom: Vec<Custom>,
    }
    /// An entry of the table of sensitivities.
    RfReceiver "RFReceiver" = 223 (sensitivity_index: u16)
    /// Entries of the tables of frequencies and powers.
    RfTransmitter "RFTransmitter" = 224 (hop_table_id: u16, channel_index: u16, power_index: u16)
    /// Whether an input is watched, and its level.
    GpiPortCurrentState "GPIPortCurrentState" = 225 (
        port: u16,
        enabled: bool | reserved 7,
        state: GpiState,
    )
    /// Whether a new connection hears nothing until it sends ENABLE_EVENTS_AND_REPORTS.
    EventsAndReports = 226 (hold_upon_reconnect: bool | reserved 7)
    /// The events that the reader sends.
    ReaderEventNotificationSpec = 244 { states: Vec<EventNotificationState> }
    /// Turns one kind of event on or off.
    EventNotificationState = 245 (event: EventType, enabled: bool | reserved 7)
}

codes! {
    /// The part of the settings to send.
    RequestedConfig: u8 as 8 {
        ALL = 0, IDENTIFICATION = 1, ANTENNA_PROPERTIES = 2, ANTENNA_CONFIGURATION = 3,
        RO_REPORT_SPEC = 4, READER_EVENT_NOTIFICATION_SPEC = 5, ACCESS_REPORT_SPEC = 6,
        CONFIGURATION_STATE_VALUE = 7, KEEPALIVE_SPEC = 8, GPI_PORT_CURRENT_STATE = 9,
        GPO_WRITE_DATA = 10, EVENTS_AND_REPORTS = 11,
    }
    /// The form of a reader's id.
    IdentificationType: u8 as 8 { MAC_ADDRESS = 0, EPC = 1 }
    /// When keepalives are sent.
    KeepaliveTrigger: u8 as 8 { NULL = 0, PERIODIC = 1 }
    /// The level of an input.
    GpiState: u8 as 8 { LOW = 0, HIGH = 1, UNKNOWN = 2 }
    /// An event that can be turned on. `SPEC_LOOP` is from 1.1.
    EventType: u16 as 16 {
        HOPPING = 0, GPI = 1, RO_SPEC = 2, REPORT_BUFFER_FILL_WARNING = 3, READER_EXCEPTION = 4,
        RF_SURVEY = 5, AI_SPEC = 6, AI_SPEC_WITH_DETAILS = 7, ANTENNA = 8, SPEC_LOOP = 9,
    }
}
