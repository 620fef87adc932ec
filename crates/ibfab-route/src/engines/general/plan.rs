//! The routes as they stand, and the load that they put on the links.

use std::ops::{AddAssign, SubAssign};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::bundle::Bundle;
use super::vl_assignment::{VlAssignment, VlSet};
use super::{MAX_VLS, Network};
use crate::{PathSls, Routes, Tables};

/// The sources whose routes to the root of a tree pass through a switch, the switch itself included.
#[derive(Clone, Copy, Default)]
pub(super) struct Subtree {
    pub(super) hosts: f32,
    /// The number of source switches on each VL.
    switches: [u16; MAX_VLS],
}

impl Subtree {
    /// The subtree of each switch. `hops` are the tree's, downstream.
    pub(super) fn of_tree(
        network: &Network<'_>,
        vls: &VlAssignment,
        root: usize,
        hops: &[(usize, usize, usize)],
    ) -> Vec<Self> {
        let mut subtrees = vec![Self::default(); network.graph.switch_count()];
        for &(switch, _, next) in hops {
            subtrees[switch].hosts += network.graph.hosts_at(switch) as f32;
            subtrees[switch].switches[usize::from(vls.between(root, switch))] += 1;
            let subtree = subtrees[switch];
            subtrees[next] += subtree;
        }
        subtrees
    }

    /// How many of the source switches use one of these VLs.
    #[inline]
    pub(super) fn switches_on(&self, vls: VlSet) -> u16 {
        (0..MAX_VLS).map(|vl| self.switches[vl] * u16::from(vls >> vl & 1)).sum()
    }
}

impl AddAssign for Subtree {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.hosts += other.hosts;
        (0..MAX_VLS).for_each(|vl| self.switches[vl] += other.switches[vl]);
    }
}

impl SubAssign for Subtree {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.hosts -= other.hosts;
        (0..MAX_VLS).for_each(|vl| self.switches[vl] -= other.switches[vl]);
    }
}

/// Every route, and the VLs that the routes use.
#[derive(Clone)]
pub(super) struct Plan<'a> {
    /// For each switch, the bundles that end there: at least one, by ascending LID offset.
    pub(super) bundles: Vec<Vec<Bundle<'a>>>,
    pub(super) vls: VlAssignment,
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

    /// For each VL and turn, how many routes from a switch to a bundle take it.
    pub(super) fn turn_users(&self, network: &Network<'_>) -> Vec<Vec<u32>> {
        let blank = |_| (0..network.turns.count()).map(|_| AtomicU32::new(0)).collect();
        let users: Vec<Vec<_>> = (0..network.vl_count).map(blank).collect();
        self.bundles.par_iter().flatten().for_each(|Bundle { tree, .. }| {
            let hops = tree.hops_downstream();
            let subtrees = Subtree::of_tree(network, &self.vls, tree.root(), &hops);
            for (switch, link, next) in hops {
                let Some(onward) = tree.link(next) else { continue };
                let counts = users.iter().zip(subtrees[switch].switches);
                for (users, count) in counts.filter(|&(_, count)| count > 0) {
                    users[network.turns.of(link, onward)].fetch_add(count.into(), Relaxed);
                }
            }
        });
        users.into_iter().map(|vl| vl.into_iter().map(AtomicU32::into_inner).collect()).collect()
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
        if network.vl_count > 1 {
            routes = routes.with_sls(PathSls(Tables::from_fn(job.fabric(), |switch, row| {
                for to in graph.destinations() {
                    row[to.lids.clone()].fill(self.vls.between(switch, to.switch));
                }
            })));
        }
        routes.with_reason(match network.dimensions.count() {
            1 => "neither tree nor grid: routes and forbidden turns fitted to each other".into(),
            axes => format!("a grid of {axes} axes, which routes take in order where they can"),
        })
    }
}
