//! Plans multicast trees, and so the multicast forwarding tables (MFTs), without closing a credit
//! loop with the unicast routes.
//!
//! A switch copies a multicast packet to every port of its group except the port that the packet
//! came in by, so a tree makes each turn between its links in both directions. A [`Planner`] holds
//! the channel dependency graph (CDG) of the unicast routes and of the trees so far, and adds a
//! branch only if the CDG stays acyclic.
//!
//! ```
//! use ibfab_route::Router;
//! use ibfab_route::multicast::Planner;
//! use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
//! use ibfab_wire::{Lid, Sl};
//!
//! let mut fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
//! let routes = Router::new().route(&fabric)?;
//! let hosts: Vec<_> = fabric.host_ports().map(|port| port.id()).collect();
//!
//! let mut planner = Planner::new(&fabric, &routes)?;
//! let small = planner.plan(Lid::MIN_MULTICAST, Sl::ZERO, &hosts[..5], None);
//! let grown = planner.plan(Lid::MIN_MULTICAST, Sl::ZERO, &hosts, Some(&small));
//! assert!(small.ports().iter().all(|port| grown.ports().contains(port)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod branches;
mod channels;
mod mft_capacity;
mod reserve;
mod tree;
mod unicast_cdg;

use std::collections::BTreeSet;

use ibfab_topo::{Fabric, Node, Port, PortId};
use ibfab_wire::{Lid, Sl, Vl};

use self::branches::{Branches, Request};
use self::channels::{Channels, turn_adder};
use self::mft_capacity::CapableSwitches;
use self::reserve::reserve;
#[doc(alias("MFT", "multicast tree"))]
pub use self::tree::GroupTree;
#[doc(alias("MFT", "MulticastForwardingTable"))]
pub use self::tree::PortMask;
use crate::algorithms::{AcyclicCdg, Dimensions, RouteTree, SpanningTree, centres};
use crate::{RouteError, Routes, SwitchGraph};

/// Plans the trees of all groups on one routed fabric.
///
/// Making one takes a pass over the unicast tables, so keep it until the fabric or its routes
/// change.
#[derive(Clone, Debug)]
#[doc(alias("MFT", "MLID"))]
pub struct Planner {
    fabric: Fabric,
    graph: SwitchGraph,
    /// Which of `cdgs` each SL has. With `channels`, all share the first.
    sl_to_vl: [Vl; 16],
    /// Only for routes with SL2VL tables.
    channels: Option<Channels>,
    /// The switches nearest to the hosts, such as the top of a tree, by island.
    centres: Vec<Vec<usize>>,
    cdgs: Vec<VlCdg>,
    /// For each size of MFT, ascending, the switches that have at least that.
    by_mft_size: Vec<(usize, CapableSwitches)>,
}

/// What is in use on one VL.
#[derive(Clone, Debug)]
struct VlCdg {
    turns: AcyclicCdg,
    /// By island, a tree to all hosts whose turns were taken before any group's, so that no mix of
    /// groups can leave a later one without a tree.
    reserves: Vec<Option<RouteTree>>,
}

impl Planner {
    /// Prepares to plan trees beside these routes.
    ///
    /// # Errors
    /// If two ports share a LID.
    pub fn new(fabric: &Fabric, routes: &Routes) -> Result<Self, RouteError> {
        let graph = SwitchGraph::new(fabric, &fabric.host_ports().collect::<Vec<_>>())?;
        let centres = centres(&graph);
        let backbone = SpanningTree::standard(&graph, &Dimensions::find(&graph));
        let all = CapableSwitches::new(&graph, |_| true);
        let tables = routes.tables().aligned_to(fabric);
        let (channels, sl_to_vl, turns) = if routes.sl_to_vl_tables().is_some() {
            let routes = Routes::new(tables.as_ref().clone()).with_vls_of(routes);
            let channels = Channels::new(fabric, &graph, &routes);
            let turns = channels.unicast_turns(&graph, &routes);
            (Some(channels), [Vl::ZERO; 16], vec![turns])
        } else {
            (None, routes.sl_to_vl(), unicast_cdg::turns_by_vl(fabric, &graph, routes))
        };
        let vls = channels.as_ref().map(|channels| (channels, Sl::ZERO));
        let everyone = Request { graph: &graph, capable: &all, vls, switches: &[], variant: 0 };
        let cdg = |mut turns| {
            let reserve =
                |centres: &Vec<_>| reserve(&everyone, &tables, &backbone, centres, &mut turns);
            VlCdg { reserves: centres.iter().map(reserve).collect(), turns }
        };
        let cdgs = turns.into_iter().map(cdg).collect();
        let by_mft_size = vec![(usize::MAX, all)];
        Ok(Self { fabric: fabric.clone(), graph, sl_to_vl, channels, centres, cdgs, by_mft_size })
    }

    /// Tells how many multicast LIDs each switch can forward: its `MulticastFDBCap`. A tree goes
    /// round those that cannot forward its LID, and leaves out the members that are cabled to them.
    #[must_use]
    #[doc(alias("MulticastFDBCap"))]
    pub fn with_mft_sizes(mut self, size_of: impl Fn(Node<'_>) -> u16) -> Self {
        let sizes: Vec<_> = self.fabric.switches().map(|it| usize::from(size_of(it))).collect();
        let distinct: BTreeSet<_> = sizes.iter().copied().chain([usize::MAX]).collect();
        let capable =
            |size| (size, CapableSwitches::new(&self.graph, |switch| sizes[switch] >= size));
        self.by_mft_size = distinct.into_iter().map(capable).collect();
        self
    }

    /// Whether the routes leave room on SL 0 for a tree to all hosts, and so for any group of them.
    /// If not, see [`Router::route_for_multicast`](crate::Router::route_for_multicast).
    pub fn has_room(&self) -> bool {
        let reserves = &self.cdgs[self.sl_to_vl[Sl::ZERO.index()].index()].reserves;
        self.graph.switches().all(|switch| reserves[self.graph.island(switch)].is_some())
    }

    /// A tree that joins `members`: ports of hosts, or port 0 of switches.
    ///
    /// The MLID picks the root and the cables, which spreads groups over the spines. Pass the
    /// group's `earlier` tree after a join, a leave or a change of the fabric, even one from
    /// another planner: each of its branches that is still needed and still works stays.
    pub fn plan(
        &mut self,
        mlid: Lid,
        sl: Sl,
        members: &[PortId],
        earlier: Option<&GroupTree>,
    ) -> GroupTree {
        let (graph, capable) = (&self.graph, capable_for(&self.by_mft_size, mlid));
        let switch_of = |port: &Port<'_>| port.node().id().index();
        let outlets = members.iter().filter_map(|&id| outlet(self.fabric.port(id)));
        let outlets: Vec<_> = outlets.filter(|port| capable.contains(switch_of(port))).collect();
        let mut switches: Vec<_> = outlets.iter().map(switch_of).collect();
        switches.sort_unstable_by_key(|&switch| (capable.part(switch), switch));
        switches.dedup();

        let earlier = earlier.map_or(Vec::new(), |tree| tree.remains(&self.fabric, graph));
        let cdg = &mut self.cdgs[self.sl_to_vl[sl.index()].index()];
        let mut tree = GroupTree::new(&self.fabric, &outlets, outlets.len() == members.len());
        for switches in switches.chunk_by(|&one, &other| capable.part(one) == capable.part(other)) {
            let is_near = |&switch: &usize| capable.part(switch) == capable.part(switches[0]);
            let earlier = earlier.iter().find(|tree| is_near(&tree.root()));
            let centres = self.centres[graph.island(switches[0])].iter().copied().filter(is_near);
            let mut roots: Vec<_> = centres.collect();
            if roots.is_empty() {
                roots = graph.switches().filter(is_near).collect();
                roots.sort_by_key(|&switch| graph.hosts_at(switch));
            }
            let vls = self.channels.as_ref().map(|channels| (channels, sl));
            let request = Request { graph, capable, vls, switches, variant: mlid.index() };
            let (routes, is_safe) = cdg.join(&request, earlier, &roots);
            tree.add(&self.fabric, graph, &routes, switches, is_safe);
        }
        tree
    }

    /// Takes over the trees of an `earlier` fabric that a change has not touched, which is far
    /// quicker than planning them again. Do it before any are planned.
    ///
    /// Gives `None` for each tree that must be [planned](Self::plan) again: it has lost a cable or
    /// a member, did not join all its members, or no longer fits beside the routes.
    pub fn keep<'a>(
        &mut self,
        earlier: &Fabric,
        trees: impl IntoIterator<Item = (Lid, Sl, &'a GroupTree)>,
    ) -> Vec<Option<GroupTree>> {
        let Self { fabric, graph, sl_to_vl, channels, cdgs, by_mft_size, .. } = self;
        let successors = same_ports(earlier, fabric);
        let keep = |(mlid, sl, tree): (Lid, Sl, &GroupTree)| {
            let (tree, capable) =
                (tree.moved_to(fabric, &successors)?, capable_for(by_mft_size, mlid));
            let turns = &mut cdgs[sl_to_vl[sl.index()].index()].turns;
            let fits = tree.masks().all(|(switch, _)| capable.contains(switch.index()))
                && turn_adder(channels.as_ref().map(|it| (it, sl)))(
                    tree.turns(graph).collect(),
                    turns,
                );
            fits.then_some(tree)
        };
        trees.into_iter().map(keep).collect()
    }
}

fn capable_for(by_mft_size: &[(usize, CapableSwitches)], mlid: Lid) -> &CapableSwitches {
    let entry = mlid.index().saturating_sub(Lid::MIN_MULTICAST.index());
    &by_mft_size[by_mft_size.partition_point(|&(size, _)| size <= entry)].1
}

/// For each switch port of `earlier`, its id in `now` if it still leads to the same port.
fn same_ports(earlier: &Fabric, now: &Fabric) -> Vec<Option<PortId>> {
    let far_end = |port: Port<'_>| port.peer().map(|far| (far.node().guid(), far.number()));
    let mut ids = vec![None; earlier.port_count()];
    for switch in earlier.switches() {
        let Some(same) = now.node_by_guid(switch.guid()).filter(|it| it.is_switch()) else {
            continue;
        };
        ids[switch.first_port().id().index()] = Some(same.first_port().id());
        for (then, port) in switch.ports().zip(same.ports()) {
            ids[then.id().index()] = (far_end(then) == far_end(port)).then(|| port.id());
        }
    }
    ids
}

impl VlCdg {
    /// Returns a tree, and whether it is free of credit loops. If no such tree exists, a tree that
    /// could deadlock is better than leaving members unconnected.
    fn join(
        &mut self,
        request: &Request<'_>,
        earlier: Option<&RouteTree>,
        centres: &[usize],
    ) -> (RouteTree, bool) {
        let reserve = self.reserves[request.graph.island(centres[0])].as_ref();
        let safe = (earlier.and_then(|earlier| request.grow(earlier, &mut self.turns)))
            .or_else(|| request.grow_from(centres, &mut self.turns))
            .or_else(|| request.grow(reserve?, &mut self.turns));
        safe.map(|tree| (tree, true)).unwrap_or_else(|| {
            let bare = RouteTree::new(request.graph, centres[0]);
            let mut guides = earlier.into_iter().chain(reserve).chain([&bare]);
            let any =
                guides.find_map(|guide| Branches::new(request, guide).join_all(&mut |_| true));
            (any.unwrap_or_else(|| bare.clone()), false)
        })
    }
}

/// The switch port by which packets reach a member.
fn outlet(member: Port<'_>) -> Option<Port<'_>> {
    let port = if member.node().is_switch() { member.end_port() } else { member.peer()? };
    port.node().is_switch().then_some(port)
}
