//! Readers that fall behind. The [`Rig`] also checks that ticks and restarts change nothing.

use fastrand::Rng;
use serde_json::{Value, json};
use tagwarden_model::{Level, Read, Rssi, Signal, Time};

use crate::Input;
use crate::pipeline::Rig;

const SITE: &str = "
    reader = [
        { name = 'a', address = 'a.example', inputs = { eye = 1 }, outputs = { horn = 1, lamp = 2 } },
        { name = 'b', address = 'b.example' },
        { name = 'c', address = 'c.example' },
    ]
    class = [{ name = 'case', epc = ['30'] }, { name = 'pallet', epc = ['31'], holds = ['case'] }]
    place = [{ name = 'hall' }, { name = 'yard' }, { name = 'shelf', antennas = ['c:4'] }, { name = 'lane', antennas = ['a:4'] }]
    portal = [
        { name = 'door', inner = ['a:1'], outer = ['a:2'], inner_place = 'hall', outer_place = 'yard' },
        { name = 'split', inner = ['a:3'], outer = ['b:3'] },
        { name = 'next', inner = ['c:1'], outer = ['c:2'] },
    ]
    manifest = [{ name = 'm', at = ['door', 'next'], class = 'pallet' }]
";

const PALLET: &str = "3154257BF4499602D2000000";
const CASE: &str = "3074257BF7194E4000001A85";
const OTHER: &str = "3154257BF4499602D3000000";

/// Each input with its arrival in milliseconds.
#[derive(Clone)]
struct Script(Vec<(i64, Input)>);

impl Script {
    /// The readers are up, and send a keepalive each second.
    fn lasting(seconds: i64) -> Self {
        let mut script = Self(vec![(0, Input::Start)]);
        for second in 0..seconds {
            for reader in ["a", "b", "c"] {
                script.signal(
                    second * 1000,
                    reader,
                    if second == 0 {
                        Signal::Up
                    } else {
                        Signal::Alive
                    },
                );
            }
        }
        script
    }

    fn signal(&mut self, at: i64, reader: &str, signal: Signal) {
        let reader = reader.into();
        self.0.push((at, Input::Link { reader, signal }));
    }

    fn reads(&mut self, tags: &[&str], antenna: &str, millis: std::ops::Range<i64>) -> &mut Self {
        let (reader, port) = antenna.split_once(':').unwrap();
        for at in millis.step_by(125) {
            let (reader, reads) = (
                reader.into(),
                tags.iter().map(|tag| read(at, tag, port.parse().unwrap())),
            );
            self.0.push((
                at,
                Input::Reads {
                    reader,
                    reads: reads.collect(),
                },
            ));
        }
        self
    }

    fn crossing(&mut self, tags: &[&str], [from, to]: [&str; 2], at: i64) -> &mut Self {
        self.reads(tags, from, at - 2000..at)
            .reads(tags, to, at..at + 2000)
    }

    fn send(&mut self, at: i64, json: &Value) -> &mut Self {
        self.0.push((at, Input::Event(Rig::event(at, json).into())));
        self
    }

    fn stall(&mut self, name: &str, from: i64, until: i64) -> &mut Self {
        self.0.sort_by_key(|(at, _)| *at);
        for (at, input) in self.0.iter_mut().filter(|(at, _)| *at > from) {
            if matches!(input, Input::Reads { reader, .. } | Input::Link { reader, .. } | Input::Gpi { reader, .. } if reader == name)
            {
                *at = (*at).max(until + (*at - from) / 100);
            }
        }
        self
    }

    fn run(&mut self, more: &str) -> Rig {
        self.0.sort_by_key(|(at, _)| *at);
        let mut rig = Rig::new(&format!("{SITE}{more}"));
        for (at, input) in self.0.clone() {
            rig.input(at, input);
        }
        rig
    }
}

fn read(at: i64, tag: &str, port: u16) -> Read {
    Read::single(
        Time::from_millis(at),
        tag.parse().unwrap(),
        port,
        Some(Rssi(-5000)),
    )
}

fn events(rig: &Rig, words: &[&str]) -> Vec<Value> {
    let mut events = rig.records("event");
    events.retain(|it| words.iter().any(|word| it["event"] == *word));
    events
}

fn millis(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Time>().unwrap().micros() / 1000
}

fn place_of(rig: &Rig, tag: &str) -> Option<String> {
    let explanation = rig.engine.locator().explain(&tag.parse().unwrap())?;
    explanation.place.map(String::from)
}

#[test]
fn wherever_a_stall_falls_each_passage_is_told_once_and_the_next_door_notices_nothing() {
    let mut script = Script::lasting(42);
    script
        .crossing(&[PALLET], ["a:1", "a:2"], 8000)
        .crossing(&[PALLET], ["a:2", "a:1"], 16_000)
        .crossing(&[CASE], ["a:3", "b:3"], 12_000)
        .reads(&["01"], "b:3", 0..30_000)
        .reads(&["02"], "a:3", 0..30_000)
        .crossing(&[OTHER], ["c:1", "c:2"], 10_000);
    let outcome = |script: &mut Script| {
        let (next, others): (Vec<_>, Vec<_>) = (events(&script.run(""), &["passed"]).into_iter())
            .partition(|it| it["portal"] == "next");
        let mut others = Vec::from_iter(
            others
                .iter()
                .map(|it| json!([it["epc"], it["portal"], it["direction"]]).to_string()),
        );
        others.sort();
        (next, others)
    };
    let wanted = outcome(&mut script);
    assert_eq!((wanted.0.len(), wanted.1.len()), (1, 3));
    let cases = std::env::var("TAGWARDEN_STALLS").map_or(10, |it| it.parse().unwrap());
    for seed in 0..cases {
        let (mut random, mut stalled, mut stalls) =
            (Rng::with_seed(seed), script.clone(), Vec::new());
        for reader in random.choice([&["a"][..], &["b"], &["a", "b"]]).unwrap() {
            let from = random.i64(4000..17_000);
            stalls.push((reader, from, from + random.i64(2100..12_000)));
        }
        for &(reader, from, until) in &stalls {
            stalled.stall(reader, from, until);
        }
        assert_eq!(outcome(&mut stalled), wanted, "{seed}: {stalls:?}");
    }
}

#[test]
fn a_delayed_passage_has_its_true_time_moves_its_load_and_teaches_packing() {
    let mut script = Script::lasting(70);
    script
        .crossing(&[PALLET, CASE], ["a:2", "a:1"], 8000)
        .crossing(&[PALLET, CASE], ["a:1", "a:2"], 40_000)
        .stall("a", 3000, 20_000)
        .stall("a", 35_000, 50_000);
    let rig = script.run("");
    let passed = events(&rig, &["passed"]);
    assert_eq!(
        Vec::from_iter(passed.iter().map(|it| millis(&it["since"]))),
        [8000, 8000, 40_000, 40_000]
    );
    assert!(
        passed
            .iter()
            .all(|it| it["delayed"] == true && it["uncertain"].is_null())
    );
    assert!(
        passed
            .iter()
            .any(|it| it["carried"] == 1 && it["packed"] == 1)
    );
    assert_eq!(
        [PALLET, CASE].map(|it| place_of(&rig, it).unwrap()),
        ["yard"; 2]
    );
    assert_eq!(rig.records("late"), [json!(null); 0]);
}

#[test]
fn old_news_never_moves_a_tag_that_has_been_seen_since() {
    let mut script = Script::lasting(34);
    script
        .reads(&[PALLET], "a:4", 2500..5000)
        .crossing(&[PALLET], ["a:1", "a:2"], 8000)
        .reads(&[PALLET], "c:4", 14_000..34_000)
        .reads(&[OTHER], "a:4", 6000..34_000)
        .stall("a", 2000, 25_000);
    let rig = script.run("");
    let moves = events(&rig, &["inside", "outside"]);
    assert_eq!(
        Vec::from_iter(moves.iter().map(|it| json!([
            it["epc"],
            it["event"],
            it["place"],
            millis(&it["since"]),
            it["delayed"]
        ]))),
        [
            json!([PALLET, "inside", "shelf", 14_000, null]),
            json!([OTHER, "inside", "lane", 6000, true])
        ]
    );
    assert_eq!(events(&rig, &["passed"]).len(), 1);
}

#[test]
fn a_passage_counts_for_the_load_that_was_open_or_for_none() {
    let verdicts = |until: i64| {
        let open =
            |load, tag| json!({"event": "load-open", "load": load, "at": "door", "expect": [tag]});
        let mut script = Script::lasting(110);
        script
            .send(1000, &open("L1", PALLET))
            .crossing(&[PALLET], ["a:1", "a:2"], 8000)
            .send(11_000, &json!({"event": "load-close", "load": "L1"}))
            .send(12_000, &open("L2", OTHER))
            .crossing(&[OTHER], ["a:1", "a:2"], 20_000)
            .send(100_000, &json!({"event": "load-close", "load": "L2"}))
            .stall("a", 3000, until);
        let rig = script.run("");
        assert_eq!(events(&rig, &["unexpected"]), [json!(null); 0]);
        Vec::from_iter(
            rig.records("verdict")
                .iter()
                .map(|it| json!([it["load"], it["ok"], it["uncertain"]])),
        )
    };
    assert_eq!(
        verdicts(60_000),
        [json!(["L1", true, true]), json!(["L2", true, true])]
    );
    assert_eq!(
        verdicts(90_000),
        [json!(["L1", false, true]), json!(["L2", true, true])]
    );
}

#[test]
fn a_delayed_passage_follows_a_load_that_has_moved_and_leaves_one_that_had_closed() {
    let open =
        |load, at, tag| json!({"event": "load-open", "load": load, "at": at, "expect": [tag]});
    let close = json!({"event": "load-close", "load": "L1"});
    let (mut moved, mut returned) = (Script::lasting(45), Script::lasting(45));
    moved
        .send(12_000, &open("L1", "next", PALLET))
        .send(13_000, &open("L2", "door", OTHER))
        .send(38_000, &close);
    returned
        .send(12_000, &close)
        .crossing(&[PALLET], ["a:2", "a:1"], 16_000);
    for mut script in [moved, returned] {
        script
            .send(1000, &open("L1", "door", PALLET))
            .crossing(&[PALLET], ["a:1", "a:2"], 8000);
        let rig = script.stall("a", 3000, 30_000).run("");
        assert_eq!(rig.records("verdict")[0]["ok"], true);
        assert_eq!(events(&rig, &["unexpected"]), [json!(null); 0]);
    }
}

#[test]
fn old_news_does_not_bring_back_a_tag_that_has_since_come_and_gone_elsewhere() {
    let mut script = Script::lasting(75);
    script
        .reads(&[PALLET], "a:4", 4000..6000)
        .reads(&[PALLET], "c:4", 8000..10_000);
    let rig = script.stall("a", 3000, 70_000).run("");
    assert_eq!(
        Vec::from_iter(
            events(&rig, &["inside"])
                .iter()
                .map(|it| it["place"].clone())
        ),
        ["shelf"]
    );
}

#[test]
fn a_stop_gives_the_verdict_that_was_waiting_for_a_reader() {
    let mut script = Script::lasting(3);
    script
        .send(
            1000,
            &json!({"event": "load-open", "load": "L", "at": "door", "expect": [PALLET]}),
        )
        .send(9000, &json!({"event": "load-close", "load": "L"}));
    let mut rig = script.run("");
    rig.input(30_000, Input::Tick);
    assert_eq!(rig.records("verdict").len(), 0);
    rig.input(31_000, Input::Stop);
    assert_eq!(rig.records("verdict")[0]["uncertain"], true);
}

#[test]
fn a_pulse_that_is_over_is_not_sent_and_a_lamp_still_is() {
    let rules = "rule = [
        { name = 'horn', when = 'passed(pallet, door)', set = { output = 'horn', for = '3s' } },
        { name = 'lamp', when = 'passed(pallet, door)', emit = 'eager', set = { output = 'lamp', until = 'reset' } },
        { name = 'reset', when = 'gpi(eye, high)' },
    ]";
    let mut script = Script::lasting(50);
    script
        .crossing(&[PALLET], ["a:1", "a:2"], 8000)
        .stall("a", 3000, 20_000);
    let (reader, time) = ("a".into(), Time::from_millis(32_000));
    script.0.push((
        32_000,
        Input::Gpi {
            reader,
            port: 1,
            level: Level::High,
            time,
        },
    ));
    let rig = script.stall("a", 30_000, 40_000).run(rules);
    assert_eq!(
        Vec::from_iter(rig.outcome.outputs.iter().map(|it| (it.port, it.on))),
        [(2, true), (2, false)]
    );
    let detections = rig.records("detection");
    assert!(detections.len() == 3 && detections.iter().all(|it| it["delayed"] == true));
}

#[test]
fn reads_beyond_catch_up_are_late() {
    let mut rig = Rig::new("reader = [{ name = 'a', address = 'a.example', catch_up = '30s' }]");
    let reads = [69_999, 70_000].map(|at| read(at, PALLET, 1)).into();
    rig.input(
        100_000,
        Input::Reads {
            reader: "a".into(),
            reads,
        },
    );
    assert_eq!(
        (rig.records("late").len(), rig.engine.stats().delayed),
        (1, 1)
    );
}

#[test]
fn a_read_that_names_a_place_puts_its_load_there_unless_it_is_old_news() {
    let mut script = Script::lasting(60);
    script.crossing(&[PALLET, CASE], ["a:2", "a:1"], 8000);
    for (at, time, place) in [
        (30_000, 30_000, "yard"),
        (40_000, 25_000, "hall"),
        (45_000, 45_000, "nowhere"),
    ] {
        let (reader, place, reads) = ("b".into(), place.into(), vec![read(time, PALLET, 0)]);
        script.0.push((
            at,
            Input::Placed {
                reader,
                place,
                reads,
            },
        ));
    }
    let rig = script.run("");
    let entered = events(&rig, &["inside"])
        .into_iter()
        .filter(|it| it["place"].is_string());
    assert_eq!(
        Vec::from_iter(entered.map(|it| json!([it["place"], millis(&it["since"])]))),
        [
            ("hall", 8000),
            ("hall", 8000),
            ("yard", 30_000),
            ("yard", 30_000)
        ]
        .map(|it| json!(it))
    );
}
