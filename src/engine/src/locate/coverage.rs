//! When each antenna could hear, and when it was blind.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Antenna, ReaderId, Sighting, Signal, Span, Time, preload};
use tagwarden_site::Site;

use super::remap::Remap;

/// Beyond this many outages of one reader the oldest two become one, which errs towards doubt.
const OUTAGES_KEPT: usize = 64;

/// Just under the shortest wait for an unread tag, so that no stall can pass for one.
const SHORTEST_OUTAGE: Span = Span::from_millis(2500);

/// Readers are always up until the daemon starts, which it never does in a read log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    live: bool,
    readers: Vec<Watch>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Watch {
    last_message: Option<Time>,
    /// Whether there has been one since the daemon started.
    has_spoken: bool,
    last_read: Option<Time>,
    /// When a read last came that was delayed, and yet newer than any that had come in time.
    behind_at: Option<Time>,
    /// A silence this long is an outage, whether or not the connection is given up.
    patience: Span,
    /// How long a message that has not come may only be late.
    lateness: Span,
    keepalive: Span,
    catch_up: Span,
    /// The latest instant after which nothing came from it for all of `lateness`.
    stalled_at: Option<Time>,
    link: Link,
    /// Nobody expects it to hear anything.
    is_disabled: bool,
    /// The antennas that are down now, and since when.
    unplugged: Vec<(u16, Time)>,
    /// In order of their ends.
    past: VecDeque<Outage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Link {
    #[default]
    Up,
    /// Not heard from since the daemon started.
    Awaited(Time),
    Down(Time),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Outage {
    /// `None` for the whole reader.
    port: Option<u16>,
    from: Time,
    to: Time,
}

impl Coverage {
    /// Whether any of `antennas` could not hear at some time from `from` to `to`. Port 0 stands
    /// for all of a reader's.
    pub fn was_blind(&self, antennas: &[Antenna], from: Time, to: Time) -> bool {
        let blind = |antenna: &Antenna| {
            self.watch(antenna.reader).is_some_and(|watch| {
                watch.was_blind(|port| [0, port].contains(&antenna.port), from, to)
            })
        };
        antennas.iter().any(blind)
    }

    /// Whether any antenna of the site could not hear at some time from `from` to `to`.
    pub fn any_was_blind(&self, from: Time, to: Time) -> bool {
        (self.readers.iter()).any(|watch| !watch.is_disabled && watch.was_blind(|_| true, from, to))
    }

    /// Whether nothing at all came from a reader at some time from `from` to `to`.
    pub(super) fn was_silent(&self, reader: ReaderId, from: Time, to: Time) -> bool {
        self.watch(reader).is_some_and(|watch| {
            let is_behind = watch.behind_at.is_some_and(|at| at >= from);
            is_behind
                || self.silent_since(reader, to).is_some()
                || watch.was_blind(|_| false, from, to)
        })
    }

    /// The time up to which a reader's silence about a tag means something.
    pub(super) fn vouched_until(&self, reader: ReaderId, now: Time) -> Time {
        match self.watch(reader) {
            Some(watch) if self.live => watch.last_message.unwrap_or(Time::MIN),
            _ => now,
        }
    }

    /// Since when an antenna has listened without a break; `None` while it is down.
    pub(super) fn listening_since(&self, antenna: Antenna) -> Option<Time> {
        let watch = self.watch(antenna.reader)?;
        let unplugged = watch.unplugged.iter().any(|&(at, _)| at == antenna.port);
        if watch.link != Link::Up || unplugged {
            return None;
        }
        let mut own = (watch.past.iter()).filter(|it| it.port.is_none_or(|at| at == antenna.port));
        // While a reader is behind, the reads that would keep a tag may still be on their way.
        let since = own.next_back().map(|outage| outage.to).max(watch.behind_at);
        Some(since.unwrap_or(Time::MIN))
    }

    /// The start of a reader's silence, if it is overdue now and could still be caught up with. Only
    /// a running daemon can tell, and only of a reader that it has heard since it started.
    pub(super) fn silent_since(&self, reader: ReaderId, now: Time) -> Option<Time> {
        self.watch(reader).filter(|_| self.live)?.silent_since(now)
    }

    /// Whether some reader may yet send reads from before `time`.
    pub(super) fn awaits_reads_before(&self, time: Time, now: Time) -> bool {
        let mut silences = self.readers.iter().filter_map(|it| it.silent_since(now));
        self.live && silences.any(|since| since < time)
    }

    pub(super) fn note_stalled(&mut self, reader: ReaderId, now: Time) {
        if let Some(watch) = self
            .readers
            .get_mut(reader.index())
            .filter(|it| self.live && it.is_overdue(it.lateness))
        {
            watch.stalled_at = Some(now);
        }
    }

    /// Whether some of a reader's reads from `start` to `now` have not come in time, or may not have.
    pub(super) fn has_lagged(&self, reader: ReaderId, start: Time, now: Time) -> bool {
        (self.watch(reader))
            .is_some_and(|it| it.stalled_at == Some(now) || it.behind_at >= Some(start))
    }

    /// From when a reader may yet send reads that it has not: those of an outage can follow its
    /// end by a little.
    pub(super) fn complete_until(&self, reader: ReaderId, now: Time) -> Time {
        const BACKLOG_FOLLOWS: Span = Span::from_secs(30);

        let Some(watch) = self.watch(reader) else {
            return now;
        };
        let recent = watch
            .past
            .iter()
            .rev()
            .take_while(|it| now - it.to < BACKLOG_FOLLOWS);
        let starts = recent.filter(|it| it.port.is_none()).map(|it| it.from);
        starts.fold(watch.blind_from(now), Time::min)
    }

    /// Fetches what [`Self::note_read`] needs.
    pub(super) fn preload(&self, readers: impl Iterator<Item = ReaderId>) {
        (readers.filter_map(|it| self.watch(it))).for_each(preload::fetch);
    }

    fn watch(&self, reader: ReaderId) -> Option<&Watch> {
        self.readers.get(reader.index())
    }

    pub(super) fn start(&mut self, site: &Site, now: Time) {
        self.live = true;
        for watch in &mut self.readers {
            (watch.link, watch.has_spoken) = (Link::Awaited(watch.blind_from(now)), false);
        }
        self.set_patience(site);
    }

    /// A read shows that a reader which was awaited is at work.
    #[inline]
    pub(super) fn note_read(&mut self, reader: ReaderId, now: Time) {
        if let Some(watch) = self.readers.get_mut(reader.index()) {
            watch.note_message(now);
            watch.last_read = Some(now);
            if matches!(watch.link, Link::Awaited(_)) {
                watch.link_up(now);
            }
        }
    }

    pub(super) fn note_delayed(&mut self, sighting: &Sighting, now: Time) {
        if let Some(watch) = self.readers.get_mut(sighting.reader.index())
            && watch.last_read <= Some(sighting.read.time)
        {
            watch.behind_at = Some(now);
        }
    }

    pub(super) fn note_signal(&mut self, reader: ReaderId, signal: &Signal, now: Time) {
        let Some(watch) = self.readers.get_mut(reader.index()) else {
            return;
        };
        if !matches!(signal, Signal::Down { .. }) {
            watch.note_message(now);
        }
        match *signal {
            Signal::Down { .. } => watch.link = Link::Down(watch.blind_from(now)),
            Signal::Up => {
                watch.plug_in(|_| true, now);
                watch.link_up(now);
            }
            Signal::AntennaUp { antenna } => watch.plug_in(|port| port == antenna, now),
            Signal::AntennaDown { antenna } => watch.unplug(&[antenna], now),
            Signal::AntennasDown { ref antennas } => watch.unplug(antennas, now),
            Signal::Overflow { since } => watch.remember(None, since, now),
            Signal::Alive | Signal::Degraded { .. } => {}
        }
    }

    pub(super) fn remap(&mut self, remap: &Remap, site: &Site, now: Time) {
        let link = if self.live {
            Link::Awaited(now)
        } else {
            Link::Up
        };
        self.readers = remap.readers.carry(&mut self.readers, || Watch {
            link,
            patience: Span::MAX,
            ..Watch::default()
        });
        if self.live {
            self.set_patience(site);
        }
    }

    pub(super) fn is_live(&self) -> bool {
        self.live
    }

    pub(super) fn facts(&self, site: &Site) -> Vec<v2::ReaderOutages> {
        let readers = site.readers.iter().zip(&self.readers);
        let facts = readers.map(|(reader, watch)| v2::ReaderOutages {
            reader: Save::save(&reader.name),
            last_message: Save::save(&watch.last_message),
            link: Save::save(&watch.link),
            unplugged: Save::save(&watch.unplugged),
            past: Save::save(&watch.past),
        });
        facts.collect()
    }

    pub(super) fn take_facts(
        &mut self,
        live: bool,
        readers: Vec<v2::ReaderOutages>,
        site: &Site,
        now: Time,
    ) {
        if live {
            self.start(site, now);
        }
        for facts in readers {
            if let Some(reader) = site.reader_id(&facts.reader.0) {
                let watch = &mut self.readers[reader.index()];
                watch.last_message = facts.last_message.load();
                watch.link = facts.link.load();
                watch.unplugged = facts.unplugged.load();
                watch.past = facts.past.load();
            }
        }
    }

    /// One keepalive may be late; two missing in a row mean trouble.
    fn set_patience(&mut self, site: &Site) {
        for (watch, reader) in self.readers.iter_mut().zip(&site.readers) {
            watch.patience = reader.keepalive.times(2).max(SHORTEST_OUTAGE);
            watch.lateness = site.max_lateness;
            (watch.keepalive, watch.catch_up) = (reader.keepalive, reader.catch_up);
            watch.is_disabled = !reader.enabled;
        }
    }
}

impl Watch {
    fn is_overdue(&self, silence: Span) -> bool {
        silence.times(2) > self.keepalive.times(3)
    }

    fn silent_since(&self, now: Time) -> Option<Time> {
        let since = self.blind_from(now);
        let is_silent = self.link != Link::Up || self.is_overdue(now - since);
        (is_silent && self.has_spoken && !self.is_disabled && now - since < self.catch_up)
            .then_some(since)
    }

    #[inline]
    fn note_message(&mut self, now: Time) {
        self.has_spoken = true;
        if let Some(last) = self.last_message.replace(now)
            && now - last > self.patience
            && self.link == Link::Up
        {
            self.remember(None, last, now);
        }
    }

    fn blind_from(&self, now: Time) -> Time {
        match self.link {
            Link::Awaited(from) | Link::Down(from) => from,
            Link::Up => self.last_message.unwrap_or(now),
        }
    }

    fn link_up(&mut self, now: Time) {
        if let Link::Awaited(from) | Link::Down(from) = std::mem::take(&mut self.link) {
            self.remember(None, from, now);
        }
    }

    fn unplug(&mut self, antennas: &[u16], now: Time) {
        for &antenna in antennas {
            if self.unplugged.iter().all(|&(port, _)| port != antenna) {
                self.unplugged.push((antenna, now));
            }
        }
    }

    fn plug_in(&mut self, chosen: impl Fn(u16) -> bool, now: Time) {
        let back: Vec<_> = (self.unplugged.extract_if(.., |(port, _)| chosen(*port))).collect();
        for (port, from) in back {
            self.remember(Some(port), from, now);
        }
    }

    fn remember(&mut self, port: Option<u16>, from: Time, to: Time) {
        self.past.push_back(Outage { port, from, to });
        if self.past.len() > OUTAGES_KEPT
            && let Some(oldest) = self.past.pop_front()
        {
            let next = &mut self.past[0];
            next.from = next.from.min(oldest.from);
            next.port = next.port.filter(|_| next.port == oldest.port);
        }
    }

    fn was_blind(&self, chosen: impl Fn(u16) -> bool, from: Time, to: Time) -> bool {
        let link_lost = match self.link {
            Link::Awaited(since) | Link::Down(since) => since <= to,
            Link::Up => {
                (self.last_message).is_some_and(|last| to - last > self.patience + self.lateness)
            }
        };
        let mut ended = self.past.iter().rev().take_while(|outage| outage.to > from);
        link_lost
            || (self.unplugged.iter()).any(|&(port, since)| since <= to && chosen(port))
            || ended.any(|outage| outage.from <= to && outage.port.is_none_or(&chosen))
    }
}

mirrors! {
    enum v2::Link => Link { Up, Awaited(since), Down(since) }
    struct v2::Outage => Outage { port, from, to }
}
