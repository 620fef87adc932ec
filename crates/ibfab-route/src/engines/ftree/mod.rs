//! Routing for trees, however uneven, and for trees of trees, on one virtual lane.
//!
//! 1. [`ranking`] tells the leaves from the spines, and [`levels`] which links go up and down.
//! 2. [`parts`] finds pods and islands, and the bound that their cables set. [`survey`] says
//!    whether all that makes a tree.
//! 3. [`order`] sorts the switches so that no route of the tree can close a credit loop. The
//!    [`rules`] that follow from it are all that the other steps must keep to.
//! 4. [`deal`] gives each LID its own way down, by the numbering of [`planes`].
//! 5. In a plain tree the ways decide every entry, and [`fill`] writes the tables row by row, with
//!    [`detours`] for the rest. In any other, [`rotation`] lets the links take turns. [`fresh`]
//!    chooses between the two, with a [`score`] where either may do.
//! 6. [`balance`] moves routes off the links that are still overloaded. A whole tree has none.
//!
//! A repair takes the same steps, but [`mend`] keeps each earlier route that the rules allow, and
//! [`restore`] moves routes back when cables return. With a [`standing`], only the LIDs that a
//! lost cable served are visited.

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

use std::sync::OnceLock;

use self::balance::{Movable, balance};
use self::host_ranks::Places;
pub(crate) use self::incremental::{Mended, Standing};
use self::loads::worst_strain;
pub(crate) use self::score::Score;
use crate::fat_tree::levels::Levels;
use crate::fat_tree::parts::Parts;
use crate::fat_tree::shape::Survey;
use crate::fat_tree::up_down_order::{Order, Preference};
use crate::fat_tree::up_down_rule::Rules;
use crate::{Balance, Engine, Job, RepairRequest, RouteError, Routes, SwitchGraph, Tables};

/// Fresh routes replace mended ones whose worst link, or whose shifts, are worse by these factors.
const WATCHED: [f32; 2] = [1.1, 1.35];
const RESTORED: [f32; 2] = [1.04, 1.04];

/// This far over its floor, a tree of trees may do better with its gates elsewhere, and a small
/// tree that needs detours by another method.
const RETRIED_IMBALANCE: f32 = 1.12;
/// Under so many switches times links, that other method takes a fraction of a second.
const SMALL: usize = 400_000;
/// The work that further orders may take, in looks at a link, and how many are tried at most.
const RETRY_BUDGET: usize = 20_000_000;
const MOST_RETRIES: usize = 7;

/// Above this, what is odd about a tree may be what holds it back.
const DOUBTFUL_IMBALANCE: f32 = 1.4;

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

pub(crate) struct TreeRoutes {
    pub(crate) routes: Routes,
    /// The fabric is not quite a tree, and it shows in the load: another method may do better.
    pub(crate) doubtful: bool,
}

/// A fabric that has been taken for a tree.
struct Tree<'a> {
    graph: &'a SwitchGraph,
    levels: Levels<'a>,
    parts: Parts,
    survey: Survey,
    order: Order,
    rules: OnceLock<Rules>,
    /// No routing brings the worst strain under this, or would gain by it: a link with one route
    /// from each host is no busier than each host's own cable.
    floor: f32,
}

impl<'a> Tree<'a> {
    fn new(
        levels: Levels<'a>,
        order: impl FnOnce(&Levels<'a>, &Survey) -> Order,
    ) -> Result<Self, RouteError> {
        let (graph, parts) = (levels.graph, Parts::of(&levels));
        let survey = Survey::of(&levels, &parts)?;
        let floor = parts.floor().max(graph.hosts().len().max(1) as f32);
        Ok(Self {
            graph,
            order: order(&levels, &survey),
            levels,
            parts,
            survey,
            rules: OnceLock::new(),
            floor,
        })
    }

    fn find(job: &'a Job<'_>, earlier: Option<&Tables>) -> Result<Self, RouteError> {
        Self::new(job.levels(), |levels, survey| {
            let gates =
                earlier.map(|tables| repair::earlier_gates(levels, tables)).unwrap_or_default();
            Order::new(levels, &survey.stranded, &Preference { gates, variant: 0 })
        })
    }

    fn rules(&self) -> &Rules {
        self.rules.get_or_init(|| Rules::new(self.graph, &self.order))
    }

    /// Whether more than a few routes between hosts have no path up and then down.
    fn is_odd(&self) -> bool {
        self.survey.is_off_tree(1000, self.graph.hosts().len())
    }

    fn routes(&self, tables: Tables, worst: f32) -> TreeRoutes {
        TreeRoutes {
            routes: Routes::new(tables).with_reason(self.survey.to_string()),
            doubtful: self.is_odd() && worst > DOUBTFUL_IMBALANCE * self.floor,
        }
    }
}

pub(crate) fn route(job: &Job<'_>) -> Result<TreeRoutes, RouteError> {
    let mut tree = Tree::find(job, None)?;
    let (mut tables, mut worst) = tree.fresh_tables(job);

    // Traffic between two trees can pass through a third only at its gates.
    let (hosts, links) = (tree.graph.hosts().len(), tree.graph.links().len());
    let retries =
        if tree.survey.is_joined_at_the_top() { RETRY_BUDGET / (hosts * links).max(1) } else { 0 };
    for variant in 1..=retries.min(MOST_RETRIES) {
        if worst <= RETRIED_IMBALANCE * tree.floor || job.is_interrupted() {
            break;
        }
        let preference = Preference { variant, ..Preference::default() };
        tree.order = Order::new(&tree.levels, &tree.survey.stranded, &preference);
        tree.rules.take();
        let other = tree.fresh_tables(job);
        if other.1 < 0.98 * worst {
            (tables, worst) = other;
        }
    }
    let is_small = tree.graph.switch_count() * links < SMALL && !tree.survey.is_joined_at_the_top();
    let mut routes = tree.routes(tables, worst);
    routes.doubtful |= is_small && tree.is_odd() && worst > RETRIED_IMBALANCE * tree.floor;
    Ok(routes)
}

pub(crate) fn repair(job: &Job<'_>, request: &RepairRequest<'_>) -> Result<TreeRoutes, RouteError> {
    let (earlier, mode) = (request.tables, request.balance);
    let (graph, mut tree) = (job.graph(), Tree::find(job, Some(earlier))?);
    let Places { ranks, awaited } = match mode {
        Balance::Watch => host_ranks::places(job.fabric(), &tree.levels),
        _ => Places { ranks: tree.ranks(), awaited: None },
    };
    // What links will carry anyway is no reason to take a newcomer off its way.
    tree.floor = tree.floor.max(awaited.unwrap_or(0) as f32);
    let dealt = tree.dealt_tables(job, &ranks);
    let (mut tables, replaced) = repair::mend(graph, tree.rules(), earlier, &dealt);

    let worst = if request.is_sound && mode == Balance::Watch {
        tables.clone_from(earlier);
        worst_strain(graph, &tables)
    } else if mode == Balance::Restore {
        let reclaimed = restore::reclaim_idle_links(graph, &dealt, &mut tables);
        let lids: Vec<_> =
            graph.lids().filter(|(_, lid)| reclaimed.binary_search(lid).is_ok()).collect();
        repair::complete_routes(graph, tree.rules(), &mut tables, &lids, Some(&dealt));
        balance(job, &tree, &mut tables, Movable::All)
    } else {
        balance(job, &tree, &mut tables, Movable::Replaced(&replaced))
    };
    // Hosts that come back to their routes are most likely followed by the others that left, and
    // gaps in the cabling are most likely filled.
    let awaits_hosts = || {
        awaited.is_some_and(|hosts| worst <= hosts as f32)
            || (request.is_sound && !repair::vacancies(graph, earlier).is_empty())
    };
    if mode == Balance::Keep || (mode == Balance::Watch && awaits_hosts()) || job.is_interrupted() {
        return Ok(tree.routes(tables, worst));
    }

    drop(dealt);
    let (mut fresh, _) = tree.fresh_tables(job);
    let (now, then) = (Score::of(graph, &tables), Score::of(graph, &fresh));
    let is_ideal = then.shift <= 1.0 && then.worst_strain <= tree.floor;
    let [more_strain, more_shift] =
        if mode == Balance::Restore || is_ideal { RESTORED } else { WATCHED };
    let pays = now.worst_strain > more_strain * then.worst_strain.max(tree.floor)
        || now.shift > more_shift * then.shift
        || (is_ideal && mode == Balance::Restore && restore::are_alike(&tables, &fresh));
    if !pays {
        return Ok(tree.routes(tables, worst));
    }
    let vacant = repair::vacancies(graph, &tables);
    fresh.update_rows(|switch, row| vacant.iter().for_each(|&it| row[it] = tables.row(switch)[it]));
    Ok(tree.routes(fresh, then.worst_strain))
}
