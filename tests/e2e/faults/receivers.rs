use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// Answers with `fault` to the posts that hold one of the `bad` numbers, until it is mended.
fn faulty(
    fault: &'static str,
    bad: impl Fn(&u32) -> bool + Send + 'static,
) -> (Receiver, impl Fn()) {
    let is_mended = Arc::new(AtomicBool::new(false));
    let mend = Arc::clone(&is_mended);
    let receiver = Receiver::start(0, move |post| {
        match !is_mended.load(Ordering::SeqCst) && numbers(&post.records()).iter().any(&bad) {
            true => fault,
            false => "200 OK",
        }
    });
    (receiver, move || mend.store(true, Ordering::SeqCst))
}

fn outbox(folder: &Folder, words: &str) -> String {
    folder
        .run(["outbox"].into_iter().chain(words.split_whitespace()))
        .exited(0)
        .stdout
}

#[test]
fn a_receiver_that_refuses_everything_is_down() {
    let (receiver, mend) = faulty("400 Bad Request", |_| true);
    let (folder, served) = start(&wms(&receiver.url()));
    post(&served, &stale_events(0..2003));
    served.wait_until_shown("output", "answered 400");
    let listed: Value = serde_json::from_str(&outbox(&folder, "--json")).unwrap();
    assert_eq!(
        (&listed[1]["waiting"], &listed[1]["dead_letters"]),
        (&json!(2003), &json!(0))
    );

    mend();
    let received = numbers(&receiver.wait_for(|all| numbers(all).ends_with(&[2001, 2002])));
    assert!(received.ends_with(&Vec::from_iter(0..2003)) && received.len() <= 2004);
    served.wait_until_ok();
}

#[test]
fn dead_letters_are_shown_across_a_restart_until_they_are_sent_again() {
    let is_bad = |n: &u32| (10..15).contains(n) || *n == 30;
    let (receiver, mend) = faulty("422 Unprocessable Entity", is_bad);
    let (folder, served) = start(&wms(&receiver.url()));
    post(&served, &stale_events(0..50));
    let good = Vec::from_iter((0..50).filter(|n| !is_bad(n)));
    assert_eq!(
        numbers(&receiver.wait_for(|all| all.len() == good.len())),
        good
    );
    served.daemon.stop().exited(0);

    let served = Served::start(&folder);
    served.wait_until_shown("refused", "refused or skipped: 6");
    mend();
    assert_eq!(outbox(&folder, "resend wms"), "resent 6 records\n");
    assert_eq!(
        numbers(&receiver.wait_for(|all| all.len() == 50))[44..],
        [10, 11, 12, 13, 14, 30]
    );
    served.wait_until_ok();
}

#[test]
fn a_long_run_of_bad_records_does_not_hold_up_the_good() {
    let (receiver, _) = faulty("400 Bad Request", |n| *n < 150);
    let (_folder, served) = start(&wms(&receiver.url()));
    post(&served, &stale_events(0..160));
    let distinct = |all: &[Value]| BTreeSet::from_iter(numbers(all));
    let received = distinct(&receiver.wait_for(|all| distinct(all).len() == 10));
    assert_eq!(received, BTreeSet::from_iter(150..160));
}

#[test]
fn one_acceptance_does_not_cost_the_whole_backlog() {
    let mut has_accepted = false;
    let receiver = Receiver::start(0, move |post| {
        match numbers(&post.records()) == [299] && !std::mem::replace(&mut has_accepted, true) {
            true => "200 OK",
            false => "400 Bad Request",
        }
    });
    let (folder, served) = start(&wms(&receiver.url()));
    post(&served, &stale_events(0..300));
    served.wait_until_shown("refused", "refused or skipped: 16");
    served.wait_until_shown("output", "answered 400");
    let listed: Value = serde_json::from_str(&outbox(&folder, "--json")).unwrap();
    assert_eq!(listed[1]["waiting"], 284);
}

#[test]
fn a_record_that_breaks_its_receiver_is_shown_and_can_be_skipped() {
    let (receiver, _) = faulty("500 Internal Server Error", |n| *n == 7);
    let (folder, served) = start(&wms(&receiver.url()));
    post(&served, &stale_events(0..20));
    served.wait_until_shown("output", "answered 500");
    let first: Value = serde_json::from_str(&outbox(&folder, "list wms --count 1")).unwrap();
    assert_eq!(first["waiting"]["event"]["n"], "7");
    assert!(
        folder
            .run(["outbox", "skip", "wmz"])
            .exited(2)
            .stderr
            .contains("did you mean `wms`?")
    );

    assert_eq!(outbox(&folder, "skip wms"), "skipped 1 record\n");
    assert_eq!(
        numbers(&receiver.wait_for(|all| all.len() == 19)),
        Vec::from_iter((0..7).chain(8..20))
    );
    assert_eq!(outbox(&folder, "discard wms"), "discarded 1 record\n");
    served.wait_until_ok();
}

#[test]
fn the_backlog_of_an_output_that_has_gone_is_shown_until_it_is_discarded() {
    let (receiver, _) = faulty("503 Service Unavailable", |_| true);
    let (folder, served) = start(&wms(&receiver.url()));
    post(&served, &stale_events(0..3));
    folder.write("site.toml", site(""));
    folder.run(["reload"]).exited(0);
    served.wait_until_shown("unsent", "its records are kept: 3");
    assert_eq!(outbox(&folder, "discard wms"), "discarded 3 records\n");
    served.wait_until_ok();
}

#[test]
fn an_epcis_capture_job_is_followed_to_its_end() {
    const RUNNING: &str = "200 OK\r\n\r\n{\"running\":true,\"success\":true}";
    const FAILED: &str = "200 OK\r\n\r\n{\"running\":false,\"success\":false,\"errors\":[{\"title\":\"no such place\"}]}";
    const SUCCEEDED: &str = "200 OK\r\n\r\n{\"running\":false,\"success\":true,\"errors\":[]}";

    let (is_mended, mut is_first_look) = (Arc::new(AtomicBool::new(false)), false);
    let mend = Arc::clone(&is_mended);
    let repository = Receiver::start(0, move |request| {
        match std::mem::replace(&mut is_first_look, request.head.starts_with("POST")) {
            _ if is_first_look => "202 Accepted\r\nLocation: /capture/id1",
            true => RUNNING,
            false if is_mended.load(Ordering::SeqCst) => SUCCEEDED,
            false => FAILED,
        }
    });
    let (_folder, served) = start(&format!(
        "ordering.max_lateness = '50ms'
        rule = [{{ name = 'r', when = 'event(scan, tag)', epcis = true }}]
        [[output]]
        name = 'repository'
        url = '{}'
        format = 'epcis'
        identifiers = 'digital-link'
        headers = {{ GS1-EPCIS-Version = '2.0.0' }}",
        repository.url()
    ));
    post(
        &served,
        r#"{"event": "scan", "tag": "3074257BF7194E4000001A85"}"#,
    );
    served.wait_until_shown("output", "the capture job failed: no such place");
    assert_eq!(served.get("/status").json()["outputs"][0]["delivered"], 0);
    mend.store(true, Ordering::SeqCst);
    served.wait_for("/status", |it| it["outputs"][0]["delivered"] == 1);

    let requests = repository.posts();
    assert!(
        requests[0]
            .body
            .contains("https://id.gs1.org/01/80614141123458/21/6789")
    );
    assert!(requests[1].head.starts_with("GET /capture/id1 "));
    assert!(
        requests
            .iter()
            .all(|it| it.head.contains("gs1-epcis-version: 2.0.0"))
    );
}
