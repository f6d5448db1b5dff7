//! Delivery to subscribers, against real listeners on loopback.

use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::any;
use tagwarden_model::{Condition, Report, Time};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;

use super::subscribers::MOST_REPORTS;
use super::*;

fn subscribers(settings: &str) -> Subscribers {
    Subscribers::new(watch::channel(Site::of(&format!("[ale]\n{settings}"))).1)
}

/// A report whose `totalMilliseconds` is `number`.
fn report(number: usize) -> Arc<Report> {
    Arc::new(Report {
        spec: "s".into(),
        start: Time::default(),
        end: Time::from_millis(number as i64),
        initiation: Condition::Requested.into(),
        termination: Condition::Duration.into(),
        uncertain: false,
        reports: Vec::new(),
        included_spec: None,
    })
}

fn number_of(document: &str) -> usize {
    let document = roxmltree::Document::parse(document).unwrap();
    document
        .root_element()
        .attribute("totalMilliseconds")
        .unwrap()
        .parse()
        .unwrap()
}

async fn until(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait)
        .await
        .unwrap();
}

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[tokio::test]
async fn a_subscriber_that_falls_behind_loses_the_oldest_reports() {
    let (listener, port) = listen().await;
    let subscribers = subscribers("");
    for number in 0..MOST_REPORTS + 5 {
        subscribers.notify(format!("tcp://localhost:{port}"), report(number));
    }
    for number in 5..MOST_REPORTS + 5 {
        let mut document = String::new();
        listener
            .accept()
            .await
            .unwrap()
            .0
            .read_to_string(&mut document)
            .await
            .unwrap();
        assert_eq!(number_of(&document), number);
    }
    assert_eq!(subscribers.dropped(), 5);
}

#[tokio::test]
async fn a_busy_subscriber_is_tried_again_and_a_redirect_is_not_followed() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&received);
    let busy_once = async move |document: String| {
        lock(&seen).push(number_of(&document));
        if lock(&seen).len() == 1 {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::OK
        }
    };
    let routes = Router::new()
        .route("/in", any(busy_once))
        .route("/moved", any(async || Redirect::temporary("/in")));
    let (listener, port) = listen().await;
    tokio::spawn(axum::serve(listener, routes).into_future());

    let subscribers = subscribers("");
    for (path, number) in [("in", 1), ("in", 2), ("moved", 3)] {
        subscribers.notify(format!("http://localhost:{port}/{path}"), report(number));
    }
    until(|| subscribers.delivered() + subscribers.dropped() == 3).await;
    assert_eq!(
        (lock(&received).clone(), subscribers.dropped()),
        (vec![1, 1, 2], 1)
    );
}

#[tokio::test]
async fn a_host_that_has_left_the_allow_list_is_not_called() {
    let (listener, port) = listen().await;
    let subscribers = subscribers("subscriber_hosts = []");
    subscribers.notify(format!("tcp://127.0.0.1:{port}"), report(1));
    until(|| subscribers.dropped() == 1).await;
    assert_eq!(
        listener.into_std().unwrap().accept().unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );
}

#[tokio::test]
async fn files_are_appended_to_but_links_are_not_followed() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, outside) = (
        scratch.path().join("reports"),
        scratch.path().join("outside"),
    );
    let subscribers = subscribers(&format!("subscriber_dir = {folder:?}"));
    subscribers.notify("file:///a.xml".into(), report(1));
    subscribers.notify("file:///a.xml".into(), report(2));
    until(|| subscribers.delivered() == 2).await;
    let written = std::fs::read_to_string(folder.join("a.xml")).unwrap();
    assert_eq!(written.lines().map(number_of).collect::<Vec<_>>(), [1, 2]);

    std::os::unix::fs::symlink(&outside, folder.join("link.xml")).unwrap();
    subscribers.notify("file:///link.xml".into(), report(3));
    subscribers.dismiss("s".into(), "file:///link.xml".into());
    until(|| subscribers.dropped() == 1).await;
    assert!(!outside.exists());
}
