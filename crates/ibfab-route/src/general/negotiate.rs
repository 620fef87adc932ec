//! Lets routes and link orders give way to each other until they agree.
//!
//! In each round, the routes take their cheapest ways, paying a fine for each backward turn; each
//! pair of switches takes the lane that suits its routes best; and each lane's order changes so as
//! to forbid as few of its routes as it can. Fines start low, so that the orders learn which turns
//! good routes want, and rise fastest on the turns that stay in dispute.

use fastrand::Rng;
use rayon::prelude::*;

use super::lanes::Lanes;
use super::order::LinkOrder;
use super::plan::{Bundle, Plan, in_batches};
use super::reroute::{Fine, Rerouter};
use super::{MAX_LANES, Network};
use crate::RouteError;
use crate::algorithms::{RouteTree, SpanningTree};

/// The work that the rounds may take, in looks at a link. Large fabrics get fewer rounds.
const BUDGET: usize = 1_000_000_000;

/// The planned number of rounds. Disputes that outlast them get up to twice as many again.
const ROUNDS: usize = 32;
const FEWEST_ROUNDS: usize = 9;

/// The fine for one backward turn of the routes between two switches. A hop costs them about 2.
const FIRST_FINE: f32 = 0.5;
const LAST_FINE: f32 = 8.0;

/// A grid's first orders are good already, so its routes should give way sooner than they do.
const FIRST_FINE_ON_GRIDS: f32 = 4.0;

/// From this share of the rounds on, a turn's fine grows by `ESCALATION` whenever it is disputed.
const PATIENCE: f32 = 0.3;
const ESCALATION: f32 = 1.6;
const WORST_RECORD: f32 = 1e6;

/// How often each link looks for a better place in a round.
const SWEEPS: usize = 3;

/// Returns one bundle for each switch. A few of its routes may still turn backwards.
pub(super) fn negotiate<'a>(network: &Network<'a>) -> Result<Plan<'a>, RouteError> {
    let orders = (0..network.lane_count).into_par_iter().map(|lane| first_order(network, lane));
    let lanes = Lanes::new(network, orders.collect());
    let bundles = network.graph.switches().into_par_iter().map(|root| {
        let destinations = network.graph.destinations_at(root).collect();
        vec![Bundle::new(shortest_routes(network, &lanes, root), destinations)]
    });
    let mut plan = Plan { bundles: bundles.collect(), lanes };

    let mut loads = plan.loads(network, 0);
    let mut record = vec![1.0; network.turns.count()];
    let affordable = network.passes_within(BUDGET).max(FEWEST_ROUNDS);
    let planned = (affordable * 2 / 3).min(ROUNDS);
    let first_fine = if network.is_grid() { FIRST_FINE_ON_GRIDS } else { FIRST_FINE };
    for round in 0..affordable.min(3 * planned) {
        if network.job.should_stop()? {
            break;
        }
        let progress = round as f32 / planned as f32;
        let disputed = choose_lanes(network, &mut plan, &record);
        if disputed.is_empty() {
            break;
        }
        if progress >= PATIENCE {
            disputed.into_iter().for_each(|turn| escalate(&mut record[turn]));
        }
        let temperature = f64::from(1.0 - progress).max(0.0);
        adapt_orders(network, &mut plan, &record, temperature, round);

        let rate = first_fine + (LAST_FINE - first_fine) * progress * progress * progress;
        let fine = Fine::Of { rate, record: &record };
        in_batches(network, &mut plan.bundles, &mut loads, |bundles, loads| {
            Rerouter::new(network, &plan.lanes, fine, loads).improve(&mut bundles[0]);
        })?;
    }
    Ok(plan)
}

/// Lets lanes and orders give way to routes that stay as they are. A few may still turn backwards.
pub(super) fn fit_lanes(network: &Network<'_>, plan: &mut Plan<'_>) {
    let mut record = vec![1.0; network.turns.count()];
    for round in (0..2 * ROUNDS).take_while(|_| !network.job.is_interrupted()) {
        let disputed = choose_lanes(network, plan, &record);
        if disputed.is_empty() {
            return;
        }
        disputed.into_iter().for_each(|turn| escalate(&mut record[turn]));
        adapt_orders(network, plan, &record, 0.0, round);
    }
}

fn escalate(record: &mut f32) {
    *record = f32::min(*record * ESCALATION, WORST_RECORD);
}

/// Each lane starts from the order of a spanning tree with another root.
pub(super) fn first_order(network: &Network<'_>, lane: usize) -> LinkOrder {
    let (graph, dimensions) = (network.graph, &network.dimensions);
    let mut roots = SpanningTree::standard_roots(graph);
    for root in &mut roots {
        *root = if network.is_grid() {
            // A ring's order forbids the turns opposite its root. With roots at both ends of each
            // axis, some lane suits any shortest route.
            let axes = (0..dimensions.count()).filter(|axis| lane >> (axis % 3) & 1 == 1);
            axes.fold(*root, |corner, axis| farthest_along(network, corner, axis))
        } else {
            let (_, island) = graph.breadth_first(&[*root]);
            island[lane * island.len() / network.lane_count]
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

/// Shortest routes that take the axes in order, and otherwise turn backwards on lane 0 least often.
fn shortest_routes(network: &Network<'_>, lanes: &Lanes, root: usize) -> RouteTree {
    let graph = network.graph;
    let (hops, outwards) = graph.breadth_first(&[root]);
    let (mut tree, mut rng) = (RouteTree::new(graph, root), Rng::with_seed(root as u64));
    let mut offences = vec![0_u32; graph.switch_count()];
    for switch in outwards {
        let exits = graph.link_indices(switch).zip(graph.links_from(switch));
        let ranked = exits.filter(|(_, ends)| hops[ends.to] < hops[switch]).map(|(link, ends)| {
            let turn = tree.link(ends.to).map(|onward| network.turns.of(link, onward));
            let offence = turn.map_or(0, |turn| u32::from(lanes.closed(turn) & 1));
            (network.dimensions.axis(link), offences[ends.to] + offence, rng.u32(..), link)
        });
        if let Some((_, count, _, link)) = ranked.min() {
            offences[switch] = count;
            tree.set_exit(graph, link);
        }
    }
    tree
}

/// Puts each pair on the lane where it is fined least, and returns the turns that it is fined for.
fn choose_lanes(network: &Network<'_>, plan: &mut Plan<'_>, record: &[f32]) -> Vec<usize> {
    let mut is_disputed = vec![false; record.len()];
    let mut turns = Vec::new();
    for [one, other] in plan.lanes.rehouse(network, &plan.bundles) {
        turns.clear();
        for (from, to) in [(one, other), (other, one)] {
            let routes = plan.bundles[to].iter().flat_map(|bundle| bundle.tree.turns(from));
            turns.extend(routes.map(|(link, onward)| network.turns.of(link, onward)));
        }
        turns.sort_unstable();
        turns.dedup();
        let mut fines = [0.0_f32; MAX_LANES];
        for &turn in &turns {
            for (lane, fine) in fines.iter_mut().enumerate() {
                *fine += record[turn] * f32::from(plan.lanes.closed(turn) >> lane & 1);
            }
        }
        let choices = std::iter::once(plan.lanes.between(one, other));
        let choices = choices.chain((0..).take(network.lane_count));
        let lane = choices.min_by_key(|&lane| fines[usize::from(lane)].to_bits()).unwrap_or(0);
        plan.lanes.assign(one, other, lane);
        turns
            .iter()
            .for_each(|&turn| is_disputed[turn] |= plan.lanes.closed(turn) & 1 << lane != 0);
    }
    (0..record.len()).filter(|&turn| is_disputed[turn]).collect()
}

fn adapt_orders(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
    record: &[f32],
    temperature: f64,
    round: usize,
) {
    let users = plan.turn_users(network);
    plan.lanes.orders.par_iter_mut().zip(users).enumerate().for_each(|(lane, (order, users))| {
        let mut demand: Vec<_> =
            users.into_iter().zip(record).map(|(users, record)| users as f32 * record).collect();
        if lane == 0 {
            for (link, onward) in network.backbone.turns(network.graph) {
                demand[network.turns.of(link, onward)] = f32::INFINITY;
            }
        }
        let mut rng = Rng::with_seed((round * network.lane_count + lane) as u64);
        for _ in 0..SWEEPS {
            order.adapt(
                network,
                |link, onward| demand[network.turns.of(link, onward)],
                temperature,
                &mut rng,
            );
        }
    });
    plan.lanes.apply_orders(network);
}
