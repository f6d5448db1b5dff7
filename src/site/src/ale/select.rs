//! From a cycle's tags to one report: the set, then the filters, the groups and the output.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use tagwarden_epc::{Epc, GroupPattern, Pattern};
use tagwarden_model::{
    Detail, Extras, FilterSpec, Group, Name, ReportSet, ReportSpec, Seen, TagSet,
};

use super::fault::Flaws;
use super::field::{Bits, Field};
use super::integer::IntegerPattern;

/// Group patterns are checked in pairs, and every tag is tried against every pattern.
const MOST_PATTERNS: usize = 1000;
const MOST_FIELDS: usize = 100;

/// A tag of a finished cycle. Lists of these are in order of EPC, without repeats.
pub type Member = (Epc, Option<Seen>);

#[derive(Debug)]
pub struct Selector {
    spec: ReportSpec,
    filters: Vec<Filter>,
    grouping: Grouping,
    fields: Vec<Field>,
}

/// A tag passes if it matches some pattern when `include` is set, and none when it is not.
#[derive(Debug)]
struct Filter {
    include: bool,
    patterns: Patterns,
}

#[derive(Debug)]
enum Patterns {
    Epc(Vec<Pattern>),
    Bits(Bits, Vec<IntegerPattern>),
}

#[derive(Debug)]
enum Grouping {
    Gtin,
    Epc(Vec<GroupPattern>),
    Bits(Bits, Vec<IntegerPattern>),
}

impl Selector {
    pub fn compile(spec: &ReportSpec, flaws: &mut Flaws) -> Self {
        let mut selector = Self {
            spec: spec.clone(),
            filters: Vec::new(),
            grouping: Grouping::Epc(Vec::new()),
            fields: fields(spec, flaws),
        };
        let in_filters = spec
            .filters
            .iter()
            .map(|filter| filter.include.len() + filter.exclude.len());
        if spec.include.len() + spec.exclude.len() + spec.group_by.len() + in_filters.sum::<usize>()
            > MOST_PATTERNS
        {
            flaws.add(
                "include",
                format!("a report can have at most {MOST_PATTERNS} patterns"),
            );
            return selector;
        }
        selector.add_filter("include", true, None, &spec.include, flaws);
        selector.add_filter("exclude", false, None, &spec.exclude, flaws);
        for filter in &spec.filters {
            selector.add_filter_spec(filter, flaws);
        }
        selector.grouping = grouping(spec, flaws);
        if spec.output.is_empty() && spec.fields.is_empty() {
            flaws.add(
                "output",
                format!("report `{}` has no output selected", spec.name()),
            );
        }
        selector
    }

    fn add_filter_spec(&mut self, filter: &FilterSpec, flaws: &mut Flaws) {
        if filter.include.is_empty() && filter.exclude.is_empty() {
            flaws.add("filters", "a filter has no patterns");
        }
        let bits = match flaws.keep(
            "filters",
            Field::parse(filter.field.as_deref(), filter.format.as_deref()),
        ) {
            Some(Field::Bits(bits)) => Some(bits),
            Some(Field::Epc(_)) => None,
            None => return,
        };
        self.add_filter("filters", true, bits, &filter.include, flaws);
        self.add_filter("filters", false, bits, &filter.exclude, flaws);
    }

    fn add_filter(
        &mut self,
        key: &'static str,
        include: bool,
        bits: Option<Bits>,
        texts: &[String],
        flaws: &mut Flaws,
    ) {
        if texts.is_empty() {
            return;
        }
        let patterns = match bits {
            None => Patterns::Epc(patterns(key, texts, flaws)),
            Some(bits) => Patterns::Bits(bits, patterns(key, texts, flaws)),
        };
        if matches!(&patterns, Patterns::Bits(_, patterns) if patterns.contains(&IntegerPattern::Each))
        {
            flaws.add(key, "`X` belongs in a group pattern, not in a filter");
        }
        self.filters.push(Filter { include, patterns });
    }

    pub fn passes(&self, epc: &Epc) -> bool {
        self.filters.iter().all(|filter| filter.passes(epc))
    }

    /// Whether the report rests on the cycle before, as well as on this one.
    pub fn looks_back(&self) -> bool {
        self.spec.set != TagSet::Current
    }

    /// The report on a cycle, unless its flags say to leave it out.
    pub fn report(&self, current: &[Member], prior: &[Member]) -> Option<ReportSet> {
        let passes = |(epc, _): &&Member| self.passes(epc);
        if self.spec.report_only_on_change
            && !difference(current, prior)
                .chain(difference(prior, current))
                .any(|member| passes(&member))
        {
            return None;
        }
        let chosen = match self.spec.set {
            TagSet::Current => difference(current, &[]),
            TagSet::Additions => difference(current, prior),
            TagSet::Deletions => difference(prior, current),
        };
        let mut set = ReportSet {
            name: self.spec.name(),
            output: self.spec.output.clone(),
            fields: self.spec.fields.clone(),
            groups: Vec::new(),
        };
        set.groups = self.groups(chosen.filter(passes), &set);
        (self.spec.report_if_empty || !set.groups.is_empty()).then_some(set)
    }

    fn groups<'a>(&self, members: impl Iterator<Item = &'a Member>, set: &ReportSet) -> Vec<Group> {
        let (lists_members, shows_times) = (set.lists_members(), set.shows(Detail::Times));
        let mut groups = BTreeMap::<Option<String>, Group>::new();
        for (epc, seen) in members {
            let group = groups.entry(self.group_of(epc)).or_default();
            group.count += 1;
            if lists_members {
                group.members.push(epc.clone());
            }
            if shows_times || !self.fields.is_empty() {
                group.extras.push(Extras {
                    seen: seen.filter(|_| shows_times),
                    values: self.fields.iter().map(|field| field.show(epc)).collect(),
                });
            }
        }
        let named = |(name, group): (Option<String>, Group)| Group {
            name: name.map(Name::from),
            ..group
        };
        groups.into_iter().map(named).collect()
    }

    fn group_of(&self, epc: &Epc) -> Option<String> {
        match &self.grouping {
            Grouping::Gtin => epc.gtin(),
            Grouping::Epc(patterns) => patterns.iter().find_map(|pattern| pattern.group_name(epc)),
            Grouping::Bits(bits, patterns) => {
                let number = bits.of(epc)?;
                let position = patterns
                    .iter()
                    .position(|pattern| pattern.matches(number))?;
                Some(match patterns[position] {
                    IntegerPattern::Each => bits.show(number),
                    _ => self.spec.group_by[position].clone(),
                })
            }
        }
    }
}

impl Filter {
    /// A tag that lacks the field passes neither kind of filter.
    fn passes(&self, epc: &Epc) -> bool {
        let matched = match &self.patterns {
            Patterns::Epc(patterns) => Some(patterns.iter().any(|pattern| pattern.matches(epc))),
            Patterns::Bits(bits, patterns) => bits
                .of(epc)
                .map(|number| patterns.iter().any(|pattern| pattern.matches(number))),
        };
        matched == Some(self.include)
    }
}

/// The members of `these` that are not among `those`.
fn difference<'a>(these: &'a [Member], those: &'a [Member]) -> impl Iterator<Item = &'a Member> {
    let mut those = those.iter().map(|(epc, _)| epc).peekable();
    these.iter().filter(move |(epc, _)| {
        while those.next_if(|other| *other < epc).is_some() {}
        those.peek() != Some(&epc)
    })
}

fn patterns<P: FromStr<Err: Display>>(
    key: &'static str,
    texts: &[String],
    flaws: &mut Flaws,
) -> Vec<P> {
    let parse = |text: &String| {
        flaws.keep(
            key,
            text.parse()
                .map_err(|cause| format!("bad pattern `{text}`: {cause}")),
        )
    };
    texts.iter().filter_map(parse).collect()
}

fn grouping(spec: &ReportSpec, flaws: &mut Flaws) -> Grouping {
    let field = flaws.keep(
        "group_field",
        Field::parse(spec.group_field.as_deref(), spec.group_format.as_deref()),
    );
    if spec
        .group_field
        .as_deref()
        .is_some_and(|name| name != Field::EPC)
    {
        let bits = if let Some(Field::Bits(bits)) = field {
            bits
        } else {
            Bits::default()
        };
        Grouping::Bits(
            bits,
            disjoint(
                &spec.group_by,
                |a: &IntegerPattern, b| a.overlaps(*b),
                flaws,
            ),
        )
    } else if spec.group_by == [ReportSpec::BY_GTIN] {
        Grouping::Gtin
    } else {
        Grouping::Epc(disjoint(&spec.group_by, GroupPattern::overlaps, flaws))
    }
}

fn disjoint<P: FromStr<Err: Display>>(
    texts: &[String],
    overlap: fn(&P, &P) -> bool,
    flaws: &mut Flaws,
) -> Vec<P> {
    let patterns: Vec<P> = patterns("group_by", texts, flaws);
    if patterns.len() == texts.len() {
        let mut pairs =
            (0..texts.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        if let Some((first, second)) =
            pairs.find(|&(first, second)| overlap(&patterns[first], &patterns[second]))
        {
            flaws.add(
                "group_by",
                format!(
                    "group patterns overlap: `{}` and `{}`",
                    texts[first], texts[second]
                ),
            );
        }
    }
    patterns
}

fn fields(spec: &ReportSpec, flaws: &mut Flaws) -> Vec<Field> {
    if spec.fields.len() > MOST_FIELDS {
        flaws.add(
            "fields",
            format!("a report can have at most {MOST_FIELDS} fields"),
        );
        return Vec::new();
    }
    let mut fields = Vec::new();
    for (position, field) in spec.fields.iter().enumerate() {
        if spec.fields[..position]
            .iter()
            .any(|earlier| earlier.name() == field.name())
        {
            flaws.add(
                "fields",
                format!("duplicate output field `{}`", field.name()),
            );
        }
        fields.extend(flaws.keep(
            "fields",
            Field::parse(Some(&field.field), field.format.as_deref()),
        ));
    }
    fields
}
