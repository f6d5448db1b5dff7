//! The odd things that real readers do, each as a switch.

use std::str::FromStr;

use clap::ValueEnum;
use tagwarden_model::text::suggestion;
use tagwarden_model::{Span, worded};

worded! {
    /// Whose extensions a reader has.
    #[derive(Default, ValueEnum)]
    pub enum Vendor {
        #[default]
        Plain = "plain",
        Impinj = "impinj",
        Zebra = "zebra",
    }
}
tagwarden_site::words!(Vendor);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Quirk {
    /// Turns clients away, saying that it has one already
    Busy,
    /// Says every second that someone else tried to connect
    Knocks,
    /// Abandons a connection that is two seconds old, without closing it
    HalfOpen,
    /// Drops the connection and forgets its settings, as the switch goes on
    Reboot,
    /// Drops the connection and cannot be reached, but reads on
    Outage,
    /// Keeps the connection, but nothing gets through either way until the switch goes off
    Stall,
    /// Sends held reports at 200 a second, lets replies overtake them, and loses them with their ROSpec
    SlowBacklog,
    /// Holds an earlier client's running ROSpec and AccessSpec, with no room for more
    Leftovers,
    /// Refuses id 0 for "all specs"
    RefuseIdZero,
    /// Sends a failure with another id, and a report, before each reply
    StaleReplies,
    /// Never answers the first ADD_ROSPEC
    LostReply,
    /// Refuses with ERROR_MESSAGE in place of the proper response
    ErrorMessages,
    /// Refuses LLRP 1.1 with status 110
    OldVersion,
    /// Refuses LLRP 1.0.1 with status 110
    NewVersion,
    /// Refuses to tell all of its settings at once
    RefuseConfig,
    /// Holds reports and events until ENABLE_EVENTS_AND_REPORTS
    HoldReports,
    /// Cannot hold reports, and refuses ENABLE_EVENTS_AND_REPORTS
    RefuseEnableEvents,
    /// Claims to be an Impinj, and refuses Impinj's extensions
    FalseImpinj,

    /// Numbers its powers from 0, in steps of 0.1 dB
    PowerFromZero,
    /// Has only five powers, strongest first
    CoarsePower,
    /// Has four fixed channels and does not hop
    Etsi,
    /// Has hop table 7, and modes from 1000 up
    OddTables,
    /// Reports nothing until a ROSpec ends, unless it is given a trigger
    NoDefaultTrigger,
    /// Refuses tag-observation stop triggers
    RefuseTagObservation,
    /// Refuses antenna 0 for "all antennas"
    RefuseAntennaZero,
    /// Refuses state-aware singulation
    RefuseStateAware,
    /// Ignores the Immediate start trigger
    IgnoreImmediate,
    /// Accepts the first START_ROSPEC, and does not start
    IgnoreFirstStart,
    /// Keeps to one target unless told otherwise, so that sessions 2 and 3 read a tag once
    SingleTarget,
    /// Says that its last antenna is not connected, and reads with it all the same
    AntennaUnseen,
    /// Loses its last antenna
    AntennaLost,

    /// Runs an AccessSpec on any tag, whatever its targets
    IgnoreTargets,
    /// Finds no tag for an AccessSpec that has a target outside the EPC bank
    EpcTargetsOnly,
    /// Has room for only one AccessSpec
    OneAccessSpec,
    /// Reads old chips, which share one TID of two words and lack FastID
    ShortTids,

    /// Sends three bytes at a time
    Dribble,
    /// Sends what it has twice a second, cut off in the middle of a frame
    Bursts,
    /// Sends an empty report every second
    EmptyReports,
    /// Pads a report to over 1 MB every second
    HugeReports,
    /// Leaves out fields that are the same as in the tag before
    OmitUnchanged,
    /// Never reports the antenna
    NoAntenna,
    /// Never reports signal strength
    NoRssi,
    /// Never reports when it read a tag
    NoTimestamps,
    /// Merges a second's reads of a tag into one record
    MergeReads,
    /// Sends every other 96-bit EPC as EPCData
    EpcData,
    /// Also reads tags of 0, 16, 100 and 496 bits with leading zeros
    OddEpcs,
    /// Adds unknown vendor parameters, and known ones that are too short
    VendorJunk,
    /// Sets reserved bits in the headers of reports and tags
    ReservedBits,
    /// Sends a report with a broken parameter every second
    BadFrame,
    /// Sends a header with an impossible length every second
    BadLength,
    /// Has a clock that starts at 2000-01-01
    #[value(name = "clock-2000")]
    Clock2000,
    /// Has a clock that is an hour fast
    ClockAhead,
    /// Has a clock that is an hour slow
    ClockBehind,
    /// Has a clock that is three seconds slow
    ClockSlow,
    /// Has no clock, and sends its uptime
    UptimeOnly,
    /// Loses its reads, and reports an overflow as the switch goes off
    Overflow,
}

/// The quirks that are switched on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quirks(u64);

impl Quirks {
    pub fn has(self, quirk: Quirk) -> bool {
        self.0 >> quirk as u32 & 1 == 1
    }

    pub fn set(&mut self, quirk: Quirk, on: bool) {
        self.0 = self.0 & !(1 << quirk as u32) | u64::from(on) << quirk as u32;
    }
}

/// A quirk and when it is on: `busy`, `reboot@5s` or `outage@5s..20s`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch {
    pub quirk: Quirk,
    pub from: f64,
    pub until: f64,
}

impl From<Quirk> for Switch {
    fn from(quirk: Quirk) -> Self {
        Self {
            quirk,
            from: 0.0,
            until: f64::INFINITY,
        }
    }
}

impl FromStr for Switch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, times) = text.split_once('@').unwrap_or((text, "0s"));
        let quirk = Quirk::from_str(name.trim(), true).map_err(|_| {
            let names = Quirk::catalogue();
            let advice = suggestion(name, names.iter().map(|(name, _)| name.as_str()));
            format!("unknown quirk `{name}`; {}", advice.unwrap_or_default())
        })?;
        let seconds = |text: &str| {
            text.parse()
                .map(Span::secs_f64)
                .map_err(|error| format!("{error}"))
        };
        let (from, until) = match times.split_once("..") {
            Some((from, until)) => (seconds(from)?, seconds(until)?),
            None => (seconds(times)?, f64::INFINITY),
        };
        if until <= from {
            return Err(format!("`{times}` ends before it begins"));
        }
        Ok(Self { quirk, from, until })
    }
}

impl Quirk {
    /// Every quirk's name, with what it does.
    pub fn catalogue() -> Vec<(String, String)> {
        let values = Self::value_variants()
            .iter()
            .filter_map(Self::to_possible_value);
        let entry = |value: clap::builder::PossibleValue| {
            let help = value.get_help().map(ToString::to_string);
            (value.get_name().into(), help.unwrap_or_default())
        };
        values.map(entry).collect()
    }
}
