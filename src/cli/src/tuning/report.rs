//! What was changed at one portal or place, and what it did to the scores.

use std::fmt::{self, Write};

use tagwarden_model::text::Printable;

use super::setting::{Change, Setting};
use super::subject::{Subject, Truth};
use crate::scoring::Tally;

pub struct Report<'a> {
    pub subject: &'a Subject,
    pub changes: &'a [Change],
    /// Each load's results.
    pub before: &'a [Tally],
    pub after: &'a [Tally],
}

impl Report<'_> {
    /// Each setting that ends up different, with its old and new values.
    fn differences(&self) -> impl Iterator<Item = (Setting, i64, i64)> {
        let settings = self.subject.settings.iter();
        settings
            .map(|&(setting, old)| (setting, old, self.subject.value(setting, self.changes)))
            .filter(|(_, old, new)| old != new)
    }

    fn write_scores(&self, f: &mut impl Write, is_changed: bool) -> fmt::Result {
        let fitted = self.subject.fitted;
        writeln!(
            f,
            "                    precision  recall   right   false  missed  loads right"
        )?;
        for (part, range) in [
            ("fitted", 0..fitted),
            ("held out", fitted..self.before.len()),
        ] {
            let rows = [(", before", self.before), (", after", self.after)];
            for &(when, loads) in &rows[..=usize::from(is_changed)] {
                let label = format!("{part}{}", if is_changed { when } else { "" });
                let loads = &loads[range.clone()];
                let (total, all) = (loads.iter().sum::<Tally>(), loads.len());
                let right = loads.iter().filter(|load| load.errors() == 0).count();
                writeln!(f, "  {label:18}{total}  {right} of {all}")?;
            }
        }
        Ok(())
    }

    fn write_notes(&self, f: &mut impl Write) -> fmt::Result {
        let delays =
            (self.differences()).filter(|it| matches!(it.0, Setting::After | Setting::Wait));
        let later: i64 = delays.map(|(_, old, new)| new - old).sum();
        if later != 0 && self.subject.entry.0 == "place" {
            let way = if later > 0 { "later" } else { "sooner" };
            let by = Setting::Wait.show(later.abs());
            writeln!(
                f,
                "  note: verdicts now come {by} {way}; correct any diverter that is timed from them"
            )?;
        }
        let held_out =
            |loads: &[Tally]| loads[self.subject.fitted..].iter().sum::<Tally>().errors();
        if held_out(self.after) > held_out(self.before) {
            writeln!(
                f,
                "  warning: the held-out loads got worse; record more loads before using these settings"
            )?;
        }
        let total: Tally = self.after.iter().sum();
        if total.right <= total.missed {
            writeln!(
                f,
                "  warning: most tags are still missed; check the wiring, the direction and the truth"
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Subject {
            name, entry, truth, ..
        } = self.subject;
        let source = match truth {
            Truth::Passages(..) => "the truth file",
            Truth::Notices(_) => "its manifest",
        };
        writeln!(f, "{} {}, judged by {source}", entry.0, Printable(name))?;
        for (setting, old, new) in self.differences() {
            writeln!(
                f,
                "  {setting}: {} -> {}",
                setting.show(old),
                setting.show(new)
            )?;
        }
        let is_changed = self.differences().next().is_some();
        match (is_changed, self.subject.cost(self.after)) {
            (true, _) => {}
            (false, 0) => writeln!(f, "  no change: every fitted load is right")?,
            (false, _) => writeln!(f, "  no change: no other setting is clearly better")?,
        }
        self.write_scores(f, is_changed || self.before != self.after)?;
        self.write_notes(f)
    }
}
