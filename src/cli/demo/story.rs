//! The demo as a person watches it: what happens to a whole load is one line, not one for each case.

use std::io::{Write, stdout};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::config::Site;
use crate::model::{Body, Fact, Level, Plain, Record, Relation, Time, plain_line};
use crate::simulate::{Happening, News};

/// How often [`Story::tell_what_has_settled`] should be called.
pub const PAUSE: Duration = Duration::from_millis(100);
/// How long a line about one tag waits for the same to happen to another.
const GATHERING: Duration = Duration::from_millis(900);

pub struct Story {
    site: Arc<Site>,
    untold: Vec<Line>,
}

struct Line {
    text: String,
    /// What would be said if it happened to several tags, and to how many it has.
    shared: Option<(String, usize)>,
    due: Instant,
}

impl Story {
    pub fn begin(site: Arc<Site>, page: Option<&str>) -> Self {
        say(
            "A simulated warehouse, read over LLRP by the real daemon. Twelve cases are packed onto a pallet,",
        );
        say(
            "which is staged and shipped. One case is left behind, and the dock reader's link is slow.",
        );
        if let Some(page) = page {
            say(&format!("Status page: {page}"));
        }
        say("Ctrl-C ends it. `tagwarden demo | cat` shows every record as JSON.\n");
        Self {
            site,
            untold: Vec::new(),
        }
    }

    pub fn hear(&mut self, records: &[Record]) {
        for record in records.iter().filter(|record| is_worth_telling(record)) {
            let plain = Plain {
                record,
                site: &self.site,
            };
            let sentence = plain.about_several();
            let same = self
                .untold
                .iter_mut()
                .find_map(|line| match &mut line.shared {
                    Some((shared, count)) if Some(&*shared) == sentence.as_ref() => {
                        Some((count, &mut line.text, &mut line.due))
                    }
                    _ => None,
                });
            match (same, sentence) {
                (Some((count, text, due)), Some(sentence)) => {
                    *count += 1;
                    *text = plain_line(plain.time(), "event", &format!("{count} {sentence}"));
                    *due = Instant::now() + GATHERING;
                }
                (_, sentence) => self.untold.push(Line {
                    text: plain.to_string(),
                    due: Instant::now()
                        + if sentence.is_some() {
                            GATHERING
                        } else {
                            Duration::ZERO
                        },
                    shared: sentence.map(|sentence| (sentence, 1)),
                }),
            }
        }
    }

    /// Tells what only the simulation knows: its outside events, and its lamps.
    pub fn see(&mut self, time: Time, news: &News) {
        let text = match news {
            News::Event(fields) => {
                let word = |key| {
                    fields
                        .get(key)
                        .and_then(|value| value.as_str())
                        .unwrap_or_default()
                };
                plain_line(
                    time,
                    "outside",
                    &format!(
                        "the warehouse system sent {} {}",
                        word("event"),
                        word("load")
                    ),
                )
            }
            News::Reader {
                reader,
                happening: Happening::Output { port, level },
            } => {
                let readers = self
                    .site
                    .readers
                    .iter()
                    .filter(|known| known.name == *reader);
                let lamp = readers
                    .flat_map(|reader| &reader.outputs)
                    .find(|output| output.1 == *port);
                let Some((name, _)) = lamp else { return };
                let state = if *level == Level::High { "on" } else { "off" };
                plain_line(time, "lamp", &format!("{name} went {state}"))
            }
            _ => return,
        };
        self.untold.push(Line {
            text,
            shared: None,
            due: Instant::now(),
        });
    }

    pub fn tell_what_has_settled(&mut self) {
        let settled = self
            .untold
            .iter()
            .take_while(|line| line.due <= Instant::now());
        for line in self.untold.drain(..settled.count()) {
            say(&line.text);
        }
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        self.untold.iter().for_each(|line| say(&line.text));
    }
}

/// Nearness and companionship only lead up to the events that matter here, leaving one place is
/// told by entering the next, and a verdict has a record of its own.
fn is_worth_telling(record: &Record) -> bool {
    match &record.body {
        Body::Read { .. } => false,
        Body::Event(event) => match event.fact {
            Fact::Place { relation, .. } => relation == Relation::Inside,
            Fact::Pair { relation, .. } => matches!(relation, Relation::Inside | Relation::Outside),
            Fact::Verdict { .. } => false,
            _ => true,
        },
        _ => true,
    }
}

/// A terminal that has gone away ends the process with SIGHUP.
fn say(line: &str) {
    let _ = writeln!(stdout(), "{line}");
}
