//! The unit that the general method routes: one route tree, and the LIDs that share it.

use fixedbitset::FixedBitSet;

use crate::Destination;
use crate::algorithms::RouteTree;

/// LIDs on one switch that share their routes.
#[derive(Clone)]
pub(super) struct Bundle<'a> {
    pub(super) tree: RouteTree,
    pub(super) destinations: Vec<&'a Destination>,
    /// Which of each destination's LIDs this is for: 0 is the base LID.
    pub(super) lid_offset: usize,
    /// The switches whose routes a repair must not move. It is empty otherwise.
    pub(super) pinned: FixedBitSet,
}

impl<'a> Bundle<'a> {
    pub(super) fn new(tree: RouteTree, destinations: Vec<&'a Destination>) -> Self {
        Self { tree, destinations, lid_offset: 0, pinned: FixedBitSet::new() }
    }

    /// How many routes each source host has in this bundle.
    pub(super) fn weight(&self) -> f32 {
        self.destinations.iter().filter(|destination| destination.is_host()).count() as f32
    }

    pub(super) fn lids(&self) -> impl Iterator<Item = usize> {
        self.destinations.iter().filter_map(|to| to.lids.clone().nth(self.lid_offset))
    }
}
