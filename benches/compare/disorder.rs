//! Order correction beside SASE-Sort and beside none, as more and more events are delayed.

use anyhow::{Result, ensure};

use crate::measure::{self, Answers, header, run};
use crate::plot::{self, Panel};
use crate::sensors::Workload;

const DETECTORS: [&str; 4] = ["settled", "eager", "sase-sort", "arrival-order"];

pub fn compare() -> Result<()> {
    let mut panels = ["Matches found (%)", "CPU time (s)", "Peak memory (MB)"]
        .map(|title| Panel::new(title, "Events delayed (%)"));
    let this_program = std::env::current_exe()?;
    header(&["Delayed", "Detector", "Found", "CPU s", "MB"]);
    for percent_delayed in [0, 25, 50, 75, 100] {
        let workload = Workload {
            rows: 900_000,
            percent_delayed,
            ..Workload::STANDARD
        };
        let (input, matches) = workload.write()?;
        let mut exact = None;
        for detector in DETECTORS {
            let cost = measure::least_of_three(|| match detector {
                "settled" | "eager" => measure::replay(&workload.site(detector), &input),
                _ => run(&this_program, &[&"--baseline", &detector, &input]),
            })?;
            let answers = Answers::read()?;
            if detector != "arrival-order" {
                ensure!(
                    answers.count == matches && answers == *exact.get_or_insert(answers),
                    "{detector} gave other answers"
                );
            }
            let found = 100.0 * answers.count as f64 / matches as f64;
            println!(
                "| {percent_delayed} % | {detector} | {found:.1} % | {:.2} | {:.0} |",
                cost.seconds, cost.megabytes
            );
            for (panel, value) in panels.iter_mut().zip([found, cost.seconds, cost.megabytes]) {
                panel.add(detector, percent_delayed.into(), value);
            }
        }
    }
    plot::draw("disorder.svg", &panels)
}
