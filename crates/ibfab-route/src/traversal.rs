//! Textbook searches on any graph whose nodes are numbered from 0: breadth-first search, connected
//! components and cycle detection.
//!
//! Each function takes the graph as a closure that lists the neighbours of a node. The same code
//! therefore serves the switch graph, the checker's own view of the fabric, and a channel
//! dependency graph (CDG).

use std::collections::BTreeMap;

use rayon::prelude::*;

/// Breadth-first search. Returns each node's distance from the nearest of `sources`, or `u32::MAX`
/// if the node is not reached, and the nodes that are reached, from near to far.
#[inline]
pub(crate) fn breadth_first<N: Iterator<Item = usize>>(
    count: usize,
    sources: &[usize],
    neighbours: impl Fn(usize) -> N,
) -> (Vec<u32>, Vec<usize>) {
    let mut hops = vec![u32::MAX; count];
    sources.iter().for_each(|&source| hops[source] = 0);
    let (mut found, mut visited) = (sources.to_vec(), 0);
    while let Some(&node) = found.get(visited) {
        visited += 1;
        for next in neighbours(node) {
            if hops[next] == u32::MAX {
                hops[next] = hops[node] + 1;
                found.push(next);
            }
        }
    }
    (hops, found)
}

/// The connected components of an undirected graph: for each node, the lowest node of its
/// component.
pub(crate) fn components<N: Iterator<Item = usize>>(
    count: usize,
    neighbours: impl Fn(usize) -> N,
) -> Vec<usize> {
    let (mut lowest, mut pending) = (vec![usize::MAX; count], Vec::new());
    for first in 0..count {
        if lowest[first] == usize::MAX {
            lowest[first] = first;
            pending.push(first);
        }
        while let Some(node) = pending.pop() {
            for next in neighbours(node) {
                if lowest[next] == usize::MAX {
                    lowest[next] = first;
                    pending.push(next);
                }
            }
        }
    }
    lowest
}

/// Whether a directed graph has a cycle. Kahn's algorithm removes the nodes that have no
/// predecessor left, and only a cycle leaves any node behind.
pub(crate) fn has_cycle<N: Iterator<Item = usize>>(
    count: usize,
    successors: impl Fn(usize) -> N,
) -> bool {
    let mut predecessors = vec![0_u32; count];
    (0..count).flat_map(&successors).for_each(|next| predecessors[next] += 1);
    let mut free: Vec<_> = (0..count).filter(|&node| predecessors[node] == 0).collect();
    while let Some(node) = free.pop() {
        for next in successors(node) {
            predecessors[next] -= 1;
            if predecessors[next] == 0 {
                free.push(next);
            }
        }
    }
    predecessors.iter().any(|&left| left > 0)
}

/// The inverse of a permutation: the position of each node in `order`.
pub(crate) fn positions_in(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &node)| positions[node] = position);
    positions
}

/// The hops between switches on a shortest path, summed over all connected pairs of hosts. `hosts`
/// has the number of hosts on each switch.
pub(crate) fn fewest_hops<N: Iterator<Item = usize>>(
    hosts: &[u32],
    neighbours: impl Fn(usize) -> N + Sync,
) -> u64 {
    let leaves: Vec<_> = (0..hosts.len()).filter(|&at| hosts[at] > 0).collect();
    leaves
        .par_chunks(u64::BITS as usize)
        .map(|sources| fewest_hops_from(hosts, sources, &neighbours))
        .sum()
}

/// A breadth-first search from up to 64 switches at once, with a bit for each.
fn fewest_hops_from<N: Iterator<Item = usize>>(
    hosts_at: &[u32],
    sources: &[usize],
    neighbours: impl Fn(usize) -> N,
) -> u64 {
    let hosts = |switch: usize| u64::from(hosts_at[switch]);
    let mut seen = vec![0_u64; hosts_at.len()];
    let mut arriving = seen.clone();
    let mut front: Vec<_> = sources.iter().zip(0..).map(|(&at, bit)| (at, 1_u64 << bit)).collect();
    front.iter().for_each(|&(switch, bits)| seen[switch] = bits);
    // Most sources have equally many hosts, so they are counted together.
    let mut by_hosts = BTreeMap::<u64, u64>::new();
    front.iter().for_each(|&(switch, bit)| *by_hosts.entry(hosts(switch)).or_default() |= bit);
    let by_hosts = Vec::from_iter(by_hosts);
    let (mut sum, mut distance, mut reached) = (0, 0, Vec::new());
    while !front.is_empty() {
        for (switch, bits) in front.drain(..) {
            if hosts(switch) > 0 {
                let from = by_hosts
                    .iter()
                    .map(|(each, mask)| each * u64::from((bits & mask).count_ones()));
                sum += distance * hosts(switch) * from.sum::<u64>();
            }
            for next in neighbours(switch) {
                let new = bits & !seen[next];
                if new != 0 && arriving[next] == 0 {
                    reached.push(next);
                }
                seen[next] |= new;
                arriving[next] |= new;
            }
        }
        front.extend(reached.drain(..).map(|at| (at, std::mem::take(&mut arriving[at]))));
        distance += 1;
    }
    sum
}
