//! Checks a `CCSpec` against the site, and makes its [`Plan`].

use std::collections::BTreeSet;

use tagwarden_model::{Bank, Lock, Name, Worded};

use super::plan::{Command, Data, Filter, PASSWORD, Plan, Step};
use super::spec::{CcSpec, CmdSpec, DataType, FieldSpec, FilterSpec, OpSpec, OpType, Parameters};
use super::value::parse_value;
use crate::ale::fault::Flaws;
use crate::ale::field::{BadValue, Datatype, Format, Location};
use crate::ale::plan::triggers;
use crate::ale::readers::Port;
use crate::ale::{Exception, Fault, Field, FilterPattern, Readers, TmSpecs};

const MOST_COMMANDS: usize = 100;
const MOST_OPERATIONS: usize = 100;
const MOST_FILTERS: usize = 100;
const MOST_PATTERNS: usize = 1000;

impl Plan {
    /// An operation whose parameter is not among `parameters` is checked, and cannot run.
    pub fn compile(
        spec: &CcSpec,
        parameters: &Parameters,
        readers: Readers<'_>,
        tm_specs: &TmSpecs,
    ) -> Result<Self, Fault> {
        let mut compiler = Compiler {
            tm_specs,
            parameters,
            flaws: Flaws::default(),
            bad_parameter: None,
            needs_writable: false,
        };
        let (site, boundary) = (readers.site, &spec.boundary);
        let flaws = &mut compiler.flaws;
        let [start_triggers, stop_triggers] = [&boundary.start_triggers, &boundary.stop_triggers]
            .map(|uris| triggers("", uris, site, flaws));
        for trigger in start_triggers.iter().chain(&stop_triggers) {
            flaws.keep("", trigger.check(site));
        }
        let is_timed = boundary.duration.or(boundary.no_new_tags).is_some();
        if !is_timed && boundary.tags_processed.is_none() && boundary.stop_triggers.is_empty() {
            flaws.add("", "no stop condition: a cycle needs a duration, a noNewTagsInterval, a tagsProcessedCount or a stop trigger");
        }
        if spec.readers.is_empty() {
            flaws.add("", "no logical reader is named");
        }
        flaws.keep("", readers.check_known(&spec.readers));
        let commands = compiler.commands(&spec.commands);
        (compiler.flaws.into_result())
            .map_err(|fault| Exception::CcSpecValidation.because(fault.reason))?;

        let ports = ports(&spec.readers, readers);
        let mut protected = ports.iter().filter(|(reader, _)| !site.may_write(reader));
        if let (true, Some((reader, _))) = (compiler.needs_writable, protected.next()) {
            return Err(Exception::Security.because(format!(
                "reader `{reader}` may not change tags or use their passwords; give it `writable = true`"
            )));
        }
        match compiler.bad_parameter {
            Some(reason) => Err(Exception::Parameter.because(reason)),
            None => Ok(Self {
                ports,
                start_triggers,
                stop_triggers,
                commands,
            }),
        }
    }
}

/// A place stands for its antennas. Smoothing has no part in writing.
fn ports(names: &[Name], readers: Readers<'_>) -> BTreeSet<Port> {
    let (site, sources) = (readers.site, readers.sources(names));
    let places = (0..site.places.len()).map(crate::PlaceId);
    let in_places = (places.filter(|&it| sources.places.contains(&site.place(it).name)))
        .flat_map(|place| site.antennas_within(place))
        .map(|it| (site.reader(it.reader).name.clone(), it.port));
    let smoothed = sources.smoothed.iter().flat_map(|(_, ports)| ports);
    (sources.ports.iter().chain(smoothed).cloned())
        .chain(in_places)
        .collect()
}

/// Leaves out whatever it notes a flaw for. No flaw quotes data, which may be a password.
struct Compiler<'a> {
    tm_specs: &'a TmSpecs,
    parameters: &'a Parameters,
    flaws: Flaws,
    bad_parameter: Option<String>,
    needs_writable: bool,
}

impl Compiler<'_> {
    fn commands(&mut self, specs: &[CmdSpec]) -> Vec<Command> {
        if !(1..=MOST_COMMANDS).contains(&specs.len()) {
            let message = format!("a specification needs from 1 to {MOST_COMMANDS} cmdSpecs");
            self.flaws.add("", message);
            return Vec::new();
        }
        if let Some(name) = repeated(specs.iter().map(|it| &it.name)) {
            (self.flaws).add("", format!("duplicate cmdSpec name `{name}`"));
        }
        specs.iter().filter_map(|it| self.command(it)).collect()
    }

    fn command(&mut self, spec: &CmdSpec) -> Option<Command> {
        let name = &spec.name;
        if name.is_empty() {
            self.flaws.add("", "a cmdSpec has no name");
        }
        let patterns: usize = spec.filters.iter().map(|it| it.patterns.len()).sum();
        if spec.operations.len() > MOST_OPERATIONS
            || spec.filters.len() > MOST_FILTERS
            || patterns > MOST_PATTERNS
        {
            self.flaws.add("", format!(
                "a cmdSpec can have at most {MOST_OPERATIONS} operations, {MOST_FILTERS} filters and {MOST_PATTERNS} patterns"
            ));
            return None;
        }
        if let Some(name) = repeated(spec.operations.iter().flat_map(|it| &it.name)) {
            self.flaws.add("", format!("duplicate opName `{name}`"));
        }
        let (mut filters, mut steps) = (Vec::new(), Vec::new());
        for filter in &spec.filters {
            let filter = (self.filter(filter)).map_err(|cause| format!("in `{name}`, {cause}"));
            filters.extend(self.flaws.keep("", filter));
        }
        for (number, operation) in (1..).zip(&spec.operations) {
            let step = (self.step(operation)).map_err(|cause| {
                format!(
                    "{} (operation {number} of `{name}`): {cause}",
                    operation.kind
                )
            });
            steps.extend(self.flaws.keep("", step));
        }
        // Those on the EPC need no word with the tag, and may spare the others.
        filters.sort_by_key(|it| it.field.location != Location::Epc);
        Some(Command { filters, steps })
    }

    fn field(&mut self, spec: &FieldSpec) -> Result<Field, String> {
        let (datatype, format) = (spec.datatype.as_deref(), spec.format.as_deref());
        let field = Field::resolve(Some(&spec.name), datatype, format, self.tm_specs)?;
        self.needs_writable |= field.location.bank() == Bank::Reserved;
        Ok(field)
    }

    fn filter(&mut self, spec: &FilterSpec) -> Result<Filter, String> {
        let field = self.field(&spec.field)?;
        if spec.patterns.is_empty() {
            return Err("a filter has no patterns".into());
        }
        let parse = |text: &String| {
            FilterPattern::parse(&field, text).map_err(|cause| match field.location.bank() {
                Bank::Reserved => format!("a pattern for `{}` is bad", spec.field.name),
                _ => cause,
            })
        };
        Ok(Filter {
            field,
            include: spec.include,
            patterns: spec.patterns.iter().map(parse).collect::<Result<_, _>>()?,
        })
    }

    fn step(&mut self, spec: &OpSpec) -> Result<Step, String> {
        use OpType::*;

        self.needs_writable |= spec.kind != Read;
        let field = match (&spec.field, matches!(spec.kind, Password | Kill)) {
            (None, true) => PASSWORD,
            (Some(field), false) => self.field(field)?,
            (None, false) => return Err("it needs a fieldspec".into()),
            (Some(_), true) => return Err("it takes no fieldspec".into()),
        };
        let is_variable = matches!(field.location, Location::Variable(_));
        let (kind, text) = match (&spec.data, spec.kind) {
            (None, Read) if !is_variable => return Ok(Step::Read(field)),
            (None, Read | Delete) => return Ok(Step::Unsupported),
            (Some(_), Read | Delete) => return Err("it takes no dataSpec".into()),
            (None, _) => return Err("it needs a dataSpec".into()),
            (Some((kind, text)), _) => (*kind, text.as_str()),
        };
        if text.is_empty() && kind != DataType::Literal {
            return Err(format!("its {kind} has no name"));
        }
        Ok(match spec.kind {
            Check | Initialize => {
                check_bank_operation(spec.kind, field, kind, text)?;
                Step::Unsupported
            }
            Lock => match self.given(kind, text, parse_lock)? {
                Some(lock) => Step::Lock(field, lock),
                None => Step::Unsupported,
            },
            _ => match (spec.kind, self.data(field, kind, text)?) {
                (Password, Some(data)) => Step::Password(data),
                (Kill, Some(data)) => Step::Kill(data),
                (Write, Some(data)) if !is_variable => Step::Write(field, data),
                _ => Step::Unsupported,
            },
        })
    }

    fn data(&mut self, field: Field, kind: DataType, text: &str) -> Result<Option<Data>, String> {
        let is_bank = matches!(field.location, Location::Bank(_));
        if is_bank && (field.format == Format::Decimal || kind == DataType::Random) {
            return Err("a number has no length, so it cannot be written to a whole bank".into());
        }
        let needs = |datatype, data| match field.datatype == datatype {
            true => Ok(Some(data)),
            false => Err(format!(
                "{kind} data needs a field of datatype `{datatype}`"
            )),
        };
        match kind {
            DataType::Cache => needs(Datatype::Epc, Data::Cache(text.into())),
            DataType::Random => needs(Datatype::Uint, Data::Random(text.into())),
            DataType::Association => Ok(Some(Data::Association(text.into()))),
            _ => self.given(kind, text, |text| match parse_value(&field, text) {
                Err(bad @ BadValue::Syntax(_)) => Err(bad.to_string()),
                value => Ok(Data::Given(value)),
            }),
        }
    }

    /// A literal, or the value of a parameter if it has a good one.
    fn given<T>(
        &mut self,
        kind: DataType,
        text: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        match (kind, self.parameters.get(text)) {
            (DataType::Literal, _) => {
                (parse(text).map(Some)).map_err(|cause| format!("bad literal: {cause}"))
            }
            (DataType::Parameter, value) => {
                let parsed = value.map(|value| parse(value)).transpose();
                Ok(parsed.unwrap_or_else(|cause| {
                    self.bad_parameter = Some(format!("bad parameter `{text}`: {cause}"));
                    None
                }))
            }
            _ => Err("its data must be a LITERAL or a PARAMETER".into()),
        }
    }
}

fn parse_lock(text: &str) -> Result<Lock, String> {
    Lock::from_word(&text.to_ascii_lowercase())
        .ok_or_else(|| "expected LOCK, UNLOCK, PERMALOCK or PERMAUNLOCK".into())
}

fn check_bank_operation(
    of: OpType,
    field: Field,
    kind: DataType,
    text: &str,
) -> Result<(), String> {
    let start = match of {
        OpType::Check => "urn:epcglobal:ale:check:iso15962",
        _ => "urn:epcglobal:ale:init:iso15962:",
    };
    match field.location {
        Location::Bank(_) if kind == DataType::Literal && text.starts_with(start) => Ok(()),
        Location::Bank(_) => Err(format!("its data must be a literal that starts `{start}`")),
        _ => Err("its field must be a whole bank".into()),
    }
}

fn repeated<'a>(mut names: impl Iterator<Item = &'a Name>) -> Option<&'a Name> {
    let mut seen = BTreeSet::new();
    names.find(|&name| !seen.insert(name))
}
