use proptest::prelude::*;

use super::*;

const PALLET: &str = "006141410000000012";
const CARTONS: [&str; 3] = [
    "006141410000000029",
    "006141410000000036",
    "006141410000000043",
];
const GTIN: &str = "80614141123458";

const X12: &str =
    "ISA|00| |00| |ZZ|A|ZZ|B|260302|0800|U|00401|1|0|P|>~GS|SH|A|B~ST|856|1~BSN|00|S-1~
HL|1||S~HL|2|1|T~MAN|GM|00006141410000000012~HL|3|2|P~MAN|GM|006141410000000029|006141410000000043~
HL|4|3|I~LIN||BP|77|UK|80614141123458~SN1||12|CA~SE|11|1~GE|1|1~IEA|1|1~";

const DESADV: &str = "UNA:+,? 'UNB+UNOC:3+A+B'UNH+1+DESADV:D:96A:UN'BGM+351+S?-1+9'CPS+1'CPS+2+1'
GIN+BJ+006141410000000012'CPS+3+2'GIN+BJ+006141410000000029:006141410000000036+00614141
0000000043'LIN+1++80614141123458:SRV'QTY+21:20'QTY+12:12,0'UNT+9+1'UNZ+1+1'";

const EPCIS_JSON: &str = r#"{"type": "EPCISDocument", "epcisBody": {"eventList": [
    {"action": "OBSERVE", "bizStep": "commissioning", "epcList": ["006141410000000050"]},
    {"action": "ADD", "parentID": "006141410000000012", "childEPCs": ["006141410000000029", "006141410000000036", "006141410000000043", "006141410000000050"]},
    {"action": "DELETE", "parentID": "006141410000000012", "childEPCs": ["006141410000000050"]},
    {"action": "ADD", "parentID": "006141410000000029", "childQuantityList": [{"epcClass": "urn:epc:class:lgtin:0614141.812345.L7", "quantity": 12}]},
    {"action": "OBSERVE", "bizStep": "https://ref.gs1.org/cbv/BizStep-shipping", "epcList": ["006141410000000029", "006141410000000012"],
     "bizTransactionList": [{"type": "po", "bizTransaction": "urn:x:9"}, {"type": "desadv", "bizTransaction": "urn:epcglobal:cbv:bt:0614141073467:S-1"}]}]}}"#;

const EPCIS_XML: &str = r#"<e:EPCISDocument xmlns:e="urn:epcglobal:epcis:xsd:1"><EPCISBody><EventList><ObjectEvent>
    <epcList><epc>urn:epc:id:sscc:0614141.0000000001</epc></epcList><action>OBSERVE</action>
    <bizStep>urn:epcglobal:cbv:bizstep:shipping</bizStep><bizTransactionList>
    <bizTransaction type="urn:epcglobal:cbv:btt:desadv">http://wms.example/S-1</bizTransaction></bizTransactionList>
    <extension><quantityList><quantityElement><epcClass>urn:epc:idpat:sgtin:0614141.812345.*</epcClass>
    <quantity>12</quantity></quantityElement></quantityList></extension></ObjectEvent></EventList></EPCISBody></e:EPCISDocument>"#;

fn line() -> Value {
    json!({"gtin": GTIN, "quantity": 12})
}

fn lists(text: &str, level: Level) -> Result<Value, String> {
    let list = |it: Shipment| Ok(json!([it.name, it.expected(level)?]));
    read(text.as_bytes())?.into_iter().map(list).collect()
}

#[test]
fn each_format_gives_the_level_that_is_asked_for() {
    let by_lines = X12.replace("~\n", "~").replace('~', "\r\n");
    for text in [X12, &by_lines, DESADV, EPCIS_JSON] {
        assert_eq!(lists(text, Level::Outer), Ok(json!([["S-1", [PALLET]]])));
        assert_eq!(lists(text, Level::Inner), Ok(json!([["S-1", CARTONS]])));
        assert_eq!(lists(text, Level::Items).unwrap()[0][1][0], line());
    }
    let expected = json!([["S-1", [line(), "urn:epc:id:sscc:0614141.0000000001"]]]);
    assert_eq!(lists(EPCIS_XML, Level::Outer), Ok(expected));
}

#[test]
fn a_file_may_hold_several_shipments() {
    let two = "UNH+1+DESADV'BGM+351+A'LIN+1++80614141123458:EN'QTY+12:12'UNT+5+1'
        UNH+2+DESADV'BGM+351+B'CPS+1'LIN+1'PCI+33E'GIN+BJ+006141410000000012'UNT+7+2'";
    let list = "Pick list\r\n\r\nLoad;SSCC;EAN;Qty\r\nA;;80614141123458;12,00\r\n;;;\r\nB;=\"006141410000000012\";;\r\n";
    for text in [two, list] {
        assert_eq!(
            lists(text, Level::Outer),
            Ok(json!([["A", [line()]], ["B", [PALLET]]]))
        );
    }
}

fn epcis(events: &[Value]) -> String {
    json!({"epcisBody": {"eventList": events}}).to_string()
}

fn going(step: &str, name: &str, tag: &str) -> Value {
    json!({"bizStep": step, "epcList": [tag], "bizTransactionList": [{"type": "desadv", "bizTransaction": name}],
        "quantityList": [{"epcClass": format!("https://id.gs1.org/01/{GTIN}"), "quantity": 12}]})
}

#[test]
fn nothing_is_counted_twice_or_for_another_shipment() {
    let events = [
        ("loading", "A", PALLET),
        ("shipping", "A", PALLET),
        ("shipping", "B", CARTONS[0]),
    ];
    let text = epcis(&events.map(|(step, name, tag)| going(step, name, tag)));
    assert_eq!(
        lists(&text, Level::Outer),
        Ok(json!([
            ["A", [line(), PALLET]],
            ["B", [line(), CARTONS[0]]]
        ]))
    );

    let replaced =
        X12.replace("00006141410000000012", CARTONS[0]) + &X12.replace("BSN|00", "BSN|05");
    assert_eq!(lists(&replaced, Level::Outer), lists(X12, Level::Outer));

    let items = json!({"gtin": "05410738000152", "quantity": 24});
    for cases in [
        "ST*856~BSN*00*S~HL*1**P~LIN**UK*80614141123458~SN1**12~HL*2*1*I~LIN**EN*5410738000152~SN1**24~SE~",
        "UNH+1+DESADV'BGM+351+S'LIN+1++80614141123458:EN'QTY+12:12'LIN+2++5410738000152:EN+1:1'QTY+12:24'UNT'",
    ] {
        assert_eq!(lists(cases, Level::Outer), Ok(json!([["S", [line()]]])));
        assert_eq!(lists(cases, Level::Items), Ok(json!([["S", [items]]])));
    }
    let item_above_pack =
        format!("ST*856~BSN*00*S~HL*1**I~LIN**UK*{GTIN}~SN1**12~HL*2*1*P~MAN*GM*{PALLET}~SE~");
    assert_eq!(
        lists(&item_above_pack, Level::Outer),
        Ok(json!([["S", [PALLET]]]))
    );
    assert_eq!(
        lists(&item_above_pack, Level::Items),
        Ok(json!([["S", [line()]]]))
    );
}

#[test]
fn lines_may_be_wrapped_anywhere() {
    let text = X12.replace('\n', "");
    for width in 5..110 {
        let wrapped = text
            .as_bytes()
            .chunks(width)
            .collect::<Vec<_>>()
            .join(&b"\r\n"[..]);
        assert_eq!(
            lists(&String::from_utf8(wrapped).unwrap(), Level::Inner),
            lists(X12, Level::Inner),
            "{width}"
        );
    }
}

#[test]
fn a_pick_lists_columns_nest() {
    let rows = CARTONS
        .map(|carton| format!("A,{PALLET},{carton}\n"))
        .concat();
    let text = format!("Pallet,Dock 4\nload,pallet,sscc\n{rows}");
    assert_eq!(lists(&text, Level::Outer), Ok(json!([["A", [PALLET]]])));
    assert_eq!(lists(&text, Level::Inner), Ok(json!([["A", CARTONS]])));
    assert_eq!(
        lists(&text.replace(PALLET, "A1"), Level::Outer),
        Ok(json!([["A", CARTONS]]))
    );
}

#[test]
fn mistakes_are_named() {
    for (text, message) in [
        (X12.to_owned() + &X12.replace('|', "*"), "other delimiters"),
        (
            DESADV.to_owned() + &DESADV.replace('+', "|"),
            "other delimiters",
        ),
        (
            X12.replace("SE|", "HL|5|1|P~MAN|CP|7~SE|"),
            "neither an SSCC nor items",
        ),
        (
            epcis(&["shipping", "void_shipping"].map(|it| going(it, "A", PALLET))),
            "event 2: it cancels",
        ),
        (
            epcis(&["A", "B"].map(|it| going("shipping", it, PALLET))),
            "in two shipments",
        ),
        (format!("gtin,qty\n{GTIN},1,200"), "more cells"),
        (
            format!("sscc,gtin,qty\n{PALLET},{GTIN},5\n,{GTIN},7"),
            "line 3: the row has no pack",
        ),
        (X12.replace("|856|", "|850|"), "`850` is not a ship notice"),
        (X12.replace("SE|", "CTT|"), "may have been cut short"),
        (X12.replace("BSN|00", "BSN|01"), "cancels"),
        (
            X12.replace("HL|2|1", "HL|2|9"),
            "segment 6 (HL): no earlier level has the id `9`",
        ),
        (X12.replace("0012~", "0013~"), "check digit"),
        (
            X12.replace("0012~", "0012|106141410000000019~"),
            "more than 250000",
        ),
        (X12[..40].into(), "16 elements"),
        (DESADV.replace("DESADV", "INVOIC"), "not a despatch advice"),
        (
            EPCIS_JSON.replace(
                r#""parentID": "006141410000000029","#,
                r#""parentID": "006141410000000029", "childEPCs": ["006141410000000012"],"#,
            ),
            "in a circle",
        ),
        ("{}".into(), "epcisBody"),
        (
            "pallet\n6141410000000012".into(),
            "line 2: `6141410000000012` is no SSCC",
        ),
        ("sscc\n6.14141E+15".into(), "is no SSCC"),
        (format!("gtin;qty\n{GTIN};1.200"), "thousands"),
        (format!("gtin\n{GTIN}"), "no quantity"),
        ("a,b\n1,2".into(), "needs a column"),
        ("sscc".into(), "no shipment"),
    ] {
        let error = lists(&text, Level::Outer).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn a_garbled_notice_gives_a_list_or_a_cause(
        which in 0..5usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[|~'+:?0-9é\n\",]{0,2}"), 1..5),
    ) {
        let mut text = String::from([X12, DESADV, EPCIS_JSON, EPCIS_XML, "sscc,gtin,qty\n006141410000000012,80614141123458,12\n"][which]);
        for (at, new) in edits {
            let at = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(at..text.ceil_char_boundary(at + 1), &new);
        }
        match lists(&text, Level::Items) {
            Ok(lists) => prop_assert!(lists[0][1][0] != Value::Null),
            Err(cause) => prop_assert!(!cause.is_empty() && !cause.contains(char::is_control)),
        }
    }
}
