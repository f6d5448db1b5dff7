//! A connection that has fallen silent. Hanging up would throw away what the reader has written to
//! it, so it is kept until it recovers, its time is up, or the reader accepts another.

use std::time::Duration;

use tagwarden_site::Dial;
use tagwarden_system::backoff::Backoff;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::debug;

use super::listen::Inbound;
use super::{Link, Translator, dial};
use crate::reader::task::Task;

/// The wait before dialling again doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A connection that has been replaced is read until it has been quiet for this long.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// A reader that serves two clients would never be quiet.
const LONGEST_LAST_WORDS: Duration = Duration::from_secs(4);

pub enum Outcome {
    /// It is no longer stalled, or the task has been asked to stop.
    Kept(Link),
    Replaced(Inbound),
}

/// Listens on `link` until it is no longer stalled, or `successor` is there.
pub async fn outlast(
    mut link: Link,
    successor: impl Future<Output = Inbound>,
    translator: &mut Translator,
    task: &mut Task,
) -> anyhow::Result<Outcome> {
    let mut inputs = Vec::new();
    let wait = async {
        tokio::pin!(successor);
        let inbound = loop {
            if !link.client.is_stalled() {
                return Ok(None);
            }
            tokio::select! {
                biased;
                turned = link.translate(translator, &mut inputs) => turned?,
                inbound = &mut successor => break inbound,
            }
        };
        link.stop_sending();
        let end = Instant::now() + LONGEST_LAST_WORDS;
        while Instant::now() < end {
            let turn = link.translate(translator, &mut inputs);
            if !matches!(
                timeout_at(Instant::now() + LAST_WORDS, turn).await,
                Ok(Ok(()))
            ) {
                break;
            }
        }
        anyhow::Ok(Some(inbound))
    };
    let inbound = task.meanwhile(wait).await;
    task.inputs.append(&mut inputs);
    Ok(match inbound.transpose()?.flatten() {
        Some(inbound) => Outcome::Replaced(inbound),
        None => Outcome::Kept(link),
    })
}

/// Dials until the reader accepts. It will not while it still has the stalled connection.
pub async fn redial(to: &Dial) -> Inbound {
    let mut backoff = Backoff::jittered(FIRST_WAIT, LONGEST_WAIT);
    loop {
        match async { Inbound::describe(dial(to).await?.0).await }.await {
            Ok(inbound) => return inbound,
            Err(error) => debug!(%to, "no new connection in place of the stalled one: {error:#}"),
        }
        sleep(backoff.next_delay()).await;
    }
}
