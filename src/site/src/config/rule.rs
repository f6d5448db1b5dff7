//! `[[rule]]`: what to detect.

use std::ops::Range;
use std::sync::Arc;

use tagwarden_model::text::closest;
use tagwarden_model::{Name, Relation, Severity, Span, worded};

use super::portal::HOW_TO_TELL_DIRECTION;
use super::{
    ClassId, EpcisContext, Message, PlaceId, Site, Size, Table, named_tables, position_of,
};
use crate::advice::Adviser;
use crate::rule::{
    Comparison, Context, Domain, Draft, Expr, Key, Leaf, Operator, Part, Side, Topic, Vocabulary,
    family, resolve_all,
};

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Name,
    pub expr: Arc<Expr>,
    pub emit: Emit,
    pub severity: Option<Severity>,
    pub message: Option<Message>,
}

/// A field of an outside event, and the first rule that cannot match the event without it.
#[derive(Clone, Debug)]
pub struct NeededField {
    pub field: Name,
    pub rule: Name,
    /// Whether some rule compares it as a number.
    pub is_number: bool,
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

/// Fills in the site's rules, and what they need of the other stages.
pub(super) fn read_all(root: &Table<'_>, site: &mut Site) {
    let tables = named_tables(root, "rule");
    let drafts: Vec<Draft<'_>> = tables
        .iter()
        .map(|(name, table)| draft(name, table, site))
        .collect();
    let results = resolve_all(&drafts, &vocabulary(site));
    for (((name, table), draft), resolved) in tables.iter().zip(&drafts).zip(results) {
        let problems = table.problems();
        let in_when = |at: &Range<usize>| table.position_within("when", at);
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
            site.counted.extend(counted(leaf, site));
            note_needed_fields(leaf, name, site);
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
        let message = Message::of_rule(table, resolved.expr.as_deref());
        let severity =
            (table.get("severity")).or(table.has("message").then_some(Severity::Warning));
        let cooldown = table.get::<Span>("cooldown").filter(|&it| it > Span::ZERO);
        // Other rules get the expression without the cooldown, which is only for who reads this one.
        let cooled = |expr| match cooldown {
            Some(length) => Expr::node(Operator::Cooldown(length), vec![expr], draft.unbounded()),
            None => expr,
        };
        site.rules.extend(resolved.expr.map(|expr| Rule {
            name: name.clone(),
            expr: cooled(expr),
            emit,
            severity,
            message,
        }));
        site.epcis_rules
            .extend(EpcisContext::of_rule(table).map(|context| (name.clone(), context)));
        site.rule_names.push(name.clone());
    }
    site.actions = super::action::read_all(&tables, site);
    site.pairs.sort_unstable();
    site.pairs.dedup();
    site.counted.sort_unstable();
    site.counted.dedup();
}

fn draft<'a>(name: &Name, table: &Table<'a>, site: &Site) -> Draft<'a> {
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
        during: table.get("during").and_then(|name| {
            let known = site.schedules.iter().map(|it| &it.name);
            let position = position_of(&name, "schedule", known, table.problems())?;
            Some(Arc::clone(&site.schedules[position]))
        }),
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
        readers: site.readers.iter().map(|it| it.name.clone()).collect(),
        schedules: site.schedules.iter().map(|it| it.name.clone()).collect(),
        encoders: site.encoders.iter().map(|it| it.name.clone()).collect(),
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
        adviser: Adviser::default(),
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

fn counted(leaf: &Leaf, site: &Site) -> Vec<(Option<ClassId>, PlaceId)> {
    let Topic::Count(class) = &leaf.topic else {
        return Vec::new();
    };
    let class = (site.classes.iter()).position(|it| Some(&it.name) == class.as_ref());
    let places = site.places.iter().zip(0..);
    let meant = places.filter(|(place, _)| match leaf.domain(&Part::Place) {
        Some(Domain::PlacesOfKind(kind)) => place.kind.as_ref() == Some(kind),
        Some(_) => true,
        None => leaf.constant(&Part::Place) == Some(&place.name),
    });
    meant
        .map(|(_, id)| (class.map(ClassId), PlaceId(id)))
        .collect()
}

fn note_needed_fields(leaf: &Leaf, rule: &Name, site: &mut Site) {
    let Topic::Outside(event) = &leaf.topic else {
        return;
    };
    for field in leaf.fields() {
        let needed = site.needed_fields.entry(event.clone()).or_default();
        let numeric = leaf
            .comparisons
            .iter()
            .filter(|it| !matches!(it.right, Side::Text(_)));
        let is_number = numeric.flat_map(Comparison::fields).any(|it| it == field);
        match needed.iter_mut().find(|it| it.field == *field) {
            Some(known) => known.is_number |= is_number,
            None => needed.push(NeededField {
                field: field.clone(),
                rule: rule.clone(),
                is_number,
            }),
        }
    }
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
        Topic::Place(_) | Topic::Count(_) if !site.readers.is_empty() => {
            let name = leaf.constant(&Part::Place)?;
            let place = PlaceId(site.places.iter().position(|place| place.name == *name)?);
            let help = "give it, or a place within it, some `antennas`";
            site.antennas_within(place)
                .is_empty()
                .then(|| (format!("no antenna reads in `{name}`"), help.into()))
        }
        Topic::Health if site.readers.is_empty() => Some((
            "this site has no reader to watch".into(),
            "put the rule on the daemon that has the readers".into(),
        )),
        Topic::Verdict if site.detector.is_some() && leaf.fields().any(|it| it == "load") => {
            Some((
                "a verdict is relayed without its `load`, so this never matches".into(),
                "put the rule on the edge".into(),
            ))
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
