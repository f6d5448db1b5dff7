//! The file that `run --record` writes and `replay` reads.
//!
//! It is [`MAGIC`], the format version as a `u32`, and then frames. A frame is a `u64` length, a
//! `u64` XXH3 checksum and that many bytes of postcard; the numbers are little-endian. The first
//! frame is an [`Opening`], and each later one holds [`Arrival`]s.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tagwarden_engine::Arrival;
use tagwarden_model::Time;
use tagwarden_site::Source;
use xxhash_rust::xxh3::xxh3_64;

use super::{Error, FORMAT, decode_all, encode, refuse_newer, unused_name};

/// Like PNG's, it cannot be taken for text, and a transfer that alters line ends spoils it.
pub const MAGIC: &[u8] = b"\x89tagwarden recording\r\n\x1a\n";

/// The engine as the run found it.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub source: Source,
    /// The last arrival of an earlier run, if this one took up its state.
    pub resumed_from: Option<Time>,
    pub snapshot: Vec<u8>,
}

pub struct Recorder {
    file: File,
    frame: Vec<u8>,
}

impl Recorder {
    /// An earlier file of that name is kept, as `path.1` or the next free number: a service that
    /// is restarted after a crash must not erase the recording of it.
    pub fn create(path: &Path, opening: &Opening) -> io::Result<Self> {
        if fs::symlink_metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0) {
            let kept = unused_name(path, "");
            fs::rename(path, &kept)?;
            tracing::info!(file = %kept.display(), "kept the earlier recording");
        }
        let mut file = File::create(path)?;
        file.write_all(&[MAGIC, &FORMAT.to_le_bytes()].concat())?;
        let mut frame = Vec::new();
        encode(opening, &mut frame);
        write_frame(&mut file, &frame)?;
        let frame = Vec::new();
        Ok(Self { file, frame })
    }

    pub fn add(&mut self, arrival: &Arrival) {
        encode(arrival, &mut self.frame);
    }

    /// Hands what has been added to the system, which keeps it if the process dies.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.frame.is_empty() {
            write_frame(&mut self.file, &self.frame)?;
            self.frame.clear();
        }
        Ok(())
    }
}

fn write_frame(file: &mut File, frame: &[u8]) -> io::Result<()> {
    let header = [frame.len() as u64, xxh3_64(frame)].map(u64::to_le_bytes);
    file.write_all(header.as_flattened())?;
    file.write_all(frame)
}

/// The arrivals in a recording. It ends after the first error.
pub struct Recording<R> {
    file: Option<R>,
    offset: usize,
    frame: std::vec::IntoIter<Arrival>,
}

impl<R: Read> Recording<R> {
    pub fn open(mut file: R) -> Result<(Opening, Self), Error> {
        let header = read_up_to(&mut file, MAGIC.len() as u64 + 4)?;
        let version = (header.strip_prefix(MAGIC))
            .and_then(|version| version.try_into().ok())
            .ok_or_else(|| Error::Damaged("it does not begin as a recording does".into()))?;
        refuse_newer(u32::from_le_bytes(version))?;
        let mut recording = Self {
            file: Some(file),
            offset: header.len(),
            frame: Vec::new().into_iter(),
        };
        let opening = postcard::from_bytes(&recording.next_frame()?.unwrap_or_default())?;
        Ok((opening, recording))
    }

    fn next_frame(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(mut file) = self.file.take() else {
            return Ok(None);
        };
        let damaged = |how| Error::Damaged(format!("the frame at byte {} {how}", self.offset));
        let cut_short = || damaged("is cut short, as when a run is killed");
        let header = read_up_to(&mut file, 16)?;
        let (length, checksum) = match header.as_chunks() {
            ([], []) => return Ok(None),
            (&[length, checksum], _) => (u64::from_le_bytes(length), u64::from_le_bytes(checksum)),
            _ => return Err(cut_short()),
        };
        let frame = read_up_to(&mut file, length)?;
        if (frame.len() as u64) < length {
            return Err(cut_short());
        }
        if xxh3_64(&frame) != checksum {
            return Err(damaged("fails its checksum"));
        }
        self.offset += header.len() + frame.len();
        self.file = Some(file);
        Ok(Some(frame))
    }

    fn next_arrival(&mut self) -> Result<Option<Arrival>, Error> {
        while self.frame.len() == 0
            && let Some(frame) = self.next_frame()?
        {
            let arrivals: Result<Vec<_>, _> = decode_all(&frame).collect();
            self.frame = arrivals.inspect_err(|_| self.file = None)?.into_iter();
        }
        Ok(self.frame.next())
    }
}

impl<R: Read> Iterator for Recording<R> {
    type Item = Result<Arrival, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_arrival().transpose()
    }
}

/// Memory grows with what is really there, so a damaged length cannot exhaust it.
fn read_up_to(file: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use tagwarden_engine::Input;

    use super::*;

    fn ticks() -> Vec<Arrival> {
        let tick = |millis| Arrival {
            at: Time::from_millis(millis),
            input: Input::Tick,
        };
        (0..3).map(tick).collect()
    }

    fn record(path: &Path) -> Vec<u8> {
        let opening = Opening {
            source: Source::default(),
            resumed_from: None,
            snapshot: Vec::new(),
        };
        let mut recorder = Recorder::create(path, &opening).unwrap();
        for tick in ticks() {
            recorder.add(&tick);
            recorder.flush().unwrap();
        }
        fs::read(path).unwrap()
    }

    #[test]
    fn damage_anywhere_is_reported_after_what_precedes_it() {
        let folder = tempfile::tempdir().unwrap();
        let whole = record(&folder.path().join("run"));
        let (_, intact) = Recording::open(whole.as_slice()).unwrap();
        assert_eq!(intact.map(Result::unwrap).collect::<Vec<_>>(), ticks());

        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x40;
            if let Ok((_, recording)) = Recording::open(bytes.as_slice()) {
                let mut items: Vec<_> = recording.collect();
                assert!(items.pop().unwrap().is_err(), "byte {at}");
                let before: Vec<_> = items.into_iter().map(Result::unwrap).collect();
                assert!(ticks().starts_with(&before), "byte {at}");
            }
        }
    }

    #[test]
    fn a_newer_recording_is_refused() {
        let newer = [MAGIC, &(FORMAT + 1).to_le_bytes()].concat();
        let opened = Recording::open(newer.as_slice());
        assert!(matches!(opened, Err(Error::Newer(_))));
    }

    #[test]
    fn an_earlier_recording_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("run"), "earlier").unwrap();
        record(&folder.path().join("run"));
        assert_eq!(fs::read(folder.path().join("run.1")).unwrap(), b"earlier");
    }
}
