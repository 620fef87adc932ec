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
#[doc(hidden)]
pub use partitions::partition_order;
pub use partitions::{Enforcement, Partitions, PortKeys};
pub use prefix_routes::PrefixRoutes;
pub use qos::QosPolicy;
#[doc(hidden)]
pub use qos::{Level, PathEnd, Traffic};
pub use vls::{LaneSettings, PortKind, Qos, QosConflict, SettingError};
