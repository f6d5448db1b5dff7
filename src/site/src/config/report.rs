//! `[[report]]`, `[[logical_reader]]` and `[ale]`: event cycles, and what ALE clients may do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::tz::TimeZone;
use tagwarden_model::{FieldSpec, FilterSpec, LogicalReader, Name, ReportSpec, Smoothing, Spec};
use toml::de::DeValue;

use super::{Item, Site, Table, Zone, named_tables};
use crate::ale::{self, AllowedHost, Readers};

#[derive(Debug)]
pub struct Ale {
    pub reports: BTreeMap<Name, Arc<Spec>>,
    pub logical_readers: BTreeMap<Name, LogicalReader>,
    /// For clock triggers that name no zone. It is never the machine's, so that a recording gives
    /// the same reports anywhere.
    pub time_zone: TimeZone,
    /// Without it, there can be no `file:` subscribers.
    pub subscriber_dir: Option<PathBuf>,
    pub subscriber_hosts: Vec<AllowedHost>,
    /// Those among them whose `http:` subscribers skip four lines, read to the end and never answer.
    pub fosstrak_subscribers: Vec<AllowedHost>,
}

impl Default for Ale {
    fn default() -> Self {
        Self {
            reports: BTreeMap::new(),
            logical_readers: BTreeMap::new(),
            time_zone: TimeZone::UTC,
            subscriber_dir: None,
            subscriber_hosts: AllowedHost::loopback(),
            fosstrak_subscribers: Vec::new(),
        }
    }
}

/// Fills in `site.ale`. Reports refer to nearly everything else, so they are read last.
pub(super) fn read_into(site: &mut Site, root: &Table<'_>) {
    site.ale.time_zone = site.time_zone.0.clone();
    if let Some(table) = root.get::<Table<'_>>("ale") {
        read_settings(&mut site.ale, &table);
    }
    read_logical_readers(site, root);
    let read = |(name, table): (Name, Table<'_>)| (name, Arc::new(read_report(&table, site)));
    site.ale.reports = named_tables(root, "report").into_iter().map(read).collect();
}

fn read_settings(ale: &mut Ale, table: &Table<'_>) {
    if let Some(Zone(zone)) = table.get("time_zone") {
        ale.time_zone = zone;
    }
    ale.subscriber_dir = table.get("subscriber_dir").and_then(Item::path_to_write);
    let fosstrak = table.list::<Item<'_>>("fosstrak_subscribers").into_iter();
    ale.fosstrak_subscribers = fosstrak.filter_map(Item::parse).collect();
    if let Some(hosts) = table.get::<Vec<Item<'_>>>("subscriber_hosts") {
        ale.subscriber_hosts = hosts.into_iter().filter_map(Item::parse).collect();
    }
}

fn read_logical_readers(site: &mut Site, root: &Table<'_>) {
    let tables = named_tables(root, "logical_reader");
    for (name, table) in &tables {
        let reader = LogicalReader {
            readers: table.require("readers").unwrap_or_default(),
            smoothing: table
                .get("smoothing")
                .map(read_smoothing)
                .unwrap_or_default(),
        };
        site.ale.logical_readers.insert(name.clone(), reader);
    }
    let readers = Readers::of(site);
    for (name, table) in &tables {
        let reader = &site.ale.logical_readers[name];
        let refuse = |key, message| table.problems().error(table.position(key), message);
        if let Err(message) = readers.check_known(&reader.readers) {
            refuse("readers", message);
        }
        if readers.reaches(&reader.readers, name) {
            refuse(
                "readers",
                format!("logical reader `{name}` is a part of itself"),
            );
        }
        if let Err(message) = ale::check_smoothing(&reader.smoothing) {
            refuse("smoothing", message);
        }
    }
}

fn read_smoothing(table: Table<'_>) -> Smoothing {
    Smoothing {
        observed_count: table.get("observed_count"),
        observed_time: table.get("observed_time"),
        glimpsed_timeout: table.get("glimpsed_timeout"),
        lost_timeout: table.get("lost_timeout"),
    }
}

fn read_report(table: &Table<'_>, site: &Site) -> Spec {
    if table.has("ecspec") {
        return table
            .get("ecspec")
            .and_then(|item| read_ecspec(item, site))
            .unwrap_or_default();
    }
    // Asked for, so that a misspelling of it gets the right suggestion.
    table.get::<Item<'_>>("ecspec");
    let errors_before = table.problems().error_count();
    let parts: Vec<Table<'_>> = table.list("reports");
    let spec = Spec {
        readers: table.require("readers").unwrap_or_default(),
        duration: table.get("duration"),
        repeat_period: table.get("repeat_period"),
        stable_set: table.get("stable_set"),
        when_data_available: table.get("when_data_available").unwrap_or_default(),
        start_triggers: table.list("start_triggers"),
        stop_triggers: table.list("stop_triggers"),
        include_spec: table.get("include_spec").unwrap_or_default(),
        reports: if table.has("reports") {
            parts
                .iter()
                .map(|part| read_part(part, part.get("name")))
                .collect()
        } else {
            vec![read_part(table, None)]
        },
    };
    let unreadable = table.problems().error_count() > errors_before;
    for flaw in ale::check_spec(&spec, Readers::of(site), &ale::TmSpecs::new()).list {
        // A value that could not be read has its error, and is not missing as well.
        let is_echo = match flaw.key {
            "readers" => spec.readers.is_empty() && (unreadable || !table.has("readers")),
            key => key == "duration" && spec.duration.is_none() && unreadable,
        };
        if !is_echo {
            let within = flaw
                .report
                .and_then(|position| parts.get(position))
                .unwrap_or(table);
            table
                .problems()
                .error(within.position(flaw.key), flaw.message);
        }
    }
    spec
}

fn read_ecspec(item: Item<'_>, site: &Site) -> Option<Spec> {
    let (path, bytes) = item.include()?;
    let refuse = |message: String| item.refuse(format!("{}: {message}", path.display()));
    let spec = ale::xml::read_spec_file(&bytes).map_or_else(refuse, Some)?;
    for flaw in ale::check_spec(&spec, Readers::of(site), &ale::TmSpecs::new()).list {
        refuse(flaw.message);
    }
    Some(spec)
}

fn read_part(table: &Table<'_>, name: Option<Name>) -> ReportSpec {
    let default = ReportSpec::default();
    let one_or_more = |item: Item<'_>| match item.value() {
        DeValue::Array(_) => item.read(),
        _ => item.read().map(|only| vec![only]),
    };
    ReportSpec {
        name,
        set: table.get("set").unwrap_or(default.set),
        include: table.list("include"),
        exclude: table.list("exclude"),
        filters: table.list("filters").into_iter().map(read_filter).collect(),
        group_by: table
            .get("group_by")
            .and_then(one_or_more)
            .unwrap_or_default(),
        group_field: table.get("group_field"),
        group_datatype: table.get("group_datatype"),
        group_format: table.get("group_format"),
        report_if_empty: table
            .get("report_if_empty")
            .unwrap_or(default.report_if_empty),
        report_only_on_change: table.get("report_only_on_change").unwrap_or_default(),
        output: table.get("output").unwrap_or(default.output),
        fields: table
            .list("fields")
            .into_iter()
            .filter_map(read_field)
            .collect(),
    }
}

fn read_filter(table: Table<'_>) -> FilterSpec {
    FilterSpec {
        field: table.get("field"),
        datatype: table.get("datatype"),
        format: table.get("format"),
        include: table.list("include"),
        exclude: table.list("exclude"),
    }
}

fn read_field(table: Table<'_>) -> Option<FieldSpec> {
    Some(FieldSpec {
        datatype: table.get("datatype"),
        format: table.get("format"),
        name: table.get("name"),
        include_spec: table.get("include_spec").unwrap_or_default(),
        field: table.require("field")?,
    })
}
