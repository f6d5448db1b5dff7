//! Files and identifiers in the shapes that other programs and scanners give them.

use serde_json::{Value, json};

use crate::support::http::{API, Served};
use crate::support::{Finished, Folder, free_port, repository};

const SGTIN: &str = "3074257BF7194E4000001A85";

/// A copy of a folder of `tests/cases/files`.
fn case(name: &str) -> Folder {
    let folder = Folder::with(&[]);
    for file in std::fs::read_dir(repository("tests/cases/files").join(name)).unwrap() {
        let file = file.unwrap();
        let bytes = std::fs::read(file.path()).unwrap();
        folder.write(file.file_name().to_str().unwrap(), bytes);
    }
    folder
}

fn text(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap()
}

fn replay(folder: &Folder, words: &str) -> Finished {
    let command = ["replay", "--config", "site.toml"];
    folder.run(command.into_iter().chain(words.split(' ')))
}

/// The reads of `scan-unbracketed`, as those of `epc`, against another list.
fn check_load(epc: &str, expect: &Value) -> Finished {
    let folder = case("scan-unbracketed");
    let notice = text(&folder, "notice.jsonl");
    let notice = notice.replace(r#"["0180614141123458216789"]"#, &expect.to_string());
    folder.write("notice.jsonl", notice);
    folder.write("reads.csv", text(&folder, "reads.csv").replace(SGTIN, epc));
    replay(&folder, "reads.csv notice.jsonl")
}

#[track_caller]
fn assert_ok(replay: &Finished) {
    let verdicts = replay.records("verdict");
    assert!(
        matches!(&verdicts[..], [only] if only["ok"] == true && only["matched"] == 1),
        "{verdicts:?} {}",
        replay.stderr
    );
}

#[test]
fn scans_and_epcis_quantities_match_their_tags() {
    for name in ["scan-unbracketed", "scan-prefix", "epcis-quantity"] {
        assert_ok(&replay(&case(name), "reads.csv notice.jsonl").exited(0));
    }
    for entry in [
        json!("]d201806141411234581727013110LOT\u{1D}216789"),
        json!({"epcClass": "urn:epc:class:lgtin:0614141.812345.LOT", "quantity": 1.0}),
        json!({"gtin": "]C10180614141123458", "quantity": 1}),
    ] {
        assert_ok(&check_load(SGTIN, &json!([entry])));
    }
}

#[test]
fn an_entry_that_is_both_hex_and_a_scan_matches_either_tag() {
    let both = "018061414112345821678901";
    for epc in [both, "3074257BF7194E40000A5BF5"] {
        assert_ok(&check_load(epc, &json!([both])));
    }
}

#[test]
fn a_bare_gtin_or_an_sscc_without_its_zeros_is_refused_with_the_cause() {
    let weighed = json!([{"epcClass": "(01)80614141123458", "quantity": 1, "uom": "KGM"}]);
    let of_case = |name| replay(&case(name), "reads.csv notice.jsonl");
    for (replay, cause) in [
        (of_case("bare-gtin"), "it is a GTIN"),
        (of_case("sscc-lost-zeros"), "has lost its zeros"),
        (
            check_load(SGTIN, &json!([6_141_410_001_000_012_u64])),
            "has lost its zeros",
        ),
        (check_load(SGTIN, &weighed), "measured, not counted"),
    ] {
        assert!(replay.stderr.contains(cause), "{}", replay.stderr);
        assert_eq!(replay.records("verdict"), [] as [Value; 0]);
    }
}

#[test]
fn a_scan_in_a_field_joins_its_tag_and_a_doubtful_one_is_logged() {
    let folder = case("scan-unbracketed");
    let rule = "[[rule]]\nname = 'r'\nwhen = 'seq(event(scanned, tag), passed(tag, door, out))'\nwithin = '1m'";
    folder.write("site.toml", text(&folder, "site.toml") + rule);
    for (scan, detections, logged) in [
        ("]C1018061414112345810LOT\u{1D}216789", 1, ""),
        ("0180614141123458216789", 1, ""),
        ("614141123452", 0, "it is a GTIN"),
        ("018061414112345810LOT216789", 0, "the serial is missing"),
        ("018061414112345821678901", 0, "may be a barcode"),
    ] {
        let row = format!("time,event,tag\n2026-03-17T13:59:50Z,scanned,{scan}\n");
        folder.write("scans.csv", row);
        let replay = replay(&folder, "reads.csv scans.csv").exited(0);
        assert_eq!(replay.records("detection").len(), detections, "{scan}");
        assert!(replay.stderr.contains(logged), "{}", replay.stderr);
        assert_eq!(replay.stderr.is_empty(), logged.is_empty(), "{scan}");
    }
}

#[test]
fn where_takes_a_scan() {
    let folder = case("scan-unbracketed");
    let reads = text(&folder, "reads.csv");
    for (epc, scan) in [
        (SGTIN, "]C10180614141123458216789"),
        ("3074257BF7194E40000A5BF5", "018061414112345821678901"),
    ] {
        folder.write("reads.csv", reads.replace(SGTIN, epc));
        let asked = folder.run([
            "where",
            scan,
            "--config",
            "site.toml",
            "--replay",
            "reads.csv",
        ]);
        let answer = asked.exited(0).stdout;
        assert!(answer.contains("door"), "{answer}");
    }
}

/// What does not depend on the channel, the phase or the TID.
fn essentials(replay: &Finished) -> Vec<Value> {
    let essential = |line: &str| {
        let mut record: Value = line.parse().unwrap();
        let fields = record.as_object_mut().unwrap();
        if fields["type"] == "read" {
            fields.retain(|key, _| !["id", "channel", "phase_rad"].contains(&key.as_str()));
        }
        fields.shift_remove("tid");
        record
    };
    replay.stdout.lines().map(essential).collect()
}

#[test]
fn other_programs_logs_give_the_same_records() {
    for (name, words) in [
        ("sllurp-log", "reads.csv"),
        ("no-reader-column", "reads.csv"),
        ("column-names", "reads.csv"),
        ("r700-events", "stream.jsonl"),
        ("zebra-iotc", "events.jsonl"),
        (
            "headerless-csv",
            "--columns -,reader,date,time,-,epc,antenna,frequency,rssi,-,count inventory.csv",
        ),
    ] {
        let folder = case(name);
        let expected = essentials(&replay(&folder, "same-reads.csv").exited(0));
        assert!(expected.iter().any(|it| it["event"] == "passed"));
        assert_eq!(
            essentials(&replay(&folder, words).exited(0)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn the_columns_that_a_refusal_proposes_work() {
    let folder = case("headerless-csv");
    let refusal = replay(&folder, "inventory.csv").exited(1).stderr;
    let proposed = &refusal[refusal.rfind("--columns").unwrap()..].trim();
    assert_eq!(
        essentials(&replay(&folder, &format!("{proposed} inventory.csv")).exited(0)),
        essentials(&replay(&folder, "same-reads.csv"))
    );
}

#[test]
fn among_several_readers_a_log_without_one_is_named_after_its_own() {
    let folder = case("no-reader-column");
    let yard = "[[reader]]\nname = 'yard'\naddress = '192.0.2.8'";
    folder.write("site.toml", text(&folder, "site.toml") + yard);
    let refusal = replay(&folder, "reads.csv").exited(1).stderr;
    assert!(refusal.contains("may be named after it"), "{refusal}");
    folder.write("yard.csv", text(&folder, "reads.csv"));
    assert_eq!(
        replay(&folder, "yard.csv").records("read")[0]["reader"],
        "yard"
    );
}

#[test]
fn a_positive_signal_strength_gets_a_warning() {
    let replay = replay(&case("positive-rssi"), "reads.csv").exited(0);
    assert!(
        replay
            .stderr
            .starts_with("warning: reads.csv:2: rssi `92` is not dBm")
    );
    assert_eq!(replay.records("read").len(), 3);
}

#[test]
fn hex_decodes_as_its_bytes_do() {
    for (name, file) in [("hex-dump", "frames.txt"), ("hex-in-log", "client.log")] {
        let folder = case(name);
        let decode = |file| folder.run(["decode", "--reads", file]).exited(0);
        assert_eq!(decode(file).records("read").len(), 3);
        assert_eq!(decode(file).stdout, decode("same-bytes.llrp").stdout);
    }
    let refusal = case("sllurp-log").run(["decode", "reads.csv"]).exited(1);
    assert!(
        refusal.stderr.contains("neither a pcap"),
        "{}",
        refusal.stderr
    );
}

#[test]
fn an_ecspec_may_write_its_datatype_in_capitals() {
    let check = case("ecspec-datatype").run(["check", "--config", "site.toml"]);
    assert!(check.exited(0).stdout.contains("is valid"));
}

#[test]
fn a_digital_link_may_have_short_names() {
    let folder = case("dl-short-names");
    let translated = folder.run(["epc", text(&folder, "value.txt").trim()]);
    let line: Value = translated.exited(0).stdout.parse().unwrap();
    assert_eq!(line["element_string"], "(8004)0614141777");
}

#[test]
fn a_shipping_notice_expects_the_pallet_that_passes() {
    for (name, file) in [
        ("notice-edi-856", "asn.edi"),
        ("notice-epcis", "shipping.jsonld"),
    ] {
        let folder = case(name);
        let site = text(&folder, "site.toml");
        let nowhere = format!("127.0.0.1:{}", free_port());
        folder.write("site.toml", site.replace("192.0.2.7", &nowhere) + API);
        let served = Served::start(&folder);
        let opened = served.request("POST /loads?at=door", &[], &text(&folder, file));
        let load = &opened.json()["loads"][0];
        assert_eq!(load["load"], "L1");
        assert_ok(&check_load("3114257BF4000186A1000000", &load["expect"]));
    }
}

#[test]
fn a_tag_that_was_strong_in_one_place_moves_to_the_next_within_seconds() {
    let events = replay(&case("stuck-in-place"), "reads.csv").records("event");
    let is_move = |it: &&Value| it["event"] == "inside" && it["place"] == "b";
    let moved = events.iter().find(is_move).unwrap();
    assert!(
        moved["time"].as_str().unwrap() < "2026-01-05T08:00:15",
        "{moved}"
    );
}
