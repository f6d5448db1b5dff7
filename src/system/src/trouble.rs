//! The one account of whatever loses, delays or refuses data.
//!
//! A trouble stands as a warning until it clears. It gives a log line that says what to do, and a
//! `health` record; while it lasts, a change is told at most once a minute. A condition is cleared by
//! whoever raised it. A loss is over at once, so it stands until a person has seen to it, or for a day.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tagwarden_model::{HealthState, Name, Span, Time, worded};
use tracing::{error, info, warn};

const RETOLD_AFTER: Span = Span::from_secs(60);
const LOSS_STANDS_FOR: Span = Span::from_secs(24 * 3600);

worded! {
    pub enum Kind {
        Antenna = "antenna",
        Barrier = "barrier",
        Clock = "clock",
        Damage = "damage",
        Door = "door",
        Edge = "edge",
        Encoder = "encoder",
        History = "history",
        Lateness = "lateness",
        Load = "load",
        Log = "log",
        Message = "message",
        Outbox = "outbox",
        Output = "output",
        Overload = "overload",
        Reads = "reads",
        Recording = "recording",
        Refused = "refused",
        Relay = "relay",
        Reload = "reload",
        Rule = "rule",
        Session = "session",
        Source = "source",
        Store = "store",
        Unsent = "unsent",
    }
}

impl Kind {
    /// How long it must last to earn a record. A record of every hiccup would feed the next.
    fn grace(self) -> Span {
        match self {
            Self::Output | Self::Refused | Self::Unsent => Span::from_secs(2),
            _ => Span::ZERO,
        }
    }

    /// What the engine finds, it logs itself, since a replay has nothing else to tell it by.
    fn is_logged_where_found(self) -> bool {
        matches!(self, Self::Barrier | Self::Load | Self::Relay | Self::Rule)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub kind: Kind,
    /// Tells it from others of its kind.
    pub subject: Name,
    pub message: String,
    pub remedy: String,
}

impl Kind {
    pub fn trouble(
        self,
        subject: &str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Trouble {
        Trouble {
            kind: self,
            subject: subject.into(),
            message: message.into(),
            remedy: remedy.into(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Troubles(Arc<Mutex<Account>>);

#[derive(Default)]
struct Account {
    standing: BTreeMap<(Kind, Name), Entry>,
    /// Of those that have cleared since the last notices were taken.
    cleared: Vec<String>,
}

struct Entry {
    trouble: Trouble,
    /// How much has been lost; zero for a condition.
    lost: u64,
    /// When it was first and last known to hold. The next notices give the time.
    first: Option<Time>,
    last: Option<Time>,
    logged: String,
    /// What its latest record said, and when.
    told: Option<(String, Time)>,
}

impl Troubles {
    /// A condition holds, until [`Self::clear`].
    pub fn raise(&self, trouble: Trouble) {
        self.account().enter(trouble, 0);
    }

    /// `count` more things have been lost. `describe` is given how many that makes.
    pub fn lose(&self, count: u64, describe: impl Fn(u64) -> Trouble) {
        let mut account = self.account();
        let Trouble { kind, subject, .. } = describe(count);
        let earlier = account.standing.get(&(kind, subject));
        let total = count + earlier.map_or(0, |entry| entry.lost);
        account.enter(describe(total), total);
    }

    /// Does nothing if there is no such trouble.
    pub fn clear(&self, kind: Kind, subject: &str, news: &str) {
        let mut account = self.account();
        if let Some(entry) = account.standing.remove(&(kind, subject.into())) {
            account.note_end(&entry, news.into());
        }
    }

    /// Makes `holding` all the conditions of their `kind`.
    pub fn set(&self, kind: Kind, holding: impl IntoIterator<Item = Trouble>) {
        let holding = Vec::from_iter(holding);
        let mut account = self.account();
        account.end_where(|entry| {
            let is_among = |it: &Trouble| it.subject == entry.trouble.subject;
            entry.trouble.kind == kind && entry.lost == 0 && !holding.iter().any(is_among)
        });
        holding.into_iter().for_each(|it| account.enter(it, 0));
    }

    /// A person has seen to the losses so far. Returns how many warnings that clears.
    pub fn clear_losses(&self) -> usize {
        self.account().end_where(|entry| entry.lost > 0)
    }

    pub fn standing(&self) -> Vec<Trouble> {
        let account = self.account();
        account
            .standing
            .values()
            .map(|it| it.trouble.clone())
            .collect()
    }

    /// The states and reasons of the `health` records that are due. The last ones of a run tell
    /// every loss that is still untold.
    pub fn take_notices(&self, now: Time, are_last: bool) -> Vec<(HealthState, String)> {
        let mut account = self.account();
        let is_within = |since: Time, span| (since..since + span).contains(&now);
        account.end_where(|it| {
            it.lost > 0 && it.last.is_some_and(|last| now - last > LOSS_STANDS_FOR)
        });
        let cleared = account.cleared.drain(..);
        let mut notices = Vec::from_iter(cleared.map(|news| (HealthState::Up, news)));
        for entry in account.standing.values_mut() {
            let first = *entry.first.get_or_insert(now);
            entry.last.get_or_insert(now);
            let is_too_soon = match &entry.told {
                Some((told, _)) if *told == entry.trouble.message => continue,
                Some((_, at)) => is_within(*at, RETOLD_AFTER),
                None => is_within(first, entry.trouble.kind.grace()),
            };
            if !is_too_soon || are_last && entry.lost > 0 {
                entry.log();
                entry.told = Some((entry.trouble.message.clone(), now));
                notices.push((HealthState::Degraded, entry.trouble.message.clone()));
            }
        }
        notices
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    fn enter(&mut self, trouble: Trouble, lost: u64) {
        let key = (trouble.kind, trouble.subject.clone());
        if let Some(entry) = self.standing.get_mut(&key) {
            (entry.trouble, entry.lost, entry.last) = (trouble, lost, None);
            return;
        }
        let mut entry = Entry {
            trouble,
            lost,
            first: None,
            last: None,
            logged: String::new(),
            told: None,
        };
        entry.log();
        self.standing.insert(key, entry);
    }

    fn end_where(&mut self, is_over: impl Fn(&Entry) -> bool) -> usize {
        let over = Vec::from_iter(self.standing.extract_if(.., |_, entry| is_over(entry)));
        for (_, entry) in &over {
            self.note_end(entry, format!("cleared: {}", entry.trouble.message));
        }
        over.len()
    }

    fn note_end(&mut self, entry: &Entry, news: String) {
        info!(trouble = %entry.trouble.kind, "{news}");
        self.cleared.extend(entry.told.is_some().then_some(news));
    }
}

impl Entry {
    fn log(&mut self) {
        let Trouble {
            kind,
            message,
            remedy,
            ..
        } = &self.trouble;
        if kind.is_logged_where_found() || self.logged == *message {
            return;
        }
        if self.lost > 0 || matches!(kind, Kind::Store | Kind::Reload) {
            error!(trouble = %kind, remedy, "{message}");
        } else {
            warn!(trouble = %kind, remedy, "{message}");
        }
        self.logged.clone_from(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notices(troubles: &Troubles, second: i64) -> Vec<String> {
        let notices = troubles.take_notices(Time::from_millis(second * 1000), false);
        let show = |(state, reason)| format!("{state}: {reason}");
        notices.into_iter().map(show).collect()
    }

    #[test]
    fn a_hiccup_is_a_warning_and_only_a_lasting_failure_is_a_record() {
        let troubles = Troubles::default();
        for (lasts, expected) in [(1, &[][..]), (5, &["degraded: down", "up: back"])] {
            troubles.raise(Kind::Output.trouble("wms", "down", "look"));
            let mut told = Vec::from_iter((0..=lasts).flat_map(|it| notices(&troubles, it)));
            assert_eq!(troubles.standing().len(), 1);
            troubles.clear(Kind::Output, "wms", "back");
            told.extend(notices(&troubles, 10));
            assert_eq!(told, expected);
            assert_eq!(troubles.standing(), []);
        }
    }

    #[test]
    fn losses_add_up_and_stand_for_a_day_or_until_they_are_cleared() {
        let troubles = Troubles::default();
        let lose = |count| {
            troubles.lose(count, |all| {
                Kind::Outbox.trouble("wms", format!("{all}"), "")
            })
        };
        lose(2);
        assert_eq!(notices(&troubles, 0), ["degraded: 2"]);
        lose(3);
        assert!(notices(&troubles, 59).is_empty());
        assert_eq!(notices(&troubles, 60), ["degraded: 5"]);
        assert!(notices(&troubles, 86_000).is_empty());
        assert_eq!(notices(&troubles, 87_000), ["up: cleared: 5"]);

        lose(1);
        troubles.raise(Kind::Store.trouble("", "full", ""));
        assert_eq!(troubles.clear_losses(), 1);
        assert_eq!(troubles.standing()[0].kind, Kind::Store);
    }
}
