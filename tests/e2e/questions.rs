//! A supervisor's five questions, at a simulated dock of twelve doors.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::support::http::Served;
use crate::support::{Folder, Running, eventually, free_port};

const DOORS: usize = 12;
/// These trucks are also told to expect a pallet that never comes.
const SHORT: [usize; 2] = [3, 7];
const ABSENT: &str = "006141410000000999";

/// Pallets 1 and 2 stand in staging, and pallet 3 comes there later. Pallet 4 waits there, and leaves
/// by the first door. Every other door ships a pallet of its own.
fn scenario() -> String {
    let mut text = String::from(
        "[[reader]]
        name = 'floor'
        antennas = [{ at = [-1, -14, 2.5], aim = [0, -14], power_dbm = 28 }, { at = [1, -14, 2.5], aim = [0, -14], power_dbm = 28 }]
        [[load]]
        at = [-0.2, -14]
        cases = 2
        product = 7
        [[load]]
        at = [0.2, -14]
        [[load]]
        at = [0, -38]
        path = [{ wait = '12s' }, { to = [0, -13.5], speed = 4 }, { wait = '1h' }]
        ",
    );
    for door in 1..=DOORS {
        let absent = if SHORT.contains(&door) {
            format!(", '{ABSENT}'")
        } else {
            String::new()
        };
        let (start, wait) = if door == 1 {
            (-14, 0)
        } else {
            (-6, 2 + door % 4)
        };
        text += &format!(
            "[[door]]
            name = 'door-{door}'
            at = [{}, 0]
            [[load]]
            door = 'door-{door}'
            cases = 2
            at = [0, {start}]
            speed = 2
            path = [
                {{ wait = '{}s' }},
                {{ send = {{ event = 'load-open', load = 'L{door}', at = '{{door}}', expect = ['{{pallet}}'{absent}] }} }},
                {{ to = [0, 9] }},
                {{ send = {{ event = 'load-close', load = 'L{door}' }} }},
            ]
            ",
            (door - 1) * 14,
            6 + wait,
        );
    }
    text
}

fn site(api: &str, readers: &[Value]) -> String {
    let doors = Vec::from_iter((1..=DOORS).map(|it| format!("door-{it}")));
    let mut text = format!(
        "site = {{ state_dir = 'state', time_zone = 'Asia/Tokyo' }}
        api.listen = '{api}'
        ordering.max_lateness = '5s'
        catalog.products = 'products.csv'
        class = [{{ name = 'case', epc = ['30'] }}, {{ name = 'pallet', epc = ['31'], holds = ['case'] }}]
        place = [{{ name = 'hall' }}, {{ name = 'staging', parent = 'hall', antennas = ['floor:1', 'floor:2'], leave_after = '1m' }}]
        manifest = [{{ name = 'shipping', class = 'pallet', at = {doors:?} }}]
        "
    );
    for reader in readers {
        text += &format!(
            "[[reader]]\nname = {}\naddress = {}\n",
            reader["reader"], reader["address"]
        );
    }
    for door in doors {
        text += &format!(
            "[[portal]]\nname = '{door}'\ninner = ['{door}:1', '{door}:2']\nouter = ['{door}:3', '{door}:4']\ninner_place = 'hall'\n"
        );
    }
    text
}

/// Asks by a command and by a request, which must agree.
fn ask(folder: &Folder, served: &Served, command: &str, target: &str) -> Vec<Value> {
    let printed = folder
        .run(command.split(' ').chain(["--json"]))
        .exited(0)
        .stdout;
    let [printed, answered] =
        [printed.parse().unwrap(), served.get(target).json()].map(|answer: Value| {
            let mut items = answer["items"]
                .as_array()
                .unwrap_or_else(|| panic!("{answer}"))
                .clone();
            // What stands in staging is still being read.
            items
                .iter_mut()
                .for_each(|it| drop(it.as_object_mut().unwrap().remove("last_seen")));
            items
        });
    assert_eq!(printed, answered, "{command}");
    answered
}

#[derive(Debug, PartialEq)]
struct Answers {
    staging: Vec<Value>,
    journey: Vec<Value>,
    short: Vec<Value>,
    standing: Vec<Value>,
    passages: String,
}

/// `long_ago` is before pallet 3 came, and after pallets 1 and 2 did. It stands for four hours ago.
fn answers(folder: &Folder, served: &Served, long_ago: jiff::Timestamp) -> Answers {
    let age = format!(
        "{}s",
        jiff::Timestamp::now().duration_since(long_ago).as_secs()
    );
    let ask = |command: &str, target: &str| ask(folder, served, command, target);
    let standing = ask(
        &format!("stock --older-than {age}"),
        &format!("/stock?older_than={age}"),
    );
    // The test may run across midnight.
    let passages = served
        .get("/history?event=passed&from=yesterday&format=csv")
        .body;
    let printed = folder
        .run("history --event passed --from yesterday --csv".split(' '))
        .exited(0);
    assert_eq!(printed.stdout, passages);
    Answers {
        staging: ask("stock --place staging", "/stock?place=staging"),
        journey: ask(
            "history --epc 006141410000000043 --from 7d",
            "/history?epc=006141410000000043&from=7d",
        ),
        short: ask("loads --ok false", "/loads?ok=false"),
        standing,
        passages,
    }
}

fn column(items: &[Value], name: &str) -> Value {
    items.iter().map(|it| it[name].clone()).collect()
}

fn assert_true(answers: &Answers, simulator: &Running) {
    let [one, two, three] = [
        "006141410000000012",
        "006141410000000029",
        "006141410000000036",
    ];
    assert_eq!(
        column(&answers.staging, "label"),
        json!(["Oat milk", "Oat milk", one, two, three])
    );
    assert_eq!(
        answers.staging[0]["attributes"],
        json!({"name": "Oat milk", "storage": "chilled"})
    );
    assert_eq!(
        column(&answers.standing, "label"),
        json!(["Oat milk", "Oat milk", one, two])
    );

    let own = answers
        .journey
        .iter()
        .filter(|it| it["uri"] == "urn:epc:id:sscc:0614141.0000000004");
    let step = |it: &Value| {
        json!([
            it["event"],
            it.get("place").unwrap_or(&it["portal"]),
            it["load"]
        ])
    };
    assert_eq!(
        Value::from_iter(own.map(step)),
        json!([
            ["inside", "hall", null],
            ["inside", "staging", null],
            ["outside", "staging", null],
            ["outside", "hall", null],
            ["passed", "door-1", null],
            ["expected", "door-1", "L1"],
        ])
    );

    let short = BTreeSet::from_iter(
        answers
            .short
            .iter()
            .map(|it| it["load"].as_str().unwrap().to_owned()),
    );
    assert_eq!(short, SHORT.map(|it| format!("L{it}")).into());
    for load in &answers.short {
        assert_eq!(
            (&load["missing"], load["loaded"].as_array().unwrap().len()),
            (&json!([ABSENT]), 1)
        );
    }

    let mut sheet = csv::Reader::from_reader(answers.passages.as_bytes());
    let rows: Vec<HashMap<String, String>> = sheet.deserialize().map(Result::unwrap).collect();
    let truth = simulator.wait_for_records("passage", |all| all.len() == 3 * DOORS);
    let fields = ["epc", "portal", "direction"];
    assert_eq!(rows.len(), truth.len());
    assert_eq!(
        BTreeSet::from_iter(
            rows.iter()
                .map(|row| fields.map(|it| row[it].trim_start_matches('\'')))
        ),
        BTreeSet::from_iter(
            truth
                .iter()
                .map(|passage| fields.map(|it| passage[it].as_str().unwrap()))
        )
    );
}

#[test]
fn each_has_one_answer_that_is_true_and_outlasts_a_restart_and_a_kill() {
    let products = "GTIN;Name;Storage\r\n614141000074;Oat milk;chilled\r\n";
    let folder = Folder::with(&[("dock.toml", &scenario()), ("products.csv", products)]);
    let api = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{api}/events");
    let simulator = folder.start([
        "simulate",
        "dock.toml",
        "--listen",
        "127.0.0.1:0",
        "--post",
        &url,
    ]);
    let readers = simulator.wait_for_records("listening", |all| all.len() == DOORS + 1);
    let long_ago = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(11);
    folder.write("site.toml", site(&api, &readers));

    let served = Served::start(&folder);
    served
        .daemon
        .wait_for_records("verdict", |all| all.len() == DOORS);
    served.wait_for("/stock?place=staging", |it| {
        it["items"].as_array().unwrap().len() == 5
    });
    // Cases are tied to their pallets some seconds after they have crossed.
    served.wait_for("/history?event=inside&limit=1000", |it| {
        it["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it.get("other_epc").is_some())
            .count()
            >= 2 * DOORS
    });
    let first = answers(&folder, &served, long_ago);
    assert_true(&first, &simulator);

    drop(served);
    let served = Served::start(&folder);
    assert_eq!(answers(&folder, &served, long_ago), first);
    served.daemon.stop().exited(0);
    let served = Served::start(&folder);
    assert_eq!(answers(&folder, &served, long_ago), first);

    let shipped = served.get("/tag?epc=0000043").json();
    assert_eq!(
        (&shipped["left"]["portal"], &shipped["left"]["load"]),
        (&json!("door-1"), &json!("L1"))
    );
    assert_eq!(
        shipped["antennas"].as_array().unwrap().len(),
        4,
        "{shipped}"
    );
    assert!(
        shipped["reasons"]
            .to_string()
            .contains("passed out through door-1")
    );
    let tail = folder.start(["tail", "--type", "verdict", "-n", "100"]);
    eventually(|| (tail.stdout().lines().count() == DOORS).then_some(())).unwrap();
}
