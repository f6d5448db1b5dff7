//! The saved events of an Impinj R700 or of Zebra's IoT Connector, taken at their own times.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;
use tagwarden_engine::{Arrival, Input};
use tagwarden_model::{Name, Signal};

use super::faults::{FileFaults, quoted};
use super::json::Members;
use super::readers::ReaderNames;
use crate::vendor::{self, Event, News, Object};

pub struct SavedEvents {
    readers: Rc<ReaderNames>,
    /// Whose events these are, if they do not say.
    owner: Option<Name>,
    /// Only this one may be taken for the owner.
    first_sender: Option<Name>,
    /// Whether each antenna that has given a read is connected. A reader reports on unused ports too.
    antennas: BTreeMap<(Name, u16), bool>,
    faults: FileFaults,
    warned_of_antenna: bool,
}

impl SavedEvents {
    pub fn new(readers: Rc<ReaderNames>, owner: Option<Name>, faults: FileFaults) -> Self {
        Self {
            readers,
            owner,
            first_sender: None,
            antennas: BTreeMap::new(),
            faults,
            warned_of_antenna: false,
        }
    }

    /// Nothing if the object is of neither make.
    pub fn read(
        &mut self,
        members: &Members<'_>,
        line: u64,
    ) -> Option<Result<Vec<Arrival>, String>> {
        let value = |text: &str| match text.starts_with('{').then(|| text.parse()) {
            Some(Ok(object)) => object,
            _ if text.is_empty() => Value::Null,
            _ => Value::from(text),
        };
        let pairs = members.keys.iter().zip(&members.values);
        let object = Object::from_iter(pairs.map(|(key, text)| (key.to_string(), value(text))));
        Some(vendor::recognise(&object)?.and_then(|event| self.arrivals(event, line)))
    }

    fn arrivals(&mut self, event: Event, line: u64) -> Result<Vec<Arrival>, String> {
        if event.news == News::Other {
            return Ok(Vec::new());
        }
        let reader = self.reader(event.sender, line)?;
        let mut at = (event.time).ok_or("there is no `timestamp`; have the reader send it")?;
        let link = |signal| Input::Link {
            reader: reader.clone(),
            signal,
        };
        let mut inputs = Vec::new();
        match event.news {
            News::Read(read) => {
                if read.antenna == 0 && !std::mem::replace(&mut self.warned_of_antenna, true) {
                    let message = "reads without an antenna cannot tell the sides of a door apart; \
                                   have the reader send it (Zebra: `tagMetaData`)";
                    self.faults.warn(line, message);
                }
                let antenna = read.antenna;
                if self.antennas.insert((reader.clone(), antenna), true) == Some(false) {
                    inputs.push(link(Signal::AntennaUp { antenna }));
                }
                // A file does not say how long an event waited, so no read is made late.
                at = read.time;
                let reads = vec![read];
                inputs.push(Input::Reads { reader, reads });
            }
            News::Input { port, level } => inputs.push(Input::Gpi {
                reader,
                port,
                level,
                time: at,
            }),
            News::Status(status) => {
                for (antenna, is_connected) in status.antennas {
                    if let Some(known) = self.antennas.get_mut(&(reader.clone(), antenna))
                        && std::mem::replace(known, is_connected) != is_connected
                    {
                        inputs.push(link(match is_connected {
                            true => Signal::AntennaUp { antenna },
                            false => Signal::AntennaDown { antenna },
                        }));
                    }
                }
            }
            News::Overflow { since } => {
                let since = since.unwrap_or(at).min(at);
                inputs.push(link(Signal::Overflow { since }));
            }
            News::Complaint(words) => self.faults.warn(line, format!("the reader says: {words}")),
            _ => {}
        }
        Ok(Vec::from_iter(
            inputs.into_iter().map(|input| Arrival { at, input }),
        ))
    }

    /// A site often has a reader's IP address where its events have its host name.
    fn reader(&mut self, sender: Option<Name>, line: u64) -> Result<Name, String> {
        let Some(sender) = sender else {
            return self.owner.clone().ok_or_else(|| {
                "the event does not say which reader sent it; name the file after its reader".into()
            });
        };
        let is_news = self.first_sender.is_none();
        let is_first = *self.first_sender.get_or_insert_with(|| sender.clone()) == sender;
        self.readers.find(&sender).or_else(|unknown| {
            let owner = self.owner.clone().filter(|_| is_first).ok_or(unknown)?;
            if is_news {
                let message = format!("{} is taken for the reader `{owner}`", quoted(&sender));
                self.faults.warn(line, message);
            }
            Ok(owner)
        })
    }
}
