//! What later stages and operators can ask of the locator.

use tagwarden_epc::Epc;
use tagwarden_model::{Name, ReaderId, Spot, Time};
use tagwarden_site::PlaceId;

use super::decisions::Explanation;
use super::layout::{PlaceIx, PortalIx};
use super::{Coverage, Locator, Period};

/// Where a tag is by its own reads and passages, and what it is packed in.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub epc: Epc,
    /// Its innermost place, and since when.
    pub place: Option<(PlaceId, Time)>,
    pub container: Option<Epc>,
}

impl Locator {
    /// Of every tag that has a place or a container, in no useful order.
    pub fn standings(&self) -> impl Iterator<Item = Standing> {
        let (presence, company) = (&self.state.presence, &self.state.company);
        let placed = presence.tags().filter_map(|(epc, tag)| {
            Some(Standing {
                epc: epc.clone(),
                place: Some((tag.home?.into(), tag.since)),
                container: company.containers_of(epc).next().cloned(),
            })
        });
        let unplaced = (company.packed())
            .filter(|(epc, _)| presence.tag(epc).is_none_or(|tag| tag.home.is_none()));
        placed.chain(unplaced.map(|(epc, container)| Standing {
            epc: epc.clone(),
            place: None,
            container: Some(container.clone()),
        }))
    }

    /// The tags whose container was forgotten in the latest step.
    pub fn unpacked(&self) -> &[Epc] {
        &self.unpacked
    }

    /// `None` for a tag that has been forgotten, or has only ever been spoken of.
    pub fn last_read(&self, epc: &Epc) -> Option<Time> {
        let placed = self.state.presence.tag(epc).map(|it| it.last_read);
        placed.or_else(|| self.state.company.last_read(epc))
    }

    pub fn coverage(&self) -> &Coverage {
        &self.state.coverage
    }

    /// The innermost place that a tag is in, following containment.
    #[cfg(test)]
    pub fn place_of(&self, epc: &Epc) -> Option<PlaceId> {
        self.whereabouts(epc).map(|(place, _)| place.into())
    }

    /// Of a tag and the containers around it, the one last read in a place knows best.
    fn whereabouts(&self, epc: &Epc) -> Option<(PlaceIx, Time)> {
        let load = std::iter::once(epc).chain(self.state.company.containers_of(epc));
        let placed = load
            .filter_map(|epc| self.state.presence.tag(epc))
            .filter(|it| it.home.is_some());
        let tag = placed.reduce(|own, outer| {
            if outer.since > own.last_read {
                outer
            } else {
                own
            }
        })?;
        Some((tag.home?, tag.since))
    }

    /// The tags that have entered a place, or one within it, and not left. They come in no
    /// useful order, and in another after a restart.
    pub fn tags_in(&self, place: PlaceId) -> impl Iterator<Item = &Epc> {
        let nested = self.layout.nested(place.into()).iter();
        nested.flat_map(|&place| self.state.presence.members(place))
    }

    /// How many [`Self::tags_in`] gives.
    pub fn count_in(&self, place: PlaceId) -> usize {
        let nested = self.layout.nested(place.into()).iter();
        nested
            .map(|&place| self.state.presence.members(place).len())
            .sum()
    }

    /// How many tags are in a place or have lately been read anywhere.
    pub fn tags_in_view(&self) -> usize {
        self.state.presence.len()
    }

    /// The gate periods that were decided in the latest step. A place's takes a moment after its end.
    pub fn ended_periods(&self) -> &[Period] {
        &self.periods
    }

    /// Whether a passage or gate period that began before `time` has yet to be decided.
    pub fn is_deciding(&self, at: &Spot, time: Time) -> bool {
        let mut gates = self.state.gates.iter().filter(|gate| gate.spot == *at);
        let mut portals = (0..).map(PortalIx).zip(&self.layout.site.portals);
        let portal = portals.find(|(_, it)| matches!(at, Spot::Portal(name) if *name == it.name));
        gates.any(|gate| gate.open_since().is_some_and(|start| start < time))
            || matches!(at, Spot::Portal(name) if self.state.postponed.has_one_at(name))
            || portal.is_some_and(|(portal, _)| self.state.portals.is_deciding(portal, time))
    }

    /// Whether a reader of a portal or gate may yet send, or has sent and is being caught up with
    /// over, what happened before `time`.
    pub fn is_behind(&self, at: &Spot, time: Time) -> bool {
        let (state, site) = (&self.state, &self.layout.site);
        let is_behind = |reader: ReaderId| {
            (state.coverage.silent_since(reader, state.now)).is_some_and(|since| since < time)
                || state.catch_up.is_behind(reader, time)
        };
        (site.antennas_at(at).iter().flatten()).any(|antenna| is_behind(antenna.reader))
    }

    /// The readers of the gated places whose loads are to be counted at `time`.
    #[inline]
    pub fn counting_readers(&self, time: Time) -> Vec<ReaderId> {
        if self.state.gates_due.is_none_or(|due| due > time) {
            return Vec::new();
        }
        let gates = self.state.gates.iter().zip(&self.layout.gates);
        let due =
            gates.filter(|(gate, gated)| gate.count_due(gated).is_some_and(|due| due <= time));
        due.flat_map(|(_, gated)| &gated.antennas)
            .map(|it| it.reader)
            .collect()
    }

    /// Whether the latest step ended the catching up with a door.
    pub fn has_just_caught_up(&self) -> bool {
        self.has_just_caught_up
    }

    /// Each light barrier that has stopped working: its portal, and its input.
    pub fn dead_barriers(&self) -> impl Iterator<Item = (&Name, &Name)> {
        (self.state.portals).dead_barriers(&self.layout, self.state.now)
    }

    /// `None` if nothing is known of the tag.
    pub fn explain(&self, epc: &Epc) -> Option<Explanation> {
        let company = &self.state.company;
        let whereabouts = self.whereabouts(epc);
        let mut reasons = self.decisions.about(epc);
        reasons.extend(self.state.portals.refusals(epc, &self.layout));
        reasons.sort_by_key(|&(at, _)| at);
        let explanation = Explanation {
            place: whereabouts.map(|(place, _)| self.layout.place_name(place)),
            since: whereabouts.map(|(_, since)| since),
            last_read: self.last_read(epc),
            container: company.containers_of(epc).next().cloned(),
            contents: company.contents_of(epc).cloned().collect(),
            reasons: (reasons.iter())
                .map(|(at, why)| (*at, why.to_string()))
                .collect(),
        };
        (explanation != Explanation::default()).then_some(explanation)
    }
}
