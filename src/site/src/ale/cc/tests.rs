use tagwarden_model::Time;

use super::plan::Plan;
use super::{CcSpec, Parameters, read_spec, write_spec};
use crate::Site;
use crate::ale::xml::{Writer, parse};
use crate::ale::{Exception, Fault, Readers, TmSpecs};

fn read(document: &str) -> Result<CcSpec, String> {
    parse(document.as_bytes(), read_spec)?
}

/// Each operation is its type, field, type of data and data, with `-` for none.
fn document(reader: &str, boundary: &str, operations: &[&str]) -> String {
    let operations = operations.iter().map(|words| {
        let mut words = words.splitn(4, ' ').map(|it| it.trim_matches('-'));
        let [kind, field, source, data] = [(); 4].map(|()| words.next().unwrap_or_default());
        let source = Some(source).filter(|it| !it.is_empty());
        let source = source.map_or(String::new(), |it| format!("<specType>{it}</specType>"));
        format!(
            "<opSpec><dataSpec>{source}<data>{data}</data></dataSpec><opType>{kind}</opType>
             <fieldspec><fieldname>{field}</fieldname></fieldspec></opSpec>"
        )
    });
    format!(
        "<CCSpec><logicalReaders><logicalReader>{reader}</logicalReader></logicalReaders>
         <boundarySpec>{boundary}</boundarySpec>
         <cmdSpecs><cmdSpec name='c'><opSpecs>{}</opSpecs></cmdSpec></cmdSpecs></CCSpec>",
        String::from_iter(operations)
    )
}

fn compile(reader: &str, operation: &str, parameters: &Parameters) -> Result<Plan, Fault> {
    let site = Site::of(
        "reader = [{ name = 'desk', address = 'a', writable = true }, { name = 'dock', address = 'b' }]
         place = [{ name = 'bench', antennas = ['desk:2'] }]",
    );
    let spec = read(&document(reader, "<duration>1</duration>", &[operation]));
    let spec = spec.map_err(|reason| Exception::CcSpecValidation.because(reason))?;
    Plan::compile(&spec, parameters, Readers::of(&site), &TmSpecs::new())
}

fn refusal(reader: &str, operation: &str) -> Option<Fault> {
    compile(reader, operation, &Parameters::new()).err()
}

#[test]
fn a_spec_is_written_as_it_was_read() {
    let boundary = "<afterError>TRUE</afterError><tagsProcessedCount>3</tagsProcessedCount>
        <noNewTagsInterval unit='MS'>5</noNewTagsInterval><repeatPeriod>7</repeatPeriod>
        <startTriggerList><startTrigger>a&amp;b</startTrigger></startTriggerList>";
    let spec = read(&document("desk", boundary, &["write afi - 1f", "READ epc"])).unwrap();
    let written = Writer::document("CCSpec", |xml| write_spec(xml, &spec, Time::default()));
    assert!(read(&written).unwrap() == spec, "{written}");
    assert!(written.contains("<specType>LITERAL</specType><data>1f</data>"));
}

#[test]
fn mistakes_are_named_and_data_is_never_quoted() {
    for (operation, cause) in [
        ("WRIET epc", "`WRITE`?"),
        ("READ", "needs a fieldspec"),
        ("READ epc LITERAL secret", "takes no dataSpec"),
        ("WRITE epc", "needs a dataSpec"),
        ("KILL epc LITERAL x1", "takes no fieldspec"),
        ("KILL - LITERAL secret", "a hex number"),
        ("WRITE epc LITERAL secret", "a tag URI"),
        ("WRITE afi CACHE c", "datatype `epc`"),
        ("WRITE epc RANDOM r", "datatype `uint`"),
        ("WRITE @3.0.0 RANDOM r", "whole bank"),
        ("WRITE epc CACHE", "has no name"),
        ("LOCK epc LITERAL secret", "PERMALOCK"),
        ("LOCK epc RANDOM r", "LITERAL or a PARAMETER"),
        ("CHECK userBank LITERAL secret", "check:iso15962"),
        ("INITIALIZE afi LITERAL secret", "whole bank"),
    ] {
        let Fault { exception, reason } = refusal("desk", operation).expect(operation);
        assert_eq!(exception, Exception::CcSpecValidation);
        assert!(reason.contains(cause), "{operation}: {reason}");
        assert!(!reason.contains("secret"), "{reason}");
    }
}

#[test]
fn only_a_writable_reader_changes_tags_or_meets_passwords() {
    assert_eq!(refusal("dock", "READ userBank"), None);
    for operation in [
        "WRITE afi LITERAL x1",
        "LOCK epc LITERAL LOCK",
        "KILL - LITERAL x1",
        "PASSWORD - LITERAL x1",
        "READ killPwd",
        "READ @0.8.40",
    ] {
        let exception = refusal("dock", operation).map(|it| it.exception);
        assert_eq!(exception, Some(Exception::Security), "{operation}");
        assert_eq!(refusal("bench", operation), None);
    }
}

#[test]
fn a_bad_parameter_is_the_fault_of_the_poll() {
    let with = |value: &str| {
        let parameters = Parameters::from([("p".into(), value.into())]);
        compile("bench", "WRITE afi PARAMETER p", &parameters)
    };
    assert_eq!(with("zz").err().unwrap().exception, Exception::Parameter);
    assert_eq!(with("x1").unwrap().ports, [("desk".into(), 2)].into());
}
