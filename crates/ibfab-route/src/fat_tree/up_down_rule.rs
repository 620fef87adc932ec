//! What an [`Order`] allows, in the form in which the inner loops ask.

use fixedbitset::FixedBitSet;

use super::up_down_order::Order;
use crate::SwitchGraph;

/// Tables are free of forwarding loops and credit loops if no route takes an early link after a
/// late one. That is the only rule, which leaves all other steps free to think of balance.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    late: Vec<bool>,
    late_sources: Vec<FixedBitSet>,
}

impl Rules {
    pub(crate) fn new(graph: &SwitchGraph, order: &Order) -> Self {
        let late = graph.links().iter().map(|link| order.is_late(link.from, link.to)).collect();
        Self { late, late_sources: order.late_sources(graph) }
    }

    #[inline]
    pub(crate) fn is_late(&self, link: usize) -> bool {
        self.late[link]
    }

    /// Whether late links alone lead from a switch to `target`.
    #[inline]
    pub(crate) fn leads_late(&self, switch: usize, target: usize) -> bool {
        self.late_sources[target].contains(switch)
    }
}
