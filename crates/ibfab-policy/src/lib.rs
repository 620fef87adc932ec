//! What a site has decided: its [`Partitions`], its [`Qos`] and its [`PrefixRoutes`].
//!
//! Each is a plain value that can be read from OpenSM's file for it, and displays as such a file.
//! A subnet manager programs what they say, and subnet administration answers by them.
//!
//! ```
//! use ibfab_policy::Partitions;
//! use ibfab_wire::{Guid, NodeType, PKey};
//!
//! let partitions = Partitions::parse(b"storage=0x10, ipoib: 0x1001=full, 0x1002;")?;
//!
//! let keys = partitions.keys(Guid::new(0x1001), NodeType::Ca, false);
//! assert!(keys.iter().eq([PKey::DEFAULT.limited(), PKey::new(0x8010)]));
//! # Ok::<(), ibfab_policy::FileError>(())
//! ```

mod file;
mod partitions;
mod prefix_routes;
mod qos;
mod vls;

pub use file::FileError;
#[doc(alias = "part_enforce")]
pub use partitions::Enforcement;
#[doc(alias("P_Key", "PKey", "partitions.conf"))]
pub use partitions::Partitions;
#[doc(alias("P_KeyTable", "P_Key"))]
pub use partitions::PortKeys;
#[doc(hidden)]
pub use partitions::partition_order;
#[doc(alias = "prefix_routes_file")]
pub use prefix_routes::PrefixRoutes;
#[doc(alias("qos-policy.conf", "qos_policy_file"))]
pub use qos::QosPolicy;
#[doc(hidden)]
pub use qos::{Level, PathEnd, Traffic};
#[doc(alias("SL2VL", "VLArb", "VL"))]
pub use vls::LaneSettings;
#[doc(alias("quality of service", "qos_sl2vl", "qos_vlarb_high", "qos_vlarb_low"))]
pub use vls::Qos;
pub use vls::{PortKind, QosConflict, SettingError};
