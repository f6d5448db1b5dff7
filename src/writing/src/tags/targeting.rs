//! How to make a reader act on one tag alone.
//!
//! Readers take targets that they do not honour. So on each connection, reads are aimed just beside
//! a tag that is in view, and must leave it alone.

use tagwarden_epc::Epc;
use tagwarden_model::{AccessEnd, Bank, Mask, Words};

use super::survey::read_tid;
use super::{Cause, Found, Miss, Tags, Turn};

pub(super) const EPC_WORD: u16 = 2;
/// How often a tag must be passed over. The first may have been heard before the access began.
const PASSES: u32 = 3;
const MOST_ROUNDS: usize = 10;

/// What the reader has shown on one connection.
#[derive(Clone, Copy)]
pub(super) struct Proof {
    pub connection: u64,
    honours_epcs: bool,
    /// `None` until there has been a tag with a TID to try it on.
    honours_tids: Option<bool>,
}

/// How a tag is targeted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// By a TID that no other tag has, so that an operation is harmless to others whenever it runs.
    ByTid,
    /// By an EPC that no other tag in view has, and by its model if the reader can.
    ByEpc { with_tid: bool },
}

impl Aim {
    pub fn at(self, tag: &Found) -> Vec<Mask> {
        let tid = (tag.tid.clone()).filter(|_| self != Self::ByEpc { with_tid: false });
        masks(tid, epc_words(&tag.epc))
    }
}

pub(super) fn masks(tid: Option<Words>, epc: Words) -> Vec<Mask> {
    let parts = [
        (Bank::Tid, 0, tid.unwrap_or_default()),
        (Bank::Epc, EPC_WORD, epc),
    ];
    let masks = parts.map(|(bank, first, words)| Mask { bank, first, words });
    (masks.into_iter().filter(|it| !it.words.0.is_empty())).collect()
}

pub(super) fn epc_words(epc: &Epc) -> Words {
    Words::from_bytes(epc.bytes())
}

/// The same but for the last word, which a reader that compares only a part would miss.
fn beside(mut words: Words) -> Words {
    let last = words.0.pop().unwrap_or_default();
    words.0.push(!last);
    words
}

impl Tags {
    /// Fails if the tag cannot safely be changed. Otherwise tells whether it is targeted by its TID,
    /// so that a write whose outcome is unknown can have reached no other tag.
    pub(crate) async fn is_targeted_by_tid(&self, tag: &Found) -> Result<bool, Miss> {
        Ok(self.turn(&tag.port).await.prove(tag).await? == Aim::ByTid)
    }
}

impl Turn<'_> {
    /// Comes before every change.
    pub(super) async fn aim(&mut self, tag: &Found) -> Result<Aim, Miss> {
        let aim = self.prove(tag).await?;
        if aim == Aim::ByTid {
            return Ok(aim);
        }
        // A target is only the start of an EPC, so it matches longer ones too.
        let mut matching = self.survey_carefully().await?;
        matching.retain(|it| it.epc.bytes().starts_with(tag.epc.bytes()));
        match &matching[..] {
            [] => Err(Cause::Gone.into()),
            [only] if only.epc == tag.epc && only.tid == tag.tid => Ok(aim),
            [only] if only.is_faint => Err(Cause::Gone.into()),
            [_] => Err(Cause::Stranger.into()),
            _ => Err(Cause::Ambiguous.into()),
        }
    }

    pub(super) async fn prove(&mut self, tag: &Found) -> Result<Aim, Miss> {
        let reader = self.port.reader.clone();
        if !self.host.site().may_write(&reader) {
            return Err(Cause::NotWritable(reader).into());
        }
        let known = (*self.proof).filter(|it| it.honours_tids.is_some() || tag.tid.is_none());
        let proof = match known {
            Some(proof) => proof,
            None => self.try_targets(tag).await?,
        };
        *self.proof = Some(proof);
        let with_tid = proof.honours_tids == Some(true);
        match proof.honours_epcs {
            false => Err(Cause::TargetsIgnored(reader).into()),
            true if with_tid && tag.unique_tid().is_some() => Ok(Aim::ByTid),
            true => Ok(Aim::ByEpc { with_tid }),
        }
    }

    async fn try_targets(&mut self, tag: &Found) -> Result<Proof, Miss> {
        let epc = epc_words(&tag.epc);
        let (honours_epcs, connection) = self.passes_over(tag, None, beside(epc.clone())).await?;
        let mut proof = Proof {
            connection,
            honours_epcs,
            honours_tids: None,
        };
        let Some(tid) = tag.tid.clone() else {
            return Ok(proof);
        };
        let hit = self
            .once(masks(Some(tid.clone()), epc.clone()), vec![read_tid()])
            .await;
        let mut connections = vec![hit.connection];
        proof.honours_tids = Some(match hit.end {
            AccessEnd::Interrupted(why) => return Err(Cause::Reader(why).into()),
            AccessEnd::Complete if !hit.answers.is_empty() => {
                let (is_spared, connection) = self.passes_over(tag, Some(beside(tid)), epc).await?;
                connections.push(connection);
                is_spared
            }
            // Either the reader cannot match a TID, or the tag or the reader has gone.
            _ if self.survey_carefully().await?.contains(tag) => false,
            _ => return Err(Cause::Gone.into()),
        });
        match connections.iter().all(|&it| it == connection) {
            true => Ok(proof),
            false => Err(Cause::Reader("the connection to the reader was replaced".into()).into()),
        }
    }

    /// Whether a target that `tag` does not match leaves it alone, and on which connection.
    async fn passes_over(
        &mut self,
        tag: &Found,
        tid: Option<Words>,
        epc: Words,
    ) -> Result<(bool, u64), Miss> {
        let mut passes = 0;
        for _ in 0..MOST_ROUNDS {
            let accessed = self
                .round(masks(tid.clone(), epc.clone()), vec![read_tid()])
                .await?;
            if accessed.answers.iter().any(|it| it.epc == tag.epc) {
                return Ok((false, accessed.connection));
            }
            let own = accessed
                .passed_over
                .iter()
                .filter(|(epc, _)| *epc == tag.epc);
            passes += own.map(|(_, count)| count).sum::<u32>();
            if passes >= PASSES {
                return Ok((true, accessed.connection));
            }
        }
        Err(Cause::Gone.into())
    }
}
