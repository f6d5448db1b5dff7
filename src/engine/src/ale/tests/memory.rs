//! Reports on tags' memory, and TMSpecs.

use serde_json::{Value, json};
use tagwarden_model::json::ToJson;
use tagwarden_model::{Excerpt, FixedField, Memory, TmSpec, VariableField};
use tagwarden_site::ale::Exception;

use super::*;

impl Bench {
    /// An empty bank was not read.
    fn read_memory(&mut self, time: i64, number: u8, [tid, user]: [&str; 2]) -> &mut Self {
        let [tid, user] = [tid, user].map(|hex| {
            Some(Excerpt {
                first: 0,
                words: hex.parse().ok()?,
            })
        });
        let read = Read {
            memory: Some(
                Memory {
                    tid,
                    user,
                    epc: None,
                }
                .into(),
            ),
            ..Read::single(Time::from_millis(time), tag(number), 1, None)
        };
        self.input(
            time,
            Input::Reads {
                reader: "dock".into(),
                reads: vec![read],
            },
        )
    }

    fn refusal(&mut self, call: Call) -> Option<(Exception, String)> {
        let ticket = self.call(0, call);
        let fault = self.answer(ticket).unwrap().err()?;
        Some((fault.exception, fault.reason))
    }
}

fn groups(keys: &str) -> Value {
    let mut bench = Bench::reporting(&format!("readers = ['dock']\nduration = '1s'\n{keys}"));
    bench
        .read_memory(0, 1, ["E2801105000A", "0007"])
        .read_memory(10, 2, ["E2801105000B", ""])
        .read_memory(20, 3, ["E2003412000C", "0009"])
        .reads("dock:1", &[(30, 4), (40, 1)])
        .settle(1000);
    bench.reports()[0].to_json().parse::<Value>().unwrap()["reports"][0]["groups"].take()
}

fn fixed(name: &str, bank: u32, length: u32, format: &str) -> FixedField {
    FixedField {
        name: name.into(),
        bank,
        length,
        offset: 0,
        datatype: "uint".into(),
        format: format.into(),
    }
}

fn define_tm(name: &str, fields: Vec<FixedField>) -> Call {
    Call::DefineTm {
        name: name.into(),
        spec: TmSpec::Fixed(fields),
    }
}

#[test]
fn a_member_has_the_fields_that_were_read() {
    let groups =
        groups("fields = [{ field = 'tidBank' }, { field = '@3.16' }, { field = 'accessPwd' }]");
    let fields = groups[0]["members"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["fields"].clone());
    assert_eq!(
        Value::from_iter(fields),
        json!([
            { "tidBank": "48:xE2801105000A", "@3.16": "x7" },
            { "tidBank": "48:xE2801105000B" },
            { "tidBank": "48:xE2003412000C", "@3.16": "x9" },
            {},
        ])
    );
}

#[test]
fn a_tag_that_lacks_a_field_passes_no_filter_on_it_and_is_in_the_default_group() {
    for (filter, count) in [
        ("field = '@2.32', include = ['xE2801105']", 2),
        ("field = '@2.32', exclude = ['xE2801105']", 1),
        ("field = 'tidBank', include = ['48:xE2003412000C']", 1),
        ("field = 'userBank', include = ['*']", 2),
    ] {
        assert_eq!(
            groups(&format!("filters = [{{ {filter} }}]"))[0]["count"],
            count,
            "{filter}"
        );
    }
    assert_eq!(
        groups("group_field = '@2.12.20'\ngroup_by = 'X'\noutput = ['count']"),
        json!([{ "count": 1 }, { "name": "x105", "count": 2 }, { "name": "x412", "count": 1 }])
    );
}

#[test]
fn a_tag_is_new_to_a_filter_when_its_memory_is_first_read() {
    const FILTER: &str = "readers = ['dock']\nfilters = [{ field = '@3.16', include = ['7'] }]";
    let cycles = |keys: &str| {
        let mut bench = Bench::reporting(&format!("{FILTER}\n{keys}"));
        bench
            .reads("dock:1", &[(0, 1), (1100, 1)])
            .read_memory(1200, 1, ["", "0007"])
            .reads("dock:1", &[(2100, 1)])
            .settle(3000);
        bench.cycles()
    };
    assert_eq!(
        cycles("duration = '1s'\nset = 'additions'"),
        [
            "0-1000 duration []",
            "1000-2000 duration [1]",
            "2000-3000 duration []"
        ]
    );
    assert_eq!(
        cycles("when_data_available = true")[0],
        "0-1200 data_available [1]"
    );
}

#[test]
fn a_tm_specs_names_can_be_used_for_as_long_as_it_is_defined() {
    let user =
        r#"{"readers": ["dock"], "duration": "1s", "reports": [{"fields": [{"field": "kg"}]}]}"#;
    let define = || Call::Define {
        name: "s".into(),
        spec: spec(user),
    };
    let undefine_tm = || Call::UndefineTm {
        name: "weights".into(),
    };
    let mut bench = Bench::new("");
    assert_eq!(
        bench.refusal(define()).unwrap().0,
        Exception::SpecValidation
    );
    assert_eq!(
        bench.refusal(define_tm("weights", vec![fixed("kg", 3, 16, "decimal")])),
        None
    );
    assert_eq!(bench.refusal(define()), None);
    assert_eq!(bench.refusal(undefine_tm()).unwrap().0, Exception::InUse);
    assert_eq!(bench.refusal(Call::Undefine { name: "s".into() }), None);

    // A cycle that is under way keeps the meaning that its fields had.
    let ticket = bench.call(0, Call::Immediate { spec: spec(user) });
    assert_eq!(bench.refusal(undefine_tm()), None);
    assert_eq!(
        bench.refusal(undefine_tm()).unwrap().0,
        Exception::NoSuchName
    );
    bench.read_memory(100, 1, ["", "0100"]).settle(1000);
    let report = bench.answer(ticket).unwrap().unwrap().unwrap();
    assert_eq!(
        report.reports[0].groups[0].extras[0].values,
        [Some("256".into())]
    );
}

#[test]
fn a_bad_tm_spec_is_refused_with_its_reason() {
    let mut bench = Bench::new("");
    let good = |name| fixed(name, 3, 16, "hex");
    assert_eq!(bench.refusal(define_tm("first", vec![good("kg")])), None);
    assert_eq!(
        bench.refusal(define_tm("first", vec![])).unwrap().0,
        Exception::DuplicateName
    );
    let bad_oid = VariableField {
        name: "lot".into(),
        bank: 3,
        oid: "1.2".into(),
    };
    let variable = Call::DefineTm {
        name: "second".into(),
        spec: TmSpec::Variable(vec![bad_oid]),
    };
    let second = |fields| define_tm("second", fields);
    for (call, reason) in [
        (second(vec![good("kg")]), "`first` already defines it"),
        (second(vec![good("a"), good("a")]), "defined twice"),
        (second(vec![good("afi")]), "the standard has that name"),
        (second(vec![good("@3.16")]), "cannot begin with"),
        (second(vec![fixed("a", 4, 16, "hex")]), "no bank 4"),
        (second(vec![fixed("a", 3, 0, "hex")]), "its length"),
        (
            second(vec![fixed("a", 3, 16, "epc-tag")]),
            "format `epc-tag`",
        ),
        (variable, "expected an OID"),
    ] {
        let (exception, given) = bench.refusal(call).unwrap();
        assert!(
            exception == Exception::TmSpecValidation && given.contains(reason),
            "{given}"
        );
    }
    let many = (0..1000).map(|number| fixed(&format!("f{number}"), 3, 1, "hex"));
    assert_eq!(
        bench.refusal(second(many.collect())).unwrap().0,
        Exception::Implementation
    );
}
