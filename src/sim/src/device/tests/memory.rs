//! AccessSpecs, filters and feeders, as a client sees them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tagwarden_model::{Bank, Lock, Lockable, Password, Words};

use super::*;
use crate::tests::scenario;
use crate::{Chip, Desk, Faults, ReaderPlan, Spot, case_epc};

const EPC: MemoryBank = MemoryBank::EPC;
const TID: MemoryBank = MemoryBank::TID;
const USER: MemoryBank = MemoryBank::USER;
const RESERVED: MemoryBank = MemoryBank::RESERVED;

/// A client of a reader that is reading.
struct Bench {
    device: Device,
    desk: Desk,
}

impl Bench {
    fn with(chips: impl IntoIterator<Item = Chip>) -> Self {
        let desk = Desk::new(2);
        for chip in chips {
            desk.put(chip, &[Spot::at(1)]);
        }
        let field = Field::Desk(desk.clone());
        Self {
            desk,
            ..Self::over(field, ro_spec(AntennaConfiguration::default()))
        }
    }

    fn over(field: Field, spec: RoSpec) -> Self {
        let mut device = Device::new(Vendor::Impinj, [0; 8], field, EPOCH);
        device.connect().unwrap();
        tell(
            &mut device,
            CustomMessage::from(impinj::EnableExtensions::default()),
        );
        sent(&mut device);
        start(&mut device, spec);
        Self {
            device,
            desk: Desk::new(1),
        }
    }

    fn speaking(mut self, version: Version) -> Self {
        self.device.client.as_mut().unwrap().version = version;
        self
    }

    fn install(&mut self, spec: AccessSpec) {
        let enable = EnableAccessSpec::default().access_spec_id(spec.id);
        for request in [
            AddAccessSpec::default().access_spec(spec).into(),
            Body::from(enable),
        ] {
            let status = ask(&mut self.device, request);
            assert!(status.is_success(), "{status}");
        }
    }

    fn tags(&mut self, seconds: f64) -> Vec<TagReportData> {
        let until = self.device.now + seconds;
        tags_until(&mut self.device, until)
    }

    /// Runs operations once, and words their results.
    fn run(&mut self, operations: impl IntoIterator<Item = OpSpec>) -> String {
        self.install(once(access(1, [], operations)));
        self.results()
    }

    fn results(&mut self) -> String {
        let results = self.tags(1.0).into_iter().flat_map(|tag| tag.results);
        Vec::from_iter(results.map(word)).join(", ")
    }

    fn epcs(&mut self) -> BTreeSet<String> {
        self.tags(1.0).iter().map(epc_of).collect()
    }
}

fn epc_of(tag: &TagReportData) -> String {
    let bytes = match &tag.epc {
        Epc::Epc96(epc) => &epc.0[..],
        Epc::EpcData(data) => data.epc.as_bytes(),
        other => panic!("{other:?}"),
    };
    Words::from_bytes(bytes).to_string()
}

fn word(result: OpSpecResult) -> String {
    match result {
        OpSpecResult::C1G2ReadOpSpecResult(it) if it.data.is_empty() => it.result.to_string(),
        OpSpecResult::C1G2ReadOpSpecResult(it) => Words(it.data).to_string(),
        OpSpecResult::C1G2WriteOpSpecResult(it) => format!("{} {}", it.result, it.words_written),
        OpSpecResult::C1G2LockOpSpecResult(it) => it.result.to_string(),
        OpSpecResult::C1G2KillOpSpecResult(it) => it.result.to_string(),
        other => panic!("{other:?}"),
    }
}

/// They all have one EPC.
fn blank(serial: u64) -> Chip {
    Chip::new(serial, &case_epc(1, 0))
}

fn bits(hex: &str) -> BitString {
    let bytes = hex.parse::<Words>().unwrap().to_bytes();
    BitString::new(&bytes, bytes.len() as u16 * 8)
}

fn target(bank: MemoryBank, pointer: u16, hex: &str) -> C1G2TargetTag {
    let target = C1G2TargetTag::default().bank(bank).pointer(pointer);
    target
        .must_match(true)
        .mask(bits(&"F".repeat(hex.len())))
        .data(bits(hex))
}

fn serial_is(serial: u16) -> C1G2TargetTag {
    target(TID, 80, &format!("{serial:04X}"))
}

fn access(
    id: u32,
    targets: impl Into<Vec<C1G2TargetTag>>,
    operations: impl IntoIterator<Item = OpSpec>,
) -> AccessSpec {
    let mut targets = targets.into();
    targets.resize(targets.len().max(1), C1G2TargetTag::default());
    let command = AccessCommand::default()
        .tags(C1G2TagSpec::default().targets(targets))
        .operations(Vec::from_iter(operations));
    AccessSpec::default()
        .id(id)
        .protocol(AirProtocol::GEN2)
        .command(command)
}

fn once(spec: AccessSpec) -> AccessSpec {
    let stop = AccessSpecStopTrigger::default().trigger(AccessStopTrigger::OPERATION_COUNT);
    spec.stop(stop.operations(1))
}

fn read(bank: MemoryBank, pointer: u16, words: u16, password: u32) -> OpSpec {
    let read = C1G2Read::default().bank(bank).pointer(pointer);
    read.words(words).password(password).into()
}

fn write(bank: MemoryBank, pointer: u16, hex: &str, password: u32) -> OpSpec {
    let write = C1G2Write::default().bank(bank).pointer(pointer);
    write
        .data(hex.parse::<Words>().unwrap().0)
        .password(password)
        .into()
}

fn lock(target: LockTarget, privilege: LockPrivilege, password: u32) -> OpSpec {
    let payload = C1G2LockPayload::default()
        .target(target)
        .privilege(privilege);
    C1G2Lock::default()
        .password(password)
        .payloads([payload])
        .into()
}

fn kill(password: u32) -> OpSpec {
    C1G2Kill::default().password(password).into()
}

#[test]
fn the_crc_is_that_of_the_standard_s_examples() {
    for (epc, crc) in [("1111", 0xCCAE), ("111122223333444455556666", 0x1835)] {
        assert_eq!(Chip::new(1, &epc.parse().unwrap()).crc(), crc);
    }
}

#[test]
fn the_epc_is_as_long_as_the_pc_says() {
    let mut bench = Bench::with([blank(1)]);
    assert_eq!(
        bench.run([write(EPC, 2, &"ABCD".repeat(8), 0)]),
        "success 8"
    );
    assert_eq!(bench.epcs(), ["ABCD".repeat(6)].into());
    assert_eq!(bench.run([write(EPC, 1, "4000", 0)]), "success 1");
    assert_eq!(bench.epcs(), ["ABCD".repeat(8)].into());
    assert_eq!(bench.run([write(EPC, 1, "4800", 0)]), "memory_overrun 0");
    assert_eq!(bench.run([write(EPC, 0, "4000", 0)]), "tag_error 0");
    assert_eq!(
        bench.run([write(EPC, 9, "11112222", 0)]),
        "memory_overrun 1"
    );
    assert_eq!(bench.run([read(EPC, 8, 0, 0)]), "ABCD1111");
    assert_eq!(bench.desk.chip(0).former_epcs.len(), 3);
}

#[test]
fn each_refusal_has_the_code_of_its_version() {
    let guarded = (blank(1).with_passwords(Password(7), Password(8)))
        .with_lock(Lockable::Epc, Lock::Lock)
        .with_lock(Lockable::AccessPassword, Lock::Lock);
    let unlock = |target, password| lock(target, LockPrivilege::UNLOCK, password);
    for (operation, old, new) in [
        (read(TID, 0, 7, 0), "tag_error", "memory_overrun"),
        (read(USER, 32, 0, 0), "tag_error", "memory_overrun"),
        (read(RESERVED, 0, 4, 0), "tag_error", "memory_locked"),
        (read(TID, 0, 2, 9), "no_response", "incorrect_password"),
        (
            write(EPC, 2, "1111", 0),
            "memory_locked 0",
            "memory_locked 0",
        ),
        (
            write(TID, 0, "1111", 7),
            "memory_locked 0",
            "memory_locked 0",
        ),
        (
            write(USER, 0, "1111", 9),
            "no_response 0",
            "incorrect_password 0",
        ),
        (unlock(LockTarget::EPC, 0), "no_response", "no_response"),
        (unlock(LockTarget::TID, 7), "tag_error", "memory_locked"),
        (kill(7), "no_response", "incorrect_password"),
        (kill(0), "zero_kill_password", "zero_kill_password"),
    ] {
        for (version, expected) in [(Version::V1_0_1, old), (Version::V1_1, new)] {
            let mut bench = Bench::with([guarded.clone()]);
            bench.install(once(access(1, [], [operation.clone(), kill(8)])));
            let mut bench = bench.speaking(version);
            assert_eq!(bench.results(), expected, "{operation:?}");
            assert_eq!(bench.desk.chip(0), guarded);
        }
    }
}

#[test]
fn a_password_protects_only_what_is_locked() {
    let mut bench = Bench::with([blank(1)]);
    assert_eq!(bench.run([write(USER, 0, "1111", 7)]), "no_response 0");
    let lock_epc = |privilege| lock(LockTarget::EPC, privilege, 7);
    let protect = [
        write(RESERVED, 0, "0000000800000007", 0),
        lock_epc(LockPrivilege::READ_WRITE),
    ];
    assert_eq!(bench.run(protect), "success 4, success");
    let open = [
        read(RESERVED, 2, 2, 0),
        write(USER, 0, "1111", 0),
        write(EPC, 2, "1111", 0),
    ];
    assert_eq!(bench.run(open), "00000007, success 1, memory_locked 0");
    let rewrite = write(EPC, 2, "1111", 7);
    let secured = [rewrite.clone(), lock_epc(LockPrivilege::PERMALOCK), rewrite];
    assert_eq!(bench.run(secured), "success 1, success, memory_locked 0");
    assert_eq!(
        bench.run([kill(8), read(TID, 0, 1, 0)]),
        "success, no_response"
    );
    assert!(bench.epcs().is_empty());
}

#[test]
fn requests_are_told_of_without_their_passwords() {
    let mut bench = Bench::with([]);
    bench.install(access(
        1,
        [],
        [write(RESERVED, 0, "BEEFBEEF", 0xBEEF), kill(0xBEEF)],
    ));
    let told = format!("{:?}", bench.device.take_happenings());
    assert!(
        told.contains("C1G2Kill") && !told.contains(&0xBEEF.to_string()),
        "{told}"
    );
}

#[test]
fn a_weak_tag_is_read_and_not_changed() {
    let mut bench = Bench::with([blank(1)]);
    bench.desk.move_to(
        0,
        &[Spot {
            is_weak: true,
            ..Spot::at(1)
        }],
    );
    assert_eq!(
        bench.run([read(TID, 5, 1, 0), write(USER, 0, "1111", 0)]),
        "0001, insufficient_power 0"
    );
    assert_eq!(
        bench.run([lock(LockTarget::EPC, LockPrivilege::PERMALOCK, 0)]),
        "insufficient_power"
    );
    assert_eq!(bench.desk.chip(0), blank(1));
}

#[test]
fn only_the_first_enabled_spec_that_matches_runs() {
    let mut bench = Bench::with([blank(1)]);
    let writing = |id| once(access(id, [], [write(USER, 0, "1111", 0)]));
    bench.install(writing(1).antenna(2));
    bench.install(writing(2).ro_spec_id(2));
    bench.install(access(9, [], [read(TID, 0, 6, 0)]));
    bench.install(writing(3));
    assert!(
        bench
            .results()
            .starts_with("E28011052000000000000001, E280")
    );
    assert_eq!(bench.desk.chip(0).changes, 0);
    tell(
        &mut bench.device,
        DisableAccessSpec::default().access_spec_id(9),
    );
    sent(&mut bench.device);
    assert_eq!(bench.results(), "success 1");
    let delete = DeleteAccessSpec::default().access_spec_id(3);
    assert!(!ask(&mut bench.device, delete).is_success());
}

#[test]
fn targets_choose_among_tags_unless_the_reader_is_odd() {
    let is_blank = || target(EPC, 32, "3054");
    let not_2 = serial_is(2).must_match(false);
    let odd = serial_is(0xFFF1).mask(bits("0001"));
    for (quirk, targets, expected) in [
        (None, vec![serial_is(2)], vec![2]),
        (None, vec![is_blank(), not_2], vec![1, 3]),
        (None, vec![odd], vec![1, 3]),
        (None, vec![target(TID, 4, "2801")], vec![1, 2, 3]),
        (None, vec![serial_is(2), target(EPC, 32, "3055")], vec![]),
        (None, vec![target(TID, 96, "0000")], vec![]),
        (
            Some(Quirk::IgnoreTargets),
            vec![serial_is(2)],
            vec![1, 2, 3],
        ),
        (Some(Quirk::EpcTargetsOnly), vec![serial_is(2)], vec![]),
        (Some(Quirk::EpcTargetsOnly), vec![is_blank()], vec![1, 2, 3]),
        (
            Some(Quirk::ShortTids),
            vec![target(TID, 0, "E2001050")],
            vec![1, 2, 3],
        ),
        (Some(Quirk::ShortTids), vec![serial_is(2)], vec![]),
    ] {
        let mut bench = Bench::with((1..=3).map(blank));
        quirk.inspect(|&quirk| bench.device.switch(quirk, true));
        bench.install(access(1, targets.clone(), [write(USER, 0, "1111", 0)]));
        bench.tags(1.0);
        let written = (1..=3).filter(|serial| bench.desk.chip(serial - 1).changes > 0);
        assert_eq!(Vec::from_iter(written), expected, "{quirk:?} {targets:?}");
    }
}

#[test]
fn results_can_wait_for_the_end_of_their_spec() {
    let mut bench = Bench::with([blank(1)]);
    let at_the_end = AccessReportSpec::default().trigger(AccessReportTrigger::END_OF_ACCESS_SPEC);
    let mut spec = once(access(1, [], [read(TID, 5, 1, 0)])).report(at_the_end);
    spec.stop.operations = 60;
    bench.install(spec);
    assert_eq!(bench.results(), "");
    assert_eq!(bench.results(), ["0001"; 60].join(", "));
}

#[test]
fn a_spec_outlives_its_client_and_not_a_reboot() {
    for (reboots, changes) in [(false, 1), (true, 0)] {
        let mut bench = Bench::with([]);
        bench.install(once(access(1, [], [write(EPC, 2, "1111", 0)])));
        bench.device.switch(Quirk::Reboot, reboots);
        bench.device.disconnect();
        let tag = bench.desk.put(blank(1), &[Spot::at(2)]);
        assert_eq!(bench.results(), "");
        assert_eq!(bench.desk.chip(tag).changes, changes);
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let reading = |words| access(1, [], [read(USER, 0, words, 0)]);
    let erase = C1G2BlockErase::default().words(1).into();
    let uneven = serial_is(1).mask(bits("FFFFFFFF"));
    for (spec, reason) in [
        (reading(33), "that many words"),
        (
            access(1, [], [write(USER, 0, &"1111".repeat(33), 0)]),
            "that many words",
        ),
        (access(1, [], vec![kill(1); 9]), "1 to 8 operations"),
        (access(1, [], []), "1 to 8 operations"),
        (
            access(1, vec![serial_is(1); 3], [kill(1)]),
            "1 to 2 targets",
        ),
        (access(1, [uneven], [kill(1)]), "differ in length"),
        (access(1, [], [erase]), "not supported"),
        (
            access(1, [], [lock(LockTarget(5), LockPrivilege::UNLOCK, 0)]),
            "no such memory",
        ),
        (reading(1).active(true), "must be disabled"),
        (reading(1).antenna(3), "no such antenna"),
    ] {
        let status = ask(
            &mut Bench::with([]).device,
            AddAccessSpec::default().access_spec(spec),
        );
        assert!(status.to_string().contains(reason), "{status}");
    }
    let mut bench = Bench::with([]);
    bench.device.switch(Quirk::OneAccessSpec, true);
    bench.install(reading(32));
    let second = AddAccessSpec::default().access_spec(reading(1).id(2));
    assert!(
        ask(&mut bench.device, second)
            .to_string()
            .contains("no room")
    );
    let add = AddRoSpec::default().ro_spec(filtering(vec![only(1, 0); 3]).id(2));
    assert!(
        ask(&mut bench.device, add)
            .to_string()
            .contains("0 to 2 filters")
    );
}

/// A filter on the last word of the TID.
fn only(serial: u16, action: u8) -> C1G2Filter {
    let mask = C1G2TagInventoryMask::default().bank(TID).pointer(80);
    let unaware = C1G2TagInventoryStateUnawareFilterAction::default();
    C1G2Filter::default()
        .mask(mask.mask(bits(&format!("{serial:04X}"))))
        .state_unaware_action(unaware.action(StateUnawareAction(action)))
}

fn filtering(filters: Vec<C1G2Filter>) -> RoSpec {
    commanding(C1G2InventoryCommand::default().filters(filters))
}

fn commanding(command: C1G2InventoryCommand) -> RoSpec {
    ro_spec(AntennaConfiguration::default().inventory_commands([command]))
}

fn crowd(tags: u64) -> Field {
    Field::Crowd(Crowd::new(tags, 1, 400.0, 1))
}

#[test]
fn filters_act_in_order() {
    let to_b = C1G2TagInventoryStateAwareFilterAction::default()
        .target(FilterTarget::S0)
        .action(StateAwareAction::DEASSERT_ASSERT);
    let of_b = C1G2TagInventoryStateAwareSingulationAction::default()
        .state_b(true)
        .all(true);
    let aware = C1G2InventoryCommand::default()
        .state_aware(true)
        .filters([only(3, 4).state_aware_action(to_b)])
        .singulation(C1G2SingulationControl::default().state_aware_action(of_b));
    for (spec, expected) in [
        (filtering(vec![only(1, 0)]), &[1][..]),
        (filtering(vec![only(1, 0), only(2, 0)]), &[2]),
        (filtering(vec![only(1, 0), only(2, 1)]), &[1, 2]),
        (filtering(vec![only(1, 4), only(2, 2)]), &[2]),
        (filtering(vec![only(1, 4), only(2, 3)]), &[3]),
        (filtering(vec![only(1, 5)]), &[2, 3]),
        (commanding(aware), &[3]),
    ] {
        let expected = expected.iter().map(|&it| case_epc(1, it).to_string());
        assert_eq!(Bench::over(crowd(3), spec).epcs(), expected.collect());
    }
}

#[test]
fn fast_id_needs_a_chip_that_has_it() {
    let on = impinj::EnableTid::default().mode(impinj::Switch::ON);
    let report = RoReportSpec::default()
        .trigger(ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC)
        .n(1)
        .custom([impinj::TagReportContentSelector::default().tid(on).into()]);
    let spec = ro_spec(AntennaConfiguration::default()).report(report);
    let mut bench = Bench::over(crowd(1 << 30), spec);
    let tids = |bench: &mut Bench| {
        let custom = bench.tags(1.0).into_iter().flat_map(|tag| tag.custom);
        BTreeSet::from_iter(custom.map(|it| impinj::Tid::try_from(&it).unwrap().words)).len()
    };
    assert_eq!(tids(&mut bench), 400);
    bench.device.switch(Quirk::ShortTids, true);
    assert_eq!(tids(&mut bench), 0);
}

#[test]
fn operations_take_air_time() {
    let plain = || ro_spec(AntennaConfiguration::default());
    let mut bench = Bench::over(crowd(1000), plain());
    assert_eq!(bench.tags(1.0).len(), 400);
    bench.install(access(1, [], [read(TID, 0, 6, 0)]));
    assert!((170..180).contains(&bench.tags(1.0).len()));

    let mut bench = Bench::with([blank(1)]);
    bench.install(once(access(1, [], [write(EPC, 2, &"1111".repeat(6), 0)])));
    assert!(bench.tags(0.03).is_empty());
    assert_eq!(bench.tags(0.003)[0].results.len(), 1);
}

#[test]
fn faults_leave_tags_in_every_state_and_follow_their_seed() {
    let outcomes = |seed| {
        let mut bench = Bench::with([]);
        let (failed_writes, lost_replies, lost_results) = (0.3, 0.3, 0.2);
        bench.desk.set_faults(Faults {
            seed,
            failed_writes,
            lost_replies,
            lost_results,
            failed_reads: 0.0,
        });
        Vec::from_iter((0..100).map(|serial| {
            let tag = bench.desk.put(blank(serial), &[Spot::at(1)]);
            let said = bench.run([write(EPC, 2, &"1111".repeat(6), 0)]);
            bench.desk.take(tag);
            let held = bench.desk.chip(tag).epc().to_string();
            (said, held.matches("1111").count())
        }))
    };
    let all = outcomes(1);
    for (said, words) in [
        ("success 6", 6),
        ("no_response 5", 6),
        ("no_response 2", 3),
        ("", 6),
    ] {
        assert!(all.contains(&(said.into(), words)), "{said} {all:?}");
    }
    assert!(all.iter().all(|it| it.0 != "success 6" || it.1 == 6));
    assert_eq!(all, outcomes(1));
    assert_ne!(all, outcomes(2));
}

const TWO_READERS: &str = "
    reader = [
        { name = 'one', antennas = [{ at = [0, 0, 1.5] }] },
        { name = 'other', antennas = [{ at = [0, 0, 1.5] }] },
    ]";

fn readers_of(rest: &str) -> Vec<Bench> {
    let plans = ReaderPlan::all_of(&Arc::new(scenario(&format!("{TWO_READERS}\n{rest}"))));
    let bench =
        |plan: ReaderPlan| Bench::over(plan.field, ro_spec(AntennaConfiguration::default()));
    plans.into_iter().map(bench).collect()
}

#[test]
fn what_one_reader_of_a_scenario_writes_another_reads() {
    let mut readers = readers_of(
        "[[load]]\nat = [0, 0]\nsize = 0.1\npallet = false\ncases = 2
         memory = { epc = 'AAAABBBB', user = 'CAFE', access_password = '00000007', lock = 'epc' }",
    );
    assert_eq!(readers[1].epcs(), ["AAAABBBB".into()].into());
    let operations = |password| [read(USER, 0, 0, 0), write(EPC, 3, "CCCC", password)];
    assert_eq!(readers[0].run(operations(0)), "CAFE, memory_locked 0");
    assert_eq!(readers[0].run(operations(7)), "CAFE, success 1");
    assert_eq!(
        readers[1].epcs(),
        ["AAAABBBB".into(), "AAAACCCC".into()].into()
    );
}

#[test]
fn a_feeder_moves_on_at_its_lamp_or_its_limit() {
    let feeder =
        "[[feeder]]\nreader = 'one'\nlabels = 20\nlamps = 2\nlimit = '5s'\ngap = '0s'\nbad = 0.5";
    let bench = &mut readers_of(feeder)[0];
    let light = |bench: &mut Bench, port| {
        for high in [true, false] {
            let output = GpoWriteData::default().port(port).high(high);
            tell(
                &mut bench.device,
                SetReaderConfig::default().outputs([output]),
            );
        }
        bench.tags(0.2);
    };
    let fed = |bench: &mut Bench| {
        let happenings = bench.device.take_happenings().into_iter();
        Vec::from_iter(happenings.filter_map(|it| match it {
            Happening::Fed(chip) => Some(*chip),
            _ => None,
        }))
    };
    let mut outcomes = BTreeSet::new();
    for _ in 0..15 {
        let said = bench.run([write(EPC, 2, "1111", 0)]);
        light(bench, 1);
        assert_eq!(fed(bench), []);
        light(bench, 2);
        assert_eq!(
            fed(bench)[0].former_epcs.len(),
            usize::from(said == "success 1")
        );
        outcomes.insert(said);
    }
    assert_eq!(
        Vec::from_iter(outcomes),
        ["insufficient_power 0", "memory_locked 0", "success 1"]
    );
    assert_eq!(bench.epcs().len(), 1);
    bench.tags(30.0);
    let tids = BTreeSet::from_iter(fed(bench).iter().map(|chip| chip.bank(Bank::Tid)));
    assert_eq!(tids.len(), 5);
    assert!(bench.epcs().is_empty());
}
