//! The messages by which the connection manager (CM) opens and closes connections between queue
//! pairs.
//!
//! ```
//! use ibfab_wire::cm::{CmMad, ReadyToUse};
//!
//! let mad = CmMad::send(ReadyToUse::default().set_local_id(1).set_remote_id(2));
//! assert_eq!(CmMad::parse(mad.as_bytes())?.attribute::<ReadyToUse>()?.remote_id(), 2);
//! # Ok::<(), ibfab_wire::DecodeError>(())
//! ```

mod connect;
mod lookup;

pub use self::connect::*;
pub use self::lookup::*;
use crate::mad::{Class, ClassPortInfo, MadHeader, Method};

/// A message of the connection manager.
pub trait CmMessage: crate::Attribute {}

impl CmMessage for ClassPortInfo {}

layout! {
    /// A MAD of the connection manager. It has the accessors of its [`MadHeader`] too.
    pub struct CmMad[256] {
        header, set_header: MadHeader =   0,  192, "Header";
        data,   set_data:   [u8; 232] = 192, 1856, "Data", opaque;
    }
}
mad_of_class!(CmMad, Class::Communication, CmMessage, data = 24..256);
get_and_set!(CmMad, Class::Communication, CmMessage);

impl CmMad {
    /// The MAD that carries `message`. Replies are sent like this too, with the request's TID.
    pub fn send<M: CmMessage>(message: &M) -> Self {
        *Self::new(Method::Send, M::ID, 0).set_attribute(message)
    }
}
