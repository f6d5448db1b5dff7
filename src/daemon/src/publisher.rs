//! Hands what the engine has made to all but the outbox: readers, observers, ALE clients and watchers.

use tagwarden_engine::Outcome;

use super::Handle;
use super::observer::Observer;
use super::readers::Routes;

pub struct Publisher {
    handle: Handle,
    routes: Routes,
    pub observers: Vec<Box<dyn Observer>>,
    published: u64,
}

impl Publisher {
    pub fn new(handle: &Handle, routes: Routes) -> Self {
        Self {
            handle: handle.clone(),
            routes,
            observers: Vec::new(),
            published: 0,
        }
    }

    /// Takes out the orders for readers, which need no commit.
    pub fn order(&self, outcome: &mut Outcome) {
        self.routes.send(outcome.outputs.drain(..));
    }

    /// For what has just been committed.
    pub fn publish(&mut self, mut outcome: Outcome) {
        self.order(&mut outcome);
        super::alarms::log(&outcome.records);
        for observer in &mut self.observers {
            observer.records(&outcome.records);
        }
        self.handle.tell_clients(outcome.ale);
        let serial = self.published;
        self.published += outcome.records.len() as u64;
        self.handle.publish(serial, outcome.records);
    }
}
