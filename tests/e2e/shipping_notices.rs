//! Loads that are opened from notices, and a door whose load was never closed.

use serde_json::json;

use crate::support::http::{API, Served};
use crate::support::{Folder, free_port};

#[test]
fn a_notice_opens_a_load_and_a_blocked_door_is_shown_until_it_is_closed() {
    let reader = format!("127.0.0.1:{}", free_port());
    let site = format!(
        "ordering.max_lateness = '50ms'
        reader = [{{ name = 'r', address = '{reader}' }}]
        portal = [{{ name = 'door-1', inner = ['r:1'], outer = ['r:2'] }}]
        manifest = [{{ name = 'm', at = ['door-1'] }}]{API}"
    );
    let list = "load,sscc\nA,006141410000000012\nB,006141410000000029\n";
    let folder = Folder::with(&[("site.toml", &site), ("list.csv", list)]);
    let served = Served::start(&folder);
    let loads = |words: &str| folder.run(["loads"].into_iter().chain(words.split(' ')));
    for (words, cause) in [
        ("open --at door1 list.csv", "did you mean `door-1`?"),
        ("open --at door-1 list.csv", "2 shipments (`A`, `B`)"),
        ("open --at door-1 list.csv --shipment C", "no shipment `C`"),
        ("close A", "no such load"),
    ] {
        let refusal = loads(words).exited(2).stderr;
        assert!(refusal.contains(cause), "{refusal}");
    }
    let opened = loads("open --at door-1 list.csv --shipment A")
        .exited(0)
        .stdout;
    assert_eq!(
        opened,
        "opened A at door-1, expecting:\n  006141410000000012\n"
    );

    let next = || served.request("POST /loads?at=door-1&load=truck", &[], list);
    assert_eq!(next().status, 400);
    served.wait_until_shown("door", "the load `A` still has `door-1`");
    loads("close A").exited(0);
    assert_eq!(
        next().json()["loads"][0]["expect"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    served.daemon.wait_for_log("cleared: the load `A`");
    let verdicts = served
        .daemon
        .wait_for_records("verdict", |it| it.len() == 1);
    assert_eq!(verdicts[0]["missing"], json!(["006141410000000012"]));
}
