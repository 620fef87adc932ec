//! The order of the links on one VL, and how it adapts to the routes.

use fastrand::Rng;

use super::Network;

/// No link is put into a narrower gap than this, so that no two ranks are ever equal.
const NARROWEST_GAP: f64 = 1e-12;

/// A rank between 0 and 1 for each link. Turns may lead only to a higher rank.
#[derive(Clone, Debug)]
pub(super) struct LinkOrder {
    ranks: Vec<f64>,
}

impl LinkOrder {
    pub(super) fn new(links: &[usize]) -> Self {
        let mut ranks = vec![0.0; links.len()];
        for (place, &link) in links.iter().enumerate() {
            ranks[link] = (place + 1) as f64 / (links.len() + 1) as f64;
        }
        Self { ranks }
    }

    /// The links from first to last.
    pub(super) fn links(&self) -> Vec<usize> {
        let mut links: Vec<_> = (0..self.ranks.len()).collect();
        links.sort_unstable_by_key(|&link| (self.ranks[link].to_bits(), link));
        links
    }

    #[inline]
    pub(super) fn allows(&self, link: usize, onward: usize) -> bool {
        self.ranks[link] < self.ranks[onward]
    }

    /// Moves each link in turn to the place where it forbids the least `demand`.
    ///
    /// A turn with infinite demand that is allowed stays allowed. With a `temperature` above 0, a
    /// link sometimes takes a worse place, which lets the order escape from a poor arrangement.
    pub(super) fn adapt(
        &mut self,
        network: &Network<'_>,
        demand: impl Fn(usize, usize) -> f32,
        temperature: f64,
        rng: &mut Rng,
    ) {
        let (graph, mut neighbours) = (network.graph, Vec::new());
        for (link, ends) in graph.links().iter().enumerate() {
            neighbours.clear();
            for onward in graph.link_indices(ends.to) {
                neighbours.extend(Neighbour::new(self.ranks[onward], demand(link, onward)));
            }
            for before in graph.links_from(ends.from).iter().map(|outward| outward.reverse) {
                neighbours.extend(Neighbour::new(self.ranks[before], -demand(before, link)));
            }
            if let Some(rank) = best_rank(&mut neighbours, temperature, rng) {
                self.ranks[link] = rank;
            }
        }
        *self = Self::new(&self.links());
    }
}

/// The rank of a link that another one shares a turn with, and what it costs to rise past it.
struct Neighbour {
    rank: f64,
    cost: f64,
}

impl Neighbour {
    fn new(rank: f64, cost: f32) -> Option<Self> {
        (cost != 0.0).then_some(Self { rank, cost: cost.into() })
    }
}

/// A rank in the cheapest gap between the neighbours' ranks.
fn best_rank(neighbours: &mut Vec<Neighbour>, temperature: f64, rng: &mut Rng) -> Option<f64> {
    let (mut floor, mut ceiling) = (0.0_f64, 1.0_f64);
    for bound in neighbours.extract_if(.., |neighbour| neighbour.cost.is_infinite()) {
        if bound.cost < 0.0 {
            floor = floor.max(bound.rank)
        } else {
            ceiling = ceiling.min(bound.rank)
        }
    }
    let mean_cost = neighbours.iter().map(|neighbour| neighbour.cost.abs()).sum::<f64>()
        / neighbours.len() as f64;
    let noise = if neighbours.is_empty() { 0.0 } else { temperature * mean_cost };
    neighbours.sort_unstable_by_key(|neighbour| neighbour.rank.to_bits());
    neighbours.push(Neighbour { rank: 1.0, cost: 0.0 });

    let (mut below, mut cost) = (0.0_f64, 0.0);
    let (mut least, mut best) = (f64::INFINITY, None);
    for neighbour in neighbours {
        let gap = below.max(floor)..neighbour.rank.min(ceiling);
        let noisy_cost = cost + noise * rng.f64();
        if gap.end - gap.start > NARROWEST_GAP && noisy_cost < least {
            (least, best) = (noisy_cost, Some(gap));
        }
        (below, cost) = (neighbour.rank, cost + neighbour.cost);
    }
    best.map(|gap| gap.start + (gap.end - gap.start) * (0.25 + 0.5 * rng.f64()))
}
