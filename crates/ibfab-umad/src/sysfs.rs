//! The local devices and ports, as `/sys/class/infiniband` shows them.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use ibfab_wire::{Guid, NodeType, PortNum};

use crate::folder::{Folder, Root};
use crate::{Error, LocalPort, PortSelector, abi};

/// Reads what Linux knows about the local adapters. It needs no privileges.
///
/// Drivers leave out files, and others fail to read while a link is down. Such a value is `None`,
/// zero or unknown, and never hides the rest of the port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sysfs {
    root: Root,
}

impl Default for Sysfs {
    /// This machine's own.
    fn default() -> Self {
        Self::under("/")
    }
}

impl Sysfs {
    /// Looks for `sys/` and `dev/` in `root`: a test's fixture, or a host seen from a container.
    pub fn under(root: impl Into<PathBuf>) -> Self {
        Self { root: Root(root.into()) }
    }

    /// Every RDMA device, with `mlx5_2` before `mlx5_10`. Empty if the machine has none.
    ///
    /// # Errors
    /// If the list of devices exists and cannot be read.
    pub fn devices(&self) -> Result<Vec<Device>, Error> {
        let folder = Folder::new(self.root.devices());
        match folder.try_names() {
            Ok(names) => Ok(names.into_iter().filter_map(|name| self.device(name)).collect()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(Error::io("list", self.root.devices(), cause)),
        }
    }

    /// Every port of every device.
    ///
    /// # Errors
    /// As for [`devices`](Self::devices).
    pub fn ports(&self) -> Result<Vec<LocalPort>, Error> {
        Ok(self.devices()?.into_iter().flat_map(|device| device.ports).collect())
    }

    /// The InfiniBand port that `selector` stands for.
    ///
    /// # Errors
    /// If there is none, or it does not run InfiniBand.
    pub fn select(&self, selector: &PortSelector) -> Result<LocalPort, Error> {
        let ports = self.ports()?;
        if ports.is_empty() {
            return Err(Error::NoDevices { path: self.root.devices() });
        }
        match selector.best_of(&ports) {
            Some(port) if !port.is_infiniband() => {
                Err(Error::NotInfiniBand { port: port.clone().into() })
            }
            Some(port) if port.state.has_link() || selector.accepts_no_link() => Ok(port.clone()),
            _ => Err(Error::NoSuchPort { wanted: selector.clone(), ports }),
        }
    }

    /// The tree that `port` was read from.
    pub(crate) fn of(port: &LocalPort) -> Self {
        Self { root: port.root.clone() }
    }

    /// The path of the `umad` or `issm` file of `port`.
    pub(crate) fn device_file(
        &self,
        kind: &'static str,
        port: &LocalPort,
    ) -> Result<PathBuf, Error> {
        let files = Folder::new(self.root.0.join("sys/class/infiniband_mad"));
        if let Some(version) = files.number("abi_version").filter(|&found| found != abi::VERSION) {
            return Err(Error::AbiVersion { version });
        }
        let belongs_to_port = |name: &String| {
            let file = files.child(name);
            name.starts_with(kind)
                && file.text("ibdev").as_ref() == Some(&port.device)
                && file.parse("port") == Some(port.number)
        };
        match files.names().into_iter().find(belongs_to_port) {
            Some(name) => Ok(self.root.0.join("dev/infiniband").join(name)),
            None => Err(Error::NoDeviceFile { port: port.clone().into(), kind }),
        }
    }

    /// `None` for an entry that has no ports, which is no device or one that is going away.
    fn device(&self, name: String) -> Option<Device> {
        let folder = self.root.device(&name);
        let numbers = folder.child("ports").indexes::<PortNum>();
        (!numbers.is_empty()).then(|| Device {
            node_type: NodeType::from_code(folder.number("node_type").unwrap_or(0)),
            node_guid: folder.parse("node_guid").unwrap_or_default(),
            system_image_guid: folder.parse("sys_image_guid").unwrap_or_default(),
            description: folder.text("node_desc"),
            model: folder.text("hca_type"),
            board: folder.text("board_id"),
            firmware: folder.text("fw_ver"),
            pci_address: pci_address(&folder),
            // Linux writes -1 on a machine without NUMA.
            numa_node: folder.number("device/numa_node"),
            ports: numbers
                .into_iter()
                .map(|port| LocalPort::read(&self.root, &name, port))
                .collect(),
            name,
        })
    }
}

/// A sub-function is no PCI device itself, and sits on that of its parent.
fn pci_address(device: &Folder) -> Option<String> {
    ["device/uevent", "device/../uevent"].into_iter().find_map(|file| {
        let variables = device.text(file)?;
        variables.lines().find_map(|line| line.strip_prefix("PCI_SLOT_NAME=")).map(str::to_owned)
    })
}

/// A local RDMA device, such as an HCA.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Device {
    /// The kernel's name for it, such as `mlx5_0`.
    pub name: String,
    /// What kind of node it is. iWARP adapters have a code that InfiniBand does not know.
    pub node_type: NodeType,
    /// The node's GUID.
    pub node_guid: Guid,
    /// The GUID of the system that it is part of.
    pub system_image_guid: Guid,
    /// The NodeDescription that it shows to the fabric.
    pub description: Option<String>,
    /// The driver's name for the model, such as `MT4123`.
    pub model: Option<String>,
    /// The board's product id.
    pub board: Option<String>,
    /// The firmware's version.
    pub firmware: Option<String>,
    /// Where it sits on the PCI bus, such as `0000:3b:00.0`. A software device has none.
    pub pci_address: Option<String>,
    /// The NUMA node that it is attached to, if the machine has several.
    pub numa_node: Option<u32>,
    /// Its ports, lowest number first. They are not serialized with it.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub ports: Vec<LocalPort>,
}

impl Device {
    /// The network interfaces on all of its ports. See [`LocalPort::network_devices`].
    pub fn network_devices(&self) -> Vec<String> {
        let names = self.ports.iter().flat_map(LocalPort::network_devices);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
