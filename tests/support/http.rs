//! A daemon with a listener, and a client that sends just what it is told to.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{Folder, Running, eventually};

/// Put this at the end of a site to have it listen on a free port.
pub const API: &str = "\n[api]\nlisten = \"127.0.0.1:0\"\n";

pub struct Served {
    pub daemon: Running,
    /// Host and port.
    pub address: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    pub fn read(mut stream: impl Read) -> Self {
        let mut bytes = Vec::new();
        // A server that has refused a body may reset the connection after its answer.
        let _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("an HTTP answer");
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl Served {
    /// Runs the folder's `site.toml`.
    pub fn start(folder: &Folder) -> Self {
        Self::of(folder.start(["run", "--config", "site.toml"]))
    }

    pub fn of(daemon: Running) -> Self {
        let line = daemon.wait_for_log("serving the status page");
        let address = line.split('/').nth(2).unwrap().to_owned();
        Self { daemon, address }
    }

    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.address).unwrap()
    }

    /// `line` is a method and a target, and each of the `headers` is `Name: value`.
    pub fn request(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        let mut stream = self.connect();
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let length = body.len();
        let request = format!("{line} HTTP/1.0\r\nContent-Length: {length}\r\n{headers}\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        Answer::read(stream)
    }

    pub fn get(&self, target: &str) -> Answer {
        self.request(&format!("GET {target}"), &[], "")
    }

    pub fn post_events(&self, body: &str) -> Answer {
        self.request("POST /events", &[], body)
    }

    /// Waits until a trouble whose message holds `text` has a warning, a metric, a log line and, on
    /// stdout, a `health` record.
    #[track_caller]
    pub fn wait_until_shown(&self, kind: &str, text: &str) {
        let has_text = |value: &Value| value.as_str().is_some_and(|it| it.contains(text));
        let status = self.wait_for("/status", |status| {
            let mut warnings = status["warnings"].as_array().unwrap().iter();
            warnings.any(|it| it["kind"] == kind && has_text(&it["message"]))
        });
        assert_eq!(status["state"], "degraded");
        let (metric, metrics) = (
            format!("tagwarden_troubles{{kind=\"{kind}\"}} "),
            self.get("/metrics").body,
        );
        assert!(metrics.contains(&metric) && !metrics.contains(&format!("{metric}0")));
        self.daemon.wait_for_log(text);
        self.daemon.wait_for_records("health", |all| {
            all.iter()
                .any(|it| it["state"] == "degraded" && has_text(&it["reason"]))
        });
    }

    #[track_caller]
    /// But for the stale events that tests make records with.
    pub fn wait_until_ok(&self) {
        self.wait_for("/status", |status| {
            let warnings = status["warnings"].as_array().unwrap();
            status["state"] == "ok" || warnings.len() == 1 && warnings[0]["kind"] == "lateness"
        });
    }

    /// The most memory that the daemon has had, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.daemon.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let line = line.unwrap_or_else(|| panic!("the daemon has died\n{}", self.daemon.stderr()));
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }

    /// Asks until the JSON answer is `ready`.
    #[track_caller]
    pub fn wait_for(&self, target: &str, ready: impl Fn(&Value) -> bool) -> Value {
        eventually(|| Some(self.get(target).json()).filter(&ready))
            .unwrap_or_else(|| panic!("{target} stayed at {}", self.get(target).body))
    }
}
