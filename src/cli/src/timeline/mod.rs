//! Timelines: events with the detections that they should give. `docs/rules.md` has the format.

mod event;
mod expected;
mod read;
mod tags;
mod times;

use std::fmt::Write;
use std::io;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Input};
use tagwarden_model::text::Printable;
use tagwarden_model::{Body, Detection, Event, Name, Record, Status, Time};
use tagwarden_site::Site;

use self::expected::Expected;
pub use self::read::read;
use self::tags::Tags;
use self::times::Times;
use crate::playback::Playback;

pub struct Test {
    pub title: String,
    /// The rules whose detections are compared. Empty means all.
    only: Vec<Name>,
    times: Times,
    tags: Tags,
    /// In order of time.
    lines: Vec<Line>,
}

struct Line {
    number: usize,
    time: Time,
    /// As it was written, less its time.
    text: String,
    what: What,
}

enum What {
    Event(Event),
    Detection(Expected),
    End,
}

impl Test {
    /// If it fails, its lines with the detections that are missing or surplus marked.
    pub fn run(&self, site: &Arc<Site>) -> io::Result<Option<String>> {
        let mut surplus = self.detections(site)?;
        let mut expected = Vec::from_iter(self.lines.iter().filter_map(|line| match &line.what {
            What::Detection(expected) => Some((line, expected)),
            _ => None,
        }));
        // A line that says less must not take the only detection that suits one that says more.
        expected.sort_by_key(|(_, it)| std::cmp::Reverse(it.detail()));
        let mut missing = Vec::new();
        for (line, expected) in expected {
            let suits = |it: &Detection| it.end == line.time && expected.suits(it, &self.tags);
            match surplus.iter().position(suits) {
                Some(position) => drop(surplus.remove(position)),
                None => missing.push(line.number),
            }
        }
        Ok((missing.len() + surplus.len() > 0).then(|| self.difference(&missing, &surplus)))
    }

    fn detections(&self, site: &Arc<Site>) -> io::Result<Vec<Detection>> {
        let (mut playback, mut found) = (Playback::new(Arc::clone(site)), Vec::new());
        let mut keep = |records: &[Record]| {
            for record in records {
                if let Body::Detection(it) = &record.body
                    && it.status == Status::Confirmed
                    && (self.only.is_empty() || self.only.contains(&it.rule))
                {
                    found.push(it.clone());
                }
            }
            Ok(())
        };
        let mut give = |at, input| playback.take(Arrival { at, input }, &mut keep);
        give(self.times.start, Input::Tick)?;
        let mut last = Input::End;
        for line in &self.lines {
            match &line.what {
                What::Event(event) => give(line.time, Input::Event(event.clone().into()))?,
                What::Detection(_) => give(line.time, Input::Tick)?,
                What::End => {
                    give(line.time, Input::Tick)?;
                    last = Input::EndOfData;
                }
            }
        }
        playback.finish(last, &mut keep)?;
        Ok(found)
    }

    fn difference(&self, missing: &[usize], surplus: &[Detection]) -> String {
        /// A rule that ticks can give any number.
        const MOST_SURPLUS: usize = 50;

        let written = self.lines.iter().map(|line| {
            let mark = if missing.contains(&line.number) {
                '-'
            } else {
                ' '
            };
            (line.time, mark, line.number.to_string(), line.text.clone())
        });
        let detected = surplus.iter().take(MOST_SURPLUS).map(|it| {
            let text = expected::line_for(it, &self.times, &self.tags);
            (it.end, '+', String::new(), text)
        });
        let mut lines = Vec::from_iter(written.chain(detected));
        lines.sort_by_key(|(time, _, _, text)| (*time, text == "end"));
        let width = lines
            .iter()
            .map(|it| self.times.show(it.0).len())
            .max()
            .unwrap_or(0);
        let mut shown = String::new();
        for (time, mark, number, text) in lines {
            let (time, text) = (self.times.show(time), Printable(&text));
            let _ = writeln!(shown, "{number:>4} {mark} {time:width$}  {text}");
        }
        if surplus.len() > MOST_SURPLUS {
            let _ = writeln!(shown, "     + and {} more", surplus.len() - MOST_SURPLUS);
        }
        shown
    }
}
