//! The demo as a person watches it: what happens to a whole load is one line, not one for each case.

use std::io::{Write, stdout};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tagwarden_model::{Body, Fact, Level, Record, Relation, Time};
use tagwarden_output::{Plain, plain_line};
use tagwarden_sim::{Happening, News};
use tagwarden_site::Site;

/// How often [`Story::tell_what_has_settled`] should be called.
pub const PAUSE: Duration = Duration::from_millis(100);
/// A line gathers tags until none has come for this long.
const LULL: Duration = Duration::from_millis(900);
/// The lines behind it are held up no longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Story {
    site: Arc<Site>,
    untold: Vec<Line>,
}

enum Line {
    Ready(String),
    Gathering(Gathering),
}

/// An event about one tag, which waits a moment for the same to happen to others.
struct Gathering {
    time: Time,
    about_one: String,
    about_several: String,
    count: usize,
    first_heard: Instant,
    last_heard: Instant,
}

impl Line {
    fn has_settled(&self) -> bool {
        match self {
            Self::Ready(_) => true,
            Self::Gathering(line) => {
                line.last_heard.elapsed() >= LULL || line.first_heard.elapsed() >= LONGEST_WAIT
            }
        }
    }

    fn tell(self) {
        say(&match self {
            Self::Ready(text)
            | Self::Gathering(Gathering {
                count: 1,
                about_one: text,
                ..
            }) => text,
            Self::Gathering(line) => plain_line(
                line.time,
                "event",
                &format!("{} {}", line.count, line.about_several),
            ),
        });
    }
}

impl Story {
    pub fn begin(site: Arc<Site>, page: Option<&str>) -> Self {
        say(
            "A simulated warehouse, read over LLRP by the real daemon. Twelve cases are packed onto a pallet,",
        );
        say(
            "which is staged and shipped. One case is left behind, and the dock reader's link is slow.",
        );
        say(
            "Meanwhile a wrong pallet goes onto the truck, lights the red lamp and is fetched back.",
        );
        say(
            "At the next door, a truck leaves a pallet short. Nine made-up hours of work went before.",
        );
        if let Some(page) = page {
            say(&format!("\nThe supervisor's screen: {page}"));
            say(&format!("The driver's screen:     {page}door/door-1\n"));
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
            match plain.about_several() {
                Some(about_several) => {
                    self.gather(record.body.time(), plain.to_string(), about_several)
                }
                None => self.untold.push(Line::Ready(plain.to_string())),
            }
        }
    }

    fn gather(&mut self, time: Time, about_one: String, about_several: String) {
        let now = Instant::now();
        for line in &mut self.untold {
            if let Line::Gathering(line) = line
                && line.about_several == about_several
            {
                line.count += 1;
                line.last_heard = now;
                return;
            }
        }
        self.untold.push(Line::Gathering(Gathering {
            time,
            about_one,
            about_several,
            count: 1,
            first_heard: now,
            last_heard: now,
        }));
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
        self.untold.push(Line::Ready(text));
    }

    pub fn tell_what_has_settled(&mut self) {
        let settled = self.untold.iter().take_while(|line| line.has_settled());
        self.untold.drain(..settled.count()).for_each(Line::tell);
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        self.untold.drain(..).for_each(Line::tell);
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
