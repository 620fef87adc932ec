//! Lowers the load of the worst link towards the floor, in rounds of local search.
//!
//! A link is *hot* if its load exceeds the goal of the round. In each round, the routes that cross
//! a hot link may move to a cheaper path. A link that stays hot gets a higher penalty, until its
//! routes displace others. Routes that cross no hot link are never examined, so the work grows with
//! the damage and not with the fabric.
//!
//! The least disruptive moves are tried first. The routes of storage and service nodes move before
//! those between leaves. Links high in the tree are relieved by switches high in the tree, which
//! keeps the routes of a pod together. Routes within a part move last.

use super::Tree;
use super::link_costs::LinkCosts;
use super::loads::{link_loads, worst_of};
use super::local_search::{LocalSearch, Scope};
use super::repair::Replaced;
use super::route_counts::{TargetLid, targets};
use crate::lft::Entry;
use crate::{Job, SwitchGraph, Tables};

/// When the floor is out of reach, each round aims at this share of the best result so far.
const GOAL_FACTOR: f32 = 0.95;

/// On a small fabric, all routes are reconsidered for this many rounds after the floor is reached,
/// which lowers the contention of random traffic.
const CLOSING_ROUNDS: u32 = 6;

/// Within this factor of the floor, a further gain is not worth much search, nor moving the routes
/// within a part.
const GOOD_ENOUGH: f32 = 1.08;

/// The work that such a gain is still worth, counted in links examined.
const POLISHING_WORK: u64 = 1_500_000;

/// Which routes may move.
#[derive(Clone, Copy)]
pub(super) enum Movable<'a> {
    All,
    /// Those that a repair has placed anew.
    Replaced(&'a Replaced),
}

/// How hard to try. On a small fabric rounds cost next to nothing, and single routes matter.
struct Effort {
    /// How far over the ceiling a link may be without being hot.
    tolerance: f32,
    /// How many rounds in a row may bring no gain.
    idle_rounds: u32,
    /// Whether all routes look for a cheaper path in each round, hot or not.
    revisits_all: bool,
}

impl Effort {
    fn for_size(graph: &SwitchGraph) -> Self {
        match graph.hosts().len() * graph.links().len() {
            0..50_000 => Self { tolerance: 1.0, idle_rounds: 30, revisits_all: true },
            50_000..2_000_000 => Self { tolerance: 1.01, idle_rounds: 6, revisits_all: false },
            _ => Self { tolerance: 1.03, idle_rounds: 3, revisits_all: false },
        }
    }
}

/// Balances hosts' first LIDs, then their second, and so on.
///
/// Returns the worst weighted load that the first LIDs leave.
pub(super) fn balance(
    job: &Job<'_>,
    tree: &Tree<'_>,
    tables: &mut Tables,
    movable: Movable<'_>,
) -> f32 {
    let mut first_worst = None;
    for offset in 0..tree.graph.lids_per_host() {
        let mut loads = link_loads(tree.graph, tables, offset);
        balance_lids(job, tree, tables, movable, offset, &mut loads);
        first_worst.get_or_insert_with(|| worst_of(tree.graph, &loads));
    }
    first_worst.unwrap_or(0.0)
}

/// Whether a link is hot, or ports have several LIDs to keep apart.
pub(super) fn has_work(tree: &Tree<'_>, loads: &[u32]) -> bool {
    let tolerance = Effort::for_size(tree.graph).tolerance;
    worst_of(tree.graph, loads) > tree.floor * tolerance || tree.graph.lids_per_host() > 1
}

/// Balances the LIDs at one offset from the hosts' base LIDs, and keeps their `loads` up to date.
///
/// Returns the former entries, in the order in which they were overwritten.
pub(super) fn balance_lids(
    job: &Job<'_>,
    tree: &Tree<'_>,
    tables: &mut Tables,
    movable: Movable<'_>,
    offset: usize,
    loads: &mut Vec<u32>,
) -> Vec<Entry> {
    if !has_work(tree, loads) {
        return Vec::new();
    }
    let (graph, effort) = (tree.graph, Effort::for_size(tree.graph));
    let costs = LinkCosts::new(graph, loads, tree.floor, effort.tolerance);
    let mut targets = targets(graph, offset);
    let mut search = LocalSearch::new(tree, tables, costs);
    search.follow_shifts(&targets);
    if let Movable::Replaced(replaced) = movable {
        targets.retain(|target| !replaced[target.lid].is_clear());
        search.confine_to(replaced);
    }
    for &target in targets.iter().filter(|target| target.host.lids.len() > 1) {
        if job.is_interrupted() {
            break;
        }
        search.separate_lmc_paths(target);
    }

    let mut rounds = Rounds { job, search, targets: &targets, effort, floor: tree.floor };
    if !tree.levels.has_hosts_off_leaves()
        || rounds.run(Scope::OffLeaves) > GOOD_ENOUGH * tree.floor
    {
        for level in (1..tree.levels.top_level()).rev() {
            rounds.relieve_upper_links(level);
        }
        let has_parts = tree.parts.are_several();
        let worst = rounds.run(if has_parts { Scope::BetweenParts } else { Scope::All });
        if has_parts && worst > GOOD_ENOUGH * tree.floor {
            rounds.run(Scope::All);
        }
    }
    let undo_log;
    (*loads, undo_log) = rounds.search.finish();
    undo_log
}

struct Rounds<'a> {
    job: &'a Job<'a>,
    search: LocalSearch<'a>,
    targets: &'a [TargetLid<'a>],
    effort: Effort,
    floor: f32,
}

impl Rounds<'_> {
    fn may_go_on(&mut self, worst: f32) -> bool {
        let LocalSearch { work, most_work, .. } = &mut self.search;
        *most_work = if worst > GOOD_ENOUGH * self.floor {
            u64::MAX
        } else {
            (*work + POLISHING_WORK).min(*most_work)
        };
        work <= most_work && !self.job.is_interrupted()
    }

    /// Lets the switches from a level up relieve the links between them. They move many routes at
    /// once, so that links must often change places, and the worst may not fall until the last has.
    fn relieve_upper_links(&mut self, level: i32) {
        let scope = Scope::FromLevel(level);
        let (mut least, mut rounds_left) = (self.search.excess(scope), 3);
        self.search.keep_moves();
        while rounds_left > 0 && least > 0.0 && self.may_go_on(self.search.costs.worst()) {
            self.search.relieve_hot_links(self.job, self.targets, scope);
            let excess = self.search.excess(scope);
            rounds_left -= u32::from(excess > 0.9 * least);
            if excess < least {
                least = excess;
                self.search.keep_moves();
            }
            self.search.costs.aim_for(self.floor);
        }
        self.search.undo_moves();
    }

    /// Leaves the tables as they were after the best round, and returns that round's worst weighted
    /// load.
    fn run(&mut self, scope: Scope) -> f32 {
        let goal = self.floor * self.effort.tolerance;
        let mut best = self.search.costs.worst();
        let mut rounds_left = if best <= goal { 0 } else { self.effort.idle_rounds };
        self.search.keep_moves();
        while rounds_left > 0 && self.may_go_on(best) {
            let Self { job, search, targets, effort, floor } = self;
            if effort.revisits_all {
                search.costs.mark_all_hot();
            }
            let (excess, work) = (search.excess(scope), search.work);
            search.relieve_hot_links(job, targets, scope);
            let worst = search.costs.worst();
            let is_far = best > GOOD_ENOUGH * *floor;
            if worst < 0.99 * best {
                rounds_left = effort.idle_rounds;
            } else if !is_far || worst > best || search.excess(scope) >= 0.7 * excess {
                let was_costly = search.work - work > POLISHING_WORK;
                rounds_left = rounds_left.saturating_sub(1 + u32::from(was_costly));
            }
            if worst < best || (worst == best && (effort.revisits_all || is_far)) {
                best = worst;
                search.keep_moves();
            }
            if best <= goal {
                rounds_left = rounds_left.min(if effort.revisits_all { CLOSING_ROUNDS } else { 0 });
            } else if best <= GOOD_ENOUGH * *floor && !effort.revisits_all {
                rounds_left = rounds_left.min(effort.idle_rounds / 2);
            }
            // The routes of hosts that are not on leaves are few, and two rounds bring all that
            // they can gain.
            if matches!(scope, Scope::OffLeaves) {
                rounds_left = rounds_left.min(2);
            }
            search.costs.aim_for(GOAL_FACTOR * best);
        }
        self.search.undo_moves();
        best
    }
}
