//! The fabric and its tables in the flat form that the checker's passes read.

use std::ops::Range;
use std::sync::OnceLock;

use ibfab_topo::{Fabric, Port, PortId};
use ibfab_wire::{Lid, PortNum};

use super::Fault;
use crate::algorithms::link_loads::{self, Forwarding};
use crate::graph::narrow;
use crate::{PathSls, Tables, traversal};

/// What a packet meets when it leaves a switch by some port.
#[derive(Clone, Copy, Debug)]
enum FarEnd {
    Nothing,
    Switch(u32),
    /// A host, or the switch's own port 0.
    EndPort(PortId),
}

/// A port that packets can be addressed to, under one of its LIDs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub(super) port: PortId,
    /// Zero for a port that has no LID. No route leads there.
    pub(super) lid: Lid,
    /// The switch that the port is part of, or is cabled to.
    pub(super) switch: usize,
    pub(super) is_host: bool,
    pub(super) is_base_lid: bool,
}

/// What one switch does with a packet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// Sends it out of the port with index `exit`, to the switch `next`.
    Forward {
        exit: usize,
        next: usize,
    },
    Deliver,
    Fail(Fault),
}

/// Ports are known by [`PortId::index`] and switches by their node's index.
#[derive(Debug)]
pub(super) struct Wiring<'a> {
    /// The index of each switch's port 0, and one past the last port of the last switch.
    port_zero: Vec<u32>,
    far_ends: Vec<FarEnd>,
    peers: Vec<u32>,
    /// The switch behind each port, or `u32::MAX`.
    next_switches: Vec<u32>,
    tables: Vec<&'a [u8]>,
    /// Empty if every route uses SL 0.
    service_levels: Vec<&'a [u8]>,
    /// How many host ports are cabled to each switch.
    pub(super) hosts: Vec<u32>,
    /// For each switch, the lowest switch that cables join it to.
    pub(super) island: Vec<usize>,
    /// By LID, so that neighbours in this list are neighbours in a table.
    pub(super) targets: Vec<Target>,
    /// The LIDs whose routes were counted first, and the result, which two figures often share.
    first_loads: OnceLock<(Vec<usize>, Vec<u32>)>,
}

impl<'a> Wiring<'a> {
    pub(super) fn new(fabric: &Fabric, tables: &'a Tables, sls: Option<&'a PathSls>) -> Self {
        let (mut port_zero, mut far_ends) = (vec![0], Vec::new());
        for switch in fabric.switches() {
            far_ends.push(FarEnd::EndPort(switch.first_port().id()));
            far_ends.extend(switch.ports().map(far_end));
            port_zero.push(narrow(far_ends.len()));
        }

        let mut targets: Vec<_> = fabric.end_ports().flat_map(targets_of).collect();
        targets.sort_by_key(|target| target.lid);
        let mut hosts = vec![0; fabric.switch_count()];
        for target in targets.iter().filter(|target| target.is_host && target.is_base_lid) {
            hosts[target.switch] += 1;
        }

        let rows = |tables: &'a Tables| {
            let rows = fabric.switches().map(|switch| tables.row_by_guid(switch.guid()));
            rows.map(Option::unwrap_or_default).collect()
        };
        let peer = |port: Port<'_>| narrow(port.peer().unwrap_or(port).id().index());
        let mut wiring = Self {
            port_zero,
            peers: fabric.ports().take(far_ends.len()).map(peer).collect(),
            next_switches: far_ends
                .iter()
                .map(|end| if let FarEnd::Switch(it) = *end { it } else { u32::MAX })
                .collect(),
            far_ends,
            tables: rows(tables),
            service_levels: sls.map(|sls| rows(&sls.0)).unwrap_or_default(),
            hosts,
            island: Vec::new(),
            targets,
            first_loads: OnceLock::new(),
        };
        wiring.island = traversal::components(wiring.switch_count(), |at| wiring.neighbours(at));
        wiring
    }

    pub(super) fn switch_count(&self) -> usize {
        self.tables.len()
    }

    pub(super) fn port_count(&self) -> usize {
        self.far_ends.len()
    }

    /// The ports of a switch, from port 0.
    #[inline]
    pub(super) fn ports(&self, switch: usize) -> Range<usize> {
        self.port_zero[switch] as usize..self.port_zero[switch + 1] as usize
    }

    #[inline]
    pub(super) fn port_zero(&self, switch: usize) -> u32 {
        self.port_zero[switch]
    }

    /// The most ports of any switch, with its port 0.
    pub(super) fn most_ports(&self) -> usize {
        (0..self.switch_count()).map(|switch| self.ports(switch).len()).max().unwrap_or(0)
    }

    pub(super) fn next_switches(&self) -> &[u32] {
        &self.next_switches
    }

    pub(super) fn service_levels_are_zero(&self) -> bool {
        self.service_levels.is_empty()
    }

    /// The switch at the far end of a port's cable, if it leads to one.
    #[inline]
    pub(super) fn switch_behind(&self, port: usize) -> Option<usize> {
        match self.far_ends[port] {
            FarEnd::Switch(switch) => Some(switch as usize),
            _ => None,
        }
    }

    /// The switch at the far end of each cable between this switch and another.
    pub(super) fn neighbours(&self, switch: usize) -> impl Iterator<Item = usize> {
        self.ports(switch).filter_map(|port| self.switch_behind(port))
    }

    /// The table entry of a switch for a LID.
    #[inline]
    pub(super) fn entry(&self, switch: usize, lid: Lid) -> PortNum {
        let entry = self.tables[switch].get(lid.index()).filter(|_| lid != Lid::UNASSIGNED);
        entry.map_or(PortNum::NONE, |&port| PortNum::new(port))
    }

    /// What a switch does with a packet for `lid`, which `owner` should receive.
    #[inline(always)]
    pub(super) fn step(&self, switch: usize, lid: Lid, owner: Option<PortId>) -> Action {
        let entry = self.entry(switch, lid);
        if entry == PortNum::NONE {
            return Action::Fail(Fault::NoEntry);
        }
        let Some(exit) = self.ports(switch).nth(entry.index()) else {
            return Action::Fail(Fault::NoCable);
        };
        match self.far_ends[exit] {
            FarEnd::Switch(next) => Action::Forward { exit, next: next as usize },
            FarEnd::EndPort(port) if Some(port) == owner => Action::Deliver,
            FarEnd::EndPort(_) => Action::Fail(Fault::WrongPort),
            FarEnd::Nothing => Action::Fail(Fault::NoCable),
        }
    }

    /// Whether links join all switches, and the last switch of each LID delivers it to the right
    /// port.
    pub(super) fn is_connected_and_delivers(&self) -> bool {
        let delivers =
            |to: &Target| matches!(self.step(to.switch, to.lid, Some(to.port)), Action::Deliver);
        self.island.iter().all(|&island| island == 0) && self.targets.iter().all(delivers)
    }

    /// The port at the far end of a link between two switches.
    #[inline]
    pub(super) fn peer(&self, port: usize) -> usize {
        self.peers[port] as usize
    }

    /// The SL of packets for `lid` from a switch and from its hosts.
    #[inline]
    pub(super) fn service_level(&self, switch: usize, lid: Lid) -> u8 {
        let level = self.service_levels.get(switch).and_then(|row| row.get(lid.index()));
        level.copied().filter(|&level| level < 16).unwrap_or(0)
    }

    /// How many routes leave by each port, from all hosts to `lids`. These ascend, and all arrive.
    pub(super) fn loads_to(&self, lids: Vec<usize>) -> Vec<u32> {
        if let Some((_, loads)) = self.first_loads.get().filter(|known| known.0 == lids) {
            return loads.clone();
        }
        let loads = link_loads::count(self, &self.hosts, &lids);
        _ = self.first_loads.set((lids, loads.clone()));
        loads
    }

    /// The fewest links from `source` to each switch, or `u16::MAX` if there is no path. The
    /// checker
    /// keeps these for every leaf, so they are stored in 16 bits.
    pub(super) fn distances(&self, source: usize) -> Vec<u16> {
        let (hops, _) =
            traversal::breadth_first(self.switch_count(), &[source], |at| self.neighbours(at));
        hops.into_iter().map(|hops| u16::try_from(hops).unwrap_or(u16::MAX)).collect()
    }

    /// The hops of all routes between hosts, if each route is a shortest one.
    pub(super) fn fewest_hops(&self) -> u64 {
        traversal::fewest_hops(&self.hosts, |at| self.neighbours(at))
    }
}

impl Forwarding for Wiring<'_> {
    #[inline]
    fn row(&self, switch: usize) -> &[u8] {
        self.tables[switch]
    }

    #[inline]
    fn follow(&self, switch: usize, port: u8) -> Option<(usize, usize)> {
        let exit = self.ports(switch).nth(port.into())?;
        Some((exit, self.switch_behind(exit)?))
    }

    fn link_count(&self) -> usize {
        self.port_count()
    }
}

fn far_end(port: Port<'_>) -> FarEnd {
    match port.peer() {
        None => FarEnd::Nothing,
        Some(peer) if peer.node().is_switch() => {
            FarEnd::Switch(u32::try_from(peer.node().id().index()).expect("node ids fit 32 bits"))
        }
        Some(peer) => FarEnd::EndPort(peer.id()),
    }
}

/// The switch where a port's packets meet their first table.
pub(super) fn first_switch(port: Port<'_>) -> Option<usize> {
    let node = if port.node().is_switch() { port.node() } else { port.peer()?.node() };
    node.is_switch().then(|| node.id().index())
}

/// One target for each LID of an end port; none if it is not cabled to a switch.
pub(super) fn targets_of(port: Port<'_>) -> impl Iterator<Item = Target> {
    let lids = port.lids().chain(port.lid().is_none().then_some(Lid::UNASSIGNED));
    lids.enumerate().filter_map(move |(offset, lid)| {
        Some(Target {
            port: port.id(),
            lid,
            switch: first_switch(port)?,
            is_host: !port.node().is_switch(),
            is_base_lid: offset == 0,
        })
    })
}
