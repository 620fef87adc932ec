//! `nue`: balanced routes that avoid a turn only if it would close a cycle in the channel
//! dependency graph (CDG).
//!
//! The method is that of Domke, Hoefler and Matsuoka. The destinations are divided among the VLs.
//! Each VL first reserves the turns of a spanning tree as escape paths. Its LIDs are then routed as
//! in `sssp`, but the search may make only the turns that keep the VL's CDG acyclic.

use std::cmp::Reverse;

use super::shortest_paths::nearer;
use crate::algorithms::{AcyclicCdg, Dijkstra, Dimensions, RouteTree, SpanningTree};
use crate::{Job, RouteError, Routes, SwitchGraph};

pub(super) fn nue(job: &Job<'_>) -> Result<Routes, RouteError> {
    let graph = job.graph();
    let vl_of = regions(graph, job.vls());
    let vl_count = vl_of.iter().max().map_or(0, |last| last + 1);
    let mut vls: Vec<_> = (0..vl_count).map(|vl| VlCdg::new(graph, &vl_of, vl)).collect();

    // One more hop costs more than any load, so routes are as short as their turns allow.
    let hop = (graph.destinations().len() * graph.hosts().len() + 1) as f64;
    let (mut loads, mut search) = (vec![0.0_f32; graph.links().len()], Dijkstra::new(graph));
    let mut tables = job.local_tables();
    for destination in graph.destinations() {
        job.check_cancelled()?;
        let vl = &mut vls[usize::from(vl_of[destination.switch])];
        for lid in destination.lids.clone() {
            let cost = |link| hop + f64::from(loads[link]);
            let tree = vl.routes_to(graph, destination.switch, cost, &mut search);
            if destination.is_host() {
                tree.add_load(graph, 1.0, &mut loads);
            }
            tree.write_column(graph, &mut tables, lid);
        }
    }
    let sls = job.sls_by_switches(|_, to| vl_of[to]);
    let reason = "the least loaded routes whose turns keep each lane acyclic";
    Ok(Routes::new(tables).with_sls(sls).with_reason(reason))
}

struct VlCdg {
    escape: SpanningTree,
    turns: AcyclicCdg,
}

impl VlCdg {
    /// The spanning tree grows from the leaf that is nearest to the VL's own hosts. From the top
    /// of a tree it would turn upwards in every pod, and those turns rule out most ordinary ones.
    fn new(graph: &SwitchGraph, vl_of: &[u8], vl: u8) -> Self {
        let mut distances = vec![0; graph.switch_count()];
        for member in graph.switches().filter(|&at| vl_of[at] == vl && graph.hosts_at(at) > 0) {
            let (hops, reached) = graph.breadth_first(&[member]);
            reached.into_iter().for_each(|switch| distances[switch] += u64::from(hops[switch]));
        }
        let mut roots: Vec<_> = graph.switches().collect();
        let most_hosts = graph.switches().map(|switch| graph.hosts_at(switch)).max().unwrap_or(0);
        roots.sort_by_key(|&at| {
            let is_no_leaf = 2 * graph.hosts_at(at) < most_hosts;
            (graph.island(at), is_no_leaf, distances[at], Reverse(graph.link_indices(at).len()))
        });
        roots.dedup_by_key(|switch| graph.island(*switch));

        let dimensions = Dimensions::none(graph);
        let escape = SpanningTree::new(graph, &dimensions, &roots);
        let mut turns = AcyclicCdg::new(graph, escape.link_order(graph, &dimensions));
        turns.take_all(escape.turns(graph));
        let mut this = Self { escape, turns };
        if graph.switches().any(|switch| graph.hosts_at(switch) == 0) {
            let leaves = graph.switches().filter(|&at| vl_of[at] == vl && graph.hosts_at(at) > 0);
            leaves.for_each(|leaf| this.take_turns_of_hosts(graph, leaf));
        }
        this
    }

    /// Takes what it can of the turns on shortest paths from hosts to `leaf`. Routes that start at
    /// switches without hosts carry no load, and would otherwise rule some of these out.
    fn take_turns_of_hosts(&mut self, graph: &SwitchGraph, leaf: usize) {
        let (hops, reached) = graph.breadth_first(&[leaf]);
        let mut is_passed = vec![false; graph.switch_count()];
        for &switch in reached.iter().rev() {
            if is_passed[switch] || graph.hosts_at(switch) > 0 {
                for link in nearer(graph, &hops, switch) {
                    let next = graph.links()[link].to;
                    is_passed[next] = true;
                    nearer(graph, &hops, next).for_each(|onward| _ = self.turns.take(link, onward));
                }
            }
        }
    }

    /// When the search leaves switches with no turn that they may make, it starts again with their
    /// routes of escape laid first.
    fn routes_to(
        &mut self,
        graph: &SwitchGraph,
        root: usize,
        cost: impl Fn(usize) -> f64,
        search: &mut Dijkstra<'_>,
    ) -> RouteTree {
        let mut laid = RouteTree::new(graph, root);
        loop {
            let mut tree = laid.clone();
            search
                .grow(&mut tree, &cost, |tree, link| self.turns.take_first_turn(graph, tree, link));
            if tree.stranded(graph).next().is_none() {
                return tree;
            }
            let escape = self.escape.routes_to(graph, root);
            tree.stranded(graph).for_each(|switch| laid.copy_route(&escape, switch));
        }
    }
}

/// Splits the switches into at most `count` regions of neighbours, around seeds that lie far apart.
/// The regions take turns to claim their nearest free switch, so they are equally large.
fn regions(graph: &SwitchGraph, count: u8) -> Vec<u8> {
    let mut seeds: Vec<usize> = Vec::new();
    for _ in 0..usize::from(count).min(graph.switch_count()) {
        let (hops, _) = graph.breadth_first(&seeds);
        seeds.extend(graph.switches().max_by_key(|&switch| hops[switch]));
    }
    let by_distance =
        |&seed: &usize| graph.breadth_first(&[seed]).1.into_iter().chain(graph.switches());
    let mut nearest_first: Vec<_> = seeds.iter().map(by_distance).collect();
    let mut regions = vec![None; graph.switch_count()];
    for region in (0..count).take(seeds.len()).cycle().take(graph.switch_count()) {
        if let Some(free) =
            nearest_first[usize::from(region)].find(|&switch| regions[switch].is_none())
        {
            regions[free] = Some(region);
        }
    }
    regions.into_iter().map(Option::unwrap_or_default).collect()
}
