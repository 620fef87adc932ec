//! `ftree`: routing on one VL for fat trees, however uneven, and for trees that are joined at the
//! top.
//!
//! [`fat_tree`](crate::fat_tree) finds the levels and an up\*/down\* order of the switches. Obeying
//! that order rules out credit loops, so the steps here are concerned only with balance.
//!
//! 1. [`down_paths`] gives each LID its own path down from a top switch, by D-mod-K.
//! 2. In a *plain* tree, each leaf has one path to each top switch, so the down paths decide every
//!    entry. [`dmodk`] then fills the LFTs switch by switch, with [`detours`] for the routes
//!    between top switches. In any other tree, [`round_robin`] routes host by host, over the links
//!    that [`next_hops`] allows. [`fresh`] chooses between the two methods, by their [`score`] if
//!    either may do.
//! 3. [`balance`](mod@balance) moves routes off the links that are still overloaded, by a
//!    [`local_search`] with the prices of [`link_costs`]. An undamaged tree has no such links.
//!
//! A repair takes the same steps, but [`repair`](mod@repair) keeps each earlier route that is still
//! legal, and [`restore`] moves routes back when links return. After a lost link, [`incremental`]
//! visits only the LIDs that used it.

mod balance;
mod detours;
mod dmodk;
mod down_paths;
mod fresh;
mod host_ranks;
mod incremental;
mod lft_column;
mod lids_on_link;
mod link_costs;
mod loads;
mod local_search;
mod next_hops;
mod repair;
mod restore;
mod round_robin;
mod route_counts;
mod score;
#[cfg(test)]
mod tests;
mod tree;

use self::balance::{Movable, balance};
use self::host_ranks::HostRanks;
pub(crate) use self::incremental::{IncrementalOutcome, TreeState};
use self::loads::worst_weighted_load;
pub(crate) use self::score::Score;
use self::tree::Tree;
pub(crate) use self::tree::TreeRoutes;
use crate::fat_tree::up_down_order::{Preference, UpDownOrder};
use crate::{Balance, Engine, Job, RepairRequest, RouteError, Routes};

/// Fresh routes replace repaired ones whose worst link, or whose shift contention, is worse by
/// these factors. The first pair is for `Balance::Watch`, and the second for `Balance::Restore`.
const WATCH_TOLERANCE: [f32; 2] = [1.1, 1.35];
const RESTORE_TOLERANCE: [f32; 2] = [1.04, 1.04];

/// If the worst load exceeds the floor by this factor, joined trees are tried with other gates, and
/// a small tree that needs detours is tried with the general engine.
const RETRIED_IMBALANCE: f32 = 1.12;
/// With fewer switches times links than this, the general engine takes a fraction of a second.
const SMALL_FABRIC: usize = 400_000;
/// The work that further orders may take, in links examined, and how many are tried at most.
const RETRY_BUDGET: usize = 20_000_000;
const MOST_RETRIES: usize = 7;

/// The `ftree` engine, which is also what `auto` uses on trees.
pub(crate) struct FatTree;

impl Engine for FatTree {
    fn name(&self) -> &str {
        "ftree"
    }

    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
        Ok(route(job)?.routes)
    }

    fn repair(
        &self,
        job: &Job<'_>,
        request: &RepairRequest<'_>,
    ) -> Result<Option<Routes>, RouteError> {
        Ok(Some(repair(job, request)?.routes))
    }
}

pub(crate) fn route(job: &Job<'_>) -> Result<TreeRoutes, RouteError> {
    let mut tree = Tree::find(job, None)?;
    let (mut tables, mut worst) = tree.fresh_tables(job);

    // Traffic between two trees can pass through a third only at its gates.
    let (hosts, links) = (tree.graph.hosts().len(), tree.graph.links().len());
    let retries =
        if tree.shape.is_joined_at_the_top() { RETRY_BUDGET / (hosts * links).max(1) } else { 0 };
    for variant in 1..=retries.min(MOST_RETRIES) {
        if worst <= RETRIED_IMBALANCE * tree.floor || job.is_interrupted() {
            break;
        }
        let preference = Preference { variant, ..Preference::default() };
        tree.order = UpDownOrder::new(&tree.levels, &tree.shape.stranded, &preference);
        tree.rule.take();
        let other = tree.fresh_tables(job);
        if other.1 < 0.98 * worst {
            (tables, worst) = other;
        }
    }
    let is_small =
        tree.graph.switch_count() * links < SMALL_FABRIC && !tree.shape.is_joined_at_the_top();
    let mut routes = tree.routes(tables, worst);
    routes.doubtful |= is_small && tree.is_odd() && worst > RETRIED_IMBALANCE * tree.floor;
    Ok(routes)
}

pub(crate) fn repair(job: &Job<'_>, request: &RepairRequest<'_>) -> Result<TreeRoutes, RouteError> {
    let (earlier, mode) = (request.tables, request.balance);
    let (graph, mut tree) = (job.graph(), Tree::find(job, Some(earlier))?);
    let HostRanks { ranks, expected_hosts } = match mode {
        Balance::Watch => host_ranks::final_ranks(job.fabric(), &tree.levels),
        _ => HostRanks { ranks: tree.ranks(), expected_hosts: None },
    };
    // The load that links will carry once all hosts have arrived is no reason to move a new host
    // off its down path.
    tree.floor = tree.floor.max(expected_hosts.unwrap_or(0) as f32);
    let initial = tree.initial_tables(job, &ranks);
    let (mut tables, replaced) = repair::repair_tables(graph, tree.rule(), earlier, &initial);

    let worst = if request.is_sound && mode == Balance::Watch {
        tables.clone_from(earlier);
        worst_weighted_load(graph, &tables)
    } else if mode == Balance::Restore {
        let reclaimed = restore::reclaim_idle_links(graph, &initial, &mut tables);
        let lids: Vec<_> =
            graph.lids().filter(|(_, lid)| reclaimed.binary_search(lid).is_ok()).collect();
        repair::complete_routes(graph, tree.rule(), &mut tables, &lids, Some(&initial));
        balance(job, &tree, &mut tables, Movable::All)
    } else {
        balance(job, &tree, &mut tables, Movable::Replaced(&replaced))
    };
    // More hosts are likely to arrive if the leaves have unused ports, or if the LFTs still have
    // entries for hosts that left. Rebalancing now would then be premature.
    let awaits_hosts = || {
        expected_hosts.is_some_and(|hosts| worst <= hosts as f32)
            || (request.is_sound && !repair::unowned_lids(graph, earlier).is_empty())
    };
    if mode == Balance::Keep || (mode == Balance::Watch && awaits_hosts()) || job.is_interrupted() {
        return Ok(tree.routes(tables, worst));
    }

    drop(initial);
    let (mut fresh, _) = tree.fresh_tables(job);
    let (now, then) = (Score::of(graph, &tables), Score::of(graph, &fresh));
    let is_ideal = then.shift <= 1.0 && then.worst_weighted_load <= tree.floor;
    let [more_weighted_load, more_shift] =
        if mode == Balance::Restore || is_ideal { RESTORE_TOLERANCE } else { WATCH_TOLERANCE };
    let pays = now.worst_weighted_load
        > more_weighted_load * then.worst_weighted_load.max(tree.floor)
        || now.shift > more_shift * then.shift
        || (is_ideal && mode == Balance::Restore && restore::are_alike(&tables, &fresh));
    if !pays {
        return Ok(tree.routes(tables, worst));
    }
    let vacant = repair::unowned_lids(graph, &tables);
    fresh.update_rows(|switch, row| vacant.iter().for_each(|&it| row[it] = tables.row(switch)[it]));
    Ok(tree.routes(fresh, then.worst_weighted_load))
}
