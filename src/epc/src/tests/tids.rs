use super::tag;
use crate::Tid;

#[test]
fn a_tid_names_its_chip_and_is_unique_only_with_a_serial() {
    for (hex, name, is_unique) in [
        ("E2801105200074C1A2B30901", "Impinj, model 0x105", true),
        ("E2003412012A0000000000AB", "Alien, model 0x412", true),
        ("E2DFF001200000000000000F", "maker 0x1FF, model 0x001", true),
        ("E2801105200000000000000000AB", "Impinj, model 0x105", false),
        ("E2006003FFFFFFFFFFFFFFFF", "NXP, model 0x003", false),
        ("E200600312345678", "NXP, model 0x003", false),
        ("E2001050", "Impinj, model 0x050", false),
        ("E0040000C0FFEE01", "ISO maker 0x04", true),
        ("E280", "an unknown chip", false),
        ("AB801105200074C1A2B30901", "an unknown chip", false),
    ] {
        let bits = tag(hex);
        let tid = Tid::new(bits.bytes());
        assert_eq!((&*tid.to_string(), tid.is_unique()), (name, is_unique));
    }
    assert_eq!(Tid::new(&[]).class(), None);
}
