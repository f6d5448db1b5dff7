//! Runs the binary and watches what it prints.

#![allow(dead_code, reason = "each test crate uses its own part of this")]

pub mod doors;
pub mod pallets;
pub mod receiver;
pub mod simulator;

pub mod door;
pub mod http;
pub mod manual;
mod ports;

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::ports::free_port;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn tagwarden<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tagwarden"));
    command.args(args);
    command
}

/// A file of this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Polls until `look` finds something, or until patience runs out.
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match look() {
            None if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(20)),
            found => return found,
        }
    }
}

/// A scratch folder that commands run in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    /// Runs `tagwarden` to its end.
    pub fn run<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Finished {
        self.start(args).wait()
    }

    pub fn start<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Running {
        Running::start(&mut self.command(args))
    }

    /// `status`, `tail` and `where` find only the daemons of this folder.
    pub fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = tagwarden(args);
        command
            .current_dir(self.0.path())
            .env("TAGWARDEN_RUNTIME_DIR", self.0.path());
        command
    }
}

/// A process that has ended.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}", self.stderr);
        self
    }

    /// The records of one type on stdout.
    pub fn records(&self, record_type: &str) -> Vec<Value> {
        records(&self.stdout, record_type)
    }
}

pub fn records(json_lines: &str, record_type: &str) -> Vec<Value> {
    let parse = |line| {
        serde_json::from_str::<Value>(line).unwrap_or_else(|error| panic!("{error}: {line}"))
    };
    json_lines
        .lines()
        .map(parse)
        .filter(|record| record["type"] == record_type)
        .collect()
}

/// A process in the background, which is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: Arc<Mutex<String>>,
    stderr: Arc<Mutex<String>>,
    collectors: Vec<JoinHandle<()>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let spawned = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (stdout, stderr) = (Arc::default(), Arc::default());
        let collectors = vec![
            collect(child.stdout.take().unwrap(), Arc::clone(&stdout)),
            collect(child.stderr.take().unwrap(), Arc::clone(&stderr)),
        ];
        Self {
            child,
            stdout,
            stderr,
            collectors,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        self.stdout.lock().unwrap().clone()
    }

    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    /// Waits until the records of one type so far satisfy `enough`, and returns them.
    #[track_caller]
    pub fn wait_for_records(
        &self,
        record_type: &str,
        enough: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        eventually(|| Some(records(&self.stdout(), record_type)).filter(|records| enough(records)))
            .unwrap_or_else(|| {
                panic!(
                    "the {record_type} records never came\n{}\n{}",
                    self.stdout(),
                    self.stderr()
                )
            })
    }

    /// Waits for a line on stderr that holds `text`, and returns it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        eventually(|| {
            self.stderr()
                .lines()
                .find(|line| line.contains(text))
                .map(String::from)
        })
        .unwrap_or_else(|| panic!("`{text}` was never logged\n{}", self.stderr()))
    }

    /// Sends a signal such as `TERM`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", self.id())])
            .status()
            .unwrap();
        assert!(sent.success());
    }

    /// Sends SIGTERM and waits for the end.
    pub fn stop(self) -> Finished {
        self.signal("TERM");
        self.wait()
    }

    pub fn wait(mut self) -> Finished {
        let status = eventually(|| self.child.try_wait().unwrap());
        let status = status.unwrap_or_else(|| panic!("the process never ended\n{}", self.stderr()));
        for collector in self.collectors.drain(..) {
            collector.join().unwrap();
        }
        Finished {
            status,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Appends whole lines only, so that a test never parses half a record.
fn collect(pipe: impl Read + Send + 'static, text: Arc<Mutex<String>>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            let mut text = text.lock().unwrap();
            text.push_str(&String::from_utf8_lossy(&line));
            text.push('\n');
        }
    })
}
