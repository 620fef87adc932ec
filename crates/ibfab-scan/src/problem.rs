//! The ports that a scan could not see past, and why.

use std::fmt;

use ibfab_topo::PortLabel;
use ibfab_wire::Guid;
use ibfab_wire::smp::DirectedRoute;

/// Why a scan could not see past a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Obstacle {
    /// The link is up, but the node behind it does not answer.
    Silent,
    /// The node behind it claims this GUID, which another node has.
    DuplicateGuid(Guid),
    /// The node behind it describes itself in a way that no node can be.
    Malformed,
    /// The node behind it lies beyond the 63 hops of a directed route.
    TooFar,
    /// The port's own PortInfo cannot be read.
    Unreadable,
    /// The subnet manager has no LID left for the port with this GUID.
    NoLid(Guid),
    /// The switch behind it cannot forward the LIDs that the subnet needs.
    SmallLft {
        /// The switch.
        guid: Guid,
        /// Its LinearFDBCap.
        capacity: u16,
    },
}

/// A port that a scan could not see past. What lies behind it is left out of the subnet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub obstacle: Obstacle,
    /// The last port that could be reached.
    pub port: PortLabel,
    /// The directed route that leads out of that port, or to it if none can.
    pub route: DirectedRoute,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { obstacle, port, route } = self;
        write!(f, "behind {port}, at directed route {route}: ")?;
        match obstacle {
            Obstacle::Silent => {
                f.write_str("no answer; check that node's driver or firmware, and its M_Key")
            }
            Obstacle::DuplicateGuid(guid) => {
                write!(f, "a second node with GUID {guid}; give one of the two another GUID")
            }
            Obstacle::Malformed => {
                f.write_str("an impossible NodeInfo; check that node's firmware")
            }
            Obstacle::TooFar => f.write_str("more than 63 hops away; scan from a nearer port"),
            Obstacle::Unreadable => {
                f.write_str("unknown, since the port refuses to be read; check its firmware")
            }
            Obstacle::NoLid(guid) => write!(
                f,
                "port {guid} is left out, since no LID is left for it; lower the LMC, or replace \
                 the switch with the smallest LFT"
            ),
            Obstacle::SmallLft { guid, capacity } => write!(
                f,
                "switch {guid} is left out, since its LFT of {capacity} entries is too small for \
                 this subnet; replace it"
            ),
        }
    }
}
