//! A rule's expression as a bare tree, which shares nothing with the real parser.

use std::fmt;

use tagwarden_model::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// An operator, the word of an event, a rule's name, a duration, a variable or a filter.
    pub head: String,
    pub args: Vec<Term>,
}

impl Term {
    pub fn new(head: &str, args: Vec<Self>) -> Self {
        Self {
            head: head.into(),
            args,
        }
    }

    pub fn parse(text: &str) -> Self {
        let mut open = vec![Self::new("", Vec::new())];
        for piece in text.split_inclusive(['(', ',', ')']) {
            let word = piece.trim_end_matches(['(', ',', ')']).trim();
            if !word.is_empty() {
                open.push(Self::new(word, Vec::new()));
            }
            let finished = usize::from(!word.is_empty() && !piece.ends_with('('))
                + usize::from(piece.ends_with(')'));
            for _ in 0..finished {
                let term = open.pop().unwrap();
                open.last_mut().unwrap().args.push(term);
            }
        }
        open.remove(0).args.remove(0)
    }

    pub fn duration(&self) -> Option<Span> {
        let is_number = self.head.starts_with(|first: char| first.is_ascii_digit());
        is_number.then(|| self.head.parse().unwrap())
    }

    pub fn is_operator(&self) -> bool {
        [
            "or", "and", "seq", "not", "each", "while", "every", "collect", "tally",
        ]
        .contains(&&*self.head)
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.head == word || self.args.iter().any(|arg| arg.mentions(word))
    }

    /// With `seq` in place of each operator that looks for an absence or keeps a window.
    pub fn monotone(&self) -> Self {
        // A delayed event can undo a crossing, and a schedule goes on after the last event.
        if matches!(&*self.head, "above" | "below" | "schedule") {
            return Self::parse("event(a)");
        }
        if !self.is_operator() {
            return self.clone();
        }
        let operands = self.args.iter().filter(|arg| arg.duration().is_none());
        let mut args: Vec<Self> = operands.map(Self::monotone).collect();
        match &*self.head {
            _ if args.len() == 1 => args.remove(0),
            "or" | "and" => Self::new(&self.head, args),
            _ => Self::new("seq", args),
        }
    }

    /// Each way of replacing one operator by one of its operands, or of dropping an event's field.
    pub fn simpler(&self) -> Vec<Self> {
        let with = |at: usize, arg: Option<Self>| {
            let mut changed = self.clone();
            changed.args.splice(at..=at, arg);
            changed
        };
        if self.head == "event" {
            return (1..self.args.len()).map(|at| with(at, None)).collect();
        }
        let mut simpler = Vec::new();
        for (at, arg) in self.args.iter().enumerate() {
            if self.is_operator() && arg.duration().is_none() {
                simpler.push(arg.clone());
                simpler.extend(arg.simpler().into_iter().map(|arg| with(at, Some(arg))));
            }
        }
        simpler
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<String> = self.args.iter().map(Self::to_string).collect();
        match args.is_empty() {
            true => f.write_str(&self.head),
            false => write!(f, "{}({})", self.head, args.join(", ")),
        }
    }
}
