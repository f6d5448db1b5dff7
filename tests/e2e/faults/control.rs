use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;

use super::*;

const RULE: &str = "[[rule]]\nname = 'new'\nwhen = 'event(a)'\n";

fn with_token(tables: &str) -> String {
    site(tables) + "token_file = 'token'\n"
}

#[test]
fn a_reload_is_all_or_nothing_and_gives_the_daemons_answer() {
    let folder = Folder::with(&[("site.toml", &site(""))]);
    let served = Served::start(&folder);
    folder.write("site.toml", with_token(RULE));
    assert!(
        folder
            .run(["check", "-c", "site.toml"])
            .exited(0)
            .stderr
            .contains("would not start")
    );
    let refused = folder.run(["reload", "--config", "site.toml"]).exited(2);
    assert!(
        refused.stderr.contains("cannot read the secret in token"),
        "{refused:?}"
    );
    served.wait_until_shown("reload", "a reload was refused");
    assert_eq!(served.get("/status").json()["rules"], json!([]));

    folder.write("site.toml", site(RULE));
    folder.run(["reload"]).exited(0);
    let status = served.get("/status").json();
    assert_eq!(
        (&status["rules"][0]["name"], &status["state"]),
        (&json!("new"), &json!("ok"))
    );
}

#[test]
fn a_new_token_ends_the_streams_that_the_old_one_opened() {
    let folder = Folder::with(&[("site.toml", &with_token("")), ("token", "old")]);
    let served = Served::start(&folder);
    let mut stream = served.connect();
    write!(
        stream,
        "GET /records HTTP/1.0\r\nAuthorization: Bearer old\r\n\r\n"
    )
    .unwrap();
    stream.peek(&mut [0]).unwrap();
    folder.run(["reload"]).exited(0);
    served.request(
        "POST /events",
        &["Authorization: Bearer old"],
        &stale_events(7..8),
    );

    folder.write("token", "new");
    folder.run(["reload"]).exited(0);
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(120)))
        .unwrap();
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    assert!(text.contains(r#""n":"7""#), "{text}");
}

#[test]
fn a_log_that_nobody_reads_holds_nothing_up() {
    let port = crate::support::free_port();
    let folder = Folder::with(&[("site.toml", &site("").replace(":0", &format!(":{port}")))]);
    let (_unread, mut stderr) = std::io::pipe().unwrap();
    stderr.write_all(&[b'\n'; 1 << 16]).unwrap();
    let mut command = folder.command(RUN);
    command
        .args(["--log-level", "debug"])
        .stdout(Stdio::null())
        .stderr(stderr);
    let mut daemon = command.spawn().unwrap();
    let ask = |request: &str| {
        let mut stream = std::net::TcpStream::connect(("127.0.0.1", port)).ok()?;
        stream.write_all(request.as_bytes()).ok()?;
        std::io::read_to_string(stream).ok()
    };
    let shown = eventually(|| {
        for _ in 0..100 {
            ask("nonsense\r\n\r\n");
        }
        ask("GET /status HTTP/1.0\r\n\r\n").filter(|it| it.contains("log lines that were dropped"))
    });
    let killed = std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", daemon.id())])
        .status();
    let ended = eventually(|| daemon.try_wait().unwrap());
    let _ = daemon.kill();
    daemon.wait().unwrap();
    assert!(shown.is_some() && killed.unwrap().success() && ended.unwrap().success());
}

#[test]
fn a_rule_that_has_changed_is_named_and_its_absences_are_uncertain() {
    let rule = |excuse| {
        format!(
            "ordering.max_lateness = '50ms'\nrule = [{{ name = 'alarm', when = 'not(1h, event({excuse}), event(left))', within = '1h' }}]"
        )
    };
    let (folder, served) = start(&rule("released"));
    folder.write("site.toml", site(&rule("waived")));
    folder.run(["reload"]).exited(0);
    assert!(
        served
            .daemon
            .wait_for_log("starts afresh")
            .contains("alarm")
    );
    post(&served, r#"{"event": "left"}"#);
    assert_eq!(
        served
            .daemon
            .wait_for_records("detection", |it| !it.is_empty())[0]["uncertain"],
        true
    );
}

#[test]
fn under_a_unit_that_cannot_write_beside_its_configuration_files_go_to_its_state_directory() {
    let text = site("[[output]]\nurl = 'file:out.jsonl'");
    let folder = Folder::with(&[("etc/site.toml", &text)]);
    let set_mode = |mode| fs::set_permissions(folder.path("etc"), Permissions::from_mode(mode));
    set_mode(0o555).unwrap();
    let mut command = std::process::Command::new("setpriv");
    // Root would write there all the same.
    if fs::metadata(folder.path("etc")).unwrap().uid() == 0 {
        command.args(["--bounding-set=-dac_override", "--inh-caps=-dac_override"]);
    } else {
        command.arg("--no-new-privs");
    }
    command
        .arg(env!("CARGO_BIN_EXE_tagwarden"))
        .args(["run", "--config", "etc/site.toml"])
        .current_dir(folder.path(""));
    let served = Served::of(Running::start(
        command.env("STATE_DIRECTORY", folder.path("var")),
    ));
    post(&served, &stale_events(0..1));
    served.daemon.stop().exited(0);
    set_mode(0o755).unwrap();
    assert!(folder.path("var/state/state.db").exists() && folder.path("var/out.jsonl").exists());
}

#[test]
fn a_reload_follows_a_link_that_now_leads_to_another_file() {
    let folder = Folder::with(&[("1.toml", &site("")), ("2.toml", &site(RULE))]);
    std::os::unix::fs::symlink("1.toml", folder.path("site.toml")).unwrap();
    let served = Served::start(&folder);
    fs::remove_file(folder.path("site.toml")).unwrap();
    std::os::unix::fs::symlink("2.toml", folder.path("site.toml")).unwrap();
    folder.run(["reload", "--config", "site.toml"]).exited(0);
    served.wait_for("/status", |it| it["rules"].as_array().unwrap().len() == 1);
}
