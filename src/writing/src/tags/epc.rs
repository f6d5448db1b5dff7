//! Gives a tag a new EPC, and reads it back.

use tagwarden_epc::Epc;
use tagwarden_model::{Bank, Operation, Password, Words};

use super::survey::read_tid;
use super::targeting::{Aim, EPC_WORD, epc_words, masks};
use super::{Cause, Found, Miss, TRIES, Tags, Turn, complete};

const PC_WORD: u16 = 1;
/// The top five bits of the PC are the EPC's length in words.
const LENGTH_SHIFT: u32 = 11;
const MOST_WORDS: usize = 31;
/// The words that hold the scheme and the start of the company prefix.
const HEAD_WORDS: usize = 2;

/// Whether a tag can hold it.
pub(crate) fn check_length(epc: &Epc) -> Result<(), &'static str> {
    match epc.bit_len().is_multiple_of(16) && (1..=MOST_WORDS).contains(&(epc.bit_len() / 16)) {
        true => Ok(()),
        false => Err("an EPC is 1 to 31 whole words, of 4 hex digits each"),
    }
}

impl Tags {
    /// Succeeds once a later inventory has shown the tag with `epc`, whatever the write's own result.
    ///
    /// Half a new EPC and half a blank one can be another tag's EPC. So the head is written last,
    /// and until then the tag is none of ours.
    pub async fn write_epc(
        &self,
        tag: &Found,
        epc: &Epc,
        password: Password,
    ) -> Result<Found, Miss> {
        check_length(epc).map_err(Cause::Impossible)?;
        let mut turn = self.turn(&tag.port).await;
        // A target that is only an EPC no longer matches once the tail is written.
        let is_by_tid = turn.prove(tag).await? == Aim::ByTid;
        let now = match with_tail_of(epc, &tag.epc).filter(|_| !is_by_tid) {
            Some(halfway) => turn.write_verified(tag, &halfway, password).await?,
            None => tag.clone(),
        };
        let written = turn.write_verified(&now, epc, password).await;
        written.map_err(|miss| Miss {
            may_have_changed: miss.may_have_changed || now != *tag,
            ..miss
        })
    }

    /// The tag as it is now, after an attempt to write `epc` whose outcome was lost.
    pub(crate) async fn read_back(
        &self,
        tag: &Found,
        epc: &Epc,
        by_tid: bool,
    ) -> Result<Found, Miss> {
        let aim = if by_tid {
            Aim::ByTid
        } else {
            Aim::ByEpc { with_tid: false }
        };
        let mut turn = self.turn(&tag.port).await;
        turn.read_back(tag, epc, aim, false).await
    }
}

/// `old` with all that follows the head taken from `new`, unless that is one of the two.
fn with_tail_of(new: &Epc, old: &Epc) -> Option<Epc> {
    let mut bytes = old.bytes().to_vec();
    let pairs = bytes.iter_mut().zip(new.bytes());
    (pairs.skip(2 * HEAD_WORDS)).for_each(|(old, new)| *old = *new);
    Some(Epc::from_bytes(&bytes)).filter(|it| it != old && it != new)
}

impl Turn<'_> {
    async fn write_verified(
        &mut self,
        tag: &Found,
        epc: &Epc,
        password: Password,
    ) -> Result<Found, Miss> {
        let (mut now, mut tries) = (tag.clone(), 0);
        loop {
            tries += 1;
            let written = self.write_epc(&now, epc, password).await;
            let (aim, miss) = written.map_err(|miss| Miss {
                may_have_changed: now != *tag,
                ..miss
            })?;
            let was_untouched = miss.as_ref().is_some_and(|it| !it.may_have_changed);
            let is_unaccounted = |it: &Miss| matches!(it.cause, Cause::Stranger | Cause::Reader(_));
            if let Some(miss) = miss
                .clone()
                .filter(|it| aim != Aim::ByTid && is_unaccounted(it))
            {
                return Err(miss);
            }
            if !was_untouched {
                let found = self.read_back(&now, epc, aim, miss.is_none()).await;
                now = found.map_err(|miss| Miss {
                    may_have_changed: true,
                    ..miss
                })?;
            }
            if now.epc == *epc {
                return Ok(now);
            }
            // Without a TID of its own, the tag that shows the old EPC may be the next label.
            let is_known = was_untouched || now.unique_tid().is_some();
            let cause = miss.map_or(Cause::ReadBackAs(now.epc.clone()), |it| it.cause);
            let is_lost_reply = matches!(cause, Cause::Reader(_)) && !was_untouched;
            if !(is_known && tries < TRIES && (cause.is_transient() || is_lost_reply)) {
                return Err(Miss {
                    cause,
                    may_have_changed: !is_known || now != *tag,
                });
            }
        }
    }

    /// An error means that nothing was sent.
    async fn write_epc(
        &mut self,
        tag: &Found,
        epc: &Epc,
        password: Password,
    ) -> Result<(Aim, Option<Miss>), Miss> {
        let (mut first, mut words) = (EPC_WORD, epc_words(epc).0);
        let mut head = HEAD_WORDS.min(words.len());
        if epc.bit_len() != tag.epc.bit_len() {
            let others = self.read_pc(tag).await? & ((1 << LENGTH_SHIFT) - 1);
            words.insert(0, (words.len() as u16) << LENGTH_SHIFT | others);
            (first, head) = (PC_WORD, head + 1);
        }
        let aim = self.aim(tag).await?;
        // Readers that lack TID targets get the plainest request.
        let tail = words.split_off(if aim == Aim::ByTid { head } else { words.len() });
        let writes = [(first + words.len() as u16, tail), (first, words)];
        let writes =
            (writes.into_iter().filter(|(_, words)| !words.is_empty())).map(|(first, words)| {
                Operation::Write {
                    bank: Bank::Epc,
                    first,
                    words: Words(words),
                    password,
                }
            });
        let performed = self.change_once(tag, aim, &Vec::from_iter(writes)).await;
        Ok((aim, performed.miss))
    }

    async fn read_pc(&mut self, tag: &Found) -> Result<u16, Miss> {
        let read = Operation::Read {
            bank: Bank::Epc,
            first: PC_WORD,
            count: 1,
            password: Password::default(),
        };
        let results = self.read(tag, &[read]).await?.into_result()?;
        let pc = results.first().and_then(|words| words.0.first().copied());
        Ok(pc.ok_or(Cause::Impossible("the reader gave no PC word"))?)
    }

    /// Finds `tag` in a fresh inventory, where it may have `epc`, its old one, or some of each.
    /// `has_answered` says that this very tag reported the write as done.
    async fn read_back(
        &mut self,
        tag: &Found,
        epc: &Epc,
        aim: Aim,
        has_answered: bool,
    ) -> Result<Found, Miss> {
        if aim == Aim::ByTid {
            let target = masks(tag.tid.clone(), Words::default());
            let accessed = complete(self.once(target, vec![read_tid()]).await)?;
            let own = accessed.answers.into_iter().find(|answer| {
                answer.results.first().and_then(|it| it.as_ref().ok()) == tag.tid.as_ref()
            });
            if let Some(answer) = own {
                let epc = answer.epc;
                return Ok(Found { epc, ..tag.clone() });
            }
        }
        let mut tags = self.survey_carefully().await?;
        if let Some(own) = tag
            .unique_tid()
            .and_then(|tid| tags.iter().find(|it| it.tid.as_ref() == Some(tid)))
        {
            return Ok(own.clone());
        }
        // Failing a TID that stays the same, the tag is the one that has either EPC.
        tags.retain(|it| it.epc == *epc || it.epc == tag.epc);
        match &tags[..] {
            [only] if only.is_faint => Err(Cause::Gone.into()),
            [only] if only.tid == tag.tid || has_answered && only.epc == *epc => Ok(only.clone()),
            [_, _, ..] if tag.unique_tid().is_none() => Err(Cause::Ambiguous.into()),
            _ => Err(Cause::Gone.into()),
        }
    }
}
