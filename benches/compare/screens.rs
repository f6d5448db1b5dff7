//! The screens in Chromium: how soon a view opens, and a door's screen over a long run.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::measure::{self, Background, header, scratch, tagwarden};
use crate::ports::free_port;
use crate::python;

/// A wrong pallet goes onto each truck and is fetched back, and then the truck leaves short.
const SCENARIO: &str = "
    door = [{ name = 'door' }]
    [[load]]
    door = 'door'
    every = '15s'
    cases = 8
    speed = 2.5
    at = [0, -5]
    path = [
        { send = { event = 'load-open', load = 'L{trip}', at = 'door', expect = ['106141412345678908'] } },
        { wait = '1s' }, { to = [0, 5] }, { to = [0, -5] }, { wait = '2s' },
        { send = { event = 'load-close', load = 'L{trip}' } },
    ]";

const SITE: &str = "
    site.state_dir = 'state'
    class = [{ name = 'pallet', epc = ['31'] }]
    portal = [{ name = 'door', inner = ['door:1', 'door:2'], outer = ['door:3', 'door:4'] }]
    manifest = [{ name = 'm', at = ['door'], class = 'pallet' }]
    rule = [
        { name = 'wrong', when = 'unexpected(pallet, portal)', emit = 'eager', set = { output = 'red', until = 'right' } },
        { name = 'right', when = 'cleared(pallet, portal)', emit = 'eager' },
    ]";

fn time_screens(arguments: &[&dyn AsRef<OsStr>]) -> Result<()> {
    for package in ["greenlet", "pyee", "typing_extensions"] {
        python::install(package)?;
    }
    let driver = python::driver("time_screens.py");
    measure::run(
        python::install("playwright")?,
        &[&[&driver as &dyn AsRef<OsStr>], arguments].concat(),
    )?;
    print!("{}", fs::read_to_string(measure::output())?);
    Ok(())
}

/// For a daemon that listens at `api` and knows the `tag`.
pub fn time_views(api: &str, tag: &str) -> Result<()> {
    header(&["View", "Opens, ms", "Has all its data, ms"]);
    time_screens(&[&"views", &format!("http://{api}/"), &tag])
}

pub fn compare() -> Result<()> {
    let seconds = std::env::var("TAGWARDEN_DOOR_SECONDS").unwrap_or("600".into());
    let (api, log) = (
        format!("127.0.0.1:{}", free_port()),
        scratch("simulator.log"),
    );
    let mut simulate = Command::new(tagwarden());
    simulate
        .arg("simulate")
        .arg(measure::write("door.toml", SCENARIO)?);
    simulate.args([
        "--listen",
        "127.0.0.1:0",
        "--post",
        &format!("http://{api}/events"),
    ]);
    let _simulator = Background(
        simulate
            .stdout(File::create(&log)?)
            .stderr(Stdio::null())
            .spawn()?,
    );
    std::thread::sleep(Duration::from_secs(1));
    let said = fs::read_to_string(&log)?;
    let listening: Value = said
        .lines()
        .next()
        .context("the simulator is silent")?
        .parse()?;

    let site = format!(
        "api.listen = '{api}'\n{SITE}\nreader = [{{ name = 'door', address = {}, profile = 'portal', outputs = {{ red = 1 }} }}]",
        listening["address"]
    );
    let _ = fs::remove_dir_all(scratch("state"));
    let mut run = Command::new(tagwarden());
    run.args(["run", "--config"])
        .arg(measure::write("site.toml", site)?);
    let _daemon = Background(run.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    std::thread::sleep(Duration::from_secs(1));
    header(&["A door's screen", "Measured"]);
    time_screens(&[&"door", &format!("http://{api}/"), &log, &seconds])
}
