//! `tagwarden manual`

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

/// Write the manual pages and shell completions into a folder, for packaging
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    folder: PathBuf,
}

pub fn run(Args { folder }: &Args) -> anyhow::Result<()> {
    let write = || {
        fs::create_dir_all(folder)?;
        clap_mangen::generate_to(super::Cli::command(), folder)?;
        for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
            clap_complete::generate_to(shell, &mut super::Cli::command(), "tagwarden", folder)?;
        }
        std::io::Result::Ok(())
    };
    write().with_context(|| format!("cannot write to {}", folder.display()))
}
