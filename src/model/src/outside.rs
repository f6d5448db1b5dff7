//! An event that another system has told of.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Name;

/// In lower case, and sorted. The rows of a table share theirs.
pub type FieldNames = Arc<Vec<Name>>;

/// In step with the names, and none is empty. So many fit in the room that other facts need anyway.
pub type FieldValues = SmallVec<[Name; 2]>;

/// They sort by name, and then by their fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OutsideEvent {
    name: Name,
    names: FieldNames,
    values: FieldValues,
    /// Every queue that the event joins or leaves asks for it.
    weight: usize,
}

impl OutsideEvent {
    /// Every value is text: a JSON number is its digits, and an array or object its compact JSON.
    /// Field names are compared without case, and an empty value is an absent field.
    pub fn new(name: Name, mut fields: Vec<(Name, Name)>) -> Self {
        fields.retain(|(_, value)| !value.is_empty());
        for (field, _) in &mut fields {
            if field
                .bytes()
                .any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
            {
                *field = field.to_lowercase().into();
            }
        }
        fields.sort_unstable();
        let (names, values): (Vec<_>, _) = fields.into_iter().unzip();
        Self::of_tidy(name, names.into(), values)
    }

    /// For fields that are already as [`Self::new`] would leave them.
    #[inline(always)]
    pub fn of_tidy(name: Name, names: FieldNames, values: FieldValues) -> Self {
        debug_assert!(names.is_sorted() && names.len() == values.len());
        debug_assert!(values.iter().all(|value| !value.is_empty()));
        let weight =
            |texts: &[Name]| size_of_val(texts) + texts.iter().map(Name::weight).sum::<usize>();
        Self {
            weight: name.weight() + weight(&names) + weight(&values),
            name,
            names,
            values,
        }
    }

    #[inline]
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Looks a field up by its lower-case name.
    pub fn field(&self, name: &str) -> Option<&Name> {
        let found = self.fields().find(|(field, _)| *field == name);
        found.map(|(_, value)| value)
    }

    /// Their names and values, in order of name.
    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&Name, &Name)> {
        self.names.iter().zip(self.values())
    }

    #[inline]
    pub fn values(&self) -> &[Name] {
        &self.values
    }

    #[inline(never)]
    fn compare_fields(&self, other: &Self) -> Ordering {
        self.fields().cmp(other.fields())
    }

    #[inline]
    pub(crate) fn weight(&self) -> usize {
        self.weight
    }
}

/// Rows of one table are compared by their values alone.
impl Ord for OutsideEvent {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        let order = self.name.cmp(&other.name);
        if order.is_ne() {
            return order;
        }
        if !Arc::ptr_eq(&self.names, &other.names) {
            return self.compare_fields(other);
        }
        let pairs = self.values().iter().zip(other.values());
        let mut orders = pairs.map(|(own, other)| own.cmp(other));
        orders.find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for OutsideEvent {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_sort_as_their_names_and_fields_do() {
        let texts = ["a", "ab", "b", "ü"].map(Name::new);
        let mut all = Vec::new();
        for name in &texts {
            for (field, value) in texts
                .iter()
                .flat_map(|it| texts.iter().map(move |v| (it, v)))
            {
                let fields = [(field.clone(), value.clone()), ("z".into(), name.clone())];
                all.extend(
                    (0..=2).map(|it| OutsideEvent::new(name.clone(), fields[..it].to_vec())),
                );
            }
        }
        let names = FieldNames::new(vec!["a".into(), "z".into()]);
        for (one, other) in texts
            .iter()
            .flat_map(|it| texts.iter().map(move |v| (it, v)))
        {
            let values = [one.clone(), other.clone()].into();
            all.push(OutsideEvent::of_tidy("a".into(), names.clone(), values));
        }
        for (one, other) in all
            .iter()
            .flat_map(|it| all.iter().map(move |other| (it, other)))
        {
            let expected = (one.name.cmp(&other.name)).then(one.fields().cmp(other.fields()));
            assert_eq!(one.cmp(other), expected, "{one:?} and {other:?}");
        }
    }
}
