//! Outputs and sources against Mosquitto and nats-server.

mod cluster;
mod mqtt;
mod mqtt_faults;
mod nats;
mod nats_faults;
mod readers;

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

/// An output for detections, beside stdout for `health` records.
fn output(url: &str, keys: &str) -> String {
    format!(
        "[[output]]\nname = 'broker'\nurl = '{url}'\nrecords = ['detection']\n{keys}\n[[output]]\nurl = 'stdout:'\nrecords = ['health']\n"
    )
}

fn start(folder: &Folder, tables: &str) -> Served {
    folder.write("site.toml", format!("{SCANS}{tables}"));
    Served::start(folder)
}

fn scan(n: u32, padding: usize) -> String {
    json!({"event": "scan", "n": n, "note": "x".repeat(padding)}).to_string()
}

/// Passes connections on to a port, and what clients send at 25 kB a second. Returns its own port.
fn slow_link(to: u16) -> u16 {
    use std::io::{Read, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", to)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    let mut piece = [0; 2500];
                    while let Ok(length @ 1..) = from.read(&mut piece)
                        && to.write_all(&piece[..length]).is_ok()
                    {
                        std::thread::sleep(std::time::Duration::from_micros(40 * length as u64));
                    }
                    to.shutdown(std::net::Shutdown::Both)
                });
            }
        }
    });
    port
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
