use super::tag;
use crate::{GroupPattern, Masks, Pattern};

const CASE: &str = "urn:epc:tag:sgtin-96:3.0614141.812345.6789";
const LONG_CASE: &str = "urn:epc:tag:sgtin-198:3.0614141.812345.6789";
const PLUS_CASE: &str = "urn:epc:tag:sgtin+:3.0614141.812345.6789";
const PALLET: &str = "urn:epc:tag:sscc-96:0.0614141.1234567890";
const CHIP: &str = "E28011606000020912345678";

fn group_pattern(text: &str) -> GroupPattern {
    format!("urn:epc:{text}").parse().unwrap()
}

#[test]
fn patterns_select_the_right_tags() {
    let cases: &[(&str, &[&str])] = &[
        ("urn:epc:pat:sgtin-96:*.*.*.*", &[CASE]),
        (
            "urn:epc:pat:sgtin-96:[1-3].0614141.[812345-812400].[6000-6789]",
            &[CASE],
        ),
        ("urn:epc:pat:sgtin-96:*.0614141.*.[6790-7000]", &[]),
        ("urn:epc:pat:sgtin-96:2.*.*.*", &[]),
        ("urn:epc:pat:sgtin-96:*.614141.*.*", &[]),
        ("urn:epc:pat:sgtin+:3.0614141.*.*", &[PLUS_CASE]),
        ("urn:epc:idpat:sgtin:*.*.*", &[CASE, LONG_CASE, PLUS_CASE]),
        (
            "urn:epc:idpat:sgtin:0614141.812345.6789",
            &[CASE, LONG_CASE, PLUS_CASE],
        ),
        ("urn:epc:idpat:sgtin:0614141.812346.*", &[]),
        ("urn:epc:idpat:sscc:0614141.*", &[PALLET]),
        ("urn:epc:id:sscc:0614141.1234567890", &[PALLET]),
        (LONG_CASE, &[LONG_CASE]),
        ("urn:epc:raw:96.xE28011606000020912345678", &[CHIP]),
        ("urn:epc:raw:16.xE280", &[]),
        ("e2 8*", &[CHIP]),
        ("3", &[CASE, LONG_CASE, PALLET]),
        ("E2801160600002091234567800", &[]),
    ];
    for (text, wanted) in cases {
        let pattern: Pattern = text.parse().unwrap();
        let tags = [CASE, LONG_CASE, PLUS_CASE, PALLET, CHIP].into_iter();
        let selected: Vec<_> = tags.filter(|uri| pattern.matches(&tag(uri))).collect();
        assert_eq!(selected, *wanted, "{text}");
        assert_eq!(pattern.to_string().parse(), Ok(pattern));
    }
}

#[test]
fn patterns_that_can_match_nothing_are_refused() {
    for (text, message) in [
        (
            "urn:epc:pat:sgtin-96:*.*.812345.*",
            "the item reference can be given only after",
        ),
        (
            "urn:epc:pat:sgtin-96:*.0614141.12345.*",
            "the item reference must have 6 digits",
        ),
        (
            "urn:epc:pat:sgtin-96:*.0614141000000000.*.*",
            "the company prefix must have",
        ),
        (
            "urn:epc:pat:sgtin-96:*.*.*.007",
            "the serial cannot have leading zeros",
        ),
        (
            "urn:epc:pat:sgtin-96:*.*.*.[9-1]",
            "the serial has a range that",
        ),
        (
            "urn:epc:pat:sgtin-96:*.*.*.[1-]",
            "the serial has a range that",
        ),
        (
            "urn:epc:pat:sgtin-96:*.X.*.*",
            "the company prefix must be a number",
        ),
        (
            "urn:epc:pat:sgtin-96:*.[1-9].*.*",
            "the company prefix cannot be a range",
        ),
        (
            "urn:epc:pat:sgtin-96:9.*.*.*",
            "the filter cannot be greater than 7",
        ),
        ("urn:epc:pat:sgtin-96:*.*.*", "SGTIN-96 has the fields"),
        ("urn:epc:pat:sscc-96:*.*.*.*", "SSCC-96 has the fields"),
        ("urn:epc:idpat:sgtin:*.*.*.*", "sgtin has the fields"),
        (
            "urn:epc:pat:sgtin-198:*.*.*.[1-9]",
            "the serial cannot be a range",
        ),
        (
            "urn:epc:idpat:gid:*.*.[1-9]",
            "the serial can be a range only",
        ),
        (
            "urn:epc:pat:sgtin:*.*.*",
            "there is no scheme \"sgtin\"; try sgtin-96",
        ),
        (
            "urn:epc:id:sgtin:0614141.812345.*",
            "the serial is a * that",
        ),
        ("sgtin-96", "expected a pattern"),
        ("", "expected a pattern"),
    ] {
        let error = text.parse::<Pattern>().expect_err(text).to_string();
        assert!(error.starts_with(message), "{text}: {error}");
    }
}

#[test]
fn a_group_is_named_by_filling_in_each_x() {
    for (pattern, uri, name) in [
        (
            "pat:sgtin-96:*.X.X.*",
            CASE,
            Some("pat:sgtin-96:*.0614141.812345.*"),
        ),
        (
            "pat:sgtin-96:X.*.*.[0-9999]",
            CASE,
            Some("pat:sgtin-96:3.*.*.[0-9999]"),
        ),
        ("pat:sgtin-96:X.*.*.[0-99]", CASE, None),
        (
            "pat:gid-96:X.X.*",
            "urn:epc:tag:gid-96:1.2.3",
            Some("pat:gid-96:1.2.*"),
        ),
        (
            "idpat:sgtin:0614141.X.*",
            PLUS_CASE,
            Some("idpat:sgtin:0614141.812345.*"),
        ),
        ("idpat:sgtin:X.*.*", PLUS_CASE, None),
    ] {
        let name = name.map(|name| format!("urn:epc:{name}"));
        assert_eq!(
            group_pattern(pattern).group_name(&tag(uri)),
            name,
            "{pattern}"
        );
    }
}

#[test]
fn overlapping_groups_are_found() {
    for (one, another, overlap) in [
        ("pat:gid-96:1.2.[10-12]", "pat:gid-96:1.2.11", true),
        ("pat:gid-96:1.2.[10-12]", "pat:gid-96:1.2.13", false),
        ("pat:gid-96:1.2.[10-12]", "pat:gid-96:1.2.[12-20]", true),
        ("pat:gid-96:1.2.[10-12]", "pat:gid-96:1.2.[13-20]", false),
        ("pat:gid-96:1.X.*", "pat:gid-96:1.*.*", true),
        ("pat:gid-96:1.X.*", "pat:gid-96:2.X.*", false),
        ("pat:sgtin-96:1.*.*.*", "pat:sgtin-96:2.*.*.*", false),
        ("pat:sgtin-96:*.*.*.*", "pat:sgtin-198:*.*.*.*", false),
        ("pat:sgtin-96:1.*.*.*", "idpat:sgtin:X.*.*", true),
        ("idpat:sscc:*.*", "idpat:gsrn:*.*", false),
    ] {
        let (one, another) = (group_pattern(one), group_pattern(another));
        assert_eq!(
            (one.overlaps(&another), another.overlaps(&one)),
            (overlap, overlap),
            "{one} and {another}"
        );
    }
}

#[test]
fn masks_keep_out_what_their_number_allows() {
    const FOREIGN: &str = "urn:epc:tag:sscc-96:0.0999999.1234567890";
    const OURS: &str = "urn:epc:pat:sscc-96:*.0614141.*";
    let everything = [CASE, LONG_CASE, PLUS_CASE, PALLET, FOREIGN, CHIP];
    let cases: &[(&[&str], usize, &[&str])] = &[
        // The open filter value parts the header from the company prefix.
        (&[OURS], 1, &[CASE, LONG_CASE, PALLET]),
        (&[OURS], 2, &[PALLET]),
        (&["urn:epc:pat:sscc-96:0.0614141.*"], 1, &[PALLET]),
        (&["urn:epc:pat:sscc-96:*.*.*"], 1, &[PALLET, FOREIGN]),
        (&["31", "E280"], 2, &[PALLET, FOREIGN, CHIP]),
        (&["31", "E280"], 1, &everything),
        (&["30", "E280", "31"], 2, &[CASE, PALLET, FOREIGN, CHIP]),
        (
            &["urn:epc:idpat:sgtin:*.*.*"],
            4,
            &[CASE, LONG_CASE, PLUS_CASE],
        ),
        (&[OURS], 0, &everything),
        (&[], 2, &everything),
    ];
    for &(texts, limit, wanted) in cases {
        let patterns: Vec<Pattern> = texts.iter().map(|text| text.parse().unwrap()).collect();
        let masks = Masks::covering(&patterns, limit);
        let passed = everything.into_iter().filter(|uri| masks.passes(&tag(uri)));
        assert_eq!(Vec::from_iter(passed), wanted, "{texts:?} in {limit}");
    }
}
