use async_nats::jetstream::{self, Context};

use super::*;
use crate::support::free_port;

const TOKEN: &str = "correct-horse";

fn start_server(folder: &Folder, port: u16, more: &[&str]) -> Running {
    let port_text = port.to_string();
    let arguments = [
        &[
            "-a",
            "127.0.0.1",
            "-p",
            &port_text,
            "-js",
            "-sd",
            "jetstream",
            "--auth",
            TOKEN,
        ],
        more,
    ]
    .concat();
    folder.write("token", TOKEN);
    serve(folder, "nats-server", &arguments, port)
}

fn with_client<T>(port: u16, work: impl AsyncFnOnce(Context) -> T) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = async_nats::ConnectOptions::with_token(TOKEN.into())
            .connect(format!("127.0.0.1:{port}"))
            .await
            .unwrap();
        work(jetstream::new(client)).await
    })
}

/// Everything in the stream that the daemon has made for the subject `north`.
fn stored(port: u16) -> Vec<Value> {
    with_client(port, async |jetstream| {
        let Ok(stream) = jetstream.get_stream("tagwarden-north").await else {
            return Vec::new();
        };
        let mut records = Vec::new();
        for sequence in 1..=stream.cached_info().state.last_sequence {
            records.push(
                serde_json::from_slice(&stream.get_raw_message(sequence).await.unwrap().payload)
                    .unwrap(),
            );
        }
        records
    })
}

#[test]
fn records_wait_for_the_server_and_are_stored_once_in_order() {
    let (folder, port) = (Folder::with(&[("token", TOKEN)]), free_port());
    // Two outputs to one subject send every record twice, as a crash might.
    let output = format!(
        "[[output]]\nurl = 'nats://127.0.0.1:{port}/north'\ntoken_file = 'token'\nrecords = ['detection']\n"
    );
    folder.write("site.toml", format!("{SCANS}{output}{output}"));
    let daemon = Served::start(&folder);
    post_scans(&daemon, 0..40);
    daemon.daemon.wait_for_log("the output is failing");
    let _server = start_server(&folder, port, &[]);
    daemon.wait_for("/status", |status| {
        status["outputs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|output| output["delivered"] == 40)
    });
    assert_eq!(numbers(&stored(port)), Vec::from_iter(0..40));
    assert!(!daemon.daemon.stop().stderr.contains(TOKEN));
}

#[test]
fn a_retraction_is_not_taken_for_a_repeat_of_what_it_retracts() {
    let (folder, port) = (Folder::with(&[]), free_port());
    let _server = start_server(&folder, port, &[]);
    let site = format!(
        "api.listen = '127.0.0.1:0'\nordering.max_lateness = '1h'\n\
         rule = [{{ name = 'r', when = 'not(1m, event(a), event(b))', within = '1m', emit = 'eager' }}]\n\
         output = [{{ url = 'nats://127.0.0.1:{port}/north', token_file = 'token', records = ['detection'] }}]"
    );
    folder.write("site.toml", site);
    let daemon = Served::start(&folder);
    let now = jiff::Timestamp::now().as_millisecond();
    daemon.post_events(&format!(
        "{}\n{}",
        json!({"event": "b", "time": now - 1000}),
        json!({"event": "a", "time": now - 2000})
    ));
    daemon.daemon.stop().exited(0);
    let records = stored(port);
    assert_eq!(
        records
            .iter()
            .map(|record| &record["status"])
            .collect::<Vec<_>>(),
        ["provisional", "retracted"]
    );
    assert_eq!(records[0]["id"], records[1]["id"]);
}

#[test]
fn a_source_loses_and_repeats_nothing_over_crashes() {
    let (folder, port) = (Folder::with(&[]), free_port());
    let _server = start_server(&folder, port, &[]);
    let source = format!(
        "[[source]]\nurl = 'nats://127.0.0.1:{port}/wms.>'\ntoken_file = 'token'\ntime = 'arrival'\n"
    );
    folder.write(
        "site.toml",
        format!("{SCANS}{source}[[output]]\nurl = 'file:out.jsonl'\n"),
    );
    let mut daemon = Served::start(&folder);
    daemon.daemon.wait_for_log("the source is connected");
    for round in 0..3 {
        with_client(port, async |jetstream| {
            for n in round * 100..(round + 1) * 100 {
                jetstream
                    .publish(
                        "wms.dock",
                        json!({"event": "scan", "n": n}).to_string().into(),
                    )
                    .await
                    .unwrap()
                    .await
                    .unwrap();
            }
        });
        drop(daemon);
        daemon = Served::start(&folder);
    }
    let detected = || {
        let text = std::fs::read_to_string(folder.path("out.jsonl")).unwrap_or_default();
        let mut records =
            crate::support::records(&text[..text.rfind('\n').unwrap_or(0)], "detection");
        records.sort_by_key(|record| record["id"].to_string());
        records.dedup();
        let mut numbers = numbers(&records);
        numbers.sort_unstable();
        numbers
    };
    let consumer = async |jetstream: Context| {
        use futures_util::StreamExt;
        let info = jetstream
            .get_stream("tagwarden-wms__")
            .await
            .unwrap()
            .consumers()
            .next()
            .await
            .unwrap()
            .unwrap();
        (info.num_pending, info.num_ack_pending)
    };
    eventually(|| (with_client(port, consumer) == (0, 0)).then_some(()))
        .expect("all is acknowledged");
    daemon.daemon.stop().exited(0);
    assert_eq!(detected(), Vec::from_iter(0..300));
}

#[test]
fn tls_is_checked_against_the_ca_file() {
    let (folder, port) = (Folder::with(&[]), free_port());
    write_certificate(&folder);
    let _server = start_server(
        &folder,
        port,
        &["--tls", "--tlscert", "cert.pem", "--tlskey", "key.pem"],
    );
    let source = |subject| {
        format!(
            "[[source]]\nurl = 'nats://127.0.0.1:{port}/{subject}'\ntoken_file = 'token'\ntls = true\n"
        )
    };
    folder.write(
        "site.toml",
        format!(
            "{SCANS}{}{}ca_file = 'cert.pem'\n",
            source("doubted"),
            source("trusted")
        ),
    );
    let daemon = Served::start(&folder).daemon;
    assert!(
        daemon
            .wait_for_log("the source is connected")
            .contains("/trusted")
    );
    let failure = daemon.wait_for_log("the source is failing");
    assert!(
        failure.contains("/doubted") && failure.contains("certificate"),
        "{failure}"
    );
}
