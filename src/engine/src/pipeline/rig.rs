//! An engine on a virtual clock, for the tests of its stages. Times are in milliseconds.

use serde_json::Value;
use tagwarden_model::json::ToJson;
use tagwarden_model::{Event, Time};
use tagwarden_model::{Fact, Name, OutsideEvent};
use tagwarden_site::Site;

use super::{Engine, Outcome};
use crate::{Arrival, Input};

/// Runs two engines. One is ticked at each of its deadlines. The other is never ticked, and is
/// saved and restored before each input. Both must give the same records and orders.
pub struct Rig {
    pub engine: Engine,
    pub outcome: Outcome,
    /// When each of the outcome's orders was given.
    pub order_times: Vec<Time>,
    twin: Engine,
    twin_outcome: Outcome,
}

impl Rig {
    pub fn new(config: &str) -> Self {
        let site = Site::of(config);
        Self {
            engine: Engine::new(site.clone()),
            outcome: Outcome::default(),
            order_times: Vec::new(),
            twin: Engine::new(site),
            twin_outcome: Outcome::default(),
        }
    }

    #[track_caller]
    pub fn input(&mut self, at: i64, input: Input) {
        let at = Time::from_millis(at);
        while let Some(due) = self.engine.deadline().filter(|&due| due < at) {
            self.handle(due, Input::Tick);
        }
        self.handle(at, input.clone());
        self.twin = self.twin.saved_and_restored();
        (self.twin).handle(Arrival { at, input }, &mut self.twin_outcome);
        assert_eq!(self.outcome.records, self.twin_outcome.records);
        assert_eq!(self.outcome.outputs, self.twin_outcome.outputs);
    }

    fn handle(&mut self, at: Time, input: Input) {
        self.engine.handle(Arrival { at, input }, &mut self.outcome);
        self.order_times.resize(self.outcome.outputs.len(), at);
    }

    /// An outside event that is timed `at`, from the JSON that a sender would post.
    pub fn event(at: i64, json: &Value) -> Event {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string().into(), Name::new)
        };
        let members = json.as_object().unwrap().iter();
        let fields = members.filter(|(key, value)| *key != "event" && !value.is_null());
        let fields = fields.map(|(key, value)| (key.into(), text(value)));
        let event = OutsideEvent::new(text(&json["event"]), fields.collect());
        Event::exact(Time::from_millis(at), Fact::Outside(event))
    }

    #[track_caller]
    pub fn send(&mut self, at: i64, json: &Value) {
        self.send_delayed(at, at, json);
    }

    #[track_caller]
    pub fn send_delayed(&mut self, time: i64, arrival: i64, json: &Value) {
        self.input(arrival, Input::Event(Self::event(time, json).into()));
    }

    #[track_caller]
    pub fn reload(&mut self, at: i64, config: &str) {
        self.input(at, Input::Reload(Site::of(config)));
    }

    /// The records of one type so far, as users see them.
    pub fn records(&self, record_type: &str) -> Vec<Value> {
        let records = self.outcome.records.iter();
        let json = records.map(|record| record.to_json().parse::<Value>().unwrap());
        json.filter(|json| json["type"] == record_type).collect()
    }
}
