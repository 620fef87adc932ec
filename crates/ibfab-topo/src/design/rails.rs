//! Trees for servers with one adapter on each rail.

use super::Design;
use crate::generate::{Blueprint, add_tiers, numbered};
use crate::{GenerateError, Tier};

/// The servers that a rail-optimised tree is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Servers {
    pub(super) count: usize,
    /// The adapters of each, every one on a leaf of its own.
    pub(super) adapters: usize,
}

impl Servers {
    pub(super) fn ports(self) -> usize {
        self.count.saturating_mul(self.adapters)
    }
}

/// How servers are spread over groups of leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RailLayout {
    pub(super) compute: Servers,
    pub(super) groups: usize,
    pub(super) storage: Servers,
    storage_groups: usize,
}

impl RailLayout {
    /// With as few groups as the leaves allow, or `None` if a leaf cannot hold one adapter.
    pub(super) fn new(design: &Design, compute: Servers) -> Option<Self> {
        let room = Some(design.most_hosts_per_leaf()).filter(|&room| room > 0)?;
        let storage = design.storage;
        let (groups, storage_groups) = (compute.count.div_ceil(room), storage.count.div_ceil(room));
        Some(Self { compute, groups, storage, storage_groups })
    }

    pub(super) fn rail_leaves(&self) -> usize {
        self.groups * self.compute.adapters
    }

    pub(super) fn leaves(&self) -> usize {
        self.rail_leaves() + self.storage_groups * self.storage.adapters
    }

    pub(super) fn hosts_per_leaf(&self) -> usize {
        let storage = self.storage.count.div_ceil(self.storage_groups.max(1));
        self.compute.count.div_ceil(self.groups).max(storage)
    }

    pub(super) fn draw(
        &self,
        blueprint: &mut Blueprint,
        host_ports: usize,
        tiers: &[Tier],
    ) -> Result<(), GenerateError> {
        let (rails, groups) = (self.compute.adapters, self.groups);
        // Pods are made of leaves in the order that they are added. Names always go by group.
        let is_by_rail = tiers.len() > 1;
        let leaf =
            |group, rail| if is_by_rail { rail * groups + group } else { group * rails + rail };
        let number = |at: usize| if is_by_rail { at % groups * rails + at / groups } else { at };
        let count = self.rail_leaves();
        blueprint.add_named_switches(count, |at| numbered("leaf", number(at), count))?;
        let storage = blueprint.add_switches("storage-leaf", self.leaves() - count)?;

        for group in spread(self.compute.count, groups) {
            blueprint.add_server((0..rails).map(|rail| leaf(group, rail)))?;
        }
        blueprint.begin_storage();
        for group in spread(self.storage.count, self.storage_groups) {
            let first = storage.start + group * self.storage.adapters;
            blueprint.add_server(first..first + self.storage.adapters)?;
        }
        (0..storage.end).try_for_each(|leaf| blueprint.skip_ports(leaf, host_ports))?;
        add_tiers(blueprint, 0..storage.end, tiers)
    }
}

/// The group of each server. The first groups have one more, if they cannot all be equal.
fn spread(servers: usize, groups: usize) -> impl Iterator<Item = usize> {
    (0..groups)
        .flat_map(move |group| std::iter::repeat_n(group, (servers - group).div_ceil(groups)))
}
