//! Mellanox's attributes that show whether adaptive routing or virtual ports are turned on.
//!
//! The layouts are those of Mellanox's published `iba/ib_types.h`. How to set them is not public.

use super::{NodeInfo, SmpAttribute};

const MELLANOX: u32 = 0x0002c9;

attribute! {
    /// Whether a switch routes adaptively.
    pub struct AdaptiveRoutingInfo[64], id = 0xff20 in SmpAttribute {
        is_enabled, set_is_enabled: bool = 31, 1, "Enabled";
    } reserved { 0, 31; 32, 480; }
}

impl AdaptiveRoutingInfo {
    /// Whether the node is one of that vendor's switches. To others the ID may mean something else.
    pub fn is_known_to(node: &NodeInfo) -> bool {
        node.vendor_id() == MELLANOX && node.node_type() == crate::NodeType::Switch
    }
}

attribute! {
    /// Whether a port has virtual ports, as SR-IOV functions use them.
    pub struct VirtualizationInfo[64], id = 0xffb0 in SmpAttribute {
        vport_cap,       set_vport_cap:       u16  =  0, 16, "VPortCap";
        vport_index_top, set_vport_index_top: u16  = 16, 16, "VPortIndexTop";
        is_enabled,      set_is_enabled:      bool = 32,  1, "VirtualizationEnable";
    } reserved { 33, 479; }
}
