//! ALE's writing API.

use std::collections::BTreeSet;

use tagwarden_model::{Bank, Lock, Lockable, Words};
use tagwarden_sim::Quirk;

use super::{BLANK, Bench, PASSWORD, blank};
use crate::support::http::{API, Served};
use crate::support::{Folder, eventually};

const ITEM: &str = "sgtin-96:1.0614141.812345";
const SUBSCRIBERS: &str = "writable = true\n[ale]\nsubscriber_dir = 'reports'";
const QUIET: &str = "<noNewTagsInterval>400</noNewTagsInterval>";
const FROM_CACHE: &str = "WRITE epc CACHE serials";

/// Gives the answer, or the fault.
fn call(served: &Served, api: &str, headers: &[&str], operation: &str) -> Result<String, String> {
    let body = format!("<Envelope><Body>{operation}</Body></Envelope>");
    let answer = served.request(&format!("POST /services/ALE{api}Service"), headers, &body);
    match answer.status {
        200 => Ok(answer.body),
        _ => Err(answer.body),
    }
}

/// Each filter is its sense, field and pattern. Each operation is its type, its field or `-`, and
/// any type of data and data.
fn spec(reader: &str, filters: &[[&str; 3]], operations: &[&str]) -> String {
    let field = |name: &str| {
        let name = name.trim_matches('-');
        format!("<fieldspec><fieldname>{name}</fieldname></fieldspec>")
    };
    let filters = String::from_iter(filters.iter().map(|[sense, name, pattern]| {
        format!(
            "<filter><includeExclude>{sense}</includeExclude>{}<patList><pat>{pattern}</pat></patList></filter>",
            field(name)
        )
    }));
    let operations = String::from_iter(operations.iter().map(|words| {
        let words = Vec::from_iter(words.split(' '));
        let data = match words[2..] {
            [kind, data] => format!("<specType>{kind}</specType><data>{data}</data>"),
            _ => String::new(),
        };
        let (kind, field) = (words[0], field(words[1]));
        format!("<opSpec><opType>{kind}</opType>{field}<dataSpec>{data}</dataSpec></opSpec>")
    }));
    format!(
        "<spec><logicalReaders><logicalReader>{reader}</logicalReader></logicalReaders>
         <boundarySpec>{QUIET}</boundarySpec>
         <cmdSpecs><cmdSpec name='c'><filterSpec><filterList>{filters}</filterList></filterSpec>
         <opSpecs>{operations}</opSpecs></cmdSpec></cmdSpecs></spec>"
    )
}

fn immediate(spec: &str) -> String {
    format!("<Immediate>{spec}</Immediate>")
}

fn define(spec: &str) -> String {
    format!("<Define><specName>s</specName>{spec}</Define>")
}

impl Bench {
    fn ale(&self, operation: &str) -> Result<String, String> {
        call(&self.served, "CC", &[], operation)
    }

    /// The status of each operation on each tag.
    #[track_caller]
    fn cycle(&self, filters: &[[&str; 3]], operations: &[&str]) -> Vec<String> {
        let reports = self.ale(&immediate(&spec("desk", filters, operations)));
        let reports = reports.unwrap();
        let statuses = reports.split("<opStatus>").skip(1);
        statuses.map(|it| it.split('<').take(1).collect()).collect()
    }

    /// Its reports go to `reports/all.xml`, in a site with `SUBSCRIBERS`.
    fn subscribe(&self, spec: &str) {
        self.ale(&define(spec)).unwrap();
        let uri = "<notificationURI>file:///all.xml</notificationURI>";
        self.ale(&format!(
            "<Subscribe><specName>s</specName>{uri}</Subscribe>"
        ))
        .unwrap();
    }

    fn define_cache(&self) {
        self.ale(&format!(
            "<DefineEPCCache><cacheName>serials</cacheName><replenishment><patterns>
             <pattern>urn:epc:pat:{ITEM}.[1-99]</pattern></patterns></replenishment></DefineEPCCache>"
        ))
        .unwrap();
    }
}

const CHANGES: [&str; 3] = [
    "WRITE @3.16 LITERAL x1",
    "LOCK userBank LITERAL LOCK",
    "KILL - LITERAL x1",
];

#[test]
fn a_reader_that_may_not_write_only_reads() {
    let bench = Bench::start("", &[]);
    let tag = bench.put(blank(1));
    assert_eq!(bench.cycle(&[], &["READ tidBank"]), ["SUCCESS"]);
    for operation in CHANGES {
        let spec = spec("desk", &[], &[operation]);
        for call in [immediate(&spec), define(&spec)] {
            let fault = bench.ale(&call).unwrap_err();
            assert!(fault.contains("SecurityException") && fault.contains("writable = true"));
        }
    }
    assert_eq!(bench.chip(tag).changes, 0);
}

#[test]
fn a_reader_that_ignores_targets_changes_no_tag() {
    let bench = Bench::start("writable = true", &[Quirk::IgnoreTargets]);
    let tags = [1, 2].map(|serial| bench.put(blank(serial)));
    let second = [["INCLUDE", "@2.16.80", "2"]];
    assert_eq!(
        bench.cycle(&second, &CHANGES[..1]),
        ["OP_NOT_POSSIBLE_ERROR"]
    );
    assert_eq!(tags.map(|it| bench.chip(it).changes), [0, 0]);
}

#[test]
fn of_tags_that_share_an_epc_only_those_that_pass_the_filters_change() {
    let bench = Bench::start("writable = true", &[]);
    bench.run("record start state/all.rec").exited(0);
    let lots = [vec![7, 0], vec![8, 0], vec![7, 1], vec![7], vec![]];
    let tags = Vec::from_iter(
        (1..)
            .zip(lots)
            .map(|(serial, lot)| bench.put(blank(serial).with_user(Words(lot)))),
    );
    let filters = [["INCLUDE", "@3.16", "7"], ["EXCLUDE", "@3.16.16", "1"]];
    let with_password = |words| format!("{words} LITERAL x{:X}", PASSWORD.0);
    let operations: [&str; 5] = [
        &format!("WRITE epc LITERAL urn:epc:tag:{ITEM}.1"),
        &with_password("WRITE killPwd"),
        &with_password("WRITE accessPwd"),
        "READ accessPwd",
        "LOCK epc LITERAL LOCK",
    ];
    assert_eq!(bench.cycle(&filters, &operations), ["SUCCESS"; 5]);
    assert_eq!(bench.chip(tags[0]).lock_of(Lockable::Epc), Lock::Lock);

    let pattern = format!("urn:epc:pat:{ITEM}.*");
    let operations: [&str; 2] = [&with_password("PASSWORD -"), &with_password("KILL -")];
    assert_eq!(
        bench.cycle(&[["INCLUDE", "epc", &pattern]], &operations),
        ["SUCCESS"; 2]
    );
    assert!(bench.chip(tags[0]).is_killed);
    assert!(tags[1..].iter().all(|&it| bench.chip(it).changes == 0));
    bench.assert_password_is_nowhere();
}

#[test]
fn a_subscription_goes_on_after_each_kill_and_uses_no_epc_twice() {
    let mut bench = Bench::start(SUBSCRIBERS, &[]);
    let tags = Vec::from_iter((1..=24).map(|serial| bench.put(blank(serial))));
    bench.define_cache();
    let blanks = spec("desk", &[["INCLUDE", "epc", BLANK]], &[FROM_CACHE]);
    bench.subscribe(&blanks);
    for count in [1, 8, 16, 24] {
        let written = || {
            tags.iter()
                .filter(|&&it| bench.chip(it).epc().to_string() != BLANK)
        };
        eventually(|| (written().count() >= count).then_some(())).unwrap();
        bench = bench.restart("KILL", |_| {});
    }
    let chips = Vec::from_iter(tags.iter().map(|&it| bench.chip(it)));
    let serials = BTreeSet::from_iter(chips.iter().flat_map(|it| it.epc().serial()));
    assert_eq!(serials.len(), tags.len());
    for chip in chips {
        let is_of_cache = |epc: &tagwarden_epc::Epc| epc.tag_uri().contains(ITEM);
        assert!(is_of_cache(&chip.epc()) && !chip.former_epcs.iter().any(is_of_cache));
    }
}

#[test]
fn a_rule_begins_a_cycle_and_a_stop_reports_it_and_a_restart_does_not_repeat_it() {
    let rule = "[[rule]]\nname = 'pedal'\nwhen = 'event(pedal)'";
    let bench = Bench::start(&format!("{SUBSCRIBERS}\n{rule}"), &[]);
    let tag = bench.put(blank(1));
    let boundary = "<startTriggerList><startTrigger>urn:tagwarden:trigger:rule:pedal</startTrigger>
        </startTriggerList><duration>600000</duration>";
    bench.subscribe(&spec("desk", &[], &CHANGES[..1]).replace(QUIET, boundary));
    assert_eq!(bench.cycle(&[], &["READ @3.16"]), ["SUCCESS"]);
    assert_eq!(bench.chip(tag).changes, 0);
    bench.served.post_events(r#"{"event": "pedal"}"#);
    eventually(|| (bench.chip(tag).changes > 0).then_some(())).unwrap();

    let bench = bench.restart("TERM", |folder| {
        let reports = std::fs::read_to_string(folder.path("reports/all.xml")).unwrap();
        for text in ["rule:pedal", "UNREQUEST", "<opStatus>SUCCESS"] {
            assert_eq!(reports.matches(text).count(), 1, "{reports}");
        }
    });
    let next = bench.put(blank(2));
    assert_eq!(bench.cycle(&[], &["READ @3.16"]), ["SUCCESS"; 2]);
    assert_eq!(bench.chip(next).changes, 0);
}

#[test]
fn a_label_gets_its_epc_from_a_station_or_a_command_cycle_and_never_from_both() {
    let bench = Bench::start("[[encoder]]\nname = 'station'\nantennas = ['desk:1']", &[]);
    let order = |serial| {
        let job = format!(r#"{{"epcs": ["urn:epc:tag:{ITEM}.{serial}"]}}"#);
        let answer = (bench.served).request("POST /encoders/station/jobs", &[], &job);
        assert!(answer.status < 300, "{answer:?}");
    };
    let wait_for_station = |reason: &str| {
        (bench.served).wait_for("/encoders", |it| it.to_string().contains(reason));
    };
    let serial = |tag| bench.chip(tag).epc().serial().unwrap();
    bench.define_cache();
    let first = bench.put(blank(1));
    assert_eq!(bench.cycle(&[], &[FROM_CACHE]), ["SUCCESS"]);
    order(2);
    wait_for_station("already encoded");

    let second = bench.put(blank(2));
    assert_eq!(bench.cycle(&[], &[FROM_CACHE]), ["MISC_ERROR_TOTAL"; 2]);
    assert_eq!(serial(first), "1");
    bench.reader.desk.take(first);
    wait_for_station("done");
    let operations = ["WRITE afi LITERAL x1", CHANGES[0], FROM_CACHE];
    assert_eq!(
        bench.cycle(&[], &operations),
        ["SUCCESS", "SUCCESS", "MISC_ERROR_TOTAL"]
    );
    assert_eq!(serial(second), "2");
    assert_eq!(bench.chip(second).bank(Bank::User).0[0], 1);

    // The cache passes over the serials that the station and the literal have used.
    bench.reader.desk.take(second);
    let third = bench.put(blank(3));
    let literal = format!("WRITE epc LITERAL urn:epc:tag:{ITEM}.3");
    assert_eq!(bench.cycle(&[], &[&literal, FROM_CACHE]), ["SUCCESS"; 2]);
    assert_eq!(serial(third), "4");
}

#[test]
fn a_spec_is_for_administrators_and_holds_on_to_its_readers_and_fields() {
    let site = format!(
        "reader = [{{ name = 'desk', address = '127.0.0.1:1', enabled = false, writable = true }}]
        {API}key = [
            {{ name = 'admin', role = 'admin', token_file = 'admin' }},
            {{ name = 'clerk', role = 'post', token_file = 'clerk' }},
        ]"
    );
    let (admin, clerk) = (
        "the-token-of-an-administrator",
        "the-token-of-a-clerk-who-posts",
    );
    let folder = Folder::with(&[("site.toml", &site), ("admin", admin), ("clerk", clerk)]);
    let served = Served::start(&folder);
    let call = |token, api, operation: &str| {
        call(
            &served,
            api,
            &[&format!("Authorization: Bearer {token}")],
            operation,
        )
    };
    let reader = "<Define><name>bench</name><spec><isComposite>true</isComposite>
        <readers><reader>desk</reader></readers></spec></Define>";
    let fields = "<DefineTMSpec><specName>mine</specName><spec><fixedFields><fixedField>
        <fieldname>lot</fieldname><bank>3</bank><length>8</length><defaultDatatype>uint</defaultDatatype>
        <defaultFormat>hex</defaultFormat></fixedField></fixedFields></spec></DefineTMSpec>";
    call(admin, "LR", reader).unwrap();
    call(admin, "TM", fields).unwrap();
    call(admin, "CC", &define(&spec("bench", &[], &["READ lot"]))).unwrap();

    call(clerk, "CC", "<GetCCSpecNames/>").unwrap();
    let named = [
        "Undefine",
        "GetCCSpec",
        "Poll",
        "Subscribe",
        "GetAssocTableValue",
        "DepleteEPCCache",
    ]
    .map(|it| format!("<{it}><specName>s</specName></{it}>"));
    let changes = CHANGES.map(|it| immediate(&spec("desk", &[], &[it])));
    for operation in named.iter().chain(&changes) {
        let fault = call(clerk, "CC", operation).unwrap_err();
        assert!(fault.contains("SecurityException"), "{fault}");
    }
    let undefines = [
        ("LR", "<Undefine><name>bench</name></Undefine>"),
        (
            "TM",
            "<UndefineTMSpec><specName>mine</specName></UndefineTMSpec>",
        ),
    ];
    for (api, operation) in undefines {
        assert!(
            call(admin, api, operation)
                .unwrap_err()
                .contains("InUseException")
        );
    }
    call(admin, "CC", &named[0]).unwrap();
    for (api, operation) in undefines {
        call(admin, api, operation).unwrap();
    }
}
