//! Command cycles in paused time. Passwords and locks are tested against the simulator instead.

mod bench;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tagwarden_model::{Bank, Condition};
use tagwarden_site::ale::cc::{self, CcReports, CcSpec, Termination};
use tagwarden_site::ale::trigger::Stimulus;
use tagwarden_site::ale::{Exception, xml};
use tokio::time::sleep;

use self::bench::Bench;
use super::{Service, Store};

const URI: &str = "http://localhost:1/";
const SECOND: &str = "<duration>1000</duration>";
const FROM_CACHE: &str = "WRITE epc CACHE serials";

fn spec(boundary: &str, operations: &[&str]) -> CcSpec {
    filtered_spec(boundary, "", operations)
}

/// Each operation is its type, its field, and any type of data and data.
fn filtered_spec(boundary: &str, filter: &str, operations: &[&str]) -> CcSpec {
    let operations = operations.iter().map(|words| {
        let words = Vec::from_iter(words.split(' '));
        let data = match words[2..] {
            [kind, data] => format!("<specType>{kind}</specType><data>{data}</data>"),
            _ => String::new(),
        };
        format!(
            "<opSpec><opType>{}</opType><fieldspec><fieldname>{}</fieldname></fieldspec>
             <dataSpec>{data}</dataSpec></opSpec>",
            words[0], words[1]
        )
    });
    let document = format!(
        "<CCSpec><logicalReaders><r>desk</r></logicalReaders><boundarySpec>{boundary}</boundarySpec>
         <cmdSpecs><c name='c' reportIfEmpty='true'>{filter}<opSpecs>{}</opSpecs></c></cmdSpecs></CCSpec>",
        String::from_iter(operations)
    );
    xml::parse(document.as_bytes(), cc::read_spec)
        .unwrap()
        .unwrap()
}

/// For each tag, the data or the status of each operation.
fn results(reports: &CcReports) -> Vec<String> {
    let show = |result: &Result<Option<String>, cc::OpFailure>| match result {
        Ok(data) => data.clone().unwrap_or_default(),
        Err(failure) => failure.status.to_string(),
    };
    let tags = reports.tags.iter().flatten();
    tags.map(|tag| Vec::from_iter(tag.results.iter().map(show)).join(" "))
        .collect()
}

async fn fill(service: &Service, serials: &[&str]) {
    let pattern = |it| format!("urn:epc:pat:sgtin-96:1.0614141.812345.{it}");
    let patterns = serials.iter().map(pattern).collect();
    let stores = service.stores();
    stores
        .define_cache("serials".into(), patterns)
        .await
        .unwrap();
}

async fn subscribe(service: &Service, spec: CcSpec) {
    service.define("s".into(), spec).await.unwrap();
    service.subscribe("s".into(), URI.into()).await.unwrap();
}

async fn wait(millis: u64) {
    sleep(Duration::from_millis(millis)).await;
}

#[tokio::test(start_paused = true)]
async fn each_tag_is_written_once_and_no_epc_is_used_twice_across_a_crash() {
    let (bench, folder) = (Bench::with(3), tempfile::tempdir().unwrap());
    let service = bench.serve(Some(folder.path())).await;
    fill(&service, &["[7-8]", "[1-9]"]).await;
    let long = || spec("<duration>5000</duration>", &[FROM_CACHE]);
    assert_eq!(results(&service.immediate(long()).await.unwrap()).len(), 3);
    assert_eq!(bench.serials(), ["7", "8", "1"]);

    drop(service);
    wait(1).await;
    let service = bench.serve(Some(folder.path())).await;
    service
        .undefine_store(Store::Cache, "serials".into())
        .await
        .unwrap();
    fill(&service, &["[6-9]"]).await;
    let reports = service.immediate(long()).await.unwrap();
    assert_eq!(bench.serials(), ["9", "8", "6"]);
    assert_eq!(results(&reports)[2], "EPC_CACHE_DEPLETED");
}

#[tokio::test(start_paused = true)]
async fn a_tag_without_a_tid_is_known_by_its_new_epc() {
    let (bench, folder) = (Bench::with(1), tempfile::tempdir().unwrap());
    bench.state().tags[0][Bank::Tid as usize].truncate(2);
    let service = bench.serve(Some(folder.path())).await;
    fill(&service, &["[1-9]"]).await;
    let long = || spec("<duration>20000</duration>", &[FROM_CACHE]);
    assert_eq!(results(&service.immediate(long()).await.unwrap()).len(), 1);
    assert_eq!(bench.serials(), ["1"]);

    // Half a write leaves it with an EPC that it was never given.
    bench.state().is_weak = true;
    let gid = "WRITE epc LITERAL urn:epc:tag:gid-96:1.2.3";
    let reports = service
        .immediate(spec("<duration>20000</duration>", &[gid]))
        .await
        .unwrap();
    assert_eq!(results(&reports), ["MISC_ERROR_PARTIAL"]);
    assert!(reports.doubt.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_tag_without_a_tid_is_never_taken_for_one_that_the_filter_excludes() {
    let bench = Bench::with(2);
    for (tag, lot) in bench.state().tags.iter_mut().zip([1, 2]) {
        tag[Bank::Tid as usize].truncate(2);
        tag[Bank::User as usize][0] = lot;
    }
    let service = bench.serve(None).await;
    let run = async |field, pattern, operation| {
        let filter = format!(
            "<filterSpec><filterList><f><includeExclude>INCLUDE</includeExclude><patList><p>{pattern}</p>
             </patList><fieldspec><fieldname>{field}</fieldname></fieldspec></f></filterList></filterSpec>"
        );
        let spec = filtered_spec(SECOND, &filter, &[operation]);
        results(&service.immediate(spec).await.unwrap())
    };
    let refused = ["OP_NOT_POSSIBLE_ERROR"];
    assert_eq!(run("@3.16", "1", "READ @3.16").await, ["x1"]);
    assert_eq!(run("@3.16", "1", "WRITE @3.16 LITERAL x9").await, refused);
    bench.state().tags[1][Bank::Epc as usize][7] = 1;
    assert_eq!(
        run("@1.16.112", "0", "WRITE @1.16.112 LITERAL x1").await,
        refused
    );
    assert_eq!(bench.state().writes, 0);
    assert_eq!(
        run("@1.16.112", "0", "WRITE @1.16.112 LITERAL x2").await,
        ["x2"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_blank_tag_without_a_tid_of_its_own_does_not_hide_the_others() {
    let bench = Bench::with(3);
    bench.state().tags[0][Bank::Tid as usize][3..].fill(0);
    let service = bench.serve(None).await;
    let write = spec(SECOND, &["WRITE @3.16 LITERAL x1"]);
    let reports = service.immediate(write).await.unwrap();
    assert_eq!(results(&reports), ["MISC_ERROR_TOTAL", "x1", "x1"]);
}

#[tokio::test(start_paused = true)]
async fn a_cache_needs_a_ledger_that_has_forgotten_nothing() {
    let (bench, folder) = (Bench::with(1), tempfile::tempdir().unwrap());
    let service = bench.serve(None).await;
    let refusal = service.stores().define_cache("c".into(), Vec::new()).await;
    assert!(refusal.unwrap_err().reason.contains("state_dir"));
    assert!(
        service
            .stores()
            .names(Store::Cache)
            .await
            .unwrap()
            .is_empty()
    );

    let service = bench.serve(Some(folder.path())).await;
    fill(&service, &["1"]).await;
    std::fs::write(folder.path().join("ledger.db.restored"), "").unwrap();
    let reports = service
        .immediate(spec(SECOND, &[FROM_CACHE]))
        .await
        .unwrap();
    assert_eq!(
        (results(&reports), bench.state().writes),
        (vec!["MISC_ERROR_TOTAL".into()], 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_write_keeps_the_bits_around_it_and_a_failure_ends_the_command() {
    let bench = Bench::with(1);
    let service = bench.serve(None).await;
    for (operations, expected) in [
        (
            ["WRITE @3.10.12 LITERAL x102", "READ @3.32"],
            "x102 xFFF40BFF",
        ),
        (
            ["WRITE @1.8.120 LITERAL x7", "READ epc"],
            "x7 urn:epc:raw:96.x000000000000000000000007",
        ),
        (["WRITE afi LITERAL xA2", "READ @1.16.16"], "xA2 x30A2"),
        (
            ["WRITE @3.4 LITERAL x10", "READ afi"],
            "OUT_OF_RANGE_ERROR MISC_ERROR_TOTAL",
        ),
        (
            ["READ @3.16.48", "WRITE @3.32.48 LITERAL x0"],
            "xFFFF OUT_OF_RANGE_ERROR",
        ),
        (
            ["READ @3.16.48", "READ @3.16.64"],
            "xFFFF FIELD_NOT_FOUND_ERROR",
        ),
        (
            ["READ afi", "WRITE @1.8.8 LITERAL x0"],
            "xA2 OP_NOT_POSSIBLE_ERROR",
        ),
        (
            ["READ afi", "LOCK afi LITERAL LOCK"],
            "xA2 OP_NOT_POSSIBLE_ERROR",
        ),
        (["READ afi", "DELETE afi"], "xA2 OP_NOT_POSSIBLE_ERROR"),
    ] {
        let reports = service.immediate(spec(SECOND, &operations)).await.unwrap();
        assert_eq!(results(&reports), [expected]);
    }
    assert_eq!(bench.state().tags[0][3], [0xFFF4, 0x0BFF, 0xFFFF, 0xFFFF]);
}

#[tokio::test(start_paused = true)]
async fn each_condition_ends_a_cycle() {
    let clock =
        "<stopTriggerList><t>urn:epcglobal:ale:trigger:rtc:86400000.3000.Z</t></stopTriggerList>";
    for (boundary, field, termination, tags, millis) in [
        (
            "<duration>1100</duration>",
            "epc",
            Termination::Duration,
            3,
            1100,
        ),
        (
            "<duration>1</duration>",
            "epc",
            Termination::Duration,
            3,
            200,
        ),
        (
            "<noNewTagsInterval>1500</noNewTagsInterval>",
            "epc",
            Termination::NoNewTags,
            4,
            3200,
        ),
        (
            "<tagsProcessedCount>2</tagsProcessedCount>",
            "epc",
            Termination::Count,
            2,
            200,
        ),
        (
            "<tagsProcessedCount>4</tagsProcessedCount>",
            "epc",
            Termination::Count,
            4,
            1600,
        ),
        (
            "<duration>9000</duration><afterError>1</afterError>",
            "@3.16.64",
            Termination::Error,
            1,
            400,
        ),
        (clock, "epc", Termination::Trigger, 4, 3000),
    ] {
        let bench = Bench::with(3);
        let service = bench.serve(None).await;
        let cycle = service.immediate(spec(boundary, &[&format!("READ {field}")]));
        let (reports, ()) = tokio::join!(cycle, wait(1500).map(|()| bench.put()));
        let reports = reports.unwrap();
        let lasted = (reports.end - reports.start).millis();
        assert_eq!(
            (reports.termination, results(&reports).len(), lasted),
            (termination, tags, millis),
            "{boundary}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cycles_repeat_on_their_period_or_on_the_clock() {
    let clock =
        "<startTriggerList><t>urn:epcglobal:ale:trigger:rtc:1000.500.Z</t></startTriggerList>";
    for (start, conditions, ends) in [
        (
            "<repeatPeriod>2000</repeatPeriod>",
            "REQUESTED REPEAT_PERIOD",
            "01.000 03.000",
        ),
        (clock, "TRIGGER TRIGGER TRIGGER", "01.500 02.500 03.500"),
    ] {
        let bench = Bench::with(1);
        let service = bench.serve(None).await;
        subscribe(&service, spec(&format!("{SECOND}{start}"), &[])).await;
        wait(3900).await;
        assert_eq!(bench.delivered("initiationCondition").join(" "), conditions);
        let dates = bench.delivered("date");
        assert_eq!(
            Vec::from_iter(dates.iter().map(|it| &it[17..23])).join(" "),
            ends
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_trigger_in_both_lists_ends_one_cycle_and_begins_the_next() {
    let bench = Bench::with(1);
    let service = bench.serve(None).await;
    let trigger = "<t>urn:tagwarden:trigger:http:go</t>";
    let both = format!(
        "<startTriggerList>{trigger}</startTriggerList><stopTriggerList>{trigger}</stopTriggerList>"
    );
    subscribe(&service, spec(&both, &[])).await;
    for name in ["other", "go", "other", "go", "go"] {
        service.fire(&Stimulus::Http(name.into()));
        wait(950).await;
    }
    service.undefine("s".into()).await.unwrap();
    wait(1).await;
    assert_eq!(
        bench.delivered("terminationCondition"),
        ["TRIGGER", "TRIGGER", "UNDEFINE"]
    );
    assert_eq!(bench.delivered("totalMilliseconds")[0], "2000");
}

#[tokio::test(start_paused = true)]
async fn no_tag_is_begun_once_nobody_wants_the_report() {
    let bench = Bench::with(20);
    let service = bench.serve(None).await;
    let slow = || spec("<duration>60000</duration>", &["WRITE @3.16 LITERAL x1"]);
    let poll = tokio::time::timeout(Duration::from_secs(2), service.immediate(slow()));
    assert!(poll.await.is_err());
    let written = bench.state().writes;
    wait(60_000).await;
    assert!(written > 0 && bench.state().writes <= written + 1 && written < 19);

    bench.state().writes = 0;
    subscribe(&service, slow()).await;
    wait(2000).await;
    service.unsubscribe("s".into(), URI.into()).await.unwrap();
    let written = bench.state().writes;
    wait(60_000).await;
    assert_eq!(bench.state().writes, written);
    assert_eq!(bench.delivered("terminationCondition"), ["UNREQUEST"]);
    assert_eq!(
        bench.state().delivered[0].matches("SUCCESS").count(),
        written
    );
}

#[tokio::test(start_paused = true)]
async fn polls_share_a_cycle_unless_they_have_parameters() {
    let bench = Bench::with(1);
    let service = bench.serve(None).await;
    service
        .define("plain".into(), spec(SECOND, &["WRITE @3.16 LITERAL x1"]))
        .await
        .unwrap();
    let poll = || service.poll("plain".into(), Vec::new());
    let (first, second) = tokio::join!(poll(), poll());
    assert!(Arc::ptr_eq(&first.unwrap(), &second.unwrap()));
    assert_eq!(bench.state().writes, 1);
    assert_eq!(
        poll().await.unwrap().initiation,
        Some(Condition::Requested.into())
    );

    service
        .define("p".into(), spec(SECOND, &["WRITE @3.16 PARAMETER v"]))
        .await
        .unwrap();
    let poll = |values: &[&str]| {
        service.poll(
            "p".into(),
            values.iter().map(|&it| ("v".into(), it.into())).collect(),
        )
    };
    let (first, second) = tokio::join!(poll(&["x2"]), poll(&["x3"]));
    assert_eq!(
        [results(&first.unwrap()), results(&second.unwrap())],
        [["x2"], ["x3"]]
    );
    for values in [&[][..], &["x1", "x1"], &["no"]] {
        assert_eq!(
            poll(values).await.err().unwrap().exception,
            Exception::Parameter
        );
    }
}

#[tokio::test(start_paused = true)]
async fn undefining_answers_a_poll_that_waits_for_a_trigger() {
    let service = Bench::with(1).serve(None).await;
    let never = "<startTriggerList><t>urn:tagwarden:trigger:http:never</t></startTriggerList>";
    service
        .define("s".into(), spec(&format!("{SECOND}{never}"), &[]))
        .await
        .unwrap();
    let undefine = wait(5000).then(|()| service.undefine("s".into()));
    let (reports, undefined) = tokio::join!(service.poll("s".into(), Vec::new()), undefine);
    let (reports, ()) = (reports.unwrap(), undefined.unwrap());
    assert_eq!(
        (&reports.initiation, reports.termination),
        (&None, Termination::Undefine)
    );
}

#[tokio::test(start_paused = true)]
async fn a_subscription_outlasts_a_restart_and_stops_when_its_reader_may_not_write() {
    let (bench, folder) = (Bench::with(1), tempfile::tempdir().unwrap());
    let service = bench.serve(Some(folder.path())).await;
    subscribe(&service, spec(SECOND, &["WRITE @3.16 LITERAL x1"])).await;
    service.stop().await;
    drop(service);

    (bench.state().writes, bench.state().is_protected) = (0, true);
    let _service = bench.serve(Some(folder.path())).await;
    wait(20_000).await;
    assert_eq!(bench.state().writes, 0);
    assert!(bench.warnings().contains("writable = true"));
    bench.state().is_protected = false;
    wait(20_000).await;
    assert!(bench.state().writes > 0 && bench.warnings().is_empty());
}

#[tokio::test(start_paused = true)]
async fn outages_are_told_and_hold_nothing_up() {
    let bench = Bench::with(1);
    let service = bench.serve(None).await;
    bench.state().is_reader_down = true;
    let reports = service.immediate(spec(SECOND, &[])).await.unwrap();
    assert_eq!(reports.doubt.as_deref(), Some("the reader is down"));

    bench.state().is_subscriber_down = true;
    subscribe(
        &service,
        spec(
            "<duration>1000</duration><repeatPeriod>99000</repeatPeriod>",
            &[],
        ),
    )
    .await;
    wait(200_000).await;
    assert!(bench.warnings().contains("cannot be sent"));
    bench.state().is_subscriber_down = false;
    wait(40_000).await;
    assert_eq!(
        (bench.delivered("date").len(), bench.warnings()),
        (3, String::new())
    );

    bench.state().is_subscriber_down = true;
    wait(200_000).await;
    service.unsubscribe("s".into(), URI.into()).await.unwrap();
    wait(1).await;
    assert!(
        bench.warnings().starts_with("2 CCReports for"),
        "{}",
        bench.warnings()
    );
}
