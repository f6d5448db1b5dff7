//! The operators. Each has a file, in which it is an [`traits::Operator`], and a line in [`plan`].
//!
//! All of them keep to one principle: an operator runs on its own for every assignment of the
//! variables that it binds, and an occurrence takes part in every assignment that it agrees with.

mod absence;
mod bookmarks;
mod cooldown;
mod count;
mod during;
mod lanes;
mod or;
mod pair;
mod traits;
mod turn;
mod waiter;
mod window;

use tagwarden_site::rule::{Expr, Operator as Written};

use self::absence::{NotAfter, NotBefore};
use self::cooldown::Cooldown;
use self::during::During;
use self::or::Or;
use self::pair::Pair;
pub(super) use self::traits::{AnyMemory, Plan};
pub(super) use self::turn::{Losses, Turn};
use self::window::Window;
use super::outages::{Blindness, Lookout};

/// What runs a node, or `None` for a leaf. `lookouts` has an entry for each operand.
pub(super) fn plan(node: &Expr, lookouts: &[&[Lookout]]) -> Option<Box<dyn Plan>> {
    let blindness = |position: usize| match node.operands.get(position) {
        Some(operand) => Blindness::of(node, operand, lookouts[position]),
        None => Blindness::default(),
    };
    Some(match &node.operator {
        Written::Leaf(_) => return None,
        Written::Or => Box::new(Or::new(node)),
        Written::And(context) | Written::Seq(context) | Written::NotBetween(context) => {
            Box::new(Pair::new(node, *context, blindness(1)))
        }
        Written::NotAfter(wait) => Box::new(NotAfter::new(node, *wait, blindness(1))),
        Written::NotBefore(look_back) => Box::new(NotBefore::new(node, *look_back, blindness(0))),
        Written::Window {
            gives,
            closes_after,
        } => Box::new(Window::new(node, gives, *closes_after, blindness(1))),
        Written::During(schedule) => Box::new(During(schedule.clone())),
        Written::Cooldown(length) => Box::new(Cooldown::new(node, *length)),
    })
}
