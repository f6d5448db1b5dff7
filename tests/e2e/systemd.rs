use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use crate::support::http::{API, Served};
use crate::support::{Folder, Running, eventually};

/// Skips notifications until one that begins so, and returns it.
#[track_caller]
fn await_notice(socket: &UnixDatagram, beginning: &str) -> String {
    /// The watchdog's notices never end, so waiting alone would not fail.
    const MOST_SKIPPED: usize = 1000;

    let mut notices = std::iter::repeat_with(|| {
        let mut buffer = [0; 1024];
        let length = socket.recv(&mut buffer).expect(beginning);
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    })
    .take(MOST_SKIPPED);
    notices
        .find(|notice| notice.starts_with(beginning))
        .expect(beginning)
}

#[test]
fn systemd_hears_of_each_phase_and_the_watchdog_is_fed() {
    let folder = Folder::with(&[("site.toml", "")]);
    let socket = UnixDatagram::bind(folder.path("notify")).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    let daemon = Running::start(
        folder
            .command(["run", "--config", "site.toml"])
            .env("NOTIFY_SOCKET", folder.path("notify"))
            .env("WATCHDOG_USEC", "600000"),
    );
    await_notice(&socket, "READY=1");
    await_notice(&socket, "WATCHDOG=1");
    await_notice(&socket, "WATCHDOG=1");

    // A reload that fails must end too, or systemd would wait for it.
    for site in ["site.name = 'new'", "site.nmae = 'new'"] {
        folder.write("site.toml", site);
        daemon.signal("HUP");
        assert!(await_notice(&socket, "RELOADING=1").contains("\nMONOTONIC_USEC="));
        await_notice(&socket, "READY=1");
    }
    daemon.wait_for_log("did you mean `name`?");

    daemon.signal("TERM");
    await_notice(&socket, "STOPPING=1");
    daemon.wait().exited(0);
}

#[test]
fn the_environment_sets_the_log_and_a_flag_overrides_it() {
    let folder = Folder::with(&[("site.toml", "")]);
    let start = |level: &str, flags: &[&str]| {
        let mut command = folder.command(["run", "--config", "site.toml"]);
        Running::start(command.args(flags).env("TAGWARDEN_LOG_LEVEL", level))
    };
    start("error", &["--log-level", "info"]).wait_for_log("INFO started");
    let quiet = start("WARN", &[]);
    quiet.wait_for_log("nothing is stored");
    assert!(!quiet.stop().stderr.contains("INFO"));
    let refused = start("loud", &[]).wait().exited(2);
    assert!(
        refused.stderr.contains("TAGWARDEN_LOG_LEVEL"),
        "{refused:?}"
    );
}

/// A recording into a pipe that nobody drains stands in for a disk that has stopped answering.
#[test]
fn a_stuck_engine_starves_the_watchdog_and_fails_the_liveness_check() {
    let folder = Folder::with(&[("site.toml", API)]);
    let made = Command::new("mkfifo").arg(folder.path("pipe")).status();
    assert!(made.unwrap().success());
    let _open = File::options()
        .read(true)
        .write(true)
        .open(folder.path("pipe"))
        .unwrap();
    let socket = UnixDatagram::bind(folder.path("notify")).unwrap();
    let served = Served::of(Running::start(
        folder
            .command(["run", "--config", "site.toml", "--record", "pipe"])
            .env("NOTIFY_SOCKET", folder.path("notify"))
            .env("WATCHDOG_USEC", "3000000"),
    ));
    let event = format!(r#"{{"event": "note", "text": "{}"}}"#, "a".repeat(1000));
    let body = vec![event; 2000].join("\n");
    let mut sender = served.connect();
    let length = body.len();
    write!(
        sender,
        "POST /events HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();

    let count_notices = || std::iter::from_fn(|| socket.recv(&mut [0; 1024]).ok()).count();
    socket.set_nonblocking(true).unwrap();
    let stuck = eventually(|| {
        count_notices();
        (served.get("/healthz").status == 503).then(count_notices)
    });
    assert!(stuck.is_some());
    // This answer takes five seconds, in which a healthy daemon would send five notices.
    assert_eq!(served.get("/healthz").status, 503);
    assert_eq!(count_notices(), 0);
}
