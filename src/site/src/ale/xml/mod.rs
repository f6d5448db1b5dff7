//! ALE's XML: read leniently, because most documents in use fail the schema, and written strictly.

mod element;
mod logical_reader;
mod read_spec;
#[cfg(test)]
mod tests;
mod tm_spec;
mod write_reports;
mod write_spec;
mod writer;

pub use element::{Element, check_size, parse};
pub use logical_reader::{property, read_logical_reader, read_properties, write_logical_reader};
pub use read_spec::{read_spec, read_spec_file};
pub use tm_spec::{read_tm_spec, write_tm_spec};
pub use write_reports::{reports, write_reports};
pub use write_spec::write_spec;
pub use writer::Writer;
pub(super) use {
    read_spec::read_time, write_reports::cause as write_cause, write_spec::time as write_time,
};

/// Names what we add to the standard.
pub const OUR_NAMESPACE: &str = "urn:tagwarden:ale:1";

const NAMESPACE: &str = "urn:epcglobal:ale:xsd:1";
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// The group pattern that stands for `group_by = "gtin"`.
const GTIN_PATTERN: &str = "urn:tagwarden:group:gtin";

/// The only statistics profile that the standard defines.
const TIMES_PROFILE: &str = "TagTimestamps";

/// The attributes of `output`, with what each asks for.
const OUTPUTS: [(&str, tagwarden_model::Detail); 5] = {
    use tagwarden_model::Detail;
    [
        ("includeEPC", Detail::Epc),
        ("includeTag", Detail::Tag),
        ("includeRawHex", Detail::RawHex),
        ("includeRawDecimal", Detail::RawDecimal),
        ("includeCount", Detail::Count),
    ]
};
