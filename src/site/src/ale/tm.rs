//! TMSpecs, which give names to parts of a tag's memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tagwarden_model::{Name, Spec, TmSpec};

use super::fault::{Exception, Fault, check_name, check_room};
use super::field::{BUILT_IN, Field};

/// By their names. No two have a field of the same name.
pub type TmSpecs = BTreeMap<Name, Arc<TmSpec>>;

/// In all TMSpecs together, since a name is looked for in each.
const MOST_FIELDS: usize = 1000;

/// Whether a TMSpec can be defined beside the `others`.
pub fn check_tm_spec(spec: &TmSpec, others: &TmSpecs) -> Result<(), Fault> {
    let (names, invalid) = (spec.names(), Exception::TmSpecValidation);
    let taken = others.values().map(|it| it.names().len()).sum::<usize>();
    check_room(
        (taken + names.len()).saturating_sub(1),
        MOST_FIELDS,
        "fields in TMSpecs",
    )?;
    let mut listed = BTreeSet::new();
    for name in names {
        check_name(name, invalid)?;
        let owner = others.iter().find(|(_, it)| it.names().contains(&name));
        let flaw = match (owner, Field::defined(name, spec)) {
            _ if name.starts_with('@') => "a name cannot begin with `@`".into(),
            _ if BUILT_IN.iter().any(|(it, ..)| it == name) => "the standard has that name".into(),
            _ if !listed.insert(name) => "it is defined twice".into(),
            (Some((owner, _)), _) => format!("the TMSpec `{owner}` already defines it"),
            (_, Some(Err(cause))) => cause,
            _ => continue,
        };
        return Err(invalid.because(format!("bad field `{name}`: {flaw}")));
    }
    Ok(())
}

/// Those of `tm_specs` that define a field of `spec`.
pub fn used_by(spec: &Spec, tm_specs: &TmSpecs) -> TmSpecs {
    let mut fields = BTreeSet::new();
    for report in &spec.reports {
        fields.extend(report.filters.iter().flat_map(|it| &it.field));
        fields.extend(report.fields.iter().map(|it| &it.field));
        fields.extend(&report.group_field);
    }
    let used = (tm_specs.iter()).filter(|(_, it)| it.names().iter().any(|it| fields.contains(it)));
    used.map(|(name, it)| (name.clone(), Arc::clone(it)))
        .collect()
}
