//! A reader's configuration in the terms of the LLRP client.

use llrp::client::{Description, MemoryRead, Settings, Trigger};
use llrp::impinj::SearchMode;
use llrp::parameter::*;
use tagwarden_epc::{Mask, Masks, Pattern, Tid};
use tagwarden_model::Level;
use tagwarden_site::{MemoryToRead, Reader, WordRange};

/// Where the EPC starts in its bank, in bits.
const EPC_START: u16 = 32;
/// Each Select takes air time in every round, whatever the reader allows.
const MOST_FILTERS: u16 = 5;

/// A reader that `may_write` gets no filter, since it must hear the blank tags that one would hide.
pub fn settings_of(reader: &Reader, description: &Description, may_write: bool) -> Settings {
    let (radio, mut settings) = (reader.radio.clone(), Settings::default());
    settings.keepalive = reader.keepalive.into();
    settings.catch_up = Some(reader.catch_up.into());
    settings.inputs = reader.inputs.iter().map(|&(_, port)| port).collect();
    settings.antennas = radio.antennas;
    settings.power_dbm = radio.power_dbm;
    settings.antenna_power_dbm = radio.antenna_power_dbm;
    settings.session = Session(radio.session);
    settings.population = radio.population;
    settings.mode = radio.mode;
    settings.hop_table = radio.hop_table;
    settings.channels = radio.channels;
    settings.trigger = radio.trigger.and_then(|wanted| {
        let &(_, port) = (reader.inputs.iter()).find(|(name, _)| *name == wanted.input)?;
        let mut trigger = Trigger::new(port, wanted.level == Level::High);
        trigger.duration = wanted.duration.map(Into::into);
        Some(trigger)
    });
    if let Some(extensions) = settings
        .extensions
        .as_mut()
        .filter(|_| radio.is_single_target)
    {
        extensions.search = SearchMode::SINGLE_TARGET;
    }
    if let Some(extensions) = &mut settings.extensions {
        extensions.tid =
            (reader.read.tid).is_some_and(|it| it.count > 0 && it.first + it.count <= Tid::WORDS);
    }
    settings.extensions.take_if(|_| !radio.extensions);
    settings.memory = memory_reads(reader.read);
    settings.pc = reader.read.pc;
    if !may_write {
        settings.filters = filters(&reader.select, description);
    }
    settings
}

/// The TID comes first, since many chips have no user memory, and a failure ends the reads.
pub(super) fn memory_reads(wanted: MemoryToRead) -> Vec<MemoryRead> {
    let read = |bank, range: WordRange| MemoryRead::new(bank, range.first, range.count);
    let tid = wanted.tid.map(|range| read(MemoryBank::TID, range));
    let user = wanted.user.map(|range| read(MemoryBank::USER, range));
    tid.into_iter().chain(user).collect()
}

fn filters(patterns: &[Pattern], reader: &Description) -> Vec<C1G2Filter> {
    // One that says nothing of its filters may combine two wrongly, and so hide wanted tags.
    let limit = match reader.capabilities.gen2 {
        Some(_) => reader.max_filters().unwrap_or(u16::MAX).min(MOST_FILTERS),
        None => 1,
    };
    let Masks { any, all } = Masks::covering(patterns, limit.into());
    let first = std::iter::once(StateUnawareAction::SELECT_UNSELECT);
    let any = any
        .iter()
        .zip(first.chain(std::iter::repeat(StateUnawareAction::SELECT_KEEP)));
    let all = all
        .iter()
        .map(|mask| (mask, StateUnawareAction::KEEP_UNSELECT));
    any.chain(all).map(filter).collect()
}

fn filter((Mask { offset, bits }, action): (&Mask, StateUnawareAction)) -> C1G2Filter {
    let mask = C1G2TagInventoryMask::default()
        .bank(MemoryBank::EPC)
        .pointer(EPC_START + *offset as u16)
        .mask(BitString::new(bits.bytes(), bits.bit_len() as u16));
    let action = C1G2TagInventoryStateUnawareFilterAction::default().action(action);
    C1G2Filter::default()
        .truncate(Truncate::DO_NOT_TRUNCATE)
        .mask(mask)
        .state_unaware_action(action)
}
