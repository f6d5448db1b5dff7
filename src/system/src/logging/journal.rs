//! The journal's native protocol: one datagram of `KEY=value` lines for each entry.
//!
//! `journalctl` shows only `MESSAGE` unless asked, so that holds the fields too.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use serde_json::Value;
use tagwarden_model::text::Printable;
use tracing::Level;

use super::line::Line;

pub struct Journald {
    socket: UnixDatagram,
    /// Named for each entry, since the journal may restart.
    path: PathBuf,
}

impl Journald {
    /// The journal, if stderr leads to it. The variable alone proves nothing: children inherit it.
    pub fn behind_stderr() -> Option<Self> {
        let stream = std::env::var("JOURNAL_STREAM").ok()?;
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
        let stderr = stderr.metadata().ok()?;
        if stream != format!("{}:{}", stderr.dev(), stderr.ino()) {
            return None;
        }
        Self::at("/run/systemd/journal/socket".into())
    }

    fn at(path: PathBuf) -> Option<Self> {
        let socket = UnixDatagram::unbound().ok()?;
        Some(Self { socket, path })
    }

    pub fn send(&self, line: &Line) -> io::Result<usize> {
        let priority = match line.level {
            Level::ERROR => "3",
            Level::WARN => "4",
            Level::INFO => "6",
            _ => "7",
        };
        let mut entry = Vec::new();
        add_field(&mut entry, "PRIORITY", priority);
        add_field(&mut entry, "SYSLOG_IDENTIFIER", "tagwarden");
        add_field(&mut entry, "MESSAGE", &line.text());
        for (key, value) in &line.fields {
            let text = match value {
                Value::String(text) => Printable(text).to_string(),
                other => other.to_string(),
            };
            add_field(
                &mut entry,
                &key.to_ascii_uppercase().replace('.', "_"),
                &text,
            );
        }
        self.socket.send_to(&entry, &self.path)
    }
}

/// A value with a line break goes by its length instead.
fn add_field(entry: &mut Vec<u8>, key: &str, value: &str) {
    entry.extend(key.bytes());
    if value.contains('\n') {
        entry.push(b'\n');
        entry.extend((value.len() as u64).to_le_bytes());
    } else {
        entry.push(b'=');
    }
    entry.extend(value.bytes());
    entry.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_several_lines_is_sent_with_its_length() {
        let mut entry = Vec::new();
        add_field(&mut entry, "MESSAGE", "a\nb");
        assert_eq!(entry, b"MESSAGE\n\x03\0\0\0\0\0\0\0a\nb\n");
    }

    #[test]
    fn fields_are_native_and_a_line_break_adds_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let receiver = UnixDatagram::bind(&path).unwrap();
        let fields = serde_json::json!({"reader": "dock\nPRIORITY", "antenna": 2});
        let line = Line::warning("quiet", fields);
        Journald::at(path).unwrap().send(&line).unwrap();

        let mut entry = [0; 512];
        let length = receiver.recv(&mut entry).unwrap();
        assert_eq!(
            str::from_utf8(&entry[..length]).unwrap(),
            "PRIORITY=4\nSYSLOG_IDENTIFIER=tagwarden\n\
             MESSAGE=quiet reader=dock\\nPRIORITY antenna=2\n\
             READER=dock\\nPRIORITY\nANTENNA=2\n"
        );
    }
}
