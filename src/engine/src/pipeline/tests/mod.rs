//! The engine against a brute-force [`oracle`], over random rules, histories and arrival orders.
//!
//! Cases are numbered, and a failure prints its number and the smallest form that still fails.
//! `TAGWARDEN_CASES=0..100000` runs others.

mod case;
mod generate;
mod oracle;
mod stalls;
mod term;
mod worked;

use std::collections::BTreeMap;

use tagwarden_model::{Detection, Id, Status};

use case::{Case, Emit, MAX_LATENESS};

type Found = Vec<(Id, Detection)>;

macro_rules! ensure_eq {
    ($left:expr, $right:expr, $what:expr) => {{
        let (left, right) = ($left, $right);
        if left != right {
            return Err(format!("{}:\n  {left:?}\n  {right:?}", $what));
        }
    }};
}

/// Checks `property` on each case, and makes sure that enough of them detect anything.
fn check(usual_count: u64, property: impl Fn(&Case) -> Result<(), String>) {
    let numbers = std::env::var("TAGWARDEN_CASES").map_or(0..usual_count, |range| {
        let (first, end) = range.split_once("..").expect("a range like 0..100000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut with_matches = 0;
    for number in numbers.clone() {
        let mut case = generate::case(number);
        let Some(matches) = case.expected() else {
            continue;
        };
        with_matches += u64::from(!matches.is_empty());
        let Err(mut failure) = property(&case) else {
            continue;
        };
        let failing = |case: Case| {
            case.expected()?;
            property(&case).err().map(|failure| (case, failure))
        };
        while let Some(smaller) = case.simpler().into_iter().find_map(failing) {
            (case, failure) = smaller;
        }
        panic!("case {number}, made small:\n\n{case}\n{failure}");
    }
    assert!(
        with_matches * 2 > numbers.end - numbers.start,
        "only {with_matches} cases match anything"
    );
}

/// The settled results in a fixed order, without their links to provisional ones.
fn confirmed(found: &Found) -> Found {
    let settled = found
        .iter()
        .filter(|(_, it)| it.status == Status::Confirmed);
    let unlinked = |(id, it): &(Id, Detection)| {
        (
            *id,
            Detection {
                confirms: None,
                ..it.clone()
            },
        )
    };
    let mut confirmed: Found = settled.map(unlinked).collect();
    confirmed.sort_by_key(|(id, _)| *id);
    confirmed
}

#[test]
fn settled_results_are_those_of_the_oracle() {
    check(1000, |case| {
        let found = case.run(Emit::Settled);
        let matches = case.matches(&found, Status::Confirmed);
        ensure_eq!(
            matches,
            case.expected().unwrap(),
            "the engine, then the oracle"
        );

        let mut ids: Vec<Id> = confirmed(&found).iter().map(|(id, _)| *id).collect();
        ids.dedup();
        ensure_eq!(
            ids.len(),
            found.len(),
            "distinct confirmed ids, then records"
        );
        Ok(())
    });
}

#[test]
fn arrival_order_changes_no_settled_record() {
    check(150, |case| {
        let in_order = case.without_delays().run(Emit::Settled);
        ensure_eq!(case.run(Emit::Settled), in_order, "delayed, then in order");
        Ok(())
    });
}

#[test]
fn eager_rules_confirm_the_settled_records_and_resolve_each_provisional_once() {
    check(300, |case| {
        let found = case.run(Emit::Eager);
        ensure_eq!(
            confirmed(&found),
            confirmed(&case.run(Emit::Settled)),
            "eager, then settled"
        );
        check_resolutions(&found)
    });
}

fn check_resolutions(found: &Found) -> Result<(), String> {
    // Each provisional record, until it is resolved.
    let mut open = BTreeMap::new();
    for (id, it) in found {
        let resolved = match it.status {
            Status::Provisional => {
                ensure_eq!(
                    open.insert(*id, Some(it)),
                    None,
                    "a provisional id is used twice"
                );
                continue;
            }
            Status::Confirmed => it.confirms,
            Status::Retracted => Some(*id),
        };
        let Some(resolved) = resolved else { continue };
        let provisional = open.get_mut(&resolved).and_then(Option::take);
        let provisional =
            provisional.ok_or_else(|| format!("{it:?} resolves nothing that is open"))?;
        ensure_eq!(
            (&it.rule, &it.bindings),
            (&provisional.rule, &provisional.bindings),
            "a resolution, then its provisional"
        );
        if (it.end - provisional.end).max(provisional.end - it.end) > MAX_LATENESS {
            return Err(format!("{it:?} ends too far from {provisional:?}"));
        }
    }
    ensure_eq!(open.into_values().flatten().next(), None, "never resolved");
    Ok(())
}

#[test]
fn an_eager_match_is_provisional_as_soon_as_its_last_part_arrives() {
    check(120, |case| {
        let case = case.clone().monotone();
        let Some(expected) = case.expected() else {
            return Ok(());
        };
        let matches = case.matches(&case.run_to_last_arrival(), Status::Provisional);
        ensure_eq!(
            matches,
            expected,
            format!("as\n{case}\nthe engine, then the oracle")
        );
        Ok(())
    });
}

#[test]
fn a_rule_detects_the_same_alone_as_among_others() {
    check(120, |case| {
        for emit in [Emit::Settled, Emit::Eager] {
            let together = case.run(emit);
            for rule in &case.rules {
                let of_rule = |found: &Found| {
                    let mut own: Found = found
                        .iter()
                        .filter(|(_, it)| it.rule == rule.name)
                        .cloned()
                        .collect();
                    own.sort_by_key(|(id, it)| (*id, it.status));
                    own
                };
                let alone = case.with_only(rule).run(emit);
                ensure_eq!(
                    of_rule(&together),
                    of_rule(&alone),
                    format!("{emit:?} {} among others, then alone", rule.name)
                );
            }
        }
        Ok(())
    });
}

#[test]
fn ticks_and_restarts_from_a_snapshot_change_no_confirmed_record() {
    check(100, |case| {
        for emit in [Emit::Settled, Emit::Eager] {
            let interrupted = case.run_interrupted(emit);
            ensure_eq!(
                confirmed(&interrupted),
                confirmed(&case.run(emit)),
                format!("{emit:?} interrupted, then not")
            );
            check_resolutions(&interrupted)?;
        }
        Ok(())
    });
}
