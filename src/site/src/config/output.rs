//! `[[output]]` and `[outbox]`: which records go where, in what form, and how many may wait.

use std::path::PathBuf;

use tagwarden_model::{Body, Name, RecordType, Status, Worded, worded};

use super::{Broker, Destination, Item, Site, Size, Table, position_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// Holds no secret. An output's backlog follows its name across reloads and restarts.
    pub name: Name,
    pub destination: Destination,
    pub selection: Selection,
    pub format: Format,
    pub identifiers: Identifiers,
    /// The most records that are sent at once.
    pub batch: usize,
    /// Where records that are refused for good are kept, if not in the state directory.
    pub dead_letters: Option<PathBuf>,
}

worded! {
    /// How records are written; see `output::Encoder`.
    pub enum Format {
        Json = "json",
        Epcis = "epcis",
        AleXml = "ale-xml",
        Csv = "csv",
    }
}
crate::words!(Format);

worded! {
    /// How an EPCIS document names tags and locations.
    #[derive(Default)]
    pub enum Identifiers {
        #[default]
        Urn = "urn",
        DigitalLink = "digital-link",
    }
}
crate::words!(Identifiers);

impl Format {
    /// Whether the format has a form for this type of record.
    fn carries(self, record_type: RecordType) -> bool {
        match self {
            Self::Json | Self::Csv => true,
            Self::AleXml => record_type == RecordType::Report,
            Self::Epcis => matches!(
                record_type,
                RecordType::Event | RecordType::Detection | RecordType::Encoded
            ),
        }
    }
}

/// The records that an output wants.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub records: Vec<RecordType>,
    /// Narrows detections only. Absent means all.
    pub rules: Option<Vec<Name>>,
    /// Narrows detections only. Absent means all.
    pub status: Option<Vec<Status>>,
    /// Narrows `event` records only. Absent means all.
    pub events: Option<Vec<Name>>,
}

impl Selection {
    /// Everything that the format can carry but reads, which come in floods, and relays.
    fn usual(format: Format) -> Self {
        let types = RecordType::ALL.iter().copied();
        Self {
            records: types
                .filter(|&kind| {
                    !matches!(kind, RecordType::Read | RecordType::Relay) && format.carries(kind)
                })
                .collect(),
            rules: None,
            status: None,
            events: None,
        }
    }

    pub fn wants(&self, body: &Body) -> bool {
        fn allows<T: PartialEq>(list: &Option<Vec<T>>, value: &T) -> bool {
            list.as_ref().is_none_or(|list| list.contains(value))
        }
        self.records.contains(&body.record_type())
            && match body {
                Body::Detection(detection) => {
                    allows(&self.rules, &detection.rule) && allows(&self.status, &detection.status)
                }
                Body::Event(event) if body.record_type() == RecordType::Event => {
                    (self.events.as_ref())
                        .is_none_or(|words| words.iter().any(|it| it == event.fact.word()))
                }
                _ => true,
            }
    }
}

impl Output {
    const DEFAULT_BATCH: usize = 500;

    pub(super) fn broker(&self) -> Option<&Broker> {
        match &self.destination {
            Destination::Broker(broker) => Some(broker),
            _ => None,
        }
    }

    /// What a site with no `[[output]]` gets.
    fn stdout() -> Self {
        Self {
            name: Destination::Stdout.label(),
            destination: Destination::Stdout,
            selection: Selection::usual(Format::Json),
            format: Format::Json,
            identifiers: Identifiers::default(),
            batch: Self::DEFAULT_BATCH,
            dead_letters: None,
        }
    }
}

/// `[outbox] max_size`.
pub(super) fn read_outbox_limit(root: &Table<'_>) -> Option<Size> {
    root.get::<Table<'_>>("outbox")?.get("max_size")
}

pub(super) fn read_all(root: &Table<'_>, site: &Site) -> Vec<Output> {
    let mut outputs: Vec<Output> = Vec::new();
    for table in root.list::<Table<'_>>("output") {
        let Some(mut output) = read_one(&table, site) else {
            continue;
        };
        let is_taken = |name: &Name| outputs.iter().any(|other| other.name == *name);
        if table.has("name") && is_taken(&output.name) {
            let message = format!("there is already an output named `{}`", output.name);
            table.problems().error(table.position("name"), message);
        }
        if let Some(broker) = output.broker() {
            broker.check_client_id(&table, outputs.iter().filter_map(Output::broker));
        }
        let label = output.name.clone();
        for ordinal in 2.. {
            if !is_taken(&output.name) {
                break;
            }
            output.name = format!("{label}#{ordinal}").into();
        }
        outputs.push(output);
    }
    if outputs.is_empty() {
        outputs.push(Output::stdout());
    }
    outputs
}

fn read_one(table: &Table<'_>, site: &Site) -> Option<Output> {
    let name = table.get("name");
    let format = table.get("format").unwrap_or(Format::Json);
    let selection = read_selection(table, format, site);
    let batch = table.get("batch").unwrap_or(Output::DEFAULT_BATCH);
    if batch == 0 {
        let message = "a batch holds at least one record";
        table.problems().error(table.position("batch"), message);
    }
    let dead_letters = table.get("dead_letters").and_then(Item::path_to_write);
    let identifiers = (format == Format::Epcis).then(|| table.get("identifiers"));
    let destination = Destination::read(table)?;
    let mistake = match (format, &destination) {
        (Format::Csv, Destination::File(_)) | (Format::Json, _) => None,
        (Format::Csv, _) => Some("CSV is written only to a `file:` output"),
        (_, Destination::Postgres(_)) => Some("a PostgreSQL output stores records as JSON"),
        _ => None,
    };
    if let Some(message) = mistake {
        table.problems().error(table.position("format"), message);
    }
    Some(Output {
        name: name.unwrap_or_else(|| destination.label()),
        destination,
        selection,
        format,
        identifiers: identifiers.flatten().unwrap_or_default(),
        batch,
        dead_letters,
    })
}

fn read_selection(table: &Table<'_>, format: Format, site: &Site) -> Selection {
    let record_type = |item: Item<'_>| match item.read()? {
        kind if format.carries(kind) => Some(kind),
        kind => item.refuse(format!("the format `{format}` has no `{kind}` records")),
    };
    let rule = |item: Item<'_>| {
        let name = item.read()?;
        position_of(&name, "rule", site.rule_names.iter(), table.problems())?;
        Some(name.into_inner())
    };
    let event = |item: Item<'_>| {
        let (word, words) = (item.read()?, Vec::from_iter(crate::rule::recorded_events()));
        position_of(&word, "event", words.iter(), table.problems())?;
        Some(word.into_inner())
    };
    let selection = Selection {
        events: read_choice(table, "events", event),
        records: read_choice(table, "records", record_type)
            .unwrap_or_else(|| Selection::usual(format).records),
        rules: read_choice(table, "rules", rule),
        status: read_choice(table, "status", |item| item.read()),
    };
    for (key, kind) in [
        ("rules", RecordType::Detection),
        ("status", RecordType::Detection),
        ("events", RecordType::Event),
    ] {
        if table.has(key) && !selection.records.contains(&kind) {
            table.problems().warning(
                table.position(key),
                format!("`{key}` narrows {kind}s, and this output gets none"),
                format!("add \"{kind}\" to `records`"),
            );
        }
    }
    selection
}

/// An optional list, which would choose nothing if it were empty.
fn read_choice<'a, T>(
    table: &Table<'a>,
    key: &'a str,
    read: impl Fn(Item<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    let items: Vec<Item<'a>> = table.get(key)?;
    if items.is_empty() {
        let message = format!("an empty `{key}` selects nothing; leave it out for the default");
        table.problems().error(table.position(key), message);
    }
    Some(items.into_iter().filter_map(read).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        let site = Site::of(text);
        site.outputs.iter().map(|o| o.name.to_string()).collect()
    }

    #[test]
    fn a_site_without_outputs_prints_all_but_reads() {
        let site = Site::of("");
        assert_eq!(site.outputs[0].destination, Destination::Stdout);
        assert_eq!(site.outputs[0].selection.records, RecordType::ALL[1..8]);
    }

    #[test]
    fn default_names_are_distinct_and_hold_no_secret() {
        let text = r#"
            output = [
                { url = "https://wms:hunter2@wms.example/in?key=hunter2" },
                { url = "https://wms.example/in" },
                { url = "tcp://[::1]:9000", name = "plc" },
            ]"#;
        let expected = ["https://wms.example/in", "https://wms.example/in#2", "plc"];
        assert_eq!(names(text), expected);
    }

    #[test]
    fn a_password_in_a_url_is_warned_of_but_not_shown() {
        let site = Site::of("[[output]]\nurl = 'http://wms:hunter2@wms.example/'");
        assert!(site.warnings[0].contains("password_file"));
        assert!(
            !site.warnings[0].contains("hunter2"),
            "{}",
            site.warnings[0]
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (keys, message) in [
            ("url = 'htp://a'", "did you mean `http`?"),
            ("url = 'out.jsonl'", "begins with its kind"),
            ("url = 'tcp://a'", "needs a host and a port"),
            ("url = 'file:'", "needs a path"),
            ("url = 'file://out.jsonl'", "file:out.jsonl"),
            ("url = 'stdout:'\nrecords = ['detections']", "`detection`?"),
            ("url = 'stdout:'\nrecords = []", "selects nothing"),
            ("url = 'stdout:'\nrules = ['gone']", "unknown rule `gone`"),
            (
                "url = 'stdout:'\nformat = 'epcis'\nrecords = ['late']",
                "has no `late`",
            ),
            ("url = 'stdout:'\nevents = ['pased']", "`passed`?"),
            ("url = 'stdout:'\nformat = 'csv'", "only to a `file:`"),
            ("url = 'postgres://a/b'\nformat = 'epcis'", "as JSON"),
            ("url = 'postgres:///b'", "needs a host"),
            (
                "url = 'postgres://a/b?sslmode=prefer'",
                "`require` or `disable`",
            ),
            (
                "url = 'postgres://a/b'\ntable = 'a; drop'",
                "letters, digits",
            ),
            ("url = 'stdout:'\nbatch = 0", "at least one"),
            ("url = 'stdout:'\nkeep = 3", "unknown key `keep`"),
            (
                "url = 'http://a'\npassword_file = 'p'",
                "needs a `username`",
            ),
            ("url = 'http://a'\nca_file = 'p'", "only to https"),
        ] {
            let errors = Site::errors_of(&format!("[[output]]\n{keys}"));
            assert!(errors.contains(message), "{keys}: {errors}");
        }
    }
}
