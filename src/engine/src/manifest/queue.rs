//! Loads in the order in which they came, each of which can also be found by its name.

use std::collections::{BTreeMap, BTreeSet};

use tagwarden_model::Name;

type Turn = u64;

/// Where several have one name, it stands for the earliest of them.
#[derive(Clone, Debug)]
pub struct Queue<T> {
    by_turn: BTreeMap<Turn, (Name, T)>,
    turns: BTreeSet<(Name, Turn)>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            by_turn: BTreeMap::new(),
            turns: BTreeSet::new(),
        }
    }
}

impl<T> Queue<T> {
    pub fn len(&self) -> usize {
        self.by_turn.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }

    pub fn push(&mut self, name: Name, item: T) {
        let turn = self.by_turn.last_key_value().map_or(0, |it| it.0 + 1);
        self.turns.insert((name.clone(), turn));
        self.by_turn.insert(turn, (name, item));
    }

    pub fn front(&self) -> Option<&T> {
        self.values().next()
    }

    pub fn pop_front(&mut self) -> Option<T> {
        self.take(*self.by_turn.keys().next()?)
    }

    pub fn get(&self, name: &Name) -> Option<&T> {
        Some(&self.by_turn[&self.turn_of(name)?].1)
    }

    pub fn get_mut(&mut self, name: &Name) -> Option<&mut T> {
        let turn = self.turn_of(name)?;
        Some(&mut self.by_turn.get_mut(&turn)?.1)
    }

    pub fn remove(&mut self, name: &Name) -> Option<T> {
        self.take(self.turn_of(name)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, T)> {
        self.by_turn.values()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.iter().map(|(_, item)| item)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.by_turn.values_mut().map(|(_, item)| item)
    }

    fn turn_of(&self, name: &Name) -> Option<Turn> {
        let (found, turn) = self.turns.range((name.clone(), 0)..).next()?;
        (found == name).then_some(*turn)
    }

    fn take(&mut self, turn: Turn) -> Option<T> {
        let (name, item) = self.by_turn.remove(&turn)?;
        self.turns.remove(&(name, turn));
        Some(item)
    }
}

impl<T> FromIterator<(Name, T)> for Queue<T> {
    fn from_iter<I: IntoIterator<Item = (Name, T)>>(items: I) -> Self {
        let mut queue = Self::default();
        for (name, item) in items {
            queue.push(name, item);
        }
        queue
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_behaves_as_a_list_that_is_searched_from_the_front(
            steps in prop::collection::vec((0u8..4, "[a-d]"), 0..100),
        ) {
            let (mut queue, mut list) = (Queue::default(), Vec::<(Name, usize)>::new());
            for (serial, (action, name)) in steps.into_iter().enumerate() {
                let name = Name::from(name);
                let position = list.iter().position(|it| it.0 == name);
                prop_assert_eq!(queue.get(&name), position.map(|it| &list[it].1));
                match action {
                    0 => prop_assert_eq!(queue.pop_front(), (!list.is_empty()).then(|| list.remove(0).1)),
                    1 => prop_assert_eq!(queue.remove(&name), position.map(|it| list.remove(it).1)),
                    _ => {
                        queue.push(name.clone(), serial);
                        list.push((name, serial));
                    }
                }
                prop_assert!(queue.iter().eq(&list));
            }
        }
    }
}
