//! Finds the switches that a multicast tree may use, because their MFTs are large enough for its
//! MLID.

use crate::{SwitchGraph, traversal};

const OUTSIDE: usize = usize::MAX;

#[derive(Clone, Debug)]
pub(super) struct CapableSwitches {
    /// For each switch, the lowest one that it reaches within the span.
    parts: Vec<usize>,
}

impl CapableSwitches {
    pub(super) fn new(graph: &SwitchGraph, contains: impl Fn(usize) -> bool) -> Self {
        let contains = &contains;
        let inside =
            |at: usize| graph.neighbours(at).filter(move |&next| contains(at) && contains(next));
        let mut parts = traversal::components(graph.switch_count(), inside);
        graph
            .switches()
            .filter(|&switch| !contains(switch))
            .for_each(|switch| parts[switch] = OUTSIDE);
        Self { parts }
    }

    pub(super) fn contains(&self, switch: usize) -> bool {
        self.parts[switch] != OUTSIDE
    }

    /// A number that the switches share which one tree can join.
    pub(super) fn part(&self, switch: usize) -> usize {
        self.parts[switch]
    }

    /// How far each switch is from `root` within the span, or `u32::MAX`.
    pub(super) fn hops_from(&self, graph: &SwitchGraph, root: usize) -> Vec<u32> {
        let inside = |at| graph.neighbours(at).filter(|&next| self.contains(next));
        traversal::breadth_first(self.parts.len(), &[root], inside).0
    }
}
