//! Numbers the turns of a graph, so that facts about them fit in flat arrays.

use crate::SwitchGraph;

/// Gives each pair of a link into a switch and a link out of it a number below
/// [`count`](Self::count).
#[derive(Clone, Debug)]
pub(crate) struct TurnIndex {
    /// For each link, what to add to the link that follows it.
    offsets: Vec<usize>,
    count: usize,
}

impl TurnIndex {
    pub(crate) fn new(graph: &SwitchGraph) -> Self {
        Self::of_channels(graph, 1)
    }

    /// The same for the VLs of links, each of which has the number `vls * link + vl`.
    pub(crate) fn of_channels(graph: &SwitchGraph, vls: usize) -> Self {
        let mut index = Self { offsets: Vec::with_capacity(vls * graph.links().len()), count: 0 };
        for link in graph.links().iter().flat_map(|link| std::iter::repeat_n(link, vls)) {
            let onward = graph.link_indices(link.to);
            index.offsets.push(index.count.wrapping_sub(vls * onward.start));
            index.count += vls * onward.len();
        }
        index
    }

    /// Every turn as its two links, in the order of their numbers.
    pub(crate) fn all(graph: &SwitchGraph) -> impl Iterator<Item = (usize, usize)> {
        let links = graph.links().iter().enumerate();
        links.flat_map(|(link, ends)| graph.link_indices(ends.to).map(move |onward| (link, onward)))
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// The turn from `link` into `onward`, which must leave the switch that `link` leads to.
    #[inline]
    pub(crate) fn of(&self, link: usize, onward: usize) -> usize {
        self.offsets[link].wrapping_add(onward)
    }
}
