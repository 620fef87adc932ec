//! Lowers the contention of shift permutations, in which host `i` sends to host `i + k`.
//!
//! Routes move off the busiest link of each shift, where that costs other traffic little.

use super::Network;
use super::bundle::Bundle;
use super::escape::resolve_conflicts;
use super::negotiate::fit_vls;
use super::plan::Plan;
use super::reroute::{Rerouter, TurnPenalty};
use crate::RouteError;
use crate::algorithms::Shifts;

/// What a route pays for equalling a shift's busiest link. A hop costs it about 2. The second
/// price is tried if the first costs random traffic too much.
const PRICES: [f32; 2] = [5.0, 1.0];
/// By what factor that price grows with each flow.
const STEEPNESS: f32 = 6.0;

/// No link is loaded past the worst so far, or past this many times its fair share.
const CEILING: f32 = 1.33;

/// The work that the passes may take, in looks at a link.
const BUDGET: usize = 16_000_000;
const MOST_PASSES: usize = 10;

/// The result is dropped unless contention falls to this share, and the competing pairs of
/// routes grow by at most that factor.
const WORTHWHILE: f32 = 0.95;
const MOST_COMPETITION: f64 = 1.013;

/// With so many VLs, routes may first take any turns, as the VLs can be fitted to them after.
const AMPLE_VLS: usize = 6;
/// Such routes gain a little in each of many passes.
const FREE_BUDGET: usize = 40_000_000;
const MOST_FREE_PASSES: usize = 13;

/// Works on the hosts' base LIDs.
pub(super) fn reduce_contention(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
) -> Result<(), RouteError> {
    let passes = passes_within(network, BUDGET).min(MOST_PASSES);
    if passes == 0 || network.graph.hosts().len() < 2 || network.job.is_interrupted() {
        return Ok(());
    }
    let Some(optimiser) = ShiftOptimiser::new(network, plan) else { return Ok(()) };
    let on_present_vls = |price| optimiser.improved(plan, TurnPenalty::Prohibitive, price, passes);
    let improved = match PRICES.into_iter().find_map(on_present_vls) {
        None if network.vl_count >= AMPLE_VLS => optimiser.on_other_vls(plan)?,
        improved => improved,
    };
    if let Some(improved) = improved {
        *plan = improved;
    }
    Ok(())
}

fn passes_within(network: &Network<'_>, budget: usize) -> usize {
    budget / (network.graph.hosts().len() * network.graph.links().len()).max(1)
}

/// Moves routes, and holds the figures that the result is measured against.
pub(super) struct ShiftOptimiser<'a> {
    network: &'a Network<'a>,
    rank_by_lid: Vec<Option<usize>>,
    shifts: Shifts,
    ceiling: f32,
    most_competing_pairs: f64,
}

impl<'a> ShiftOptimiser<'a> {
    /// `None` if the fabric is too large to follow its shifts.
    pub(super) fn new(network: &'a Network<'a>, plan: &Plan<'_>) -> Option<Self> {
        let graph = network.graph;
        let mut rank_by_lid = vec![None; graph.lids().last().map_or(0, |(_, lid)| lid + 1)];
        for (rank, host) in graph.hosts().iter().enumerate() {
            rank_by_lid[host.lids.start] = Some(rank);
        }
        Some(Self {
            network,
            shifts: count_shifts(network, plan, &rank_by_lid)?,
            rank_by_lid,
            ceiling: plan.worst_load(network).max(CEILING),
            most_competing_pairs: MOST_COMPETITION * competing_pairs(network, plan),
        })
    }

    /// The routes after the best pass, if that is worthwhile.
    fn improved<'p>(
        &self,
        plan: &Plan<'p>,
        penalty: TurnPenalty<'_>,
        price: f32,
        passes: usize,
    ) -> Option<Plan<'p>> {
        let (network, mut shifts) = (self.network, self.shifts.clone());
        let (mut plan, mut loads, mut best) = (plan.clone(), plan.loads(network, 0), None);
        for _ in 0..passes {
            let before = shifts.contention();
            for bundle in
                plan.bundles.iter_mut().flatten().take_while(|_| !network.job.is_interrupted())
            {
                let ranks: Vec<_> = ranks_of(bundle, &self.rank_by_lid).collect();
                let rerouter = Rerouter::new(network, &plan.vls, penalty, &mut loads);
                rerouter.improve_shifts(bundle, &ranks, &mut shifts, price, self.ceiling);
            }
            shifts.review();
            if shifts.contention() >= before
                || competing_pairs(network, &plan) > self.most_competing_pairs
            {
                break;
            } else if shifts.contention() < WORTHWHILE * self.shifts.contention() {
                best = Some(plan.bundles.clone());
            }
        }
        Some(Plan { bundles: best?, ..plan })
    }

    /// Moves the routes with no regard for their turns, and then fits the VLs to them.
    pub(super) fn on_other_vls<'p>(&self, plan: &Plan<'p>) -> Result<Option<Plan<'p>>, RouteError> {
        let network = self.network;
        let free = TurnPenalty::Negotiated { rate: 0.0, history: &[] };
        let passes = passes_within(network, FREE_BUDGET).min(MOST_FREE_PASSES);
        let Some(mut improved) = self.improved(plan, free, PRICES[1], passes) else {
            return Ok(None);
        };
        fit_vls(network, &mut improved);
        resolve_conflicts(network, &mut improved)?;
        Ok(self.is_worthwhile(&improved).then_some(improved))
    }

    fn is_worthwhile(&self, plan: &Plan<'_>) -> bool {
        let shifts = count_shifts(self.network, plan, &self.rank_by_lid);
        shifts.is_some_and(|it| it.contention() < WORTHWHILE * self.shifts.contention())
            && competing_pairs(self.network, plan) <= self.most_competing_pairs
            && plan.worst_load(self.network) <= self.ceiling
    }
}

fn ranks_of(bundle: &Bundle<'_>, rank_by_lid: &[Option<usize>]) -> impl Iterator<Item = usize> {
    bundle.destinations.iter().filter_map(|to| rank_by_lid[to.lids.start])
}

fn count_shifts(
    network: &Network<'_>,
    plan: &Plan<'_>,
    rank_by_lid: &[Option<usize>],
) -> Option<Shifts> {
    let targets = plan.bundles.iter().flatten().flat_map(|bundle| {
        ranks_of(bundle, rank_by_lid).map(|rank| (rank, |switch| bundle.tree.exit(switch)))
    });
    Shifts::count(network.graph, STEEPNESS, targets)
}

/// How many pairs of routes to different hosts share a link, which is what slows random traffic.
fn competing_pairs(network: &Network<'_>, plan: &Plan<'_>) -> f64 {
    let squares = |loads: &[f32]| loads.iter().map(|&load| f64::from(load).powi(2)).sum::<f64>();
    let mut pairs = squares(&plan.loads(network, 0));
    let mut own = vec![0.0; network.graph.links().len()];
    for bundle in plan.bundles.iter().flatten() {
        own.fill(0.0);
        bundle.tree.add_load(network.graph, 1.0, &mut own);
        pairs -= f64::from(bundle.weight()) * squares(&own);
    }
    pairs
}
