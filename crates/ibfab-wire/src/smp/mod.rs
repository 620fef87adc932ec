//! Subnet management packets (SMPs), and the attributes that the subnet manager (SM) reads from and
//! writes to each node's subnet management agent (SMA).
//!
//! ```
//! use ibfab_wire::smp::{NodeInfo, Smp};
//! use ibfab_wire::{Guid, NodeType};
//!
//! // Ask who is behind port 5 of the switch on our port 1.
//! let request = Smp::get::<NodeInfo>(0).via(&"0,1,5".parse()?);
//!
//! // That node answers.
//! let mut node = NodeInfo::default();
//! node.set_node_type(NodeType::Ca).set_node_guid(Guid::new(0x1234));
//! let response = request.response(&node);
//!
//! let received = Smp::parse(response.as_bytes())?;
//! assert!(received.status().is_ok());
//! assert_eq!(received.attribute::<NodeInfo>()?.node_guid(), Guid::new(0x1234));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod capability;
mod forwarding;
mod link;
mod node;
mod notice;
mod packet;
mod port_info;
mod port_info_extended;
mod port_tables;
mod route;
mod sm_info;
mod switch_info;
mod trap;
mod vendor;

pub use self::capability::*;
#[doc(alias = "LFT")]
pub use self::forwarding::LinearForwardingTable;
#[doc(alias = "MFT")]
pub use self::forwarding::MulticastForwardingTable;
#[doc(alias = "RFT")]
pub use self::forwarding::RandomForwardingTable;
pub use self::forwarding::*;
#[doc(alias("VLCap", "OperationalVLs"))]
pub use self::link::DataVls;
#[doc(alias = "PortPhysicalState")]
pub use self::link::PhysicalState;
pub use self::link::*;
pub use self::node::*;
pub use self::notice::*;
#[doc(alias("SMP", "QP0", "SMA"))]
pub use self::packet::Smp;
pub use self::port_info::*;
#[doc(alias = "MlnxExtPortInfo")]
pub use self::port_info_extended::ExtendedPortInfo;
#[doc(alias = "FEC")]
pub use self::port_info_extended::PortInfoExtended;
pub use self::port_info_extended::*;
#[doc(alias = "PartitionTable")]
pub use self::port_tables::PKeyTable;
#[doc(alias("SLtoVLMappingTable", "SL2VLTable", "SL2VL"))]
pub use self::port_tables::SlToVlTable;
#[doc(alias = "VLArb")]
pub use self::port_tables::VlArbitrationTable;
pub use self::port_tables::*;
#[doc(alias("DR", "DRPath", "InitialPath"))]
pub use self::route::DirectedRoute;
pub use self::sm_info::*;
pub use self::switch_info::*;
pub use self::trap::*;
pub use self::vendor::*;
use crate::mad::{Class, ClassAttribute, SMP_DATA_LEN};

/// An attribute that an SMP can carry to a subnet management agent (SMA) or an SM.
pub trait SmpAttribute: crate::Attribute {}

impl<A: SmpAttribute> ClassAttribute for A {
    const CLASS: Class = Class::SubnetLidRouted;
}

const _: () = assert!(Smp::DATA_LEN == SMP_DATA_LEN);
