//! What a person can do with one stream of the outbox. Each call moves no more than fits in
//! memory, so the caller commits between them.

use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use tagwarden_model::{Name, Record};
use tagwarden_site::Site;

use super::dead_letters::DeadLetters;
use super::outbox::Fetched;
use super::{Failure, Outbox, blocking, refused_stream};

pub struct Handling {
    name: Name,
    refused: Name,
    outbox: Arc<Outbox>,
    dead_letters: DeadLetters,
}

impl Handling {
    pub fn new(name: &Name, outbox: Arc<Outbox>, site: &Site, state_dir: Option<&Path>) -> Self {
        let output = site.outputs.iter().find(|output| output.name == *name);
        let own_file = output.and_then(|output| output.dead_letters.as_deref());
        Self {
            name: name.clone(),
            refused: refused_stream(name),
            outbox,
            dead_letters: DeadLetters::new(name, own_file, state_dir),
        }
    }

    /// Up to `most` of the first records that wait, and of the first dead letters.
    pub async fn first(&self, most: usize) -> anyhow::Result<[Vec<Record>; 2]> {
        let waiting = self.fetch(&self.name, most).await?;
        Ok([waiting, self.fetch(&self.refused, most).await?].map(|it| it.records))
    }

    /// Makes dead letters of up to `most` of the first records that wait. Returns how many.
    pub async fn skip(&self, most: usize) -> anyhow::Result<u64> {
        let Fetched { records, marks } = self.fetch(&self.name, most).await?;
        let Some(&end) = marks.last() else {
            return Ok(0);
        };
        let kept = (self.dead_letters).keep(&records, end, "it was skipped", &self.outbox);
        let skipped = match kept.await {
            Ok(skipped) => skipped,
            Err(Failure::Retry { reason, .. }) => bail!(reason),
            Err(_) => bail!("the dead letters cannot be written"),
        };
        self.outbox.waker(&self.name).skipped.notify_one();
        Ok(skipped)
    }

    /// Puts up to `most` of the first dead letters behind the records that wait. Returns how many.
    pub async fn resend(&self, most: usize) -> anyhow::Result<u64> {
        let Fetched { records, marks } = self.fetch(&self.refused, most).await?;
        let transfer = |&end| (self.outbox).transfer(&self.refused, &records, end, &self.name);
        Ok(marks.last().map_or(0, transfer))
    }

    async fn fetch(&self, name: &Name, most: usize) -> anyhow::Result<Fetched> {
        let (outbox, name) = (Arc::clone(&self.outbox), name.clone());
        let mut fetched = blocking(move || outbox.fetch(&name, most))
            .await?
            .unwrap_or_default();
        fetched.records.truncate(most);
        fetched.marks.truncate(most);
        Ok(fetched)
    }
}
