//! Simulated readers, in a process of their own or in the test's.

use std::sync::{Arc, Mutex};

use tagwarden_model::Level;
use tagwarden_sim::{Desk, Field, Happening, News, Quirk, ReaderPlan, Simulation, Vendor};

use super::{Running, tagwarden};

/// Starts `tagwarden simulate` on free ports, and returns it with the addresses of its readers.
pub fn simulate<'a>(
    readers: usize,
    args: impl IntoIterator<Item = &'a str>,
) -> (Running, Vec<String>) {
    let simulator = Running::start(tagwarden(["simulate", "--listen", "127.0.0.1:0"]).args(args));
    let listening = simulator.wait_for_records("listening", |lines| lines.len() == readers);
    let addresses = listening
        .iter()
        .map(|line| line["address"].as_str().unwrap().into());
    (simulator, addresses.collect())
}

/// An LLRP reader whose tags the test lays down, takes away and inspects. Dropping it stops it.
pub struct DeskReader {
    pub address: String,
    pub desk: Desk,
    outputs: Arc<Mutex<Vec<(u16, Level)>>>,
    _running: (Simulation, tokio::runtime::Runtime),
}

impl DeskReader {
    pub fn start(antennas: u16, vendor: Vendor, quirks: &[Quirk]) -> Self {
        let (desk, outputs) = (Desk::new(antennas), Arc::new(Mutex::new(Vec::new())));
        let changes = Arc::clone(&outputs);
        let mut simulation = Simulation::new(move |_, news| {
            if let News::Reader {
                happening: Happening::Output { port, level },
                ..
            } = news
            {
                changes.lock().unwrap().push((port, level));
            }
        });
        let plan = ReaderPlan {
            vendor,
            switches: quirks.iter().map(|&quirk| quirk.into()).collect(),
            ..ReaderPlan::new("desk", Field::Desk(desk.clone()))
        };
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let address = runtime.block_on(simulation.listen(plan, ([127, 0, 0, 1], 0).into(), None));
        Self {
            address: address.unwrap().to_string(),
            desk,
            outputs,
            _running: (simulation, runtime),
        }
    }

    /// Every change of an output so far.
    pub fn outputs(&self) -> Vec<(u16, Level)> {
        self.outputs.lock().unwrap().clone()
    }
}
