use proptest::prelude::*;

use super::tag;
use crate::{Epc, Error};

#[test]
fn hex_is_read_as_people_write_it() {
    let wanted = Epc::from_bytes(&[0x30, 0x74, 0xAB, 0xCD]);
    for text in [
        "3074ABCD",
        "3074abcd",
        " 3074 abcd ",
        "30-74-AB-CD",
        "30:74:ab:cd",
        "0x3074ABCD",
        "3074\u{a0}ABCD",
    ] {
        assert_eq!(text.parse(), Ok(wanted.clone()), "{text}");
    }
    assert_eq!(wanted.to_string(), "3074ABCD");
    assert_eq!(
        "ABC"
            .parse::<Epc>()
            .map(|epc| (epc.bit_len(), epc.to_string())),
        Ok((12, "ABC".into()))
    );
}

#[test]
fn bad_hex_is_refused_with_its_cause() {
    for text in ["3.05E+23", "3,05e+23", "3E+23", "3.0742E23"] {
        assert_eq!(text.parse::<Epc>(), Err(Error::Scientific(text.into())));
    }
    assert!("3E23".parse::<Epc>().is_ok());
    assert_eq!("30G4".parse::<Epc>(), Err(Error::NotHex('G')));
    assert_eq!(" - ".parse::<Epc>(), Err(Error::Empty));
    assert_eq!("A".repeat(20_000).parse::<Epc>(), Err(Error::TooLong));
}

#[test]
fn bits_past_the_length_do_not_count() {
    assert_eq!(
        Epc::from_bits(&[0xAB, 0xFF, 0x12], 9),
        Epc::from_bits(&[0xAB, 0x80], 9)
    );
    assert_ne!(
        Epc::from_bits(&[0xAB, 0], 9),
        Epc::from_bits(&[0xAB, 0], 10)
    );
    assert_eq!(Epc::from_bits(&[0xAB], 96).bit_len(), 8);
}

#[test]
fn raw_uris_spell_the_bits_as_a_number() {
    let epc = tag("3074257BF7194E4000001A85");
    assert_eq!(epc.raw_uri(), "urn:epc:raw:96.x3074257BF7194E4000001A85");
    assert_eq!(
        epc.raw_decimal_uri(),
        "urn:epc:raw:96.14995692880814596164774009477"
    );
    assert_eq!(Epc::from_bits(&[0b1111_1100], 6).uri(), "urn:epc:raw:6.x3F");
    assert_eq!(Epc::from_bytes(&[]).uri(), "urn:epc:raw:0.x0");
    assert_eq!(tag("urn:epc:raw:16.xA2.x1234"), tag("1234"));
}

#[test]
fn a_tag_that_breaks_its_scheme_is_raw() {
    for hex in [
        "307C257BF7194E4000001A85",         // partition 7
        "3077FFFFFF194E4000001A85",         // eight digits in a prefix of seven
        "3074257BF7194E400000",             // cut short
        "3074257BF7194E4000001A8500000001", // data after the serial
        "3174257BF4499602D2000001",         // reserved bits set
        "F900952012345678912360",           // wrong check digit
        "E28011606000020912345678",
    ] {
        let epc = tag(hex);
        assert_eq!(epc.uri(), format!("urn:epc:raw:{}.x{hex}", hex.len() * 4));
        assert_eq!(epc.element_string(), None);
    }
}

fn any_epc() -> impl Strategy<Value = Epc> {
    (prop::collection::vec(any::<u8>(), 0..40), 0usize..8)
        .prop_map(|(bytes, cut)| Epc::from_bits(&bytes, (bytes.len() * 8).saturating_sub(cut)))
}

proptest! {
    #![proptest_config(super::seeded(256))]

    #[test]
    fn any_bits_survive_storage_and_raw_uris(epc in any_epc()) {
        let stored: Epc = postcard::from_bytes(&postcard::to_stdvec(&epc)?)?;
        let hasher = ahash::RandomState::new();
        prop_assert_eq!(hasher.hash_one(&stored), hasher.hash_one(&epc));
        prop_assert_eq!(&stored, &epc);
        prop_assert_eq!(&tag(&epc.raw_uri()), &epc);
        prop_assert_eq!(&tag(&epc.raw_decimal_uri()), &epc);
    }

    #[test]
    fn json_holds_hex(bytes in prop::collection::vec(any::<u8>(), 0..40)) {
        let epc = Epc::from_bytes(&bytes);
        let json = serde_json::to_string(&epc)?;
        prop_assert_eq!(&json, &format!("\"{epc}\""));
        prop_assert_eq!(serde_json::from_str::<Epc>(&json)?, epc);
    }
}

#[test]
fn every_length_keeps_its_bits_and_equals_its_hex() {
    for bits in 0..=200usize {
        let epc = Epc::from_bits(&[0xFF; 25], bits);
        let ones: u32 = epc.bytes().iter().map(|it| it.count_ones()).sum();
        let found = (epc.bit_len(), ones as usize, epc.bytes().len());
        assert_eq!(found, (bits, bits, bits.div_ceil(8)));
        if bits > 0 && bits.is_multiple_of(4) {
            assert_eq!("F".repeat(bits / 4).parse::<Epc>().unwrap(), epc);
        }
    }
}
