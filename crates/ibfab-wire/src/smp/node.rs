//! Attributes of a node as a whole.

use core::fmt;

use super::SmpAttribute;
use crate::{Guid, NodeType, PortNum, Text};

attribute! {
    /// A node's type, GUIDs and number of ports, and the port at which the request arrived.
    pub struct NodeInfo[40], id = 0x0011 in SmpAttribute {
        base_version,      set_base_version:      u8       =   0,  8, "BaseVersion";
        class_version,     set_class_version:     u8       =   8,  8, "ClassVersion";
        node_type,         set_node_type:         NodeType =  16,  8, "NodeType";
        /// A switch's port 0 is not counted.
        num_ports,         set_num_ports:         u8       =  24,  8, "NumPorts";
        /// The nodes of one chassis share it.
        system_image_guid, set_system_image_guid: Guid     =  32, 64, "SystemImageGUID";
        node_guid,         set_node_guid:         Guid     =  96, 64, "NodeGUID";
        /// On a switch it is that of port 0.
        port_guid,         set_port_guid:         Guid     = 160, 64, "PortGUID";
        /// It is the size of an end port's P_Key table.
        partition_cap,     set_partition_cap:     u16      = 224, 16, "PartitionCap";
        device_id,         set_device_id:         u16      = 240, 16, "DeviceID", hex;
        revision,          set_revision:          u32      = 256, 32, "Revision", hex;
        /// It is the port by which the request arrived.
        local_port_num,    set_local_port_num:    PortNum  = 288,  8, "LocalPortNum";
        vendor_id,         set_vendor_id:         u32      = 296, 24, "VendorID", hex;
    }
}

attribute! {
    /// The name that a node gives itself. It prints escaped, since the node's owner chooses it.
    pub struct NodeDescription[64] as "NodeDesc", id = 0x0010 in SmpAttribute {
        text, set_text: Text<64> = 0, 512, "NodeString";
    }
}

impl NodeDescription {
    /// Takes as many whole characters of `text` as fit in 64 bytes.
    pub fn new(text: &str) -> Self {
        *Self::default().set_text(Text::new(text))
    }
}

impl fmt::Display for NodeDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

attribute! {
    /// The light by which a device is found in its rack.
    pub struct LedInfo[4], id = 0x0031 in SmpAttribute {
        is_on, set_on: bool = 0, 1, "LedMask";
    } reserved { 1, 31; }
}

attribute! {
    /// One block of a vendor's diagnostic data. The modifier is the block's index.
    pub struct VendorDiag[64], id = 0x0030 in SmpAttribute {
        /// It is 0 in the last block.
        next_index, set_next_index: u16      =  0,  16, "NextIndex";
        data,       set_data:       [u8; 62] = 16, 496, "DiagData", hex;
    }
}
