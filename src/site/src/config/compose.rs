//! Makes one tree of a configuration that has `include`, `[[row]]` or `amends`, before any of it is
//! given a meaning. Every value keeps its position, so errors point at what was written.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeArray, DeString, DeTable, DeValue};

use super::files::File;
use super::{Document, Problems, row};

const MOST_FILES: usize = 1000;

pub(super) type Value<'a> = Spanned<DeValue<'a>>;

/// Adds the files that the document includes, and those that they include.
pub(super) fn gather(document: &mut Document) {
    let mut next = 0;
    while let Some(file) = document.files.all().get(next) {
        next += 1;
        // Its syntax errors are reported when it is parsed for its contents.
        let tree = parse(file, &Problems::default());
        let names = tree.get("include").map_or(&[][..], elements).iter();
        let named = names.map(|it| {
            (
                it.span(),
                it.get_ref().as_str().map(|name| file.resolve(name)),
            )
        });
        for (at, path) in Vec::from_iter(named) {
            let files = document.files.all();
            let bytes = match &path {
                None => Err("expected a file's name in quotes".into()),
                Some(_) if files.len() >= MOST_FILES => {
                    Err(format!("over {MOST_FILES} files are included"))
                }
                Some(path) if files.iter().any(|it| is_same_file(&it.path, path)) => Err(format!(
                    "{} is already part of the configuration",
                    path.display()
                )),
                Some(path) => document.include(path),
            };
            match bytes {
                Ok(bytes) => {
                    let text = tagwarden_encoding::decode(&bytes);
                    document.files.push(path.unwrap_or_default(), text);
                }
                Err(cause) => document.problems.error(at, cause),
            }
        }
    }
}

/// A stored configuration's files may be gone, and only their names can then be compared.
fn is_same_file(one: &std::path::Path, other: &std::path::Path) -> bool {
    one == other
        || one
            .canonicalize()
            .is_ok_and(|one| other.canonicalize().is_ok_and(|it| it == one))
}

/// Reports the file's syntax errors, and returns what could be made of it.
pub(super) fn parse<'a>(file: &'a File, problems: &Problems) -> DeTable<'a> {
    let (tree, errors) = DeTable::parse_recoverable(&file.text);
    let shift = |at: Range<usize>| file.start + at.start..file.start + at.end;
    let mut broken_lines = Vec::new();
    for error in errors {
        // One slip, such as a missing quote, upsets the parser for the rest of its line.
        let at = error.span().unwrap_or(0..0);
        let line = (file.text.bytes().take(at.start))
            .filter(|&byte| byte == b'\n')
            .count();
        if !broken_lines.contains(&line) {
            broken_lines.push(line);
            problems.error(shift(at), error.message());
        }
    }
    copy_table(tree.get_ref(), &|text| {
        Spanned::new(shift(text.span()), text.into_inner())
    })
}

/// Gives a key or a string, with its position, a new form. Other values pass as empty text.
pub(super) type Change<'c, 'a> = &'c dyn Fn(Spanned<DeString<'a>>) -> Spanned<DeString<'a>>;

fn copy_table<'a>(table: &DeTable<'a>, change: Change<'_, 'a>) -> DeTable<'a> {
    (table.iter())
        .map(|(key, value)| (change(key.clone()), copy(value, change)))
        .collect()
}

pub(super) fn copy<'a>(value: &Value<'a>, change: Change<'_, 'a>) -> Value<'a> {
    let text = match value.get_ref() {
        DeValue::String(text) => text.clone(),
        _ => DeString::default(),
    };
    let changed = change(Spanned::new(value.span(), text));
    let at = changed.span();
    let copied = match value.get_ref() {
        DeValue::String(_) => DeValue::String(changed.into_inner()),
        DeValue::Array(values) => {
            DeValue::Array(values.iter().map(|it| copy(it, change)).collect())
        }
        DeValue::Table(table) => DeValue::Table(copy_table(table, change)),
        other => other.clone(),
    };
    Spanned::new(at, copied)
}

/// The elements of a list, or else the value itself.
pub(super) fn elements<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    match value.get_ref() {
        DeValue::Array(values) => values,
        _ => std::slice::from_ref(value),
    }
}

/// One tree from those of the files. Each file's own tables come before those of its rows.
pub(super) fn compose<'a>(trees: Vec<DeTable<'a>>, problems: &Problems) -> DeTable<'a> {
    let mut whole = DeTable::new();
    for mut tree in trees {
        tree.remove("include");
        let rows = tree.remove("row");
        join(&mut whole, tree, true, problems);
        for row in rows.iter().flat_map(elements) {
            for made in row::expand(row, problems) {
                join(&mut whole, made, true, problems);
            }
        }
    }
    for (kind, value) in whole.iter_mut() {
        if let DeValue::Array(entries) = value.get_mut() {
            apply_amendments(kind.get_ref(), entries, problems);
        }
    }
    whole
}

/// Lists of tables at the top are put end to end. Any other key may be set only once.
fn join<'a>(whole: &mut DeTable<'a>, part: DeTable<'a>, is_top: bool, problems: &Problems) {
    for (key, value) in part {
        let Some(earlier) = whole.get_mut(key.get_ref().as_ref()) else {
            whole.insert(key, value);
            continue;
        };
        let earlier_at = earlier.span();
        match (earlier.get_mut(), value.into_inner()) {
            (DeValue::Array(earlier), DeValue::Array(more)) if is_top => {
                more.into_iter().for_each(|it| earlier.push(it));
            }
            (DeValue::Table(earlier), DeValue::Table(more)) => join(earlier, more, false, problems),
            _ => {
                problems.error(
                    key.span(),
                    format!("`{}` is also set elsewhere", key.get_ref()),
                );
                problems.warning(earlier_at, "it is first set here", "only [[tables]] add up");
            }
        }
    }
}

/// Takes out each entry that `amends` another, and sets its keys in that one.
fn apply_amendments(kind: &str, entries: &mut DeArray<'_>, problems: &Problems) {
    let (amendments, mut kept): (Vec<_>, Vec<_>) =
        (entries.iter().cloned()).partition(|it| it.get_ref().get("amends").is_some());
    for amendment in amendments {
        let DeValue::Table(mut changes) = amendment.into_inner() else {
            continue;
        };
        let Some(target) = changes.remove("amends") else {
            continue;
        };
        let Some(name) = target.get_ref().as_str() else {
            problems.error(target.span(), "expected a name in quotes");
            continue;
        };
        let amended = kept.iter_mut().find(|it| name_of(it) == Some(name));
        match amended.map(Spanned::get_mut) {
            Some(DeValue::Table(table)) => overwrite(table, changes),
            _ => {
                let message = format!("there is no {kind} `{name}` to amend");
                let help = problems
                    .adviser
                    .suggestion(name, kept.iter().filter_map(name_of));
                problems.add(true, target.span(), message, help);
            }
        }
    }
    *entries = kept.into_iter().collect();
}

fn name_of<'v>(entry: &'v Value<'_>) -> Option<&'v str> {
    entry.get_ref().get("name")?.get_ref().as_str()
}

fn overwrite<'a>(table: &mut DeTable<'a>, changes: DeTable<'a>) {
    for (key, value) in changes {
        let earlier = table.get_mut(key.get_ref().as_ref()).map(Spanned::get_mut);
        match (earlier, value.get_ref()) {
            (Some(DeValue::Table(earlier)), DeValue::Table(more)) => {
                overwrite(earlier, more.clone())
            }
            _ => drop(table.insert(key, value)),
        }
    }
}
