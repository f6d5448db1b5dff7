use proptest::prelude::*;

use super::*;
use crate::detect::occurrence::{Evidence, Values};

fn values(numbers: [u8; 2]) -> Values {
    numbers.map(|it| Value::Text(it.to_string().into())).into()
}

#[test]
fn an_entry_that_stays_does_not_keep_room_for_all_that_come_and_go() {
    let mut store = Store::new(&[0], &[]);
    let at = |numbers| Occurrence {
        values: values(numbers),
        ..Occurrence::default()
    };
    store.push(at([0, 0]));
    for _ in 0..3 * ARRIVALS_PER_ENTRY * KEPT {
        store.push(at([1, 0]));
        store.remove(store.queue_of(&values([1, 0]))[0]);
        store.compact();
        assert!(store.arrivals.span() <= ARRIVALS_PER_ENTRY * KEPT);
    }
    assert_eq!(store.pop_oldest().unwrap().values, values([0, 0]));
    assert_eq!(store.arrivals.span(), 0);
}

proptest! {
    #[test]
    fn it_behaves_as_a_plain_list(
        is_split: bool,
        steps in prop::collection::vec((0u8..8, [0u8..2, 0u8..3], 0usize..9), 0..200),
    ) {
        let mut store = Store::new(&[0], &[1][..is_split.into()]);
        let mut model: Vec<([u8; 2], Time)> = Vec::new();
        for (end, (action, numbers, nth)) in (0..).map(Time::from_micros).zip(steps) {
            let values = values(numbers);
            match action {
                0 => prop_assert_eq!(store.pop_oldest().map(|item: Occurrence| item.end), (!model.is_empty()).then(|| model.remove(0).1)),
                1 => {
                    let found = store.queue_of(&values).get(nth).copied();
                    let removed = found.map(|handle| store.remove(handle).end);
                    model.retain(|(_, end)| Some(*end) != removed);
                }
                2 => store.rebuild(),
                3 if !is_split => {
                    let before = end - Span::from_micros(nth as i64);
                    let popped = store.pop_oldest_of(hash(&values, &[0]), &values, &[0], before);
                    let oldest = model.iter().position(|(own, end)| own[0] == numbers[0] && *end < before);
                    prop_assert_eq!(popped.map(|item| item.end), oldest.map(|at| model.remove(at).1));
                }
                _ => {
                    store.push(Occurrence { start: end, end, values: values.clone(), evidence: Evidence::default(), counts: None });
                    model.push((numbers, end));
                }
            }
            let since = end - Span::from_micros(10 * nth as i64);
            let ends = |queue: &[Handle]| Vec::from_iter(queue.iter().map(|&it| store.get(it).end));
            let found = Vec::from_iter(store.queues(&values, &[0], Position::before(since)).map(ends));

            let mut expected: BTreeMap<u8, Vec<Time>> = BTreeMap::new();
            for ([_, split], end) in model.iter().filter(|(own, end)| own[0] == numbers[0] && *end >= since) {
                expected.entry(split * u8::from(is_split)).or_default().push(*end);
            }
            let mut expected = Vec::from_iter(expected.into_values());
            expected.sort_by(|one, other| other.last().cmp(&one.last()));
            prop_assert_eq!(found, expected);
            prop_assert_eq!(store.len(), model.len());
        }
    }
}
