//! Cables that break the pattern of a fabric that is no tree.

use std::collections::{BTreeMap, BTreeSet};

use ibfab_text::counted;
use ibfab_topo::{Fabric, Node, NodeId, Port};

use super::cabling::gap_in;
use crate::findings::evidence::{Evidence, host_links, peer_node};
use crate::findings::majority::{at_least_half, count_each};
use crate::findings::torus::{Neighbours, Torus, neighbours};
use crate::findings::{Finding, Kind, Place};

const REPAIR_CABLES: &str = "Reseat or replace the cables, or enable their ports.";

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    if evidence.tier_map.is_tree() {
        return;
    }
    let (fabric, graph) = (evidence.fabric, neighbours(evidence.fabric));
    match Torus::find(fabric) {
        Some(torus) => findings.extend(in_torus(fabric, &graph, &torus)),
        None => findings.extend(by_count(fabric, &graph)),
    }
}

fn is_seen(switch: Node<'_>) -> bool {
    !switch.ports().any(Port::is_blind)
}

fn in_torus(fabric: &Fabric, graph: &Neighbours, torus: &Torus) -> Vec<Finding> {
    let cables =
        |one: NodeId, other: NodeId| graph[one.index()].get(&other.index()).copied().unwrap_or(0);
    let is_stray = |port: Port<'_>| {
        let far =
            peer_node(port).filter(|&far| far != port.node().id() && fabric.node(far).is_switch());
        far.is_some_and(|far| !torus.are_neighbours(port.node().id().index(), far.index()))
    };
    let (mut missing, mut count) = (Vec::new(), 0);
    for (axis, &size) in torus.sizes().iter().enumerate() {
        let next = |switch: Node<'_>| torus.beside(switch.id(), axis, true);
        let along = |switch: Node<'_>| torus.coordinates(switch).map(|it| it[axis]);
        let joined =
            || fabric.switches().filter(|&it| next(it).is_some_and(|to| cables(it.id(), to) > 0));
        let usual =
            at_least_half(joined().filter_map(|it| Some(cables(it.id(), next(it)?)))).unwrap_or(1);
        // A grid that does not wrap around has no cable at all across one boundary.
        let crossed: BTreeSet<_> = joined().map(along).collect();
        let directions = [true, false].map(|it| Direction::new(fabric, torus, axis, it));

        for switch in fabric.switches().filter(|&switch| is_seen(switch)) {
            for (direction, forwards) in [true, false].into_iter().enumerate() {
                let boundary =
                    along(switch).map(|at| if forwards { at } else { (at + size - 1) % size });
                if !crossed.contains(&boundary) || (size == 2 && !forwards) {
                    continue;
                }
                let Some(other) = torus.beside(switch.id(), axis, forwards) else {
                    missing.push(
                        directions[direction]
                            .gap(switch)
                            .with("the switch that belongs beside it is absent"),
                    );
                    count += usual;
                    continue;
                };
                let (has, other) = (cables(switch.id(), other), fabric.node(other));
                let is_first = forwards && (size > 2 || switch.id() < other.id());
                // A wrong cable at each end has taken its place, and has its own finding.
                let is_replaced = [switch, other].iter().all(|it| it.ports().any(is_stray));
                if is_first && has < usual && is_seen(other) && !is_replaced {
                    let peer = Some(directions[1].gap(other).at);
                    let detail =
                        format_args!("the two have {}, not {usual}", counted(has, "cable"));
                    missing.push(Place { peer, ..directions[0].gap(switch) }.with(detail));
                    count += usual - has;
                }
            }
        }
    }

    let mut sizes = torus.sizes().to_vec();
    sizes.sort_unstable_by(|one, other| other.cmp(one));
    let shape =
        format!("the {} torus", Vec::from_iter(sizes.iter().map(usize::to_string)).join("x"));
    let cause = format!("{} missing from {shape}", counted(count, "cable"));
    let strays = fabric.cables().map(|cable| cable.ends()[0]).filter(|&port| is_stray(port));
    let findings = [
        (count > 0).then(|| Kind::MissingCable.warning(REPAIR_CABLES).because(cause, missing)),
        Kind::MiswiredCable
            .warning("Unless that was meant, cable them as the other switches are.")
            .on(
                strays.map(Place::cable),
                "cable",
                &format!("between switches that are no neighbours in {shape}"),
            ),
    ];
    findings.into_iter().flatten().collect()
}

/// The port numbers by which most switches reach their neighbour in one direction.
struct Direction(BTreeSet<u8>);

impl Direction {
    fn new(fabric: &Fabric, torus: &Torus, axis: usize, forwards: bool) -> Self {
        let leads_there = |port: &Port<'_>| {
            peer_node(*port)
                .is_some_and(|far| torus.beside(port.node().id(), axis, forwards) == Some(far))
        };
        let ports = fabric.switches().flat_map(Node::ports).filter(leads_there);
        let mut votes: BTreeMap<_, _> = count_each(ports.map(|port| port.number().get()));
        // If the switches do not all use the same port numbers, a free port with the usual number
        // may belong to another direction.
        let all: usize = votes.values().sum();
        votes.retain(|_, count| 2 * *count > fabric.switch_count());
        let is_kept_to = 20 * votes.values().sum::<usize>() >= 19 * all;
        Self(votes.into_keys().filter(|_| is_kept_to).collect())
    }

    fn gap(&self, switch: Node<'_>) -> Place {
        let mut free = switch.ports().filter(|port| port.peer().is_none());
        free.find(|port| self.0.contains(&port.number().get()))
            .map_or_else(|| gap_in(switch), Place::port)
    }
}

/// In a dragonfly, a HyperX or a Slim Fly, switches of one kind all have the same number of cables
/// to other switches. This reports those that have fewer.
fn by_count(fabric: &Fabric, graph: &Neighbours) -> Option<Finding> {
    let degree = |switch: Node<'_>| graph[switch.id().index()].values().sum::<usize>();
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for switch in fabric.switches() {
        kinds
            .entry((host_links(switch).next().is_some(), switch.port_count()))
            .or_default()
            .push(switch);
    }
    let mut places = Vec::new();
    for switches in kinds.into_values() {
        let degrees = count_each(switches.iter().map(|&it| degree(it)));
        let is_common = |count: usize| count >= 3 && 10 * count >= switches.len();
        let Some((&full, &regular)) = degrees.iter().rfind(|&(_, &count)| is_common(count)) else {
            continue;
        };
        // Many may lack a cable, if that is a small part of what they have.
        let nearly: usize = degrees.range(full - full / 4..=full).map(|(_, count)| count).sum();
        if 4 * regular < 3 * switches.len() && (full < 8 || 10 * nearly < 9 * switches.len()) {
            continue;
        }
        let is_short = |&switch: &Node<'_>| {
            let free = switch.ports().filter(|port| port.peer().is_none()).count();
            2 * degree(switch) > full && (1..=free).contains(&full.saturating_sub(degree(switch)))
        };
        places.extend(switches.into_iter().filter(is_short).filter(|&it| is_seen(it)).map(
            |switch| {
                let cables = counted(degree(switch), "cable");
                gap_in(switch)
                    .with(format_args!("{cables} to switches, where {regular} like it have {full}"))
            },
        ));
    }
    Kind::MissingCable.warning(REPAIR_CABLES).on(places, "switch", "short of cables")
}
