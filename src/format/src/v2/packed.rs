//! Runs of reads in few bytes, since reads are nearly all that a busy site stores.
//!
//! A read that is much like the one before it takes about ten bytes: a head, the microseconds since
//! that one, what the head announces, and the bytes in which its EPC differs. Numbers have two bytes,
//! the lower first. Any other read is [`WHOLE`] and then a [`Read`].

use minicbor::encode::Write;
use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::preload::push_with;
use tagwarden_model::{self as model, Phase, Rssi};

use super::{Micros, Read};
use crate::{Item, Load, Save};

/// The head's lower bits count the leading bytes of the EPC that are as before.
const SHARED: u8 = 0x0F;
const OTHER_ANTENNA: u8 = 0x10;
const RSSI: u8 = 0x20;
const PHASE: u8 = 0x40;
const WHOLE: u8 = 0x80;

/// Reads of one reader, in their order. Its bytes can always be unpacked.
pub struct PackedReads(Box<[u8]>);

impl PackedReads {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl Save<Vec<model::Read>> for PackedReads {
    fn save(reads: &Vec<model::Read>) -> Self {
        const MOST_USUAL_BYTES: usize = 32;

        let mut bytes = Vec::with_capacity(MOST_USUAL_BYTES * reads.len());
        let mut before = None;
        for read in reads {
            if (before.replace(read)).is_none_or(|it| pack_change(it, read, &mut bytes).is_none()) {
                bytes.push(WHOLE);
                Read::save(read).append_to(&mut bytes);
            }
        }
        Self(bytes.into())
    }
}

impl Load<Vec<model::Read>> for PackedReads {
    fn load(self) -> Vec<model::Read> {
        unpack(&self.0).expect("the bytes were packed here, or checked as they were decoded")
    }
}

/// Writes nothing unless the read differs from the one `before` only as a head can tell.
#[inline]
fn pack_change(before: &model::Read, read: &model::Read, out: &mut Vec<u8>) -> Option<()> {
    let model::Read {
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
    if first_seen != time || channel != before.channel || epc.bit_len() != before.epc.bit_len() {
        return None;
    }
    let gap = i16::try_from(time.micros().checked_sub(before.time.micros())?).ok()?;
    let shared = shared_bytes(epc.bytes(), before.epc.bytes());

    let head = out.len();
    out.push(shared);
    out.extend_from_slice(&gap.to_le_bytes());
    for (flag, number) in [
        (
            OTHER_ANTENNA,
            (antenna != before.antenna).then_some(antenna),
        ),
        (RSSI, rssi.map(|it| it.0.cast_unsigned())),
        (PHASE, phase.map(|it| it.0)),
    ] {
        if let Some(number) = number {
            out[head] |= flag;
            out.extend_from_slice(&number.to_le_bytes());
        }
    }
    out.extend_from_slice(&epc.bytes()[usize::from(shared)..]);
    Some(())
}

#[inline]
fn shared_bytes(epc: &[u8], before: &[u8]) -> u8 {
    /// Those of nearly every EPC. Any further ones are not compared.
    const USUAL: usize = 12;

    let Some((epc, before)) = epc
        .first_chunk::<USUAL>()
        .zip(before.first_chunk::<USUAL>())
    else {
        return 0;
    };
    let word = |bytes: &[u8; USUAL]| {
        let mut word = [0; 16];
        word[..USUAL].copy_from_slice(bytes);
        u128::from_le_bytes(word)
    };
    ((word(epc) ^ word(before)).trailing_zeros() / 8).min(USUAL as u32) as u8
}

fn unpack(mut bytes: &[u8]) -> Option<Vec<model::Read>> {
    const FEWEST_USUAL_BYTES: usize = 6;

    let mut reads: Vec<model::Read> = Vec::with_capacity(bytes.len() / FEWEST_USUAL_BYTES);
    // Of the read before, as they were stored.
    let (mut time, mut epc) = (0, SmallVec::<[u8; 16]>::new());
    while let Some(&head) = bytes.split_off_first() {
        if head == WHOLE {
            let read = Read::take_from(&mut bytes).ok()?;
            (time, epc) = (read.time.0, read.epc.0.bytes().into());
            reads.push(read.load());
            continue;
        }
        let before = reads.last().filter(|_| head < WHOLE)?;
        let mut number = || Some(u16::from_le_bytes(*bytes.split_off(..2)?.first_chunk()?));
        time = time.checked_add(number()?.cast_signed().into())?;
        let mut announced = |flag: u8| match head & flag {
            0 => Some(None),
            _ => number().map(Some),
        };
        let antenna = announced(OTHER_ANTENNA)?.unwrap_or(before.antenna);
        let rssi = announced(RSSI)?.map(|it| Rssi(it.cast_signed()));
        let phase = announced(PHASE)?.map(Phase);
        let changed = epc.get_mut(usize::from(head & SHARED)..)?;
        changed.copy_from_slice(bytes.split_off(..changed.len())?);
        let (time, bits, channel) = (Micros(time).load(), before.epc.bit_len(), before.channel);
        push_with(&mut reads, || model::Read {
            channel,
            phase,
            ..model::Read::single(time, Epc::from_bits(&epc, bits), antenna, rssi)
        });
    }
    Some(reads)
}

impl<C> Encode<C> for PackedReads {
    fn encode<W: Write>(
        &self,
        to: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        to.bytes(&self.0)?.ok()
    }
}

impl<C> Decode<'_, C> for PackedReads {
    fn decode(from: &mut Decoder<'_>, _: &mut C) -> Result<Self, decode::Error> {
        let bytes = from.bytes()?;
        unpack(bytes).ok_or_else(|| decode::Error::message("packed reads are malformed"))?;
        Ok(Self(bytes.into()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use tagwarden_model::{Channel, Memory, Span, Time};

    use super::*;
    use crate::v2::with_times_shifted;

    fn read(micros: i64, serial: u8) -> model::Read {
        let epc = Epc::from_bytes(&[0x30, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, serial]);
        model::Read::single(Time::from_micros(micros), epc, 1, Some(Rssi(-5500)))
    }

    fn loaded(packed: PackedReads) -> Vec<model::Read> {
        packed.load()
    }

    prop_compose! {
        /// Most have the usual value of each field, so that they follow each other in either form.
        fn any_read()(
            time in prop_oneof![20 => -40_000i64..40_000, 1 => select(&[i64::MIN, i64::MAX][..])],
            bytes in prop::array::uniform20(select(&[0u8, 0, 0, 0, 0, 0xFF][..])),
            bits in prop_oneof![8 => Just(96), 1 => select(&[0, 16, 90, 128, 160][..])],
            (antenna, rssi, phase) in (0u16..2, any::<Option<i16>>(), any::<Option<u16>>()),
            oddity in 0..20,
        ) -> model::Read {
            let time = Time::from_micros(time);
            let memory = Memory { tid: None, user: None, epc: None };
            model::Read {
                count: 1 + u16::from(oddity == 0),
                first_seen: time - Span::from_micros((oddity == 1).into()),
                channel: Channel::from_thousandths(5).filter(|_| oddity != 2),
                memory: (oddity == 3).then(|| memory.into()),
                phase: phase.map(Phase),
                ..model::Read::single(time, Epc::from_bits(&bytes, bits), antenna, rssi.map(Rssi))
            }
        }
    }

    proptest! {
        #[test]
        fn any_reads_come_out_as_they_went_in(reads in prop::collection::vec(any_read(), 0..30)) {
            let stored = minicbor::to_vec(PackedReads::save(&reads)).unwrap();
            prop_assert_eq!(loaded(minicbor::decode(&stored).unwrap()), reads);
        }

        #[test]
        fn damaged_bytes_are_refused_or_can_be_loaded(
            reads in prop::collection::vec(any_read(), 1..10),
            (at, byte) in any::<(prop::sample::Index, u8)>(),
        ) {
            let mut packed = PackedReads::save(&reads);
            *at.get_mut(&mut packed.0) = byte;
            let is_whole = unpack(&packed.0).is_some();
            let decoded = minicbor::decode::<PackedReads>(&minicbor::to_vec(packed).unwrap());
            prop_assert_eq!(decoded.map(loaded).is_ok(), is_whole);
        }
    }

    #[test]
    fn the_stored_bytes_never_change() {
        let last = model::Read {
            antenna: 2,
            rssi: None,
            phase: Some(Phase(0x1234)),
            ..read(9, 3)
        };
        let PackedReads(bytes) = Save::save(&vec![read(10, 1), read(266, 2), last]);
        let expected: &[&[u8]] = &[
            b"\x80\x86\x0a\x4c\x30\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x01\x01\x39\x15\x7b\x01\x00",
            b"\x2b\x00\x01\x84\xea\x02",
            b"\x5b\xff\xfe\x02\x00\x34\x12\x03",
        ];
        assert_eq!(*bytes, expected.concat());
        assert!(unpack(&bytes[..bytes.len() - 1]).is_none() && unpack(expected[1]).is_none());
    }

    #[test]
    fn each_time_is_shifted_once() {
        let packed = PackedReads::save(&vec![read(10, 1), read(20, 2)]);
        let shifted = with_times_shifted(Span::from_micros(5), || loaded(packed));
        assert_eq!(shifted, [read(15, 1), read(25, 2)]);
    }
}
