//! Loads whose `load-close` never comes.

use super::*;

fn site(keys: &str) -> String {
    SITE.replace("class = \"goods\"", &format!("class = \"goods\"\n{keys}"))
}

fn dock(keys: &str) -> Dock {
    Dock {
        rig: Rig::new(&site(keys)),
        now: 0,
    }
}

#[test]
fn a_reload_gives_open_loads_the_new_idle_time() {
    let [short, long] = ["close_after = '1m'", "close_after = '1h'"];
    for (old, new, verdicts) in [
        ("", short, 1),
        (long, short, 1),
        (short, long, 0),
        (short, "", 0),
    ] {
        let mut dock = dock(old);
        dock.send(open("L1", "door-1", &[1])).wait(10);
        dock.input(Input::Reload(Site::of(&site(new)))).wait(100);
        assert_eq!(
            dock.verdicts().as_array().unwrap().len(),
            verdicts,
            "{old} to {new}"
        );
    }
}

#[test]
fn an_idle_load_is_closed_and_frees_its_door() {
    let mut dock = dock("close_after = '10m'");
    dock.send(open("L1", "door-1", &[1, 2, 3]))
        .wait(500)
        .out(1)
        .wait(500)
        .out(2)
        .wait(500);
    assert_eq!(dock.verdicts(), json!([]));
    assert_eq!(
        dock.wait(100).verdicts(),
        json!([["L1", "door-1", false, 2, [uri(3)], []]])
    );
    dock.send(close("L1"))
        .send(open("L2", "door-1", &[4]))
        .out(4)
        .send(close("L2"));
    assert_eq!(dock.verdicts()[1], json!(["L2", "door-1", true, 1, [], []]));
}

#[test]
fn an_amendment_that_meets_the_timeout_keeps_the_door_checked() {
    // One of these comes after the load's time is up, and before that has settled.
    for seconds in 57..64 {
        let mut dock = dock("close_after = '1m'");
        dock.send(open("L1", "door-1", &[1]));
        dock.now += (seconds - 1) * 1000;
        dock.send(open("L1", "door-1", &[2]))
            .wait(5)
            .out(2)
            .send(close("L1"));
        let verdicts = dock.verdicts();
        let last = verdicts.as_array().unwrap().last().unwrap();
        assert_eq!(*last, json!(["L1", "door-1", true, 1, [], []]), "{seconds}");
    }
}

#[test]
fn a_new_load_replaces_the_one_at_its_door_if_it_is_sound() {
    let mut dock = dock("on_conflict = 'replace'");
    dock.send(open("L1", "door-1", &[1, 2]));
    dock.refuse(&open_with("L2", "door-1", json!(["no tag"])));
    dock.out(1).send(open("L2", "door-1", &[3])).wait(5).out(3);
    dock.send(close("L1")).send(close("L2"));
    let expected = json!([
        ["L1", "door-1", false, 1, [uri(2)], []],
        ["L2", "door-1", true, 1, [], []]
    ]);
    assert_eq!(dock.verdicts(), expected);
}

#[test]
fn a_load_can_be_closed_after_a_reload_has_taken_every_manifest_away() {
    let (without_manifests, _) = SITE.split_once("[[manifest]]").unwrap();
    let mut dock = dock("");
    dock.send(open("L1", "door-1", &[1])).wait(10);
    dock.input(Input::Reload(Site::of(without_manifests)));
    dock.send(close("L1")).wait(100);
    assert_eq!(dock.verdicts()[0][0], "L1");
}
