//! The Tag Data Standard's examples, and those of other implementations, through `tagwarden epc`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tagwarden_epc::{Epc, Tid};

use crate::corpus;
use crate::support::tagwarden;

type Vector = BTreeMap<String, String>;

/// Each row by column, without its empty cells, and with its hex padded to a whole word.
fn vectors() -> Vec<Vector> {
    let table = std::fs::read_to_string(corpus("tds/vectors.tsv")).unwrap();
    let mut rows = table.lines().map(|line| line.split('\t').map(String::from));
    let header = rows.next().unwrap();
    let vectors: Vec<Vector> = rows
        .map(|row| {
            let mut vector: Vector = header
                .clone()
                .zip(row)
                .filter(|(_, cell)| !cell.is_empty())
                .collect();
            let hex = vector.get_mut("hex").unwrap();
            *hex = format!("{hex:0<0$}", hex.len().next_multiple_of(4));
            vector
        })
        .collect();
    let schemes: BTreeSet<_> = vectors.iter().map(|vector| &vector["scheme"]).collect();
    assert!(vectors.len() >= 115 && schemes.len() >= 34);
    vectors
}

fn translate(value: &str, options: &[String]) -> Value {
    let output = tagwarden(["epc", value]).args(options).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// What a vector's identity leaves open: its scheme, its filter and its company prefix's length.
fn encoding_options(vector: &Vector) -> Vec<String> {
    let scheme = &vector["scheme"];
    let mut options = vec![format!("--scheme={scheme}")];
    match vector
        .get("tag_uri")
        .and_then(|uri| uri.splitn(5, ':').last())
    {
        // In a `+` scheme the third digit is a clear data toggle and the filter.
        None => options.push(format!("--filter={}", &vector["hex"][2..3])),
        Some(_) if scheme == "GID-96" => {}
        Some(body) => {
            let fields: Vec<_> = body.split('.').collect();
            options.push(format!("--filter={}", fields[0]));
            if vector.contains_key("element_string") {
                options.push(format!("--company-prefix-length={}", fields[1].len()));
            }
        }
    }
    options
}

#[test]
#[ignore = "needs the corpus"]
fn every_vector_decodes() {
    for vector in vectors() {
        let hex = &vector["hex"];
        let line = translate(hex, &[]);
        let raw = format!("urn:epc:raw:{}.x{hex}", hex.len() * 4);
        assert_eq!(
            line["uri"],
            *vector.get("pure_uri").unwrap_or(&raw),
            "{hex}"
        );
        for column in ["scheme", "tag_uri", "element_string", "digital_link"] {
            if let Some(wanted) = vector.get(column) {
                assert_eq!(line[column], *wanted, "{hex}");
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_vector_encodes_from_each_of_its_forms() {
    for vector in vectors() {
        if let Some(uri) = vector.get("tag_uri") {
            assert_eq!(translate(uri, &[])["epc"], vector["hex"], "{uri}");
        }
        let options = encoding_options(&vector);
        for value in ["pure_uri", "element_string", "digital_link"]
            .iter()
            .filter_map(|column| vector.get(*column))
        {
            assert_eq!(
                translate(value, &options)["epc"],
                vector["hex"],
                "{value} {options:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn published_tids_are_decoded_and_their_makers_are_those_of_the_register() {
    let register = std::fs::read_to_string(corpus("tid/mdid_list.json")).unwrap();
    let register: Value = serde_json::from_str(&register).unwrap();
    let mut named = 0;
    for entry in register["registeredMaskDesigners"].as_array().unwrap() {
        let maker = u32::from_str_radix(entry["mdid"].as_str().unwrap(), 2).unwrap();
        let bytes = (0xE200_0000 | maker << 12).to_be_bytes();
        if let Some(name) = Tid::new(&bytes).chip().unwrap().maker_name() {
            // The register has Axzon under its former name.
            let name = name.replace("Axzon", "RFMicron");
            assert!(
                entry["manufacturer"].as_str().unwrap().contains(&name),
                "{name}"
            );
            named += 1;
        }
    }
    assert!(named >= 8);

    let table = std::fs::read_to_string(corpus("tid/vectors.tsv")).unwrap();
    assert!(table.lines().count() > 6);
    for line in table.lines().skip(1) {
        let cells = Vec::from_iter(line.split('\t'));
        let bits: Epc = cells[0].parse().unwrap();
        let (tid, chip) = (
            Tid::new(bits.bytes()),
            Tid::new(bits.bytes()).chip().unwrap(),
        );
        let flags = [chip.is_extended, chip.has_security, chip.has_files].map(u8::from);
        let found = format!(
            "{} {} {} {:03X} {:03X}",
            flags[0], flags[1], flags[2], chip.maker, chip.model
        );
        assert_eq!(found, cells[1..6].join(" "));
        assert!(
            tid.is_unique() && !Tid::new(&bits.bytes()[..8]).is_unique(),
            "{line}"
        );
    }
}
