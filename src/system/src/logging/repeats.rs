//! Holds back lines that repeat, and then writes the last of them with a count.
//!
//! Held lines come out in the order that they were made, so the log ends on the true state of
//! something that flapped.

use std::time::{Duration, Instant};

use ahash::HashMap;
use tracing::Level;

use super::line::Line;

const PERIOD: Duration = Duration::from_secs(60);
/// How often the very same line may appear in a period.
const SAME_LINES: u64 = 5;
/// How many lines one statement may write in a period: enough for each reader of a large site.
const LINES_OF_A_STATEMENT: u64 = 500;

#[derive(Default)]
pub struct Repeats {
    period_start: Option<Instant>,
    statements: HashMap<&'static str, u64>,
    /// By statement and text. A statement's lines beyond its allowance share the empty text.
    tallies: HashMap<(&'static str, String), Tally>,
    lines_seen: u64,
}

#[derive(Default)]
struct Tally {
    written: u64,
    held: u64,
    last_held: Option<(u64, Line)>,
}

impl Repeats {
    /// Gives the line back if it may be written now. Whoever asks for debugging gets every line.
    pub fn admit(&mut self, statement: &'static str, line: Line, now: Instant) -> Option<Line> {
        if line.level > Level::INFO {
            return Some(line);
        }
        self.period_start.get_or_insert(now);
        self.lines_seen += 1;
        let written = self.statements.entry(statement).or_default();
        let allowed = *written < LINES_OF_A_STATEMENT;
        let text = if allowed { line.text() } else { String::new() };
        let tally = self.tallies.entry((statement, text)).or_default();
        if allowed && tally.written < SAME_LINES {
            tally.written += 1;
            *written += 1;
            return Some(line);
        }
        tally.held += 1;
        tally.last_held = Some((self.lines_seen, line));
        None
    }

    /// The held lines, once their period is over.
    pub fn due(&mut self, now: Instant) -> Vec<Line> {
        match self.period_start {
            Some(start) if now - start >= PERIOD => self.drain(),
            _ => Vec::new(),
        }
    }

    pub fn drain(&mut self) -> Vec<Line> {
        let counted = |tally: Tally| {
            let (order, mut line) = tally.last_held?;
            line.fields.insert("repeats".into(), tally.held.into());
            Some((order, line))
        };
        let tallies = std::mem::take(self).tallies;
        let mut lines: Vec<_> = tallies.into_values().filter_map(counted).collect();
        lines.sort_by_key(|(order, _)| *order);
        lines.into_iter().map(|(_, line)| line).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn written(repeats: &mut Repeats, now: Instant, texts: impl Iterator<Item = String>) -> usize {
        let admit = |text: String| repeats.admit("here", Line::warning(&text, json!({})), now);
        texts.filter_map(admit).count()
    }

    #[test]
    fn a_flapping_state_is_counted_and_ends_on_the_truth() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        let flaps = (0..101).map(|n| ["down", "up"][n % 2].to_owned());
        assert_eq!(written(&mut repeats, now, flaps), 10);
        assert!(repeats.due(now + PERIOD / 2).is_empty());
        let held: Vec<_> = repeats.due(now + PERIOD).iter().map(Line::text).collect();
        assert_eq!(held, ["up repeats=45", "down repeats=46"]);
        assert_eq!(written(&mut repeats, now, ["up".into()].into_iter()), 1);
    }

    #[test]
    fn lines_that_all_differ_are_bounded_too() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        let lines = (0..2000).map(|n| format!("bad {n}"));
        assert_eq!(written(&mut repeats, now, lines), 500);
        let held: Vec<_> = repeats.drain().iter().map(Line::text).collect();
        assert_eq!(held, ["bad 1999 repeats=1500"]);
    }
}
