//! Reads a live InfiniBand fabric with directed-route (DR) SMPs: its nodes and links, and any
//! attribute that their subnet management agents (SMAs) hold. The [`counters`] module reads their
//! performance management agents (PMAs).
//!
//! [`discover`] does the common job in one call. Beneath it, a [`Scanner`] keeps a [`Subnet`] up to
//! date by reading only what may have changed. It works under any subnet manager, or none.
//!
//! ```
//! use ibfab_mad::Limits;
//! use ibfab_sim::SharedSimulator;
//! use ibfab_topo::{Generator, Shape};
//!
//! let plan = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let mut port = SharedSimulator::power_on(&plan).default_port()?;
//!
//! let subnet = ibfab_scan::discover(&mut port, Limits::default())?;
//! assert_eq!(subnet.problems().count(), 0);
//! assert_eq!(subnet.to_fabric().cables().count(), plan.cables().count());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Modules
//!
//! Each module uses only those that come before it here.
//!
//! 1. Values: `keyring` and `problem`.
//! 2. `subnet`, the cached copy of what has been read, and `change`.
//! 3. `scanner`, the state machine that fills it.
//! 4. What is built on those: `p_key_tables`, `managers`, [`counters`], [`query`] and [`ping`].

pub mod counters;
pub mod ping;
pub mod query;

mod change;
mod keyring;
mod managers;
mod p_key_tables;
mod problem;
mod scanner;
mod subnet;

use ibfab_mad::{Limits, Pump, Transport, TransportError};

pub use change::Change;
#[doc(alias = "M_Key")]
pub use keyring::Keyring;
#[doc(alias = "SM")]
pub use managers::Manager;
#[doc(alias("sminfo", "SMInfo"))]
pub use managers::ManagerWatch;
pub use managers::RoleChange;
pub use problem::{Obstacle, Problem};
pub use scanner::Bounds;
#[doc(alias("DR", "SMA", "SMP", "discovery"))]
pub use scanner::Scanner;
#[doc(alias("node", "HCA", "CA", "switch", "NodeInfo"))]
pub use subnet::Device;
#[doc(alias = "PortInfo")]
pub use subnet::DevicePort;
#[doc(alias("attribute", "SMP"))]
pub use subnet::Register;
pub use subnet::{Block, DeviceId, Item, Place, Subnet};

/// Reads every node, port and cable that `transport` can reach, and changes nothing.
///
/// # Errors
/// If the transport fails, or the error holds a [`LocalPortSilent`]. Any other silent node is no
/// error: see [`Subnet::problems`].
#[doc(alias("ibnetdiscover", "discovery", "heavy sweep"))]
pub fn discover(transport: &mut impl Transport, limits: Limits) -> Result<Subnet, TransportError> {
    discover_within(transport, limits, Bounds::default())
}

/// Reads the part of the subnet that lies within `bounds`.
///
/// # Errors
/// As for [`discover`].
pub fn discover_within(
    transport: &mut impl Transport,
    limits: Limits,
    bounds: Bounds,
) -> Result<Subnet, TransportError> {
    let mut scanner = Scanner::new(limits);
    scanner.set_bounds(bounds);
    scanner.discover_on(transport, |_| ())?;
    Ok(scanner.into_subnet())
}

impl Scanner {
    /// Runs a [discovery](Self::discover) to its end, and shows `progress` the subnet as it grows.
    ///
    /// # Errors
    /// As for [`discover`].
    pub fn discover_on(
        &mut self,
        transport: &mut impl Transport,
        mut progress: impl FnMut(&Subnet),
    ) -> Result<(), TransportError> {
        self.discover();
        Pump::default().run_until(transport, self, |scanner| {
            progress(scanner.subnet());
            scanner.is_idle()
        })?;
        Ok(self.subnet().ensure_answered()?)
    }
}

/// A scan got no usable answer even from the port that it began on, so it has seen nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the local port does not answer; if it has an M_Key, the scan needs that key")]
#[non_exhaustive]
pub struct LocalPortSilent;

impl From<LocalPortSilent> for TransportError {
    fn from(error: LocalPortSilent) -> Self {
        Self::new(error)
    }
}

impl Subnet {
    /// Tells a scan that saw nothing from one that found no [problem](Self::problems).
    ///
    /// # Errors
    /// If the local port has not given its NodeInfo and its PortInfo.
    pub fn ensure_answered(&self) -> Result<(), LocalPortSilent> {
        self.local().and_then(|local| self[local].info()).map(drop).ok_or(LocalPortSilent)
    }
}
