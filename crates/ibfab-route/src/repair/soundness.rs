//! Whether tables, whoever made them, can be left as they are.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::algorithms::{Fate, Tracer, TurnIndex};
use crate::{BLOCK, Destination, Flaw, PathSls, SwitchGraph, Tables, traversal};

/// The flaw of the lowest LID that has one, or else a credit loop, if there is one.
pub(crate) fn find_flaw(
    graph: &SwitchGraph,
    tables: &Tables,
    sls: Option<&PathSls>,
) -> Option<Flaw> {
    let destinations: Vec<_> = graph.destinations_by_lid().collect();
    let turns = Turns::new(graph, sls);
    let flaw = destinations.par_chunks(BLOCK).by_exponential_blocks().find_map_first(|chunk| {
        let mut tracer = Tracer::new(graph, tables);
        let mut lanes_seen = vec![0; graph.switch_count()];
        let mut lids = chunk.iter().flat_map(|&to| to.lids.clone().map(move |lid| (to, lid)));
        lids.find_map(|(destination, lid)| {
            let flaw = lost_packets(graph, &mut tracer, destination, lid);
            if flaw.is_none() {
                turns.add_routes_to(destination, lid, tables, sls, &mut lanes_seen);
            }
            flaw
        })
    });
    flaw.or_else(|| turns.form_a_cycle().then_some(Flaw::CreditLoop))
}

fn lost_packets(
    graph: &SwitchGraph,
    tracer: &mut Tracer<'_>,
    destination: &Destination,
    lid: usize,
) -> Option<Flaw> {
    tracer.aim(destination, lid);
    graph.switches().find_map(|switch| match tracer.fate(switch) {
        Fate::Circles => Some(Flaw::ForwardingLoop),
        Fate::Dropped if graph.island(switch) == graph.island(destination.switch) => {
            Some(Flaw::MissingRoute)
        }
        _ => None,
    })
}

/// The channel dependency graph: on each lane, which link the routes take after which.
struct Turns<'a> {
    graph: &'a SwitchGraph,
    lanes: usize,
    index: TurnIndex,
    taken: Vec<AtomicBool>,
}

impl<'a> Turns<'a> {
    fn new(graph: &'a SwitchGraph, sls: Option<&PathSls>) -> Self {
        let lanes = usize::from(sls.map_or(1, PathSls::vls));
        let index = TurnIndex::new(graph);
        let taken = (0..index.count() * lanes).map(|_| AtomicBool::new(false)).collect();
        Self { graph, lanes, index, taken }
    }

    /// Whether some route on this VL turns from `link` into `next`.
    fn turn(&self, lane: usize, link: usize, next: usize) -> &AtomicBool {
        &self.taken[self.index.of(link, next) * self.lanes + lane]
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
            let lane = sls.map_or(0, |sls| sls.at(source, lid).index());
            let Some((mut link, mut at)) = hop_from(source) else { continue };
            while let Some((next_link, next)) = hop_from(at) {
                // Reading first keeps threads from fighting over cache lines.
                let turn = self.turn(lane, link, next_link);
                if !turn.load(Ordering::Relaxed) {
                    turn.store(true, Ordering::Relaxed);
                }
                if seen[at] & (1 << lane) != 0 {
                    break;
                }
                seen[at] |= 1 << lane;
                (link, at) = (next_link, next);
            }
        }
    }

    fn form_a_cycle(&self) -> bool {
        (0..self.lanes).any(|lane| self.lane_has_a_cycle(lane))
    }

    fn lane_has_a_cycle(&self, lane: usize) -> bool {
        let successors = |link: usize| {
            let at = self.graph.links()[link].to;
            let taken = move |&next: &usize| self.turn(lane, link, next).load(Ordering::Relaxed);
            self.graph.link_indices(at).filter(taken)
        };
        traversal::has_cycle(self.graph.links().len(), successors)
    }
}
