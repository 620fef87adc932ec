//! Adding a node to a fabric that is running.

use ibfab_topo::{IdMap, NodeId, NodeSpec, PortId};
use ibfab_wire::PortNum;

use crate::{FaultError, Simulator};

impl Simulator {
    /// Powers on a new node, with a cable from each of its ports in `cables` to a free port of the
    /// fabric. It is as fast as those ports.
    ///
    /// The [blueprint](Self::blueprint) gains the node in its usual order, so other nodes and ports
    /// get new ids. This returns the node's id, and the map from the old ids to the new. Clients stay
    /// where they are.
    ///
    /// # Errors
    /// If a port is not free, the node is impossible, or one of its GUIDs is taken.
    pub fn add_node(
        &mut self,
        spec: NodeSpec,
        cables: &[(PortNum, PortId)],
    ) -> Result<(NodeId, IdMap), FaultError> {
        let mut builder = self.blueprint.to_builder();
        let key = builder.add_node(spec);
        for &(number, socket) in cables {
            let (planned, port) = (self.blueprint.port(socket), &self.devices[socket]);
            if port.peer.is_some() {
                return Err(FaultError::NotFree { port: socket, name: planned.to_string() });
            }
            // The new cable takes the place of one that has been pulled.
            if planned.peer().is_some() {
                builder.disconnect(planned.key())?;
            }
            builder.connect((key, number), planned.key(), Some(port.best_rate))?;
        }
        let (blueprint, ids) = builder.build_with_ids()?;
        let added = blueprint.node(ids.key(key).expect("it was not removed"));
        let new_id = |port| ids.port(port).expect("no port was removed");

        self.devices.insert(added, &blueprint, new_id, self.random.u64(..));
        self.clients.renumber(new_id);
        self.traps.renumber(new_id);
        self.leases.renumber(new_id);
        self.event_queue.renumber(new_id);
        self.violations.iter_mut().for_each(|violation| violation.port = new_id(violation.port));

        let links: Vec<_> = added.links().map(|(own, socket)| (own.id(), socket.id())).collect();
        let node = added.id();
        self.blueprint = blueprint;
        for (own, socket) in links {
            self.add_cable(own, socket)?;
        }
        Ok((node, ids))
    }
}
