//! What passes between the reader and one tag: Gen2's Select, and the operations of an AccessSpec.

use fastrand::Rng;
use llrp::Version;
use llrp::parameter::*;
use tagwarden_model::{AccessFailure, Bank, Lock, Lockable, Password, Worded};

use crate::chip::{Chip, Shortfall};
use crate::faults::Faults;

/// The air time of a command and its reply, and what each word adds.
const COMMAND_SECONDS: f64 = 0.002;
const READ_WORD_SECONDS: f64 = 0.000_2;
const WRITE_WORD_SECONDS: f64 = 0.005;

/// Whether a tag takes part in an inventory that has filters. It comes unselected, and in state A.
pub fn is_selected(chip: &Chip, command: &C1G2InventoryCommand) -> bool {
    /// What each action does to the flag of a tag that matches, and of one that does not.
    type Action = [fn(bool) -> bool; 2];
    const ON: fn(bool) -> bool = |_| true;
    const OFF: fn(bool) -> bool = |_| false;
    const KEEP: fn(bool) -> bool = |flag| flag;
    const NEGATE: fn(bool) -> bool = |flag| !flag;
    #[rustfmt::skip]
    const AWARE: [Action; 8] = [
        [ON, OFF], [ON, KEEP], [KEEP, OFF], [NEGATE, KEEP],
        [OFF, ON], [OFF, KEEP], [KEEP, ON], [KEEP, NEGATE],
    ];
    /// The state-aware action that each state-unaware one amounts to.
    const UNAWARE: [usize; 6] = [0, 1, 2, 5, 4, 6];

    // By `FilterTarget`: the selected flag, then whether each session's flag is A.
    let mut flags = [false, true, true, true, true];
    for filter in &command.filters {
        let C1G2TagInventoryMask { pointer, mask, .. } = &filter.mask;
        let (bank, bits) = (bank(filter.mask.bank), (None, mask.as_bytes()));
        let matches = mask.bits() == 0 || chip.has_bits(bank, *pointer, mask.bits(), bits);
        let (flag, action) = match (&filter.state_aware_action, &filter.state_unaware_action) {
            (Some(aware), _) if command.state_aware => (aware.target.0, aware.action.0.into()),
            (_, Some(unaware)) => (0, UNAWARE[usize::from(unaware.action.0)]),
            _ => (0, 0),
        };
        let flag = &mut flags[usize::from(flag)];
        *flag = AWARE[action][usize::from(!matches)](*flag);
    }
    let control = command.singulation.as_ref().filter(|_| command.state_aware);
    match control.and_then(|it| Some((it.session, it.state_aware_action.as_ref()?))) {
        Some((session, query)) => {
            (query.all || flags[0] != query.not_selected)
                && flags[1 + usize::from(session.0)] != query.state_b
        }
        None => flags[0],
    }
}

fn bank(bank: MemoryBank) -> Bank {
    Bank::ALL[usize::from(bank.0)]
}

/// The reader's dealings with a tag that it has singulated.
pub struct Exchange<'a> {
    pub chip: &'a mut Chip,
    /// How much more power reaches the tag than it needs to answer.
    pub spare_db: f64,
    pub version: Version,
    pub faults: Faults,
    pub rng: Rng,
    /// The air time taken so far.
    pub seconds: f64,
}

impl Exchange<'_> {
    /// A tag has sent its EPC already, and any other bank must be read to be compared.
    pub fn satisfies(&mut self, target: &C1G2TargetTag) -> bool {
        let (bank, length) = (bank(target.bank), target.mask.bits());
        if length == 0 {
            return true;
        }
        if bank != Bank::Epc {
            self.spend(0, READ_WORD_SECONDS, length.div_ceil(16).into());
        }
        let bits = (Some(target.mask.as_bytes()), target.data.as_bytes());
        self.chip.has_bits(bank, target.pointer, length, bits) == target.must_match
    }

    /// Stops at the first that fails.
    pub fn perform(&mut self, operations: &[OpSpec]) -> Vec<OpSpecResult> {
        let mut results = Vec::new();
        for operation in operations {
            let Some((result, code)) = self.perform_one(operation) else {
                break;
            };
            results.push(result);
            if code != 0 {
                break;
            }
        }
        results
    }

    pub fn happens(&mut self, share: f64) -> bool {
        self.rng.f64() < share
    }

    /// Gives the result, and its code once more.
    fn perform_one(&mut self, operation: &OpSpec) -> Option<(OpSpecResult, u8)> {
        macro_rules! result {
            ($parameter:ident, $codes:ident, $id:expr, $failure:expr $(, $field:ident = $value:expr)?) => {{
                let code = $failure.map_or($codes::SUCCESS, |it| $codes::of(it, self.version));
                let result = $parameter::default().id($id).result(code)$(.$field($value))?;
                (result.into(), code.0)
            }};
        }
        Some(match operation {
            OpSpec::C1G2Read(read) => {
                let outcome = self.read(read);
                let (failure, data) =
                    (outcome.as_ref().err().copied(), outcome.unwrap_or_default());
                result!(
                    C1G2ReadOpSpecResult,
                    ReadResult,
                    read.id,
                    failure,
                    data = data
                )
            }
            OpSpec::C1G2Write(it) => {
                let (failure, done) = self.write(it.bank, it.pointer, &it.data, it.password);
                result!(
                    C1G2WriteOpSpecResult,
                    WriteResult,
                    it.id,
                    failure,
                    words_written = done
                )
            }
            OpSpec::C1G2BlockWrite(it) => {
                let (failure, done) = self.write(it.bank, it.pointer, &it.data, it.password);
                result!(
                    C1G2BlockWriteOpSpecResult,
                    WriteResult,
                    it.id,
                    failure,
                    words_written = done
                )
            }
            OpSpec::C1G2Lock(lock) => {
                let locks = Vec::from_iter(lock.payloads.iter().map(lock_of));
                let failure = self.change(lock.password, |chip, it| chip.lock(&locks, it));
                result!(C1G2LockOpSpecResult, LockResult, lock.id, failure)
            }
            OpSpec::C1G2Kill(kill) => {
                let failure = self.change(kill.password, Chip::kill);
                result!(C1G2KillOpSpecResult, KillResult, kill.id, failure)
            }
            _ => return None,
        })
    }

    fn read(&mut self, read: &C1G2Read) -> Result<Vec<u16>, AccessFailure> {
        let (first, count) = (read.pointer.into(), read.words.into());
        let words = (self.chip).read(bank(read.bank), first, count, Password(read.password));
        let length = words.as_ref().map_or(0, Vec::len);
        self.spend(read.password, READ_WORD_SECONDS, length);
        if self.chip.is_killed || self.happens(self.faults.failed_reads) {
            return Err(AccessFailure::Silent);
        }
        words
    }

    /// Gives the failure, and how many words the reader knows to be written.
    fn write(
        &mut self,
        to: MemoryBank,
        first: u16,
        words: &[u16],
        password: u32,
    ) -> (Option<AccessFailure>, u16) {
        let shortfall = self.try_write(bank(to), first.into(), words, Password(password));
        let (failure, done) =
            shortfall.map_or_else(|it| (Some(it.0), it.1), |()| (None, words.len()));
        self.spend(password, WRITE_WORD_SECONDS, (done + 1).min(words.len()));
        (failure, done as u16)
    }

    fn try_write(
        &mut self,
        bank: Bank,
        first: usize,
        words: &[u16],
        password: Password,
    ) -> Result<(), Shortfall> {
        self.check_power().map_err(|failure| (failure, 0))?;
        if self.happens(self.faults.failed_writes) {
            let done = self.rng.usize(..words.len());
            self.chip.write(bank, first, &words[..done], password)?;
            return Err(match self.rng.bool() {
                true => (AccessFailure::WeakPower, done),
                // The last word that it wrote may be the one whose reply was lost.
                false => (AccessFailure::Silent, done.saturating_sub(1)),
            });
        }
        self.chip.write(bank, first, words, password)?;
        match self.happens(self.faults.lost_replies) {
            true => Err((AccessFailure::Silent, words.len() - 1)),
            false => Ok(()),
        }
    }

    /// A lock or a kill, which is either done or not.
    fn change(
        &mut self,
        password: u32,
        act: impl FnOnce(&mut Chip, Password) -> Result<(), AccessFailure>,
    ) -> Option<AccessFailure> {
        self.spend(password, WRITE_WORD_SECONDS, 1);
        let silence = |this: &mut Self, share| this.happens(share).then_some(AccessFailure::Silent);
        (self.check_power().err())
            .or_else(|| silence(self, self.faults.failed_writes))
            .or_else(|| act(self.chip, Password(password)).err())
            .or_else(|| silence(self, self.faults.lost_replies))
    }

    fn check_power(&self) -> Result<(), AccessFailure> {
        if self.chip.is_killed {
            Err(AccessFailure::Silent)
        } else if self.spare_db < self.chip.write_margin_db {
            Err(AccessFailure::WeakPower)
        } else {
            Ok(())
        }
    }

    /// A password takes a command of its own.
    fn spend(&mut self, password: u32, each: f64, words: usize) {
        let commands = if password == 0 { 1.0 } else { 2.0 };
        self.seconds += commands * COMMAND_SECONDS + each * words as f64;
    }
}

fn lock_of(payload: &C1G2LockPayload) -> (Lockable, Lock) {
    let lock = match payload.privilege {
        LockPrivilege::READ_WRITE => Lock::Lock,
        LockPrivilege::PERMALOCK => Lock::Permalock,
        LockPrivilege::PERMAUNLOCK => Lock::Permaunlock,
        _ => Lock::Unlock,
    };
    (Lockable::ALL[usize::from(payload.target.0)], lock)
}

/// The result codes of one kind of operation.
trait Codes {
    fn of(failure: AccessFailure, version: Version) -> Self;
}

/// Lists the codes of both versions, then those that 1.1 added. A tag answers nothing to a wrong
/// password, so that is what 1.0.1 reports. Any other failure without a code is the tag's error.
macro_rules! codes {
    ($($codes:ident: $($old:ident = $old_code:ident),*; $($new:ident = $new_code:ident),*;)*) => {$(
        impl Codes for $codes {
            fn of(failure: AccessFailure, version: Version) -> Self {
                let is_new = version == Version::V1_1;
                match failure {
                    $(AccessFailure::$old => Self::$old_code,)*
                    $(AccessFailure::$new if is_new => Self::$new_code,)*
                    AccessFailure::WrongPassword if is_new => Self::INCORRECT_PASSWORD,
                    AccessFailure::WrongPassword | AccessFailure::Silent => Self::NO_RESPONSE,
                    _ => Self::TAG_ERROR,
                }
            }
        }
    )*};
}

codes! {
    ReadResult: ; Overrun = MEMORY_OVERRUN, Locked = MEMORY_LOCKED;
    WriteResult: Overrun = MEMORY_OVERRUN, Locked = MEMORY_LOCKED, WeakPower = INSUFFICIENT_POWER; ;
    LockResult: WeakPower = INSUFFICIENT_POWER; Overrun = MEMORY_OVERRUN, Locked = MEMORY_LOCKED;
    KillResult: NoKillPassword = ZERO_KILL_PASSWORD, WeakPower = INSUFFICIENT_POWER; ;
}
