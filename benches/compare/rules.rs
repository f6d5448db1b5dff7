//! Searches generated rules for one whose cost grows faster than both its input and its output.
//!
//! Rules are numbered, and `TAGWARDEN_RULES=0..1000` tries others. The engine runs in this process,
//! so that neither files nor JSON dilute what the rules cost.

use std::fs;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use tagwarden_engine::{Arrival, Engine, Input, Outcome};
use tagwarden_model::{Body, Event, Fact, Name, OutsideEvent, Span, Time};
use tagwarden_site::{Site, Source};

use crate::measure::header;
use crate::sensors::ORIGIN_MS;

const USUAL_RULES: Range<u64> = 0..114;

/// The most that the CPU time should grow by, for ten times the input and the output.
const GOAL: f64 = 13.0;

const ROWS: u64 = 4000;
const ROWS_PER_SECOND: u64 = 100;
const WITHIN_SECONDS: u64 = 10;
const LATENESS: Span = Span::from_millis(200);

/// A run takes no more rows once it has made this much, since its output is then all that it shows.
const MOST_OUTPUT: u64 = 400_000;

/// Nor after this much CPU time. It is then judged by the rows that it has taken.
const MOST_SECONDS: f64 = 0.2;

/// Each capital is an operand. A second text holds further settings.
const OPERATORS: [(&str, &str); 19] = [
    ("or(A, B)", ""),
    ("and(A, B)", ""),
    ("seq(A, B)", ""),
    ("not(A, B, C)", ""),
    ("and(A, B, C)", ""),
    ("seq(A, B, C)", ""),
    ("not(A, B, C)", "cooldown = '5s'"),
    ("not(A, B, 5s)", ""),
    ("not(5s, B, C)", ""),
    ("each(A, B, C)", ""),
    ("each(A, B, 5s)", ""),
    ("while(A, B, C)", ""),
    ("every(A, 2s, C)", ""),
    ("collect(A, B, C)", ""),
    ("collect(A, B, 5s)", "max_count = 2"),
    ("collect(A, B, C)", "distinct = 'y'"),
    ("collect(A, B, 5s)", "distinct = 'y'"),
    ("tally(A, 2s, B, C)", ""),
    ("tally(A, 2s, B, 5s)", "distinct = 'x'"),
];
const CONTEXTS: [&str; 3] = ["sequence", "conjunction", "duration"];
const VARIABLES: [&str; 7] = ["", ", x", ", y", ", x, y", ", x", ", y", ", x:other"];

/// How many values a field has.
#[derive(Clone, Copy, Debug)]
enum Values {
    Few,
    /// Each comes about ten times in one `within`.
    Many,
    /// Each comes about once in one `within`.
    Countless,
}

struct Case {
    number: u64,
    /// The operands that are operators are rules of their own, so that their matches are output.
    parts: Vec<String>,
    when: String,
    settings: String,
    values: [Values; 2],
    /// The events' names, in their proportions.
    names: Vec<&'static str>,
}

impl Case {
    /// The operators and contexts go by turns, and the rest by chance.
    fn numbered(number: u64) -> Self {
        let mut random = Rng::with_seed(number);
        let (operator, settings) = OPERATORS[number as usize % OPERATORS.len()];
        let context = CONTEXTS[number as usize / OPERATORS.len() % CONTEXTS.len()];
        loop {
            let (mut when, mut parts, mut names) = (operator.to_owned(), Vec::new(), Vec::new());
            for (capital, name) in [("A", "a"), ("B", "b"), ("C", "c")] {
                if !when.contains(capital) {
                    continue;
                }
                let variables = VARIABLES[random.usize(..VARIABLES.len())];
                let mut operand = format!("event({name}{variables})");
                if random.u8(..6) == 0 {
                    parts.push(format!("seq({operand}, {operand})"));
                    operand = format!("part-{}", parts.len());
                }
                when = when.replace(capital, &operand);
                names.extend([name].repeat([1, 5, 5][random.usize(..3)]));
            }
            let mut values = || [Values::Few, Values::Many, Values::Countless][random.usize(..3)];
            let case = Self {
                number,
                parts,
                when,
                settings: format!("context = '{context}'\n{settings}"),
                values: [values(), values()],
                names,
            };
            if case.site("settled").is_ok() {
                return case;
            }
        }
    }

    fn site(&self, emit: &str) -> Result<Arc<Site>> {
        let rule = |name: &str, when: &str| {
            format!("[[rule]]\nname = '{name}'\nwhen = '{when}'\nwithin = '{WITHIN_SECONDS}s'\n")
        };
        let parts = (self.parts.iter().zip(1..)).map(|(it, n)| rule(&format!("part-{n}"), it));
        let text = format!(
            "ordering.max_lateness = '{LATENESS}'\n{}{}emit = '{emit}'\n{}\n",
            String::from_iter(parts),
            rule("whole", &self.when),
            self.settings
        );
        Ok(Arc::new(Site::from_source(Source::new(
            "generated.toml",
            text,
        ))?))
    }

    /// A quarter of the events are delayed.
    fn arrivals(&self, rows: u64, rows_per_second: u64) -> Vec<Arrival> {
        let mut random = Rng::with_seed(self.number);
        let counts = self.values.map(|values| match values {
            Values::Few => 3,
            Values::Many => rows_per_second * WITHIN_SECONDS / 10,
            Values::Countless => rows_per_second * WITHIN_SECONDS,
        });
        let arrival = |row| {
            let micros = ORIGIN_MS * 1000 + row * 1_000_000 / rows_per_second;
            let time = Time::from_micros(micros as i64);
            let fields = ["x", "y"].into_iter().zip(counts);
            let fields = fields.map(|(field, count)| {
                (
                    Name::new(field),
                    Name::from(random.u64(..count).to_string()),
                )
            });
            let fields = fields.collect();
            let name = self.names[random.usize(..self.names.len())];
            let delay = random.i64(-3 * LATENESS.micros()..LATENESS.micros()).max(0);
            let fact = Fact::Outside(OutsideEvent::new(name.into(), fields));
            Arrival {
                at: time + Span::from_micros(delay),
                input: Input::Event(Event::exact(time, fact).into()),
            }
        };
        let mut arrivals = Vec::from_iter((0..rows).map(arrival));
        arrivals.sort_by_key(|arrival| arrival.at);
        arrivals
    }

    /// The quickest of some runs.
    fn run(&self, emit: &str, (rows, rows_per_second): (u64, u64), runs: u8) -> Result<Work> {
        let (site, mut least) = (self.site(emit)?, None::<Work>);
        for _ in 0..runs {
            let work = Work::of(&site, self.arrivals(rows, rows_per_second))?;
            least = Some(least.filter(|it| it.seconds < work.seconds).unwrap_or(work));
        }
        least.context("nothing was run")
    }
}

#[derive(Clone, Copy)]
struct Work {
    rows: u64,
    /// The detections, and the events behind them.
    output: u64,
    seconds: f64,
}

impl Work {
    fn of(site: &Arc<Site>, arrivals: Vec<Arrival>) -> Result<Self> {
        let (mut engine, mut outcome) = (Engine::new(Arc::clone(site)), Outcome::default());
        let (mut rows, mut output, before) = (0, 0, thread_seconds()?);
        let mut arrivals = arrivals.into_iter();
        for arrival in &mut arrivals {
            if output > MOST_OUTPUT || rows % 500 == 0 && thread_seconds()? - before > MOST_SECONDS
            {
                break;
            }
            engine.handle(arrival, &mut outcome);
            rows += 1;
            for record in outcome.records.drain(..) {
                if let Body::Detection(it) = record.body {
                    output += 1 + it.evidence.len() as u64 + it.evidence_omitted;
                }
            }
        }
        Ok(Self {
            rows,
            output,
            seconds: thread_seconds()? - before,
        })
    }
}

fn thread_seconds() -> Result<f64> {
    // Linux brings the figure up to date when the thread leaves the processor.
    std::thread::sleep(Duration::from_micros(1));
    let figures = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(figures.split(' ').next().unwrap_or("").parse::<f64>()? / 1e9)
}

/// One case, in one way of growing.
struct Growth<'a> {
    case: &'a Case,
    emit: &'static str,
    way: (&'static str, u64),
    rows: f64,
    output: f64,
    cpu: f64,
}

impl<'a> Growth<'a> {
    /// A `way` has the factor on the rows a second.
    fn of(case: &'a Case, emit: &'static str, way: (&'static str, u64), runs: u8) -> Result<Self> {
        let small = case.run(emit, (ROWS, ROWS_PER_SECOND), runs)?;
        let large = case.run(emit, (10 * ROWS, way.1 * ROWS_PER_SECOND), runs)?;
        Ok(Self {
            case,
            emit,
            way,
            rows: large.rows as f64 / small.rows as f64,
            output: large.output as f64 / small.output.max(1) as f64,
            cpu: large.seconds / small.seconds,
        })
    }

    /// How much the CPU time grows for ten times the input or the output, whichever grows more.
    fn score(&self) -> f64 {
        10.0 * self.cpu / self.rows.max(self.output)
    }
}

pub fn compare() -> Result<()> {
    let numbers = match std::env::var("TAGWARDEN_RULES") {
        Ok(range) => {
            let (first, end) = range
                .split_once("..")
                .context("give a range like 0..1000")?;
            first.parse()?..end.parse()?
        }
        Err(_) => USUAL_RULES,
    };
    let cases = Vec::from_iter(numbers.map(Case::numbered));
    for emit in ["settled", "eager"] {
        for way in [("longer", 1), ("denser", 10)] {
            let mut all = Vec::new();
            for case in &cases {
                let growth = Growth::of(case, emit, way, 1)?;
                // A narrow miss may be a slow spell of the machine.
                let is_doubtful = (GOAL..2.0 * GOAL).contains(&growth.score());
                all.push(match is_doubtful {
                    true => Growth::of(case, emit, way, 2)?,
                    false => growth,
                });
            }
            report(all);
        }
    }
    Ok(())
}

fn report(mut all: Vec<Growth<'_>>) {
    const SHOWN: usize = 8;

    all.sort_by(|one, other| other.score().total_cmp(&one.score()));
    let columns = ["Number", "Rule", "Values of x, y", "Run"];
    header(&[columns, ["Rows grow", "Output grows", "CPU grows", "Score"]].concat());
    for growth @ Growth { case, emit, .. } in all.iter().take(SHOWN) {
        println!(
            "| {} | `{}` {}; {} | {:?} | {emit}, {} | {:.1} | {:.1} | {:.1} | {:.1} |",
            case.number,
            case.when,
            case.parts.join(", "),
            case.settings.trim().replace('\n', ", "),
            case.values,
            growth.way.0,
            growth.rows,
            growth.output,
            growth.cpu,
            growth.score()
        );
    }
    println!(
        "\n{} of {} score at most {GOAL}, and the median is {:.1}\n",
        all.iter().filter(|it| it.score() <= GOAL).count(),
        all.len(),
        all.get(all.len() / 2).map_or(0.0, Growth::score)
    );
}
