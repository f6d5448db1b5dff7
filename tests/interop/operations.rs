//! The daemon as Prometheus, a browser, an OpenAPI validator and systemd's sandbox see it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use crate::support::door::Door;
use crate::support::http::Served;
use crate::support::{Running, repository};

/// Names that would break a label if they were not kept as text.
const AWKWARD: &str = r#"
[[place]]
name = '<img src=x> "bay" \ 1'

[[rule]]
name = "<b>noted</b>"
when = "event(noted, text)"
"#;

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}\n{text}");
    text
}

fn await_a_shipment(served: &Served) {
    served.wait_for("/status", |status| status["rules"][0]["detections"] != 0);
}

#[test]
fn promtool_finds_nothing_wrong_with_the_metrics() {
    let door = Door::start(AWKWARD);
    let served = Served::start(&door.folder);
    await_a_shipment(&served);
    let metrics = served.get("/metrics").body;
    let reads = metrics
        .split("\ntagwarden_reads_total{reader=\"dock\"} ")
        .nth(1);
    assert!(!reads.unwrap().starts_with('0'), "{metrics}");
    door.folder.write("metrics", metrics);
    let metrics = File::open(door.folder.path("metrics")).unwrap();
    let remarks = output_of(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(metrics),
    );
    assert_eq!(remarks.trim(), "");
}

/// They also hold the JSON routes to `/openapi.json`.
#[test]
fn the_screens_work_in_chromium() {
    output_of(
        Command::new("python3")
            .args(["-B", "-m", "pytest", "--quiet", "-p", "no:cacheprovider"])
            .arg(repository("tests/interop/screens"))
            .env("TAGWARDEN", env!("CARGO_BIN_EXE_tagwarden"))
            .env(
                "AXE",
                repository("target/tools/node_modules/axe-core/axe.min.js"),
            ),
    );
}

/// The calls in one of systemd's sets, or the call itself.
fn expand(name: &str) -> BTreeSet<String> {
    if !name.starts_with('@') {
        return [name.to_owned()].into();
    }
    let listing = output_of(Command::new("systemd-analyze").args(["syscall-filter", name]));
    let members = listing.lines().skip(1).map(str::trim);
    let members = members.filter(|member| !member.is_empty() && !member.starts_with('#'));
    members.flat_map(expand).collect()
}

fn settings<'a>(unit: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    unit.lines()
        .filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
}

fn allowed_calls(unit: &str) -> BTreeSet<String> {
    let mut allowed = BTreeSet::new();
    for filter in settings(unit, "SystemCallFilter") {
        let calls = filter
            .trim_start_matches('~')
            .split(' ')
            .flat_map(expand)
            .collect();
        allowed = if filter.starts_with('~') {
            &allowed - &calls
        } else {
            &allowed | &calls
        };
    }
    allowed
}

/// Traces a start, a name lookup, reads, the store, outputs, requests, a reload and a stop.
fn trace_of_a_working_day() -> String {
    let door = Door::start("[[output]]\nurl = 'file:records.jsonl'\n");
    let served = Served::of(Running::start(
        Command::new("strace")
            .args(["--follow-forks", "--output", "trace"])
            .args([
                env!("CARGO_BIN_EXE_tagwarden"),
                "run",
                "--config",
                "site.toml",
            ])
            .env("TAGWARDEN_RUNTIME_DIR", door.folder.path(""))
            .current_dir(door.folder.path("")),
    ));
    let pid = served.get("/status").json()["pid"].to_string();
    let signal = |name| output_of(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]));
    await_a_shipment(&served);
    assert_eq!(served.post_events(r#"{"event": "released"}"#).status, 200);
    door.folder.run(["where", "106141412345678908"]);
    signal("HUP");
    served.daemon.wait_for_log("reloaded");
    signal("TERM");
    served.daemon.wait().exited(0);
    fs::read_to_string(door.folder.path("trace")).unwrap()
}

#[test]
fn the_sandbox_allows_all_that_the_daemon_does() {
    let unit = fs::read_to_string(repository("systemd/tagwarden.service")).unwrap();
    let allowed = allowed_calls(&unit);
    assert!(allowed.contains("fsync") && !allowed.contains("chroot"));
    let families: Vec<_> = settings(&unit, "RestrictAddressFamilies").collect();

    let trace = trace_of_a_working_day();
    let calls = trace.lines().filter_map(|line| {
        let (name, arguments) = line.split_once(' ')?.1.trim_start().split_once('(')?;
        // strace writes `???` for a thread that the process's exit caught between two calls.
        (!name.contains(' ') && name != "???").then_some((name, arguments))
    });
    let (mut made, mut refused) = (BTreeSet::new(), BTreeSet::new());
    for (name, arguments) in calls {
        made.insert(name);
        let family = arguments.split(',').next().unwrap();
        let is_allowed = match name {
            // SQLite does this only as root, which the tests may be and the unit is not.
            "fchown" => true,
            // The C library sorts a name's addresses by the routes, and does without if refused.
            "socket" if family == "AF_NETLINK" => true,
            "socket" => families[0].split(' ').any(|allowed| allowed == family),
            "mmap" => !arguments.contains("PROT_WRITE|PROT_EXEC"),
            "mprotect" => !arguments.contains("PROT_EXEC"),
            _ => allowed.contains(name),
        };
        if !is_allowed {
            refused.insert(format!("{name}({family}"));
        }
    }
    assert!(
        made.is_superset(&["accept4", "connect", "fsync"].into()),
        "{made:?}"
    );
    assert!(refused.is_empty(), "{refused:?}");
}
