use super::*;
use crate::support::free_port;

struct Mosquitto {
    server: Running,
    port: u16,
}

impl Mosquitto {
    fn start(folder: &Folder, port: u16, settings: &str) -> Self {
        let config = format!(
            "user root\nlog_type all\nallow_anonymous true\n{settings}\nlistener {port} 127.0.0.1\n"
        );
        folder.write("mosquitto.conf", config);
        let server = serve(folder, "mosquitto", &["-c", "mosquitto.conf"], port);
        Self { server, port }
    }

    fn url(&self, topic: &str) -> String {
        format!("mqtt://127.0.0.1:{}/{topic}", self.port)
    }

    fn client(&self, program: &str, arguments: &[&str]) -> Running {
        let address = ["-h", "127.0.0.1", "-p", &self.port.to_string(), "-q", "1"];
        Running::start(Command::new(program).args(address).args(arguments))
    }

    fn listen(&self) -> Running {
        let listener = self.client("mosquitto_sub", &["-t", "north", "-i", "listener"]);
        self.server.wait_for_log("Sending SUBACK to listener");
        listener
    }

    fn publish(&self, folder: &Folder, topic: &str, message: &str) {
        folder.write("message", message);
        let file = folder.path("message");
        (self
            .client(
                "mosquitto_pub",
                &["-t", topic, "-f", file.to_str().unwrap()],
            )
            .wait())
        .exited(0);
    }

    fn wait_for_subscriptions(&self, count: usize) {
        eventually(|| {
            (self.server.stderr().matches("Sending SUBACK").count() >= count).then_some(())
        })
        .unwrap();
    }
}

fn source(url: &str, keys: &str) -> String {
    format!("[[source]]\nurl = '{url}'\n{keys}\n")
}

#[test]
fn a_record_over_the_brokers_limit_is_a_dead_letter_and_the_rest_arrive_once() {
    for settings in [
        "max_packet_size 5000\nretain_available false",
        "message_size_limit 5000",
    ] {
        let folder = Folder::with(&[]);
        let broker = Mosquitto::start(&folder, free_port(), settings);
        let (listener, daemon) = (
            broker.listen(),
            start(&folder, &output(&broker.url("north"), "")),
        );
        daemon.post_events(&[scan(0, 1), scan(1, 9000), scan(2, 1), scan(3, 1)].join("\n"));
        daemon.wait_until_shown("refused", "refused or skipped: 1");
        assert_eq!(
            numbers(&listener.wait_for_records("detection", |it| it.len() >= 3)),
            [0, 2, 3]
        );
    }
}

#[test]
fn a_large_record_crosses_a_slow_link() {
    let folder = Folder::with(&[]);
    let broker = Mosquitto::start(&folder, free_port(), "");
    let url = format!("mqtt://127.0.0.1:{}/north", slow_link(broker.port));
    let (listener, daemon) = (broker.listen(), start(&folder, &output(&url, "")));
    daemon.post_events(&scan(0, 400_000));
    daemon.wait_for("/status", |it| it["outputs"][0]["delivered"] == 1);
    assert_eq!(
        listener
            .wait_for_records("detection", |it| !it.is_empty())
            .len(),
        1
    );
}

#[test]
fn a_denied_message_is_shown_and_waits() {
    let folder = Folder::with(&[("acl", "topic read #\ntopic write north/status\n")]);
    let broker = Mosquitto::start(&folder, free_port(), "acl_file acl");
    let daemon = start(&folder, &output(&broker.url("north"), ""));
    daemon.post_events(&scan(0, 1));
    daemon.wait_until_shown("output", "denied the message: NotAuthorized");
    assert_eq!(daemon.get("/status").json()["outputs"][0]["waiting"], 1);
}

#[test]
fn a_message_over_16_mib_is_skipped_and_shown() {
    let folder = Folder::with(&[]);
    let broker = Mosquitto::start(&folder, free_port(), "");
    let daemon = start(&folder, &source(&broker.url("wms"), "time = 'arrival'"));
    broker.wait_for_subscriptions(1);
    broker.publish(&folder, "wms", &scan(0, 20 << 20));
    broker.publish(&folder, "wms", &scan(1, 1));
    daemon.wait_until_shown("message", "it is over 16 MiB");
    assert_eq!(
        numbers(
            &daemon
                .daemon
                .wait_for_records("detection", |it| !it.is_empty())
        ),
        [1]
    );
}

#[test]
fn a_changed_topic_gets_only_its_own_messages() {
    let folder = Folder::with(&[]);
    let broker = Mosquitto::start(&folder, free_port(), "");
    let on = |topic| source(&broker.url(topic), "client_id = 'dock'\ntime = 'arrival'");
    let daemon = start(&folder, &on("old"));
    broker.wait_for_subscriptions(1);
    daemon.daemon.stop().exited(0);
    let daemon = start(&folder, &on("new"));
    broker.wait_for_subscriptions(2);
    broker.publish(&folder, "old", &scan(0, 1));
    broker.publish(&folder, "new", &scan(1, 1));
    assert_eq!(
        numbers(
            &daemon
                .daemon
                .wait_for_records("detection", |it| !it.is_empty())
        ),
        [1]
    );
}

#[test]
fn a_session_that_the_broker_has_lost_is_shown() {
    let (folder, port) = (Folder::with(&[]), free_port());
    let broker = Mosquitto::start(&folder, port, "");
    let daemon = start(&folder, &source(&broker.url("wms"), ""));
    daemon.daemon.wait_for_log("the source is connected");
    assert_eq!(daemon.get("/status").json()["state"], "ok");
    daemon.daemon.stop().exited(0);
    drop(broker);
    let _broker = Mosquitto::start(&folder, port, "");
    Served::start(&folder).wait_until_shown("session", "the broker has lost the session");
}

#[test]
fn what_waited_in_the_broker_during_a_restart_is_not_late() {
    let folder = Folder::with(&[]);
    let broker = Mosquitto::start(&folder, free_port(), "");
    let rule = "[[rule]]\nname = 'alarm'\nwhen = 'not(4h, event(released, n), event(left, n))'\nwithin = '4h'\n";
    let daemon = start(&folder, &(source(&broker.url("wms"), "") + rule));
    broker.wait_for_subscriptions(1);
    daemon.daemon.stop().exited(0);
    let released = json!({"event": "released", "n": 1, "time": jiff::Timestamp::now().to_string()});
    broker.publish(&folder, "wms", &released.to_string());
    std::thread::sleep(std::time::Duration::from_millis(500));

    let daemon = Served::start(&folder);
    daemon.post_events(r#"[{"event": "left", "n": 1}, {"event": "left", "n": 2}]"#);
    let alarms = daemon
        .daemon
        .wait_for_records("detection", |it| !it.is_empty());
    assert_eq!(
        (numbers(&alarms), &alarms[0]["uncertain"]),
        (vec![2], &json!(true))
    );
    assert_eq!(daemon.get("/status").json()["late"], 0);
}

#[test]
fn tls_works_with_an_ipv6_address() {
    let (folder, port, secure) = (Folder::with(&[]), free_port(), free_port());
    let made = rcgen::generate_simple_self_signed(["::ffff:127.0.0.1".into()]).unwrap();
    folder.write("cert.pem", made.cert.pem());
    folder.write("key.pem", made.signing_key.serialize_pem());
    let tls = format!("listener {secure} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem");
    let _broker = Mosquitto::start(&folder, port, &tls);
    // This address needs no IPv6 on the loopback interface.
    let url = format!("mqtts://[::ffff:127.0.0.1]:{secure}/north");
    let daemon = start(&folder, &output(&url, "ca_file = 'cert.pem'"));
    daemon.post_events(&scan(0, 1));
    daemon.wait_for("/status", |it| it["outputs"][0]["delivered"] == 1);
}
