//! Where records go that a receiver has refused for good.

use std::path::Path;

use tagwarden_model::json::{self, ToJson};
use tagwarden_model::{Name, Record};
use tagwarden_site::{Output, Rotation};

use super::Failure;
use super::file::RotatingFile;

/// In the state directory, shared by the outputs that name no file of their own.
const DEFAULT_FILE: &str = "dead-letters.jsonl";

/// Outputs may share a file, and must not rotate it under each other.
static WRITING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub struct DeadLetters {
    output: Name,
    /// Without one, the log is the only place.
    file: Option<RotatingFile>,
}

impl DeadLetters {
    pub fn new(output: &Output, state_dir: Option<&Path>) -> Self {
        let path = (output.dead_letters.clone()).or(state_dir.map(|dir| dir.join(DEFAULT_FILE)));
        Self {
            output: output.name.clone(),
            file: path.map(|path| RotatingFile {
                path,
                rotation: Rotation::default(),
            }),
        }
    }

    /// Where to look for them.
    pub fn place(&self) -> String {
        (self.file.as_ref()).map_or("the log".into(), |file| file.path.display().to_string())
    }

    pub async fn keep(&self, record: &Record, reason: &str) -> Result<(), Failure> {
        let Some(file) = &self.file else {
            let (output, id, record) = (&self.output, record.id, record.to_json());
            tracing::error!(%output, reason, record, "record {id} was refused");
            return Ok(());
        };
        let mut line = Vec::new();
        json::object(&mut line, |json| {
            json.field("time", &tagwarden_system::clock::now())
                .field("output", &self.output)
                .field("reason", reason)
                .field("record", record);
        });
        line.push(b'\n');
        let _turn = WRITING.lock().await;
        file.append(line).await
    }
}
