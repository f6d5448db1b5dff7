//! Random cases. Values are few and times are whole seconds, so that ties and boundaries are common.

use fastrand::Rng;
use tagwarden_epc::Epc;
use tagwarden_model::{Event, Fact, OutsideEvent, Relation, Span, Time};

use super::case::{Case, MAX_LATENESS};
use super::oracle::{Oracle, Rule};
use super::term::Term;

const NAMES: [&str; 3] = ["a", "b", "c"];
const FIELDS: [&str; 3] = ["x", "y", "z"];
const VALUES: [&str; 3] = ["p", "q", "r"];
/// As text these are in another order, and two are no numbers.
const NUMBERS: [&str; 8] = ["-2", "9", "9", "10", "10.0", "11", "9 kg", ""];
const PLACES: [&str; 2] = ["east", "west"];
const SHORTEST_WITHIN: i64 = 4;

pub fn case(number: u64) -> Case {
    let mut random = Rng::with_seed(number);
    let mut maker = Maker {
        has_tags: random.u8(..4) == 0,
        values: random.usize(2..=VALUES.len()),
        random,
        rules: Vec::new(),
        parts: Vec::new(),
    };
    for number in 0..maker.random.u8(1..=4) {
        let rule = maker.rule(format!("rule-{number}"));
        maker.rules.push(rule);
    }
    let seconds = maker.random.i64(4..=30);
    let events = (0..maker.random.u8(4..=24))
        .map(|_| maker.event(seconds))
        .collect();
    Case {
        rules: maker.rules,
        events,
    }
}

struct Maker {
    random: Rng,
    /// Whether there are tags as well as outside events.
    has_tags: bool,
    /// How many values a variable can have.
    values: usize,
    rules: Vec<Rule>,
    /// The expressions made so far. Using one again gives the graph something to share.
    parts: Vec<Term>,
}

impl Maker {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    fn rule(&mut self, name: String) -> Rule {
        let depth = self.random.u8(1..=3);
        let when = self.operator(depth);
        let mut rule = Rule {
            name,
            within: Span::from_secs(self.pick(&[SHORTEST_WITHIN, 7, 7, 15])),
            context: self.pick(&["sequence", "conjunction", "duration"]).into(),
            min_count: None,
            max_count: None,
            distinct: None,
            during: self.one_in(8),
            cooldown: self
                .one_in(5)
                .then(|| Span::from_secs(self.random.i64(1..=6))),
            when,
        };
        if let ("collect" | "tally", [.., counted, _]) = (&*rule.when.head, &rule.when.args[..]) {
            let variables = Oracle {
                rules: &self.rules,
                history: &[],
            }
            .binds(counted);
            rule.distinct = self.random.choice(variables).filter(|_| self.one_in(2));
            rule.min_count = self.one_in(4).then(|| self.random.u64(1..=2));
            rule.max_count = self
                .one_in(4)
                .then(|| rule.min_count.unwrap_or(0) + self.random.u64(..2));
        }
        rule
    }

    fn operator(&mut self, depth: u8) -> Term {
        // An operand is `e`, a duration `d`, and a closer, which may be either, `c`.
        let (operator, shape) = self.pick(&[
            ("or", "ee"),
            ("or", "eee"),
            ("and", "ee"),
            ("and", "ee"),
            ("and", "eee"),
            ("seq", "ee"),
            ("seq", "ee"),
            ("seq", "eee"),
            ("not", "eee"),
            ("not", "eed"),
            ("not", "dee"),
            ("each", "eec"),
            ("while", "eee"),
            ("every", "edc"),
            ("collect", "eec"),
            ("tally", "edec"),
        ]);
        let arg = |kind| match kind {
            'd' => self.duration(),
            'c' if self.one_in(3) => self.duration(),
            _ => self.operand(depth - 1),
        };
        let term = Term::new(operator, shape.chars().map(arg).collect());
        self.parts.push(term.clone());
        term
    }

    fn duration(&mut self) -> Term {
        Term::parse(&format!("{}s", self.random.i64(1..=SHORTEST_WITHIN)))
    }

    fn operand(&mut self, depth: u8) -> Term {
        if self.one_in(8)
            && let Some(rule) = self.random.choice(&self.rules)
        {
            Term::parse(&rule.name)
        } else if depth > 0
            && self.one_in(4)
            && let Some(part) = self.random.choice(&self.parts).cloned()
        {
            if self.one_in(2) { part } else { renamed(&part) }
        } else if depth > 0 && self.one_in(2) {
            self.operator(depth)
        } else {
            self.primitive()
        }
    }

    fn primitive(&mut self) -> Term {
        if self.has_tags && !self.one_in(4) {
            let tag = self.pick(&["case:m", "case:n"]);
            let place = self.pick(&["place", PLACES[0], PLACES[1]]);
            let limit = self.random.u8(1..=2);
            return Term::parse(&match self.random.u8(..8) {
                0 => format!("above(case, {place}, {})", limit - 1),
                1 => format!("below(tag, {place}, {limit})"),
                2 => format!("outside({tag}, {place})"),
                _ => format!("inside({tag}, {place})"),
            });
        }
        if self.one_in(16) {
            return Term::parse(&format!(
                "schedule(shift, {})",
                self.pick(&["start", "end"])
            ));
        }
        let fields = self.pick(&[
            "",
            "",
            ", x",
            ", x",
            ", x",
            ", y",
            ", x, y",
            ", y, z",
            ", x, y = \"p\"",
        ]);
        let sign = self.pick(&["<", "<=", ">", ">=", "!="]);
        let test = match self.random.u8(..12) {
            0 | 1 => format!(", kg {sign} {}", self.pick(&["9", "10", "-1"])),
            2 => format!(", kg {sign} most"),
            3 => ", z != \"p\"".into(),
            _ => String::new(),
        };
        Term::parse(&format!("event({}{fields}{test})", self.pick(&NAMES)))
    }

    fn event(&mut self, seconds: i64) -> (Event, Span) {
        let fact = if self.has_tags && !self.one_in(3) {
            let serial = self.random.usize(..self.values);
            let tag: Epc = format!("3054257BF7194E400000000{serial}").parse().unwrap();
            Fact::Place {
                tag,
                relation: self.pick(&[Relation::Inside, Relation::Inside, Relation::Outside]),
                place: self.pick(&PLACES).into(),
            }
        } else {
            let field = |name: &str| {
                let value = self.pick(&VALUES[..self.values]);
                (name.into(), if self.one_in(12) { "" } else { value }.into())
            };
            let mut fields = Vec::from(FIELDS.map(field));
            for name in ["kg", "most"] {
                fields.push((name.into(), self.pick(&NUMBERS).into()));
            }
            Fact::Outside(OutsideEvent::new(self.pick(&NAMES).into(), fields))
        };
        let time = Time::default() + Span::from_secs(self.random.i64(0..seconds));
        let half_seconds = self.random.i64(0..=MAX_LATENESS.millis() / 500);
        (
            Event::exact(time, fact),
            Span::from_millis(500 * half_seconds),
        )
    }
}

/// The same shape with its variables swapped.
fn renamed(term: &Term) -> Term {
    let head = match &*term.head {
        "case:m" => "case:n",
        "case:n" => "case:m",
        "x" => "z",
        "z" => "x",
        other => other,
    };
    Term::new(head, term.args.iter().map(renamed).collect())
}
