//! Encoding stations and their jobs.

use serde_json::{Value, json};
use tagwarden_model::{Bank, Level, Lock, Lockable};
use tagwarden_sim::{Chip, Quirk, Spot};

use super::{BLANK, Bench, PASSWORD, blank, serve};
use crate::support::eventually;
use crate::support::http::Answer;

const STATION: &str = "
    [[encoder]]
    name = 'station'
    antennas = ['desk:1']
    company_prefix = '0614141'
    serials = [1000, 1004]
    lock = true
    access_password_file = 'password'
    ok_output = 'green'
    fail_output = 'red'
";
const JOBS: &str = "/encoders/station/jobs";
const PRODUCT: &str = "urn:epc:id:sgtin:0614141.812345";

impl Bench {
    fn post(&self, job: Value) -> Answer {
        (self.served).request(&format!("POST {JOBS}"), &[], &job.to_string())
    }

    fn order(&self, id: &str, quantity: u64) -> Answer {
        self.post(json!({"id": id, "gtin": "80614141123458", "quantity": quantity}))
    }

    /// Leaves the label until it has its record, and gives that with what it then holds.
    fn feed(&self, chip: Chip, spot: Spot) -> (Value, Chip) {
        let tid = chip.bank(Bank::Tid).to_string();
        let tag = self.reader.desk.put(chip, &[spot]);
        let is_own = |record: &Value| record["tid"] == tid;
        let records = (self.served.daemon).wait_for_records("encoded", |it| it.iter().any(is_own));
        self.reader.desk.take(tag);
        (records.into_iter().find(is_own).unwrap(), self.chip(tag))
    }

    fn encode(&self, serial: u64) -> String {
        let (record, chip) = self.feed(blank(serial), Spot::at(1));
        assert_eq!(record["ok"], true, "{record}");
        assert_eq!(record["epc"], chip.epc().to_string());
        chip.epc().uri()
    }

    #[track_caller]
    fn wait_for_reason(&self, text: &str) {
        self.served.wait_for("/encoders", |all| {
            (all["encoders"][0]["reason"].as_str()).is_some_and(|it| it.contains(text))
        });
    }

    pub(super) fn restart(self, signal: &str, meanwhile: impl FnOnce(&super::Folder)) -> Self {
        self.served.daemon.signal(signal);
        self.served.daemon.wait();
        meanwhile(&self.folder);
        let served = serve(&self.folder);
        Self { served, ..self }
    }
}

#[test]
fn good_labels_are_numbered_and_locked_and_bad_ones_rejected_with_the_reason() {
    let bench = Bench::start(STATION, &[]);
    bench.run("record start state/all.rec").exited(0);
    let elsewhere = bench.reader.desk.put(blank(99), &[Spot::at(2)]);
    let encode = "encode --gtin 80614141123458 --quantity 2";
    let command = bench.folder.start(encode.split(' '));
    command.wait_for_log("waiting: no label is in view");

    let (record, chip) = bench.feed(blank(1), Spot::at(1));
    assert_eq!(chip.epc().uri(), format!("{PRODUCT}.1000"));
    assert_eq!(
        json!([record["ok"], record["old_epc"], record["job"]]),
        json!([true, BLANK, "1"])
    );
    assert_eq!(chip.access_password(), PASSWORD);
    assert_eq!(chip.lock_of(Lockable::Epc), Lock::Lock);

    let weak = Spot {
        is_weak: true,
        ..Spot::at(1)
    };
    let locked = blank(2).with_lock(Lockable::Epc, Lock::Permalock);
    for (chip, spot, cause) in [(locked, Spot::at(1), "locked"), (blank(3), weak, "power")] {
        let (record, chip) = bench.feed(chip, spot);
        assert_eq!(record["ok"], false);
        assert!(record["reason"].as_str().unwrap().contains(cause));
        assert_eq!(chip.epc().to_string(), BLANK);
    }
    assert_eq!(bench.encode(4), format!("{PRODUCT}.1003"));

    let printed = command.wait().exited(0).stdout;
    let starts = Vec::from_iter(printed.lines().map(|it| it.split(' ').next().unwrap()));
    assert_eq!(starts, ["ok", "FAILED", "FAILED", "ok", "job"]);
    assert!(printed.contains("done, 2 of 2 encoded, 2 rejected"));
    let lit = || {
        let on = (bench.reader.outputs().into_iter()).filter(|it| it.1 == Level::High);
        Some(Vec::from_iter(on.map(|it| it.0))).filter(|ports| ports.len() == 4)
    };
    assert_eq!(eventually(lit), Some(vec![1, 2, 2, 1]));
    assert_eq!(bench.chip(elsewhere).changes, 0);
    bench.assert_password_is_nowhere();
}

#[test]
fn it_waits_while_there_are_several_labels_or_one_that_it_has_encoded() {
    let bench = Bench::start(STATION, &[]);
    let (first, second) = (bench.put(blank(1)), bench.put(blank(2)));
    bench.order("a", 2);
    bench.wait_for_reason("2 tags are in view");
    assert_eq!(bench.chip(first).changes + bench.chip(second).changes, 0);
    bench.reader.desk.take(second);
    bench.wait_for_reason(&format!("already encoded, as {PRODUCT}.1000"));

    let bench = bench.restart("KILL", |_| {});
    bench.wait_for_reason("already encoded");
    bench.reader.desk.take(first);
    assert_eq!(bench.chip(first).epc().uri(), format!("{PRODUCT}.1000"));
    assert_eq!(bench.encode(3), format!("{PRODUCT}.1001"));
    let job = (bench.served).wait_for(&format!("{JOBS}/a"), |job| job["state"] == "done");
    assert_eq!(job["encoded"], 2);
}

#[test]
fn it_leaves_alone_every_label_that_was_given_one_epc_by_hand() {
    const CHOSEN: &str = "3074257BF7194E4000001A85";

    let bench = Bench::start(STATION, &[]);
    let [first, _] = [1, 2].map(|serial| {
        let tag = bench.put(blank(serial));
        bench
            .run(&format!("tag write {BLANK} --epc {CHOSEN}"))
            .exited(0);
        bench.reader.desk.take(tag);
        bench.chip(tag)
    });
    let tag = bench.put(first);
    bench.order("a", 1);
    bench.wait_for_reason("already encoded");
    assert_eq!(bench.chip(tag).epc().to_string(), CHOSEN);
}

#[test]
fn jobs_run_in_order_and_can_be_sent_again_and_cancelled() {
    let bench = Bench::start(STATION, &[]);
    assert_eq!(bench.order("a/1", 3).json(), json!({"job": "a/1"}));
    assert_eq!(bench.order("a/1", 3).json(), json!({"job": "a/1"}));
    assert_eq!(bench.order("a/1", 2).status, 409);
    let pallets = bench.post(json!({"sscc": true, "quantity": 1, "extension": 1}));
    assert_eq!(pallets.json(), json!({"job": "1"}));
    bench
        .folder
        .write("list.txt", "\u{feff}\"(01)80614141123458(21)7\"\r\n\r\n");
    bench.run("encode --epcs-file list.txt --no-wait").exited(0);
    assert_eq!(
        bench.served.get(&format!("{JOBS}/1")).json()["state"],
        "queued"
    );

    assert_eq!(bench.encode(1), format!("{PRODUCT}.1000"));
    let cancelled = bench.run("encode --cancel a/1").exited(0).stdout;
    assert!(cancelled.contains("cancelled, 1 of 3"), "{cancelled}");
    assert_eq!(bench.encode(2), "urn:epc:id:sscc:0614141.1000001000");
    assert_eq!(bench.encode(3), format!("{PRODUCT}.7"));
    bench.assert_refused("encode --epcs-file list.txt", "has been written before");
}

#[test]
fn a_job_that_cannot_be_done_is_refused_with_the_cause() {
    let bench = Bench::start(STATION, &[]);
    let gtin = "80614141123458";
    let case = "3074257BF7194E4000001A85";
    for (job, status, cause) in [
        (json!({"gtin": gtin, "quantity": 6}), 409, "only 5 left"),
        (json!({"gtin": gtin}), 400, "quantity"),
        (json!({"gtin": gtin, "quantity": 0}), 400, "quantity"),
        (json!({"gtin": gtin, "quantty": 1}), 400, "quantty"),
        (json!({"gtin": gtin, "sscc": true}), 400, "one of"),
        (
            json!({"gtin": "80614141123459", "quantity": 1}),
            400,
            "check digit",
        ),
        (
            json!({"gtin": "4006381333931", "quantity": 1}),
            400,
            "company prefix",
        ),
        (json!({"epcs": []}), 400, "from 1 to"),
        (
            json!({"epcs": [case, format!("{PRODUCT}.6789")]}),
            400,
            "EPC 2",
        ),
        (json!({"epcs": ["0xABCDEF"]}), 400, "whole words"),
        (
            json!({"epcs": ["(01)04006381333931(21)1"]}),
            400,
            "company prefix",
        ),
        (json!({"epcs": [case], "id": "a\nb"}), 400, "one line"),
    ] {
        let answer = bench.post(job.clone());
        assert_eq!(answer.status, status, "{job}: {}", answer.body);
        assert!(answer.body.contains(cause), "{job}: {}", answer.body);
    }
    bench.assert_refused("encode staton --sscc", "station");
    assert_eq!(bench.served.get(&format!("{JOBS}/1")).status, 404);
}

#[test]
fn a_job_fails_when_rejects_have_emptied_its_range() {
    let bench = Bench::start(&STATION.replace("1004", "1000"), &[]);
    bench.order("a", 1);
    let locked = blank(1).with_lock(Lockable::Epc, Lock::Permalock);
    bench.feed(locked, Spot::at(1));
    let next = bench.put(blank(2));
    let followed = bench.run("encode --job a").exited(1);
    assert!(
        followed
            .stdout
            .contains("no serial from 1000 to 1000 is left")
    );
    assert_eq!(bench.chip(next).changes, 0);
}

#[test]
fn a_restored_backup_gives_out_no_serial_until_someone_has_moved_the_range() {
    let bench = Bench::start(STATION, &[]);
    bench.order("a", 3);
    bench.encode(1);
    bench.run("backup copy.db").exited(0);
    assert_eq!(bench.encode(2), format!("{PRODUCT}.1001"));
    let bench = bench.restart("TERM", |folder| {
        std::fs::remove_dir_all(folder.path("state")).unwrap();
        folder.write(
            "state/state.db",
            std::fs::read(folder.path("copy.db")).unwrap(),
        );
    });
    let next = bench.put(blank(3));
    bench
        .served
        .wait_until_shown("encoder", "comes from a backup");
    assert_eq!(bench.chip(next).changes, 0);
    bench.reader.desk.take(next);
    bench.assert_refused(&format!("encode --epcs {PRODUCT}.7"), "comes from a backup");

    let site = std::fs::read_to_string(bench.folder.path("site.toml")).unwrap();
    (bench.folder).write("site.toml", site.replace("1000, 1004", "2000, 2999"));
    bench.run("reload").exited(0);
    std::fs::remove_file(bench.folder.path("state/ledger.db.restored")).unwrap();
    assert_eq!(bench.encode(4), format!("{PRODUCT}.2000"));
}

#[test]
fn a_reader_that_ignores_targets_stops_the_station_with_a_warning() {
    let bench = Bench::start(STATION, &[Quirk::IgnoreTargets]);
    let tag = bench.put(blank(1));
    bench.order("a", 1);
    bench
        .served
        .wait_until_shown("encoder", "other than their target");
    assert_eq!(bench.chip(tag).changes, 0);
}

#[test]
fn two_stations_that_hear_one_label_encode_it_once() {
    let second = "[[encoder]]
        name = 'second'
        antennas = ['desk:2']
        company_prefix = '0614141'
        serials = [2000, 2999]";
    let bench = Bench::start(&format!("{STATION}{second}"), &[]);
    for station in ["station", "second"] {
        (bench.run(&format!("encode {station} --sscc -n 2 --no-wait"))).exited(0);
    }
    let tag = (bench.reader.desk).put(blank(1), &[Spot::at(1), Spot::at(2)]);
    let encoders = bench.served.wait_for("/encoders", |all| {
        let reason = |n: usize| all["encoders"][n]["reason"].to_string();
        (0..2).all(|n| reason(n).contains("already encoded"))
    });
    let attempts = (0..2).flat_map(|n| encoders["encoders"][n]["recent"].as_array().unwrap());
    let attempts = Vec::from_iter(attempts.map(|it| json!([it["ok"], it["epc"]])));
    assert_eq!(attempts, [json!([true, bench.chip(tag).epc().to_string()])]);
}

#[test]
fn a_label_that_is_made_blank_by_hand_is_encoded_again_and_so_is_its_roll() {
    let bench = Bench::start(&STATION.replace("lock = true", ""), &[]);
    bench.order("a", 1);
    let first = bench.encode(1);
    bench.reader.desk.move_to(0, &[Spot::at(1)]);
    (bench.run(&format!("tag write {first} --epc {BLANK}"))).exited(0);
    bench.run("encode --gtin 80614141123458").exited(0);
    assert_eq!(bench.chip(0).epc().uri(), format!("{PRODUCT}.1001"));
    bench.reader.desk.take(0);

    // An EPC that is written by hand is skipped, unless it certainly reached no tag.
    let locked = bench.put(blank(2).with_lock(Lockable::Epc, Lock::Permalock));
    bench.assert_refused(&format!("tag write {BLANK} --epc {PRODUCT}.1003"), "locked");
    bench.reader.desk.take(locked);
    let by_hand = bench.put(blank(3));
    (bench.run(&format!("tag write {BLANK} --epc {PRODUCT}.1002"))).exited(0);
    bench.reader.desk.take(by_hand);
    bench.order("b", 1);
    assert_eq!(bench.encode(4), format!("{PRODUCT}.1003"));
}

#[test]
fn an_attempt_that_was_cut_off_ends_when_the_encoder_is_given_other_antennas() {
    // Such a reader takes seconds over a label.
    let bench = Bench::start(STATION, &[Quirk::EpcTargetsOnly]);
    bench.order("a", 2);
    let cut_off = bench.put(blank(1));
    eventually(|| (bench.chip(cut_off).changes > 0).then_some(())).unwrap();
    let bench = bench.restart("KILL", |folder| {
        let site = std::fs::read_to_string(folder.path("site.toml")).unwrap();
        folder.write("site.toml", site.replace("'desk", "'table"));
    });
    bench.reader.desk.take(cut_off);
    assert_eq!(bench.encode(2), format!("{PRODUCT}.1001"));
}
