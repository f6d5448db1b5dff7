//! What every operator must do, and the same with its types hidden, for a graph to hold.

use std::any::Any;
use std::fmt::Debug;

use tagwarden_format::{Load, Save, v2};
use tagwarden_model::Time;

use super::turn::Turn;
use crate::detect::occurrence::Occurrence;
use crate::detect::store::Store;

/// What is worked out once from a node's variables. Any number of matchers may share it.
pub trait Operator: Debug + Send + 'static {
    type Memory: Memory + Clone;

    /// See [`Plan::keeps_lefts`].
    const KEEPS_LEFTS: bool = false;

    /// A memory that holds what is `stored`, which at a node's first turn is nothing.
    fn memory(&self, stored: v2::Memory) -> Self::Memory;

    /// Takes the node's turn, and returns when it needs another even if it gets no input.
    fn run(&self, memory: &mut Self::Memory, turn: &mut Turn<'_>) -> Option<Time>;
}

/// What waits at one node of one matcher.
pub trait Memory: Any + Debug + Send {
    /// How much counts towards `max_waiting`.
    fn len(&self) -> usize;

    /// About how many bytes that takes.
    fn weight(&self) -> usize;

    /// Gives up the oldest of what waits, which must be something.
    fn drop_oldest(&mut self);

    /// Gives back the room of what has gone.
    fn compact(&mut self) {}

    fn save(&self) -> v2::Memory;

    /// Whether it is as good as new whenever nothing waits in it.
    fn is_reusable(&self) -> bool {
        true
    }
}

/// For an operator that remembers nothing.
impl Memory for () {
    fn len(&self) -> usize {
        0
    }

    fn weight(&self) -> usize {
        0
    }

    fn drop_oldest(&mut self) {}

    fn save(&self) -> v2::Memory {
        v2::Memory::default()
    }
}

impl Memory for Store<Occurrence> {
    fn len(&self) -> usize {
        self.len()
    }

    fn weight(&self) -> usize {
        self.weight()
    }

    fn drop_oldest(&mut self) {
        self.pop_oldest();
    }

    fn compact(&mut self) {
        self.compact();
    }

    fn save(&self) -> v2::Memory {
        v2::Memory {
            others: self.oldest_first().map(Save::save).collect(),
            ..v2::Memory::default()
        }
    }
}

/// The occurrences that [`Memory::save`] gave as `others`, in a store with this `key` and `split`.
pub fn others(key: &[usize], split: &[usize], stored: Vec<v2::Occurrence>) -> Store<Occurrence> {
    let mut store = Store::new(key, split);
    stored.into_iter().for_each(|it| store.push(it.load()));
    store
}

/// Any [`Operator`].
pub trait Plan: Debug + Send {
    /// Whether its first operand's occurrences are to wait in it, so that it had better be given them
    /// than copy them.
    fn keeps_lefts(&self) -> bool;

    fn memory(&self, stored: v2::Memory) -> Box<dyn AnyMemory>;

    fn run(&self, memory: &mut dyn AnyMemory, turn: &mut Turn<'_>) -> Option<Time>;
}

impl<T: Operator> Plan for T {
    fn keeps_lefts(&self) -> bool {
        T::KEEPS_LEFTS
    }

    fn memory(&self, stored: v2::Memory) -> Box<dyn AnyMemory> {
        Box::new(Operator::memory(self, stored))
    }

    fn run(&self, memory: &mut dyn AnyMemory, turn: &mut Turn<'_>) -> Option<Time> {
        let memory = (memory as &mut dyn Any).downcast_mut();
        Operator::run(
            self,
            memory.expect("a node's memory is made by its plan"),
            turn,
        )
    }
}

/// Any operator's [`Memory`].
pub trait AnyMemory: Memory {
    fn duplicate(&self) -> Box<dyn AnyMemory>;
}

impl<T: Memory + Clone> AnyMemory for T {
    fn duplicate(&self) -> Box<dyn AnyMemory> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn AnyMemory> {
    fn clone(&self) -> Self {
        (**self).duplicate()
    }
}
