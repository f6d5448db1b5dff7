//! The worked pallet sites, with about 1,000 tags each.

use crate::support::pallets::{self, Trial};

#[test]
fn loading_and_shipping_are_detected() {
    pallets::loading_and_shipping(Trial {
        duration: "26m",
        seed: "2",
        least_share: 0.99,
    });
}

#[test]
fn loaded_and_dropped_cases_are_counted() {
    pallets::counting(Trial {
        duration: "70m",
        seed: "2",
        least_share: 0.99,
    });
}
