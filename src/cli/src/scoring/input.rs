//! Reads a truth file, and the records that are to be judged against it.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, anyhow};
use serde_json::Value;
use tagwarden_encoding::cells::split as split_cells;
use tagwarden_ingest::files::{is_comment, parse_time};
use tagwarden_model::{Direction, Worded};

use super::{Claims, Crossing, Passage, Passed};

/// Takes the file as a spreadsheet saves it, with any separator and with titles above the header.
pub fn read_truth(path: &Path) -> anyhow::Result<Vec<Crossing>> {
    let name = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let text = tagwarden_encoding::decode(&bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let mut lines = text.lines().zip(1..);
    let (separator, header) = lines
        .find_map(|(line, _)| read_header(line))
        .with_context(|| {
            format!("{name} has no header with the columns time, portal, direction and epc")
        })?;
    let read = |line: &str| -> anyhow::Result<Option<Crossing>> {
        let (cells, _) = split_cells(line, separator)?;
        if is_comment(line)
            || cells.iter().all(|cell| cell.is_empty())
            || read_header(line).is_some()
        {
            return Ok(None);
        }
        let cell = |key: &str| {
            let column = header.iter().position(|name| name == key)?;
            Some(&**cells.get(column)?).filter(|cell| !cell.is_empty())
        };
        let time = cell("time").context("`time` is missing")?;
        Ok(Some(Crossing {
            passage: read_passage(cell)?,
            time: parse_time(time)
                .map_err(|why| anyhow!("`time` {time:?} {why}"))?
                .0,
            pallet: cell("pallet").map(|_| parse(cell, "pallet")).transpose()?,
        }))
    };
    let rows = lines.map(|(line, number)| read(line).with_context(|| format!("{name}:{number}")));
    rows.filter_map(Result::transpose).collect()
}

/// The separator and the names of the columns, if the line is the header.
fn read_header(line: &str) -> Option<(u8, Vec<String>)> {
    [b',', b';', b'\t', b'|'].into_iter().find_map(|separator| {
        let (cells, _) = split_cells(line, separator).ok()?;
        let names: Vec<String> = cells.iter().map(|name| name.to_lowercase()).collect();
        let has = |wanted: &&str| names.iter().any(|name| name == wanted);
        ["time", "portal", "direction", "epc"]
            .iter()
            .all(has)
            .then_some((separator, names))
    })
}

pub fn read_claims(records: impl Read, name: &str) -> anyhow::Result<Claims> {
    let mut claims = Claims::default();
    let unreadable = || format!("cannot read {name}");
    let text = tagwarden_encoding::transcode(records).with_context(unreadable)?;
    for (line, number) in BufReader::new(text).split(b'\n').zip(1..) {
        let line = line.with_context(unreadable)?;
        let (line, _) = tagwarden_encoding::decode_lines(&line);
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
    let direction = field("direction").map(|word| {
        Direction::from_word(&word.to_lowercase())
            .with_context(|| format!("`direction` is {word:?}, not `in` or `out`"))
    });
    Ok(Passage {
        epc: parse(field, "epc")?,
        portal: parse::<String>(field, "portal")?.into(),
        direction: direction.transpose()?,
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
