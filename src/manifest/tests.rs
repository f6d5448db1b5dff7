use serde_json::{Value, json};

use super::list::MOST_ENTRIES;
use super::*;
use crate::engine::Rig;
use crate::epc::{Encoding, Identifier};
use crate::model::{Body, Direction, Input, Level, Read, Rssi, Signal};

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
        self.input(Input::Event(event))
    }

    fn refuse(&mut self, json: &Value) -> String {
        let event = Rig::event(self.now + 1000, json);
        let cause = self.rig.engine.objection([event.clone()]);
        self.input(Input::Event(event));
        cause.unwrap_or_else(|| panic!("{json} was accepted"))
    }

    fn pass(&mut self, tag: Epc, portal: &str, direction: Direction) -> &mut Self {
        let fact = Fact::Passed {
            tag,
            portal: portal.into(),
            direction,
            contents: None,
        };
        let time = Time::from_millis(self.now + 1000);
        self.input(Input::Event(Event::exact(time, fact)))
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
        let show = |record: &crate::model::Record| match &record.body {
            Body::Event(event) => match &event.fact {
                Fact::Judged { tag, judgement, at } => {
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

#[test]
fn a_verdict_names_what_is_missing_as_it_was_sent_and_what_is_extra() {
    let expect = json!([
        "006141410000000012", "(00)006141410000000029", uri(3), tag(4).to_string(),
        "006141410000000012", { "line": 7, "gtin": GTIN, "quantity": 3 },
    ]);
    let mut dock = Dock::new();
    dock.send(open_with("L1", "door-1", expect));
    dock.out(1).out(1).out(4).out(9).out(ITEM);
    dock.pass("E280AAAA".parse().unwrap(), "door-1", Direction::Out);
    let progress = Vec::from_iter(dock.wait(3).rig.engine.loads(9));
    assert!(matches!(
        progress[..],
        [Progress {
            matched: 3,
            expected: 7,
            extra: 1,
            ..
        }]
    ));

    let missing =
        json!(["(00)006141410000000029", uri(3), { "line": 7, "gtin": GTIN, "quantity": 2 }]);
    assert_eq!(
        dock.send(close("L1")).verdicts(),
        json!([["L1", "door-1", false, 3, missing, [uri(9)]]])
    );
    assert_eq!(dock.rig.engine.loads(9).count(), 0);
    assert_eq!(dock.rig.records("verdict")[0].get("uncertain"), None);
}

#[test]
fn a_notice_may_come_after_the_first_pallets() {
    let mut dock = Dock::new();
    dock.out(7).out(1).wait(7200).out(2).out(8).out(9).back(9);
    dock.send(open("L1", "door-1", &[1, 2, 3]))
        .out(3)
        .send(close("L1"));
    assert_eq!(
        dock.verdicts(),
        json!([["L1", "door-1", false, 3, [], [uri(8)]]])
    );
    assert_eq!(
        dock.judgements()[4..],
        [
            "unexpected 9 door-1",
            "cleared 9 door-1",
            "cleared 1 door-1",
            "cleared 2 door-1",
            "expected 3 door-1"
        ]
    );
}

#[test]
fn repeats_are_harmless_even_after_the_close() {
    let notice = || open("L1", "door-1", &[1]);
    let mut dock = Dock::new();
    dock.send(notice()).out(1).send(notice());
    dock.send(close("L1"))
        .send(close("L1"))
        .send(notice())
        .send(close("L1"));
    assert_eq!(dock.verdicts(), json!([["L1", "door-1", true, 1, [], []]]));

    dock.wait(60).send(notice()).send(close("L1"));
    assert_eq!(
        dock.verdicts()[1],
        json!(["L1", "door-1", false, 0, [uri(1)], []])
    );
}

#[test]
fn an_amendment_judges_what_is_aboard_again() {
    let mut dock = Dock::new();
    dock.send(open("L1", "door-1", &[1, 2]))
        .out(1)
        .out(2)
        .out(3);
    dock.send(open("L1", "door-1", &[1, 3])).send(close("L1"));
    assert_eq!(
        dock.verdicts(),
        json!([["L1", "door-1", false, 2, [], [uri(2)]]])
    );
    assert_eq!(
        dock.judgements()[3..],
        ["unexpected 2 door-1", "cleared 3 door-1"]
    );
}

#[test]
fn a_load_moves_with_what_is_loaded_and_with_its_alarms() {
    let mut dock = Dock::new();
    dock.send(open("L1", "door-1", &[1, 2])).out(1).out(9);
    dock.pass(tag(2), "door-2", Direction::Out);
    dock.send(json!({ "event": "load-open", "load": "L1", "at": "door-2" }));
    dock.send(open("L2", "door-1", &[])).send(close("L2"));
    dock.pass(tag(9), "door-2", Direction::In).send(close("L1"));
    assert_eq!(
        dock.verdicts(),
        json!([
            ["L2", "door-1", true, 0, [], []],
            ["L1", "door-2", true, 2, [], []]
        ])
    );
    assert_eq!(
        dock.judgements()[3..],
        [
            "cleared 9 door-1",
            "unexpected 9 door-2",
            "cleared 2 door-2",
            "cleared 9 door-2"
        ]
    );
}

#[test]
fn a_tag_that_comes_back_is_judged_again_and_cleared_even_after_the_close() {
    let mut dock = Dock::new();
    dock.send(open("L1", "door-1", &[1])).out(1).back(1);
    dock.out(9).back(9).out(9).send(close("L1"));
    dock.send(open("L2", "door-1", &[]))
        .send(close("L2"))
        .back(9);
    assert_eq!(
        dock.verdicts(),
        json!([
            ["L1", "door-1", false, 0, [uri(1)], [uri(9)]],
            ["L2", "door-1", true, 0, [], []]
        ])
    );
    assert_eq!(
        dock.judgements()[1..],
        ["unexpected 9 door-1", "cleared 9 door-1"].repeat(2)
    );
}

#[test]
fn one_item_too_many_is_put_right_by_taking_any_of_them_off() {
    let line = |quantity| json!({ "GTIN": GTIN, "Quantity": quantity });
    let expect = json!([line(json!(1.0)), uri(ITEM + 5), line(json!("1"))]);
    let mut dock = Dock::new();
    dock.send(open_with("L1", "door-1", expect));
    dock.out(ITEM + 5)
        .out(ITEM + 1)
        .out(ITEM + 2)
        .out(ITEM + 3)
        .back(ITEM + 1);
    assert_eq!(
        dock.send(close("L1")).verdicts(),
        json!([["L1", "door-1", true, 3, [], []]])
    );
    assert_eq!(
        dock.judgements()[3..],
        ["unexpected 3 door-1", "cleared 3 door-1"]
    );
}

#[test]
fn a_close_waits_for_the_pallet_in_the_doorway_while_the_next_load_opens() {
    for (last, ok) in [(1, true), (9, false)] {
        for closed_at in [100, 190, 290] {
            let mut dock = Dock::new();
            dock.send(open("L1", "door-1", &[1]));
            for step in 0..300 {
                let metres = f64::from(step - 150) * 0.02;
                let (antenna, from_it) = [(1, metres + 0.6), (2, metres - 0.6)][step as usize % 2];
                dock.read(dock.now + 10, last, antenna, -48.0 - 8.0 * from_it.abs());
                if step == closed_at {
                    dock.rig.send(dock.now, &close("L1"));
                    dock.rig.send(dock.now, &open("L2", "door-1", &[]));
                }
            }
            let verdicts = dock.wait(20).send(close("L2")).verdicts();
            let events = dock.rig.records("event");
            let time_of = |word: &str| {
                let event = events.iter().find(|event| event["event"] == word);
                event.unwrap()["time"].to_string()
            };
            assert!(time_of("passed") < time_of("verdict"), "{closed_at}");
            let extra = Vec::from_iter((!ok).then(|| uri(9)));
            assert_eq!(
                (&verdicts[0][2], &verdicts[0][5]),
                (&json!(ok), &json!(extra)),
                "{closed_at}"
            );
            assert_eq!(verdicts[1], json!(["L2", "door-1", true, 0, [], []]));
        }
    }
}

#[test]
fn notices_of_one_instant_keep_their_order_and_an_overtaken_one_is_ignored() {
    let mut dock = Dock::new();
    for notice in [
        open("B", "door-1", &[2]),
        open("B", "door-1", &[1]),
        close("B"),
        open("A", "door-1", &[3]),
    ] {
        dock.rig.send(1000, &notice);
    }
    dock.rig.send_delayed(500, 1000, &open("A", "door-2", &[4]));
    dock.rig.send_delayed(800, 1000, &close("A"));
    assert_eq!(
        dock.verdicts(),
        json!([
            ["B", "door-1", false, 0, [uri(1)], []],
            ["A", "door-1", false, 0, [uri(3)], []]
        ])
    );
}

#[test]
fn a_notice_that_is_too_late_for_the_rules_still_counts() {
    let mut dock = Dock::new();
    dock.out(1).wait(10);
    dock.rig
        .send_delayed(0, dock.now, &open("L1", "door-1", &[1]));
    assert_eq!(
        dock.send(close("L1")).verdicts(),
        json!([["L1", "door-1", true, 1, [], []]])
    );
    assert_eq!(dock.rig.records("late").len(), 1);
}

#[test]
fn a_bad_notice_is_refused_with_its_cause_and_changes_nothing() {
    let amend = |entry| open_with("L1", "door-1", json!([uri(2), entry]));
    let mut dock = Dock::new();
    dock.send(open("L1", "door-1", &[1])).out(1);
    for (notice, cause) in [
        (
            open("L2", "door1", &[]),
            "no manifest checks loads at `door1`; did you mean `door-1`?",
        ),
        (
            open("L1", "yard", &[]),
            "no manifest checks loads at `yard`",
        ),
        (
            open("L2", "door-1", &[]),
            "`door-1` is taken by the load `L1`",
        ),
        (close("L2"), "load-close for `L2`: no such load is open"),
        (close(""), "there is no `load`"),
        (open("L2", "", &[]), "there is no `at`"),
        (
            open_with("L2", "door-2", Value::Null),
            "there is no `expect`",
        ),
        (open(&"L".repeat(201), "door-2", &[]), "at most 200 bytes"),
        (
            amend(json!("006141411234567891")),
            "entry 2, `006141411234567891`: ",
        ),
        (amend(json!("006141411234567891")), "check digit"),
        (
            amend(json!({ "gtin": "80614141123459", "quantity": 1 })),
            "check digit",
        ),
        (
            amend(json!({ "gtin": GTIN, "qty": 1 })),
            "there is no `quantity`",
        ),
        (
            amend(json!({ "gtin": GTIN, "quantity": 1.5 })),
            "whole number",
        ),
        (
            amend(json!({ "gtin": GTIN, "quantity": -1 })),
            "whole number",
        ),
        (amend(json!(GTIN)), "entry 2"),
        (amend(json!("")), "entry 2"),
        (amend(Value::Null), "expected an identifier"),
    ] {
        let refusal = dock.refuse(&notice);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(
        dock.send(close("L1")).verdicts(),
        json!([["L1", "door-1", true, 1, [], []]])
    );
}

#[test]
fn a_batch_is_judged_against_its_own_earlier_notices() {
    let engine = Dock::new().rig.engine;
    let [first, closing, second] = [
        open("A", "door-1", &[]),
        close("A"),
        open("B", "door-1", &[]),
    ]
    .map(|json| Rig::event(0, &json));
    assert_eq!(
        engine.objection([first.clone(), closing, second.clone()]),
        None
    );
    assert!(engine.objection([first, second]).unwrap().contains("taken"));
}

#[test]
fn a_list_past_the_limit_is_refused() {
    let refusal = Dock::new().refuse(&open_with("L1", "door-1", vec![0; MOST_ENTRIES + 1].into()));
    assert!(
        refusal.ends_with("250001 entries, and the limit is 250000"),
        "{refusal}"
    );
}

#[test]
fn a_verdict_is_uncertain_if_its_door_was_blind_or_is_no_longer_checked() {
    let link = |signal| Input::Link {
        reader: "r".into(),
        signal,
    };
    let mut dock = Dock::new();
    dock.send(open("L1", "door-1", &[]))
        .send(open("L2", "door-2", &[]));
    dock.input(link(Signal::AntennaDown { antenna: 1 }));
    dock.input(link(Signal::AntennaUp { antenna: 1 }));
    dock.send(close("L1"))
        .send(close("L2"))
        .send(open("L3", "door-2", &[]))
        .wait(5);
    dock.rig.reload(
        dock.now,
        &SITE.replace("\"door-1\", \"door-2\"", "\"door-1\""),
    );
    let verdicts = dock.send(close("L3")).wait(5).rig.records("verdict");
    assert_eq!(
        Vec::from_iter(verdicts.iter().map(|it| it["uncertain"] == true)),
        [true, false, true]
    );
}

#[test]
fn each_gate_period_is_counted() {
    let mut dock = Dock::new();
    dock.carton(&[1, 2, 1])
        .carton(&[3])
        .carton(&[4, 5, 6])
        .carton(&[]);
    assert_eq!(
        dock.verdicts(),
        json!([
            ["tunnel-1", "tunnel", true, 2, [], []],
            ["tunnel-2", "tunnel", false, 1, [{ "quantity": 1 }], []],
            ["tunnel-3", "tunnel", false, 2, [], [uri(6)]],
            ["tunnel-4", "tunnel", false, 0, [{ "quantity": 2 }], []],
        ])
    );
}

#[test]
fn announced_cartons_take_the_gate_periods_in_turn() {
    let mut dock = Dock::new();
    dock.send(open("A", "tunnel", &[1]))
        .send(open("B", "tunnel", &[2]));
    dock.send(open_with("C", "tunnel", Value::Null))
        .send(close("B"));
    dock.carton(&[1])
        .send(open("A", "tunnel", &[9]))
        .send(close("A"));
    dock.carton(&[3, 4])
        .wait(5)
        .send(close("C"))
        .carton(&[5, 6]);
    assert_eq!(
        dock.verdicts(),
        json!([
            ["B", "tunnel", false, 0, [uri(2)], []],
            ["A", "tunnel", true, 1, [], []],
            ["C", "tunnel", true, 2, [], []],
            ["tunnel-1", "tunnel", true, 2, [], []],
        ])
    );
}

#[test]
fn mistakes_in_a_manifest_are_refused() {
    for (right, wrong, complaint) in [
        (
            "at = [\"tunnel\"]",
            "at = [\"tunel\"]",
            "did you mean `tunnel`?",
        ),
        ("at = [\"tunnel\"]", "at = [\"yard\"]", "has no gate"),
        (
            "at = [\"tunnel\"]",
            "at = [\"door-2\"]",
            "already belongs to the manifest `shipping`",
        ),
        (
            "at = [\"tunnel\"]",
            "at = []",
            "needs a portal or a gated place",
        ),
        (
            "class = \"goods\"",
            "class = \"good\"",
            "unknown class `good`",
        ),
        (
            "class = \"goods\"",
            "count = 3",
            "`count` is for gated places",
        ),
    ] {
        let errors = Site::errors_of(&SITE.replace(right, wrong));
        assert!(errors.contains(complaint), "{errors}");
    }
}
