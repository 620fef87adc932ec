//! Nodes and ports by the names that people use.

use ibfab_text::{Quoted, decode, numbered_lines};
use ibfab_wire::{Gid, Guid, Lid, PortNum};

use crate::{Fabric, Node, NodeLabel, Port};

/// Why a name does not lead to one node, port or cable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FindError {
    /// The fabric has no nodes.
    #[error("the fabric has no nodes")]
    Empty,
    /// No node has the name.
    #[error("no node has the id, description or GUID {0:?}")]
    Unknown(String),
    /// No port has the LID.
    #[error("no port has LID {0}")]
    UnknownLid(Lid),
    /// Several nodes have the name, or several ports the LID.
    #[error("{count} nodes answer to {name:?}: {}. Give the GUID or whole description of one", choices.join("; "))]
    #[non_exhaustive]
    Ambiguous {
        /// The name that was given.
        name: String,
        /// How many have it.
        count: usize,
        /// The first two of them.
        examples: [NodeLabel; 2],
        /// The first few, each with its GUID and where it is plugged in, safe for a terminal.
        choices: Vec<String>,
    },
    /// The node lacks the port.
    #[error("{node} has no port {port}")]
    #[non_exhaustive]
    NoSuchPort {
        /// The node.
        node: NodeLabel,
        /// The port that was named.
        port: PortNum,
    },
    /// A cable was wanted, and the port has none.
    #[error("{} has no cable", Quoted(name))]
    #[non_exhaustive]
    NoCable {
        /// The name that was given.
        name: String,
    },
    /// A cable was wanted, and the name is of a node with several.
    #[error("{} has {cables} cables: name one as NODE[PORT]", Quoted(name))]
    #[non_exhaustive]
    SeveralCables {
        /// The name that was given.
        name: String,
        /// How many cables the node has.
        cables: usize,
    },
    /// A host was wanted, and the name is of a switch.
    #[error("{} is a switch, not a host", Quoted(name))]
    #[non_exhaustive]
    NotAHost {
        /// The name that was given.
        name: String,
    },
}

/// A line of a list of hosts names none.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct HostListError {
    /// The line, counting from 1.
    pub line: usize,
    /// What is wrong with its name.
    pub cause: FindError,
}

impl Fabric {
    /// The node with this id in the topology file, description, host name or GUID.
    ///
    /// # Errors
    /// If there is none, or several.
    pub fn find_node(&self, name: &str) -> Result<Node<'_>, FindError> {
        let by_guid = || {
            let guid = name.parse::<Guid>().ok()?;
            self.node_by_guid(guid).or_else(|| self.port_by_guid(guid).map(Port::node))
        };
        let named = only(name, &self.nodes_named(name), |node| node)?;
        named.or_else(by_guid).ok_or_else(|| FindError::Unknown(name.to_owned()))
    }

    /// The port that a person means by `name`.
    ///
    /// | Name | Port |
    /// |---|---|
    /// | `17`, `0x11`, `lid:17` | The one with this LID |
    /// | `0x0002c90300a1b2c3`, `fe80::2:c903:a1:b2c3` | The one with this GUID or GID |
    /// | Whatever [`find_node`](Self::find_node) takes | Its [usual port](Node::usual_port) |
    /// | Any of those, then `[3]` | Port 3 of that node |
    /// | Any of those, then `[1/12/2]` | The port with that [panel label](Port::panel_label) |
    ///
    /// A node whose name is a number goes before the LID, which `lid:` then still reaches.
    ///
    /// ```
    /// use ibfab_topo::read;
    ///
    /// let fabric = read(b"Switch 8 \"leaf\"\n[5] \"node1\"[1]\nHca 1 \"node1\"\n[1] \"leaf\"[5]")?.fabric;
    /// assert_eq!(fabric.find_port("node1")?.peer(), Some(fabric.find_port("leaf[5]")?));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such port, or several.
    pub fn find_port(&self, name: &str) -> Result<Port<'_>, FindError> {
        let split = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        match (self.find_end_port(name), split) {
            // A description may itself end in brackets, so the whole name goes first.
            (Err(FindError::Unknown(_)), Some((node, port))) => {
                let node = self.find_end_port(node)?.node();
                let Ok(port) = port.parse() else {
                    return node.port_labelled(port).ok_or_else(|| FindError::Unknown(name.into()));
                };
                let missing = || FindError::NoSuchPort { node: node.label(), port };
                node.port(port).ok_or_else(missing)
            }
            (found, _) => found,
        }
    }

    /// As [`find_port`](Self::find_port), but an adapter with several cables does not stand for
    /// its first. Use it where the answer, or the harm, depends on which port is meant.
    ///
    /// # Errors
    /// If there is no such port, or several.
    pub fn find_only_port(&self, name: &str) -> Result<Port<'_>, FindError> {
        let port = self.find_port(name)?;
        let (node, cables) = (port.node(), port.node().links().count());
        let is_whole_node = || {
            let is_node_guid = |guid| node.guid() == guid && port.guid() != guid;
            !self.nodes_named(name).is_empty() || name.parse().is_ok_and(is_node_guid)
        };
        if !node.is_switch() && cables > 1 && is_whole_node() {
            return Err(FindError::SeveralCables { name: name.to_owned(), cables });
        }
        Ok(port)
    }

    /// As [`find_port`](Self::find_port), for a port with a cable. A node alone must have only one.
    ///
    /// # Errors
    /// Unless exactly one cabled port fits.
    pub fn find_cabled_port(&self, name: &str) -> Result<Port<'_>, FindError> {
        let port = self.find_only_port(name)?;
        let node = port.node();
        let cabled: Vec<_> = node.links().map(|(port, _)| port).collect();
        let is_whole_switch = node.is_switch() && port == node.usual_port();
        let is_whole_node = || is_whole_switch || !self.nodes_named(name).is_empty();
        match cabled[..] {
            [only] if is_whole_switch => Ok(only),
            [_, _, ..] if is_whole_node() => {
                Err(FindError::SeveralCables { name: name.to_owned(), cables: cabled.len() })
            }
            _ if cabled.contains(&port) => Ok(port),
            _ => Err(FindError::NoCable { name: name.to_owned() }),
        }
    }

    /// As [`find_cabled_port`](Self::find_cabled_port), for one of the [`host_ports`](Self::host_ports).
    ///
    /// # Errors
    /// Unless exactly one cabled port of a host fits.
    pub fn find_host_port(&self, name: &str) -> Result<Port<'_>, FindError> {
        if self.find_port(name)?.node().is_switch() {
            return Err(FindError::NotAHost { name: name.to_owned() });
        }
        self.find_cabled_port(name)
    }

    /// The [host ports](Self::find_host_port) in a list with one name on each line. Blank lines and
    /// those that start with `#` are skipped.
    ///
    /// # Errors
    /// At the first name that is not a host's.
    pub fn find_host_ports(&self, list: &[u8]) -> Result<Vec<Port<'_>>, HostListError> {
        let text = decode(list);
        let names = numbered_lines(&text).filter(|(_, name)| !name.starts_with('#'));
        let find =
            |(line, name)| self.find_host_port(name).map_err(|cause| HostListError { line, cause });
        names.map(find).collect()
    }

    /// The end port that [`find_port`](Self::find_port) leads to, and the LID to reach it by: the one
    /// that `name` gives, since each of several has its own path, or else its first.
    ///
    /// # Errors
    /// If there is no such node or port.
    pub fn find_address(&self, name: &str) -> Result<(Port<'_>, Option<Lid>), FindError> {
        let port = self.find_port(name)?.end_port();
        Ok((port, port.lids().find(|&lid| Some(lid) == parse_lid(name)).or(port.lid())))
    }

    fn find_end_port(&self, name: &str) -> Result<Port<'_>, FindError> {
        if let Some(node) = only(name, &self.nodes_named(name), |node| node)? {
            return Ok(node.usual_port());
        }
        let by_guid = |guid| {
            self.port_by_guid(guid).or_else(|| self.node_by_guid(guid).map(Node::usual_port))
        };
        let lid = parse_lid(name);
        let owners: Vec<_> = lid.into_iter().flat_map(|lid| self.ports_by_lid(lid)).collect();
        only(name, &owners, Port::node)?
            .or_else(|| by_guid(name.parse().ok()?))
            .or_else(|| by_guid(name.parse::<Gid>().ok()?.guid()))
            .ok_or_else(|| lid.map_or(FindError::Unknown(name.to_owned()), FindError::UnknownLid))
    }
}

impl<'a> Node<'a> {
    /// The port that the node alone stands for: a switch's port 0, or the first with a cable.
    pub fn usual_port(self) -> Port<'a> {
        self.links().next().map_or(self.first_port(), |(port, _)| port.end_port())
    }
}

/// A GUID with leading zeros may have a value as small as a LID's, but is longer.
fn parse_lid(name: &str) -> Option<Lid> {
    let digits = name.strip_prefix("lid:").unwrap_or(name);
    digits.parse().ok().filter(|_| digits.len() <= "0xffff".len())
}

/// Enough for the adapters of one server.
const MOST_CHOICES: usize = 8;

fn choices<'a>(nodes: impl ExactSizeIterator<Item = Node<'a>>) -> Vec<String> {
    let more = nodes.len().saturating_sub(MOST_CHOICES);
    let describe = |node: Node<'_>| match node.links().next().filter(|_| !node.is_switch()) {
        Some((_, far)) => {
            format!("{node} on {} port {}", Quoted(far.node().description()), far.number())
        }
        None => node.to_string(),
    };
    let more = (more > 0).then(|| format!("and {more} more"));
    nodes.take(MOST_CHOICES).map(describe).chain(more).collect()
}

fn only<'a, T: Copy>(
    name: &str,
    found: &[T],
    node_of: impl Fn(T) -> Node<'a>,
) -> Result<Option<T>, FindError> {
    match found {
        [first, second, ..] => Err(FindError::Ambiguous {
            name: name.to_owned(),
            count: found.len(),
            examples: [*first, *second].map(|it| node_of(it).label()),
            choices: choices(found.iter().copied().map(&node_of)),
        }),
        _ => Ok(found.first().copied()),
    }
}
