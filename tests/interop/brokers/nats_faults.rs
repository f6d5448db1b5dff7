use async_nats::jetstream::{self, stream};
use futures_util::{FutureExt, StreamExt};

use super::*;
use crate::support::free_port;

struct Nats {
    _server: Running,
    port: u16,
    runtime: tokio::runtime::Runtime,
    client: async_nats::Client,
}

impl Nats {
    fn start(folder: &Folder, settings: &str) -> Self {
        let (port, runtime) = (free_port(), tokio::runtime::Runtime::new().unwrap());
        folder.write(
            "nats.conf",
            format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: js }}\n{settings}"),
        );
        let _server = serve(folder, "nats-server", &["-c", "nats.conf"], port);
        let client = runtime
            .block_on(async_nats::connect(format!("127.0.0.1:{port}")))
            .unwrap();
        Self {
            _server,
            port,
            runtime,
            client,
        }
    }

    fn url(&self, subject: &str) -> String {
        format!("nats://127.0.0.1:{}/{subject}", self.port)
    }

    fn with<T>(&self, work: impl AsyncFnOnce(jetstream::Context) -> T) -> T {
        self.runtime
            .block_on(async { work(jetstream::new(self.client.clone())).await })
    }

    fn make_stream(&self, name: &str, subject: &str, max_message_size: i32) {
        let config = stream::Config {
            name: name.into(),
            subjects: vec![subject.into()],
            max_message_size,
            ..stream::Config::default()
        };
        self.with(async |it| it.create_stream(config).await.unwrap());
    }

    fn publish(&self, subject: &'static str, n: u32) {
        self.with(async |it| {
            it.publish(subject, scan(n, 1).into())
                .await
                .unwrap()
                .await
                .unwrap()
        });
    }

    fn stored(&self, subject: &str) -> u64 {
        self.with(async |it| {
            let stream = it
                .get_stream(it.stream_by_subject(subject).await.unwrap())
                .await
                .unwrap();
            stream.cached_info().state.messages
        })
    }

    /// Gives a function for the records that a plain subscriber has been sent so far.
    fn listen(&self, subject: &'static str) -> impl FnMut() -> Vec<Value> {
        let mut subscriber = self
            .runtime
            .block_on(self.client.subscribe(subject))
            .unwrap();
        let round_trip = || self.with(async |it| assert!(it.get_stream("none").await.is_err()));
        round_trip();
        move || {
            round_trip();
            let messages = std::iter::from_fn(|| subscriber.next().now_or_never()?);
            messages
                .map(|it| serde_json::from_slice(&it.payload).unwrap())
                .collect()
        }
    }

    fn source(&self, subject: &str) -> String {
        format!(
            "[[source]]\nurl = '{}'\ntime = 'arrival'\nclient_id = 'dock'\n",
            self.url(subject)
        )
    }
}

fn wait_for_scans(daemon: &Served, count: usize) -> Vec<u32> {
    let mut found = numbers(
        &daemon
            .daemon
            .wait_for_records("detection", |it| it.len() >= count),
    );
    found.sort_unstable();
    found
}

fn wait_for_delivery(daemon: &Served, count: u64) {
    daemon.wait_for("/status", |status| {
        let mut outputs = status["outputs"].as_array().unwrap().iter();
        outputs.all(|it| it["name"] == "stdout" || it["delivered"] == count)
    });
}

#[test]
fn a_record_over_the_streams_limit_is_a_dead_letter_and_the_rest_arrive_once() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    nats.make_stream("small", "north", 5000);
    let (mut heard, daemon) = (
        nats.listen("north"),
        start(&folder, &output(&nats.url("north"), "")),
    );
    daemon.post_events(&[scan(0, 1), scan(1, 9000), scan(2, 1)].join("\n"));
    daemon.wait_until_shown("refused", "refused or skipped: 1");
    assert_eq!(
        (numbers(&heard()), nats.stored("north")),
        (vec![0, 1, 2], 2)
    );
}

#[test]
fn a_large_record_crosses_a_slow_link() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let daemon = start(
        &folder,
        &output(
            &format!("nats://127.0.0.1:{}/north", slow_link(nats.port)),
            "",
        ),
    );
    daemon.post_events(&scan(0, 400_000));
    wait_for_delivery(&daemon, 1);
}

#[test]
fn a_large_event_crosses_a_slow_link() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let slow = slow_link(nats.port).to_string();
    let daemon = start(
        &folder,
        &nats.source("wms").replace(&nats.port.to_string(), &slow),
    );
    daemon.daemon.wait_for_log("the source is connected");
    nats.with(async |it| {
        it.publish("wms", scan(0, 400_000).into())
            .await
            .unwrap()
            .await
            .unwrap()
    });
    nats.publish("wms", 1);
    assert_eq!(wait_for_scans(&daemon, 2), [0, 1]);
    assert!(!daemon.daemon.stderr().contains("failing"));
}

#[test]
fn a_wildcard_that_only_overlaps_a_stream_gets_its_own_messages() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    nats.make_stream("loads", "wms.loads.>", -1);
    let daemon = start(&folder, &nats.source("wms.*.north"));
    daemon.daemon.wait_for_log("the source is connected");
    nats.publish("wms.loads.south", 0);
    nats.publish("wms.loads.north", 1);
    assert_eq!(wait_for_scans(&daemon, 1), [1]);
}

#[test]
fn a_wider_subject_gets_what_was_waiting_for_the_narrow_one() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    nats.make_stream("wms", "wms.>", -1);
    let daemon = start(&folder, &nats.source("wms.a")).daemon;
    daemon.wait_for_log("the source is connected");
    daemon.stop().exited(0);
    nats.publish("wms.b", 0);
    nats.publish("wms.a", 1);
    assert_eq!(
        wait_for_scans(&start(&folder, &nats.source("wms.*")), 1),
        [1]
    );
}

#[test]
fn a_subscriber_does_not_keep_the_stream_from_being_made() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let (mut heard, daemon) = (
        nats.listen("north"),
        start(&folder, &output(&nats.url("north"), "")),
    );
    post_scans(&daemon, 0..2);
    wait_for_delivery(&daemon, 2);
    assert_eq!((numbers(&heard()), nats.stored("north")), (vec![0, 1], 2));
}

#[test]
fn like_subjects_get_a_stream_each_and_formats_are_not_taken_for_repeats() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let outputs =
        [("a.b_c", "json"), ("a_b.c", "json"), ("a_b.c", "epcis")].map(|(subject, format)| {
            format!(
                "[[output]]\nurl = '{}'\nformat = '{format}'\nrecords = ['detection']\n",
                nats.url(subject)
            )
        });
    let rule = "[[rule]]\nname = 'seen'\nwhen = 'event(seen, tag)'\nepcis = true\n";
    let daemon = start(&folder, &(outputs.concat() + rule));
    daemon.post_events(r#"{"event": "seen", "tag": "3074257BF7194E4000001A85"}"#);
    wait_for_delivery(&daemon, 1);
    assert_eq!((nats.stored("a.b_c"), nats.stored("a_b.c")), (1, 2));
}

/// Asked twice at once, a server may make two streams of one name and forget one of them.
#[test]
fn outputs_that_connect_together_ask_for_their_stream_once() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let mut creations = nats.listen("$JS.API.STREAM.CREATE.>");
    let url = format!("nats://127.0.0.1:{}/north", slow_link(nats.port));
    let outputs: String = (0..8)
        .map(|n| format!("[[output]]\nname = 'n{n}'\nurl = '{url}'\nrecords = ['detection']\n"))
        .collect();
    let daemon = start(&folder, &outputs);
    post_scans(&daemon, 0..1);
    wait_for_delivery(&daemon, 1);
    assert_eq!((creations().len(), nats.stored("north")), (1, 1));
}

#[test]
fn a_wildcard_reads_every_stream_but_not_their_past() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    nats.make_stream("loads", "wms.loads.>", -1);
    nats.make_stream("orders", "wms.orders.>", -1);
    nats.publish("wms.orders.a", 0);
    let daemon = start(&folder, &nats.source("wms.>"));
    daemon.daemon.wait_for_log("the source is connected");
    nats.make_stream("returns", "wms.returns.>", -1);
    for (subject, n) in [
        ("wms.loads.a", 1),
        ("wms.orders.a", 2),
        ("wms.returns.a", 3),
    ] {
        nats.publish(subject, n);
    }
    assert_eq!(wait_for_scans(&daemon, 3), [1, 2, 3]);
}

#[test]
fn a_changed_subject_gets_only_its_own_messages() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    nats.make_stream("wms", "wms.>", -1);
    let daemon = start(&folder, &nats.source("wms.old")).daemon;
    daemon.wait_for_log("the source is connected");
    daemon.stop().exited(0);
    let daemon = start(&folder, &nats.source("wms.new"));
    daemon.daemon.wait_for_log("the source is connected");
    nats.publish("wms.old", 0);
    nats.publish("wms.new", 1);
    assert_eq!(wait_for_scans(&daemon, 1), [1]);
}

#[test]
fn what_waited_in_a_stream_during_a_restart_is_not_late() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let daemon = start(&folder, &nats.source("wms").replace("arrival", "sent")).daemon;
    daemon.wait_for_log("the source is connected");
    daemon.stop().exited(0);
    let event = json!({"event": "scan", "n": 1, "time": jiff::Timestamp::now().to_string()});
    nats.with(async |it| {
        it.publish("wms", event.to_string().into())
            .await
            .unwrap()
            .await
            .unwrap()
    });
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(wait_for_scans(&Served::start(&folder), 1), [1]);
}

#[test]
fn a_missing_permission_is_named() {
    let folder = Folder::with(&[]);
    let users = "authorization { users = [{ user: dock, password: x, permissions: { publish: { deny: [north, \"$JS.API.CONSUMER.>\"] } } }] }\nno_auth_user: dock";
    let nats = Nats::start(&folder, users);
    let daemon = start(
        &folder,
        &(output(&nats.url("north"), "") + &nats.source("wms")),
    );
    post_scans(&daemon, 0..1);
    daemon.wait_until_shown("output", "Permissions Violation for Publish to \"north\"");
    daemon.wait_until_shown(
        "source",
        "Permissions Violation for Publish to \"$JS.API.CONSUMER",
    );
}
