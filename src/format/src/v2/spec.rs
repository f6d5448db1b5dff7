//! ALE specifications, logical readers and reports.

use super::{Bits, Micros, Text, stored};

stored! {
    struct Spec {
        0 readers: Vec<Text>,
        1 duration: Option<Micros>,
        2 repeat_period: Option<Micros>,
        3 stable_set: Option<Micros>,
        4 when_data_available: bool,
        5 start_triggers: Vec<String>,
        6 stop_triggers: Vec<String>,
        7 include_spec: bool,
        8 reports: Vec<ReportSpec>,
    }

    struct ReportSpec {
        0 name: Option<Text>,
        1 set: TagSet,
        2 include: Vec<String>,
        3 exclude: Vec<String>,
        4 filters: Vec<FilterSpec>,
        5 group_by: Vec<String>,
        6 group_field: Option<Text>,
        7 group_format: Option<Text>,
        8 report_if_empty: bool,
        9 report_only_on_change: bool,
        10 output: Vec<Detail>,
        11 fields: Vec<FieldSpec>,
        12 group_datatype: Option<Text>,
    }

    words TagSet { 0 Current, 1 Additions, 2 Deletions }
    words Detail { 0 Epc, 1 Tag, 2 RawHex, 3 RawDecimal, 4 Count, 5 Times }

    struct FilterSpec {
        0 field: Option<Text>,
        1 format: Option<Text>,
        2 include: Vec<String>,
        3 exclude: Vec<String>,
        4 datatype: Option<Text>,
    }

    struct FieldSpec {
        0 field: Text,
        1 format: Option<Text>,
        2 name: Option<Text>,
        3 include_spec: bool,
        4 datatype: Option<Text>,
    }

    enum TmSpec {
        0 Fixed(0 Vec<FixedField>),
        1 Variable(0 Vec<VariableField>),
    }

    struct FixedField {
        0 name: Text,
        1 bank: u32,
        2 length: u32,
        3 offset: u32,
        4 datatype: Text,
        5 format: Text,
    }

    struct VariableField {
        0 name: Text,
        1 bank: u32,
        2 oid: Text,
    }

    struct LogicalReader {
        0 readers: Vec<Text>,
        1 smoothing: Smoothing,
    }

    struct Smoothing {
        0 observed_count: Option<u32>,
        1 observed_time: Option<Micros>,
        2 glimpsed_timeout: Option<Micros>,
        3 lost_timeout: Option<Micros>,
    }

    struct Report {
        0 spec: Text,
        1 start: Micros,
        2 end: Micros,
        3 initiation: Cause,
        4 termination: Cause,
        5 uncertain: bool,
        6 reports: Vec<ReportSet>,
        7 included_spec: Option<Spec>,
    }

    struct Cause {
        0 condition: Condition,
        1 trigger: Option<Text>,
    }

    words Condition {
        0 Requested, 1 RepeatPeriod, 2 Trigger, 3 Duration, 4 StableSet, 5 DataAvailable,
        6 Unrequest, 7 Undefine,
    }

    struct ReportSet {
        0 name: Text,
        1 output: Vec<Detail>,
        2 fields: Vec<FieldSpec>,
        3 groups: Vec<Group>,
    }

    struct Group {
        0 name: Option<Text>,
        1 count: usize,
        2 members: Vec<Bits>,
        3 extras: Vec<Extras>,
    }

    struct Extras {
        0 seen: Option<Seen>,
        1 values: Vec<Option<String>>,
    }

    /// When a tag was first and last read.
    struct Seen {
        0 first: Micros,
        1 last: Micros,
    }
}
