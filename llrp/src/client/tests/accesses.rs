use std::cell::Cell;
use std::rc::Rc;

use super::*;
use crate::Failure;

const TID: MemoryBank = MemoryBank::TID;
const USER: MemoryBank = MemoryBank::USER;

fn read() -> OpSpec {
    C1G2Read::default().bank(TID).words(2).into()
}

fn write() -> OpSpec {
    let write = C1G2Write::default().password(0x5EC2_E7ED).bank(USER);
    write.data(vec![7]).into()
}

fn once(operations: &[OpSpec]) -> Access {
    Access {
        antenna: 1,
        targets: vec![Target::new(MemoryBank::EPC, 2, vec![0x0101])],
        operations: operations.to_vec(),
        once: true,
        duration: Duration::from_millis(300),
    }
}

fn was_read(id: u16, result: ReadResult, words: &[u16]) -> OpSpecResult {
    let read = C1G2ReadOpSpecResult::default().id(id).result(result);
    read.data(words.to_vec()).into()
}

fn was_written(id: u16, result: WriteResult) -> OpSpecResult {
    C1G2WriteOpSpecResult::default()
        .id(id)
        .result(result)
        .into()
}

fn listing(ids: &[u32]) -> Answer {
    let specs = ids.iter().map(|&id| AccessSpec::default().id(id));
    let list = GetAccessSpecsResponse::default().access_specs(Vec::from_iter(specs));
    Answer::With(Box::new(list.into()))
}

fn with_memory(specs: u32, operations: u32) -> Bench {
    let memory = vec![MemoryRead::new(TID, 0, 6), MemoryRead::new(USER, 0, 4)];
    let mut bench = with_settings(|it| it.memory = memory);
    let limits = LlrpCapabilities::default().max_access_specs(specs);
    bench.capabilities.llrp = Some(limits.max_op_specs_per_access_spec(operations));
    bench
}

impl Bench {
    /// Gives the id of the first operation, if the reader was sent any.
    fn ask(&mut self, access: Access) -> u16 {
        self.sent.clear();
        self.client.access(access, self.now);
        self.settle();
        self.added().first().map_or(0, |spec| spec.id as u16)
    }

    fn added(&self) -> Vec<&AccessSpec> {
        let added = self.sent.iter().filter_map(|message| match &message.body {
            Body::AddAccessSpec(add) => Some(&add.access_spec),
            _ => None,
        });
        added.collect()
    }

    /// The bank and the count of each read in the spec that was added last.
    fn reads(&self) -> Vec<(MemoryBank, u16)> {
        let operations = &self.added().last().unwrap().command.operations;
        let read = |operation: &OpSpec| match operation {
            OpSpec::C1G2Read(read) => (read.bank, read.words),
            other => panic!("{other:?}"),
        };
        operations.iter().map(read).collect()
    }

    fn tag(&mut self, epc: u8, antenna: u16, results: &[OpSpecResult]) {
        let tag = TagReportData::default()
            .epc(Epc96([epc; 12]))
            .antenna(AntennaId(antenna))
            .results(results);
        self.receive(0, RoAccessReport::default().tags([tag]));
    }

    fn accessed(&mut self) -> Vec<Accessed> {
        let is_accessed = |event: &mut Event| matches!(event, Event::Accessed(..));
        let accessed = self.events.extract_if(.., is_accessed).map(|it| match it {
            Event::Accessed(_, accessed) => *accessed,
            _ => unreachable!(),
        });
        accessed.collect()
    }

    fn end(&mut self) -> AccessEnd {
        let [accessed] = &self.accessed()[..] else {
            panic!("not one end after {}", self.names());
        };
        accessed.end.clone()
    }

    fn steps(&self) -> String {
        self.names().replace("_ACCESSSPEC", "")
    }
}

#[test]
fn an_access_ends_with_its_answer_and_takes_no_other_result() {
    let mut bench = Bench::new().greeted();
    let earlier = bench.ask(once(&[read()]));
    bench.wait(300);
    assert_eq!(bench.accessed(), [Accessed::default()]);
    assert_eq!(
        bench.steps(),
        "ADD ENABLE DELETE GET_REPORT GET_READER_CONFIG"
    );

    let id = bench.ask(once(&[read(), write()]));
    let spec = bench.added()[0].clone();
    let target = &spec.command.tags.targets[0];
    assert_eq!((spec.antenna, spec.stop.operations), (1, 1));
    assert_eq!(
        (target.pointer, target.mask.as_bytes()),
        (32, &[0xFF; 2][..])
    );
    bench.tag(2, 1, &[was_read(earlier, ReadResult::SUCCESS, &[9])]);
    bench.tag(2, 1, &[]);
    bench.tag(3, 2, &[]);
    bench.tag(1, 1, &[was_read(id, ReadResult::SUCCESS, &[4, 5])]);
    assert_eq!(bench.accessed(), []);
    bench.tag(1, 1, &[was_written(id + 1, WriteResult::MEMORY_LOCKED)]);
    let accessed = bench.accessed().remove(0);
    assert_eq!(bench.steps(), "ADD ENABLE DELETE");
    assert_eq!(accessed.end, AccessEnd::Complete);
    assert_eq!(
        accessed.answers[0].results,
        [Ok(vec![4, 5]), Err(Failure::Locked)]
    );
    assert_eq!(accessed.passed_over, [(BitString::new(&[2; 12], 96), 2)]);
}

#[test]
fn results_stop_at_a_failure_unless_the_reader_went_on_to_write() {
    let mut bench = Bench::new().greeted();
    let failed = |id| was_read(id, ReadResult::TAG_ERROR, &[]);
    let id = bench.ask(once(&[read(), read()]));
    bench.tag(1, 1, &[failed(id), failed(id + 1)]);
    assert_eq!(bench.accessed()[0].answers[0].results, [Err(Failure::Tag)]);
    let id = bench.ask(once(&[read(), write()]));
    bench.tag(
        1,
        1,
        &[failed(id), was_written(id + 1, WriteResult::SUCCESS)],
    );
    assert_eq!(
        bench.accessed()[0].answers[0].results,
        [Err(Failure::Tag), Ok(vec![])]
    );

    let id = bench.ask(once(&[read(), write()]));
    bench.tag(1, 1, &[was_read(id, ReadResult::SUCCESS, &[1])]);
    bench.wait(500);
    let results = &bench.accessed()[0].answers[0].results;
    assert_eq!(*results, [Ok(vec![1]), Err(Failure::NoResponse)]);
}

#[test]
fn a_spec_that_deleted_itself_is_complete_only_with_its_result() {
    let mut bench = Bench::new().greeted().answering(|it| match it.body {
        Body::DeleteAccessSpec(_) => REFUSE,
        Body::GetAccessSpecs(_) => listing(&[]),
        _ => Answer::Agree,
    });
    bench.ask(once(&[write()]));
    bench.wait(500);
    assert!(matches!(bench.end(), AccessEnd::Interrupted(_)));

    // The reply to the deletion overtakes the report.
    let id = bench.ask(once(&[write()]));
    bench.wait(400);
    bench.tag(1, 1, &[was_written(id, WriteResult::SUCCESS)]);
    assert_eq!(bench.end(), AccessEnd::Complete);
}

#[test]
fn a_spec_that_will_not_go_ends_the_connection() {
    let id = Rc::new(Cell::new(0));
    let listed = id.clone();
    let mut bench = Bench::new().greeted().answering(move |it| match it.body {
        Body::DeleteAccessSpec(_) => REFUSE,
        Body::GetAccessSpecs(_) => listing(&[listed.get()]),
        _ => Answer::Agree,
    });
    id.set(bench.ask(once(&[write()])).into());
    bench.wait(300);
    assert!(
        bench
            .steps()
            .starts_with("ADD ENABLE DELETE GETS DISABLE DELETE")
    );
    assert!(matches!(bench.events.last(), Some(Event::Closed(Err(_)))));
    assert!(matches!(bench.end(), AccessEnd::Interrupted(_)));
}

#[test]
fn a_stall_interrupts_and_nothing_is_enabled_afterwards() {
    for was_enabled in [true, false] {
        let mut bench = with_settings(|it| it.catch_up = Some(Duration::from_secs(60))).greeted();
        bench = bench.answering(move |it| match it.body {
            Body::AddAccessSpec(_) | Body::EnableAccessSpec(_) if was_enabled => Answer::Agree,
            _ => Answer::Ignore,
        });
        bench.ask(once(&[write()]));
        let add = bench.sent[0].id;
        bench.client.access(once(&[write()]), bench.now);
        bench.wait(20_000);
        let ends = Vec::from_iter(bench.accessed().into_iter().map(|it| it.end));
        assert_eq!(matches!(ends[0], AccessEnd::Interrupted(_)), was_enabled);
        assert_eq!(ends[1..], [AccessEnd::Refused(Refusal::NotReading)]);
        assert!(bench.client.is_stalled());

        bench = bench.answering(|_| Answer::Agree);
        bench.receive(add, AddAccessSpecResponse::default());
        assert_eq!(bench.steps().contains("ENABLE"), was_enabled);
        assert!(bench.steps().contains("DELETE") && bench.accessed().is_empty());
    }
}

#[test]
fn lost_reports_and_a_close_interrupt() {
    let mut bench = Bench::new().greeted();
    bench.ask(once(&[write()]));
    let overflow = ReportBufferOverflowErrorEvent::default();
    bench.notify(ReaderEventNotificationData::default().buffer_overflow(overflow));
    bench.wait(500);
    assert!(matches!(bench.end(), AccessEnd::Interrupted(_)));

    bench.ask(once(&[write()]));
    assert!(!format!("{:?}", bench.client).contains(&0x5EC2_E7ED.to_string()));
    bench.client.close(bench.now);
    bench.settle();
    assert_eq!(
        bench.steps(),
        "ADD ENABLE DELETE DELETE_ROSPEC CLOSE_CONNECTION"
    );
    assert!(matches!(bench.end(), AccessEnd::Interrupted(_)));
}

#[test]
fn each_refusal_names_its_cause() {
    let refusal = |bench: &mut Bench, access| {
        bench.ask(access);
        match bench.end() {
            AccessEnd::Refused(refusal) => refusal.to_string(),
            other => panic!("{other:?}"),
        }
    };
    let changed = |change: fn(&mut Access)| {
        let mut access = once(&[write()]);
        change(&mut access);
        access
    };
    let long = C1G2Write::default().data(vec![0; 40_000]);
    let mut bench = with_memory(4, 2).greeted();
    for (access, expected) in [
        (once(&[read(), read(), read()]), "takes 2 operations"),
        (once(&[]), "needs an operation"),
        (once(&[long.into()]), "too long"),
        (once(&[Custom::default().into()]), "only Gen2"),
        (changed(|it| it.antenna = 3), "antenna 3"),
        (changed(|it| it.targets[0].words.clear()), "any tag"),
        (changed(|it| it.targets[0].first = 4096), "beyond"),
    ] {
        assert!(refusal(&mut bench, access).contains(expected), "{expected}");
        assert_eq!(bench.names(), "");
    }
    (0..9).for_each(|_| _ = bench.ask(once(&[read()])));
    assert!(refusal(&mut bench, once(&[read()])).contains("busy"));

    assert!(refusal(&mut Bench::new(), once(&[read()])).contains("not reading"));
    let mut waiting = with_settings(|it| it.trigger = Some(Trigger::new(1, true))).greeted();
    assert!(refusal(&mut waiting, once(&[read()])).contains("trigger"));
    let mut stubborn = (Bench::new().answering(|it| match it.body {
        Body::DeleteAccessSpec(_) | Body::AddAccessSpec(_) => REFUSE,
        Body::GetAccessSpecs(_) => listing(&[5]),
        _ => Answer::Agree,
    }))
    .greeted();
    assert!(refusal(&mut stubborn, once(&[write()])).contains("would not delete"));
    assert!(refusal(&mut stubborn, once(&[read()])).contains("refused ADD_ACCESSSPEC"));
}

#[test]
fn the_standing_spec_makes_way_and_comes_back() {
    for specs in [1, 2] {
        let mut bench = with_memory(specs, 8).greeted();
        assert!(
            bench
                .steps()
                .ends_with("ADD_ROSPEC ADD ENABLE ENABLE_ROSPEC START_ROSPEC")
        );
        for expected in ["DELETE ADD ENABLE DELETE", "ADD ENABLE DELETE"] {
            let id = bench.ask(once(&[read()]));
            bench.tag(1, 1, &[was_read(id, ReadResult::SUCCESS, &[1])]);
            assert_eq!(
                (&*bench.steps(), bench.end()),
                (expected, AccessEnd::Complete)
            );
        }
        bench.wait(50);
        assert_eq!(bench.reads(), [(TID, 0), (USER, 4)]);

        bench.ask(once(&[read()]));
        bench.wait(299);
        assert_eq!(bench.added().len(), specs as usize);
        bench.wait(100);
        assert_eq!((bench.added().len(), bench.reads().len()), (2, 2));
    }
}

#[test]
fn a_reader_reads_as_much_memory_as_it_can() {
    let refusing = |is_refused: fn(&C1G2Read) -> bool| {
        let is_refused = move |it: &OpSpec| matches!(it, OpSpec::C1G2Read(it) if is_refused(it));
        let bench = with_memory(0, 0).answering(move |it| match &it.body {
            Body::AddAccessSpec(add)
                if add.access_spec.command.operations.iter().any(is_refused) =>
            {
                REFUSE
            }
            _ => Answer::Agree,
        });
        bench.greeted()
    };
    let counted = refusing(|read| read.words == 0);
    assert_eq!(
        (counted.reads(), counted.warnings()),
        (vec![(TID, 6), (USER, 4)], vec![])
    );
    for bench in [
        refusing(|read| read.bank == USER),
        with_memory(0, 1).greeted(),
    ] {
        assert_eq!(bench.reads().len(), 1);
        assert!(matches!(
            bench.warnings()[..],
            [Warning::CannotRead { bank: USER, .. }]
        ));
    }
    let mut deaf = with_memory(0, 0).answering(|it| match it.body {
        Body::AddAccessSpec(_) => Answer::Ignore,
        _ => Answer::Agree,
    });
    deaf = deaf.greeted();
    deaf.wait(10_000);
    for bench in [refusing(|_| true), deaf] {
        assert!(bench.is_reading() && bench.warnings().len() == 2);
    }

    let for_each = with_memory(0, 0).answering(|it| match &it.body {
        Body::AddAccessSpec(add) if add.access_spec.antenna == 0 => REFUSE,
        _ => Answer::Agree,
    });
    let mut for_each = for_each.greeted();
    let ports = Vec::from_iter(for_each.added().iter().map(|spec| spec.antenna));
    assert_eq!(
        (ports, for_each.reads()),
        (vec![0, 1, 2], vec![(TID, 0), (USER, 4)])
    );
    for_each.ask(once(&[read()]));
    assert_eq!(for_each.steps(), "DELETE DELETE ADD ENABLE");

    let mut failing = with_memory(0, 0).greeted();
    let failure = [was_read(
        MemoryRead::new(TID, 0, 6).id(),
        ReadResult::READER_ERROR,
        &[],
    )];
    (0..32).for_each(|_| failing.tag(1, 1, &failure));
    assert_eq!(failing.reads(), [(TID, 6), (USER, 4)]);
}

#[test]
fn fast_id_replaces_the_standing_spec_until_a_chip_lacks_it() {
    let mut bench = with_settings(|it| it.memory = vec![MemoryRead::new(TID, 0, 6)]).greeted();
    let fast = TagReportData::default().custom([impinj::Tid::default().words(vec![1; 6]).into()]);
    let many = RoAccessReport::default().tags(vec![fast; 600]);
    bench.sent.clear();
    bench.receive(0, many.clone());
    assert_eq!(bench.steps(), "DELETE");
    bench.tag(1, 1, &[]);
    bench.receive(0, many);
    assert_eq!(bench.steps(), "DELETE ADD ENABLE");
}

#[test]
fn filters_are_given_up_only_for_their_own_fault() {
    let filters =
        |antennas: &[AntennaConfiguration]| antennas[0].inventory_commands[0].filters.len();
    for refuses_filters in [true, false] {
        let mut bench = made_by(impinj::VENDOR).answering(move |it| match antennas_in(it) {
            Some(antennas) if refuses_filters && filters(antennas) > 0 => REFUSE,
            Some([first, ..])
                if !refuses_filters && !first.inventory_commands[0].custom.is_empty() =>
            {
                REFUSE
            }
            _ => Answer::Agree,
        });
        bench.settings.filters = vec![C1G2Filter::default()];
        let bench = bench.greeted();
        assert_eq!(filters(bench.antennas()), usize::from(!refuses_filters));
        assert_eq!(bench.warnings() == [Warning::CannotFilter], refuses_filters);
    }
}
