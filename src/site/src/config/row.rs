//! `[[row]]`: like tables, written once with `{n}` for what tells them apart.

use toml::Spanned;
use toml::de::{DeArray, DeString, DeTable, DeValue};

use super::Problems;
use super::compose::{Value, copy, elements};

const LONGEST: usize = 1000;

/// For each `n`, the lists of tables that the row stands for.
pub(super) fn expand<'a>(row: &Value<'a>, problems: &Problems) -> Vec<DeTable<'a>> {
    let (DeValue::Table(table), Some(n)) = (row.get_ref(), row.get_ref().get("n")) else {
        problems.error(row.span(), "a row needs its numbers, like `n = \"1..12\"`");
        return Vec::new();
    };
    let numbers = elements(n).iter().flat_map(|it| numbers(it, problems));
    let numbers = Vec::from_iter(numbers.take(LONGEST + 1));
    if numbers.len() > LONGEST {
        problems.error(n.span(), format!("a row has at most {LONGEST} numbers"));
        return Vec::new();
    }
    let is_tables = |(key, value): &(&Spanned<DeString<'_>>, &Value<'_>)| {
        let is_tables = elements(value).iter().all(|it| it.get_ref().is_table());
        if !is_tables && key.get_ref() != "n" {
            let help = "a row holds tables, like `portal = { name = \"door-{n}\", ... }`";
            problems.error_with_help(key.span(), "expected a table here", help);
        }
        is_tables
    };
    let parts = Vec::from_iter(table.iter().filter(is_tables));
    if table.len() == 1 || numbers.is_empty() && elements(n).is_empty() {
        let help = "give it numbers, and tables like `portal = { ... }` or [row.portal]";
        problems.error_with_help(row.span(), "this row makes nothing", help);
    }
    let made_for = |n: i64| {
        let change = |text: Spanned<DeString<'a>>| {
            problems.repeats(text.span());
            let filled =
                fill(text.get_ref(), n).map_err(|cause| problems.error(text.span(), cause));
            Spanned::new(
                text.span(),
                filled.map_or(text.get_ref().clone(), Into::into),
            )
        };
        let list = |&(key, value): &(&Spanned<DeString<'a>>, &Value<'a>)| {
            let tables = DeArray::from_iter(elements(value).iter().map(|it| copy(it, &change)));
            (
                key.clone(),
                Spanned::new(value.span(), DeValue::Array(tables)),
            )
        };
        parts.iter().map(list).collect()
    };
    numbers.into_iter().map(made_for).collect()
}

/// A number, or a range that includes both its ends.
fn numbers(value: &Value<'_>, problems: &Problems) -> impl Iterator<Item = i64> + use<> {
    let number = |text: &str| text.trim().parse::<u32>().ok().map(i64::from);
    let text = match value.get_ref() {
        DeValue::Integer(number) => number.to_string(),
        other => other.as_str().unwrap_or_default().into(),
    };
    let (first, last) = text.split_once("..").unwrap_or((&text, &text));
    let range = (number(first).zip(number(last))).filter(|(first, last)| first <= last);
    if range.is_none() {
        let message = "expected a number or a rising range, like \"1..12\"";
        problems.error(value.span(), message);
    }
    range.into_iter().flat_map(|(first, last)| first..=last)
}

/// Fills in `{n}`, `{n+100}`, `{n-1}` and `{n:02}`. Other braces are for a rule to fill.
fn fill(text: &str, n: i64) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{n") {
        filled += before;
        rest = after;
        if after.starts_with(|next: char| next.is_alphanumeric() || next == '_') {
            filled += "{n";
            continue;
        }
        let gap = after.split_once('}');
        let Some((number, after)) = gap.and_then(|(gap, after)| Some((worked_out(gap, n)?, after)))
        else {
            return Err("expected `{n}`, `{n+100}`, `{n-1}` or, for two digits, `{n:02}`".into());
        };
        filled += &number;
        rest = after;
    }
    Ok(filled + rest)
}

/// From what follows the `n` in braces.
fn worked_out(gap: &str, n: i64) -> Option<String> {
    let gap = gap.replace(' ', "");
    let (offset, width) = gap.split_once(":0").unwrap_or((&gap, "1"));
    let offset = match offset {
        "" => 0,
        _ => Some(offset)
            .filter(|it| it.starts_with(['+', '-']))?
            .parse::<i32>()
            .ok()?,
    };
    let width = usize::from(width.parse::<u8>().ok()?);
    Some(format!("{:0width$}", n + i64::from(offset)))
}
