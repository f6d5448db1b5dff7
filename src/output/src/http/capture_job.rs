//! An EPCIS repository's 202 only says that a job has begun. Its events are stored if that succeeds.

use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use tagwarden_system::backoff::Backoff;
use tokio::time::{Instant, sleep};
use url::Url;

use super::answer::short_body;
use crate::Failure;

#[derive(Deserialize)]
struct Job {
    running: bool,
    success: bool,
    errors: Option<Vec<Problem>>,
}

#[derive(Deserialize)]
struct Problem {
    title: Option<String>,
}

/// Where the job is. It is always asked for at the output's own host: the request carries secrets,
/// and a repository behind a proxy names a host that only the proxy can reach.
pub fn location(response: &Response, posted_to: &Url) -> Option<Url> {
    let header =
        (response.headers().get(LOCATION)).filter(|_| response.status() == StatusCode::ACCEPTED);
    let (named, mut job) = (
        posted_to.join(header?.to_str().ok()?).ok()?,
        posted_to.clone(),
    );
    job.set_path(named.path());
    job.set_query(named.query().or(posted_to.query()));
    Some(job)
}

/// Asks until the job has ended, or has given no account of itself for `patience`.
pub async fn follow(
    request: impl Fn() -> anyhow::Result<RequestBuilder>,
    patience: Duration,
) -> Result<(), Failure> {
    const LONGEST_TITLE: usize = 200;

    let mut waits = Backoff::exact(Duration::from_millis(50), Duration::from_secs(2));
    let mut last_account = Instant::now();
    loop {
        match ask(request()).await {
            Ok(Job { running: true, .. }) => last_account = Instant::now(),
            Ok(Job { success: true, .. }) => return Ok(()),
            Ok(Job { errors, .. }) => {
                let title = errors.into_iter().flatten().find_map(|it| it.title);
                let title = title.as_deref().unwrap_or("it gives no reason").chars();
                let title = String::from_iter(title.take(LONGEST_TITLE));
                return Err(Failure::Refused(format!("the capture job failed: {title}")));
            }
            Err(_) if last_account.elapsed() < patience => {}
            Err(error) => {
                let what =
                    "cannot follow the capture job (`follow_jobs = false` takes the 202 on trust)";
                return Err(Failure::retry(error.context(what)));
            }
        }
        sleep(waits.next_delay()).await;
    }
}

async fn ask(request: anyhow::Result<RequestBuilder>) -> anyhow::Result<Job> {
    let sent = request?.header(ACCEPT, "application/json").send().await;
    let response = sent.map_err(reqwest::Error::without_url)?;
    ensure!(
        response.status().is_success(),
        "the repository answered {}",
        response.status()
    );
    let job = serde_json::from_slice(&short_body(response).await);
    job.ok().context("the answer is not a capture job")
}
