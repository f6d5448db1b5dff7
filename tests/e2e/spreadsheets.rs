//! CSV outputs, and the choice of events.

use crate::support::http::{API, Served};
use crate::support::{Folder, eventually, free_port};

#[test]
fn each_csv_file_has_a_heading_local_times_and_only_the_chosen_events() {
    let reader = format!("127.0.0.1:{}", free_port());
    let site = format!(
        "site.time_zone = 'Asia/Tokyo'
        ordering.max_lateness = '50ms'
        reader = [{{ name = 'r', address = '{reader}' }}]
        portal = [{{ name = 'door', inner = ['r:1'], outer = ['r:2'] }}]
        manifest = [{{ name = 'm', at = ['door'] }}]
        [[output]]
        url = 'file:all.csv'
        format = 'csv'
        records = ['event', 'verdict']
        batch = 1
        rotate_size = '1kB'
        [[output]]
        url = 'file:passed.csv'
        format = 'csv'
        records = ['event', 'verdict']
        events = ['passed']{API}"
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let served = Served::start(&folder);
    for load in ["=cmd()", "106141412345678908", "a, \"b\""] {
        let events = serde_json::json!([
            {"event": "load-open", "load": load, "at": "door", "expect": []},
            {"event": "load-close", "load": load},
        ]);
        assert_eq!(served.post_events(&events.to_string()).status, 200);
    }
    let read = |name: &str| std::fs::read_to_string(folder.path(name)).unwrap_or_default();
    eventually(|| (read("passed.csv").lines().count() == 4).then_some(())).unwrap();
    served.daemon.stop().exited(0);

    let text = read("passed.csv");
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> =
        reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|it| &it["load"])),
        ["'=cmd()", "'106141412345678908", "a, \"b\""]
    );
    let utc: jiff::Timestamp = rows[0]["utc"].parse().unwrap();
    assert_eq!(
        rows[0]["time"],
        (utc + jiff::SignedDuration::from_hours(9))
            .strftime("%F %T")
            .to_string()
    );
    let all = ["all.csv.1", "all.csv"].map(read);
    assert!(
        all.iter()
            .all(|it| it.starts_with("\u{FEFF}time,label,type,")),
        "{all:?}"
    );
    assert_eq!(all.concat().matches(",event,verdict,").count(), 3);
}
