//! The site, arranged for looking up what a read means.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tagwarden_model::preload::{self, Leads};
use tagwarden_model::{Antenna, Direction, Name, Read, Rssi, Spot};
use tagwarden_site::{Gate, Place, PlaceId, Portal, Site};

use super::kinds::Kinds;
use super::radio;

/// A [`PlaceId`] at half the size, since every tag holds several. Its low alignment makes an
/// `Option` of it smaller too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[repr(Rust, packed(2))]
pub struct PlaceIx(pub u32);

/// A portal's position in the site's list of portals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortalIx(pub u32);

impl PlaceIx {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl PortalIx {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<PlaceId> for PlaceIx {
    fn from(id: PlaceId) -> Self {
        Self(id.0 as u32)
    }
}

impl From<PlaceIx> for PlaceId {
    fn from(place: PlaceIx) -> Self {
        Self(place.index())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Side {
    Inner,
    Outer,
}

impl Side {
    pub fn opposite(self) -> Self {
        match self {
            Self::Inner => Self::Outer,
            Self::Outer => Self::Inner,
        }
    }

    /// The direction of a passage that ends on this side.
    pub fn arrival(self) -> Direction {
        match self {
            Self::Inner => Direction::In,
            Self::Outer => Direction::Out,
        }
    }
}

impl std::fmt::Display for Side {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Inner => "inner",
            Self::Outer => "outer",
        })
    }
}

/// Something that an antenna looks at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Place(PlaceIx),
    /// An antenna that faces across the doorway has no side.
    Portal(PortalIx, Option<Side>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Duty {
    pub target: Target,
    pub min_rssi: Option<Rssi>,
    /// A position in [`Layout::gates`].
    pub gate: Option<usize>,
}

impl Duty {
    /// A read with no signal strength passes any floor.
    pub fn admits(&self, read: &Read) -> bool {
        (self.min_rssi.zip(read.rssi)).is_none_or(|(floor, rssi)| rssi >= floor)
    }
}

/// What one antenna is for.
#[derive(Clone, Debug)]
pub struct Role {
    pub duties: SmallVec<[Duty; 1]>,
    /// The signal strength at the edge of its range.
    pub edge_dbm: f32,
    pub position: Option<[f32; 3]>,
}

impl Default for Role {
    fn default() -> Self {
        Self {
            duties: SmallVec::new(),
            edge_dbm: radio::FAINTEST_DBM,
            position: None,
        }
    }
}

impl Role {
    /// Whether it serves a portal or a gate.
    #[inline]
    pub fn is_at_a_door(&self) -> bool {
        (self.duties.iter()).any(|it| it.gate.is_some() || matches!(it.target, Target::Portal(..)))
    }
}

#[derive(Clone, Debug)]
pub struct Gated {
    pub spot: Spot,
    pub place: Option<PlaceIx>,
    pub gate: Gate,
    pub antennas: Vec<Antenna>,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub site: Arc<Site>,
    pub gates: Vec<Gated>,
    pub kinds: Kinds,
    /// Whether there is more than one place that could hear a tag.
    pub places_compete: bool,
    /// By reader, then by port.
    roles: Vec<Vec<Role>>,
    /// Of every antenna that the site does not name.
    unassigned: Role,
    /// For each place, itself and every place within it.
    nested: Vec<Vec<PlaceIx>>,
}

impl Layout {
    pub fn new(site: Arc<Site>) -> Self {
        let watched = site.places.iter().filter(|it| !it.antennas.is_empty());
        let mut layout = Self {
            site: Arc::clone(&site),
            gates: Vec::new(),
            kinds: Kinds::new(&site),
            places_compete: watched.count() > 1,
            roles: vec![Vec::new(); site.readers.len()],
            unassigned: Role::default(),
            nested: vec![Vec::new(); site.places.len()],
        };
        for (id, place) in (0..).map(PlaceIx).zip(&site.places) {
            layout.add_place(id, place);
        }
        for (id, portal) in (0..).map(PortalIx).zip(&site.portals) {
            layout.add_portal(id, portal);
        }
        layout.add_unnumbered_ports();
        for mount in &site.antennas {
            let role = layout.role_mut(mount.antenna);
            role.position = mount.position.map(|point| point.map(|axis| axis as f32));
            if let Some(range) = mount.range {
                let reference = mount.rssi_at_1m.map(|rssi| rssi.dbm() as f32);
                let reference = reference.unwrap_or(radio::DBM_AT_ONE_METRE);
                role.edge_dbm = radio::dbm_at(range as f32, reference);
            }
        }
        layout
    }

    fn add_place(&mut self, id: PlaceIx, place: &Place) {
        for around in self.site.lineage(id.into()) {
            self.nested[around.0].push(id);
        }
        let spot = Spot::Place(place.name.clone());
        let duty = Duty {
            target: Target::Place(id),
            min_rssi: place.min_rssi,
            gate: self.add_gate(spot, Some(id), &place.gate, place.antennas.clone()),
        };
        self.assign(&place.antennas, &duty);
    }

    fn add_portal(&mut self, id: PortalIx, portal: &Portal) {
        let spot = Spot::Portal(portal.name.clone());
        let gate = self.add_gate(spot, None, &portal.gate, portal.antennas());
        for (side, antennas) in [
            (Some(Side::Inner), &portal.inner),
            (Some(Side::Outer), &portal.outer),
            (None, &portal.facing),
        ] {
            let duty = Duty {
                target: Target::Portal(id, side),
                min_rssi: portal.min_rssi,
                gate,
            };
            self.assign(antennas, &duty);
        }
    }

    fn add_gate(
        &mut self,
        spot: Spot,
        place: Option<PlaceIx>,
        gate: &Option<Gate>,
        antennas: Vec<Antenna>,
    ) -> Option<usize> {
        self.gates.push(Gated {
            spot,
            place,
            gate: gate.clone()?,
            antennas,
        });
        Some(self.gates.len() - 1)
    }

    fn assign(&mut self, antennas: &[Antenna], duty: &Duty) {
        for &antenna in antennas {
            let duties = &mut self.role_mut(antenna).duties;
            if !duties.contains(duty) {
                duties.push(duty.clone());
            }
        }
    }

    /// A read that names no port has the duties that all its reader's antennas share.
    fn add_unnumbered_ports(&mut self) {
        for ports in &mut self.roles {
            let used = || ports.iter().filter(|role| !role.duties.is_empty());
            let Some(first) = used().next() else {
                continue;
            };
            let mut shared = first.duties.clone();
            shared.retain(|duty| used().all(|role| role.duties.contains(duty)));
            ports[0].duties = shared;
        }
    }

    fn role_mut(&mut self, antenna: Antenna) -> &mut Role {
        let (ports, port) = (
            &mut self.roles[antenna.reader.index()],
            usize::from(antenna.port),
        );
        if ports.len() <= port {
            ports.resize_with(port + 1, Role::default);
        }
        &mut ports[port]
    }

    #[inline]
    pub fn role(&self, antenna: Antenna) -> &Role {
        (self.roles.get(antenna.reader.index()))
            .and_then(|ports| ports.get(usize::from(antenna.port)))
            .unwrap_or(&self.unassigned)
    }

    /// Fetches the roles of some antennas, and the settings of the places that they look at.
    pub fn preload(&self, antennas: impl Iterator<Item = Antenna>) {
        let roles = Leads::from_iter(antennas.map(|it| self.role(it)));
        roles.iter().for_each(|&it| preload::fetch(it));
        for duty in roles.iter().filter_map(|it| it.duties.first()) {
            if let Target::Place(place) = duty.target {
                preload::fetch(self.place(place));
            }
        }
    }

    #[inline]
    pub fn place(&self, place: PlaceIx) -> &Place {
        &self.site.places[place.index()]
    }

    pub fn portal(&self, portal: PortalIx) -> &Portal {
        &self.site.portals[portal.index()]
    }

    pub fn place_name(&self, place: PlaceIx) -> Name {
        self.place(place).name.clone()
    }

    pub fn portal_name(&self, portal: PortalIx) -> Name {
        self.portal(portal).name.clone()
    }

    /// A place, then the places around it from the inside out; nothing for no place.
    pub fn lineage(&self, place: Option<PlaceIx>) -> impl Iterator<Item = PlaceIx> {
        std::iter::successors(place, |&place| self.place(place).parent.map(PlaceIx::from))
    }

    /// Whether `inner` is `outer` or lies within it.
    pub fn encloses(&self, outer: PlaceIx, inner: PlaceIx) -> bool {
        self.lineage(Some(inner)).any(|place| place == outer)
    }

    /// Whether a tag cannot be in both places at once.
    pub fn are_apart(&self, one: PlaceIx, other: PlaceIx) -> bool {
        !self.encloses(one, other) && !self.encloses(other, one)
    }

    /// A place and every place within it.
    pub fn nested(&self, place: PlaceIx) -> &[PlaceIx] {
        &self.nested[place.index()]
    }
}
