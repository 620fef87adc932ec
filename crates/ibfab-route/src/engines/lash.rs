//! `lash`: layered shortest paths. Each pair of switches has one shortest path, on the first VL
//! whose channel dependency graph (CDG) stays acyclic with it.
//!
//! The method is that of Skeie, Lysne and Theiss. The two directions between a pair of switches
//! share a VL, so that a reply may use the SL of its request.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::DEFAULT_VLS;
use super::port_balancing::for_each_target;
use crate::algorithms::{AcyclicCdg, Dimensions, TurnIndex, order_of_links};
use crate::graph::narrow;
use crate::{Job, RouteError, Routes, SwitchGraph};

const NO_LINK: u32 = u32::MAX;

/// For each target switch, the link by which each switch leaves for it.
struct ShortestPaths<'a> {
    graph: &'a SwitchGraph,
    links: Vec<Vec<u32>>,
}

/// The VL of each pair of switches, at `switch_count * one + other`.
struct Layering {
    vl_of: Vec<u8>,
    vls: usize,
}

pub(super) fn lash(job: &Job<'_>) -> Result<Routes, RouteError> {
    let (graph, allowed) = (job.graph(), job.vls_or(DEFAULT_VLS));
    let paths = ShortestPaths::find(job)?;

    let turns = paths.all_turns();
    let (order, is_acyclic) = order_of_links(graph, &turns);
    let best = if is_acyclic { None } else { Some(paths.best_layering(job, &order, allowed)?) };

    let mut tables = job.local_tables();
    tables.update_rows(|switch, row| {
        for to in graph.destinations() {
            if let Some(link) = paths.first_link(switch, to.switch) {
                row[to.lids.clone()].fill(graph.links()[link].port);
            }
        }
    });
    let sls = best
        .map(|best| job.sls_by_switches(|from, to| best.vl_of[graph.switch_count() * from + to]));
    let reason = "one shortest path between any two switches, on lanes that keep them acyclic";
    Ok(Routes::new(tables).with_sls_and_tables(sls, None).with_reason(reason))
}

impl<'a> ShortestPaths<'a> {
    /// Taking the axes of a grid in order, or else the lowest port, makes few different turns.
    /// Parallel cables take the targets in turn.
    fn find(job: &'a Job<'_>) -> Result<Self, RouteError> {
        let (graph, dimensions) = (job.graph(), Dimensions::find(job.graph()));
        // For each switch, its neighbours as it prefers them, each with the cables that lead there.
        let neighbours_of = |switch| {
            let mut links: Vec<_> = graph.link_indices(switch).collect();
            links.sort_by_key(|&link| dimensions.axis(link));
            let mut neighbours: Vec<(usize, Vec<u32>)> = Vec::new();
            for link in links {
                let next = graph.links()[link].to;
                match neighbours.iter_mut().find(|neighbour| neighbour.0 == next) {
                    Some((_, cables)) => cables.push(narrow(link)),
                    None => neighbours.push((next, vec![narrow(link)])),
                }
            }
            neighbours
        };
        let neighbours: Vec<_> = graph.switches().map(neighbours_of).collect();
        let links = for_each_target(job, |target| {
            let hops = graph.hops_from(target);
            let choose = |(neighbours, own): (&Vec<(usize, Vec<u32>)>, &u32)| {
                let neighbour = neighbours.iter().find(|(next, _)| hops[*next] < *own);
                neighbour.map_or(NO_LINK, |(_, cables)| cables[target % cables.len()])
            };
            neighbours.iter().zip(&hops).map(choose).collect()
        })?;
        Ok(Self { graph, links })
    }

    /// Each turn that some path makes, once.
    fn all_turns(&self) -> Vec<(usize, usize)> {
        let index = TurnIndex::new(self.graph);
        let mut is_known = FixedBitSet::with_capacity(index.count());
        let switches = self.graph.switches();
        let pairs = switches.clone().flat_map(|to| switches.clone().map(move |from| (from, to)));
        let first_turn = |(from, to)| {
            let link = self.first_link(from, to)?;
            Some((link, self.first_link(self.graph.links()[link].to, to)?))
        };
        let turns = pairs.filter_map(first_turn);
        turns.filter(|&(link, onward)| !is_known.put(index.of(link, onward))).collect()
    }

    /// First fit depends on the order of the pairs, and no one order is best on every graph.
    fn best_layering(
        &self,
        job: &Job<'_>,
        order: &[usize],
        allowed: u8,
    ) -> Result<Layering, RouteError> {
        let pairs = self.graph.switches().flat_map(|one| (0..one).map(move |other| [one, other]));
        let in_order: Vec<_> = pairs.collect();
        let mut longest_first = in_order.clone();
        longest_first.sort_by_cached_key(|&[one, other]| Reverse(self.links(one, other).count()));
        let attempts = [longest_first, in_order].into_par_iter();
        let attempts = attempts.map(|pairs| self.layer(job, &pairs, order, allowed.into()));
        let attempts = attempts.collect::<Result<Vec<_>, _>>()?;
        attempts.into_iter().flatten().min_by_key(|it| it.vls).ok_or_else(|| {
            let reason = format!("its routes need more virtual lanes than the {allowed} allowed");
            RouteError::unsuitable("lash", reason)
        })
    }

    fn first_link(&self, from: usize, to: usize) -> Option<usize> {
        Some(self.links[to][from]).filter(|&link| link != NO_LINK).map(|link| link as usize)
    }

    fn links(&self, from: usize, to: usize) -> impl Iterator<Item = usize> + Clone {
        let onward = move |&link: &usize| self.first_link(self.graph.links()[link].to, to);
        std::iter::successors(self.first_link(from, to), onward)
    }

    fn turns(&self, from: usize, to: usize) -> impl Iterator<Item = (usize, usize)> {
        let links = self.links(from, to);
        links.clone().zip(links.skip(1))
    }

    /// `None` if the VLs do not suffice. The more turns follow the `order` of links, the quicker.
    fn layer(
        &self,
        job: &Job<'_>,
        pairs: &[[usize; 2]],
        order: &[usize],
        allowed: usize,
    ) -> Result<Option<Layering>, RouteError> {
        let count = self.graph.switch_count();
        let (mut vls, mut vl_of) = (Vec::<AcyclicCdg>::new(), vec![0; count * count]);
        let mut turns = Vec::new();
        for &[one, other] in pairs {
            job.check_cancelled()?;
            turns.clear();
            turns.extend(self.turns(one, other).chain(self.turns(other, one)));
            let fitting = (0..).take(allowed).find(|&vl: &u8| {
                if usize::from(vl) == vls.len() {
                    vls.push(AcyclicCdg::new(self.graph, order.to_vec()));
                }
                vls[usize::from(vl)].take_all(turns.iter().copied())
            });
            let Some(vl) = fitting else { return Ok(None) };
            (vl_of[count * one + other], vl_of[count * other + one]) = (vl, vl);
        }
        Ok(Some(Layering { vl_of, vls: vls.len() }))
    }
}
