//! The reasons for recent decisions, for people who ask why.

use std::collections::VecDeque;
use std::fmt;

use tagwarden_epc::Epc;
use tagwarden_model::{Direction, Name, Span, Time};

use super::refusal::Refusal;

/// Of each topic, so that a busy shelf cannot push out what happened at a door.
const ENTRIES_KEPT: usize = 20_000;

#[derive(Clone, Debug)]
pub enum Reason {
    Entered {
        place: Name,
    },
    HeardBetter {
        place: Name,
        than: Name,
    },
    Unread {
        place: Name,
        wait: Span,
    },
    ThroughPortal {
        /// `None` where a reader named the place.
        portal: Option<Name>,
        from: Option<Name>,
        to: Option<Name>,
    },
    PeriodEnded {
        place: Name,
    },
    OtherLoad {
        place: Name,
    },
    Passed {
        portal: Name,
        direction: Option<Direction>,
        companions: u32,
    },
    NotPassed {
        portal: Name,
        why: Refusal,
    },
    MovedWith {
        container: Epc,
    },
    Parted {
        other: Epc,
    },
    Stated {
        container: Epc,
        packed: bool,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entered { place } => write!(f, "entered {place}: its antennas read the tag"),
            Self::HeardBetter { place, than } => {
                write!(f, "moved to {place}, which hears it better than {than}")
            }
            Self::Unread { place, wait } => {
                let wait = Span::from_millis(wait.millis());
                write!(f, "left {place}: unread there for {wait}")
            }
            Self::ThroughPortal { portal, from, to } => {
                match (from, to) {
                    (Some(from), Some(to)) => write!(f, "moved from {from} to {to}: ")?,
                    (Some(from), None) => write!(f, "left {from}: ")?,
                    (None, Some(to)) => write!(f, "entered {to}: ")?,
                    (None, None) => {}
                }
                match portal {
                    Some(portal) => write!(f, "it or its container went through {portal}"),
                    None => f.write_str("a reader said that it or its container was put there"),
                }
            }
            Self::PeriodEnded { place } => write!(f, "left {place}: the gate period ended"),
            Self::OtherLoad { place } => write!(
                f,
                "not counted in {place}: heard like a tag of the load before or after"
            ),
            Self::Passed {
                portal,
                direction,
                companions,
            } => {
                match direction {
                    Some(direction) => write!(f, "passed {direction} through {portal}")?,
                    None => write!(f, "passed through {portal}")?,
                }
                match companions {
                    0 => Ok(()),
                    1 => write!(f, " with 1 other tag"),
                    _ => write!(f, " with {companions} other tags"),
                }
            }
            Self::NotPassed { portal, why } => write!(f, "did not pass {portal}: {why}"),
            Self::MovedWith { container } => {
                write!(f, "packed on {}: they moved together", container.uri())
            }
            Self::Parted { other } => {
                write!(
                    f,
                    "parted from {}: one moved without the other",
                    other.uri()
                )
            }
            Self::Stated { container, packed } => {
                let verb = if *packed { "packed on" } else { "taken off" };
                write!(f, "{verb} {}: an outside event said so", container.uri())
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct DecisionLog {
    /// Nobody asks a silent locator why, so it keeps nothing.
    pub silent: bool,
    topics: [VecDeque<(Time, Epc, Reason)>; 3],
}

impl DecisionLog {
    pub fn silent() -> Self {
        Self {
            silent: true,
            ..Self::default()
        }
    }

    pub fn note(&mut self, now: Time, tag: &Epc, reason: Reason) {
        if self.silent {
            return;
        }
        let entries = &mut self.topics[match reason {
            Reason::Passed { .. } | Reason::NotPassed { .. } => 0,
            Reason::MovedWith { .. } | Reason::Parted { .. } | Reason::Stated { .. } => 1,
            _ => 2,
        }];
        if entries.len() == ENTRIES_KEPT {
            entries.pop_front();
        }
        entries.push_back((now, tag.clone(), reason));
    }

    pub fn about(&self, tag: &Epc) -> Vec<(Time, Reason)> {
        let own = self.topics.iter().flatten().filter(|entry| entry.1 == *tag);
        own.map(|(at, _, why)| (*at, why.clone())).collect()
    }
}

/// What is believed of one tag, and why.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// Its innermost place; that of its container if the tag itself is unread.
    pub place: Option<Name>,
    pub since: Option<Time>,
    pub last_read: Option<Time>,
    pub container: Option<Epc>,
    pub contents: Vec<Epc>,
    /// Recent decisions as sentences, oldest first.
    pub reasons: Vec<(Time, String)>,
}
