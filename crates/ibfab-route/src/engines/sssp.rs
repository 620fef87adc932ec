//! `sssp`: shortest routes, balanced over the whole fabric.
//!
//! The method is that of Hoefler, Schneider and Lumsdaine. LIDs are routed one after another, each
//! by the shortest paths whose links carry the fewest routes so far.

use super::shortest_paths::ShortestPathDag;
use super::warnings::with_warnings;
use crate::algorithms::RouteTree;
use crate::{Job, RouteError, Routes, Tables};

pub(super) fn sssp(job: &Job<'_>) -> Result<Routes, RouteError> {
    let routes = Routes::new(tables(job)?).with_reason("shortest routes by the least loaded links");
    Ok(with_warnings(job, routes))
}

pub(super) fn tables(job: &Job<'_>) -> Result<Tables, RouteError> {
    let graph = job.graph();
    let mut tables = job.local_tables();
    let mut loads = vec![0.0_f32; graph.links().len()];
    let mut route_loads = vec![0.0_f32; graph.switch_count()];

    for destinations in graph.destinations().chunk_by(|one, other| one.switch == other.switch) {
        job.check_cancelled()?;
        // Length comes before load, so no priority queue is needed: the links of shortest paths
        // are the same for every LID of a switch, and can be visited from the root outwards.
        let root = destinations[0].switch;
        let exits = ShortestPathDag::new(graph, &graph.hops_from(root), |_| 1);

        let mut tree = RouteTree::new(graph, root);
        route_loads[root] = 0.0;
        for (destination, lid) in
            destinations.iter().flat_map(|to| to.lids.clone().map(move |lid| (to, lid)))
        {
            for (switch, exits) in exits.outwards() {
                let mut best = (exits[0].0, f32::INFINITY);
                for &(link, next) in exits {
                    let total = loads[link] + route_loads[next];
                    if total < best.1 {
                        best = (link, total);
                    }
                }
                route_loads[switch] = best.1;
                tree.set_exit(graph, best.0);
            }
            if destination.is_host() {
                tree.add_load(graph, 1.0, &mut loads);
            }
            tree.write_column(graph, &mut tables, lid);
        }
    }
    Ok(tables)
}
