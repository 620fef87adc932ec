//! The tier of each switch in a tree, for programs that draw or judge a fabric.

use ibfab_topo::{Fabric, Node, NodeId, Port};
use ibfab_wire::{Lid, Lmc};

use crate::fat_tree::levels::Levels;
use crate::fat_tree::parts::Parts;
use crate::fat_tree::shape::TreeShape;
use crate::{SwitchGraph, host_order, traversal};

/// The tier of each switch, as the tree engine sees it: from the cables and where the hosts are.
///
/// ```
/// use ibfab_route::Tiers;
/// use ibfab_topo::{Generator, Shape};
///
/// let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// let tiers = Tiers::find(&fabric);
/// assert!(tiers.is_tree());
/// assert_eq!(fabric.switches().filter(|&switch| tiers.of(switch) == Some(2)).count(), 4);
/// # Ok::<(), ibfab_topo::GenerateError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiers {
    levels: Vec<i32>,
    is_tree: bool,
}

impl Tiers {
    /// Ranks the switches of `fabric`. Its LIDs play no part, and may be missing or wrong.
    pub fn find(fabric: &Fabric) -> Self {
        if is_too_wide(fabric) {
            return Self { levels: vec![0; fabric.switch_count()], is_tree: false };
        }
        // The engines overlook a port without a LID, and refuse two with the same.
        let mut numbered = fabric.clone();
        let mut lids = (1..=Lid::MAX_UNICAST.get()).map(Lid::new);
        for port in fabric.end_ports().map(Port::id) {
            numbered.set_lid(port, lids.next().unwrap_or(Lid::UNASSIGNED), Lmc::ZERO);
        }
        let graph = SwitchGraph::new(&numbered, &host_order(&numbered))
            .expect("no two ports have the same LID");
        let levels = Levels::find(&graph, &[], Vec::new());
        Self {
            levels: levels.all().to_vec(),
            is_tree: TreeShape::of(&levels, &Parts::of(&levels)).is_ok(),
        }
    }

    /// The tier of a switch: 0 for a leaf, 1 for those above it, and below 0 for one that hangs
    /// beneath a leaf. `None` for other nodes.
    pub fn of(&self, node: Node<'_>) -> Option<i32> {
        self.levels.get(node.id().index()).copied()
    }

    /// Whether the fabric can be routed as a tree. If not, its tiers mean little.
    pub fn is_tree(&self) -> bool {
        self.is_tree
    }
}

/// Ranking takes memory for each pair of switches, so a large mesh is known by cheaper signs: a
/// path longer than any tree has, or hosts on every one of thousands of switches.
fn is_too_wide(fabric: &Fabric) -> bool {
    const MOST_HOPS: u32 = 32;
    const MOST_LEAVES: usize = 2048;
    if fabric.switch_count() > MOST_LEAVES && fabric.switches().all(Node::has_hosts) {
        return true;
    }
    let count = fabric.switch_count();
    let neighbours = |switch| {
        let far_ends = fabric.node(NodeId::from_index(switch)).links().map(|(_, far)| far.node());
        far_ends.filter(|node| node.is_switch()).map(|node| node.id().index())
    };
    let islands = traversal::components(count, neighbours);
    let first_switches: Vec<_> = (0..count).filter(|&switch| islands[switch] == switch).collect();
    traversal::breadth_first(count, &first_switches, neighbours)
        .0
        .into_iter()
        .any(|hops| hops > MOST_HOPS)
}
