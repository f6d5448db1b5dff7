//! `replay` beside Flink CEP.

use std::fs;

use anyhow::{Result, ensure};

use crate::measure::{self, Answers, header, run, scratch};
use crate::python;
use crate::sensors::Workload;

const SSCC_LENGTH: usize = 18;

pub fn compare() -> Result<()> {
    let (input, matches) = Workload::STANDARD.write()?;
    let (with_long_keys, _) = Workload {
        // A letter comes before them.
        digits: SSCC_LENGTH - 1,
        ..Workload::STANDARD
    }
    .write()?;

    let python = python::install("apache-flink-libraries==2.3.0")?;
    run(
        python,
        &[
            &"-c",
            &"import sysconfig; print(sysconfig.get_path('purelib'))",
        ],
    )?;
    let jars = format!(
        "{}/pyflink/lib/*",
        fs::read_to_string(measure::output())?.trim()
    );
    let classes = scratch("classes");
    run(
        "javac",
        &[
            &"-proc:none",
            &"-cp",
            &jars,
            &"-d",
            &classes,
            &python::driver("Routed.java"),
        ],
    )?;
    let class_path = format!("{}:{jars}", classes.display());
    let (opens, site) = (
        "--add-opens=java.base/java.util=ALL-UNNAMED",
        Workload::STANDARD.site("settled"),
    );
    let costs = measure::least_of_three(|| {
        let ours = measure::replay(&site, &input)?;
        let answers = Answers::read()?;
        ensure!(
            answers.count == matches,
            "tagwarden did not find the {matches} matches"
        );

        let theirs = run("java", &[&opens, &"-cp", &class_path, &"Routed", &input])?;
        let counted = fs::read_to_string(measure::output())?;
        let expected = format!("{matches} {}", answers.intervals);
        ensure!(
            counted.lines().last() == Some(&expected),
            "Flink's count and checksum are {counted}, not {expected}"
        );

        let long = measure::replay(&site, &with_long_keys)?;
        ensure!(
            Answers::read()?.count == matches,
            "long keys gave other matches"
        );
        Ok(vec![
            ("tagwarden", ours),
            ("Flink CEP", theirs),
            ("tagwarden, with keys as long as an SSCC", long),
        ])
    })?;
    let (ours, theirs) = (costs[0].1, costs[1].1);

    header(&["", "Matches", "CPU s", "Rows a CPU s", "MB"]);
    for (name, cost) in costs {
        let rate = Workload::STANDARD.rows as f64 / cost.seconds;
        println!(
            "| {name} | {matches} | {:.2} | {rate:.0} | {:.0} |",
            cost.seconds, cost.megabytes
        );
    }
    println!(
        "\n{:.1} times less CPU, {:.1} times less memory",
        theirs.seconds / ours.seconds,
        theirs.megabytes / ours.megabytes
    );
    Ok(())
}
