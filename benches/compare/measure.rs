//! Runs processes, and takes their CPU time and peak memory.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

/// The binary that is measured: the one that `TAGWARDEN_BINARY` names, or else Cargo's.
pub fn tagwarden() -> PathBuf {
    let named = std::env::var_os("TAGWARDEN_BINARY");
    named.map_or_else(|| env!("CARGO_BIN_EXE_tagwarden").into(), PathBuf::from)
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// User and system time, over all threads.
    pub seconds: f64,
    /// Peak resident memory.
    pub megabytes: f64,
}

/// A path in the benchmark's scratch folder.
pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn write(name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    fs::write(scratch(name), contents)?;
    Ok(scratch(name))
}

/// Where [`run`] leaves the process's stdout.
pub fn output() -> PathBuf {
    scratch("stdout")
}

/// Runs a process to its end. GNU time does the measuring, because a child of this process would
/// inherit its peak memory.
pub fn run(program: impl AsRef<OsStr>, arguments: &[&dyn AsRef<OsStr>]) -> Result<Cost> {
    let (times, stderr) = (scratch("times"), scratch("stderr"));
    let mut command = Command::new("time");
    command
        .args(["--format", "%U %S %M", "--output"])
        .arg(&times)
        .arg(program)
        .args(arguments);
    let status = command
        .stdout(File::create(output())?)
        .stderr(File::create(&stderr)?)
        .status()
        .context("GNU time is needed")?;
    ensure!(
        status.success(),
        "{command:?} failed:\n{}",
        fs::read_to_string(stderr)?
    );
    let numbers: Vec<f64> = fs::read_to_string(times)?
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    Ok(Cost {
        seconds: numbers[0] + numbers[1],
        megabytes: numbers[2] / 1024.0,
    })
}

pub fn replay(site: &str, input: &Path) -> Result<Cost> {
    let site = write("site.toml", site)?;
    run(tagwarden(), &[&"replay", &"--config", &site, &input])
}

/// Runs a round of measurements three times, and keeps the quickest run of each. A slow spell of
/// the machine outlasts three repeats in a row, but seldom falls on one run in every round.
pub fn least_of_three<T>(
    mut round: impl FnMut() -> Result<Vec<(T, Cost)>>,
) -> Result<Vec<(T, Cost)>> {
    let mut least = round()?;
    for _ in 1..3 {
        for (kept, run) in least.iter_mut().zip(round()?) {
            if run.1.seconds < kept.1.seconds {
                *kept = run;
            }
        }
    }
    Ok(least)
}

/// The confirmed detections in the last process's output, whatever their order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Answers {
    pub count: u64,
    digest: u64,
    /// The sum of each one's start times its end, in Unix ms and modulo 2^64, which a peer in
    /// another language can work out too.
    pub intervals: u64,
}

impl Answers {
    pub fn read() -> Result<Self> {
        #[derive(serde::Deserialize, Hash)]
        struct Detection {
            rule: String,
            start: String,
            end: String,
            bindings: std::collections::BTreeMap<String, String>,
        }

        let mut answers = Self::default();
        for line in BufReader::new(File::open(output())?).lines() {
            let line = line?;
            if line.contains(r#""status":"confirmed""#) {
                let mut hasher = DefaultHasher::new();
                let detection: Detection = serde_json::from_str(&line)?;
                detection.hash(&mut hasher);
                let millis =
                    |time: &str| anyhow::Ok(time.parse::<jiff::Timestamp>()?.as_millisecond());
                let product = millis(&detection.start)?.wrapping_mul(millis(&detection.end)?);
                answers.intervals = answers.intervals.wrapping_add_signed(product);
                answers.count += 1;
                answers.digest = answers.digest.wrapping_add(hasher.finish());
            }
        }
        Ok(answers)
    }
}

/// A process that runs until it is dropped.
pub struct Background(pub Child);

impl Background {
    /// What it has used so far.
    pub fn cost(&self) -> Result<Cost> {
        /// Linux reports process times in hundredths of a second on every architecture in use.
        const TICKS_PER_SECOND: f64 = 100.0;

        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let fields: Vec<&str> = stat.rsplit(") ").next().unwrap_or("").split(' ').collect();
        Ok(Cost {
            seconds: (fields[11].parse::<f64>()? + fields[12].parse::<f64>()?) / TICKS_PER_SECOND,
            megabytes: self.megabytes("VmHWM:")?,
        })
    }

    /// The memory that it has now.
    pub fn resident_megabytes(&self) -> Result<f64> {
        self.megabytes("VmRSS:")
    }

    fn megabytes(&self, key: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let kilobytes =
            (status.lines()).find_map(|line| line.strip_prefix(key)?.trim().strip_suffix(" kB"));
        Ok(kilobytes.context("the process has ended")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts a Markdown table.
pub fn header(columns: &[&str]) {
    println!(
        "| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}
