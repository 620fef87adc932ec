//! Counts the flows on each link in each shift permutation, so that balancing can keep their
//! contention low.
//!
//! In shift `k`, each host sends to the host whose rank is `k` higher. A shift is as slow as its
//! busiest link. A route therefore costs almost nothing on a link that is well under the busiest,
//! and much on a link that it would make the busiest.

use crate::SwitchGraph;
use crate::graph::narrow;

/// At most so many counters are kept. Larger fabrics follow a sample of the shifts.
const MOST_COUNTERS: usize = 1 << 22;

/// The prices tell links apart from this many flows under the busiest to as many over.
const RANGE: u16 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Shifts {
    hosts: usize,
    /// One shift in so many is followed.
    stride: usize,
    /// For each link, and then for each shift.
    flows: Vec<u16>,
    /// For each shift, the flows on its busiest link when that was last [reviewed](Self::review).
    busiest: Vec<u16>,
    /// For each switch, the ranks of its hosts.
    ranks_at: Vec<Vec<u32>>,
    prices: [f32; 2 * RANGE as usize],
}

impl Shifts {
    /// `None` if the fabric is so large that a sample would miss most of a leaf's routes.
    ///
    /// A link gets dearer by the factor `steepness` with each flow. `targets` has the rank of each
    /// host, and the first hop from any switch towards it.
    pub(crate) fn count<H: Fn(usize) -> Option<(usize, usize)>>(
        graph: &SwitchGraph,
        steepness: f32,
        targets: impl Iterator<Item = (usize, H)>,
    ) -> Option<Self> {
        let hosts = graph.hosts().len();
        let mut ranks_at = vec![Vec::new(); graph.switch_count()];
        graph
            .hosts()
            .iter()
            .enumerate()
            .for_each(|(rank, it)| ranks_at[it.switch].push(narrow(rank)));
        let leaves: Vec<_> =
            graph.switches().filter(|&switch| graph.hosts_at(switch) > 0).collect();
        // An odd stride, so that the sample does not fall in step with the size of a leaf.
        let stride = (hosts * graph.links().len() / MOST_COUNTERS) | 1;
        if stride > 1 && 2 * stride * leaves.len() > hosts {
            return None;
        }
        let count = hosts.div_ceil(stride);
        let price = |over: usize| steepness.powf(over as f32 - f32::from(RANGE));
        let mut shifts = Self {
            hosts,
            stride,
            flows: vec![0; count * graph.links().len()],
            busiest: vec![0; count],
            ranks_at,
            prices: std::array::from_fn(price),
        };
        let mut indices = Vec::new();
        for (rank, hop) in targets {
            for &leaf in &leaves {
                indices.clear();
                shifts.push_places(leaf, rank, &mut indices);
                let path = std::iter::successors(hop(leaf), |&(_, next)| hop(next));
                path.for_each(|(link, _)| shifts.add(link, &indices));
            }
        }
        shifts.review();
        Some(shifts)
    }

    /// Lists the followed shifts in which a host of this switch sends to the host of this rank.
    #[inline]
    pub(crate) fn push_places(&self, source: usize, rank: usize, indices: &mut Vec<u32>) {
        let (hosts, stride, to) = (narrow(self.hosts), narrow(self.stride), narrow(rank));
        let ranks = self.ranks_at[source].iter();
        let shifts = ranks.map(|&from| if from <= to { to - from } else { to + hosts - from });
        match stride {
            1 => indices.extend(shifts),
            _ => indices.extend(shifts.filter(|it| it % stride == 0).map(|it| it / stride)),
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, link: usize, indices: &[u32]) {
        let flows = &mut self.flows[link * self.busiest.len()..];
        indices.iter().for_each(|&index| flows[index as usize] += 1);
    }

    #[inline]
    pub(crate) fn remove(&mut self, link: usize, indices: &[u32]) {
        let flows = &mut self.flows[link * self.busiest.len()..];
        indices.iter().for_each(|&index| flows[index as usize] -= 1);
    }

    /// The mean cost of a flow on the link in these shifts. It is 1 for equalling the busiest link.
    #[inline]
    pub(crate) fn cost(&self, link: usize, indices: &[u32]) -> f32 {
        let flows = &self.flows[link * self.busiest.len()..];
        let price = |&index: &u32| {
            let over =
                (flows[index as usize] + 1 + RANGE).saturating_sub(self.busiest[index as usize]);
            self.prices[usize::from(over).min(self.prices.len() - 1)]
        };
        let sample = indices.iter().step_by((indices.len() / 32) | 1);
        let count = sample.len().max(1);
        sample.map(price).sum::<f32>() / count as f32
    }

    /// Whether the link is as busy as any in one of these shifts.
    #[inline]
    pub(crate) fn is_busiest(&self, link: usize, indices: &[u32]) -> bool {
        let flows = &self.flows[link * self.busiest.len()..];
        indices.iter().any(|&index| flows[index as usize] >= self.busiest[index as usize])
    }

    /// The flows on the busiest link at the last review, as a mean over the shifts.
    pub(crate) fn contention(&self) -> f32 {
        self.busiest.iter().map(|&flows| f32::from(flows)).sum::<f32>() / self.busiest.len() as f32
    }

    /// Finds each shift's busiest link anew.
    pub(crate) fn review(&mut self) {
        self.busiest.fill(1);
        for flows in self.flows.chunks(self.busiest.len()) {
            self.busiest.iter_mut().zip(flows).for_each(|(most, &flows)| *most = flows.max(*most));
        }
    }
}
