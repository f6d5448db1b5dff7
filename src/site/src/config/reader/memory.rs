//! The `read` key of a `[[reader]]`: the memory to read with every tag.

use std::str::FromStr;

use tagwarden_epc::Tid;
use tagwarden_model::{Bank, Worded};

use super::ReaderProtocol;
use crate::{Item, Table};

/// Gen2's Read command counts its words in one byte.
const MOST_WORDS: u16 = 255;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryToRead {
    pub tid: Option<WordRange>,
    pub user: Option<WordRange>,
    /// The CRC and the PC, which are the words of the EPC bank before the EPC.
    pub pc: bool,
}

/// With a `count` of 0, to the end of the bank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WordRange {
    pub first: u16,
    pub count: u16,
}

impl WordRange {
    /// What `"tid"` stands for.
    pub const TID: Self = Self {
        first: 0,
        count: Tid::WORDS,
    };
}

struct Entry(Bank, WordRange);

impl FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "expected \"tid\" or \"user\", alone or with the first word and a count of words, like \"user:0:4\"";

        let parts: Vec<_> = text.split(':').map(str::trim).collect();
        let bank = Bank::from_word(&parts[0].to_ascii_lowercase()).ok_or(FORM)?;
        let range = match (bank, &parts[1..]) {
            (Bank::Reserved, _) => {
                return Err("the reserved bank holds passwords, which must reach no record".into());
            }
            (Bank::Epc, [] | ["0", "2"]) => WordRange { first: 0, count: 2 },
            (Bank::Epc, _) => {
                return Err(
                    "every read has the EPC already; \"epc\" alone adds the CRC and PC".into(),
                );
            }
            (Bank::Tid, []) => WordRange::TID,
            (Bank::User, []) => WordRange::default(),
            (_, [first, count]) => WordRange {
                first: first.parse().or(Err(FORM))?,
                count: count.parse().or(Err(FORM))?,
            },
            _ => return Err(FORM.into()),
        };
        if range.count > MOST_WORDS {
            return Err(format!("a tag gives at most {MOST_WORDS} words at once"));
        }
        if range.first.checked_add(range.count).is_none() {
            return Err(format!("LLRP reaches no word past {}", u16::MAX));
        }
        Ok(Self(bank, range))
    }
}

pub(super) fn read_memory(table: &Table<'_>) -> MemoryToRead {
    let mut memory = MemoryToRead::default();
    for item in table.get("read").map(Item::one_or_more).unwrap_or_default() {
        let Some(Entry(bank, range)) = item.parse() else {
            continue;
        };
        let slot = match bank {
            Bank::Tid => &mut memory.tid,
            Bank::User => &mut memory.user,
            _ => {
                memory.pc = true;
                continue;
            }
        };
        if slot.replace(range).is_some() {
            item.refuse::<()>(format!(
                "`{bank}` is listed twice; give one range that covers both"
            ));
        }
    }
    memory
}

/// A reader that does not speak LLRP sends the memory that it is set to, which is always taken.
pub(super) fn check_memory(memory: MemoryToRead, protocol: ReaderProtocol, table: &Table<'_>) {
    let is_r700 = protocol == ReaderProtocol::ImpinjIot;
    let is_whole = |range: Option<WordRange>| range.is_some_and(|it| it.count == 0);
    let unasked = match memory {
        _ if protocol == ReaderProtocol::Llrp || memory == MemoryToRead::default() => return,
        _ if !table.has("address") => "tags' memory",
        MemoryToRead { pc: true, .. } => "the CRC and PC",
        _ if is_r700 && (is_whole(memory.tid) || is_whole(memory.user)) => {
            "a bank without a count of words"
        }
        _ => return,
    };
    table.problems().warning(
        table.position("read"),
        format!("the daemon cannot ask this reader for {unasked}"),
        "set it on the reader itself; a TID or user memory that it sends is taken",
    );
}
