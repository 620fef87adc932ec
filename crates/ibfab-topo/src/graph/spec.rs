//! The description of a node for the builder: its type, GUID, port count and NodeInfo fields.

use std::fmt;
use std::sync::Arc;

use ibfab_wire::{Guid, NodeType, PortNum};

use super::NodeLabel;

/// A node to add to a [`FabricBuilder`](crate::FabricBuilder). Cloning one allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NodeSpec {
    pub(crate) node_type: NodeType,
    pub(crate) guid: Guid,
    pub(crate) port_count: u8,
    pub(crate) system_guid: Guid,
    pub(crate) vendor_id: u32,
    pub(crate) device_id: u16,
    pub(crate) enhanced_port0: bool,
    pub(crate) description: Arc<str>,
    pub(crate) file_id: Option<Arc<str>>,
}

impl NodeSpec {
    /// A node with ports 1 to `port_count`. A switch also has port 0.
    pub fn new(node_type: NodeType, guid: Guid, port_count: u8) -> Self {
        Self {
            node_type,
            guid,
            port_count,
            system_guid: guid,
            vendor_id: 0,
            device_id: 0,
            enhanced_port0: false,
            description: Arc::default(),
            file_id: None,
        }
    }

    /// A switch with ports 0 to `port_count`.
    pub fn switch(guid: Guid, port_count: u8) -> Self {
        Self::new(NodeType::Switch, guid, port_count)
    }

    /// A channel adapter with ports 1 to `port_count`.
    #[doc(alias("HCA", "CA"))]
    pub fn adapter(guid: Guid, port_count: u8) -> Self {
        Self::new(NodeType::Ca, guid, port_count)
    }

    /// A router with ports 1 to `port_count`.
    pub fn router(guid: Guid, port_count: u8) -> Self {
        Self::new(NodeType::Router, guid, port_count)
    }

    /// Sets the node description. Pass an `Arc<str>` to share it rather than copy it.
    pub fn with_description(self, description: impl Into<Arc<str>>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Sets the system image GUID, which is otherwise the node's own GUID.
    pub fn with_system_guid(self, system_guid: Guid) -> Self {
        Self { system_guid, ..self }
    }

    /// Sets the maker's 24-bit id.
    pub fn with_vendor_id(self, vendor_id: u32) -> Self {
        Self { vendor_id, ..self }
    }

    /// Sets the maker's id for the device.
    pub fn with_device_id(self, device_id: u16) -> Self {
        Self { device_id, ..self }
    }

    /// Says whether a switch's port 0 is enhanced. Other nodes ignore it.
    pub fn with_enhanced_port0(self, enhanced: bool) -> Self {
        Self { enhanced_port0: enhanced && self.is_switch(), ..self }
    }

    /// Sets the name by which a topology file refers to the node, such as `Switch1`.
    pub fn with_file_id(self, file_id: &str) -> Self {
        let usual = parse_usual_id(file_id) == Some((self.node_type, self.guid));
        Self { file_id: (!usual).then(|| file_id.into()), ..self }
    }

    pub(crate) fn label(&self) -> NodeLabel {
        NodeLabel { guid: self.guid, description: self.description.clone() }
    }

    pub(crate) fn is_switch(&self) -> bool {
        self.node_type == NodeType::Switch
    }

    pub(crate) fn is_possible(&self) -> bool {
        matches!(self.node_type, NodeType::Switch | NodeType::Ca | NodeType::Router)
            && (1..=PortNum::MAX.get()).contains(&self.port_count)
    }

    /// The number of the first port in the node's run of the port array.
    pub(crate) fn lowest_port(&self) -> u8 {
        u8::from(!self.is_switch())
    }

    /// The length of the node's run of the port array.
    pub(crate) fn port_slots(&self) -> usize {
        usize::from(self.port_count) + usize::from(self.is_switch())
    }

    /// Where port `number` is within the node's run of the port array.
    pub(crate) fn port_offset(&self, number: u8) -> Option<usize> {
        let offset = number.checked_sub(self.lowest_port())?;
        (number <= self.port_count).then_some(offset.into())
    }

    /// The key of the canonical order: switches first, then by GUID.
    pub(crate) fn rank(&self) -> (bool, Guid) {
        (!self.is_switch(), self.guid)
    }
}

/// A node's usual id in a topology file, such as `S-0002c90300001234`.
pub(crate) fn usual_id(node_type: NodeType, guid: Guid) -> impl fmt::Display {
    let letter = match node_type {
        NodeType::Switch => 'S',
        NodeType::Router => 'R',
        _ => 'H',
    };
    fmt::from_fn(move |f| write!(f, "{letter}-{:016x}", guid.get()))
}

/// The type and GUID in an id of the usual form.
pub(crate) fn parse_usual_id(id: &str) -> Option<(NodeType, Guid)> {
    let (prefix, digits) = id.split_at_checked(2)?;
    let node_type = match prefix {
        "S-" | "s-" => NodeType::Switch,
        "H-" | "h-" => NodeType::Ca,
        "R-" | "r-" => NodeType::Router,
        _ => return None,
    };
    let guid = u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16)?;
    Some((node_type, Guid::new(guid)))
}
