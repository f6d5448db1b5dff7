//! Primitive events: the facts that rules are written over.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;

use super::{Encoded, Excerpt, HealthState, Memory, Name, OutsideEvent, Time};

/// A fact and when it became known. The derived order is the order of equal-time events.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Event {
    /// The event time at which the evidence decided it. Rules use this.
    pub time: Time,
    pub fact: Fact,
    /// An estimate of when it physically happened.
    pub since: Time,
    pub confidence: Option<Confidence>,
    /// Concluded from absence while an antenna that it depends on was blind.
    pub uncertain: bool,
    /// It rests on reads that came late, so `time` is only when they were caught up with.
    pub delayed: bool,
    /// For a delayed event, the `time` that it would have had, if that is known and is not `since`.
    pub undelayed_time: Option<Time>,
    /// What had last been read of the tag that it is about.
    pub memory: Option<Arc<Memory>>,
}

/// With the counts of its references, it fits the allocator's blocks of this size.
const _: () = assert!(size_of::<Event>() + 2 * size_of::<usize>() <= 160);

impl Event {
    /// An event that was stated or measured directly, so there is nothing to estimate.
    pub fn exact(time: Time, fact: Fact) -> Self {
        Self {
            time,
            fact,
            since: time,
            confidence: None,
            uncertain: false,
            delayed: false,
            undelayed_time: None,
            memory: None,
        }
    }

    /// Starts to fetch those of an outside event's values that are long, as SSCCs and EPCs are.
    #[inline(always)]
    pub fn preload_values(&self) {
        if let Fact::Outside(event) = &self.fact {
            event.values().iter().for_each(Name::preload);
        }
    }

    /// The same as `cmp`, and quicker for the outside events of one instant.
    #[inline(always)]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (&self.fact, &other.fact) {
            (Fact::Outside(own), Fact::Outside(theirs)) if self.time == other.time => {
                own.cmp(theirs)
            }
            _ => Ordering::Equal,
        }
        .then_with(|| self.compare_whole(other))
    }

    #[inline(never)]
    fn compare_whole(&self, other: &Self) -> Ordering {
        self.cmp(other)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fact {
    /// Told to the daemon by another system.
    Outside(OutsideEvent),
    Gpi {
        input: Name,
        level: Level,
    },
    /// How a tag now stands to a place. Never `With` or `Without`.
    Place {
        tag: Epc,
        relation: Relation,
        place: Name,
    },
    /// How a tag now stands to another tag, which for `Inside` and `Outside` is its container.
    Pair {
        tag: Epc,
        relation: Relation,
        other: Epc,
    },
    Passed {
        tag: Epc,
        portal: Name,
        /// `None` where nothing told which way the tag went.
        direction: Option<Direction>,
        contents: Option<Contents>,
    },
    /// A manifest's judgement of a tag at a portal or gated place.
    Judged {
        tag: Epc,
        judgement: Judgement,
        at: Spot,
        /// `None` if no load was open.
        load: Option<Name>,
    },
    /// A load has been closed. The details are in the `verdict` record.
    Verdict {
        at: Spot,
        ok: bool,
        /// For rules alone. It is not in the JSON, and so is `None` on a detector.
        load: Option<Name>,
    },
    /// The number of a class's tags in a place has changed.
    Count {
        /// `None` for all tags.
        class: Option<Name>,
        place: Name,
        previous: u64,
        count: u64,
    },
    Schedule {
        schedule: Name,
        boundary: Boundary,
    },
    /// A reader's state has changed. Its `health` records tell more.
    Health {
        reader: Name,
        state: HealthState,
        reason: Option<Name>,
    },
    /// Its record has a type of its own.
    Encoded(Box<Encoded>),
    Duplicate(Box<Duplicate>),
}

/// Two tags have one EPC.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Duplicate {
    pub epc: Epc,
    /// The one that has just been read.
    pub found: Chip,
    pub other: Chip,
}

/// A tag as its TID tells it from others, and where that was last read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Chip {
    pub tid: Excerpt,
    pub reader: Name,
    /// 0 if the reader does not say.
    pub antenna: u16,
}

impl Fact {
    /// The tag that the fact is about. One that was rejected before an EPC was chosen for it goes
    /// by its old one.
    pub fn tag(&self) -> Option<&Epc> {
        match self {
            Self::Place { tag, .. }
            | Self::Pair { tag, .. }
            | Self::Passed { tag, .. }
            | Self::Judged { tag, .. } => Some(tag),
            Self::Encoded(it) => Some(it.epc.as_ref().unwrap_or(&it.old_epc)),
            Self::Duplicate(it) => Some(&it.epc),
            _ => None,
        }
    }

    /// Whether it tells which tag has an EPC, and so has TIDs of its own.
    pub fn is_about_identity(&self) -> bool {
        matches!(self, Self::Encoded(_) | Self::Duplicate(_))
    }

    /// Whether it exists for this daemon's rules alone, and is neither recorded nor relayed.
    pub fn is_for_rules(&self) -> bool {
        matches!(
            self,
            Self::Count { .. } | Self::Schedule { .. } | Self::Health { .. }
        )
    }

    /// The name of the place or portal where it happened.
    pub fn spot(&self) -> Option<&Name> {
        match self {
            Self::Place { place, .. } | Self::Count { place, .. } => Some(place),
            Self::Passed { portal, .. } => Some(portal),
            Self::Judged { at, .. } | Self::Verdict { at, .. } => Some(at.name()),
            _ => None,
        }
    }

    /// The word for it in rules and in the `event` field of records.
    pub fn word(&self) -> &str {
        match self {
            Self::Outside(event) => event.name(),
            Self::Gpi { .. } => "gpi",
            Self::Place { relation, .. } | Self::Pair { relation, .. } => relation.word(),
            Self::Passed { .. } => "passed",
            Self::Judged { judgement, .. } => judgement.word(),
            Self::Verdict { .. } => "verdict",
            Self::Count { .. } => "count",
            Self::Schedule { .. } => "schedule",
            Self::Health { .. } => "health",
            Self::Encoded(_) => "encoded",
            Self::Duplicate(_) => "duplicate",
        }
    }
}

/// Somewhere that tags are judged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Spot {
    Place(Name),
    Portal(Name),
}

impl Spot {
    pub fn name(&self) -> &Name {
        match self {
            Self::Place(name) | Self::Portal(name) => name,
        }
    }
}

/// What a container took through a portal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Contents {
    /// The tags that went through with it.
    pub carried: u32,
    /// The tags that were packed on it when it set off.
    pub packed: u32,
}

/// How sure the location stage is, in hundredths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Confidence(pub u8);

impl Confidence {
    pub fn from_fraction(fraction: f64) -> Self {
        Self((fraction.clamp(0.0, 1.0) * 100.0).round() as u8)
    }

    pub fn fraction(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

/// An enum whose variants users write as single words.
pub trait Worded: Copy + 'static {
    const ALL: &[Self];

    fn word(self) -> &'static str;

    fn from_word(word: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|variant| variant.word() == word)
    }
}

/// Declares a [`Worded`] enum, which displays as its word.
#[macro_export]
macro_rules! worded {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $visibility enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $crate::Worded for $name {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl $crate::schema::PartialSchema for $name {
            fn schema() -> $crate::schema::Schema {
                $crate::schema::words::<Self>()
            }
        }

        impl $crate::schema::ToSchema for $name {}

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::Worded::word(*self))
            }
        }
    };
}

worded! {
    pub enum Relation {
        Inside = "inside",
        Outside = "outside",
        Near = "near",
        Far = "far",
        With = "with",
        Without = "without",
    }
}

worded! {
    /// From a portal's inner side to its outer side is `Out`.
    pub enum Direction {
        In = "in",
        Out = "out",
    }
}

worded! {
    pub enum Level {
        Low = "low",
        High = "high",
    }
}

worded! {
    pub enum Judgement {
        Expected = "expected",
        Unexpected = "unexpected",
        Cleared = "cleared",
    }
}

worded! {
    pub enum Boundary {
        Start = "start",
        End = "end",
    }
}
