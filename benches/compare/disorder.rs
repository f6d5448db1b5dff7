//! Order correction beside SASE-Sort and beside none, as more and more events are delayed.

use anyhow::{Result, ensure};

use crate::measure::{self, Answers, Cost, header, run};
use crate::plot::{self, Panel};
use crate::sensors::Workload;

const DETECTORS: [&str; 4] = ["settled", "eager", "sase-sort", "arrival-order"];

struct Outcome {
    percent_delayed: u8,
    detector: &'static str,
    percent_found: f64,
}

pub fn compare() -> Result<()> {
    let mut panels = ["Matches found (%)", "CPU time (s)", "Peak memory (MB)"]
        .map(|title| Panel::new(title, "Events delayed (%)"));
    header(&["Delayed", "Detector", "Found", "CPU s", "MB"]);
    for (outcome, cost) in measure::least_of_three(round)? {
        let Outcome {
            percent_delayed,
            detector,
            percent_found,
        } = outcome;
        println!(
            "| {percent_delayed} % | {detector} | {percent_found:.1} % | {:.2} | {:.0} |",
            cost.seconds, cost.megabytes
        );
        let values = [percent_found, cost.seconds, cost.megabytes];
        for (panel, value) in panels.iter_mut().zip(values) {
            panel.add(detector, percent_delayed.into(), value);
        }
    }
    plot::draw("disorder.svg", &panels)
}

/// Runs each detector once at each level of disorder.
fn round() -> Result<Vec<(Outcome, Cost)>> {
    let this_program = std::env::current_exe()?;
    let mut runs = Vec::new();
    for percent_delayed in [0, 25, 50, 75, 100] {
        let workload = Workload {
            rows: 900_000,
            percent_delayed,
            ..Workload::STANDARD
        };
        let (input, matches) = workload.write()?;
        let mut exact = None;
        for detector in DETECTORS {
            let cost = match detector {
                "settled" | "eager" => measure::replay(&workload.site(detector), &input)?,
                _ => run(&this_program, &[&"--baseline", &detector, &input])?,
            };
            let answers = Answers::read()?;
            if detector != "arrival-order" {
                ensure!(
                    answers.count == matches && answers == *exact.get_or_insert(answers),
                    "{detector} gave other answers"
                );
            }
            let outcome = Outcome {
                percent_delayed,
                detector,
                percent_found: 100.0 * answers.count as f64 / matches as f64,
            };
            runs.push((outcome, cost));
        }
    }
    Ok(runs)
}
