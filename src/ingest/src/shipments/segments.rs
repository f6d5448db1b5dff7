//! The syntax that X12 and EDIFACT share: segments of elements, which may have components.

use ahash::HashMap;

use super::{Shipment, shown};

pub struct Delimiters {
    pub segment: char,
    pub element: char,
    pub component: Option<char>,
    /// Makes the next character plain text.
    pub release: Option<char>,
}

pub struct Segment {
    /// From 1, in the whole file.
    number: usize,
    elements: Vec<Vec<String>>,
}

impl Segment {
    pub fn tag(&self) -> &str {
        self.get(0)
    }

    /// An element's first component. Whatever is absent is empty.
    pub fn get(&self, element: usize) -> &str {
        self.component(element, 0)
    }

    pub fn component(&self, element: usize, component: usize) -> &str {
        let found = self.elements.get(element).and_then(|it| it.get(component));
        found.map_or("", |it| it.trim())
    }

    pub fn element_count(&self) -> usize {
        self.elements.len()
    }

    /// For messages.
    pub fn place(&self) -> String {
        format!(
            "segment {} ({})",
            self.number,
            shown(self.tag()).trim_matches('`')
        )
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> String {
        format!("{}: {cause}", self.place())
    }
}

/// Line ends that do not end a segment are passed over, since some senders wrap their lines.
pub fn split(text: &str, delimiters: &Delimiters) -> Result<Vec<Segment>, String> {
    const MOST_COMPONENTS: usize = 2_000_000;

    let (mut segments, mut elements) = (Vec::new(), Vec::new());
    let (mut components, mut component, mut count) = (Vec::new(), String::new(), 0);
    let ends_segment = |it| it == delimiters.segment;
    let mut characters = (text.chars().chain([delimiters.segment]))
        .filter(|&it| ends_segment(it) || !matches!(it, '\r' | '\n'));
    while let Some(character) = characters.next() {
        let ends_element = ends_segment(character) || character == delimiters.element;
        if Some(character) == delimiters.release {
            component.extend(characters.next());
        } else if ends_element || Some(character) == delimiters.component {
            components.push(std::mem::take(&mut component));
            count += 1;
            if count > MOST_COMPONENTS {
                return Err(format!(
                    "the notice has more than {MOST_COMPONENTS} elements"
                ));
            }
        } else {
            component.push(character);
        }
        if ends_element {
            elements.push(
                std::mem::take(&mut components)
                    .into_boxed_slice()
                    .into_vec(),
            );
        }
        if ends_segment(character) {
            let (number, elements) = (segments.len() + 1, std::mem::take(&mut elements));
            segments.extend(Some(Segment { number, elements }).filter(|it| !it.tag().is_empty()));
        }
    }
    // Split by another's delimiters, an interchange runs on from its header in one piece.
    let runs_on = |segment: &&Segment| {
        let (tag, pieces) = (segment.tag(), segment.elements.iter().flatten().count());
        let mut headers = [("ISA", 17), ("UNA", 3), ("UNB", usize::MAX)].into_iter();
        headers.any(|(header, most)| tag.starts_with(header) && (tag != header || pieces > most))
    };
    match segments.iter().find(runs_on) {
        Some(segment) => Err(format!(
            "segment {} begins an interchange with other delimiters; send it by itself",
            segment.number
        )),
        None => Ok(segments),
    }
}

/// Each message, from its header to before its trailer. Counts are not checked, because real
/// senders get them wrong, but a message with no trailer may have been cut short.
pub fn messages<'a>(
    segments: &'a [Segment],
    [header, trailer]: [&str; 2],
) -> Result<Vec<&'a [Segment]>, String> {
    let parts = segments.chunk_by(|_, next| next.tag() != header);
    let whole = |part: &'a [Segment]| match part.iter().position(|it| it.tag() == trailer) {
        Some(end) => Ok(&part[..end]),
        None => Err(part[0].error(format!(
            "the message has no `{trailer}`, so it may have been cut short"
        ))),
    };
    parts
        .filter(|part| part[0].tag() == header)
        .map(whole)
        .collect()
}

/// Segments that have an id as their first element, and their parent's as their second.
#[derive(Default)]
pub struct Hierarchy<'a>(HashMap<&'a str, usize>);

impl<'a> Hierarchy<'a> {
    /// Adds the segment's unit to the shipment, and returns its position.
    pub fn add(&mut self, segment: &'a Segment, shipment: &mut Shipment) -> Result<usize, String> {
        let parent = match (self.0.get(segment.get(2)), segment.get(2)) {
            (Some(&parent), _) => Some(parent),
            (None, "" | "0") => None,
            (None, id) => {
                return Err(segment.error(format!("no earlier level has the id {}", shown(id))));
            }
        };
        let unit = shipment.add(parent);
        self.0.insert(segment.get(1), unit);
        Ok(unit)
    }
}

/// The segments that follow the one `at` a position, up to the next of one of the `ends`.
pub fn details<'a>(
    message: &'a [Segment],
    at: usize,
    ends: [&'a str; 2],
) -> impl Iterator<Item = &'a Segment> + Clone {
    message[at + 1..]
        .iter()
        .take_while(move |it| !ends.contains(&it.tag()))
}
