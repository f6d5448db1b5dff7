//! What waits to be put in order, as a section of a checkpoint.

use tagwarden_format::{Checkpoint, Error, Load, Save, v2};
use tagwarden_model::{Placing, Read, Sighting, Time};
use tagwarden_site::Site;

use super::{Item, Reorder};

/// No more reads than this are unpacked at once.
const LONGEST_RUN: usize = 1024;

impl Reorder {
    /// Reads of one reader that follow each other are stored together.
    pub fn save(&self, site: &Site) -> impl Iterator<Item = v2::Unsettled> {
        let name = |reader| Save::save(&site.reader(reader).name);
        let (mut items, mut run) = (self.items().peekable(), Vec::new());
        std::iter::from_fn(move || {
            let first = match items.next()? {
                Item::Plain(plain) => plain.sighting(),
                Item::Read(_, sighting) => Sighting::clone(sighting),
                Item::Start(time) => return Some(v2::Unsettled::Start(Save::save(time))),
                Item::Event(_, event) => return Some(v2::Unsettled::Event(Save::save(event))),
                Item::Signal(time, reader, signal) => {
                    return Some(v2::Unsettled::Signal {
                        time: Save::save(time),
                        reader: name(*reader),
                        signal: Save::save(signal),
                    });
                }
                Item::Delayed(time, sighting) => {
                    return Some(v2::Unsettled::Delayed {
                        time: Save::save(time),
                        reader: name(sighting.reader),
                        read: Save::save(&sighting.read),
                    });
                }
                Item::Placing(time, placing) => {
                    return Some(v2::Unsettled::Placing {
                        time: Save::save(time),
                        reader: name(placing.sighting.reader),
                        read: Save::save(&placing.sighting.read),
                        place: Save::save(&placing.place),
                    });
                }
            };
            run.clear();
            run.push(first.read);
            while run.len() < LONGEST_RUN
                && let Some(Item::Plain(next)) = items.peek()
                && next.reader() == first.reader
            {
                run.push(next.sighting().read);
                items.next();
            }
            Some(v2::Unsettled::Reads {
                reader: name(first.reader),
                reads: Save::save(&run),
            })
        })
    }

    /// Leaves out the items of readers that the `site` lacks.
    pub fn restore(watermark: Time, site: &Site, stored: &Checkpoint) -> Result<Self, Error> {
        let mut reorder = Self::default();
        reorder.raise_watermark(watermark);
        for item in stored.items()? {
            reorder.hold_stored(item?, site);
        }
        Ok(reorder)
    }

    fn hold_stored(&mut self, stored: v2::Unsettled, site: &Site) -> Option<()> {
        let id = |reader: &v2::Text| site.reader_id(&reader.0);
        let sighting = |reader, read: v2::Read| {
            let (reader, read) = (id(&reader)?, read.load());
            Some(Sighting { read, reader })
        };
        let item = match stored {
            v2::Unsettled::Reads { reader, reads } => {
                let (reader, reads): (_, Vec<Read>) = (id(&reader)?, reads.load());
                for read in reads {
                    self.hold(Item::of_read(Sighting { read, reader }));
                }
                return Some(());
            }
            v2::Unsettled::Start(time) => Item::Start(time.load()),
            v2::Unsettled::Signal {
                time,
                reader,
                signal,
            } => Item::Signal(time.load(), id(&reader)?, signal.load()),
            v2::Unsettled::Read { reader, read } => Item::of_read(sighting(reader, read)?),
            v2::Unsettled::Delayed { time, reader, read } => {
                Item::Delayed(time.load(), sighting(reader, read)?.into())
            }
            v2::Unsettled::Placing {
                time,
                reader,
                read,
                place,
            } => {
                let (sighting, place) = (sighting(reader, read)?, place.load());
                Item::Placing(time.load(), Placing { sighting, place }.into())
            }
            v2::Unsettled::Event(event) => Item::Event(event.time.load(), event.load()),
        };
        self.hold(item);
        Some(())
    }
}
