mod cartons;
mod forgotten;
mod refusals;
mod trucks;

use serde_json::{Value, json};
use tagwarden_epc::{Encoding, Identifier};
use tagwarden_model::{Body, Direction, Level, Read, Rssi, Signal};

use super::*;
use crate::Input;
use crate::pipeline::Rig;

const SITE: &str = r#"
    reader = [{ name = "r", address = "127.0.0.1", inputs = { eye = 1 } }]
    class = [{ name = "goods", epc = ["urn:epc:pat:sscc-96:*.*.*", "urn:epc:pat:sgtin-96:*.*.*.*"] }]
    place = [{ name = "tunnel", antennas = ["r:5"], gate = { input = "eye" } }, { name = "yard" }]
    portal = [
        { name = "door-1", inner = ["r:1"], outer = ["r:2"] },
        { name = "door-2", inner = ["r:3"], outer = ["r:4"] },
    ]
    [[manifest]]
    name = "shipping"
    at = ["door-1", "door-2"]
    class = "goods"
    [[manifest]]
    name = "cartons"
    at = ["tunnel"]
    count = 2
"#;

const GTIN: &str = "80614141123458";
/// Tags below this number are pallets, and the rest are items of [`GTIN`].
const ITEM: u32 = 1_000_000;

fn uri(number: u32) -> String {
    if number < ITEM {
        format!("urn:epc:id:sscc:0614141.{number:010}")
    } else {
        format!("urn:epc:id:sgtin:0614141.812345.{number}")
    }
}

fn tag(number: u32) -> Epc {
    let identifier = Identifier::parse(&uri(number)).unwrap();
    identifier.encode(Encoding::default()).unwrap()
}

fn open(load: &str, at: &str, tags: &[u32]) -> Value {
    open_with(load, at, tags.iter().map(|&number| uri(number)).collect())
}

fn open_with(load: &str, at: &str, expect: Value) -> Value {
    json!({ "event": "load-open", "load": load, "at": at, "expect": expect })
}

fn close(load: &str) -> Value {
    json!({ "event": "load-close", "load": load })
}

/// A site whose inputs come a second apart.
struct Dock {
    rig: Rig,
    now: i64,
}

impl Dock {
    fn new() -> Self {
        let rig = Rig::new(SITE);
        Self { rig, now: 0 }
    }

    fn input(&mut self, input: Input) -> &mut Self {
        self.now += 1000;
        self.rig.input(self.now, input);
        self
    }

    fn send(&mut self, json: Value) -> &mut Self {
        let event = Rig::event(self.now + 1000, &json);
        assert_eq!(self.rig.engine.objection([event.clone()]), None);
        self.input(Input::Event(event.into()))
    }

    fn refuse(&mut self, json: &Value) -> String {
        let event = Rig::event(self.now + 1000, json);
        let cause = self.rig.engine.objection([event.clone()]);
        let before = self.rig.engine.stats().refused_notices;
        self.input(Input::Event(event.into()));
        let cause = cause.unwrap_or_else(|| panic!("{json} was accepted")).cause;
        assert_eq!(self.rig.engine.stats().refused_notices, before + 1);
        cause
    }

    fn pass(&mut self, tag: Epc, portal: &str, direction: Direction) -> &mut Self {
        let fact = Fact::Passed {
            tag,
            portal: portal.into(),
            direction: Some(direction),
            contents: None,
        };
        let time = Time::from_millis(self.now + 1000);
        self.input(Input::Event(Event::exact(time, fact).into()))
    }

    fn out(&mut self, number: u32) -> &mut Self {
        self.pass(tag(number), "door-1", Direction::Out)
    }

    fn back(&mut self, number: u32) -> &mut Self {
        self.pass(tag(number), "door-1", Direction::In)
    }

    fn read(&mut self, at: i64, number: u32, antenna: u16, dbm: f64) {
        let read = Read::single(
            Time::from_millis(at),
            tag(number),
            antenna,
            Some(Rssi::from_dbm(dbm)),
        );
        let (reader, reads) = ("r".into(), vec![read]);
        self.rig.input(at, Input::Reads { reader, reads });
        self.now = at;
    }

    fn eye(&mut self, level: Level) -> &mut Self {
        let (reader, time) = ("r".into(), Time::from_millis(self.now + 1000));
        self.input(Input::Gpi {
            reader,
            port: 1,
            level,
            time,
        })
    }

    fn carton(&mut self, tags: &[u32]) -> &mut Self {
        self.eye(Level::High);
        for &number in tags {
            self.read(self.now + 10, number, 5, -50.0);
        }
        self.eye(Level::Low)
    }

    fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += seconds * 1000;
        self.input(Input::Tick)
    }

    /// Each judgement as its word, the tag's number and the door.
    fn judgements(&mut self) -> Vec<String> {
        let records = self.wait(20).rig.outcome.records.iter();
        let show = |record: &tagwarden_model::Record| match &record.body {
            Body::Event(event) => match &event.fact {
                Fact::Judged {
                    tag, judgement, at, ..
                } => {
                    let number: u32 = tag.uri().rsplit('.').next()?.parse().ok()?;
                    Some(format!("{judgement} {} {}", number % ITEM, at.name()))
                }
                _ => None,
            },
            _ => None,
        };
        records.filter_map(show).collect()
    }

    /// Each verdict as its load, door, `ok`, `matched`, `missing` and `extra`.
    fn verdicts(&mut self) -> Value {
        let brief = |verdict: &Value| {
            let fields = ["load", "at", "ok", "matched", "missing", "extra"];
            Value::from(fields.map(|field| verdict[field].clone()))
        };
        self.wait(20)
            .rig
            .records("verdict")
            .iter()
            .map(brief)
            .collect()
    }
}
