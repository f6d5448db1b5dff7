//! `tagwarden backup`

use std::io::{self, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tagwarden_site::Size;
use tempfile::NamedTempFile;

use super::running::DaemonArg;

/// Copy a running daemon's state and history to one file
///
/// To restore it, stop the daemon, empty its state directory, and put the file there as state.db.
#[derive(clap::Args)]
pub struct Args {
    /// It is replaced only once the copy is whole
    file: PathBuf,
    #[command(flatten)]
    daemon: DaemonArg,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let cannot = || format!("cannot write {}", args.file.display());
    let path = std::path::absolute(&args.file).with_context(cannot)?;
    let folder = path.parent().unwrap_or(Path::new("/"));
    let mut copy = NamedTempFile::new_in(folder).with_context(cannot)?;
    let bytes = io::copy(&mut args.daemon.ask("/backup", &[])?, &mut copy).with_context(cannot)?;
    copy.as_file().sync_all().with_context(cannot)?;
    copy.persist(&path).with_context(cannot)?;
    Ok(writeln!(
        stdout(),
        "copied {} to {}",
        Size(bytes),
        args.file.display()
    )?)
}
