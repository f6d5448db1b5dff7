//! The filters and operations of commands, on one tag.

use std::ops::Range;
use std::slice;

use tagwarden_epc::Epc;
use tagwarden_model::{AccessFailure, Bank, Excerpt, Lock, Lockable, Operation, Password, Words};
use tagwarden_site::ale::Field;
use tagwarden_site::ale::cc::plan::{Command, Data, Filter, PASSWORD, Step};
use tagwarden_site::ale::cc::{OpFailure, Status, TagReport};
use tagwarden_site::ale::field::{Location, Value};

use super::Context;
use crate::issued::write_chosen;
use crate::{Cause, Found, Miss};

const WORD: usize = 16;
/// The most that every reader takes in one operation.
const MOST_WORDS: usize = 32;
const PC_WORD: usize = 1;
const EPC_WORD: usize = 2;
/// The top five bits of the PC are the EPC's length in words.
const LENGTH_SHIFT: u32 = 11;

type Outcome<T> = Result<T, OpFailure>;

pub struct Visit<'a> {
    context: &'a Context,
    /// As it was found, which is how reports and association tables know it.
    found: &'a Found,
    /// As it is now.
    pub tag: Found,
    /// A write of its EPC has failed, and may have left it with any.
    pub is_epc_unknown: bool,
    password: Password,
    /// The operation in hand has done a part of its work.
    has_written: bool,
}

impl<'a> Visit<'a> {
    pub fn new(context: &'a Context, found: &'a Found) -> Self {
        Self {
            context,
            found,
            tag: found.clone(),
            is_epc_unknown: false,
            password: Password::default(),
            has_written: false,
        }
    }

    /// Fails if the tag did not say what it holds.
    pub async fn passes(&self, command: &Command) -> Outcome<bool> {
        for filter in &command.filters {
            let value = match filter.field.value(&self.tag.epc, None) {
                Some(value) => Some(value),
                None => match self.read(filter.field).await {
                    Err(failure) if failure.status == Status::Unchanged => return Err(failure),
                    value => value.ok(),
                },
            };
            if !filter.passes(value.as_ref()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn perform(&mut self, command: &Command) -> TagReport {
        let mut results: Vec<Outcome<Option<String>>> = Vec::new();
        for step in &command.steps {
            results.push(match results.last() {
                Some(Err(_)) => Err(Status::Unchanged.because("an earlier operation failed")),
                _ if step.changes_the_tag() && self.may_have_twin(command) => {
                    Err(Status::NotPossible.because(
                        "the tag has no TID of its own, so another with its EPC may have passed the filter",
                    ))
                }
                _ => self.step(step).await,
            });
        }
        self.password = Password::default();
        let epc = self.found.epc.clone();
        TagReport { epc, results }
    }

    /// Whether a tag that the command's filters exclude could be taken for this one.
    fn may_have_twin(&self, command: &Command) -> bool {
        let needs_memory = |it: &Filter| it.field.value(&self.found.epc, None).is_none();
        self.tag.unique_tid().is_none() && command.filters.iter().any(needs_memory)
    }

    async fn step(&mut self, step: &Step) -> Outcome<Option<String>> {
        match step {
            Step::Read(field) => return Ok(Some(field.show(&self.read(*field).await?))),
            Step::Write(field, data) => return self.write(*field, data).await.map(Some),
            Step::Password(data) => self.present(self.draw_password(data).await?).await?,
            Step::Kill(data) => self.kill(self.draw_password(data).await?).await?,
            Step::Lock(field, lock) => self.lock(*field, *lock).await?,
            Step::Unsupported => return Err(unsupported()),
        }
        Ok(None)
    }

    async fn draw_password(&self, data: &Data) -> Outcome<Password> {
        let value = self.context.stores.draw(PASSWORD, data, &self.found.epc);
        Ok(Password(value.await?.number().unwrap_or_default() as u32))
    }

    async fn operate(&self, operation: Operation) -> Result<Words, Miss> {
        let performed = self.context.tags.perform(&self.tag, &[operation]).await;
        Ok(performed.into_result()?.pop().unwrap_or_default())
    }

    async fn read(&self, field: Field) -> Outcome<Value> {
        let (bank, words) = match field.location {
            Location::Epc => return Ok(Value(self.tag.epc.clone())),
            Location::Variable(_) => return Err(unsupported()),
            Location::Bank(bank) => (bank, 0..0),
            Location::Bits {
                bank,
                offset,
                length,
            } => (bank, offset / WORD..(offset + length).div_ceil(WORD)),
        };
        let first = words.start as u16;
        let words = match words.is_empty() {
            true => self.read_once(bank, words).await?,
            false => Words(self.read_words(bank, words).await?),
        };
        let excerpt = Some(Excerpt { first, words }).filter(|it| !it.words.0.is_empty());
        (excerpt.and_then(|it| field.value_in(&it))).ok_or_else(no_such_memory)
    }

    async fn read_words(&self, bank: Bank, range: Range<usize>) -> Outcome<Vec<u16>> {
        let mut words = Vec::new();
        for first in range.clone().step_by(MOST_WORDS) {
            let part = first..range.end.min(first + MOST_WORDS);
            let read = self.read_once(bank, part.clone()).await?;
            words.extend(read.0.get(..part.len()).ok_or_else(no_such_memory)?);
        }
        Ok(words)
    }

    /// An empty range reads to the end of the bank.
    async fn read_once(&self, bank: Bank, range: Range<usize>) -> Outcome<Words> {
        use AccessFailure::{Overrun, Tag};

        let read = self.operate(Operation::Read {
            bank,
            first: range.start.try_into().map_err(|_| no_such_memory())?,
            count: range.len() as u16,
            password: self.password,
        });
        // LLRP 1.0.1 has one code for all that a tag refuses to read. Only passwords can be hidden.
        read.await.map_err(|miss| match miss.cause {
            Cause::Failed(Tag) | Cause::Denied(Tag) if bank == Bank::Reserved && range.end <= 4 => {
                Status::Permission.because(AccessFailure::Locked)
            }
            Cause::Failed(Overrun | Tag) | Cause::Denied(Tag) => no_such_memory(),
            _ => failure(miss),
        })
    }

    async fn write(&mut self, field: Field, data: &Data) -> Outcome<String> {
        let Context {
            tags,
            stations,
            stores,
            ..
        } = self.context;
        let _stations = match holds_epc(field.location) {
            true => Some(
                (stations.keep_off(&self.tag).await)
                    .map_err(|why| Status::Unchanged.because(why))?,
            ),
            false => None,
        };
        if matches!(data, Data::Cache(_)) {
            // No EPC is spent on a reader that cannot be trusted with it.
            tags.is_targeted_by_tid(&self.tag).await.map_err(failure)?;
        }
        let value = stores.draw(field, data, &self.found.epc).await?;
        self.has_written = false;
        let written = match field.location {
            Location::Epc => self.write_epc(&value.0).await,
            Location::Variable(_) => Err(unsupported()),
            // The tag keeps its own checksum, in the first word.
            Location::Bank(Bank::Epc) => {
                let rest = Value::of(value.bits().skip(WORD));
                self.write_bits(Bank::Epc, WORD, &rest).await
            }
            Location::Bank(bank) => self.write_bits(bank, 0, &value).await,
            Location::Bits { bank, offset, .. } => self.write_bits(bank, offset, &value).await,
        };
        let shown = field.show(&value);
        match written {
            Ok(()) => Ok(shown),
            Err(failure) if self.has_written || failure.status == Status::Unknown => {
                Err(OpFailure {
                    status: Status::Unknown,
                    attempted: Some(shown),
                    ..failure
                })
            }
            Err(failure) if failure.status == Status::FieldNotFound => {
                Err(Status::OutOfRange.because(failure.reason))
            }
            Err(failure) => Err(failure),
        }
    }

    async fn write_epc(&mut self, epc: &Epc) -> Outcome<()> {
        let words = epc.bit_len() / WORD;
        if epc.bit_len() > self.tag.epc.bit_len() {
            self.read_words(Bank::Epc, EPC_WORD..EPC_WORD + words.min(MOST_WORDS))
                .await?;
        }
        // Schemes such as SGTIN-198 end within a word.
        let padded = Epc::from_bytes(&Words::from_bytes(epc.bytes()).to_bytes());
        let Context { tags, stores, .. } = self.context;
        if self.tag.unique_tid().is_none() && padded != self.tag.epc {
            // Later operations could not tell the two apart.
            let in_view = tags.survey(slice::from_ref(&self.tag.port)).await;
            if in_view.map_err(failure)?.iter().any(|it| it.epc == padded) {
                return Err(Status::NotPossible.because("another tag in view has the new EPC"));
            }
        }
        let written = write_chosen(tags, &stores.0, &self.tag, &padded, self.password).await;
        let written = written.map_err(|error| Status::Unchanged.because(error))?;
        self.is_epc_unknown |= written.as_ref().is_err_and(|miss| miss.may_have_changed);
        self.tag = written.map_err(failure)?;
        self.has_written = true;
        Ok(())
    }

    async fn write_bits(&mut self, bank: Bank, offset: usize, value: &Value) -> Outcome<()> {
        let end = offset + value.0.bit_len();
        if end == offset {
            return Err(Status::OutOfRange.because("the value has no bits to write"));
        }
        if bank == Bank::Epc && offset < WORD {
            return Err(Status::NotPossible.because("the tag keeps its own checksum"));
        }
        let range = offset / WORD..end.div_ceil(WORD);
        // Reading first keeps the bits around the field, and finds a bank too short while it is
        // still untouched. A password may be hidden, and is always there.
        let is_aligned = offset.is_multiple_of(WORD) && end.is_multiple_of(WORD);
        let mut words = match bank == Bank::Reserved && is_aligned && range.end <= 4 {
            true => vec![0; range.len()],
            false => self.read_words(bank, range.clone()).await?,
        };
        for (at, bit) in (offset % WORD..).zip(value.bits()) {
            let (word, mask) = (&mut words[at / WORD], 0x8000 >> (at % WORD));
            *word = if bit { *word | mask } else { *word & !mask };
        }
        match bank {
            Bank::Epc => self.write_epc_bank(range, words).await,
            _ => self.write_words(bank, range.start, &words).await,
        }
    }

    /// Whatever changes the EPC goes through [`Self::write_epc`], which keeps track of the tag.
    async fn write_epc_bank(&mut self, range: Range<usize>, words: Vec<u16>) -> Outcome<()> {
        let length = match range.start {
            PC_WORD => usize::from(words[0] >> LENGTH_SHIFT),
            _ => self.tag.epc.bit_len() / WORD,
        };
        let epc_end = EPC_WORD + length;
        let mut bank = vec![0];
        let held = self.read_words(Bank::Epc, PC_WORD..epc_end.max(range.end));
        bank.extend(held.await?);
        let old_pc = bank[PC_WORD];
        bank[range.clone()].copy_from_slice(&words);

        let epc = Epc::from_bytes(&Words(bank[EPC_WORD..epc_end].to_vec()).to_bytes());
        if epc != self.tag.epc {
            self.write_epc(&epc).await?;
        }
        if (old_pc ^ bank[PC_WORD]) & ((1 << LENGTH_SHIFT) - 1) != 0 {
            self.write_words(Bank::Epc, PC_WORD, &[bank[PC_WORD]])
                .await?;
        }
        let beyond = epc_end.max(range.start);
        self.write_words(Bank::Epc, beyond, &bank[beyond..]).await
    }

    async fn write_words(&mut self, bank: Bank, first: usize, words: &[u16]) -> Outcome<()> {
        for (first, words) in (first..).step_by(MOST_WORDS).zip(words.chunks(MOST_WORDS)) {
            let write = self.operate(Operation::Write {
                bank,
                first: first.try_into().map_err(|_| no_such_memory())?,
                words: Words(words.to_vec()),
                password: self.password,
            });
            write.await.map_err(failure)?;
            self.has_written = true;
        }
        // Each operation presents the password afresh, so those that follow need the new one.
        let written = (first..).zip(words).filter(|_| bank == Bank::Reserved);
        for (at, &word) in written {
            let Password(held) = &mut self.password;
            match at.checked_sub(Password::ACCESS_WORD.into()) {
                Some(0) => *held = *held & 0xFFFF | u32::from(word) << WORD,
                Some(1) => *held = *held & !0xFFFF | u32::from(word),
                _ => {}
            }
        }
        Ok(())
    }

    /// A read that any tag allows, unless the password is wrong.
    async fn greet(&self, password: Password) -> Result<Words, Miss> {
        let read = Operation::Read {
            bank: Bank::Epc,
            first: EPC_WORD as u16,
            count: 1,
            password,
        };
        self.operate(read).await
    }

    async fn present(&mut self, password: Password) -> Outcome<()> {
        self.greet(password)
            .await
            .map_err(|miss| match miss.cause {
                Cause::Denied(_) | Cause::Failed(AccessFailure::WrongPassword) => {
                    Status::Password.because(miss)
                }
                _ => failure(miss),
            })?;
        self.password = password;
        Ok(())
    }

    async fn kill(&self, password: Password) -> Outcome<()> {
        if password == Password::default() {
            return Err(Status::Permission.because("no tag is killed by a password of zero"));
        }
        let Err(mut miss) = self.operate(Operation::Kill { password }).await else {
            return Ok(());
        };
        // A wrong password and a lost reply are both silence. A tag that answers has not been killed.
        if miss.may_have_changed && matches!(miss.cause, Cause::Denied(_)) {
            miss.may_have_changed = self.greet(Password::default()).await.is_err();
        }
        Err(failure(miss))
    }

    async fn lock(&self, field: Field, lock: Lock) -> Outcome<()> {
        let password_at = |offset| Location::Bits {
            bank: Bank::Reserved,
            offset,
            length: 32,
        };
        let part = match field.location {
            Location::Epc | Location::Bank(Bank::Epc) => Lockable::Epc,
            Location::Bank(Bank::Tid) => Lockable::Tid,
            Location::Bank(Bank::User) => Lockable::User,
            it if it == password_at(0) => Lockable::KillPassword,
            it if it == password_at(32) => Lockable::AccessPassword,
            _ => return Err(Status::NotPossible.because("a tag locks a whole bank or password")),
        };
        let (locks, password) = (vec![(part, lock)], self.password);
        let locked = self.operate(Operation::Lock { locks, password }).await;
        locked.map(drop).map_err(failure)
    }
}

/// Whether a write there can change the EPC or its length.
fn holds_epc(location: Location) -> bool {
    let flags = EPC_WORD * WORD - LENGTH_SHIFT as usize..=EPC_WORD * WORD;
    let is_flags = matches!(location, Location::Bits { offset, length, .. }
        if flags.contains(&offset) && flags.contains(&(offset + length)));
    location.bank() == Bank::Epc && !is_flags
}

fn failure(miss: Miss) -> OpFailure {
    use AccessFailure::{Locked, NoKillPassword, Overrun, WrongPassword};

    let status = match miss.cause {
        _ if miss.may_have_changed => Status::Unknown,
        Cause::Failed(Locked | WrongPassword | NoKillPassword) => Status::Permission,
        Cause::Denied(_) | Cause::NotWritable(_) => Status::Permission,
        Cause::Failed(Overrun) => Status::FieldNotFound,
        Cause::Impossible(_) | Cause::TargetsIgnored(_) => Status::NotPossible,
        _ => Status::Unchanged,
    };
    status.because(miss)
}

fn no_such_memory() -> OpFailure {
    Status::FieldNotFound.because(AccessFailure::Overrun)
}

fn unsupported() -> OpFailure {
    Status::NotPossible.because("ISO 15962 fields are not supported")
}
