use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use super::*;
use crate::support::free_port;

/// A daemon that has an empty report for `uri` ten times a second.
fn subscribed(keys: &str, uri: &str) -> (Folder, Served) {
    let (folder, served) = start(&format!(
        "ordering.max_lateness = '50ms'
        reader = [{{ name = 'dock', address = '127.0.0.1:{}' }}]
        {keys}",
        free_port()
    ));
    let report = json!({"report_if_empty": true, "output": ["count"]});
    let spec = json!({"readers": ["dock"], "duration": "100ms", "reports": [report]});
    for (line, body) in [
        ("POST /ale/specs/s", spec),
        ("POST /ale/specs/s/subscribers", json!({"uri": uri})),
    ] {
        assert_eq!(served.request(line, &[], &body.to_string()).status, 204);
    }
    (folder, served)
}

fn end_of(document: &str) -> jiff::Timestamp {
    let document = roxmltree::Document::parse(document).unwrap();
    document
        .root_element()
        .attribute("date")
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn reports_wait_on_disk_for_a_subscriber_that_is_down() {
    let port = free_port();
    let (folder, served) = subscribed("", &format!("http://127.0.0.1:{port}/"));
    served.wait_until_shown("output", "cannot reach an ALE subscriber");
    drop(served);

    let restart = jiff::Timestamp::now();
    let (subscriber, _served) = (Receiver::start(port, |_| "200 OK"), Served::start(&folder));
    let is_new = |post: &crate::support::receiver::Post| end_of(&post.body) > restart;
    let posts = eventually(|| Some(subscriber.posts()).filter(|it| it.iter().any(is_new))).unwrap();
    let ends = Vec::from_iter(posts.iter().map(|post| end_of(&post.body).as_microsecond()));
    assert!(
        ends.len() > 15 && ends.windows(2).all(|pair| pair[1] - pair[0] == 100_000),
        "{ends:?}"
    );
    assert!(
        posts[0]
            .body
            .contains("<group><groupCount><count>0</count>"),
        "{}",
        posts[0].body
    );
}

#[test]
fn a_subscriber_like_fosstraks_is_served_by_a_setting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let _daemon = subscribed(
        &format!("ale.fosstrak_subscribers = ['{address}']"),
        &format!("http://{address}/"),
    );
    let ends = listener.incoming().take(2).map(|stream| {
        let lines = BufReader::new(stream.unwrap()).lines().skip(4);
        end_of(&String::from_iter(lines.map(Result::unwrap)))
    });
    let ends = Vec::from_iter(ends);
    assert!(ends[0] < ends[1]);
}

#[test]
fn a_redirect_is_not_followed_and_a_link_is_not_written_through() {
    let subscriber = Receiver::start(0, |_| "307 Temporary Redirect\r\nLocation: /elsewhere");
    let (folder, served) = subscribed("ale.subscriber_dir = 'reports'", &subscriber.url());
    std::fs::create_dir(folder.path("reports")).unwrap();
    std::os::unix::fs::symlink(folder.path("outside"), folder.path("reports/link.xml")).unwrap();
    for file in ["link.xml", "plain.xml"] {
        let body = json!({"uri": format!("file:///{file}")}).to_string();
        assert_eq!(
            served
                .request("POST /ale/specs/s/subscribers", &[], &body)
                .status,
            204
        );
    }
    served.wait_until_shown("output", "answered 307");
    served.wait_until_shown("output", "not a plain file");
    assert!(
        subscriber
            .posts()
            .iter()
            .all(|post| post.head.starts_with("POST /in "))
    );
    assert!(!folder.path("outside").exists());
    assert!(
        std::fs::read_to_string(folder.path("reports/plain.xml"))
            .unwrap()
            .lines()
            .count()
            > 1
    );
}

#[test]
fn a_host_that_has_left_the_allow_list_is_not_called() {
    let subscriber = Receiver::start(0, |_| "200 OK");
    let (folder, served) = subscribed("ale.subscriber_hosts = ['127.0.0.1']", &subscriber.url());
    let text = std::fs::read_to_string(folder.path("site.toml")).unwrap();
    folder.write("site.toml", text.replace("['127.0.0.1']", "[]"));
    folder.run(["reload"]).exited(0);
    served.wait_until_shown("output", "is not in ale.subscriber_hosts");
}
