//! The EPCs of simulated tags.

use tagwarden_epc::Epc;

/// Header, filter, partition and company of a 96-bit EPC. GS1 keeps company 0614141 for examples.
fn epc_96(header: u128, filter: u128, rest: u64) -> Epc {
    const SEVEN_DIGIT_COMPANY: u128 = 5;
    const COMPANY: u128 = 614_141;

    let bits = header << 88 | filter << 85 | SEVEN_DIGIT_COMPANY << 82 | COMPANY << 58;
    Epc::from_bytes(&(bits | u128::from(rest)).to_be_bytes()[4..])
}

/// An SGTIN-96 of a full case.
pub fn case_epc(product: u16, serial: u64) -> Epc {
    epc_96(0x30, 2, u64::from(product) << 38 | (serial % (1 << 38)))
}

/// An SSCC-96.
pub fn pallet_epc(serial: u64) -> Epc {
    epc_96(0x31, 0, (serial % 10_000_000_000) << 24)
}
