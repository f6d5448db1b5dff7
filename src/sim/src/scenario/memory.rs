//! What a scenario says of tags' memory: what they come with, feeders of blank labels, and faults.

use std::sync::Arc;

use tagwarden_epc::{Encoding, Epc, Identifier};
use tagwarden_model::{Lock, Lockable, Name, Password, Words};
use tagwarden_site::{FromItem, Item, Table, position_of};
use toml::Spanned;

use super::values::Keys;
use super::{GPIO_PORTS, Reader};
use crate::chip::Chip;
use crate::faults::{Fault, Faults};

/// How some tags differ from [`Chip::new`].
#[derive(Clone, Debug, Default)]
pub struct Preset {
    pub epc: Option<Epc>,
    tid: Option<Words>,
    user: Option<Words>,
    access_password: Password,
    kill_password: Password,
    pub locks: Vec<(Lockable, Lock)>,
    lacks_fast_id: bool,
    /// No power is enough to change them.
    pub is_unwritable: bool,
}

impl Preset {
    pub fn apply(&self, mut chip: Chip) -> Chip {
        chip.has_fast_id = !self.lacks_fast_id;
        if self.is_unwritable {
            chip.write_margin_db = f64::INFINITY;
        }
        chip = chip.with_passwords(self.access_password, self.kill_password);
        chip = self.tid.iter().cloned().fold(chip, Chip::with_tid);
        chip = self.user.iter().cloned().fold(chip, Chip::with_user);
        (self.locks.iter()).fold(chip, |chip, &(part, lock)| chip.with_lock(part, lock))
    }
}

impl FromItem<'_> for Preset {
    fn from_item(item: Item<'_>) -> Option<Self> {
        let table: Table<'_> = item.read()?;
        let item = |key| table.get::<Item<'_>>(key);
        let password = |key| item(key).and_then(Item::parse).unwrap_or_default();
        let locks = |key, lock| {
            let parts = table.several(key).into_iter().filter_map(Item::word);
            parts.map(move |part| (part, lock))
        };
        Some(Self {
            epc: item("epc").and_then(read_epc),
            tid: item("tid").and_then(Item::parse),
            user: item("user").and_then(|user| match user.read()? {
                "" => Some(Words::default()),
                _ => user.parse(),
            }),
            access_password: password("access_password"),
            kill_password: password("kill_password"),
            locks: (locks("lock", Lock::Lock).chain(locks("permalock", Lock::Permalock))).collect(),
            lacks_fast_id: !table.get("fast_id").unwrap_or(true),
            is_unwritable: false,
        })
    }
}

fn read_epc(item: Item<'_>) -> Option<Epc> {
    let epc = match Identifier::parse(item.read()?).and_then(|it| it.encode(Encoding::default())) {
        Ok(epc) => epc,
        Err(error) => return item.refuse(error.to_string()),
    };
    let words = Words::from_bytes(epc.bytes());
    if words.0.len() > Chip::LONGEST_EPC_WORDS {
        return item.refuse("a tag's EPC has at most 496 bits");
    }
    Some(Epc::from_bytes(&words.to_bytes()))
}

#[derive(Clone, Debug)]
pub struct FeederPlan {
    pub reader: usize,
    pub antenna: u16,
    pub labels: u64,
    /// What they all come with.
    pub epc: Epc,
    pub preset: Arc<Preset>,
    /// The share that cannot be written.
    pub bad: f64,
    /// The reader's outputs that move it on. With none, any does.
    pub lamps: Vec<u16>,
    pub start: f64,
    /// The longest that a label stays.
    pub limit: f64,
    /// From one label's going to the next one's coming.
    pub gap: f64,
}

pub(super) fn read_feeders(root: &Table<'_>, readers: &[Reader]) -> Vec<FeederPlan> {
    let tables = root.list::<Table<'_>>("feeder");
    Vec::from_iter(tables.iter().filter_map(|it| read_feeder(it, readers)))
}

fn read_feeder(table: &Table<'_>, readers: &[Reader]) -> Option<FeederPlan> {
    /// What a roll of labels might leave its maker with.
    const BLANK: [u8; 12] = [0x30, 0x08, 0x33, 0xB2, 0xDD, 0xD9, 0x01, 0x40, 0, 0, 0, 0];

    let port = |item: Item<'_>, last: u16, kind: &str| match item.read()? {
        port if (1..=last).contains(&port) => Some(port),
        _ => item.refuse(format!("the reader's {kind} are numbered from 1 to {last}")),
    };
    let names = readers.iter().map(|reader| &reader.name);
    let reader = (table.require::<Spanned<Name>>("reader"))
        .and_then(|name| position_of(&name, "reader", names, table.problems()));
    let antennas = reader.map_or(u16::MAX, |it| readers[it].antennas.len() as u16);
    let antenna = (table.get("antenna")).map_or(Some(1), |it| port(it, antennas, "antennas"));
    let lamps = table.several("lamps").into_iter();
    let preset: Preset = table.get("memory").unwrap_or_default();
    Some(FeederPlan {
        labels: table.get("labels").unwrap_or(u64::MAX),
        epc: preset.epc.clone().unwrap_or(Epc::from_bytes(&BLANK)),
        preset: Arc::new(preset),
        bad: table.number("bad", 0.0..=1.0).unwrap_or(0.0),
        lamps: Vec::from_iter(lamps.filter_map(|it| port(it, GPIO_PORTS, "outputs"))),
        start: table.seconds("start").unwrap_or(0.0),
        limit: table.seconds("limit").unwrap_or(f64::INFINITY),
        gap: table.seconds("gap").unwrap_or(1.0),
        reader: reader?,
        antenna: antenna?,
    })
}

pub(super) fn read_faults(root: &Table<'_>) -> Faults {
    let mut faults = Faults::default();
    if let Some(table) = root.get::<Table<'_>>("faults") {
        for (kind, key) in Faults::KEYS.into_iter().enumerate() {
            let share = table.number(key, 0.0..=1.0).unwrap_or(0.0);
            faults.set(Fault { kind, share });
        }
    }
    faults
}
