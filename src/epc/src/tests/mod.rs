mod identifiers;
mod patterns;
mod round_trips;
mod tids;
mod values;

use super::{Epc, Identifier};

/// The bits of a tag URI, a raw URI or hex.
fn tag(text: &str) -> Epc {
    let identifier = Identifier::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    identifier.epc().expect("the text gives the bits")
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
