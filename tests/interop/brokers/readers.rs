//! One scenario through every protocol and transport, all at once.

use super::*;
use crate::support::free_port;

/// The first pallet is in the doorway at 11 s.
const SCENARIO: &str = r#"
door = [{ name = "dock" }]
load = [
    { move = "out", cases = 12, speed = 1.5, start = "5s" },
    { move = "in", cases = 3, speed = 1.5, start = "9s" },
]
"#;
const PASSAGES: usize = 17;

/// A protocol, how its reader is reached, and the reader's quirks.
const WAYS: [(&str, &str, &str); 10] = [
    ("llrp", "dial", ""),
    ("impinj-iot", "dial", "outage@9s..14s"),
    ("impinj-iot", "post", "clock-behind"),
    ("impinj-iot", "mqtt", ""),
    ("zebra-iotc", "dial mqtt", "clock-2000"),
    ("zebra-iotc", "post", "lost-reply"),
    ("speedway-connect", "post", ""),
    ("speedway-connect", "post", "outage@9s..14s"),
    ("json", "post", "clock-ahead"),
    ("json", "mqtt", "lost-reply"),
];

#[test]
fn every_protocol_gives_the_same_passages() {
    let broker = free_port();
    let config = format!("listener {broker} 127.0.0.1\nallow_anonymous true\n");
    let folder = Folder::with(&[("mosquitto.conf", &config)]);
    let _broker = serve(&folder, "mosquitto", &["-c", "mosquitto.conf"], broker);
    let found = std::thread::scope(|scope| {
        let start = |(number, way)| scope.spawn(move || passages(way, number, broker));
        let runs = Vec::from_iter(WAYS.into_iter().enumerate().map(start));
        Vec::from_iter(runs.into_iter().map(|run| run.join().unwrap()))
    });
    assert!(found.iter().all(|passages| *passages == found[0]));
}

/// What a daemon makes of the scenario, which must also be the truth.
fn passages(way: (&str, &str, &str), number: usize, broker: u16) -> Vec<String> {
    let ((protocol, transports, quirks), api) = (way, free_port());
    let name = format!("dock-{number}");
    let scenario = SCENARIO.replace(r#"name = "dock""#, &format!("name = '{name}'"));
    let folder = Folder::with(&[("dock.toml", &scenario)]);
    let mut options = format!("simulate dock.toml --protocol {protocol}");
    let mut site = format!(
        "site.state_dir = 'state'\napi.listen = '127.0.0.1:{api}'\n\
         output = [{{ url = 'stdout:', records = ['event', 'late', 'health'] }}]\n\
         portal = [{{ name = 'door', inner = ['{name}:1', '{name}:2'], outer = ['{name}:3', '{name}:4'] }}]\n\
         [[reader]]\nname = '{name}'\nprotocol = '{protocol}'\n"
    );
    if !quirks.is_empty() {
        options += &format!(" --quirk {quirks}");
    }
    if transports.contains("post") {
        options += &format!(" --send http://127.0.0.1:{api}/readers/{{reader}}");
        site += "keepalive = '1s'\n";
    }
    if transports.contains("mqtt") {
        options += &format!(" --send mqtt://127.0.0.1:{broker}/{{reader}}");
        site += &format!("url = 'mqtt://127.0.0.1:{broker}/{name}'\n");
    }
    if transports.contains("dial") {
        options += " --listen 127.0.0.1:0";
    }
    let simulator = folder.start(options.split(' '));
    if transports.contains("dial") {
        let listening = simulator.wait_for_records("listening", |it| !it.is_empty());
        site += &format!("address = {}\n", listening[0]["address"]);
    }
    folder.write("site.toml", site);
    let daemon = Served::start(&folder).daemon;

    let sorted = |records: &[Value]| {
        let passed = records
            .iter()
            .filter(|it| it["type"] == "passage" || it["event"] == "passed");
        let mut all = Vec::from_iter(passed.map(|it| format!("{} {}", it["epc"], it["direction"])));
        all.sort();
        all
    };
    let truth = simulator.wait_for_records("passage", |it| it.len() == PASSAGES);
    daemon.wait_for_records("event", |events| sorted(events).len() >= PASSAGES);
    let ended = daemon.stop();
    let found = sorted(&ended.records("event"));
    assert_eq!(found, sorted(&truth), "{way:?}");
    assert_eq!(ended.records("late"), [] as [Value; 0], "{way:?}");
    found
}
