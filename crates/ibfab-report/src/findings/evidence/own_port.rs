//! The ports of the machine from which a live fabric is checked.

use ibfab_topo::PortLabel;
use ibfab_wire::Guid;
use ibfab_wire::smp::PortState;

/// An InfiniBand port of the machine that made a survey.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnPort {
    /// Its node and number. The description is the device's name, such as `mlx5_1`.
    pub port: PortLabel,
    /// Its GUID.
    pub guid: Guid,
    /// Its logical state.
    pub state: PortState,
}

impl OwnPort {
    /// The port with this name, GUID and state.
    pub fn new(port: PortLabel, guid: Guid, state: PortState) -> Self {
        Self { port, guid, state }
    }

    /// This machine's physical InfiniBand ports. A virtual function has no link of its own.
    ///
    /// # Errors
    /// If the list of devices cannot be read.
    #[cfg(feature = "local")]
    pub fn all(sysfs: &ibfab_umad::Sysfs) -> Result<Vec<Self>, ibfab_umad::Error> {
        let mut all = Vec::new();
        for device in sysfs.devices()? {
            let node = ibfab_topo::NodeLabel::new(device.node_guid, &*device.name);
            let ports = device.ports.iter().filter(|port| port.has_qp0());
            all.extend(ports.map(|it| Self::new(node.clone().port(it.number), it.guid, it.state)));
        }
        Ok(all)
    }
}
