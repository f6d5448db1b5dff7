//! The data of operations, as text.

use tagwarden_model::{Bank, Worded};

use crate::ale::Field;
use crate::ale::fault::unknown;
use crate::ale::field::{BadValue, Datatype, Format, Location, Value};

/// A field of any length, for the values of an association table.
pub fn field_of_type(datatype: &str, format: &str) -> Result<Field, String> {
    let known = Datatype::ALL.iter().map(|it| it.word());
    let datatype =
        Datatype::from_word(datatype).ok_or_else(|| unknown("datatype", datatype, known))?;
    let formats = datatype.formats().iter().copied();
    let found = formats.clone().find(|it| it.word() == format);
    Ok(Field {
        location: Location::Bank(Bank::User),
        datatype,
        format: found.ok_or_else(|| unknown("format", format, formats.map(Format::word)))?,
    })
}

/// As [`Field::parse`], and hex may be in groups, as Oliot writes it.
pub fn parse_value(field: &Field, text: &str) -> Result<Value, BadValue> {
    match field.format {
        Format::Hex => field.parse(&String::from_iter(text.split_whitespace())),
        _ => field.parse(text),
    }
}
