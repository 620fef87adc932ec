//! Finds the links that lie on shortest paths to a switch, for the engines that choose among them.

use std::ops::Range;

use crate::SwitchGraph;

/// The links from `switch` to a switch that is fewer `hops` away.
pub(super) fn nearer<'a>(
    graph: &'a SwitchGraph,
    hops: &'a [u32],
    switch: usize,
) -> impl Iterator<Item = usize> + Clone + 'a {
    graph.link_indices(switch).filter(move |&link| hops[graph.links()[link].to] < hops[switch])
}

/// The links that lie on shortest paths to one switch, which form a directed acyclic graph (DAG).
pub(super) struct ShortestPathDag {
    /// Each other switch, the nearest first, with its part of `links`.
    switches: Vec<(usize, Range<usize>)>,
    /// Links, with the switches at their ends.
    links: Vec<(usize, usize)>,
}

impl ShortestPathDag {
    /// `distances` has each switch's distance from the destination, or `u32::MAX`, and `length` gives
    /// that of a link.
    pub(super) fn new(
        graph: &SwitchGraph,
        distances: &[u32],
        length: impl Fn(usize) -> u32,
    ) -> Self {
        let (mut switches, mut links) = (Vec::new(), Vec::new());
        for switch in graph.switches().filter(|&it| (1..u32::MAX).contains(&distances[it])) {
            let first = links.len();
            for (link, ends) in graph.link_indices(switch).zip(graph.links_from(switch)) {
                if distances[ends.to] + length(link) == distances[switch] {
                    links.push((link, ends.to));
                }
            }
            switches.push((switch, first..links.len()));
        }
        switches.sort_by_key(|&(switch, _)| distances[switch]);
        Self { switches, links }
    }

    /// Each switch, after all those that it may forward to, with its links and the switches at their
    /// ends.
    #[inline]
    pub(super) fn outwards(&self) -> impl Iterator<Item = (usize, &[(usize, usize)])> {
        self.switches.iter().map(|(switch, links)| (*switch, &self.links[links.clone()]))
    }
}
