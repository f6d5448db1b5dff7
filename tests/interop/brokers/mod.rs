//! Outputs and sources against Mosquitto and nats-server.

mod cluster;
mod mqtt;
mod nats;

use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::http::Served;
use crate::support::{Folder, Running, eventually};

/// A site that takes outside events over HTTP, and detects each `scan`.
const SCANS: &str = r#"
[site]
name = "north"
state_dir = "state"

[ordering]
max_lateness = "50ms"

[api]
listen = "127.0.0.1:0"
time = "arrival"

[[rule]]
name = "scanned"
when = "event(scan, n)"
"#;

/// Starts a server in the folder, and waits until it listens on `port`.
fn serve(folder: &Folder, program: &str, arguments: &[&str], port: u16) -> Running {
    let server = Running::start(
        Command::new(program)
            .args(arguments)
            .current_dir(folder.path("")),
    );
    eventually(|| TcpStream::connect(("127.0.0.1", port)).ok())
        .unwrap_or_else(|| panic!("{}", server.stderr()));
    server
}

fn post_scans(daemon: &Served, numbers: std::ops::Range<u32>) {
    for n in numbers {
        assert_eq!(
            daemon
                .post_events(&json!({"event": "scan", "n": n}).to_string())
                .json()["accepted"],
            1
        );
    }
}

fn numbers(detections: &[Value]) -> Vec<u32> {
    detections
        .iter()
        .map(|record| record["bindings"]["n"].as_str().unwrap().parse().unwrap())
        .collect()
}

/// Writes a self-signed certificate for 127.0.0.1 as `cert.pem`, and its key as `key.pem`.
fn write_certificate(folder: &Folder) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    folder.write("cert.pem", made.cert.pem());
    folder.write("key.pem", made.signing_key.serialize_pem());
}
