//! Format 1, which the first release wrote: the postcard form of the types that it ran on.
//!
//! postcard stores no names, so the order of every field and variant in [`values`], [`state`] and
//! [`location`] is the format. Those files are frozen. The others turn their types into format 2.

mod location;
mod sections;
mod state;
mod upgrade;
mod values;

use serde::de::DeserializeOwned;

use crate::{Checkpoint, Error, Load, Writer, v2};

/// Writes the checkpoint of a state directory again in format 2.
pub fn upgrade_checkpoint(mut bytes: &[u8], out: &mut Writer<'_>) -> Result<(), Error> {
    let event_ids: Vec<values::EventId> = take(&mut bytes)?;
    out.section::<v2::EventId>(event_ids.into_iter().map(Load::load));
    sections::write(bytes, out)
}

/// The checkpoint in the first frame of a recording.
pub fn upgrade_opening(mut bytes: &[u8]) -> Result<Checkpoint, Error> {
    // The first two repeat the snapshot's configuration and latest arrival.
    let (_, _, snapshot): (values::Source, Option<i64>, Vec<u8>) = take(&mut bytes)?;
    let mut written = Ok(());
    let checkpoint = Checkpoint::of(|out| written = sections::write(&snapshot, out));
    written.map(|()| checkpoint)
}

pub(crate) fn take_journal_entry(bytes: &mut &[u8]) -> Result<v2::JournalEntry, Error> {
    Ok(match take(bytes)? {
        values::JournalEntry::Arrival(arrival) => {
            v2::JournalEntry::Arrival(upgrade::arrival(arrival)?)
        }
        values::JournalEntry::EventId(id) => v2::JournalEntry::EventId(id.load()),
    })
}

pub(crate) fn take_arrival(bytes: &mut &[u8]) -> Result<v2::Arrival, Error> {
    upgrade::arrival(take(bytes)?)
}

pub(crate) fn take_record(bytes: &mut &[u8]) -> Result<v2::Record, Error> {
    take(bytes).map(values::Record::load)
}

fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, Error> {
    let (value, rest) = postcard::take_from_bytes(bytes)?;
    *bytes = rest;
    Ok(value)
}
