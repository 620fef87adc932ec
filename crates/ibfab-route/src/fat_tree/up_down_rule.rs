//! The up\*/down\* [`UpDownOrder`] as lookup tables for the inner loops: which links descend, and
//! where descending links lead.

use fixedbitset::FixedBitSet;

use super::up_down_order::UpDownOrder;
use crate::SwitchGraph;

/// LFTs are free of forwarding loops and credit loops if no route takes an ascending link after a
/// descending one. This is the only rule, so all other steps are concerned with balance alone.
#[derive(Clone, Debug)]
pub(crate) struct UpDownRule {
    late: Vec<bool>,
    descending_sources: Vec<FixedBitSet>,
}

impl UpDownRule {
    pub(crate) fn new(graph: &SwitchGraph, order: &UpDownOrder) -> Self {
        let late = graph.links().iter().map(|link| order.descends(link.from, link.to)).collect();
        Self { late, descending_sources: order.descending_sources(graph) }
    }

    #[inline]
    pub(crate) fn descends(&self, link: usize) -> bool {
        self.late[link]
    }

    /// Whether descending links alone lead from a switch to `target`.
    #[inline]
    pub(crate) fn descends_to(&self, switch: usize, target: usize) -> bool {
        self.descending_sources[target].contains(switch)
    }
}
