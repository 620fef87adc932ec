//! What the loss of cables or switches would cost, worked out beforehand.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ibfab_route::check::{Checker, PairKind};
use ibfab_route::{Balance, Router, Routes, RunError};
use ibfab_topo::{
    Fabric, FindError, LidCache, LidPolicy, Node, NodeId, NodeLabel, Port, PortId, PortLabel,
};

/// A long list of hosts is cut after so many, unless it is printed with `{:#}`.
const HOSTS_SHOWN: usize = 12;

/// Something that is taken out of a fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// A node, with all its cables.
    Node(NodeId),
    /// The cable at a port.
    Cable(PortId),
}

impl Loss {
    /// The node with this name, GUID or LID, or the cable at `NODE[PORT]`.
    ///
    /// # Errors
    /// If the name leads to nothing, to several nodes, or to a port without a cable.
    pub fn find(fabric: &Fabric, name: &str) -> Result<Self, FindError> {
        match fabric.find_node(name) {
            Err(FindError::Unknown(_)) if name.ends_with(']') => {
                fabric.find_cabled_port(name).map(|port| Self::Cable(port.id()))
            }
            Err(FindError::Unknown(_)) => {
                fabric.find_port(name).map(|it| Self::Node(it.node().id()))
            }
            found => found.map(|node| Self::Node(node.id())),
        }
    }
}

/// What a fabric's routes can carry.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Capacity {
    /// The port by which the most routes between hosts go to another switch.
    pub worst_cable: Option<PortLabel>,
    /// How many do.
    pub worst_cable_routes: u64,
    /// The share of line rate that random pairs of hosts get.
    pub bisection_share: Option<f64>,
    /// The share that they get under uniform traffic.
    pub all_to_all_share: Option<f64>,
    /// The routes between hosts that do not arrive.
    pub lost_routes: u64,
    /// Whether the routes between hosts can deadlock.
    pub has_credit_loop: bool,
}

/// What a loss would do. It displays as `ibfab what-if` prints it, and `{:#}` lists every host.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Impact {
    /// The hosts that would have no way left to most of the others. One that is itself lost is not
    /// among them.
    pub stranded_hosts: Vec<NodeLabel>,
    /// The ports that would be cut off, of hosts that keep another.
    pub stranded_ports: Vec<PortLabel>,
    /// The nodes that are lost, and a port of each cable that is lost by itself.
    pub lost: Vec<String>,
    /// How many cables would go.
    pub cables_lost: usize,
    /// How many cables between switches carry no route now. They are taken to be held, and get none.
    pub idle_cables: usize,
    /// Those of them that would have to be used even so, since a switch has no other way.
    pub idle_cables_needed: Vec<PortLabel>,
    /// The engine that repaired the routes.
    pub engine: String,
    /// Whether any path would get another SL, which breaks its connections.
    pub changes_sls: bool,
    /// The routes between the remaining hosts that would have to be repaired.
    pub broken_routes: u64,
    /// The working routes that would move with them.
    pub moved_routes: u64,
    /// The fabric as it is.
    pub before: Capacity,
    /// What is left of it, without the stranded hosts, once the routes are repaired.
    pub after: Capacity,
}

/// Works out what `losses` would cost, if `router` then repaired the routes as a subnet manager does.
///
/// A cable that `routes` leave idle is taken to be drained. Without `routes` the fabric is routed first, and ports that lack LIDs are given some.
///
/// ```
/// use ibfab_health::{Loss, what_if};
/// use ibfab_route::Router;
/// use ibfab_topo::{Generator, Shape};
///
/// let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// let impact = what_if(&fabric, None, &Router::new(), &[Loss::find(&fabric, "leaf1")?])?;
/// assert_eq!(impact.stranded_hosts.len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the LIDs do not suffice, or the fabric cannot be routed.
pub fn what_if(
    fabric: &Fabric,
    routes: Option<&Routes>,
    router: &Router,
    losses: &[Loss],
) -> Result<Impact, RunError> {
    let mut fabric = fabric.clone();
    let lmc = fabric.host_ports().filter(|it| it.lid().is_some()).map(Port::lmc).max();
    LidPolicy::new().with_lmc(lmc.unwrap_or_default()).assign(&mut fabric, &mut LidCache::new())?;
    let fresh = routes.is_none().then(|| router.route(&fabric)).transpose()?;
    let routes = routes.or(fresh.as_ref()).expect("there are routes, given or fresh");

    let ports_of = |loss: &Loss| match *loss {
        Loss::Node(node) => fabric.node(node).ports().map(Port::id).collect(),
        Loss::Cable(port) => vec![port],
    };
    let cut = fabric.without_cables(losses.iter().flat_map(ports_of));
    let is_kept = surviving_switches(&fabric, &cut);
    let is_served = |port: Port<'_>| {
        let peer = cut.port(port.id()).peer().map(Port::node);
        peer.is_some_and(|it| !it.is_switch() || is_kept[it.id().index()])
    };
    let (mut stranded_hosts, mut stranded_ports, mut left) =
        (Vec::new(), Vec::new(), cut.to_builder());
    for node in fabric.nodes() {
        let (served, cut_off): (Vec<_>, Vec<_>) =
            node.links().map(|(port, _)| port).partition(|&port| is_served(port));
        let is_gone =
            if node.is_switch() { !is_kept[node.id().index()] } else { served.is_empty() };
        if is_gone {
            left.remove_node(cut.node(node.id()).key());
        }
        match node.is_real_host() && !losses.contains(&Loss::Node(node.id())) {
            true if is_gone => stranded_hosts.extend(cut_off.first().map(|_| node.label())),
            true => stranded_ports.extend(cut_off.into_iter().map(Port::label)),
            false => {}
        }
    }
    let left = left.build().expect("a part of a fabric is a fabric");
    let idle = if fresh.is_none() { idle_cables(&left, routes) } else { Vec::new() };
    let (needed, spared) = split_by_need(&left, &idle);
    let left = left.without_cables(spared);
    let repaired = router.repair(&left, routes, Balance::Keep)?;
    let name = |loss: &Loss| match *loss {
        Loss::Node(node) => fabric.node(node).to_string(),
        Loss::Cable(port) => fabric.port(port).to_string(),
    };
    Ok(Impact {
        lost: losses.iter().map(name).collect(),
        idle_cables: idle.len(),
        idle_cables_needed: needed.into_iter().map(|port| left.port(port).label()).collect(),
        engine: repaired.engine().to_owned(),
        changes_sls: changes_sls(&left, routes, &repaired),
        stranded_hosts,
        stranded_ports,
        cables_lost: fabric.cables().count() - cut.cables().count(),
        broken_routes: repaired.repair().map_or(0, |repair| repair.broken),
        moved_routes: repaired.repair().map_or(0, |repair| repair.moved),
        before: Capacity::of(&fabric, routes),
        after: Capacity::of(&left, &repaired),
    })
}

/// One port of each cable between switches by which no table sends any LID that is in use.
fn idle_cables(fabric: &Fabric, routes: &Routes) -> Vec<PortId> {
    let lids: Vec<_> = fabric.end_ports().flat_map(Port::lids).collect();
    let (tables, mut is_used) = (routes.tables(), vec![false; fabric.port_count()]);
    for switch in fabric.switches() {
        let Ok(row) = tables.guids().binary_search(&switch.guid()) else { return Vec::new() };
        for exit in lids.iter().filter_map(|&lid| switch.port(tables.port(row, lid)?)) {
            is_used[exit.id().index()] = true;
        }
    }
    let trunks = fabric.cables().filter(|cable| cable.joins_switches()).map(|cable| cable.ends());
    let idle = trunks.filter(|ends| ends.iter().all(|end| !is_used[end.id().index()]));
    idle.map(|[near, _]| near.id()).collect()
}

/// The idle cables without which the fabric would fall apart, and the others.
fn split_by_need(fabric: &Fabric, idle: &[PortId]) -> (Vec<PortId>, Vec<PortId>) {
    let mut island = islands(&fabric.without_cables(idle.iter().copied()));
    idle.iter().partition(|&&port| {
        let ends = [Some(fabric.port(port)), fabric.port(port).peer()];
        let [near, far] = ends.map(|end| end.map(|it| island[it.node().id().index()]));
        let joined = near.zip(far).filter(|(near, far)| near != far);
        if let Some((near, far)) = joined {
            island.iter_mut().filter(|it| **it == far).for_each(|it| *it = near);
        }
        joined.is_some()
    })
}

fn changes_sls(fabric: &Fabric, before: &Routes, after: &Routes) -> bool {
    let differs_from = |switch: Node<'_>| {
        let row = |routes: &Routes| routes.tables().guids().binary_search(&switch.guid()).ok();
        let mut lids = fabric.host_ports().flat_map(Port::lids);
        (row(before).zip(row(after)))
            .is_some_and(|(then, now)| lids.any(|lid| before.sl(then, lid) != after.sl(now, lid)))
    };
    let has_hosts = |switch: &Node<'_>| switch.links().any(|(_, far)| !far.node().is_switch());
    before.sls().or(after.sls()).is_some() && fabric.switches().filter(has_hosts).any(differs_from)
}

/// Of each island of the `whole` fabric, the piece with the most hosts survives the `cut`.
fn surviving_switches(whole: &Fabric, cut: &Fabric) -> Vec<bool> {
    let (before, after) = (islands(whole), islands(cut));
    let mut hosts = BTreeMap::<usize, usize>::new();
    for switch in cut.switches() {
        let count = switch.links().filter(|(_, far)| far.node().is_real_host()).count();
        *hosts.entry(after[switch.id().index()]).or_default() += count;
    }
    let mut pieces: Vec<_> = hosts.into_iter().filter(|&(_, hosts)| hosts > 0).collect();
    pieces.sort_by_key(|&(_, hosts)| Reverse(hosts));
    let mut served = BTreeSet::new();
    let pieces = pieces.into_iter().map(|(piece, _)| piece);
    let kept: BTreeSet<_> = pieces.filter(|&piece| served.insert(before[piece])).collect();
    after.iter().map(|piece| kept.contains(piece)).collect()
}

/// For each switch, the first switch that cables between switches join it to.
fn islands(fabric: &Fabric) -> Vec<usize> {
    let mut first = vec![usize::MAX; fabric.switch_count()];
    for start in fabric.switches() {
        let mut pending = vec![start];
        while let Some(switch) = pending.pop() {
            if first[switch.id().index()] == usize::MAX {
                first[switch.id().index()] = start.id().index();
                pending
                    .extend(switch.links().map(|(_, far)| far.node()).filter(|it| it.is_switch()));
            }
        }
    }
    first
}

impl Capacity {
    fn of(fabric: &Fabric, routes: &Routes) -> Self {
        let checker = Checker::new(fabric, routes);
        let safety = checker.safety();
        let worst = checker.loads().iter().max_by_key(|&(port, load)| (load, Reverse(port)));
        Self {
            worst_cable: worst.map(|(port, _)| fabric.port(port).label()),
            worst_cable_routes: worst.map_or(0, |(_, load)| load),
            bisection_share: checker.bisection_bandwidth(),
            all_to_all_share: checker.all_to_all_share(),
            lost_routes: safety.reach(PairKind::HostToHost).lost,
            has_credit_loop: safety.credit_loops().iter().any(|it| !it.spares_hosts()),
        }
    }
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { stranded_hosts, stranded_ports, before, after, .. } = self;
        writeln!(f, "Lost         {} cable(s)", self.cables_lost)?;
        write_some(f, &self.lost)?;
        match stranded_hosts.len() {
            0 => writeln!(f, "Stranded     no host")?,
            count => writeln!(f, "Stranded     {count} host(s)")?,
        }
        write_some(f, stranded_hosts)?;
        if !stranded_ports.is_empty() {
            writeln!(
                f,
                "Cut off      {} port(s) of hosts that keep another",
                stranded_ports.len()
            )?;
            write_some(f, stranded_ports)?;
        }
        writeln!(
            f,
            "Routes       {} to repair, {} others moved",
            self.broken_routes, self.moved_routes
        )?;
        let sls = if self.changes_sls { "; paths get other SLs" } else { "" };
        let deadlock = if after.has_credit_loop { "; there is a CREDIT LOOP" } else { "" };
        writeln!(f, "Engine       {}{sls}{deadlock}", self.engine)?;
        if self.idle_cables > 0 {
            let (idle, needed) = (self.idle_cables, self.idle_cables_needed.len());
            writeln!(
                f,
                "Held         {idle} idle cable(s), of which {needed} would have to be used"
            )?;
            write_some(f, &self.idle_cables_needed)?;
        }
        if before.lost_routes + after.lost_routes > 0 {
            writeln!(f, "Lost routes  {} -> {}", before.lost_routes, after.lost_routes)?;
        }
        write!(
            f,
            "Worst cable  {} -> {} routes",
            before.worst_cable_routes, after.worst_cable_routes
        )?;
        after.worst_cable.iter().try_for_each(|port| write!(f, ", at {port}"))?;
        if !stranded_hosts.is_empty() {
            f.write_str("\n             (this and what follows, among the hosts that are left)")?;
        }
        let share = |share: Option<f64>| share.map_or("0".into(), |it| format!("{it:.3}"));
        let [then, now] = [before, after].map(|it| share(it.bisection_share));
        writeln!(f, "\nBisection    {then} -> {now} of line rate, between random pairs")?;
        let [then, now] = [before, after].map(|it| share(it.all_to_all_share));
        writeln!(f, "All-to-all   {then} -> {now} of line rate, under uniform traffic")
    }
}

fn write_some(f: &mut fmt::Formatter<'_>, names: &[impl fmt::Display]) -> fmt::Result {
    let shown = if f.alternate() { names.len() } else { names.len().min(HOSTS_SHOWN) };
    names[..shown].iter().try_for_each(|name| writeln!(f, "             {name}"))?;
    match names.len() - shown {
        0 => Ok(()),
        rest => writeln!(f, "             and {rest} more"),
    }
}
