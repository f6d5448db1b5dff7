//! Access operations: reading, writing, locking and killing the tags that an inventory finds.

use super::{AirProtocol, BitString, ClientRequestOpSpecResult, Custom, EpcData, MemoryBank};
use crate::wire::macros::{choices, codes, parameters};

parameters! {
    /// Operations to carry out on matching tags. Antenna 0 and ROSpec 0 stand for all.
    AccessSpec = 207 (
        id: u32,
        antenna: u16,
        protocol: AirProtocol,
        active: bool | reserved 7,
        ro_spec_id: u32,
    ) {
        stop: AccessSpecStopTrigger,
        command: AccessCommand,
        report: Option<AccessReportSpec>,
        custom: Vec<Custom>,
    }
    /// When the reader deletes an AccessSpec.
    AccessSpecStopTrigger = 208 (trigger: AccessStopTrigger, operations: u16)
    /// Which tags, and what to do to them.
    AccessCommand = 209 { tags: C1G2TagSpec, operations: Vec<OpSpec> }
    /// Has the reader ask the client what to do with a tag.
    ClientRequestOpSpec = 210 (id: u16)
    /// The client's answer to CLIENT_REQUEST_OP.
    ClientRequestResponse = 211 (access_spec_id: u32) { epc: EpcData, operations: Vec<OpSpec> }
    /// When results are reported.
    AccessReportSpec = 239 (trigger: AccessReportTrigger)

    /// One or two patterns, all of which a tag must satisfy.
    C1G2TagSpec = 338 { targets: Vec<C1G2TargetTag> }
    /// Bits that a tag must have, or must not, starting at bit `pointer`.
    C1G2TargetTag = 339 (
        bank: MemoryBank,
        must_match: bool | reserved 5,
        pointer: u16,
        mask: BitString,
        data: BitString,
    )
    /// Reads words of memory.
    C1G2Read = 341 (id: u16, password: u32, bank: MemoryBank | reserved 6, pointer: u16, words: u16)
    /// Writes words of memory one at a time.
    C1G2Write = 342 (
        id: u16, password: u32, bank: MemoryBank | reserved 6, pointer: u16, data: Vec<u16>,
    )
    /// Silences a tag for good.
    C1G2Kill = 343 (id: u16, password: u32)
    /// Changes who may use parts of memory.
    C1G2Lock = 344 (id: u16, password: u32) { payloads: Vec<C1G2LockPayload> }
    /// One change of a lock.
    C1G2LockPayload = 345 (privilege: LockPrivilege, target: LockTarget)
    /// Erases words of memory at once.
    C1G2BlockErase = 346 (
        id: u16, password: u32, bank: MemoryBank | reserved 6, pointer: u16, words: u16,
    )
    /// Writes words of memory at once.
    C1G2BlockWrite = 347 (
        id: u16, password: u32, bank: MemoryBank | reserved 6, pointer: u16, data: Vec<u16>,
    )
    /// Sets a tag's three recommissioning bits (1.1).
    C1G2Recommission = 357 (
        id: u16, password: u32 | reserved 5, third_bit: bool, second_bit: bool, first_bit: bool,
    )
    /// Locks blocks of memory for good (1.1).
    C1G2BlockPermalock = 358 (
        id: u16, password: u32, bank: MemoryBank | reserved 6, pointer: u16, mask: Vec<u16>,
    )
    /// Asks which blocks are locked for good (1.1).
    C1G2GetBlockPermalockStatus = 359 (
        id: u16, password: u32, bank: MemoryBank | reserved 6, pointer: u16, range: u16,
    )

    /// How a read went.
    C1G2ReadOpSpecResult = 349 (result: ReadResult, id: u16, data: Vec<u16>)
    /// How a write went.
    C1G2WriteOpSpecResult = 350 (result: WriteResult, id: u16, words_written: u16)
    /// How a kill went.
    C1G2KillOpSpecResult = 351 (result: KillResult, id: u16)
    /// How a lock went.
    C1G2LockOpSpecResult = 352 (result: LockResult, id: u16)
    /// How a block erase went.
    C1G2BlockEraseOpSpecResult = 353 (result: WriteResult, id: u16)
    /// How a block write went.
    C1G2BlockWriteOpSpecResult = 354 (result: WriteResult, id: u16, words_written: u16)
    /// How a recommissioning went (1.1).
    C1G2RecommissionOpSpecResult = 360 (result: KillResult, id: u16)
    /// How a block permalock went (1.1).
    C1G2BlockPermalockOpSpecResult = 361 (result: LockResult, id: u16)
    /// Which blocks are locked for good (1.1).
    C1G2GetBlockPermalockStatusOpSpecResult = 362 (
        result: PermalockStatusResult, id: u16, status: Vec<u16>,
    )
}

choices! {
    /// One operation on a tag.
    OpSpec = C1G2Read | C1G2Write | C1G2Kill | C1G2Lock | C1G2BlockErase | C1G2BlockWrite
        | C1G2Recommission | C1G2BlockPermalock | C1G2GetBlockPermalockStatus
        | ClientRequestOpSpec | Custom;
    /// The outcome of one operation.
    OpSpecResult = C1G2ReadOpSpecResult | C1G2WriteOpSpecResult | C1G2KillOpSpecResult
        | C1G2LockOpSpecResult | C1G2BlockEraseOpSpecResult | C1G2BlockWriteOpSpecResult
        | C1G2RecommissionOpSpecResult | C1G2BlockPermalockOpSpecResult
        | C1G2GetBlockPermalockStatusOpSpecResult | ClientRequestOpSpecResult;
}

codes! {
    /// What ends an AccessSpec.
    AccessStopTrigger: u8 as 8 { NULL = 0, OPERATION_COUNT = 1 }
    /// When the results of an AccessSpec are sent.
    AccessReportTrigger: u8 as 8 { WITH_RO_REPORT = 0, END_OF_ACCESS_SPEC = 1 }
    /// What a lock allows.
    LockPrivilege: u8 as 8 { READ_WRITE = 0, PERMALOCK = 1, PERMAUNLOCK = 2, UNLOCK = 3 }
    /// What a lock covers.
    LockTarget: u8 as 8 { KILL_PASSWORD = 0, ACCESS_PASSWORD = 1, EPC = 2, TID = 3, USER = 4 }
    /// The outcome of a read.
    ReadResult: u8 as 8 {
        SUCCESS = 0, TAG_ERROR = 1, NO_RESPONSE = 2, READER_ERROR = 3, MEMORY_OVERRUN = 4,
        MEMORY_LOCKED = 5, INCORRECT_PASSWORD = 6,
    }
    /// The outcome of a write or an erase.
    WriteResult: u8 as 8 {
        SUCCESS = 0, MEMORY_OVERRUN = 1, MEMORY_LOCKED = 2, INSUFFICIENT_POWER = 3, TAG_ERROR = 4,
        NO_RESPONSE = 5, READER_ERROR = 6, INCORRECT_PASSWORD = 7,
    }
    /// The outcome of a kill or a recommissioning.
    KillResult: u8 as 8 {
        SUCCESS = 0, ZERO_KILL_PASSWORD = 1, INSUFFICIENT_POWER = 2, TAG_ERROR = 3,
        NO_RESPONSE = 4, READER_ERROR = 5, INCORRECT_PASSWORD = 6,
    }
    /// The outcome of a lock or a block permalock.
    LockResult: u8 as 8 {
        SUCCESS = 0, INSUFFICIENT_POWER = 1, TAG_ERROR = 2, NO_RESPONSE = 3, READER_ERROR = 4,
        INCORRECT_PASSWORD = 5, MEMORY_OVERRUN = 6, MEMORY_LOCKED = 7,
    }
    /// The outcome of asking which blocks are locked.
    PermalockStatusResult: u8 as 8 {
        SUCCESS = 0, TAG_ERROR = 1, NO_RESPONSE = 2, READER_ERROR = 3, INCORRECT_PASSWORD = 4,
        MEMORY_OVERRUN = 5,
    }
}
