use tagwarden_model::{Detail, Spec, Time};

use super::*;

const SPEC: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<ale:ECSpec xmlns:ale="urn:epcglobal:ale:xsd:1">
  <logicalReaders><logicalReader>tür</logicalReader></logicalReaders>
  <boundarySpec><duration unit="MS">5000</duration></boundarySpec>
  <reportSpecs>
    <reportSpec reportName="r" reportIfEmpty="true">
      <reportSet set="ADDITIONS"/>
      <output includeEPC="true"/>
    </reportSpec>
  </reportSpecs>
</ale:ECSpec>"#;

#[test]
fn untidy_documents_read_like_the_tidy_one() {
    let tidy = read_spec_file(SPEC.as_bytes()).unwrap();
    let json = r#"{"readers": ["tür"], "duration": "5s", "reports": [{"name": "r", "set": "additions", "output": ["epc"]}]}"#;
    assert_eq!(tidy, serde_json::from_str::<Spec>(json).unwrap());
    let nil = r#"<stopTrigger xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/>"#;
    for untidy in [
        format!("\u{FEFF}\r\n  {SPEC}"),
        SPEC.replace("ale:E", "E").replace("xmlns:ale", "xmlns"),
        SPEC.replace("true", "TRUE")
            .replace("ADDITIONS", "additions"),
        SPEC.replace("5000", "\n 50<!-- five seconds -->00 ")
            .replace(r#" unit="MS""#, ""),
        SPEC.replace(
            "<duration",
            &format!("{nil}<stableSetInterval>0</stableSetInterval><duration"),
        ),
        SPEC.replace(
            "<reportSet",
            r#"<filterSpec><includePatterns/></filterSpec><v:x xmlns:v="urn:v"/><reportSet"#,
        ),
    ] {
        assert_eq!(
            read_spec_file(untidy.as_bytes()).as_ref(),
            Ok(&tidy),
            "{untidy}"
        );
    }
    let utf16: Vec<u8> = SPEC.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_spec_file(&utf16), Ok(tidy));
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (from, to, error) in [
        (
            "<reportSet",
            "<filterSpecs/><reportSet",
            "line 7: unknown element `filterSpecs` (did you mean `filterSpec`?)",
        ),
        (
            "5000",
            "5s",
            "line 4: `duration` is `5s`, not a number of milliseconds",
        ),
        ("\"MS\"", "\"S\"", "line 4: unknown time unit `S`"),
        (
            "reportIfEmpty=\"true\"",
            "reportIfEmpty=\"yes\"",
            "line 6: `reportIfEmpty` is `yes`",
        ),
        (
            "<duration",
            "<extension><stopTriggers/></extension><duration",
            "line 4: unknown element `stopTriggers`",
        ),
        ("ECSpec", "LRSpec", "expected an ECSpec document"),
        (
            "<ale:ECSpec",
            "<!DOCTYPE x><ale:ECSpec",
            "a document with a DTD",
        ),
    ] {
        let found = read_spec_file(SPEC.replace(from, to).as_bytes()).unwrap_err();
        assert!(found.starts_with(error), "{found}");
    }
}

#[test]
fn a_spec_with_every_power_survives_being_written_and_read() {
    let spec: Spec = serde_json::from_str(
        r#"{
            "readers": ["a", "<b & \"c\">\nd"], "duration": "1s", "repeat_period": "2s", "stable_set": "3ms",
            "when_data_available": true, "start_triggers": ["e"], "stop_triggers": ["f", "g"], "include_spec": true,
            "reports": [
                {"name": "h\t\r\n'\"", "set": "deletions", "include": ["i"], "exclude": ["j"], "group_by": "gtin",
                 "report_if_empty": false, "report_only_on_change": true,
                 "output": ["epc", "tag", "raw_hex", "raw_decimal", "count", "times"]},
                {"name": "k", "filters": [{"field": "@1.8.32", "format": "hex", "exclude": ["&x1=x1"]}],
                 "group_by": ["1", "2"], "group_field": "@1.4.40", "group_format": "decimal",
                 "fields": [{"field": "epc", "format": "epc-hex", "name": "l", "include_spec": true}]}
            ]
        }"#,
    )
    .unwrap();
    let written = Writer::document("ale:ECSpec", |xml| write_spec(xml, &spec, Time::default()));
    assert_eq!(read_spec_file(written.as_bytes()), Ok(spec));
}

#[test]
fn documents_past_a_limit_are_refused() {
    let nested = |depth: usize| "<a>".repeat(depth) + &"</a>".repeat(depth);
    assert_eq!(parse(nested(32).as_bytes(), |_| ()), Ok(()));
    let attributes: String = (0..201).map(|number| format!(" a{number}=''")).collect();
    for (document, error) in [
        (nested(33), "nested more than 32"),
        (format!("<a{attributes}/>"), "200 attributes"),
        (
            format!("<a>{}</a>", "<b xmlns='c'/>".repeat(1001)),
            "1000 namespaces",
        ),
    ] {
        assert!(
            parse(document.as_bytes(), |_| ())
                .unwrap_err()
                .contains(error)
        );
    }
}

#[test]
fn characters_that_xml_cannot_hold_are_replaced() {
    let written = Writer::document("a", |xml| xml.text("b\0\u{1b}\u{FFFF}c"));
    assert_eq!(
        parse(written.as_bytes(), |root| root.text()).unwrap(),
        "b\u{FFFD}\u{FFFD}\u{FFFD}c"
    );
}

#[test]
fn the_words_of_oliots_files_are_understood() {
    let with = |output: &str, profiles: &str| {
        let profiles =
            format!("<extension><statProfileNames>{profiles}</statProfileNames></extension>");
        let spec = SPEC.replace(
            r#"<output includeEPC="true"/>"#,
            &format!("{output}{profiles}"),
        );
        read_spec_file(spec.as_bytes())
            .unwrap()
            .reports
            .remove(0)
            .output
    };
    let (epc, times) = (
        r#"<output includeEPC="true"/>"#,
        "<statProfileName>TagTimestamps</statProfileName>",
    );
    assert_eq!(
        with(epc, "<statProfileName>default</statProfileName>"),
        [Detail::Epc]
    );
    assert_eq!(with(epc, times), [Detail::Epc, Detail::Times]);
    assert_eq!(
        with("<output/>", times),
        [],
        "statistics alone are no output"
    );

    let field = "<fieldspec><fieldname>epc</fieldname><datatype>EPC</datatype></fieldspec>";
    let grouped = SPEC.replace(
        "<output",
        &format!("<groupSpec><extension>{field}</extension></groupSpec><output"),
    );
    assert!(read_spec_file(grouped.as_bytes()).is_ok());

    let property =
        |name: &&str| format!("<property><name>{name}</name><value>by the door</value></property>");
    let reader = |names: &[&str]| {
        let properties = String::from_iter(names.iter().map(property));
        let spec = format!(
            "<LRSpec><isComposite>true</isComposite><properties>{properties}</properties></LRSpec>"
        );
        parse(spec.as_bytes(), read_logical_reader).unwrap()
    };
    assert!(reader(&["Description", "ReaderType"]).is_ok());
    assert!(reader(&["Colour"]).is_err());
}
