//! ALE against other servers' specifications and reports, a SOAP client, and the standard's schema.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::corpus;
use crate::support::http::{API, Served};
use crate::support::simulator::simulate;
use crate::support::{Finished, Folder, Running, repository};

/// A site with every logical reader that the corpus names, and one report from `ecspec`.
fn site_with(ecspec: &Path) -> Folder {
    let mut site = "reader = [{ name = 'dock', address = 'dock.example' }]\n".to_owned();
    let numbered = (1..=10).map(|number| format!("LogicalReader{number}"));
    for name in numbered.chain(["CompReader", "001", "002", "007"].map(String::from)) {
        site += &format!("[[logical_reader]]\nname = '{name}'\nreaders = ['dock']\n");
    }
    site += &format!("[[report]]\nname = 'r'\necspec = {ecspec:?}\n");
    Folder::with(&[("site.toml", &site)])
}

fn check(ecspec: &Path) -> Finished {
    site_with(ecspec).run(["check", "--config", "site.toml"])
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
#[ignore = "needs the corpus"]
fn every_fosstrak_spec_loads() {
    let files = files_in(&corpus("ale/ecspecs/fosstrak"));
    assert!(files.len() >= 28);
    for file in files {
        check(&file).exited(0);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn specs_that_their_authors_expect_to_fail_do_so_for_the_same_reason() {
    let table = std::fs::read_to_string(corpus("ale/VALIDATION.tsv")).unwrap();
    let mut refused = 0;
    for row in table
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>())
    {
        let Some(reason) = row[3].strip_prefix("ECSpecValidationException: ") else {
            continue;
        };
        let our_words = match reason {
            "empty trigger" => "a trigger is empty",
            "bad rtc" => "expected PERIOD.OFFSET",
            _ if reason.starts_with("rtc period") => "the period must be",
            _ if reason.starts_with("rtc offset") => "the offset must be",
            same => same,
        };
        let errors = check(&corpus("ale").join(row[0])).exited(2).stderr;
        assert!(errors.contains(our_words), "{}: {reason}\n{errors}", row[0]);
        refused += 1;
    }
    assert!(refused >= 21);
}

#[test]
#[ignore = "needs the corpus"]
fn menucha_specs_load_unless_they_need_a_tm_spec_or_another_primary_key() {
    let spec = |number| corpus(&format!("ale/ecspecs/menucha/ECSpec_{number}.xml"));
    for number in ["001", "002", "003", "010", "020", "070", "090"] {
        check(&spec(number)).exited(0);
    }
    for number in ["071", "072", "073", "080", "081"] {
        let errors = check(&spec(number)).exited(2).stderr;
        assert!(errors.contains("primary key"), "{errors}");
    }
    let errors = check(&spec("030")).exited(2).stderr;
    assert_eq!(errors.matches("ECSpec_030.xml: ").count(), 1, "{errors}");
    assert!(errors.contains("unknown field `001`"), "{errors}");
}

#[test]
#[ignore = "needs the corpus"]
fn menucha_specs_give_the_groups_of_menucha_reports() {
    for number in ["010", "090"] {
        let expected = std::fs::read_to_string(corpus(&format!(
            "ale/ecreports/menucha/ECReports_{number}.xml"
        )))
        .unwrap();
        let expected = roxmltree::Document::parse(&expected).unwrap();
        let expected: BTreeMap<Option<&str>, BTreeSet<&str>> = (expected.descendants())
            .filter(|node| node.has_tag_name("group"))
            .map(|group| {
                let tags = group.descendants().filter(|node| node.has_tag_name("tag"));
                (
                    group.attribute("groupName"),
                    tags.map(|tag| tag.text().unwrap()).collect(),
                )
            })
            .collect();

        let filtered_out = [
            "1234567.4717",
            "1234567.4718",
            "1234567.5001",
            "1234568.4711",
        ]
        .map(|rest| format!("urn:epc:tag:sgtin-96:1.392177.{rest}"));
        let tags = expected
            .values()
            .flatten()
            .copied()
            .chain(filtered_out.iter().map(String::as_str));
        let folder = site_with(&corpus(&format!("ale/ecspecs/menucha/ECSpec_{number}.xml")));
        let mut log = "time,reader,antenna,epc\n".to_owned();
        for line in folder
            .run(["epc"].into_iter().chain(tags))
            .exited(0)
            .stdout
            .lines()
        {
            let tag: Value = serde_json::from_str(line).unwrap();
            log += &format!(
                "2026-03-02T08:00:00Z,dock,1,{}\n",
                tag["epc"].as_str().unwrap()
            );
        }
        folder.write("reads.csv", log);

        let reports = folder
            .run(["replay", "--config", "site.toml", "reads.csv"])
            .exited(0)
            .records("report");
        let groups = reports[0]["reports"][0]["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|group| {
                let members = group["members"].as_array().unwrap();
                assert_eq!(group["count"], members.len());
                (
                    group["name"].as_str(),
                    members
                        .iter()
                        .map(|member| member["tag_uri"].as_str().unwrap())
                        .collect(),
                )
            });
        assert_eq!(groups.collect::<BTreeMap<_, _>>(), expected);
        assert_eq!(expected.len(), 3);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn zeep_drives_every_operation_and_xmllint_accepts_what_we_write() {
    let (_simulator, readers) = simulate(1, ["--tags", "8"]);
    let site = format!(
        r#"
        site = {{ name = 'north <&"> site' }}
        reader = [{{ name = "dock", address = "{}", read = ["tid", "user:0:2"] }}]
        ale = {{ subscriber_dir = "subscribers" }}
        output = [{{ url = "file:output.xml", format = "ale-xml" }}]
        report = [{{ name = "stock", readers = ["dock"], duration = "500ms", group_by = "gtin", include_spec = true }}]
        {API}"#,
        readers[0]
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let served = Served::start(&folder);
    let has_every_tag = |report: &Value| {
        let groups = report["reports"][0]["groups"].as_array().unwrap().iter();
        groups
            .map(|group| group["count"].as_u64().unwrap())
            .sum::<u64>()
            == 8
    };
    let reading = || {
        has_every_tag(&served.request("POST /ale/specs/stock/poll", &[], "").json()).then_some(())
    };
    crate::support::eventually(reading).expect("the reader should be reading");

    let mut client = Command::new("python3");
    client
        .arg(repository("tests/interop/ale_client.py"))
        .arg(corpus("ale"))
        .arg(&served.address);
    Running::start(client.current_dir(folder.path("")))
        .wait()
        .exited(0);
    served.daemon.stop().exited(0);
}
