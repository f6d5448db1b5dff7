//! Logical readers: from the names in a specification to the places and antennas behind them.

use std::collections::{BTreeMap, BTreeSet};

use tagwarden_model::{Antenna, LogicalReader, Name, Smoothing};

use super::fault::unknown;
use crate::config::Site;

/// A reader's name and one of its ports, or 0 for them all.
pub type Port = (Name, u16);

/// Where a specification's tags come from. It holds names, so that it outlasts a reload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    pub places: BTreeSet<Name>,
    pub ports: BTreeSet<Port>,
    pub smoothed: Vec<(Smoothing, BTreeSet<Port>)>,
}

/// Every logical reader: those of the site, and those defined over the API.
#[derive(Clone, Copy)]
pub struct Readers<'a> {
    pub site: &'a Site,
    defined: &'a BTreeMap<Name, LogicalReader>,
}

enum Meaning<'a> {
    Composite(&'a LogicalReader),
    Place,
    Ports(Vec<Port>),
}

impl<'a> Readers<'a> {
    pub fn of(site: &'a Site) -> Self {
        Self::new(site, const { &BTreeMap::new() })
    }

    pub fn new(site: &'a Site, defined: &'a BTreeMap<Name, LogicalReader>) -> Self {
        Self { site, defined }
    }

    /// A name that fits several things means the first of them, in the order below.
    fn meaning(self, name: &str) -> Option<Meaning<'a>> {
        let (site, key) = (self.site, Name::new(name));
        if let Some(composite) = site.ale.logical_readers.get(&key) {
            return Some(Meaning::Composite(composite));
        }
        if site.places.iter().any(|place| place.name == name) {
            return Some(Meaning::Place);
        }
        if let Some(portal) = site.portals.iter().find(|portal| portal.name == name) {
            let port = |antenna: &Antenna| (site.reader(antenna.reader).name.clone(), antenna.port);
            return Some(Meaning::Ports(portal.antennas().iter().map(port).collect()));
        }
        let antenna = name
            .rsplit_once(':')
            .and_then(|(reader, port)| Some((reader, port.parse().ok()?)));
        let mut ports = [(name, 0)]
            .into_iter()
            .chain(antenna.filter(|&(_, port)| port > 0));
        match ports.find(|(reader, _)| site.reader_id(&Name::new(reader)).is_some()) {
            Some((reader, port)) => Some(Meaning::Ports(vec![(reader.into(), port)])),
            None => self.defined.get(&key).map(Meaning::Composite),
        }
    }

    pub fn knows(self, name: &str) -> bool {
        self.meaning(name).is_some()
    }

    /// Nothing for a reader, an antenna, a place or a portal.
    pub fn composite(self, name: &str) -> Option<&'a LogicalReader> {
        match self.meaning(name)? {
            Meaning::Composite(composite) => Some(composite),
            _ => None,
        }
    }

    /// All but the single antennas.
    pub fn names(self) -> BTreeSet<&'a str> {
        let site = self.site;
        (site.readers.iter().map(|reader| &reader.name))
            .chain(site.places.iter().map(|place| &place.name))
            .chain(site.portals.iter().map(|portal| &portal.name))
            .chain(site.ale.logical_readers.keys())
            .chain(self.defined.keys())
            .map(Name::as_str)
            .collect()
    }

    pub fn check_known(self, names: &[Name]) -> Result<(), String> {
        /// As many as a site could sensibly have. Each is looked up on the engine's thread.
        const MOST: usize = 1000;

        if names.len() > MOST {
            return Err(format!("a list can have at most {MOST} logical readers"));
        }
        match names.iter().find(|name| !self.knows(name)) {
            Some(name) => Err(unknown("logical reader", name, self.names())),
            None => Ok(()),
        }
    }

    /// Whether `target` is one of `names`, or a part of one at any depth.
    pub fn reaches(self, names: &[Name], target: &Name) -> bool {
        self.expand(names, |_| true).contains(target)
    }

    /// The names, with the parts of each composite that `open` accepts, and so on down.
    fn expand(self, names: &[Name], open: impl Fn(&LogicalReader) -> bool) -> BTreeSet<Name> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<&Name> = names.iter().collect();
        while let Some(name) = pending.pop() {
            if found.insert(name.clone())
                && let Some(composite) = self.composite(name).filter(|composite| open(composite))
            {
                pending.extend(&composite.readers);
            }
        }
        found
    }

    /// Where smoothed readers nest, the outermost one's settings hold.
    pub fn sources(self, names: &[Name]) -> Sources {
        let is_plain = |composite: &LogicalReader| composite.smoothing == Smoothing::default();
        let outer = self.expand(names, is_plain);
        let mut sources = Sources::default();
        sources.ports = self.gather(&outer, &mut sources.places);
        for composite in outer.iter().filter_map(|name| self.composite(name)) {
            if !is_plain(composite) {
                let ports = self.gather(
                    &self.expand(&composite.readers, |_| true),
                    &mut sources.places,
                );
                sources.smoothed.push((composite.smoothing, ports));
            }
        }
        sources
    }

    /// The ports that the names stand for, none twice. Their places are added to `places`.
    fn gather(self, names: &BTreeSet<Name>, places: &mut BTreeSet<Name>) -> BTreeSet<Port> {
        let mut ports = BTreeSet::new();
        for name in names {
            match self.meaning(name) {
                Some(Meaning::Composite(_)) => {}
                Some(Meaning::Place) => drop(places.insert(name.clone())),
                Some(Meaning::Ports(more)) => ports.extend(more),
                // A reload took it away. It stays, as a reader that is never heard.
                None => drop(ports.insert((name.clone(), 0))),
            }
        }
        let is_covered =
            |(reader, port): &&Port| *port != 0 && ports.contains(&(reader.clone(), 0));
        ports
            .iter()
            .filter(|port| !is_covered(port))
            .cloned()
            .collect()
    }
}

pub fn check_smoothing(smoothing: &Smoothing) -> Result<(), String> {
    let has_threshold = smoothing.observed_count.is_some() || smoothing.observed_time.is_some();
    if has_threshold || *smoothing == Smoothing::default() {
        return Ok(());
    }
    Err(
        "smoothing needs an observed count or an observed time, or no tag would ever be reported"
            .into(),
    )
}
