//! The keys of a `[[reader]]` that say how it should read.

use std::collections::BTreeMap;

use tagwarden_model::{Level, Name, Span, worded};
use toml::Spanned;
use toml::de::DeValue;

use super::read_count;
use crate::{Item, Table};

/// How a reader should read, with its profile applied, in no protocol's terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Radio {
    /// The ports to use; all of them if empty.
    pub antennas: Vec<u16>,
    pub power_dbm: Option<f64>,
    /// Replaces `power_dbm` for some ports.
    pub antenna_power_dbm: BTreeMap<u16, f64>,
    /// The Gen2 session, from 0 to 3.
    pub session: u8,
    /// How many tags to expect in view of one antenna.
    pub population: u16,
    pub mode: Option<u16>,
    pub hop_table: Option<u16>,
    /// The channels of a reader that does not hop; its own choice if empty.
    pub channels: Vec<u16>,
    /// Whether a tag that has answered keeps quiet until its session's flag lapses.
    pub is_single_target: bool,
    pub trigger: Option<Trigger>,
    /// Whether its maker's extensions may be used.
    pub extensions: bool,
}

/// An input that turns the radio on.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    /// One of the reader's own inputs.
    pub input: Name,
    pub level: Level,
    /// How long to read; otherwise until the input changes back.
    pub duration: Option<Span>,
}

worded! {
    enum SearchMode {
        DualTarget = "dual-target",
        SingleTarget = "single-target",
    }
}
crate::words!(SearchMode);

worded! {
    enum Profile {
        Portal = "portal",
        Shelf = "shelf",
    }
}
crate::words!(Profile);

impl Profile {
    /// A portal needs many reads of a few moving tags, so they answer in every round. On a shelf
    /// with a single target, a tag that has answered keeps quiet for a few seconds, which gives weak
    /// ones their turn.
    fn session_and_population(self) -> (u8, u16) {
        match self {
            Self::Portal => (0, 32),
            Self::Shelf => (1, 256),
        }
    }
}

/// Wider than any reader's range. It catches milliwatts, hundredths of a dBm and table indexes.
const PLAUSIBLE_DBM: std::ops::RangeInclusive<f64> = -20.0..=40.0;

pub(super) fn read_radio(table: &Table<'_>) -> Radio {
    let profile = table.get("profile").unwrap_or(Profile::Portal);
    let (session, population) = profile.session_and_population();
    let mut radio = Radio {
        session: table
            .get("session")
            .and_then(read_session)
            .unwrap_or(session),
        population: table
            .get("population")
            .and_then(read_count)
            .unwrap_or(population),
        mode: table.get("mode"),
        hop_table: table.get("hop_table"),
        channels: table.get("channel").map(read_channels).unwrap_or_default(),
        is_single_target: table.get("search_mode") == Some(SearchMode::SingleTarget),
        trigger: (table.get("trigger")).and_then(|trigger| read_trigger(&trigger, table)),
        extensions: table.get("extensions").unwrap_or(true),
        ..Radio::default()
    };
    if let Some(ports) = table.get::<Spanned<Vec<Item<'_>>>>("antennas") {
        if ports.get_ref().is_empty() {
            table.problems().error(
                ports.span(),
                "list at least one port, or leave `antennas` out to use all",
            );
        }
        radio.antennas = ports
            .into_inner()
            .into_iter()
            .filter_map(read_count)
            .collect();
    }
    if let Some(power) = table.get("power_dbm") {
        read_power(power, &mut radio);
    }
    if radio.session >= 2 {
        table.problems().warning(
            table.position("session"),
            "in this session a tag that stays in view may be read only once, and then seems to leave",
            "use session 0 or 1, unless the reader has Impinj's or Zebra's extensions and searches with dual target",
        );
    }
    if table.has("search_mode") && !radio.extensions {
        table.problems().error(
            table.position("search_mode"),
            "the search mode is set through the maker's extensions, and `extensions` is false",
        );
    }
    radio
}

fn read_channels(item: Item<'_>) -> Vec<u16> {
    let items = item.one_or_more();
    if items.is_empty() {
        item.refuse::<()>("list at least one channel, or leave `channel` out");
    }
    let mut channels = Vec::new();
    for item in items {
        let channel = match read_count(item) {
            Some(channel) if channels.contains(&channel) => {
                item.refuse("this channel is listed twice")
            }
            channel => channel,
        };
        channels.extend(channel);
    }
    channels
}

fn read_trigger(trigger: &Table<'_>, reader: &Table<'_>) -> Option<Trigger> {
    const SHORTEST: Span = Span::from_millis(100);
    const LONGEST: Span = Span::from_secs(24 * 3600);

    let level = trigger.get("level").and_then(Item::word);
    let duration = (trigger.get("for")).and_then(|item: Item<'_>| match item.read()? {
        span if (SHORTEST..=LONGEST).contains(&span) => Some(span),
        _ => item.refuse(format!("expected a duration from {SHORTEST} to {LONGEST}")),
    });
    let item: Item<'_> = trigger.require("input")?;
    let input: Name = item.read()?;
    let is_named = matches!(
        reader.get("inputs").map(Item::value),
        Some(DeValue::Table(inputs)) if inputs.keys().any(|name| name.get_ref() == input.as_str())
    );
    if !is_named {
        return item.refuse(format!("`{input}` is not among this reader's `inputs`"));
    }
    Some(Trigger {
        input,
        level: level.unwrap_or(Level::High),
        duration,
    })
}

fn read_session(item: Item<'_>) -> Option<u8> {
    match item.read::<i64>()? {
        number @ 0..=3 => Some(number as u8),
        _ => item.refuse("a session is 0, 1, 2 or 3"),
    }
}

/// Reads one power for all antennas, or a table of them by port.
fn read_power(item: Item<'_>, radio: &mut Radio) {
    let DeValue::Table(_) = item.value() else {
        radio.power_dbm = read_dbm(item);
        return;
    };
    let entries = item
        .read::<Table<'_>>()
        .map(|table| table.entries::<Item<'_>>());
    for (port, power) in entries.unwrap_or_default() {
        match port.get_ref().parse() {
            Ok(port @ 1..) => radio
                .antenna_power_dbm
                .extend(read_dbm(power).map(|dbm| (port, dbm))),
            _ => item.document.problems.error(
                port.span(),
                "expected an antenna port, as in { 1 = 27.0, 2 = 24.5 }",
            ),
        }
    }
}

fn read_dbm(item: Item<'_>) -> Option<f64> {
    let dbm = Some(item.read()?).filter(|dbm| PLAUSIBLE_DBM.contains(dbm));
    dbm.or_else(|| item.refuse("expected a power in dBm; readers offer about 10 to 33"))
}

#[cfg(test)]
mod tests {
    use crate::Site;

    #[test]
    fn mistakes_in_channels_search_modes_and_triggers_are_explained() {
        for (keys, expected) in [
            ("channel = []", "at least one channel"),
            ("channel = [1, 0]", "from 1 to"),
            ("channel = [2, 2]", "listed twice"),
            ("search_mode = 'single'", "single-target"),
            (
                "search_mode = 'single-target'\nextensions = false",
                "`extensions` is false",
            ),
            ("trigger = { level = 'low' }", "missing key `input`"),
            (
                "trigger = { input = 'ear' }",
                "not among this reader's `inputs`",
            ),
            ("trigger = { input = 'eye', level = 'on' }", "high"),
            ("trigger = { input = 'eye', for = '0s' }", "from 100ms"),
        ] {
            let site =
                format!("[[reader]]\nname = 'r'\naddress = 'h'\ninputs = {{ eye = 1 }}\n{keys}");
            let errors = Site::errors_of(&site);
            assert!(errors.contains(expected), "{keys}\n{errors}");
        }
    }
}
