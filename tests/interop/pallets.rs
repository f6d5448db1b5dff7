//! The worked pallet sites, with about 1,000 tags each.

use crate::support::pallets;

#[test]
fn loading_and_shipping_are_detected() {
    pallets::loading_and_shipping("26m", "2");
}

#[test]
fn loaded_and_dropped_cases_are_counted() {
    pallets::counting("70m", "2");
}
