//! Parts of a fabric that no cable joins, and single points of failure.

use std::cmp::Reverse;

use ibfab_text::counted;
use ibfab_topo::{Fabric, Node, NodeId, Port};

use crate::findings::evidence::{Evidence, TierMap, host_links};
use crate::findings::{Finding, Kind, Place};

/// What a depth-first search knows of one switch. Hosts forward nothing, so they are only counted.
#[derive(Clone)]
struct Visit<'a> {
    order: usize,
    /// The earliest switch that a cable from this one or its descendants leads to.
    reaches: usize,
    /// The port by which the search came in.
    entrance: Option<Port<'a>>,
    root: NodeId,
    /// On this switch and its descendants.
    hosts: usize,
    /// The number of hosts in each subtree that only this switch connects to the rest.
    branches: Vec<usize>,
}

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let tier_map = &evidence.tier_map;
    let visits = search(tier_map.fabric);
    let found = [
        islands(tier_map, &visits),
        Kind::SinglePointOfFailure
            .warning("Add a second switch beside it, and share its cables between the two.")
            .on(worst_first(tier_map, &visits, cut_switch), "switch", "with no way around"),
        Kind::SinglePointOfFailure.warning("Add a second cable, best to another switch.").on(
            worst_first(tier_map, &visits, cut_cable),
            "cable",
            "between switches with no way around",
        ),
        single_cabled_hosts(tier_map),
    ];
    findings.extend(found.into_iter().flatten());
}

/// Tarjan's search for bridges and cut vertices, on a stack of its own since chains can be long.
fn search(fabric: &Fabric) -> Vec<Visit<'_>> {
    let mut visits: Vec<Option<Visit<'_>>> = vec![None; fabric.switch_count()];
    let mut orders = 0..;
    for root in fabric.switches() {
        let mut next = visits[root.id().index()].is_none().then_some((root, None));
        let mut path = Vec::new();
        loop {
            if let Some((switch, entrance)) = next.take() {
                let (order, hosts) = (orders.next().unwrap_or(0), host_links(switch).count());
                let (root, branches) = (root.id(), Vec::new());
                let visit = Visit { order, reaches: order, entrance, root, hosts, branches };
                path.push((switch, switch.links(), visit.clone()));
                visits[switch.id().index()] = Some(visit);
            }
            let Some((_, links, visit)) = path.last_mut() else { break };
            let entrance = visit.entrance;
            match links.find(|&(near, far)| far.node().is_switch() && Some(near) != entrance) {
                Some((_, far)) => match &visits[far.node().id().index()] {
                    Some(known) => visit.reaches = visit.reaches.min(known.order),
                    None => next = Some((far.node(), Some(far))),
                },
                None => {
                    let Some((switch, _, done)) = path.pop() else { break };
                    if let Some((_, _, parent)) = path.last_mut() {
                        parent.reaches = parent.reaches.min(done.reaches);
                        parent.hosts += done.hosts;
                        parent
                            .branches
                            .extend((done.reaches >= parent.order).then_some(done.hosts));
                    }
                    visits[switch.id().index()] = Some(done);
                }
            }
        }
    }
    visits.into_iter().flatten().collect()
}

/// Given a switch and the hosts of its island: a place, and the hosts that its loss cuts off.
type FindCut = fn(Node<'_>, &Visit<'_>, usize) -> Option<(Place, usize)>;

fn worst_first(tier_map: &TierMap<'_>, visits: &[Visit<'_>], find_cut: FindCut) -> Vec<Place> {
    let (fabric, noun) = (tier_map.fabric, tier_map.host_noun());
    let weak = fabric.switches().zip(visits);
    let weak = weak.filter_map(|(it, visit)| find_cut(it, visit, visits[visit.root.index()].hosts));
    let mut weak: Vec<_> = weak.filter(|&(_, hosts)| hosts > 0).collect();
    weak.sort_by_key(|&(_, hosts)| Reverse(hosts));
    let describe = |(place, hosts): (Place, _)| {
        place.with(format_args!("its loss cuts off {}", counted(hosts, noun)))
    };
    weak.into_iter().map(describe).collect()
}

/// The switch's own hosts do not count, or every leaf would be a single point of failure.
fn cut_switch(switch: Node<'_>, visit: &Visit<'_>, island: usize) -> Option<(Place, usize)> {
    let others = island - host_links(switch).count();
    let rest = others - visit.branches.iter().sum::<usize>();
    let largest = visit.branches.iter().copied().fold(rest, usize::max);
    Some((Place::node(switch), others - largest))
}

fn cut_cable(_: Node<'_>, visit: &Visit<'_>, island: usize) -> Option<(Place, usize)> {
    let entrance = visit.entrance.filter(|_| visit.reaches == visit.order)?;
    let (beyond, before) = (visit.hosts, island - visit.hosts);
    let smaller_side = if beyond <= before { entrance } else { entrance.peer()? };
    Some((Place::cable(smaller_side), beyond.min(before)))
}

fn islands(tier_map: &TierMap<'_>, visits: &[Visit<'_>]) -> Option<Finding> {
    let (fabric, noun) = (tier_map.fabric, tier_map.host_noun());
    let roots = fabric.switches().zip(visits).filter(|(_, visit)| visit.entrance.is_none());
    let mut islands: Vec<_> = roots.map(|(switch, visit)| (switch, visit.hosts)).collect();
    islands.sort_by_key(|&(_, hosts)| Reverse(hosts));
    let apart = islands.iter().skip(1).map(|&(switch, hosts)| {
        Place::node(switch).with(format_args!("an island with {}", counted(hosts, noun)))
    });
    let has_no_switch = |host: &Node<'_>| match fabric.switch_count() {
        0 => host.links().next().is_none(),
        _ => !host.links().any(|(_, far)| far.node().is_switch()),
    };
    let without_switch = fabric.end_nodes().filter(has_no_switch);
    Kind::SplitFabric.error("Cable them to the rest, or check each subnet from its own file.").on(
        apart.chain(without_switch.map(|host| Place::node(host).with("on no switch"))),
        "part",
        "that no cable joins to the rest",
    )
}

/// If most servers have several HCAs, an HCA without a host name is assumed to belong to such a
/// server, and is not reported.
fn single_cabled_hosts(tier_map: &TierMap<'_>) -> Option<Finding> {
    let (cluster, servers) = (&tier_map.cluster, tier_map.cluster.servers());
    let most_have_several =
        2 * servers.iter().filter(|it| it.ports().count() > 1).count() > servers.len();
    let is_single = |port: &Port<'_>| match cluster.server_of(port.node()) {
        Some(server) => server.ports().nth(1).is_none(),
        None => {
            !most_have_several && !port.node().is_built_in() && port.node().links().count() == 1
        }
    };
    Kind::SingleCabledHosts
        .note("Give any host that must outlive its leaf a cable to a second one.")
        .on(
            tier_map.fabric.host_ports().filter(is_single).map(Place::cable),
            "adapter",
            "with one cable",
        )
}
