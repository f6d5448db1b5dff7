//! About how many bytes of memory a value takes, for the limits that are in bytes.
//!
//! What a value shares with others is counted in full, because storing it ends the sharing.

use crate::{
    Body, Chip, Detection, Event, Fact, Memory, Name, Read, Record, Report, Straggler, Words,
};

/// What an allocation costs beside its contents.
const ALLOCATION: usize = 32;

/// About the size of one. It is fixed, since what a rule finds at its limit depends on it.
const EVENT: usize = 136;

const TAG: usize = size_of::<tagwarden_epc::Epc>();

impl Name {
    /// Beyond its own size.
    #[inline(always)]
    pub fn weight(&self) -> usize {
        match self.padded() {
            Some(_) => 0,
            None => ALLOCATION + self.len(),
        }
    }
}

#[inline]
fn pairs_weight(pairs: &[(Name, Name)]) -> usize {
    let texts = (pairs.iter()).map(|(name, value)| name.weight() + value.weight());
    size_of_val(pairs) + texts.sum::<usize>()
}

impl Words {
    fn weight(&self) -> usize {
        ALLOCATION + size_of_val(&self.0[..])
    }
}

impl Memory {
    pub fn weight(&self) -> usize {
        let excerpts = [&self.tid, &self.user, &self.epc].into_iter().flatten();
        ALLOCATION + size_of::<Self>() + excerpts.map(|it| it.words.weight()).sum::<usize>()
    }
}

impl Chip {
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.tid.words.weight()
    }
}

fn memory_weight(read: &Read) -> usize {
    read.memory.as_deref().map_or(0, Memory::weight)
}

impl Event {
    #[inline]
    pub fn weight(&self) -> usize {
        let own = match &self.fact {
            Fact::Outside(event) => event.weight(),
            Fact::Encoded(it) => {
                let reason = it.reason.as_ref().map_or(0, Name::weight);
                size_of_val(&**it) + reason + it.tid.as_ref().map_or(0, Words::weight)
            }
            Fact::Duplicate(it) => TAG + it.found.weight() + it.other.weight(),
            _ => self.memory.as_deref().map_or(0, Memory::weight),
        };
        ALLOCATION + EVENT + own
    }
}

impl Detection {
    pub fn weight(&self) -> usize {
        let evidence: usize = self.evidence.iter().map(|event| event.weight()).sum();
        let periods = self.periods.as_deref().map_or(0, size_of_val);
        let message = self.message.as_ref().map_or(0, Name::weight);
        size_of::<Self>() + pairs_weight(&self.bindings) + periods + evidence + message
    }
}

impl Report {
    pub fn weight(&self) -> usize {
        let groups = self.reports.iter().flat_map(|set| &set.groups);
        let tags: usize = groups.map(|group| 1 + group.members.len()).sum();
        size_of::<Self>() + tags * TAG
    }
}

impl Record {
    pub fn weight(&self) -> usize {
        let own = match &self.body {
            Body::Read { read, .. } => memory_weight(read),
            Body::Event(event) => event.weight(),
            Body::Detection(detection) => detection.weight(),
            Body::Late(late) => match &late.what {
                Straggler::Event(event) => event.weight(),
                Straggler::Read { read, .. } => size_of_val(&**late) + memory_weight(read),
            },
            Body::Health(health) => (health.reason.as_ref()).map_or(0, |it| ALLOCATION + it.len()),
            Body::Relay(relay) => relay.events.iter().map(|event| event.weight()).sum(),
            Body::Verdict(verdict) => {
                let missing = verdict.missing.iter().map(|it| ALLOCATION + it.len());
                missing.sum::<usize>() + (verdict.extra.len() + verdict.loaded.len()) * TAG
            }
            Body::Report(report) => report.weight(),
        };
        size_of::<Self>() + own
    }
}
