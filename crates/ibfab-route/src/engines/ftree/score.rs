//! Scores a set of LFTs by its worst link, its shift contention and its bisection bandwidth, so
//! that two methods can be compared. The last two are estimated from samples.

use fastrand::Rng;
use rayon::prelude::*;

use super::loads::worst_weighted_load;
use crate::{Destination, SwitchGraph, Tables};

/// About so many shifts stand for all.
const SAMPLED_SHIFTS: usize = 64;

/// About so many flows between random pairs tell the bisection to a thousandth or two.
const SAMPLED_FLOWS: usize = 32_768;

/// Differences up to these are as likely to come from the samples, or are not worth a loss
/// elsewhere.
const SAME_WEIGHTED_LOAD: f32 = 1.03;
const SAME_SHIFT: f32 = 1.1;
const SAME_BISECTION: f32 = 0.003;

/// All tables that are scored must be free of forwarding loops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Score {
    pub(crate) worst_weighted_load: f32,
    /// The most flows on a link, as a mean over shifts.
    pub(super) shift: f32,
    /// The share of its line rate that a host gets when all talk to random others.
    bisection: f32,
}

impl Score {
    pub(crate) fn of(graph: &SwitchGraph, tables: &Tables) -> Self {
        Self {
            worst_weighted_load: worst_weighted_load(graph, tables),
            shift: shift(graph, tables),
            bisection: bisection(graph, tables),
        }
    }

    /// Whether one figure is better, and none is worse.
    pub(crate) fn beats(self, other: Self) -> bool {
        self.leads_somewhere(other) && !other.leads_somewhere(self)
    }

    /// Whether `one` gives random traffic more, and shifts no less. Balancing evens the worst link
    /// afterwards, and changes these two little.
    pub(super) fn is_better_for_jobs(graph: &SwitchGraph, one: &Tables, other: &Tables) -> bool {
        shift(graph, one) <= SAME_SHIFT * shift(graph, other)
            && bisection(graph, one) > bisection(graph, other) + SAME_BISECTION
    }

    fn leads_somewhere(self, other: Self) -> bool {
        SAME_WEIGHTED_LOAD * self.worst_weighted_load < other.worst_weighted_load
            || SAME_SHIFT * self.shift < other.shift
            || self.bisection > other.bisection + SAME_BISECTION
    }
}

fn path(
    graph: &SwitchGraph,
    tables: &Tables,
    from: &Destination,
    to: &Destination,
) -> impl Iterator<Item = usize> {
    graph.route(tables, from.switch, to.lids.start).map(|(link, _)| link)
}

fn shift(graph: &SwitchGraph, tables: &Tables) -> f32 {
    let hosts = graph.hosts();
    let worst_in = |shift: usize| {
        let mut flows = vec![0_u32; graph.links().len()];
        for (from, to) in hosts.iter().zip(hosts[shift..].iter().chain(hosts)) {
            path(graph, tables, from, to).for_each(|link| flows[link] += 1);
        }
        flows.into_iter().fold(1, u32::max)
    };
    // An odd stride, so that the sample does not fall in step with the size of a leaf.
    let shifts =
        (1..hosts.len().max(1)).into_par_iter().step_by((hosts.len() / SAMPLED_SHIFTS) | 1);
    let count = shifts.len().max(1);
    shifts.map(worst_in).sum::<u32>() as f32 / count as f32
}

fn bisection(graph: &SwitchGraph, tables: &Tables) -> f32 {
    let hosts = graph.hosts();
    let rounds = SAMPLED_FLOWS.div_ceil(hosts.len().max(64));
    let total_in = |round: usize| {
        let mut targets: Vec<_> = hosts.iter().collect();
        Rng::with_seed(round as u64).shuffle(&mut targets);
        let (mut flows, mut hops) = (vec![0.0; graph.links().len()], Vec::new());
        for (flow, (from, to)) in hosts.iter().zip(targets).enumerate() {
            hops.extend(path(graph, tables, from, to).map(|link| (flow, link)));
        }
        hops.iter().for_each(|&(_, link)| flows[link] += 1.0);
        let mut rates = vec![1.0_f32; hosts.len()];
        for (flow, link) in hops {
            rates[flow] = rates[flow].min(graph.links()[link].capacity / flows[link]);
        }
        rates.into_iter().sum::<f32>()
    };
    // Summed in order, so that the number of threads cannot change the rounding.
    let totals: Vec<_> = (0..rounds).into_par_iter().map(total_in).collect();
    totals.into_iter().sum::<f32>() / (rounds * hosts.len().max(1)) as f32
}
