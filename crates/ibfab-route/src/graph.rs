//! The switch graph that engines work on: the switches, the links between them, and the switch and
//! port of each LID.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use ibfab_topo::{Fabric, Port, PortId};
use ibfab_wire::Lid;

use crate::{RouteError, Tables, traversal};

/// One direction of a cable between two switches.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SwitchLink {
    /// The switch that sends.
    pub from: usize,
    /// The switch that receives.
    pub to: usize,
    /// The link that runs the other way in the same cable.
    pub reverse: usize,
    /// The port of `from`, as a table entry holds it.
    pub port: u8,
    /// The data rate, as a share of the fastest link's. A link of unknown rate has 1.
    pub capacity: f32,
}

/// A port that has LIDs: a port of an HCA or router, or port 0 of a switch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Destination {
    /// The port in the fabric.
    pub id: PortId,
    /// The last switch on the way there.
    pub switch: usize,
    /// That switch's entry for the LIDs: the host's port, or 0.
    pub port: u8,
    /// The port's LIDs, which are also their places in a row of the tables.
    pub lids: Range<usize>,
}

impl Destination {
    /// Whether this is an adapter's or a router's port.
    pub fn is_host(&self) -> bool {
        self.port != 0
    }
}

/// A link and the switch at its end, packed small for loops that follow table entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PackedLink {
    pub(crate) link: u32,
    pub(crate) to: u32,
}

impl PackedLink {
    pub(crate) const NONE: Self = Self { link: u32::MAX, to: u32::MAX };

    #[inline]
    pub(crate) fn new(link: usize, to: usize) -> Self {
        Self { link: narrow(link), to: narrow(to) }
    }

    /// The link and the switch at its end, unless this is [`NONE`](Self::NONE).
    #[inline]
    pub(crate) fn get(self) -> Option<(usize, usize)> {
        (self.link != Self::NONE.link).then_some((self.link as usize, self.to as usize))
    }
}

/// The switches of a fabric and the links between them, in flat arrays.
///
/// A switch is its `NodeId::index()`, which is also its row in [`Tables`]. A link
/// is its place in [`links`](Self::links). Cables that return to their own switch are left out, as
/// are ports without a LID.
#[derive(Clone, Debug, PartialEq)]
pub struct SwitchGraph {
    links: Vec<SwitchLink>,
    first_link: Vec<usize>,
    /// `ports_per_switch` entries for each switch, by port number.
    hops: Vec<PackedLink>,
    ports_per_switch: usize,
    /// Shared with the graphs that are left when cables go.
    addresses: Arc<Addresses>,
    hosts_at: Vec<u32>,
    island: Vec<usize>,
}

/// The ports that have LIDs, indexed by switch and by LID.
#[derive(Debug, PartialEq)]
struct Addresses {
    destinations: Vec<Destination>,
    host_count: usize,
    at_switch: Vec<Vec<usize>>,
    by_lid: Vec<usize>,
}

impl Addresses {
    fn new(fabric: &Fabric, hosts: &[Port<'_>]) -> Result<Self, RouteError> {
        let mut addresses = Self {
            destinations: Vec::with_capacity(hosts.len() + fabric.switch_count()),
            host_count: 0,
            at_switch: vec![Vec::new(); fabric.switch_count()],
            by_lid: Vec::new(),
        };
        for &host in hosts {
            if let Some(last_hop) = host.peer().filter(|peer| peer.node().is_switch()) {
                addresses.add_destination(host, last_hop);
            }
        }
        for switch in fabric.switches() {
            addresses.add_destination(switch.first_port(), switch.first_port());
        }
        addresses.sort_by_lid(fabric)?;
        Ok(addresses)
    }

    fn add_destination(&mut self, port: Port<'_>, last_hop: Port<'_>) {
        let Some(base) = port.lid() else { return };
        let destination = Destination {
            id: port.id(),
            switch: last_hop.node().id().index(),
            port: last_hop.number().get(),
            lids: base.index()..base.index() + port.lids().count(),
        };
        self.host_count += usize::from(destination.is_host());
        self.at_switch[destination.switch].push(self.destinations.len());
        self.destinations.push(destination);
    }

    fn sort_by_lid(&mut self, fabric: &Fabric) -> Result<(), RouteError> {
        let mut owners: Vec<Option<usize>> = Vec::new();
        for (index, destination) in self.destinations.iter().enumerate() {
            owners.resize(owners.len().max(destination.lids.end), None);
            for lid in destination.lids.clone() {
                if let Some(other) = owners[lid].replace(index) {
                    let ids = [self.destinations[other].id, destination.id];
                    return Err(RouteError::DuplicateLid {
                        lid: u16::try_from(lid).map_or(Lid::PERMISSIVE, Lid::new),
                        ports: ids.map(|id| fabric.port(id).label()),
                    });
                }
            }
        }
        self.by_lid = owners.into_iter().flatten().collect();
        self.by_lid.dedup();
        Ok(())
    }
}

impl SwitchGraph {
    /// Takes the hosts in the order given.
    pub(crate) fn new(fabric: &Fabric, hosts: &[Port<'_>]) -> Result<Self, RouteError> {
        let switch_count = fabric.switch_count();
        let most_ports = fabric.switches().map(|switch| switch.port_count()).max().unwrap_or(0);
        let ports_per_switch = usize::from(most_ports) + 1;
        let mut graph = Self {
            links: Vec::new(),
            first_link: vec![0],
            hops: vec![PackedLink::NONE; switch_count * ports_per_switch],
            ports_per_switch,
            addresses: Arc::new(Addresses::new(fabric, hosts)?),
            hosts_at: Vec::new(),
            island: Vec::new(),
        };
        let mut hosts_at = vec![0; switch_count];
        graph.hosts().iter().for_each(|host| hosts_at[host.switch] += 1);
        graph.hosts_at = hosts_at;
        graph.add_links(fabric);
        graph.find_islands();
        Ok(graph)
    }

    /// The same hosts and LIDs, with the cables that `fabric` has between the same switches. `None`
    /// if one of them is new.
    pub(crate) fn with_remaining_cables(&self, fabric: &Fabric) -> Option<Self> {
        let mut graph = Self {
            links: Vec::with_capacity(self.links.len()),
            first_link: vec![0],
            hops: vec![PackedLink::NONE; self.hops.len()],
            addresses: Arc::clone(&self.addresses),
            hosts_at: self.hosts_at.clone(),
            island: Vec::new(),
            ..*self
        };
        graph.add_links(fabric);
        graph.find_islands();
        graph.links.iter().all(|link| self.has(link)).then_some(graph)
    }

    /// Whether a link of a graph with the same switches is in this one too.
    #[inline]
    pub(crate) fn has(&self, link: &SwitchLink) -> bool {
        self.follow(link.from, link.port).is_some_and(|(_, to)| to == link.to)
    }

    fn add_links(&mut self, fabric: &Fabric) {
        let mut fastest = 1;
        let mut far_ends = Vec::with_capacity(self.links.capacity());
        for switch in fabric.switches() {
            let from = switch.id().index();
            for (near, far) in switch.links() {
                if far.node().is_switch() && far.node() != switch {
                    let (to, port) = (far.node().id().index(), near.number().get());
                    let mbps = near.rate().map(|rate| rate.data_mbps());
                    fastest = fastest.max(mbps.unwrap_or(0));
                    self.hops[from * self.ports_per_switch + usize::from(port)] =
                        PackedLink::new(self.links.len(), to);
                    self.links.push(SwitchLink { from, to, reverse: 0, port, capacity: 1.0 });
                    far_ends.push((far.number(), mbps.unwrap_or(0)));
                }
            }
            self.first_link.push(self.links.len());
        }
        for (link, (far_port, mbps)) in self.links.iter_mut().zip(far_ends) {
            link.reverse =
                self.hops[link.to * self.ports_per_switch + far_port.index()].link as usize;
            link.capacity = if mbps == 0 { 1.0 } else { mbps as f32 / fastest as f32 };
        }
    }

    fn find_islands(&mut self) {
        self.island = traversal::components(self.switch_count(), |at| self.neighbours(at));
    }

    /// How many switches there are.
    pub fn switch_count(&self) -> usize {
        self.hosts_at.len()
    }

    /// Every switch.
    pub fn switches(&self) -> Range<usize> {
        0..self.switch_count()
    }

    /// Every link, by sending switch and then by port.
    #[inline]
    pub fn links(&self) -> &[SwitchLink] {
        &self.links
    }

    /// The places in [`links`](Self::links) of those that leave a switch.
    #[inline]
    pub fn link_indices(&self, switch: usize) -> Range<usize> {
        self.first_link[switch]..self.first_link[switch + 1]
    }

    /// The links that leave a switch.
    #[inline]
    pub fn links_from(&self, switch: usize) -> &[SwitchLink] {
        &self.links[self.link_indices(switch)]
    }

    /// The switches at the ends of a switch's links, once for each cable.
    #[inline]
    pub(crate) fn neighbours(&self, switch: usize) -> impl Iterator<Item = usize> {
        self.links_from(switch).iter().map(|link| link.to)
    }

    /// For each switch, a set that holds only itself.
    pub(crate) fn singletons(&self) -> Vec<FixedBitSet> {
        let mut sets = vec![FixedBitSet::with_capacity(self.switch_count()); self.switch_count()];
        sets.iter_mut().enumerate().for_each(|(switch, set)| set.insert(switch));
        sets
    }

    /// Adds to the set of each switch, in turn, those of the switches at the ends of its `links`.
    pub(crate) fn gather<L: Iterator<Item = usize>>(
        &self,
        sets: &mut [FixedBitSet],
        switches: impl Iterator<Item = usize>,
        links: impl Fn(usize) -> L,
    ) {
        for switch in switches {
            let mut set = std::mem::take(&mut sets[switch]);
            links(switch).for_each(|link| set.union_with(&sets[self.links[link].to]));
            sets[switch] = set;
        }
    }

    /// The link that a table entry names and the switch at its end, if it leads to another switch.
    #[inline]
    pub fn follow(&self, switch: usize, port: u8) -> Option<(usize, usize)> {
        if usize::from(port) >= self.ports_per_switch {
            return None;
        }
        self.hops[switch * self.ports_per_switch + usize::from(port)].get()
    }

    /// What [`follow`](Self::follow) reads for a switch. A port without a link has numbers out of
    /// range.
    #[inline]
    pub(crate) fn hops_by_port(&self, switch: usize) -> &[PackedLink] {
        &self.hops[switch * self.ports_per_switch..][..self.ports_per_switch]
    }

    /// The fewest links between a switch and each other one, or `u32::MAX` on another island.
    pub fn hops_from(&self, switch: usize) -> Vec<u32> {
        self.breadth_first(&[switch]).0
    }

    /// The fewest links from the nearest of `sources` to each switch, or `u32::MAX`, and the
    /// switches that are reached, from near to far.
    pub(crate) fn breadth_first(&self, sources: &[usize]) -> (Vec<u32>, Vec<usize>) {
        traversal::breadth_first(self.switch_count(), sources, |at| self.neighbours(at))
    }

    /// Follows the LFT entries for `lid` from a switch. Yields each link with the switch at its
    /// end, and never ends if the LFTs have a forwarding loop.
    #[inline]
    pub(crate) fn route(
        &self,
        tables: &Tables,
        from: usize,
        lid: usize,
    ) -> impl Iterator<Item = (usize, usize)> + Clone {
        let mut switch = from;
        std::iter::from_fn(move || {
            self.follow(switch, tables.row(switch)[lid]).inspect(|&(_, next)| switch = next)
        })
    }

    /// The hosts, in the order in which jobs take them, and then the switches.
    pub fn destinations(&self) -> &[Destination] {
        &self.addresses.destinations
    }

    /// The destinations that are hosts.
    pub fn hosts(&self) -> &[Destination] {
        &self.addresses.destinations[..self.addresses.host_count]
    }

    /// The destinations by ascending LID. Visiting them in this order reads each LFT from start to
    /// end, which is the fastest way.
    pub fn destinations_by_lid(&self) -> impl ExactSizeIterator<Item = &Destination> + Clone {
        self.addresses.by_lid.iter().map(|&index| &self.addresses.destinations[index])
    }

    /// Every LID, ascending, with its port.
    pub(crate) fn lids(&self) -> impl Iterator<Item = (&Destination, usize)> {
        self.destinations_by_lid().flat_map(|to| to.lids.clone().map(move |lid| (to, lid)))
    }

    /// The hosts on a switch, and then the switch itself.
    #[inline]
    pub fn destinations_at(&self, switch: usize) -> impl Iterator<Item = &Destination> + Clone {
        self.addresses.at_switch[switch].iter().map(|&index| &self.addresses.destinations[index])
    }

    /// How many hosts a switch has.
    #[inline]
    pub fn hosts_at(&self, switch: usize) -> u32 {
        self.hosts_at[switch]
    }

    /// The switch's island, which is its connected component, named by the lowest switch in it.
    /// There are no routes between islands.
    #[inline]
    pub fn island(&self, switch: usize) -> usize {
        self.island[switch]
    }

    pub(crate) fn hosts_at_each(&self) -> &[u32] {
        &self.hosts_at
    }

    /// The most LIDs that any host has.
    pub(crate) fn lids_per_host(&self) -> usize {
        self.hosts().iter().map(|host| host.lids.len()).max().unwrap_or(0)
    }

    /// How many hosts each island has, at its lowest switch.
    pub(crate) fn hosts_on_islands(&self) -> Vec<u64> {
        let mut hosts = vec![0; self.switch_count()];
        self.switches().for_each(|at| hosts[self.island[at]] += u64::from(self.hosts_at[at]));
        hosts
    }

    /// Writes into a switch's row the entries of the switch itself and of its hosts.
    pub(crate) fn fill_local_entries(&self, switch: usize, row: &mut [u8]) {
        for destination in self.destinations_at(switch) {
            row[destination.lids.clone()].fill(destination.port);
        }
    }
}

/// An index of a node, port or link in 32 bits, which a fabric's own indices fit.
#[inline]
pub(crate) fn narrow(index: usize) -> u32 {
    u32::try_from(index).expect("a fabric's indices fit 32 bits")
}
