//! Passwords and tokens, which a configuration names but never holds.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tagwarden_model::Name;

use super::Table;

/// Where a secret is. It is read each time that it is used, so it can be replaced at any time.
#[derive(Clone, Debug, PartialEq)]
pub enum Secret {
    File(PathBuf),
    /// One that systemd provides, from `LoadCredential=` or its kin.
    Credential(Name),
}

impl Secret {
    /// Reads a pair of keys such as `token_file` and `token_credential`, of which one is allowed.
    pub fn from_keys<'a>(table: &Table<'a>, file: &'a str, credential: &'a str) -> Option<Self> {
        match (table.get(file), table.get(credential)) {
            (Some(path), Some(_)) => {
                table.problems().error(
                    table.position(credential),
                    format!("give `{file}` or `{credential}`, not both"),
                );
                Some(Self::File(path))
            }
            (path, name) => path.map(Self::File).or(name.map(Self::Credential)),
        }
    }

    /// The secret itself, without the line end that editors add. Errors never quote it.
    pub fn reveal(&self) -> anyhow::Result<String> {
        let path = match self {
            Self::File(path) => path.clone(),
            Self::Credential(name) => {
                let directory = std::env::var_os("CREDENTIALS_DIRECTORY").with_context(|| {
                    format!("there is no credential `{name}`: add LoadCredential= to the unit")
                })?;
                Path::new(&directory).join(name.as_str())
            }
        };
        let bytes = std::fs::read(&path)
            .with_context(|| format!("cannot read the secret in {}", path.display()))?;
        let text = tagwarden_encoding::decode(&bytes);
        let secret = text.trim();
        ensure!(
            !secret.is_empty() && !secret.contains(char::is_control),
            "{} should hold one line of text",
            path.display()
        );
        Ok(secret.to_owned())
    }
}
