//! A spanning tree that serves as the escape path, and an order of the links that allows every
//! route along the tree.

use std::cmp::Reverse;

use super::{Dimensions, RouteTree, TurnIndex};
use crate::SwitchGraph;

/// A shortest-path tree of each island.
///
/// While its turns are allowed, every switch has some route to every other and a broadcast can
/// reach them all, whatever else is forbidden.
#[derive(Clone, Debug)]
pub(crate) struct SpanningTree {
    /// Each switch's link towards its root.
    uplinks: Vec<Option<usize>>,
    /// The switches, nearest to their roots first.
    downwards: Vec<usize>,
    has_link: Vec<bool>,
}

impl SpanningTree {
    /// The tree that the general engine keeps usable. Multicast counts on finding it again.
    pub(crate) fn standard(graph: &SwitchGraph, dimensions: &Dimensions) -> Self {
        Self::new(graph, dimensions, &Self::standard_roots(graph))
    }

    /// The first switch with hosts on each island: a choice that cut cables do not change.
    pub(crate) fn standard_roots(graph: &SwitchGraph) -> Vec<usize> {
        let mut roots: Vec<_> = graph.switches().collect();
        roots.sort_by_key(|&switch| (graph.island(switch), graph.hosts_at(switch) == 0));
        roots.dedup_by_key(|switch| graph.island(*switch));
        roots
    }

    /// `roots` has one switch of each island. On a grid, the tree runs from the root along the
    /// first axis, from there along the second, and so on.
    pub(crate) fn new(graph: &SwitchGraph, dimensions: &Dimensions, roots: &[usize]) -> Self {
        let (depths, downwards) = graph.breadth_first(roots);
        let links = graph.links();
        let uplink = |switch: usize| {
            let upward =
                graph.link_indices(switch).filter(|&up| depths[links[up].to] < depths[switch]);
            upward.max_by_key(|&up| (dimensions.axis(up), Reverse(up)))
        };
        let uplinks: Vec<_> = graph.switches().map(uplink).collect();
        let mut has_link = vec![false; links.len()];
        for &up in uplinks.iter().flatten() {
            (has_link[up], has_link[links[up].reverse]) = (true, true);
        }
        Self { uplinks, downwards, has_link }
    }

    /// The routes along the tree to any one switch.
    pub(crate) fn routes_to(&self, graph: &SwitchGraph, root: usize) -> RouteTree {
        let (mut tree, mut pending) = (RouteTree::new(graph, root), vec![root]);
        while let Some(switch) = pending.pop() {
            for outward in graph.links_from(switch) {
                if self.has_link[outward.reverse] && !tree.contains(outward.to) {
                    tree.set_exit(graph, outward.reverse);
                    pending.push(outward.to);
                }
            }
        }
        tree
    }

    /// Every turn that a route along the tree can make.
    pub(crate) fn turns(&self, graph: &SwitchGraph) -> Vec<(usize, usize)> {
        let in_tree = |&(link, onward): &(usize, usize)| {
            self.has_link[link] && self.has_link[onward] && onward != graph.links()[link].reverse
        };
        TurnIndex::all(graph).filter(in_tree).collect()
    }

    /// An order of all links that the tree's turns follow.
    ///
    /// With one axis this is up\*/down\*: links towards the root come first, and then those away
    /// from it. On a grid, routes that take the axes in order follow it too, if along each they go
    /// up and then down. For a plane of x and y with the root's row in the middle, it is:
    ///
    /// ```text
    /// x in other rows,  y up,  x up and then down in the root's row,  y down
    /// ```
    pub(crate) fn link_order(&self, graph: &SwitchGraph, dimensions: &Dimensions) -> Vec<usize> {
        // How far down each switch is, and the last axis on the way to it.
        let mut levels = vec![0; graph.switch_count()];
        let mut last_axes = vec![0; graph.switch_count()];
        for (level, &switch) in (1_isize..).zip(&self.downwards) {
            levels[switch] = level;
            if let Some(up) = self.uplinks[switch] {
                last_axes[switch] = dimensions.axis(up).max(last_axes[graph.links()[up].to]);
            }
        }
        let place = |&link: &usize| {
            let (from, to) = (graph.links()[link].from, graph.links()[link].to);
            let last_axis = dimensions.axis(link).max(last_axes[from]).max(last_axes[to]);
            let axis = if self.has_link[link] { last_axis } else { dimensions.axis(link) };
            let is_up = levels[to] < levels[from];
            let stage = last_axis.cast_signed();
            let stage = if axis == last_axis && !is_up { stage + 1 } else { -stage };
            (stage, axis, if is_up { -levels[from] } else { levels[to] })
        };
        let mut order: Vec<_> = (0..graph.links().len()).collect();
        order.sort_by_cached_key(place);
        order
    }
}
