use crate::support::Folder;

#[test]
fn the_demo_tells_its_story() {
    let folder = Folder::with(&[]);
    let demo = folder.start(["demo"]);
    let events = demo.wait_for_records("event", |events| {
        events.iter().any(|event| event["packed"] == 12)
    });
    let shipped = events.iter().find(|event| event["packed"] == 12).unwrap();
    assert_eq!(
        (&shipped["portal"], &shipped["carried"]),
        (&"door-1".into(), &11.into())
    );
    demo.wait_for_records("detection", |found| {
        found.iter().any(|found| found["rule"] == "left-behind")
    });
    let verdict = &demo.wait_for_records("verdict", |verdicts| !verdicts.is_empty())[0];
    assert!(
        verdict["ok"] == true && verdict["matched"] == 1,
        "{verdict}"
    );
    let found = crate::support::records(&demo.stdout(), "detection");
    for rule in ["wrong-pallet", "put-right"] {
        let confirmed = found
            .iter()
            .filter(|it| it["rule"] == rule && it["status"] == "confirmed");
        assert_eq!(confirmed.count(), 1, "{rule}");
    }
    demo.wait_for_records("report", |reports| !reports.is_empty());
    assert!(demo.stop().exited(0).stderr.contains("http://127.0.0.1:"));
}

#[test]
fn the_demo_ends_when_its_time_is_up() {
    Folder::with(&[]).run(["demo", "--for", "500ms"]).exited(0);
}
