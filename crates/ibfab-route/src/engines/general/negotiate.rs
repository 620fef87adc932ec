//! Adapts routes and link orders to each other until hardly a route turns backwards.
//!
//! A *conflict* is a turn that some route takes although the route's VL forbids it. Each round has
//! three steps. Every pair of switches takes the VL that suits its routes best. Every VL's order
//! changes so as to forbid as few of its routes as it can. Then the routes move to their cheapest
//! paths, and pay a penalty for each backward turn.
//!
//! Penalties start low, so that the orders learn which turns good routes need. Each turn also has a
//! *history* factor, which grows in every round that the turn stays in conflict.

use fastrand::Rng;
use rayon::prelude::*;

use super::batches::in_batches;
use super::bundle::Bundle;
use super::link_order::LinkOrder;
use super::plan::Plan;
use super::reroute::{Rerouter, TurnPenalty};
use super::vl_assignment::VlAssignment;
use super::{MAX_VLS, Network};
use crate::RouteError;
use crate::algorithms::{RouteTree, SpanningTree};

/// The work that the rounds may take, in looks at a link. Large fabrics get fewer rounds.
const BUDGET: usize = 1_000_000_000;

/// The planned number of rounds. Conflicts that outlast them get up to twice as many again.
const ROUNDS: usize = 32;
const FEWEST_ROUNDS: usize = 9;

/// The penalty for one backward turn of the routes between two switches. A hop costs them about 2.
const FIRST_PENALTY: f32 = 0.5;
const LAST_PENALTY: f32 = 8.0;

/// A grid's first orders are good already, so its routes should adapt sooner than its orders.
const FIRST_PENALTY_ON_GRIDS: f32 = 4.0;

/// From this share of the rounds on, a turn's history grows in each round of conflict.
const HISTORY_FROM: f32 = 0.3;
const HISTORY_GROWTH: f32 = 1.6;
const MAX_HISTORY: f32 = 1e6;

/// Until the history begins, routes hardly move after this many rounds.
const SETTLING_ROUNDS: usize = 4;

/// Negotiation ends once so many rounds past the planned ones have not lowered the conflicts.
const STALLED_ROUNDS: usize = 6;

/// How often each link looks for a better place in a round.
const ORDER_PASSES: usize = 3;

/// Returns one bundle for each switch. A few of its routes may still turn backwards.
///
/// Rounds are costly on a large fabric, so there the work that gains least is left out: rounds in
/// which nothing moves, and late in the negotiation, the routes that have no conflict.
pub(super) fn negotiate<'a>(network: &Network<'a>) -> Result<Plan<'a>, RouteError> {
    let orders = (0..network.vl_count).into_par_iter().map(|vl| first_order(network, vl));
    let vls = VlAssignment::new(network, orders.collect());
    let bundles = network.graph.switches().into_par_iter().map(|root| {
        let destinations = network.graph.destinations_at(root).collect();
        vec![Bundle::new(shortest_routes(network, &vls, root), destinations)]
    });
    let mut plan = Plan { bundles: bundles.collect(), vls };

    let mut loads = plan.loads(network, 0);
    let mut history = vec![1.0; network.turns.count()];
    let affordable = network.passes_within(BUDGET).max(FEWEST_ROUNDS);
    let planned = (affordable * 2 / 3).min(ROUNDS);
    let first_penalty = if network.is_grid() { FIRST_PENALTY_ON_GRIDS } else { FIRST_PENALTY };
    let (mut fewest_conflicts, mut last_gain) = (usize::MAX, 0);
    for round in 0..affordable.min(3 * planned) {
        let progress = round as f32 / planned as f32;
        if network.is_large && round >= SETTLING_ROUNDS && progress < HISTORY_FROM {
            continue;
        }
        let has_stalled = network.is_large && round > last_gain.max(planned) + STALLED_ROUNDS;
        if has_stalled || network.job.should_stop()? {
            break;
        }
        let conflicts = choose_vls(network, &mut plan, &history);
        if conflicts.is_empty() {
            break;
        }
        if conflicts.len() < fewest_conflicts {
            (fewest_conflicts, last_gain) = (conflicts.len(), round);
        }
        let reworks_all = !network.is_large || conflicts.len() >= network.graph.switch_count();
        if progress >= HISTORY_FROM {
            conflicts.into_iter().for_each(|turn| raise_history(&mut history[turn]));
        }
        let temperature = f64::from(1.0 - progress).max(0.0);
        adapt_orders(network, &mut plan, &history, temperature, round);

        let rate = first_penalty + (LAST_PENALTY - first_penalty) * progress * progress * progress;
        let penalty = TurnPenalty::Negotiated { rate, history: &history };
        in_batches(network, &mut plan.bundles, &mut loads, |bundles, loads| {
            if reworks_all || plan.vls.forbids_a_route(network, &bundles[0].tree) {
                Rerouter::new(network, &plan.vls, penalty, loads).improve(&mut bundles[0]);
            }
        })?;
    }
    Ok(plan)
}

/// Adapts the VLs and their orders to routes that stay as they are. A few may still turn backwards.
pub(super) fn fit_vls(network: &Network<'_>, plan: &mut Plan<'_>) {
    let mut history = vec![1.0; network.turns.count()];
    for round in (0..2 * ROUNDS).take_while(|_| !network.job.is_interrupted()) {
        let conflicts = choose_vls(network, plan, &history);
        if conflicts.is_empty() {
            return;
        }
        conflicts.into_iter().for_each(|turn| raise_history(&mut history[turn]));
        adapt_orders(network, plan, &history, 0.0, round);
    }
}

fn raise_history(history: &mut f32) {
    *history = f32::min(*history * HISTORY_GROWTH, MAX_HISTORY);
}

/// Each VL starts from the order of a spanning tree with another root.
pub(super) fn first_order(network: &Network<'_>, vl: usize) -> LinkOrder {
    let (graph, dimensions) = (network.graph, &network.dimensions);
    let mut roots = SpanningTree::standard_roots(graph);
    for root in &mut roots {
        *root = if network.is_grid() {
            // A ring's order forbids the turns opposite its root. With roots at both ends of each
            // axis, some VL suits any shortest route.
            let axes = (0..dimensions.count()).filter(|axis| vl >> (axis % 3) & 1 == 1);
            axes.fold(*root, |corner, axis| farthest_along(network, corner, axis))
        } else {
            let (_, island) = graph.breadth_first(&[*root]);
            island[vl * island.len() / network.vl_count]
        };
    }
    LinkOrder::new(&SpanningTree::new(graph, dimensions, &roots).link_order(graph, dimensions))
}

fn farthest_along(network: &Network<'_>, start: usize, axis: usize) -> usize {
    let (mut line, mut visited) = (vec![start], 0);
    while let Some(&switch) = line.get(visited) {
        visited += 1;
        for link in network.graph.link_indices(switch) {
            let next = network.graph.links()[link].to;
            if network.dimensions.axis(link) == axis && !line.contains(&next) {
                line.push(next);
            }
        }
    }
    line[visited - 1]
}

/// Shortest routes that take the axes in order, and otherwise turn backwards on VL 0 least often.
fn shortest_routes(network: &Network<'_>, vls: &VlAssignment, root: usize) -> RouteTree {
    let graph = network.graph;
    let (hops, outwards) = graph.breadth_first(&[root]);
    let (mut tree, mut rng) = (RouteTree::new(graph, root), Rng::with_seed(root as u64));
    let mut backward_turns = vec![0_u32; graph.switch_count()];
    for switch in outwards {
        let exits = graph.link_indices(switch).zip(graph.links_from(switch));
        let ranked = exits.filter(|(_, ends)| hops[ends.to] < hops[switch]).map(|(link, ends)| {
            let turn = tree.link(ends.to).map(|onward| network.turns.of(link, onward));
            let is_backward = turn.map_or(0, |turn| u32::from(vls.forbidding(turn) & 1));
            (
                network.dimensions.axis(link),
                backward_turns[ends.to] + is_backward,
                rng.u32(..),
                link,
            )
        });
        if let Some((_, count, _, link)) = ranked.min() {
            backward_turns[switch] = count;
            tree.set_exit(graph, link);
        }
    }
    tree
}

/// Puts each pair on the VL where its penalty is least, and returns the turns that stay in conflict.
fn choose_vls(network: &Network<'_>, plan: &mut Plan<'_>, history: &[f32]) -> Vec<usize> {
    let mut is_conflict = vec![false; history.len()];
    let mut turns = Vec::new();
    for [one, other] in plan.vls.reassign_pairs(network, &plan.bundles) {
        turns.clear();
        for (from, to) in [(one, other), (other, one)] {
            let routes = plan.bundles[to].iter().flat_map(|bundle| bundle.tree.turns(from));
            turns.extend(routes.map(|(link, onward)| network.turns.of(link, onward)));
        }
        turns.sort_unstable();
        turns.dedup();
        let mut penalties = [0.0_f32; MAX_VLS];
        for &turn in &turns {
            for (vl, penalty) in penalties.iter_mut().enumerate() {
                *penalty += history[turn] * f32::from(plan.vls.forbidding(turn) >> vl & 1);
            }
        }
        let choices = std::iter::once(plan.vls.between(one, other));
        let choices = choices.chain((0..).take(network.vl_count));
        let vl = choices.min_by_key(|&vl| penalties[usize::from(vl)].to_bits()).unwrap_or(0);
        plan.vls.assign(one, other, vl);
        turns
            .iter()
            .for_each(|&turn| is_conflict[turn] |= plan.vls.forbidding(turn) & 1 << vl != 0);
    }
    (0..history.len()).filter(|&turn| is_conflict[turn]).collect()
}

fn adapt_orders(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
    history: &[f32],
    temperature: f64,
    round: usize,
) {
    let users = plan.turn_users(network);
    plan.vls.orders.par_iter_mut().zip(users).enumerate().for_each(|(vl, (order, users))| {
        let mut demand: Vec<_> =
            users.into_iter().zip(history).map(|(users, history)| users as f32 * history).collect();
        if vl == 0 {
            for (link, onward) in network.spanning_tree.turns(network.graph) {
                demand[network.turns.of(link, onward)] = f32::INFINITY;
            }
        }
        let mut rng = Rng::with_seed((round * network.vl_count + vl) as u64);
        for _ in 0..ORDER_PASSES {
            order.adapt(
                network,
                |link, onward| demand[network.turns.of(link, onward)],
                temperature,
                &mut rng,
            );
        }
    });
    plan.vls.apply_orders(network);
}
