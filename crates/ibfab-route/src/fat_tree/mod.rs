//! Recognises a fat tree from its links and hosts alone, however uneven or damaged it is. The
//! `ftree` and `updn` engines, the multicast planner and [`Tiers`](crate::Tiers) build on the
//! result.
//!
//! 1. [`ranking`] gives each switch its level, and [`levels`] says which links go up and down.
//! 2. [`parts`] finds the pods and islands, and the lower bound that their links put on the worst
//!    load.
//! 3. [`shape`] decides whether the fabric is close enough to a tree, and describes it.
//! 4. [`up_down_order`] sorts the switches for up\*/down\* routing. [`up_down_rule`] holds that
//!    order in the form in which inner loops consult it.
//! 5. [`planes`] numbers the paths upwards for D-mod-K routing, without regard to port numbers.

pub(crate) mod levels;
pub(crate) mod parts;
pub(crate) mod planes;
mod ranking;
pub(crate) mod shape;
pub(crate) mod up_down_order;
pub(crate) mod up_down_rule;

use self::levels::Levels;
use crate::algorithms::RouteTree;
use crate::{SwitchGraph, Tables};

/// The routes of an island's switches to the first in their order, if `tables` are a tree's.
///
/// They take ascending links alone, so a packet may go from any branch into any other: there is
/// always room for a broadcast along them.
pub(crate) fn spanning_routes(
    graph: &SwitchGraph,
    tables: &Tables,
    island: usize,
) -> Option<RouteTree> {
    let levels = Levels::find(graph, &[], Vec::new());
    let first = up_down_order::first_switches(&levels)
        .into_iter()
        .find(|&it| graph.island(it) == island)?;
    let lid = graph.destinations_at(first).find(|to| !to.is_host())?.lids.start;
    Some(RouteTree::from_tables(graph, tables, lid, first))
}
