//! Compares two sets of LFTs for one fabric: by block, by LID and by route.

use rayon::prelude::*;

use crate::{BLOCK, Destination, SwitchGraph, Tables};

/// For each block, the switches on which it differs.
pub(crate) fn changed_blocks(old: &Tables, new: &Tables) -> Vec<Vec<usize>> {
    let of_switch = |switch| {
        let (old, new) = (old.row(switch).as_chunks::<BLOCK>().0, new.row(switch).as_chunks().0);
        (0..new.len()).filter(|&block| old[block] != new[block]).collect()
    };
    let by_switch: Vec<Vec<_>> = (0..new.guids().len()).into_par_iter().map(of_switch).collect();
    let mut by_block = vec![Vec::new(); new.width() / BLOCK];
    for (switch, blocks) in by_switch.into_iter().enumerate() {
        blocks.into_iter().for_each(|block| by_block[block].push(switch));
    }
    by_block
}

/// For each LID, whether any switch's entry differs.
pub(crate) fn changed_lids(old: &Tables, new: &Tables) -> Vec<bool> {
    let mut changed = vec![false; new.width()];
    for (block, switches) in changed_blocks(old, new).into_iter().enumerate() {
        for switch in switches {
            let first = block * BLOCK;
            let entries = old.row(switch)[first..].iter().zip(&new.row(switch)[first..]);
            for (changed, (old, new)) in changed[first..first + BLOCK].iter_mut().zip(entries) {
                *changed |= old != new;
            }
        }
    }
    changed
}

/// How many routes between hosts were broken, and how many worked but have moved.
pub(crate) fn count_changes(graph: &SwitchGraph, old: &Tables, new: &Tables) -> (u64, u64) {
    let changed = changed_lids(old, new);
    let hosts = graph.destinations_by_lid().filter(|to| to.is_host() && changed[to.lids.start]);
    let sources: Vec<_> = graph.switches().filter(|&switch| graph.hosts_at(switch) > 0).collect();

    let count = |host: &Destination| {
        let known = vec![None; graph.switch_count()];
        let mut routes_to = RoutesTo { graph, old, new, host, known };
        let (mut broken, mut moved) = (0, 0);
        for &source in sources.iter().filter(|&&at| graph.island(at) == graph.island(host.switch)) {
            let routes = u64::from(graph.hosts_at(source) - u32::from(source == host.switch));
            match routes_to.change_from(source) {
                RouteChange::Broken => broken += routes,
                RouteChange::Moved => moved += routes,
                RouteChange::None => {}
            }
        }
        (broken, moved)
    };
    let counts = hosts.collect::<Vec<_>>().into_par_iter().map(count);
    counts.reduce(|| (0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
}

/// What happened to a route. The worst on any part of it counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RouteChange {
    None,
    Moved,
    Broken,
}

struct RoutesTo<'a> {
    graph: &'a SwitchGraph,
    old: &'a Tables,
    new: &'a Tables,
    host: &'a Destination,
    known: Vec<Option<RouteChange>>,
}

impl RoutesTo<'_> {
    #[inline]
    fn change_from(&mut self, switch: usize) -> RouteChange {
        let lid = self.host.lids.start;
        let (old, new) = (self.old.row(switch)[lid], self.new.row(switch)[lid]);
        let onward = match self.graph.follow(switch, old) {
            Some((_, next)) => self.known[next].unwrap_or_else(|| self.learn(next)),
            None if (switch, old) == (self.host.switch, self.host.port) => RouteChange::None,
            None => RouteChange::Broken,
        };
        onward.max(if old == new { RouteChange::None } else { RouteChange::Moved })
    }

    fn learn(&mut self, switch: usize) -> RouteChange {
        // A route that comes back here goes round in a circle.
        self.known[switch] = Some(RouteChange::Broken);
        let change = self.change_from(switch);
        self.known[switch] = Some(change);
        change
    }
}
