//! `tagwarden replay`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tagwarden_engine::Input;
use tagwarden_ingest::files::{self, Faults, Position};
use tagwarden_model::Record;
use tagwarden_output::Printer;

use super::ConfigArg;
use crate::playback::Playback;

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
    /// Name each column of a CSV file whose header is missing or not understood, with `-` for one
    /// to leave out, as in date,time,-,epc,antenna,rssi
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    columns: Vec<String>,
    /// Stop where the inputs end, rather than let the rules' timers run out
    #[arg(long)]
    stop_at_end: bool,
}

/// So many inputs are read before any is played, so that the code for the one and for the other take
/// turns in the processor's cache less often.
const BATCH: usize = 64;

const BATCHES_PER_PROGRESS_UPDATE: usize = 64;

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = Arc::new(args.config.load()?);
    let progress = Progress::new();
    let bar = progress.bar.clone();
    let faults = Faults::new(move |message| bar.suspend(|| super::say(message)));
    let mut arrivals = files::open_with_columns(
        &args.inputs,
        &args.columns,
        &site,
        &faults,
        &progress.position,
    )?;

    let mut printer = Printer::new(&site);
    let mut playback = Playback::new(site);
    // Records that go to a terminal too must be written around the progress bar.
    let is_terminal = io::stdout().is_terminal();
    let mut print = |records: &[Record]| {
        let print = |printer: &mut Printer| records.iter().try_for_each(|it| printer.print(it));
        if is_terminal && !records.is_empty() {
            (progress.bar).suspend(|| print(&mut printer).and_then(|()| printer.flush()))
        } else {
            print(&mut printer)
        }
    };
    let mut batch = Vec::with_capacity(BATCH);
    for count in 0.. {
        arrivals.fill(&mut batch, BATCH);
        let is_last = batch.len() < BATCH;
        playback.take_all(&mut batch, &mut print)?;
        if is_last {
            break;
        }
        if count % BATCHES_PER_PROGRESS_UPDATE == 0 {
            progress.update();
        }
    }
    let last = if args.stop_at_end {
        Input::EndOfData
    } else {
        Input::End
    };
    playback.finish(last, &mut print)?;
    printer.flush()?;
    let (count, end) = (
        playback.engine.stats().detections_after_end,
        playback.engine.now(),
    );
    if count > 0 {
        let detections = if count == 1 {
            "detection".into()
        } else {
            format!("{count} detections")
        };
        progress.bar.suspend(|| {
            super::say(format_args!(
                "note: the inputs end at {end}. The last {detections} came later, from timers that ran on \
                 as if nothing more had happened; --stop-at-end leaves those out"
            ));
        });
    }
    faults.verdict()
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
