//! What users are told of tags' memory: in records, `where`, the history, EPCIS and ALE.

use serde_json::{Value, json};
use tagwarden_sim::{Chip, Spot, Vendor};

use crate::support::http::{API, Answer, Served};
use crate::support::simulator::DeskReader;
use crate::support::{Folder, eventually};

const CASE: &str = "3074257BF7194E4000001A85";
const TIDS: [&str; 2] = ["E28011052000000000000001", "E28011052000000000000002"];

#[test]
fn a_read_log_gives_its_memory_to_records_and_to_where() {
    let site = "
        reader = [{ name = 'dock', address = 'dock.example' }]
        place = [{ name = 'room', antennas = ['dock:1'] }]
        output = [{ url = 'stdout:', records = ['read', 'event'] }]";
    let mut log = String::from("time,reader,antenna,epc,rssi,tid,user,user_word\n");
    for step in 0..30 {
        let (millis, tid) = (1_800_000_000_000 + step * 200, TIDS[step / 20]);
        log += &format!("{millis},dock,1,{CASE},-50,{tid},00ff,2\n");
    }
    let folder = Folder::with(&[("site.toml", site), ("reads.csv", &log)]);
    let replay = |file| folder.run(["replay", "-c", "site.toml", file]).exited(0);
    let first = replay("reads.csv");
    let events = first.records("event");
    let told = |it: &Value| json!([it["event"], it["tid"], it["other_tid"]]);
    assert_eq!(
        Value::from_iter(events.iter().map(told)),
        json!([
            ["near", TIDS[0], null],
            ["inside", TIDS[0], null],
            ["duplicate", TIDS[1], TIDS[0]]
        ])
    );

    // The records of reads are a read log too.
    let reads = first.records("read");
    assert_eq!(
        json!([reads[0]["user"], reads[0]["user_word"]]),
        json!(["00FF", 2])
    );
    folder.write(
        "reads.jsonl",
        String::from_iter(reads.iter().map(|it| format!("{it}\n"))),
    );
    assert_eq!(replay("reads.jsonl").stdout, first.stdout);

    let asked = folder.run(["where", CASE, "-c", "site.toml", "--replay", "reads.csv"]);
    let answer = asked.exited(0).stdout;
    for line in [
        format!("tid        {} (Impinj", TIDS[1]),
        "user       00FF, from word 2".into(),
        format!("duplicate  TID {}, last read at dock:1", TIDS[0]),
        format!("was found twice: TID {} at dock:1", TIDS[1]),
    ] {
        assert!(answer.contains(&line), "{line} is not in\n{answer}");
    }
}

fn site(reader: &DeskReader, tables: &str) -> Folder {
    let site = format!(
        "site.state_dir = 'state'
         ordering.max_lateness = '200ms'
         reader = [{{ name = 'desk', address = '{}', read = ['tid', 'user:0:1', 'epc'] }}]
         {tables}{API}",
        reader.address
    );
    Folder::with(&[("site.toml", &site), ("screen", "screen"), ("boss", "boss")])
}

fn define_tm_spec(served: &Served, key: &str) -> Answer {
    let body =
        "<Envelope><Body><DefineTMSpec><specName>weights</specName><spec><fixedFields><fixedField>
        <fieldname>kg</fieldname><bank>3</bank><length>16</length><offset>0</offset>
        <defaultDatatype>uint</defaultDatatype><defaultFormat>decimal</defaultFormat>
        </fixedField></fixedFields></spec></DefineTMSpec></Body></Envelope>";
    let authorization = format!("Authorization: Bearer {key}");
    served.request("POST /services/ALETMService", &[&authorization], body)
}

#[test]
fn memory_and_tm_specs_outlast_a_crash() {
    let reader = DeskReader::start(1, Vendor::Plain, &[]);
    let chip =
        |serial| Chip::new(serial, &CASE.parse().unwrap()).with_user("0100".parse().unwrap());
    let first = reader.desk.put(chip(1), &[Spot::at(1)]);
    let folder = site(&reader, "");
    let open = std::fs::read_to_string(folder.path("site.toml")).unwrap();
    let keys = "key = [{ name = 'screen', role = 'read', token_file = 'screen' },
                       { name = 'boss', role = 'admin', token_file = 'boss' }]";
    folder.write("site.toml", format!("{open}{keys}"));

    let served = Served::start(&folder);
    let ask = || {
        served.request(
            &format!("GET /tag?epc={CASE}"),
            &["Authorization: Bearer screen"],
            "",
        )
    };
    eventually(|| (ask().json()["tid"] == TIDS[0]).then_some(())).expect("the TID should be read");
    reader.desk.take(first);
    assert!(
        define_tm_spec(&served, "screen")
            .body
            .contains("SecurityException")
    );
    assert_eq!(define_tm_spec(&served, "boss").status, 200);
    served.daemon.signal("KILL");
    served.daemon.wait();

    folder.write("site.toml", open);
    let served = Served::start(&folder);
    let tag = served.get(&format!("/tag?epc={CASE}")).json();
    assert_eq!([&tag["tid"], &tag["user"]], [TIDS[0], "0100"]);
    reader.desk.put(chip(2), &[Spot::at(1)]);
    let found = served.wait_for("/history?event=duplicate", |it| it["items"][0].is_object());
    assert_eq!(
        [&found["items"][0]["other_tid"], &found["items"][0]["tid"]],
        TIDS
    );

    let fields = ["kg", "tidBank", "@1.5.16"].map(|field| json!({ "field": field }));
    let spec = json!({"readers": ["desk"], "duration": "300ms", "reports": [{"fields": fields}]});
    let wanted = json!({"kg": "256", "tidBank": format!("96:x{}", TIDS[1]), "@1.5.16": "x6"});
    let report = || {
        served
            .request("POST /ale/immediate", &[], &spec.to_string())
            .json()
    };
    let has_them = || report()["reports"][0]["groups"][0]["members"][0]["fields"] == wanted;
    eventually(|| has_them().then_some(())).unwrap_or_else(|| panic!("{}", report()));
}

#[test]
fn an_encoded_label_is_in_the_outputs_the_history_and_epcis() {
    const BLANK: &str = "300833B2DDD9014000000000";

    let reader = DeskReader::start(1, Vendor::Plain, &[]);
    let folder = site(
        &reader,
        "encoder = [{ name = 'station-1', antennas = ['desk:1'] }]
         rule = [{ name = 'made', when = 'encoded(tag, station-1, ok)' }]
         output = [{ url = 'stdout:' }, { url = 'file:out.csv', format = 'csv' }, { url = 'file:out.jsonld', format = 'epcis' }]",
    );
    let served = Served::start(&folder);
    let job = served.request(
        "POST /encoders/station-1/jobs",
        &[],
        &json!({"epcs": [CASE]}).to_string(),
    );
    assert!(job.status < 300, "{job:?}");
    reader
        .desk
        .put(Chip::new(1, &BLANK.parse().unwrap()), &[Spot::at(1)]);
    served
        .daemon
        .wait_for_records("detection", |all| !all.is_empty());

    for query in [
        "type=encoded".into(),
        format!("type=encoded&epc={BLANK}"),
        format!("type=encoded&epc={CASE}"),
    ] {
        let page = served.wait_for(&format!("/history?{query}"), |it| {
            it["items"][0].is_object()
        });
        let record = &page["items"][0];
        assert_eq!(
            [&record["epc"], &record["old_epc"], &record["tid"]],
            [CASE, BLANK, TIDS[0]]
        );
    }
    let answer = served
        .get("/epcis/events?EQ_bizStep=commissioning&EQ_action=ADD")
        .json();
    let events = &answer["epcisBody"]["queryResults"]["resultsBody"]["eventList"];
    assert_eq!(
        events[0]["epcList"],
        json!(["urn:epc:id:sgtin:0614141.812345.6789"])
    );
    // The TID is known once a read of it under the new EPC has settled.
    let asked = eventually(|| {
        let asked = folder.run(["where", CASE, "-c", "site.toml"]).exited(0);
        Some(asked.stdout).filter(|it| it.contains(TIDS[0]))
    });
    let asked = asked.expect("`where` never showed the TID");
    assert!(asked.contains("was encoded at station-1"), "{asked}");

    let finished = served.daemon.stop().exited(0);
    assert_eq!(finished.records("encoded").len(), 1);
    for (file, text) in [("out.csv", ",encoded,"), ("out.jsonld", "commissioning")] {
        let written = std::fs::read_to_string(folder.path(file)).unwrap();
        assert!(written.contains(text), "{written}");
    }
}
