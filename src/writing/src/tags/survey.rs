//! Which tags are in view.

use std::collections::BTreeMap;

use tagwarden_epc::{Epc, Tid};
use tagwarden_model::{AccessFailure, Accessed, Bank, Operation, Password, Words};

use super::{Found, Miss, Port, Tags, Turn};

/// The rounds that it takes to trust that a tag is not there.
const CAREFUL_ROUNDS: usize = 3;

pub(super) fn read_tid() -> Operation {
    Operation::Read {
        bank: Bank::Tid,
        first: 0,
        count: Tid::WORDS,
        password: Password::default(),
    }
}

impl Tags {
    /// The tags that answer at these ports within a fifth of a second each, in order of EPC. Those
    /// that share an EPC are told apart by their TIDs.
    pub async fn survey(&self, ports: &[Port]) -> Result<Vec<Found>, Miss> {
        let mut sightings = Sightings::default();
        for port in ports {
            self.turn(port).await.look(&mut sightings).await?;
        }
        Ok(sightings.tags())
    }
}

impl Turn<'_> {
    /// For a decision that rests on what is not in view.
    pub(super) async fn survey_carefully(&mut self) -> Result<Vec<Found>, Miss> {
        let mut sightings = Sightings::default();
        for _ in 0..CAREFUL_ROUNDS {
            self.look(&mut sightings).await?;
        }
        Ok(sightings.tags())
    }

    async fn look(&mut self, sightings: &mut Sightings) -> Result<(), Miss> {
        let accessed = self.round(Vec::new(), vec![read_tid()]).await?;
        sightings.add(&self.port, accessed);
        Ok(())
    }
}

/// What a tag said when it was asked for its TID. One that said nothing comes last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Said {
    Tid(Words),
    TooShort,
    Nothing,
}

#[derive(Default)]
struct Sightings(BTreeMap<(Epc, Said), Port>);

impl Sightings {
    fn add(&mut self, asked: &Port, accessed: Accessed) {
        for answer in accessed.answers {
            let antenna = match (asked.antenna, answer.antenna) {
                (0, heard) => heard,
                (asked, heard) if heard == asked || heard == 0 => asked,
                _ => continue,
            };
            let said = match answer.results.into_iter().next() {
                Some(Ok(tid)) => Said::Tid(tid),
                // LLRP 1.0.1 has no code for an overrun.
                Some(Err(AccessFailure::Overrun | AccessFailure::Tag)) => Said::TooShort,
                _ => Said::Nothing,
            };
            let reader = asked.reader.clone();
            (self.0.entry((answer.epc, said))).or_insert(Port { reader, antenna });
        }
        for (epc, _) in accessed.passed_over {
            self.0.entry((epc, Said::Nothing)).or_insert(asked.clone());
        }
    }

    /// Any tag misses a question now and then, so silence counts only if its EPC gave no answer.
    fn tags(self) -> Vec<Found> {
        let mut tags: Vec<Found> = Vec::new();
        for ((epc, said), port) in self.0 {
            let is_faint = said == Said::Nothing;
            if is_faint && tags.last().is_some_and(|last| last.epc == epc) {
                continue;
            }
            let tid = match said {
                Said::Tid(tid) => Some(tid),
                _ => None,
            };
            tags.push(Found {
                port,
                epc,
                tid,
                is_faint,
            });
        }
        tags
    }
}
