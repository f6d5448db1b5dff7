//! Other people's shipping notices.

use serde_json::{Value, json};
use tagwarden_ingest::shipments::{Level, read};

fn load(name: &str) -> Result<Value, String> {
    let shipments = read(&std::fs::read(crate::corpus(&format!("asn/{name}"))).unwrap())?;
    assert_eq!(shipments.len(), 1);
    Ok(json!([
        shipments[0].name,
        shipments[0].expected(Level::Outer)?
    ]))
}

#[test]
#[ignore = "needs the corpus"]
fn each_notice_gives_its_load_or_a_true_refusal() {
    let book = |gtin| json!({"gtin": gtin, "quantity": 1});
    assert_eq!(
        load("phpedifact-desadv-no-sscc.edi"),
        Ok(json!([
            "Y02197250",
            [book("09780738507330"), book("09781568361871")]
        ]))
    );
    assert_eq!(
        load("eancom-desadv-two-pallets.edi"),
        Ok(json!([
            "DES587441",
            ["354107380000001051", "354107380000001068"]
        ]))
    );
    // The numbers in these are made up, and no tag could hold them.
    for (name, cause) in [
        ("bots-856-1.x12", "`0000123456781234567892` is no SSCC"),
        (
            "x12types-856-packs.x12",
            "check digit 5, but its other digits give 8",
        ),
        (
            "x12types-856-no-packs.x12",
            "check digit 5, but its other digits give 9",
        ),
    ] {
        assert!(load(name).unwrap_err().contains(cause), "{name}");
    }
}
