//! The Unix socket by which `status`, `tail` and `where` reach a daemon.
//!
//! Each daemon has one, named for its configuration file and its process, in a folder that only
//! its user can write to. Being allowed to open the socket is all the permission that is asked.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::net::{UnixListener, UnixStream};

/// Where the packaged unit keeps its socket.
pub const SYSTEM_FOLDER: &str = "/run/tagwarden";

/// Removes its file when dropped.
pub struct Socket {
    pub listener: Arc<UnixListener>,
    path: PathBuf,
}

impl Socket {
    pub fn bind(config: &Path) -> anyhow::Result<Self> {
        let mut usable = Err(anyhow::anyhow!("there is no folder for it"));
        for folder in own_folders()? {
            usable = usable.or_else(|_| Self::bind_in(&folder, config));
        }
        usable
    }

    fn bind_in(folder: &Path, config: &Path) -> anyhow::Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        ensure!(
            is_private(folder)?,
            "other users can write to {}",
            folder.display()
        );
        remove_abandoned(folder);
        let path = folder.join(format!("{}{}.sock", prefix(config), std::process::id()));
        if is_dead(&path) {
            fs::remove_file(&path)?;
        }
        let listener =
            UnixListener::bind(&path).with_context(|| format!("cannot bind {}", path.display()))?;
        // The folder decides whether the group gets this far.
        fs::set_permissions(&path, Permissions::from_mode(0o660))?;
        let listener = Arc::new(listener);
        Ok(Self { listener, path })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The sockets of running daemons, or of those that were started with `config`.
pub fn find(config: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    let mut folders = own_folders()?;
    if chosen_folder().is_none() {
        folders.retain(|folder| is_private(folder).unwrap_or(false));
        folders.push(SYSTEM_FOLDER.into());
    }
    let prefix = config.map(prefix).unwrap_or_default();
    let mut found: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| sockets_in(folder, &prefix))
        .collect();
    found.retain(|path| !is_dead(path));
    found.sort();
    Ok(found)
}

fn chosen_folder() -> Option<PathBuf> {
    variable("TAGWARDEN_RUNTIME_DIR")
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// Where this user's daemons put their sockets, best first.
fn own_folders() -> io::Result<Vec<PathBuf>> {
    if let Some(folder) = chosen_folder() {
        return Ok(vec![folder]);
    }
    let session = variable("XDG_RUNTIME_DIR").map(|folder| folder.join("tagwarden"));
    let fallback = format!("/tmp/tagwarden-{}", user_id()?).into();
    Ok(session.into_iter().chain([fallback]).collect())
}

/// The standard library has no safe `getuid`, but a socket knows who is at its other end.
fn user_id() -> io::Result<u32> {
    Ok(UnixStream::pair()?.0.peer_cred()?.uid())
}

/// Anybody can make a folder in /tmp under the name that we would choose.
fn is_private(folder: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(folder)?;
    Ok(metadata.is_dir() && metadata.uid() == user_id()? && metadata.mode() & 0o022 == 0)
}

fn prefix(config: &Path) -> String {
    let path = config.canonicalize().unwrap_or_else(|_| config.into());
    let hash = xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes());
    format!("{:08x}-", hash as u32)
}

fn sockets_in(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            name.starts_with(prefix) && is_socket_name(&name)
        })
        .map(|entry| entry.path())
        .collect()
}

/// A chosen folder may hold other programs' sockets, which are not ours to touch.
fn is_socket_name(name: &str) -> bool {
    let parts = name
        .strip_suffix(".sock")
        .and_then(|stem| stem.split_once('-'));
    parts.is_some_and(|(hash, process)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && process.parse::<u32>().is_ok()
    })
}

fn is_dead(socket: &Path) -> bool {
    std::os::unix::net::UnixStream::connect(socket)
        .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

/// Clears up after daemons that were killed. A new socket may only be about to listen.
fn remove_abandoned(folder: &Path) {
    const NEW: Duration = Duration::from_secs(60);

    for path in sockets_in(folder, "") {
        let made = fs::metadata(&path).and_then(|metadata| metadata.modified());
        if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > NEW)) && is_dead(&path) {
            let _ = fs::remove_file(path);
        }
    }
}
