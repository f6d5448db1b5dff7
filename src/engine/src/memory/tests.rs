use serde_json::{Value, json};
use tagwarden_model::{Read, Words};

use super::*;
use crate::Input;
use crate::pipeline::Rig;

const SITE: &str = r#"
    reader = [{ name = "dock", address = "dock.example" }, { name = "desk", address = "desk.example" }]
    place = [{ name = "room", antennas = ["dock:1"], leave_after = "3h" }]
    encoder = [{ name = "station-1", antennas = ["desk:1"] }]
    output = [{ url = "stdout:", records = ["read"] }]
"#;

const CASE: &str = "3074257BF7194E4000001A85";
const BLANK: &str = "300833B2DDD9014000000000";
const A: &str = "E2801105200000000000000A";
const B: &str = "E2801105200000000000000B";
const C: &str = "E2801105200000000000000C";
const HOUR: i64 = 3_600_000;

fn rig(tables: &str) -> Rig {
    Rig::new(&format!("{SITE}\n{tables}"))
}

/// An empty bank was not read.
fn reading(time: i64, antenna: &str, [tid, user]: [&str; 2]) -> Input {
    let (reader, port) = antenna.split_once(':').unwrap();
    let [tid, user] = [tid, user].map(|hex| {
        Some(Excerpt {
            first: 0,
            words: hex.parse().ok()?,
        })
    });
    let memory = Memory {
        tid,
        user,
        epc: None,
    };
    let read = Read {
        memory: (memory != Memory::default()).then(|| memory.into()),
        ..Read::single(
            Time::from_millis(time),
            CASE.parse().unwrap(),
            port.parse().unwrap(),
            None,
        )
    };
    Input::Reads {
        reader: reader.into(),
        reads: vec![read],
    }
}

/// Reads these TIDs a tenth of a second apart, and lets them settle.
fn read_all(rig: &mut Rig, from: i64, antenna: &str, tids: &[&str]) {
    for (time, tid) in (from..).step_by(100).zip(tids) {
        rig.input(time, reading(time, antenna, [tid, ""]));
    }
    rig.input(from + 10_000, Input::Tick);
}

fn events(rig: &Rig, word: &str) -> Vec<Value> {
    Vec::from_iter(
        rig.records("event")
            .into_iter()
            .filter(|it| it["event"] == word),
    )
}

fn pairs(rig: &Rig) -> Vec<[Value; 2]> {
    let pair = |it: Value| [it["other_tid"].clone(), it["tid"].clone()];
    events(rig, "duplicate").into_iter().map(pair).collect()
}

fn encoded(time: i64, epc: Option<&str>, old_epc: &str, reason: Option<&str>) -> Input {
    let encoded = Encoded {
        encoder: "station-1".into(),
        job: "j1".into(),
        ok: reason.is_none(),
        epc: epc.map(|it| it.parse().unwrap()),
        old_epc: old_epc.parse().unwrap(),
        tid: A.parse().ok(),
        reason: reason.map(Into::into),
    };
    Input::Event(Event::exact(Time::from_millis(time), Fact::Encoded(encoded.into())).into())
}

#[test]
fn events_have_the_memory_that_was_last_read_and_the_ids_that_they_would_have_without() {
    let [with, without] =
        [[[A, "0001"], ["E2801105", ""], ["", "0002"]], [["", ""]; 3]].map(|banks| {
            let mut rig = rig("");
            for (time, banks) in (0..).step_by(100).zip(banks) {
                rig.input(time, reading(time, "dock:1", banks));
            }
            rig.input(4 * HOUR, Input::Tick);
            rig
        });
    assert_eq!(with.records("read")[0]["user"], "0001");
    let left = &events(&with, "outside")[0];
    assert_eq!([&left["tid"], &left["user"]], [A, "0002"]);
    assert_eq!(events(&without, "outside")[0].get("tid"), None);
    let ids = |rig: &Rig| Vec::from_iter(rig.outcome.records.iter().map(|it| it.id));
    assert_eq!(ids(&with), ids(&without));
}

#[test]
fn memory_is_forgotten_after_its_tag() {
    let is_known = |rig: &Rig| rig.engine.memories().of(&CASE.parse().unwrap()).is_some();
    for (antenna, kept_until) in [("dock:1", 3 * HOUR), ("dock:2", HOUR)] {
        let mut rig = rig("");
        read_all(&mut rig, 0, antenna, &[A, A, A]);
        rig.input(kept_until - 1000, Input::Tick);
        assert!(is_known(&rig), "{antenna}");
        rig.input(kept_until + HOUR + 9000, Input::Tick);
        assert!(!is_known(&rig), "{antenna}");
        assert_eq!(rig.engine.memories().bytes, 0);
    }
}

#[test]
fn memory_past_the_limit_is_forgotten_oldest_first() {
    let site = Site::of(SITE);
    let user = Some(Excerpt {
        first: 0,
        words: Words(vec![0; 50_000]),
    });
    let memory = Arc::new(Memory {
        user,
        ..Memory::default()
    });
    let (mut memories, locator) = (Memories::default(), Locator::new(Arc::clone(&site)));
    let epc = |number: i64| Epc::from_bytes(&number.to_be_bytes());
    for number in 0..2100 {
        let time = Time::from_millis(number);
        let read = Read {
            memory: Some(Arc::clone(&memory)),
            ..Read::single(time, epc(number), 2, None)
        };
        let reads = vec![Sighting {
            read,
            reader: site.reader_id(&"dock".into()).unwrap(),
        }];
        let mut moment = Moment {
            time,
            reads,
            ..Moment::default()
        };
        memories.hear(&mut moment, &site);
        memories.finish(&mut moment, 0, &locator);
    }
    assert!(memories.bytes <= MOST_BYTES && memories.crowded_out >= 100);
    assert!(memories.of(&epc(0)).is_none() && memories.of(&epc(200)).is_some());
}

#[test]
fn each_pair_of_tags_with_one_epc_is_reported_once() {
    let mut rig = rig("");
    read_all(&mut rig, 0, "dock:2", &[A, A]);
    read_all(&mut rig, 20_000, "desk:2", &[B, A, B, B, C, A, C]);
    assert_eq!(pairs(&rig), [[A, B], [A, C], [B, C]]);
    let first = &events(&rig, "duplicate")[0];
    let places = ["epc", "reader", "antenna", "other_reader", "other_antenna"].map(|it| &first[it]);
    assert_eq!(json!(places), json!([CASE, "desk", 2, "dock", 2]));
}

#[test]
fn the_order_of_arrival_makes_no_difference() {
    let reads = [(0, "dock:2", A), (300, "desk:2", B), (300, "dock:3", C)];
    let found = [[0, 1, 2], [2, 1, 0], [1, 2, 0]].map(|order| {
        let mut rig = rig("");
        for (time, antenna, tid) in order.map(|it| reads[it]) {
            rig.input(1000, reading(time, antenna, [tid, ""]));
        }
        rig.input(5000, Input::Tick);
        events(&rig, "duplicate")
    });
    assert!(found[0].len() == 3 && found[0] == found[1] && found[0] == found[2]);
}

#[test]
fn a_shorter_tid_is_another_tags_only_if_it_disagrees() {
    const OTHER_MODEL: &str = "E2003412";
    let mut rig = rig("");
    read_all(
        &mut rig,
        0,
        "dock:2",
        &[&A[..8], A, &A[..16], &format!("{A}0001"), A],
    );
    assert_eq!(pairs(&rig).len(), 0);
    read_all(
        &mut rig,
        20_000,
        "dock:2",
        &[OTHER_MODEL, &format!("{OTHER_MODEL}0123")],
    );
    assert_eq!(pairs(&rig), [[&format!("{A}0001"), OTHER_MODEL]]);
}

#[test]
fn many_tags_with_one_epc_give_a_bounded_number_of_events() {
    let tids = Vec::from_iter((0..40).map(|serial| format!("E280{serial:04X}")));
    let mut rig = rig("");
    read_all(
        &mut rig,
        0,
        "dock:2",
        &Vec::from_iter(tids.iter().chain(&tids).map(|it| &**it)),
    );
    assert_eq!(pairs(&rig).len(), MOST_CHIPS * (MOST_CHIPS - 1) / 2);
}

#[test]
fn labels_at_an_encoder_and_a_tag_that_has_been_given_another_epc_are_no_duplicates() {
    let mut rig = rig("");
    read_all(&mut rig, 0, "dock:2", &[A]);
    read_all(&mut rig, 20_000, "desk:1", &[A, B, C]);
    read_all(&mut rig, 40_000, "desk:0", &[B, C]);
    rig.input(60_000, encoded(60_000, Some(BLANK), CASE, None));
    read_all(&mut rig, 61_000, "dock:2", &[B]);
    assert_eq!(pairs(&rig).len(), 0);
}

#[test]
fn rules_test_bind_and_show_memory_both_settled_and_eager() {
    let mut rig = rig(&format!(
        r#"rule = [
            {{ name = "known", when = 'inside(tag, room, tid = "{}")', message = "holds {{user}}", emit = "eager" }},
            {{ name = "other", when = 'inside(tag, room, tid != "{A}")' }},
            {{ name = "scanned", when = "seq(inside(tag, room, tid), event(scan, tid))", within = "1m" }},
            {{ name = "twin", when = "duplicate(tag, other_tid)", message = "{{tid}} at {{reader}}, and {{other_tid}}", emit = "eager" }},
        ]"#,
        A.to_lowercase()
    ));
    for time in (0..3000).step_by(200) {
        rig.input(time, reading(time, "dock:1", [A, "00FF"]));
    }
    rig.send(4000, &json!({"event": "scan", "tid": B}));
    rig.send(5000, &json!({"event": "scan", "tid": A}));
    read_all(&mut rig, 20_000, "desk:2", &[B]);
    let found = rig.records("detection");
    let found = found.iter().map(|it| {
        json!([
            it["rule"],
            it["status"],
            it["message"],
            it["bindings"]["tid"]
        ])
    });
    let twin = format!("{B} at desk, and {A}");
    assert_eq!(
        Value::from_iter(found),
        json!([
            ["known", "provisional", "holds 00FF", null],
            ["known", "confirmed", "holds 00FF", null],
            ["scanned", "confirmed", null, A],
            ["twin", "provisional", twin, null],
            ["twin", "confirmed", twin, null],
        ])
    );
}

#[test]
fn an_encoding_gives_one_record_and_reaches_the_rules_whenever_it_comes() {
    let mut rig = rig(r#"rule = [
        { name = "good", when = "encoded(tag, station-1, ok)" },
        { name = "bad", when = 'encoded(tag, encoder, failed, job = "j1")', message = "{reason}" },
    ]"#);
    rig.input(1000, encoded(1000, Some(CASE), BLANK, None));
    assert_eq!(rig.records("encoded").len(), 1);
    rig.input(HOUR, encoded(2000, None, BLANK, Some("no serial is left")));
    rig.input(HOUR, encoded(9 * HOUR, Some(CASE), BLANK, None));
    rig.input(HOUR + 5000, Input::Tick);

    let mut records = rig.records("encoded");
    assert_eq!(records.len(), 3);
    assert_eq!(rig.records("late").len() + rig.records("event").len(), 0);
    assert_eq!(
        (&records[0]["epc"], &records[0]["ok"]),
        (&json!(CASE), &json!(true))
    );
    records[1].as_object_mut().unwrap().shift_remove("id");
    assert_eq!(
        records[1],
        json!({
            "type": "encoded", "event": "encoded", "time": "1970-01-01T00:00:02.000Z",
            "encoder": "station-1", "job": "j1", "ok": false, "old_epc": BLANK, "tid": A,
            "reason": "no serial is left",
        })
    );
    let found = rig.records("detection");
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| &it["rule"])),
        ["good", "bad", "good"]
    );
    assert_eq!(found[1]["message"], "no serial is left");
    assert_eq!(found[1]["bindings"]["encoder"], "station-1");
}

#[test]
fn the_new_words_keep_their_meaning_as_names() {
    let mut rig = Rig::new(
        r#"
        reader = [{ name = "dock", address = "dock.example" }]
        class = [{ name = "user", epc = ["urn:epc:pat:sgtin-96:*.*.*.*"] }]
        place = [{ name = "tid", antennas = ["dock:1"] }]
        rule = [
            { name = "duplicate", when = "inside(user, tid)" },
            { name = "encoded", when = "seq(duplicate, event(encoded, user, tid))", within = "1m", message = "{tid}" },
        ]"#,
    );
    read_all(&mut rig, 0, "dock:1", &[A; 20]);
    rig.send(
        11_000,
        &json!({"event": "encoded", "user": CASE, "tid": "theirs"}),
    );
    rig.input(15_000, Input::Tick);
    assert_eq!(rig.records("detection")[1]["message"], "theirs");
    assert_eq!(rig.records("encoded").len(), 0);
}

#[test]
fn mistakes_in_rules_are_named() {
    for (when, message) in [
        ("inside(tag, room, tid = E28)", "whole words"),
        ("inside(tag, room, tid > 1)", "is not a number"),
        ("health(dock, down, tid)", "no field `tid`"),
        ("inside(tag, room, user)", "is a class or kind"),
        ("encoded(tag, station-2)", "`station-1`?"),
        ("encoded(tag, encoder, bad)", "`ok` or `failed`"),
    ] {
        let class = "class = [{ name = 'user', epc = ['urn:epc:pat:gid-96:*.*.*'] }]";
        let errors = Site::errors_of(&format!(
            "{SITE}{class}\nrule = [{{ name = 'r', when = '{when}' }}]"
        ));
        assert!(errors.contains(message), "{when}: {errors}");
    }
}

#[test]
fn a_tag_that_is_read_with_a_new_epc_leaves_its_old_one_to_another() {
    let mut rig = rig("");
    read_all(&mut rig, 0, "dock:1", &[A]);
    let mut rewritten = reading(20_000, "dock:1", [A, ""]);
    if let Input::Reads { reads, .. } = &mut rewritten {
        reads[0].epc = BLANK.parse().unwrap();
    }
    rig.input(20_000, rewritten);
    read_all(&mut rig, 30_000, "dock:1", &[B, C]);
    assert_eq!(pairs(&rig), [[B, C]]);
}

#[test]
fn a_rule_sees_the_same_tid_from_a_reader_that_sends_the_whole_bank() {
    let mut rig = rig(&format!(
        "rule = [{{ name = 'known', when = 'inside(tag, room, tid = \"{A}\")' }}]"
    ));
    read_all(&mut rig, 0, "dock:1", &[&format!("{A}0000FFFF")[..]; 30]);
    assert_eq!(rig.records("detection").len(), 1);
}
