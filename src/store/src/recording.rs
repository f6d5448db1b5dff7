//! The file that `run --record` writes and `replay` reads.
//!
//! It is [`MAGIC`], the format version as a `u32`, and then frames. A frame is a `u64` length, a
//! `u64` XXH3 checksum and that many bytes; the numbers are little-endian. The first frame is a
//! checkpoint of the engine as the recording found it, and each later one holds [`Arrival`]s.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine};
use tagwarden_format::{Checkpoint, FORMAT, Item, Load, Writer, v1, v2};
use tagwarden_model::Time;
use tagwarden_site::Site;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, refuse_newer};
use crate::paths::unused_name;
use crate::site::stored_site;

/// Like PNG's, it cannot be taken for text, and a transfer that alters line ends spoils it.
pub const MAGIC: &[u8] = b"\x89tagwarden recording\r\n\x1a\n";

/// The engine as the recording found it.
pub struct Opening {
    pub site: Arc<Site>,
    /// The engine's last arrival, if it had had any.
    pub resumed_from: Option<Time>,
    pub checkpoint: Checkpoint,
}

const FRAME_HEADER_BYTES: u64 = 16;

pub struct Recorder {
    file: File,
    written: u64,
    frame: Vec<u8>,
}

impl Recorder {
    /// An earlier file of that name is kept, as `path.1` or the next free number: a service that
    /// is restarted after a crash must not erase the recording of it.
    pub fn create(path: &Path, engine: &Engine) -> io::Result<Self> {
        if fs::symlink_metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0) {
            let kept = unused_name(path, "");
            fs::rename(path, &kept)?;
            tracing::info!(file = %kept.display(), "kept the earlier recording");
        }
        Self::begin(File::create(path)?, engine)
    }

    /// Records to an empty `file`, from the state that `engine` is in now.
    pub fn begin(mut file: File, engine: &Engine) -> io::Result<Self> {
        let header = [MAGIC, &FORMAT.to_le_bytes()].concat();
        file.write_all(&header)?;
        let mut recorder = Self {
            file,
            written: header.len() as u64,
            frame: Writer::to_bytes(|out| engine.save(out)),
        };
        recorder.flush()?;
        // A checkpoint is far larger than any later frame.
        recorder.frame = Vec::new();
        Ok(recorder)
    }

    /// The bytes that have been written so far.
    pub fn size(&self) -> u64 {
        self.written
    }

    /// Adds the arrival, unless that would take the file past `limit` bytes.
    pub fn add_within(&mut self, arrival: &Arrival, limit: u64) -> bool {
        let before = self.frame.len();
        self.add(arrival);
        let fits = self.written + FRAME_HEADER_BYTES + self.frame.len() as u64 <= limit;
        if !fits {
            self.frame.truncate(before);
        }
        fits
    }

    pub fn add(&mut self, arrival: &Arrival) {
        if let Some(stored) = arrival.save() {
            stored.append_to(&mut self.frame);
        }
    }

    /// Hands what has been added to the system, which keeps it if the process dies.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.frame.is_empty() {
            write_frame(&mut self.file, &self.frame)?;
            self.written += FRAME_HEADER_BYTES + self.frame.len() as u64;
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
    format: u32,
    frame: std::vec::IntoIter<v2::Arrival>,
    present: Arc<Site>,
}

impl<R: Read> Recording<R> {
    /// The `present` site stands in for any recorded one that is no longer valid.
    pub fn open(mut file: R, present: &Arc<Site>) -> Result<(Opening, Self), Error> {
        let header = read_up_to(&mut file, MAGIC.len() as u64 + 4)?;
        let format = (header.strip_prefix(MAGIC))
            .and_then(|version| version.try_into().ok().map(u32::from_le_bytes))
            .ok_or_else(|| Error::Damaged("it does not begin as a recording does".into()))?;
        refuse_newer(format)?;
        let mut recording = Self {
            file: Some(file),
            offset: header.len(),
            format,
            frame: Vec::new().into_iter(),
            present: Arc::clone(present),
        };
        let first = recording.next_frame()?.unwrap_or_default();
        let checkpoint = match format {
            1 => v1::upgrade_opening(&first)?,
            _ => Checkpoint::parse(&first)?,
        };
        let now: Time = checkpoint.required::<v2::Progress>()?.now.load();
        let opening = Opening {
            site: stored_site(checkpoint.required::<v2::Source>()?.load(), present),
            resumed_from: Some(now).filter(|&now| now != Time::MIN),
            checkpoint,
        };
        Ok((opening, recording))
    }

    fn next_frame(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(mut file) = self.file.take() else {
            return Ok(None);
        };
        let damaged = |how| Error::Damaged(format!("the frame at byte {} {how}", self.offset));
        let cut_short = || damaged("is cut short, as when a run is killed");
        let header = read_up_to(&mut file, FRAME_HEADER_BYTES)?;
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
            let arrivals = tagwarden_format::arrivals(self.format, &frame);
            self.frame = arrivals.inspect_err(|_| self.file = None)?.into_iter();
        }
        let site_of = |source| stored_site(source, &self.present);
        Ok(self.frame.next().map(|it| Arrival::load(it, site_of)))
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
        let mut recorder = Recorder::create(path, &Engine::new(Site::of(""))).unwrap();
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
        let (_, intact) = Recording::open(whole.as_slice(), &Site::of("")).unwrap();
        assert_eq!(intact.map(Result::unwrap).collect::<Vec<_>>(), ticks());

        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x40;
            if let Ok((_, recording)) = Recording::open(bytes.as_slice(), &Site::of("")) {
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
        let opened = Recording::open(newer.as_slice(), &Site::of(""));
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
