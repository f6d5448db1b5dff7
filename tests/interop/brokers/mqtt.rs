use super::*;
use crate::support::free_port;

const PASSWORD: &str = "correct-horse";

/// A broker with an open port for the test's own clients, and one for the daemon that wants TLS
/// and a password. It keeps its sessions over a restart.
struct Mosquitto {
    open: u16,
    secure: u16,
}

impl Mosquitto {
    fn new(folder: &Folder) -> Self {
        let (open, secure) = (free_port(), free_port());
        write_certificate(folder);
        folder.write("password", PASSWORD);
        let users = Command::new("mosquitto_passwd")
            .args(["-b", "-c"])
            .arg(folder.path("users"))
            .args(["north", PASSWORD])
            .status();
        assert!(users.unwrap().success());
        let config = format!(
            "user root\nper_listener_settings true\npersistence true\nlog_type all\n\
             listener {open} 127.0.0.1\nallow_anonymous true\n\
             listener {secure} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\npassword_file users\n"
        );
        folder.write("mosquitto.conf", config);
        Self { open, secure }
    }

    fn start(&self, folder: &Folder) -> Running {
        serve(folder, "mosquitto", &["-c", "mosquitto.conf"], self.secure)
    }

    fn keys(&self, topic: &str) -> String {
        format!(
            "url = 'mqtts://127.0.0.1:{}/{topic}'\nca_file = 'cert.pem'\nusername = 'north'\npassword_file = 'password'\n",
            self.secure
        )
    }

    fn client(&self, program: &str, arguments: &[&str]) -> Running {
        Running::start(
            Command::new(program)
                .args(["-h", "127.0.0.1", "-p", &self.open.to_string(), "-q", "1"])
                .args(arguments),
        )
    }

    fn publish(&self, message: &str) {
        self.client("mosquitto_pub", &["-t", "wms/dock", "-m", message])
            .wait()
            .exited(0);
    }
}

#[test]
fn records_wait_for_the_broker_and_arrive_in_order_and_a_crash_leaves_the_will() {
    let folder = Folder::with(&[]);
    let mosquitto = Mosquitto::new(&folder);
    folder.write(
        "site.toml",
        format!("{SCANS}[[output]]\n{}", mosquitto.keys("north")),
    );
    let broker = mosquitto.start(&folder);
    let listener = mosquitto.client("mosquitto_sub", &["-t", "north/#", "-c", "-i", "listener"]);
    broker.wait_for_log("Sending SUBACK to listener");
    broker.stop();

    let daemon = Served::start(&folder);
    post_scans(&daemon, 0..60);
    daemon.daemon.wait_for_log("the output is failing");
    let _broker = mosquitto.start(&folder);
    let detections = listener.wait_for_records("detection", |records| records.len() >= 60);
    assert_eq!(numbers(&detections), Vec::from_iter(0..60));

    assert!(!(daemon.daemon.stderr() + &daemon.get("/status").body).contains(PASSWORD));
    let state = |state| json!({"type": "connection", "site": "north", "state": state});
    assert_eq!(
        listener.wait_for_records("connection", |_| true).last(),
        Some(&state("up"))
    );
    drop(daemon);
    listener.wait_for_records("connection", |states| states.last() == Some(&state("down")));
}

#[test]
fn a_source_gets_what_was_sent_while_the_daemon_was_dead_and_reports_what_it_cannot_use() {
    let folder = Folder::with(&[]);
    let mosquitto = Mosquitto::new(&folder);
    folder.write(
        "site.toml",
        format!(
            "{SCANS}[[source]]\ntime = 'arrival'\n{}",
            mosquitto.keys("wms/#")
        ),
    );
    let broker = mosquitto.start(&folder);
    let daemon = Served::start(&folder);
    broker.wait_for_log("Sending SUBACK to north-");
    mosquitto.publish(r#"{"event": "scan", "n": 0}"#);
    broker.wait_for_log("Received PUBACK from north-");
    let before = daemon.daemon.stdout();
    drop(daemon);

    mosquitto.publish("{not json");
    mosquitto.publish(r#"[{"event": "scan", "n": 1}, {"event": "scan", "n": 2}]"#);
    let daemon = Served::start(&folder).daemon;
    daemon.wait_for_records("detection", |records| numbers(records).contains(&2));
    let mut all = numbers(&crate::support::records(
        &(before + &daemon.stdout()),
        "detection",
    ));
    all.dedup();
    assert!(all.ends_with(&[1, 2]) && all.len() <= 3, "{all:?}");
    daemon.wait_for_records("health", |records| {
        records.iter().any(|health| {
            health["reason"]
                .as_str()
                .is_some_and(|reason| reason.ends_with("{not json"))
        })
    });
}

#[test]
fn a_wrong_password_is_named_and_a_missing_one_stops_the_start() {
    let folder = Folder::with(&[]);
    let mosquitto = Mosquitto::new(&folder);
    folder.write(
        "site.toml",
        format!("{SCANS}[[source]]\n{}", mosquitto.keys("wms/#")),
    );
    let _broker = mosquitto.start(&folder);
    folder.write("password", "wrong-horse");
    let daemon = Served::start(&folder).daemon;
    let line = daemon.wait_for_log("the source is failing");
    assert!(
        line.contains("NotAuthorized") && !line.contains("horse"),
        "{line}"
    );
    daemon.stop().exited(0);

    std::fs::remove_file(folder.path("password")).unwrap();
    let refused = folder.run(["run", "--config", "site.toml"]).exited(2);
    assert!(
        refused
            .stderr
            .contains("cannot read the secret in password"),
        "{}",
        refused.stderr
    );
}
