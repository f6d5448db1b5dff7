//! Format 2 can grow: what a later release adds leaves older data readable, and the reverse.

use tagwarden_epc::Epc;
use tagwarden_model::{self as model, Channel, Phase, Rssi, Time};

use crate::v2::{self, Bits, Digest, Micros, Text, sections, stored};
use crate::{Checkpoint, Error, Item, Load, Save, Writer};

/// A read at 1 s by antenna 2 at -55 dBm, as format 2 was first written.
const FIRST_READ: &[u8] = b"\x86\x1a\x00\x0f\x42\x40\x42\xab\xcd\x02\x39\x15\x7b\x01\x00";

stored! {
    /// [`v2::Read`] as a later release might have it.
    struct LaterRead {
        0 time: Micros,
        1 epc: Bits,
        2 antenna: u16,
        3 rssi: Option<i16>,
        4 count: u16,
        5 lead: i64,
        20 tid: Option<Bits>,
    }

    struct LaterSection {
        0 name: Text,
    }

    struct IncompatibleEventId {
        0 text: Text,
    }
}

crate::items!(LaterRead);

sections! {
    LaterSection = "later", version 1;
    IncompatibleEventId = "event-ids", version 2;
}

fn read() -> model::Read {
    let epc = Epc::from_bytes(&[0xAB, 0xCD]);
    model::Read::single(Time::from_millis(1000), epc, 2, Some(Rssi(-5500)))
}

fn bytes_of(item: &impl Item) -> Vec<u8> {
    let mut bytes = Vec::new();
    item.append_to(&mut bytes);
    bytes
}

fn event_ids(out: &mut Writer<'_>) {
    out.section([7, 8].map(|id| v2::EventId { digest: Digest(id) }));
}

fn event_ids_in(checkpoint: &Checkpoint) -> Result<Vec<u128>, Error> {
    let ids = checkpoint.all::<v2::EventId>()?;
    Ok(ids.iter().map(|id| id.digest.0).collect())
}

#[test]
fn a_field_can_be_added_to_a_read() {
    let today: model::Read = v2::Read::take_from(&mut { FIRST_READ }).unwrap().load();
    assert_eq!(today, read());

    let mut later = LaterRead::take_from(&mut { FIRST_READ }).unwrap();
    assert_eq!((later.antenna, later.rssi), (2, Some(-5500)));
    assert!(later.tid.is_none());

    later.tid = Some(Bits(Epc::from_bytes(&[0xE2, 0x80])));
    let two = [bytes_of(&later), FIRST_READ.into()].concat();
    let mut rest = two.as_slice();
    let earlier: model::Read = v2::Read::take_from(&mut rest).unwrap().load();
    assert_eq!((earlier, rest), (read(), FIRST_READ));
}

#[test]
fn a_section_can_be_added_to_a_checkpoint() {
    let older = Checkpoint::of(event_ids);
    assert!(older.all::<LaterSection>().unwrap().is_empty());
    assert_eq!(event_ids_in(&older).unwrap(), [7, 8]);

    let name = Text("stock".into());
    let later = Checkpoint::of(|out| {
        out.section([LaterSection { name }]);
        event_ids(out);
    });
    assert_eq!(later.required::<LaterSection>().unwrap().name.0, "stock");
    assert_eq!(event_ids_in(&later).unwrap(), [7, 8]);
}

#[test]
fn a_newer_version_of_a_section_is_not_taken_for_damage() {
    let text = Text("id".into());
    let later = Checkpoint::of(|out| out.section([IncompatibleEventId { text }]));
    assert!(matches!(event_ids_in(&later), Err(Error::Newer(what)) if what.contains("event-ids")));
}

#[test]
fn working_memory_is_only_for_the_behaviour_and_the_type_that_wrote_it() {
    let large = Vec::from_iter(0..1_000_000u32);
    let checkpoint = Checkpoint::of(|out| out.working_memory("model", 3, &large));
    assert!(checkpoint.working_memory("model", 3) == Some(large));
    assert_eq!(checkpoint.working_memory::<Vec<u32>>("model", 4), None);
    assert_eq!(checkpoint.working_memory::<u32>("model", 3), None);
}

#[test]
fn a_read_with_an_epc_of_any_length_is_stored_exactly() {
    for bits in 0..300 {
        let epc = Epc::from_bits(&[0xB7; 40], bits);
        let (channel, phase) = (Channel::from_label(902.75), Some(Phase(31_416)));
        let read = model::Read {
            epc,
            channel,
            phase,
            ..read()
        };
        let bytes = bytes_of(&v2::Read::save(&read));
        let loaded: model::Read = v2::Read::take_from(&mut bytes.as_slice()).unwrap().load();
        assert_eq!(loaded, read);
    }
}
