//! Where records go that a receiver has refused, or a person has skipped: into a file for people to
//! read, and into a stream of the outbox from which they can be sent again.

use std::path::Path;

use tagwarden_model::json::{self, ToJson};
use tagwarden_model::{Name, Record};
use tagwarden_site::Rotation;
use tagwarden_store::Mark;

use super::file::RotatingFile;
use super::{Failure, Outbox, refused_stream};

/// In the state directory, shared by the outputs that name no file of their own.
const DEFAULT_FILE: &str = "dead-letters.jsonl";

/// Outputs may share a file, and must not rotate it under each other.
static WRITING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub struct DeadLetters {
    output: Name,
    /// Without one, they go to the log.
    file: Option<RotatingFile>,
}

impl DeadLetters {
    pub fn new(output: &Name, own_file: Option<&Path>, state_dir: Option<&Path>) -> Self {
        let path = (own_file.map(Path::to_owned)).or(state_dir.map(|dir| dir.join(DEFAULT_FILE)));
        Self {
            output: output.clone(),
            file: path.map(|path| RotatingFile {
                path,
                rotation: Rotation::default(),
                heading: Vec::new(),
            }),
        }
    }

    /// Takes the output's first `records`, which end at `end`. Returns how many were still there.
    pub async fn keep(
        &self,
        records: &[Record],
        end: Mark,
        reason: &str,
        outbox: &Outbox,
    ) -> Result<u64, Failure> {
        self.write(records, reason).await?;
        let moved = outbox.transfer(&self.output, records, end, &refused_stream(&self.output));
        outbox.update_status(&self.output, |status| status.refused += moved);
        Ok(moved)
    }

    async fn write(&self, records: &[Record], reason: &str) -> Result<(), Failure> {
        let Some(file) = &self.file else {
            for record in records {
                let (output, id, record) = (&self.output, record.id, record.to_json());
                tracing::error!(%output, reason, record, "record {id} was refused");
            }
            return Ok(());
        };
        let mut lines = Vec::new();
        for record in records {
            json::object(&mut lines, |json| {
                json.field("time", &tagwarden_system::clock::now())
                    .field("output", &self.output)
                    .field("reason", reason)
                    .field("record", record);
            });
            lines.push(b'\n');
        }
        let _turn = WRITING.lock().await;
        file.append(lines).await
    }
}
