//! How much the daemon writes to its disk for one reader. Run with `--nocapture` to see the figures.

use std::time::Duration;

use crate::support::Folder;
use crate::support::http::{API, Served};
use crate::support::simulator::simulate;

const READS_A_DAY: f64 = 100.0 * 86_400.0;

/// Whole pages where the system counts them, and otherwise what was passed to it.
fn bytes_written(served: &Served) -> f64 {
    let counts = std::fs::read_to_string(format!("/proc/{}/io", served.daemon.id())).unwrap();
    let count = |key| {
        counts
            .lines()
            .find_map(|it| it.strip_prefix(key)?.parse().ok())
            .unwrap()
    };
    f64::max(count("write_bytes: "), count("wchar: "))
}

#[test]
fn a_reader_at_100_reads_a_second_is_kind_to_the_disk() {
    for (setting, most_gb) in [("", 6.0), ("site.commit_within = '5s'", 1.0)] {
        let (_simulator, addresses) =
            simulate(1, ["--rate", "100", "--tags", "20", "--antennas", "1"]);
        let site = format!(
            "site.state_dir = 'state'\n{setting}
            reader = [{{ name = 'dock', address = '{}' }}]
            place = [{{ name = 'room', antennas = ['dock:1'] }}]{API}",
            addresses[0]
        );
        let folder = Folder::with(&[("site.toml", &site)]);
        let served = Served::start(&folder);
        served
            .daemon
            .wait_for_records("event", |all| all.len() >= 40);
        std::thread::sleep(Duration::from_secs(6));
        let look = || {
            (
                bytes_written(&served),
                served.get("/status").json()["readers"][0]["reads"]
                    .as_f64()
                    .unwrap(),
            )
        };
        let before = look();
        std::thread::sleep(Duration::from_secs(20));
        let after = look();
        let gb = (after.0 - before.0) / (after.1 - before.1) * READS_A_DAY / 1e9;
        println!("{gb:.2} GB a day {setting}");
        assert!(gb < most_gb, "{gb} GB a day");
    }
}
