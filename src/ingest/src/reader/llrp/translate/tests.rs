//! Times are in milliseconds from when the connection opened.

use bytes::BytesMut;
use llrp::message::ReaderEventNotification;
use llrp::parameter::*;
use llrp::{Message, ReportWriter, TagRead, Version};
use tagwarden_model::Rssi;

use super::*;

const OPENED: i64 = 1_800_000_000_000;
const YEAR_2000: i64 = 946_684_800_000 - OPENED;
const HOUR: i64 = 3_600_000;
const STEADY: Transit = Transit::Steady(Span::from_millis(2));

/// A reader whose clock is `error` ahead, and all that has been translated from it.
struct Bench {
    translator: Translator,
    basis: Basis,
    error: i64,
    out: Vec<Input>,
    /// When each read was really made.
    truth: Vec<i64>,
}

fn at(millis: i64) -> Time {
    Time::from_millis(OPENED + millis)
}

impl Bench {
    fn new(basis: Basis, error: i64) -> Self {
        Self {
            translator: Translator::new("r".into()),
            basis,
            error,
            out: Vec::new(),
            truth: Vec::new(),
        }
    }

    fn greeted(error: i64) -> Self {
        let mut bench = Self::new(Basis::Utc, error);
        bench.greet(0, 1);
        bench
    }

    /// The same on a live connection that has nothing in arrears.
    fn live(error: i64) -> Self {
        let mut bench = Self::greeted(error);
        bench.translator.set_transit(STEADY);
        bench
    }

    fn edge(&mut self, high: bool, time: i64, arrival: i64) {
        let edge = GpiEvent::default().port(1).high(high);
        self.notify(
            ReaderEventNotificationData::default().gpi(edge),
            time,
            arrival,
        );
    }

    fn shows(&self, time: i64) -> u64 {
        (OPENED + time + self.error) as u64 * 1000
    }

    fn receive(&mut self, body: impl Into<Body>, arrival: i64) {
        let frame = Frame::new(Message::new(0, body).to_bytes().unwrap()).unwrap();
        self.translator.frame(&frame, at(arrival), &mut self.out);
    }

    fn notify(&mut self, data: ReaderEventNotificationData, time: i64, arrival: i64) {
        let timestamp: Timestamp = match self.basis {
            Basis::Utc => UtcTimestamp::default()
                .microseconds(self.shows(time))
                .into(),
            Basis::Uptime => Uptime::default().microseconds(self.shows(time)).into(),
        };
        self.receive(
            ReaderEventNotification::default().data(data.timestamp(timestamp)),
            arrival,
        );
    }

    fn greet(&mut self, time: i64, arrival: i64) {
        let greeting = ReaderEventNotificationData::default()
            .connection_attempt(ConnectionAttemptEvent::default());
        self.notify(greeting, time, arrival);
    }

    fn tag(&mut self, time: i64) -> TagRead<'static> {
        self.truth.push(time);
        let mut tag = TagRead::new(&[0x30; 12]);
        match self.basis {
            Basis::Utc => tag.last_seen_utc = Some(self.shows(time)),
            Basis::Uptime => tag.last_seen_uptime = Some(self.shows(time)),
        }
        tag
    }

    fn report(&mut self, tags: &[TagRead<'_>], arrival: i64) {
        let mut bytes = BytesMut::new();
        let mut writer = ReportWriter::new(&mut bytes, Version::V1_0_1, 0);
        tags.iter().for_each(|tag| writer.push(tag).unwrap());
        self.translator
            .frame(&Frame::new(bytes).unwrap(), at(arrival), &mut self.out);
    }

    fn read(&mut self, time: i64, arrival: i64) {
        let tag = self.tag(time);
        self.report(&[tag], arrival);
    }

    /// A read every 50 ms, each `delay` and up to 30 ms more on its way.
    fn stream(&mut self, times: std::ops::Range<i64>, delay: i64) {
        for time in times.step_by(50) {
            self.read(time, time + delay + time * 7 % 31);
        }
    }

    fn reads(&mut self) -> Vec<Read> {
        self.translator.flush(&mut self.out);
        let reads = |input: &Input| match input {
            Input::Reads { reads, .. } => reads.clone(),
            _ => Vec::new(),
        };
        self.out.iter().flat_map(reads).collect()
    }

    fn signals(&self) -> Vec<Signal> {
        let signal = |input: &Input| match input {
            Input::Link { signal, .. } => Some(signal.clone()),
            _ => None,
        };
        self.out.iter().filter_map(signal).collect()
    }

    /// How far off the worst-timed read is. None may be missing.
    fn worst_error(&mut self) -> i64 {
        let reads = self.reads();
        assert_eq!(reads.len(), self.truth.len());
        reads
            .iter()
            .zip(&self.truth)
            .map(|(read, &time)| (read.time - at(time)).millis().abs())
            .max()
            .unwrap()
    }
}

#[test]
fn a_right_clock_is_believed_exactly() {
    let mut bench = Bench::greeted(0);
    bench.stream(0..60_000, 1);
    assert_eq!(bench.worst_error(), 0);
}

#[test]
fn a_wrong_or_uptime_clock_is_corrected_from_the_first_read() {
    let just_booted = 5000 - OPENED;
    for (basis, error) in [
        (Basis::Utc, YEAR_2000),
        (Basis::Utc, HOUR),
        (Basis::Utc, -700),
        (Basis::Uptime, just_booted),
    ] {
        let mut bench = Bench::new(basis, error);
        bench.greet(0, 2);
        bench.stream(0..60_000, 2);
        assert!(bench.worst_error() <= 5, "{basis:?} {error}");
    }
}

#[test]
fn a_drifting_clock_is_followed() {
    for sign in [-1, 1] {
        let mut bench = Bench::greeted(HOUR);
        for second in 0..1000 {
            bench.error += sign;
            bench.stream(second * 2000..second * 2000 + 500, 1);
        }
        assert!(bench.worst_error() <= 15, "{}", bench.worst_error());
    }
}

#[test]
fn no_read_is_mistimed_by_a_step_either_way() {
    for step in [HOUR, -HOUR, YEAR_2000, -YEAR_2000, 3000, -3000, -600] {
        let mut bench = Bench::greeted(0);
        bench.stream(0..5000, 1);
        bench.error = step;
        bench.stream(5000..20_000, 1);
        assert!(bench.worst_error() <= 35, "{step}: {}", bench.worst_error());
    }
}

#[test]
fn a_step_is_recognised_on_a_machine_that_stutters() {
    let mut bench = Bench::greeted(0);
    for time in (0..20_000).step_by(50) {
        bench.error = if time < 5100 { 0 } else { -HOUR };
        bench.read(time, (time / 300 + 1) * 300);
    }
    assert!(bench.worst_error() <= 100, "{}", bench.worst_error());
}

#[test]
fn backlog_that_comes_in_fits_is_no_step() {
    let mut bench = Bench::greeted(0);
    bench.stream(0..2000, 1);
    for time in (2000..300_000).step_by(50) {
        bench.read(time, 300_000 + time / 30_000 * 700 + time / 1000);
    }
    assert_eq!(bench.worst_error(), 0);
}

#[test]
fn a_step_inside_a_report_mistimes_neither_side() {
    for step in [HOUR, -HOUR] {
        let mut bench = Bench::greeted(0);
        bench.stream(0..5000, 1);
        let before = bench.tag(5000);
        bench.error = step;
        let after = bench.tag(5020);
        bench.report(&[before, after], 5021);
        bench.stream(5050..9000, 1);
        assert!(bench.worst_error() <= 35, "{step}: {}", bench.worst_error());
    }
}

#[test]
fn a_step_while_no_tag_is_in_view_is_found_with_the_first_tags() {
    for (step, idle) in [(-300_000, 600_000), (-HOUR, 15_000), (YEAR_2000, 3000)] {
        let mut bench = Bench::greeted(0);
        bench.error = step;
        bench.stream(idle..idle + 3000, 1);
        assert!(bench.worst_error() <= 35, "{step}: {}", bench.worst_error());
    }
}

#[test]
fn one_wild_timestamp_does_no_lasting_harm() {
    let mut bench = Bench::greeted(0);
    bench.stream(0..1000, 1);
    let mut wild = bench.tag(1000);
    wild.last_seen_utc = Some(u64::MAX);
    bench.report(&[wild], 1001);
    bench.stream(1050..10_000, 1);
    assert!(bench.worst_error() <= 35, "{}", bench.worst_error());
}

#[test]
fn backlog_keeps_its_age_however_fast_it_comes() {
    for (error, speed) in [(0, 1000), (YEAR_2000, 1000), (HOUR, 10), (HOUR, 2)] {
        let mut bench = Bench::greeted(error);
        for time in (-120_000..0).step_by(100) {
            bench.read(time, 5 + (time + 120_000) / speed);
        }
        bench.stream(130_000..135_000, 1);
        assert!(
            bench.worst_error() <= 100,
            "{error} {speed}: {}",
            bench.worst_error()
        );
    }
}

#[test]
fn backlog_in_mid_connection_is_no_step_either() {
    let mut bench = Bench::greeted(YEAR_2000);
    bench.stream(0..2000, 1);
    for time in (2000..300_000).step_by(100) {
        bench.read(time, 300_000 + time / 100);
    }
    bench.stream(303_000..305_000, 1);
    assert!(bench.worst_error() <= 35, "{}", bench.worst_error());
}

#[test]
fn a_slow_link_is_not_taken_for_a_slow_clock() {
    let mut slow_throughout = Bench::new(Basis::Utc, 0);
    slow_throughout.greet(0, 1500);
    slow_throughout
        .translator
        .set_round_trip(Span::from_millis(1502));
    slow_throughout.stream(0..60_000, 1500);
    assert_eq!(slow_throughout.worst_error(), 0);

    let mut slow_reports = Bench::greeted(0);
    slow_reports.stream(0..60_000, 1500);
    assert_eq!(slow_reports.worst_error(), 0);
}

#[test]
fn reads_without_a_working_clock_are_timed_by_arrival() {
    let mut bench = Bench::greeted(0);
    let mut zero = TagRead::new(&[1]);
    zero.last_seen_utc = Some(0);
    bench.report(&[TagRead::new(&[1]), zero], 700);
    assert!(
        bench
            .reads()
            .iter()
            .all(|read| read.time == at(700) && read.antenna == 0 && read.rssi.is_none())
    );

    let stuck = bench.tag(1000);
    bench.report(&[stuck], 1001);
    bench.report(&[stuck], 60_000);
    assert_eq!(bench.reads().last().unwrap().time, at(60_000));
}

#[test]
fn omitted_fields_are_carried_forward_until_the_next_connection() {
    let mut bench = Bench::greeted(0);
    let mut whole = bench.tag(900);
    (whole.antenna, whole.peak_rssi, whole.seen_count) = (Some(3), Some(-50), Some(7));
    whole.first_seen_utc = Some(bench.shows(100));
    bench.report(&[whole, TagRead::new(&[2])], 901);
    let mut later = TagRead::new(&[3]);
    later.first_seen_utc = Some(bench.shows(950));
    bench.report(&[later], 951);
    bench.greet(5000, 5001);
    bench.report(&[TagRead::new(&[4])], 5100);

    let fields = |read: &Read| {
        (
            read.antenna,
            read.rssi,
            read.count,
            read.first_seen,
            read.time,
        )
    };
    let rssi = Some(Rssi(-5000));
    assert_eq!(
        Vec::from_iter(bench.reads().iter().map(fields)),
        [
            (3, rssi, 7, at(100), at(900)),
            (3, rssi, 7, at(100), at(900)),
            (3, rssi, 7, at(950), at(950)),
            (0, None, 1, at(5100), at(5100)),
        ]
    );
}

#[test]
fn an_antenna_is_blind_until_it_is_plugged_in_or_reads() {
    let mut bench = Bench::new(Basis::Utc, 0);
    bench.translator.stopped(&mut bench.out);
    bench.greet(0, 1);
    let unplugged = [2, 3, 4].map(|port| AntennaProperties::default().antenna(port));
    bench.receive(
        GetReaderConfigResponse::default().antenna_properties(unplugged),
        2,
    );
    bench.out.clear();
    bench
        .translator
        .started(vec![1, 2, 3], &[9], &mut bench.out);
    let plugged_in = AntennaEvent::default()
        .event(AntennaChange::CONNECTED)
        .antenna(2);
    bench.notify(
        ReaderEventNotificationData::default().antenna(plugged_in),
        50,
        51,
    );
    let mut tag = bench.tag(100);
    tag.antenna = Some(3);
    bench.report(&[tag, tag], 101);

    let antennas = vec![2, 3, 9];
    let up = |antenna| Signal::AntennaUp { antenna };
    assert_eq!(
        bench.signals(),
        [Signal::Up, Signal::AntennasDown { antennas }, up(2), up(3)]
    );
}

#[test]
fn inputs_are_timed_and_a_change_during_an_outage_is_caught_up() {
    let mut bench = Bench::greeted(0);
    let state = |state| {
        GetReaderConfigResponse::default().inputs([GpiPortCurrentState::default()
            .port(1)
            .enabled(true)
            .state(state)])
    };
    bench.receive(state(GpiState::LOW), 2);
    bench.notify(
        ReaderEventNotificationData::default().gpi(GpiEvent::default().port(1).high(true)),
        10,
        90,
    );
    bench.greet(5000, 5001);
    bench.receive(state(GpiState::LOW), 5002);

    bench.out.retain(|input| matches!(input, Input::Gpi { .. }));
    let gpi = |level, time| Input::Gpi {
        reader: "r".into(),
        port: 1,
        level,
        time: at(time),
    };
    assert_eq!(bench.out, [gpi(Level::High, 10), gpi(Level::Low, 5002)]);
}

#[test]
fn an_overflow_is_blind_from_the_last_read() {
    let mut bench = Bench::greeted(0);
    bench.read(400, 401);
    let overflow = ReaderEventNotificationData::default()
        .buffer_overflow(ReportBufferOverflowErrorEvent::default());
    bench.notify(overflow, 3000, 3001);
    assert_eq!(bench.signals(), [Signal::Overflow { since: at(400) }]);
}

#[test]
fn a_keepalive_says_all_is_told_only_when_it_is() {
    let mut bench = Bench::greeted(0);
    bench.read(-60_000, 10);
    bench.receive(Keepalive::default(), 20);
    assert_eq!(bench.signals(), []);
    bench.read(30, 31);
    bench.receive(Keepalive::default(), 40);
    bench.report(&[], 50);
    assert_eq!(bench.signals(), [Signal::Alive, Signal::Alive]);
}

#[test]
fn a_small_step_at_an_idle_door_mistimes_not_even_a_single_read() {
    for step in [-1700, -3000, -9000, -HOUR] {
        for lasts in [1, 300, 4000] {
            let mut bench = Bench::live(0);
            bench.error = step;
            bench.stream(20_000..20_000 + lasts, 1);
            assert!(
                bench.worst_error() <= 35,
                "{step} {lasts}: {}",
                bench.worst_error()
            );
        }
    }
}

#[test]
fn an_input_that_changes_first_after_a_step_waits_for_its_true_time_and_keeps_its_turn() {
    let mut bench = Bench::live(0);
    bench.error = -3000;
    bench.edge(true, 20_000, 20_001);
    bench.stream(20_100..20_200, 1);
    bench.edge(false, 20_200, 20_201);
    bench.stream(20_250..22_000, 1);
    let time = |input: &Input| match input {
        Input::Gpi { time, .. } => ("gpi", (*time - at(0)).millis() / 10),
        Input::Reads { reads, .. } => ("reads", (reads[0].time - at(0)).millis() / 10),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        Vec::from_iter(bench.out.iter().map(time)),
        [
            ("gpi", 2000),
            ("reads", 2010),
            ("gpi", 2020),
            ("reads", 2025)
        ]
    );
}

#[test]
fn a_backlog_is_no_step_even_if_it_comes_no_faster_than_it_was_made() {
    for stall in [5000, 30_000, 300_000] {
        let mut bench = Bench::live(YEAR_2000);
        bench.stream(0..2000, 1);
        bench.translator.set_transit(Transit::Behind);
        bench.receive(Keepalive::default(), 2000 + stall);
        bench.stream(2000..20_000, stall);
        let caught_up = 20_100 + stall;
        for time in (20_000..caught_up).step_by(50) {
            bench.read(time, caught_up);
        }
        assert_eq!(bench.signals(), []);
        bench.translator.set_transit(STEADY);
        bench.stream(caught_up..caught_up + 2000, 1);
        assert!(
            bench.worst_error() <= 35,
            "{stall}: {}",
            bench.worst_error()
        );
    }
}

#[test]
fn a_link_that_grows_slow_or_is_known_to_be_is_no_step() {
    let mut growing = Bench::live(0);
    for time in (0..200_000).step_by(50) {
        growing.read(time, time + time / 10);
    }
    assert!(growing.worst_error() <= 5, "{}", growing.worst_error());

    let mut slow = Bench::live(0);
    (slow.translator).set_transit(Transit::Steady(Span::from_millis(1800)));
    slow.stream(0..60_000, 1800);
    assert_eq!(slow.worst_error(), 0);
}

#[test]
fn a_greeting_that_was_held_up_does_not_mistime_the_backlog() {
    let mut bench = Bench::live(HOUR);
    bench.stream(0..2000, 1);
    bench.translator.opened(at(10_000));
    bench.greet(10_001, 16_000);
    for time in (2000..16_000).step_by(50) {
        bench.read(time, 16_010);
    }
    assert!(bench.worst_error() <= 35, "{}", bench.worst_error());
}

#[test]
fn an_input_that_is_not_enabled_or_whose_changes_are_held_gives_no_false_change() {
    let mut bench = Bench::live(0);
    let state = |enabled, state| {
        let input = GpiPortCurrentState::default().port(1).enabled(enabled);
        GetReaderConfigResponse::default().inputs([input.state(state)])
    };
    bench.receive(state(true, GpiState::HIGH), 2);
    bench.receive(state(false, GpiState::LOW), 3);
    bench.translator.opened(at(9000));
    bench.greet(9000, 9001);
    bench.receive(state(true, GpiState::LOW), 9002);
    bench.edge(false, 4000, 9003);
    bench.translator.set_transit(STEADY);
    bench.receive(state(true, GpiState::LOW), 9300);

    bench.out.retain(|input| matches!(input, Input::Gpi { .. }));
    assert!(
        matches!(bench.out[..], [Input::Gpi { time, .. }] if time == at(4000)),
        "{:?}",
        bench.out
    );
}
