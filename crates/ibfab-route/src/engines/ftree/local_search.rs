//! The one move of balancing: a switch gives all its routes to a LID the cheapest lawful way on.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::Tree;
use super::lids_on_link::lids_on;
use super::link_costs::Gauges;
use super::repair::Replaced;
use super::route_counts::{Flows, Target};
use crate::algorithms::Shifts;
use crate::lft::Entry;
use crate::{BLOCK, Job, SwitchLink, Tables};

/// Equalling a shift's busiest link costs as much as this many rival routes for each host.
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

pub(super) struct Mover<'a> {
    tree: &'a Tree<'a>,
    tables: &'a mut Tables,
    pub(super) gauges: Gauges,
    shifts: Option<Shifts>,
    /// The shifts in which the routes on the move carry a flow.
    places: Vec<u32>,
    flows: Flows<'a>,
    /// The only routes that may move, if working ones must stay.
    replaced: Option<&'a Replaced>,
    /// For each switch, its plans for routes that arrive by an early link and by a late one.
    plans: Vec<[Plan; 2]>,
    search: u64,
    /// How many links searches have looked at, and how many they may.
    pub(super) work: u64,
    pub(super) most_work: u64,
    /// The entries that moves have overwritten.
    journal: Vec<Entry>,
    /// How many of those moves are kept, and the loads after them.
    kept: (usize, Vec<u32>),
    /// The targets whose flows `shifts` counts, from the next round on.
    followed: Vec<Target<'a>>,
}

/// The cheapest way on from a switch, as one search found it.
#[derive(Clone, Copy, Default)]
struct Plan {
    search: u64,
    cost: f32,
    link: usize,
}

/// Routes on the move.
#[derive(Clone, Copy)]
struct Convoy<'a> {
    target: Target<'a>,
    routes: u32,
}

impl<'a> Mover<'a> {
    pub(super) fn new(tree: &'a Tree<'a>, tables: &'a mut Tables, gauges: Gauges) -> Self {
        Self {
            tree,
            tables,
            kept: (0, gauges.loads()),
            followed: Vec::new(),
            gauges,
            shifts: None,
            places: Vec::new(),
            flows: Flows::new(tree.graph),
            replaced: None,
            plans: vec![Default::default(); tree.graph.switch_count()],
            search: 0,
            work: 0,
            most_work: u64::MAX,
            journal: Vec::new(),
        }
    }

    pub(super) fn follow_shifts(&mut self, targets: &[Target<'a>]) {
        self.followed = targets.to_vec();
    }

    pub(super) fn confine_to(&mut self, replaced: &'a Replaced) {
        self.replaced = Some(replaced);
    }

    pub(super) fn keep_moves(&mut self) {
        self.kept = (self.journal.len(), self.gauges.loads());
    }

    /// Restores the tables and loads to what they were when moves were last kept, and the tolls to
    /// the first.
    pub(super) fn undo_moves(&mut self) {
        for (switch, lid, port) in self.journal.drain(self.kept.0..).rev() {
            self.tables.row_mut(switch)[lid] = port;
            self.shifts = None;
        }
        self.gauges.reset(self.tree.graph, &self.kept.1);
    }

    /// The loads, and the entries that were overwritten.
    pub(super) fn finish(self) -> (Vec<u32>, Vec<Entry>) {
        (self.gauges.loads(), self.journal)
    }

    /// How far the links in a scope are from the floor, all in all.
    pub(super) fn excess(&self, scope: Scope) -> f32 {
        self.links_in(scope).map(|link| self.gauges.excess(link)).sum()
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
    pub(super) fn cool_hot_links(&mut self, job: &Job<'_>, targets: &[Target<'_>], scope: Scope) {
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
        let hot: Vec<_> = self.links_in(scope).filter(|&link| self.gauges.is_hot(link)).collect();
        let crossings = |&link: &usize| {
            lids_on(graph, tables, &graph.links()[link], &wanted)
                .into_iter()
                .map(move |it| (it, link))
        };
        let mut crossings: Vec<_> = hot.par_iter().flat_map_iter(crossings).collect();
        crossings.sort_unstable();
        for crossings in crossings.chunk_by(|one, other| one.0 == other.0) {
            if job.is_interrupted() || self.work > self.most_work {
                break;
            }
            if crossings.iter().any(|&(_, link)| self.gauges.is_hot(link)) {
                let target = targets.partition_point(|target| target.lid < crossings[0].0);
                self.relieve(targets[target], scope);
            }
        }
    }

    fn relieve(&mut self, target: Target<'_>, scope: Scope) {
        self.flows.trace(self.tables, target.lid);
        for switch in self.switches_in_trouble(target, scope) {
            let may_move = match scope {
                Scope::BetweenParts => !self.tree.parts.share_one(switch, target.host.switch),
                Scope::FromLevel(level) => self.tree.levels.of(switch) >= level,
                Scope::OffLeaves => {
                    let is_off = |switch| self.tree.levels.of(switch) != 0;
                    let has_only_own =
                        self.flows.through[switch] == self.tree.graph.hosts_at(switch);
                    is_off(target.host.switch) || (is_off(switch) && has_only_own)
                }
                Scope::All => true,
            };
            if may_move && self.crosses_hot_link(switch, target, scope) {
                self.reconsider(switch, target);
            }
        }
    }

    /// Moves the routes that set out like those to another LID of their port, and need not.
    pub(super) fn part_from_siblings(&mut self, target: Target<'_>) {
        let shares = |&source: &usize| {
            self.hop(source, target).is_some_and(|(link, _)| {
                let sharing = self.sharing(link, target);
                sharing > (0, 0)
                    && self.least_sharing(source, target).is_some_and(|least| sharing > least)
            })
        };
        let sources: Vec<_> = self.flows.sources.iter().copied().filter(shares).collect();
        if !sources.is_empty() {
            self.flows.trace(self.tables, target.lid);
            sources.into_iter().for_each(|source| self.reconsider(source, target));
        }
    }

    fn reconsider(&mut self, switch: usize, target: Target<'_>) {
        let convoy = Convoy { target, routes: self.flows.through[switch] };
        if convoy.routes > 0 && self.replaced.is_none_or(|it| it[target.lid].contains(switch)) {
            self.find_places(switch, target);
            self.lift(switch, convoy);
            self.search += 1;
            match self.trodden_link(switch, convoy) {
                Some(link) => self.plans[switch][0] = Plan { search: self.search, cost: 0.0, link },
                None => _ = self.plan(switch, false, convoy),
            }
            self.write_plans(switch, target);
            self.lay(switch, convoy);
        }
    }

    /// The switches whose routes to the target cross a hot link. Those near the target come first,
    /// since one entry there moves many routes.
    fn switches_in_trouble(&self, target: Target<'_>, scope: Scope) -> Vec<usize> {
        let mut trouble_ahead = FixedBitSet::with_capacity(self.plans.len());
        let relays = self.flows.relays.iter().rev().copied();
        let mut switches: Vec<_> =
            relays.filter(|&at| self.crosses_hot_link(at, target, scope)).collect();
        if let Scope::FromLevel(_) = scope {
            return switches;
        }
        trouble_ahead.extend(switches.iter().copied());
        let is_bad = |(link, next)| self.gauges.is_hot(link) || trouble_ahead.contains(next);
        let sources = self.flows.sources.iter().copied();
        switches.extend(sources.filter(|&source| self.hop(source, target).is_some_and(is_bad)));
        switches
    }

    #[inline]
    fn hop(&self, switch: usize, target: Target<'_>) -> Option<(usize, usize)> {
        self.tree.graph.follow(switch, self.tables.row(switch)[target.lid])
    }

    fn crosses_hot_link(&self, switch: usize, target: Target<'_>, scope: Scope) -> bool {
        let mut path = self.tree.graph.route(self.tables, switch, target.lid);
        path.any(|(link, _)| self.gauges.is_hot(link) && self.is_in(scope, link))
    }

    /// Finds the shifts in which the routes through a switch carry a flow.
    fn find_places(&mut self, switch: usize, target: Target<'_>) {
        let (graph, Some(shifts)) = (self.tree.graph, &self.shifts) else { return };
        self.places.clear();
        let mut pending = vec![switch];
        while let Some(switch) = pending.pop() {
            shifts.push_places(switch, target.rank, &mut self.places);
            if self.flows.through[switch] > graph.hosts_at(switch) {
                let inbound =
                    graph.links_from(switch).iter().map(|out| &graph.links()[out.reverse]);
                let used =
                    inbound.filter(|link| self.tables.row(link.from)[target.lid] == link.port);
                pending.extend(used.map(|link| link.from));
            }
        }
    }

    /// What it costs the routes on the move to take a link, if that is under `limit`.
    #[inline]
    fn link_cost(&self, link: usize, routes: u32, fellows: u32, limit: f32) -> f32 {
        let cost = self.gauges.cost(link, routes, fellows);
        match &self.shifts {
            Some(shifts) if cost < limit => {
                cost + SHIFT_PRICE
                    * self.tree.graph.hosts().len() as f32
                    * shifts.cost(link, &self.places)
            }
            _ => cost,
        }
    }

    /// Takes routes off the path from a switch.
    fn lift(&mut self, mut switch: usize, Convoy { target, routes }: Convoy<'_>) {
        while let Some((link, next)) = self.hop(switch, target) {
            self.flows.through[switch] -= routes;
            self.gauges.remove(link, routes);
            self.shifts.iter_mut().for_each(|shifts| shifts.remove(link, &self.places));
            switch = next;
        }
    }

    /// Puts routes on the path from a switch.
    fn lay(&mut self, mut switch: usize, Convoy { target, routes }: Convoy<'_>) {
        while let Some((link, next)) = self.hop(switch, target) {
            self.flows.through[switch] += routes;
            self.gauges.add(link, routes);
            self.shifts.iter_mut().for_each(|shifts| shifts.add(link, &self.places));
            switch = next;
        }
    }

    /// Writes the last search's plans into the tables, along the path from a switch.
    fn write_plans(&mut self, mut switch: usize, target: Target<'_>) {
        let (links, rules) = (self.tree.graph.links(), self.tree.rules());
        let (mut is_late, mut path) = (false, Vec::<&SwitchLink>::new());
        while let Some((present, _)) = self.hop(switch, target) {
            let plan = self.plans[switch][usize::from(is_late)];
            let link = if plan.search == self.search { plan.link } else { present };
            // High tolls can hide the cost of a circle. Its way out is late, and so suits any
            // route.
            path.truncate(path.iter().position(|it| it.from == switch).unwrap_or(path.len()));
            path.push(&links[link]);
            (switch, is_late) = (links[link].to, rules.is_late(link));
        }
        for &SwitchLink { from, port, .. } in path {
            let former = std::mem::replace(&mut self.tables.row_mut(from)[target.lid], port);
            self.journal.extend((former != port).then_some((from, target.lid, former)));
        }
    }

    /// A link by which a leaf joins other routes to the target, and pays no toll all the way.
    ///
    /// On a fabric too large to follow its shifts, that is as good as any, and spares a search.
    fn trodden_link(&self, leaf: usize, Convoy { target, routes }: Convoy<'_>) -> Option<usize> {
        let (graph, rules, levels) = (self.tree.graph, self.tree.rules(), &self.tree.levels);
        if self.shifts.is_some() || target.host.lids.len() > 1 {
            return None;
        }
        let is_free = |&link: &usize| {
            let parent = graph.links()[link].to;
            let mut path = std::iter::successors(Some((link, parent)), |it| self.hop(it.1, target));
            self.flows.through[parent] > 0
                && !rules.is_late(link)
                && path
                    .all(|(link, next)| next != leaf && !self.gauges.would_pay_toll(link, routes))
        };
        let (present, _) = self.hop(leaf, target)?;
        levels.uplinks(leaf).iter().copied().find(is_free).filter(|_| !rules.is_late(present))
    }

    /// Finds the cheapest way on from a switch that no other routes to the target pass through, for
    /// routes that have or have not taken a late link. On a tie, the present entry stays.
    fn plan(&mut self, switch: usize, is_late: bool, convoy: Convoy<'_>) -> f32 {
        let (graph, rules, target) = (self.tree.graph, self.tree.rules(), convoy.target);
        let Some((present, _)) = self.hop(switch, target) else { return 0.0 };
        if self.plans[switch][usize::from(is_late)].search != self.search {
            let mut best = Plan { search: self.search, cost: f32::INFINITY, link: present };
            let must_be_late =
                is_late || (rules.is_late(present) && self.is_joined_late(switch, target));
            let allowed =
                (target.host.lids.len() > 1).then(|| self.least_sharing(switch, target)).flatten();
            self.work += graph.link_indices(switch).len() as u64;
            let others = graph.link_indices(switch).filter(|&link| link != present);
            for link in [present].into_iter().chain(others) {
                let (next, goes_late) = (graph.links()[link].to, rules.is_late(link));
                let is_lawful = match goes_late {
                    true => rules.leads_late(next, target.host.switch),
                    false => !must_be_late,
                };
                // A detour could lead back onto the path to another LID of the port.
                let strays =
                    || !self.tree.levels.ways(switch, target.host.switch).any(|it| it == link);
                let shares = |most| self.sharing(link, target) > most || strays();
                if !is_lawful || allowed.is_some_and(shares) {
                    continue;
                }
                let mut cost = self.link_cost(link, convoy.routes, 0, best.cost);
                if cost < best.cost {
                    cost += self.cost_from(next, goes_late, convoy, best.cost - cost);
                }
                if cost < best.cost {
                    (best.cost, best.link) = (cost, link);
                }
            }
            self.plans[switch][usize::from(is_late)] = best;
        }
        self.plans[switch][usize::from(is_late)].cost
    }

    /// Whether some switch forwards to this one by a late link.
    fn is_joined_late(&self, switch: usize, target: Target<'_>) -> bool {
        let graph = self.tree.graph;
        let inbound = graph.links_from(switch).iter().map(|out| out.reverse);
        let mut late =
            inbound.filter(|&link| self.tree.rules().is_late(link)).map(|it| &graph.links()[it]);
        late.any(|link| self.tables.row(link.from)[target.lid] == link.port)
    }

    /// The cost of the path from a switch, or infinity once that passes `limit`. A switch that
    /// carries no routes to the target is free to plan anew, and does so if it cannot be joined, or
    /// if its link or the next would cost toll.
    fn cost_from(
        &mut self,
        mut switch: usize,
        mut is_late: bool,
        convoy: Convoy<'_>,
        limit: f32,
    ) -> f32 {
        let (Convoy { target, routes }, rules) = (convoy, self.tree.rules());
        let mut cost = 0.0;
        let mut hop = self.hop(switch, target);
        while let Some((link, next)) = hop {
            hop = self.hop(next, target);
            let fellows = self.flows.through[switch];
            let is_barred = is_late && !rules.is_late(link);
            let tolled = |link| self.gauges.would_pay_toll(link, routes);
            let is_planned = self.plans[switch][usize::from(is_late)].search == self.search;
            if fellows == 0
                && (is_planned
                    || is_barred
                    || tolled(link)
                    || hop.is_some_and(|(link, _)| tolled(link)))
            {
                return cost + self.plan(switch, is_late, convoy);
            }
            cost += self.link_cost(link, routes, fellows, limit - cost);
            if is_barred || cost > limit {
                return f32::INFINITY;
            }
            (switch, is_late) = (next, rules.is_late(link));
        }
        cost
    }

    /// How many other LIDs of the target's port take this link, and how many go to the same switch.
    ///
    /// A port has several LIDs so that they fail apart, and that comes before balance. Each LID
    /// yields to those before it, which leaves the base LID free, and to any that must stay.
    fn sharing(&self, link: usize, target: Target<'_>) -> (usize, usize) {
        let graph = self.tree.graph;
        let SwitchLink { from, to, .. } = graph.links()[link];
        let lids = &target.host.lids;
        let end = if self.replaced.is_some() { lids.end } else { target.lid };
        let others = (lids.start..end).filter(|&lid| lid != target.lid);
        let hops = others.filter_map(|lid| graph.follow(from, self.tables.row(from)[lid]));
        hops.fold((0, 0), |(cable, switch), (other, next)| {
            (cable + usize::from(other == link), switch + usize::from(next == to))
        })
    }

    fn least_sharing(&self, switch: usize, target: Target<'_>) -> Option<(usize, usize)> {
        let choices = self.tree.levels.ways(switch, target.host.switch);
        choices.map(|link| self.sharing(link, target)).min()
    }
}
