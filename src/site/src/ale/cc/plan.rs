//! A `CCSpec`, checked against the site and ready to run.

use std::collections::BTreeSet;

use tagwarden_model::{Bank, Lock, Name};

use crate::ale::field::{BadValue, Datatype, Format, Location, Value};
use crate::ale::readers::Port;
use crate::ale::trigger::Trigger;
use crate::ale::{Field, FilterPattern};

/// What PASSWORD and KILL read their data as.
pub const PASSWORD: Field = Field {
    location: Location::Bits {
        bank: Bank::Reserved,
        offset: 0,
        length: 32,
    },
    datatype: Datatype::Uint,
    format: Format::Hex,
};

pub struct Plan {
    pub ports: BTreeSet<Port>,
    pub start_triggers: Vec<Trigger>,
    pub stop_triggers: Vec<Trigger>,
    /// In the order of the spec's.
    pub commands: Vec<Command>,
}

pub struct Command {
    pub filters: Vec<Filter>,
    pub steps: Vec<Step>,
}

pub struct Filter {
    pub field: Field,
    pub(super) include: bool,
    pub(super) patterns: Vec<FilterPattern>,
}

pub enum Step {
    Read(Field),
    Write(Field, Data),
    Password(Data),
    Kill(Data),
    Lock(Field, Lock),
    /// It concerns ISO 15962 fields, which are not encoded or decoded.
    Unsupported,
}

#[derive(Clone)]
pub enum Data {
    /// As the standard has it, a value that is too large fails on each tag and not in the spec.
    Given(Result<Value, BadValue>),
    Cache(Name),
    Association(Name),
    Random(Name),
}

impl Step {
    pub fn changes_the_tag(&self) -> bool {
        matches!(self, Self::Write(..) | Self::Kill(_) | Self::Lock(..))
    }
}

impl Filter {
    /// A tag that lacks the field passes neither kind of filter.
    pub fn passes(&self, value: Option<&Value>) -> bool {
        value.map(|value| self.patterns.iter().any(|it| it.matches(value))) == Some(self.include)
    }
}

impl Plan {
    /// Each operation's data, with the field that it must suit.
    pub fn data(&self) -> impl Iterator<Item = (Field, &Data)> {
        let steps = self.commands.iter().flat_map(|it| &it.steps);
        steps.filter_map(|step| match step {
            Step::Write(field, data) => Some((*field, data)),
            Step::Password(data) | Step::Kill(data) => Some((PASSWORD, data)),
            _ => None,
        })
    }
}
