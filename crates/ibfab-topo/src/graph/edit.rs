//! Edits a fabric: turns it back into a builder, removes nodes and cables, and maps old ids to new
//! ones.

use ibfab_wire::{LinkRate, PortNum};

use super::{BuildError, Fabric, FabricBuilder, Node, NodeId, NodeKey, Port, PortId};

impl Fabric {
    /// A builder that holds this fabric, to make a changed one.
    ///
    /// Ids are places in one fabric's order, so after a node has come or gone an old id names
    /// another node or port. [`build_with_ids`](FabricBuilder::build_with_ids) gives the new ones.
    ///
    /// ```
    /// use ibfab_topo::{Generator, NodeSpec, Shape};
    /// use ibfab_wire::{Guid, PortNum};
    ///
    /// let old = Generator::new(Shape::KAry { radix: 4 }).generate()?;
    /// let hosts: Vec<_> = old.host_ports().collect();
    /// let (broken, kept) = (hosts[0], hosts[1]);
    ///
    /// // Another adapter takes the place of the first, and the second one's link gets slower.
    /// let mut builder = old.to_builder();
    /// builder.remove_node(broken.node().key());
    /// let spare = builder.add_node(NodeSpec::adapter(Guid::new(0xffff_0000_0000), 1));
    /// builder.connect((spare, PortNum::new(1)), broken.peer().unwrap().key(), None)?;
    /// builder.set_rate(kept.key(), "1xSDR".parse().ok())?;
    ///
    /// let (new, ids) = builder.build_with_ids()?;
    /// assert_eq!(ids.port(broken.id()), None);
    /// assert_eq!(new.port(ids.port(kept.id()).unwrap()).guid(), kept.guid());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_builder(&self) -> FabricBuilder {
        let (nodes, ports, notes) = (self.nodes.to_vec(), self.ports.clone(), self.notes.clone());
        FabricBuilder { nodes, ports, notes, origin: self.origin, ..FabricBuilder::default() }
    }
}

impl Node<'_> {
    /// What a builder [from this node's fabric](Fabric::to_builder) calls it.
    pub fn key(self) -> NodeKey {
        NodeKey(self.id())
    }
}

impl Port<'_> {
    /// What a builder [from this port's fabric](Fabric::to_builder) calls it.
    pub fn key(self) -> (NodeKey, PortNum) {
        (self.node().key(), self.number())
    }
}

impl FabricBuilder {
    /// Removes a node with its cables. The keys of the other nodes stay as they are.
    pub fn remove_node(&mut self, node: NodeKey) {
        for port in self.port_range(node.0.index()) {
            if let Some(peer) = self.ports[port].peer {
                self.unplug([PortId::from_index(port), peer]);
            }
        }
        self.removed.insert(node.0);
    }

    /// Removes the cable at `port`, and returns its far end.
    ///
    /// # Errors
    /// If the port does not exist or has no cable.
    pub fn disconnect(
        &mut self,
        port: (NodeKey, PortNum),
    ) -> Result<(NodeKey, PortNum), BuildError> {
        let ends = self.cable_at(port)?;
        self.unplug(ends);
        let far = &self.ports[ends[1].index()];
        Ok((NodeKey(far.node), far.number))
    }

    /// Changes the rate of the cable at `port`. `None` makes it unknown.
    ///
    /// # Errors
    /// If the port does not exist or has no cable.
    pub fn set_rate(
        &mut self,
        port: (NodeKey, PortNum),
        rate: Option<LinkRate>,
    ) -> Result<(), BuildError> {
        for end in self.cable_at(port)? {
            self.ports[end.index()].rate = rate;
        }
        Ok(())
    }

    fn cable_at(&self, port: (NodeKey, PortNum)) -> Result<[PortId; 2], BuildError> {
        let near = self.socket(port)?;
        let far = self.ports[near.index()].peer;
        Ok([near, far.ok_or_else(|| BuildError::NoCable { port: self.port_label(near) })?])
    }

    fn unplug(&mut self, ends: [PortId; 2]) {
        for end in ends {
            let entry = &mut self.ports[end.index()];
            (entry.peer, entry.rate) = (None, None);
        }
    }
}

/// The ids that nodes and ports have in a fabric that was just built, by the ids that they had in
/// the fabric that the builder came from. What was removed has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdMap {
    pub(super) nodes: Vec<Option<NodeId>>,
    pub(super) ports: Vec<Option<PortId>>,
}

impl IdMap {
    /// The new id of the node that had the id `old`.
    pub fn node(&self, old: NodeId) -> Option<NodeId> {
        *self.nodes.get(old.index())?
    }

    /// The new id of the port that had the id `old`.
    pub fn port(&self, old: PortId) -> Option<PortId> {
        *self.ports.get(old.index())?
    }

    /// The id of the node that the builder called `key`, such as one that was added.
    pub fn key(&self, key: NodeKey) -> Option<NodeId> {
        self.node(key.0)
    }
}
