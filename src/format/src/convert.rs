//! Between stored values and live ones.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use smallvec::{Array, SmallVec};

/// A stored type that can hold an `L`.
pub trait Save<L: ?Sized> {
    fn save(live: &L) -> Self;
}

/// A stored type that can become an `L`: a live type, or that of the next format.
pub trait Load<L> {
    fn load(self) -> L;
}

/// Implements [`Load`] for types that match by the names of their fields and variants. The
/// fields that were not stored follow, with their values, after a semicolon.
#[macro_export]
macro_rules! loads {
    () => {};
    (struct $stored:ty => $live:ty { $($field:ident),* $(,)? $(; $($new:ident: $value:expr),+ $(,)?)? } $($rest:tt)*) => {
        impl $crate::Load<$live> for $stored {
            fn load(self) -> $live {
                type Live = $live;
                Live { $($field: $crate::Load::load(self.$field),)* $($($new: $value,)+)? }
            }
        }
        $crate::loads!($($rest)*);
    };
    (enum $stored:ty => $live:ty {
        $($variant:ident $(($($item:ident),+))?
            $({ $($field:ident),+ $(; $($new:ident: $value:expr),+)? })?
        ),+ $(,)?
    } $($rest:tt)*) => {
        impl $crate::Load<$live> for $stored {
            fn load(self) -> $live {
                type Live = $live;
                match self {
                    $(Self::$variant $(($($item),+))? $({ $($field),+ })? => Live::$variant
                        $(($($crate::Load::load($item)),+))?
                        $({ $($field: $crate::Load::load($field),)+ $($($new: $value,)+)? })?,)+
                }
            }
        }
        $crate::loads!($($rest)*);
    };
}

/// Implements [`Save`] and [`Load`] for types that match by the names of their fields and variants.
/// A live type that gains either does not compile until its stored type has a place for it.
#[macro_export]
macro_rules! mirrors {
    () => {};
    (struct $stored:ty => $live:ty { $($field:ident),* $(,)? } $($rest:tt)*) => {
        impl $crate::Save<$live> for $stored {
            fn save(live: &$live) -> Self {
                Self { $($field: $crate::Save::save(&live.$field),)* }
            }
        }
        $crate::loads!(struct $stored => $live { $($field),* });
        $crate::mirrors!($($rest)*);
    };
    (enum $stored:ty => $live:ty {
        $($variant:ident $(($($item:ident),+))? $({ $($field:ident),+ })?),+ $(,)?
    } $($rest:tt)*) => {
        impl $crate::Save<$live> for $stored {
            fn save(live: &$live) -> Self {
                type Live = $live;
                match live {
                    $(Live::$variant $(($($item),+))? $({ $($field),+ })? => Self::$variant
                        $(($($crate::Save::save($item)),+))?
                        $({ $($field: $crate::Save::save($field)),+ })?,)+
                }
            }
        }
        $crate::loads!(enum $stored => $live { $($variant $(($($item),+))? $({ $($field),+ })?),+ });
        $crate::mirrors!($($rest)*);
    };
}

macro_rules! unchanged {
    ($($name:ty),+) => {$(
        impl Save<$name> for $name {
            fn save(live: &Self) -> Self {
                live.clone()
            }
        }

        impl Load<$name> for $name {
            fn load(self) -> Self {
                self
            }
        }
    )+};
}
unchanged!(bool, u8, u16, u32, u64, usize, i16, i64, String);

/// Stored types have no pointers.
macro_rules! pointers {
    ($($pointer:ident),+) => {$(
        impl<S: Save<L>, L> Save<$pointer<L>> for S {
            fn save(live: &$pointer<L>) -> Self {
                <S as Save<L>>::save(live)
            }
        }

        impl<S: Load<L>, L> Load<$pointer<L>> for S {
            fn load(self) -> $pointer<L> {
                $pointer::new(<S as Load<L>>::load(self))
            }
        }
    )+};
}
pointers!(Box, Arc);

impl<S: Save<L>, L> Save<Option<L>> for Option<S> {
    fn save(live: &Option<L>) -> Self {
        live.as_ref().map(S::save)
    }
}

impl<S: Load<L>, L> Load<Option<L>> for Option<S> {
    fn load(self) -> Option<L> {
        self.map(S::load)
    }
}

impl<S: Save<L>, T: Save<M>, L, M> Save<(L, M)> for (S, T) {
    fn save((first, second): &(L, M)) -> Self {
        (S::save(first), T::save(second))
    }
}

impl<S: Load<L>, T: Load<M>, L, M> Load<(L, M)> for (S, T) {
    fn load(self) -> (L, M) {
        (self.0.load(), self.1.load())
    }
}

/// Every collection is stored as a list, in the order in which it iterates.
macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)+) => {$(
        impl<S: Save<L>, $($generics)*> Save<$list> for Vec<S> {
            fn save(live: &$list) -> Self {
                live.iter().map(S::save).collect()
            }
        }

        impl<S: Load<L>, $($generics)*> Load<$list> for Vec<S> {
            fn load(self) -> $list {
                self.into_iter().map(S::load).collect()
            }
        }
    )+};
}
lists! {
    [L] Vec<L>;
    [L] VecDeque<L>;
    [L: Ord] BTreeSet<L>;
    [L: Eq + Hash, H: BuildHasher + Default] HashSet<L, H>;
    [L, A: Array<Item = L>] SmallVec<A>;
}

macro_rules! maps {
    ($([$($generics:tt)*] $map:ty;)+) => {$(
        impl<S: Save<K>, T: Save<V>, $($generics)*> Save<$map> for Vec<(S, T)> {
            fn save(live: &$map) -> Self {
                live.iter().map(|(key, value)| (S::save(key), T::save(value))).collect()
            }
        }

        impl<S: Load<K>, T: Load<V>, $($generics)*> Load<$map> for Vec<(S, T)> {
            fn load(self) -> $map {
                self.into_iter().map(|(key, value)| (key.load(), value.load())).collect()
            }
        }
    )+};
}
maps! {
    [K: Ord, V] BTreeMap<K, V>;
    [K: Eq + Hash, V, H: BuildHasher + Default] HashMap<K, V, H>;
}

/// A map that was added to its stored type later is absent when it is empty.
impl<S: Save<K>, T: Save<V>, K: Ord, V> Save<BTreeMap<K, V>> for Option<Vec<(S, T)>> {
    fn save(live: &BTreeMap<K, V>) -> Self {
        (!live.is_empty()).then(|| Save::save(live))
    }
}

impl<S: Load<K>, T: Load<V>, K: Ord, V> Load<BTreeMap<K, V>> for Option<Vec<(S, T)>> {
    fn load(self) -> BTreeMap<K, V> {
        self.unwrap_or_default().load()
    }
}
