//! The part of a fabric that a job on some hosts would use.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ibfab_route::Routes;
use ibfab_topo::{Cluster, Comparison, Fabric, FoundHosts, Node, NodeId, Port, Server};
use ibfab_wire::{Escaped, Lid, PortNum};

use crate::findings::{Location, Place};

pub(in crate::findings) struct Job<'a> {
    pub(in crate::findings) fabric: &'a Fabric,
    pub(in crate::findings) hosts: &'a FoundHosts<'a>,
    /// By port: whether it is one of the hosts'.
    is_own: Vec<bool>,
    /// By port: whether the job's packets would pass it, or one of its hosts should be on it.
    is_used: Vec<bool>,
    /// By node.
    is_crossed: Vec<bool>,
    /// Where routes between the hosts end too early, and the first LID that each loses.
    pub(in crate::findings) breaks: BTreeMap<NodeId, (Lid, Port<'a>)>,
    /// The hosts that no cable joins to the first.
    pub(in crate::findings) apart: Vec<Port<'a>>,
    /// The planned HCAs of the hosts that are missing together with their leaf. No port of the
    /// fabric can be named for them, so each place is the host.
    pub(in crate::findings) stranded: Vec<Place>,
}

impl<'a> Job<'a> {
    /// With routes, the job uses the cables that they take. Without, it may use any shortest path.
    pub(in crate::findings) fn new(
        cluster: &Cluster<'a>,
        hosts: &'a FoundHosts<'a>,
        routes: Option<&Routes>,
        comparison: Option<&Comparison<'a>>,
    ) -> Self {
        let fabric = cluster.fabric();
        let mut job = Self {
            fabric,
            hosts,
            is_own: vec![false; fabric.port_count()],
            is_used: vec![false; fabric.port_count()],
            is_crossed: vec![false; fabric.node_count()],
            breaks: BTreeMap::new(),
            apart: Vec::new(),
            stranded: Vec::new(),
        };
        for &port in &hosts.ports {
            job.is_own[port.id().index()] = true;
            job.mark_used(port);
            let slots = cluster.server_of(port.node()).into_iter().flat_map(Server::slots);
            for slot in slots.filter(|slot| slot.port.is_none()) {
                slot.socket
                    .into_iter()
                    .filter(|it| it.peer().is_none())
                    .for_each(|it| job.mark_used(it));
            }
        }
        let leaves: BTreeSet<_> =
            hosts.ports.iter().filter_map(|&it| leaf_of(it)).map(Node::id).collect();
        if let Some(&first) = leaves.first() {
            let (hops, _) = job.hops_from(first);
            let is_apart =
                |port: &Port<'a>| leaf_of(*port).is_none_or(|it| hops[it.id().index()].is_none());
            job.apart = hosts.ports.iter().copied().filter(is_apart).collect();
        }
        match routes {
            Some(routes) => job.mark_routes(routes, &leaves),
            None => leaves.iter().for_each(|&leaf| job.mark_shortest_paths(leaf, &leaves)),
        }
        comparison.into_iter().for_each(|it| job.add_planned(it));
        job
    }

    /// Adds the ports that the plan gives the job's hosts.
    fn add_planned(&mut self, comparison: &Comparison<'a>) {
        let name = |port: Port<'_>| port.node().host_name().map(str::to_ascii_lowercase);
        let hosts = self.hosts.ports.iter().filter_map(|&port| Some((name(port)?, port.node())));
        let hosts: BTreeMap<_, _> = hosts.collect();
        for port in comparison.old().host_ports() {
            let host = name(port).and_then(|name| hosts.get(&name));
            let Some((&host, planned)) = host.zip(port.peer()) else { continue };
            match comparison.port(planned) {
                Some(socket) => self.is_used[socket.id().index()] = true,
                None if comparison.port(port).is_none() => {
                    let [adapter, leaf] =
                        [port, planned].map(|it| Escaped(it.node().description()));
                    let detail = format_args!(
                        "its host lacks \"{adapter}\", whose leaf \"{leaf}\" is absent"
                    );
                    self.stranded.push(Place::node(host).with(detail));
                }
                None => {}
            }
        }
    }

    pub(in crate::findings) fn has_port(&self, port: Port<'_>) -> bool {
        self.is_own[port.id().index()]
    }

    pub(in crate::findings) fn has_server(&self, server: &Server<'_>) -> bool {
        server.ports().any(|port| self.has_port(port))
    }

    fn mark_used(&mut self, port: Port<'_>) {
        for end in [port].into_iter().chain(port.peer()) {
            self.is_used[end.id().index()] = true;
            self.is_crossed[end.node().id().index()] = true;
        }
    }

    /// A breadth-first search from `first`. Returns each switch's distance in hops, and the
    /// switches that were reached, nearest first.
    fn hops_from(&self, first: NodeId) -> (Vec<Option<usize>>, Vec<Node<'a>>) {
        let (mut hops, mut order) = (vec![None; self.fabric.switch_count()], Vec::new());
        hops[first.index()] = Some(0);
        let mut queue = VecDeque::from([(self.fabric.node(first), 0)]);
        while let Some((switch, distance)) = queue.pop_front() {
            order.push(switch);
            for next in switch.ports().filter_map(leaf_of) {
                if hops[next.id().index()].is_none() {
                    hops[next.id().index()] = Some(distance + 1);
                    queue.push_back((next, distance + 1));
                }
            }
        }
        (hops, order)
    }

    fn mark_shortest_paths(&mut self, from: NodeId, leaves: &BTreeSet<NodeId>) {
        let (hops, order) = self.hops_from(from);
        let mut is_on_path = vec![false; hops.len()];
        leaves.iter().for_each(|leaf| is_on_path[leaf.index()] = true);
        for switch in order.into_iter().rev() {
            if !is_on_path[switch.id().index()] {
                continue;
            }
            for (port, before) in
                switch.ports().filter_map(|port| Some((port, leaf_of(port)?.id())))
            {
                if hops[before.index()] < hops[switch.id().index()] {
                    is_on_path[before.index()] = true;
                    self.mark_used(port);
                }
            }
        }
    }

    fn mark_routes(&mut self, routes: &Routes, leaves: &BTreeSet<NodeId>) {
        let tables = routes.tables();
        let rows: Vec<_> = self.fabric.switches().map(|it| tables.row_by_guid(it.guid())).collect();
        // For each switch, the last LID and first leaf with which it was reached.
        let mut visits = vec![None; rows.len()];
        for (target, lid) in
            self.hosts.ports.iter().flat_map(|&it| it.lids().map(move |lid| (it, lid)))
        {
            for &leaf in leaves {
                let mut at = self.fabric.node(leaf);
                let is_lost = loop {
                    match visits[at.id().index()] {
                        Some((seen, from)) if seen == (target.id(), lid) => break from == leaf,
                        _ => visits[at.id().index()] = Some(((target.id(), lid), leaf)),
                    }
                    let entry = rows[at.id().index()].and_then(|row| row.get(lid.index()));
                    let exit = entry.and_then(|&it| at.port(PortNum::new(it)));
                    let Some((exit, next)) = exit.and_then(|it| Some((it, it.peer()?))) else {
                        break true;
                    };
                    if !next.node().is_switch() {
                        break next.id() != target.id();
                    }
                    self.mark_used(exit);
                    at = next.node();
                };
                if is_lost {
                    self.breaks.entry(at.id()).or_insert((lid, target));
                }
            }
        }
    }

    pub(in crate::findings) fn leaves_a_switch(&self) -> bool {
        let mut leaves = self.hosts.ports.iter().map(|&port| leaf_of(port));
        leaves.next().is_some_and(|first| leaves.any(|leaf| leaf != first))
    }

    pub(in crate::findings) fn crosses(&self, location: &Location) -> bool {
        location.node_in(self.fabric).is_some_and(|node| self.is_crossed[node.id().index()])
    }

    pub(in crate::findings) fn uses(&self, location: &Location) -> bool {
        match location.port_in(self.fabric).filter(|port| port.number().get() > 0) {
            Some(port) => self.is_used[port.id().index()],
            None => self.crosses(location),
        }
    }
}

fn leaf_of(port: Port<'_>) -> Option<Node<'_>> {
    port.peer().map(Port::node).filter(|node| node.is_switch())
}
