//! Finds balanced shortest paths for `perhop`, measured in hops or, on a dragonfly, with a higher
//! cost for links between groups.
//!
//! Each LID is routed by the least loaded of its shortest paths. This is done in several rounds, so
//! that the first LIDs can also adapt to the load of the later ones.

use std::collections::{BTreeSet, VecDeque};

use fixedbitset::FixedBitSet;

use crate::algorithms::{DisjointSets, Reachability, RouteOutcome};
use crate::engines::port_balancing::for_each_target;
use crate::engines::shortest_paths::ShortestPathDag;
use crate::{Job, RouteError, SwitchGraph, Tables};

/// A cable between groups is worth more than the two hops within groups that go with it.
const GLOBAL_LENGTH: u32 = 3;

/// Each LID is routed so often, so that the first ones too know of all the others.
const ROUNDS: usize = 3;

/// Tables, with the load of their busiest link over its rate.
pub(super) struct BalancedTables {
    pub(super) tables: Tables,
    pub(super) worst_load: f32,
}

/// The length of each link, if the switches form groups as those of a dragonfly do.
///
/// The ends of a cable within a group share many neighbours. The groups are what the cables with
/// the most of them join, once that leaves out no switch.
pub(super) fn lengths_by_group(graph: &SwitchGraph) -> Option<Vec<u32>> {
    let (links, count) = (graph.links(), graph.switch_count());
    let mut neighbours = vec![FixedBitSet::with_capacity(count); count];
    links.iter().for_each(|link| neighbours[link.from].insert(link.to));
    let shared: Vec<_> =
        links.iter().map(|it| neighbours[it.from].intersection_count(&neighbours[it.to])).collect();

    let mut groups = DisjointSets::new(count);
    let mut levels = shared.iter().filter(|&&it| it > 0).collect::<BTreeSet<_>>().into_iter().rev();
    levels.find(|&level| {
        let joined = links.iter().zip(&shared).filter(|&(_, shared)| shared == level);
        joined.for_each(|(link, _)| groups.union(link.from, link.to));
        let mut sizes = vec![0; count];
        graph.switches().for_each(|switch| sizes[groups.find(switch)] += 1);
        sizes.iter().all(|&size| size == 0 || size > 2)
    })?;
    let length = |link: &crate::SwitchLink| {
        if groups.find(link.from) == groups.find(link.to) { 1 } else { GLOBAL_LENGTH }
    };
    Some(links.iter().map(length).collect::<Vec<_>>()).filter(|it| it.contains(&GLOBAL_LENGTH))
}

/// Which entries of earlier tables stay.
#[derive(Clone, Copy)]
pub(super) enum Kept<'a> {
    Nothing,
    /// Those that lie on a shortest path.
    Shortest(&'a Tables),
    /// Those, and all routes that still arrive.
    Working(&'a Tables),
}

/// Routes each LID by the least loaded of the shortest paths.
pub(super) fn find(
    job: &Job<'_>,
    lengths: &[u32],
    kept: Kept<'_>,
) -> Result<BalancedTables, RouteError> {
    let (graph, links) = (job.graph(), job.graph().links());
    let distances = for_each_target(job, |root| distances_to(graph, lengths, root))?;
    let mut tables = job.local_tables();
    let mut loads = vec![0.0_f32; links.len()];
    let mut prices = vec![0.0_f32; graph.switch_count()];
    let (earlier, mut reachability) = match kept {
        Kept::Nothing => (None, None),
        Kept::Shortest(tables) => (Some(tables), None),
        Kept::Working(tables) => (Some(tables), Some(Reachability::new(graph, tables))),
    };

    for (round, root) in (0..ROUNDS).flat_map(|it| graph.switches().map(move |root| (it, root))) {
        job.check_cancelled()?;
        let exits = ShortestPathDag::new(graph, &distances[root], |link| lengths[link]);
        prices[root] = 0.0;
        for to in graph.destinations_at(root) {
            let weight = if to.is_host() { 1.0 / to.lids.len() as f32 } else { 0.0 };
            for lid in to.lids.clone() {
                if round > 0 {
                    add_load(graph, (&tables, lid), -weight, &mut loads);
                }
                reachability.iter_mut().for_each(|reachability| reachability.aim(to, lid));
                for (switch, choices) in exits.outwards() {
                    let old_port = earlier.map(|earlier| earlier.row(switch)[lid]);
                    let offer = |link: usize| {
                        let ends = &links[link];
                        let weighted_load = (loads[link].max(0.0) + 1.0) / ends.capacity;
                        let price = weighted_load.powi(3) / ends.capacity + prices[ends.to];
                        (old_port != Some(ends.port), price.to_bits(), ends.port)
                    };
                    let best = match reachability
                        .as_mut()
                        .map(|reachability| reachability.outcome(switch))
                    {
                        Some(RouteOutcome::Arrives) => graph.link_indices(switch).map(offer).min(),
                        _ => choices.iter().map(|&(link, _)| offer(link)).min(),
                    };
                    if let Some((_, price, port)) = best {
                        prices[switch] = f32::from_bits(price);
                        tables.row_mut(switch)[lid] = port;
                    }
                }
                add_load(graph, (&tables, lid), weight, &mut loads);
            }
        }
    }
    let weighted_loads = loads.iter().zip(links).map(|(load, link)| load / link.capacity);
    Ok(BalancedTables { tables, worst_load: weighted_loads.fold(0.0, f32::max) })
}

fn add_load(graph: &SwitchGraph, (tables, lid): (&Tables, usize), weight: f32, loads: &mut [f32]) {
    for from in graph.switches().filter(|&from| weight != 0.0 && graph.hosts_at(from) > 0) {
        let load = weight * graph.hosts_at(from) as f32;
        graph.route(tables, from, lid).for_each(|(link, _)| loads[link] += load);
    }
}

/// `u32::MAX` on another island.
fn distances_to(graph: &SwitchGraph, lengths: &[u32], root: usize) -> Vec<u32> {
    let mut distances = vec![u32::MAX; graph.switch_count()];
    distances[root] = 0;
    let mut pending = VecDeque::from([root]);
    while let Some(switch) = pending.pop_front() {
        for link in graph.link_indices(switch) {
            let (next, distance) = (graph.links()[link].to, distances[switch] + lengths[link]);
            if distance < distances[next] {
                distances[next] = distance;
                pending.push_back(next);
            }
        }
    }
    distances
}
