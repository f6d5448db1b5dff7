//! A running daemon, fed over TCP by simulated readers that each have a place of their own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::measure::{self, Background, scratch, tagwarden};
use crate::ports::free_port;

pub const READS_PER_READER: u64 = 1000;

pub struct Floor {
    pub daemon: Background,
    simulator: Background,
    /// Gives its last line. Something must read them all, or the simulator stalls on a full pipe.
    last_words: Receiver<Option<io::Result<String>>>,
    pub api: String,
}

impl Floor {
    /// `more` is added to the configuration, and `stdout` gets the daemon's.
    pub fn start(readers: u64, tags_per_reader: u64, more: &str, stdout: Stdio) -> Result<Self> {
        let _ = fs::remove_dir_all(scratch("state"));
        Self::resume(readers, tags_per_reader, [more, ""], stdout)
    }

    /// The same on the state directory as it is, with more for the site and for each place.
    pub fn resume(
        readers: u64,
        tags_per_reader: u64,
        [more, for_places]: [&str; 2],
        stdout: Stdio,
    ) -> Result<Self> {
        Self::launch(readers, tags_per_reader, [more, for_places, "", ""], stdout)
    }

    /// The same again, with keys for each reader, and options for the simulator.
    pub fn launch(
        readers: u64,
        tags_per_reader: u64,
        [more, for_places, for_readers, options]: [&str; 4],
        stdout: Stdio,
    ) -> Result<Self> {
        let line = format!(
            "simulate --listen 127.0.0.1:0 --antennas 1 --readers {readers} --tags {tags_per_reader} --rate {READS_PER_READER} {options}"
        );
        let mut simulator = Background(
            Command::new(tagwarden())
                .args(line.split_whitespace())
                .stdout(Stdio::piped())
                .spawn()?,
        );
        let mut simulator_says =
            BufReader::new(simulator.0.stdout.take().context("it is piped")?).lines();

        let mut readers_and_places = String::new();
        for number in 0..readers {
            let listening: Value = simulator_says
                .next()
                .context("the simulator has ended; raise `ulimit -n`")??
                .parse()?;
            readers_and_places += &format!(
                "[[reader]]\nname = 'r{number}'\naddress = {}\n{for_readers}\n",
                listening["address"]
            );
            readers_and_places += &format!(
                "[[place]]\nname = 'p{number}'\nantennas = ['r{number}:1']\n{for_places}\n"
            );
        }
        let api = format!("127.0.0.1:{}", free_port());
        let site =
            format!("site.state_dir = 'state'\napi.listen = '{api}'\n{more}\n{readers_and_places}");
        let (sender, last_words) = mpsc::channel();
        std::thread::spawn(move || sender.send(simulator_says.last()));

        measure::write("site.toml", site)?;
        Ok(Self {
            daemon: start_daemon(stdout)?,
            simulator,
            last_words,
            api,
        })
    }

    /// Returns the body of the answer.
    pub fn request(&self, line: &str, body: &str) -> Result<String> {
        let mut stream = TcpStream::connect(&self.api)?;
        stream.write_all(
            format!(
                "{line} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .as_bytes(),
        )?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").context("no answer")?;
        ensure!(head.contains(" 20"), "{line} was answered with {answer}");
        Ok(body.into())
    }

    /// The sum of a metric over all its labels.
    pub fn metric(&self, name: &str) -> Result<u64> {
        let metrics = self.request("GET /metrics", "")?;
        let samples = metrics
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name));
        let values: Vec<f64> = samples
            .filter_map(|line| line.rsplit(' ').next()?.parse().ok())
            .collect();
        ensure!(!values.is_empty(), "there is no metric {name}");
        Ok(values.iter().sum::<f64>() as u64)
    }

    /// Stops the readers, and returns the share of their reads that the daemon took in time.
    pub fn share_in_time(&self) -> Result<f64> {
        Command::new("kill")
            .arg(self.simulator.0.id().to_string())
            .status()?;
        let totals: Value = self
            .last_words
            .recv()?
            .context("the simulator gave no totals")??
            .parse()?;
        std::thread::sleep(Duration::from_secs(3));
        let (counted, late) = (
            self.metric("tagwarden_reads_total")?,
            self.metric("tagwarden_late_total")? + self.metric("tagwarden_delayed_total")?,
        );
        Ok((counted - late) as f64 / totals["sent"].as_f64().context("the totals lack `sent`")?)
    }

    /// Kills the daemon and starts another. Returns the seconds until that one answers.
    pub fn restart_after_crash(&mut self) -> Result<f64> {
        self.daemon.0.kill()?;
        self.daemon.0.wait()?;
        let start = Instant::now();
        self.daemon = start_daemon(Stdio::null())?;
        while self.request("GET /metrics", "").is_err() {
            ensure!(self.daemon.0.try_wait()?.is_none(), "the daemon has ended");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(start.elapsed().as_secs_f64())
    }
}

fn start_daemon(stdout: Stdio) -> Result<Background> {
    let mut run = Command::new(tagwarden());
    run.args(["run", "--config"]).arg(scratch("site.toml"));
    let log = File::create(scratch("daemon.log"))?;
    Ok(Background(run.stdout(stdout).stderr(log).spawn()?))
}
