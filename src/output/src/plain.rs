//! Records as one plain line each, for a person at a terminal.

use std::fmt::{self, Display};

use tagwarden_epc::{Encoding, Epc, Identifier};
use tagwarden_model::text::Printable;
use tagwarden_model::{
    Body, Detection, Direction, Event, Fact, Health, Judgement, Late, LateReason, Record, Relation,
    Report, Span, Status, Straggler, Time, Verdict, Worded,
};
use tagwarden_site::Site;

/// A record in words, with tags called by their class and label.
pub struct Plain<'a> {
    pub record: &'a Record,
    pub site: &'a Site,
}

/// A line in the columns that records are shown in.
pub fn plain_line(time: Time, kind: &str, sentence: &str) -> String {
    format!("{} {kind:<9} {}", time_of_day(time), Printable(sentence))
}

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.record.body.record_type().word();
        f.write_str(&plain_line(self.record.body.time(), kind, &self.sentence()))
    }
}

impl Plain<'_> {
    /// An event about a tag as it would be said of several, to follow their number: "cases left".
    pub fn about_several(&self) -> Option<String> {
        let Body::Event(event) = &self.record.body else {
            return None;
        };
        let subject = plural(self.class_of(event.fact.tag()?));
        Some(self.clause(&subject, Number::Several, event))
    }

    pub fn sentence(&self) -> String {
        match &self.record.body {
            Body::Read { reader, read } => {
                let strength = read.rssi.map(|rssi| format!(" at {} dBm", rssi.dbm()));
                let (tag, strength) = (self.tag(&read.epc), strength.unwrap_or_default());
                let banks =
                    (read.memory.iter()).flat_map(|it| [("TID", &it.tid), ("user", &it.user)]);
                let memory = String::from_iter(
                    banks.filter_map(|(bank, it)| Some(format!(", {bank} {}", it.as_ref()?.words))),
                );
                format!("{tag} read by {reader}:{}{strength}{memory}", read.antenna)
            }
            Body::Event(event) => self.event(event),
            Body::Detection(found) => self.detection(found),
            Body::Report(cycle) => report(cycle),
            Body::Verdict(closed) => verdict(closed),
            Body::Late(late) => self.late(late),
            Body::Health(news) => health(news),
            Body::Relay(relay) => format!("events relayed: {}", relay.events.len()),
        }
    }

    fn class_of(&self, epc: &Epc) -> &str {
        self.site.class_of(epc).map_or("tag", |class| &class.name)
    }

    fn tag(&self, epc: &Epc) -> String {
        format!(
            "{} {}",
            self.class_of(epc),
            self.site.catalog.unique_label(epc)
        )
    }

    /// What a container's class holds, in the plural.
    fn contents_of(&self, container: &Epc) -> String {
        let mut classes = self
            .site
            .classes
            .iter()
            .filter(|class| class.contains(container));
        match classes
            .find(|class| !class.holds.is_empty())
            .map(|class| class.holds.as_slice())
        {
            Some(&[held]) => plural(&self.site.class(held).name),
            _ => "tags".into(),
        }
    }

    fn event(&self, event: &Event) -> String {
        let subject = event.fact.tag().map(|tag| self.tag(tag));
        self.clause(&subject.unwrap_or_default(), Number::One, event)
    }

    fn clause(&self, subject: &str, number: Number, event: &Event) -> String {
        let was = if number == Number::One { "was" } else { "were" };
        let sentence = match &event.fact {
            Fact::Outside(outside) => format!("outside event {}", outside.name()),
            Fact::Gpi { input, level } => format!("input {input} went {level}"),
            Fact::Place {
                relation: Relation::Inside,
                place,
                ..
            } => format!("{subject} entered {place}"),
            Fact::Place {
                relation: Relation::Outside,
                place,
                ..
            } => format!("{subject} left {place}"),
            Fact::Place {
                relation, place, ..
            } => format!("{subject} {} {place}", verb(*relation, number)),
            Fact::Pair {
                relation, other, ..
            } => format!("{subject} {} {}", verb(*relation, number), self.tag(other)),
            Fact::Passed {
                tag,
                portal,
                direction,
                contents,
            } => {
                let went = match direction {
                    Some(Direction::Out) => "left",
                    Some(Direction::In) => "came in",
                    None => "went",
                };
                let load = contents.map(|load| {
                    format!(
                        " with {} of {} {}",
                        load.carried,
                        load.packed,
                        self.contents_of(tag)
                    )
                });
                format!(
                    "{subject} {went} through {portal}{}",
                    load.unwrap_or_default()
                )
            }
            Fact::Judged {
                judgement: Judgement::Cleared,
                at,
                ..
            } => format!("{subject} {was} put right at {}", at.name()),
            Fact::Judged { judgement, at, .. } => {
                format!("{subject} {was} {judgement} at {}", at.name())
            }
            Fact::Verdict { at, ok, .. } => format!(
                "the load at {} is {}",
                at.name(),
                if *ok { "right" } else { "wrong" }
            ),
            Fact::Count { place, count, .. } => format!("the count in {place} became {count}"),
            Fact::Schedule { schedule, boundary } => format!("the {boundary} of {schedule}"),
            Fact::Health { reader, state, .. } => format!("reader {reader} is {state}"),
            Fact::Encoded(it) => {
                let went = if it.ok { "encoded" } else { "rejected" };
                let why = it.reason.as_ref().map(|reason| format!(": {reason}"));
                let (encoder, job, why) = (&it.encoder, &it.job, why.unwrap_or_default());
                format!("{subject} {was} {went} at {encoder}, in job {job}{why}")
            }
            Fact::Duplicate(it) => {
                let [found, other] = [&it.found, &it.other].map(|chip| {
                    format!("TID {} at {}:{}", chip.tid.words, chip.reader, chip.antenna)
                });
                format!("{subject} {was} found twice: {found}, and {other}")
            }
        };
        sentence + doubt(event.uncertain)
    }

    fn detection(&self, detection: &Detection) -> String {
        let bindings = detection
            .bindings
            .iter()
            .map(|(variable, value)| format!("{variable} {}", self.value(value)));
        let details: Vec<String> = bindings
            .chain(detection.count.map(|count| format!("count {count}")))
            .collect();
        let details =
            (detection.message.as_deref()).map_or_else(|| details.join(", "), String::from);
        let separator = if details.is_empty() { "" } else { ": " };
        let severity = detection.severity.map(|it| format!("[{it}] "));
        let status = match detection.status {
            Status::Confirmed => String::new(),
            status => format!(" ({status})"),
        };
        format!(
            "{}{}{status}{separator}{details}{}",
            severity.unwrap_or_default(),
            detection.rule,
            doubt(detection.uncertain)
        )
    }

    /// A tag by its label, and any other value as it is.
    fn value(&self, value: &str) -> String {
        tag_in(value).map_or_else(|| value.into(), |epc| self.site.catalog.unique_label(&epc))
    }

    fn late(&self, late: &Late) -> String {
        let what = match &late.what {
            Straggler::Read { reader, read } => {
                format!("a read of {} from {reader}", self.tag(&read.epc))
            }
            Straggler::Event(event) => format!("\"{}\"", self.event(event)),
        };
        let delay = Span::from_millis(late.delay.millis().abs());
        match late.reason {
            LateReason::Late => format!("{what} was delayed by {delay}, and was not used"),
            LateReason::Future => format!("{what} is stamped {delay} ahead, and was not used"),
            LateReason::Overflow => format!("{what} found no room to wait, and was not used"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    One,
    Several,
}

fn verb(relation: Relation, number: Number) -> &'static str {
    match relation {
        Relation::Inside if number == Number::One => "was packed on",
        Relation::Inside => "were packed on",
        Relation::Outside => "came off",
        Relation::Near => "came near",
        Relation::Far => "went far from",
        Relation::With => "moved with",
        Relation::Without => "parted from",
    }
}

fn report(report: &Report) -> String {
    let sets = report.reports.iter().map(|set| {
        let count: usize = set.groups.iter().map(|group| group.count).sum();
        let tags = if count == 1 {
            "1 tag".into()
        } else {
            format!("{count} tags")
        };
        if report.reports.len() == 1 && set.name == "current" {
            tags
        } else {
            format!("{tags} in {}", set.name)
        }
    });
    format!(
        "{}: {}{}",
        report.spec,
        sets.collect::<Vec<_>>().join(", "),
        doubt(report.uncertain)
    )
}

fn verdict(verdict: &Verdict) -> String {
    format!(
        "load {} at {} is {}: {} matched, {} missing, {} extra{}",
        verdict.load,
        verdict.at,
        if verdict.ok { "right" } else { "wrong" },
        verdict.matched,
        verdict.missing.len(),
        verdict.extra.len(),
        doubt(verdict.uncertain),
    )
}

fn health(health: &Health) -> String {
    let who =
        (health.reader.as_ref()).map_or("the daemon".into(), |reader| format!("reader {reader}"));
    let why = health.reason.as_ref().map(|reason| format!(": {reason}"));
    format!("{who} is {}{}", health.state, why.unwrap_or_default())
}

fn doubt(uncertain: bool) -> &'static str {
    if uncertain {
        " (uncertain: not all of that time was watched)"
    } else {
        ""
    }
}

/// The tag that a detection's variable is bound to, if it is one.
pub fn tag_in(value: &str) -> Option<Epc> {
    let identifier = Identifier::parse(Some(value).filter(|it| it.starts_with("urn:epc:"))?);
    identifier
        .and_then(|it| it.encode(Encoding::default()))
        .ok()
}

fn plural(noun: &str) -> String {
    let hisses = ["s", "x", "ch", "sh"]
        .iter()
        .any(|ending| noun.ends_with(ending));
    format!("{noun}{}", if hisses { "es" } else { "s" })
}

fn time_of_day(time: Time) -> impl Display {
    jiff::Timestamp::from(time).strftime("%H:%M:%S%.3fZ")
}
