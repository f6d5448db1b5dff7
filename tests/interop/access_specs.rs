//! Operations on tags through the LLRP client, against llrpkit's emulator and before Wireshark.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use llrp::client::{Client, Event, MemoryRead, Settings};
use llrp::message::RoAccessReport;
use llrp::parameter::MemoryBank;
use tagwarden_epc::Epc;
use tagwarden_ingest::reader::llrp::{accessed_of, request_of};
use tagwarden_model::{
    Access, AccessEnd, AccessFailure, Accessed, Bank, Lock, Lockable, Mask, Operation, Password,
    Span, Words,
};
use tagwarden_sim::{Chip, Quirk, Spot, Vendor, case_epc};
use tokio_util::codec::Decoder;

use crate::llrpkit::emulator;
use crate::support::simulator::DeskReader;
use crate::support::{eventually, free_port};
use crate::wireshark::assert_sound;

const SECRET: Password = Password(0x1234_5678);

/// A connection that reads every tag's TID, and keeps its requests and its reports of results.
struct Connection {
    client: Client,
    stream: TcpStream,
    received: BytesMut,
    traffic: Vec<u8>,
}

impl Connection {
    fn open(address: &str) -> Self {
        let stream = eventually(|| TcpStream::connect(address).ok()).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_millis(10)))
            .unwrap();
        stream.set_nodelay(true).unwrap();
        let mut this = Self {
            client: Client::new(Instant::now()),
            stream,
            received: BytesMut::new(),
            traffic: Vec::new(),
        };
        assert!(matches!(this.next_event(), Event::Described(_)));
        let mut settings = Settings::default();
        settings.memory = vec![MemoryRead::new(MemoryBank::TID, 0, 6)];
        settings.extensions = None;
        settings.keepalive = Duration::from_secs(10);
        this.client.start(settings, Instant::now());
        assert!(matches!(this.next_event(), Event::Started(_)));
        this
    }

    fn next_event(&mut self) -> Event {
        loop {
            while let Some(message) = self.client.poll_transmit() {
                let bytes = message.to_bytes().unwrap();
                self.stream.write_all(&bytes).unwrap();
                self.traffic.extend(bytes);
            }
            match self.client.poll_event() {
                Some(Event::Warning(_)) | None => {}
                Some(event) => return event,
            }
            let mut buffer = [0; 4096];
            let count = self.stream.read(&mut buffer).unwrap_or(0);
            self.received.extend_from_slice(&buffer[..count]);
            while let Some(frame) = llrp::Codec::new().decode(&mut self.received).unwrap() {
                self.client.handle_frame(&frame, Instant::now());
                if frame.header().kind == RoAccessReport::TYPE {
                    self.traffic.extend(frame.as_bytes());
                }
            }
            self.client.handle_timeout(Instant::now());
        }
    }

    #[track_caller]
    fn run(&mut self, target: &[Mask], operations: &[Operation], duration: Span) -> Accessed {
        let access = Access {
            antenna: 0,
            target: target.to_vec(),
            operations: operations.to_vec(),
            once: true,
            duration,
        };
        self.client.access(request_of(&access), Instant::now());
        let accessed = match self.next_event() {
            Event::Accessed(_, outcome) => accessed_of(*outcome, 1),
            other => panic!("{other:?}"),
        };
        assert_eq!(accessed.end, AccessEnd::Complete);
        accessed
    }

    /// On a tag that is there.
    #[track_caller]
    fn results(
        &mut self,
        target: &[Mask],
        operations: &[Operation],
    ) -> Vec<Result<Words, AccessFailure>> {
        let mut accessed = self.run(target, operations, Span::from_secs(60));
        assert_eq!(accessed.answers.len(), 1);
        accessed.answers.remove(0).results
    }

    #[track_caller]
    fn assert_absent(&mut self, target: &[Mask]) {
        let operations = [write(Bank::User, 0, Words(vec![1]))];
        assert_eq!(
            self.run(target, &operations, Span::from_millis(100))
                .answers,
            []
        );
    }
}

fn named(epc: &Epc) -> Mask {
    let words = Words::from_bytes(epc.bytes());
    Mask {
        bank: Bank::Epc,
        first: 2,
        words,
    }
}

fn read(bank: Bank, count: u16) -> Operation {
    let password = Password::default();
    Operation::Read {
        bank,
        first: 0,
        count,
        password,
    }
}

fn write(bank: Bank, first: u16, words: Words) -> Operation {
    let password = Password::default();
    Operation::Write {
        bank,
        first,
        words,
        password,
    }
}

#[test]
fn the_emulators_tags_are_read_written_and_killed() {
    let port = free_port();
    let _emulator = emulator(port);
    let mut reader = Connection::open(&format!("127.0.0.1:{port}"));
    let found = reader.run(&[], &[read(Bank::Tid, 2)], Span::from_secs(60));
    assert_eq!(found.answers[0].results, [Ok(Words(vec![0xE280, 0x1105]))]);

    let (old, new) = ([named(&found.answers[0].epc)], [named(&case_epc(1, 7))]);
    let done = Ok(Words::default());
    let rename = write(Bank::Epc, 2, new[0].words.clone());
    assert_eq!(reader.results(&old, &[rename]), [Ok(Words::default())]);
    reader.assert_absent(&old);
    // It does not stop at a failure, and the write that followed must not be hidden.
    let operations = [
        read(Bank::User, 99),
        write(Bank::Reserved, 0, SECRET.words()),
    ];
    assert_eq!(
        reader.results(&new, &operations),
        [Err(AccessFailure::Tag), done.clone()]
    );
    assert_eq!(
        reader.results(&new, &[Operation::Kill { password: SECRET }]),
        [done]
    );
    reader.assert_absent(&new);
}

#[test]
fn tshark_finds_nothing_malformed_in_operations_or_their_results() {
    let quirks = [Quirk::Leftovers, Quirk::RefuseIdZero];
    let simulator = DeskReader::start(1, Vendor::Impinj, &quirks);
    let epc = case_epc(1, 7);
    let chip = |serial| Chip::new(serial, &epc).with_passwords(Password::default(), SECRET);
    let [other, meant] = [1, 2].map(|serial| simulator.desk.put(chip(serial), &[Spot::at(1)]));
    let words = chip(2).bank(Bank::Tid);
    let target = [
        named(&epc),
        Mask {
            bank: Bank::Tid,
            first: 0,
            words,
        },
    ];

    let mut reader = Connection::open(&simulator.address);
    let lock = Operation::Lock {
        locks: vec![
            (Lockable::User, Lock::Permalock),
            (Lockable::Epc, Lock::Lock),
        ],
        password: Password::default(),
    };
    let store = write(Bank::User, 0, Words(vec![7, 8]));
    let operations = [store.clone(), lock, read(Bank::User, 2), store];
    let done = || Ok(Words::default());
    let expected = [
        done(),
        done(),
        Ok(Words(vec![7, 8])),
        Err(AccessFailure::Locked),
    ];
    assert_eq!(reader.results(&target, &operations), expected);
    assert_eq!(
        reader.results(&target, &[Operation::Kill { password: SECRET }]),
        [done()]
    );
    reader.assert_absent(&target);

    let (other, meant) = (simulator.desk.chip(other), simulator.desk.chip(meant));
    assert_eq!(meant.lock_of(Lockable::Epc), Lock::Lock);
    assert!(meant.is_killed && !other.is_killed && other.changes == 0);
    assert!(assert_sound(&reader.traffic) > 30);
}
