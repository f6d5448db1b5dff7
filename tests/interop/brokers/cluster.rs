//! The two sites of `config/two-sites` on a three-node cluster, with a process of each kind killed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::*;
use crate::support::{free_port, records, repository};

/// Events that the test sends stand in for the doors, so that a killed edge misses none of them
/// and one daemon can be given exactly the same.
const RULES: &str = r#"
[[rule]]
name = "shipped"
when = "seq(event(sent, pallet), event(received, pallet))"
within = "1h"

[[rule]]
name = "slow"
when = "not(event(sent, pallet), event(received, pallet), 2s)"
within = "2s"

[[rule]]
name = "pair"
when = "seq(event(sent), event(sent))"
within = "1h"
"#;

struct Cluster {
    folder: Folder,
    /// For clients, and for routes.
    ports: [(u16, u16); 3],
}

impl Cluster {
    fn start_node(&self, node: usize) -> Running {
        let (port, route_port) = self.ports[node];
        let routes = self
            .ports
            .map(|(_, port)| format!("nats://127.0.0.1:{port}"))
            .join(",");
        let line = format!(
            "-n n{node} -a 127.0.0.1 -p {port} -js -sd n{node} --cluster_name hub --cluster nats://127.0.0.1:{route_port} --routes {routes}"
        );
        serve(
            &self.folder,
            "nats-server",
            &line.split(' ').collect::<Vec<_>>(),
            port,
        )
    }

    /// A shipped configuration, pointed at this cluster and at readers that are not there.
    fn site(&self, name: &str, more: &str) -> Folder {
        let mut site =
            std::fs::read_to_string(repository(&format!("config/two-sites/{name}.toml"))).unwrap();
        for ((port, _), number) in self.ports.iter().zip(1..) {
            site = site.replace(
                &format!("nats-{number}.example"),
                &format!("127.0.0.1:{port}"),
            );
        }
        for reader in ["shipping.factory.example", "receiving.depot.example"] {
            site = site.replace(reader, &format!("127.0.0.1:{}", free_port()));
        }
        assert!(!site.contains(".example"), "{site}");
        Folder::with(&[(
            "site.toml",
            &format!("{site}\n[api]\nlisten = '127.0.0.1:0'\n{more}"),
        )])
    }
}

fn by_id(json_lines: &str) -> BTreeMap<String, Value> {
    let whole_lines = &json_lines[..json_lines.rfind('\n').unwrap_or(0)];
    records(whole_lines, "detection")
        .into_iter()
        .map(|record| (record["id"].to_string(), record))
        .collect()
}

#[test]
fn two_edges_and_two_detectors_give_the_detections_of_one_daemon() {
    let cluster = Cluster {
        folder: Folder::with(&[]),
        ports: [(); 3].map(|()| (free_port(), free_port())),
    };
    let mut nodes = [0, 1, 2].map(|node| Some(cluster.start_node(node)));
    let detecting = format!("{RULES}\n[[output]]\nurl = 'file:out.jsonl'\n");
    let folders = [
        ("factory", ""),
        ("depot", ""),
        ("detector-1", &detecting),
        ("detector-2", &detecting),
    ]
    .map(|(name, more)| cluster.site(name, more));
    let mut daemons = folders.each_ref().map(|folder| Some(Served::start(folder)));
    for detector in daemons[2..].iter().flatten() {
        detector.daemon.wait_for_log("the source is connected");
    }

    let mut sent = String::new();
    let mut send = |edge: &Option<Served>, event: &str, pallet: u32| {
        let line =
            json!({"event": event, "pallet": format!("P{pallet}"), "time": jiff::Timestamp::now().to_string()})
                .to_string();
        let receipt = edge.as_ref().unwrap().post_events(&line).json();
        if receipt["late"] == 0 {
            sent += &(line + "\n");
        }
    };
    for pallet in 0..60 {
        match pallet {
            10 => nodes[0] = None,
            25 => nodes[0] = Some(cluster.start_node(0)),
            30 => daemons[1] = None,
            40 => daemons[1] = Some(Served::start(&folders[1])),
            45 => daemons[2] = None,
            55 => daemons[2] = Some(Served::start(&folders[2])),
            _ => {}
        }
        send(&daemons[0], "sent", pallet);
        if pallet >= 3 && pallet % 5 != 0 && daemons[1].is_some() {
            send(&daemons[1], "received", pallet - 3);
        }
        // Only spreads the events over the outages. No result depends on how long it takes.
        std::thread::sleep(Duration::from_millis(200));
    }

    let class = "class = [{ name = 'pallet', epc = ['31'] }]\n";
    let alone = Folder::with(&[
        ("site.toml", &format!("{class}{RULES}")),
        ("events.jsonl", &sent),
    ]);
    let expected = by_id(
        &alone
            .run(["replay", "--config", "site.toml", "events.jsonl"])
            .exited(0)
            .stdout,
    );
    assert!(expected.len() > 100);
    let found = || {
        folders[2..]
            .iter()
            .map(|folder| {
                by_id(&std::fs::read_to_string(folder.path("out.jsonl")).unwrap_or_default())
            })
            .collect::<Vec<_>>()
    };
    eventually(|| {
        (found().iter().map(BTreeMap::len).sum::<usize>() >= expected.len()).then_some(())
    });
    let logs: String = daemons
        .iter()
        .flatten()
        .map(|served| served.daemon.stderr())
        .collect();
    assert!(found().iter().all(|share| share.len() > 10), "{logs}");
    assert_eq!(
        found().iter().map(BTreeMap::len).sum::<usize>(),
        expected.len(),
        "{logs}"
    );
    // They differ only in doubting what the depot would have received while it was down.
    let mut all = BTreeMap::from_iter(found().into_iter().flatten());
    let mut doubted = Vec::new();
    for record in all.values_mut() {
        if record
            .as_object_mut()
            .unwrap()
            .remove("uncertain")
            .is_some()
        {
            assert_eq!(record["rule"], "slow");
            doubted.push(record["bindings"]["pallet"].clone());
        }
    }
    assert_eq!(all, expected);
    assert!((30..37).all(|pallet| doubted.contains(&json!(format!("P{pallet}")))));
    assert!(!doubted.contains(&json!("P59")));
}
