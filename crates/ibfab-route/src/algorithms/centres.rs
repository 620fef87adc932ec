//! Finds the most central switches, which make good roots for up\*/down\* routing and for multicast
//! trees.

use rayon::prelude::*;

use crate::SwitchGraph;

/// A centre is at most this many per cent further from the hosts than the best one, so that a spine
/// that has lost a cable or two still counts.
const TOLERANCE: u64 = 10;

/// For each island, at its lowest switch, the switches whose mean distance to its hosts is least.
pub(crate) fn centres(graph: &SwitchGraph) -> Vec<Vec<usize>> {
    let blank = || vec![0; graph.switch_count()];
    let add_leaf = |mut sums: Vec<u64>, leaf| {
        let (hops, reached) = graph.breadth_first(&[leaf]);
        let hosts = u64::from(graph.hosts_at(leaf));
        reached.into_iter().for_each(|switch| sums[switch] += hosts * u64::from(hops[switch]));
        sums
    };
    let leaves = graph.switches().into_par_iter().filter(|&switch| graph.hosts_at(switch) > 0);
    let distances = (leaves.fold(blank, add_leaf))
        .reduce(blank, |one, other| one.iter().zip(other).map(|(a, b)| a + b).collect());

    let mut centres = vec![Vec::new(); graph.switch_count()];
    graph.switches().for_each(|switch| centres[graph.island(switch)].push(switch));
    for switches in &mut centres {
        let least = switches.iter().map(|&switch| distances[switch]).min().unwrap_or(0);
        switches.retain(|&switch| 100 * distances[switch] <= (100 + TOLERANCE) * least);
    }
    centres
}
