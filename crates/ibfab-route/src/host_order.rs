//! Finds the order in which jobs take hosts. A host's position in this order is its *rank*, from
//! which D-mod-K routing chooses the path to it.

use std::cmp::Ordering;
use std::collections::HashMap;

use ibfab_text::natural_cmp;
use ibfab_topo::{Fabric, Node, Port};

use crate::NodeList;

/// The host ports that are cabled to switches, in the order that tree routing keeps free of
/// contention when each host sends to the one a fixed distance further on.
///
/// That is the natural order of their names, as a scheduler has it. Where names repeat or a
/// server's adapters sit on different leaves, it is leaf by leaf, and so rail by rail. Aggregation
/// nodes, which are parts of switches and run no jobs, come last.
pub fn host_order(fabric: &Fabric) -> Vec<Port<'_>> {
    let mut hosts: Vec<_> = fabric.host_ports().filter_map(Host::new).collect();
    // Names are slow to compare. LIDs mostly follow them, which leaves the second sort little to
    // do.
    hosts.sort_by_cached_key(|host| host.port.lid());
    hosts.sort_by(Host::by_name);
    let (mut hosts, in_switches): (Vec<_>, Vec<_>) =
        hosts.into_iter().partition(|host| !host.port.node().is_built_in());

    let clash = |pair: &[Host<'_>]| {
        let one_server = pair[0].server_and_adapter().0 == pair[1].server_and_adapter().0;
        one_server && (pair[0].name == pair[1].name || pair[0].leaf() != pair[1].leaf())
    };
    if hosts.windows(2).any(clash) {
        sort_by_cabling(fabric, &mut hosts);
    }
    hosts.iter().chain(&in_switches).map(|host| host.port).collect()
}

/// [`host_order`], but first the hosts of `order`, in its order, and then the compute nodes.
pub(crate) fn with_lists<'a>(
    fabric: &'a Fabric,
    order: &NodeList,
    compute_nodes: &NodeList,
) -> Vec<Port<'a>> {
    let mut hosts = host_order(fabric);
    let (ordered, computing) = (order.ports(fabric), compute_nodes.ports(fabric));
    if !ordered.is_empty() || !computing.is_empty() {
        let mut place = vec![usize::MAX; fabric.port_count()];
        for port in computing {
            place[port.id().index()] = ordered.len();
        }
        for (position, port) in ordered.iter().enumerate().rev() {
            place[port.id().index()] = position;
        }
        hosts.sort_by_key(|port| place[port.id().index()]);
    }
    hosts
}

#[derive(Clone, Copy)]
struct Host<'a> {
    name: &'a str,
    port: Port<'a>,
    leaf_port: Port<'a>,
}

impl<'a> Host<'a> {
    fn new(port: Port<'a>) -> Option<Self> {
        let leaf_port = port.peer().filter(|peer| peer.node().is_switch())?;
        Some(Self { name: port.node().description(), port, leaf_port })
    }

    fn leaf(&self) -> Node<'a> {
        self.leaf_port.node()
    }

    /// Adapters describe themselves like `node17 mlx5_2`.
    fn server_and_adapter(&self) -> (&'a str, &'a str) {
        self.name.split_once(' ').unwrap_or((self.name, ""))
    }

    fn by_name(&self, other: &Self) -> Ordering {
        natural_cmp(self.name, other.name).then(self.leaf_port.id().cmp(&other.leaf_port.id()))
    }

    fn by_rail(&self, other: &Self) -> Ordering {
        natural_cmp(self.server_and_adapter().1, other.server_and_adapter().1)
            .then(self.port.number().cmp(&other.port.number()))
            .then_with(|| natural_cmp(self.name, other.name))
    }
}

/// Groups hosts, which come sorted by name, by their leaves. A leaf's first host decides its place.
/// Where that says nothing, leaves under one spine stay together.
fn sort_by_cabling(fabric: &Fabric, hosts: &mut [Host<'_>]) {
    let mut first_hosts = hosts.to_vec();
    first_hosts.sort_by_key(|host| host.leaf().id());
    first_hosts.dedup_by_key(|host| host.leaf().id());

    // Storage and service nodes have fewer adapters than the servers, and must not part two rails.
    let mut adapters = HashMap::<_, usize>::new();
    let named = hosts.chunk_by(|one, other| one.name == other.name).map(|alike| &alike[0]);
    named.for_each(|host| *adapters.entry(host.server_and_adapter().0).or_default() += 1);
    let count = |host: &Host<'_>| adapters[host.server_and_adapter().0];
    let mut counts: Vec<_> = hosts.iter().map(count).collect();
    counts.sort_unstable();
    let usual = counts[counts.len() / 2];
    let is_server = |host: &Host<'_>| 2 * count(host) > usual;

    let first_spine = |leaf: Node<'_>| leaf.links().map(|(_, far)| far.node().id()).min();
    first_hosts.sort_by(|one, other| {
        (is_server(other).cmp(&is_server(one)))
            .then_with(|| one.by_rail(other))
            .then_with(|| first_spine(one.leaf()).cmp(&first_spine(other.leaf())))
            .then_with(|| natural_cmp(one.leaf().description(), other.leaf().description()))
    });
    let mut place = vec![0; fabric.switch_count()];
    for (position, host) in first_hosts.iter().enumerate() {
        place[host.leaf().id().index()] = position;
    }
    hosts.sort_by_key(|host| place[host.leaf().id().index()]);
}
