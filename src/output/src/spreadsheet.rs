//! CSV that a spreadsheet shows as it is, and records as rows of it.

use jiff::Timestamp;
use serde_json::{Map, Value};
use tagwarden_model::json::ToJson;
use tagwarden_model::text::Printable;
use tagwarden_model::{Body, Record, Time};
use tagwarden_site::Site;

use crate::plain::tag_in;

/// The fields that have a column each. The others share `details`, as JSON.
const FIELDS: [&str; 17] = [
    "type",
    "event",
    "rule",
    "status",
    "severity",
    "message",
    "element_string",
    "uri",
    "epc",
    "place",
    "portal",
    "direction",
    "load",
    "at",
    "ok",
    "uncertain",
    "id",
];

pub const MEDIA_TYPE: &str = "text/csv; charset=utf-8";

/// Without the byte order mark, Excel takes the file for Windows-1252.
pub fn heading<'a>(columns: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let heading = table([columns.into_iter().map(as_text).collect()]);
    ["\u{FEFF}".as_bytes(), &heading].concat()
}

/// The rows must be of one length, and any cell that holds a user's text must be [`as_text`].
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    for row in rows {
        (writer.write_record(row)).expect("rows are of one length, and go to memory");
    }
    writer.into_inner().expect("rows go to memory")
}

/// In the site's zone, and in the form that spreadsheets take for a time.
pub fn local_time(time: Time, site: &Site) -> String {
    let local = Timestamp::from(time).to_zoned_datetime(site.time_zone.0.clone());
    local.strftime("%F %T").to_string()
}

pub fn heading_of_records() -> Vec<u8> {
    heading(
        ["time", "label"]
            .into_iter()
            .chain(FIELDS)
            .chain(["utc", "details"]),
    )
}

pub fn records<'a>(records: impl IntoIterator<Item = &'a Record>, site: &Site) -> Vec<u8> {
    table(records.into_iter().map(|record| row(record, site)))
}

fn row(record: &Record, site: &Site) -> Vec<String> {
    let mut fields: Map<String, Value> =
        serde_json::from_str(&record.to_json()).unwrap_or_default();
    let mut take = |name: &str| match fields.get(name)? {
        Value::String(_) => fields.shift_remove(name)?.as_str().map(String::from),
        Value::Bool(_) => fields.shift_remove(name).map(|flag| flag.to_string()),
        _ => None,
    };
    let utc = take("time").or_else(|| take("end")).unwrap_or_default();
    let local = utc.parse().map(|time| local_time(time, site));
    let tag = match &record.body {
        Body::Read { read, .. } => Some(read.epc.clone()),
        Body::Event(event) => event.fact.tag().cloned(),
        Body::Detection(found) => found.bindings.iter().find_map(|(_, it)| tag_in(it)),
        _ => None,
    };
    let label = tag.map(|it| as_text(&site.catalog.label(&it)));
    let mut cells = vec![local.unwrap_or_default(), label.unwrap_or_default()];
    cells.extend(FIELDS.map(|name| as_text(&take(name).unwrap_or_default())));
    let details = (!fields.is_empty()).then(|| Value::Object(fields).to_string());
    cells.extend([utc, details.unwrap_or_default()]);
    cells
}

/// An apostrophe goes before what a spreadsheet would run as a formula, or change as a number.
pub fn as_text(text: &str) -> String {
    /// Spreadsheets show a longer number with an exponent.
    const LONGEST_NUMBER: usize = 11;

    let is_number = text.starts_with(|it: char| it.is_ascii_digit()) && text.parse::<f64>().is_ok();
    let is_kept =
        text.len() <= LONGEST_NUMBER && text.parse::<u64>().is_ok_and(|it| it.to_string() == text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let mark = if is_formula || is_number && !is_kept {
        "'"
    } else {
        ""
    };
    format!("{mark}{}", Printable(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        for kept in [
            "door-1",
            "4711",
            "3074257BF7194E4000001A85",
            "(00)106141412345678908",
        ] {
            assert_eq!(as_text(kept), kept);
        }
        for marked in [
            "=1+1",
            " @SUM(A1)",
            "-2",
            "+49",
            "106141412345678908",
            "007",
            "31E4",
            "1.10",
        ] {
            assert_eq!(as_text(marked), format!("'{marked}"));
        }
        assert!(!as_text("a\n=1").contains('\n'));
    }
}
