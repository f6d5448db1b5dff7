//! The models on scripted reads, where the right answer is plain. `tests/e2e/location.rs` has
//! them on simulated radio.

mod doors;
mod facing;
mod gates;
mod loads;
mod moves;
mod places;
mod portals;

use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_model::{
    Event, Fact, Level, Moment, OutsideEvent, Read, ReaderId, Rssi, Sighting, Signal, Span, Time,
};
use tagwarden_site::Site;

use super::{Locator, Period, State};

const READERS: &str = r#"
    reader = [
        { name = "a", address = "a.example", inputs = { eye = 1 } },
        { name = "b", address = "b.example", inputs = { inner = 1, outer = 2 } },
    ]
"#;

enum Happening {
    Start,
    Read(Sighting),
    Signal(ReaderId, Signal),
    Fact(Fact),
    Reload(Arc<Site>),
}

/// A site and what happens at it. Times are in seconds, and antennas are written like `a:1`.
struct Script {
    site: Arc<Site>,
    happenings: Vec<(Time, Happening)>,
}

struct Outcome {
    locator: Locator,
    events: Vec<Arc<Event>>,
    periods: Vec<Period>,
}

fn at(seconds: f64) -> Time {
    Time::default() + Span::from_secs_f64(seconds)
}

fn seconds(time: Time) -> f64 {
    (time - Time::default()).secs_f64()
}

fn epc(hex: &str) -> Epc {
    hex.parse().unwrap()
}

fn reader(name: &str) -> ReaderId {
    ReaderId(u32::from(name == "b"))
}

impl Script {
    fn new(site: &str) -> Self {
        Self {
            site: Site::of(&format!("{READERS}{site}")),
            happenings: Vec::new(),
        }
    }

    fn add(&mut self, time: f64, happening: Happening) -> &mut Self {
        self.happenings.push((at(time), happening));
        self
    }

    fn read(
        &mut self,
        tag: &str,
        antenna: &str,
        dbm: impl Into<Option<f64>>,
        time: f64,
    ) -> &mut Self {
        let (name, port) = antenna.split_once(':').unwrap();
        let read = Read::single(
            at(time),
            epc(tag),
            port.parse().unwrap(),
            dbm.into().map(Rssi::from_dbm),
        );
        self.add(
            time,
            Happening::Read(Sighting {
                read,
                reader: reader(name),
            }),
        )
    }

    /// Ten reads a second of each of `tags`.
    fn reads(
        &mut self,
        tags: &str,
        antenna: &str,
        dbm: impl Into<Option<f64>> + Copy,
        from: f64,
        to: f64,
    ) -> &mut Self {
        for tag in tags.split(' ') {
            for tenth in (from * 10.0).round() as i32..(to * 10.0).round() as i32 {
                self.read(tag, antenna, dbm, f64::from(tenth) / 10.0);
            }
        }
        self
    }

    fn signal(&mut self, name: &str, signal: Signal, time: f64) -> &mut Self {
        self.add(time, Happening::Signal(reader(name), signal))
    }

    /// The reader comes up, and then sends a keepalive each second.
    fn connected(&mut self, name: &str, from: u32, to: u32) -> &mut Self {
        self.signal(name, Signal::Up, from.into());
        for second in from + 1..=to {
            self.signal(name, Signal::Alive, second.into());
        }
        self
    }

    fn eye(&mut self, level: Level, time: f64) -> &mut Self {
        self.add(
            time,
            Happening::Fact(Fact::Gpi {
                input: "eye".into(),
                level,
            }),
        )
    }

    fn event(&mut self, name: &str, fields: [(&str, &str); 2], time: f64) -> &mut Self {
        let fields = fields.map(|(field, value)| (field.into(), value.into()));
        self.add(
            time,
            Happening::Fact(Fact::Outside(OutsideEvent::new(name.into(), fields.into()))),
        )
    }

    /// Every script also checks that idle moments and restarts from a checkpoint change nothing.
    fn run(&mut self, until: f64) -> Outcome {
        self.happenings.sort_by_key(|&(time, _)| time);
        let outcome = self.play(at(until), None);
        let disturbed = self.play(at(until), Some(Span::from_millis(730)));
        assert_eq!(outcome.events, disturbed.events);
        assert_eq!(outcome.periods, disturbed.periods);
        outcome
    }

    fn play(&self, until: Time, disturb_every: Option<Span>) -> Outcome {
        let mut site = Arc::clone(&self.site);
        let mut locator = Locator::new(Arc::clone(&site));
        let (mut events, mut periods) = (Vec::new(), Vec::new());
        let mut script = self.happenings.iter().peekable();
        let mut disturbance = disturb_every.map(|every| at(0.0) + every);
        let mut moment = Moment::default();
        while let Some(now) = Time::earliest([
            script.peek().map(|it| it.0),
            locator.deadline(),
            disturbance,
        ])
        .filter(|&now| now <= until)
        {
            if disturbance == Some(now) {
                let saved = postcard::to_stdvec(locator.state()).unwrap();
                locator = Locator::restore(
                    Arc::clone(&site),
                    postcard::from_bytes::<State>(&saved).unwrap(),
                );
                disturbance = disturb_every.map(|every| now + every);
            }
            moment.reset(now);
            while let Some((_, happening)) = script.next_if(|it| it.0 == now) {
                match happening {
                    Happening::Start => moment.started = true,
                    Happening::Read(sighting) => moment.reads.push(sighting.clone()),
                    Happening::Signal(reader, signal) => {
                        moment.signals.push((*reader, signal.clone()))
                    }
                    Happening::Fact(fact) => {
                        moment.events.push(Event::exact(now, fact.clone()).into())
                    }
                    Happening::Reload(new) => {
                        site = Arc::clone(new);
                        locator.reload(Arc::clone(new));
                    }
                }
            }
            let told = moment.events.len();
            locator.step(&mut moment);
            assert!(locator.deadline().is_none_or(|next| next > now));
            events.extend(moment.events.drain(told..));
            periods.extend_from_slice(locator.ended_periods());
        }
        Outcome {
            locator,
            events,
            periods,
        }
    }
}

impl Outcome {
    /// The events that have one of `words`, like `C1 inside shelf` or `C1 passed door out`.
    fn told(&self, words: &str) -> Vec<String> {
        let chosen = self
            .events
            .iter()
            .filter(|it| words.split(' ').any(|word| word == it.fact.word()));
        chosen.map(|event| describe(event)).collect()
    }

    #[track_caller]
    fn event(&self, text: &str) -> &Event {
        let found = self.events.iter().find(|event| describe(event) == text);
        found.unwrap_or_else(|| panic!("no `{text}` among {:#?}", self.events))
    }

    #[track_caller]
    fn assert_between(&self, text: &str, from: f64, to: f64) {
        let time = seconds(self.event(text).time);
        assert!((from..=to).contains(&time), "`{text}` came at {time}");
    }

    fn reasons(&self, tag: &str) -> Vec<String> {
        let reasons = self.locator.explain(&epc(tag)).unwrap().reasons;
        reasons.into_iter().map(|(_, reason)| reason).collect()
    }
}

fn describe(event: &Event) -> String {
    let object = match &event.fact {
        Fact::Place { place, .. } => place.to_string(),
        Fact::Pair { other, .. } => other.to_string(),
        Fact::Passed {
            portal, direction, ..
        } => direction.map_or_else(|| portal.to_string(), |way| format!("{portal} {way}")),
        other => panic!("the locator made {other:?}"),
    };
    format!(
        "{} {} {object}",
        event.fact.tag().unwrap(),
        event.fact.word()
    )
}
