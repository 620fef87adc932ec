//! Enumerates the fat trees with evenly spread cables that meet a design, and keeps a short list of
//! the best.

use std::cmp::Reverse;
use std::iter::repeat;

use super::rails::RailLayout;
use super::{Design, MAX_TIERS, Plan};
use crate::Tier;

/// From the lowest height that fits: the cheapest plan with several spines, the cheapest that can
/// grow the most, and the cheapest of all. Then the cheapest with several spines one tier higher.
pub(super) fn shortlist(
    design: &Design,
    candidates: impl Fn(usize) -> Vec<Plan>,
) -> Option<Vec<Plan>> {
    let heights = design.tiers.map_or(1..=MAX_TIERS, |tiers| tiers..=tiers);
    let mut by_height = heights.map(candidates).filter(|it| !it.is_empty());
    let (lowest, higher) =
        (by_height.next().unwrap_or_default(), by_height.next().unwrap_or_default());
    let is_redundant = |plan: &&Plan| !plan.has_single_spine();
    let has_single_cables = |plan: &&Plan| plan.tiers.iter().all(|tier| tier.cables_per_pair == 1);
    let choices = [
        cheapest(lowest.iter().filter(is_redundant)),
        cheapest(lowest.iter().filter(is_redundant).filter(has_single_cables)),
        cheapest(higher.iter().filter(is_redundant)),
        cheapest(lowest.iter()),
    ];
    let mut plans = Vec::new();
    for plan in choices.into_iter().flatten() {
        if !plans.contains(plan) {
            plans.push(plan.clone());
        }
    }
    Some(plans).filter(|plans| !plans.is_empty())
}

/// Fewest switches, then fewest cables, then the most spines to share a loss.
fn cheapest<'a>(plans: impl Iterator<Item = &'a Plan>) -> Option<&'a Plan> {
    plans.min_by_key(|plan| {
        (
            plan.switches(),
            plan.switch_cables(),
            Reverse(plan.tiers.first().map(|tier| tier.parents)),
        )
    })
}

pub(super) fn candidates(design: &Design, hosts: usize, tiers: usize) -> Vec<Plan> {
    let radix = design.radix;
    let plan = |tiers| Plan { design: *design, hosts, tiers, rails: None };
    // The ways to give `leaves` leaves their uplinks, in pods of `children` leaves.
    let spine_tiers = |leaves: usize, children: usize, ports_down: usize| {
        let hosts_per_leaf = hosts.div_ceil(leaves);
        let (needed, free) =
            (design.uplinks_needed(hosts_per_leaf), radix.saturating_sub(hosts_per_leaf));
        ways(children, needed, ports_down, if leaves <= hosts { free } else { 0 })
    };
    let mut plans = Vec::new();
    match tiers {
        1 => plans.extend((hosts <= radix).then(|| plan(Vec::new()))),
        2 => {
            for leaves in 2..=radix {
                plans.extend(spine_tiers(leaves, leaves, radix).map(|spines| plan(vec![spines])));
            }
        }
        _ => {
            for (pods, pod_size) in (2..=radix).flat_map(|it| repeat(it).zip(1..=radix / 2)) {
                for spines in spine_tiers(pods * pod_size, pod_size, radix / 2) {
                    let down = pod_size * spines.cables_per_pair;
                    let core_tiers = ways(pods, down, radix, radix - down);
                    plans.extend(core_tiers.map(|cores| plan(vec![spines, cores])));
                }
            }
        }
    }
    plans
}

/// The tiers that give each of `children` switches from `needed` to `free` uplinks, spread evenly
/// over parents that each have `ports_down` ports for them.
fn ways(
    children: usize,
    needed: usize,
    ports_down: usize,
    free: usize,
) -> impl Iterator<Item = Tier> {
    (1..=needed.min(ports_down / children))
        .flat_map(move |cables_per_pair| {
            let fewest = needed.div_ceil(cables_per_pair);
            // Where one parent is enough, a second may be wanted all the same.
            (fewest..=fewest.max(2)).map(move |parents| Tier { children, parents, cables_per_pair })
        })
        .filter(move |tier| tier.uplinks() <= free)
}

impl RailLayout {
    /// Every tree of `tiers` tiers that can be built on these leaves.
    pub(super) fn candidates(self, design: &Design, tiers: usize) -> Vec<Plan> {
        let (radix, leaves, hosts_per_leaf) = (design.radix, self.leaves(), self.hosts_per_leaf());
        let hosts = self.compute.ports() + self.storage.ports();
        let plan = |tiers| Plan { design: *design, hosts, tiers, rails: Some(self) };
        let spine_tiers = |children, ports_down| {
            ways(
                children,
                design.uplinks_needed(hosts_per_leaf),
                ports_down,
                radix - hosts_per_leaf,
            )
        };
        // A pod holds whole rails if one fits, so that a rail's traffic stays beneath the cores.
        let holds_rails = |&size: &usize| size % self.groups == 0 || self.groups > radix / 2;
        let with_pods = |size: usize| {
            spine_tiers(size, radix / 2).flat_map(move |spines| {
                let down = size * spines.cables_per_pair;
                ways(leaves.div_ceil(size), down, radix, radix - down)
                    .map(move |cores| vec![spines, cores])
            })
        };
        match tiers {
            2 => spine_tiers(leaves, radix).map(|spines| plan(vec![spines])).collect(),
            3 => (1..leaves.min(radix / 2 + 1))
                .filter(holds_rails)
                .flat_map(with_pods)
                .map(plan)
                .collect(),
            _ => Vec::new(),
        }
    }
}
