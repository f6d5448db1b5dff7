//! An absence is certain only if the daemon, its sources and the rule's memory were there for it.

use serde_json::json;
use tagwarden_model::SourceState;

use super::*;
use crate::pipeline::Rig;

const HOUR: i64 = 3_600_000;

fn site(look_back: &str, more: &str) -> String {
    format!(
        "source = [{{ url = 'mqtt://a/b' }}]
        [[rule]]
        name = 'r'
        when = 'not({look_back}, event(released, n), event(shipped, n))'
        within = '9h'
        {more}"
    )
}

fn source(state: SourceState) -> Input {
    let site = Site::of(&site("4h", ""));
    let name = site.sources[0].name(&site);
    Input::Source { name, state }
}

fn downtime(from: Time, until: i64) -> Input {
    let until = Time::from_millis(until);
    Input::Downtime { from, until }
}

/// A daemon that was started at 0, and has been told that 1 was released.
fn rig(more: &str) -> Rig {
    let mut rig = Rig::new(&site("4h", more));
    rig.input(0, downtime(Time::MIN, 0));
    rig.input(0, source(SourceState::Up));
    rig.send(9 * HOUR, &json!({"event": "released", "n": 1}));
    rig
}

/// Ships one, and gives for each of its alarms whether it is uncertain.
fn ship(rig: &mut Rig, at: i64, n: u32) -> Vec<bool> {
    let earlier = rig.records("detection").len();
    rig.send(at, &json!({"event": "shipped", "n": n}));
    rig.input(at + 5000, Input::Tick);
    let alarms = rig.records("detection").split_off(earlier);
    alarms.iter().map(|it| it["uncertain"] == true).collect()
}

#[test]
fn an_absence_that_reaches_back_before_the_first_start_is_uncertain() {
    let mut rig = Rig::new(&site("4h", ""));
    rig.input(0, downtime(Time::MIN, 0));
    assert_eq!(ship(&mut rig, 3 * HOUR, 2), [true]);
    assert_eq!(ship(&mut rig, 5 * HOUR, 2), [false]);
}

#[test]
fn an_absence_that_spans_downtime_or_a_dead_source_is_uncertain() {
    let at = 10 * HOUR;
    let of_the_daemon = [downtime(Time::from_millis(at), at + 9000), Input::Start];
    for [begins, ends] in [
        of_the_daemon,
        [SourceState::Down, SourceState::Up].map(source),
    ] {
        let mut rig = rig("");
        assert_eq!(ship(&mut rig, at - 9000, 2), [false]);
        rig.input(at, begins);
        rig.input(at + 9000, ends);
        assert_eq!(ship(&mut rig, 13 * HOUR, 2), [true]);
        assert_eq!(ship(&mut rig, 15 * HOUR, 2), [false]);
    }
}

#[test]
fn what_waited_in_a_broker_during_a_restart_is_in_time() {
    let (mut rig, at) = (rig(""), 10 * HOUR);
    rig.input(at, source(SourceState::Draining));
    rig.input(at + 60_000, Input::Start);
    assert_eq!(ship(&mut rig, at + 60_001, 2), [false; 0]);
    rig.send_delayed(
        at + 1000,
        at + 66_000,
        &json!({"event": "released", "n": 2}),
    );
    rig.input(at + 66_000, source(SourceState::Up));
    assert_eq!(ship(&mut rig, at + 67_000, 3), [true]);
    assert_eq!(rig.records("late").len(), 0);
}

#[test]
fn an_operand_that_may_now_take_longer_makes_an_absence_uncertain() {
    let site = |within| {
        format!(
            "rule = [
            {{ name = 'ok', when = 'seq(event(x, n), event(y, n))', within = '{within}' }},
            {{ name = 'r', when = 'not(4h, ok, event(shipped, n))', within = '9h' }}]"
        )
    };
    let mut rig = Rig::new(&site("1s"));
    rig.input(0, downtime(Time::MIN, 0));
    assert_eq!(ship(&mut rig, 9 * HOUR, 1), [false]);
    rig.input(10 * HOUR, Input::Reload(Site::of(&site("1h"))));
    assert_eq!(ship(&mut rig, 11 * HOUR, 1), [true]);
    assert_eq!(ship(&mut rig, 15 * HOUR, 1), [false]);
}

#[test]
fn a_rule_keeps_what_still_applies_when_its_bounds_change() {
    for emit in ["emit = 'settled'", "emit = 'eager'"] {
        let records = 1 + usize::from(emit.contains("eager"));
        for (look_back, more, is_uncertain) in [
            ("4h", "max_waiting = 300000", false),
            ("8h", "", true),
            ("3h", "", false),
        ] {
            let mut rig = rig(emit);
            rig.reload(10 * HOUR, &site(look_back, &format!("{emit}\n{more}")));
            assert_eq!(
                ship(&mut rig, 11 * HOUR, 1),
                [false; 0],
                "{emit} {look_back}"
            );
            assert_eq!(
                ship(&mut rig, 12 * HOUR, 2),
                vec![is_uncertain; records],
                "{emit} {look_back}"
            );
            assert_eq!(
                ship(&mut rig, 15 * HOUR, 2),
                vec![false; records],
                "{emit} {look_back}"
            );
        }
    }
}

#[test]
fn a_rule_that_starts_afresh_is_uncertain_for_one_window() {
    let mut rig = rig("");
    rig.reload(
        10 * HOUR,
        &site("4h", "").replace(
            "event(released, n)",
            "or(event(released, n), event(waived, n))",
        ),
    );
    assert_eq!(ship(&mut rig, 11 * HOUR, 1), [true]);
    assert_eq!(ship(&mut rig, 15 * HOUR, 1), [false]);
}

#[test]
fn a_clock_that_is_put_back_takes_the_state_along() {
    let (mut rig, back) = (rig(""), 72 * HOUR);
    rig.input(10 * HOUR, Input::Tick);
    rig.input(10 * HOUR - back, Input::Shift(Span::from_millis(-back)));
    assert_eq!(ship(&mut rig, 12 * HOUR - back, 1), [false; 0]);
    assert_eq!(ship(&mut rig, 14 * HOUR - back, 1), [false]);
    assert_eq!(rig.records("late").len(), 0);
}
