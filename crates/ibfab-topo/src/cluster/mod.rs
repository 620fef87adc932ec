//! Which adapters make up a server, and which rail each belongs on.

mod groups;
pub(crate) mod names;
mod naming;
mod rails;
mod servers;
pub(crate) mod tally;
mod ungrouped;

use std::collections::HashMap;

use self::naming::Label;
use self::tally::tally;
use crate::{Fabric, Node, Port};

/// A fabric as servers and rails.
///
/// Adapters are in one server if their descriptions begin with the same host name. One without a
/// name joins the server whose system GUID it has, or in whose place it is cabled. Servers that
/// share their leaves form a [`Group`], and each of those leaves is a rail. What most servers of a
/// group do says where each adapter belongs.
///
/// ```
/// use ibfab_topo::{Cluster, Generator, Shape};
///
/// let shape =
///     Shape::Rail { groups: 2, servers_per_group: 4, rails: 8, spines: 2, cables_per_pair: 2 };
/// let fabric = Generator::new(shape).generate()?;
/// let cluster = Cluster::new(&fabric);
/// assert_eq!((cluster.servers().len(), cluster.groups().len(), cluster.rail_count()), (8, 2, 8));
///
/// let slot = cluster.server_named("node5").unwrap().slots()[3];
/// assert_eq!((slot.device, slot.rail), (Some("hca3"), Some(3)));
/// assert_eq!(slot.leaf.unwrap().description(), "leaf12");
/// # Ok::<(), ibfab_topo::GenerateError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cluster<'a> {
    fabric: &'a Fabric,
    servers: Vec<Server<'a>>,
    groups: Vec<Group<'a>>,
    unnamed: Vec<Node<'a>>,
    rail_count: usize,
    /// By node.
    server_of: Vec<Option<usize>>,
    /// By switch: its group, and its place among that group's leaves.
    leaf_of: Vec<Option<(usize, usize)>>,
    /// By host name in lower case.
    by_name: HashMap<String, usize>,
}

/// A host with a name, and its adapters.
#[derive(Clone, Debug)]
pub struct Server<'a> {
    name: &'a str,
    /// In the order of their labels.
    ports: Vec<Port<'a>>,
    slots: Vec<Slot<'a>>,
    group: Option<usize>,
    has_duplicate_names: bool,
}

/// One cable that a [`Server`] has or should have, and where it belongs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot<'a> {
    /// The adapter's port, or `None` if servers like this one have it and this one does not.
    pub port: Option<Port<'a>>,
    /// The adapter's name in its host, such as `mlx5_0`, if that is known.
    pub device: Option<&'a str>,
    /// The rail that it belongs on, counted from 0.
    pub rail: Option<usize>,
    /// The switch that it belongs on, if the other servers show that.
    pub leaf: Option<Node<'a>>,
    /// The port that it belongs on, where each server has the same port number on every leaf.
    pub socket: Option<Port<'a>>,
}

/// Servers that share their leaves, with adapters on each: a scalable unit.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    leaves: Vec<Option<Node<'a>>>,
    servers: Vec<usize>,
}

impl<'a> Cluster<'a> {
    /// Finds the servers and rails of `fabric`, in time that is linear in its size.
    pub fn new(fabric: &'a Fabric) -> Self {
        let (mut servers, mut unnamed) = servers::gather(fabric);
        let mut groups = groups::find(fabric, &mut servers);
        rails::assign_rails(fabric, &mut groups, &mut servers, &unnamed);
        ungrouped::infer_slots(&mut servers);

        let mut server_of = vec![None; fabric.node_count()];
        for (index, server) in servers.iter().enumerate() {
            server.ports().for_each(|port| server_of[port.node().id().index()] = Some(index));
        }
        unnamed.retain(|node| server_of[node.id().index()].is_none());
        let mut leaf_of = vec![None; fabric.switch_count()];
        for (index, group) in groups.iter().enumerate() {
            for (rail, leaf) in group.leaves.iter().enumerate() {
                leaf.iter().for_each(|leaf| leaf_of[leaf.id().index()] = Some((index, rail)));
            }
        }
        let rail_count = rail_count(&groups, &servers);
        for server in &mut servers {
            if server.group.is_some_and(|group| !groups[group].has_rails(rail_count)) {
                server.slots.iter_mut().for_each(|slot| slot.rail = None);
            }
        }
        let by_name = servers.iter().map(|it| it.name.to_ascii_lowercase()).zip(0..).collect();
        Self { fabric, servers, groups, unnamed, rail_count, server_of, leaf_of, by_name }
    }

    /// The fabric that it was found in.
    pub fn fabric(&self) -> &'a Fabric {
        self.fabric
    }

    /// The servers that have a cable, by name. Aggregation nodes and gateways are not servers.
    pub fn servers(&self) -> &[Server<'a>] {
        &self.servers
    }

    /// The server that an adapter is in.
    pub fn server_of(&self, adapter: Node<'_>) -> Option<&Server<'a>> {
        self.server_of.get(adapter.id().index())?.map(|index| &self.servers[index])
    }

    /// The server with this host name. Case and a domain do not count.
    pub fn server_named(&self, name: &str) -> Option<&Server<'a>> {
        let name = name.to_ascii_lowercase();
        let index =
            self.by_name.get(&name).or_else(|| self.by_name.get(names::without_domain(&name)));
        index.map(|&index| &self.servers[index])
    }

    /// Where the cable at an adapter's port belongs.
    pub fn slot_of(&self, port: Port<'a>) -> Option<&Slot<'a>> {
        self.server_of(port.node())?.slots.iter().find(|slot| slot.port == Some(port))
    }

    /// The adapters that are in no server, because nothing says which host they are in.
    pub fn unnamed(&self) -> &[Node<'a>] {
        &self.unnamed
    }

    /// The groups, in the order of their first servers.
    pub fn groups(&self) -> &[Group<'a>] {
        &self.groups
    }

    /// How many rails most servers have, or 0 if the fabric is not cabled by rail.
    pub fn rail_count(&self) -> usize {
        self.rail_count
    }

    /// The index of the group that a switch is a leaf of.
    pub fn group_of(&self, leaf: Node<'_>) -> Option<usize> {
        self.leaf_of.get(leaf.id().index())?.map(|(group, _)| group)
    }

    /// The rail that a switch is a leaf of, counted from 0. Two leaves that storage servers share,
    /// beside servers with more rails, are a group but are no rails.
    pub fn rail_of(&self, leaf: Node<'_>) -> Option<usize> {
        let (group, rail) = (*self.leaf_of.get(leaf.id().index())?)?;
        self.groups[group].has_rails(self.rail_count).then_some(rail)
    }
}

fn rail_count(groups: &[Group<'_>], servers: &[Server<'_>]) -> usize {
    let rails = |server: &Server<'_>| server.group.map_or(0, |group| groups[group].leaves.len());
    let votes = tally(servers.iter().flat_map(|it| it.ports.iter().map(|_| rails(it))));
    votes.into_iter().max_by_key(|&(_, ports)| ports).map_or(0, |(rails, _)| rails)
}

impl<'a> Server<'a> {
    /// The host name, with its domain only if that tells it from another. It has only letters,
    /// digits, `-`, `_` and `.`.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The cabled ports of its adapters, in the order of its slots.
    pub fn ports(&self) -> impl Iterator<Item = Port<'a>> + Clone {
        self.slots.iter().filter_map(|slot| slot.port)
    }

    /// The cables that it has or should have: by rail, and then by the adapters' names.
    pub fn slots(&self) -> &[Slot<'a>] {
        &self.slots
    }

    /// The index of its [group](Cluster::groups).
    pub fn group(&self) -> Option<usize> {
        self.group
    }

    /// Whether two of its adapters have one name, so that it is probably several machines. Nothing
    /// is then said of where their cables belong.
    pub fn has_duplicate_names(&self) -> bool {
        self.has_duplicate_names
    }

    /// The labels of the ports whose own descriptions name the host.
    fn labels(&self) -> Vec<Label<'a>> {
        self.ports.iter().filter_map(|&port| Label::of(port)).collect()
    }

    fn leaves(&self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.ports.iter().filter_map(|&port| leaf_of(port))
    }
}

impl<'a> Slot<'a> {
    /// Whether its cable leads to another switch than it belongs on.
    pub fn is_misplaced(&self) -> bool {
        self.port.zip(self.leaf).is_some_and(|(port, leaf)| leaf_of(port) != Some(leaf))
    }

    fn holding(port: Port<'a>) -> Self {
        Self { port: Some(port), device: port.node().device_name(), ..Self::default() }
    }
}

impl<'a> Group<'a> {
    /// The leaf of each rail, or `None` where groups like this one have a leaf and it has not.
    pub fn leaves(&self) -> &[Option<Node<'a>>] {
        &self.leaves
    }

    /// The indices of its [servers](Cluster::servers).
    pub fn servers(&self) -> &[usize] {
        &self.servers
    }

    fn has_rails(&self, usual_count: usize) -> bool {
        self.leaves.len() > 2 || usual_count == 2
    }
}

/// The switch that an adapter's port is cabled to.
fn leaf_of(port: Port<'_>) -> Option<Node<'_>> {
    port.peer().map(Port::node).filter(|node| node.is_switch())
}
