//! Checks whether LFTs from any source can stay as they are: every route must arrive, and the
//! channel dependency graph (CDG) of each VL must be acyclic.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::algorithms::{Reachability, RouteOutcome, TurnIndex};
use crate::{BLOCK, Destination, Flaw, PathSls, SwitchGraph, Tables, traversal};

/// The flaw of the lowest LID that has one, or else a credit loop, if there is one.
pub(crate) fn find_flaw(
    graph: &SwitchGraph,
    tables: &Tables,
    sls: Option<&PathSls>,
) -> Option<Flaw> {
    let destinations: Vec<_> = graph.destinations_by_lid().collect();
    let turns = Cdg::new(graph, sls);
    let flaw = destinations.par_chunks(BLOCK).by_exponential_blocks().find_map_first(|chunk| {
        let mut reachability = Reachability::new(graph, tables);
        let mut vls_seen = vec![0; graph.switch_count()];
        let mut lids = chunk.iter().flat_map(|&to| to.lids.clone().map(move |lid| (to, lid)));
        lids.find_map(|(destination, lid)| {
            let flaw = lost_packets(graph, &mut reachability, destination, lid);
            if flaw.is_none() {
                turns.add_routes_to(destination, lid, tables, sls, &mut vls_seen);
            }
            flaw
        })
    });
    flaw.or_else(|| turns.form_a_cycle().then_some(Flaw::CreditLoop))
}

fn lost_packets(
    graph: &SwitchGraph,
    reachability: &mut Reachability<'_>,
    destination: &Destination,
    lid: usize,
) -> Option<Flaw> {
    reachability.aim(destination, lid);
    graph.switches().find_map(|switch| match reachability.outcome(switch) {
        RouteOutcome::Circles => Some(Flaw::ForwardingLoop),
        RouteOutcome::Dropped if graph.island(switch) == graph.island(destination.switch) => {
            Some(Flaw::MissingRoute)
        }
        _ => None,
    })
}

/// The channel dependency graph: on each VL, which link the routes take after which.
struct Cdg<'a> {
    graph: &'a SwitchGraph,
    vls: usize,
    index: TurnIndex,
    taken: Vec<AtomicBool>,
}

impl<'a> Cdg<'a> {
    fn new(graph: &'a SwitchGraph, sls: Option<&PathSls>) -> Self {
        let vls = usize::from(sls.map_or(1, PathSls::vls));
        let index = TurnIndex::new(graph);
        let taken = (0..index.count() * vls).map(|_| AtomicBool::new(false)).collect();
        Self { graph, vls, index, taken }
    }

    /// Whether some route on this VL turns from `link` into `next`.
    fn turn(&self, vl: usize, link: usize, next: usize) -> &AtomicBool {
        &self.taken[self.index.of(link, next) * self.vls + vl]
    }

    fn add_routes_to(
        &self,
        destination: &Destination,
        lid: usize,
        tables: &Tables,
        sls: Option<&PathSls>,
        seen: &mut [u16],
    ) {
        let hop_from = |switch| self.graph.follow(switch, tables.row(switch)[lid]);
        seen.fill(0);
        let counts = |&source: &usize| destination.is_host() || self.graph.hosts_at(source) > 0;
        for source in self.graph.switches().filter(counts) {
            let vl = sls.map_or(0, |sls| sls.at(source, lid).index());
            let Some((mut link, mut at)) = hop_from(source) else { continue };
            while let Some((next_link, next)) = hop_from(at) {
                // Reading first keeps threads from fighting over cache lines.
                let turn = self.turn(vl, link, next_link);
                if !turn.load(Ordering::Relaxed) {
                    turn.store(true, Ordering::Relaxed);
                }
                if seen[at] & (1 << vl) != 0 {
                    break;
                }
                seen[at] |= 1 << vl;
                (link, at) = (next_link, next);
            }
        }
    }

    fn form_a_cycle(&self) -> bool {
        (0..self.vls).any(|vl| self.vl_has_a_cycle(vl))
    }

    fn vl_has_a_cycle(&self, vl: usize) -> bool {
        let successors = |link: usize| {
            let at = self.graph.links()[link].to;
            let taken = move |&next: &usize| self.turn(vl, link, next).load(Ordering::Relaxed);
            self.graph.link_indices(at).filter(taken)
        };
        traversal::has_cycle(self.graph.links().len(), successors)
    }
}
