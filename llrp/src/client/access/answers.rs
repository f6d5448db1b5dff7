//! Gathers one access's results from the reports.

use std::collections::BTreeMap;

use super::types::changes_the_tag;
use super::{Access, AccessEnd, Accessed, Answer};
use crate::parameter::BitString;
use crate::{Failure, TagRead};

/// An access ends early with this many answers, or tags passed over. As many again may be on
/// their way by then.
const ENOUGH: usize = 10_000;

#[derive(Debug, Default)]
pub(super) struct Answers {
    first_id: u16,
    /// For each operation, whether it changes the tag.
    changes: Vec<bool>,
    answers: Vec<Answer>,
    passed_over: BTreeMap<(Vec<u8>, u16), u32>,
    has_overflowed: bool,
}

impl Answers {
    pub fn new(access: &Access, first_id: u16) -> Self {
        Self {
            first_id,
            changes: access.operations.iter().map(changes_the_tag).collect(),
            ..Self::default()
        }
    }

    /// Takes the results that are this access's, and says whether there were any. One record may
    /// hold several runs of the operations, and one run may be spread over several records.
    pub fn take(&mut self, tag: &TagRead<'_>) -> bool {
        let mut has_any = false;
        for result in tag.results() {
            let index = usize::from(result.id.wrapping_sub(self.first_id));
            if index >= self.changes.len() {
                continue;
            }
            has_any = true;
            let goes_on =
                |last: &Answer| last.results.len() <= index && last.epc.as_bytes() == tag.epc;
            if !self.answers.last().is_some_and(goes_on) {
                if self.answers.len() == 2 * ENOUGH {
                    self.has_overflowed = true;
                    break;
                }
                self.answers.push(Answer {
                    epc: BitString::new(tag.epc, tag.epc_bits),
                    antenna: tag.antenna,
                    rssi: tag.rssi(),
                    results: Vec::new(),
                });
            }
            if let Some(Answer { results, .. }) = self.answers.last_mut() {
                results.resize(index, Err(Failure::NoResponse));
                results.push(result.outcome.map(words));
            }
        }
        has_any
    }

    pub fn pass_over(&mut self, tag: &TagRead<'_>) {
        let key = (tag.epc.to_vec(), tag.epc_bits);
        let count = self.passed_over.entry(key).or_default();
        *count = count.saturating_add(tag.seen_count.unwrap_or(1).max(1).into());
    }

    pub fn is_empty(&self) -> bool {
        self.answers.is_empty()
    }

    /// Whether the operations have run to their end on some tag.
    pub fn has_whole_answer(&self) -> bool {
        let first = self.answers.first();
        first.is_some_and(|it| it.results.len() == self.changes.len() || has_failure(it))
    }

    pub fn is_full(&self) -> bool {
        self.answers.len().max(self.passed_over.len()) >= ENOUGH
    }

    pub fn finish(mut self, end: AccessEnd) -> Accessed {
        for answer in &mut self.answers {
            if answer.results.len() < self.changes.len() && !has_failure(answer) {
                answer.results.push(Err(Failure::NoResponse));
            }
            let results = &mut answer.results;
            if let Some(failed) = results.iter().position(Result::is_err)
                && !self.changes[failed + 1..results.len()].contains(&true)
            {
                results.truncate(failed + 1);
            }
        }
        let passed_over = self.passed_over.into_iter();
        let passed_over =
            passed_over.map(|((epc, bits), count)| (BitString::new(&epc, bits), count));
        Accessed {
            answers: self.answers,
            passed_over: passed_over.collect(),
            end: match self.has_overflowed {
                true => AccessEnd::Interrupted("too many tags answered"),
                false => end,
            },
        }
    }
}

fn has_failure(answer: &Answer) -> bool {
    answer.results.iter().any(Result::is_err)
}

fn words(bytes: &[u8]) -> Vec<u16> {
    let (pairs, _) = bytes.as_chunks();
    pairs.iter().copied().map(u16::from_be_bytes).collect()
}
