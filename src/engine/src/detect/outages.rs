//! Whether the absence of an event can be trusted.

use tagwarden_model::{Name, Time};
use tagwarden_site::rule::{Expr, Fingerprint, Operand, Operator, Part, Topic};

use super::occurrence::Value;

/// The name under which outside events are watched. No place, portal or input has it.
pub const OUTSIDE: Name = Name::constant("");

/// The name of what goes unseen only while the daemon is down. No name begins with a space.
const DAEMON: Name = Name::constant(" ");

/// Knows when an event could have gone unseen.
pub trait Outages {
    /// From when a node has been told of events, and has not forgotten them too soon.
    fn remembered_since(&self, _node: Fingerprint) -> Time {
        Time::MIN
    }

    /// Whether anything that watches the named place, portal or input was blind at some time from
    /// `from` to `to`. With no name, whether anything at all was.
    fn was_blind(&self, name: Option<&Name>, from: Time, to: Time) -> bool;
}

/// Where the events of an operand would have been seen, had there been any.
#[derive(Debug, Default)]
pub struct Blindness(Vec<Lookout>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lookout {
    Named(Name),
    /// The place, portal or input that is the value at this position.
    Value(usize),
    Anywhere,
}

impl Lookout {
    /// The lookouts of a node, given those of each of its operands.
    pub(super) fn all_of<'a>(
        node: &Expr,
        of_operands: impl Iterator<Item = &'a [Self]>,
    ) -> Vec<Self> {
        let Operator::Leaf(leaf) = &node.operator else {
            let operands = node.operands.iter().zip(of_operands);
            let mut lookouts: Vec<Self> = operands
                .flat_map(|(operand, lookouts)| Blindness::of(node, operand, lookouts).0)
                .collect();
            lookouts.sort();
            lookouts.dedup();
            return lookouts;
        };
        let is_spot = |part: &Part| matches!(part, Part::Place | Part::Portal | Part::Input);
        let named = leaf
            .constants
            .iter()
            .find(|(part, _)| is_spot(part))
            .map(|(_, name)| Self::Named(name.clone()));
        let bound = leaf
            .bindings
            .iter()
            .position(|(part, _)| is_spot(part))
            .map(Self::Value);
        let elsewhere = match leaf.topic {
            Topic::Outside(_) => Self::Named(OUTSIDE),
            Topic::Health | Topic::Encoded => Self::Named(DAEMON),
            Topic::Schedule => return Vec::new(),
            _ => Self::Anywhere,
        };
        vec![named.or(bound).unwrap_or(elsewhere)]
    }
}

impl Blindness {
    /// Restates an operand's lookouts in the variables of its node.
    pub(super) fn of(node: &Expr, operand: &Operand, lookouts: &[Lookout]) -> Self {
        let restate = |lookout: &Lookout| match lookout {
            Lookout::Value(position) if operand.slots[*position] < node.bound => {
                Lookout::Value(operand.slots[*position])
            }
            Lookout::Value(_) => Lookout::Anywhere,
            other => other.clone(),
        };
        Self(lookouts.iter().map(restate).collect())
    }

    /// Whether an event for the node's `values` could have gone unseen from `from` to `to`.
    pub(super) fn could_hide(
        &self,
        outages: &dyn Outages,
        values: &[Value],
        from: Time,
        to: Time,
    ) -> bool {
        self.0.iter().any(|lookout| match lookout {
            Lookout::Named(name) => outages.was_blind(Some(name), from, to),
            Lookout::Value(position) => {
                outages.was_blind(Some(&values[*position].shown()), from, to)
            }
            Lookout::Anywhere => outages.was_blind(None, from, to),
        })
    }
}
