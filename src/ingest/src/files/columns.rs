//! Which column of a table, or key of an object, holds which value.

use std::borrow::Cow;

use tagwarden_model::{FieldNames, Name, text};

use super::faults::quoted;

/// The names of one column, best first, as [`bare`] leaves them.
struct Spellings {
    /// tagwarden's and ItemTest's.
    own: &'static [&'static str],
    /// Other programs'. Beside an `event` they are fields, since a `tag` or a `date` is common there.
    foreign: &'static [&'static str],
}

/// A reader's own stamp, which goes before the time at which a logger wrote the row.
const READER_TIME: Spellings = Spellings {
    own: &[],
    foreign: &[
        "lastseentimestamputc",
        "lastseentimestamp",
        "lastseentime",
        "lastseenutc",
        "lastseenutcus",
        "firstseentimestamputc",
        "firstseentimestamp",
        "firstseentime",
        "firstseenutc",
        "firstseenutcus",
        "readertimestamp",
        "readertime",
    ],
};
const TIME: Spellings = Spellings {
    own: &["time", "timestamp"],
    foreign: &[
        "lastseen",
        "firstseen",
        "readtime",
        "readtimestamp",
        "timestamputc",
        "timeutc",
        "datetime",
        "timestampus",
        "timestampms",
        "ts",
        "date",
    ],
};
const DATE: Spellings = Spellings {
    own: &["date"],
    foreign: &[],
};
const READER: Spellings = Spellings {
    own: &["reader", "hostname"],
    foreign: &[
        "readername",
        "readerhostname",
        "readerip",
        "readeraddress",
        "readerid",
        "host",
        "ipaddress",
        "ip",
    ],
};
const ANTENNA: Spellings = Spellings {
    own: &["antenna"],
    foreign: &[
        "antennaport",
        "antennaid",
        "antennaportnumber",
        "antennanumber",
        "antennano",
        "ant",
        "antid",
    ],
};
const EPC: Spellings = Spellings {
    own: &["epc"],
    foreign: &[
        "epchex", "epc96", "epcdata", "epcid", "tagepc", "idhex", "tagid", "tag",
    ],
};
const RSSI: Spellings = Spellings {
    own: &["rssi"],
    foreign: &[
        "peakrssicdbm",
        "rssicdbm",
        "peakrssi",
        "rssidbm",
        "peakrssidbm",
        "peakrssiindbm",
        "rss",
    ],
};
const COUNT: Spellings = Spellings {
    own: &["count"],
    foreign: &["tagseencount", "seencount"],
};
const CHANNEL: Spellings = Spellings {
    own: &["channel", "frequency"],
    foreign: &[
        "channelindex",
        "channelinmhz",
        "frequencymhz",
        "frequencykhz",
        "freq",
    ],
};
/// A bare `phase` is not among them, as readers disagree about its unit. ItemTest's is in radians.
const PHASE: Spellings = Spellings {
    own: &["phaserad", "phasedeg", "phaseangle"],
    foreign: &["phaseangleinradians", "phaseanglerad", "phaseangledeg"],
};

const TID: Spellings = Spellings {
    own: &["tid"],
    foreign: &["tidhex", "tagtid", "tidbank"],
};
const USER: Spellings = Spellings {
    own: &["user"],
    foreign: &["userhex", "userbank"],
};
/// These go before a `user`, which beside them is likelier a person.
const USER_MEMORY: Spellings = Spellings {
    own: &[],
    foreign: &["usermemory", "userdata"],
};

/// Where some words of a bank are, and the number of the first.
#[derive(Clone, Copy)]
pub struct BankColumns {
    pub words: Option<usize>,
    pub first: Option<usize>,
}

/// Where each value is in a row.
#[derive(Clone)]
pub struct Columns {
    /// In lower case.
    pub names: Vec<Name>,
    pub time: Option<usize>,
    /// For the rows in which the reader's own stamp is missing.
    pub logger_time: Option<usize>,
    /// For a `time` that is only a time of day.
    pub date: Option<usize>,
    pub arrival: Option<usize>,
    pub event: Option<usize>,
    pub reader: Option<usize>,
    pub antenna: Option<usize>,
    pub epc: Option<usize>,
    pub rssi: Option<usize>,
    pub rssi_in_hundredths: bool,
    pub count: Option<usize>,
    pub channel: Option<usize>,
    pub phase: Option<usize>,
    pub phase_in_degrees: bool,
    pub tid: BankColumns,
    pub user: BankColumns,
    /// The columns that are an outside event's fields.
    pub fields: Vec<usize>,
    pub field_names: FieldNames,
    used_width: usize,
}

impl Columns {
    pub fn find(names: &[Cow<'_, str>]) -> Self {
        let names = Vec::<Name>::from_iter(names.iter().map(|name| name.to_lowercase().into()));
        let whole = Vec::from_iter(names.iter().map(|name| bare(name)));
        let unitless = Vec::from_iter(names.iter().map(|name| bare(without_unit(name))));
        let position = |spelling: &&str| {
            (names.iter().position(|name| name == spelling))
                .or_else(|| whole.iter().position(|name| name == spelling))
                .or_else(|| unitless.iter().position(|name| name == spelling))
        };
        let event = position(&"event");
        let find = |Spellings { own, foreign }| {
            let foreign = if event.is_none() { foreign } else { &[] };
            own.iter().chain(foreign).find_map(position)
        };
        let has_unit = |at: Option<usize>, unit| at.is_some_and(|at| names[at].contains(unit));
        let (reader_time, time) = (find(READER_TIME), find(TIME));
        let (rssi, phase) = (find(RSSI), find(PHASE));
        let mut columns = Self {
            time: reader_time.or(time),
            logger_time: reader_time.and(time),
            date: find(DATE).filter(|&date| Some(date) != time),
            arrival: position(&"arrival"),
            event,
            reader: find(READER),
            antenna: find(ANTENNA),
            epc: find(EPC),
            rssi,
            rssi_in_hundredths: has_unit(rssi, "cdbm"),
            count: find(COUNT),
            channel: find(CHANNEL),
            phase,
            phase_in_degrees: has_unit(phase, "deg"),
            tid: BankColumns {
                words: find(TID),
                first: position(&"tidword"),
            },
            user: BankColumns {
                words: find(USER_MEMORY).or(find(USER)),
                first: position(&"userword"),
            },
            fields: Vec::new(),
            field_names: FieldNames::default(),
            used_width: 0,
            names,
        };
        if columns.event.is_some() {
            let own = [columns.time, columns.arrival, columns.event];
            let is_field = |at: &usize| !own.contains(&Some(*at)) && !columns.names[*at].is_empty();
            columns.fields = (0..columns.names.len()).filter(is_field).collect();
            columns.fields.sort_by_key(|&at| &columns.names[at]);
            columns.field_names = columns.names_of(|_| true);
        }
        columns.used_width = columns.used().max().map_or(0, |last| last + 1);
        columns
    }

    /// Of the fields at the positions that are `wanted`.
    pub fn names_of(&self, wanted: impl Fn(usize) -> bool) -> FieldNames {
        let fields = self.fields.iter().filter(|&&at| wanted(at));
        Vec::from_iter(fields.map(|&at| self.names[at].clone())).into()
    }

    /// Those that a row can do without, such as channel and phase, are left out.
    fn used(&self) -> impl Iterator<Item = usize> {
        let common = [self.time, self.arrival, self.event];
        let of_reads = [self.reader, self.antenna, self.epc, self.rssi, self.count];
        let named = common.into_iter().chain(of_reads).flatten();
        named.chain(self.fields.iter().copied())
    }

    /// Whether the column at this position has a meaning.
    pub fn knows(&self, at: usize) -> bool {
        let optional = [
            self.date,
            self.channel,
            self.phase,
            self.tid.words,
            self.user.words,
        ];
        optional.contains(&Some(at)) || self.used().any(|used| used == at)
    }

    /// Refuses a name that is given twice, unless its values are not used.
    pub fn of(names: &[Cow<'_, str>]) -> Result<Self, String> {
        let columns = Self::find(names);
        let mut counts = ahash::HashMap::<&str, usize>::default();
        for name in &columns.names {
            *counts.entry(name).or_default() += 1;
        }
        let mut used = columns.used().map(|at| columns.names[at].as_str());
        if let Some(name) = used.find(|name| counts[name] > 1) {
            return Err(format!("{} is named twice", quoted(name)));
        }
        drop(used);
        Ok(columns)
    }

    /// Whether the names are surely those of columns, though some may be missing.
    pub fn is_header(&self) -> bool {
        self.time.is_some() && self.event.or(self.epc).is_some()
    }

    /// The columns that every row of a table would need.
    pub fn missing(&self, reader_is_implied: bool) -> Vec<&'static str> {
        let of_reads = [self.reader, self.antenna, self.epc, self.rssi];
        let mut needed = vec![("time", self.time)];
        if self.event.is_none() && self.time.is_some() && of_reads == [None; 4] {
            needed.push(("event", None));
        } else if self.event.is_none() {
            needed.extend((!reader_is_implied).then_some(("reader", self.reader)));
            needed.extend([("antenna", self.antenna), ("epc", self.epc)]);
        }
        needed.retain(|(_, at)| at.is_none());
        needed.into_iter().map(|(name, _)| name).collect()
    }

    /// What is allowed in a header but may be a slip.
    pub fn doubt(&self) -> Option<String> {
        (self.event.or(self.rssi).is_none()).then(|| self.lacks(&["rssi"]))
    }

    #[inline]
    pub fn has_field(&self, name: &Name) -> bool {
        self.fields.iter().any(|&at| self.names[at] == *name)
    }

    pub fn lacks(&self, wanted: &[&str]) -> String {
        let names = self.names.iter().map(Name::as_str);
        let near = (wanted.iter()).filter_map(|wanted| text::closest(wanted, names.clone()));
        let advice = near.map(|name| format!("; if {} is meant, rename it", quoted(name)));
        let wanted = text::alternatives(wanted.iter().copied());
        format!("there is no {wanted} column{}", String::from_iter(advice))
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// How many cells a row must have.
    pub fn used_width(&self) -> usize {
        self.used_width
    }
}

/// `Antenna Port`, `antenna_port` and `antennaPort` are one name.
fn bare(name: &str) -> String {
    name.replace([' ', '_', '-', '.', '/', '#', '(', ')', '[', ']'], "")
}

fn without_unit(name: &str) -> &str {
    name.split(['(', '[']).next().unwrap_or(name)
}
