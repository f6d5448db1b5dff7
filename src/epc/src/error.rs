//! Why a value is not a tag, an identifier or a pattern.

/// How much of a user's text an error repeats.
const QUOTED_CHARACTERS: usize = 40;

/// Why a value is not a tag, an identifier or a pattern. The caller says which value it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the value is empty")]
    Empty,
    #[error("{0:?} is not a hex digit")]
    NotHex(char),
    #[error(
        "{0:?} is not a hex digit, and the value is no EPC URI, GS1 element string, Digital Link or SSCC either"
    )]
    NoForm(char),
    #[error("an EPC has at most 65535 bits")]
    TooLong,
    #[error(
        "a spreadsheet turned this value into the number {0} and lost digits; \
         format the column as text and export it again"
    )]
    Scientific(String),
    #[error(
        "{0} decimal digits are neither an SSCC, which has 18, nor a scanned element string, nor an EPC in hex"
    )]
    StrayDigits(usize),
    #[error("it is a GTIN, which alone names no single item; if it is an EPC, put `0x` before it")]
    BareGtin,
    #[error(
        "it may be an SSCC that has lost its zeros, as a number does; send all 18 digits as text, \
         or put `0x` before an EPC"
    )]
    LostZeros,
    #[error("no GS1 application identifier starts {0:?}")]
    NoAi(String),
    #[error("({0}) must be followed by {1} digits")]
    ElementDigits(String, usize),
    #[error("the header names no scheme")]
    UnknownHeader,
    #[error("there is no scheme {name:?}; try {known}")]
    UnknownScheme { name: String, known: String },
    #[error("{scheme} has the fields {fields}, with dots between them")]
    FieldCount {
        scheme: &'static str,
        fields: String,
    },
    #[error("{scheme} cannot hold this kind of identity ({family})")]
    WrongScheme {
        scheme: &'static str,
        family: &'static str,
    },
    #[error("the {0} is missing; it belongs under ({1})")]
    MissingElement(&'static str, &'static str),
    #[error("({0}) is given twice, with different values")]
    RepeatedElement(&'static str),
    #[error("the {field} {fault}")]
    Field { field: &'static str, fault: Fault },
    #[error("expected {0}")]
    Expected(&'static str),
}

/// What is wrong with one field. It holds no text, so a tag that fails to decode costs no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("is missing")]
    Missing,
    #[error("is cut short")]
    CutShort,
    #[error("must be a number")]
    NotNumber,
    #[error("cannot have leading zeros")]
    LeadingZero,
    #[error("cannot be greater than {0}")]
    Above(u64),
    #[error("must have {wanted} digits, not {found}")]
    Digits { wanted: usize, found: usize },
    #[error("must have {min} to {max} characters, not {found}")]
    Length {
        min: usize,
        max: usize,
        found: usize,
    },
    #[error("cannot contain {0:?}")]
    Character(char),
    #[error("has the check digit {found}, but its other digits give {wanted}")]
    CheckDigit { wanted: char, found: char },
    #[error("{0}")]
    Other(&'static str),
}

impl Fault {
    /// This fault, in the field called `field`.
    pub(super) fn of(self, field: &'static str) -> Error {
        Error::Field { field, fault: self }
    }
}

impl Error {
    pub(super) fn no_ai(text: &str) -> Self {
        Self::NoAi(excerpt(text))
    }

    pub(super) fn unknown_scheme(name: &str, known: impl Iterator<Item = &'static str>) -> Self {
        let name = excerpt(name);
        let known: Vec<_> = known.map(str::to_lowercase).collect();
        let stem = name
            .split(['-', '+'])
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let (alike, others): (Vec<_>, Vec<_>) = known
            .into_iter()
            .partition(|known| known.starts_with(&stem));
        let known = if alike.is_empty() { others } else { alike }.join(", ");
        Self::UnknownScheme { name, known }
    }
}

/// The start of `text`, so that a huge value does not make a huge message.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(QUOTED_CHARACTERS).collect()
}
