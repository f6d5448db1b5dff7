//! The specifications of ALE's writing API, and the reports on their command cycles.

mod compile;
pub mod plan;
mod read;
mod spec;
#[cfg(test)]
mod tests;
mod value;
mod write;

pub use read::read_spec;
pub use spec::{
    CcReports, CcSpec, DataType, OpFailure, Parameters, Status, TagReport, Termination,
};
pub use value::{field_of_type, parse_value};
pub use write::{each, reports, write_reports, write_spec};
