//! What the engine knows about the fabric before it routes, and what it charges for a link.

use super::MAX_VLS;
use crate::algorithms::{Dimensions, SpanningTree, TurnIndex};
use crate::{Job, RouteError, SwitchGraph, traversal};

/// Memory grows with the square of this, to a few gigabytes.
const MAX_SWITCHES: usize = 16_384;

/// A fabric is large if one pass over all its routes takes more looks at a link than this.
const LARGE: usize = 1_000_000;

/// The weight of the price's fourth power. More evens the loads further, but lengthens routes.
const HOT_SPOT_PRICE: f32 = 0.4;

pub(super) struct Network<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) graph: &'a SwitchGraph,
    pub(super) turns: TurnIndex,
    pub(super) dimensions: Dimensions,
    pub(super) spanning_tree: SpanningTree,
    pub(super) vl_count: usize,
    pub(super) is_large: bool,
    /// The routes between the hosts of two average switches.
    pub(super) routes_per_pair: f32,
    /// For each link, one over its share of the load if all routes were shortest and all links
    /// equally busy.
    per_fair_share: Vec<f32>,
}

impl<'a> Network<'a> {
    pub(super) fn new(job: &'a Job<'a>) -> Result<Self, RouteError> {
        let graph = job.graph();
        if graph.switch_count() > MAX_SWITCHES {
            let reason = format!("it is no tree, and has more than {MAX_SWITCHES} switches");
            return Err(RouteError::unsuitable("auto", reason));
        }
        let dimensions = Dimensions::find(graph);
        let leaves = graph.switches().filter(|&switch| graph.hosts_at(switch) > 0).count();
        let capacity: f32 = graph.links().iter().map(|link| link.capacity).sum();
        let hops = traversal::fewest_hops(graph.hosts_at_each(), |at| graph.neighbours(at));
        let fair_share = hops.max(1) as f32 / capacity;
        Ok(Self {
            job,
            graph,
            turns: TurnIndex::new(graph),
            spanning_tree: SpanningTree::standard(graph, &dimensions),
            dimensions,
            vl_count: usize::from(job.vls()).min(MAX_VLS),
            is_large: graph.switch_count() * graph.links().len() > LARGE,
            routes_per_pair: (graph.hosts().len().max(1) as f32 / leaves.max(1) as f32).powi(2),
            per_fair_share: graph.links().iter().map(|l| 1.0 / (fair_share * l.capacity)).collect(),
        })
    }

    pub(super) fn is_grid(&self) -> bool {
        self.dimensions.count() > 1
    }

    /// A link's load over its fair share, which is in proportion to its rate.
    #[inline]
    pub(super) fn utilisation(&self, link: usize, load: f32) -> f32 {
        load * self.per_fair_share[link]
    }

    /// What one more route pays for a link that carries `load` routes, of which `companions` go to
    /// the same host. Those never compete with it, as a host receives one flow at a time.
    ///
    /// The three terms keep routes short, keep them out of each other's way, and spare the busiest
    /// links. A link with its fair share costs about 2.
    #[inline]
    pub(super) fn price(&self, link: usize, load: f32, companions: f32) -> f32 {
        let utilisation = self.utilisation(link, load);
        let squared = utilisation * utilisation;
        1.0 + self.utilisation(link, load - companions) + HOT_SPOT_PRICE * squared * squared
    }

    /// How many times every switch can reconsider its route to every switch in `steps` of work,
    /// where a step is one look at one link.
    pub(super) fn passes_within(&self, steps: usize) -> usize {
        steps / (self.graph.switch_count() * self.graph.links().len()).max(1)
    }
}
