//! `replay` of a simulated working day at a dock, beside the first release.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::measure::{self, header, run, scratch, tagwarden};

const FIRST_RELEASE: &str = "645ce0074a703ee3fdda3f4014bd53db39dc0aaf";
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// About 30 million reads, in a file of 3.3 GB.
const DAY: &str = "8h";

pub fn compare() -> Result<()> {
    let first_release = build_first_release()?;
    let dock = Path::new(REPOSITORY).join("config/dock");
    let traffic = fs::read_to_string(dock.join("traffic.toml"))?;
    let (_, traffic) =
        (traffic.split_once("duration = \"10m\"")).context("traffic.toml has another duration")?;
    let scenario = measure::write("scenario.toml", format!("duration = '{DAY}'{traffic}"))?;
    let folder = scratch("dock");
    run(tagwarden(), &[&"simulate", &scenario, &"--out", &folder])?;

    let (site, input) = (dock.join("site.toml"), folder.join("reads.csv"));
    let reads = count_lines(&input, |_| true)? - 1;
    let crossings = count_lines(&folder.join("truth.csv"), |_| true)? - 1;
    println!("{reads} reads and {crossings} passages in {DAY}\n");
    header(&["", "Passages found", "CPU s", "Reads a CPU s", "MB"]);
    let replay = |name: &'static str, program: &Path| {
        let cost = run(program, &[&"replay", &"--config", &site, &input])?;
        let found = count_lines(&measure::output(), |record| {
            record.starts_with(r#"{"type":"event""#) && record.contains(r#""event":"passed""#)
        })?;
        // The two have different models of a door, so they need not agree with each other.
        ensure!(
            found.abs_diff(crossings) <= crossings / 10,
            "{name} found {found} passages, not {crossings}"
        );
        Ok(((name, found), cost))
    };
    let costs = measure::least_of_three(|| {
        Ok(vec![
            replay("tagwarden", &tagwarden())?,
            replay("The first release", &first_release)?,
        ])
    })?;
    for ((name, found), cost) in &costs {
        println!(
            "| {name} | {found} | {:.1} | {:.0} | {:.0} |",
            cost.seconds,
            reads as f64 / cost.seconds,
            cost.megabytes
        );
    }
    println!(
        "\n{:.2} times as fast",
        costs[1].1.seconds / costs[0].1.seconds
    );
    Ok(fs::remove_dir_all(folder)?)
}

/// Its release profile optimises the whole program, just as that of the benchmarks does.
fn build_first_release() -> Result<PathBuf> {
    let (archive, folder) = (scratch("first-release.tar"), scratch("first-release"));
    let (manifest, target) = (folder.join("Cargo.toml"), folder.join("target"));
    run(
        "git",
        &[
            &"-C",
            &REPOSITORY,
            &"archive",
            &"--output",
            &archive,
            &FIRST_RELEASE,
        ],
    )
    .context("the repository's history is needed")?;
    fs::create_dir_all(&folder)?;
    run("tar", &[&"-xf", &archive, &"-C", &folder])?;
    run(
        env!("CARGO"),
        &[
            &"build",
            &"--release",
            &"--locked",
            &"--manifest-path",
            &manifest,
            &"--target-dir",
            &target,
        ],
    )?;
    Ok(target.join("release/tagwarden"))
}

fn count_lines(path: &Path, counts: impl Fn(&str) -> bool) -> Result<usize> {
    let mut lines = BufReader::new(File::open(path)?).lines();
    lines.try_fold(0, |count, line| Ok(count + usize::from(counts(&line?))))
}
