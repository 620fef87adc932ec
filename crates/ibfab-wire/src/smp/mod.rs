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
pub use self::forwarding::*;
pub use self::link::*;
pub use self::node::*;
pub use self::notice::*;
pub use self::packet::*;
pub use self::port_info::*;
pub use self::port_info_extended::*;
pub use self::port_tables::*;
pub use self::route::*;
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
