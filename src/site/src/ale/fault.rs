//! The ways in which a call or a specification can be wrong.

use tagwarden_model::text::suggestion;
use tagwarden_model::worded;

worded! {
    /// The standard's exceptions.
    pub enum Exception {
        DuplicateName = "DuplicateNameException",
        DuplicateSubscription = "DuplicateSubscriptionException",
        SpecValidation = "ECSpecValidationException",
        ImmutableReader = "ImmutableReaderException",
        Implementation = "ImplementationException",
        InUse = "InUseException",
        InvalidUri = "InvalidURIException",
        NoSuchName = "NoSuchNameException",
        NoSuchSubscriber = "NoSuchSubscriberException",
        NonCompositeReader = "NonCompositeReaderException",
        ReaderLoop = "ReaderLoopException",
        Security = "SecurityException",
        Validation = "ValidationException",
        TmSpecValidation = "TMSpecValidationException",
        CcSpecValidation = "CCSpecValidationException",
        EpcCacheSpecValidation = "EPCCacheSpecValidationException",
        AssocTableValidation = "AssocTableValidationException",
        RngValidation = "RNGValidationException",
        InvalidAssocTableEntry = "InvalidAssocTableEntryException",
        InvalidEpc = "InvalidEPCException",
        InvalidPattern = "InvalidPatternException",
        Parameter = "ParameterException",
        ParameterForbidden = "ParameterForbiddenException",
    }
}

impl Exception {
    pub fn because(self, reason: impl Into<String>) -> Fault {
        Fault {
            exception: self,
            reason: reason.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{exception}: {reason}")]
pub struct Fault {
    pub exception: Exception,
    pub reason: String,
}

const LONGEST_NAME: usize = 256;

pub fn check_name(name: &str, exception: Exception) -> Result<(), Fault> {
    if name.is_empty() || name.trim() != name || name.len() > LONGEST_NAME {
        return Err(exception.because(format!(
            "a name must have from 1 to {LONGEST_NAME} bytes, and no space at either end"
        )));
    }
    Ok(())
}

pub fn check_room(taken: usize, most: usize, things: &str) -> Result<(), Fault> {
    if taken >= most {
        return Err(
            Exception::Implementation.because(format!("there can be at most {most} {things}"))
        );
    }
    Ok(())
}

/// One thing that is wrong with a specification.
#[derive(Debug)]
pub struct Flaw {
    /// The position of the report that it is in, if it is in one.
    pub report: Option<usize>,
    /// The configuration key that it is under.
    pub key: &'static str,
    pub message: String,
}

/// Everything that is wrong with a specification, so that its author learns it all at once.
#[derive(Debug, Default)]
pub struct Flaws {
    pub list: Vec<Flaw>,
    /// The report that is being checked.
    pub(super) report: Option<usize>,
}

impl Flaws {
    pub(super) fn add(&mut self, key: &'static str, message: impl Into<String>) {
        self.list.push(Flaw {
            report: self.report,
            key,
            message: message.into(),
        });
    }

    /// The value, or else nothing and one more flaw.
    pub(super) fn keep<T>(&mut self, key: &'static str, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(key, message)).ok()
    }

    pub fn into_result(self) -> Result<(), Fault> {
        /// Enough to work on, and a bound on the size of the answer.
        const MOST: usize = 20;

        if self.list.is_empty() {
            return Ok(());
        }
        let messages: Vec<_> = self
            .list
            .into_iter()
            .take(MOST)
            .map(|flaw| flaw.message)
            .collect();
        Err(Exception::SpecValidation.because(messages.join("; ")))
    }
}

/// Says that `word` names no `kind` of thing, and which of the `known` ones may have been meant.
pub(super) fn unknown<'a>(
    kind: &str,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    match suggestion(word, known) {
        Some(advice) => format!("unknown {kind} `{word}` ({advice})"),
        None => format!("unknown {kind} `{word}`"),
    }
}
