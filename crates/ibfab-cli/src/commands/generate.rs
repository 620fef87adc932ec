//! `ibfab gen`: prints a topology.

use std::process::ExitCode;

use ibfab::topo::{Damage, Director, Generator, LidCache, LidPolicy, Pod, Shape, Tier};
use ibfab::wire::LinkRate;

use crate::exit::{Failure, Outcome};
use crate::output;

/// Generate a topology of a well-known shape, in ibnetdiscover's format
#[derive(Debug, clap::Args)]
#[command(
    subcommand_value_name = "SHAPE",
    subcommand_help_heading = "Shapes",
    disable_help_subcommand = true,
    after_help = "Examples:
  ibfab gen leaf-spine --leaves 8 --spines 4 --hosts 16 > small.topo
  ibfab gen k-ary 16 --cut 0.02 --seed 3 --shuffle-ports > damaged.topo
  ibfab gen torus 4x4x4 --hosts 2 | ibfab route -"
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    shape: ShapeArguments,
    /// Remove this share, from 0 to 1, of the cables between switches. The fabric stays connected
    #[arg(long, global = true, value_name = "SHARE", default_value_t = 0.0, display_order = 20)]
    cut: f64,
    /// Miswire this many cables between switches, by moving one end to another switch
    #[arg(long, global = true, value_name = "N", default_value_t = 0, display_order = 20)]
    stray: usize,
    /// Damage the finished fabric: cables:0.02 removes 2% of the cables between switches, slow:0.05
    /// narrows 5% of them to 1x, and switches:0.1 removes 10% of the switches that have no hosts
    #[arg(
        long,
        global = true,
        value_name = "KIND:SHARE",
        value_delimiter = ',',
        display_order = 20
    )]
    damage: Vec<Damage>,
    /// The seed of every random choice
    #[arg(long, global = true, value_name = "N", default_value_t = 1, display_order = 21)]
    seed: u64,
    /// The width and speed of every link
    #[arg(long, global = true, default_value = "4xHDR", display_order = 22)]
    rate: LinkRate,
    /// Plug each switch's cables into its ports in a random order
    #[arg(long, global = true, display_order = 23)]
    shuffle_ports: bool,
    /// Assign GUIDs in a random order, as on delivered hardware
    #[arg(long, global = true, display_order = 24)]
    shuffle_guids: bool,
    /// Give every port a LID, as if a subnet manager had run
    #[arg(long, global = true, display_order = 25)]
    lids: bool,
}

#[derive(Debug, clap::Subcommand)]
enum ShapeArguments {
    /// Two tiers, with every leaf cabled to every spine
    LeafSpine(TwoTiers),
    /// The whole three-tier tree of K-port switches, with K^3/4 hosts
    #[command(alias = "kary")]
    KAry {
        /// Ports on each switch: an even number
        #[arg(value_name = "K")]
        radix: usize,
    },
    /// A generalised fat tree of any height
    #[command(
        after_help = "Example, the same as `k-ary 8`:\n  ibfab gen fat-tree --hosts 4 4:4 8:4"
    )]
    FatTree {
        /// One entry for each tier above the leaves, lowest first. CHILDREN is the number of
        /// switches below each switch of the tier, PARENTS the number of the tier's switches above
        /// each of those, and CABLES the number of cables between such a pair
        #[arg(required = true, value_name = "CHILDREN:PARENTS[:CABLES]", value_parser = tier)]
        tiers: Vec<Tier>,
        /// Hosts on each leaf
        #[arg(long)]
        hosts: usize,
    },
    /// A rail-optimised tree, in which each HCA of a server is cabled to a different leaf
    Rail {
        /// Groups of servers, each with a leaf for each rail
        #[arg(long, default_value_t = 1)]
        groups: usize,
        /// Servers in a group
        #[arg(long)]
        servers: usize,
        /// HCAs in each server
        #[arg(long, default_value_t = 8)]
        rails: usize,
        /// Switches above the leaves
        #[arg(long)]
        spines: usize,
        /// Cables between one leaf and one spine
        #[arg(long, default_value_t = 1)]
        cables: usize,
    },
    /// Leaves, or whole pods, under director switches
    #[command(
        after_help = "Example:\n  ibfab gen directors --leaves 32 --hosts 18 --uplinks 18 --cards 16 --storage-cards 2"
    )]
    Directors {
        /// Pods under the directors
        #[arg(long, default_value_t = 1)]
        pods: usize,
        /// Switches with hosts in each pod
        #[arg(long)]
        leaves: usize,
        /// Spines in each pod. With none, its leaves are cabled to the directors
        #[arg(long, default_value_t = 0)]
        spines: usize,
        /// Hosts on each leaf
        #[arg(long)]
        hosts: usize,
        /// Cables to the directors from each spine, or else from each leaf
        #[arg(long)]
        uplinks: usize,
        /// Director switches
        #[arg(long, default_value_t = 2)]
        directors: usize,
        /// Line cards in each director that take those uplinks
        #[arg(long)]
        cards: usize,
        /// Further line cards in each director, each with as many hosts as a leaf
        #[arg(long, default_value_t = 0)]
        storage_cards: usize,
        /// Spines in each director
        #[arg(long, default_value_t = 9)]
        director_spines: usize,
        /// Links between one line card and one of those spines
        #[arg(long, default_value_t = 2)]
        cables: usize,
    },
    /// A three-tier tree whose pods have different numbers of leaves
    Pods {
        /// The leaves of each pod, such as 16,16,6
        #[arg(required = true, value_name = "LEAVES", value_delimiter = ',')]
        leaves: Vec<usize>,
        /// Spines in each pod
        #[arg(long)]
        spines: usize,
        /// Hosts on each leaf
        #[arg(long)]
        hosts: usize,
        /// Cables from each spine to the cores
        #[arg(long)]
        uplinks: usize,
    },
    /// Two-tier trees that are joined spine to spine, or a dragonfly+
    #[command(alias = "dragonfly-plus")]
    Islands {
        /// The number of trees
        #[arg(value_name = "COUNT")]
        islands: usize,
        #[command(flatten)]
        tree: TwoTiers,
        /// Cables between any two trees
        #[arg(long)]
        global_cables: usize,
    },
    /// A grid of switches that wraps around along each axis
    Torus(Grid),
    /// A grid in which each switch is cabled to all others in line with it along each axis
    Hyperx(Grid),
    /// Groups of switches, all cabled to each other, with one cable between any two groups
    Dragonfly {
        /// Switches in a group
        #[arg(long)]
        group_size: usize,
        /// Cables from each switch to other groups
        #[arg(long)]
        global_cables: usize,
        /// Hosts on each switch
        #[arg(long, default_value_t = 1)]
        hosts: usize,
    },
    /// A Slim Fly of 2Q^2 switches, with at most two hops between any two
    #[command(alias = "slimfly")]
    SlimFly {
        /// A prime or a power of one, such as 5, 7, 8 or 9
        #[arg(value_name = "Q")]
        order: usize,
        /// Hosts on each switch
        #[arg(long, default_value_t = 1)]
        hosts: usize,
    },
    /// A connected random graph
    Random {
        /// Switches in all
        #[arg(long)]
        switches: usize,
        /// Cables from each switch to others
        #[arg(long)]
        degree: usize,
        /// Hosts on each switch
        #[arg(long, default_value_t = 1)]
        hosts: usize,
    },
}

#[derive(Debug, clap::Args)]
struct Grid {
    /// Switches along each axis, such as 4x4x8
    #[arg(required = true, value_name = "SIZES", value_delimiter = 'x')]
    dimensions: Vec<usize>,
    /// Hosts on each switch
    #[arg(long, default_value_t = 1)]
    hosts: usize,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let generator = Generator::new(arguments.shape.into())
        .with_cut(arguments.cut)
        .with_strays(arguments.stray)
        .with_seed(arguments.seed)
        .with_rate(arguments.rate)
        .with_shuffled_ports(arguments.shuffle_ports)
        .with_shuffled_guids(arguments.shuffle_guids);
    let mut fabric = generator.generate().map_err(Failure::bad_input)?;
    for damage in arguments.damage {
        fabric = damage.apply(&fabric, arguments.seed).map_err(Failure::bad_input)?;
    }
    if arguments.lids {
        LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
    }
    output::print(|out| write!(out, "{}", fabric.ibnetdiscover()))?;
    Ok(ExitCode::SUCCESS)
}

fn tier(text: &str) -> Result<Tier, &'static str> {
    let numbers: Result<Vec<usize>, _> = text.split(':').map(str::parse).collect();
    match numbers.as_deref() {
        Ok(&[children, parents]) => Ok(Tier { children, parents, cables_per_pair: 1 }),
        Ok(&[children, parents, cables_per_pair]) => {
            Ok(Tier { children, parents, cables_per_pair })
        }
        _ => Err("expected two or three numbers, such as 16:8 or 16:4:2"),
    }
}

#[derive(Debug, clap::Args)]
struct TwoTiers {
    /// Switches with hosts in a tree
    #[arg(long)]
    leaves: usize,
    /// Spine switches above those leaves
    #[arg(long)]
    spines: usize,
    /// Hosts on each leaf
    #[arg(long)]
    hosts: usize,
    /// Cables between one leaf and one spine
    #[arg(long, default_value_t = 1)]
    cables: usize,
}

impl From<ShapeArguments> for Shape {
    fn from(arguments: ShapeArguments) -> Self {
        use ShapeArguments::*;
        match arguments {
            LeafSpine(TwoTiers { leaves, spines, hosts, cables }) => {
                Self::LeafSpine { leaves, spines, hosts_per_leaf: hosts, cables_per_pair: cables }
            }
            KAry { radix } => Self::KAry { radix },
            FatTree { tiers, hosts } => Self::FatTree { hosts_per_leaf: hosts, tiers },
            Rail { groups, servers, rails, spines, cables } => Self::Rail {
                groups,
                servers_per_group: servers,
                rails,
                spines,
                cables_per_pair: cables,
            },
            Directors {
                pods,
                leaves,
                spines,
                hosts,
                uplinks,
                directors,
                cards,
                storage_cards,
                director_spines,
                cables,
            } => Self::Directors {
                pods,
                pod: Pod { leaves, spines, hosts_per_leaf: hosts, cables_per_pair: 1 },
                uplinks,
                directors,
                director: Director {
                    cards,
                    storage_cards,
                    spines: director_spines,
                    cables_per_pair: cables,
                },
            },
            Pods { leaves, spines, hosts, uplinks } => {
                Self::Pods { leaves, spines, hosts_per_leaf: hosts, cores_per_spine: uplinks }
            }
            Islands {
                islands,
                tree: TwoTiers { leaves, spines, hosts, cables },
                global_cables,
            } => Self::Islands {
                islands,
                island: Pod { leaves, spines, hosts_per_leaf: hosts, cables_per_pair: cables },
                cables_per_pair: global_cables,
            },
            Torus(Grid { dimensions, hosts }) => {
                Self::Torus { dimensions, hosts_per_switch: hosts }
            }
            Hyperx(Grid { dimensions, hosts }) => {
                Self::HyperX { dimensions, hosts_per_switch: hosts }
            }
            Dragonfly { group_size, global_cables, hosts } => Self::Dragonfly {
                switches_per_group: group_size,
                global_cables,
                hosts_per_switch: hosts,
            },
            SlimFly { order, hosts } => Self::SlimFly { order, hosts_per_switch: hosts },
            Random { switches, degree, hosts } => {
                Self::Random { switches, degree, hosts_per_switch: hosts }
            }
        }
    }
}
