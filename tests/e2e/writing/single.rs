//! `tagwarden tag`

use serde_json::{Value, json};
use tagwarden_model::{Bank, Lock, Lockable, Words};
use tagwarden_sim::{Chip, Faults, Quirk, Spot};

use super::{BLANK, Bench, PASSWORD, blank};

const WRITABLE: &str = "writable = true";
const CASE: &str = "3074257BF7194E4000001A85";

#[test]
fn a_tag_is_written_locked_and_killed_and_its_neighbour_is_left_alone() {
    let bench = Bench::start(WRITABLE, &[]);
    bench.run("record start state/all.rec").exited(0);
    let neighbour = bench.put(blank(1));
    let tag = bench.put(blank(2).with_user(Words(vec![0; 4])));
    let tid = bench.chip(tag).bank(Bank::Tid);

    let write = format!("tag write {BLANK} --epc {CASE}");
    bench.assert_refused(&write, "2 tags in view have this EPC");
    bench.run(&format!("{write} --tid {tid}")).exited(0);
    assert_eq!(bench.chip(tag).epc().to_string(), CASE);

    let on_it = |line: &str| line.replace('@', "(01)80614141123458(21)6789");
    bench
        .run(&on_it("tag write @ --user cafe0042 --word 1"))
        .exited(0);
    let read = bench.run(&on_it("tag read @ user:0:3 --json")).exited(0);
    let read: Value = serde_json::from_str(&read.stdout).unwrap();
    assert_eq!(read["memory"], json!({"user:0:3": "0000CAFE0042"}));
    assert_eq!(read["tid"], tid.to_string());

    for line in [
        "tag write @ --kill-password-file password",
        "tag write @ --access-password-file password",
        "tag lock @ user access-password --password-file password",
    ] {
        bench.run(&on_it(line)).exited(0);
    }
    assert_eq!(bench.chip(tag).lock_of(Lockable::User), Lock::Lock);
    let write = on_it("tag write @ --user 1111");
    bench.assert_refused(&write, "locked");
    bench.assert_refused(&format!("{write} --password-file other"), "password");
    assert_eq!(bench.chip(tag).bank(Bank::User).0[0], 0);
    bench
        .run(&format!("{write} --password-file password"))
        .exited(0);
    assert_eq!(bench.chip(tag).bank(Bank::User).0[0], 0x1111);

    let for_good = on_it("tag lock @ epc --permanent --password-file password");
    bench.assert_refused(&for_good, "--yes");
    bench.assert_refused(&on_it("tag kill @ --password-file password"), "--yes");
    bench.assert_refused(&on_it("tag kill @ --yes --password-file other"), "password");
    assert_eq!(bench.chip(tag).lock_of(Lockable::Epc), Lock::Unlock);
    assert!(!bench.chip(tag).is_killed);
    bench
        .run(&on_it("tag kill @ --yes --password-file password"))
        .exited(0);
    assert!(bench.chip(tag).is_killed);
    assert_eq!(bench.chip(tag).access_password(), PASSWORD);
    assert_eq!(bench.chip(neighbour).changes, 0);
    bench.assert_password_is_nowhere();
}

#[test]
fn an_epc_of_another_length_changes_only_the_length_in_the_pc() {
    let bench = Bench::start(WRITABLE, &[]);
    let tag = bench.put(blank(1));
    let (mut old, others) = (BLANK, bench.chip(tag).pc() & 0x07FF);
    for new in ["AAAABBBBCCCCDDDDEEEEFFFF11112222", "12345678"] {
        bench
            .run(&format!("tag write 0x{old} --epc 0x{new}"))
            .exited(0);
        assert_eq!(bench.chip(tag).epc().to_string(), new);
        assert_eq!(bench.chip(tag).pc(), (new.len() as u16 / 4) << 11 | others);
        old = new;
    }
}

#[test]
fn a_password_that_is_sent_as_a_number_is_refused_and_not_repeated() {
    let bench = Bench::start(WRITABLE, &[]);
    for key in ["password", "access_password", "kill_password"] {
        let body = json!({key: 27_182_818}).to_string();
        let answer = (bench.served).request(&format!("POST /tags/{BLANK}/write"), &[], &body);
        assert_eq!(answer.status, 400);
        assert!(
            answer.body.contains("in quotes") && !answer.body.contains("2718"),
            "{answer:?}"
        );
    }
}

#[test]
fn a_tag_that_is_absent_or_weak_says_so() {
    let bench = Bench::start(WRITABLE, &[]);
    let weak = Spot {
        is_weak: true,
        ..Spot::at(1)
    };
    let tag = bench.reader.desk.put(blank(1), &[weak]);
    bench.assert_refused(&format!("tag read {CASE}"), "not among the 1 in view");
    bench.assert_refused(&format!("tag write {BLANK} --epc {CASE}"), "power");
    assert_eq!(bench.chip(tag).epc().to_string(), BLANK);
}

#[test]
fn a_reader_that_cannot_single_out_a_tag_changes_none() {
    for (quirk, neighbour, cause) in [
        (Quirk::IgnoreTargets, CASE, "other than their target"),
        (Quirk::EpcTargetsOnly, BLANK, "cannot be told from another"),
    ] {
        let bench = Bench::start(WRITABLE, &[quirk]);
        let neighbour = bench.put(Chip::new(1, &neighbour.parse().unwrap()));
        let tag = bench.put(blank(2));
        let tid = bench.chip(tag).bank(Bank::Tid);
        bench.assert_refused(&format!("tag write {BLANK} --tid {tid} --user 1111"), cause);
        assert_eq!(bench.chip(neighbour).changes + bench.chip(tag).changes, 0);
    }
}

#[test]
fn a_change_needs_a_reader_that_may_write_and_the_admin_role() {
    let bench = Bench::start("", &[]);
    let tag = bench.put(blank(1));
    bench.run(&format!("tag read {BLANK}")).exited(0);
    bench.assert_refused(&format!("tag write {BLANK} --user 1111"), "writable = true");
    bench.assert_refused(&format!("tag read {BLANK} reserved"), "writable = true");
    assert_eq!(bench.chip(tag).changes, 0);

    let bench = Bench::start(
        "[[encoder]]
         name = 'station'
         antennas = ['desk:2']",
        &[],
    );
    let tag = bench.put(blank(1));
    let site = std::fs::read_to_string(bench.folder.path("site.toml")).unwrap();
    let keys = "key = [{ name = 'wms', role = 'post', token_file = 'other' }]";
    bench.folder.write("site.toml", site + keys);
    bench.run("reload").exited(0);
    let status = |line: &str, body: &str| {
        let answer = (bench.served).request(line, &["Authorization: Bearer 0BADF00D"], body);
        answer.status
    };
    let (read, write) = (
        format!("POST /tags/{BLANK}/read"),
        format!("POST /tags/{BLANK}/write"),
    );
    assert_eq!(status(&read, ""), 200);
    assert_eq!(status(&read, r#"{"memory": ["Reserved:2"]}"#), 403);
    assert_eq!(status(&write, r#"{"user": "1111"}"#), 403);
    let job = format!(r#"{{"epcs": ["{CASE}"]}}"#);
    assert_eq!(status("POST /encoders/station/jobs", &job), 403);
    assert_eq!(status("DELETE /encoders/station/jobs/1", ""), 403);
    assert_eq!(bench.chip(tag).changes, 0);
}

#[test]
fn a_kill_that_loses_its_reply_is_not_repeated_on_a_twin() {
    let bench = Bench::start(WRITABLE, &[Quirk::ShortTids]);
    (bench.reader.desk).set_faults(Faults {
        lost_replies: 1.0,
        ..Faults::default()
    });
    let twins = [1, 2].map(|it| bench.put(blank(it).with_passwords(Default::default(), PASSWORD)));
    let kill = format!("tag kill {BLANK} --yes --password-file password");
    bench.assert_refused(&kill, "may have been changed");
    assert_eq!(
        twins.iter().filter(|&&it| bench.chip(it).is_killed).count(),
        1
    );
}
