//! JSON Schemas that cannot be derived, for the description of the HTTP routes.

use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Type};
pub use utoipa::{PartialSchema, ToSchema};

use super::Worded;

pub type Schema = RefOr<utoipa::openapi::Schema>;

/// One of an enum's words.
pub fn words<W: Worded>() -> Schema {
    let words = W::ALL.iter().map(|variant| variant.word());
    let text = ObjectBuilder::new().schema_type(Type::String);
    text.enum_values(Some(words)).into()
}

pub(crate) fn duration() -> ObjectBuilder {
    let text = ObjectBuilder::new().schema_type(Type::String);
    text.description(Some("A duration, such as 250ms or 2s."))
}

pub(crate) fn group_by() -> OneOfBuilder {
    let text = || ObjectBuilder::new().schema_type(Type::String);
    OneOfBuilder::new()
        .item(text())
        .item(text().to_array_builder())
        .description(Some("gtin, or group patterns."))
}
