//! A time zone, by its name in the machine's database.

use jiff::tz::TimeZone;

use super::{FromItem, Item};

#[derive(Clone, Debug, PartialEq)]
pub struct Zone(pub TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Zone {
    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }
}

impl FromItem<'_> for Zone {
    fn from_item(item: Item<'_>) -> Option<Self> {
        TimeZone::get(item.read()?).ok().map(Self).or_else(|| {
            item.refuse(
                "expected a zone from this machine's time zone database, like \"Europe/Berlin\"",
            )
        })
    }
}
