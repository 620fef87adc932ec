//! The routes as they stand, and the load that they put on the links.

use std::ops::{AddAssign, SubAssign};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::lanes::{LaneSet, Lanes};
use super::{MAX_LANES, Network};
use crate::algorithms::RouteTree;
use crate::{Destination, PathSls, RouteError, Routes, Tables};

/// Switches are reworked in this many batches. Those of one batch run in parallel and cannot see
/// each other's changes, so a batch must be a small part of the whole.
const BATCHES: usize = 32;

/// LIDs on one switch that share their routes.
#[derive(Clone)]
pub(super) struct Bundle<'a> {
    pub(super) tree: RouteTree,
    pub(super) destinations: Vec<&'a Destination>,
    /// Which of each destination's LIDs this is for: 0 is the base LID.
    pub(super) lid_offset: usize,
    /// The switches whose routes a repair must not move. It is empty otherwise.
    pub(super) pinned: FixedBitSet,
}

impl<'a> Bundle<'a> {
    pub(super) fn new(tree: RouteTree, destinations: Vec<&'a Destination>) -> Self {
        Self { tree, destinations, lid_offset: 0, pinned: FixedBitSet::new() }
    }

    /// How many routes each source host has in this bundle.
    pub(super) fn weight(&self) -> f32 {
        self.destinations.iter().filter(|destination| destination.is_host()).count() as f32
    }

    fn lids(&self) -> impl Iterator<Item = usize> {
        self.destinations.iter().filter_map(|to| to.lids.clone().nth(self.lid_offset))
    }
}

/// What passes through a switch on its way to the root of a tree, its own traffic included.
#[derive(Clone, Copy, Default)]
pub(super) struct Stream {
    pub(super) hosts: f32,
    /// The number of source switches on each lane.
    switches: [u16; MAX_LANES],
}

impl Stream {
    /// The stream through each switch. `hops` are the tree's, downstream.
    pub(super) fn of_tree(
        network: &Network<'_>,
        lanes: &Lanes,
        root: usize,
        hops: &[(usize, usize, usize)],
    ) -> Vec<Self> {
        let mut streams = vec![Self::default(); network.graph.switch_count()];
        for &(switch, _, next) in hops {
            streams[switch].hosts += network.graph.hosts_at(switch) as f32;
            streams[switch].switches[usize::from(lanes.between(root, switch))] += 1;
            let stream = streams[switch];
            streams[next] += stream;
        }
        streams
    }

    /// How many of the source switches use one of these lanes.
    #[inline]
    pub(super) fn switches_on(&self, lanes: LaneSet) -> u16 {
        (0..MAX_LANES).map(|lane| self.switches[lane] * u16::from(lanes >> lane & 1)).sum()
    }
}

impl AddAssign for Stream {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.hosts += other.hosts;
        (0..MAX_LANES).for_each(|lane| self.switches[lane] += other.switches[lane]);
    }
}

impl SubAssign for Stream {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.hosts -= other.hosts;
        (0..MAX_LANES).for_each(|lane| self.switches[lane] -= other.switches[lane]);
    }
}

#[derive(Clone)]
pub(super) struct Plan<'a> {
    /// For each switch, the bundles that end there: at least one, by ascending LID offset.
    pub(super) bundles: Vec<Vec<Bundle<'a>>>,
    pub(super) lanes: Lanes,
}

impl Plan<'_> {
    /// The routes between hosts on each link, for one LID of each host.
    pub(super) fn loads(&self, network: &Network<'_>, lid_offset: usize) -> Vec<f32> {
        let mut loads = vec![0.0; network.graph.links().len()];
        for bundle in self.bundles.iter().flatten().filter(|b| b.lid_offset == lid_offset) {
            bundle.tree.add_load(network.graph, bundle.weight(), &mut loads);
        }
        loads
    }

    /// For each lane and turn, how many routes from a switch to a bundle take it.
    pub(super) fn turn_users(&self, network: &Network<'_>) -> Vec<Vec<u32>> {
        let blank = |_| (0..network.turns.count()).map(|_| AtomicU32::new(0)).collect();
        let users: Vec<Vec<_>> = (0..network.lane_count).map(blank).collect();
        self.bundles.par_iter().flatten().for_each(|Bundle { tree, .. }| {
            let hops = tree.hops_downstream();
            let streams = Stream::of_tree(network, &self.lanes, tree.root(), &hops);
            for (switch, link, next) in hops {
                let Some(onward) = tree.link(next) else { continue };
                let counts = users.iter().zip(streams[switch].switches);
                for (users, count) in counts.filter(|&(_, count)| count > 0) {
                    users[network.turns.of(link, onward)].fetch_add(count.into(), Relaxed);
                }
            }
        });
        users
            .into_iter()
            .map(|lane| lane.into_iter().map(AtomicU32::into_inner).collect())
            .collect()
    }

    /// The load of the busiest link, over its fair share.
    pub(super) fn worst_load(&self, network: &Network<'_>) -> f32 {
        let loads = self.loads(network, 0).into_iter().enumerate();
        loads.map(|(link, load)| network.utilisation(link, load)).fold(0.0, f32::max)
    }

    pub(super) fn into_routes(self, network: &Network<'_>) -> Routes {
        let (job, graph) = (network.job, network.graph);
        let mut tables = job.local_tables();
        tables.update_rows(|switch, row| {
            for bundle in self.bundles.iter().flatten() {
                bundle.lids().for_each(|lid| bundle.tree.write(graph, switch, &mut row[lid]));
            }
        });
        let mut routes = Routes::new(tables);
        if network.lane_count > 1 {
            routes = routes.with_sls(PathSls(Tables::from_fn(job.fabric(), |switch, row| {
                for to in graph.destinations() {
                    row[to.lids.clone()].fill(self.lanes.between(switch, to.switch));
                }
            })));
        }
        routes.with_reason(match network.dimensions.count() {
            1 => "neither tree nor grid: routes and forbidden turns fitted to each other".into(),
            axes => format!("a grid of {axes} axes, which routes take in order where they can"),
        })
    }
}

/// Has `rework` change the bundles of each switch and keep the loads up to date, on all cores.
///
/// Each call works on a copy of the loads, and the changes are added up in a fixed order, so the
/// number of threads has no bearing on the result.
pub(super) fn in_batches<'a>(
    network: &Network<'_>,
    bundles: &mut [Vec<Bundle<'a>>],
    loads: &mut [f32],
    rework: impl Fn(&mut Vec<Bundle<'a>>, &mut [f32]) + Sync,
) -> Result<(), RouteError> {
    let size = (bundles.len() / BATCHES).max(1);
    for batch in bundles.chunks_mut(size) {
        if network.job.should_stop()? {
            break;
        }
        let change_by = |bundles| {
            let mut copy = loads.to_vec();
            rework(bundles, &mut copy);
            copy.iter_mut().zip(&*loads).for_each(|(after, before)| *after -= before);
            copy
        };
        for change in batch.par_iter_mut().map(change_by).collect::<Vec<_>>() {
            loads.iter_mut().zip(change).for_each(|(load, change)| *load += change);
        }
    }
    Ok(())
}
