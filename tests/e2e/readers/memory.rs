//! `read` and `select`.

use std::collections::BTreeMap;

use llrp::Message;
use llrp::message::{AddAccessSpec, RoAccessReport};
use llrp::parameter::*;
use serde_json::json;
use tagwarden_model::{Bank, Words};
use tagwarden_sim::{Chip, Quirk, Spot, Vendor, case_epc, pallet_epc};

use super::*;
use crate::support::simulator::DeskReader;

const READ: &str = "read = ['tid', 'user:1:2']";

/// Reads are printed as soon as they are settled.
fn run_promptly(folder: &Folder, blocks: &str) -> Running {
    let preamble = PREAMBLE.replace("5s", "500ms");
    folder.write("site.toml", format!("{preamble}\n{blocks}"));
    folder.start(["run", "--config", "site.toml"])
}

/// The TID and the user memory that each EPC was first read with.
fn first_memory(reads: &[Value], reader: &str) -> BTreeMap<String, Value> {
    let entry = |read: &Value| {
        (
            read["epc"].as_str().unwrap().into(),
            json!([read["tid"], read["user"]]),
        )
    };
    of(reads, reader).into_iter().rev().map(entry).collect()
}

#[test]
fn each_chip_gives_the_memory_that_it_has_on_every_kind_of_reader() {
    let chip = |serial| Chip::new(serial, &case_epc(1, serial)).with_user(Words(vec![1, 2, 3, 4]));
    let (mut slow, mut short) = (chip(2), chip(3));
    slow.has_fast_id = false;
    short.shorten_tid();
    let long = chip(4).with_tid(Words(vec![0xE200, 0x3412, 1, 2, 3, 4, 5, 6, 7, 8]));
    let chips = [
        chip(1),
        slow,
        short,
        long,
        chip(5).with_user(Words::default()),
    ];
    let expected = BTreeMap::from_iter(chips.iter().map(|chip| {
        let tid = chip.bank(Bank::Tid).to_string();
        let user = (!chip.bank(Bank::User).0.is_empty()).then_some("00020003");
        (
            chip.epc().to_string(),
            json!([tid[..tid.len().min(24)], user]),
        )
    }));
    let kinds: [(_, &[_]); 6] = [
        (Vendor::Plain, &[]),
        (Vendor::Impinj, &[]),
        (Vendor::Zebra, &[Quirk::OneAccessSpec, Quirk::ErrorMessages]),
        (Vendor::Plain, &[Quirk::Leftovers, Quirk::RefuseIdZero]),
        (
            Vendor::Plain,
            &[Quirk::RefuseAntennaZero, Quirk::StaleReplies],
        ),
        (Vendor::Plain, &[Quirk::FalseImpinj]),
    ];
    let mut blocks = String::new();
    let readers = kinds.map(|(vendor, quirks)| {
        let reader = DeskReader::start(2, vendor, quirks);
        for (chip, antenna) in chips.iter().zip([1, 2].into_iter().cycle()) {
            reader.desk.put(chip.clone(), &[Spot::at(antenna)]);
        }
        let name = format!("{vendor}{}", blocks.len());
        blocks += &block(&name, &reader.address, READ);
        (name, reader)
    });
    let folder = Folder::with(&[]);
    let daemon = run_promptly(&folder, &blocks);
    for (name, _) in &readers {
        let reads =
            daemon.wait_for_records("read", |it| first_memory(it, name).len() == chips.len());
        assert_eq!(first_memory(&reads, name), expected, "{name}");
    }
}

#[test]
fn memory_is_read_again_after_a_reboot() {
    let (_simulator, address) = simulated("--quirk reboot@2s");
    let folder = Folder::with(&[]);
    let daemon = run_promptly(&folder, &block("r", &address, READ));
    wait_for_health(&daemon, "r", "down", "");
    let down = jiff::Timestamp::now();
    let reads = daemon.wait_for_records("read", |reads| reads.iter().any(|read| time(read) > down));
    let has_memory = |read: &Value| read["tid"].is_string() && read["user"].is_string();
    assert!(reads.iter().all(has_memory), "{reads:?}");
}

#[test]
fn select_is_exact_whatever_the_air_lets_through() {
    let foreign = "urn:epc:tag:sscc-96:0.0999999.0000000001";
    let foreign = tagwarden_epc::Identifier::parse(foreign)
        .unwrap()
        .epc()
        .unwrap();
    let tags = [pallet_epc(1), pallet_epc(2), case_epc(1, 1), foreign];
    let one = tags[0].uri();
    // Whether each of the tags is recorded.
    let cases = [
        (
            "select = 'urn:epc:pat:sscc-96:*.0614141.*'".to_owned(),
            [1, 1, 0, 0],
        ),
        (format!("select = '{one}'\nwritable = true"), [1, 0, 0, 0]),
        (
            format!("select = ['{one}', '30', 'E280', 'AB']"),
            [1, 0, 1, 0],
        ),
    ];
    let mut blocks = String::new();
    let readers = cases.map(|(keys, wanted)| {
        let reader = DeskReader::start(1, Vendor::Plain, &[]);
        for (serial, epc) in (1..).zip(&tags) {
            reader.desk.put(Chip::new(serial, epc), &[Spot::at(1)]);
        }
        let name = format!("r{}", blocks.len());
        blocks += &block(&name, &reader.address, &keys);
        (name, reader, wanted)
    });
    let folder = Folder::with(&[]);
    let daemon = run_promptly(&folder, &blocks);
    for (name, _, wanted) in &readers {
        let reads = daemon.wait_for_records("read", |reads| of(reads, name).len() >= 20);
        let found = first_memory(&reads, name);
        let is_found = |epc: &tagwarden_epc::Epc| u8::from(found.contains_key(&epc.to_string()));
        assert_eq!(tags.each_ref().map(is_found), *wanted, "{name}");
    }
    assert!(!daemon.stderr().contains("Select"), "{}", daemon.stderr());
}

#[test]
fn a_capture_gives_the_memory_that_its_client_asked_for_but_no_password() {
    let banks = [MemoryBank::TID, MemoryBank::USER, MemoryBank::RESERVED];
    let reads = (1..)
        .zip(banks)
        .map(|(id, bank)| C1G2Read::default().id(id).bank(bank).into());
    let command = AccessCommand::default().operations(Vec::from_iter(reads));
    let add = AddAccessSpec::default().access_spec(AccessSpec::default().command(command));
    let result = |id| {
        C1G2ReadOpSpecResult::default()
            .id(id)
            .data(vec![0xABC0 + id])
            .into()
    };
    let tag = TagReportData::default()
        .last_seen_utc(LastSeenUtc(1_800_000_000_000_000))
        .results([1, 2, 3].map(result));
    let messages = [
        Message::new(1, add),
        Message::new(2, RoAccessReport::default().tags([tag])),
    ];
    let folder = Folder::with(&[(
        "site.toml",
        &format!("{PREAMBLE}{}", block("r", "r.example", "")),
    )]);
    folder.write("r.llrp", messages.map(|it| it.to_bytes().unwrap()).concat());
    for command in ["decode --reads r.llrp", "replay --config site.toml r.llrp"] {
        let output = folder.run(command.split(' ')).exited(0);
        let read = &output.records("read")[0];
        assert_eq!(json!([read["tid"], read["user"]]), json!(["ABC1", "ABC2"]));
        assert!(!output.stdout.contains("ABC3"));
    }
}
