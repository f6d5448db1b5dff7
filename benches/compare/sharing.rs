//! Many rules with a common part, merged and not; and rules that the events do not concern.

use anyhow::{Result, ensure};

use crate::measure::{self, Answers, Cost, header};
use crate::plot::{self, Panel};
use crate::sensors::{ORIGIN_MS, Workload};

/// Each rule ends a shared sequence at a station of its own. Nodes merge only if their caps are
/// equal, so giving each rule its own cap switches merging off. Leaves stay shared even so.
pub fn rules(count: u64, merged: bool) -> String {
    let rule = |station: u64| {
        let common = "event(picked, order), event(checked, order), event(packed, order)";
        let cap = 250_000 + if merged { 0 } else { station };
        format!(
            "[[rule]]\nname = 'r{station}'\nwhen = 'seq({common}, event(left, order, station = \"{station}\"))'\nwithin = '5s'\nmax_waiting = {cap}\n"
        )
    };
    (0..count).map(rule).collect()
}

/// Half the orders are dropped after picking, and a quarter more after checking.
pub fn orders(count: u64, stations: u64) -> String {
    let mut rows = String::from("time,event,order,station\n");
    for order in 0..count {
        let steps = [1, 2, 1, 4][order as usize % 4];
        for (step, event) in (0..).zip(&["picked", "checked", "packed", "left"][..steps]) {
            rows += &format!(
                "{},{event},{order},{}\n",
                ORIGIN_MS + order * 10 + step,
                order / 4 % stations
            );
        }
    }
    rows
}

pub fn compare() -> Result<()> {
    let mut panel = Panel::new("CPU time (s)", "Rules with a common part");
    header(&["Rules", "Merged, CPU s", "Not merged, CPU s", "Ratio"]);
    for count in [100, 250, 500, 1000] {
        let input = measure::write("orders.csv", orders(20_000, count))?;
        let measure = |merged| -> Result<(Cost, Answers)> {
            Ok((
                measure::replay(&rules(count, merged), &input)?,
                Answers::read()?,
            ))
        };
        let ((merged, answers), (apart, others)) = (measure(true)?, measure(false)?);
        ensure!(
            answers == others && answers.count == 5000,
            "merging changed the detections"
        );
        println!(
            "| {count} | {:.2} | {:.2} | {:.1} |",
            merged.seconds,
            apart.seconds,
            apart.seconds / merged.seconds
        );
        panel.add("merged", count as f64, merged.seconds);
        panel.add("not merged", count as f64, apart.seconds);
    }
    plot::draw("sharing.svg", &[panel])?;
    bystanders()
}

/// Half of them wait for other events, and half for the same events with other fields.
fn bystanders() -> Result<()> {
    let bystander = |number: u64| {
        let first = if number.is_multiple_of(2) {
            format!("event(x{number}, object)")
        } else {
            format!("event(S, object, sensor = \"x{number}\")")
        };
        format!(
            "[[rule]]\nname = 'b{number}'\nwhen = 'seq({first}, event(y{number}, object))'\nwithin = '5s'\n"
        )
    };
    let (input, _) = Workload::STANDARD.write()?;
    let site = Workload::STANDARD.site("settled");
    let crowded_site = site.clone() + &(0..1000).map(bystander).collect::<String>();
    let run = |site: &str| {
        let cost = measure::replay(site, &input)?;
        anyhow::Ok((Answers::read()?, cost))
    };
    let runs = measure::least_of_three(|| Ok(vec![run(&site)?, run(&crowded_site)?]))?;
    let ((answers, alone), (others, crowded)) = (runs[0], runs[1]);
    ensure!(others == answers, "other rules changed the detections");
    let added = 100.0 * (crowded.seconds / alone.seconds - 1.0);
    println!(
        "\n1,000 rules that no event concerns: {:.2} s becomes {:.2} s, {added:+.0} %",
        alone.seconds, crowded.seconds
    );
    Ok(())
}
