//! Warns of a column that a rule needs and a file lacks, without which the rule would be silent.

use ahash::HashMap;
use tagwarden_model::{Name, OutsideEvent};
use tagwarden_site::{NeededField, Site};

use super::columns::Columns;
use super::faults::{FileFaults, quoted};

/// By event, the fields that have not yet been missed in this file.
pub struct Needs(HashMap<Name, Vec<NeededField>>);

impl Needs {
    pub fn of(site: &Site) -> Self {
        Self(site.needed_fields.clone())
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
        let Some(needed) = self.0.get_mut(&event.name) else {
            return;
        };
        for NeededField { field, rule, .. } in
            needed.extract_if(.., |it| !columns.has_field(&it.field))
        {
            let (lack, event) = (columns.lacks(&[&field]), quoted(&event.name));
            faults.warn(
                line,
                format!("the rule `{rule}` cannot match this {event}: {lack}"),
            );
        }
    }
}
