//! The fields of events by name, for rules to test and for messages to show.

use tagwarden_epc::{Epc, Tid};

use crate::{Event, Excerpt, Fact, Name, Spot, Worded, Words};

/// Some readers send the whole bank. Only the words that identify a chip are the same from all.
fn tid_text(tid: &Excerpt) -> Name {
    let count = usize::from(Tid::WORDS.saturating_sub(tid.first));
    match tid.words.0.get(..count).filter(|words| !words.is_empty()) {
        Some(words) => Name::shown(Words(words.to_vec())),
        None => Name::shown(&tid.words),
    }
}

impl Event {
    /// A field by the lower-case name that it has in records, as text.
    ///
    /// What records leave out as usual is here all the same: an event that was not estimated has a
    /// `confidence` of 1, and `uncertain` and `delayed` may be `false`.
    pub fn field(&self, name: &str) -> Option<Name> {
        match (&self.fact, name) {
            (Fact::Outside(event), _) => event.field(name).cloned(),
            (_, "confidence") => Some(Name::shown(self.confidence.map_or(1.0, |it| it.fraction()))),
            (_, "uncertain") => Some(Name::shown(self.uncertain)),
            (_, "delayed") => Some(Name::shown(self.delayed)),
            (fact, "epc") => fact.epc().map(Name::shown),
            (fact, "uri") => fact.epc().map(|tag| tag.uri().into()),
            (fact, "element_string") => fact.epc()?.uri_and_element_string().1.map(Name::from),
            (fact, _) if fact.is_about_identity() => fact.identity_field(name),
            (_, "tid") => Some(tid_text(self.memory.as_ref()?.tid.as_ref()?)),
            (_, "user") => Some(Name::shown(&self.memory.as_ref()?.user.as_ref()?.words)),
            (fact, _) => fact.own_field(name),
        }
    }
}

impl Fact {
    /// The `epc` field.
    pub(crate) fn epc(&self) -> Option<&Epc> {
        match self {
            Self::Encoded(it) => it.epc.as_ref(),
            _ => self.tag(),
        }
    }

    fn identity_field(&self, name: &str) -> Option<Name> {
        match (self, name) {
            (Self::Encoded(it), "encoder") => Some(it.encoder.clone()),
            (Self::Encoded(it), "job") => Some(it.job.clone()),
            (Self::Encoded(it), "ok") => Some(Name::shown(it.ok)),
            (Self::Encoded(it), "old_epc") => Some(Name::shown(&it.old_epc)),
            (Self::Encoded(it), "tid") => it.tid.as_ref().map(Name::shown),
            (Self::Encoded(it), "reason") => it.reason.clone(),
            (Self::Duplicate(it), _) => {
                let (chip, name) = (name.strip_prefix("other_"))
                    .map_or((&it.found, name), |rest| (&it.other, rest));
                match name {
                    "tid" => Some(tid_text(&chip.tid)),
                    "reader" => Some(chip.reader.clone()),
                    "antenna" if chip.antenna != 0 => Some(Name::shown(chip.antenna)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn own_field(&self, name: &str) -> Option<Name> {
        let word = |word: &'static str| Some(Name::new(word));
        match (self, name) {
            (Self::Gpi { input: text, .. }, "input")
            | (Self::Place { place: text, .. } | Self::Count { place: text, .. }, "place")
            | (Self::Passed { portal: text, .. }, "portal")
            | (Self::Schedule { schedule: text, .. }, "schedule")
            | (Self::Health { reader: text, .. }, "reader") => Some(text.clone()),
            (Self::Judged { load: text, .. } | Self::Verdict { load: text, .. }, "load")
            | (Self::Count { class: text, .. }, "class")
            | (Self::Health { reason: text, .. }, "reason") => text.clone(),
            (Self::Judged { at, .. } | Self::Verdict { at, .. }, _) if name == at.field() => {
                Some(at.name().clone())
            }
            (Self::Gpi { level, .. }, "level") => word(level.word()),
            (Self::Pair { other, .. }, "other_epc") => Some(Name::shown(other)),
            (Self::Pair { other, .. }, "other_uri") => Some(other.uri().into()),
            (Self::Passed { direction, .. }, "direction") => word((*direction)?.word()),
            (Self::Passed { contents, .. }, "carried") => Some(Name::shown((*contents)?.carried)),
            (Self::Passed { contents, .. }, "packed") => Some(Name::shown((*contents)?.packed)),
            (Self::Verdict { ok, .. }, "ok") => Some(Name::shown(ok)),
            (Self::Count { count, .. }, "count") => Some(Name::shown(count)),
            (Self::Count { previous, .. }, "previous") => Some(Name::shown(previous)),
            (Self::Schedule { boundary, .. }, "boundary") => word(boundary.word()),
            (Self::Health { state, .. }, "state") => word(state.word()),
            _ => None,
        }
    }
}

impl Spot {
    /// The field that names it.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Place(_) => "place",
            Self::Portal(_) => "portal",
        }
    }
}
