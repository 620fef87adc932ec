//! Performance management: the port counters that each node's performance management agent (PMA)
//! keeps.
//!
//! ```
//! use ibfab_wire::PortNum;
//! use ibfab_wire::perf::{Counter, PerfMad, PortCounters};
//!
//! let request = PerfMad::read::<PortCounters>(PortNum::new(7));
//!
//! // The PMA answers. Its counters stop at their highest value.
//! let mut counters = request.attribute::<PortCounters>()?;
//! counters.set_counter(Counter::LinkDowned, 300);
//!
//! let answer = request.response(&counters).attribute::<PortCounters>()?;
//! assert_eq!(answer.link_downs(), 255);
//! # Ok::<(), ibfab_wire::DecodeError>(())
//! ```

/// An [`attribute!`] of this class that names its port and can be cleared.
macro_rules! port_counters {
    (
        $(#[$meta:meta])*
        pub struct $name:ident[$len:literal] $(as $($alias:literal)|+)?, id = $id:literal
        $($table:tt)*
    ) => {
        attribute! {
            $(#[$meta])*
            pub struct $name[$len] $(as $($alias)|+)?,
            id = $id, class = 0x04 in $crate::perf::PerfAttribute $($table)*
        }

        impl $crate::perf::PerPort for $name {
            fn of_port(port: $crate::PortNum) -> Self {
                *Self::default().set_port(port)
            }
        }
    };
}

mod capability;
mod counter;
mod detail;
mod physical;
mod port;
mod samples;

pub use self::capability::*;
pub use self::counter::*;
pub use self::detail::*;
pub use self::physical::*;
pub use self::port::*;
pub use self::samples::*;
use crate::PortNum;
use crate::mad::{Class, ClassPortInfo, MadHeader};

/// The port number that asks for the sum over all ports, of a PMA that
/// [can](PerfCapabilities::ALL_PORTS).
pub const ALL_PORTS: PortNum = PortNum::new(255);

/// An attribute of the performance management agent (PMA).
pub trait PerfAttribute: crate::Attribute {}

impl PerfAttribute for ClassPortInfo {}

/// Counters of the one port that the request names. A Set writes those that `CounterSelect` picks.
pub trait PerPort: PerfAttribute {
    /// The attribute that names `port` and is otherwise zero.
    fn of_port(port: PortNum) -> Self;
}

layout! {
    /// A MAD to or from a performance management agent (PMA). It has the accessors of its
    /// [`MadHeader`] too.
    #[doc(alias = "PMA")]
    pub struct PerfMad[256] {
        header, set_header: MadHeader =   0,  192, "Header";
        data,   set_data:   [u8; 192] = 512, 1536, "Data", opaque;
    } reserved { 192, 320; }
}
mad_of_class!(PerfMad, Class::Performance, PerfAttribute, data = 64..256);
get_and_set!(PerfMad, Class::Performance, PerfAttribute);

impl PerfMad {
    /// A request to read the counters of `port`.
    pub fn read<A: PerPort>(port: PortNum) -> Self {
        *Self::get::<A>(0).set_attribute(&A::of_port(port))
    }
}
