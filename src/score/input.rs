//! Reads a truth file, and the records that are to be judged against it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::Value;

use super::{Claims, Crossing, Passage, Passed};
use crate::model::{Direction, Worded};

pub fn read_truth(path: &Path) -> anyhow::Result<Vec<Crossing>> {
    let name = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let text = crate::text::decode(&bytes);
    let mut csv = csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let header = csv.headers()?.clone();
    let mut crossings = Vec::new();
    for row in csv.records() {
        let row = row.with_context(|| name.to_string())?;
        let cell = |key: &str| {
            let column = header
                .iter()
                .position(|name| name.eq_ignore_ascii_case(key))?;
            row.get(column).filter(|cell| !cell.is_empty())
        };
        let read = || -> anyhow::Result<Crossing> {
            Ok(Crossing {
                passage: read_passage(cell)?,
                time: parse(cell, "time")?,
                pallet: cell("pallet").map(|_| parse(cell, "pallet")).transpose()?,
            })
        };
        let line = row.position().map_or(0, csv::Position::line);
        crossings.push(read().with_context(|| format!("{name}:{line}"))?);
    }
    Ok(crossings)
}

pub fn read_claims(records: impl Read, name: &str) -> anyhow::Result<Claims> {
    let mut claims = Claims::default();
    let text = std::io::BufReader::new(DecodeReaderBytes::new(records));
    for (line, number) in std::io::BufRead::lines(text).zip(1..) {
        let line = line.with_context(|| format!("cannot read {name}"))?;
        if !line.trim().is_empty() {
            note(&line, &mut claims).with_context(|| format!("{name}:{number}"))?;
        }
    }
    Ok(claims)
}

fn note(line: &str, claims: &mut Claims) -> anyhow::Result<()> {
    let record: Value = serde_json::from_str(line).context("this is not a JSON record")?;
    let field = |key: &str| record[key].as_str();
    match (
        field("type").context("the record has no `type`")?,
        field("event"),
    ) {
        ("event", Some("passed")) => claims.passed.push(Passed {
            passage: read_passage(field)?,
            since: parse(field, "since")?,
            time: parse(field, "time")?,
        }),
        ("event", Some("inside")) if field("other_epc").is_some() => {
            claims
                .packed
                .insert((parse(field, "epc")?, parse(field, "other_epc")?));
        }
        _ => {}
    }
    Ok(())
}

fn read_passage<'a>(field: impl Fn(&str) -> Option<&'a str> + Copy) -> anyhow::Result<Passage> {
    let direction: String = parse(field, "direction")?;
    Ok(Passage {
        epc: parse(field, "epc")?,
        portal: parse(field, "portal")?,
        direction: Direction::from_word(&direction.to_lowercase())
            .with_context(|| format!("`direction` is {direction:?}, not `in` or `out`"))?,
    })
}

fn parse<'a, T: std::str::FromStr<Err: std::fmt::Display>>(
    field: impl Fn(&str) -> Option<&'a str>,
    key: &str,
) -> anyhow::Result<T> {
    let text = field(key).with_context(|| format!("`{key}` is missing"))?;
    text.parse()
        .map_err(|error| anyhow!("`{key}` is {text:?}: {error}"))
}
