//! Which switches of a tier belong together: those of a chassis, of a pod or of a plane.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use ibfab_topo::{Fabric, Node};

use super::tile::host_ports;

/// A larger group is split, so that its line to another says something.
const MAX_GROUP_SWITCHES: usize = 40;

/// The switches of each tier from the lowest, in groups, in the order in which they are drawn.
/// `switches` has them all, in the order of their names.
pub(super) fn group<'a>(
    fabric: &'a Fabric,
    switches: &[Node<'a>],
    tiers: &[usize],
) -> Vec<Vec<Vec<Node<'a>>>> {
    let tier_of = |node: &Node<'_>| tiers[node.id().index()];
    let Some(&top) = tiers.iter().max() else { return Vec::new() };
    let in_tier = |tier| switches.iter().copied().filter(move |node| tier_of(node) == tier);
    let leaves = (0..=top).max_by_key(|&tier| in_tier(tier).flat_map(host_ports).count());
    let leaves = leaves.unwrap_or(0);

    // Families take their order from their leaves, which keeps a pod's tiers above each other.
    let mut leaves_first = switches.to_vec();
    leaves_first.sort_by_key(|node| tier_of(node) != leaves);
    let groups_of = |tier: usize| {
        let joined_within =
            if tier == top && top > leaves + 1 { top - 1..=top } else { 0..=tier.max(leaves + 1) };
        let family = families(fabric, &leaves_first, tiers, joined_within);
        let mut row: Vec<_> = in_tier(tier).collect();
        row.sort_by_key(|node| family[node.id().index()]);
        split(&row, &family)
    };
    (0..=top).map(groups_of).filter(|groups| !groups.is_empty()).collect()
}

/// Numbers the parts into which the fabric falls if only some tiers are kept.
fn families(
    fabric: &Fabric,
    order: &[Node<'_>],
    tiers: &[usize],
    kept: RangeInclusive<usize>,
) -> Vec<Option<usize>> {
    let mut family = vec![None; fabric.switch_count()];
    for (number, &first) in order.iter().enumerate() {
        let mut pending = vec![first];
        while let Some(node) = pending.pop() {
            let index = node.id().index();
            if node.is_switch() && family[index].is_none() && kept.contains(&tiers[index]) {
                family[index] = Some(number);
                pending.extend(node.links().map(|(_, far)| far.node()));
            }
        }
    }
    family
}

fn split<'a>(row: &[Node<'a>], family: &[Option<usize>]) -> Vec<Vec<Node<'a>>> {
    let mut chips = HashMap::<_, usize>::new();
    row.iter().for_each(|node| *chips.entry(node.system_guid()).or_default() += 1);

    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for &node in row {
        // A box with two or three chips is no director, and 0 is what unknown looks like.
        let chassis = Some(node.system_guid()).filter(|guid| guid.get() != 0 && chips[guid] > 3);
        let key = (chassis, family[node.id().index()].filter(|_| chassis.is_none()));
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(node);
    }
    groups.iter().flat_map(|group| in_parts(group)).collect()
}

/// Splits a group that is too large into parts of about half the limit.
pub(super) fn in_parts<'a>(group: &[Node<'a>]) -> Vec<Vec<Node<'a>>> {
    let size = group.len();
    let parts = if size > MAX_GROUP_SWITCHES { size.div_ceil(MAX_GROUP_SWITCHES / 2) } else { 1 };
    group.chunks(size.div_ceil(parts).max(1)).map(<[_]>::to_vec).collect()
}
