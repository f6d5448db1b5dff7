//! Which runs hear each antenna and place, so that a read costs only the runs that watch it.

use std::collections::BTreeSet;

use ahash::HashMap;
use tagwarden_epc::Epc;
use tagwarden_model::{Antenna, Name, Time};
use tagwarden_site::ale::readers::{Port, Sources};
use tagwarden_site::{PlaceId, Site};

use super::run::Run;
use crate::locate::Locator;

/// How a read enters a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Direct,
    /// Through the run's smoother at this position.
    Smoothed(usize),
    /// As a sighting time for a tag that a place may give.
    Times,
}

/// A run's sources, in the terms of today's site. Port 0 is a whole reader.
#[derive(Default)]
pub struct Watched {
    places: Vec<PlaceId>,
    lanes: Vec<(Antenna, Lane)>,
    /// A source is no longer in the configuration.
    incomplete: bool,
}

impl Watched {
    pub fn of(sources: &Sources, site: &Site) -> Self {
        let mut watched = Self::default();
        watched.add_ports(&sources.ports, Lane::Direct, site);
        for (position, (_, ports)) in sources.smoothed.iter().enumerate() {
            watched.add_ports(ports, Lane::Smoothed(position), site);
        }
        for name in &sources.places {
            match site
                .places
                .iter()
                .position(|place| place.name == *name)
                .map(PlaceId)
            {
                Some(place) => {
                    watched.places.push(place);
                    let antennas = site.antennas_within(place).into_iter();
                    watched
                        .lanes
                        .extend(antennas.map(|antenna| (antenna, Lane::Times)));
                }
                None => watched.incomplete = true,
            }
        }
        watched
    }

    fn add_ports(&mut self, ports: &BTreeSet<Port>, lane: Lane, site: &Site) {
        for (name, port) in ports {
            match site.reader_id(name) {
                Some(reader) => self.lanes.push((
                    Antenna {
                        reader,
                        port: *port,
                    },
                    lane,
                )),
                None => self.incomplete = true,
            }
        }
    }

    pub fn located(&self, locator: &Locator) -> Vec<Epc> {
        self.places
            .iter()
            .flat_map(|&place| locator.tags_in(place))
            .cloned()
            .collect()
    }

    pub fn was_blind(&self, locator: &Locator, from: Time, to: Time) -> bool {
        let antennas: Vec<Antenna> = self.lanes.iter().map(|(antenna, _)| *antenna).collect();
        self.incomplete || locator.coverage().was_blind(&antennas, from, to)
    }
}

/// A run's position in the list of runs, and the way in.
pub type Route = (usize, Lane);

#[derive(Clone, Default)]
struct ReaderRoutes {
    any_port: Vec<Route>,
    by_port: HashMap<u16, Vec<Route>>,
}

#[derive(Default)]
pub struct Wiring {
    /// In the order of the site's readers.
    readers: Vec<ReaderRoutes>,
    /// The runs whose cycles end on what comes into a place.
    places: HashMap<Name, Vec<usize>>,
    /// Some run has a trigger.
    pub has_triggers: bool,
}

impl Wiring {
    pub fn of(runs: &[Run], site: &Site) -> Self {
        let mut wiring = Self {
            readers: vec![ReaderRoutes::default(); site.readers.len()],
            ..Self::default()
        };
        for (position, run) in runs.iter().enumerate() {
            let lanes = run.watched.lanes.iter();
            for &(antenna, lane) in
                lanes.filter(|(_, lane)| *lane != Lane::Times || run.plan.wants_times)
            {
                let ReaderRoutes { any_port, by_port } =
                    &mut wiring.readers[antenna.reader.index()];
                match antenna.port {
                    0 => any_port.push((position, lane)),
                    port => by_port.entry(port).or_default().push((position, lane)),
                }
            }
            for &place in run.watched.places.iter().filter(|_| run.plan.awaits_news()) {
                wiring
                    .places
                    .entry(site.place(place).name.clone())
                    .or_default()
                    .push(position);
            }
            wiring.has_triggers |=
                !run.plan.start_triggers.is_empty() || !run.plan.stop_triggers.is_empty();
        }
        wiring
    }

    #[inline]
    pub fn routes(&self, antenna: Antenna) -> impl Iterator<Item = &Route> {
        let ReaderRoutes { any_port, by_port } = &self.readers[antenna.reader.index()];
        any_port
            .iter()
            .chain(by_port.get(&antenna.port).into_iter().flatten())
    }

    pub fn awaiting(&self, place: &Name) -> &[usize] {
        self.places.get(place).map_or(&[], Vec::as_slice)
    }
}
