//! Why a tag at a portal has not passed it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::locate::layout::Side;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    OneSide(Side),
    Faint(Side),
    FewReads(Side),
    Brief(Side),
    BothSides,
    Standing,
    NotWithLoad,
    Elsewhere,
    StillPlaced,
    Repeat,
    Blind(Side),
    TooSoon,
    NoPeak,
    NotInDoorway,
    Barriers,
    WrongWay,
    Unlikely,
}

impl Refusal {
    /// Whether it only says that nothing has happened yet, so that any other says more.
    pub fn is_provisional(self) -> bool {
        matches!(self, Self::OneSide(_) | Self::TooSoon | Self::NoPeak)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OneSide(side) => write!(f, "it stayed on the {side} side"),
            Self::Faint(side) => write!(
                f,
                "the {side} side heard it far less than the {} side did",
                side.opposite()
            ),
            Self::FewReads(side) => write!(f, "the {side} side had only a faint read or two"),
            Self::Brief(side) => write!(f, "the {side} side led only for a moment"),
            Self::BothSides => f.write_str("both sides heard it about equally"),
            Self::Standing => {
                f.write_str("it has long been heard on both sides, as a parked tag is")
            }
            Self::NotWithLoad => {
                f.write_str("the tags around it changed sides, but its own reads did not")
            }
            Self::Elsewhere => f.write_str("another portal heard it about as well or better"),
            Self::StillPlaced => {
                f.write_str("the portal hardly read it, and its place went on hearing it well")
            }
            Self::Repeat => f.write_str("it had passed the same way a few seconds before"),
            Self::Blind(side) => write!(f, "the antennas of the {side} side were blind"),
            Self::TooSoon => f.write_str("it is on its way, and it is too soon to tell"),
            Self::NoPeak => f.write_str("its signal did not rise and fall as a passing tag's does"),
            Self::NotInDoorway => f.write_str("it was heard like a tag near the door, not one in the doorway"),
            Self::Barriers => f.write_str("the light barriers saw nothing go through at that time"),
            Self::WrongWay => f.write_str("it went against the portal's one way"),
            Self::Unlikely => f.write_str("it changed sides, but its phase, its strength or the light barriers spoke against a passage"),
        }
    }
}
