//! The cycles, driven through the whole engine on a virtual clock.

mod boundaries;
mod calls;
mod contents;
mod memory;

use tagwarden_epc::Epc;
use tagwarden_model::{Body, Call, Read, Report, Spec, Ticket, Time};
use tagwarden_site::Site;

use super::{Answer, Message};
use crate::pipeline::{Engine, Outcome};
use crate::{Arrival, Input};

const SITE: &str = r#"
    reader = [
        { name = "dock", address = "dock.example", inputs = { eye = 1 } },
        { name = "shelf", address = "shelf.example" },
    ]
    place = [{ name = "store" }, { name = "rack", parent = "store", antennas = ["shelf:1"], leave_after = "3s" }]
    portal = [{ name = "door", inner = ["dock:1"], outer = ["dock:2"] }]
"#;

/// An engine whose clock counts milliseconds from a midnight.
struct Bench {
    engine: Engine,
    outcome: Outcome,
    tickets: u64,
}

impl Bench {
    fn new(tables: &str) -> Self {
        let engine = Engine::new(Site::of(&format!("{SITE}\n{tables}")));
        Self {
            engine,
            outcome: Outcome::default(),
            tickets: 0,
        }
    }

    /// A site with one report, `r`, that has these keys.
    fn reporting(keys: &str) -> Self {
        Self::new(&format!("[[report]]\nname = 'r'\n{keys}"))
    }

    /// Every input goes to an engine just restored from a snapshot, so each test is also a test
    /// that nothing is lost in one.
    fn input(&mut self, at: i64, input: Input) -> &mut Self {
        self.engine = self.engine.saved_and_restored();
        self.engine.handle(
            Arrival {
                at: Time::from_millis(at),
                input,
            },
            &mut self.outcome,
        );
        self
    }

    fn read_delayed(&mut self, time: i64, arrival: i64, antenna: &str, epc: Epc) -> &mut Self {
        let (reader, port) = antenna.split_once(':').unwrap();
        let reads = vec![Read::single(
            Time::from_millis(time),
            epc,
            port.parse().unwrap(),
            None,
        )];
        self.input(
            arrival,
            Input::Reads {
                reader: reader.into(),
                reads,
            },
        )
    }

    fn reads(&mut self, antenna: &str, reads: &[(i64, u8)]) -> &mut Self {
        for &(time, number) in reads {
            self.read_delayed(time, time, antenna, tag(number));
        }
        self
    }

    /// Lets every instant up to `time` settle.
    fn settle(&mut self, time: i64) -> &mut Self {
        self.input(time + 2001, Input::Tick)
    }

    fn end(&mut self) -> &mut Self {
        self.input(0, Input::End)
    }

    fn reload(&mut self, at: i64, tables: &str) -> &mut Self {
        self.input(at, Input::Reload(Site::of(&format!("{SITE}\n{tables}"))))
    }

    fn call(&mut self, at: i64, call: Call) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        self.input(at, Input::Ale(ticket, Box::new(call)));
        ticket
    }

    fn answer(&self, ticket: Ticket) -> Option<Answer> {
        self.outcome.ale.iter().find_map(|message| match message {
            Message::Answer(own, answer) if *own == ticket => Some(answer.clone()),
            _ => None,
        })
    }

    fn reports(&self) -> Vec<&Report> {
        let bodies = self.outcome.records.iter().map(|record| &record.body);
        bodies
            .filter_map(|body| {
                if let Body::Report(report) = body {
                    Some(&**report)
                } else {
                    None
                }
            })
            .collect()
    }

    fn cycles(&self) -> Vec<String> {
        self.reports().into_iter().map(summary).collect()
    }

    fn notifications(&self) -> Vec<String> {
        let sent = self.outcome.ale.iter().filter_map(|message| match message {
            Message::Notification { report, .. } => Some(summary(report)),
            _ => None,
        });
        sent.collect()
    }
}

fn tag(number: u8) -> Epc {
    Epc::from_bytes(&[0xE2, number])
}

fn spec(json: &str) -> Spec {
    serde_json::from_str(json).unwrap()
}

/// `0-1000 duration [1, 2]`: the times, why the cycle ended, and the tags of each report.
fn summary(report: &Report) -> String {
    let sets = report.reports.iter().map(|set| {
        let members = set.groups.iter().flat_map(|group| &group.members);
        format!(
            " {:?}",
            members.map(|epc| epc.bytes()[1]).collect::<Vec<_>>()
        )
    });
    let [start, end] = [report.start, report.end].map(|time| time.micros() / 1000);
    format!(
        "{start}-{end} {}{}",
        report.termination.condition,
        sets.collect::<String>()
    )
}
