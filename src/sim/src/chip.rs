//! A Gen2 tag's memory, and what it lets a reader do with it.

use tagwarden_epc::Epc;
use tagwarden_model::{AccessFailure, Bank, Lock, Lockable, Password, Words};

use super::random::derive;

#[derive(Clone, Debug, PartialEq)]
pub struct Chip {
    /// By [`Bank`]. The EPC bank's first word stands for the CRC, which is worked out when read.
    banks: [Vec<u16>; 4],
    /// By [`Lockable`].
    locks: [Lock; 5],
    /// Whether it sends its TID with its EPC to an Impinj that asks.
    pub has_fast_id: bool,
    /// How much more power it needs to change than to answer.
    pub write_margin_db: f64,
    pub is_killed: bool,
    /// What its EPC was before each write that changed it, whole or half done.
    pub former_epcs: Vec<Epc>,
    /// How many writes, locks and kills have taken any effect.
    pub changes: u64,
}

/// A write that failed, and how many words it had written by then.
pub type Shortfall = (AccessFailure, usize);

const PC_WORD: usize = 1;
const EPC_WORD: usize = 2;
/// The top five bits of the protocol control word count the EPC's words.
const LENGTH_SHIFT: u16 = 11;

impl Chip {
    pub const LONGEST_EPC_WORDS: usize = 31;

    /// Like a Monza 4QT: room for 128 bits of EPC, 32 words of user memory, no passwords, and a
    /// permalocked TID that ends in the low 48 bits of `serial`, which also decides its user memory.
    pub fn new(serial: u64, epc: &Epc) -> Self {
        const USUAL_EPC_WORDS: usize = 8;
        const USER_WORDS: u64 = 32;

        let mut epc = Words::from_bytes(epc.bytes()).0;
        epc.truncate(Self::LONGEST_EPC_WORDS);
        let mut epc_bank = [&[0, (epc.len() as u16) << LENGTH_SHIFT], &epc[..]].concat();
        epc_bank.resize(EPC_WORD + epc.len().max(USUAL_EPC_WORDS), 0);
        let [high, middle, low] = [32, 16, 0].map(|shift| (serial >> shift) as u16);
        let tid = vec![0xE280, 0x1105, 0x2000, high, middle, low];
        let user = (0..USER_WORDS).map(|word| derive(serial, word) as u16);
        let mut locks = [Lock::Unlock; 5];
        locks[Lockable::Tid as usize] = Lock::Permalock;
        Self {
            banks: [vec![0; 4], epc_bank, tid, user.collect()],
            locks,
            has_fast_id: true,
            write_margin_db: 3.0,
            is_killed: false,
            former_epcs: Vec::new(),
            changes: 0,
        }
    }

    pub fn with_tid(mut self, tid: Words) -> Self {
        self.banks[Bank::Tid as usize] = tid.0;
        self
    }

    /// The bank is as long as `user`.
    pub fn with_user(mut self, user: Words) -> Self {
        self.banks[Bank::User as usize] = user.0;
        self
    }

    /// Has room for an EPC of `words`, or for the one that it holds.
    pub fn with_epc_room(mut self, words: usize) -> Self {
        let length = EPC_WORD + words.max(self.epc_words().len());
        self.banks[Bank::Epc as usize].resize(length, 0);
        self
    }

    pub fn with_passwords(mut self, access: Password, kill: Password) -> Self {
        self.banks[Bank::Reserved as usize] = [kill.words().0, access.words().0].concat();
        self
    }

    pub fn with_lock(mut self, part: Lockable, lock: Lock) -> Self {
        self.locks[part as usize] = lock;
        self
    }

    /// Makes it an older chip, whose TID names only its maker and model, and which lacks FastID.
    pub fn shorten_tid(&mut self) {
        self.banks[Bank::Tid as usize] = vec![0xE200, 0x1050];
        self.has_fast_id = false;
    }

    pub fn epc(&self) -> Epc {
        Epc::from_bytes(&Words(self.epc_words().into()).to_bytes())
    }

    pub fn pc(&self) -> u16 {
        self.banks[Bank::Epc as usize][PC_WORD]
    }

    /// Gen2's CRC-16 of the PC and the EPC.
    pub fn crc(&self) -> u16 {
        let shift = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x1021);
        let words = [self.pc()].into_iter().chain(self.epc_words().to_vec());
        !words.fold(0xFFFF, |crc, word| (0..16).fold(crc ^ word, shift))
    }

    /// All of a bank, whatever its locks.
    pub fn bank(&self, bank: Bank) -> Words {
        let mut words = self.banks[bank as usize].clone();
        if bank == Bank::Epc {
            words[0] = self.crc();
        }
        Words(words)
    }

    pub fn lock_of(&self, part: Lockable) -> Lock {
        self.locks[part as usize]
    }

    pub fn access_password(&self) -> Password {
        self.password_at(Password::ACCESS_WORD)
    }

    pub fn kill_password(&self) -> Password {
        self.password_at(Password::KILL_WORD)
    }

    /// Whether the bits from `pointer` on are `data` wherever `mask` has ones. Bits that it lacks
    /// or may not show are not.
    pub(crate) fn has_bits(
        &self,
        bank: Bank,
        pointer: u16,
        length: u16,
        (mask, data): (Option<&[u8]>, &[u8]),
    ) -> bool {
        let (pointer, length) = (usize::from(pointer), usize::from(length));
        let (first, end) = (pointer / 16, (pointer + length).div_ceil(16));
        let Ok(words) = self.read(bank, first, end - first, Password::default()) else {
            return false;
        };
        let bit = |bytes: &[u8], at: usize| bytes[at / 8] >> (7 - at % 8) & 1 == 1;
        let held = Words(words).to_bytes();
        (0..length)
            .filter(|&at| mask.is_none_or(|mask| bit(mask, at)))
            .all(|at| bit(&held, pointer % 16 + at) == bit(data, at))
    }

    /// A `count` of 0 reads to the end of the bank.
    pub(crate) fn read(
        &self,
        bank: Bank,
        first: usize,
        count: usize,
        password: Password,
    ) -> Result<Vec<u16>, AccessFailure> {
        let is_secured = self.admit(password)?;
        let Words(all) = self.bank(bank);
        let end = if count == 0 { all.len() } else { first + count };
        let words = all.get(first..end).filter(|words| !words.is_empty());
        let words = words.ok_or(AccessFailure::Overrun)?;
        // Locks keep only passwords from being read.
        if bank == Bank::Reserved {
            (first..end).try_for_each(|word| self.check_lock(bank, word, is_secured))?;
        }
        Ok(words.into())
    }

    /// Words are written one at a time, so those before a failure stay written.
    pub(crate) fn write(
        &mut self,
        bank: Bank,
        first: usize,
        words: &[u16],
        password: Password,
    ) -> Result<(), Shortfall> {
        let is_secured = self.admit(password).map_err(|failure| (failure, 0))?;
        let before = self.epc();
        let outcome = words.iter().enumerate().try_for_each(|(done, &word)| {
            (self.write_word(bank, first + done, word, is_secured)).map_err(|it| (it, done))
        });
        self.changes += u64::from(outcome.err().map_or(words.len(), |it| it.1) > 0);
        if self.epc() != before {
            self.former_epcs.push(before);
        }
        outcome
    }

    /// Either all of the locks are set, or none.
    pub(crate) fn lock(
        &mut self,
        locks: &[(Lockable, Lock)],
        password: Password,
    ) -> Result<(), AccessFailure> {
        if !self.admit(password)? {
            return Err(AccessFailure::Silent);
        }
        for &(part, lock) in locks {
            let was = self.lock_of(part);
            if part == Lockable::User && self.banks[Bank::User as usize].is_empty() {
                return Err(AccessFailure::Overrun);
            } else if matches!(was, Lock::Permalock | Lock::Permaunlock) && lock != was {
                return Err(AccessFailure::Locked);
            }
        }
        for &(part, lock) in locks {
            self.locks[part as usize] = lock;
        }
        self.changes += 1;
        Ok(())
    }

    pub(crate) fn kill(&mut self, password: Password) -> Result<(), AccessFailure> {
        if self.kill_password().0 == 0 || password.0 == 0 {
            return Err(AccessFailure::NoKillPassword);
        } else if password != self.kill_password() {
            return Err(AccessFailure::WrongPassword);
        }
        self.is_killed = true;
        self.changes += 1;
        Ok(())
    }

    /// Whether it enters the secured state. A reader sends any password but zero, and a tag
    /// refuses a wrong one even if it has none itself.
    fn admit(&self, password: Password) -> Result<bool, AccessFailure> {
        match password {
            _ if password == self.access_password() => Ok(true),
            Password(0) => Ok(false),
            _ => Err(AccessFailure::WrongPassword),
        }
    }

    fn write_word(
        &mut self,
        bank: Bank,
        at: usize,
        word: u16,
        is_secured: bool,
    ) -> Result<(), AccessFailure> {
        let length = self.banks[bank as usize].len();
        if at >= length {
            return Err(AccessFailure::Overrun);
        }
        self.check_lock(bank, at, is_secured)?;
        match (bank, at) {
            (Bank::Epc, 0) => return Err(AccessFailure::Tag),
            (Bank::Epc, PC_WORD) if EPC_WORD + usize::from(word >> LENGTH_SHIFT) > length => {
                return Err(AccessFailure::Overrun);
            }
            _ => self.banks[bank as usize][at] = word,
        }
        Ok(())
    }

    fn check_lock(&self, bank: Bank, word: usize, is_secured: bool) -> Result<(), AccessFailure> {
        let part = match bank {
            Bank::Reserved if word < Password::ACCESS_WORD.into() => Lockable::KillPassword,
            Bank::Reserved => Lockable::AccessPassword,
            Bank::Epc => Lockable::Epc,
            Bank::Tid => Lockable::Tid,
            Bank::User => Lockable::User,
        };
        match self.lock_of(part) {
            Lock::Unlock | Lock::Permaunlock => Ok(()),
            Lock::Lock if is_secured => Ok(()),
            Lock::Lock | Lock::Permalock => Err(AccessFailure::Locked),
        }
    }

    fn epc_words(&self) -> &[u16] {
        &self.banks[Bank::Epc as usize][EPC_WORD..][..usize::from(self.pc() >> LENGTH_SHIFT)]
    }

    fn password_at(&self, word: u16) -> Password {
        let words = &self.banks[Bank::Reserved as usize][word.into()..];
        Password(u32::from(words[0]) << 16 | u32::from(words[1]))
    }
}

/// The chips that have been changed, by serial. Any other is made when it is needed, so tags that
/// are only read take no room.
#[derive(Clone, Debug, Default)]
pub struct Changed(ahash::HashMap<u64, Chip>);

impl Changed {
    pub fn with<T>(
        &mut self,
        serial: u64,
        fresh: impl FnOnce() -> Chip,
        act: impl FnOnce(&mut Chip) -> T,
    ) -> T {
        let mut chip = self.take(serial).unwrap_or_else(fresh);
        let outcome = act(&mut chip);
        if chip.changes > 0 {
            self.0.insert(serial, chip);
        }
        outcome
    }

    pub fn take(&mut self, serial: u64) -> Option<Chip> {
        self.0.remove(&serial)
    }

    /// What a tag that was made with `epc` answers now, unless it is dead.
    pub fn epc(&self, serial: u64, epc: Epc) -> Option<Epc> {
        match self.0.get(&serial) {
            None => Some(epc),
            Some(chip) => (!chip.is_killed).then(|| chip.epc()),
        }
    }
}
