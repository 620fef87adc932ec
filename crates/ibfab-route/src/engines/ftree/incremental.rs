//! Repairs a tree's LFTs in place after links are lost, and visits only the LIDs that used those
//! links.
//!
//! The levels, the up\*/down\* order and the link loads are kept from one change to the next. For
//! most affected LIDs, a single switch has lost its exit and takes its least loaded other link. The
//! remaining LIDs get the search of a full repair. If a link is then hot, only the new routes are
//! balanced.

use fixedbitset::FixedBitSet;

use super::balance::{Movable, balance_lids, has_work};
use super::loads::link_loads;
use super::repair::{complete_routes, scatter};
use super::route_counts::RouteCounts;
use super::tree::{Tree, earlier_gates};
use crate::check::Checker;
use crate::fat_tree::levels::{Levels, Role};
use crate::fat_tree::up_down_order::{Preference, UpDownOrder};
use crate::lft::Entry;
use crate::{Destination, Job, SwitchGraph, SwitchLink, Tables};

/// The levels and the order that some tables keep to, and their loads.
#[derive(Clone, Debug)]
pub(crate) struct TreeState {
    levels: Vec<i32>,
    roles: Vec<Role>,
    order: UpDownOrder,
    /// For the hosts' first LIDs, their second and so on, the routes on each link.
    loads: Vec<Vec<u32>>,
}

/// The repair of a loss of links that leaves the tree connected.
pub(crate) struct IncrementalRepair<'a> {
    job: &'a Job<'a>,
    tree: Tree<'a>,
    earlier: &'a SwitchGraph,
    /// By the links of the earlier graph.
    loads: Vec<Vec<u32>>,
    /// The links that have changed from ascending to descending or back, if the order had to
    /// change.
    reversed: Vec<SwitchLink>,
}

pub(crate) struct IncrementalOutcome {
    pub(crate) state: TreeState,
    pub(crate) reason: String,
    /// The former entries, in the order in which they were overwritten.
    pub(crate) overwritten: Vec<Entry>,
    /// The routes between hosts that no longer arrived, unless some that did had to give way.
    pub(crate) broken: Option<u64>,
    /// Whether the earlier tables keep to the new order too.
    pub(crate) has_same_order: bool,
}

impl TreeState {
    /// `None` unless the fabric is a tree in one piece, and all routes arrive and keep to its
    /// order.
    pub(crate) fn of(job: &Job<'_>, tables: &Tables) -> Option<Self> {
        let (graph, tree) = (job.graph(), Tree::find(job, Some(tables)).ok()?);
        let is_legal = |from, at, to| !tree.order.descends(from, at) || tree.order.descends(at, to);
        let offsets = 0..graph.lids_per_host().max(1);
        Checker::for_tables(job.fabric(), tables)
            .is_flawless_with_turns(is_legal)
            .then(|| Self::new(tree, offsets.map(|it| link_loads(graph, tables, it)).collect()))
    }

    fn new(tree: Tree<'_>, loads: Vec<Vec<u32>>) -> Self {
        let (levels, roles) = tree.levels.into_levels_and_roles();
        Self { levels, roles, order: tree.order, loads }
    }

    pub(crate) fn loads(&self) -> &[u32] {
        &self.loads[0]
    }

    pub(crate) fn descends(&self, from: usize, to: usize) -> bool {
        self.order.descends(from, to)
    }

    /// The job's graph is the `earlier` one, less some links.
    pub(crate) fn repairer<'a>(
        &self,
        job: &'a Job<'a>,
        earlier: &'a SwitchGraph,
        tables: &Tables,
    ) -> Option<IncrementalRepair<'a>> {
        let graph = job.graph();
        if graph.switches().any(|switch| graph.island(switch) != 0) {
            return None;
        }
        let roles = of_remaining_links(graph, earlier, &self.roles);
        let levels = Levels::with_roles(graph, self.levels.clone(), roles);
        let is_spanned = self.order.spans(graph);
        let tree = Tree::new(levels, |levels, shape| match is_spanned {
            true => self.order.clone(),
            false => {
                let preference = Preference { gates: earlier_gates(levels, tables), variant: 0 };
                UpDownOrder::new(levels, &shape.stranded, &preference)
            }
        });
        let tree = tree.ok()?;
        let is_reversed =
            |it: &&SwitchLink| self.descends(it.from, it.to) != tree.order.descends(it.from, it.to);
        let suspects = if is_spanned { &[] } else { graph.links() };
        let reversed = suspects.iter().filter(is_reversed).copied().collect();
        Some(IncrementalRepair { job, tree, earlier, loads: self.loads.clone(), reversed })
    }
}

fn of_remaining_links<T: Copy>(graph: &SwitchGraph, earlier: &SwitchGraph, all: &[T]) -> Vec<T> {
    let mut remaining = Vec::with_capacity(graph.links().len());
    for switch in graph.switches() {
        let values = &all[earlier.link_indices(switch)];
        if values.len() == graph.link_indices(switch).len() {
            remaining.extend_from_slice(values);
        } else {
            let links = earlier.links_from(switch).iter().zip(values);
            remaining.extend(links.filter(|it| graph.has(it.0)).map(|it| it.1));
        }
    }
    remaining
}

impl<'a> IncrementalRepair<'a> {
    pub(crate) fn run(mut self, tables: &mut Tables) -> IncrementalOutcome {
        let graph = self.tree.graph;
        let (mut overwritten, mut searched) = (Vec::new(), Vec::new());
        for (to, lid, only_switch) in self.affected_lids(tables) {
            match only_switch.and_then(|switch| self.lone_exit(tables, switch, to, lid)) {
                Some(exit) => overwritten.push(self.take_exit(tables, exit, to, lid)),
                None => searched.push((to, lid)),
            }
        }
        let mut stranded: Vec<_> = overwritten.iter().map(|&(at, lid, _)| (lid, at)).collect();

        self.count_routes(tables, &searched, |load, routes| load - routes);
        let (replaced, entries) = complete_routes(graph, self.tree.rule(), tables, &searched, None);
        self.count_routes(tables, &searched, |load, routes| load + routes);
        stranded.extend(replaced.iter().flat_map(|(lid, all)| all.ones().map(|at| (*lid, at))));
        stranded.sort_unstable();
        let has_same_order = self.reversed.is_empty();
        let moves_only_broken = has_same_order
            && entries.iter().all(|&(at, lid, _)| stranded.binary_search(&(lid, at)).is_ok());
        overwritten.extend(entries);

        let mut loads: Vec<_> =
            self.loads.iter().map(|it| of_remaining_links(graph, self.earlier, it)).collect();
        if has_work(&self.tree, &loads[0]) {
            let mut replaced = vec![FixedBitSet::new(); tables.width()];
            stranded.iter().for_each(|&(lid, switch)| replaced[lid].grow_and_insert(switch));
            let (job, tree, movable) = (self.job, &self.tree, Movable::Replaced(&replaced));
            for (offset, loads) in loads.iter_mut().enumerate() {
                overwritten.extend(balance_lids(job, tree, tables, movable, offset, loads));
            }
        }
        IncrementalOutcome {
            reason: self.tree.shape.to_string(),
            state: TreeState::new(self.tree, loads),
            overwritten,
            broken: moves_only_broken.then(|| routes_from(graph, tables.width(), &stranded)),
            has_same_order,
        }
    }

    /// The LIDs that some switch sends by a link which is lost or reversed. Most have a single such
    /// entry, which names a lost link, and then its switch is given.
    fn affected_lids(&self, tables: &Tables) -> Vec<(&'a Destination, usize, Option<usize>)> {
        let (graph, earlier) = (self.tree.graph, self.earlier);
        let has_lost = |&at: &usize| graph.link_indices(at).len() < earlier.link_indices(at).len();
        let lost = graph.switches().filter(has_lost).flat_map(|at| earlier.links_from(at));
        let lost = lost.filter(|link| !graph.has(link)).map(|link| (link, true));
        let mut found = vec![None; tables.width()];
        for (link, is_lost) in lost.chain(self.reversed.iter().map(|link| (link, false))) {
            let entries = found.iter_mut().zip(tables.row(link.from));
            for (found, _) in entries.filter(|&(_, &port)| port == link.port) {
                let is_only = is_lost && found.is_none() && self.reversed.is_empty();
                *found = Some(is_only.then_some(link.from));
            }
        }
        graph.lids().filter_map(|(to, lid)| Some((to, lid, found[lid]?))).collect()
    }

    /// The emptiest link by which a switch that has lost its exit can join a neighbour's route and
    /// take no more hops than before. `None` if there is none, or if others forward to the switch.
    fn lone_exit(
        &self,
        tables: &Tables,
        switch: usize,
        to: &Destination,
        lid: usize,
    ) -> Option<&'a SwitchLink> {
        let (graph, order) = (self.earlier, &self.tree.order);
        let next = |&at: &usize| Some(graph.follow(at, tables.row(at)[lid])?.1);
        if graph.neighbours(switch).any(|neighbour| next(&neighbour) == Some(switch)) {
            return None;
        }
        let hops_from = |switch| std::iter::successors(Some(switch), next).count();
        let former_hops = hops_from(switch);
        let will_do = |link: &&SwitchLink| {
            let may_join =
                |after| !order.descends(switch, link.to) || order.descends(link.to, after);
            self.tree.graph.has(link)
                && next(&link.to).is_none_or(may_join)
                && hops_from(link.to) < former_hops
        };
        // Routes that add no load would all find the same link the emptiest.
        let adds_load = to.is_host() && graph.hosts_at(switch) > 0;
        let mut links: Vec<_> = graph.link_indices(switch).collect();
        links.sort_by_cached_key(|&link| {
            let load = if adds_load { self.loads[lid - to.lids.start][link] } else { 0 };
            ((load as f32 / graph.links()[link].capacity).to_bits(), scatter(lid, link))
        });
        links.into_iter().map(|link| &graph.links()[link]).find(will_do)
    }

    /// Changes the entry of a switch that forwards nothing but its own hosts' packets to `lid`.
    fn take_exit(
        &mut self,
        tables: &mut Tables,
        exit: &SwitchLink,
        to: &Destination,
        lid: usize,
    ) -> Entry {
        let (graph, switch) = (self.earlier, exit.from);
        let former = std::mem::replace(&mut tables.row_mut(switch)[lid], exit.port);
        if to.is_host() {
            let (loads, routes) = (&mut self.loads[lid - to.lids.start], graph.hosts_at(switch));
            let hop = |&(_, at): &(usize, usize)| graph.follow(at, tables.row(at)[lid]);
            let path = |port| std::iter::successors(graph.follow(switch, port), hop);
            path(former).for_each(|(link, _)| loads[link] -= routes);
            path(exit.port).for_each(|(link, _)| loads[link] += routes);
        }
        (switch, lid, former)
    }

    /// Takes the routes to some LIDs out of the loads, or puts them in.
    fn count_routes(
        &mut self,
        tables: &Tables,
        lids: &[(&Destination, usize)],
        change: fn(u32, u32) -> u32,
    ) {
        let mut counts = RouteCounts::new(self.earlier);
        for &(to, lid) in lids.iter().filter(|(to, _)| to.is_host()) {
            counts.trace(tables, lid);
            let loads = &mut self.loads[lid - to.lids.start];
            for (link, routes) in counts.links_in_use(tables, lid) {
                loads[link] = change(loads[link], routes);
            }
        }
    }
}

/// How many routes between hosts start at these pairs of a LID and a switch.
fn routes_from(graph: &SwitchGraph, lids: usize, starts: &[(usize, usize)]) -> u64 {
    let mut is_base = vec![false; lids];
    graph.hosts().iter().for_each(|host| is_base[host.lids.start] = true);
    starts.iter().filter(|it| is_base[it.0]).map(|it| u64::from(graph.hosts_at(it.1))).sum()
}
