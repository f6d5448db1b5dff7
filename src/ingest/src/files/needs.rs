//! Warns of what would silence a rule: a column that a file lacks, or a number with two readings.

use ahash::HashMap;
use tagwarden_model::{Name, OutsideEvent};
use tagwarden_site::{NeededField, Site};

use super::columns::Columns;
use super::faults::{FileFaults, quoted};

pub struct Needs {
    /// By event, the fields that have not yet been missed in this file.
    fields: HashMap<Name, Vec<NeededField>>,
    /// The table's header has them all, so that its rows need no check.
    are_met: bool,
}

impl Needs {
    pub fn of(site: &Site) -> Self {
        Self {
            fields: site.needed_fields.clone(),
            are_met: false,
        }
    }

    /// For a table's header.
    pub fn go_on_with(&mut self, columns: &Columns) {
        self.are_met = (self.fields.values().flatten()).all(|it| columns.has_field(&it.field));
    }

    /// An empty cell is no fault, since a sender may leave a field out.
    #[inline]
    pub fn check(
        &mut self,
        event: &OutsideEvent,
        columns: &Columns,
        line: u64,
        faults: &FileFaults,
    ) {
        if self.are_met {
            return;
        }
        let Some(needed) = self.fields.get_mut(event.name()) else {
            return;
        };
        for NeededField { field, rule, .. } in
            needed.extract_if(.., |it| !columns.has_field(&it.field))
        {
            let (lack, event) = (columns.lacks(&[&field]), quoted(event.name()));
            faults.warn(
                line,
                format!("the rule `{rule}` cannot match this {event}: {lack}"),
            );
        }
    }

    /// For a table that may have decimal commas, where `1,250` and `1.250` could each be 1250.
    #[inline]
    pub fn check_numbers(&mut self, event: &OutsideEvent, line: u64, faults: &FileFaults) {
        for needed in self.fields.get_mut(event.name()).into_iter().flatten() {
            if let Some(value) = event.field(&needed.field).filter(|_| needed.is_number)
                && let Some((whole, fraction)) = value.trim_start_matches('-').split_once('.')
                && fraction.len() == 3
                && whole.len() <= 3
                && !whole.starts_with('0')
            {
                needed.is_number = false;
                let field = quoted(&needed.field);
                let advice = "if it is in thousands, save the file without their separator";
                faults.warn(
                    line,
                    format!("{field} is read as the decimal {value}; {advice}"),
                );
            }
        }
    }
}
