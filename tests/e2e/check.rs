use crate::support::Folder;

#[test]
fn every_error_is_shown_at_once_with_its_place_and_a_suggestion() {
    let site = r#"
[ordering]
max_lateness = "soon"

[[reader]]
name = "dock"
adress = "127.0.0.1"

[[place]]
name = "staging"
antennas = ["dokc:1"]
"#;
    let check = Folder::with(&[("site.toml", site)])
        .run(["check", "--config", "site.toml"])
        .exited(2);
    for expected in [
        "site.toml:3:16",
        "`soon` is not a duration",
        "site.toml:7:1",
        "did you mean `address`?",
        "antennas = [\"dokc:1\"]",
        "did you mean `dock`?",
    ] {
        assert!(
            check.stderr.contains(expected),
            "{expected} is not in\n{}",
            check.stderr
        );
    }
    assert_eq!(check.stdout, "");
}

#[test]
fn a_missing_file_is_named() {
    let check = Folder::with(&[])
        .run(["check", "--config", "nowhere.toml"])
        .exited(2);
    assert!(
        check.stderr.contains("cannot read nowhere.toml"),
        "{}",
        check.stderr
    );
}
