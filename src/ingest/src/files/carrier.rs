//! A row's channel and phase. A read is of use without them, so a bad value never costs the row,
//! and each column gets one warning at most.

use std::f64::consts::TAU;

use tagwarden_model::{Channel, Phase};

use super::faults::FileFaults;
use super::number::number;
use super::row::refusal;

pub struct CarrierCells {
    faults: FileFaults,
    warned_of_channel: bool,
    warned_of_phase: bool,
    /// A value has shown that the column is not in the unit that its name says.
    phase_has_other_unit: bool,
}

impl CarrierCells {
    pub fn new(faults: FileFaults) -> Self {
        Self {
            faults,
            warned_of_channel: false,
            warned_of_phase: false,
            phase_has_other_unit: false,
        }
    }

    /// A number, with or without a word before or after it.
    #[inline]
    pub fn channel(&mut self, text: &str, line: u64) -> Option<Channel> {
        /// A number this large is in Hz, which a label has no room for.
        const HERTZ_FROM: f64 = 1e8;

        let is_wording = |it: char| it.is_alphabetic() || matches!(it, ' ' | '#' | '_');
        let label = number(text).or_else(|| number(text.trim_matches(is_wording)));
        let label = label.map(|it| if it >= HERTZ_FROM { it / 1e6 } else { it });
        let channel = label.and_then(Channel::from_label);
        if channel.is_none() && !std::mem::replace(&mut self.warned_of_channel, true) {
            let why = "is not an index or a frequency; such reads are used without a channel";
            self.faults.warn(line, refusal("channel", text, why));
        }
        channel
    }

    #[inline]
    pub fn phase(&mut self, text: &str, in_degrees: bool, line: u64) -> Option<Phase> {
        /// A turn, and a little for a value that was rounded up.
        const MOST: f64 = TAU + 0.02;

        let angle = number(text).filter(|angle| angle.is_finite());
        let why = match angle.map(|angle| {
            if in_degrees {
                angle.to_radians()
            } else {
                angle
            }
        }) {
            _ if self.phase_has_other_unit => return None,
            Some(radians) if radians.abs() <= MOST => return Some(Phase::from_radians(radians)),
            Some(_) => {
                self.phase_has_other_unit = true;
                "is more than a turn, so the rest of the column is ignored; \
                 name it `phase_rad` for radians or `phase_deg` for degrees"
            }
            None => "is not an angle; such reads are used without a phase",
        };
        if !std::mem::replace(&mut self.warned_of_phase, true) {
            self.faults.warn(line, refusal("phase", text, why));
        }
        None
    }
}
