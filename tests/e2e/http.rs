use std::io::{Read, Write};
use std::sync::Arc;

use serde_json::json;

use crate::support::http::{API, Answer, Served};
use crate::support::{Folder, eventually};

fn serve(more_api: &str) -> (Folder, Served) {
    let site = format!("{API}{more_api}");
    let folder = Folder::with(&[("site.toml", &site), ("token", "\u{FEFF}sesame\r\n")]);
    let served = Served::start(&folder);
    (folder, served)
}

const OLD_EVENT: &str = r#"{"event": "released", "time": "2020-01-01T00:00:00Z"}"#;

#[test]
fn events_are_counted_and_a_retry_is_harmless() {
    let (_folder, served) = serve("");
    assert_eq!(served.get("/healthz").json(), json!({"status": "ok"}));
    let body = format!("{}\n{OLD_EVENT}\n", r#"{"event": "released", "id": "a"}"#);
    let receipt = served.post_events(&body).json();
    assert_eq!(receipt, json!({"accepted": 2, "duplicates": 0, "late": 1}));
    let receipt = served.post_events(r#"[{"event": "released", "id": "a"}]"#);
    assert_eq!(receipt.json()["duplicates"], 1);
    assert_eq!(served.daemon.stop().exited(0).records("late").len(), 1);
}

#[test]
fn the_senders_clock_can_be_ignored() {
    let (_folder, served) = serve("time = 'arrival'");
    assert_eq!(served.post_events(OLD_EVENT).json()["late"], 0);
}

#[test]
fn one_bad_line_refuses_the_whole_body() {
    let (_folder, served) = serve("");
    let answer = served.post_events("{\"event\": \"a\"}\n{\"event\": \"b\", \"time\": \"soon\"}");
    assert_eq!(answer.status, 400);
    assert!(answer.body.contains("line 2"), "{answer:?}");
    let metrics = served.get("/metrics").body;
    assert!(metrics.contains("\ntagwarden_outside_events_total 0\n"));
    assert_eq!(served.get("/events").status, 405);
    assert_eq!(served.get("/nowhere").status, 404);
}

#[test]
fn another_web_page_can_neither_post_nor_read() {
    let (_folder, served) = serve("");
    for header in [
        "Origin: http://site.example",
        "Host: site.example",
        "Sec-Fetch-Site: cross-site",
    ] {
        for line in ["POST /events", "GET /status", "GET /records"] {
            assert_eq!(served.request(line, &[header], "").status, 403, "{header}");
        }
    }
    assert!(served.get("/").head.contains("default-src 'none'"));
}

#[test]
fn the_token_guards_all_data_and_a_reload_renews_it() {
    let (folder, served) = serve("token_file = 'token'");
    for target in ["/status", "/metrics", "/records", "/graph", "/tag?epc=abcd"] {
        assert_eq!(served.get(target).status, 401, "{target}");
    }
    assert_eq!(served.post_events(OLD_EVENT).status, 401);
    assert_eq!(served.get("/healthz").status, 200);
    let status = |token| {
        let header = format!("Authorization: Bearer {token}");
        served.request("GET /status", &[&header], "").status
    };
    assert_eq!((status("sesame"), status("barley")), (200, 401));

    folder.write("token", "barley");
    served.daemon.signal("HUP");
    assert!(eventually(|| (status("barley") == 200).then_some(())).is_some());
    assert_eq!(status("sesame"), 401);
    assert!(!served.daemon.stderr().contains("sesame"));
}

#[test]
fn a_missing_token_file_is_a_wrong_configuration() {
    let folder = Folder::with(&[("site.toml", &format!("{API}token_file = 'gone'"))]);
    let run = folder.run(["run", "--config", "site.toml"]).exited(2);
    assert!(run.stderr.contains("gone"), "{}", run.stderr);
}

#[test]
fn tls_is_served() {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let folder = Folder::with(&[
        (
            "site.toml",
            &format!("{API}cert_file = 'cert'\nkey_file = 'key'"),
        ),
        ("cert", &identity.cert.pem()),
        ("key", &identity.signing_key.serialize_pem()),
    ]);
    let served = Served::start(&folder);
    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "only one provider is built in")]
    let config = rustls::ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let client = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
    let mut stream = rustls::StreamOwned::new(client.unwrap(), served.connect());
    stream.write_all(b"GET /status HTTP/1.0\r\n\r\n").unwrap();
    let page = format!("https://{}/", served.address);
    assert_eq!(Answer::read(stream).json()["page"], page);
}

#[test]
fn a_large_body_is_taken_and_one_past_the_limit_is_refused_unread() {
    let (_folder, served) = serve("");
    let padded = format!("{}{{\"event\": \"a\"}}", "\n".repeat(3 << 20));
    assert_eq!(served.post_events(&padded).json()["accepted"], 1);
    let mut stream = served.connect();
    let length = (16 << 20) + 1;
    write!(
        stream,
        "POST /events HTTP/1.0\r\nContent-Length: {length}\r\n\r\n"
    )
    .unwrap();
    assert_eq!(Answer::read(stream).status, 413);
}

#[test]
fn idle_connections_are_limited_then_dropped_and_never_lock_the_operator_out() {
    let (folder, served) = serve("");
    let idle: Vec<_> = (0..300).map(|_| served.connect()).collect();
    served.daemon.wait_for_log("too many are open");
    folder.run(["status"]).exited(0);
    for mut stream in idle {
        let patience = std::time::Duration::from_secs(120);
        stream.set_read_timeout(Some(patience)).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(served.get("/healthz").status, 200);
}
