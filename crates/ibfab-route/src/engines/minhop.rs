//! `minhop` and `dor`: shortest routes, which may have credit loops.
//!
//! A breadth-first search from each switch gives the distances. `minhop` then sends each LID by the
//! least used port that leads closer to it, and `dor` (dimension-order routing) by the lowest axis
//! that does.

use super::port_balancing::{for_each_target, least_used_ports};
use super::warnings::with_warnings;
use crate::algorithms::Dimensions;
use crate::{Job, RouteError, Routes, SwitchGraph};

/// Each switch spreads the LIDs evenly over its ports that lie on a shortest path.
pub(super) fn minhop(job: &Job<'_>) -> Result<Routes, RouteError> {
    let graph = job.graph();
    let hops = for_each_target(job, |target| graph.hops_from(target))?;
    let tables = least_used_ports(job, |switch, target, links| {
        links.extend(links_towards(graph, &hops, switch, target));
    })?;
    Ok(with_warnings(
        job,
        Routes::new(tables).with_reason("shortest routes by the least used port"),
    ))
}

/// Dimension order: each switch takes the shortest path along the lowest axis that has one.
///
/// On a graph that is no grid, lower ports stand for lower axes.
pub(super) fn dor(job: &Job<'_>) -> Result<Routes, RouteError> {
    let (graph, dimensions) = (job.graph(), Dimensions::find(job.graph()));
    let hops = for_each_target(job, |target| graph.hops_from(target))?;
    let tables = least_used_ports(job, |switch, target, links| {
        let nearer = links_towards(graph, &hops, switch, target);
        let neighbour = |link: usize| graph.links()[link].to;
        let chosen = nearer.clone().min_by_key(|&link| dimensions.axis(link)).map(neighbour);
        links.extend(nearer.filter(|&link| Some(neighbour(link)) == chosen));
    })?;
    let reason = match dimensions.count() {
        1 => "shortest routes by the lowest port".to_owned(),
        axes => format!("shortest routes that take {axes} axes in order"),
    };
    Ok(with_warnings(job, Routes::new(tables).with_reason(reason)))
}

/// The links from a switch to those that are nearer to `target`. The distances in `hops` are
/// symmetric, so only the rows of the switch and its neighbours are read, which stay in the cache
/// from target to target.
#[inline]
fn links_towards<'a>(
    graph: &'a SwitchGraph,
    hops: &'a [Vec<u32>],
    switch: usize,
    target: usize,
) -> impl Iterator<Item = usize> + Clone + 'a {
    let (own, links) =
        (hops[switch][target], graph.link_indices(switch).zip(graph.links_from(switch)));
    links.filter_map(move |(link, ends)| (hops[ends.to][target] < own).then_some(link))
}
