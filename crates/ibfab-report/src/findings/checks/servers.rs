//! Servers that are not cabled or fitted as the others are.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ibfab_text::counted;
use ibfab_topo::{Cluster, Group, Node, NodeId, Port, Server, Slot};

use crate::findings::evidence::{Evidence, Job};
use crate::findings::majority::{at_least_half, count_each, near_unanimous};
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let (cluster, job) = (evidence.tier_map.cluster, evidence.job.as_ref());
    let servers = cluster.servers().iter().filter(|it| job.is_none_or(|job| job.has_server(it)));
    let slots = servers.clone().flat_map(|it| it.slots().iter().map(move |slot| (it, slot)));
    let misplaced = |wanted| {
        let slots = slots.clone().map(|(_, slot)| slot);
        slots
            .filter(move |slot| misplacement(cluster, slot) == Some(wanted))
            .filter_map(misplaced_at)
    };

    let missing = slots.clone().filter(|(_, slot)| slot.port.is_none() && !is_hidden(slot));
    let groups = cluster.groups().iter();
    let unnamed = cluster.fabric().host_ports().filter(|port| {
        let node = port.node();
        node.host_name().is_none() && !node.is_built_in() && !node.is_gateway()
    });

    let found = [
        Kind::CrossedRails
            .warning("Exchange the plugs. Until then that rail's traffic goes through the spines.")
            .on(misplaced(Misplacement::Rail), "adapter", "on the wrong rail"),
        Kind::CrossedRails
            .note("Exchange the plugs, if it matters which adapter is on which of the two.")
            .on(misplaced(Misplacement::PairedLeaf), "adapter", "on the other leaf of a pair"),
        Kind::CrossedRails
            .warning("No majority says which are right: compare them with the plan.")
            .on(
                groups.clone().flat_map(|group| disagreements(cluster, group, job)),
                "rail",
                "on which the servers of a group disagree",
            ),
        Kind::MiswiredCable
            .warning("Unless that was meant, move the plugs to their servers' own leaves.")
            .on(
                misplaced(Misplacement::Leaf),
                "adapter",
                "on another leaf than the rest of its server",
            ),
        Kind::OddPort
            .note("Traffic does not suffer. Move the plugs if you find servers by their ports.")
            .on(
                misplaced(Misplacement::Port),
                "adapter",
                "on the right leaf, but not at its server's port",
            ),
        Kind::MissingAdapter
            .warning("See whether the host lists the adapter. Then reseat or replace its cable.")
            .on(
                missing.filter_map(|(server, slot)| missing_at(server, slot)),
                "adapter",
                "missing from servers",
            ),
        Kind::MissingAdapter.warning("Power the leaf on, or connect its uplinks.").on(
            groups.clone().flat_map(|group| absent_leaves(cluster, group)),
            "rail",
            "without a leaf in one group of servers",
        ),
        Kind::MissingAdapter.note("If a server belongs there, power it on.").on(
            groups.filter(|_| job.is_none()).flat_map(|group| empty_places(cluster, group)),
            "place",
            "between servers with no link on any rail",
        ),
        Kind::OddAdapter.warning("Fit the same model as in the other servers.").on(
            other_models(cluster),
            "adapter",
            "of another model than its like",
        ),
        Kind::OddAdapter
            .note("If it should be like the others, compare its cards, firmware and udev rules.")
            .on(other_namings(cluster), "server", "with other adapters than the rest of its group"),
        Kind::DuplicateName
            .warning("Give each machine its own host name, and restart rdma-ndd on it.")
            .on(servers.flat_map(duplicate_names), "adapter", "with the name of another"),
        Kind::UnnamedAdapter.note("Boot their hosts, or run rdma-ndd on them.").on(
            unnamed.filter(|_| !cluster.servers().is_empty()).map(Place::cable),
            "adapter",
            "without a host's name",
        ),
    ];
    findings.extend(found.into_iter().flatten());
}

/// How far a cable is from where it belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Misplacement {
    /// On another port of its leaf.
    Port,
    /// On the other of two leaves that are no rails.
    PairedLeaf,
    /// On another leaf of its group.
    Rail,
    /// Anywhere else.
    Leaf,
}

fn misplacement(cluster: &Cluster<'_>, slot: &Slot<'_>) -> Option<Misplacement> {
    let (at, leaf) = (slot.port?.peer()?, slot.leaf?);
    let group = cluster.group_of(leaf).filter(|&it| cluster.group_of(at.node()) == Some(it));
    match (slot.is_misplaced(), group, slot.rail) {
        (false, ..) => (slot.socket? != at).then_some(Misplacement::Port),
        (true, Some(_), Some(_)) => Some(Misplacement::Rail),
        (true, Some(_), None) => Some(Misplacement::PairedLeaf),
        (true, None, _) => Some(Misplacement::Leaf),
    }
}

fn misplaced_at(slot: &Slot<'_>) -> Option<Place> {
    let home = slot.socket.map_or(slot.leaf?.to_string(), |socket| socket.to_string());
    Some(Place::cable(slot.port?).with(format_args!("it belongs on {home}")))
}

/// Adapters of one name that are on several leaves, where too few agree to call any of them wrong.
fn disagreements(cluster: &Cluster<'_>, group: &Group<'_>, job: Option<&Job<'_>>) -> Vec<Place> {
    let mut leaves = BTreeMap::<_, Vec<_>>::new();
    for server in group.servers().iter().map(|&it| &cluster.servers()[it]) {
        let label = |slot: &Slot<'_>| Some((slot.device?.to_owned(), slot.port?.number()));
        let Some(naming) = server.slots().iter().map(label).collect::<Option<BTreeSet<_>>>() else {
            continue;
        };
        let rails =
            server.slots().iter().filter(|slot| slot.rail.is_some() && !slot.is_misplaced());
        for slot in rails.filter(|_| job.is_none_or(|job| job.has_server(server))) {
            leaves
                .entry((naming.clone(), label(slot)))
                .or_default()
                .extend(slot.leaf.map(Node::id));
        }
    }
    let place = |((_, label), leaves): ((_, Option<(String, _)>), Vec<NodeId>)| {
        let mut counts = count_each(leaves)
            .into_iter()
            .map(|(leaf, count)| (cluster.fabric().node(leaf), count));
        let ((leaf, count), (other, others), device) = (counts.next()?, counts.next()?, label?.0);
        let detail =
            format!("it has {device} of {}, and {other} of {others}", counted(count, "server"));
        Some(Place::node(leaf).with(detail))
    };
    leaves.into_iter().filter_map(place).collect()
}

/// Finds a leaf that carries another rail than its siblings, as when a whole group of servers has
/// two rails exchanged. Returns that leaf, the leaf of its group that has the expected rail, and
/// the place to report.
pub(super) fn other_rail(
    cluster: &Cluster<'_>,
    leaf: Node<'_>,
    family: &[NodeId],
) -> Option<([NodeId; 2], Place)> {
    let rails = family.iter().filter_map(|&it| cluster.rail_of(cluster.fabric().node(it)));
    let own = cluster.rail_of(leaf)?;
    let usual = near_unanimous(rails).filter(|&usual| usual != own)?;
    let group = &cluster.groups()[cluster.group_of(leaf)?];
    let (servers, other) = (group.servers(), (*group.leaves().get(usual)?)?);
    let slots = || servers.iter().flat_map(|&it| cluster.servers()[it].slots());
    let device =
        |rail| at_least_half(slots().filter(|it| it.rail == Some(rail)).filter_map(|it| it.device));
    let detail =
        format!("it has {} of its servers, and should have {}", device(own)?, device(usual)?);
    Some(([leaf.id(), other.id()], Place::node(leaf).with(detail)))
}

/// Whether the adapter may be there, behind a link that could not be read.
fn is_hidden(slot: &Slot<'_>) -> bool {
    match slot.socket {
        Some(socket) => socket.is_blind(),
        None => slot.leaf.is_some_and(|leaf| leaf.ports().any(Port::is_blind)),
    }
}

fn missing_at(server: &Server<'_>, slot: &Slot<'_>) -> Option<Place> {
    let adapter = match slot.device {
        Some(device) if server.ports().any(|it| it.node().device_name() == Some(device)) => {
            format!("a link on one port of {device}")
        }
        device => device.unwrap_or("an adapter").to_owned(),
    };
    let detail = format!("{} lacks {adapter}", server.name());
    Some(match (slot.socket.filter(|socket| socket.peer().is_none()), slot.leaf) {
        (Some(socket), _) => Place::port(socket).with(format_args!("{detail}, which belongs here")),
        (_, Some(leaf)) => Place::node(leaf).with(format_args!("{detail}, which belongs here")),
        _ => Place::node(server.ports().next()?.node()).with(detail),
    })
}

fn absent_leaves(cluster: &Cluster<'_>, group: &Group<'_>) -> Vec<Place> {
    let first = cluster.servers()[group.servers()[0]].name();
    let device = |rail| {
        let slots = group.servers().iter().flat_map(|&it| cluster.servers()[it].slots());
        let own: BTreeSet<_> = slots.filter_map(|slot| slot.device).collect();
        let has_same_devices = |server: &&Server<'_>| {
            own.iter().all(|&it| server.slots().iter().any(|slot| slot.device == Some(it)))
        };
        let mut model = cluster.servers().iter().filter(has_same_devices).flat_map(Server::slots);
        model.find(|slot| slot.rail == Some(rail))?.device
    };
    let absent = group.leaves().iter().zip(0..).filter(|(leaf, _)| leaf.is_none());
    let place = |(_, rail)| {
        let device = device(rail).unwrap_or("one more adapter");
        let detail = format!("its servers, such as {first}, have no leaf for {device}");
        Some(Place::node(*group.leaves().iter().flatten().next()?).with(detail))
    };
    absent.filter_map(place).collect()
}

/// Port numbers that are free on every leaf, with servers before and after them.
fn empty_places(cluster: &Cluster<'_>, group: &Group<'_>) -> Vec<Place> {
    let slots = group.servers().iter().flat_map(|&it| cluster.servers()[it].slots());
    let used: BTreeSet<_> = slots.filter_map(|slot| slot.socket).map(Port::number).collect();
    let leaves = || group.leaves().iter().flatten();
    let is_empty = |port: &Port<'_>| {
        let is_between = used.first() < Some(&port.number()) && Some(&port.number()) < used.last();
        is_between
            && leaves().all(|leaf| leaf.port(port.number()).is_some_and(|it| it.peer().is_none()))
    };
    let empty: Vec<_> = leaves().take(1).flat_map(|leaf| leaf.ports()).filter(is_empty).collect();
    // Servers on every second port leave no place empty.
    let places = empty.iter().filter(|_| 4 * empty.len() <= used.len());
    places
        .map(|&port| Place::port(port).with("that port is free on every leaf of the group"))
        .collect()
}

/// Adapters are alike if they have one name, in servers with as many adapters and of one group.
fn other_models(cluster: &Cluster<'_>) -> Vec<Place> {
    let mut classes = BTreeMap::<_, Vec<Node<'_>>>::new();
    for server in cluster.servers().iter().filter(|server| server.slots().len() > 1) {
        for slot in server.slots() {
            let adapter = slot.port.map(Port::node).filter(|adapter| adapter.device_id() != 0);
            classes
                .entry((server.group(), server.slots().len(), slot.device))
                .or_default()
                .extend(adapter);
        }
    }
    // An odd model can be common among the HCAs of one device name, and still be rare among all
    // HCAs of those servers.
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    for (&(group, size, _), adapters) in &classes {
        by_group.entry((group, size)).or_default().extend(adapters.iter().map(|it| it.device_id()));
    }
    let by_group: BTreeMap<_, _> =
        by_group.into_iter().map(|(it, models)| (it, near_unanimous(models))).collect();
    let mut places = Vec::new();
    for ((group, size, _), mut adapters) in classes {
        adapters.dedup();
        let models = || adapters.iter().map(|it| it.device_id());
        let of_group = by_group[&(group, size)].filter(|&usual| models().any(|it| it == usual));
        let Some(usual) = near_unanimous(models()).or(of_group) else { continue };
        places.extend(adapters.into_iter().filter(|it| it.device_id() != usual).map(|adapter| {
            Place::node(adapter)
                .with(format_args!("device {:#06x}, not {usual:#06x}", adapter.device_id()))
        }));
    }
    places
}

fn other_namings(cluster: &Cluster<'_>) -> Vec<Place> {
    let mut places = Vec::new();
    for group in cluster.groups() {
        let servers = group.servers().iter().map(|&it| &cluster.servers()[it]);
        let whole = servers
            .filter(|it| !it.has_duplicate_names() && it.ports().count() == it.slots().len());
        let names = |server: &Server<'_>| {
            let devices = server.slots().iter().map(|slot| slot.device).collect::<Option<Vec<_>>>();
            devices.map(|devices| devices.join(", "))
        };
        let Some(usual) = near_unanimous(whole.clone().filter_map(names)) else { continue };
        places.extend(whole.filter_map(|server| {
            let own = names(server).filter(|own| *own != usual)?;
            Some(
                Place::node(server.ports().next()?.node()).with(format_args!("{own}, not {usual}")),
            )
        }));
    }
    places
}

/// The functions of one card share its system GUID, and may share a name.
fn duplicate_names(server: &Server<'_>) -> Vec<Place> {
    let mut cards = HashMap::<_, BTreeSet<_>>::new();
    let ports = server
        .ports()
        .filter(|it| server.has_duplicate_names() && it.node().device_name().is_some());
    for node in ports.clone().map(Port::node) {
        cards.entry(node.device_name()).or_default().insert(node.system_guid());
    }
    ports.filter(|port| cards[&port.node().device_name()].len() > 1).map(Place::cable).collect()
}
