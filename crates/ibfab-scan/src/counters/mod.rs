//! Reads the port counters from every performance management agent (PMA): a [`Sample`] of them, and
//! their [`Growth`] between two samples.
//!
//! Counters travel by LID, so a subnet manager must have brought the fabric up.
//!
//! ```
//! use ibfab_mad::Instant;
//! use ibfab_scan::counters::{Reading, Rise};
//! use ibfab_wire::perf::Counter::{LinkDowned, SymbolErrors};
//!
//! let (mut before, mut after) = (Reading::new(Instant::ZERO), Reading::new(Instant::ZERO));
//! before.set_basic(SymbolErrors, 90).set_basic(LinkDowned, 250);
//! after.set_basic(SymbolErrors, 7).set_basic(LinkDowned, 255);
//!
//! let growth = after.since(&before);
//! assert_eq!(growth.get(SymbolErrors), Some(Rise::SinceReset(7)));
//! assert_eq!(growth.get(LinkDowned), Some(Rise::Saturated(5)));
//! ```

mod access;
mod fec;
#[doc(hidden)]
pub mod pma;
mod reader;
mod reading;
mod sample;

use ibfab_mad::{Limits, Pump, Transport, TransportError};
use ibfab_topo::Fabric;

pub use self::access::Access;
#[doc(alias("FEC", "PortExtendedSpeedsCounters"))]
pub use self::fec::FecCounts;
#[doc(alias("PMA", "PortCounters", "PortCountersExtended"))]
pub use self::reader::Reader;
#[doc(alias("PortCounters", "PortCountersExtended"))]
pub use self::reading::Reading;
pub use self::reading::{BYTES_PER_WORD, Growth, Rise};
pub use self::sample::{Sample, Unread};

/// Reads the counters of every port of `fabric` once, and changes nothing.
///
/// It uses the default partition, and trusts the fabric's LIDs: see [`Access`].
/// To read again and again, keep a [`Reader`], which remembers what each node can do.
///
/// # Errors
/// If the transport fails. A silent node is no error: see [`Unread`].
#[doc(alias("perfquery", "ibqueryerrors", "PMA"))]
pub fn read(
    transport: &mut impl Transport,
    fabric: &Fabric,
    limits: Limits,
) -> Result<Sample, TransportError> {
    let mut reader = Reader::new(limits);
    reader.set_access(Access::from_port(transport.status()));
    reader.read(fabric, |_| true);
    Pump::default().run_until(transport, &mut reader, |reader| reader.is_idle())?;
    Ok(reader.take_sample())
}
