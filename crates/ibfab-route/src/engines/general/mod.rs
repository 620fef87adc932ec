//! The general method: balanced routes without credit loops, on any graph and any number of VLs.
//!
//! A *turn* is a pair of links that a route takes one after the other, and so an edge of the
//! channel dependency graph (CDG). Each VL has a total order of the links, and a route on that VL
//! may only turn to a later link. The CDG of each VL is then acyclic, which rules out credit loops.
//! The work lies in finding orders that forbid few of the turns that good routes need:
//!
//! 1. [`negotiate`] starts from shortest routes, and adapts routes and orders to each other while
//!    the penalty for a backward turn rises.
//! 2. [`escape`] moves the few routes that still turn backwards onto escape routes on VL 0.
//! 3. [`balance`] gives each host, and later each further LID, routes of its own and evens the
//!    load. In between, [`shift_contention`] takes routes off the busiest links of shift
//!    permutations.
//!
//! A large and whole grid on one VL needs none of that: see [`grid`].
//!
//! [`repair`](mod@repair) recovers the orders from earlier LFTs, and routes only what is broken.

mod balance;
mod batches;
mod bundle;
mod escape;
mod grid;
mod link_order;
mod negotiate;
mod network;
mod plan;
mod repair;
mod reroute;
mod shift_contention;
#[cfg(test)]
mod tests;
mod vl_assignment;

use self::network::Network;
use self::plan::Plan;
use crate::{Balance, Job, RepairRequest, RouteError, Routes};

/// The most VLs that the engine uses, which is as many as hardware has for data.
const MAX_VLS: usize = 8;

/// Repaired routes give way to fresh ones when cables return, if they are this much worse.
const TOLERATED_DECAY: f32 = 1.1;

pub(crate) fn route(job: &Job<'_>) -> Result<Routes, RouteError> {
    let network = Network::new(job)?;
    Ok(fresh_plan(&network)?.into_routes(&network))
}

pub(crate) fn repair(
    job: &Job<'_>,
    request: &RepairRequest<'_>,
) -> Result<Option<Routes>, RouteError> {
    if request.is_sound && request.balance != Balance::Restore {
        return Ok(None);
    }
    let network = Network::new(job)?;
    let Some(repaired) = repair::repair(&network, request)? else { return Ok(None) };
    if request.balance == Balance::Restore {
        let fresh = fresh_plan(&network)?;
        if repaired.worst_load(&network) > TOLERATED_DECAY * fresh.worst_load(&network) {
            return Ok(None);
        }
    }
    Ok(Some(repaired.into_routes(&network)))
}

fn fresh_plan<'a>(network: &Network<'a>) -> Result<Plan<'a>, RouteError> {
    if let Some(mut plan) = grid::in_axis_order(network) {
        balance::add_further_lids(network, &mut plan)?;
        return Ok(plan);
    }
    let mut plan = negotiate::negotiate(network)?;
    escape::resolve_conflicts(network, &mut plan)?;
    balance::split_and_balance(network, &mut plan)?;
    shift_contention::reduce_contention(network, &mut plan)?;
    balance::add_further_lids(network, &mut plan)?;
    Ok(plan)
}
