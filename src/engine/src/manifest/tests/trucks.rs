use super::*;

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
