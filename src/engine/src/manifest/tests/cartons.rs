use super::*;

#[test]
fn each_gate_period_is_counted() {
    let mut dock = Dock::new();
    dock.carton(&[1, 2, 1])
        .carton(&[3])
        .carton(&[4, 5, 6])
        .carton(&[]);
    assert_eq!(
        dock.verdicts(),
        json!([
            ["tunnel-1", "tunnel", true, 2, [], []],
            ["tunnel-2", "tunnel", false, 1, [{ "quantity": 1 }], []],
            ["tunnel-3", "tunnel", false, 2, [], [uri(6)]],
            ["tunnel-4", "tunnel", false, 0, [{ "quantity": 2 }], []],
        ])
    );
}

#[test]
fn announced_cartons_take_the_gate_periods_in_turn() {
    let mut dock = Dock::new();
    dock.send(open("A", "tunnel", &[1]))
        .send(open("B", "tunnel", &[2]));
    dock.send(open_with("C", "tunnel", Value::Null))
        .send(close("B"));
    dock.carton(&[1])
        .send(open("A", "tunnel", &[9]))
        .send(close("A"));
    dock.carton(&[3, 4])
        .wait(5)
        .send(close("C"))
        .carton(&[5, 6]);
    assert_eq!(
        dock.verdicts(),
        json!([
            ["B", "tunnel", false, 0, [uri(2)], []],
            ["A", "tunnel", true, 1, [], []],
            ["C", "tunnel", true, 2, [], []],
            ["tunnel-1", "tunnel", true, 2, [], []],
        ])
    );
}
