//! Wording for messages: advice on a mistyped word, and outside text made safe to show.

use std::fmt::{self, Write};

/// The candidate that `word` was most likely meant to be, if any is close.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Nobody mistypes a name this long, and comparing is quadratic.
    const LONGEST: usize = 200;

    if word.len() > LONGEST {
        return None;
    }
    let word = word.to_lowercase();
    let tolerated = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let is_part = word.len().min(lower.len()) >= 4
                && (lower.contains(&word) || word.contains(&lower));
            (distance <= tolerated || is_part).then_some((distance, candidate))
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "`a`, `b` or `c`", cut short when there are many.
pub fn alternatives<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 16;

    let mut quoted: Vec<String> = words.into_iter().map(|word| format!("`{word}`")).collect();
    if quoted.len() > MOST {
        let more = quoted.split_off(MOST - 1).len();
        quoted.push(format!("one of {more} more"));
    }
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// Advice for a word that is none of the `candidates`: the near miss, or else all of them.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match closest(word, candidates.iter().copied()) {
        Some(candidate) => Some(format!("did you mean `{candidate}`?")),
        None if candidates.is_empty() => None,
        None => Some(format!("expected {}", alternatives(candidates))),
    }
}

/// Shows a user's text with control characters escaped, so that it can neither forge a log line
/// nor drive a terminal.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.0.chars() {
            let reorders_text =
                matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || reorders_text {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_are_suggested() {
        let keys = ["address", "power_dbm", "name"];
        assert_eq!(closest("adress", keys), Some("address"));
        assert_eq!(closest("power", keys), Some("power_dbm"));
        assert_eq!(
            suggestion("colour", keys).unwrap(),
            "expected `address`, `power_dbm` or `name`"
        );
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(Printable("a\n\u{1b}[2Jü").to_string(), "a\\n\\u{1b}[2Jü");
    }
}
