//! Eases the shifts: takes routes off each shift's busiest link, where that costs little else.

use super::Network;
use super::negotiate::fit_lanes;
use super::plan::{Bundle, Plan};
use super::reroute::{Fine, Rerouter};
use super::settle::settle;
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

/// The result is dropped unless contention falls to this share, and rivalry grows by at most that.
const WORTHWHILE: f32 = 0.95;
const MOST_RIVALRY: f64 = 1.013;

/// With so many lanes, routes may first take any turns, as the lanes can be fitted to them after.
const AMPLE_LANES: usize = 6;
/// Such routes gain a little in each of many passes.
const FREE_BUDGET: usize = 40_000_000;
const MOST_FREE_PASSES: usize = 13;

/// Works on the hosts' base LIDs.
pub(super) fn ease_shifts(network: &Network<'_>, plan: &mut Plan<'_>) -> Result<(), RouteError> {
    let passes = passes_within(network, BUDGET).min(MOST_PASSES);
    if passes == 0 || network.graph.hosts().len() < 2 || network.job.is_interrupted() {
        return Ok(());
    }
    let Some(easing) = Easing::new(network, plan) else { return Ok(()) };
    let lawful = |price| easing.eased(plan, Fine::Unaffordable, price, passes);
    let eased = match PRICES.into_iter().find_map(lawful) {
        None if network.lane_count >= AMPLE_LANES => easing.on_other_lanes(plan)?,
        eased => eased,
    };
    if let Some(eased) = eased {
        *plan = eased;
    }
    Ok(())
}

fn passes_within(network: &Network<'_>, budget: usize) -> usize {
    budget / (network.graph.hosts().len() * network.graph.links().len()).max(1)
}

/// What eased routes are measured against.
pub(super) struct Easing<'a> {
    network: &'a Network<'a>,
    rank_by_lid: Vec<Option<usize>>,
    shifts: Shifts,
    ceiling: f32,
    most_rivalry: f64,
}

impl<'a> Easing<'a> {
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
            most_rivalry: MOST_RIVALRY * rivalry(network, plan),
        })
    }

    /// The routes after the best pass, if that is worthwhile.
    fn eased<'p>(
        &self,
        plan: &Plan<'p>,
        fine: Fine<'_>,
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
                let rerouter = Rerouter::new(network, &plan.lanes, fine, &mut loads);
                rerouter.spare_shifts(bundle, &ranks, &mut shifts, price, self.ceiling);
            }
            shifts.review();
            if shifts.contention() >= before || rivalry(network, &plan) > self.most_rivalry {
                break;
            } else if shifts.contention() < WORTHWHILE * self.shifts.contention() {
                best = Some(plan.bundles.clone());
            }
        }
        Some(Plan { bundles: best?, ..plan })
    }

    /// Eases the routes with no regard for their turns, and then fits the lanes to them.
    pub(super) fn on_other_lanes<'p>(
        &self,
        plan: &Plan<'p>,
    ) -> Result<Option<Plan<'p>>, RouteError> {
        let network = self.network;
        let free = Fine::Of { rate: 0.0, record: &[] };
        let passes = passes_within(network, FREE_BUDGET).min(MOST_FREE_PASSES);
        let Some(mut eased) = self.eased(plan, free, PRICES[1], passes) else { return Ok(None) };
        fit_lanes(network, &mut eased);
        settle(network, &mut eased)?;
        Ok(self.is_worthwhile(&eased).then_some(eased))
    }

    fn is_worthwhile(&self, plan: &Plan<'_>) -> bool {
        let shifts = count_shifts(self.network, plan, &self.rank_by_lid);
        shifts.is_some_and(|it| it.contention() < WORTHWHILE * self.shifts.contention())
            && rivalry(self.network, plan) <= self.most_rivalry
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
fn rivalry(network: &Network<'_>, plan: &Plan<'_>) -> f64 {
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
