use serde_json::{Value, json};

use crate::support::{Finished, Folder};

fn epc(args: &[&str]) -> Finished {
    Folder::with(&[]).run(["epc"].iter().chain(args).copied())
}

fn lines(finished: &Finished) -> Vec<Value> {
    finished
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn every_form_of_a_tag_gives_the_same_line() {
    let wanted = json!({
        "epc": "3074257BF7194E4000001A85",
        "scheme": "SGTIN-96",
        "filter": 3,
        "uri": "urn:epc:id:sgtin:0614141.812345.6789",
        "tag_uri": "urn:epc:tag:sgtin-96:3.0614141.812345.6789",
        "element_string": "(01)80614141123458(21)6789",
        "digital_link": "https://id.gs1.org/01/80614141123458/21/6789",
    });
    for form in ["epc", "uri", "tag_uri", "element_string", "digital_link"] {
        let value = wanted[form].as_str().unwrap();
        let finished = epc(&["--filter=3", "--company-prefix-length=7", value]).exited(0);
        assert_eq!(lines(&finished), std::slice::from_ref(&wanted), "{form}");
        assert_eq!(finished.stderr, "");
    }
}

#[test]
fn a_tag_with_no_scheme_has_its_raw_uri_and_a_reason() {
    let finished = epc(&["307c 257b f719 4e40 0000 1a85"]).exited(0);
    let hex = "307C257BF7194E4000001A85";
    assert_eq!(
        lines(&finished),
        [json!({"epc": hex, "uri": format!("urn:epc:raw:96.x{hex}")})]
    );
    assert!(
        finished
            .stderr
            .contains("starts like SGTIN-96, but the company prefix has the reserved partition 7")
    );
}

#[test]
fn bad_values_are_named_and_the_rest_translated() {
    let finished = epc(&[
        "urn:epc:tag:sgtin-96:3.0614141.812345.007",
        "106141412345678908",
        "a\nz",
    ])
    .exited(1);
    assert_eq!(lines(&finished)[0]["scheme"], "SSCC+");
    let messages: Vec<_> = finished.stderr.lines().collect();
    assert_eq!(messages.len(), 3, "{messages:?}");
    assert!(messages[0].ends_with("give --company-prefix-length"));
    assert!(messages[1].ends_with("812345.007`: the serial cannot have leading zeros"));
    assert!(messages[2].contains("'z' is not a hex digit"));
}

#[test]
fn an_unknown_scheme_is_bad_usage() {
    let finished = epc(&["--scheme=sscc", "106141412345678908"]).exited(2);
    assert!(
        finished.stderr.contains("try sscc-96, sscc+"),
        "{}",
        finished.stderr
    );
}
