//! The local search that balancing runs in each round.
//!
//! It has one move. The routes to one LID that pass through a switch are taken off their links, a
//! depth-first search finds the cheapest legal path on from that switch, and the routes are put on
//! that path. The search changes only the entries of switches that carry no other routes to the
//! LID. Each change is logged, so that a round which made things worse can be undone.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::Tree;
use super::lids_on_link::lids_on_link;
use super::link_costs::LinkCosts;
use super::repair::Replaced;
use super::route_counts::{RouteCounts, TargetLid};
use crate::algorithms::Shifts;
use crate::lft::Entry;
use crate::{BLOCK, Job, SwitchLink, Tables};

/// Equalling a shift's busiest link costs as much as this many competing routes for each host.
const SHIFT_PRICE: f32 = 2.0;
/// By what factor that price grows with each flow.
const SHIFT_STEEPNESS: f32 = 4.0;

/// Which links a round relieves, and which switches may move routes for it.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// The switches of this level and above, and the links between them.
    FromLevel(i32),
    /// All links, and the switches that are outside the target's part.
    BetweenParts,
    /// All links, and the routes that start or end at hosts which are not on leaves.
    OffLeaves,
    All,
}

pub(super) struct LocalSearch<'a> {
    tree: &'a Tree<'a>,
    tables: &'a mut Tables,
    pub(super) costs: LinkCosts,
    shifts: Option<Shifts>,
    /// The shifts in which the routes being moved carry a flow.
    shift_indices: Vec<u32>,
    counts: RouteCounts<'a>,
    /// The only routes that may move, if working ones must stay.
    replaced: Option<&'a Replaced>,
    /// For each switch, its best exits for routes that arrive by an ascending link and by a
    /// descending one.
    best_exits: Vec<[BestExit; 2]>,
    search: u64,
    /// How many links searches have looked at, and how many they may.
    pub(super) work: u64,
    pub(super) most_work: u64,
    /// The entries that moves have overwritten.
    undo_log: Vec<Entry>,
    /// How many of those moves are kept, and the loads after them.
    kept: (usize, Vec<u32>),
    /// The targets whose flows `shifts` counts, from the next round on.
    followed: Vec<TargetLid<'a>>,
}

/// The cheapest path on from a switch, as one search found it.
#[derive(Clone, Copy, Default)]
struct BestExit {
    search: u64,
    cost: f32,
    link: usize,
}

/// The routes that are being moved.
#[derive(Clone, Copy)]
struct MovedRoutes<'a> {
    target: TargetLid<'a>,
    routes: u32,
}

impl<'a> LocalSearch<'a> {
    pub(super) fn new(tree: &'a Tree<'a>, tables: &'a mut Tables, costs: LinkCosts) -> Self {
        Self {
            tree,
            tables,
            kept: (0, costs.loads()),
            followed: Vec::new(),
            costs,
            shifts: None,
            shift_indices: Vec::new(),
            counts: RouteCounts::new(tree.graph),
            replaced: None,
            best_exits: vec![Default::default(); tree.graph.switch_count()],
            search: 0,
            work: 0,
            most_work: u64::MAX,
            undo_log: Vec::new(),
        }
    }

    pub(super) fn follow_shifts(&mut self, targets: &[TargetLid<'a>]) {
        self.followed = targets.to_vec();
    }

    pub(super) fn confine_to(&mut self, replaced: &'a Replaced) {
        self.replaced = Some(replaced);
    }

    pub(super) fn keep_moves(&mut self) {
        self.kept = (self.undo_log.len(), self.costs.loads());
    }

    /// Restores the tables and loads to what they were when moves were last kept, and the penalties
    /// to the first.
    pub(super) fn undo_moves(&mut self) {
        for (switch, lid, port) in self.undo_log.drain(self.kept.0..).rev() {
            self.tables.row_mut(switch)[lid] = port;
            self.shifts = None;
        }
        self.costs.reset(self.tree.graph, &self.kept.1);
    }

    /// The loads, and the entries that were overwritten.
    pub(super) fn finish(self) -> (Vec<u32>, Vec<Entry>) {
        (self.costs.loads(), self.undo_log)
    }

    /// How far the links in a scope are from the floor, all in all.
    pub(super) fn excess(&self, scope: Scope) -> f32 {
        self.links_in(scope).map(|link| self.costs.excess(link)).sum()
    }

    fn links_in(&self, scope: Scope) -> impl Iterator<Item = usize> {
        (0..self.tree.graph.links().len()).filter(move |&link| self.is_in(scope, link))
    }

    #[inline]
    fn is_in(&self, scope: Scope, link: usize) -> bool {
        let Scope::FromLevel(level) = scope else { return true };
        let (levels, link) = (&self.tree.levels, &self.tree.graph.links()[link]);
        levels.of(link.from) >= level && levels.of(link.to) >= level
    }

    /// One round: visits each target that has routes on a link that is still hot.
    pub(super) fn relieve_hot_links(
        &mut self,
        job: &Job<'_>,
        targets: &[TargetLid<'_>],
        scope: Scope,
    ) {
        let (graph, tables) = (self.tree.graph, &*self.tables);
        match &mut self.shifts {
            Some(shifts) => shifts.review(),
            None => {
                let hops = |lid| move |switch| graph.follow(switch, tables.row(switch)[lid]);
                let targets = self.followed.iter().map(|target| (target.rank, hops(target.lid)));
                self.shifts = Shifts::count(graph, SHIFT_STEEPNESS, targets);
            }
        }
        let mut wanted = vec![0; tables.width() / BLOCK];
        targets.iter().for_each(|target| wanted[target.lid / BLOCK] |= 1 << (target.lid % BLOCK));
        let hot: Vec<_> = self.links_in(scope).filter(|&link| self.costs.is_hot(link)).collect();
        let crossings = |&link: &usize| {
            lids_on_link(graph, tables, &graph.links()[link], &wanted)
                .into_iter()
                .map(move |it| (it, link))
        };
        let mut crossings: Vec<_> = hot.par_iter().flat_map_iter(crossings).collect();
        crossings.sort_unstable();
        for crossings in crossings.chunk_by(|one, other| one.0 == other.0) {
            if job.is_interrupted() || self.work > self.most_work {
                break;
            }
            if crossings.iter().any(|&(_, link)| self.costs.is_hot(link)) {
                let target = targets.partition_point(|target| target.lid < crossings[0].0);
                self.relieve(targets[target], scope);
            }
        }
    }

    fn relieve(&mut self, target: TargetLid<'_>, scope: Scope) {
        self.counts.trace(self.tables, target.lid);
        for switch in self.switches_behind_hot_links(target, scope) {
            let may_move = match scope {
                Scope::BetweenParts => !self.tree.parts.share_one(switch, target.host.switch),
                Scope::FromLevel(level) => self.tree.levels.of(switch) >= level,
                Scope::OffLeaves => {
                    let is_off = |switch| self.tree.levels.of(switch) != 0;
                    let has_only_own =
                        self.counts.through[switch] == self.tree.graph.hosts_at(switch);
                    is_off(target.host.switch) || (is_off(switch) && has_only_own)
                }
                Scope::All => true,
            };
            if may_move && self.crosses_hot_link(switch, target, scope) {
                self.reconsider(switch, target);
            }
        }
    }

    /// With an LMC above 0, moves the routes that needlessly share their first hop with the route
    /// to another LID of the same port.
    pub(super) fn separate_lmc_paths(&mut self, target: TargetLid<'_>) {
        if self.other_lids(target).next().is_none() {
            return;
        }
        let shares = |&source: &usize| {
            self.hop(source, target).is_some_and(|(link, _)| {
                let sharing = self.sharing(link, target);
                let mut choices = self.tree.levels.tree_links(source, target.host.switch);
                sharing > (0, 0) && choices.any(|other| self.sharing(other, target) < sharing)
            })
        };
        let sources: Vec<_> = self.counts.sources.iter().copied().filter(shares).collect();
        if !sources.is_empty() {
            self.counts.trace(self.tables, target.lid);
            sources.into_iter().for_each(|source| self.reconsider(source, target));
        }
    }

    fn reconsider(&mut self, switch: usize, target: TargetLid<'_>) {
        let moved = MovedRoutes { target, routes: self.counts.through[switch] };
        if moved.routes > 0 && self.replaced.is_none_or(|it| it[target.lid].contains(switch)) {
            self.find_shifts(switch, target);
            self.remove_routes(switch, moved);
            self.search += 1;
            match self.shared_uplink(switch, moved) {
                Some(link) => {
                    self.best_exits[switch][0] = BestExit { search: self.search, cost: 0.0, link }
                }
                None => _ = self.best_exit(switch, false, moved),
            }
            self.write_best_exits(switch, target);
            self.add_routes(switch, moved);
        }
    }

    /// The switches whose routes to the target cross a hot link. Those near the target come first,
    /// since one entry there moves many routes.
    fn switches_behind_hot_links(&self, target: TargetLid<'_>, scope: Scope) -> Vec<usize> {
        let mut hot_ahead = FixedBitSet::with_capacity(self.best_exits.len());
        let relays = self.counts.relays.iter().rev().copied();
        let mut switches: Vec<_> =
            relays.filter(|&at| self.crosses_hot_link(at, target, scope)).collect();
        if let Scope::FromLevel(_) = scope {
            return switches;
        }
        hot_ahead.extend(switches.iter().copied());
        let is_bad = |(link, next)| self.costs.is_hot(link) || hot_ahead.contains(next);
        let sources = self.counts.sources.iter().copied();
        switches.extend(sources.filter(|&source| self.hop(source, target).is_some_and(is_bad)));
        switches
    }

    #[inline]
    fn hop(&self, switch: usize, target: TargetLid<'_>) -> Option<(usize, usize)> {
        self.tree.graph.follow(switch, self.tables.row(switch)[target.lid])
    }

    fn crosses_hot_link(&self, switch: usize, target: TargetLid<'_>, scope: Scope) -> bool {
        let mut path = self.tree.graph.route(self.tables, switch, target.lid);
        path.any(|(link, _)| self.costs.is_hot(link) && self.is_in(scope, link))
    }

    /// Finds the shifts in which the routes through a switch carry a flow.
    fn find_shifts(&mut self, switch: usize, target: TargetLid<'_>) {
        let (graph, Some(shifts)) = (self.tree.graph, &self.shifts) else { return };
        self.shift_indices.clear();
        let mut pending = vec![switch];
        while let Some(switch) = pending.pop() {
            shifts.push_places(switch, target.rank, &mut self.shift_indices);
            if self.counts.through[switch] > graph.hosts_at(switch) {
                let inbound =
                    graph.links_from(switch).iter().map(|out| &graph.links()[out.reverse]);
                let used =
                    inbound.filter(|link| self.tables.row(link.from)[target.lid] == link.port);
                pending.extend(used.map(|link| link.from));
            }
        }
    }

    /// What it costs the routes being moved to take a link, if that is under `limit`.
    #[inline]
    fn link_cost(&self, link: usize, routes: u32, same_lid: u32, limit: f32) -> f32 {
        let cost = self.costs.cost(link, routes, same_lid);
        match &self.shifts {
            Some(shifts) if cost < limit => {
                cost + SHIFT_PRICE
                    * self.tree.graph.hosts().len() as f32
                    * shifts.cost(link, &self.shift_indices)
            }
            _ => cost,
        }
    }

    /// Takes routes off the path from a switch.
    fn remove_routes(
        &mut self,
        mut switch: usize,
        MovedRoutes { target, routes }: MovedRoutes<'_>,
    ) {
        while let Some((link, next)) = self.hop(switch, target) {
            self.counts.through[switch] -= routes;
            self.costs.remove(link, routes);
            self.shifts.iter_mut().for_each(|shifts| shifts.remove(link, &self.shift_indices));
            switch = next;
        }
    }

    /// Puts routes on the path from a switch.
    fn add_routes(&mut self, mut switch: usize, MovedRoutes { target, routes }: MovedRoutes<'_>) {
        while let Some((link, next)) = self.hop(switch, target) {
            self.counts.through[switch] += routes;
            self.costs.add(link, routes);
            self.shifts.iter_mut().for_each(|shifts| shifts.add(link, &self.shift_indices));
            switch = next;
        }
    }

    /// Writes the last search's best exits into the tables, along the path from a switch.
    fn write_best_exits(&mut self, mut switch: usize, target: TargetLid<'_>) {
        let (links, rule) = (self.tree.graph.links(), self.tree.rule());
        let (mut has_descended, mut path) = (false, Vec::<&SwitchLink>::new());
        while let Some((present, _)) = self.hop(switch, target) {
            let best_exit = self.best_exits[switch][usize::from(has_descended)];
            let link = if best_exit.search == self.search { best_exit.link } else { present };
            // With high penalties, rounding can hide the cost of a loop, so any loop is cut out
            // here. The path leaves the loop by a descending link, which is legal for any route.
            path.truncate(path.iter().position(|it| it.from == switch).unwrap_or(path.len()));
            path.push(&links[link]);
            (switch, has_descended) = (links[link].to, rule.descends(link));
        }
        for &SwitchLink { from, port, .. } in path {
            let former = std::mem::replace(&mut self.tables.row_mut(from)[target.lid], port);
            self.undo_log.extend((former != port).then_some((from, target.lid, former)));
        }
    }

    /// A link by which a leaf joins other routes to the target, and pays no penalty all the way.
    ///
    /// On a fabric too large to follow its shifts, that is as good as any, and spares a search.
    fn shared_uplink(
        &self,
        leaf: usize,
        MovedRoutes { target, routes }: MovedRoutes<'_>,
    ) -> Option<usize> {
        let (graph, rule, levels) = (self.tree.graph, self.tree.rule(), &self.tree.levels);
        if self.shifts.is_some() || target.host.lids.len() > 1 {
            return None;
        }
        let is_free = |&link: &usize| {
            let parent = graph.links()[link].to;
            let mut path = std::iter::successors(Some((link, parent)), |it| self.hop(it.1, target));
            self.counts.through[parent] > 0
                && !rule.descends(link)
                && path.all(|(link, next)| {
                    next != leaf && !self.costs.would_be_penalised(link, routes)
                })
        };
        let (present, _) = self.hop(leaf, target)?;
        levels.uplinks(leaf).iter().copied().find(is_free).filter(|_| !rule.descends(present))
    }

    /// Finds the cheapest path on from a switch that no other routes to the target pass through,
    /// for routes that have or have not taken a descending link. On a tie, the present entry stays.
    fn best_exit(&mut self, switch: usize, has_descended: bool, moved: MovedRoutes<'_>) -> f32 {
        let (graph, rule, target) = (self.tree.graph, self.tree.rule(), moved.target);
        let Some((present, _)) = self.hop(switch, target) else { return 0.0 };
        if self.best_exits[switch][usize::from(has_descended)].search != self.search {
            let mut best = BestExit { search: self.search, cost: f32::INFINITY, link: present };
            let must_descend = has_descended
                || (rule.descends(present) && self.is_entered_descending(switch, target));
            let allowed =
                (target.host.lids.len() > 1).then(|| self.least_sharing(switch, target)).flatten();
            self.work += graph.link_indices(switch).len() as u64;
            let others = graph.link_indices(switch).filter(|&link| link != present);
            for link in [present].into_iter().chain(others) {
                let (next, is_descending) = (graph.links()[link].to, rule.descends(link));
                let is_legal = match is_descending {
                    true => rule.descends_to(next, target.host.switch),
                    false => !must_descend,
                };
                // A detour could lead back onto the path to another LID of the port.
                let strays = || !self.tree.levels.is_tree_link(link, target.host.switch);
                let shares = |most| strays() || self.sharing(link, target) > most;
                if !is_legal || allowed.is_some_and(shares) {
                    continue;
                }
                let mut cost = self.link_cost(link, moved.routes, 0, best.cost);
                if cost < best.cost {
                    cost += self.cost_from(next, is_descending, moved, best.cost - cost);
                }
                if cost < best.cost {
                    (best.cost, best.link) = (cost, link);
                }
            }
            self.best_exits[switch][usize::from(has_descended)] = best;
        }
        self.best_exits[switch][usize::from(has_descended)].cost
    }

    /// Whether some switch forwards to this one by a descending link.
    fn is_entered_descending(&self, switch: usize, target: TargetLid<'_>) -> bool {
        let graph = self.tree.graph;
        let inbound = graph.links_from(switch).iter().map(|out| out.reverse);
        let mut descending =
            inbound.filter(|&link| self.tree.rule().descends(link)).map(|it| &graph.links()[it]);
        descending.any(|link| self.tables.row(link.from)[target.lid] == link.port)
    }

    /// The cost of the path from a switch, or infinity once that passes `limit`. A switch that
    /// carries no routes to the target is free to choose a new exit, and does so if it cannot be
    /// joined, or if its link or the next would be penalised.
    fn cost_from(
        &mut self,
        mut switch: usize,
        mut has_descended: bool,
        moved: MovedRoutes<'_>,
        limit: f32,
    ) -> f32 {
        let (MovedRoutes { target, routes }, rule) = (moved, self.tree.rule());
        let mut cost = 0.0;
        let mut hop = self.hop(switch, target);
        while let Some((link, next)) = hop {
            hop = self.hop(next, target);
            let same_lid = self.counts.through[switch];
            let is_barred = has_descended && !rule.descends(link);
            let is_penalised = |link| self.costs.would_be_penalised(link, routes);
            let is_searched =
                self.best_exits[switch][usize::from(has_descended)].search == self.search;
            if same_lid == 0
                && (is_searched
                    || is_barred
                    || is_penalised(link)
                    || hop.is_some_and(|(link, _)| is_penalised(link)))
            {
                return cost + self.best_exit(switch, has_descended, moved);
            }
            cost += self.link_cost(link, routes, same_lid, limit - cost);
            if is_barred || cost > limit {
                return f32::INFINITY;
            }
            (switch, has_descended) = (next, rule.descends(link));
        }
        cost
    }

    /// How many other LIDs of the target's port take this link, and how many go to the same switch.
    ///
    /// A port has several LIDs so that their paths fail independently, which matters more than
    /// balance. Each LID avoids the paths of the lower LIDs, so the base LID is unconstrained. In a
    /// repair, a LID avoids the paths of all the others.
    fn sharing(&self, link: usize, target: TargetLid<'_>) -> (usize, usize) {
        let graph = self.tree.graph;
        let SwitchLink { from, to, .. } = graph.links()[link];
        let hops = self
            .other_lids(target)
            .filter_map(|lid| graph.follow(from, self.tables.row(from)[lid]));
        hops.fold((0, 0), |(cable, switch), (other, next)| {
            (cable + usize::from(other == link), switch + usize::from(next == to))
        })
    }

    /// The LIDs of the target's port whose paths the target avoids.
    #[inline]
    fn other_lids(&self, target: TargetLid<'_>) -> impl Iterator<Item = usize> + use<> {
        let (lids, own) = (&target.host.lids, target.lid);
        let end = if self.replaced.is_some() { lids.end } else { own };
        (lids.start..end).filter(move |&lid| lid != own)
    }

    fn least_sharing(&self, switch: usize, target: TargetLid<'_>) -> Option<(usize, usize)> {
        let choices = self.tree.levels.tree_links(switch, target.host.switch);
        let mut least = None;
        for sharing in choices.map(|link| self.sharing(link, target)) {
            if sharing == (0, 0) {
                return Some(sharing);
            }
            least = Some(least.map_or(sharing, |known| sharing.min(known)));
        }
        least
    }
}
