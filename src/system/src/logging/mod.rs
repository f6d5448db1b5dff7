//! The log: native fields in the journal under systemd, and plain or JSON lines on stderr otherwise.
//!
//! Every line passes through here, so callers need neither escape users' text nor fear a flood.

mod journal;
mod line;
mod queue;
mod repeats;

use std::io::{IsTerminal, Write, stderr};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use journal::Journald;
use line::{Fields, Line};
use queue::Queue;
use repeats::Repeats;

static LOG: OnceLock<Mutex<Log>> = OnceLock::new();

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Options {
    /// How much to log [default: $TAGWARDEN_LOG_LEVEL, or info]
    #[arg(long, global = true, value_name = "LEVEL")]
    log_level: Option<Level>,
    /// The form of lines on stderr [default: $TAGWARDEN_LOG_FORMAT; else the journal's own under
    /// systemd, and plain elsewhere]
    #[arg(long, global = true, value_name = "FORMAT")]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Plain,
    Json,
}

/// Starts the log, which by default keeps to warnings if `is_quiet`.
/// Fails if the environment holds a setting that means nothing.
pub fn init(options: &Options, is_quiet: bool) -> Result<(), String> {
    let level = match setting(options.log_level, "TAGWARDEN_LOG_LEVEL")? {
        Some(Level::Error) => LevelFilter::ERROR,
        Some(Level::Warn) => LevelFilter::WARN,
        None if is_quiet => LevelFilter::WARN,
        Some(Level::Info) | None => LevelFilter::INFO,
        Some(Level::Debug) => LevelFilter::DEBUG,
        Some(Level::Trace) => LevelFilter::TRACE,
    };
    let sink = match setting(options.log_format, "TAGWARDEN_LOG_FORMAT")? {
        Some(Format::Json) => Sink::Json,
        Some(Format::Plain) => Sink::plain(),
        None => Journald::behind_stderr().map_or_else(Sink::plain, Sink::Journal),
    };
    LOG.get_or_init(|| {
        Mutex::new(Log {
            sink: sink.into(),
            queue: None,
            repeats: Repeats::default(),
        })
    });
    // Libraries retry aloud and may print credentials, and their failures reach us as errors.
    let ours = Targets::new().with_targets([("tagwarden", level), ("llrp", level)]);
    tracing_subscriber::registry()
        .with(ours)
        .with(Collector)
        .init();
    Ok(())
}

fn setting<T: clap::ValueEnum>(flag: Option<T>, variable: &str) -> Result<Option<T>, String> {
    let text = std::env::var(variable).unwrap_or_default();
    if flag.is_some() || text.is_empty() {
        return Ok(flag);
    }
    T::from_str(&text, true).map(Some).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let values: Vec<_> = values.collect();
        let words =
            tagwarden_model::text::alternatives(values.iter().map(|value| value.get_name()));
        format!("{variable} is {text:?}; expected {words}")
    })
}

/// From now on, whoever logs does not wait for the line to be written.
pub fn never_block() -> std::io::Result<()> {
    if let Some(mut log) = log() {
        let sink = Arc::clone(&log.sink);
        log.queue = Some(Queue::start(move |line| sink.write(line))?);
    }
    Ok(())
}

/// How many lines have been dropped because nothing was reading the log.
pub fn dropped_lines() -> u64 {
    log()
        .and_then(|log| Some(log.queue.as_ref()?.dropped))
        .unwrap_or(0)
}

/// Writes the repeats that have been held back for long enough.
pub fn release_repeats() {
    if let Some(mut log) = log() {
        let due = log.repeats.due(Instant::now());
        due.into_iter().for_each(|line| log.write(line));
    }
}

/// Writes every repeat that is still held back.
pub fn finish() {
    if let Some(mut log) = log() {
        let held = log.repeats.drain();
        held.into_iter().for_each(|line| log.write(line));
        log.queue.iter().for_each(Queue::finish);
    }
}

fn log() -> Option<MutexGuard<'static, Log>> {
    Some(LOG.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

struct Log {
    sink: Arc<Sink>,
    queue: Option<Queue>,
    repeats: Repeats,
}

impl Log {
    fn write(&mut self, line: Line) {
        match &mut self.queue {
            Some(queue) => queue.push(line),
            None => self.sink.write(&line),
        }
    }
}

enum Sink {
    Journal(Journald),
    Plain { colour: bool },
    Json,
}

impl Sink {
    fn plain() -> Self {
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self::Plain {
            colour: stderr().is_terminal() && !declined,
        }
    }

    fn write(&self, line: &Line) {
        let text = match self {
            Self::Journal(journal) if journal.send(line).is_ok() => return,
            Self::Journal(_) => line.plain(false),
            Self::Plain { colour } => line.plain(*colour),
            Self::Json => line.json(),
        };
        // There is nowhere left to report a log that cannot be written.
        let _ = stderr().write_all((text + "\n").as_bytes());
    }
}

/// Turns each event, with the fields of the spans around it, into a [`Line`].
struct Collector;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Collector {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        let scope = context.event_scope(event);
        for span in scope.into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(inherited) = span.extensions().get::<Fields>() {
                fields.extend(inherited);
            }
        }
        event.record(&mut fields);
        let line = Line::new(crate::clock::now(), *event.metadata().level(), fields);
        release_repeats();
        if let Some(mut log) = log()
            && let Some(line) = log
                .repeats
                .admit(event.metadata().name(), line, Instant::now())
        {
            log.write(line);
        }
    }
}
