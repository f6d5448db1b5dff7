//! The LLRP client against the simulated device, in virtual time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use llrp::client::{Client, Event};
use tagwarden_epc::Epc;
use tagwarden_ingest::reader::llrp::{MemoryReads, accessed_of, request_of, settings_of};
use tagwarden_model::{
    Access, AccessEnd, Accessed, Bank, Mask, Operation, Password, Span, Time, Words,
};
use tagwarden_sim::{Chip, Desk, Device, Field, Quirk, Spot, Vendor, case_epc, pallet_epc};
use tagwarden_site::{Reader, Site};
use tokio_util::codec::Decoder;

struct Bench {
    reader: Reader,
    client: Client,
    device: Device,
    began: Instant,
    elapsed: Duration,
    memory: MemoryReads,
    /// Each EPC that was reported, and whether with user memory.
    heard: BTreeSet<(Epc, bool)>,
    accessed: Option<Accessed>,
}

impl Bench {
    fn start(desk: &Desk, quirks: &[Quirk], keys: &str) -> Self {
        let site = Site::of(&format!("[[reader]]\nname = 'r'\naddress = 'h'\n{keys}"));
        let epoch = Time::from_millis(1_800_000_000_000);
        let mut device = Device::new(Vendor::Plain, [0; 8], Field::Desk(desk.clone()), epoch);
        quirks.iter().for_each(|&quirk| device.switch(quirk, true));
        device.connect().unwrap();
        let began = Instant::now();
        let mut bench = Self {
            memory: MemoryReads::new(site.readers[0].read),
            reader: site.readers[0].clone(),
            client: Client::new(began).with_first_id(1 << 20),
            device,
            began,
            elapsed: Duration::ZERO,
            heard: BTreeSet::new(),
            accessed: None,
        };
        bench.listen();
        bench
    }

    fn step(&mut self) {
        self.elapsed += Duration::from_millis(2);
        let now = self.began + self.elapsed;
        self.device.advance(self.elapsed.as_secs_f64());
        while let Some(message) = self.client.poll_transmit() {
            self.device
                .handle(&llrp::Frame::new(message.to_bytes().unwrap()).unwrap());
        }
        while let Some(frame) = llrp::Codec::new().decode(self.device.output()).unwrap() {
            self.client.handle_frame(&frame, now);
            for tag in frame.tag_reads().flatten() {
                let has_user = self.memory.of(&tag).is_some_and(|it| it.user.is_some());
                self.heard.insert((Epc::from_bytes(tag.epc), has_user));
            }
        }
        self.client.handle_timeout(now);
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Described(it) => {
                    let settings = settings_of(&self.reader, &it, self.reader.writable);
                    self.client.start(settings, now);
                }
                Event::Accessed(_, outcome) => self.accessed = Some(accessed_of(*outcome, 1)),
                Event::Closed(outcome) => panic!("{outcome:?}"),
                _ => {}
            }
        }
    }

    /// What is heard in the last of a few seconds.
    fn listen(&mut self) -> Vec<(Epc, bool)> {
        (0..1500).for_each(|_| self.step());
        self.heard.clear();
        (0..500).for_each(|_| self.step());
        self.heard.iter().cloned().collect()
    }

    fn write(&mut self, chip: &Chip, word: u16) -> Accessed {
        let (words, password) = (Words(vec![word]), Password::default());
        let access = Access {
            antenna: 1,
            target: vec![Mask {
                bank: Bank::Tid,
                first: 0,
                words: chip.bank(Bank::Tid),
            }],
            operations: vec![Operation::Write {
                bank: Bank::User,
                first: 0,
                words,
                password,
            }],
            once: true,
            duration: Span::from_secs(1),
        };
        self.client
            .access(request_of(&access), self.began + self.elapsed);
        while self.accessed.is_none() {
            self.step();
        }
        self.accessed.take().unwrap()
    }
}

#[test]
fn a_write_reaches_its_tag_and_the_standing_read_returns_whatever_the_quirk() {
    use Quirk::*;

    let kinds: [&[Quirk]; 9] = [
        &[],
        &[OneAccessSpec],
        &[Leftovers, RefuseIdZero],
        &[StaleReplies],
        &[ErrorMessages],
        &[NewVersion],
        &[HoldReports, SlowBacklog],
        &[RefuseAntennaZero],
        &[RefuseConfig, RefuseEnableEvents],
    ];
    let blank = case_epc(1, 0);
    for quirks in kinds {
        let desk = Desk::new(2);
        let [other, meant] =
            [1, 2].map(|serial| desk.put(Chip::new(serial, &blank), &[Spot::at(1)]));
        let mut bench = Bench::start(&desk, quirks, "read = ['tid', 'user:0:1']");
        for word in 1..=3 {
            let accessed = bench.write(&desk.chip(meant), word);
            assert_eq!(
                (accessed.end, accessed.answers.len()),
                (AccessEnd::Complete, 1),
                "{quirks:?}"
            );
            assert_eq!(desk.chip(meant).bank(Bank::User).0[0], word, "{quirks:?}");
        }
        let absent = bench.write(&Chip::new(3, &blank), 4);
        assert_eq!(
            (absent.end, absent.answers),
            (AccessEnd::Complete, vec![]),
            "{quirks:?}"
        );
        assert_eq!(absent.passed_over[0].0, blank);

        // Its spec has gone, so the tag that it was for may come.
        let late = desk.put(Chip::new(3, &blank), &[Spot::at(1)]);
        assert_eq!(bench.listen(), [(blank.clone(), true)], "{quirks:?}");
        assert_eq!([other, late].map(|tag| desk.chip(tag).changes), [0, 0]);
    }
}

#[test]
fn filters_silence_other_tags_unless_the_reader_may_write() {
    let tags = [
        case_epc(1, 1),
        pallet_epc(1),
        "E280116060000209".parse().unwrap(),
    ];
    let ours = "select = 'urn:epc:pat:sscc-96:*.0614141.*'";
    for (keys, expected) in [
        (ours, &tags[1..2]),
        ("select = ['31', 'E280']", &tags[1..]),
        (&format!("{ours}\nwritable = true"), &tags[..]),
    ] {
        let desk = Desk::new(1);
        for (serial, epc) in (1..).zip(&tags) {
            desk.put(Chip::new(serial, epc), &[Spot::at(1)]);
        }
        let heard = Bench::start(&desk, &[], keys).listen().into_iter();
        assert_eq!(
            BTreeSet::from_iter(heard.map(|it| it.0)),
            expected.iter().cloned().collect()
        );
    }
}
