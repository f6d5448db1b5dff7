use std::collections::BTreeSet;

use super::tag;
use crate::{Encoding, Identifier, TagKey, parse_gtin, parse_product};

fn key(text: &str) -> TagKey {
    let identifier = Identifier::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    let (key, uri) = identifier.key_and_uri();
    assert_eq!((&key, uri), (&identifier.key(), identifier.uri()), "{text}");
    key
}

fn encode(
    text: &str,
    scheme: Option<&str>,
    company_digits: Option<usize>,
) -> Result<String, String> {
    let scheme = scheme.map(|name| name.parse().unwrap());
    let encoded = Identifier::parse(text).unwrap().encode(Encoding {
        scheme,
        filter: None,
        company_digits,
    });
    encoded
        .map(|epc| epc.tag_uri())
        .map_err(|error| error.to_string())
}

#[test]
fn spellings_of_one_identity_share_a_key() {
    let identities: [&[&str]; 5] = [
        &[
            "3074257BF7194E4000001A85",
            "3074257BF7194E4000001A850000",
            "urn:epc:raw:96.x3074257BF7194E4000001A85",
            "urn:epc:tag:sgtin-198:1.0614141.812345.6789",
            "urn:epc:tag:sgtin+:1.0614141.812345.6789",
            "URN:EPC:ID:SGTIN:061414112.8345.6789",
            "(01) 8 0614141 12345 8 (10) LOT-1 (17) 270100 (21) 6789",
            "(21)6789(01)80614141123458",
            "0180614141123458216789",
            "01 80614141123458 21 6789",
            "]d201806141411234581727013110LOT-1\u{1D}216789",
            "\u{1D}0180614141123458216789\u{1D}10LOT\r\n",
            "01806141411234583103000500216789<GS>400PO-1",
            "]C1(01)80614141123458(21)6789\u{1D}(10)LOT",
            "10LOT~0180614141123458216789",
            "]Q1https://example.com/gtin/80614141123458/lot/A/ser/6789?exp=270131",
            "https://example.com/shop/01/80614141123458/10/LOT/21/6789/?17=270131&linkType=all#top",
        ],
        &[
            "3174257BF4499602D2000000",
            "106141412345678908",
            "1 0614141 234567890 8",
            "00106141412345678908",
            "]C100106141412345678908",
            "]C000106141412345678908",
            "0010614141234567890802806141411234583712",
            "]C102806141411234583712\u{1D}00106141412345678908",
            "https://id.gs1.org/sscc/106141412345678908",
            "(01)80614141123458(00)106141412345678908",
            "F90106141412345678908",
            "F98106141412345678908ABC",
        ],
        &[
            "(414)0614141123452",
            "]C14140614141123452",
            "https://id.gs1.org/gln/0614141123452/glnx/0",
            "(414)0614141123452(254)0",
            "urn:epc:id:sgln:0614141.12345.0",
        ],
        &[
            "http://id.gs1.org/01/614141123452/21/a%2fb",
            "(01)00614141123452(21)a/b",
            "010061414112345221a/b",
        ],
        &["urn:epc:tag:usdod-96:2.2S194.7", "urn:epc:id:usdod:2S194.7"],
    ];
    for spellings in identities {
        for spelling in spellings {
            assert_eq!(key(spelling), key(spellings[0]), "{spelling}");
        }
    }
}

#[test]
fn different_identities_have_different_keys() {
    let identities = [
        "(01)80614141123458(21)6789",
        "(01)80614141123458(21)06789",
        "(01)80614141123458(21)67890",
        "(01)80614141123458(21)a",
        "(01)80614141123458(21)A",
        "(8017)061414112345678902",
        "(8018)061414112345678902",
        "(8010)06141411(8011)23",
        "(8010)061414112(8011)3",
        "urn:epc:id:gid:1.23.4",
        "urn:epc:id:gid:12.3.4",
        "AB",
        "AB0",
        "AB00",
    ];
    assert_eq!(
        identities
            .map(key)
            .into_iter()
            .collect::<BTreeSet<_>>()
            .len(),
        identities.len()
    );
}

#[test]
fn hex_stays_hex() {
    for hex in [
        "018061414112345821678901",
        "001061414123456789082001",
        "000000000000000000000017",
        "00000000000000000000000000000017",
        "1234567890123456",
        "0000000000000017",
        "0001234567",
        "00000017",
        "0x614141123452",
        "0x0180614141123458216789",
    ] {
        assert_eq!(Identifier::parse(hex).unwrap().epc(), hex.parse().ok());
    }
}

#[test]
fn text_that_is_both_hex_and_a_scan_has_another_reading() {
    let other = |text| Some(Identifier::parse(text).unwrap().other_reading()?.key());
    assert_eq!(
        other("018061414112345821678901"),
        Some(key("(01)80614141123458(21)678901"))
    );
    assert_eq!(
        other("0180614141123458216789"),
        Some(key("0x0180614141123458216789"))
    );
    assert_eq!(other("0x018061414112345821678901"), None);
    assert_eq!(other("]C1018061414112345821678901"), None);
}

#[test]
fn a_product_is_named_in_many_ways() {
    for text in [
        "80614141123458",
        "]I180614141123458",
        "]C1018061414112345810LOT",
        "(01)80614141123458",
        "urn:epc:idpat:sgtin:0614141.812345.*",
        "urn:epc:class:lgtin:0614141.812345.L.1",
        "https://example.com/01/80614141123458/10/LOT",
        "https://id.gs1.org/gtin/80614141123458",
    ] {
        assert_eq!(parse_product(text).unwrap(), "80614141123458", "{text}");
    }
    for text in [
        "urn:epc:idpat:sgtin:0614141.*.*",
        "urn:epc:idpat:grai:0614141.12345.*",
        "(00)106141412345678908",
    ] {
        let error = parse_product(text).unwrap_err().to_string();
        assert!(error.starts_with("expected one product"), "{error}");
    }
}

#[test]
fn stored_keys_keep_their_form() {
    let stored = |text| serde_json::to_string(&key(text)).unwrap();
    assert_eq!(
        stored("(01)80614141123458(21)6z"),
        "\"0280614141123458A6F7AA\""
    );
    assert_eq!(stored("E280"), "\"00E280\"");
}

#[test]
fn errors_name_the_field() {
    for (text, message) in [
        (
            "106141412345678901",
            "the SSCC has the check digit 1, but its other digits give 8",
        ),
        (
            "(01)80614141123459(21)1",
            "the GTIN has the check digit 9, but its other digits give 8",
        ),
        (
            "(01)80614141123458",
            "the serial is missing; it belongs under (21)",
        ),
        ("(01)80614141123458(21)1(21)2", "(21) is given twice"),
        (
            "(01)80614141123458(21)1(17)271301",
            "the expiry date must be a date",
        ),
        (
            "(01)80614141123458(21)café",
            "the serial cannot contain 'é'",
        ),
        ("(8003)10614141123459A", "the GRAI must start with a zero"),
        ("(253)0614141123452", "the serial is missing"),
        (
            "(00)1061414123456789",
            "the SSCC must have 18 digits, not 16",
        ),
        ("(10)LOT", "expected a GS1 key"),
        ("https://example.com/about", "expected a GS1 key"),
        ("80614141123458", "it is a GTIN"),
        ("]E00614141123452", "it is a GTIN"),
        ("614141123452", "it is a GTIN"),
        ("96385074", "it is a GTIN"),
        ("36000291452", "it is a GTIN"),
        ("80614141123459", "14 decimal digits are neither"),
        ("6141410001000011", "it may be an SSCC that has lost"),
        ("6141410001000010", "it may be an SSCC that has lost"),
        ("180614141123458216789", "21 decimal digits are neither"),
        ("0180614141123458", "the serial is missing"),
        ("018061414112345810LOT216789", "the serial is missing"),
        ("0180614141123459216789", "the GTIN has the check digit 9"),
        ("]C10010614141234567890", "(00) must be followed by 18"),
        ("]C1555", "no GS1 application identifier starts \"555\""),
        ("06141412345678908", "17 decimal digits are neither"),
        ("1.06141E+17", "a spreadsheet"),
        ("pallet-7", "'p' is not a hex digit, and"),
        (
            "urn:epc:tag:sgtin-96:8.0614141.812345.1",
            "the filter cannot be greater than 7",
        ),
        (
            "urn:epc:tag:sgtin-96:3.0614141.812345.274877906944",
            "the serial cannot be greater than 274877906943",
        ),
        (
            "urn:epc:tag:sgtin-96:3.0614141.812345.007",
            "the serial cannot have leading zeros",
        ),
        (
            "urn:epc:tag:sgtin-96:3.0614141.812345.A1",
            "the serial must be a number",
        ),
        (
            "urn:epc:tag:sgtin-96:3.0614141.12345.1",
            "the item reference must have 6 digits, not 5",
        ),
        (
            "urn:epc:tag:sgtin-96:0614141.812345.1",
            "SGTIN-96 has the fields filter, company prefix, item",
        ),
        (
            "urn:epc:tag:sgtin-64:3.0614141.812345.1",
            "there is no scheme \"sgtin-64\"; try sgtin-96, sgtin-198, sgtin+",
        ),
        (
            "urn:epc:tag:cpi-96:0.061414112345.1000.1",
            "the part reference cannot be greater than 999",
        ),
        (
            "urn:epc:id:sgtin:06141.81234567.1",
            "the company prefix must have 6 to 12 characters, not 5",
        ),
        (
            "urn:epc:id:sgtin:0614141.812345.5%",
            "the serial must spell % as %25",
        ),
        (
            "urn:epc:id:gid:268435456.1.1",
            "the manager number cannot be greater than 268435455",
        ),
        (
            "urn:epc:id:adi:2O194..1",
            "the CAGE code or DoDAAC cannot contain 'O'",
        ),
        (
            "urn:epc:raw:8.x100",
            "the value has more bits than the length says",
        ),
        ("urn:epc:pat:sscc-96:*.*.*", "expected a URI of one tag"),
    ] {
        let error = Identifier::parse(text).expect_err(text).to_string();
        assert!(error.starts_with(message), "{text}: {error}");
    }
}

#[test]
fn the_shortest_scheme_that_fits_is_the_default() {
    let ok = |uri: &str| Ok(format!("urn:epc:{uri}"));
    assert_eq!(
        encode("urn:epc:id:sgtin:0614141.812345.7", None, None),
        ok("tag:sgtin-96:0.0614141.812345.7")
    );
    assert_eq!(
        encode("urn:epc:id:sgtin:0614141.812345.07", None, None),
        ok("tag:sgtin-198:0.0614141.812345.07")
    );
    assert_eq!(
        encode("106141412345678908", None, Some(7)),
        ok("tag:sscc-96:0.0614141.1234567890")
    );
    assert_eq!(
        encode("106141412345678908", None, None),
        ok("raw:96.xF90106141412345678908000")
    );
    assert_eq!(
        encode("F93106141412345678908", None, Some(7)),
        ok("tag:sscc-96:3.0614141.1234567890")
    );
}

#[test]
fn an_impossible_encoding_is_refused() {
    let refusal = |text, scheme, digits| encode(text, scheme, digits).unwrap_err();
    assert_eq!(
        refusal("106141412345678908", Some("sscc-96"), None),
        "the company prefix length is missing"
    );
    assert_eq!(
        refusal("106141412345678908", Some("sgtin+"), None),
        "SGTIN+ cannot hold this kind of identity (sscc)"
    );
    assert_eq!(
        refusal("(01)80614141123458(21)1", Some("dsgtin+"), None),
        "the date is missing"
    );
    assert_eq!(
        refusal("(8004)0614141", None, Some(7)),
        "the asset reference is missing"
    );
    assert!(
        refusal("106141412345678908", None, Some(13)).starts_with("the company prefix must have")
    );
}

/// The expected bits are worked out from the standard's tables: an indicator of three bits, a
/// length of five, then the characters.
#[test]
fn plus_serials_take_the_fewest_bits() {
    for (serial, bits) in [
        ("0255", "0403FC"),      // 000 00100, then 255 in 14 bits
        ("A1", "22A1"),          // 001 00010, upper-case hex
        ("a1", "42A1"),          // 010 00010, lower-case hex
        ("Bz", "62073"),         // 011 00010, base 64: 1 and 51
        ("!/", "8242BC"),        // 100 00010, ASCII: 0x21 and 0x2F
        ("XYZ", "A39A03"),       // 101 00011, 1600 * 24 + 40 * 25 + 26 + 1
        ("A.B:C", "A50AA3B5B9"), // 101 00101, 2723 and 46521
    ] {
        let text = format!("(01)80614141123458(21){serial}");
        let epc = Identifier::parse(&text)
            .unwrap()
            .encode(Encoding::default())
            .unwrap();
        // The key starts after 12 bits, and the serial after 68.
        assert_eq!(
            epc.to_string().trim_end_matches('0'),
            format!("F7080614141123458{bits}"),
            "{serial}"
        );
        assert_eq!(epc.element_string(), Some(text));
    }
}

#[test]
fn a_bracket_in_a_serial_is_not_taken_for_an_ai() {
    let epc = tag("urn:epc:tag:sgtin-198:0.0614141.812345.(a)(10)b");
    let text = epc.element_string().unwrap();
    assert_eq!(text, r"(01)80614141123458(21)(a)\(10)b");
    assert_eq!(key(&text), epc.key());
}

#[test]
fn gtins_are_verified_and_padded() {
    assert_eq!(parse_gtin("96385074").unwrap(), "00000096385074");
    assert_eq!(parse_gtin(" 614141123452 ").unwrap(), "00614141123452");
    for bad in ["", "96385075", "9638507", "6141411234５2", "8.06141E+13"] {
        assert!(parse_gtin(bad).is_err(), "{bad}");
    }
    assert_eq!(
        tag("3074257BF7194E4000001A85").gtin().unwrap(),
        "80614141123458"
    );
    assert_eq!(
        tag("urn:epc:tag:sgtin+:0.0614141.812345.A").gtin().unwrap(),
        "80614141123458"
    );
    assert_eq!(tag("3174257BF4499602D2000000").gtin(), None);
}
