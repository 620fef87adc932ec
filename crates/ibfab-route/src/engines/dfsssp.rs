//! `dfsssp`: the routes of `sssp`, divided among as many VLs as they need to be free of deadlock.
//!
//! The method is that of Domke, Hoefler and Nagel. All routes start on VL 0. While the channel
//! dependency graph (CDG) of a VL has a cycle, the routes that make the cycle's least used turn
//! move to the next VL.

use super::{DEFAULT_VLS, sssp};
use crate::algorithms::TurnIndex;
use crate::graph::narrow;
use crate::{Job, PathSls, RouteError, Routes, SwitchGraph, Tables};

/// The route from a switch, and from its hosts, to a LID.
#[derive(Clone, Copy)]
struct Route {
    source: u32,
    lid: u32,
}

pub(super) fn dfsssp(job: &Job<'_>) -> Result<Routes, RouteError> {
    let (graph, tables) = (job.graph(), sssp::tables(job)?);
    let (index, allowed) = (TurnIndex::new(graph), job.vls_or(DEFAULT_VLS));
    let mut sls = Tables::from_fn(job.fabric(), |_, row| row.fill(0));

    // As in the published method, routes with no host at either end are left out.
    let mut routes = Vec::new();
    for source in graph.switches() {
        let wanted =
            graph.destinations_by_lid().filter(|to| to.is_host() || graph.hosts_at(source) > 0);
        let lids = wanted.flat_map(|to| to.lids.clone());
        routes.extend(lids.map(|lid| Route { source: narrow(source), lid: narrow(lid) }));
    }
    for next_vl in 1..=allowed {
        routes = VlRoutes::new(graph, &tables, &index, routes).break_cycles(job)?;
        if routes.is_empty() {
            let reason =
                "shortest routes by the least loaded links, on lanes that keep them acyclic";
            return Ok(Routes::new(tables).with_sls(PathSls(sls)).with_reason(reason));
        }
        for route in &routes {
            sls.row_mut(route.source as usize)[route.lid as usize] = next_vl;
        }
    }
    let reason = format!("its routes need more virtual lanes than the {allowed} allowed");
    Err(RouteError::unsuitable("dfsssp", reason))
}

/// The routes on one VL, and the turns that they make.
struct VlRoutes<'a> {
    graph: &'a SwitchGraph,
    tables: &'a Tables,
    index: &'a TurnIndex,
    /// `None` once a route has left.
    routes: Vec<Option<Route>>,
    /// For each turn, the routes that made it at first, and how many still do.
    users: Vec<Vec<u32>>,
    user_counts: Vec<u32>,
    evicted: Vec<Route>,
}

impl<'a> VlRoutes<'a> {
    fn new(
        graph: &'a SwitchGraph,
        tables: &'a Tables,
        index: &'a TurnIndex,
        routes: Vec<Route>,
    ) -> Self {
        let mut users = vec![Vec::new(); index.count()];
        for (number, &route) in routes.iter().enumerate() {
            turns_of(graph, tables, index, route).for_each(|turn| users[turn].push(narrow(number)));
        }
        let user_counts = users.iter().map(|users| narrow(users.len())).collect();
        let routes = routes.into_iter().map(Some).collect();
        Self { graph, tables, index, routes, users, user_counts, evicted: Vec::new() }
    }

    /// Returns the routes that had to leave.
    ///
    /// This is one depth-first search. Taking turns away makes no new cycle, so it can go on from
    /// where it was, and never looks again at a link from which it found none.
    fn break_cycles(mut self, job: &Job<'_>) -> Result<Vec<Route>, RouteError> {
        let links = self.graph.links();
        let mut untried: Vec<_> =
            links.iter().map(|ends| self.graph.link_indices(ends.to)).collect();
        let mut places_on_path = vec![None; links.len()];
        let mut path = Vec::new();
        for start in 0..links.len() {
            job.check_cancelled()?;
            path.push(start);
            while let Some(&link) = path.last() {
                places_on_path[link] = Some(path.len() - 1);
                let Some(onward) = untried[link].clone().next() else {
                    places_on_path[link] = None;
                    path.pop();
                    continue;
                };
                let turn = self.index.of(link, onward);
                if self.user_counts[turn] == 0 || untried[onward].is_empty() {
                    untried[link].next();
                } else if let Some(place) = places_on_path[onward] {
                    self.break_cycle(&path[place..]);
                    let is_unused =
                        |pair: &[usize]| self.user_counts[self.index.of(pair[0], pair[1])] == 0;
                    let intact =
                        path.windows(2).position(is_unused).map_or(path.len(), |at| at + 1);
                    path.drain(intact..).for_each(|link| places_on_path[link] = None);
                } else {
                    path.push(onward);
                }
            }
        }
        Ok(self.evicted)
    }

    fn break_cycle(&mut self, cycle: &[usize]) {
        let onward = cycle.iter().cycle().skip(1);
        let turns = cycle.iter().zip(onward).map(|(&link, &onward)| self.index.of(link, onward));
        let Some(weakest) = turns.min_by_key(|&turn| self.user_counts[turn]) else { return };
        for number in std::mem::take(&mut self.users[weakest]) {
            if let Some(route) = self.routes[number as usize].take() {
                let turns = turns_of(self.graph, self.tables, self.index, route);
                turns.for_each(|turn| self.user_counts[turn] -= 1);
                self.evicted.push(route);
            }
        }
    }
}

fn turns_of<'a>(
    graph: &'a SwitchGraph,
    tables: &'a Tables,
    index: &'a TurnIndex,
    route: Route,
) -> impl Iterator<Item = usize> + 'a {
    let exit = move |switch| graph.follow(switch, tables.row(switch)[route.lid as usize]);
    let mut hop = exit(route.source as usize);
    std::iter::from_fn(move || {
        let (link, next) = hop?;
        hop = exit(next);
        Some(index.of(link, hop?.0))
    })
}
