use super::connections::{certificates, simulated_with_tls};
use super::*;
use crate::support::{free_port, records};

#[test]
fn it_describes_a_reader_and_changes_nothing() {
    let (simulator, address) =
        simulated("--vendor zebra --quirk etsi,clock-ahead,antenna-lost --show-requests");
    let output = Folder::with(&[]).run(["probe", &address]).exited(0).stdout;
    for fact in [
        "Zebra",
        "firmware",
        "4, connected: 1, 2, 3",
        "dBm",
        "mode",
        "AccessSpecs",
        "filters      2",
        "865.7 MHz",
        " ahead",
    ] {
        assert!(output.contains(fact), "no {fact} in\n{output}");
    }
    simulator.wait_for_records("disconnected", |lines| !lines.is_empty());
    let requests = records(&simulator.stdout(), "request");
    let names = requests
        .iter()
        .map(|line| line["request"]["message"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(names),
        [
            "GET_READER_CAPABILITIES",
            "GET_READER_CONFIG",
            "CLOSE_CONNECTION"
        ]
    );
}

#[test]
fn its_output_is_a_working_configuration_with_the_certificate_pinned() {
    let folder = certificates();
    let (_simulator, address) = simulated_with_tls(&folder, true);
    let probe = [
        "probe",
        "--tls",
        "--cert-file",
        "daemon.pem",
        "--key-file",
        "daemon.key",
        &address,
    ];
    let output = folder.run(probe).exited(0).stdout;
    assert!(output.contains("tls = { fingerprint = "), "{output}");
    wait_for_reads(&run(&folder, &output), "reader-1");
}

#[test]
fn its_failures_name_the_cause() {
    let folder = Folder::with(&[]);
    let (_simulator, busy) = simulated("--quirk busy");
    assert!(
        folder
            .run(["probe", &busy])
            .exited(1)
            .stderr
            .contains("in use")
    );
    let off = format!("127.0.0.1:{}", free_port());
    assert!(
        folder
            .run(["probe", &off])
            .exited(1)
            .stderr
            .contains("TLS, on port 5085")
    );
    assert!(
        folder
            .run(["probe", "a b"])
            .exited(2)
            .stderr
            .contains("host name")
    );
}
