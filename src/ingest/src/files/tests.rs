//! Whole files, saved in every way that people save them.

use std::cell::RefCell;
use std::io::Cursor;

use proptest::prelude::*;
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::{Channel, Event, Fact, Level, OutsideEvent, Phase, Read, Rssi, Signal, Time};

use super::*;

const SITE: &str = r#"
[[reader]]
name = "dock"
address = "10.0.0.7:5084"
inputs = { eye = 1 }
"#;

const READS: &str = "\
time,reader,antenna,epc,rssi
2026-03-02T08:00:01.000Z,dock,1,3054257BF7194E40000186A4,-54.5
2026-03-02T08:00:00.500Z,dock,2,3114257BF4000186A1000000,
";

const EVENTS: &str = "\
time,event,door,kg
2026-03-02T08:00:01.000Z,weighed,Tür 1,12.5
2026-03-02T08:00:00.500Z,closed,Tür 2,
";

/// What a file gives, and the messages about it.
fn read(bytes: impl Into<Vec<u8>>) -> (Vec<Arrival>, Vec<String>) {
    read_with(bytes, "", SITE)
}

fn read_with(bytes: impl Into<Vec<u8>>, columns: &str, site: &str) -> (Vec<Arrival>, Vec<String>) {
    read_from(Cursor::new(bytes.into()), columns, site)
}

fn read_from(
    source: impl std::io::Read + 'static,
    columns: &str,
    site: &str,
) -> (Vec<Arrival>, Vec<String>) {
    let columns = Vec::from_iter(columns.split_terminator(',').map(String::from));
    let columns = given_columns(&columns).unwrap();
    let messages = Rc::new(RefCell::new(Vec::new()));
    let shown = Rc::clone(&messages);
    let faults = Faults::new(move |message| shown.borrow_mut().push(message.to_owned()));
    let site = Site::of(site);
    let readers = Rc::new(ReaderNames::of(&site));
    let opened = Opened::new(source, &Position::default())
        .and_then(|file| arrivals(file, columns.as_ref(), &site, &readers, faults.in_file("f")));
    match opened {
        Ok(arrivals) => (arrivals.collect(), messages.take()),
        Err(error) => (Vec::new(), vec![error.to_string()]),
    }
}

fn at(millis: i64) -> Time {
    Time::from_millis(1_772_438_400_000 + millis)
}

fn clean_reads() -> Vec<Arrival> {
    let row = |time, epc: &str, antenna, rssi| Arrival {
        at: at(1000),
        input: Input::Reads {
            reader: "dock".into(),
            reads: vec![Read::single(at(time), epc.parse().unwrap(), antenna, rssi)],
        },
    };
    vec![
        row(1000, "3054257BF7194E40000186A4", 1, Some(Rssi(-5450))),
        row(500, "3114257BF4000186A1000000", 2, None),
    ]
}

fn clean_events() -> Vec<Arrival> {
    let row = |time, name: &str, door: &str, kg: &str| {
        let fields = vec![("door".into(), door.into()), ("kg".into(), kg.into())];
        let fact = Fact::Outside(OutsideEvent::new(name.into(), fields));
        Arrival {
            at: at(1000),
            input: Input::Event(Event::exact(at(time), fact).into()),
        }
    };
    vec![
        row(1000, "weighed", "Tür 1", "12.5"),
        row(500, "closed", "Tür 2", ""),
    ]
}

#[track_caller]
fn assert_reads_as(bytes: impl Into<Vec<u8>>, expected: &[Arrival]) {
    let bytes = bytes.into();
    let (arrivals, messages) = read(bytes.clone());
    let file = String::from_utf8_lossy(&bytes);
    assert_eq!(arrivals, expected, "{file}\n{messages:?}");
    let is_warning = |message: &String| message.starts_with("warning");
    assert!(messages.iter().all(is_warning), "{file}\n{messages:?}");
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let marked = format!("\u{FEFF}{text}");
    vec![
        text.into(),
        marked.as_str().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        encoding_rs::WINDOWS_1252.encode(text).0.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        text.replace('\n', "\n  \n\n").into(),
        format!("```\n{text}```\n").into(),
    ]
}

fn layouts(text: &str) -> Vec<String> {
    let each_row = |change: &dyn Fn(Vec<&str>) -> String| {
        let rows = text
            .lines()
            .map(|line| change(line.split(',').collect()) + "\n");
        rows.collect::<String>()
    };
    let (header, rows) = text.split_once('\n').unwrap();
    vec![
        text.into(),
        text.replace(',', ";").replace('.', ","),
        text.replace(',', "\t"),
        text.replace(',', " , "),
        text.replace('\n', ",\n") + ",,,\n",
        text.replace("T08", " 09").replace('Z', "+01:00"),
        text.replace("T08", " 08").replace('Z', ""),
        text.replace("2026-03-02T08:00:0", "177243840")
            .replace('Z', ""),
        format!("{}\n{rows}", header.to_uppercase()),
        format!("sep=,\nExport of 2 March, by time\n,,\n{text}"),
        text.replacen(
            "\n2026-03-02T08:00:00",
            &format!("\n{header}\n2026-03-02T08:00:00"),
            1,
        ),
        each_row(&|cells| format!("\"{}\"", cells.join("\", \""))),
        each_row(&|cells| cells.into_iter().rev().collect::<Vec<_>>().join(",")),
    ]
}

#[test]
fn tables_read_alike_however_they_were_saved() {
    for (text, expected) in [(READS, clean_reads()), (EVENTS, clean_events())] {
        for bytes in layouts(text).iter().flat_map(|layout| encodings(layout)) {
            assert_reads_as(bytes, &expected);
        }
    }
}

#[test]
fn a_read_may_be_spelled_in_many_ways() {
    for (clean, saved) in [
        ("3054257BF7194E40000186A4", "3054-257b-f719 4e40 0001 86a4"),
        ("3054257BF7194E40000186A4", "=\"3054257BF7194E40000186A4\""),
        ("-54.5", "\"\u{2212}54,5 dBm\""),
        ("dock,1", "DOCK,1.0"),
        ("dock", "10.0.0.7"),
        ("rssi", "RSSI (dBm)"),
        ("\n", ",event\n"),
        ("3054257BF7194E40000186A4", "b'3054257bf7194e40000186a4'"),
        ("dock", "Gate reader @ 10.0.0.7"),
        ("dock", "Gate (10.0.0.7:5084)"),
    ] {
        let text = READS.replace(clean, saved).replace("000,,event", "000,,");
        assert_reads_as(text, &clean_reads());
    }
}

#[test]
fn other_programs_names_for_columns_are_known() {
    let (_, rows) = READS.split_once('\n').unwrap();
    for header in [
        "LastSeenTimestampUTC,Reader Name,AntennaID,EPC-96,PeakRSSI",
        "first_seen_timestamp,reader_name,antenna_port,epc,peak_rssi",
        "Date/Time,IP Address,Ant,Tag ID,RSSI dBm",
        "date,host,Antenna #,epcHex,Peak RSSI [dBm]",
    ] {
        assert_reads_as(format!("{header}\n{rows}"), &clean_reads());
    }
    let in_hundredths = READS
        .replace("rssi", "peakRssiCdbm")
        .replace("-54.5", "-5450");
    assert_reads_as(in_hundredths, &clean_reads());
    let date_apart = READS.replace('T', ",").replace("time", "Date,Time");
    assert_reads_as(date_apart, &clean_reads());
}

#[test]
fn beside_an_event_those_names_are_fields() {
    let (arrivals, _) = read("timestamp,event,last_seen_time\n1772438401,a,1772438300\n");
    let fields = vec![("last_seen_time".into(), "1772438300".into())];
    let fact = Fact::Outside(OutsideEvent::new("a".into(), fields));
    assert_eq!(
        arrivals[0].input,
        Input::Event(Event::exact(at(1000), fact).into())
    );
}

#[test]
fn the_readers_stamp_goes_before_the_loggers() {
    let (arrivals, messages) = read(
        "time,first_seen_timestamp,antenna,epc,rssi
        2026-03-02 03:00:09,1772438401000000,1,3054257BF7194E40000186A4,-54.5
        2026-03-02T08:00:00.5Z,0,2,3114257BF4000186A1000000,",
    );
    assert_eq!(arrivals, clean_reads());
    assert!(matches!(&messages[..], [only] if only.contains("f:3: rows without the reader's")));
}

#[test]
fn named_columns_stand_in_for_a_header() {
    let (_, rows) = READS.split_once('\n').unwrap();
    let rows = rows.replace("2026", "x,2026");
    for above in [
        "",
        "Art,Zeit,Leser,Port,Kennung,Pegel\n",
        "time,a,b,epc,antenna,c\n",
    ] {
        let text = format!("{above}{rows}");
        let decimal_commas = text.replace(',', ";").replace('.', ",");
        for bytes in [text, decimal_commas].iter().flat_map(|it| encodings(it)) {
            let (arrivals, messages) = read_with(bytes, "-,time,-,antenna,epc,rssi", SITE);
            assert_eq!(arrivals, clean_reads(), "{above} {messages:?}");
        }
    }
    let (events, _) = read_with(EVENTS, "time,antenna,epc,rssi", SITE);
    assert_eq!(events, clean_events());
    for (columns, cause) in [
        ("time,epc", "names 2 columns, but the row has 6"),
        ("-,time,-,-,epc,rssi", "there is no `antenna` column"),
    ] {
        let (_, messages) = read_with(rows.as_str(), columns, SITE);
        assert!(messages[0].contains(cause), "{messages:?}");
    }
}

#[test]
fn one_message_has_all_that_it_takes_to_name_the_columns() {
    let two_readers = format!("{SITE}[[reader]]\nname = 'yard'\naddress = '10.0.0.8'");
    let (_, rows) = READS.split_once('\n').unwrap();
    for (header, fault) in [
        ("", "line 1: expected a header, but found `2026-"),
        (
            "Report\nZeit,Leser,Port,Kennung,Pegel\n",
            "line 2: there is no `time`, `reader`, `antenna` or `epc` column. The columns are `Zeit`, `Leser`, ",
        ),
        (
            "Read Time,Leser,Port,EPC,Pegel\n",
            "line 1: there is no `reader` or `antenna` column. The columns are `Read Time`, ",
        ),
    ] {
        let text = format!("{header}{rows}");
        let (_, messages) = read_with(text.as_str(), "", &two_readers);
        assert!(
            matches!(&messages[..], [only] if only.starts_with(fault)),
            "{messages:?}"
        );
        let (_, proposed) = messages[0].rsplit_once("--columns ").unwrap();
        let (arrivals, _) = read_with(text, proposed.trim_matches('\''), &two_readers);
        assert_eq!(arrivals, clean_reads(), "{proposed}");
    }
}

#[test]
fn a_signal_strength_above_zero_gets_one_warning_and_keeps_its_read() {
    let (arrivals, messages) = read(READS.replace("-54.5", "92").replace("000,\n", "000,201\n"));
    assert_eq!(arrivals, read(READS.replace("-54.5", "")).0);
    assert!(
        matches!(&messages[..], [only] if only.starts_with("warning: f:2: rssi `92` is not dBm"))
    );
}

#[test]
fn an_itemtest_export_is_a_read_log() {
    let export = "\
// 02/03/2026 05:01:07
// ReaderName=10.0.0.7, AntennaIDs=1,2, InventoryMode=DualTarget
// Timestamp, EPC, TID, Antenna, RSSI, Frequency, Hostname, PhaseAngle
2026-03-02T05:00:01.0000000-03:00;3054257BF7194E40000186A4;;1;-54,5;918,75;10.0.0.7;
2026-03-02T05:00:00.5000000-03:00;3114257BF4000186A1000000;;2;;918,75;10.0.0.7;
";
    let mut expected = clean_reads();
    for arrival in &mut expected {
        if let Input::Reads { reads, .. } = &mut arrival.input {
            reads[0].channel = Channel::from_label(918.75);
        }
    }
    assert_reads_as(export, &expected);
    assert_reads_as(
        export
            .replace(",5;", ".5;")
            .replace(",75", ".75")
            .replace(';', ","),
        &expected,
    );
}

/// The reads' channels and phases, and the messages, for rows that differ in their last cells.
fn carriers(columns: &str, cells: &[&str]) -> (Vec<[Option<f64>; 2]>, Vec<String>) {
    let row = |cells: &&str| format!("1772438401;dock;1;AB12;-50;{cells}\n");
    let rows = String::from_iter(cells.iter().map(row));
    let (arrivals, messages) = read(format!("time;reader;antenna;epc;rssi;{columns}\n{rows}"));
    let carrier = |arrival: &Arrival| match &arrival.input {
        Input::Reads { reads, .. } => [
            reads[0].channel.map(Channel::label),
            reads[0].phase.map(Phase::radians),
        ],
        other => panic!("{other:?}"),
    };
    (arrivals.iter().map(carrier).collect(), messages)
}

#[test]
fn channel_and_phase_are_read_in_any_usual_form() {
    for (columns, cells, channel) in [
        ("channel;phase_rad", "0;1.5", 0.0),
        ("Channel;Phase Rad", "ch 7;-4.78319", 7.0),
        ("Frequency;PhaseAngle", "902,75;1,5", 902.75),
        ("frequency;phase_deg", "902.75 MHz;85.944", 902.75),
        (
            "Frequency (Hz);PhaseAngle (deg)",
            "902750000;85.944",
            902.75,
        ),
    ] {
        let expected = (vec![[Some(channel), Some(1.5)]], Vec::new());
        assert_eq!(carriers(columns, &[cells]), expected, "{cells}");
    }
}

#[test]
fn a_useless_channel_or_phase_gets_one_warning_and_keeps_its_read() {
    let (found, messages) = carriers("channel;phase_rad", &["web;NaN", "-1;n/a", "3;2", ";"]);
    let none = [None, None];
    assert_eq!(found, [none, none, [Some(3.0), Some(2.0)], none]);
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert!(messages[0].starts_with("warning: f:2: channel `web`"));
    assert!(messages[1].starts_with("warning: f:2: phase `NaN`"));

    let (found, messages) = carriers("phase_rad", &["270", "2"]);
    assert_eq!(found, [none, none]);
    assert!(matches!(&messages[..], [only] if only.contains("`phase_deg`")));
}

#[test]
fn json_reads_as_csv_does() {
    let reads = r#"{"time": 1772438401, "reader": "dock", "antenna": 1, "epc": "3054257bf7194e40000186a4", "rssi": -54.5}
{"epc": "3114257BF4000186A1000000", "antenna": "2", "reader": "dock", "time": 1772438400500}
"#;
    let events = r#"{"time": "2026-03-02T08:00:01Z", "event": "weighed", "door": "T\u00fcr 1", "kg": 12.5}
{"Time": 1772438400.5, "Event": "closed", "Door": "Tür 2", "kg": null}
"#;
    for (text, expected) in [(reads, clean_reads()), (events, clean_events())] {
        let array = format!("[\n{}]\n", text.replacen("}\n", "},\n", 1));
        for layout in [text, &array, &array.replace(", ", ",\n  ")] {
            for bytes in encodings(layout) {
                assert_reads_as(bytes, &expected);
            }
        }
    }
}

#[test]
fn a_readers_saved_events_give_reads_inputs_and_news_of_antennas() {
    let events = r#"[]
[{"timestamp":"2026-03-02T08:00:09Z","hostname":"impinj-1","tagInventoryEvent":{"epcHex":"AB12","antennaPort":1,"lastSeenTime":"2026-03-02T08:00:00Z"}}]
{"timestamp":"2026-03-02T08:00:01Z","hostname":"impinj-2","tagInventoryEvent":{"epcHex":"AB12"}}
{"timestamp":"2026-03-02T08:00:01Z","tagInventoryEvent":{"antennaPort":1}}
{"type":"gpi","timestamp":"2026-03-02T02:00:02.000-0600","data":{"pin":1,"state":"LOW"}}
{"type":"heartbeat","timestamp":"2026-03-02T08:00:03Z","data":{"radio_control":{"antennas":{"1":"disconnected","2":"disconnected"}}}}
{"when":1,"what":2}"#;
    let (arrivals, messages) = read(events);
    let reader = || "dock".into();
    let inputs = [
        (
            0,
            Input::Reads {
                reader: reader(),
                reads: vec![Read::single(at(0), "AB12".parse().unwrap(), 1, None)],
            },
        ),
        (
            2000,
            Input::Gpi {
                reader: reader(),
                port: 1,
                level: Level::Low,
                time: at(2000),
            },
        ),
        (
            3000,
            Input::Link {
                reader: reader(),
                signal: Signal::AntennaDown { antenna: 1 },
            },
        ),
    ];
    assert_eq!(
        arrivals,
        inputs.map(|(millis, input)| Arrival {
            at: at(millis),
            input
        })
    );
    let causes = [
        "f:2: `impinj-1` is taken for the reader `dock`",
        "f:3: the site has no reader with the name or address `impinj-2`",
        "f:4: there is no `epc`",
        "f:7: there is no `time` among the keys `when`, `what`",
    ];
    assert_eq!(messages.len(), causes.len(), "{messages:?}");
    for (message, cause) in messages.iter().zip(causes) {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_gpi_row_is_the_change_of_an_input() {
    let (arrivals, messages) =
        read("time,event,input,level\n1772438400,gpi,eye,HIGH\n1772438400,gpi,eey,low\n");
    let fact = Fact::Gpi {
        input: "eye".into(),
        level: Level::High,
    };
    let input = Input::Event(Event::exact(at(0), fact).into());
    assert_eq!(arrivals, [Arrival { at: at(0), input }]);
    assert_eq!(
        messages,
        ["error: f:3: the site has no input `eey`; did you mean `eye`?"]
    );
}

#[test]
fn an_arrival_column_sets_the_clock() {
    let (arrivals, _) =
        read("time,event,arrival\n1772438400,a,1772438405\n1772438409,a,1772438404\n");
    let times: Vec<Time> = arrivals.iter().map(|arrival| arrival.at).collect();
    assert_eq!(times, [at(5000), at(5000)]);
}

#[test]
fn a_bad_row_is_named_and_costs_only_itself() {
    for (row, cause) in [
        (
            "02/03/2026 08:00,dock,1,30,-50",
            "time `02/03/2026 08:00` may have the day or the month first",
        ),
        ("#######,dock,1,30,-50", "time `#######` is not a time"),
        (",dock,1,30,-50", "there is no `time`"),
        (
            "1772438401,dokc,1,30,-50",
            "name or address `dokc`; did you mean `dock`?",
        ),
        (
            "1772438401,dock,n/a,30,-50",
            "antenna `n/a` is not a port number",
        ),
        ("1772438401,dock,1,3.05E+23,-50", "spreadsheet"),
        (
            "1772438401,dock,1,30\u{1b}[2J,-50",
            "epc `30\\u{1b}[2J` is not an EPC",
        ),
        (
            "1772438401,dock,1,30,NaN",
            "rssi `NaN` is not a signal strength",
        ),
        (
            "1772438401,dock,1,30,-54,5",
            "the row has 6 cells where the header has 5",
        ),
        (
            "1772438401,dock,1,3054",
            "the row has 4 cells where the header has 5",
        ),
        (
            "1772438401,\"dock,1,30,-50",
            "a quote is opened and never closed",
        ),
    ] {
        let text = READS.replacen("5\n", &format!("5\n\n{row}\n"), 1);
        let (arrivals, messages) = read(text.replace('\n', "\r\n"));
        assert_eq!(arrivals, clean_reads(), "{row}");
        assert!(
            matches!(&messages[..], [only] if only.starts_with("error: f:4: ") && only.contains(cause)),
            "{messages:?}"
        );
    }
}

#[test]
fn a_rounded_identifier_in_a_field_is_refused() {
    let (arrivals, messages) = read("time,event,pallet\n1772438401,released,6.14141E+15\n");
    assert_eq!(arrivals, []);
    assert!(
        messages[0].starts_with("error: f:2: pallet `6.14141E+15` was rounded by a spreadsheet")
    );
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_its_cause() {
    for (bytes, cause) in [
        (&b""[..], "it is empty"),
        (b"\n\n", "it is empty"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (b"\x1F\x8B\x08", "it is compressed"),
        (
            b"\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\x01\x02\x08\x06",
            "binary data",
        ),
        (b"1772438401,a\n", "line 1: expected a header"),
        (
            b"tiem,event\n",
            "line 1: there is no `time` column; if `tiem` is meant",
        ),
        (b"time,reader,epc\n", "line 1: there is no `antenna` column"),
        (b"time,event,x,X\n", "line 1: `x` is named twice"),
    ] {
        let (_, messages) = read(bytes);
        assert!(messages[0].contains(cause), "{messages:?}");
    }
}

#[test]
fn rows_and_line_numbers_survive_the_edges_of_the_window() {
    const ROWS: usize = 6000;

    for (header, row, lines) in [
        ("time,event,x\r\n", "1772438401,a,\"ü\r\n\"\"1\"\"\"\r\n", 2),
        (
            "\r\n",
            "{\r\n\"time\":1772438401,\"event\":\"a\",\r\n\"x\":\"ü\\n\\\"1\\\"\"}\r\n",
            3,
        ),
    ] {
        let (arrivals, messages) = read(format!("{header}{}oops\r\n", row.repeat(ROWS)));
        let event = OutsideEvent::new("a".into(), vec![("x".into(), "ü\n\"1\"".into())]);
        let input = Input::Event(Event::exact(at(1000), Fact::Outside(event)).into());
        assert!(
            arrivals
                == vec![
                    Arrival {
                        at: at(1000),
                        input
                    };
                    ROWS
                ]
        );
        assert_eq!(messages.len(), 1);
        assert!(messages[0].starts_with(&format!("error: f:{}: ", ROWS * lines + 2)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_line_of_noise_is_reported(noise in prop::collection::vec(r#"x[ü"{}\[\],;:0-9eE+. /-]{0,12}"#, 1..4)) {
        for start in ["time,event\n", "{\"time\":1772438401,\"event\":\"a\"}\n"] {
            let (_, messages) = read(format!("{start}{}", noise.join("\n")));
            prop_assert!(messages[0].starts_with("error: f:2: "), "{messages:?}");
        }
    }

    #[test]
    fn no_text_causes_a_panic(text in r#"(time|event|epc|reader|antenna|dock|1772438401|[ü"{}\[\],;:0-9eE+. /\n\r\t\\=-]){0,40}"#) {
        for start in ["", "time,event,x\n", "time;reader;antenna;epc\n", "time,epc\n", "{\"time\":"] {
            let (arrivals, _) = read(format!("{start}{text}"));
            prop_assert!(arrivals.is_sorted_by_key(|arrival| arrival.at));
        }
    }
}

#[test]
fn memory_that_cannot_be_read_costs_no_row() {
    let (arrivals, messages) = read(
        "time,reader,antenna,epc,rssi,TID,user,user_word
         2026-03-02T08:00:01Z,dock,1,ABCD,-50,e280 1105,00FF,2
         2026-03-02T08:00:02Z,dock,1,ABCD,-50,E28,alice,
         2026-03-02T08:00:03Z,dock,1,ABCD,-50,n/a,bob,
         2026-03-02T08:00:04Z,dock,1,ABCD,-50",
    );
    let memory = Vec::from_iter(arrivals.iter().map(|arrival| match &arrival.input {
        Input::Reads { reads, .. } => reads[0].memory.as_ref().map(|it| {
            let banks = [&it.tid, &it.user].into_iter().flatten();
            Vec::from_iter(banks.map(|it| format!("{}@{}", it.words, it.first))).join(" ")
        }),
        other => panic!("{other:?}"),
    }));
    assert_eq!(memory, [Some("E2801105@0 00FF@2".into()), None, None, None]);
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert!(messages[0].contains("whole words") && messages[1].contains("alice"));
}

#[test]
fn the_rows_before_a_failure_to_read_are_kept() {
    struct Failing;

    impl std::io::Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the share has gone"))
        }
    }

    for rows in [100, 5000] {
        let whole = "time,event\n".to_owned() + &"2026-03-02T08:00:01Z,closed\n".repeat(rows);
        let source = std::io::Read::chain(Cursor::new(whole + "2026-03-02T08:00:02Z,clo"), Failing);
        let (arrivals, messages) = read_from(source, "", SITE);
        assert_eq!((arrivals.len(), messages.len()), (rows, 1));
        let expected = format!("{}: cannot read on from here: the share has gone", rows + 2);
        assert!(messages[0].ends_with(&expected), "{messages:?}");
    }
}
