//! Reader operations: when, where and how to look for tags.

use super::{AirProtocol, AntennaConfiguration, BitString, Custom, RoReportSpec, UtcTimestamp};
use crate::wire::macros::{choices, codes, parameters};

parameters! {
    /// A job for the reader: inventories and surveys, when to run them and how to report.
    RoSpec "ROSpec" = 177 (id: u32, priority: u8, state: RoSpecState) {
        boundary: RoBoundarySpec,
        specs: Vec<Spec>,
        report: Option<RoReportSpec>,
    }
    /// When a ROSpec starts and stops.
    RoBoundarySpec "ROBoundarySpec" = 178 { start: RoSpecStartTrigger, stop: RoSpecStopTrigger }
    /// What starts a ROSpec, besides START_ROSPEC.
    RoSpecStartTrigger "ROSpecStartTrigger" = 179 (trigger: StartTrigger) {
        periodic: Option<PeriodicTriggerValue>,
        gpi: Option<GpiTriggerValue>,
    }
    /// A timetable, counted from `utc` or else from when it is received.
    PeriodicTriggerValue = 180 (offset_ms: u32, period_ms: u32) { utc: Option<UtcTimestamp> }
    /// An input changing to a level.
    GpiTriggerValue "GPITriggerValue" = 181 (port: u16, high: bool | reserved 7, timeout_ms: u32)
    /// What stops a ROSpec, besides STOP_ROSPEC and the end of its specs.
    RoSpecStopTrigger "ROSpecStopTrigger" = 182 (trigger: StopTrigger, duration_ms: u32) {
        gpi: Option<GpiTriggerValue>,
    }
    /// An inventory over some antennas; antenna 0 stands for all.
    AiSpec "AISpec" = 183 (antennas: Vec<u16>) {
        stop: AiSpecStopTrigger,
        inventories: Vec<InventoryParameterSpec>,
        custom: Vec<Custom>,
    }
    /// What ends an inventory.
    AiSpecStopTrigger "AISpecStopTrigger" = 184 (trigger: StopTrigger, duration_ms: u32) {
        gpi: Option<GpiTriggerValue>,
        tag_observation: Option<TagObservationTrigger>,
    }
    /// Ends an inventory by what it has found.
    TagObservationTrigger = 185 (
        trigger: ObservationTrigger | reserved 8,
        tags: u16,
        attempts: u16,
        idle_ms: u16,
        timeout_ms: u32,
    )
    /// The air protocol and radio settings of an inventory.
    InventoryParameterSpec = 186 (id: u16, protocol: AirProtocol) {
        antennas: Vec<AntennaConfiguration>,
        custom: Vec<Custom>,
    }
    /// A measurement of the power in a band.
    RfSurveySpec "RFSurveySpec" = 187 (antenna: u16, start_khz: u32, end_khz: u32) {
        stop: RfSurveySpecStopTrigger,
        custom: Vec<Custom>,
    }
    /// What ends a survey.
    RfSurveySpecStopTrigger "RFSurveySpecStopTrigger" = 188 (
        trigger: SurveyStopTrigger,
        duration_ms: u32,
        iterations: u32,
    )
    /// Runs a ROSpec's specs again; a count of 0 is for ever (1.1).
    LoopSpec = 355 (count: u32)

    /// The Gen2 settings of an inventory.
    C1G2InventoryCommand = 330 (state_aware: bool | reserved 7) {
        filters: Vec<C1G2Filter>,
        rf_control: Option<C1G2RfControl>,
        singulation: Option<C1G2SingulationControl>,
        custom: Vec<Custom>,
    }
    /// A Gen2 Select command.
    C1G2Filter = 331 (truncate: Truncate | reserved 6) {
        mask: C1G2TagInventoryMask,
        state_aware_action: Option<C1G2TagInventoryStateAwareFilterAction>,
        state_unaware_action: Option<C1G2TagInventoryStateUnawareFilterAction>,
    }
    /// The bits that a filter looks for, starting at bit `pointer`.
    C1G2TagInventoryMask = 332 (bank: MemoryBank | reserved 6, pointer: u16, mask: BitString)
    /// The flag that a filter changes, and how.
    C1G2TagInventoryStateAwareFilterAction = 333 (target: FilterTarget, action: StateAwareAction)
    /// Whether a filter lets tags in or keeps them out.
    C1G2TagInventoryStateUnawareFilterAction = 334 (action: StateUnawareAction)
    /// The link mode, by its id in the table of modes. A Tari of 0 leaves it to the reader.
    C1G2RfControl "C1G2RFControl" = 335 (mode: u16, tari_ns: u16)
    /// The session to use, and how many tags to expect for how long.
    C1G2SingulationControl = 336 (
        session: Session | reserved 6,
        population: u16,
        transit_time_ms: u32,
    ) {
        state_aware_action: Option<C1G2TagInventoryStateAwareSingulationAction>,
    }
    /// Which tags answer: those in state A or B, selected or not. `all` (1.1) ignores selection.
    C1G2TagInventoryStateAwareSingulationAction = 337 (
        state_b: bool,
        not_selected: bool,
        all: bool | reserved 5,
    )
}

choices! {
    /// One step of a ROSpec.
    Spec = AiSpec | RfSurveySpec | LoopSpec | Custom;
}

codes! {
    /// How far a ROSpec has got.
    RoSpecState: u8 as 8 { DISABLED = 0, INACTIVE = 1, ACTIVE = 2 }
    /// What starts a ROSpec.
    StartTrigger: u8 as 8 { NULL = 0, IMMEDIATE = 1, PERIODIC = 2, GPI = 3 }
    /// What stops a ROSpec or an AISpec. `TAG_OBSERVATION` is for an AISpec only.
    StopTrigger: u8 as 8 { NULL = 0, DURATION = 1, GPI_WITH_TIMEOUT = 2, TAG_OBSERVATION = 3 }
    /// What an inventory waits to see. The last two are from 1.1.
    ObservationTrigger: u8 as 8 {
        N_TAGS = 0, NO_NEW_TAGS = 1, N_ATTEMPTS = 2, N_UNIQUE_TAGS = 3, NO_NEW_UNIQUE_TAGS = 4,
    }
    /// What stops a survey.
    SurveyStopTrigger: u8 as 8 { NULL = 0, DURATION = 1, N_ITERATIONS = 2 }
    /// Whether a tag leaves the matched bits out of its reply.
    Truncate: u8 as 2 { UNSPECIFIED = 0, DO_NOT_TRUNCATE = 1, TRUNCATE = 2 }
    /// A part of a tag's memory.
    MemoryBank: u8 as 2 { RESERVED = 0, EPC = 1, TID = 2, USER = 3 }
    /// A Gen2 session, which decides how long a tag stays quiet once it has been read.
    Session: u8 as 2 { S0 = 0, S1 = 1, S2 = 2, S3 = 3 }
    /// The selected flag, or a session's inventoried flag.
    FilterTarget: u8 as 8 { SELECTED = 0, S0 = 1, S1 = 2, S2 = 3, S3 = 4 }
    /// What happens to the flag of tags that match, then of those that do not.
    StateAwareAction: u8 as 8 {
        ASSERT_DEASSERT = 0, ASSERT_KEEP = 1, KEEP_DEASSERT = 2, NEGATE_KEEP = 3,
        DEASSERT_ASSERT = 4, DEASSERT_KEEP = 5, KEEP_ASSERT = 6, KEEP_NEGATE = 7,
    }
    /// What happens to tags that match, then to those that do not.
    StateUnawareAction: u8 as 8 {
        SELECT_UNSELECT = 0, SELECT_KEEP = 1, KEEP_UNSELECT = 2, UNSELECT_KEEP = 3,
        UNSELECT_SELECT = 4, KEEP_SELECT = 5,
    }
}
