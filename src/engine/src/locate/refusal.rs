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
    Alone,
    NotWithLoad,
    Elsewhere,
    StillPlaced,
    Repeat,
    Blind(Side),
    TooSoon,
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
            Self::Alone => {
                f.write_str("it changed sides faintly, and the tags that came with it did not")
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
            Self::TooSoon => f.write_str("it is changing sides, and it is too soon to tell"),
        }
    }
}
