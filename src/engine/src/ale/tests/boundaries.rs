//! When cycles begin and end.

use tagwarden_model::{Level, Signal};

use super::*;
use crate::ale::schedule::MOST_REPETITIONS;

#[test]
fn a_delayed_read_lands_in_the_cycle_that_it_belongs_to() {
    let mut bench = Bench::reporting("readers = ['dock']\nduration = '1s'");
    bench.reads("dock:1", &[(0, 1), (1000, 2), (2500, 3)]);
    bench.read_delayed(999, 2600, "dock:1", tag(4)).end();
    assert_eq!(
        bench.cycles(),
        [
            "0-1000 duration [1, 4]",
            "1000-2000 duration [2]",
            "2000-2601 unrequest [3]"
        ]
    );
}

#[test]
fn the_repeat_period_runs_from_start_to_start() {
    let mut bench = Bench::reporting("readers = ['dock']\nduration = '1s'\nrepeat_period = '3s'");
    bench
        .reads("dock:1", &[(0, 1), (2000, 2), (3000, 3)])
        .settle(7000);
    assert_eq!(
        bench.cycles(),
        [
            "0-1000 duration [1]",
            "3000-4000 duration [3]",
            "6000-7000 duration []"
        ]
    );
}

#[test]
fn only_a_new_tag_restarts_the_stable_set_interval() {
    let mut bench = Bench::reporting("readers = ['dock']\nstable_set = '1s'\nduration = '5s'");
    bench
        .reads("dock:1", &[(0, 1), (800, 2), (1500, 1)])
        .settle(2800);
    assert_eq!(
        bench.cycles(),
        ["0-1800 stable_set [1, 2]", "1800-2800 stable_set []"]
    );
}

#[test]
fn data_is_available_once_a_tag_passes_the_filter() {
    let mut bench =
        Bench::reporting("readers = ['dock']\nwhen_data_available = true\nexclude = ['E201']");
    bench
        .reads("dock:1", &[(0, 1), (700, 2), (900, 2)])
        .settle(5000);
    assert_eq!(
        bench.cycles(),
        ["0-700 data_available [2]", "700-900 data_available [2]"]
    );
}

#[test]
fn a_tag_that_stays_in_a_place_is_data_only_once() {
    let mut bench = Bench::reporting("readers = ['store']\nwhen_data_available = true");
    let reads: Vec<_> = (0..40).map(|step| (step * 100, 1)).collect();
    bench.reads("shelf:1", &reads).settle(4000);
    let cycles = bench.cycles();
    assert!(
        cycles.len() == 1 && cycles[0].ends_with("data_available [1]"),
        "{cycles:?}"
    );
}

#[test]
fn clock_triggers_start_and_stop_cycles() {
    let mut bench = Bench::reporting(
        "readers = ['dock']
        start_triggers = ['urn:epcglobal:ale:trigger:rtc:5000.0']
        stop_triggers = ['urn:epcglobal:ale:trigger:rtc:5000.3000']",
    );
    bench
        .reads("dock:1", &[(100, 1), (5000, 2), (8000, 3)])
        .settle(13_000);
    assert_eq!(
        bench.cycles(),
        ["5000-8000 trigger [2]", "10000-13000 trigger []"]
    );
    let trigger = bench.reports()[0].initiation.trigger.clone();
    assert_eq!(trigger.unwrap(), "urn:epcglobal:ale:trigger:rtc:5000.0");
}

#[test]
fn an_input_starts_and_stops_cycles() {
    let mut bench = Bench::reporting(
        "readers = ['dock']
        start_triggers = ['urn:tagwarden:trigger:gpi:eye:high']
        stop_triggers = ['urn:tagwarden:trigger:gpi:eye:low']",
    );
    for (at, level) in [
        (0, Level::Low),
        (100, Level::High),
        (200, Level::High),
        (300, Level::Low),
        (400, Level::Low),
    ] {
        bench.input(
            at,
            Input::Gpi {
                reader: "dock".into(),
                port: 1,
                level,
                time: Time::from_millis(at),
            },
        );
        bench.reads("dock:1", &[(at, (at / 100) as u8)]);
    }
    assert_eq!(bench.end().cycles(), ["100-300 trigger [1, 2, 3]"]);
}

#[test]
fn one_trigger_can_end_a_cycle_and_begin_the_next() {
    let mut bench = Bench::reporting(
        "readers = ['dock']
        start_triggers = ['urn:tagwarden:trigger:http:next']
        stop_triggers = ['urn:tagwarden:trigger:http:next']",
    );
    for at in [0, 1000, 2000] {
        bench.call(
            at,
            Call::Trigger {
                name: "next".into(),
            },
        );
        bench.call(
            at + 100,
            Call::Trigger {
                name: "other".into(),
            },
        );
        bench.reads("dock:1", &[(at + 500, (at / 1000) as u8)]);
    }
    assert_eq!(
        bench.settle(3000).cycles(),
        ["0-1000 trigger [0]", "1000-2000 trigger [1]"]
    );
}

#[test]
fn a_gap_of_years_gives_a_bounded_number_of_reports() {
    const GAP: i64 = 50 * 365 * 86_400_000;

    let clock = "start_triggers = ['urn:epcglobal:ale:trigger:rtc:1000.0']";
    for keys in ["", clock] {
        let mut bench = Bench::reporting(&format!("readers = ['dock']\nduration = '1s'\n{keys}"));
        bench
            .reads("dock:1", &[(0, 1), (GAP + 300, 2), (GAP + 1300, 3)])
            .end();
        let cycles = bench.cycles();
        assert!(cycles.len() < MOST_REPETITIONS + 10, "{}", cycles.len());
        assert_eq!(
            cycles[cycles.len() - 2],
            format!("{GAP}-{} duration [2]", GAP + 1000)
        );
    }
}

#[test]
fn a_run_that_sleeps_through_a_gap_needs_no_ticks() {
    let mut bench = Bench::reporting("readers = ['dock']\nduration = '1ms'");
    bench.reads("dock:1", &[(0, 1)]).settle(60_000);
    assert_eq!(bench.engine.deadline(), None);
    bench.input(
        70_000,
        Input::Link {
            reader: "dock".into(),
            signal: Signal::Alive,
        },
    );
    assert_eq!(
        bench.settle(70_001).cycles().last().unwrap(),
        "70000-70001 duration []"
    );
}

#[test]
fn a_gap_of_an_hour_leaves_out_no_report() {
    let mut bench = Bench::reporting("readers = ['dock']\nduration = '1s'");
    bench.reads("dock:1", &[(0, 1), (3_600_000, 2)]).end();
    assert_eq!(bench.cycles().len(), 3601);
}

#[test]
fn a_reload_disturbs_only_the_reports_that_changed() {
    let report = |name, duration| {
        format!(
            "[[report]]\nname = '{name}'\nreaders = ['dock']\nset = 'additions'\nduration = '{duration}'\n"
        )
    };
    let mut bench = Bench::new(
        &[
            report("same", "2s"),
            report("changed", "2s"),
            report("gone", "2s"),
        ]
        .concat(),
    );
    bench.reads("dock:1", &[(0, 1), (2200, 1), (2400, 2)]);
    bench.reload(
        3000,
        &[
            report("new", "2s"),
            report("changed", "4s"),
            report("same", "2s"),
        ]
        .concat(),
    );
    bench.reads("dock:1", &[(3200, 1)]).settle(7000);
    let of = |name: &str| -> Vec<_> {
        bench
            .reports()
            .into_iter()
            .filter(|report| report.spec == name)
            .map(summary)
            .collect()
    };
    assert_eq!(
        of("same"),
        [
            "0-2000 duration [1]",
            "2000-4000 duration [2]",
            "4000-6000 duration []"
        ]
    );
    assert_eq!(
        of("changed"),
        [
            "0-2000 duration [1]",
            "2000-3000 undefine [2]",
            "3000-7000 duration [1]"
        ]
    );
    assert_eq!(
        of("gone"),
        ["0-2000 duration [1]", "2000-3000 undefine [2]"]
    );
    assert_eq!(
        of("new"),
        ["3000-5000 duration [1]", "5000-7000 duration []"]
    );
}
