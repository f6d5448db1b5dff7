//! Lines on their way to a thread that writes them, so that a log that nobody reads holds up nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use super::line::Line;

const MOST_LINES: usize = 1024;

pub struct Queue {
    lines: SyncSender<Line>,
    unwritten: Arc<AtomicUsize>,
    pub dropped: u64,
}

impl Queue {
    pub fn start(write: impl Fn(&Line) + Send + 'static) -> std::io::Result<Self> {
        let (lines, waiting) = mpsc::sync_channel(MOST_LINES);
        let unwritten = Arc::<AtomicUsize>::default();
        let count = Arc::clone(&unwritten);
        std::thread::Builder::new()
            .name("log".into())
            .spawn(move || {
                for line in waiting {
                    write(&line);
                    count.fetch_sub(1, Ordering::Relaxed);
                }
            })?;
        Ok(Self {
            lines,
            unwritten,
            dropped: 0,
        })
    }

    pub fn push(&mut self, line: Line) {
        self.unwritten.fetch_add(1, Ordering::Relaxed);
        if self.lines.try_send(line).is_err() {
            self.unwritten.fetch_sub(1, Ordering::Relaxed);
            self.dropped += 1;
        }
    }

    /// Gives the last lines a moment to be written.
    pub fn finish(&self) {
        const PATIENCE: Duration = Duration::from_secs(2);

        let began = Instant::now();
        while self.unwritten.load(Ordering::Relaxed) > 0 && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
