//! `updn` and `dnup`: up\*/down\* routing, in which no route goes up after it has gone down, so
//! that no credit loop can form.
//!
//! The two engines differ only in what is up: towards the roots, or away from the hosts. For each
//! destination, one sweep from the bottom finds the switches that reach it by going down, and one
//! from the top finds those that must first go up. Each switch then spreads the LIDs over its best
//! ports. Routes that the rule forbids, such as those between roots, are added where they close no
//! cycle in the channel dependency graph (CDG).

use std::cmp::Reverse;

use ibfab_topo::NodeId;

use super::port_balancing::{for_each_target, least_used_ports};
use crate::algorithms::{AcyclicCdg, Dijkstra, RouteTree, TurnIndex, centres};
use crate::fat_tree::parts::Parts;
use crate::fat_tree::shape::TreeShape;
use crate::traversal::positions_in;
use crate::{Job, RouteError, Routes, SwitchGraph, Tables};

/// The roots are those that the user listed, or else the top of a tree, or else one centre.
pub(super) fn updn(job: &Job<'_>) -> Result<Routes, RouteError> {
    let listed = job.roots();
    if !listed.is_empty() {
        return below_roots(job, listed, "listed");
    }
    match tree_tops(job).map(|tops| below_roots(job, tops, "found")) {
        None | Some(Err(RouteError::Unsuitable { .. })) => below_roots(job, Vec::new(), "found"),
        Some(outcome) => outcome,
    }
}

fn below_roots(job: &Job<'_>, mut roots: Vec<usize>, how: &str) -> Result<Routes, RouteError> {
    let graph = job.graph();
    for (island, centres) in centres(graph).into_iter().enumerate() {
        if !roots.iter().any(|&root| graph.island(root) == island) {
            roots.extend(centres.first());
        }
    }
    let (depths, _) = graph.breadth_first(&roots);
    let routes = SwitchOrder::by(graph, |switch| depths[switch]).route(job, "updn")?;
    Ok(routes.with_reason(format!("up and down, with roots {how}: {}", roots.len())))
}

/// The bottom is the switches that have hosts, or those of the compute nodes if any are listed.
pub(super) fn dnup(job: &Job<'_>) -> Result<Routes, RouteError> {
    let (graph, mut leaves) = (job.graph(), job.compute_leaves());
    if leaves.is_empty() {
        leaves.extend(graph.switches().filter(|&switch| graph.hosts_at(switch) > 0));
    }
    let (heights, _) = graph.breadth_first(&leaves);
    let routes = SwitchOrder::by(graph, |switch| Reverse(heights[switch])).route(job, "dnup")?;
    Ok(routes.with_reason("away from the hosts and back towards them"))
}

/// The switches from top to bottom. GUIDs decide between those of one level.
struct SwitchOrder<'a> {
    graph: &'a SwitchGraph,
    downwards: Vec<usize>,
    places: Vec<usize>,
    /// For each switch, its links that lead up and those that lead down, with the switches at their
    /// ends.
    up_links: Vec<Vec<(usize, usize)>>,
    down_links: Vec<Vec<(usize, usize)>>,
}

/// How a switch gets to some target.
#[derive(Clone, Copy, PartialEq, Eq)]
enum UpDownPath {
    None,
    Down { hops: u16 },
    Up { hops: u16 },
}

impl UpDownPath {
    /// The path of a switch that takes a link down and then this path.
    #[inline]
    fn after_down_link(self) -> Self {
        match self {
            Self::Down { hops } => Self::Down { hops: hops + 1 },
            _ => Self::None,
        }
    }

    /// The path of a switch that takes a link up and then this path.
    #[inline]
    fn after_up_link(self) -> Self {
        match self {
            Self::Down { hops } | Self::Up { hops } => Self::Up { hops: hops + 1 },
            Self::None => Self::None,
        }
    }

    #[inline]
    fn hops(self) -> u16 {
        match self {
            Self::Down { hops } | Self::Up { hops } => hops,
            Self::None => u16::MAX,
        }
    }

    #[inline]
    fn or_shorter(self, other: Self) -> Self {
        if other.hops() < self.hops() { other } else { self }
    }
}

impl<'a> SwitchOrder<'a> {
    fn by<L: Ord>(graph: &'a SwitchGraph, level: impl Fn(usize) -> L) -> Self {
        let mut downwards: Vec<_> = graph.switches().collect();
        downwards.sort_by_key(|&switch| level(switch));
        let places = positions_in(&downwards);
        let split = |switch| {
            let links = graph.link_indices(switch).zip(graph.neighbours(switch));
            links.partition(|&(_, next)| places[next] < places[switch])
        };
        let (up_links, down_links) = graph.switches().map(split).unzip();
        Self { graph, downwards, places, up_links, down_links }
    }

    fn route(&self, job: &Job<'_>, engine: &str) -> Result<Routes, RouteError> {
        let paths = for_each_target(job, |target| self.paths_to(target))?;
        let mut tables = least_used_ports(job, |switch, target, links| {
            let (paths, own) = (&paths[target], paths[target][switch]);
            match own {
                UpDownPath::None => {}
                UpDownPath::Down { .. } => {
                    for &(link, next) in &self.down_links[switch] {
                        links.extend((paths[next].after_down_link() == own).then_some(link));
                    }
                }
                UpDownPath::Up { .. } => {
                    for &(link, next) in &self.up_links[switch] {
                        links.extend((paths[next].after_up_link() == own).then_some(link));
                    }
                }
            }
        })?;
        let gaps = RootDetours::add(job, engine, self, &paths, &mut tables)?;
        let warning = format!(
            "{gaps} routes between switches are left out, as they would close a credit loop"
        );
        Ok((gaps > 0)
            .then_some(warning)
            .into_iter()
            .fold(Routes::new(tables), Routes::with_warning))
    }

    fn leads_up(&self, link: usize) -> bool {
        let ends = &self.graph.links()[link];
        self.places[ends.to] < self.places[ends.from]
    }

    /// A table cannot tell packets that are on their way down from others, so a switch that can
    /// reach the target downwards always does.
    fn paths_to(&self, target: usize) -> Vec<UpDownPath> {
        let mut paths = vec![UpDownPath::None; self.graph.switch_count()];
        paths[target] = UpDownPath::Down { hops: 0 };
        for &switch in self.downwards.iter().rev().filter(|&&switch| switch != target) {
            let choices =
                self.down_links[switch].iter().map(|&(_, next)| paths[next].after_down_link());
            paths[switch] = choices.fold(UpDownPath::None, UpDownPath::or_shorter);
        }
        for &switch in &self.downwards {
            if paths[switch] == UpDownPath::None {
                let choices =
                    self.up_links[switch].iter().map(|&(_, next)| paths[next].after_up_link());
                paths[switch] = choices.fold(UpDownPath::None, UpDownPath::or_shorter);
            }
        }
        paths
    }

    /// The links in an order that every up\*/down\* route follows, with the turns of such routes.
    fn allowed_turns(&self) -> AcyclicCdg {
        let links = self.graph.links();
        let mut order: Vec<_> = (0..links.len()).collect();
        order.sort_by_key(|&link| {
            let place = self.places[links[link].from].cast_signed();
            if self.leads_up(link) { -place } else { place }
        });
        let mut turns = AcyclicCdg::new(self.graph, order);
        for (link, onward) in TurnIndex::all(self.graph) {
            let goes_back = links[onward].to == links[link].from;
            if !goes_back && !self.breaks_rule(link, onward) {
                turns.take(link, onward);
            }
        }
        turns
    }

    fn breaks_rule(&self, link: usize, onward: usize) -> bool {
        !self.leads_up(link) && self.leads_up(onward)
    }
}

/// From one root to another, the only way is down and up again. This adds such routes where they
/// close no cycle with any turn that the rule allows.
struct RootDetours<'a> {
    ranking: &'a SwitchOrder<'a>,
    turns: AcyclicCdg,
    search: Dijkstra<'a>,
    /// The paths to the switch that the rule cuts off from the fewest others. Breaking the rule in
    /// two places soon closes a cycle, so the first choice is to do it at or above this hub.
    paths_to_hub: &'a [UpDownPath],
}

impl<'a> RootDetours<'a> {
    /// Fails if a host is left without a route, and otherwise counts the routes between switches
    /// that are.
    fn add(
        job: &Job<'_>,
        engine: &str,
        ranking: &'a SwitchOrder<'a>,
        paths: &'a [Vec<UpDownPath>],
        tables: &mut Tables,
    ) -> Result<usize, RouteError> {
        let graph = ranking.graph;
        let count_cut_off = |target: usize| {
            let island = graph.switches().filter(|&at| graph.island(at) == graph.island(target));
            island.filter(|&switch| paths[target][switch] == UpDownPath::None).count()
        };
        let cut_off: Vec<_> = graph.switches().map(count_cut_off).collect();
        let hub = ranking.downwards.iter().copied().min_by_key(|&switch| cut_off[switch]);
        let Some(hub) = hub.filter(|_| cut_off.iter().any(|&count| count > 0)) else {
            return Ok(0);
        };
        let (turns, search) = (ranking.allowed_turns(), Dijkstra::new(graph));
        let mut detours = Self { ranking, turns, search, paths_to_hub: &paths[hub] };

        let mut gaps = 0;
        for destination in graph.destinations().iter().filter(|to| cut_off[to.switch] > 0) {
            job.check_cancelled()?;
            for lid in destination.lids.clone() {
                let mut tree = RouteTree::from_tables(graph, tables, lid, destination.switch);
                let incomplete: Vec<_> = tree.stranded(graph).collect();
                detours.complete(&mut tree);
                let matters = |&from: &usize| destination.is_host() || graph.hosts_at(from) > 0;
                if let Some(from) = tree.stranded(graph).find(matters) {
                    let from = job.fabric().node(NodeId::from_index(from));
                    let to = job.fabric().port(destination.id).node();
                    let reason =
                        format!("it finds no route from {from} to {to} without a credit loop");
                    return Err(RouteError::unsuitable(engine, reason));
                }
                gaps += tree.stranded(graph).count();
                for switch in incomplete {
                    tree.write(graph, switch, &mut tables.row_mut(switch)[lid]);
                }
            }
        }
        Ok(gaps)
    }

    fn complete(&mut self, tree: &mut RouteTree) {
        let graph = self.ranking.graph;
        let keeps_to_hub = |tree: &RouteTree, link: usize| {
            let next = graph.links()[link].to;
            matches!(self.paths_to_hub[next], UpDownPath::Down { .. })
                || !tree.link(next).is_some_and(|onward| self.ranking.breaks_rule(link, onward))
        };
        for anywhere in [false, true] {
            if tree.stranded(graph).next().is_some() {
                let admit = |tree: &RouteTree, link| {
                    (anywhere || keeps_to_hub(tree, link))
                        && self.turns.take_first_turn(graph, tree, link)
                };
                self.search.grow(tree, |_| 1.0, admit);
            }
        }
    }
}

/// The switches with nothing above them, if the fabric is one tree.
fn tree_tops(job: &Job<'_>) -> Option<Vec<usize>> {
    let (graph, levels) = (job.graph(), job.levels());
    let survey = TreeShape::of(&levels, &Parts::of(&levels)).ok()?;
    let tops = graph.switches().filter(|&switch| levels.is_top(switch));
    (!survey.is_off_tree(10, graph.hosts().len())).then(|| tops.collect())
}
