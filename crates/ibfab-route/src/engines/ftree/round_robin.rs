//! Fills the LFTs of a tree in which a switch has several paths to the same top switch.
//!
//! Hosts are routed one after another, in the order in which jobs take them, each by the cheapest
//! links. A link that has just been given the routes of `n` consecutive hosts is busy in every
//! shift permutation until `n` more destinations have passed, and costs more until then. The links
//! are thus used in round robin. On a regular tree that gives D-mod-K, and it also works across
//! line cards, islands and gates.
//!
//! Where trees are joined, the routes within each tree are placed first, in a round robin of their
//! own. The routes between trees are fitted in around them.

use rayon::prelude::*;

use super::Tree;
use super::down_paths::DownPaths;
use super::lft_column::{ARRIVED, LftColumn, NO_EXIT};
use super::next_hops::NextHops;
use super::route_counts::RouteCounts;
use crate::fat_tree::levels::{Levels, Role};
use crate::fat_tree::up_down_rule::UpDownRule;
use crate::graph::narrow;
use crate::{Destination, Job, SwitchGraph, Tables};

/// Prices are in flows that a route must share a link with. This one is for the hop itself.
const HOP_PRICE: f32 = 2.0;
/// For coming down by any link but those that were assigned to the LID.
const OFF_DOWN_PATH_PRICE: f32 = 20.0;
/// For a link that already carries one route for each host.
const LOAD_PRICE: f32 = 4.0;

/// A join is narrow if its cables must carry this many routes for each host.
const NARROW_JOIN: f32 = 4.0;

/// What routes across such a join pay for the second cable to a neighbour, for each of those
/// routes.
const SECOND_CABLE_PRICE: f32 = 2.0;

/// How many switches' paths are laid out at a time, on all cores.
const BATCH: usize = 64;

/// `prerouted` has routes among some of the hosts, which stay as they are.
pub(super) fn tables(
    job: &Job<'_>,
    tree: &Tree<'_>,
    down_paths: &DownPaths,
    prerouted: Option<(&SwitchGraph, &Tables)>,
) -> Tables {
    let (graph, levels, rule, floor) = (tree.graph, &tree.levels, tree.rule(), tree.floor);
    let is_joined = tree.shape.is_joined_at_the_top();
    let mut prerouted = prerouted.map(|(graph, tables)| (RouteCounts::new(graph), tables));
    let mut fixed = Vec::new();
    let mut tables =
        prerouted.as_ref().map_or_else(|| Tables::new(job.fabric()), |it| it.1.clone());
    tables.update_rows(|switch, row| graph.fill_local_entries(switch, row));
    let links_by_lid = down_paths.links_by_lid(graph, tables.width());
    let is_narrow = is_joined && floor >= NARROW_JOIN * graph.hosts().len() as f32;
    let round_robins = |_| {
        let mut all = RoundRobin::new(levels, rule);
        let own = is_joined.then(|| RoundRobin::new(levels, rule));
        if is_narrow {
            all.spare_second_cables(SECOND_CABLE_PRICE * floor / graph.hosts().len() as f32);
        }
        (own, all)
    };
    let mut round_robins: Vec<_> = (0..graph.lids_per_host()).map(round_robins).collect();

    let mut runs: Vec<_> =
        graph.hosts().chunk_by(|one, other| one.switch == other.switch).collect();
    runs.extend(
        graph.destinations()[graph.hosts().len()..]
            .chunks(1)
            .filter(|it| graph.hosts_at(it[0].switch) == 0),
    );
    for batch in runs.chunks(BATCH) {
        // The prerouted LFTs reach their own hosts and every switch already.
        let is_due = |run: &&[Destination]| match (&prerouted, run[0].is_host()) {
            (Some((counts, _)), true) => {
                !counts.has_hosts_at(run[0].switch) || !job.is_interrupted()
            }
            (prerouted, _) => prerouted.is_none(),
        };
        let batch: Vec<_> = batch.iter().copied().filter(is_due).collect();
        let paths = |run: &&[Destination]| NextHops::to(levels, rule, run[0].switch);
        for (run, paths) in batch.iter().zip(batch.par_iter().map(paths).collect::<Vec<_>>()) {
            let is_hurried = job.is_interrupted();
            let own = graph.destinations_at(paths.target).filter(|to| !to.is_host());
            for to in run.iter().filter(|to| to.is_host()).chain(own) {
                for (offset, lid) in to.lids.clone().enumerate() {
                    let column = match round_robins.get_mut(offset) {
                        Some((own, all)) if to.is_host() && !is_hurried => {
                            fixed.clear();
                            if let Some((counts, tables)) = &mut prerouted {
                                if counts.has_hosts_at(to.switch) {
                                    counts.trace(tables, lid);
                                    fixed.extend(counts.links_in_use(tables, lid).map(|it| it.0));
                                }
                            } else if let Some(own) = own {
                                own.route(&paths, paths.in_tree, &links_by_lid[lid], &[]);
                                fixed.extend(own.links_in_use());
                            }
                            all.route(&paths, paths.switches.len(), &links_by_lid[lid], &fixed);
                            all.completed_column()
                        }
                        _ => &paths.first_choice,
                    };
                    column.ports().for_each(|(switch, port)| tables.row_mut(switch)[lid] = port);
                }
            }
        }
    }
    tables
}

/// What a link has been given so far.
#[derive(Clone, Copy)]
struct Usage {
    /// The part of the price that does not fade.
    price: f32,
    /// The flows that it carries in a shift fall by this with each target, to none at `free_at`.
    fading: f32,
    free_at: f32,
}

/// The routes that pass a switch: how many, and the first and last rank of their sources.
#[derive(Clone, Copy)]
struct Sources {
    routes: f32,
    first: f32,
    last: f32,
}

struct RoundRobin<'a> {
    levels: &'a Levels<'a>,
    usage: Vec<Usage>,
    /// How many targets have been routed.
    now: f32,
    own: Vec<Sources>,
    passing: Vec<Sources>,
    costs: Vec<f32>,
    column: LftColumn<'a>,
}

impl<'a> RoundRobin<'a> {
    fn new(levels: &'a Levels<'a>, rule: &'a UpDownRule) -> Self {
        let graph = levels.graph;
        let mut own =
            vec![Sources { routes: 0.0, first: f32::MAX, last: 0.0 }; graph.switch_count()];
        for (rank, host) in graph.hosts().iter().enumerate() {
            own[host.switch].absorb(Sources { routes: 1.0, first: rank as f32, last: rank as f32 });
        }
        let unused = |link| {
            let off_down_path =
                if levels.role(link) == Role::Down { OFF_DOWN_PATH_PRICE } else { 0.0 };
            Usage { price: HOP_PRICE + off_down_path, fading: 0.0, free_at: 0.0 }
        };
        Self {
            levels,
            usage: (0..graph.links().len()).map(unused).collect(),
            now: 0.0,
            passing: own.clone(),
            own,
            costs: vec![0.0; graph.switch_count()],
            column: LftColumn::new(graph, rule),
        }
    }

    /// Behind a narrow join, routes between trees gain nothing from a second cable to a neighbour.
    /// They leave it to the routes within the tree, which do.
    fn spare_second_cables(&mut self, price: f32) {
        let (levels, links) = (self.levels, self.levels.graph.links());
        for switch in levels.graph.switches() {
            let uplinks = levels.uplinks(switch);
            for (place, &link) in uplinks.iter().enumerate() {
                if uplinks[..place].iter().any(|&it| links[it].to == links[link].to) {
                    self.usage[link].price += price;
                    self.usage[links[link].reverse].price += price;
                }
            }
        }
    }

    /// Routes the next LID, whose down path is by the links `down_path`, from the first so many
    /// switches of `paths`. The `fixed` links are those of some legal routes, which the others may
    /// join.
    fn route(&mut self, paths: &NextHops<'_>, switches: usize, down_path: &[u32], fixed: &[usize]) {
        let prices: Vec<_> =
            down_path.iter().map(|&link| self.usage[link as usize].price).collect();
        down_path.iter().for_each(|&link| self.usage[link as usize].price -= OFF_DOWN_PATH_PRICE);
        self.choose_exits(paths, switches, fixed);
        down_path
            .iter()
            .zip(prices)
            .for_each(|(&link, price)| self.usage[link as usize].price = price);
        self.record_usage(&paths.switches[..switches], paths.target, down_path);
        self.now += 1.0;
    }

    fn completed_column(&mut self) -> &LftColumn<'a> {
        if self.column.exits.contains(&NO_EXIT) {
            self.column.complete(|_| 0);
        }
        &self.column
    }

    /// The links that the routes to the last LID take.
    fn links_in_use(&self) -> impl Iterator<Item = usize> {
        let used = self.column.exits.iter().zip(&self.passing).filter(|it| it.1.routes > 0.0);
        used.map(|(&exit, _)| exit as usize).filter(|&exit| exit < self.usage.len())
    }

    #[inline]
    fn price(&self, link: u32) -> f32 {
        let usage = self.usage[link as usize];
        usage.price + (usage.free_at - self.now).max(0.0) * usage.fading
    }

    fn choose_exits(&mut self, paths: &NextHops<'_>, switches: usize, fixed: &[usize]) {
        let links = self.levels.graph.links();
        self.column.aim(paths.target);
        self.costs[paths.target] = 0.0;
        fixed.iter().for_each(|&link| self.column.exits[links[link].from] = narrow(link));
        for &link in fixed {
            let exits = &self.column.exits;
            let onward =
                |&link: &u32| Some(exits[links[link as usize].to]).filter(|&it| it != ARRIVED);
            let path = std::iter::successors(Some(narrow(link)), onward);
            self.costs[links[link].from] = path.map(|link| self.price(link)).sum();
        }
        let mut start = 0;
        for &(switch, end) in &paths.switches[1..switches] {
            let options = &paths.options[std::mem::replace(&mut start, end as usize)..end as usize];
            if self.column.exits[switch as usize] != NO_EXIT {
                continue;
            }
            let mut best = (f32::INFINITY, NO_EXIT);
            for &(link, next) in options {
                let cost = self.costs[next as usize] + self.price(link);
                if cost < best.0 && self.column.may_join(link as usize, next as usize) {
                    best = (cost, link);
                }
            }
            (self.costs[switch as usize], self.column.exits[switch as usize]) = best;
        }
    }

    fn record_usage(&mut self, switches: &[(u32, u32)], target: usize, down_path: &[u32]) {
        let graph = self.levels.graph;
        let per_route = LOAD_PRICE / graph.hosts().len() as f32;
        self.passing.copy_from_slice(&self.own);
        for &(switch, _) in switches.iter().rev() {
            let (sources, exit) =
                (self.passing[switch as usize], self.column.exits[switch as usize]);
            let Some(link) = graph.links().get(exit as usize).filter(|_| sources.routes > 0.0)
            else {
                continue;
            };
            self.passing[link.to].absorb(sources);
            self.usage[exit as usize].add(sources, link.capacity, self.now, per_route);
        }
        // The destination's own leaf must stay in step with the other leaves, so it is charged as
        // if it had also sent a route to this LID.
        if let Some(&last) =
            down_path.iter().find(|&&link| graph.links()[link as usize].to == target)
        {
            let link = &graph.links()[last as usize];
            self.usage[link.reverse].add(self.own[target], link.capacity, self.now, per_route);
        }
    }
}

impl Usage {
    fn add(&mut self, sources: Sources, capacity: f32, now: f32, price_per_route: f32) {
        let (left, span) = ((self.free_at - now).max(0.0), sources.last - sources.first + 1.0);
        let (earlier, added) = (left * self.fading, sources.routes / span / capacity);
        let lasts = (earlier * left.max(span) + added * span) / (earlier + added);
        self.price += sources.routes * price_per_route / capacity;
        (self.fading, self.free_at) = ((earlier + added) / lasts, now + lasts);
    }
}

impl Sources {
    fn absorb(&mut self, other: Self) {
        self.routes += other.routes;
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
    }
}
