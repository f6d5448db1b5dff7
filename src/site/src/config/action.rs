//! A rule's `set`: the lamp, horn or diverter that its matches drive.

use std::collections::BTreeSet;
use std::ops::Range;

use tagwarden_model::text::suggestion;
use tagwarden_model::{Name, Span, Spot};
use toml::Spanned;
use toml::de::DeValue;

use super::Template;
use super::{Emit, FromItem, Item, Problems, Rule, Site, Table, position_of};
use crate::rule::{Domain, Expr, Leaf, Operator, Part, Topic};

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub rule: Name,
    pub output: Template,
    pub lasts: Lasts,
    /// From the end of the match. With none, the output is set as the record is made.
    pub after: Option<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lasts {
    For(Span),
    /// Any one of them releases the output.
    Until(Vec<Release>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub rule: Name,
    /// The variables that both rules bind, and so must agree on.
    pub shared: Vec<Shared>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shared {
    pub variable: Name,
    pub is_tag: bool,
}

/// The values that a variable can take.
enum Values {
    Names(BTreeSet<Name>),
    Tags,
    /// Whatever an outside event says.
    Text,
}

/// Reads the `set` of each of the `[[rule]]` tables, once the site has its rules.
pub(super) fn read_all(tables: &[(Name, Table<'_>)], site: &Site) -> Vec<Action> {
    let read = |(name, table): &(Name, Table<'_>)| read(&table.get("set")?, name, site);
    tables.iter().filter_map(read).collect()
}

fn read(set: &Table<'_>, name: &Name, site: &Site) -> Option<Action> {
    let output = set.require::<Spanned<Template>>("output");
    let length = set.get::<Span>("for");
    let until = set.get::<Item<'_>>("until").and_then(read_rule_names);
    let after = set.get::<Span>("after").filter(|&delay| delay > Span::ZERO);

    let problems = set.problems();
    if set.has("for") == set.has("until") {
        let help = "write `for = \"3s\"` for a pulse, or `until = \"another-rule\"` to hold it";
        let message = "an output needs either `for` or `until`";
        problems.error_with_help(set.at.clone(), message, help);
    }
    if length == Some(Span::ZERO) {
        problems.error(set.position("for"), "a pulse must be longer than 0s");
    }
    let rule = rule_named(name, site)?;
    if let Some(output) = &output {
        check_output(output.get_ref(), output.span(), rule, site, problems);
    }
    if let Some(after) = after {
        check_delay(after, length, rule, site, set);
    }
    let release = |releaser| read_release(releaser, rule, site, problems);
    let releases = (until.as_ref()).map(|names| names.iter().filter_map(release).collect());
    Some(Action {
        rule: name.clone(),
        output: output?.into_inner(),
        lasts: length.map(Lasts::For).or(releases.map(Lasts::Until))?,
        after,
    })
}

impl FromItem<'_> for Template {
    fn from_item(item: Item<'_>) -> Option<Self> {
        item.parse()
    }
}

/// Absent if the rule has a problem of its own.
fn rule_named<'a>(name: &Name, site: &'a Site) -> Option<&'a Rule> {
    site.rules.iter().find(|rule| rule.name == *name)
}

fn read_rule_names(item: Item<'_>) -> Option<Vec<Spanned<Name>>> {
    match item.value() {
        DeValue::Array(names) if names.is_empty() => item.refuse("`until` needs a rule's name"),
        _ => Some(
            item.one_or_more()
                .into_iter()
                .filter_map(Item::read)
                .collect(),
        ),
    }
}

fn read_release(
    name: &Spanned<Name>,
    holder: &Rule,
    site: &Site,
    problems: &Problems,
) -> Option<Release> {
    position_of(name, "rule", site.rule_names.iter(), problems)?;
    let releaser = rule_named(name.get_ref(), site)?;
    if releaser.name == holder.name {
        problems.error(name.span(), "a rule cannot release its own output");
    }
    let share = |(slot, variable): (usize, &Name)| {
        releaser.expr.binds().contains(variable).then(|| Shared {
            variable: variable.clone(),
            is_tag: matches!(values(&holder.expr, slot, site), Values::Tags),
        })
    };
    let variables = holder.expr.binds().iter().enumerate();
    Some(Release {
        rule: releaser.name.clone(),
        shared: variables.filter_map(share).collect(),
    })
}

/// A settled match is known only `max_lateness` after its end.
fn check_delay(after: Span, length: Option<Span>, rule: &Rule, site: &Site, set: &Table<'_>) {
    let wait = site.max_lateness;
    if rule.emit == Emit::Eager || after >= wait {
        return;
    }
    let never_sent = length.is_some_and(|length| after + length <= wait);
    let fate = if never_sent {
        "when this pulse is already over"
    } else {
        "so the output will be set later than this"
    };
    let message = format!("a match is settled {wait} after its end, {fate}");
    let help = "give the rule `emit = \"eager\"`, or lower `ordering.max_lateness`";
    let problems = set.problems();
    problems.add(
        never_sent,
        set.position("after"),
        message,
        Some(help.into()),
    );
}

fn check_output(
    output: &Template,
    at: Range<usize>,
    rule: &Rule,
    site: &Site,
    problems: &Problems,
) {
    let ports = site.readers.iter().flat_map(|reader| &reader.outputs);
    let known: BTreeSet<&str> = ports.map(|(name, _)| name.as_str()).collect();
    let bound = rule.expr.binds();
    let mut choices = Vec::new();
    for variable in output.variables() {
        let Some(slot) = bound.iter().position(|own| own == variable) else {
            let message = format!("the rule binds no variable `{variable}`");
            let help = suggestion(variable, bound.iter().map(Name::as_str));
            return problems.add(true, at, message, help);
        };
        match values(&rule.expr, slot, site) {
            Values::Names(names) => choices.push((variable.clone(), names)),
            Values::Tags => {
                let message = format!("`{variable}` is a tag, which cannot name an output");
                return problems.error(at, message);
            }
            Values::Text => {}
        }
    }
    let Some(missing) = first_missing(output.clone(), &choices, &known) else {
        return;
    };
    let help = "name a reader's port so, like `outputs = { door-1-red = 1 }`";
    if missing == *output && !known.is_empty() {
        problems.unknown(at, "output", &missing.to_string(), known);
    } else {
        let message = format!("this can name `{missing}`, and no reader has such an output");
        problems.error_with_help(at, message, help);
    }
}

/// The first way to fill `choices` into a template that leaves it fitting no `known` output.
fn first_missing(
    template: Template,
    choices: &[(Name, BTreeSet<Name>)],
    known: &BTreeSet<&str>,
) -> Option<Template> {
    let Some(((variable, names), rest)) = choices.split_first() else {
        return (!known.iter().any(|name| template.could_give(name))).then_some(template);
    };
    (names.iter()).find_map(|name| first_missing(template.with(variable, name), rest, known))
}

/// What the variable in a `slot` that `expr` binds can be.
fn values(expr: &Expr, slot: usize, site: &Site) -> Values {
    if let Operator::Leaf(leaf) = &expr.operator {
        return values_in_leaf(leaf, slot, site);
    }
    let operands = expr.operands.iter().enumerate();
    let binders = operands.filter(|(position, _)| expr.operator.binds(*position));
    let each = binders.filter_map(|(_, operand)| {
        let inner = operand.slots.iter().position(|&own| own == slot)?;
        Some(values(&operand.expr, inner, site))
    });
    let is_either = expr.operator == Operator::Or;
    let combine = |left, right| match (left, right) {
        (Values::Tags, _) | (_, Values::Tags) => Values::Tags,
        (Values::Names(left), Values::Names(right)) if is_either => Values::Names(&left | &right),
        (Values::Names(left), Values::Names(right)) => Values::Names(&left & &right),
        // In an `or` the names that are known are still worth checking.
        (Values::Text, other) | (other, Values::Text) => other,
    };
    each.reduce(combine).unwrap_or(Values::Text)
}

fn values_in_leaf(leaf: &Leaf, slot: usize, site: &Site) -> Values {
    let (part, domain) = &leaf.bindings[slot];
    let is_judged = matches!(leaf.topic, Topic::Judged(_) | Topic::Verdict);
    let occurs = |spot: &Spot| !is_judged || site.manifest_at(spot).is_some();
    let of_spots = |spots: &mut dyn Iterator<Item = Spot>| {
        Values::Names(spots.filter(occurs).map(|it| it.name().clone()).collect())
    };
    match (part, domain) {
        (_, Domain::Tag | Domain::Class(_)) => Values::Tags,
        (Part::Place, _) => {
            let places = site.places.iter().filter(|place| match domain {
                Domain::PlacesOfKind(kind) => place.kind.as_ref() == Some(kind),
                _ => true,
            });
            of_spots(&mut places.map(|place| Spot::Place(place.name.clone())))
        }
        (Part::Portal, Domain::PortalsOfKind(kind)) => {
            let portals = site.portal_kinds().filter(|(_, own)| *own == kind);
            of_spots(&mut portals.map(|(name, _)| Spot::Portal(name.clone())))
        }
        (Part::Portal, _) => {
            of_spots(&mut site.portals.iter().map(|it| Spot::Portal(it.name.clone())))
        }
        (Part::Input, _) => {
            let inputs = site.readers.iter().flat_map(|reader| &reader.inputs);
            Values::Names(inputs.map(|(name, _)| name.clone()).collect())
        }
        (Part::Reader, _) => Values::Names(site.readers.iter().map(|it| it.name.clone()).collect()),
        _ => Values::Text,
    }
}
