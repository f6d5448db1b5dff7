//! The worked pallet sites, with about 100 tags each. One error is a whole point here, so the
//! 99 % that they must reach is checked with 1,000 tags, in the interop suite.

use crate::support::pallets::{self, Trial};

#[test]
fn loading_and_shipping_are_detected() {
    pallets::loading_and_shipping(Trial {
        duration: "4m",
        seed: "1",
        least_share: 0.97,
    });
}

#[test]
fn loaded_and_dropped_cases_are_counted() {
    pallets::counting(Trial {
        duration: "8m",
        seed: "1",
        least_share: 0.97,
    });
}
