//! A detection as a timeline writes it: `rule from TIME: values; count N in periods [...]; "message"`.

use std::fmt::Write;

use tagwarden_model::{Detection, Name, Time};
use tagwarden_site::Site;

use super::read::{Mistake, known};
use super::tags::Tags;
use super::times::{Nearest, Times};

/// What is absent is not compared.
#[derive(Default)]
pub struct Expected {
    pub rule: Name,
    start: Option<Time>,
    /// In the order of their variables' names, with a comma and a space between them.
    values: Option<String>,
    count: Option<u64>,
    periods: Option<Vec<u64>>,
    message: Option<String>,
}

impl Expected {
    /// For a detection that ends at `end`.
    pub fn read<'a>(
        text: &'a str,
        end: Time,
        times: &mut Times,
        site: &Site,
    ) -> Result<Self, Mistake<'a>> {
        let mut expected = Self::default();
        let (head, mut rest) = text.split_once(';').unwrap_or((text, ""));
        let (head, values) = head
            .split_once(": ")
            .map_or((head, None), |(head, values)| (head, Some(values)));
        expected.values = values.map(as_list);
        let (rule, start) = head
            .rsplit_once(" from ")
            .map_or((head, None), |(rule, start)| (rule, Some(start.trim())));
        expected.rule = known("rule", rule.trim(), site.rules.iter().map(|it| &it.name))?;
        if let Some(start) = start {
            let time = times.read(start, Nearest::AtOrBefore(end));
            expected.start = Some(time.map_err(|cause| Mistake::new(start, cause))?);
        }
        while !rest.trim().is_empty() {
            let part = rest.trim();
            if let Some(message) = part.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
                expected.message = Some(message.into());
                break;
            }
            let (part, after) = part.split_once(';').unwrap_or((part, ""));
            let wanted = "expected `count 3`, `count 3 in periods [2, 1]` or a message in quotes";
            (expected.read_counts(part)).ok_or_else(|| Mistake::new(part, wanted))?;
            rest = after;
        }
        Ok(expected)
    }

    fn read_counts(&mut self, text: &str) -> Option<()> {
        let mut parts = text.strip_prefix("count ")?.splitn(2, "in periods");
        self.count = Some(parts.next()?.trim().parse().ok()?);
        self.periods = parts.next().map(serde_json::from_str).transpose().ok()?;
        Some(())
    }

    /// How many of its parts are given.
    pub fn detail(&self) -> usize {
        let given = [
            self.start.is_some(),
            self.values.is_some(),
            self.count.is_some(),
            self.periods.is_some(),
            self.message.is_some(),
        ];
        given.into_iter().map(usize::from).sum()
    }

    pub fn suits(&self, found: &Detection, tags: &Tags) -> bool {
        fn agrees<T: PartialEq>(expected: &Option<T>, found: Option<T>) -> bool {
            expected.is_none() || *expected == found
        }
        self.rule == found.rule
            && agrees(&self.start, Some(found.start))
            && agrees(&self.values, Some(as_list(&values(found, tags))))
            && agrees(&self.count, found.count)
            && agrees(&self.periods, found.periods.clone())
            && agrees(
                &self.message,
                found.message.as_ref().map(|it| tags.show_in(it)),
            )
    }
}

fn as_list(text: &str) -> String {
    Vec::from_iter(text.split(',').map(str::trim)).join(", ")
}

fn values(found: &Detection, tags: &Tags) -> String {
    Vec::from_iter(found.bindings.iter().map(|(_, value)| tags.show(value))).join(", ")
}

/// The line that expects all of a detection, less its time.
pub fn line_for(found: &Detection, times: &Times, tags: &Tags) -> String {
    let mut line = format!("=> {} from {}", found.rule, times.show(found.start));
    if !found.bindings.is_empty() {
        let _ = write!(line, ": {}", values(found, tags));
    }
    line.extend(found.count.map(|count| format!("; count {count}")));
    line.extend(
        found
            .periods
            .as_ref()
            .map(|it| format!(" in periods {it:?}")),
    );
    line.extend(
        found
            .message
            .as_ref()
            .map(|it| format!("; \"{}\"", tags.show_in(it))),
    );
    line
}
