//! The simulated reader, as other people's programs see it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use llrp::message::*;
use llrp::parameter::*;
use llrp::{Body, Header, Message, impinj, zebra};

use crate::support::{Folder, Running, eventually, simulator::simulate};

#[test]
fn sllurp_reads_every_tag() {
    let (_simulator, addresses) = simulate(1, ["--tags", "5", "--rate", "50"]);
    let (host, port) = addresses[0].split_once(':').unwrap();
    let inventory = [
        "-m",
        "sllurp",
        "inventory",
        "-p",
        port,
        "-a",
        "0",
        "-n",
        "1",
        host,
    ];
    let sllurp = Running::start(Command::new("python").arg("-u").args(inventory));
    let output = || (sllurp.stdout() + &sllurp.stderr()).to_uppercase();
    for serial in 1..=5 {
        let epc = format!("3054257BF40000400000000{serial}");
        let seen = eventually(|| output().contains(&epc).then_some(()));
        assert!(seen.is_some(), "{epc} is not in\n{}", output());
    }
}

#[test]
fn tshark_finds_nothing_malformed() {
    let on = impinj::Switch::ON;
    // tshark flags two fields as real readers send them, so they are not asked for: it takes the
    // word count of Impinj's TID for bytes, and does not know Impinj's Doppler.
    let impinj = impinj::TagReportContentSelector::default()
        .phase(impinj::EnablePhase::default().mode(on))
        .peak_rssi(impinj::EnablePeakRssi::default().mode(on));
    let zebra = zebra::TagReportContentSelector::default().phase(true);
    for (options, extras) in [
        ("--vendor plain --quirk leftovers", vec![]),
        (
            "--vendor impinj --quirk omit-unchanged,epc-data",
            vec![impinj.into()],
        ),
        (
            "--vendor zebra --quirk etsi,uptime-only,merge-reads,knocks",
            vec![zebra.into()],
        ),
    ] {
        let (_simulator, addresses) = simulate(1, options.split(' '));
        let frames = converse(&addresses[0], requests(extras));
        let folder = Folder::with(&[]);
        folder.write("sent.llrp", frames.concat());
        let shell = |script: &str| {
            let mut shell = Command::new("sh");
            Running::start(shell.args(["-c", script]).current_dir(folder.path("")))
                .wait()
                .exited(0)
                .stdout
        };
        shell(
            "split -b 1400 --filter='od -Ax -tx1 -v' sent.llrp | text2pcap -q -T 5084,40000 - sent.pcap",
        );
        let faults =
            shell("tshark -r sent.pcap -V -Y '_ws.malformed || _ws.expert.severity >= warning'");
        assert_eq!(faults, "", "{options}");
        let types = shell("tshark -r sent.pcap -T fields -e llrp.type");
        let dissected = types.split([',', '\n']).filter(|kind| !kind.is_empty());
        assert_eq!(dissected.count(), frames.len(), "{options}");
        let details = shell("tshark -r sent.pcap -V");
        assert!(details.contains("C1G2 Kill Op Spec Result"), "{details}");
    }
}

/// Asks for everything but Identification, which tshark flags in real readers' replies too.
fn requests(extras: Vec<Custom>) -> Vec<Body> {
    let memory = C1G2EpcMemorySelector::default().pc(true).crc(true);
    let content = TagReportContentSelector::default()
        .ro_spec_id(true)
        .spec_index(true)
        .inventory_parameter_spec_id(true)
        .antenna(true)
        .channel(true)
        .peak_rssi(true)
        .first_seen(true)
        .last_seen(true)
        .seen_count(true)
        .access_spec_id(true)
        .memory([memory]);
    let report = RoReportSpec::default()
        .trigger(ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC)
        .n(3)
        .content(content)
        .custom(extras);
    let gen2 = InventoryParameterSpec::default()
        .id(1)
        .protocol(AirProtocol::GEN2);
    let inventory = |antenna| {
        AiSpec::default()
            .antennas(vec![antenna])
            .inventories([gen2.clone()])
            .into()
    };
    let add = |antenna| {
        AddRoSpec::default().ro_spec(
            RoSpec::default()
                .id(1)
                .specs([inventory(antenna)])
                .report(report.clone()),
        )
    };
    let events = (0..9).map(|kind| {
        EventNotificationState::default()
            .event(EventType(kind))
            .enabled(true)
    });
    let settings = SetReaderConfig::default()
        .events(ReaderEventNotificationSpec::default().states(Vec::from_iter(events)))
        .keepalive(
            KeepaliveSpec::default()
                .trigger(KeepaliveTrigger::PERIODIC)
                .period_ms(100),
        );

    let mut requests: Vec<Body> = vec![
        CustomMessage::from(impinj::EnableExtensions::default()).into(),
        GetReaderCapabilities::default().into(),
        settings.into(),
        GetRoSpecs::default().into(),
        GetAccessSpecs::default().into(),
        DeleteAccessSpec::default().into(),
        DeleteRoSpec::default().into(),
        add(99).into(),
        add(0).into(),
        EnableRoSpec::default().ro_spec_id(1).into(),
        StartRoSpec::default().ro_spec_id(1).into(),
    ];
    let add = |id| AddAccessSpec::default().access_spec(every_operation().id(id));
    let enable = EnableAccessSpec::default().access_spec_id(1);
    let access = [
        add(0).into(),
        add(1).into(),
        enable.into(),
        GetAccessSpecs::default().into(),
    ];
    requests.splice(6..6, access);
    requests.extend((2..=11).map(|part| {
        GetReaderConfig::default()
            .requested(RequestedConfig(part))
            .into()
    }));
    requests
}

fn every_operation() -> AccessSpec {
    let lock = C1G2LockPayload::default().target(LockTarget::USER);
    let operations = [
        C1G2Read::default().bank(MemoryBank::TID).words(6).into(),
        C1G2Write::default()
            .bank(MemoryBank::USER)
            .data(vec![1, 2])
            .into(),
        C1G2Lock::default().payloads([lock]).into(),
        C1G2Kill::default().into(),
    ];
    let any_tag = C1G2TagSpec::default().targets([C1G2TargetTag::default()]);
    let command = AccessCommand::default()
        .tags(any_tag)
        .operations(operations);
    AccessSpec::default()
        .protocol(AirProtocol::GEN2)
        .command(command)
}

/// Sends the requests, waits for two reports, closes, and returns every frame that came.
fn converse(address: &str, requests: Vec<Body>) -> Vec<Vec<u8>> {
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(60)))
        .unwrap();
    let send = |mut stream: &TcpStream, body: Body| {
        stream
            .write_all(&Message::new(1, body).to_bytes().unwrap())
            .unwrap()
    };
    requests
        .into_iter()
        .for_each(|request| send(&stream, request));
    let (mut frames, mut reports) = (Vec::new(), 0);
    loop {
        let mut frame = vec![0; Header::LEN];
        stream.read_exact(&mut frame).unwrap();
        let header = Header::parse(&frame).unwrap();
        frame.resize(header.len, 0);
        stream.read_exact(&mut frame[Header::LEN..]).unwrap();
        frames.push(frame);
        reports += usize::from(header.kind == RoAccessReport::TYPE);
        match header.kind {
            RoAccessReport::TYPE if reports == 2 => {
                send(&stream, CloseConnection::default().into())
            }
            CloseConnectionResponse::TYPE => return frames,
            _ => {}
        }
    }
}
