//! Reads a file of timelines line by line, and reports all its mistakes.

use tagwarden_model::Name;
use tagwarden_model::text::suggestion;
use tagwarden_site::{Files, Invalid, Problems, Site, Source};

use super::expected::Expected;
use super::tags::Tags;
use super::times::{Nearest, Times};
use super::{Line, Test, What, event};

pub struct Mistake<'a> {
    /// A part of the file's text.
    pub at: &'a str,
    pub message: String,
    pub help: Option<String>,
}

impl<'a> Mistake<'a> {
    pub fn new(at: &'a str, message: impl Into<String>) -> Self {
        Self {
            at,
            message: message.into(),
            help: None,
        }
    }
}

/// The `text`, if it is among the site's `names` for a `kind` of thing.
pub fn known<'a, 'n>(
    kind: &str,
    text: &'a str,
    names: impl Iterator<Item = &'n Name> + Clone,
) -> Result<Name, Mistake<'a>> {
    names
        .clone()
        .find(|it| *it == text)
        .cloned()
        .ok_or_else(|| Mistake {
            help: suggestion(text, names.map(Name::as_str)),
            ..Mistake::new(text, format!("unknown {kind} `{text}`"))
        })
}

/// Each test begins with the settings that stand above the first `test` line.
pub fn read(source: &Source, site: &Site) -> Result<Vec<Test>, Invalid> {
    let (path, problems) = (source.path.display(), Problems::default());
    let report = |Mistake { at, message, help }: Mistake<'_>| {
        let start = at.as_ptr().addr() - source.text.as_ptr().addr();
        problems.add(true, start..start + at.len(), message, help);
    };
    let first = Test {
        title: path.to_string(),
        only: Vec::new(),
        times: Times::new(&site.time_zone.0),
        tags: Tags::default(),
        lines: Vec::new(),
    };
    let mut tests = vec![(&source.text[..0], first)];
    let lines = source
        .text
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(str::trim);
    for (line, number) in lines
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
    {
        let (word, rest) = line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
        let (rest, first) = (rest.trim_start(), &tests[0].1);
        if word == "test" {
            let test = Test {
                title: format!("{rest} ({path}:{number})"),
                only: first.only.clone(),
                times: first.times.clone(),
                tags: first.tags.clone(),
                lines: Vec::new(),
            };
            tests.push((line, test));
        } else if let Some((_, test)) = tests.last_mut() {
            test.add(number, word, rest, site).unwrap_or_else(report);
        }
    }
    if tests.len() > 1 && tests[0].1.lines.is_empty() {
        tests.remove(0);
    }
    if problems.error_count() == 0 {
        let empty = tests.iter().filter(|(_, test)| test.lines.is_empty());
        empty.for_each(|(at, _)| report(Mistake::new(at, "a test needs a line with a time")));
    }
    problems.conclude(&Files::new(&source.path, &source.text))?;
    Ok(tests.into_iter().map(|(_, test)| test).collect())
}

impl Test {
    fn add<'a>(
        &mut self,
        number: usize,
        word: &'a str,
        rest: &'a str,
        site: &Site,
    ) -> Result<(), Mistake<'a>> {
        let in_rest = |cause: String| Mistake::new(rest, cause);
        match word {
            "from" | "only" if !self.lines.is_empty() => Err(Mistake::new(
                word,
                format!("`{word}` comes before a test's first event"),
            )),
            "from" => self.times.start_at(rest).map_err(in_rest),
            "only" => {
                let rule = |name: &'a str| {
                    known("rule", name.trim(), site.rules.iter().map(|it| &it.name))
                };
                self.only = rest.split(',').map(rule).collect::<Result<_, _>>()?;
                Ok(())
            }
            "tag" => {
                let (name, tag) = (rest.split_once('='))
                    .ok_or_else(|| in_rest("write it like `tag cage = EPC`".into()))?;
                self.tags.declare(name.trim(), tag.trim()).map_err(in_rest)
            }
            _ if word.starts_with(|first: char| first.is_ascii_digit()) => {
                self.add_timed(number, word, rest, site)
            }
            _ => Err(Mistake::new(
                word,
                "a line begins with a time, `test`, `from`, `only`, `tag` or `#`",
            )),
        }
    }

    fn add_timed<'a>(
        &mut self,
        number: usize,
        when: &'a str,
        text: &'a str,
        site: &Site,
    ) -> Result<(), Mistake<'a>> {
        let last = self.lines.last();
        let earliest = last.map_or(self.times.start, |it| it.time);
        let time = (self.times.read(when, Nearest::AtOrAfter(earliest)))
            .map_err(|cause| Mistake::new(when, cause))?;
        if time < earliest {
            return Err(Mistake::new(
                when,
                "this is before the line above, or the test's start",
            ));
        }
        if last.is_some_and(|it| matches!(it.what, What::End)) {
            return Err(Mistake::new(
                when,
                "nothing comes after `end`; begin another `test`",
            ));
        }
        let what = match text.strip_prefix("=>") {
            Some(detection) => {
                let expected = Expected::read(detection, time, &mut self.times, site)?;
                if !self.only.is_empty() && !self.only.contains(&expected.rule) {
                    return Err(Mistake::new(
                        detection.trim(),
                        "`only` leaves this rule out",
                    ));
                }
                What::Detection(expected)
            }
            None if text == "end" => What::End,
            None => What::Event(event::read(text, time, &mut self.tags, site)?),
        };
        self.lines.push(Line {
            number,
            time,
            text: text.into(),
            what,
        });
        Ok(())
    }
}
