//! A planned multicast tree, as the port masks that go into each switch's multicast forwarding
//! table (MFT).

use std::sync::Arc;

use ibfab_topo::{Fabric, NodeId, Port, PortId};
use ibfab_wire::{Guid, PortNum};

use crate::SwitchGraph;
use crate::algorithms::RouteTree;

/// The MFT entry of one switch for one group: the ports that forward the group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortMask([u16; 16]);

impl PortMask {
    /// Whether the port forwards the group.
    pub fn contains(&self, port: PortNum) -> bool {
        self.0[port.index() / 16] >> (port.index() % 16) & 1 == 1
    }

    /// The mask in pieces of 16 ports, each of which is one position of an MFT block.
    pub fn positions(&self) -> [u16; 16] {
        self.0
    }
}

/// The switch ports that forward one multicast group. The default tree has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupTree {
    ports: Vec<PortId>,
    /// Each switch, ascending, with the place of its first port among `ports`.
    switches: Vec<(NodeId, u32)>,
    /// The number of each of `ports`.
    numbers: Vec<PortNum>,
    may_deadlock: bool,
    /// Some member has no outlet.
    is_partial: bool,
    /// The shape of the tree on each island, by GUID so that it outlasts its fabric.
    outlines: Vec<Arc<Outline>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Outline {
    root: Guid,
    /// Each other switch, with its port towards the root.
    uplinks: Vec<(Guid, u8)>,
}

impl GroupTree {
    /// The switch ports that forward the group, ascending: those of members and those between
    /// switches. This is what the checker and the dump files take.
    pub fn ports(&self) -> &[PortId] {
        &self.ports
    }

    /// Each switch that forwards the group, ascending, with its ports.
    pub fn masks(&self) -> impl ExactSizeIterator<Item = (NodeId, PortMask)> + Clone {
        (0..self.switches.len()).map(|index| (self.switches[index].0, self.mask_at(index)))
    }

    /// The ports by which one switch forwards the group.
    pub fn mask(&self, switch: NodeId) -> PortMask {
        let index = self.switches.binary_search_by_key(&switch, |&(switch, _)| switch);
        index.map(|index| self.mask_at(index)).unwrap_or_default()
    }

    fn numbers_at(&self, index: usize) -> &[PortNum] {
        let end = self.switches.get(index + 1).map_or(self.ports.len(), |&(_, it)| it as usize);
        &self.numbers[self.switches[index].1 as usize..end]
    }

    fn mask_at(&self, index: usize) -> PortMask {
        let mut mask = PortMask::default();
        for number in self.numbers_at(index) {
            mask.0[number.index() / 16] |= 1 << (number.index() % 16);
        }
        mask
    }

    /// Whether the unicast routes left no room, so that the tree closes a credit loop with them.
    ///
    /// See [`Planner::has_room`](super::Planner::has_room).
    pub fn may_deadlock(&self) -> bool {
        self.may_deadlock
    }

    pub(super) fn new(fabric: &Fabric, outlets: &[Port<'_>], has_all_members: bool) -> Self {
        let mut tree = Self { is_partial: !has_all_members, ..Self::default() };
        tree.add_ports(fabric, outlets.iter().map(|port| port.id()));
        tree
    }

    /// The same tree in another fabric, if it is whole and safe, and each of its ports has a
    /// successor.
    pub(super) fn moved_to(&self, fabric: &Fabric, successors: &[Option<PortId>]) -> Option<Self> {
        if self.is_partial || self.may_deadlock || self.outlines.len() > 1 {
            return None;
        }
        let ports = self.ports.iter().map(|port| *successors.get(port.index())?);
        let mut tree = Self { outlines: self.outlines.clone(), ..Self::default() };
        tree.add_ports(fabric, ports.collect::<Option<Vec<_>>>()?);
        Some(tree)
    }

    /// Each turn between two of the tree's cables.
    pub(super) fn turns(&self, graph: &SwitchGraph) -> impl Iterator<Item = (usize, usize)> {
        (0..self.switches.len()).flat_map(move |index| {
            let switch = self.switches[index].0.index();
            let numbers = self.numbers_at(index).iter();
            let exits = numbers.filter_map(move |port| Some(graph.follow(switch, port.get())?.0));
            exits.clone().flat_map(move |back| {
                let onward = exits.clone().filter(move |&onward| onward != back);
                onward.map(move |onward| (graph.links()[back].reverse, onward))
            })
        })
    }

    /// Adds the cables of `routes` that lie between `switches`.
    pub(super) fn add(
        &mut self,
        fabric: &Fabric,
        graph: &SwitchGraph,
        routes: &RouteTree,
        switches: &[usize],
        is_safe: bool,
    ) {
        let node = |switch| fabric.node(NodeId::from_index(switch));
        let mut outline = Outline { root: node(routes.root()).guid(), uplinks: Vec::new() };
        let mut members_below = vec![0; graph.switch_count()];
        switches.iter().for_each(|&switch| members_below[switch] = 1);
        let mut ends = Vec::new();
        for (switch, link, next) in routes.hops_downstream() {
            let number = graph.links()[link].port;
            outline.uplinks.push((node(switch).guid(), number));
            members_below[next] += members_below[switch];
            // With every member below it, a cable leads to nobody.
            if members_below[switch] < switches.len() {
                let cable = node(switch).port(PortNum::new(number)).and_then(Port::cable);
                ends.extend(cable.into_iter().flat_map(|cable| cable.ends()));
            }
        }
        self.add_ports(fabric, ends.into_iter().map(Port::id));
        outline.uplinks.shrink_to_fit();
        self.outlines.push(Arc::new(outline));
        self.may_deadlock |= !is_safe;
    }

    fn add_ports(&mut self, fabric: &Fabric, ports: impl IntoIterator<Item = PortId>) {
        self.ports.extend(ports);
        self.ports.sort_unstable();
        self.ports.dedup();
        self.ports.shrink_to_fit();
        let ports = self.ports.iter().map(|&id| fabric.port(id));
        self.numbers = ports.clone().map(Port::number).collect();
        self.switches = ports.map(|port| port.node().id()).zip(0..).collect();
        self.switches.dedup_by_key(|&mut (switch, _)| switch);
        self.switches.shrink_to_fit();
    }

    /// What is left of the tree in a fabric that may have changed: the branches that reach a root.
    pub(super) fn remains(&self, fabric: &Fabric, graph: &SwitchGraph) -> Vec<RouteTree> {
        let switch =
            |guid| Some(fabric.node_by_guid(guid).filter(|node| node.is_switch())?.id().index());
        let remains = |outline: &Arc<Outline>| {
            let mut tree = RouteTree::new(graph, switch(outline.root)?);
            let links = outline
                .uplinks
                .iter()
                .filter_map(|&(guid, port)| graph.follow(switch(guid)?, port));
            links.for_each(|(link, _)| tree.set_exit(graph, link));
            tree.retain(|_, _| true);
            Some(tree)
        };
        self.outlines.iter().filter_map(remains).collect()
    }
}
