//! Tells the user what could not be used, and counts it.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::rc::Rc;

use ahash::HashMap;
use tagwarden_model::text::Printable;

/// How often one cause is shown. An unknown reader would otherwise get a line for every read.
const MOST_REPEATS: u32 = 3;

/// How many faults are shown in all. Past this, the file itself is wrong rather than its rows.
const MOST_SHOWN: u64 = 1000;

/// A row or JSON object that cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {}", Printable(cause))]
pub struct BadRow {
    /// Where it starts, counted from 1.
    pub line: u64,
    pub cause: String,
}

/// The faults of all the files of one command.
#[derive(Clone)]
pub struct Faults(Rc<Tally>);

struct Tally {
    show: Box<dyn Fn(&str)>,
    total: Cell<u64>,
    shown: Cell<u64>,
    repeats: RefCell<HashMap<String, u32>>,
}

impl Faults {
    /// `show` gets each message as one printable line.
    pub fn new(show: impl Fn(&str) + 'static) -> Self {
        Self(Rc::new(Tally {
            show: Box::new(show),
            total: Cell::default(),
            shown: Cell::default(),
            repeats: RefCell::default(),
        }))
    }

    pub fn in_file(&self, name: impl Display) -> FileFaults {
        FileFaults {
            name: name.to_string().into(),
            tally: Rc::clone(&self.0),
        }
    }

    /// Fails if anything had to be left out.
    pub fn verdict(&self) -> anyhow::Result<()> {
        let (total, shown) = (self.0.total.get(), self.0.shown.get());
        let parts = if total == 1 { "part" } else { "parts" };
        match (total, total - shown) {
            (0, _) => Ok(()),
            (_, 0) => anyhow::bail!("left out {total} bad {parts} of the input, and used the rest"),
            (_, hidden) => anyhow::bail!(
                "left out {total} bad {parts} of the input ({hidden} not shown), and used the rest"
            ),
        }
    }
}

/// Reports against one file.
#[derive(Clone)]
pub struct FileFaults {
    name: Rc<str>,
    tally: Rc<Tally>,
}

impl FileFaults {
    pub fn row(&self, BadRow { line, cause }: BadRow) {
        self.error(format_args!(":{line}"), &cause);
    }

    /// A fault that has no line.
    pub fn file(&self, cause: impl Display) {
        self.error("", &cause.to_string());
    }

    /// A fault at a place in a file that has no lines.
    pub fn at(&self, place: impl Display, cause: &str) {
        self.error(format_args!(": {place}"), cause);
    }

    /// A warning that says where it applies.
    pub fn notice(&self, message: impl Display) {
        self.show(format!("warning: {}: {message}", self.name));
    }

    /// Something that is used, but perhaps not as its writer meant.
    pub fn warn(&self, line: u64, message: impl Display) {
        self.show(format!("warning: {}:{line}: {message}", self.name));
    }

    fn error(&self, place: impl Display, cause: &str) {
        let tally = &self.tally;
        tally.total.update(|total| total + 1);
        if tally.shown.get() == MOST_SHOWN {
            return;
        }
        let mut repeats = tally.repeats.borrow_mut();
        let repeats = repeats.entry(format!("{}{cause}", self.name)).or_default();
        if *repeats < MOST_REPEATS {
            *repeats += 1;
            tally.shown.update(|shown| shown + 1);
            self.show(format!("error: {}{place}: {cause}", self.name));
        }
    }

    fn show(&self, message: String) {
        (self.tally.show)(&Printable(&message).to_string());
    }
}

/// A value in backticks, cut short if it is long.
pub fn quoted(value: &str) -> String {
    const LONGEST: usize = 60;

    match value.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("`{}...`", &value[..end]),
        None => format!("`{value}`"),
    }
}
