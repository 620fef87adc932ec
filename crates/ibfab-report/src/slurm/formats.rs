//! The file formats that schedulers read.

use std::collections::HashMap;
use std::fmt::{self, Display};

use ibfab_topo::HostList;

use super::{SwitchLine, TopologyConf, level_name, line_name};

/// Slurm pairs blocks at most so many times.
const MAX_DOUBLINGS: u32 = 15;
const LABEL_PREFIX: &str = "topology.ibfab";

impl Display for TopologyConf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# For TopologyPlugin=topology/tree. Written by ibfab report.")?;
        for (level, name, line) in self.lines() {
            let kind = if level == 0 { "Nodes" } else { "Switches" };
            writeln!(f, "\n# {}\nSwitchName={name} {kind}={}", line.comment(), line.list())?;
        }
        Ok(())
    }
}

impl<'a> TopologyConf<'a> {
    /// The file for the `topology/block` plugin of Slurm 23.11 and later. Each leaf of the tree is
    /// a block. Slurm pairs blocks in their order, so those beneath one switch follow each other.
    pub fn blocks(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(f, "# For TopologyPlugin=topology/block. Written by ibfab report.")?;
            for (number, (line, _)) in (1..).zip(self.leaves()) {
                writeln!(
                    f,
                    "\n# {}\nBlockName=block{number} Nodes={}",
                    line.comment(),
                    line.list()
                )?;
            }
            writeln!(f, "\nBlockSizes={}", self.block_sizes().join(","))
        })
    }

    /// The `topology.yaml` of Slurm 25.05 and later, with two topologies: `tree`, which is the
    /// cluster's default, and `block`, which a partition may choose.
    pub fn yaml(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(f, "# Slurm's topology.yaml. Written by ibfab report.\n---")?;
            writeln!(f, "- topology: tree\n  cluster_default: true\n  tree:\n    switches:")?;
            for (level, name, line) in self.lines() {
                let kind = if level == 0 { "nodes" } else { "children" };
                writeln!(f, "      - switch: {name}\n        {kind}: \"{}\"", line.list())?;
            }
            writeln!(f, "- topology: block\n  cluster_default: false\n  block:\n    block_sizes:")?;
            self.block_sizes().iter().try_for_each(|size| writeln!(f, "      - {size}"))?;
            writeln!(f, "    blocks:")?;
            (1..).zip(self.leaves()).try_for_each(|(number, (line, _))| {
                writeln!(f, "      - block: block{number}\n        nodes: \"{}\"", line.list())
            })
        })
    }

    /// A shell script that gives each Kubernetes node a label for each level of the tree, such as
    /// `topology.ibfab/leaf=leaf3`. Nodes with the same value are near each other.
    pub fn kubernetes_labels(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(
                f,
                "#!/bin/sh\n# Labels for topology-aware scheduling. Written by ibfab report."
            )?;
            for (line, path) in self.leaves() {
                for host in &line.children {
                    write!(f, "kubectl label --overwrite node {}", host.to_ascii_lowercase())?;
                    for (level, name) in path.iter().enumerate() {
                        write!(f, " {LABEL_PREFIX}/{}={name}", level_name(level))?;
                    }
                    writeln!(f)?;
                }
            }
            Ok(())
        })
    }

    /// Each line with its level and name, from the leaves up.
    fn lines(&self) -> impl Iterator<Item = (usize, String, &SwitchLine<'a>)> {
        self.levels.iter().enumerate().flat_map(|(level, lines)| {
            lines
                .iter()
                .enumerate()
                .map(move |(index, line)| (level, line_name(level, index), line))
        })
    }

    /// The leaves with the name of a line above them on each level, in the order of a walk down the
    /// tree. Of several lines, that with the most children counts: it has lost the fewest cables.
    fn leaves(&self) -> Vec<(&SwitchLine<'a>, Vec<String>)> {
        let mut parents = HashMap::<&str, (usize, usize)>::new();
        for (level, lines) in self.levels.iter().enumerate().skip(1).rev() {
            let mut by_size: Vec<_> = lines.iter().enumerate().rev().collect();
            by_size.sort_by_key(|(_, line)| line.children.len());
            for (index, line) in by_size {
                parents.extend(line.children.iter().map(|child| (&**child, (level, index))));
            }
        }
        let path = |index: usize| {
            let mut path = vec![(0, index)];
            for level in 1..self.levels.len() {
                let below = path[level - 1];
                let parent = parents.get(&*line_name(below.0, below.1)).filter(|it| it.0 == level);
                path.push(parent.copied().unwrap_or(below));
            }
            path
        };
        let mut leaves: Vec<_> =
            self.levels.iter().take(1).flatten().zip((0..).map(path)).collect();
        leaves.sort_by(|(_, one), (_, other)| one.iter().rev().cmp(other.iter().rev()));
        let names =
            |path: Vec<_>| path.into_iter().map(|(level, at)| line_name(level, at)).collect();
        leaves.into_iter().map(|(line, path)| (line, names(path))).collect()
    }

    /// No block may be smaller than the first size, and each further one doubles it.
    fn block_sizes(&self) -> Vec<String> {
        let leaves = self.levels.first().map_or(&[][..], Vec::as_slice);
        let smallest = leaves.iter().map(|line| line.children.len()).min().unwrap_or(1);
        let doublings = leaves.len().max(1).ilog2().min(MAX_DOUBLINGS);
        (0..=doublings).map(|doubling| (smallest << doubling).to_string()).collect()
    }
}

impl SwitchLine<'_> {
    fn list(&self) -> HostList {
        self.children.iter().collect()
    }

    fn comment(&self) -> String {
        match &*self.switches {
            [] => "No one switch: this lets a job span the fabric".to_owned(),
            [only] => only.to_string(),
            [first, rest @ ..] => format!("{first} and {} more", rest.len()),
        }
    }
}
