//! From a cycle's tags to one report: the set, then the filters, the groups and the output.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagwarden_epc::{Epc, GroupPattern};
use tagwarden_model::{
    Detail, Extras, FilterSpec, Group, Memory, Name, ReportSet, ReportSpec, Seen, TagSet,
};

use super::fault::Flaws;
use super::field::{Datatype, Field, Location};
use super::integer::IntegerPattern;
use super::patterns::{FilterPattern, ValuePattern, bad_pattern};
use super::tm::TmSpecs;

/// Group patterns are checked in pairs, and every tag is tried against every pattern.
const MOST_PATTERNS: usize = 1000;
const MOST_FIELDS: usize = 100;

/// A tag of a finished cycle. Lists of these are in order of EPC, without repeats.
pub type Member = (Epc, Option<Seen>);

/// The tags of a finished cycle, and what had been read of their memory by its end.
#[derive(Clone, Copy)]
pub struct Tags<'a> {
    pub members: &'a [Member],
    pub memory: &'a BTreeMap<Epc, Arc<Memory>>,
}

impl<'a> Tags<'a> {
    const NONE: Self = Self {
        members: &[],
        memory: &BTreeMap::new(),
    };

    fn memory_of(self, epc: &Epc) -> Option<&'a Memory> {
        self.memory.get(epc).map(Arc::as_ref)
    }
}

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
    field: Field,
    patterns: Vec<FilterPattern>,
}

#[derive(Debug)]
enum Grouping {
    None,
    Gtin,
    Epc(Field, Vec<GroupPattern>),
    Value(Field, Vec<ValuePattern>),
}

impl Selector {
    pub fn compile(spec: &ReportSpec, tm_specs: &TmSpecs, flaws: &mut Flaws) -> Self {
        let mut selector = Self {
            spec: spec.clone(),
            filters: Vec::new(),
            grouping: Grouping::None,
            fields: fields(spec, tm_specs, flaws),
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
        selector.add_filter("include", true, Field::THE_EPC, &spec.include, flaws);
        selector.add_filter("exclude", false, Field::THE_EPC, &spec.exclude, flaws);
        for filter in &spec.filters {
            selector.add_filter_spec(filter, tm_specs, flaws);
        }
        selector.grouping = grouping(spec, tm_specs, flaws);
        if spec.output.is_empty() && spec.fields.is_empty() {
            flaws.add(
                "output",
                format!("report `{}` has no output selected", spec.name()),
            );
        }
        selector
    }

    fn add_filter_spec(&mut self, filter: &FilterSpec, tm_specs: &TmSpecs, flaws: &mut Flaws) {
        if filter.include.is_empty() && filter.exclude.is_empty() {
            flaws.add("filters", "a filter has no patterns");
        }
        let field = resolve(
            filter.field.as_ref(),
            &filter.datatype,
            &filter.format,
            tm_specs,
        );
        if let Some(field) = flaws.keep("filters", field) {
            self.add_filter("filters", true, field, &filter.include, flaws);
            self.add_filter("filters", false, field, &filter.exclude, flaws);
        }
    }

    fn add_filter(
        &mut self,
        key: &'static str,
        include: bool,
        field: Field,
        texts: &[String],
        flaws: &mut Flaws,
    ) {
        if texts.is_empty() {
            return;
        }
        let parse = |text: &String| flaws.keep(key, FilterPattern::parse(&field, text));
        self.filters.push(Filter {
            include,
            field,
            patterns: texts.iter().filter_map(parse).collect(),
        });
    }

    pub fn passes(&self, epc: &Epc, memory: Option<&Memory>) -> bool {
        self.filters.iter().all(|filter| filter.passes(epc, memory))
    }

    /// Whether it names any field but the EPC.
    pub fn needs_memory(&self) -> bool {
        let grouped = match &self.grouping {
            Grouping::Epc(field, _) | Grouping::Value(field, _) => Some(field),
            _ => None,
        };
        let filtered = self.filters.iter().map(|it| &it.field);
        (filtered.chain(grouped).chain(&self.fields)).any(|it| it.location != Location::Epc)
    }

    /// Whether the report rests on the cycle before, as well as on this one.
    pub fn looks_back(&self) -> bool {
        self.spec.set != TagSet::Current
    }

    /// The report on a cycle, unless its flags say to leave it out.
    pub fn report(&self, current: Tags<'_>, prior: Tags<'_>) -> Option<ReportSet> {
        let mut changes = (self.difference(current, prior)).chain(self.difference(prior, current));
        if self.spec.report_only_on_change && changes.next().is_none() {
            return None;
        }
        let (these, those) = match self.spec.set {
            TagSet::Current => (current, Tags::NONE),
            TagSet::Additions => (current, prior),
            TagSet::Deletions => (prior, current),
        };
        let mut set = ReportSet {
            name: self.spec.name(),
            output: self.spec.output.clone(),
            fields: self.spec.fields.clone(),
            groups: Vec::new(),
        };
        set.groups = self.groups(self.difference(these, those), these, &set);
        (self.spec.report_if_empty || !set.groups.is_empty()).then_some(set)
    }

    /// The tags that pass the filters among `these` and not among `those`. So a tag whose memory is
    /// read a cycle after its EPC is an addition then.
    fn difference<'a>(
        &'a self,
        these: Tags<'a>,
        those: Tags<'a>,
    ) -> impl Iterator<Item = &'a Member> {
        let mut others = those.members.iter().map(|(epc, _)| epc).peekable();
        these.members.iter().filter(move |(epc, _)| {
            while others.next_if(|other| *other < epc).is_some() {}
            let (memory, other) = (these.memory_of(epc), those.memory_of(epc));
            let is_new =
                others.peek() != Some(&epc) || (memory != other && !self.passes(epc, other));
            is_new && self.passes(epc, memory)
        })
    }

    fn groups<'a>(
        &self,
        members: impl Iterator<Item = &'a Member>,
        tags: Tags<'_>,
        set: &ReportSet,
    ) -> Vec<Group> {
        let (lists_members, shows_times) = (set.lists_members(), set.shows(Detail::Times));
        let mut groups = BTreeMap::<Option<String>, Group>::new();
        for (epc, seen) in members {
            let memory = tags.memory_of(epc);
            let shown = |field: &Field| Some(field.show(&field.value(epc, memory)?));
            let group = groups.entry(self.group_of(epc, memory)).or_default();
            group.count += 1;
            if lists_members {
                group.members.push(epc.clone());
            }
            if shows_times || !self.fields.is_empty() {
                group.extras.push(Extras {
                    seen: seen.filter(|_| shows_times),
                    values: self.fields.iter().map(shown).collect(),
                });
            }
        }
        let named = |(name, group): (Option<String>, Group)| Group {
            name: name.map(Name::from),
            ..group
        };
        groups.into_iter().map(named).collect()
    }

    fn group_of(&self, epc: &Epc, memory: Option<&Memory>) -> Option<String> {
        match &self.grouping {
            Grouping::None => None,
            Grouping::Gtin => epc.gtin(),
            Grouping::Epc(field, patterns) => {
                let value = field.value(epc, memory)?;
                patterns.iter().find_map(|it| it.group_name(&value.0))
            }
            Grouping::Value(field, patterns) => {
                let value = field.value(epc, memory)?;
                let position = patterns.iter().position(|it| it.matches(&value))?;
                Some(match patterns[position] {
                    ValuePattern::Number(IntegerPattern::Each) => field.show(&value),
                    _ => self.spec.group_by[position].clone(),
                })
            }
        }
    }
}

impl Filter {
    /// A tag that lacks the field passes neither kind of filter.
    fn passes(&self, epc: &Epc, memory: Option<&Memory>) -> bool {
        let value = self.field.value(epc, memory);
        value.is_some_and(|value| self.patterns.iter().any(|it| it.matches(&value)) == self.include)
    }
}

fn resolve(
    name: Option<&Name>,
    datatype: &Option<Name>,
    format: &Option<Name>,
    tm_specs: &TmSpecs,
) -> Result<Field, String> {
    Field::resolve(
        name.map(Name::as_str),
        datatype.as_deref(),
        format.as_deref(),
        tm_specs,
    )
}

fn grouping(spec: &ReportSpec, tm_specs: &TmSpecs, flaws: &mut Flaws) -> Grouping {
    let field = resolve(
        spec.group_field.as_ref(),
        &spec.group_datatype,
        &spec.group_format,
        tm_specs,
    );
    let (field, texts) = (flaws.keep("group_field", field), &spec.group_by);
    match field.filter(|_| !texts.is_empty()) {
        None => Grouping::None,
        Some(field) if field.location == Location::Epc && *texts == [ReportSpec::BY_GTIN] => {
            Grouping::Gtin
        }
        Some(field) if field.datatype == Datatype::Epc => {
            let parse = |text: &str| text.parse().map_err(|cause| bad_pattern(text, cause));
            Grouping::Epc(field, disjoint(texts, parse, GroupPattern::overlaps, flaws))
        }
        Some(field) => {
            let parse = |text: &str| ValuePattern::parse(&field, text);
            Grouping::Value(field, disjoint(texts, parse, ValuePattern::overlaps, flaws))
        }
    }
}

fn disjoint<P>(
    texts: &[String],
    parse: impl Fn(&str) -> Result<P, String>,
    overlap: fn(&P, &P) -> bool,
    flaws: &mut Flaws,
) -> Vec<P> {
    let patterns = Vec::from_iter(
        texts
            .iter()
            .filter_map(|it| flaws.keep("group_by", parse(it))),
    );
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

fn fields(spec: &ReportSpec, tm_specs: &TmSpecs, flaws: &mut Flaws) -> Vec<Field> {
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
            resolve(Some(&field.field), &field.datatype, &field.format, tm_specs),
        ));
    }
    fields
}
