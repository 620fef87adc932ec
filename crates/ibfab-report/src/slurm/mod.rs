//! The fabric for a scheduler, which then places a job on as few switches as it can: Slurm's tree,
//! block and YAML forms, and labels for Kubernetes.
//!
//! ```
//! use ibfab_report::slurm::TopologyConf;
//! use ibfab_topo::{Generator, Shape};
//!
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let conf = TopologyConf::new(&fabric).to_string();
//! assert!(conf.contains("SwitchName=leaf1 Nodes=node[01-02]"));
//! assert!(conf.contains("Switches=leaf[1-2]"));
//! assert!(TopologyConf::new(&fabric).blocks().to_string().contains("BlockSizes=2,4,8,16"));
//! # Ok::<(), ibfab_topo::GenerateError>(())
//! ```

mod formats;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use ibfab_route::Tiers;
use ibfab_text::natural_cmp;
use ibfab_topo::{Cluster, Fabric, HostList, Node, Port, Server};

/// The file for Slurm's `topology/tree` plugin. It displays as the file's text.
///
/// Switches with the same children are one line, since Slurm gains nothing from more. In a fabric
/// that is no tree, all switches hang beneath one root.
#[doc(alias("topology.conf", "slurmibtopology", "ib2slurm"))]
#[derive(Clone, Debug)]
pub struct TopologyConf<'a> {
    /// The leaves, and then each level above them.
    levels: Vec<Vec<SwitchLine<'a>>>,
    unnamed: Vec<Node<'a>>,
    absent: Vec<String>,
}

#[derive(Clone, Debug)]
struct SwitchLine<'a> {
    children: Vec<String>,
    switches: Vec<Node<'a>>,
}

impl<'a> TopologyConf<'a> {
    /// Has every [server](Cluster::servers) of the fabric.
    pub fn new(fabric: &'a Fabric) -> Self {
        let cluster = Cluster::new(fabric);
        let hosts = hosts_by_switch(&cluster, cluster.servers().iter().map(Server::name));
        Self { unnamed: cluster.unnamed().to_vec(), ..Self::with_leaves(fabric, &hosts) }
    }

    /// Has only the hosts of a list, such as those that Slurm manages, spelled as they are there.
    pub fn for_hosts(fabric: &'a Fabric, list: &HostList) -> Self {
        let (cluster, mut seen) = (Cluster::new(fabric), HashSet::new());
        let names = list.names().iter().map(|name| name.split(' ').next().unwrap_or(name));
        let (names, absent): (Vec<_>, Vec<_>) =
            names.partition(|it| cluster.server_named(it).is_some());
        let is_new = |name: &&str| seen.insert(cluster.server_named(name).map(Server::name));
        let hosts = hosts_by_switch(&cluster, names.into_iter().filter(is_new));
        Self {
            absent: absent.into_iter().map(str::to_owned).collect(),
            ..Self::with_leaves(fabric, &hosts)
        }
    }

    fn with_leaves(fabric: &'a Fabric, hosts: &[Vec<String>]) -> Self {
        let mut conf = Self { levels: Vec::new(), unnamed: Vec::new(), absent: Vec::new() };
        let neighbours = |switch: Node<'a>| switch.links().map(|(_, far)| far.node());

        // For each switch, the name of the highest line that stands for it.
        let mut names = vec![None; fabric.switch_count()];
        conf.add_level(fabric.switches(), &mut names, |switch, _| {
            hosts[switch.id().index()].clone()
        });

        let tiers = Tiers::find(fabric);
        let heights = || fabric.switches().filter_map(|switch| tiers.of(switch));
        let (Some(lowest), Some(highest)) = (heights().min(), heights().max()) else { return conf };
        for tier in (lowest + 1..=highest).filter(|_| tiers.is_tree()) {
            let switches = fabric.switches().filter(|&switch| tiers.of(switch) == Some(tier));
            // A line lists hosts or switches, never both, so a spine's own hosts are a leaf of it.
            conf.add_level(switches, &mut names, |switch, names| {
                let below = neighbours(switch).filter(|&it| tiers.of(it).is_some_and(|t| t < tier));
                let name = |node: Node<'_>| names[node.id().index()].clone();
                let children: Vec<_> = below.filter_map(name).collect();
                let own = name(switch).filter(|_| !children.is_empty());
                children.into_iter().chain(own).collect()
            });
        }
        conf.add_root();
        conf
    }

    /// The [listed](Self::for_hosts) hosts that were left out because the fabric lacks them.
    pub fn absent(&self) -> &[String] {
        &self.absent
    }

    /// The adapters that were left out because their descriptions name no host.
    pub fn unnamed(&self) -> &[Node<'a>] {
        &self.unnamed
    }

    /// Whether no host at all has a name, so that Slurm would refuse the file.
    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    fn add_level(
        &mut self,
        switches: impl Iterator<Item = Node<'a>>,
        names: &mut [Option<String>],
        children_of: impl Fn(Node<'a>, &[Option<String>]) -> Vec<String>,
    ) {
        let mut alike = HashMap::<_, Vec<_>>::new();
        for switch in switches {
            let mut children = children_of(switch, names);
            children.sort_by(|one, other| natural_cmp(one, other));
            children.dedup();
            if !children.is_empty() {
                alike.entry(children).or_default().push(switch);
            }
        }
        let mut lines: Vec<_> = alike
            .into_iter()
            .map(|(children, switches)| SwitchLine { children, switches })
            .collect();
        if !self.levels.is_empty() {
            lines = without_damaged_copies(lines);
        }
        lines.sort_by(|one, other| {
            let order = natural_cmp(&one.children[0], &other.children[0]);
            order.then_with(|| one.switches[0].id().cmp(&other.switches[0].id()))
        });
        for (index, line) in lines.iter().enumerate() {
            for switch in &line.switches {
                names[switch.id().index()] = Some(line_name(self.levels.len(), index));
            }
        }
        self.levels.extend((!lines.is_empty()).then_some(lines));
    }

    /// Slurm runs a job only beneath one switch, so one must have every leaf beneath it.
    fn add_root(&mut self) {
        let mut leaves_of = HashMap::<String, Vec<usize>>::new();
        let mut tops = Vec::new();
        for (level, lines) in self.levels.iter().enumerate() {
            for (index, line) in lines.iter().enumerate() {
                let mut leaves = vec![index];
                if level > 0 {
                    leaves = line.children.iter().flat_map(|it| &leaves_of[it]).copied().collect();
                    leaves.sort_unstable();
                    leaves.dedup();
                }
                if leaves.len() == self.levels[0].len() {
                    return;
                }
                leaves_of.insert(line_name(level, index), leaves);
                tops.push(line_name(level, index));
            }
        }
        let lines = self.levels.iter().skip(1).flatten();
        lines.flat_map(|line| &line.children).for_each(|child| _ = leaves_of.remove(child));
        tops.retain(|name| leaves_of.contains_key(name));
        if !tops.is_empty() {
            self.levels.push(vec![SwitchLine { children: tops, switches: Vec::new() }]);
        }
    }
}

/// A switch that has most of another's children, and no others, has only lost a cable.
fn without_damaged_copies(mut lines: Vec<SwitchLine<'_>>) -> Vec<SwitchLine<'_>> {
    lines.sort_by_key(|line| (Reverse(line.children.len()), line.switches[0].id()));
    let (mut kept, mut parents) =
        (Vec::<SwitchLine<'_>>::new(), HashMap::<String, Vec<usize>>::new());
    for line in lines {
        let is_above = |child, index| parents.get(child).is_some_and(|it| it.contains(index));
        let whole = parents.get(&line.children[0]).into_iter().flatten().find(|&index| {
            2 * line.children.len() > kept[*index].children.len()
                && line.children.iter().all(|child| is_above(child, index))
        });
        if let Some(&index) = whole {
            kept[index].switches.extend(line.switches);
        } else {
            line.children
                .iter()
                .for_each(|it| parents.entry(it.clone()).or_default().push(kept.len()));
            kept.push(line);
        }
    }
    kept
}

fn level_name(level: usize) -> String {
    ["leaf", "spine", "core"].get(level).map_or(format!("tier{}", level + 1), |&it| it.to_owned())
}

fn line_name(level: usize, index: usize) -> String {
    format!("{}{}{}", level_name(level), if level > 2 { "-" } else { "" }, index + 1)
}

/// The hosts that count as each switch's own. A server is on one leaf, and the leaves of a group
/// have the same hosts, so that a cable that is missing or crossed changes nothing.
fn hosts_by_switch<'a>(
    cluster: &Cluster<'_>,
    servers: impl Iterator<Item = &'a str>,
) -> Vec<Vec<String>> {
    let mut hosts = vec![Vec::new(); cluster.fabric().switch_count()];
    for (name, server) in servers.filter_map(|name| Some((name, cluster.server_named(name)?))) {
        let leaves =
            server.ports().filter_map(Port::peer).map(Port::node).filter(|it| it.is_switch());
        let mut leaves: Vec<_> = leaves.collect();
        leaves.sort_by_key(|leaf| Reverse(leaf.id()));
        let Some(&[leaf, ..]) = leaves.chunk_by(PartialEq::eq).max_by_key(|it| it.len()) else {
            continue;
        };
        let homes = match server.group().or(cluster.group_of(leaf)) {
            Some(group) => cluster.groups()[group].leaves(),
            None => &[Some(leaf)],
        };
        homes.iter().flatten().for_each(|it| hosts[it.id().index()].push(name.to_owned()));
    }
    hosts
}
