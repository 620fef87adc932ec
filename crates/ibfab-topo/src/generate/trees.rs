//! Fat trees.

use std::ops::Range;

use super::blueprint::{Blueprint, Switch};
use super::{GenerateError, require};

/// How one tier of a [`Shape::FatTree`](crate::Shape::FatTree) is cabled to the tier below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tier {
    /// The switches below that each switch of this tier is cabled to.
    pub children: usize,
    /// The switches of this tier that each switch below is cabled to.
    pub parents: usize,
    /// Cables between one child and one parent.
    pub cables_per_pair: usize,
}

impl Tier {
    /// The cables from each switch below to this tier.
    pub(crate) fn uplinks(&self) -> usize {
        self.parents * self.cables_per_pair
    }
}

pub(super) fn fat_tree(
    plan: &mut Blueprint,
    hosts_per_leaf: usize,
    tiers: &[Tier],
) -> Result<(), GenerateError> {
    let leaves = add_leaves(plan, tiers)?;
    plan.add_hosts(leaves.clone(), hosts_per_leaf)?;
    add_tiers(plan, leaves, tiers)
}

pub(super) fn rail_tree(
    plan: &mut Blueprint,
    servers_per_group: usize,
    rails: usize,
    spines: Tier,
) -> Result<(), GenerateError> {
    let leaves = add_leaves(plan, &[spines])?;
    for first_leaf in leaves.clone().step_by(rails) {
        for _ in 0..servers_per_group {
            plan.add_server(first_leaf..first_leaf + rails)?;
        }
    }
    add_tiers(plan, leaves, &[spines])
}

fn add_leaves(plan: &mut Blueprint, tiers: &[Tier]) -> Result<Range<Switch>, GenerateError> {
    let is_sound = |tier: &Tier| tier.children > 0 && tier.parents > 0 && tier.cables_per_pair > 0;
    require(tiers.iter().all(is_sound), "every tier needs at least one switch and one cable")?;
    plan.add_switches("leaf", tiers.iter().map(|tier| tier.children).fold(1, usize::saturating_mul))
}

/// Each tier joins `children` subtrees into one. The switches at the same place in the top row
/// of each of those subtrees share `parents` new switches.
pub(crate) fn add_tiers(
    plan: &mut Blueprint,
    leaves: Range<Switch>,
    tiers: &[Tier],
) -> Result<(), GenerateError> {
    let (mut below, mut row_length, mut ports_down) = (leaves, 1, 0);
    for (height, tier) in (2..).zip(tiers) {
        let role = match height {
            2 => "spine".to_owned(),
            3 => "core".to_owned(),
            _ => format!("tier{height}-"),
        };
        let count = below.len().div_ceil(tier.children).saturating_mul(tier.parents);
        let above = plan.add_switches(&role, count)?;
        for (index, child) in below.enumerate() {
            // In a pod that is not full, the uplinks are still on the same ports.
            plan.skip_ports(child, ports_down)?;
            let (subtree, place) = (index / row_length, index % row_length);
            let first = above.start + (subtree / tier.children * row_length + place) * tier.parents;
            for parent in first..first + tier.parents {
                plan.add_cables(child, parent, tier.cables_per_pair)?;
            }
        }
        (below, row_length) = (above, row_length * tier.parents);
        ports_down = tier.children * tier.cables_per_pair;
    }
    Ok(())
}
