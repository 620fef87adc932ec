//! The attributes of a live subnet, by the ports of its graph.

use ibfab_route::Routes;
use ibfab_scan::Subnet;
use ibfab_topo::{Fabric, Node, Port, PortLabel};
use ibfab_wire::Lid;
use ibfab_wire::smp::PortInfo;

/// The linear forwarding tables (LFTs) of a live subnet, as far as they have been read.
pub fn live_routes(subnet: &Subnet) -> Routes {
    Routes::new(subnet.switches().map(|(_, it)| (it.guid(), it.forwarding_table())).collect())
}

#[derive(Debug)]
pub(in crate::findings) struct LiveSubnet<'a> {
    pub(in crate::findings) fabric: &'a Fabric,
    pub(in crate::findings) subnet: &'a Subnet,
}

impl<'a> LiveSubnet<'a> {
    pub(in crate::findings) fn new(fabric: &'a Fabric, subnet: &'a Subnet) -> Self {
        Self { fabric, subnet }
    }

    pub(in crate::findings) fn place(&self, port: Port<'_>) -> Option<ibfab_scan::Place> {
        let id = self.subnet.device_by_guid(port.node().guid())?;
        self.subnet[id].port(port.number()).map(|_| id.port(port.number()))
    }

    pub(in crate::findings) fn info(&self, port: Port<'_>) -> Option<&'a PortInfo> {
        self.subnet[self.place(port)?].info()
    }

    /// Whether a switch's LFT entry for the LID has not been read.
    pub(in crate::findings) fn lacks_entry(&self, switch: Node<'_>, lid: Lid) -> bool {
        let id = self.subnet.device_by_guid(switch.guid());
        id.is_some_and(|id| self.subnet[id].forwarding_entry(lid).is_none())
    }
}

/// The port of `fabric` that a label names.
pub(crate) fn port_by_label<'a>(fabric: &'a Fabric, name: &PortLabel) -> Option<Port<'a>> {
    fabric.node_by_guid(name.node().guid())?.port(name.number())
}
