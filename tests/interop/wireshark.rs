//! Wireshark's dissector against our encoder, over every message and parameter of LLRP 1.0.1.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use llrp::Frame;
use roxmltree::{Document, Node};

use crate::corpus;
use crate::support::{Folder, Running};

/// Has `text2pcap` write each payload as a TCP segment.
pub fn write_capture<'a>(
    folder: &Folder,
    payloads: impl Iterator<Item = &'a [u8]>,
    options: &str,
) -> PathBuf {
    let mut dump = String::new();
    for payload in payloads {
        dump.push_str("000000");
        payload
            .iter()
            .for_each(|byte| write!(dump, " {byte:02x}").unwrap());
        dump.push('\n');
    }
    folder.write("dump.txt", dump);
    let capture = folder.path("capture");
    let mut command = Command::new("text2pcap");
    command
        .args(options.split(' '))
        .arg(folder.path("dump.txt"))
        .arg(&capture);
    Running::start(&mut command).wait().exited(0);
    capture
}

/// Has tshark dissect frames that lie back to back, and says how many there were.
#[track_caller]
pub fn assert_sound(mut bytes: &[u8]) -> usize {
    // tshark 4.0 flags every SET_PROTOCOL_VERSION, as it does not count the one byte in it.
    const SOUND: &str = "(llrp && !(_ws.malformed || _ws.expert.severity >= warning)) \
                         || (llrp.type == 47 && llrp.length == 11)";

    let mut frames = Vec::new();
    while !bytes.is_empty() {
        frames.push(
            bytes
                .split_off(..llrp::Header::parse(bytes).unwrap().len)
                .unwrap(),
        );
    }
    let folder = Folder::with(&[]);
    let capture = write_capture(&folder, frames.iter().copied(), "-q -T 40000,5084");
    let mut tshark = Command::new("tshark");
    let listed = Running::start(tshark.args(["-Y", SOUND, "-r"]).arg(capture));
    let listed = listed.wait().exited(0).stdout;
    assert_eq!(listed.lines().count(), frames.len(), "{listed}");
    frames.len()
}

/// Makes frames from the LLRP Toolkit's description of the protocol, not from ours.
struct Sampler<'a> {
    definitions: Node<'a, 'a>,
    random: fastrand::Rng,
    /// The parameters that have been made.
    covered: BTreeSet<&'a str>,
}

fn elements<'a>(parent: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |node| node.has_tag_name(tag))
}

fn number(node: Node<'_, '_>, attribute: &str) -> u64 {
    node.attribute(attribute).unwrap().parse().unwrap()
}

fn put(bits: &mut Vec<bool>, value: u64, width: u64) {
    bits.extend(
        (0..width)
            .rev()
            .map(|bit| bit < 64 && value >> bit & 1 == 1),
    );
}

impl<'a> Sampler<'a> {
    const FIRST_TYPE_WITH_LENGTH: u64 = 128;

    fn definition(&self, tag: &'a str, name: &str) -> Node<'a, 'a> {
        elements(self.definitions, tag)
            .find(|node| node.attribute("name") == Some(name))
            .unwrap()
    }

    fn message(&mut self, definition: Node<'a, 'a>) -> Frame {
        let mut body = Vec::new();
        self.body(definition, &mut body);
        let mut bits = Vec::new();
        put(&mut bits, 1, 6);
        put(&mut bits, number(definition, "typeNum"), 10);
        put(&mut bits, 10 + body.len() as u64 / 8, 32);
        put(&mut bits, self.random.u64(..), 32);
        bits.extend(body);
        let byte = |bits: &[bool]| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
        Frame::new(bits.chunks(8).map(byte).collect::<Vec<u8>>()).unwrap()
    }

    fn parameter(&mut self, name: &'a str, bits: &mut Vec<bool>) {
        self.covered.insert(name);
        let definition = self.definition("parameterDefinition", name);
        let mut body = Vec::new();
        self.body(definition, &mut body);
        match number(definition, "typeNum") {
            kind @ Self::FIRST_TYPE_WITH_LENGTH.. => {
                put(bits, kind << 16 | (4 + body.len() as u64 / 8), 32)
            }
            kind => put(bits, 0x80 | kind, 8),
        }
        bits.extend(body);
    }

    fn body(&mut self, definition: Node<'a, 'a>, bits: &mut Vec<bool>) {
        for part in definition.children() {
            match part.tag_name().name() {
                "field" => self.field(part, bits),
                "reserved" => put(bits, 0, number(part, "bitCount")),
                "parameter" | "choice" => self.slot(part, bits),
                _ => {}
            }
        }
    }

    fn slot(&mut self, slot: Node<'a, 'a>, bits: &mut Vec<bool>) {
        let count = match slot.attribute("repeat").unwrap() {
            "1" => 1,
            "0-1" => self.random.u8(0..=1),
            "0-N" => self.random.u8(0..=2),
            _ => self.random.u8(1..=2),
        };
        let mut chosen = None;
        for _ in 0..count {
            let mut name = slot.attribute("type").unwrap();
            if slot.has_tag_name("choice") {
                let choices: Vec<_> =
                    elements(self.definition("choiceDefinition", name), "parameter").collect();
                name = self
                    .random
                    .choice(choices)
                    .unwrap()
                    .attribute("type")
                    .unwrap();
                // A tag has one PC word and one CRC, though the description allows any number.
                if chosen.replace(name) == Some(name) {
                    continue;
                }
            }
            self.parameter(name, bits);
        }
    }

    fn field(&mut self, field: Node<'a, 'a>, bits: &mut Vec<bool>) {
        let (width, count) = match field.attribute("type").unwrap() {
            "bytesToEnd" => (8, 4),
            "u1v" => {
                put(bits, 32, 16);
                (32, 1)
            }
            list if list.ends_with('v') => {
                put(bits, 2, 16);
                (list.trim_matches(char::is_alphabetic).parse().unwrap(), 2)
            }
            scalar => (scalar[1..].parse().unwrap(), 1),
        };
        for _ in 0..count {
            let value = match field.attribute("enumeration") {
                Some(name) => {
                    let entries: Vec<_> =
                        elements(self.definition("enumerationDefinition", name), "entry").collect();
                    number(self.random.choice(entries).unwrap(), "value")
                }
                // Letters suit text as well as numbers, and name no vendor that has extensions.
                None => self.random.u64(0x41..=0x5A),
            };
            put(bits, value, width);
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn tshark_accepts_every_message_that_we_encode() {
    const SAMPLES_OF_EACH: usize = 100;
    /// tshark 4.0 flags the Identification parameter and messages of vendors that it does not know.
    const FALSE_ALARMS: &str = "llrp.tlv_type == 218 || llrp.type == 1023";

    let xml = std::fs::read_to_string(corpus("llrp/definitions/llrp-1x0-def.xml")).unwrap();
    let document = Document::parse(&xml).unwrap();
    let definitions = document.root_element();
    let mut sampler = Sampler {
        definitions,
        random: fastrand::Rng::with_seed(1),
        covered: BTreeSet::new(),
    };
    let mut encoded = Vec::new();
    for definition in elements(definitions, "messageDefinition") {
        for _ in 0..SAMPLES_OF_EACH {
            let frame = sampler.message(definition);
            let message = frame.decode().unwrap();
            assert_eq!(Some(message.body.name()), definition.attribute("name"));
            let json = serde_json::to_string(&message).unwrap();
            assert!(
                !json.contains(r#""unknown":"#),
                "a standard parameter has no place in {json}"
            );
            encoded.push(message.to_bytes().unwrap());
            assert_eq!(encoded.last().unwrap(), frame.as_bytes(), "{json}");
        }
    }
    let all =
        elements(definitions, "parameterDefinition").filter_map(|node| node.attribute("name"));
    let missed: Vec<_> = all.filter(|name| !sampler.covered.contains(name)).collect();
    assert_eq!(missed, [""; 0]);

    let folder = Folder::with(&[]);
    let capture = write_capture(
        &folder,
        encoded.iter().map(|bytes| &bytes[..]),
        "-T 5084,40000",
    );
    let packets = |filter: &str| {
        let mut command = Command::new("tshark");
        command.arg("-r").arg(&capture).args(["-Y", filter]);
        Running::start(&mut command).wait().exited(0).stdout
    };
    assert_eq!(packets("llrp").lines().count(), encoded.len());
    let flagged = format!("(_ws.malformed || _ws.expert.severity >= warning) && !({FALSE_ALARMS})");
    assert_eq!(packets(&flagged), "");
}
