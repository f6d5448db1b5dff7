//! The settings that are searched, and how they are written into a configuration.

use std::fmt;

use anyhow::Context;
use tagwarden_model::{Rssi, Span};
use tagwarden_site::{Gate, Site};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, TableLike, Value};

/// Where two settings help equally, the earlier is taken, as the later ones delay the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    MinRssi,
    Before,
    After,
    Wait,
}

/// A `[[portal]]` or a `[[place]]`: that word, and its position among its like.
pub type Entry = (&'static str, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub entry: Entry,
    pub setting: Setting,
    /// In hundredths of a dBm, or in milliseconds.
    pub value: i64,
}

/// The value of a `min_rssi` that is not set.
const NO_FLOOR: i64 = -13_000;

impl Setting {
    /// The settings of a portal or a place, with their values.
    pub fn all_of(floor: Option<Rssi>, gate: Option<&Gate>, is_place: bool) -> Vec<(Self, i64)> {
        let mut all = vec![(Self::MinRssi, floor.map_or(NO_FLOOR, |it| it.0.into()))];
        if let Some(gate) = gate {
            all.push((Self::Before, gate.before.millis()));
            all.push((Self::After, gate.after.millis()));
            all.extend(is_place.then(|| (Self::Wait, gate.wait.millis())));
        }
        all
    }

    /// The values to try, in rising order, given the strengths that the antennas hear, sorted.
    pub fn values(self, strengths: &[Rssi]) -> Vec<i64> {
        const FLOOR_STEP: i64 = 100;

        match self {
            Self::MinRssi => {
                let Some(last) = strengths.len().checked_sub(1) else {
                    return Vec::new();
                };
                let steps = |at: usize| i64::from(strengths[at].0).div_euclid(FLOOR_STEP);
                let floors = (steps(last / 100) + 1..=steps(last - last / 50))
                    .map(|step| step * FLOOR_STEP)
                    .filter(|floor| (NO_FLOOR + 1..=0).contains(floor));
                [NO_FLOOR].into_iter().chain(floors).collect()
            }
            Self::Before | Self::After => vec![0, 100, 200, 300, 500, 750, 1000, 1500, 2000],
            Self::Wait => vec![200, 400, 700, 1000, 1500, 2000, 3000, 5000],
        }
    }

    /// How many values further than needed it is worth going.
    pub fn margin(self) -> usize {
        match self {
            Self::MinRssi => 3,
            Self::Before | Self::After | Self::Wait => 1,
        }
    }

    fn key(self) -> &'static str {
        match self {
            Self::MinRssi => "min_rssi",
            Self::Before => "before",
            Self::After => "after",
            Self::Wait => "wait",
        }
    }

    pub fn show(self, value: i64) -> String {
        match (self, value) {
            (Self::MinRssi, NO_FLOOR) => "none".into(),
            (Self::MinRssi, _) => (value as f64 / 100.0).to_string(),
            _ if value % 1000 == 0 => Span::from_millis(value).to_string(),
            _ => format!("{value}ms"),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = if *self == Self::MinRssi { "" } else { "gate." };
        write!(f, "{table}{}", self.key())
    }
}

/// The configuration with the changes made in order, and all else as it was written.
pub fn rewrite(site: &Site, changes: &[Change]) -> anyhow::Result<String> {
    let text = &site.source.text;
    if changes.is_empty() {
        return Ok(text.into());
    }
    let mut document: DocumentMut = text.parse().context("cannot edit the configuration")?;
    for change in changes {
        let (kind, position) = change.entry;
        let name = match kind {
            "portal" => &site.portals[position].name,
            _ => &site.places[position].name,
        };
        (table_for(&mut document, kind, name).and_then(|table| apply(table, change)))
            .with_context(|| format!("cannot edit the {kind} `{name}`"))?;
    }
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

/// The table that has the last word on an entry. One from a row or another file gets an amendment.
fn table_for<'a>(
    document: &'a mut DocumentMut,
    kind: &str,
    name: &str,
) -> Option<&'a mut dyn TableLike> {
    let entries = document.entry(kind).or_insert(ArrayOfTables::new().into());
    let all = Vec::from_iter((0..).map_while(|position: usize| entries.get(position)));
    let last_with = |key| {
        all.iter()
            .rposition(|it| it.get(key).and_then(Item::as_str) == Some(name))
    };
    let (found, count) = (last_with("amends").or_else(|| last_with("name")), all.len());
    if found.is_none() {
        let amendment = InlineTable::from_iter([("amends", name)]);
        match &mut *entries {
            Item::ArrayOfTables(tables) => tables.push(amendment.into_table()),
            other => other.as_array_mut()?.push(amendment),
        }
    }
    entries.get_mut(found.unwrap_or(count))?.as_table_like_mut()
}

fn apply(table: &mut dyn TableLike, &Change { setting, value, .. }: &Change) -> Option<()> {
    match setting {
        Setting::MinRssi
            if value == NO_FLOOR
                && !table.contains_key("min_rssi")
                && !table.contains_key("amends") => {}
        // Taking the key out would take its comments too, so it gets the lowest value there is.
        Setting::MinRssi => set(table, setting.key(), (value / 100).into()),
        _ => {
            let gate = table.entry("gate").or_insert(InlineTable::new().into());
            set(
                gate.as_table_like_mut()?,
                setting.key(),
                setting.show(value).into(),
            );
        }
    }
    Some(())
}

fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
        return;
    }
    // The space before an inline table's closing brace belongs to its last value.
    let last = table.iter_mut().filter_map(|it| it.1.as_value_mut()).last();
    if let Some(decor) = last.map(Value::decor_mut)
        && decor.suffix().and_then(|it| it.as_str()) == Some(" ")
    {
        decor.set_suffix("");
    }
    table.insert(key, Item::Value(value));
}

#[cfg(test)]
mod tests {
    use super::*;

    const READER: &str = "reader = [{ name = 'r', address = 'r.example', inputs = { eye = 1 } }]\n";

    fn edited(text: &str) -> String {
        let change = |setting, value| Change {
            entry: ("place", 1),
            setting,
            value,
        };
        let changes = [
            change(Setting::MinRssi, -5800),
            change(Setting::After, 1500),
        ];
        let edited = rewrite(&Site::of(&format!("{READER}{text}")), &changes).unwrap();
        let place = &Site::of(&edited).places[1];
        assert_eq!(
            (place.min_rssi, place.gate.as_ref().unwrap().after.millis()),
            (Some(Rssi(-5800)), 1500)
        );
        edited.split_once('\n').unwrap().1.into()
    }

    #[test]
    fn comments_and_layout_are_kept_however_a_place_is_written() {
        const B: &str = "name = 'b'\nantennas = ['r:1']";

        let tables = format!(
            "# Top\n[[place]]\nname = 'a'\n\n[[place]]\n{B}\n# Why\nmin_rssi  = -70 # dBm\n\
             gate = {{ input = 'eye' }} # Eye\n\n# Next\n[site]\n"
        );
        let expected = (tables.replace("-70", "-58")).replace("' }", "', after = \"1500ms\" }");
        assert_eq!(edited(&tables), expected);
        let windows = |text: &str| text.replace('\n', "\r\n");
        assert_eq!(edited(&windows(&tables)), windows(&expected));
        let start = "place = [{ name = 'a' }, { name = 'b', antennas = ['r:1'], gate.input = 'eye'";
        assert_eq!(
            edited(&format!("{start} }}]\n")),
            format!("{start}, gate.after = \"1500ms\", min_rssi = -58 }}]\n")
        );
        let (start, gate) = (
            format!("[[place]]\nname = 'a'\n[[place]]\n{B}"),
            "[place.gate]\ninput = 'eye'",
        );
        assert_eq!(
            edited(&format!("{start}\n{gate}\nafter = '0s'\n")),
            format!("{start}\nmin_rssi = -58\n{gate}\nafter = \"1500ms\"\n")
        );
    }

    #[test]
    fn one_of_a_row_is_amended() {
        let row = "[[row]]\nn = '1..3'\nplace = { name = 'p{n}', antennas = ['r:{n}'], gate.input = 'eye' }\n";
        assert_eq!(
            edited(row),
            format!(
                "{row}\n[[place]]\namends = \"p2\"\nmin_rssi = -58\ngate = {{ after = \"1500ms\" }}\n"
            )
        );
    }
}
