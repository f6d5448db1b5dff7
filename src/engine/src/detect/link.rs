//! How the variables of two operands bear on each other.

use std::collections::BTreeSet;

use tagwarden_site::rule::Expr;

use super::occurrence::{Value, Values};

/// The conditions under which an occurrence on the left agrees with one on the right.
#[derive(Debug, Default)]
pub struct Link {
    /// The positions of the bound variables that both sides have, in step with each other.
    pub left_key: Vec<usize>,
    pub right_key: Vec<usize>,
    /// Positions on the left and right that hold different objects, as `case:a` and `case:b` do.
    different: Vec<(usize, usize)>,
}

impl Link {
    /// Each side is given as the slots that its values go in.
    pub fn new(node: &Expr, left: &[usize], right: &[usize]) -> Self {
        let mut link = Self::default();
        for (left_position, &left_slot) in left.iter().enumerate() {
            for (right_position, &right_slot) in right.iter().enumerate() {
                if left_slot == right_slot && left_slot < node.bound {
                    link.left_key.push(left_position);
                    link.right_key.push(right_position);
                } else if node.must_differ(left_slot, right_slot) {
                    link.different.push((left_position, right_position));
                }
            }
        }
        link
    }

    /// From a node's own values to those of one of its operands.
    pub fn from_bound(node: &Expr, operand: &[usize]) -> Self {
        Self::new(node, &(0..node.bound).collect::<Vec<_>>(), operand)
    }

    pub fn holds(&self, left: &[Value], right: &[Value]) -> bool {
        self.left_key
            .iter()
            .zip(&self.right_key)
            .all(|(&l, &r)| left[l] == right[r])
            && self.different.iter().all(|&(l, r)| left[l] != right[r])
    }

    /// Whether equal keys are all that it asks.
    pub fn is_equality(&self) -> bool {
        self.different.is_empty()
    }

    /// The positions on the left, outside the key, that it tests.
    pub fn left_split(&self) -> Vec<usize> {
        outside(&self.left_key, self.different.iter().map(|it| it.0))
    }

    pub fn right_split(&self) -> Vec<usize> {
        outside(&self.right_key, self.different.iter().map(|it| it.1))
    }

    /// Every position on the left that it tests.
    pub fn left_positions(&self) -> impl Iterator<Item = usize> {
        self.left_key.iter().copied().chain(self.left_split())
    }
}

fn outside(key: &[usize], positions: impl Iterator<Item = usize>) -> Vec<usize> {
    Vec::from_iter(BTreeSet::from_iter(
        positions.filter(|it| !key.contains(it)),
    ))
}

/// Makes a node's values from those of the two operands that bind its variables.
#[derive(Debug)]
pub struct Merge {
    origins: Vec<Origin>,
    /// Where the left's values are already the node's, and the right has them all: their positions there.
    in_right: Option<Vec<usize>>,
}

#[derive(Debug)]
enum Origin {
    Left(usize),
    Right(usize),
    Both(usize, usize),
}

impl Merge {
    pub fn new(node: &Expr, left: &[usize], right: &[usize]) -> Self {
        let origin = |slot| match [left, right].map(|side| side.iter().position(|&own| own == slot))
        {
            [Some(left), Some(right)] => Some(Origin::Both(left, right)),
            [left, right] => left.map(Origin::Left).or(right.map(Origin::Right)),
        };
        let in_right = |(at, &slot): (usize, &usize)| match origin(slot)? {
            Origin::Both(_, right) if at == slot => Some(right),
            _ => None,
        };
        Self {
            origins: (0..node.bound).filter_map(origin).collect(),
            in_right: (left.iter().enumerate().map(in_right).collect::<Option<_>>())
                .filter(|_| left.len() == node.bound),
        }
    }

    pub fn values(&self, left: &[Value], right: &[Value]) -> Values {
        let value = |origin: &Origin| match *origin {
            Origin::Left(l) => left[l].clone(),
            Origin::Right(r) => right[r].clone(),
            Origin::Both(l, r) if right[r].is_better_than(&left[l]) => right[r].clone(),
            Origin::Both(l, _) => left[l].clone(),
        };
        let mut values = Values::new();
        self.origins.iter().for_each(|it| values.push(value(it)));
        values
    }

    /// The same, in place of the left's.
    #[inline(always)]
    pub fn onto_left(&self, left: &mut Values, right: &[Value]) {
        let Some(in_right) = &self.in_right else {
            *left = self.values(left, right);
            return;
        };
        for (own, &at) in left.iter_mut().zip(in_right) {
            if right[at].is_better_than(own) {
                own.clone_from(&right[at]);
            }
        }
    }
}

/// The positions in `side` of the bound variables that `other` lacks.
pub fn own_positions(node: &Expr, side: &[usize], other: &[usize]) -> Vec<usize> {
    (0..side.len())
        .filter(|&position| side[position] < node.bound && !other.contains(&side[position]))
        .collect()
}
