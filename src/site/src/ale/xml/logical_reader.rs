//! `LRSpec`, whose properties are the four settings of tag smoothing.

use tagwarden_model::{LogicalReader, Smoothing, Span, Time};

use super::{Element, Writer};
use crate::ale::fault::unknown;

const OBSERVED_COUNT: &str = "ObservedCountThreshold";
const OBSERVED_TIME: &str = "ObservedTimeThreshold";
const GLIMPSED_TIMEOUT: &str = "GlimpsedTimeout";
const LOST_TIMEOUT: &str = "LostTimeout";
const PROPERTIES: [&str; 4] = [
    GLIMPSED_TIMEOUT,
    OBSERVED_TIME,
    OBSERVED_COUNT,
    LOST_TIMEOUT,
];

/// Properties that Fosstrak's and Oliot's files give every reader, and that change nothing.
const REMARKS: [&str; 2] = ["Description", "ReaderType"];

pub fn read_logical_reader(spec: Element<'_>) -> Result<LogicalReader, String> {
    let readers: Vec<_> = spec
        .list("readers")
        .map(|reader| reader.text().into())
        .collect();
    let is_composite = if spec.child("isComposite").is_some() {
        spec.flag("isComposite")?
    } else {
        !readers.is_empty()
    };
    if !is_composite {
        return Err("only composites can be defined here; physical readers belong in the configuration file".into());
    }
    Ok(LogicalReader {
        readers,
        smoothing: read_properties(spec)?,
    })
}

/// Reads the `properties` of `parent`. One with an empty value is unset.
pub fn read_properties(parent: Element<'_>) -> Result<Smoothing, String> {
    let mut smoothing = Smoothing::default();
    for property in parent.list("properties") {
        let name = property.value("name").unwrap_or_default();
        let number = property.value("value").map(|value| {
            value.parse::<u32>().map_err(|_| {
                format!(
                    "`{name}` is `{value}`, not a whole number from 0 to {}",
                    u32::MAX
                )
            })
        });
        let number = number.transpose();
        let span = number
            .clone()
            .map(|number| number.map(|millis| Span::from_millis(millis.into())));
        match name.as_str() {
            OBSERVED_COUNT => smoothing.observed_count = number?,
            OBSERVED_TIME => smoothing.observed_time = span?,
            GLIMPSED_TIMEOUT => smoothing.glimpsed_timeout = span?,
            LOST_TIMEOUT => smoothing.lost_timeout = span?,
            name if REMARKS.contains(&name) => {}
            _ => return Err(unknown("property", &name, PROPERTIES)),
        }
    }
    Ok(smoothing)
}

/// The value of the standard's property of this name, if it is set.
pub fn property(smoothing: &Smoothing, name: &str) -> Option<i64> {
    match name {
        OBSERVED_COUNT => smoothing.observed_count.map(i64::from),
        OBSERVED_TIME => smoothing.observed_time.map(Span::millis),
        GLIMPSED_TIMEOUT => smoothing.glimpsed_timeout.map(Span::millis),
        LOST_TIMEOUT => smoothing.lost_timeout.map(Span::millis),
        _ => None,
    }
}

/// `composite` is absent for a reader, an antenna, a place or a portal.
pub fn write_logical_reader(xml: &mut Writer, composite: Option<&LogicalReader>, created: Time) {
    xml.header(created).leaf("isComposite", composite.is_some());
    let Some(composite) = composite else { return };
    xml.list("readers", "reader", &composite.readers)
        .element("properties", |xml| {
            for name in PROPERTIES {
                if let Some(value) = property(&composite.smoothing, name) {
                    xml.element("property", |xml| {
                        xml.leaf("name", name).leaf("value", value);
                    });
                }
            }
        });
}
