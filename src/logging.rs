//! Where log lines go.

use std::io::{IsTerminal, stderr};

/// Sends the log to stderr.
pub fn init() {
    tracing_subscriber::fmt()
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal())
        .with_target(false)
        .init();
}
