//! Follows the LFTs from switch to switch, to find the MTU and the rate that a path can carry.

use std::sync::Arc;

use ibfab_route::Routes;
use ibfab_scan::{Place, Subnet};
use ibfab_wire::sa::Rate;
use ibfab_wire::smp::{Capabilities, PortInfo};
use ibfab_wire::{Lid, LinkRate, Mtu, PortNum, Sl};

use super::{EndPort, View};

/// A route that is longer than this runs in a circle.
const MAX_HOPS: usize = 64;

/// The largest packets and the highest rate that a port, a link or a path can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Capacity {
    pub(crate) mtu: Mtu,
    pub(crate) rate: Rate,
}

impl Capacity {
    const UNLIMITED: Self = Self { mtu: Mtu::B4096, rate: Rate::MAX };

    /// What can pass both this and `other`.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        Self { mtu: self.mtu.min(other.mtu), rate: self.rate.min(other.rate) }
    }
}

/// A switch's number among the rows of the routes.
type Row = u16;
const NO_ROW: Row = Row::MAX;

/// Where packets enter and leave the switches for an end port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attachment {
    switch: Row,
    port: PortNum,
}

/// What lies behind a port of a switch.
#[derive(Clone, Copy, Debug)]
struct Hop {
    to: Row,
    capacity: Capacity,
}

/// The links between switches, indexed as the rows of the routes are.
#[derive(Debug, Default)]
pub(super) struct SwitchGraph {
    routes: Option<Arc<Routes>>,
    /// By device slot.
    rows: Vec<Row>,
    /// For each row, one entry for each of `ports_per_row` port numbers.
    hops: Vec<Hop>,
    ports_per_row: usize,
    /// What every link between switches can carry. None if each route must be followed anyway.
    narrowest: Option<Capacity>,
    /// With no routes, what a path between switches is taken to carry, if any is answered.
    presumed: Option<Capacity>,
    rates: RateCache,
}

impl SwitchGraph {
    pub(super) fn new(subnet: &Subnet, routes: Option<Arc<Routes>>) -> Self {
        let guids = routes.as_deref().map_or(&[][..], |routes| routes.tables().guids());
        let mut rows = vec![NO_ROW; subnet.slots()];
        let mut ports_per_row = 0;
        for (row, &guid) in (0..NO_ROW).zip(guids) {
            if let Some(id) = subnet.device_by_guid(guid).filter(|&id| subnet[id].is_switch()) {
                rows[id.index()] = row;
                ports_per_row = ports_per_row.max(usize::from(subnet[id].info().num_ports()) + 1);
            }
        }
        let dead_end = Hop { to: NO_ROW, capacity: Capacity::UNLIMITED };
        let hops = vec![dead_end; guids.len() * ports_per_row];
        let mut switch_graph = Self { routes, rows, hops, ports_per_row, ..Self::default() };
        switch_graph.connect_switches(subnet);
        // Routes that came with a warning, as a file's can, may end half way.
        if switch_graph.routes.as_deref().is_some_and(|routes| !routes.warnings().is_empty()) {
            switch_graph.narrowest = None;
        }
        switch_graph
    }

    /// Presumes that every path exists. No route is known, so the MTU must suit every link. The
    /// rate is the highest of any link, because a rate that is too high only fills buffers.
    pub(super) fn presume_routes(&mut self, subnet: &Subnet) {
        let is_trunk = |(_, far): &(Place, Place)| subnet[far.device].is_switch();
        let trunks = subnet.switches().flat_map(|(id, _)| subnet.links_of(id)).filter(is_trunk);
        let capacities = trunks.filter_map(|(near, _)| {
            Some(self.rates.capacity(subnet[near].info()?, subnet.capabilities(near)))
        });
        let merge = |one: Capacity, other: Capacity| Capacity {
            mtu: one.mtu.min(other.mtu),
            rate: one.rate.max(other.rate),
        };
        self.presumed = Some(capacities.reduce(merge).unwrap_or(Capacity::UNLIMITED));
    }

    /// Each end of a link limits both of its directions.
    fn connect_switches(&mut self, subnet: &Subnet) {
        for (id, switch) in subnet.switches() {
            let row = self.rows[id.index()];
            let capabilities = subnet.capabilities(id.port(PortNum::MANAGEMENT));
            for (number, port) in switch.ports().filter(|_| row != NO_ROW) {
                let (Some(info), Some(peer)) = (port.info(), port.peer()) else { continue };
                let far_row = self.rows[peer.device.index()];
                if far_row != NO_ROW {
                    let capacity = self.rates.capacity(info, capabilities);
                    self.narrowest = Some(self.narrowest.unwrap_or(capacity).and(capacity));
                    for (from, port, to) in [(row, number, far_row), (far_row, peer.port, row)] {
                        let slot = self.slot(from, port);
                        self.hops[slot] =
                            Hop { to, capacity: self.hops[slot].capacity.and(capacity) };
                    }
                }
            }
        }
    }

    #[inline]
    fn slot(&self, switch: Row, port: PortNum) -> usize {
        usize::from(switch) * self.ports_per_row + port.index()
    }

    /// Where an end port meets the switches, and what it and its link can carry.
    pub(super) fn attach(&mut self, subnet: &Subnet, place: Place) -> (Attachment, Capacity) {
        let mut capacity_at = |place: Place| match subnet[place].info() {
            Some(info) => self.rates.capacity(info, subnet.capabilities(place)),
            None => Capacity::UNLIMITED,
        };
        let entry = subnet[place].peer().unwrap_or(place);
        let capacity = capacity_at(place).and(capacity_at(entry));
        (Attachment { switch: self.rows[entry.device.index()], port: entry.port }, capacity)
    }

    /// Whether the first switch has a route to `lid`, and the last hands its packets to `goal`.
    #[inline]
    fn is_routed(&self, start: Attachment, goal: Attachment, lid: Lid) -> bool {
        self.routes.as_deref().map(Routes::tables).is_some_and(|tables| {
            tables.port(start.switch.into(), lid).is_some()
                && tables.port(goal.switch.into(), lid) == Some(goal.port)
        })
    }

    /// What the links between switches can carry on the way to `lid`, if it leads to `goal`.
    fn walk(&self, start: Attachment, goal: Attachment, lid: Lid) -> Option<Capacity> {
        let tables = self.routes.as_deref()?.tables();
        let (mut switch, mut capacity) = (start.switch, Capacity::UNLIMITED);
        for _ in 0..MAX_HOPS {
            let port = tables.port(switch.into(), lid)?;
            if (Attachment { switch, port }) == goal {
                return Some(capacity);
            }
            let slot = (port.index() < self.ports_per_row).then(|| self.slot(switch, port))?;
            let hop = self.hops[slot];
            (switch, capacity) = (hop.to, capacity.and(hop.capacity));
        }
        None
    }
}

/// The code of the rate last looked up. Most links of a subnet have the same.
#[derive(Debug, Default)]
struct RateCache(Option<(LinkRate, Rate)>);

impl RateCache {
    fn capacity(&mut self, info: &PortInfo, capabilities: Capabilities) -> Capacity {
        let rate = match (info.active_rate(capabilities), self.0) {
            (Some(link), Some((known, rate))) if link == known => rate,
            (Some(link), _) => self.0.insert((link, link.into())).1,
            (None, _) => Rate::MIN,
        };
        Capacity { mtu: info.mtu_cap().clamp(Mtu::B256, Mtu::B4096), rate }
    }
}

impl View {
    #[inline]
    pub(crate) fn has_routes(&self) -> bool {
        self.switch_graph.routes.is_some() || self.switch_graph.presumed.is_some()
    }

    /// What the route from `source` to `lid` can carry, if it leads to `destination`.
    #[inline(always)]
    pub(crate) fn route(
        &self,
        source: &EndPort,
        destination: &EndPort,
        lid: Lid,
    ) -> Option<Capacity> {
        let ends = source.capacity.and(destination.capacity);
        if source.guid == destination.guid {
            return Some(ends);
        }
        if source.attachment.switch == NO_ROW {
            return self.unrouted(source, destination, ends);
        }
        // Each hop of a walk misses the cache, so there is none unless some link could matter.
        let (start, goal) = (source.attachment, destination.attachment);
        if self.switch_graph.narrowest.is_some_and(|narrowest| ends.and(narrowest) == ends) {
            return self.switch_graph.is_routed(start, goal, lid).then_some(ends);
        }
        Some(ends.and(self.switch_graph.walk(start, goal, lid)?))
    }

    #[cold]
    fn unrouted(
        &self,
        source: &EndPort,
        destination: &EndPort,
        ends: Capacity,
    ) -> Option<Capacity> {
        let entry = |port: &EndPort| self.subnet[port.place].peer().unwrap_or(port.place);
        match self.switch_graph.presumed {
            _ if entry(source) == destination.place => Some(ends),
            Some(_) if entry(source).device == entry(destination).device => Some(ends),
            presumed => Some(ends.and(presumed?)),
        }
    }

    /// The SL that keeps a path free of credit loops, if the routes need several VLs.
    #[inline]
    pub(crate) fn routed_sl(&self, source: &EndPort, lid: Lid) -> Option<Sl> {
        let routes = self.switch_graph.routes.as_deref().filter(|routes| routes.vls() > 1)?;
        Some(routes.sl(source.attachment.switch.into(), lid))
    }

    /// Whether the routes leave QoS the choice of SLs.
    pub(crate) fn has_one_vl(&self) -> bool {
        self.switch_graph.routes.as_deref().is_none_or(|routes| routes.vls() == 1)
    }
}
