use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::*;
use crate::support::http::{API, Served};
use crate::support::{free_port, records, tagwarden};

/// A folder with an authority (`ca.pem`), a stranger's (`other.pem`), and the certificates and keys
/// that the first has signed for the reader and for the daemon.
pub fn certificates() -> Folder {
    let folder = Folder::with(&[]);
    let [authority, _] = ["ca", "other"].map(|name| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, name);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        folder.write(&format!("{name}.pem"), authority.pem());
        authority
    });
    for name in ["reader", "daemon"] {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        folder.write(
            &format!("{name}.pem"),
            params.signed_by(&key, &authority).unwrap().pem(),
        );
        folder.write(&format!("{name}.key"), key.serialize_pem());
    }
    folder
}

pub fn simulated_with_tls(folder: &Folder, wants_certificate: bool) -> (Running, String) {
    let path = |name| folder.path(name).display().to_string();
    let mut options = format!(
        "--tls-cert {} --tls-key {}",
        path("reader.pem"),
        path("reader.key")
    );
    if wants_certificate {
        options += &format!(" --tls-client-ca {}", path("ca.pem"));
    }
    simulated(&options)
}

#[test]
fn tls_admits_only_the_trusted_and_says_why() {
    let folder = certificates();
    let trusted = r#"tls = { ca_file = "ca.pem" }"#;
    let mutual =
        r#"tls = { ca_file = "ca.pem", cert_file = "daemon.pem", key_file = "daemon.key" }"#;
    let pinned = format!("tls = {{ fingerprint = \"{}\" }}", "00".repeat(32));
    let cases = [
        ("trusted", false, trusted, None),
        ("mutual", true, mutual, None),
        ("nameless", true, trusted, Some("client certificate")),
        (
            "stranger",
            false,
            r#"tls = { ca_file = "other.pem" }"#,
            Some("check `ca_file`"),
        ),
        ("replaced", false, &pinned, Some("not the pinned one")),
        (
            "no-file",
            false,
            r#"tls = { ca_file = "reader.key" }"#,
            Some("no PEM certificate in"),
        ),
        ("plain", false, "", Some("TLS")),
    ];
    let simulators =
        cases.map(|(_, wants_certificate, ..)| simulated_with_tls(&folder, wants_certificate));
    let blocks = cases
        .iter()
        .zip(&simulators)
        .map(|((name, _, keys, _), (_, address))| block(name, address, keys));
    let daemon = run(&folder, &blocks.collect::<String>());

    for (name, _, _, refusal) in cases {
        match refusal {
            Some(words) => wait_for_health(&daemon, name, "down", words),
            None => wait_for_reads(&daemon, name),
        }
    }
    let reads = daemon.stop().exited(0).records("read");
    assert_eq!(
        of(&reads, "trusted").len() + of(&reads, "mutual").len(),
        reads.len()
    );
}

#[test]
fn readers_that_dial_one_port_are_told_apart_by_their_ids() {
    let port = format!("127.0.0.1:{}", free_port());
    let callers = ["1", "2", "3"].map(|seed| {
        let options = [
            "simulate", "--dial", &port, "--seed", seed, "--tags", seed, "--rate", "20",
        ];
        let simulator = Running::start(tagwarden(options).args(["--quirk", "reboot@4s"]));
        let id = simulator.wait_for_records("dialling", |lines| !lines.is_empty())[0]["id"].clone();
        (simulator, id)
    });
    let blocks = ["one", "two"].iter().zip(&callers);
    let blocks = blocks.map(|(name, (_, id))| {
        format!("[[reader]]\nname = \"{name}\"\nlisten = \"{port}\"\nid = {id}\n")
    });
    let folder = Folder::with(&[]);
    let daemon = run(&folder, &blocks.collect::<String>());

    let after_reboot = Timestamp::now() + jiff::SignedDuration::from_secs(5);
    for (name, tags) in [("one", 1), ("two", 2)] {
        let reads = daemon.wait_for_records("read", |reads| {
            of(reads, name).iter().any(|read| time(read) > after_reboot)
        });
        let seen = std::collections::BTreeSet::from_iter(
            of(&reads, name).iter().map(|read| read["epc"].as_str()),
        );
        assert_eq!(seen.len(), tags);
    }
    daemon.wait_for_log("no [[reader]] on this port has id");
    daemon.stop().exited(0);
}

#[test]
fn a_reader_that_cannot_be_used_is_explained_and_stalls_no_other() {
    let simulators = ["", "", "--quirk odd-tables", ""].map(simulated);
    let blocks = [
        block("off", &format!("127.0.0.1:{}", free_port()), ""),
        block("weak", &simulators[0].1, "power_dbm = -5"),
        block("swapped", &simulators[1].1, "id = \"01:02\""),
        block("odd", &simulators[2].1, "hop_table = 1"),
        block("good", &simulators[3].1, "antennas = [1, 9]\nsession = 2"),
    ];
    let folder = Folder::with(&[]);
    let daemon = run(&folder, &blocks.concat());
    wait_for_health(
        &daemon,
        "off",
        "down",
        "LLRP may be switched off on the reader",
    );
    wait_for_health(&daemon, "weak", "down", "power_dbm = -5; it offers 10 to");
    wait_for_health(&daemon, "swapped", "down", "this is another reader");
    wait_for_health(&daemon, "odd", "down", "hop_table = 1; it offers 7");
    wait_for_health(&daemon, "good", "degraded", "antenna 9");
    wait_for_health(&daemon, "good", "degraded", "read only once");
    wait_for_reads(&daemon, "good");
}

#[test]
fn stopping_turns_the_radio_off_and_frees_the_reader() {
    let (simulator, address) = simulated("--show-requests");
    let folder = Folder::with(&[]);
    let daemon = run(&folder, &block("dock", &address, ""));
    daemon.wait_for_log("reading on antennas 1, 2, 3, 4");
    daemon.stop().exited(0);

    simulator.wait_for_records("disconnected", |lines| !lines.is_empty());
    let requests = records(&simulator.stdout(), "request");
    let last = requests[requests.len() - 3..]
        .iter()
        .map(|line| line["request"]["message"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(last),
        ["DELETE_ROSPEC", "SET_READER_CONFIG", "CLOSE_CONNECTION"]
    );
}

/// So many readers have their reads gathered, a few milliseconds' worth at a time.
#[test]
fn every_read_of_many_readers_arrives() {
    const READERS: usize = 60;
    let options = format!("--readers {READERS} --tags 2 --rate 10 --for 8s");
    let (simulator, addresses) = simulate(READERS, options.split(' '));
    let folder = Folder::with(&[]);
    let blocks = (addresses.iter().enumerate()).map(|(n, at)| block(&format!("r{n}"), at, ""));
    let daemon = run(&folder, &blocks.collect::<String>());

    let totals = simulator.wait_for_records("totals", |totals| !totals.is_empty());
    let sent = totals[0]["sent"].as_u64().unwrap() as usize;
    let reads = daemon.wait_for_records("read", |reads| reads.len() >= sent);
    assert_eq!(reads.len(), sent);
    assert!((0..READERS).all(|n| !of(&reads, &format!("r{n}")).is_empty()));
}

#[test]
fn a_door_or_place_on_a_port_that_the_reader_lacks_is_a_standing_warning() {
    let (_simulator, address) = simulated("");
    let site = |outer: u16, shelf: u16| {
        let reader = block("dock", &address, "");
        format!(
            "{reader}[[portal]]\nname = 'door'\ninner = ['dock:1']\nouter = ['dock:{outer}']\n\
             [[place]]\nname = 'shelf'\nantennas = ['dock:{shelf}']\n{API}"
        )
    };
    let folder = Folder::with(&[]);
    let served = Served::of(run(&folder, &site(5, 4)));
    let door = "antenna dock:5 serves door outer, but the reader has no such port";
    served.daemon.wait_for_log(door);
    let status = served.get("/status").json();
    assert_eq!(status["state"], "degraded");
    assert_eq!(status["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(status["warnings"][0]["message"], door);

    folder.write("site.toml", site(2, 8));
    served.daemon.signal("HUP");
    served
        .daemon
        .wait_for_log("antenna dock:8 serves shelf, but");
    folder.write("site.toml", site(2, 4));
    served.daemon.signal("HUP");
    served.wait_for("/status", |status| status["state"] == "ok");
}
