//! ALE's writing API against a SOAP client, the standard's schema, and other servers' specifications.

use std::collections::BTreeMap;
use std::process::Command;

use tagwarden_epc::{Epc, Identifier};
use tagwarden_model::{Bank, Lock, Lockable, Password, Words};
use tagwarden_sim::{Chip, Spot, Vendor};

use crate::corpus;
use crate::support::http::{API, Served};
use crate::support::simulator::DeskReader;
use crate::support::{Folder, Running, repository};

const ACCESS: Password = Password(0xACCE_55ED);
const KILL: Password = Password(0xDEAD_BEA7);

fn item(serial: u64) -> Epc {
    let uri = format!("urn:epc:tag:sgtin-96:1.0614141.812345.{serial}");
    Identifier::parse(&uri).unwrap().epc().unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn zeep_drives_every_operation_and_the_tags_hold_what_was_reported() {
    let reader = DeskReader::start(3, Vendor::Plain, &[]);
    let (desk, blank) = (&reader.desk, Epc::from_bytes(&[0; 12]));
    let labels = [1, 2, 3].map(|tid| desk.put(Chip::new(tid, &blank), &[Spot::at(1)]));
    let locked = desk.put(
        Chip::new(4, &blank).with_user(Words(vec![0; 2])),
        &[Spot::at(2)],
    );
    let [killed, spared] = [100, 101].map(|serial| {
        let chip = Chip::new(serial, &item(serial)).with_passwords(Password(0), KILL);
        desk.put(chip, &[Spot::at(3)])
    });
    let site = format!(
        r#"
        site = {{ state_dir = "state" }}
        reader = [
            {{ name = "desk", address = "{0}", writable = true }},
            {{ name = "dock", address = "127.0.0.1:1", enabled = false }},
        ]
        ale = {{ subscriber_dir = "subscribers" }}
        {API}"#,
        reader.address
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let mut told = String::new();
    for (part, signal) in [("first", "KILL"), ("second", "TERM")] {
        let served = Served::start(&folder);
        let mut client = Command::new("python3");
        client
            .arg("-B")
            .arg(repository("tests/interop/ale_write.py"))
            .arg(corpus("ale-write"))
            .args([&served.address, part]);
        let client = client.current_dir(folder.path("")).output().unwrap();
        let errors = String::from_utf8_lossy(&client.stderr);
        assert!(
            client.status.success(),
            "{errors}\n{}",
            served.daemon.stderr()
        );
        served.daemon.signal(signal);
        let finished = Running::wait(served.daemon);
        told += &(finished.stdout + &finished.stderr).to_uppercase();
    }

    let held = labels.map(|label| desk.chip(label));
    let held = held.map(|it| format!("{} x{:X}", it.epc().tag_uri(), it.kill_password().0));
    assert_eq!(
        held.join("\n"),
        std::fs::read_to_string(folder.path("written")).unwrap()
    );
    let locked = desk.chip(locked);
    assert_eq!(
        (locked.pc(), locked.epc().to_string()),
        (0x40A2, "1234".repeat(8))
    );
    assert_eq!(locked.bank(Bank::User).to_string(), "072AF00C");
    assert_eq!(locked.access_password(), ACCESS);
    assert_eq!(
        [Lockable::User, Lockable::AccessPassword, Lockable::Epc].map(|it| locked.lock_of(it)),
        [Lock::Lock, Lock::Permalock, Lock::Unlock]
    );
    assert!(desk.chip(killed).is_killed);
    assert_eq!(desk.chip(spared).changes, 0);
    for Password(password) in [ACCESS, KILL, desk.chip(labels[0]).kill_password()] {
        assert!(!told.contains(&format!("{password:X}")) && !told.contains(&password.to_string()));
    }
}

/// What is wrong with each. Oliot's `W3_21` and `W3_28` to `W3_31` are copies of the valid `W2_2`.
const REFUSED: [(&str, &str); 31] = [
    ("Validate_001", "no logical reader"),
    ("Validate_002", "a trigger is empty"),
    ("Validate_003", "unknown trigger"),
    ("Validate_004", "unknown trigger"),
    ("Validate_005", "expected PERIOD.OFFSET"),
    ("Validate_006", "the period must be"),
    ("Validate_007", "the period must be"),
    ("Validate_008", "the period must be"),
    ("Validate_009", "the offset must be"),
    ("Validate_010", "the offset must be"),
    ("Validate_011", "unknown time unit"),
    ("Validate_012", "negative time"),
    ("Validate_013", "`tagsProcessedCount` is `-1`"),
    ("Validate_014", "no stop condition"),
    ("Validate_100", "from 1 to 100 cmdSpecs"),
    ("Validate_101", "a cmdSpec has no name"),
    ("Validate_102", "duplicate cmdSpec name"),
    // Its SGTIN lacks the serial.
    ("Validate_202", "bad literal"),
    ("CCSpec_W3_15", "no logical reader"),
    ("CCSpec_W3_16", "no stop condition"),
    ("CCSpec_W3_17", "`tagsProcessedCount` is `-1`"),
    ("CCSpec_W3_18", "negative time"),
    ("CCSpec_W3_19", "no stop condition"),
    ("CCSpec_W3_20", "duplicate cmdSpec name"),
    ("CCSpec_W3_22", "a filter has no patterns"),
    ("CCSpec_W3_23", "unknown opType `ABC`"),
    ("CCSpec_W3_24", "needs a fieldspec"),
    ("CCSpec_W3_25", "takes no fieldspec"),
    ("CCSpec_W3_26", "needs a dataSpec"),
    ("CCSpec_W3_27", "takes no dataSpec"),
    // It locks, and does not say what.
    ("CCSpec_W5_2", "needs a fieldspec"),
];

#[test]
#[ignore = "needs the corpus"]
fn each_sample_is_accepted_or_refused_for_its_own_mistake() {
    let mut site = String::from(
        "reader = [{ name = 'desk', address = '127.0.0.1:1', enabled = false, writable = true }]\n",
    );
    for name in ["LogicalReader1", "L1", "001", "020"] {
        site += &format!("[[logical_reader]]\nname = '{name}'\nreaders = ['desk']\n");
    }
    let folder = Folder::with(&[("site.toml", &(site + API))]);
    let served = Served::start(&folder);
    let (mut refused, mut accepted) = (BTreeMap::from(REFUSED), 0);
    let folders = ["ale-write/menucha", "ale-write/oliot/ccspecs"];
    for file in folders.iter().flat_map(|it| corpus(it).read_dir().unwrap()) {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if !name.starts_with("CCSpec") && !name.starts_with("Validate") {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let document = roxmltree::Document::parse(text.trim_start()).unwrap();
        let root = &document.input_text()[document.root_element().range()];
        let tag = root[1..].split_whitespace().next().unwrap();
        let define = format!(
            "<Envelope><Body><Define><specName>{name}</specName>{}</Define></Body></Envelope>",
            root.replace(tag, "spec")
        );
        let answer = served.request("POST /services/ALECCService", &[], &define);
        match refused.remove(name) {
            None if answer.status == 200 => accepted += 1,
            Some(cause)
                if answer.body.contains("CCSpecValidation") && answer.body.contains(cause) => {}
            _ => panic!("{name}: {}", answer.body),
        }
    }
    assert!(
        refused.is_empty() && accepted >= 32,
        "{accepted} {refused:?}"
    );
}
