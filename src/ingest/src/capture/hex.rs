//! LLRP frames as hex in text: a dump, or the debugging log of some client.

use llrp::Header;

use super::framer::{Framer, may_start_frame};
use super::{Item, Items};

/// Fewer bytes than this among other words are a number or a word that happens to be hex.
const FEWEST_TELLING: usize = Header::LEN;

/// A time of day has three pairs of digits.
const FEWEST_PAIRS: usize = 4;

pub struct HexText {
    lines: Box<dyn Iterator<Item = (u64, String)>>,
    framer: Framer,
    /// The offset that the next line has, if it goes on with a dump.
    next_offset: u64,
    /// The letters around the last hex that was used. A few bytes go on with a frame only among
    /// the same words, or a count in another message would be taken for them.
    wording: String,
    has_frames: bool,
    /// The first line with hex that is no part of a frame, and how many there are.
    passed_over: Option<(u64, u64)>,
}

impl HexText {
    pub fn new(lines: Box<dyn Iterator<Item = (u64, String)>>) -> Self {
        Self {
            lines,
            framer: Framer::in_step(),
            next_offset: 0,
            wording: String::new(),
            has_frames: false,
            passed_over: None,
        }
    }

    /// Reads a line. False at the end.
    pub fn advance(&mut self, items: &mut Items) -> bool {
        let Some((line, text)) = self.lines.next() else {
            self.framer.finish(items);
            if let Some((first, count)) = self.passed_over.filter(|_| self.has_frames) {
                items.push_back(Item::Notice(format!(
                    "line {first}: passed over hex that starts no frame; lines like it: {count}"
                )));
            }
            return false;
        };
        if let Some(bytes) = self
            .dump_row_in(&text)
            .or_else(|| self.among_words(line, &text, items))
        {
            // Logs cut long messages short, and the next one must not pay for that.
            if self.framer.held_bytes() > 0 && is_whole_frames(&bytes) {
                self.framer.start_afresh(items);
            }
            self.has_frames = true;
            self.framer.push_line(&bytes, line, items);
        }
        true
    }

    /// A log puts its own words before each row of a dump.
    fn dump_row_in(&mut self, text: &str) -> Option<Vec<u8>> {
        const LONGEST_PREFIX: usize = 200;

        let starts = text.match_indices(' ').map(|(at, _)| at + 1);
        let mut rests = starts
            .take_while(|&at| at < LONGEST_PREFIX)
            .map(|at| &text[at..]);
        let has_offset = |rest: &str| rest.split(' ').next().is_some_and(|it| it.ends_with(':'));
        self.dump_row(text).or_else(|| {
            rests.find_map(|rest| {
                has_offset(rest)
                    .then(|| self.dump_row(rest))?
                    .filter(|it| !it.is_empty())
            })
        })
    }

    /// The bytes of a row of `xxd`, `hexdump -C` or Wireshark, between its offset and its text.
    fn dump_row(&mut self, text: &str) -> Option<Vec<u8>> {
        const HALF_A_ROW: usize = 8;

        let (first, rest) = text
            .trim()
            .split_once([' ', '\t'])
            .unwrap_or((text.trim(), ""));
        let digits = first.trim_start_matches("0x").trim_end_matches(':');
        let offset = u64::from_str_radix(digits, 16).ok()?;
        let is_set_off = first.ends_with(':')
            || rest.starts_with(' ')
            || rest.split(' ').next().is_some_and(|it| it.len() == 2)
            || (rest.is_empty() && offset > 0 && self.framer.held_bytes() == 0);
        if digits.len() < 4 || !is_set_off || (offset != 0 && offset != self.next_offset) {
            return None;
        }
        let mut bytes = Vec::new();
        for (index, part) in rest.trim_start().split("  ").enumerate() {
            let is_second_half = index == 1 && bytes.len() == HALF_A_ROW;
            if index > 0 && (!is_second_half || part.starts_with(' ')) {
                break;
            }
            bytes.extend(part.split(' ').map_while(plain_hex).flatten());
        }
        self.next_offset = offset + bytes.len() as u64;
        Some(bytes)
    }

    /// The bytes from where a frame starts, or those that go on with one.
    fn among_words(&mut self, line: u64, text: &str, items: &mut Items) -> Option<Vec<u8>> {
        let words = Vec::from_iter(words_of(text).map(hex_word));
        let runs = words.split(Option::is_none);
        let runs = Vec::from_iter(runs.map(|run| Vec::from_iter(run.iter().flatten())));
        let joined = |run: &[&Vec<u8>]| Vec::from_iter(run.iter().copied().flatten().copied());
        let longest = runs.iter().map(|run| joined(run)).max_by_key(Vec::len)?;
        let is_all_hex = runs.len() == 1;
        let others = words_of(text).filter(|word| hex_word(word).is_none());
        let wording =
            String::from_iter(others.flat_map(str::chars).filter(|it| it.is_alphabetic()));
        if self.framer.held_bytes() > 0 {
            if longest.len() >= FEWEST_TELLING {
                self.wording = wording;
                return Some(longest);
            }
            let last = joined(runs.last()?);
            return (!last.is_empty() && wording == self.wording).then_some(last);
        }
        for run in &runs {
            let (bytes, mut at) = (joined(run), 0);
            for word in run {
                if may_start_frame(&bytes[at..]) {
                    self.wording = wording;
                    return Some(bytes[at..].to_vec());
                }
                at += word.len();
            }
        }
        // A narrow dump has less than a header on a line.
        let is_narrow = longest.len() < Header::LEN && matches!(longest[..], [0x04..=0x0B, ..]);
        if is_all_hex && is_narrow {
            self.wording = wording;
            return Some(longest);
        }
        if longest.len() >= FEWEST_TELLING {
            if is_all_hex && self.has_frames {
                items.push_back(Item::Fault(format!(
                    "line {line}: no frame starts with this hex"
                )));
            } else {
                self.passed_over.get_or_insert((line, 0)).1 += 1;
            }
        }
        None
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |it: char| it.is_whitespace() || ",;=\"'[](){}<>|".contains(it);
    text.split(is_gap).filter(|word| !word.is_empty())
}

fn is_whole_frames(mut bytes: &[u8]) -> bool {
    while may_start_frame(bytes)
        && let Some(rest) = Header::parse(bytes).ok().and_then(|it| bytes.get(it.len..))
    {
        if rest.is_empty() {
            return true;
        }
        bytes = rest;
    }
    false
}

/// `043d`, `0x04`, `\x04\x3d`, `04:3d:00:00`, `04-3D-00-00` or `data:043d...`.
fn hex_word(word: &str) -> Option<Vec<u8>> {
    let word = word.trim_end_matches(['.', '\u{2026}']);
    let pairs = Vec::from_iter(word.split([':', '-']));
    if pairs.len() >= FEWEST_PAIRS && pairs.iter().all(|pair| pair.len() == 2) {
        return plain_hex(&pairs.concat());
    }
    let digits = pairs
        .last()?
        .replace("\\x", "")
        .replace("0x", "")
        .replace("0X", "");
    let is_long = digits.len() >= 2 * FEWEST_TELLING;
    // What is cut short in the middle of a byte is still worth a report.
    let whole = if is_long {
        digits.get(..digits.len() & !1)?
    } else {
        &digits
    };
    plain_hex(whole).filter(|_| is_long || pairs.len() == 1)
}

fn plain_hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = digits.as_bytes().as_chunks() else {
        return None;
    };
    let bytes = pairs
        .iter()
        .map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8));
    bytes.collect::<Option<_>>().filter(|_| !digits.is_empty())
}
