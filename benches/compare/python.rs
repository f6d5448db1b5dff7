//! The peers, which come from PyPI into a virtual environment of the benchmark's own.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::measure::{run, scratch};

/// Installs a package without its dependencies, and returns the environment's interpreter.
pub fn install(package: &str) -> Result<PathBuf> {
    let python = scratch("peers/bin/python");
    if !python.exists() {
        run("python3", &[&"-m", &"venv", &scratch("peers")])?;
    }
    run(
        &python,
        &[&"-m", &"pip", &"install", &"--no-deps", &package],
    )?;
    Ok(python)
}

/// The source of a program that drives a peer.
pub fn driver(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("benches/compare/peers")
        .join(name)
}
