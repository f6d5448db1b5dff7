//! The life of what is defined over the API.

use tagwarden_model::{LogicalReader, Name, ReaderChange};
use tagwarden_site::ale::Exception;

use super::*;

const EACH_SECOND: &str = r#"{"readers": ["dock"], "duration": "1s", "reports": [{"set": "additions", "report_if_empty": false}]}"#;
const URI: &str = "tcp://localhost:1";

fn define(name: &str, json: &str) -> Call {
    Call::Define {
        name: name.into(),
        spec: spec(json),
    }
}

fn subscribe(name: &str) -> Call {
    Call::Subscribe {
        name: name.into(),
        uri: URI.into(),
    }
}

fn unsubscribe(name: &str) -> Call {
    Call::Unsubscribe {
        name: name.into(),
        uri: URI.into(),
    }
}

fn reader(name: &str, change: ReaderChange) -> Call {
    Call::Reader {
        name: name.into(),
        change,
    }
}

fn composite(name: &str, part: &str) -> Call {
    reader(
        name,
        ReaderChange::Define(LogicalReader {
            readers: vec![part.into()],
            ..LogicalReader::default()
        }),
    )
}

impl Bench {
    fn defining(json: &str) -> Self {
        let mut bench = Self::new("");
        let ticket = bench.call(0, define("s", json));
        assert_eq!(bench.answer(ticket), Some(Ok(None)));
        bench
    }

    fn polled(&self, ticket: Ticket) -> String {
        summary(&self.answer(ticket).unwrap().unwrap().unwrap())
    }
}

#[test]
fn a_poll_starts_a_cycle_or_joins_the_one_under_way() {
    let mut bench = Bench::defining(EACH_SECOND);
    bench.reads("dock:1", &[(50, 9)]);
    let first = bench.call(100, Call::Poll { name: "s".into() });
    bench.reads("dock:1", &[(200, 1)]);
    let second = bench.call(600, Call::Poll { name: "s".into() });
    assert_eq!(bench.settle(1099).answer(first), None);
    // Nobody wanted it in between, so the prior set is gone.
    let third = bench.call(4000, Call::Poll { name: "s".into() });
    bench.reads("dock:1", &[(4100, 1)]).settle(600_000);
    assert_eq!(
        [first, second, third].map(|ticket| bench.polled(ticket)),
        [
            "100-1100 duration [1]",
            "100-1100 duration [1]",
            "4000-5000 duration [1]"
        ]
    );
    assert!(bench.reports().is_empty());
    assert_eq!(bench.engine.deadline(), None);
}

#[test]
fn immediates_do_not_share_cycles_and_are_answered_even_when_empty() {
    let mut bench = Bench::new("");
    let first = bench.call(
        0,
        Call::Immediate {
            spec: spec(EACH_SECOND),
        },
    );
    bench.reads("dock:1", &[(100, 1)]);
    let second = bench.call(
        500,
        Call::Immediate {
            spec: spec(EACH_SECOND),
        },
    );
    bench.settle(2000);
    assert_eq!(
        [bench.polled(first), bench.polled(second)],
        ["0-1000 duration [1]", "500-1500 duration"]
    );
}

#[test]
fn a_subscriber_gets_the_cycles_that_end_before_it_leaves() {
    let mut bench = Bench::defining(EACH_SECOND);
    bench.call(0, subscribe("s"));
    bench.reads("dock:1", &[(0, 1), (1000, 1), (2000, 2), (3000, 3)]);
    let leaving = bench.call(3500, unsubscribe("s"));
    assert_eq!(bench.answer(leaving), None);
    assert_eq!(
        bench.settle(9000).notifications(),
        ["0-1000 duration [1]", "2000-3000 duration [2]"]
    );
    assert_eq!(bench.answer(leaving), Some(Ok(None)));
}

#[test]
fn undefining_delivers_the_partial_cycle_and_frees_the_name() {
    let mut bench = Bench::defining(EACH_SECOND);
    bench.call(0, subscribe("s"));
    bench.reads("dock:1", &[(100, 1)]);
    bench.call(400, Call::Undefine { name: "s".into() });
    bench.call(400, define("s", &EACH_SECOND.replace("1s", "2s")));
    let poll = bench.call(400, Call::Poll { name: "s".into() });
    assert_eq!(bench.settle(9000).notifications(), ["0-400 undefine [1]"]);
    assert_eq!(bench.polled(poll), "400-2400 duration");
}

#[test]
fn a_poll_that_waits_for_a_trigger_ends_with_its_spec_its_client_or_the_process() {
    let triggered = EACH_SECOND.replacen(
        '{',
        r#"{"start_triggers": ["urn:epcglobal:ale:trigger:rtc:60000.59000"], "#,
        1,
    );
    let waiting = || {
        let mut bench = Bench::defining(&triggered);
        let poll = bench.call(0, Call::Poll { name: "s".into() });
        (bench, poll)
    };
    let (mut bench, poll) = waiting();
    bench.call(500, Call::Undefine { name: "s".into() });
    assert_eq!(bench.settle(500).polled(poll), "500-500 undefine");

    for input in [Input::Ale(poll, Box::new(Call::Abandon)), Input::Start] {
        let (mut bench, _) = waiting();
        assert_eq!(bench.input(500, input).settle(500).engine.deadline(), None);
    }
}

#[test]
fn a_composite_can_change_under_a_running_cycle() {
    let mut bench = Bench::new("");
    for call in [
        composite("c", "dock:1"),
        define("s", &EACH_SECOND.replace("dock", "c")),
        subscribe("s"),
    ] {
        bench.call(0, call);
    }
    bench
        .reads("dock:1", &[(100, 1)])
        .reads("dock:2", &[(100, 2)]);
    bench.call(
        500,
        reader("c", ReaderChange::SetReaders(vec!["dock:2".into()])),
    );
    bench
        .reads("dock:1", &[(600, 3)])
        .reads("dock:2", &[(600, 4)]);
    assert_eq!(
        bench.settle(1000).notifications(),
        ["0-1000 duration [1, 4]"]
    );
}

#[test]
fn wrong_calls_get_the_standard_exceptions_at_once() {
    let mut bench = Bench::reporting("readers = ['dock']\nduration = '1s'");
    for call in [
        composite("inner", "dock"),
        composite("outer", "inner"),
        define("s", EACH_SECOND),
        subscribe("s"),
    ] {
        bench.call(0, call);
    }
    let add = |part: &str| ReaderChange::AddReaders(vec![Name::new(part)]);
    for (call, exception) in [
        (define("s", EACH_SECOND), Exception::DuplicateName),
        (define("r", EACH_SECOND), Exception::DuplicateName),
        (define("", EACH_SECOND), Exception::SpecValidation),
        (
            Call::Immediate { spec: spec("{}") },
            Exception::SpecValidation,
        ),
        (Call::Undefine { name: "r".into() }, Exception::Security),
        (Call::Poll { name: "t".into() }, Exception::NoSuchName),
        (subscribe("s"), Exception::DuplicateSubscription),
        (unsubscribe("r"), Exception::NoSuchSubscriber),
        (composite("rack", "dock"), Exception::DuplicateName),
        (composite("c", "nowhere"), Exception::Validation),
        (reader("inner", add("outer")), Exception::ReaderLoop),
        (reader("inner", ReaderChange::Undefine), Exception::InUse),
        (reader("dock", add("shelf")), Exception::NonCompositeReader),
        (
            reader("dock", ReaderChange::Undefine),
            Exception::ImmutableReader,
        ),
    ] {
        let ticket = bench.call(0, call.clone());
        assert_eq!(
            bench.answer(ticket).unwrap().unwrap_err().exception,
            exception,
            "{call:?}"
        );
    }
}

#[test]
fn subscriptions_are_capped() {
    let mut bench = Bench::defining(EACH_SECOND);
    let accepted = (0..300).take_while(|port| {
        let ticket = bench.call(
            0,
            Call::Subscribe {
                name: "s".into(),
                uri: format!("tcp://localhost:{port}"),
            },
        );
        bench.answer(ticket) == Some(Ok(None))
    });
    assert_eq!(accepted.count(), 256);
}
