//! The shapes that can be generated.

use fastrand::Rng;

use super::blueprint::Blueprint;
use super::{Director, GenerateError, Pod, Tier, meshes, require, sites, slim_fly, trees};

/// A shape of fabric and its sizes, for a [`Generator`](crate::Generator).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// Two tiers, with every leaf cabled to every spine.
    LeafSpine {
        /// Switches with hosts.
        leaves: usize,
        /// Switches above them.
        spines: usize,
        /// Hosts on each leaf.
        hosts_per_leaf: usize,
        /// Cables between one leaf and one spine.
        cables_per_pair: usize,
    },
    /// The whole three-tier tree of k-port switches: k^3/4 hosts and 5k^2/4 switches.
    KAry {
        /// The number k, which is even.
        radix: usize,
    },
    /// A generalised fat tree of any height.
    FatTree {
        /// Hosts on each leaf.
        hosts_per_leaf: usize,
        /// The tiers above the leaves, lowest first.
        tiers: Vec<Tier>,
    },
    /// A rail-optimised tree. Each group of servers has a leaf for each rail, and each server an
    /// adapter on each of those leaves. Every leaf is cabled to every spine.
    Rail {
        /// Groups of servers.
        groups: usize,
        /// Servers in a group, which is also the number of adapters on a leaf.
        servers_per_group: usize,
        /// Adapters in a server, usually 8.
        rails: usize,
        /// Switches above the leaves.
        spines: usize,
        /// Cables between one leaf and one spine.
        cables_per_pair: usize,
    },
    /// Leaves, or whole pods, under director switches.
    Directors {
        /// How many pods there are.
        pods: usize,
        /// Each of them.
        pod: Pod,
        /// Cables from each of a pod's highest switches, dealt to the directors' cards in turn.
        uplinks: usize,
        /// How many directors there are.
        directors: usize,
        /// Each of them.
        director: Director,
    },
    /// A three-tier tree whose pods have different numbers of leaves.
    Pods {
        /// The leaves of each pod.
        leaves: Vec<usize>,
        /// Spines in each pod.
        spines: usize,
        /// Hosts on each leaf.
        hosts_per_leaf: usize,
        /// Switches above each spine, which it shares with one spine of every other pod.
        cores_per_spine: usize,
    },
    /// Trees that are joined spine to spine. With many small ones, this is a dragonfly+.
    Islands {
        /// How many trees there are.
        islands: usize,
        /// Each of them.
        island: Pod,
        /// Cables between any two of them, dealt to their spines in turn.
        cables_per_pair: usize,
    },
    /// A grid whose every line is a ring.
    Torus {
        /// Switches along each axis.
        dimensions: Vec<usize>,
        /// Hosts on each switch.
        hosts_per_switch: usize,
    },
    /// A grid in which each switch is cabled to all others on each of its lines.
    HyperX {
        /// Switches along each axis.
        dimensions: Vec<usize>,
        /// Hosts on each switch.
        hosts_per_switch: usize,
    },
    /// Groups of switches, all cabled to each other, with one cable between any two groups.
    Dragonfly {
        /// Switches in a group.
        switches_per_group: usize,
        /// Cables from each switch to other groups.
        global_cables: usize,
        /// Hosts on each switch.
        hosts_per_switch: usize,
    },
    /// A connected graph of random rings. Two switches may share several cables.
    Random {
        /// Switches in all.
        switches: usize,
        /// Cables from each switch to others. If both numbers are odd, one switch has one fewer.
        degree: usize,
        /// Hosts on each switch.
        hosts_per_switch: usize,
    },
    /// A Slim Fly: 2q^2 switches with about 3q/2 cables each, and at most two hops between any two.
    SlimFly {
        /// The number q, which is a prime or a power of one, and 3 or more.
        order: usize,
        /// Hosts on each switch.
        hosts_per_switch: usize,
    },
}

impl Shape {
    pub(super) fn draw(&self, plan: &mut Blueprint, rng: &mut Rng) -> Result<(), GenerateError> {
        let tier = |children, parents, cables_per_pair| Tier { children, parents, cables_per_pair };
        match *self {
            Self::LeafSpine { leaves, spines, hosts_per_leaf, cables_per_pair } => {
                trees::fat_tree(plan, hosts_per_leaf, &[tier(leaves, spines, cables_per_pair)])
            }
            Self::KAry { radix } => {
                require(radix >= 2 && radix % 2 == 0, "the radix must be even, and 2 or more")?;
                let half = radix / 2;
                trees::fat_tree(plan, half, &[tier(half, half, 1), tier(radix, half, 1)])
            }
            Self::FatTree { hosts_per_leaf, ref tiers } => {
                trees::fat_tree(plan, hosts_per_leaf, tiers)
            }
            Self::Rail { groups, servers_per_group, rails, spines, cables_per_pair } => {
                let spines = tier(groups.saturating_mul(rails), spines, cables_per_pair);
                trees::rail_tree(plan, servers_per_group, rails, spines)
            }
            Self::Directors { pods, pod, uplinks, directors, director } => {
                sites::under_directors(plan, (pods, pod), uplinks, (directors, director))
            }
            Self::Pods { ref leaves, spines, hosts_per_leaf, cores_per_spine } => {
                let pod = Pod { leaves: 0, spines, hosts_per_leaf, cables_per_pair: 1 };
                sites::uneven_pods(plan, leaves, pod, cores_per_spine)
            }
            Self::Islands { islands, island, cables_per_pair } => {
                sites::islands(plan, islands, island, cables_per_pair)
            }
            Self::Torus { ref dimensions, hosts_per_switch } => {
                meshes::torus(plan, dimensions, hosts_per_switch)
            }
            Self::HyperX { ref dimensions, hosts_per_switch } => {
                meshes::hyperx(plan, dimensions, hosts_per_switch)
            }
            Self::Dragonfly { switches_per_group, global_cables, hosts_per_switch } => {
                meshes::dragonfly(plan, switches_per_group, global_cables, hosts_per_switch)
            }
            Self::SlimFly { order, hosts_per_switch } => {
                slim_fly::slim_fly(plan, order, hosts_per_switch)
            }
            Self::Random { switches, degree, hosts_per_switch } => {
                meshes::random(plan, switches, degree, hosts_per_switch, rng)
            }
        }
    }
}
