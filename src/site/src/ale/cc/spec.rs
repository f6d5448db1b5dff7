//! A `CCSpec` as its author wrote it, and the report on one of its cycles.
//!
//! Both can hold passwords, so neither has `Debug`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Cause, Name, Time, worded};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CcSpec {
    pub readers: Vec<Name>,
    pub boundary: Boundary,
    pub commands: Vec<CmdSpec>,
    pub include_spec: bool,
}

/// Times are in milliseconds. None of the numbers is zero.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    pub start_triggers: Vec<String>,
    pub repeat_period: Option<i64>,
    pub stop_triggers: Vec<String>,
    pub duration: Option<i64>,
    pub no_new_tags: Option<i64>,
    pub tags_processed: Option<u32>,
    pub after_error: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CmdSpec {
    pub name: Name,
    pub report_if_empty: bool,
    pub filters: Vec<FilterSpec>,
    pub operations: Vec<OpSpec>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FilterSpec {
    pub include: bool,
    pub field: FieldSpec,
    pub patterns: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldSpec {
    pub name: Name,
    pub datatype: Option<Name>,
    pub format: Option<Name>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OpSpec {
    pub kind: OpType,
    pub field: Option<FieldSpec>,
    /// The value itself, or the name of what gives it.
    pub data: Option<(DataType, String)>,
    pub name: Option<Name>,
}

worded! {
    pub enum OpType {
        Read = "READ",
        Check = "CHECK",
        Initialize = "INITIALIZE",
        Add = "ADD",
        Write = "WRITE",
        Delete = "DELETE",
        Password = "PASSWORD",
        Kill = "KILL",
        Lock = "LOCK",
    }
}

worded! {
    pub enum DataType {
        Literal = "LITERAL",
        Parameter = "PARAMETER",
        Cache = "CACHE",
        Association = "ASSOCIATION",
        Random = "RANDOM",
    }
}

impl CcSpec {
    pub fn operations(&self) -> impl Iterator<Item = &OpSpec> {
        self.commands.iter().flat_map(|it| &it.operations)
    }

    /// The names of the parameters, caches, tables or generators that it takes data from.
    pub fn sources(&self, of: DataType) -> impl Iterator<Item = &str> {
        let data = self.operations().filter_map(|it| it.data.as_ref());
        data.filter(move |(kind, _)| *kind == of)
            .map(|(_, name)| name.as_str())
    }

    pub fn fields(&self) -> impl Iterator<Item = &FieldSpec> {
        let filters = self.commands.iter().flat_map(|it| &it.filters);
        (filters.map(|it| &it.field)).chain(self.operations().filter_map(|it| it.field.as_ref()))
    }
}

/// The values that a poll gives, by name.
pub type Parameters = BTreeMap<String, String>;

pub struct CcReports {
    /// Empty for an immediate.
    pub spec_name: Name,
    pub spec: Arc<CcSpec>,
    pub start: Time,
    pub end: Time,
    /// `None` if the spec was undefined before a cycle began.
    pub initiation: Option<Cause>,
    pub termination: Termination,
    pub termination_trigger: Option<Name>,
    /// Why the cycle may have missed tags.
    pub doubt: Option<String>,
    /// The tags of each of the spec's commands.
    pub tags: Vec<Vec<TagReport>>,
}

impl CcReports {
    /// The commands that are not left out for having no tag.
    pub fn commands(&self) -> impl Iterator<Item = (&CmdSpec, &Vec<TagReport>)> {
        (self.spec.commands.iter().zip(&self.tags))
            .filter(|(command, tags)| command.report_if_empty || !tags.is_empty())
    }
}

worded! {
    pub enum Termination {
        Trigger = "TRIGGER",
        Duration = "DURATION",
        NoNewTags = "NO_NEW_TAGS",
        Count = "COUNT",
        Error = "ERROR",
        Unrequest = "UNREQUEST",
        Undefine = "UNDEFINE",
    }
}

pub struct TagReport {
    /// As it was found.
    pub epc: Epc,
    /// For each operation, what it read or wrote.
    pub results: Vec<Result<Option<String>, OpFailure>>,
}

#[derive(Clone)]
pub struct OpFailure {
    pub status: Status,
    /// It never quotes data.
    pub reason: String,
    /// What a write may have left on the tag. A random password is known nowhere else.
    pub attempted: Option<String>,
}

worded! {
    /// A `CCStatus` other than success.
    pub enum Status {
        Unchanged = "MISC_ERROR_TOTAL",
        Unknown = "MISC_ERROR_PARTIAL",
        Permission = "PERMISSION_ERROR",
        Password = "PASSWORD_ERROR",
        FieldNotFound = "FIELD_NOT_FOUND_ERROR",
        NotPossible = "OP_NOT_POSSIBLE_ERROR",
        OutOfRange = "OUT_OF_RANGE_ERROR",
        ValueInvalid = "ASSOCIATION_TABLE_VALUE_INVALID",
        ValueMissing = "ASSOCIATION_TABLE_VALUE_MISSING",
        CacheDepleted = "EPC_CACHE_DEPLETED",
    }
}

impl Status {
    pub fn because(self, reason: impl ToString) -> OpFailure {
        OpFailure {
            status: self,
            reason: reason.to_string(),
            attempted: None,
        }
    }
}
