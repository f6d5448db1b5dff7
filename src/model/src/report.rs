//! The result of an ALE event cycle, with all that its JSON and XML forms need.

use std::sync::Arc;

use tagwarden_epc::Epc;

use super::{Detail, FieldSpec, Name, Spec, Time, worded};

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// Empty for an `immediate` call.
    pub spec: Name,
    pub start: Time,
    pub end: Time,
    pub initiation: Cause,
    pub termination: Cause,
    /// Tags may be missing, because an antenna was blind.
    pub uncertain: bool,
    pub reports: Vec<ReportSet>,
    /// The specification, if it asks to be repeated in its reports.
    pub included_spec: Option<Arc<Spec>>,
}

/// Why a cycle began or ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub condition: Condition,
    /// The URI of the trigger that fired.
    pub trigger: Option<Name>,
}

impl From<Condition> for Cause {
    fn from(condition: Condition) -> Self {
        Self {
            condition,
            trigger: None,
        }
    }
}

worded! {
    /// In upper case, these are the standard's words.
    pub enum Condition {
        Requested = "requested",
        RepeatPeriod = "repeat_period",
        Trigger = "trigger",
        Duration = "duration",
        StableSet = "stable_set",
        DataAvailable = "data_available",
        Unrequest = "unrequest",
        Undefine = "undefine",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReportSet {
    pub name: Name,
    pub output: Vec<Detail>,
    pub fields: Vec<FieldSpec>,
    /// In order of name, and none is empty.
    pub groups: Vec<Group>,
}

impl ReportSet {
    pub fn shows(&self, detail: Detail) -> bool {
        self.output.contains(&detail)
    }

    /// False for a report of counts alone.
    pub fn lists_members(&self) -> bool {
        !self.fields.is_empty() || self.output.iter().any(|&detail| detail != Detail::Count)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// The default group has no name.
    pub name: Option<Name>,
    pub count: usize,
    /// In order of EPC. Empty in a report of counts alone.
    pub members: Vec<Epc>,
    /// One for each member if the report asks for times or fields, else none.
    pub extras: Vec<Extras>,
}

impl Group {
    pub fn members(&self) -> impl Iterator<Item = (&Epc, Option<&Extras>)> {
        let members = self.members.iter().enumerate();
        members.map(|(position, epc)| (epc, self.extras.get(position)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Extras {
    /// Absent for a tag that was in a place throughout the cycle without being read.
    pub seen: Option<Seen>,
    /// The value of each of the report's fields, where the tag has it.
    pub values: Vec<Option<String>>,
}

/// When a tag was first and last read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seen {
    pub first: Time,
    pub last: Time,
}

impl Seen {
    pub fn widen(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }
}
