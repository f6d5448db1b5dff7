//! From a label's arrival at an encoding station to its verified record on stdout.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tagwarden_sim::{Chip, Desk, Field, Quirk, ReaderPlan, Simulation, Spot};

use crate::measure::{self, Background, header, scratch, tagwarden};

const LABELS: usize = 40;
const BLANK: &str = "300833B2DDD9014000000000";

pub fn compare() -> Result<()> {
    header(&["Label", "Median, s", "95 %, s", "Times the first"]);
    let lock = "lock = true\naccess_password_file = 'password'";
    let mut first = None;
    for (name, keys, quirks) in [
        ("Written and verified", "", [].as_slice()),
        ("And locked", lock, &[]),
        (
            "Not locked, by a reader without TID targets",
            "",
            &[Quirk::EpcTargetsOnly],
        ),
    ] {
        let delays = delays(keys, quirks)?;
        let [median, slow] = [50, 95].map(|rank| delays[(LABELS * rank).div_ceil(100) - 1]);
        let ratio = median / *first.get_or_insert(median);
        println!("| {name} | {median:.2} | {slow:.2} | {ratio:.1} |");
    }
    Ok(())
}

/// In seconds, sorted.
fn delays(keys: &str, quirks: &[Quirk]) -> Result<Vec<f64>> {
    let (desk, runtime) = (Desk::new(1), tokio::runtime::Runtime::new()?);
    let plan = ReaderPlan {
        switches: quirks.iter().map(|&quirk| quirk.into()).collect(),
        ..ReaderPlan::new("desk", Field::Desk(desk.clone()))
    };
    let mut simulation = Simulation::new(|_, _| {});
    let address = runtime.block_on(simulation.listen(plan, ([127, 0, 0, 1], 0).into(), None))?;
    measure::write("password", "5EC2E701")?;
    let site = format!(
        "site.state_dir = 'state'
         output = [{{ url = 'stdout:', records = ['health', 'encoded'] }}]
         reader = [{{ name = 'desk', address = '{address}' }}]
         [[encoder]]
         name = 'station'
         antennas = ['desk:1']
         company_prefix = '0614141'
         serials = [1, 9999]
         {keys}"
    );
    let site = measure::write("site.toml", site)?;
    let _ = fs::remove_dir_all(scratch("state"));
    let mut run = Command::new(tagwarden());
    run.args(["run", "--config"]).arg(&site);
    run.stdout(Stdio::piped())
        .stderr(File::create(scratch("daemon.log"))?);
    let mut daemon = Background(run.spawn()?);
    let mut lines = BufReader::new(daemon.0.stdout.take().context("it is piped")?).lines();
    let mut next_with = |key: &str, value: &str| loop {
        let record: Value = serde_json::from_str(&lines.next().context("the daemon has ended")??)?;
        if record[key] == value {
            return anyhow::Ok(record);
        }
    };
    next_with("state", "up")?;
    measure::run(
        tagwarden(),
        &[
            &"encode",
            &"--sscc",
            &"-n1000",
            &"--no-wait",
            &"--config",
            &site,
        ],
    )?;

    let mut rng = fastrand::Rng::with_seed(1);
    let mut delays = Vec::new();
    for serial in 1..=LABELS as u64 {
        // So that labels arrive at any point of the station's survey.
        sleep(Duration::from_millis(rng.u64(100..500)));
        let arrived = Instant::now();
        let label = desk.put(Chip::new(serial, &BLANK.parse()?), &[Spot::at(1)]);
        let record = next_with("type", "encoded")?;
        delays.push(arrived.elapsed().as_secs_f64());
        desk.take(label);
        ensure!(
            record["ok"] == true && record["epc"] == desk.chip(label).epc().to_string(),
            "the label does not hold the EPC of {record}"
        );
    }
    delays.sort_by(f64::total_cmp);
    Ok(delays)
}
