//! Each kind of output, against a real far end.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::support::http::{API, Served};
use crate::support::receiver::{Receiver, numbers, stale_events};
use crate::support::{Folder, Running, eventually, free_port, records, tagwarden};

const RUN: [&str; 3] = ["run", "--config", "site.toml"];

fn site(text: &str) -> Folder {
    Folder::with(&[("site.toml", &format!("{text}{API}"))])
}

fn output(url: &str, keys: &str) -> String {
    format!("[[output]]\nurl = '{url}'\n{keys}\n")
}

fn send(served: &Served, numbers: std::ops::Range<u32>) {
    assert_eq!(served.post_events(&stale_events(numbers)).status, 200);
}

fn read(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap_or_default()
}

#[test]
fn http_posts_batches_in_order_while_another_output_is_dead() {
    let receiver = Receiver::start(0, |_| "204 No Content");
    let dead = Receiver::start(0, |_| "500 Internal Server Error");
    let folder = site(&(output(&dead.url(), "") + &output(&receiver.url(), "batch = 40")));
    let served = Served::start(&folder);
    send(&served, 0..100);

    let received = receiver.wait_for(|records| records.len() == 100);
    assert_eq!(numbers(&received), Vec::from_iter(0..100));
    let posts = receiver.posts();
    let sizes: Vec<_> = posts.iter().map(|post| post.records().len()).collect();
    assert_eq!(sizes, [40, 40, 20]);
    assert!(posts[0].head.contains("content-type: application/x-ndjson"));
    let log = served.daemon.stop().exited(0).stderr;
    assert!(log.contains("answered 500"), "{log}");
    assert!(log.contains("neither delivered nor stored"), "{log}");
}

#[test]
fn only_2xx_acknowledges_and_retry_after_is_obeyed() {
    let mut answers = [
        "429 Too Many Requests\r\nRetry-After: 2",
        "302 Found\r\nLocation: /elsewhere",
        "401 Unauthorized",
    ]
    .into_iter();
    let receiver = Receiver::start(0, move |_| answers.next().unwrap_or("200 OK"));
    let folder = site(&output(&receiver.url(), ""));
    let served = Served::start(&folder);
    send(&served, 0..3);

    assert_eq!(numbers(&receiver.wait_for(|r| !r.is_empty())), [0, 1, 2]);
    let posts = receiver.posts();
    assert!(posts[1].at - posts[0].at >= Duration::from_secs(2));
    assert!(posts.iter().all(|post| post.head.starts_with("POST /in ")));
}

#[test]
fn a_record_that_is_refused_goes_alone_to_the_dead_letters() {
    let receiver = Receiver::start(0, |post| match numbers(&post.records()).contains(&13) {
        true => "422 Unprocessable Entity",
        false => "200 OK",
    });
    let folder = site(&format!(
        "site.state_dir = 'state'\n{}",
        output(&receiver.url(), "name = 'wms'")
    ));
    let served = Served::start(&folder);
    send(&served, 0..50);

    let received = receiver.wait_for(|records| records.len() == 49);
    assert_eq!(numbers(&received), Vec::from_iter((0..13).chain(14..50)));
    let letter: Value = serde_json::from_str(&read(&folder, "state/dead-letters.jsonl")).unwrap();
    assert_eq!(letter["output"], "wms");
    assert_eq!(letter["record"]["event"]["n"], "13");
    assert!(letter["reason"].as_str().unwrap().contains("422"));
}

#[test]
fn secrets_reach_the_receiver_and_nowhere_else() {
    let receiver = Receiver::start(0, |_| "403 Forbidden");
    let unreachable = format!("http://127.0.0.1:{}/in?key=hunter2", free_port());
    let folder = site(
        &[
            output(&receiver.url(), "token_file = 'secret'"),
            output(
                &receiver.url(),
                "username = 'u'\npassword_credential = 'secret'",
            ),
            output(
                &receiver.url(),
                "token_file = 'secret'\ntoken_header = 'X-Key'",
            ),
            output(&unreachable, ""),
        ]
        .concat(),
    );
    folder.write("secret", "\u{FEFF}hunter2\r\n");
    let mut command = tagwarden(RUN);
    command.current_dir(folder.path(""));
    let served = Served::of(Running::start(
        command.env("CREDENTIALS_DIRECTORY", folder.path("")),
    ));
    send(&served, 0..1);

    let basic = "dTpodW50ZXIy";
    for header in [
        "Bearer hunter2",
        &format!("Basic {basic}"),
        "x-key: hunter2",
    ] {
        let has_it = |post: &crate::support::receiver::Post| post.head.contains(header);
        eventually(|| receiver.posts().into_iter().find(has_it)).expect(header);
    }
    served.daemon.wait_for_log("Connection refused");
    let shown = served.get("/status").body + &served.get("/metrics").body;
    assert!(shown.contains(&receiver.url()), "{shown}");
    let shown = shown + &served.daemon.stop().stderr;
    assert!(
        !shown.contains("hunter2") && !shown.contains(basic),
        "{shown}"
    );
}

#[test]
fn a_secret_that_cannot_be_read_stops_the_start() {
    let folder = site(&output(
        "http://127.0.0.1:9/",
        "token_file = 'absent.token'",
    ));
    assert!(folder.run(RUN).exited(2).stderr.contains("absent.token"));
}

#[test]
fn https_checks_the_server_and_shows_a_client_certificate() {
    let [server, client, stranger] = ["127.0.0.1", "client", "stranger"]
        .map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    #[allow(deprecated, reason = "it is the provider that the daemon uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut clients = rustls::RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let verifier = rustls::server::WebPkiClientVerifier::builder_with_provider(
        clients.into(),
        provider.clone(),
    );
    let key = server.signing_key.serialize_der().try_into().unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![server.cert.der().clone()], key);
    let tls = Arc::new(tls.unwrap());
    let secure = move |stream| {
        rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), stream)
    };
    let receiver = Receiver::wrapped(0, secure, |_| "200 OK");

    let outputs = ["server", "stranger"].map(|trusted| {
        let keys = format!("ca_file = '{trusted}.pem'\ncert_file = 'c.pem'\nkey_file = 'c.key'");
        output(
            &format!("https://127.0.0.1:{}/{trusted}", receiver.port),
            &keys,
        )
    });
    let folder = site(&outputs.concat());
    folder.write("server.pem", server.cert.pem());
    folder.write("stranger.pem", stranger.cert.pem());
    folder.write("c.pem", client.cert.pem());
    folder.write("c.key", client.signing_key.serialize_pem());
    let served = Served::start(&folder);
    send(&served, 0..1);

    receiver.wait_for(|records| !records.is_empty());
    let complaint = served.daemon.wait_for_log("invalid peer certificate");
    assert!(complaint.contains("/stranger"), "{complaint}");
    let posts = receiver.posts();
    assert!(
        posts
            .iter()
            .all(|post| post.head.starts_with("POST /server"))
    );
}

#[test]
fn files_rotate_and_hold_only_what_was_selected() {
    let folder = site(
        &[
            output("file:logs/late.jsonl", "rotate_size = '4kB'\nbatch = 5"),
            output("file:health.jsonl", "records = ['health']"),
        ]
        .concat(),
    );
    let served = Served::start(&folder);
    send(&served, 0..60);
    served.daemon.stop().exited(0);

    let older = (1..10).rev().map(|age| format!("logs/late.jsonl.{age}"));
    let names = older.chain(["logs/late.jsonl".into()]);
    let files: Vec<_> = names.map(|name| read(&folder, &name)).collect();
    assert!(files.iter().all(|file| file.len() <= 4000));
    assert_eq!(
        numbers(&records(&files.concat(), "late")),
        Vec::from_iter(0..60)
    );
    // The daemon may have had time to warn of the late events.
    let health = read(&folder, "health.jsonl");
    assert_eq!(records(&health, "health").len(), health.lines().count());
}

#[test]
fn tcp_repeats_what_a_peer_left_unread_and_no_more() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let accept = || eventually(|| listener.accept().ok()).unwrap().0;
    let take = |count| {
        let lines = BufReader::new(accept()).lines().take(count);
        let lines: Vec<_> = lines.map(Result::unwrap).collect();
        numbers(&records(&lines.join("\n"), "late"))
    };
    let folder = site(&output(
        &format!("tcp://{}", listener.local_addr().unwrap()),
        "",
    ));
    let served = Served::start(&folder);

    send(&served, 0..2);
    assert_eq!(take(2), [0, 1]);
    send(&served, 2..4);
    accept().peek(&mut [0]).unwrap();
    send(&served, 4..5);
    assert_eq!(take(3), [2, 3, 4]);
}

#[test]
fn a_full_outbox_is_reported_to_the_other_outputs() {
    let dead = Receiver::start(0, |_| "503 Service Unavailable");
    let folder = site(&format!(
        "outbox.max_size = '30kB'\n{}{}",
        output(&dead.url(), "name = 'wms'"),
        output("stdout:", "records = ['health']")
    ));
    let served = Served::start(&folder);
    send(&served, 0..1000);
    let health = served.daemon.wait_for_records("health", |r| !r.is_empty());
    let reason = health[0]["reason"].as_str().unwrap();
    assert!(reason.contains("outbox is full") && reason.contains("`wms`"));
}

#[test]
fn the_daemon_ends_when_nothing_reads_its_only_output() {
    let reader = format!(
        "reader = [{{ name = 'a', address = '127.0.0.1:{}' }}]",
        free_port()
    );
    let folder = Folder::with(&[("site.toml", &reader)]);
    let (unread, stdout) = std::io::pipe().unwrap();
    drop(unread);
    let mut command = tagwarden(RUN);
    command.current_dir(folder.path("")).stderr(Stdio::null());
    let mut daemon = command.stdout(stdout).spawn().unwrap();
    let status = eventually(|| daemon.try_wait().unwrap());
    let _ = daemon.kill();
    daemon.wait().unwrap();
    assert!(status.unwrap().success());
}
