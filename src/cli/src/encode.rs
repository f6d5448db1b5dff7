//! `tagwarden encode`

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde_json::json;
use tagwarden_api::encoders::{Encoders, NewJob};
use tagwarden_model::text::{Printable, alternatives};
use tagwarden_writing::station::{EncoderView, Job, JobState, RecentAttempt, Request, Text};

use super::running::{DaemonArg, path_segment};
use super::{Usage, say};

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Give an encoding station a job and follow it, or show the stations
///
/// Prints a line for each label. Interrupting it leaves the job running.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("series").args(["gtin", "sscc"]))]
#[command(group = clap::ArgGroup::new("new").args(["gtin", "sscc", "epcs", "epcs_file"]))]
pub struct Args {
    /// The station, if there are several
    encoder: Option<String>,
    /// Number labels for this product
    #[arg(long)]
    gtin: Option<String>,
    /// Number labels for pallets and other logistic units
    #[arg(long)]
    sscc: bool,
    /// Write these EPCs, in order
    #[arg(long, num_args = 1.., value_name = "EPC")]
    epcs: Vec<String>,
    /// Write the EPCs in this file, one to a line
    #[arg(long, value_name = "FILE")]
    epcs_file: Option<PathBuf>,
    /// How many good labels [default: 1]
    #[arg(long, short = 'n', value_name = "N", requires = "series")]
    quantity: Option<u64>,
    /// The EPCs' filter value [default: 0]
    #[arg(long, value_name = "N", requires = "new")]
    filter: Option<u8>,
    /// The SSCCs' first digit [default: 0]
    #[arg(long, value_name = "DIGIT", requires = "sscc")]
    extension: Option<u8>,
    /// Name the job, so that running this again makes no second one
    #[arg(long, requires = "new")]
    id: Option<String>,
    /// Print the job's id, and do not follow it
    #[arg(long, requires = "new")]
    no_wait: bool,
    /// Follow a job that exists
    #[arg(long, value_name = "ID", conflicts_with = "new")]
    job: Option<String>,
    /// Cancel a job
    #[arg(long, value_name = "ID", conflicts_with_all = ["new", "job"])]
    cancel: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArg,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let request = request(args)?;
    if request.is_none() && args.job.is_none() && args.cancel.is_none() {
        return show(args);
    }
    let encoder = match &args.encoder {
        Some(name) => name.clone(),
        None => only_encoder(args)?,
    };
    let jobs = format!("/encoders/{}/jobs", path_segment(&encoder));
    if let Some(id) = &args.cancel {
        let path = format!("{jobs}/{}", path_segment(id));
        let job = serde_json::from_reader(args.daemon.request(Method::DELETE, &path, &[])?)?;
        return print(args, &job, describe(&job));
    }
    let earlier = latest(args, &encoder, None)?.pop().map(|it| it.time);
    let mut id = args.job.clone().unwrap_or_default();
    if let Some(request) = request {
        let answer = (args.daemon).send(Method::POST, &jobs, &[], serde_json::to_vec(&request)?)?;
        let new: NewJob = serde_json::from_reader(answer)?;
        if args.no_wait {
            return print(args, &new, new.job.clone());
        }
        id = new.job;
    }
    let job = follow(
        args,
        &encoder,
        &format!("{jobs}/{}", path_segment(&id)),
        earlier,
    )?;
    print(args, &job, describe(&job))?;
    ensure!(job.state == JobState::Done, "the job did not finish");
    Ok(())
}

fn request(args: &Args) -> anyhow::Result<Option<Request>> {
    let epcs = match &args.epcs_file {
        Some(path) => Some(read_epcs(path)?),
        None => Some(args.epcs.clone()).filter(|epcs| !epcs.is_empty()),
    };
    let is_series = args.gtin.is_some() || args.sscc;
    Ok((is_series || epcs.is_some()).then(|| Request {
        id: args.id.clone().map(Text::Text),
        gtin: args.gtin.clone().map(Text::Text),
        sscc: args.sscc,
        quantity: args.quantity.or(is_series.then_some(1)),
        epcs,
        filter: args.filter,
        extension: args.extension,
    }))
}

fn read_epcs(path: &Path) -> anyhow::Result<Vec<String>> {
    let bytes = std::fs::read(path)
        .map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
    let text = tagwarden_encoding::decode(&bytes);
    let lines = text
        .split(['\n', '\r'])
        .map(|line| line.trim().trim_matches('"'));
    Ok(lines
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect())
}

/// Until it has ended. `printed` is the time of the last label that needs no line.
fn follow(
    args: &Args,
    encoder: &str,
    path: &str,
    mut printed: Option<String>,
) -> anyhow::Result<Job> {
    let style = ProgressStyle::with_template("{bar:24} {pos} of {len}  {wide_msg}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let mut told = None;
    loop {
        let job: Job = serde_json::from_reader(args.daemon.ask(path, &[])?)?;
        for label in latest(args, encoder, printed.as_ref())? {
            if label.job == job.job {
                bar.suspend(|| print(args, &label, describe_label(&label)))?;
            }
            printed = Some(label.time);
        }
        if !job.is_open() {
            bar.finish_and_clear();
            return Ok(job);
        }
        let queued = (job.state == JobState::Queued).then(|| "earlier jobs come first".into());
        let reason = job.reason.or(queued);
        if let Some(reason) = reason
            .as_ref()
            .filter(|_| bar.is_hidden() && reason != told)
        {
            say(format_args!("waiting: {}", Printable(reason)));
        }
        bar.set_length(job.quantity);
        bar.set_position(job.encoded);
        bar.set_message(Printable(reason.as_deref().unwrap_or("writing")).to_string());
        told = reason;
        std::thread::sleep(LOOK_EVERY);
    }
}

/// The station's attempts since the one of that time, oldest first.
fn latest(
    args: &Args,
    encoder: &str,
    since: Option<&String>,
) -> anyhow::Result<Vec<RecentAttempt>> {
    let own = encoders(args)?.into_iter().filter(|it| it.name == encoder);
    let new = own
        .flat_map(|it| it.recent)
        .take_while(|it| Some(&it.time) != since);
    let mut labels = Vec::from_iter(new);
    labels.reverse();
    Ok(labels)
}

fn encoders(args: &Args) -> anyhow::Result<Vec<EncoderView>> {
    let Encoders { encoders } = serde_json::from_reader(args.daemon.ask("/encoders", &[])?)?;
    ensure!(
        !encoders.is_empty(),
        Usage("the site has no `[[encoder]]`".into())
    );
    Ok(encoders)
}

fn only_encoder(args: &Args) -> anyhow::Result<String> {
    match &encoders(args)?[..] {
        [only] => Ok(only.name.clone()),
        all => Err(choose_among(all)),
    }
}

fn choose_among(encoders: &[EncoderView]) -> anyhow::Error {
    let names = alternatives(encoders.iter().map(|it| it.name.as_str()));
    Usage(format!("name the station: {names}")).into()
}

fn show(args: &Args) -> anyhow::Result<()> {
    let all = encoders(args)?;
    let is_wanted = |it: &&EncoderView| args.encoder.as_ref().is_none_or(|name| *name == it.name);
    all.iter()
        .find(is_wanted)
        .ok_or_else(|| choose_among(&all))?;
    for encoder in all.iter().filter(is_wanted) {
        let reason = encoder.reason.as_ref().map(|it| format!(": {it}"));
        let line = format!(
            "{} is {}{}",
            encoder.name,
            encoder.state,
            reason.unwrap_or_default()
        );
        print(args, encoder, line)?;
        for job in encoder.jobs.iter().filter(|_| !args.json) {
            print(args, job, format!("  {}", describe(job)))?;
        }
    }
    Ok(())
}

fn describe(job: &Job) -> String {
    let Job {
        job: id,
        what,
        state,
        encoded,
        quantity,
        rejected,
        reason,
        ..
    } = job;
    let reason = reason
        .as_ref()
        .map(|it| format!("; {it}"))
        .unwrap_or_default();
    format!(
        "job {id}, {what}: {state}, {encoded} of {quantity} encoded, {rejected} rejected{reason}"
    )
}

fn describe_label(label: &RecentAttempt) -> String {
    let tag = label.uri.as_ref().unwrap_or(&label.old_epc);
    match &label.reason {
        None => format!("ok      {tag}"),
        Some(reason) => format!("FAILED  {tag}: {reason}"),
    }
}

fn print(args: &Args, value: &impl serde::Serialize, line: String) -> anyhow::Result<()> {
    Ok(match args.json {
        true => writeln!(stdout(), "{}", json!(value)),
        false => writeln!(stdout(), "{}", Printable(&line)),
    }?)
}
