//! Subnet administration (SA): the records that hosts ask the subnet manager for.
//!
//! A [`Query`] is a record and a mask that says which of its fields count.
//!
//! ```
//! use ibfab_wire::mad::Method;
//! use ibfab_wire::sa::{PathRecord, Query, SaMessage};
//! use ibfab_wire::Lid;
//!
//! let request = Query::new()
//!     .with(PathRecord::SLID, Lid::new(4))
//!     .with(PathRecord::DLID, Lid::new(9))
//!     .request(Method::Get);
//!
//! // The SA reads the query.
//! let query = SaMessage::parse(request.as_bytes())?.query::<PathRecord>()?;
//! assert_eq!(query.get(PathRecord::DLID), Some(Lid::new(9)));
//! assert_eq!(query.get(PathRecord::SL), None);
//! # Ok::<(), ibfab_wire::DecodeError>(())
//! ```

#[macro_use]
mod component;

mod capability;
mod event;
mod member;
mod message;
mod node;
mod path;
mod query;
mod rate;
mod service;
mod table;

pub use self::capability::*;
pub use self::component::*;
#[doc(alias = "subscription")]
pub use self::event::InformInfo;
pub use self::event::*;
pub use self::member::*;
pub use self::message::*;
pub use self::node::*;
pub use self::path::*;
pub use self::query::*;
pub use self::rate::*;
pub use self::service::*;
#[doc(alias = "LinearForwardingTableRecord")]
pub use self::table::LftRecord;
#[doc(alias = "MulticastForwardingTableRecord")]
pub use self::table::MftRecord;
#[doc(alias("SLtoVLMappingTableRecord", "SL2VLTableRecord"))]
pub use self::table::SlToVlRecord;
#[doc(alias = "VLArbitrationTableRecord")]
pub use self::table::VlArbitrationRecord;
pub use self::table::*;

/// An attribute that a MAD of subnet administration (SA) can carry.
pub trait SaAttribute: crate::Attribute {
    /// How many bytes each one takes in a table, where they are padded to multiples of eight.
    const STRIDE: usize = size_of::<Self>().next_multiple_of(8);
}

impl SaAttribute for crate::mad::ClassPortInfo {}

/// An attribute that can be searched for with a [`Query`].
pub trait Record: SaAttribute {
    /// How each component is matched.
    const RULES: &'static [Rule];
}
