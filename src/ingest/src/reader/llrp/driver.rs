//! One LLRP connection from start to end: open it, set the reader up, and read.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail};
use llrp::client::{AccessId, Description, Error, Event, Inventory, Warning};
use tagwarden_model::{Accessed, ReaderOrder, Signal};
use tagwarden_site::{Endpoint, HexId, Reader};
use tagwarden_system::clock::now;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::link::instant;
use super::listen::{Inbound, PortClaim};
use super::settings::settings_of;
use super::stall::{self, Outcome};
use super::{Link, Translator, accessed_of, dial, log, request_of};
use crate::reader::AccessRequest;
use crate::reader::facts::{add_bad_frames, set_ports};
use crate::reader::task::{Driver, Task};

/// How long a reader that dials in may take before it is said to be down.
const CALL_PATIENCE: Duration = Duration::from_secs(10);

pub struct LlrpDriver {
    reader: Reader,
    may_write: bool,
    translator: Translator,
    /// Who waits for each access that the connection's client has.
    accesses: BTreeMap<AccessId, oneshot::Sender<Accessed>>,
    /// The port that the reader dials, once that is open.
    claim: Option<PortClaim>,
    /// A silent connection. The reader is down, and may yet deliver what it has written to it.
    stalled: Option<Link>,
    warnings: log::Warnings,
}

impl Driver for LlrpDriver {
    async fn connect_and_read(&mut self, task: &mut Task) -> Result<(), String> {
        self.translator.stopped(&mut task.inputs);
        let outcome = self.run_connection(task).await;
        self.translator.flush(&mut task.inputs);
        let was_garbled = matches!(&outcome, Err(error) if error.is::<llrp::CodecError>());
        let bad_frames = self.translator.take_bad_frames() + u64::from(was_garbled);
        add_bad_frames(&self.reader.name, bad_frames);
        outcome.map_err(|error| log::reason(&error))
    }

    fn is_listening(&self) -> bool {
        self.claim.is_some() || self.stalled.is_some()
    }
}

impl LlrpDriver {
    pub fn new(reader: Reader, may_write: bool) -> Self {
        Self {
            may_write,
            translator: Translator::new(reader.name.clone()).reading(reader.read),
            accesses: BTreeMap::new(),
            claim: None,
            stalled: None,
            warnings: log::Warnings::default(),
            reader,
        }
    }

    /// Throughout, `Ok` with no link means that the task has been asked to stop.
    async fn run_connection(&mut self, task: &mut Task) -> anyhow::Result<()> {
        let link = match self.stalled.take() {
            Some(link) => Some(self.outlast_stall(link, task).await?),
            None => self.connect(task).await?,
        };
        let Some(mut link) = link else {
            return Ok(());
        };
        let outcome = self.read(&mut link, task).await;
        if link.client.is_stalled() && matches!(&outcome, Err(error) if error.is::<Error>()) {
            self.stalled = Some(link);
            return outcome;
        }
        if outcome.is_ok() {
            while let Ok(order) = task.orders.try_recv() {
                obey(order, &mut link, task);
            }
            for port in task.outputs.pulsing() {
                link.client.set_output(port, false, instant());
            }
        }
        // Closing ends the accesses, whose answers so far are worth having.
        link.client.close(instant());
        while let Some(event) = link.client.poll_event() {
            if let Event::Accessed(id, outcome) = event {
                self.finish_access(id, *outcome, &link);
            }
        }
        link.close(|frame, arrival| self.translator.frame(frame, arrival, &mut task.inputs))
            .await;
        outcome
    }

    async fn connect(&mut self, task: &mut Task) -> anyhow::Result<Option<Link>> {
        let address = match self.reader.endpoint.clone() {
            Endpoint::Dial(to) => {
                let dialled = task.meanwhile(Box::pin(dial(&to))).await.transpose()?;
                return Ok(dialled.map(|(link, _)| {
                    self.translator.opened(link.opened);
                    link
                }));
            }
            Endpoint::Listen(address) => address,
            Endpoint::Awaited(_) => bail!("an LLRP reader needs `address` or `listen`"),
        };
        let mut claim = self
            .claim
            .take()
            .map_or_else(|| PortClaim::open(address, self.reader.id.clone()), Ok)?;
        let called = task
            .meanwhile(timeout(CALL_PATIENCE, claim.connections.recv()))
            .await;
        self.claim = Some(claim);
        let Some(called) = called else {
            return Ok(None);
        };
        let inbound = called.ok().flatten().with_context(|| {
            format!("the reader has not dialled {address}; check that it is set to connect to this machine")
        })?;
        self.take_over(inbound, task).map(Some)
    }

    async fn outlast_stall(&mut self, link: Link, task: &mut Task) -> anyhow::Result<Link> {
        let successor = async {
            if let Endpoint::Dial(to) = &self.reader.endpoint {
                return Box::pin(stall::redial(to)).await;
            }
            if let Some(claim) = &mut self.claim
                && let Some(inbound) = claim.connections.recv().await
            {
                return inbound;
            }
            std::future::pending().await
        };
        match stall::outlast(link, successor, &mut self.translator, task).await? {
            Outcome::Kept(link) => Ok(link),
            Outcome::Replaced(inbound) => self.take_over(inbound, task),
        }
    }

    fn take_over(&mut self, mut inbound: Inbound, task: &mut Task) -> anyhow::Result<Link> {
        self.translator.opened(inbound.link.opened);
        for (frame, arrival) in &inbound.frames {
            self.translator.frame(frame, *arrival, &mut task.inputs);
        }
        if let (false, Some(&(_, since))) = (inbound.is_whole, inbound.frames.last()) {
            task.signal(Signal::Overflow { since });
        }
        self.start(&inbound.description, &mut inbound.link)?;
        Ok(inbound.link)
    }

    async fn read(&mut self, link: &mut Link, task: &mut Task) -> anyhow::Result<()> {
        let stopped = task.stop.clone().cancelled_owned();
        tokio::pin!(stopped);
        let mut turned = Ok(());
        loop {
            // The client's reason, such as "in use", is better than the hang-up that follows it.
            while let Some(event) = link.client.poll_event() {
                self.handle(event, link, task)?;
            }
            add_bad_frames(&self.reader.name, self.translator.take_bad_frames());
            task.forward();
            std::mem::replace(&mut turned, Ok(()))?;
            if !(task.is_up() && self.accesses.is_empty()) {
                task.pace.hurry();
            }
            let hold = self
                .translator
                .deadline()
                .map(|deadline| Duration::from(deadline - now()));
            tokio::select! {
                biased;
                () = &mut stopped => return Ok(()),
                Some(order) = task.orders.recv() => obey(order, link, task),
                Some(request) = task.accesses.recv() => self.begin_access(request, link, task),
                () = task.queue.advance() => {}
                outcome = link.translate(&mut self.translator, &mut task.inputs) => turned = outcome,
                () = async { sleep(hold.unwrap_or_default()).await }, if hold.is_some() => {
                    self.translator.flush(&mut task.inputs);
                }
            }
        }
    }

    fn handle(&mut self, event: Event, link: &mut Link, task: &mut Task) -> anyhow::Result<()> {
        match event {
            Event::Described(description) => self.start(&description, link)?,
            Event::Started(inventory) => self.came_up(&inventory, link, task),
            Event::Warning(warning) => {
                self.warnings.log(&self.reader.name, &warning, now());
                if matches!(warning, Warning::TagsFallSilent(_)) {
                    task.signal(Signal::Degraded {
                        reason: warning.to_string(),
                    });
                }
            }
            Event::Accessed(id, outcome) => self.finish_access(id, *outcome, link),
            Event::Stalled(silence) => bail!(Error::Silent(silence)),
            Event::Closed(outcome) => outcome?,
            _ => {}
        }
        Ok(())
    }

    fn begin_access(&mut self, request: AccessRequest, link: &mut Link, task: &Task) {
        if !task.is_up() {
            task.refuse(request);
        } else if !request.reply.is_closed() {
            let id = link.client.access(request_of(&request.access), instant());
            self.accesses.insert(id, request.reply);
        }
    }

    fn finish_access(&mut self, id: AccessId, outcome: llrp::client::Accessed, link: &Link) {
        if let Some(reply) = self.accesses.remove(&id) {
            // Whoever asked may have gone.
            let _ = reply.send(accessed_of(outcome, link.number));
        }
    }

    fn start(&mut self, description: &Description, link: &mut Link) -> anyhow::Result<()> {
        match (
            &self.reader.id,
            description.id().map(|id| HexId(id.to_vec())),
        ) {
            (Some(wanted), Some(id)) if id != *wanted => {
                bail!("this is another reader: its id is {id}, not {wanted}")
            }
            (Some(_), None) => bail!("the reader does not give its id; leave `id` out"),
            _ => {}
        }
        set_ports(&self.reader.name, Some(description.antenna_count()));
        self.note_round_trip(link);
        let settings = settings_of(&self.reader, description, self.may_write);
        link.client.start(settings, instant());
        Ok(())
    }

    fn came_up(&mut self, inventory: &Inventory, link: &mut Link, task: &mut Task) {
        self.note_round_trip(link);
        task.came_up();
        log::started(&self.reader, inventory, self.translator.clock_error());
        let ports: Vec<u16> = inventory.antennas.iter().map(|&(port, _)| port).collect();
        let mut missing = self.reader.radio.antennas.clone();
        missing.retain(|port| !ports.contains(port));
        self.translator.started(ports, &missing, &mut task.inputs);
        for (port, level) in task.outputs.levels(now()) {
            link.client.set_output(port, level, instant());
        }
    }

    fn note_round_trip(&mut self, link: &Link) {
        self.translator
            .set_round_trip(link.client.round_trip().unwrap_or_default().into());
    }
}

fn obey(order: ReaderOrder, link: &mut Link, task: &mut Task) {
    match order {
        ReaderOrder::SetOutput(change) => {
            let level = task.outputs.order(&change, now());
            if task.is_up() {
                link.client.set_output(change.port, level, instant());
            }
        }
    }
}
