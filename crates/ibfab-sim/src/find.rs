//! Nodes and ports by the names that people use.

use ibfab_topo::{FindError, Node, NodeId, Port, PortId};
use ibfab_wire::NodeType;

use crate::Simulator;

impl Simulator {
    /// Where a program runs unless told otherwise: the port where the fabric's discovery began,
    /// else the first ordinary host, else the first node.
    ///
    /// # Errors
    /// If the fabric is empty.
    pub fn default_port(&self) -> Result<PortId, FindError> {
        let fabric = &self.blueprint;
        let is_ordinary = |port: &Port<'_>| {
            let node = port.node();
            node.node_type() == NodeType::Ca && !node.is_built_in()
        };
        let port = fabric.origin().or_else(|| fabric.host_ports().find(is_ordinary));
        port.or_else(|| fabric.nodes().next().map(Node::usual_port))
            .map(Port::id)
            .ok_or(FindError::Empty)
    }

    /// The node with this id in the topology file, description, host name or GUID.
    ///
    /// # Errors
    /// If there is none, or several.
    pub fn find_node(&self, name: &str) -> Result<NodeId, FindError> {
        self.blueprint.find_node(name).map(Node::id)
    }

    /// The port that [`Fabric::find_port`](ibfab_topo::Fabric::find_port) finds in the blueprint.
    ///
    /// # Errors
    /// If there is no such node or port.
    pub fn find_port(&self, name: &str) -> Result<PortId, FindError> {
        self.blueprint.find_port(name).map(Port::id)
    }

    /// A node, and its port if one is named.
    pub(crate) fn find_node_or_port(
        &self,
        name: &str,
    ) -> Result<(NodeId, Option<PortId>), FindError> {
        match self.find_node(name) {
            Err(FindError::Unknown(_)) if name.ends_with(']') => {
                self.blueprint.find_port(name).map(|port| (port.node().id(), Some(port.id())))
            }
            found => found.map(|node| (node, None)),
        }
    }
}
