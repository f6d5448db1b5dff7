//! `[[rule]]`: what to detect.

use std::ops::Range;
use std::sync::Arc;

use tagwarden_model::text::closest;
use tagwarden_model::{Name, Relation, Span, worded};

use super::portal::HOW_TO_TELL_DIRECTION;
use super::{ClassId, EpcisContext, PlaceId, Site, Size, Table, named_tables};
use crate::rule::{
    Context, Domain, Draft, Expr, Key, Leaf, Operator, Part, Topic, Vocabulary, family, resolve_all,
};

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Name,
    pub expr: Arc<Expr>,
    pub emit: Emit,
}

worded! {
    pub enum Emit {
        /// Once nothing earlier can still arrive.
        Settled = "settled",
        /// At once as `provisional`, and again when settled.
        Eager = "eager",
    }
}
crate::words!(Emit);

/// A relation between two tags that some rule asks about. `None` is any tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pairing {
    pub relation: Relation,
    pub subject: Option<ClassId>,
    pub other: Option<ClassId>,
}

/// Enough for a quarter of a million tags at once, in about 100 MB.
const DEFAULT_MAX_WAITING: usize = 250_000;

/// For the partial matches of all rules. It grows with a `max_waiting` that is above the default.
const DEFAULT_MEMORY: usize = 200_000_000;

/// `[limits] rule_memory`.
pub(super) fn read_memory(root: &Table<'_>, rules: &[Rule]) -> usize {
    let given = (root.get::<Table<'_>>("limits")).and_then(|it| it.get::<Size>("rule_memory"));
    let caps = rules.iter().map(|rule| rule.expr.limits.max_waiting);
    let largest = caps.filter(|&cap| cap != usize::MAX).max().unwrap_or(0);
    let usual = largest.saturating_mul(DEFAULT_MEMORY / DEFAULT_MAX_WAITING);
    given.map_or(usual.max(DEFAULT_MEMORY), |size| size.0 as usize)
}

/// Fills in the site's rules, and the pairs of classes that they name.
pub(super) fn read_all(root: &Table<'_>, site: &mut Site) {
    let tables = named_tables(root, "rule");
    let drafts: Vec<Draft<'_>> = tables
        .iter()
        .map(|(name, table)| draft(name, table))
        .collect();
    let results = resolve_all(&drafts, &vocabulary(site));
    for (((name, table), draft), resolved) in tables.iter().zip(&drafts).zip(results) {
        let problems = table.problems();
        let in_when = |at: &Range<usize>| {
            locate_in_string(
                &table.document.source.text,
                table.position("when"),
                draft.when.unwrap_or(""),
                at,
            )
        };
        for (key, flaw) in resolved.errors {
            let at = if key == "when" {
                in_when(&flaw.at)
            } else {
                table.position(key)
            };
            problems.add(true, at, flaw.message, flaw.help);
        }
        for flaw in resolved.warnings {
            problems.add(false, in_when(&flaw.at), flaw.message, flaw.help);
        }
        for (at, expr) in &resolved.leaves {
            let Operator::Leaf(leaf) = &expr.operator else {
                continue;
            };
            site.pairs.extend(pairing(leaf, site));
            if let Some((is_error, message)) = lacks_direction(leaf, site) {
                let help = Some(HOW_TO_TELL_DIRECTION.into());
                problems.add(is_error, in_when(at), message, help);
            }
            if let Some((message, help)) = doubt(leaf, expr, site) {
                problems.warning(in_when(at), message, help);
            }
        }
        if site.partition().is_some()
            && resolved
                .expr
                .as_ref()
                .is_some_and(|expr| Key::of(expr).is_empty())
        {
            problems.warning(
                table.position("when"),
                format!(
                    "the rule `{name}` cannot be split, since no variable is in all its events"
                ),
                "partition 1 runs all of it",
            );
        }
        let emit = table.get("emit").unwrap_or(Emit::Settled);
        site.rules.extend(resolved.expr.map(|expr| Rule {
            name: name.clone(),
            expr,
            emit,
        }));
        site.epcis_rules
            .extend(EpcisContext::of_rule(table).map(|context| (name.clone(), context)));
        site.rule_names.push(name.clone());
    }
    site.actions = super::action::read_all(&tables, site);
    site.pairs.sort_unstable();
    site.pairs.dedup();
}

fn draft<'a>(name: &Name, table: &Table<'a>) -> Draft<'a> {
    let max_waiting = table.get("max_waiting").unwrap_or(DEFAULT_MAX_WAITING);
    if max_waiting == 0 {
        table.problems().error(
            table.position("max_waiting"),
            "`max_waiting` must be at least 1",
        );
    }
    Draft {
        name: name.clone(),
        when: table.require("when"),
        // One that cannot be read has been reported, and must not also be called missing.
        within: table
            .get("within")
            .or(table.has("within").then_some(Span::MAX)),
        context: table.get("context").unwrap_or(Context::Sequence),
        max_waiting,
        distinct: table.get("distinct"),
        min_count: table.get("min_count"),
        max_count: table.get("max_count"),
    }
}

fn vocabulary(site: &Site) -> Vocabulary {
    let mut kinds: Vec<Name> = site
        .places
        .iter()
        .filter_map(|place| place.kind.clone())
        .collect();
    kinds.sort();
    kinds.dedup();
    let mut portal_kinds = Vec::from_iter(site.portal_kinds().map(|(_, kind)| kind.clone()));
    portal_kinds.sort();
    portal_kinds.dedup();
    let mut vocabulary = Vocabulary {
        classes: site
            .classes
            .iter()
            .map(|class| class.name.clone())
            .collect(),
        places: site.places.iter().map(|place| place.name.clone()).collect(),
        kinds,
        portal_kinds,
        portals: site
            .portals
            .iter()
            .map(|portal| portal.name.clone())
            .collect(),
        inputs: site
            .readers
            .iter()
            .flat_map(|reader| &reader.inputs)
            .map(|(name, _)| name.clone())
            .collect(),
    };
    if let Some(role) = &site.detector {
        vocabulary.portals.extend_from_slice(&role.portals);
        vocabulary.inputs.extend_from_slice(&role.inputs);
    }
    vocabulary
}

fn pairing(leaf: &Leaf, site: &Site) -> Option<Pairing> {
    let Topic::Pair(relation) = leaf.topic else {
        return None;
    };
    let class_of = |part| match leaf.domain(&part)? {
        Domain::Class(name) => site
            .classes
            .iter()
            .position(|class| class.name == *name)
            .map(ClassId),
        _ => None,
    };
    Some(Pairing {
        relation,
        subject: class_of(Part::Tag),
        other: class_of(Part::OtherTag),
    })
}

/// For a `passed` that asks for a direction where there is none: whether it can never occur, and
/// what to say. A rule over every portal is expected to leave some out.
fn lacks_direction(leaf: &Leaf, site: &Site) -> Option<(bool, String)> {
    let way = (leaf.constant(&Part::Way)).filter(|_| leaf.topic == Topic::Passed)?;
    let (name, domain) = (leaf.constant(&Part::Portal), leaf.domain(&Part::Portal));
    let mut meant = site.portals.iter().filter(|portal| match domain {
        Some(Domain::PortalsOfKind(kind)) => portal.kind.as_ref() == Some(kind),
        Some(_) => true,
        None => name == Some(&portal.name),
    });
    let lacking = &meant.clone().find(|it| !it.tells_direction())?.name;
    let never = meant.all(|it| !it.tells_direction());
    let message = format!("no tag passes `{way}` at `{lacking}`, which cannot tell direction");
    (never || domain != Some(&Domain::Text)).then_some((never, message))
}

/// A warning and its remedy, for a primitive event that this site is unlikely ever to make.
fn doubt(leaf: &Leaf, expr: &Expr, site: &Site) -> Option<(String, String)> {
    match &leaf.topic {
        // A site with no readers gets its events from elsewhere.
        Topic::Place(_) if !site.readers.is_empty() => {
            let name = leaf.constant(&Part::Place)?;
            let place = PlaceId(site.places.iter().position(|place| place.name == *name)?);
            let help = "give it, or a place within it, some `antennas`";
            site.antennas_within(place)
                .is_empty()
                .then(|| (format!("no antenna reads in `{name}`"), help.into()))
        }
        Topic::Pair(Relation::Inside | Relation::Outside) => {
            let Pairing {
                subject: Some(held),
                other: Some(container),
                ..
            } = pairing(leaf, site)?
            else {
                return None;
            };
            let (holder, name) = (site.class(container), &site.class(held).name);
            let help = format!("add `holds = [\"{name}\"]` to the class `{}`", holder.name);
            (!holder.holds.contains(&held))
                .then(|| (format!("`{}` does not hold `{name}`", holder.name), help))
        }
        Topic::Outside(_) => expr
            .variables
            .iter()
            .map(|variable| family(variable))
            .find_map(|field| {
                let class = closest(field, site.classes.iter().map(|class| class.name.as_str()))
                    .filter(|class| *class != field)?;
                Some((
                    format!("the field `{field}` is plain text, and joins no tag"),
                    format!("a field named `{class}` would join the tags of that class"),
                ))
            }),
        _ => None,
    }
}

/// Where `part` of a string's `value` stands in the `file`, given where the `whole` TOML string is.
fn locate_in_string(
    file: &str,
    whole: Range<usize>,
    value: &str,
    part: &Range<usize>,
) -> Range<usize> {
    // The value is the written text less its quotes and backslashes, unless an escape stands for
    // some other character. Then the whole string is pointed at.
    let written = &file[whole.clone()];
    let quotes = if written.starts_with("\"\"\"") || written.starts_with("'''") {
        3
    } else {
        1
    };
    let mut characters = written.char_indices().skip(quotes);
    let mut found = whole.start + quotes..whole.start + quotes;
    for (offset, wanted) in value
        .char_indices()
        .take_while(|(offset, _)| *offset < part.end)
    {
        let Some((at, _)) = characters.find(|(_, next)| *next == wanted) else {
            return whole;
        };
        found.end = whole.start + at + wanted.len_utf8();
        if offset <= part.start {
            found.start = if offset < part.start {
                found.end
            } else {
                whole.start + at
            };
        }
    }
    found
}
