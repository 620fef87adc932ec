//! Brings the worst link down towards its floor, in rounds.
//!
//! In each round, routes that cross a hot link may take a cheaper way. A link that stays hot gets a
//! higher toll, until its routes push others aside. Routes that cross no hot link are never looked
//! at, so the work grows with the damage and not with the fabric.
//!
//! What disturbs least is tried first. The routes of storage and service nodes move before those
//! between leaves. Links high in the tree are relieved by switches high in the
//! tree, which keeps the routes of a pod together, and routes within a part move last.

use super::Tree;
use super::link_costs::Gauges;
use super::loads::{link_loads, worst_of};
use super::local_search::{Mover, Scope};
use super::repair::Replaced;
use super::route_counts::{Target, targets};
use crate::lft::Entry;
use crate::{Job, SwitchGraph, Tables};

/// When the floor is out of reach, each round aims at this share of the best result so far.
const AMBITION: f32 = 0.95;

/// Stirring goes on for so many rounds after the floor is reached, to thin out rivals.
const CLOSING_ROUNDS: u32 = 6;

/// Within this factor of the floor, a gain is worth neither much search nor a part's own routes.
const GOOD_ENOUGH: f32 = 1.08;

/// The search that such a gain is still worth, in looks at a link.
const POLISHING: u64 = 1_500_000;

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
    patience: u32,
    /// Whether all routes look for a cheaper way in each round, hot or not.
    stirs: bool,
}

impl Effort {
    fn for_size(graph: &SwitchGraph) -> Self {
        match graph.hosts().len() * graph.links().len() {
            0..50_000 => Self { tolerance: 1.0, patience: 30, stirs: true },
            50_000..2_000_000 => Self { tolerance: 1.01, patience: 6, stirs: false },
            _ => Self { tolerance: 1.03, patience: 3, stirs: false },
        }
    }
}

/// Balances hosts' first LIDs, then their second, and so on.
///
/// Returns the worst strain that the first LIDs leave.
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
    let gauges = Gauges::new(graph, loads, tree.floor, effort.tolerance);
    let mut targets = targets(graph, offset);
    let mut mover = Mover::new(tree, tables, gauges);
    mover.follow_shifts(&targets);
    if let Movable::Replaced(replaced) = movable {
        targets.retain(|target| !replaced[target.lid].is_clear());
        mover.confine_to(replaced);
    }
    for &target in targets.iter().filter(|target| target.host.lids.len() > 1) {
        if job.is_interrupted() {
            break;
        }
        mover.part_from_siblings(target);
    }

    let mut rounds = Rounds { job, mover, targets: &targets, effort, floor: tree.floor };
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
    let journal;
    (*loads, journal) = rounds.mover.finish();
    journal
}

struct Rounds<'a> {
    job: &'a Job<'a>,
    mover: Mover<'a>,
    targets: &'a [Target<'a>],
    effort: Effort,
    floor: f32,
}

impl Rounds<'_> {
    fn may_go_on(&mut self, worst: f32) -> bool {
        let Mover { work, most_work, .. } = &mut self.mover;
        *most_work = if worst > GOOD_ENOUGH * self.floor {
            u64::MAX
        } else {
            (*work + POLISHING).min(*most_work)
        };
        work <= most_work && !self.job.is_interrupted()
    }

    /// Lets the switches from a level up relieve the links between them. They move many routes at
    /// once, so that links must often change places, and the worst may not fall until the last has.
    fn relieve_upper_links(&mut self, level: i32) {
        let scope = Scope::FromLevel(level);
        let (mut least, mut patience) = (self.mover.excess(scope), 3);
        self.mover.keep_moves();
        while patience > 0 && least > 0.0 && self.may_go_on(self.mover.gauges.worst()) {
            self.mover.cool_hot_links(self.job, self.targets, scope);
            let excess = self.mover.excess(scope);
            patience -= u32::from(excess > 0.9 * least);
            if excess < least {
                least = excess;
                self.mover.keep_moves();
            }
            self.mover.gauges.aim_for(self.floor);
        }
        self.mover.undo_moves();
    }

    /// Leaves the tables as they were after the best round, and returns that round's worst strain.
    fn run(&mut self, scope: Scope) -> f32 {
        let goal = self.floor * self.effort.tolerance;
        let mut best = self.mover.gauges.worst();
        let mut patience = if best <= goal { 0 } else { self.effort.patience };
        self.mover.keep_moves();
        while patience > 0 && self.may_go_on(best) {
            let Self { job, mover, targets, effort, floor } = self;
            if effort.stirs {
                mover.gauges.stir();
            }
            let (excess, work) = (mover.excess(scope), mover.work);
            mover.cool_hot_links(job, targets, scope);
            let worst = mover.gauges.worst();
            let is_far = best > GOOD_ENOUGH * *floor;
            if worst < 0.99 * best {
                patience = effort.patience;
            } else if !is_far || worst > best || mover.excess(scope) >= 0.7 * excess {
                let was_costly = mover.work - work > POLISHING;
                patience = patience.saturating_sub(1 + u32::from(was_costly));
            }
            if worst < best || (worst == best && (effort.stirs || is_far)) {
                best = worst;
                mover.keep_moves();
            }
            if best <= goal {
                patience = patience.min(if effort.stirs { CLOSING_ROUNDS } else { 0 });
            } else if best <= GOOD_ENOUGH * *floor && !effort.stirs {
                patience = patience.min(effort.patience / 2);
            }
            // These routes are few, and what they can do they do at once.
            if matches!(scope, Scope::OffLeaves) {
                patience = patience.min(2);
            }
            mover.gauges.aim_for(AMBITION * best);
        }
        self.mover.undo_moves();
        best
    }
}
