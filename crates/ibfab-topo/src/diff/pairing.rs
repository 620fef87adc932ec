//! Works out which node of one fabric is which node of another.

use std::collections::{HashMap, VecDeque};

use super::Baseline;
use crate::{Fabric, Node, Port};

#[derive(Clone, Debug)]
pub(super) struct Pairing<'a> {
    pub(super) old: &'a Fabric,
    pub(super) new: &'a Fabric,
    /// For each old node, the new one.
    forward: Vec<Option<Node<'a>>>,
    /// For each new node, whether it has an old one.
    is_taken: Vec<bool>,
    /// For each old port, the new one. One adapter of a plan may be several that were built.
    ports: Vec<Option<Port<'a>>>,
    /// A plan's adapters that were taken for others than the order of their names suggests.
    pub(super) reordered: Vec<[&'a str; 2]>,
}

/// The nodes that a name must be unique among.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NameScope {
    All,
    Free,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(old: &'a Fabric, new: &'a Fabric, baseline: Baseline) -> Self {
        let mut pairing = Self {
            old,
            new,
            forward: vec![None; old.node_count()],
            is_taken: vec![false; new.node_count()],
            ports: vec![None; old.port_count()],
            reordered: Vec::new(),
        };
        match baseline {
            Baseline::Dump => pairing.pair_with_dump(),
            Baseline::Plan => pairing.pair_with_plan(),
        }
        pairing
    }

    /// Pairs by the surest sign first: GUID, description, host name, and last place in the fabric.
    fn pair_with_dump(&mut self) {
        for node in self.old.nodes() {
            self.pair(node, same_hardware(node, self.new));
        }
        self.pair_by_unique(NameScope::All, |node| Some(node.description().to_owned()));
        self.pair_by_unique(NameScope::All, |node| {
            Some(first_word(node).to_owned()).filter(|_| !node.is_switch())
        });
        self.pair_by_place();
    }

    fn pair_with_plan(&mut self) {
        self.pair_by_unique(NameScope::All, |node| {
            node.is_switch().then(|| node.short_name().to_lowercase())
        });
        self.pair_servers();
        // What is left is gateways, adapters without a cable, and hosts without a name.
        self.pair_by_unique(NameScope::All, |node| Some(node.description().to_owned()));
        self.pair_by_unique(NameScope::Free, |node| node.host_name().map(str::to_ascii_lowercase));
        self.pair_by_place();
    }

    pub(super) fn node(&self, old: Node<'_>) -> Option<Node<'a>> {
        self.forward[old.id().index()]
    }

    pub(super) fn port(&self, old: Port<'_>) -> Option<Port<'a>> {
        self.ports[old.id().index()]
    }

    pub(super) fn has_old(&self, new: Node<'_>) -> bool {
        self.is_taken[new.id().index()]
    }

    /// The new port that is cabled where `old` should be.
    pub(super) fn in_place_of(&self, old: Port<'_>) -> Option<Port<'a>> {
        self.port(old.peer()?)?.peer()
    }

    /// Pairs two nodes if both are free and of one kind, and says whether it did.
    pub(super) fn pair(&mut self, old: Node<'a>, new: Option<Node<'a>>) -> bool {
        let is_free = |new: &Node<'_>| self.node(old).is_none() && !self.has_old(*new);
        let Some(new) = new.filter(is_free).filter(|new| new.is_switch() == old.is_switch()) else {
            return false;
        };
        self.forward[old.id().index()] = Some(new);
        self.is_taken[new.id().index()] = true;
        for port in old.ports().chain([old.first_port()]) {
            self.ports[port.id().index()] = new.port(port.number());
        }
        true
    }

    /// Pairs two adapters' ports, whatever their numbers.
    pub(super) fn pair_ports(&mut self, old: Port<'a>, new: Port<'a>) {
        self.forward[old.node().id().index()].get_or_insert(new.node());
        self.is_taken[new.node().id().index()] = true;
        self.ports[old.id().index()] = Some(new);
    }

    pub(super) fn unpair(&mut self, old: Node<'a>) {
        self.forward[old.id().index()] = None;
        for port in old.ports().chain([old.first_port()]) {
            if let Some(new) = self.ports[port.id().index()].take() {
                self.is_taken[new.node().id().index()] = false;
            }
        }
    }

    /// Pairs nodes whose name no other node of either fabric has.
    fn pair_by_unique(&mut self, among: NameScope, name: fn(Node<'a>) -> Option<String>) {
        let by_name = |nodes: &mut dyn Iterator<Item = Node<'a>>| {
            let mut by_name = HashMap::new();
            for (name, node) in nodes.filter_map(|node| Some((name(node)?, node))) {
                by_name.entry(name).and_modify(|only| *only = None).or_insert(Some(node));
            }
            by_name.remove("");
            by_name
        };
        let in_old = by_name(
            &mut self.old.nodes().filter(|&it| among == NameScope::All || self.node(it).is_none()),
        );
        let in_new = by_name(
            &mut self.new.nodes().filter(|&it| among == NameScope::All || !self.has_old(it)),
        );
        for (name, node) in in_old {
            node.into_iter()
                .for_each(|node| _ = self.pair(node, in_new.get(&name).copied().flatten()));
        }
    }

    /// Spreads outwards from paired nodes, to those that hang on the same ports of them.
    fn pair_by_place(&mut self) {
        let mut queue: VecDeque<_> = self.old.nodes().collect();
        while let Some(node) = queue.pop_front() {
            if self.node(node).is_none() && self.pair(node, self.best_place(node).map(|it| it.0)) {
                queue.extend(node.links().map(|(_, far)| far.node()));
            }
        }
    }

    /// The node that most of `old`'s paired neighbours are now cabled to, and by how many cables.
    pub(super) fn best_place(&self, old: Node<'_>) -> Option<(Node<'a>, usize)> {
        let mut votes: Vec<_> =
            old.ports().filter_map(|it| Some(self.in_place_of(it)?.node())).collect();
        votes.sort_by_key(|node| node.id());
        let most = votes.chunk_by(|one, other| one == other).max_by_key(|same| same.len())?;
        Some((most[0], most.len()))
    }
}

/// The node of `fabric` with the GUID of `node` or of one of its ports. Some formats give only those.
pub(super) fn same_hardware<'a>(node: Node<'_>, fabric: &'a Fabric) -> Option<Node<'a>> {
    let by_port = || node.ports().find_map(|port| fabric.port_by_guid(port.guid())).map(Port::node);
    fabric.node_by_guid(node.guid()).or_else(by_port)
}

pub(super) fn first_word(node: Node<'_>) -> &str {
    node.description().split_whitespace().next().unwrap_or("")
}
