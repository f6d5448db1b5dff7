//! An occurrence that waits for a partner, and the assignments in which it has had one.

use ahash::HashSet;
use tagwarden_format::{Load, Save, v2};

use crate::detect::occurrence::{Occurrence, Values, values_weight};

#[derive(Clone, Debug)]
pub struct Waiter {
    pub occurrence: Occurrence,
    /// The other side's own values for which it is used up.
    pub used_for: Option<Box<Marks>>,
}

#[derive(Clone, Debug, Default)]
pub struct Marks(pub HashSet<Values>);

pub fn mark_weight(own: &Values) -> usize {
    2 * size_of::<Values>() + size_of::<Marks>() + values_weight(own)
}

impl AsRef<Occurrence> for Waiter {
    fn as_ref(&self) -> &Occurrence {
        &self.occurrence
    }
}

impl Waiter {
    pub fn marks(&self) -> usize {
        self.used_for.as_ref().map_or(0, |marks| marks.0.len())
    }

    pub fn marks_weight(&self) -> usize {
        let marks = self.used_for.iter().flat_map(|marks| &marks.0);
        marks.map(mark_weight).sum()
    }

    pub fn is_used_for(&self, own: &Values) -> bool {
        self.used_for
            .as_ref()
            .is_some_and(|marks| marks.0.contains(own))
    }
}

impl Save<Waiter> for v2::Waiter {
    fn save(live: &Waiter) -> Self {
        let marks = live.used_for.iter().flat_map(|marks| &marks.0);
        Self {
            occurrence: Save::save(&live.occurrence),
            used_for: marks.map(Save::save).collect(),
        }
    }
}

impl Load<Waiter> for v2::Waiter {
    fn load(self) -> Waiter {
        Waiter {
            occurrence: self.occurrence.load(),
            used_for: (!self.used_for.is_empty()).then(|| Marks(self.used_for.load()).into()),
        }
    }
}
