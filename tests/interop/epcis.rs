//! EPCIS output and queries, against GS1's JSON Schema and OpenEPCIS's client.

use std::process::Command;

use crate::corpus;
use crate::support::http::{API, Served};
use crate::support::receiver::Receiver;
use crate::support::simulator::simulate;
use crate::support::{Finished, Folder, Running, repository};

fn validate(documents: &str) -> Finished {
    let folder = Folder::with(&[("documents.jsonld", documents)]);
    let mut command = Command::new("python3");
    command.args([
        repository("tests/interop/epcis_schema.py"),
        corpus("epcis/EPCIS-JSON-Schema.json"),
        folder.path("documents.jsonld"),
    ]);
    Running::start(&mut command).wait()
}

/// It has an event of each kind, and a unit test holds it equal to what the code writes.
fn example() -> String {
    std::fs::read_to_string(repository("docs/epcis-example.jsonld")).unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn an_event_of_each_kind_is_valid() {
    validate(&example()).exited(0);
}

#[test]
#[ignore = "needs the corpus"]
fn the_validator_checks_formats() {
    let refused = validate(&example().replace("urn:epc:raw:96.x", "")).exited(1);
    assert!(
        refused.stderr.contains("is not a 'uri'"),
        "{}",
        refused.stderr
    );
}

#[test]
#[ignore = "needs the corpus"]
fn what_the_daemon_posts_is_valid() {
    let (_simulator, addresses) = simulate(1, ["--tags", "5", "--antennas", "1"]);
    let receiver = Receiver::start(0, |_| "202 Accepted");
    let site = format!(
        "reader = [{{ name = 'dock', address = '{}' }}]
         place = [{{ name = 'room', antennas = ['dock:1'] }}]
         output = [{{ url = '{}', format = 'epcis' }}]",
        addresses[0],
        receiver.url()
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let _daemon = folder.start(["run", "--config", "site.toml"]);
    receiver.wait_for(|documents| {
        let events = documents.iter().map(|one| &one["epcisBody"]["eventList"]);
        events.filter_map(|list| list.as_array()).flatten().count() >= 5
    });
    let posts = receiver.posts();
    assert!(posts[0].head.contains("content-type: application/ld+json"));
    validate(&posts.into_iter().map(|post| post.body).collect::<String>()).exited(0);
}

#[test]
#[ignore = "needs the corpus"]
fn openepcis_pages_through_the_events_and_the_answers_are_valid() {
    let (_simulator, addresses) = simulate(1, ["--tags", "20", "--antennas", "1"]);
    let site = format!(
        "reader = [{{ name = 'dock', address = '{}' }}]
         [[place]]
         name = 'hall'
         [[place]]
         name = 'room'
         parent = 'hall'
         antennas = ['dock:1']
         leave_after = '1h'
         epcis = {{ read_point = 'urn:epc:id:sgln:0614141.00777.1', biz_step = 'storing', disposition = 'active' }}
         {API}key = [{{ name = 'partner', role = 'read', token_file = 'key' }}]",
        addresses[0]
    );
    let folder = Folder::with(&[("site.toml", &site), ("key", "sesame")]);
    let served = Served::start(&folder);
    (served.daemon).wait_for_records("event", |all| {
        all.iter().filter(|it| it["event"] == "inside").count() == 40
    });
    let mut client = Command::new("python3");
    client.arg(repository("tests/interop/epcis_client.py"));
    client.args([&format!("http://{}", served.address), "sesame", "20"]);
    validate(&Running::start(&mut client).wait().exited(0).stdout).exited(0);
}
