//! InfiniBand on the wire: addresses, packets, management datagrams (MADs) and their attributes.
//!
//! The crate needs neither the standard library nor an allocator, has no `unsafe` and does no
//! I/O. Every header and attribute is a [`Layout`]: its bytes in wire order, with a getter and a
//! setter for each field. Codes and bits that have no name here survive a round trip.
//!
//! | Module | Holds |
//! |---|---|
//! | the root | LIDs, GUIDs, GIDs, P_Keys, M_Keys, SLs, VLs and link rates |
//! | [`packet`], [`roce`] | packets (LRH, GRH, BTH) and their CRCs, on InfiniBand and on Ethernet |
//! | [`mad`] | what the MADs of all classes share |
//! | [`smp`] | SMPs and the SMA's attributes: NodeInfo, PortInfo, LFT, MFT, SL2VL, VLArb, traps |
//! | [`sa`] | the SA's records and queries: PathRecord, MCMemberRecord, InformInfo and the rest |
//! | [`perf`] | the PMA's attributes: PortCounters, PortCountersExtended and the rest |
//! | [`cc`], [`cm`] | congestion control and the connection manager |
//! | [`catalog`] | every attribute by name and by number, for printing any MAD |
//!
//! Rust's naming rules turn SMInfo into [`SmInfo`](smp::SmInfo) and P_KeyTable into
//! [`PKeyTable`](smp::PKeyTable), but the search box finds each type by the specification's name too.
//! [`attribute!`] defines an attribute of your own.
//!
//! ```
//! use ibfab_wire::smp::{PortInfo, PortState, Smp};
//! use ibfab_wire::{Lid, LinkRate};
//!
//! # let mut port = PortInfo::default();
//! # port.set_state(PortState::Init).set_active_rate("4xQDR".parse()?);
//! # let received = *Smp::get::<PortInfo>(1).response(&port).as_bytes();
//! let port = Smp::parse(&received)?.attribute::<PortInfo>()?;
//! assert_eq!(port.state(), PortState::Init);
//! assert_eq!(port.active_rate(port.capabilities()), Some("4xQDR".parse::<LinkRate>()?));
//!
//! let request = Smp::set(port.for_set().set_lid(Lid::new(7)), 1).via(&"0,1,5".parse()?);
//! assert_eq!(request.as_bytes().len(), 256);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

#[cfg(test)]
extern crate std;

#[macro_use]
mod macros;

pub mod catalog;
#[doc(alias = "CC")]
pub mod cc;
#[doc(alias = "CM")]
pub mod cm;
#[doc(alias = "GMP")]
pub mod mad;
pub mod packet;
#[doc(alias = "PerfMgt")]
pub mod perf;
#[doc(alias = "RoCE")]
pub mod roce;
#[doc(alias = "SA")]
pub mod sa;
#[doc(alias = "SM")]
pub mod smp;

mod class;
mod error;
mod gid;
mod key;
mod layout;
mod lid;
mod multicast;
mod port;
mod rate;
mod text;

// Aliases stand on the re-exports, here and in the modules above, because rustdoc 1.95 loses those
// of a type that is re-exported from a private module.
pub use error::DecodeError;
#[doc(alias("GID", "MGID"))]
pub use gid::Gid;
#[doc(alias = "SubnetPrefix")]
pub use gid::GidPrefix;
#[doc(alias("GUID", "EUI-64"))]
pub use gid::Guid;
pub use key::MKey;
#[doc(alias("P_Key", "partition"))]
pub use key::PKey;
#[doc(alias("SM_Key", "SA_Key"))]
pub use key::SmKey;
pub use layout::{Attribute, Field, FieldType, FieldValue, Fields, Layout};
#[doc(alias("LID", "MLID", "DLID", "SLID"))]
pub use lid::Lid;
pub use lid::{LidRange, Lmc};
pub use multicast::Scope;
#[doc(alias = "HCA")]
pub use port::NodeType;
pub use port::{Mtu, PortNum, Sl, Vl};
#[doc(alias("SDR", "DDR", "QDR", "FDR", "EDR", "HDR", "NDR", "XDR"))]
pub use rate::LinkSpeed;
pub use rate::{LinkRate, LinkWidth};
#[doc(hidden)]
pub use text::parse_number;
pub use text::{Escaped, EscapedJson, ParseError, Text};

/// What the exported macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

    pub use crate::layout::{Bits, assert_covered};
    pub use crate::mad::class_attribute::assert_sendable;

    pub mod derives {
        pub use zerocopy as __ibfab_zerocopy;
    }
}
