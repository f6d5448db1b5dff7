//! The worked pallet sites, with about 100 tags each.

use crate::support::pallets;

#[test]
fn loading_and_shipping_are_detected() {
    pallets::loading_and_shipping("4m", "1");
}

#[test]
fn loaded_and_dropped_cases_are_counted() {
    pallets::counting("8m", "1");
}
