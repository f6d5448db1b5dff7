//! `[[schedule]]`: hours for rules to keep to.

use std::sync::Arc;

use jiff::civil::{Time as TimeOfDay, Weekday};
use tagwarden_model::Name;
use toml::de::DeValue;

use super::{FromItem, Item, Site, Table, named_tables};
use crate::Schedule;

const DAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

pub(super) fn read_all(root: &Table<'_>, site: &Site) -> Vec<Arc<Schedule>> {
    let read = |(name, table): (Name, Table<'_>)| {
        let days = table
            .get::<Item<'_>>("days")
            .and_then(|item| match item.value() {
                DeValue::Array(days) if days.is_empty() => item.refuse("a schedule needs a day"),
                _ => Some(
                    item.one_or_more()
                        .into_iter()
                        .filter_map(read_days)
                        .flatten()
                        .collect(),
                ),
            });
        if table.peek("from").and_then(DeValue::as_str) == Some("24:00") {
            let message =
                "a period begins at \"00:00\" of its day, and not at \"24:00\" of the day before";
            table.problems().error(table.position("from"), message);
        }
        Arc::new(Schedule {
            name,
            from: table.require("from").unwrap_or_default(),
            to: table.require("to").unwrap_or_default(),
            days: days.unwrap_or_else(|| Weekday::Monday.cycle_forward().take(7).collect()),
            zone: site.time_zone.0.clone(),
        })
    };
    let tables = named_tables(root, "schedule");
    let has_zone = (root.peek("site")).is_some_and(|site| site.get("time_zone").is_some());
    if let Some((_, first)) = tables.first().filter(|_| !has_zone) {
        let help = "set `time_zone` under [site], like \"Europe/Berlin\" or \"UTC\"";
        root.problems()
            .warning(first.at.clone(), "these hours are in UTC", help);
    }
    tables.into_iter().map(read).collect()
}

/// One day, or a range that may run over the weekend.
fn read_days(item: Item<'_>) -> Option<Vec<Weekday>> {
    let text = item.read::<&str>()?.to_lowercase();
    let day = |word: &str| {
        let word = word.trim();
        let position = DAYS
            .iter()
            .position(|day| word.len() >= 3 && day.starts_with(word))?;
        Some(Weekday::Monday.wrapping_add(position as i64))
    };
    let (first, last) = text.split_once(['-', '–']).unwrap_or((&text, &text));
    let Some((first, last)) = day(first).zip(day(last)) else {
        return item.refuse("expected a day or a range of days, like \"sat\" or \"mon-fri\"");
    };
    Some(
        first
            .cycle_forward()
            .take(last.since(first) as usize + 1)
            .collect(),
    )
}

impl FromItem<'_> for TimeOfDay {
    fn from_item(item: Item<'_>) -> Option<Self> {
        let text = match item.value() {
            DeValue::String(text) => text.trim().to_owned(),
            DeValue::Datetime(time) => time.to_string(),
            _ => String::new(),
        };
        let text = if text == "24:00" { "00:00" } else { &text };
        (["%H:%M", "%H:%M:%S"].iter())
            .find_map(|form| Self::strptime(form, text).ok())
            .or_else(|| item.refuse("expected a time on the 24-hour clock, like \"22:00\""))
    }
}
