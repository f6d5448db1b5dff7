use std::fs;

use super::*;
use crate::support::free_port;

fn files(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path("state")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn a_clean_stop_leaves_whole_files_and_the_states_loss_is_shown() {
    let (folder, served) = start(&wms(&format!("http://127.0.0.1:{}/", free_port())));
    post(&served, &stale_events(0..2000));
    served.daemon.stop().exited(0);
    assert_eq!(files(&folder), ["history.db", "lock", "state.db"]);

    folder.write("state/state.db", "");
    let served = Served::start(&folder);
    served.wait_until_shown("damage", "the database lacks its last");
    assert!(
        folder
            .run(["status", "--clear"])
            .exited(0)
            .stdout
            .contains(" is ok")
    );
}

#[test]
fn a_backup_of_a_running_daemon_has_its_backlog_and_partial_matches() {
    let port = free_port();
    let rule = "rule = [{ name = 'r', when = 'seq(event(a), event(b))', within = '1h' }]\n";
    let tables = format!("{rule}{}", wms(&format!("http://127.0.0.1:{port}/")));
    let (folder, served) = start(&tables);
    post(&served, &(stale_events(0..500) + r#"{"event": "a"}"#));
    folder.run(["backup", "copy.db"]).exited(0);
    assert!(
        folder
            .run(["backup", "absent/copy.db"])
            .exited(1)
            .stderr
            .contains("cannot write absent/copy.db")
    );
    drop(served);

    fs::remove_dir_all(folder.path("state")).unwrap();
    fs::create_dir(folder.path("state")).unwrap();
    fs::rename(folder.path("copy.db"), folder.path("state/state.db")).unwrap();
    let (receiver, served) = (Receiver::start(port, |_| "200 OK"), Served::start(&folder));
    assert_eq!(
        numbers(&receiver.wait_for(|all| all.len() >= 500)),
        Vec::from_iter(0..500)
    );
    post(&served, r#"{"event": "b"}"#);
    served
        .daemon
        .wait_for_records("detection", |it| it.len() == 1);
    served.wait_until_ok();
    let stored = served.get("/history?type=late&limit=1000").json();
    assert_eq!(
        numbers(stored["items"].as_array().unwrap()),
        Vec::from_iter(0..500)
    );
}

#[test]
fn a_damaged_history_is_kept_aside_and_the_daemon_goes_on() {
    let (folder, served) = start("");
    served.daemon.stop().exited(0);
    folder.write(
        "state/history.db",
        "not a database, but long enough to have its header".repeat(9),
    );
    let served = Served::start(&folder);
    served.wait_until_shown("damage", "history.db.damaged-1");
    post(&served, &stale_events(0..3));
    let stored = served.get("/history?type=late").json();
    assert_eq!(numbers(stored["items"].as_array().unwrap()), [0, 1, 2]);
}

#[test]
fn a_clean_restart_makes_nothing_late() {
    let (folder, served) = start(
        "ordering.max_lateness = '1h'
        rule = [{ name = 'alarm', when = 'not(1h, event(released), event(left))', within = '1h' }]",
    );
    let released = json!({"event": "released", "time": jiff::Timestamp::now().to_string()});
    post(&served, r#"{"event": "left"}"#);
    assert_eq!(served.daemon.stop().exited(0).records("detection").len(), 0);
    assert_eq!(
        post(&Served::start(&folder), &released.to_string())["late"],
        0
    );
}

#[test]
fn events_beyond_the_limits_in_bytes_are_refused() {
    let (_folder, served) = start("ordering.max_lateness = '1h'");
    let large = json!({"event": "a", "note": "x".repeat(15_000_000)}).to_string();
    let answers = Vec::from_iter((0..9).map(|_| served.post_events(&large).status));
    assert_eq!(answers[7..], [200, 503]);
    served.wait_until_shown("overload", "outside events are being refused");
    let many = served.post_events(&"{\"event\":\"a\"}\n".repeat(600_000));
    assert!(
        many.status == 413 && many.body.contains("send them in parts"),
        "{many:?}"
    );
}

#[test]
fn a_header_that_forbids_writing_is_damage() {
    let (folder, served) = start("");
    served.daemon.stop().exited(0);
    let mut bytes = fs::read(folder.path("state/state.db")).unwrap();
    bytes[18] ^= 1;
    folder.write("state/state.db", bytes);
    let served = Served::start(&folder);
    served.wait_until_shown("damage", "damaged");
    post(&served, r#"{"event": "a"}"#);
}

#[test]
fn events_too_old_for_any_max_lateness_are_shown() {
    let (_folder, served) = start("");
    post(&served, &stale_events(0..3));
    served.wait_until_shown("lateness", "and were not used: 3");
}

#[test]
fn a_pause_of_the_process_is_shown_and_makes_an_absence_uncertain() {
    let (_folder, served) =
        start("rule = [{ name = 'r', when = 'not(event(a), event(b), 3s)', within = '1h' }]");
    post(&served, r#"{"event": "a"}"#);
    served.daemon.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(4));
    served.daemon.signal("CONT");
    let alarms = served
        .daemon
        .wait_for_records("detection", |it| it.len() == 1);
    assert_eq!(alarms[0]["uncertain"], true);
    served.wait_until_shown("clock", "the daemon stood still");
}
