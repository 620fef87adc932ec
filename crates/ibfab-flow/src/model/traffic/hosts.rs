//! Chooses the hosts that take part in traffic if the user lists none.

use ibfab_route::host_order;
use ibfab_topo::{Fabric, Port};

/// The host ports that have a LID, in the order in which jobs take them, without aggregation nodes.
pub(crate) fn default_hosts(fabric: &Fabric) -> Vec<Port<'_>> {
    let mut hosts = host_order(fabric);
    if hosts.is_empty() {
        hosts.extend(fabric.host_ports());
    }
    hosts.retain(|port| port.lid().is_some() && !port.node().is_built_in());
    hosts
}
