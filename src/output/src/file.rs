//! `file:` outputs, and the rotating file that dead letters use too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use futures_util::future::BoxFuture;
use tagwarden_model::Record;
use tagwarden_site::{FileDestination, Rotation};
use tagwarden_store::suffixed;

use super::{Encoder, Failure, Sink, blocking};

pub struct FileSink {
    file: RotatingFile,
    encoder: Encoder,
}

impl FileSink {
    pub fn new(destination: &FileDestination, encoder: Encoder) -> Self {
        let file = RotatingFile {
            path: destination.path.clone(),
            rotation: destination.rotation,
            heading: encoder.heading(),
        };
        Self { file, encoder }
    }
}

impl Sink for FileSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.file.append(self.encoder.lines(records)))
    }
}

/// A file of lines that becomes `path.1` when it is full, as `path.1` becomes `path.2`. It is
/// opened for each write, so other programs may move or delete it at any time.
#[derive(Clone)]
pub struct RotatingFile {
    pub path: PathBuf,
    pub rotation: Rotation,
    /// What each new file begins with.
    pub heading: Vec<u8>,
}

impl RotatingFile {
    /// Returns once the lines are on disk.
    pub async fn append(&self, lines: Vec<u8>) -> Result<(), Failure> {
        let file = self.clone();
        blocking(move || file.write(&lines))
            .await
            .with_context(|| format!("cannot write {}", self.path.display()))
            .map_err(Failure::retry)
    }

    fn write(&self, lines: &[u8]) -> io::Result<()> {
        if fs::metadata(&self.path).is_ok_and(|found| !found.is_file()) {
            // A pipe or a device can be neither rotated nor synced.
            return (File::options().append(true).open(&self.path))?.write_all(lines);
        }
        let mut file = self.open()?;
        let length = mend_last_line(&mut file)?;
        if length > 0 && length + lines.len() as u64 > self.rotation.size.0 {
            self.rotate()?;
            file = self.open()?;
        }
        if file.metadata()?.len() == 0 {
            file.write_all(&self.heading)?;
        }
        file.write_all(lines)?;
        file.sync_data()
    }

    fn open(&self) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).append(true);
        match options.open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let folder = self.path.parent().filter(|path| *path != Path::new(""));
                let folder = folder.unwrap_or(Path::new("."));
                fs::create_dir_all(folder)?;
                let file = options.create(true).open(&self.path)?;
                // A new name survives a power cut only once its folder is synced.
                File::open(folder)?.sync_all()?;
                Ok(file)
            }
            opened => opened,
        }
    }

    fn rotate(&self) -> io::Result<()> {
        let name = |age: u16| match age {
            0 => self.path.clone(),
            _ => suffixed(&self.path, &format!(".{age}")),
        };
        if self.rotation.keep == 0 {
            return fs::remove_file(&self.path);
        }
        let first_free = (1..self.rotation.keep).find(|&age| !name(age).exists());
        for age in (0..first_free.unwrap_or(self.rotation.keep)).rev() {
            fs::rename(name(age), name(age + 1))?;
        }
        Ok(())
    }
}

/// Removes JSON that a crash or a full disk cut short, since it will be written again. Any other
/// unfinished line is not ours to remove, and is ended. Returns the file's length.
fn mend_last_line(file: &mut File) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let mut looked_at = 1;
    let last_line = loop {
        let mut tail = vec![0; looked_at.min(length) as usize];
        let start = length - tail.len() as u64;
        file.read_exact_at(&mut tail, start)?;
        match memchr::memrchr(b'\n', &tail) {
            Some(at) => break tail.split_off(at + 1),
            None if start == 0 => break tail,
            None => looked_at *= 16,
        }
    };
    if last_line.is_empty() {
        return Ok(length);
    }
    let is_cut_short = serde_json::from_slice::<serde::de::IgnoredAny>(&last_line).is_err();
    if last_line.starts_with(b"{") && is_cut_short {
        file.set_len(length - last_line.len() as u64)?;
    } else if memchr::memchr_iter(b'"', &last_line).count() % 2 == 1 {
        // In CSV, a quote that is left open would swallow the rows after it.
        file.write_all(b"\"\n")?;
    } else {
        file.write_all(b"\n")?;
    }
    Ok(file.metadata()?.len())
}

#[cfg(test)]
mod tests {
    use tagwarden_site::Size;

    use super::*;

    fn file_in(folder: &tempfile::TempDir, size: u64) -> RotatingFile {
        RotatingFile {
            path: folder.path().join("out"),
            rotation: Rotation {
                size: Size(size),
                keep: 2,
            },
            heading: Vec::new(),
        }
    }

    #[test]
    fn full_files_move_along_and_the_oldest_goes() {
        let folder = tempfile::tempdir().unwrap();
        let file = file_in(&folder, 4);
        for line in 1..=7 {
            file.write(format!("{line}\n").as_bytes()).unwrap();
        }
        let read = |suffix| fs::read_to_string(suffixed(&file.path, suffix)).unwrap_or_default();
        let files = [".3", ".2", ".1", ""].map(read);
        assert_eq!(files, ["", "3\n4\n", "5\n6\n", "7\n"]);
    }

    #[test]
    fn only_a_torn_record_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let file = file_in(&folder, 1000);
        for (before, after) in [
            ("{}\n{\"type\":\"detection\",\"id\":\"12", "{}\n{}\n"),
            ("{", "{}\n"),
            ("{\"a\":1}", "{\"a\":1}\n{}\n"),
            ("notes", "notes\n{}\n"),
            ("a,\"b", "a,\"b\"\n{}\n"),
        ] {
            fs::write(&file.path, before).unwrap();
            file.write(b"{}\n").unwrap();
            assert_eq!(fs::read_to_string(&file.path).unwrap(), after);
        }
    }
}
