//! `tagwarden replay`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tagwarden_engine::{Arrival, Input};
use tagwarden_engine::{Engine, Outcome};
use tagwarden_ingest::files::{self, Faults, Position};
use tagwarden_model::Span;
use tagwarden_output::Printer;

use super::ConfigArg;

/// Run files through the engine on their own clock, as fast as it can
///
/// Records go to stdout. No reader, output or stored state is touched. A row that cannot be used
/// is reported and left out, and the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Read logs, outside events, recordings or LLRP captures, merged by time; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

/// A longer gap between inputs is crossed in steps, so that its records need not fit in memory.
const LONGEST_STEP: Span = Span::from_secs(60);

const INPUTS_PER_PROGRESS_UPDATE: usize = 4096;

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = Arc::new(args.config.load()?);
    let progress = Progress::new();
    let bar = progress.bar.clone();
    let faults = Faults::new(move |message| bar.suspend(|| super::say(message)));
    let arrivals = files::open_all(&args.inputs, &site, &faults, &progress.position)?;

    let mut replay = Replay {
        printer: Printer::new(&site),
        engine: Engine::new(site),
        outcome: Outcome::default(),
        bar_among_records: io::stdout().is_terminal().then(|| progress.bar.clone()),
    };
    for (count, arrival) in arrivals.enumerate() {
        replay.cross_gap_before(&arrival)?;
        replay.handle(arrival)?;
        if count % INPUTS_PER_PROGRESS_UPDATE == 0 {
            progress.update();
        }
    }
    let (at, input) = (replay.engine.now(), Input::End);
    replay.handle(Arrival { at, input })?;
    replay.printer.flush()?;
    faults.verdict()
}

struct Replay {
    engine: Engine,
    outcome: Outcome,
    printer: Printer,
    /// The progress bar, if records go to a terminal too and so must be written around it.
    bar_among_records: Option<ProgressBar>,
}

impl Replay {
    #[inline]
    fn handle(&mut self, arrival: Arrival) -> io::Result<()> {
        self.engine.handle(arrival, &mut self.outcome);
        let (records, printer) = (&self.outcome.records, &mut self.printer);
        let print =
            |printer: &mut Printer| records.iter().try_for_each(|record| printer.print(record));
        match &self.bar_among_records {
            Some(bar) if !records.is_empty() => {
                bar.suspend(|| print(printer).and_then(|()| printer.flush()))?;
            }
            _ => print(printer)?,
        }
        self.outcome.records.clear();
        self.outcome.outputs.clear();
        self.outcome.ale.clear();
        Ok(())
    }

    #[inline]
    fn cross_gap_before(&mut self, next: &Arrival) -> io::Result<()> {
        while next.at - self.engine.now() > LONGEST_STEP {
            let before = self.engine.now();
            match self.engine.deadline() {
                Some(at) if at < next.at => self.handle(Arrival {
                    at,
                    input: Input::Tick,
                })?,
                _ => break,
            }
            // An engine that a recording has stopped takes no ticks.
            if self.engine.now() == before {
                break;
            }
        }
        Ok(())
    }
}

/// A bar on stderr, if that is a terminal and the replay takes a while.
struct Progress {
    bar: ProgressBar,
    position: Position,
}

impl Progress {
    const PATIENCE: Duration = Duration::from_millis(500);

    fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
        Self {
            bar: ProgressBar::hidden().with_style(style.expect("the template is valid")),
            position: Position::default(),
        }
    }

    fn update(&self) {
        if self.bar.elapsed() < Self::PATIENCE {
            return;
        }
        if self.bar.length().is_none() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        let done = self.position.done();
        self.bar.set_length(self.position.total().max(done));
        self.bar.set_position(done);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
