//! Names the attributes that a node holds, one SMP's worth each, with their attribute IDs and
//! modifiers.

use std::fmt;

use ibfab_wire::smp::{
    AdaptiveRoutingInfo, Capabilities, ExtendedPortInfo, GuidInfo, LinearForwardingTable,
    MulticastForwardingTable, NodeDescription, NodeInfo, PKeyTable, PortInfo, Ports, SlToVlTable,
    SmInfo, Smp, SmpAttribute, SwitchInfo, VirtualizationInfo, VlArbitrationBlock,
    VlArbitrationTable,
};
use ibfab_wire::{Attribute, Layout, Lid, PortNum};

use super::Place;

/// The 64 data bytes of an SMP.
pub type Block = [u8; Smp::DATA_LEN];

/// An attribute, or one block of a table: what one SMP reads or writes. The attributes of a whole
/// switch belong to its port 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Register {
    /// The node's description.
    NodeDescription,
    /// A switch's sizes and settings.
    SwitchInfo,
    /// A port's address, link and limits.
    PortInfo,
    /// The vendor's ExtendedPortInfo, which tells FDR10 from QDR.
    VendorPortInfo,
    /// The SMInfo of the subnet manager at an end port.
    SmInfo,
    /// 32 entries of a port's P_Key table.
    #[doc(alias("P_Key", "P_KeyTable"))]
    PKeys {
        /// Which 32.
        block: u16,
    },
    /// 8 of an end port's GUIDs.
    #[doc(alias = "GUIDInfo")]
    Guids {
        /// Which 8.
        block: u8,
    },
    /// One of the four blocks of a port's VLArb table.
    #[doc(alias("VLArb", "VLArbitrationTable"))]
    Arbitration(VlArbitrationBlock),
    /// The SL2VL table of packets that leave by this port.
    #[doc(alias("SL2VL", "SLtoVLMappingTable"))]
    SlToVl {
        /// The port by which they entered a switch; 0 on other nodes.
        input: PortNum,
    },
    /// One block of a switch's linear forwarding table (LFT): the ports for 64 LIDs.
    #[doc(alias("LFT", "LinearForwardingTable"))]
    Forwarding {
        /// Which 64.
        block: u16,
    },
    /// One block of a switch's multicast forwarding table (MFT): the masks of 32 MLIDs for 16
    /// ports.
    #[doc(alias("MFT", "MulticastForwardingTable"))]
    Multicast {
        /// Which 32 LIDs.
        block: u16,
        /// Which 16 ports.
        position: u8,
    },
    /// The node's NodeInfo, of which only the system image GUID can change.
    NodeInfo,
    /// The SL2VL tables from every input to this port, which one Set writes on a switch that
    /// [offers it](SwitchInfo::optimized_sl_to_vl). It is known only if they are all the same.
    SlToVlAllInputs,
    /// Likewise the maps between all pairs of a switch's ports.
    SlToVlAllPorts,
    /// The vendor's AdaptiveRoutingInfo of a switch.
    AdaptiveRouting,
    /// The vendor's VirtualizationInfo of an end port.
    Virtualization,
}

impl Register {
    /// A Get names one pair of ports.
    pub(crate) fn readable(self) -> Self {
        match self {
            Self::SlToVlAllInputs | Self::SlToVlAllPorts => {
                Self::SlToVl { input: PortNum::MANAGEMENT }
            }
            register => register,
        }
    }

    /// Whether only one vendor's nodes have it, so that silence says nothing about a node.
    pub(crate) fn is_vendors(self) -> bool {
        matches!(self, Self::VendorPortInfo | Self::AdaptiveRouting | Self::Virtualization)
    }

    pub(super) fn attribute_id(self) -> u16 {
        match self {
            Self::NodeInfo => NodeInfo::ID,
            Self::NodeDescription => NodeDescription::ID,
            Self::SwitchInfo => SwitchInfo::ID,
            Self::PortInfo => PortInfo::ID,
            Self::VendorPortInfo => ExtendedPortInfo::ID,
            Self::AdaptiveRouting => AdaptiveRoutingInfo::ID,
            Self::Virtualization => VirtualizationInfo::ID,
            Self::SmInfo => SmInfo::ID,
            Self::PKeys { .. } => PKeyTable::ID,
            Self::Guids { .. } => GuidInfo::ID,
            Self::Arbitration(_) => VlArbitrationTable::ID,
            Self::SlToVl { .. } | Self::SlToVlAllInputs | Self::SlToVlAllPorts => SlToVlTable::ID,
            Self::Forwarding { .. } => LinearForwardingTable::ID,
            Self::Multicast { .. } => MulticastForwardingTable::ID,
        }
    }

    /// `switch_port` is 0 on other nodes, which answer for the port that the SMP arrives at.
    pub(super) fn modifier(
        self,
        port: PortNum,
        switch_port: PortNum,
        capabilities: Capabilities,
    ) -> u32 {
        match self {
            Self::NodeInfo | Self::NodeDescription | Self::SwitchInfo | Self::SmInfo => 0,
            Self::AdaptiveRouting | Self::Virtualization => 0,
            Self::PortInfo => PortInfo::modifier(port, capabilities),
            Self::VendorPortInfo => port.get().into(),
            Self::PKeys { block } => PKeyTable::modifier(switch_port, block),
            Self::Guids { block } => block.into(),
            Self::Arbitration(block) => VlArbitrationTable::modifier(switch_port, block),
            Self::SlToVl { input } => SlToVlTable::modifier(input, switch_port),
            Self::SlToVlAllInputs => SlToVlTable::modifier(Ports::All, switch_port),
            Self::SlToVlAllPorts => SlToVlTable::modifier(Ports::All, Ports::All),
            Self::Forwarding { block } => block.into(),
            Self::Multicast { block, position } => {
                MulticastForwardingTable::modifier(block, position)
            }
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeDescription => f.write_str("NodeDescription"),
            Self::SwitchInfo => f.write_str("SwitchInfo"),
            Self::PortInfo => f.write_str("PortInfo"),
            Self::VendorPortInfo => f.write_str("ExtendedPortInfo"),
            Self::AdaptiveRouting => f.write_str("AdaptiveRoutingInfo"),
            Self::Virtualization => f.write_str("VirtualizationInfo"),
            Self::SmInfo => f.write_str("SMInfo"),
            Self::PKeys { block } => write!(f, "P_Key block {block}"),
            Self::Guids { block } => write!(f, "GUID block {block}"),
            Self::Arbitration(block) => write!(f, "VL arbitration block {block}"),
            Self::SlToVl { input } => write!(f, "the SL-to-VL map from port {input}"),
            Self::SlToVlAllInputs => f.write_str("the SL-to-VL maps from all ports"),
            Self::SlToVlAllPorts => f.write_str("the SL-to-VL maps between all ports"),
            Self::NodeInfo => f.write_str("NodeInfo"),
            Self::Forwarding { block } => write!(f, "forwarding block {block}"),
            Self::Multicast { block, position } => write!(f, "multicast block {block}.{position}"),
        }
    }
}

/// One attribute of one port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item {
    /// The port.
    pub place: Place,
    /// The attribute.
    pub register: Register,
}

/// The attribute that starts a block.
pub(crate) fn decode<A: SmpAttribute>(block: &Block) -> A {
    *A::view(block).expect("every SMP attribute fits in a block")
}

/// An answer without what must not be believed, or sent back in a Set.
pub(crate) fn without_quirks(register: Register, mut data: Block) -> Block {
    match register {
        // A port may echo ClientReregister. If the cache kept the bit, the next Set of it would
        // seem needless.
        Register::PortInfo => *PortInfo::from_bytes(data).set_client_reregister(false).as_bytes(),
        // Some switches show a top that is no unicast LID, which no Set may carry.
        Register::SwitchInfo => {
            if let Ok(info) = SwitchInfo::view_mut(&mut data)
                && info.linear_fdb_top() > Lid::MAX_UNICAST
            {
                info.set_linear_fdb_top(Lid::UNASSIGNED);
            }
            data
        }
        _ => data,
    }
}
