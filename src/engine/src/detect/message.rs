//! Fills in a rule's `message` for one match.

use std::sync::Arc;

use tagwarden_model::{Event, Name};
use tagwarden_site::rule::Topic;
use tagwarden_site::{Catalog, Message, Piece};

use super::occurrence::Occurrence;

/// An outside event's field can be as long as its sender likes.
const LONGEST_VALUE: usize = 200;

/// For a field that none of a match's events has.
const UNKNOWN: Name = Name::constant("?");

#[derive(Debug)]
pub struct Wording {
    pub message: Message,
    pub catalog: Arc<Catalog>,
}

impl Wording {
    /// The `evidence` is the occurrence's, in order of time.
    pub fn fill(&self, occurrence: &Occurrence, evidence: &[Arc<Event>]) -> Name {
        let mut sentence = String::new();
        for piece in &self.message.0 {
            let value = match piece {
                Piece::Text(text) => {
                    sentence += text;
                    continue;
                }
                Piece::Variable(position) => {
                    Some(occurrence.values[*position].label(&self.catalog))
                }
                Piece::Count => (occurrence.counts.as_ref()).map(|it| it.total.to_string().into()),
                Piece::Field(field, topics) => (evidence.iter().rev())
                    .filter(|event| topics.contains(&Topic::of(&event.fact)))
                    .find_map(|event| event.field(field)),
            };
            let value = value.unwrap_or(UNKNOWN);
            let kept = value.floor_char_boundary(LONGEST_VALUE);
            sentence += &value[..kept];
            sentence.extend((kept < value.len()).then_some('…'));
        }
        sentence.into()
    }
}
