use std::sync::Arc;

use serde_json::{Value, json};
use tagwarden_epc::Epc;
use tagwarden_model::{
    Body, Confidence, Detection, Direction, Encoded, Event, Fact, Id, Relation, Span, Status, Time,
};
use tagwarden_site::{EpcisContext, Source};

use super::*;

const CASE: &str = "3074257BF7194E4000001A85";
const PALLET: &str = "3174257BF4499602D2000000";
const DATED_PLUS: &str = "FB0436DE8061414112345822A700";
const CHIP: &str = "E28011606000020912345678";

const SITE: &str = r#"
[site]
name = "north"

[[reader]]
name = "dock"
address = "127.0.0.1"

[[place]]
name = "warehouse"
epcis = false

[[place]]
name = "cold-store"
antennas = ["dock:1"]

[[place]]
name = "staging"
antennas = ["dock:2"]
epcis.read_point = "urn:epc:id:sgln:0614141.00777.1"
epcis.biz_step = "urn:epcglobal:cbv:bizstep:staging_outbound"
epcis.disposition = "in_progress"
epcis.outside = { biz_step = "https://example.com/steps/fetching" }

[[portal]]
name = "door"
inner = ["dock:3"]
outer = ["dock:4"]
epcis.read_point = "(414)0614141007776(254)door/1"
epcis.biz_step = "shipping"
epcis.in = { biz_step = "receiving", biz_location = "urn:epc:id:sgln:0614141.00777.0" }
"#;

fn site() -> Site {
    let mut site = Site::from_source(Source::new("site.toml", SITE))
        .unwrap_or_else(|invalid| panic!("{invalid}"));
    let rule =
        Source::new("rule.toml", "epcis = { disposition = 'stolen' }").check(EpcisContext::of_rule);
    site.epcis_rules.insert(
        "theft".into(),
        rule.ok().and_then(|rule| rule.value).unwrap(),
    );
    site
}

fn tag(hex: &str) -> Epc {
    hex.parse().unwrap()
}

fn event(fact: Fact) -> Arc<Event> {
    let time: Time = "2026-03-02T08:00:02Z".parse().unwrap();
    Arc::new(Event {
        since: time - Span::from_secs(2),
        ..Event::exact(time, fact)
    })
}

fn at_place(hex: &str, relation: Relation, place: &str) -> Body {
    Body::Event(event(Fact::Place {
        tag: tag(hex),
        relation,
        place: place.into(),
    }))
}

fn passed(direction: impl Into<Option<Direction>>) -> Body {
    Body::Event(event(Fact::Passed {
        tag: tag(PALLET),
        portal: "door".into(),
        direction: direction.into(),
        contents: None,
    }))
}

fn paired(relation: Relation) -> Body {
    Body::Event(event(Fact::Pair {
        tag: tag(CASE),
        relation,
        other: tag(PALLET),
    }))
}

fn encoded(ok: bool) -> Body {
    Body::Event(event(Fact::Encoded(Box::new(Encoded {
        encoder: "station-1".into(),
        job: "j1".into(),
        ok,
        epc: Some(tag(CASE)),
        old_epc: tag(CHIP),
        tid: None,
        reason: None,
    }))))
}

fn detected(rule: &str, status: Status, values: &[&str], evidence: &[Body]) -> Body {
    let time = "2026-03-02T08:00:01Z".parse().unwrap();
    let evidence = evidence.iter().filter_map(|body| match body {
        Body::Event(event) => Some(Arc::clone(event)),
        _ => None,
    });
    Body::Detection(Detection {
        rule: rule.into(),
        status,
        confirms: None,
        start: time,
        end: time,
        bindings: values
            .iter()
            .map(|&value| ("x".into(), value.into()))
            .collect(),
        count: None,
        periods: None,
        evidence: evidence.collect(),
        evidence_omitted: 0,
        uncertain: false,
        capped: false,
        severity: None,
        message: None,
    })
}

fn records(bodies: impl IntoIterator<Item = Body>) -> Vec<Record> {
    let first = Id(0x0123_4567_89AB_CDEF_FEDC_BA98_7654_3210);
    (0..)
        .zip(bodies)
        .map(|(ordinal, body)| Record {
            id: first.nth(ordinal),
            body,
        })
        .collect()
}

fn document(records: &[Record]) -> Value {
    let mut out = Vec::new();
    write_document(&site(), Identifiers::Urn, records, &mut out);
    assert!(!out.contains(&b'\n'));
    serde_json::from_slice(&out).unwrap()
}

fn only_event(body: Body) -> Value {
    document(&records([body]))["epcisBody"]["eventList"][0].take()
}

fn one_of_each_kind() -> Vec<Record> {
    let blind = Event {
        uncertain: true,
        confidence: Some(Confidence::from_fraction(0.6)),
        ..(*event(Fact::Place {
            tag: tag(CHIP),
            relation: Relation::Outside,
            place: "staging".into(),
        }))
        .clone()
    };
    records([
        passed(Direction::In),
        passed(Direction::Out),
        at_place(CASE, Relation::Inside, "staging"),
        at_place(DATED_PLUS, Relation::Inside, "cold-store"),
        Body::Event(Arc::new(blind)),
        paired(Relation::Inside),
        paired(Relation::Outside),
        detected(
            "theft",
            Status::Confirmed,
            &[&tag(CASE).uri(), "door", &tag(DATED_PLUS).uri()],
            &[],
        ),
        encoded(true),
    ])
}

#[test]
fn a_rejected_label_is_not_commissioned() {
    assert_eq!(only_event(encoded(true))["bizStep"], "commissioning");
    assert!(!describes(&site(), &records([encoded(false)])[0]));
}

/// The interop suite validates the example against GS1's schema.
#[test]
fn a_passage_without_a_direction_has_the_keys_that_hold_for_both() {
    assert_eq!(only_event(passed(None))["bizStep"], "shipping");
}

#[test]
fn the_example_in_the_manual_is_what_is_written() {
    let example: Value =
        serde_json::from_str(include_str!("../../../../docs/epcis-example.jsonld")).unwrap();
    let written = document(&one_of_each_kind());
    assert_eq!(written, example, "\n{written:#}\n");
}

#[test]
fn a_passage_has_its_physical_time_and_an_id_from_its_record() {
    let wanted = json!({
        "type": "ObjectEvent",
        "eventID": "urn:uuid:01234567-89ab-8def-bedc-ba9876543210",
        "eventTime": "2026-03-02T08:00:00Z".parse::<Time>().unwrap().to_string(),
        "eventTimeZoneOffset": "+00:00",
        "action": "OBSERVE",
        "epcList": ["urn:epc:id:sscc:0614141.1234567890"],
        "bizStep": "shipping",
        "readPoint": {"id": "https://id.gs1.org/414/0614141007776/254/door%2F1"},
    });
    assert_eq!(only_event(passed(Direction::Out)), wanted);
}

#[test]
fn a_tag_that_has_left_is_not_said_to_be_there() {
    let left = only_event(at_place(CASE, Relation::Outside, "staging"));
    assert_eq!(left["readPoint"]["id"], "urn:epc:id:sgln:0614141.00777.1");
    assert_eq!(
        (left.get("bizLocation"), left.get("disposition")),
        (None, None)
    );
}

#[test]
fn any_name_makes_a_valid_uri() {
    let event = only_event(at_place(CASE, Relation::Inside, "<a> & \"é\"+\n:"));
    let uri = "urn:tagwarden:site:north:place:%3Ca%3E%20%26%20%22%C3%A9%22%2B%0A%3A";
    assert_eq!(event["readPoint"]["id"], uri);
}

#[test]
fn a_rule_without_tag_variables_lists_the_tags_in_its_evidence_once() {
    let evidence = [
        passed(Direction::In),
        paired(Relation::Inside),
        passed(Direction::Out),
    ];
    let event = only_event(detected(
        "theft",
        Status::Confirmed,
        &["urn:epc:nonsense"],
        &evidence,
    ));
    assert_eq!(
        event["epcList"],
        json!([tag(CASE).uri(), tag(PALLET).uri()])
    );
}

#[test]
fn some_records_give_no_event() {
    let case = tag(CASE).uri();
    for record in records([
        at_place(CASE, Relation::Inside, "warehouse"),
        at_place(CASE, Relation::Near, "staging"),
        paired(Relation::With),
        detected("theft", Status::Provisional, &[&case], &[]),
        detected("theft", Status::Retracted, &[&case], &[]),
        detected("theft", Status::Confirmed, &["door"], &[]),
        detected("another", Status::Confirmed, &[&case], &[]),
    ]) {
        assert!(!describes(&site(), &record), "{record:?}");
    }
}

#[test]
fn settings_that_a_repository_would_refuse_are_refused_first() {
    for (setting, message) in [
        ("{ biz_step = 'shiping' }", "did you mean `shipping`?"),
        (
            "{ biz_step = 'urn:epcglobal:cbv:disp:stolen' }",
            "business step",
        ),
        ("{ disposition = 'shipping' }", "disposition"),
        ("{ read_point = 'dock door' }", "expected a URI"),
        (
            "{ read_point = 'https://example.com/dock door' }",
            "' ' must be percent-encoded",
        ),
        (
            "{ read_point = 'urn:example:100%' }",
            "'%' must be percent-encoded",
        ),
        (
            "{ biz_location = 'urn:epc:id:sgln:0614141.777.0' }",
            "the location reference must have 5 digits",
        ),
        (
            "{ biz_location = '(414)0614141007770' }",
            "the GLN has the check digit 0",
        ),
        ("{ bizStep = 'shipping' }", "did you mean `biz_step`?"),
        ("'shipping'", "expected a table"),
    ] {
        let errors = Site::errors_of(&SITE.replace("epcis = false", &format!("epcis = {setting}")));
        assert!(
            errors.contains(message) && errors.contains("site.toml:11:"),
            "{errors}"
        );
    }
}

#[test]
fn digital_links_stand_for_whatever_has_a_gs1_key() {
    let mut out = Vec::new();
    write_document(
        &site(),
        Identifiers::DigitalLink,
        &one_of_each_kind(),
        &mut out,
    );
    let text = String::from_utf8(out).unwrap();
    for link in [
        "01/80614141123458/21/6789",
        "00/106141412345678908",
        "414/0614141007776/254/1",
    ] {
        assert!(
            text.contains(&format!("\"https://id.gs1.org/{link}\"")),
            "{link}: {text}"
        );
    }
    assert!(!text.contains("urn:epc:id:"), "{text}");
}
