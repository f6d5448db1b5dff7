//! Every sample of the makers' own protocols, posted to a daemon.

use serde_json::Value;

use crate::corpus;
use crate::support::Folder;
use crate::support::http::{API, Served};

#[test]
#[ignore = "needs the corpus"]
fn every_sample_is_read() {
    let samples = [
        ("impinj-iot", "published.ndjson", 2, 0),
        ("impinj-iot", "constructed.ndjson", 8, 0),
        // One is of the DIRECTIONALITY mode, which has zones in place of reads.
        ("zebra-iotc", "published.ndjson", 3, 1),
        ("zebra-iotc", "constructed-batch.json", 2, 0),
        ("zebra-iotc", "constructed-gpi.json", 1, 0),
        ("speedway-connect", "published-quoted.form", 4, 0),
        ("speedway-connect", "constructed-four-fields.form", 1, 0),
    ];
    let mut site = String::from(
        "output = [{ url = 'stdout:', records = ['read', 'late', 'event', 'health'] }]\n",
    );
    for (number, (protocol, ..)) in samples.iter().enumerate() {
        site += &format!("[[reader]]\nname = 'r{number}'\nprotocol = '{protocol}'\n");
        site += &format!("inputs = {{ a{number} = 1, b{number} = 2 }}\n");
    }
    let folder = Folder::with(&[("site.toml", &(site + API))]);
    let daemon = Served::start(&folder);
    for (number, (protocol, file, accepted, rejected)) in samples.into_iter().enumerate() {
        let text = std::fs::read_to_string(corpus(&format!("{protocol}/{file}"))).unwrap();
        let answer = daemon.request(&format!("POST /readers/r{number}"), &[], &text);
        let receipt = answer.json();
        let counts = [&receipt["accepted"], &receipt["rejected"]];
        assert_eq!(counts, [accepted, rejected], "{file}: {receipt}");
    }
    let ended = daemon.daemon.stop();
    let reads = ended.records("read");
    let has = |epc: &str, antenna: u16, rssi: Value| {
        let is_it = |it: &Value| {
            it["epc"] == epc && it["antenna"] == antenna && it["rssi"].as_f64() == rssi.as_f64()
        };
        assert!(reads.iter().any(is_it), "{epc}\n{}", ended.stdout);
    };
    has("E2C451A3A5011FA00F354693", 2, (-57.5).into());
    has("3074257BF7194E400000FBFF", 1, (-53).into());
    has("8A450224", 2, Value::Null);
    has("3074257BF7194E4000001A85", 2, (-72).into());
    has("2016090208473A0110500065", 2, (-61).into());
    // These are years apart in one file, so they are late.
    for text in [
        "E2801190A5021F80055817CA",
        "3005FB63AC1F3681EC880468",
        "20150529000000008FF92F2500000000",
    ] {
        assert!(ended.stdout.contains(text), "{text}\n{}", ended.stdout);
    }
    let inputs = ended
        .records("event")
        .into_iter()
        .map(|it| format!("{} {}", it["input"], it["level"]));
    let inputs = std::collections::BTreeSet::from_iter(inputs);
    assert!(
        inputs.contains(r#""a1" "low""#) && inputs.contains(r#""b4" "low""#),
        "{inputs:?}"
    );
    assert!(ended.stdout.contains("lost to a full buffer"));
}
