//! A fabric that has been recognised as a tree, with all that the steps of `ftree` need to know
//! about it.

use std::sync::OnceLock;

use fixedbitset::FixedBitSet;

use crate::fat_tree::levels::{Levels, Role};
use crate::fat_tree::parts::Parts;
use crate::fat_tree::shape::TreeShape;
use crate::fat_tree::up_down_order::{Preference, UpDownOrder};
use crate::fat_tree::up_down_rule::UpDownRule;
use crate::{Job, RouteError, Routes, SwitchGraph, Tables};

/// If an irregular tree's worst load exceeds the floor by this factor, the general engine may do
/// better.
const DOUBTFUL_IMBALANCE: f32 = 1.4;

pub(crate) struct TreeRoutes {
    pub(crate) routes: Routes,
    /// The fabric is not quite a tree, and it shows in the load: another method may do better.
    pub(crate) doubtful: bool,
}

/// A fabric that has been taken for a tree.
pub(super) struct Tree<'a> {
    pub(super) graph: &'a SwitchGraph,
    pub(super) levels: Levels<'a>,
    pub(super) parts: Parts,
    pub(super) shape: TreeShape,
    pub(super) order: UpDownOrder,
    pub(super) rule: OnceLock<UpDownRule>,
    /// The worst weighted load that balancing aims for. It is at least the number of hosts, since a
    /// link with one route from each host is no busier than a host's own link.
    pub(super) floor: f32,
}

impl<'a> Tree<'a> {
    pub(super) fn new(
        levels: Levels<'a>,
        order: impl FnOnce(&Levels<'a>, &TreeShape) -> UpDownOrder,
    ) -> Result<Self, RouteError> {
        let (graph, parts) = (levels.graph, Parts::of(&levels));
        let shape = TreeShape::of(&levels, &parts)?;
        let floor = parts.floor().max(graph.hosts().len().max(1) as f32);
        Ok(Self {
            graph,
            order: order(&levels, &shape),
            levels,
            parts,
            shape,
            rule: OnceLock::new(),
            floor,
        })
    }

    pub(super) fn find(job: &'a Job<'_>, earlier: Option<&Tables>) -> Result<Self, RouteError> {
        Self::new(job.levels(), |levels, shape| {
            let gates = earlier.map(|tables| earlier_gates(levels, tables)).unwrap_or_default();
            UpDownOrder::new(levels, &shape.stranded, &Preference { gates, variant: 0 })
        })
    }

    pub(super) fn rule(&self) -> &UpDownRule {
        self.rule.get_or_init(|| UpDownRule::new(self.graph, &self.order))
    }

    /// Whether more than a few routes between hosts have no path up and then down.
    pub(super) fn is_odd(&self) -> bool {
        self.shape.is_off_tree(1000, self.graph.hosts().len())
    }

    pub(super) fn routes(&self, tables: Tables, worst: f32) -> TreeRoutes {
        TreeRoutes {
            routes: Routes::new(tables).with_reason(self.shape.to_string()),
            doubtful: self.is_odd() && worst > DOUBTFUL_IMBALANCE * self.floor,
        }
    }
}

/// The gates that the earlier tables had: where routes between top switches turn upwards.
pub(super) fn earlier_gates(levels: &Levels<'_>, earlier: &Tables) -> FixedBitSet {
    const SAMPLED_SOURCES: usize = 8;
    const LONGEST_DETOUR: usize = 16;
    let graph = levels.graph;
    let tops: Vec<_> = graph.switches().filter(|&switch| levels.is_top(switch)).collect();
    let mut gates = FixedBitSet::with_capacity(graph.switch_count());
    for &source in tops.iter().step_by(tops.len().div_ceil(SAMPLED_SOURCES).max(1)) {
        for target in tops.iter().filter_map(|&top| graph.destinations_at(top).last()) {
            let path: Vec<_> =
                graph.route(earlier, source, target.lids.start).take(LONGEST_DETOUR).collect();
            let roles = |turn: &[(usize, usize)]| (levels.role(turn[0].0), levels.role(turn[1].0));
            let upwards = path.windows(2).filter(|turn| roles(turn) == (Role::Down, Role::Up));
            gates.extend(upwards.map(|turn| turn[0].1));
        }
    }
    gates
}
