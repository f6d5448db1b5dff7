//! What waits to be put in order. A busy site has millions waiting, so an item is small.

use std::sync::Arc;

use tagwarden_epc::Epc;
use tagwarden_model::preload::push_with;
use tagwarden_model::{
    Antenna, Channel, Event, Moment, Phase, Placing, Read, ReaderId, Rssi, Sighting, Signal, Time,
};

/// Each has its own time, so that sorting need not follow a pointer.
#[derive(Clone, Debug)]
pub enum Item {
    Start(Time),
    Signal(Time, ReaderId, Box<Signal>),
    Plain(PlainRead),
    /// One that is not plain.
    Read(Time, Box<Sighting>),
    Event(Time, Arc<Event>),
    /// A read that missed its own instant, and the instant at which it is caught up with.
    Delayed(Time, Box<Sighting>),
    Placing(Time, Box<Placing>),
}

const _: () = assert!(size_of::<Option<Item>>() <= 32);

/// A read as nearly all are: of a 96-bit EPC and no other memory, merged with no other, and by a
/// reader and an antenna with small numbers.
#[derive(Clone, Copy, Debug)]
pub struct PlainRead {
    time: Time,
    epc: [u8; 12],
    reader: u16,
    port: u8,
    channel: Option<Channel>,
    measured: Measured,
    /// Each is zero unless it was measured.
    rssi: i16,
    phase: u16,
}

#[derive(Clone, Copy, Debug)]
enum Measured {
    Neither,
    Rssi,
    Phase,
    Both,
}

impl PlainRead {
    #[inline]
    fn of(Sighting { read, reader }: &Sighting) -> Option<Self> {
        let Read {
            time,
            ref epc,
            antenna,
            rssi,
            count: 1,
            first_seen,
            channel,
            phase,
            memory: None,
        } = *read
        else {
            return None;
        };
        (first_seen == time && epc.bit_len() == 96).then_some(Self {
            time,
            epc: epc.bytes().try_into().ok()?,
            reader: reader.0.try_into().ok()?,
            port: antenna.try_into().ok()?,
            channel,
            measured: match (rssi, phase) {
                (None, None) => Measured::Neither,
                (Some(_), None) => Measured::Rssi,
                (None, Some(_)) => Measured::Phase,
                (Some(_), Some(_)) => Measured::Both,
            },
            rssi: rssi.map_or(0, |it| it.0),
            phase: phase.map_or(0, |it| it.0),
        })
    }

    #[inline]
    pub fn reader(&self) -> ReaderId {
        ReaderId(self.reader.into())
    }

    #[inline(always)]
    pub fn sighting(&self) -> Sighting {
        let has_rssi = matches!(self.measured, Measured::Rssi | Measured::Both);
        let has_phase = matches!(self.measured, Measured::Phase | Measured::Both);
        let (epc, rssi) = (
            Epc::from_bytes(&self.epc),
            has_rssi.then_some(Rssi(self.rssi)),
        );
        let read = Read {
            channel: self.channel,
            phase: has_phase.then_some(Phase(self.phase)),
            ..Read::single(self.time, epc, self.port.into(), rssi)
        };
        let reader = self.reader();
        Sighting { read, reader }
    }
}

impl Item {
    /// For a read that is in time.
    #[inline(always)]
    pub fn of_read(sighting: Sighting) -> Self {
        match PlainRead::of(&sighting) {
            Some(plain) => Self::Plain(plain),
            None => Self::Read(sighting.read.time, sighting.into()),
        }
    }

    #[inline(always)]
    pub fn add_to(self, moment: &mut Moment) {
        match self {
            Self::Start(_) => moment.started = true,
            Self::Signal(_, reader, signal) => moment.signals.push((reader, *signal)),
            Self::Plain(read) => push_with(&mut moment.reads, || read.sighting()),
            Self::Read(_, sighting) => moment.reads.push(*sighting),
            Self::Event(_, event) => moment.events.push(event),
            Self::Delayed(_, sighting) => moment.delayed.push(*sighting),
            Self::Placing(_, placing) => moment.placings.push(*placing),
        }
    }

    #[inline]
    pub fn event(&self) -> Option<&Arc<Event>> {
        match self {
            Self::Event(_, event) => Some(event),
            _ => None,
        }
    }

    /// The tag and the antenna of a read that is in time.
    #[inline]
    pub fn heard(&self) -> Option<(Epc, Antenna)> {
        match self {
            Self::Plain(read) => {
                let (reader, port) = (read.reader(), read.port.into());
                Some((Epc::from_bytes(&read.epc), Antenna { reader, port }))
            }
            Self::Read(_, sighting) => Some((sighting.read.epc.clone(), sighting.antenna())),
            _ => None,
        }
    }

    #[inline]
    pub fn time(&self) -> Time {
        match self {
            Self::Start(time) | Self::Signal(time, ..) | Self::Event(time, _) => *time,
            Self::Read(time, _) | Self::Delayed(time, _) | Self::Placing(time, _) => *time,
            Self::Plain(read) => read.time,
        }
    }

    /// Whether it shows that the `reader` was heard from at its time.
    pub(super) fn is_word_from(&self, reader: ReaderId) -> bool {
        match self {
            Self::Signal(_, own, _) => *own == reader,
            Self::Plain(read) => read.reader() == reader,
            Self::Read(_, sighting) => sighting.reader == reader,
            _ => false,
        }
    }

    /// `None` if its reader has no new id.
    pub(super) fn renumbered(
        mut self,
        new_id: impl Fn(ReaderId) -> Option<ReaderId>,
    ) -> Option<Self> {
        let reader = match &mut self {
            Self::Plain(plain) => {
                let (reader, read) = (new_id(plain.reader())?, plain.sighting().read);
                return Some(Self::of_read(Sighting { read, reader }));
            }
            Self::Signal(_, reader, _) => reader,
            Self::Read(_, sighting) | Self::Delayed(_, sighting) => &mut sighting.reader,
            Self::Placing(_, placing) => &mut placing.sighting.reader,
            Self::Start(_) | Self::Event(..) => return Some(self),
        };
        *reader = new_id(*reader)?;
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tagwarden_model::{Memory, Span};

    use super::*;

    proptest! {
        #[test]
        fn any_read_comes_out_as_it_went_in(
            bytes: [u8; 16],
            bits in prop::sample::select(&[0, 90, 96, 96, 96, 128][..]),
            (count, lead, has_memory) in (1u16..3, 0i64..2, any::<bool>()),
            (reader, antenna) in (0u32..80_000, 0u16..300),
            (rssi, channel, phase) in any::<(Option<i16>, u32, Option<u16>)>(),
        ) {
            let time = Time::from_millis(5);
            let memory = Memory { tid: None, user: None, epc: None };
            let read = Read {
                count,
                first_seen: time - Span::from_micros(lead),
                channel: Channel::from_thousandths(channel),
                phase: phase.map(Phase),
                memory: has_memory.then(|| memory.into()),
                ..Read::single(time, Epc::from_bits(&bytes, bits), antenna, rssi.map(Rssi))
            };
            let sighting = Sighting { read, reader: ReaderId(reader) };
            let (item, mut moment) = (Item::of_read(sighting.clone()), Moment::default());
            prop_assert!(item.time() == time && item.is_word_from(sighting.reader));
            item.add_to(&mut moment);
            prop_assert_eq!(moment.reads, [sighting]);
        }
    }
}
